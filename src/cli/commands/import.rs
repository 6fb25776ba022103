use std::path::PathBuf;

use serde_json::Value;

use crate::cli::Context;
use crate::cli::arguments::{self, ChangeArgs, InventoryArgs};
use crate::error::{Result, error};
use crate::observed::Observation;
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
        let observation = arguments::observation(&self.file, &self.group)?;
        let inventory = self.inventory.load()?;
        let outcome = context.changer_or_new(&self.change)?.change(|edit| {
            let draft = edit.draft_or_create(&self.group)?;
            let observation = observation.resolve(draft.group(), inventory.as_ref());
            let unknown: Vec<_> =
                observation.unknown.iter().map(|(name, why)| format!("{name}: {why}")).collect();
            // The ID of a host that did not answer would look free.
            if let Some(hint) = self.way_on(&observation).filter(|_| !unknown.is_empty()) {
                let unknown = unknown.join("\n  ");
                let error = error!(
                    Invalid,
                    "nothing was imported, because some members are unknown:\n  {unknown}"
                );
                return Err(error.with_hint(hint));
            }
            let skipped = unknown.iter().map(|line| format!("skipped {line}"));
            for warning in skipped.chain(observation.losses(draft.group())) {
                draft.warn(warning);
            }
            let Self { overwrite, force, keep_addresses, .. } = self;
            draft
                .import(&observation.running, ImportOptions { overwrite, force, keep_addresses })?;
            for warning in observation.surprises(draft.group(), inventory.as_ref()) {
                draft.warn(warning);
            }
            Ok(())
        })?;
        context.report(&outcome, &self.change, Value::Null);
        Ok(())
    }

    /// What to do about unknown members; `None` if they may be skipped.
    fn way_on(&self, observation: &Observation) -> Option<&'static str> {
        if observation.is_server_list() {
            Some(
                "every server needs its ID and its real address, also the one whose file says 0.0.0.0",
            )
        } else if observation.running.is_empty() {
            Some("find out their IDs")
        } else {
            (!self.skip_unknown).then_some(
                "find out their IDs; or, if those hosts are no members, pass --skip-unknown",
            )
        }
    }
}
