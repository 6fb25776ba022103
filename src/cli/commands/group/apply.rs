use std::path::PathBuf;

use serde_json::Value;

use crate::cli::Context;
use crate::cli::arguments::{ChangeArgs, NodegroupArgs};
use crate::error::Result;
use crate::source::groups;

#[derive(clap::Args)]
#[command(after_help = "\
Omitted settings return to their defaults, `hold` aside. Groups that the file does not name stay.

Example:
  idalloc group apply - <<EOF
  nodegroups:
    prod: G@env:prod
  groups:
    zk: {kind: zookeeper, voters: 3, target: G@roles:zookeeper and N@prod}
  EOF")]
pub struct Args {
    /// YAML or JSON, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    nodegroups: NodegroupArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let file = groups::read(&self.file)?;
        let mut nodegroups = self.nodegroups.load()?;
        nodegroups.extend(file.nodegroups.unwrap_or_default());
        let outcome = context.changer_or_new(&self.change)?.change(|edit| {
            file.groups.iter().try_for_each(|(name, settings)| {
                let mut settings = settings.clone().unwrap_or_default();
                // A routine apply must not lift the hold that a restore has set.
                settings.hold = settings.hold.or(edit.draft(name)?.group().settings.hold);
                settings.nodegroups =
                    nodegroups.clone().into_iter().chain(settings.nodegroups).collect();
                edit.configure(name, settings, false)
            })
        })?;
        context.report(&outcome, &self.change, Value::Null);
        Ok(())
    }
}
