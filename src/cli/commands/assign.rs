use std::path::{Path, PathBuf};

use serde_json::json;

use crate::cli::Context;
use crate::cli::arguments::{ChangeArgs, FormatArgs};
use crate::cli::context::mention;
use crate::error::{Result, error, listed};
use crate::table::{Address, Attributes, Claim, GroupName, Id, Instance, Minion};

#[derive(clap::Args)]
#[command(after_help = "\
Prints the ID and nothing else. It is safe to repeat, and to run on many minions at once.

Examples:
  idalloc assign --group zk zk-a --address 10.0.0.7
  idalloc assign --group zk --from minions.txt")]
pub struct Args {
    /// The group
    #[arg(long)]
    group: GroupName,
    /// The minion
    #[arg(required_unless_present = "from")]
    minion: Option<Minion>,
    /// Where peers reach it: a host name or an IP address
    #[arg(long)]
    address: Option<Address>,
    /// Which machine it is; another one with the same name is then refused
    #[arg(long)]
    instance: Option<Instance>,
    /// Ask for this ID
    #[arg(long, value_name = "N")]
    id: Option<Id>,
    /// Take --id even if it is out of range, cooling or barred; for a holder, clear any mark
    #[arg(long, requires = "id")]
    force: bool,
    #[command(flatten)]
    change: ChangeArgs,
    /// Assign every machine of an inventory, in natural name order
    #[arg(long, value_name = "FILE", conflicts_with_all = ["minion", "address", "instance", "id"])]
    from: Option<PathBuf>,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let Some(minion) = self.minion.clone() else {
            return self.assign_all(context, self.from.as_deref().unwrap_or(Path::new("-")));
        };
        if minion.as_str() == "-" {
            return Err(error!(Invalid, "`-` is not a minion")
                .with_hint("to read names from standard input, use `--from -`"));
        }
        let attributes = Attributes::from_operator(self.address, self.instance);
        let claim = Claim { attributes, id: self.id, force: self.force, ..Claim::new(minion) };
        let outcome = context
            .changer_or_new(&self.change)?
            .change(|edit| edit.draft_or_create(&self.group)?.assign(&claim))?;
        context.report_id(&outcome, &self.change);
        Ok(())
    }

    fn assign_all(&self, context: &Context, file: &Path) -> Result<()> {
        let inventory = self.format.load_file(file)?;
        let minions = inventory.minions_in_natural_order();
        let outcome = context.changer_or_new(&self.change)?.change(|edit| {
            let draft = edit.draft_or_create(&self.group)?;
            let mut assigned = Vec::new();
            for (minion, presence) in &minions {
                let instances = presence.instances(draft.group());
                if instances.len() > 1 {
                    return Err(error!(
                        Conflict,
                        "instances {} share the name {minion}",
                        listed(instances)
                    )
                    .with_hint("pick a field that differs, with --name-from"));
                }
                let claim = presence.claim(minion, draft.group(), &presence.facts());
                assigned.push((draft.assign(&claim)?, minion));
            }
            Ok(assigned)
        })?;
        if self.change.dry_run || context.json() {
            let assigned =
                outcome.value.iter().map(|(id, minion)| json!({"id": id, "minion": minion}));
            let extra = (!self.change.dry_run)
                .then(|| json!({"assignments": assigned.collect::<Vec<_>>()}));
            context.report(&outcome, &self.change, extra.into());
        } else {
            mention(&outcome);
            outcome
                .value
                .iter()
                .for_each(|(id, minion)| context.out.verbatim(format_args!("{id}\t{minion}")));
        }
        Ok(())
    }
}
