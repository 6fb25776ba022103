use std::path::PathBuf;

use crate::cli::Context;
use crate::cli::arguments::{ChangeArgs, InventoryArgs};
use crate::error::Result;
use crate::ops::import::{Import, import};
use crate::table::{GroupName, ImportOptions};

#[derive(clap::Args)]
#[command(after_help = "\
Reads a JSON or YAML map of minion to ID, CSV with `minion` and `id`, a zoo.cfg or its dynamic file,
`zkCli config` output, or a `customservers` pillar. An inventory maps a server list's hosts to minions.

Examples:
  salt 'zk*' cmd.run 'cat /var/lib/zookeeper/myid' --out=json | idalloc import --group zk -
  idalloc import --group zk zoo.cfg --inventory grains.json")]
pub struct Args {
    /// The group
    #[arg(long)]
    group: GroupName,
    /// The IDs in use, or - for standard input
    file: PathBuf,
    /// Correct the table for listed minions: their IDs, roles, addresses and instances
    #[arg(long)]
    overwrite: bool,
    /// Take IDs even if they are out of range, cooling or barred
    #[arg(long)]
    force: bool,
    /// Record addresses as --address does, so that no grain or inventory replaces them
    #[arg(long)]
    keep_addresses: bool,
    /// Import the rest even if some minions gave no ID
    #[arg(long)]
    skip_unknown: bool,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    inventory: InventoryArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let Self { overwrite, force, keep_addresses, skip_unknown, .. } = self;
        let request = Import {
            observed: self.inventory.observed(&self.file, self.group)?,
            options: ImportOptions { overwrite, force, keep_addresses },
            skip_unknown,
        };
        let caller = self.change.caller();
        context.report(&import(&context.allocator_or_new(&caller)?, &caller, &request)?);
        Ok(())
    }
}
