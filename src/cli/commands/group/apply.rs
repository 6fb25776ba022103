use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::cli::Context;
use crate::cli::arguments::{ChangeArgs, NodegroupArgs};
use crate::error::Result;
use crate::input;
use crate::ops::groups;
use crate::table::{GroupName, Settings};
use crate::target::Nodegroups;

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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GroupsFile {
    nodegroups: Option<Nodegroups>,
    groups: BTreeMap<GroupName, Option<Settings>>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let text = input::read_file(&self.file, input::MAX_SETTINGS_BYTES)?;
        let file: GroupsFile = input::parse_settings(&text).map_err(|error| {
            error
                .at(self.file.display())
                .with_hint("nothing changed; `idalloc group apply --help` has an example")
        })?;
        let mut nodegroups = self.nodegroups.load()?;
        nodegroups.extend(file.nodegroups.unwrap_or_default());
        let caller = self.change.caller();
        let allocator = context.allocator_or_new(&caller)?;
        context.report(&groups::apply(&allocator, &caller, &file.groups, &nodegroups)?);
        Ok(())
    }
}
