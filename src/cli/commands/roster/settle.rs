use std::time::Duration;

use serde_json::Value;

use crate::cli::Context;
use crate::cli::arguments::{ChangeArgs, ProbeArgs};
use crate::cli::context::warn;
use crate::error::Result;
use crate::probe::probe;
use crate::table::GroupName;

/// One reading can fall into the middle of an election, so two in a row must agree.
const BETWEEN_READINGS: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(after_help = "\
Every voter that is not gone must run its own ID and the published voters, under one leader. The
servers need 4lw.commands.whitelist=srvr,mntr,conf.

Example:
  idalloc roster settle --group zk")]
pub struct Args {
    /// The quorum group
    #[arg(long)]
    group: GroupName,
    /// Take your word for it, as kinds other than zookeeper must
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    patience: ProbeArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let allocator = context.changer(&self.change)?;
        let before = allocator.read(|reader| reader.group(&self.group))?;
        if !before.published_roster()?.is_settled() && !self.force {
            probe(&before, self.patience.probe_timeout)?.ensure_settled(&before)?;
            std::thread::sleep(BETWEEN_READINGS);
            let survey = probe(&before, self.patience.probe_timeout)?;
            survey.ensure_settled(&before)?;
            warn(&survey.notes);
        }
        let cause = if self.force { "the operator's word" } else { "the servers confirm it" };
        let outcome = allocator.change(|edit| {
            let draft = edit.draft(&self.group)?;
            if !draft.group().published_roster()?.is_settled() {
                super::ensure_unchanged(&before, draft.group())?;
            }
            draft.because(cause, |draft| draft.settle())
        })?;
        context.report(&outcome, &self.change, Value::Null);
        Ok(())
    }
}
