use serde_json::json;

use crate::cli::Context;
use crate::cli::arguments::InventoryArgs;
use crate::cli::output::cell;
use crate::clock;
use crate::error::Result;
use crate::reconcile::Presence;
use crate::table::Minion;
use crate::view::explanation::explain;

#[derive(clap::Args)]
#[command(after_help = "\
With an inventory, targets are tried against the minion's facts.

Example:
  idalloc explain zk-a --inventory grains.json")]
pub struct Args {
    /// The minion
    minion: Minion,
    #[command(flatten)]
    inventory: InventoryArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let inventory = self.inventory.load()?;
        let presence =
            inventory.as_ref().map(|inventory| Presence::among(inventory.named(&self.minion)));
        let unlisted = matches!(presence, Some(None));
        let presence = presence.flatten().unwrap_or_default();
        let mut rows = Vec::new();
        for group in context.allocator()?.read(|reader| reader.all_groups())? {
            let id = group.find(&self.minion).map(|(id, _)| id);
            let mut reasons = explain(&group, &self.minion, &presence, clock::now())?;
            reasons.extend(unlisted.then(|| "the inventory does not have it".to_owned()));
            rows.push((group.name, id, reasons.join("; ")));
        }
        if context.json() {
            let entry = |(group, id, reason)| json!({"group": group, "minion": self.minion, "id": id, "reason": reason});
            context.out.json(&rows.into_iter().map(entry).collect::<Vec<_>>());
        } else {
            let row = |(group, id, reason)| [cell(Some(group)), cell(id), reason];
            context.out.table(Some(["GROUP", "ID", "WHY"]), rows.into_iter().map(row));
        }
        Ok(())
    }
}
