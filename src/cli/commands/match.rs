use crate::cli::Context;
use crate::cli::arguments::{InventoryArgs, NodegroupArgs, one_of};
use crate::cli::output::warn;
use crate::error::Result;
use crate::ops::lookup;
use crate::source::inventory::Dating;
use crate::target::{Target, TargetType};

#[derive(clap::Args)]
#[command(after_help = "\
Selects whom Salt selects. A target that Salt would only log as invalid is status 2. Needs no store.

Example:
  idalloc match 'G@roles:zookeeper and not *.test' --inventory-cmd \"salt-run cache.grains '*' --out=json\"")]
pub struct Args {
    /// The target
    target: String,
    /// How to read it
    #[arg(long = "type", value_name = "TYPE", default_value = "compound")]
    #[arg(value_parser = one_of::<TargetType>())]
    kind: TargetType,
    /// What parts the keys, for the grain and pillar types
    #[arg(long, value_name = "CHAR", default_value = ":")]
    delimiter: char,
    #[command(flatten)]
    nodegroups: NodegroupArgs,
    #[command(flatten)]
    inventory: InventoryArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let target =
            Target::parse(&self.target, self.kind, self.delimiter, &self.nodegroups.load()?)?;
        let inventory = self.inventory.require(Dating::None, None)?;
        let (selected, warnings) = lookup::select(&target, &inventory)?;
        warn(&warnings);
        if context.json() {
            context.out.json(&selected);
        } else {
            selected.iter().for_each(|minion| context.out.name("", minion.as_str()));
        }
        Ok(())
    }
}
