use crate::cli::Context;
use crate::error::Result;
use crate::ops::lookup;
use crate::table::{GroupName, Id, Minion};

#[derive(clap::Args)]
#[command(after_help = "\
Never assigns. Status 3 if there is no such holder.

Examples:
  idalloc get --group zk zk-a
  idalloc get --group zk --id 3")]
pub struct Args {
    /// The group
    #[arg(long)]
    group: GroupName,
    /// The minion whose ID to print
    #[arg(required_unless_present = "id", conflicts_with = "id")]
    minion: Option<Minion>,
    /// The ID whose holder to print
    #[arg(long, value_name = "N")]
    id: Option<Id>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let allocator = context.allocator()?;
        let found = match &self.minion {
            Some(minion) => lookup::by_minion(&allocator, &self.group, minion)?,
            None => lookup::by_id(&allocator, &self.group, self.id.unwrap_or_default())?,
        };
        if context.json() {
            context.out.json(&found);
        } else if self.minion.is_some() {
            context.out.verbatim(found.id);
        } else {
            context.out.verbatim(found.minion);
        }
        Ok(())
    }
}
