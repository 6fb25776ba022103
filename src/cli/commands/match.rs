use std::collections::BTreeMap;

use crate::cli::Context;
use crate::cli::arguments::{InventoryArgs, NodegroupArgs, one_of};
use crate::cli::context::warn;
use crate::cli::output::{Label, tell};
use crate::error::Result;
use crate::source::inventory::Dating;
use crate::target::{Facts, Target, TargetType};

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
        warn(target.warnings());
        let inventory = self.inventory.require(Dating::None)?;
        let (mut selected, mut unmatched) = (Vec::new(), BTreeMap::<_, usize>::new());
        for (minion, presence) in inventory.minions_in_natural_order() {
            let facts = if target.needs_facts() { presence.facts() } else { Facts::default() };
            match target.lack(&facts) {
                Some(lack) => *unmatched.entry(lack).or_default() += 1,
                None if target.matches(minion.as_str(), &facts)? => selected.push(minion),
                None => {}
            }
        }
        for (lack, count) in unmatched {
            tell(
                Label::Warning,
                &format!(
                    "the target needs {lack}, which the inventory lacks for {count} of its machines"
                ),
            );
        }
        if context.json() {
            context.out.json(&selected);
        } else {
            selected.iter().for_each(|minion| context.out.verbatim(minion));
        }
        Ok(())
    }
}
