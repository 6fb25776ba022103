use serde_json::Value;

use crate::cli::Context;
use crate::cli::arguments::ChangeArgs;
use crate::error::Result;
use crate::table::{GroupName, Minion};

#[derive(clap::Args)]
pub struct Args {
    /// The group
    #[arg(long)]
    group: GroupName,
    /// The holder
    minion: Minion,
    #[command(flatten)]
    change: ChangeArgs,
}

impl Args {
    pub fn run(self, context: &Context, pinned: bool) -> Result<()> {
        let outcome = context
            .changer(&self.change)?
            .change(|edit| edit.draft(&self.group)?.set_pinned(&self.minion, pinned))?;
        context.report(&outcome, &self.change, Value::Null);
        Ok(())
    }
}
