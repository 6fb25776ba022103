use serde_json::Value;

use crate::cli::Context;
use crate::cli::arguments::ChangeArgs;
use crate::error::{Result, error};
use crate::table::Minion;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  idalloc rename zk-a zk-a.example.com")]
pub struct Args {
    /// The name in the table
    old: Minion,
    /// The machine's new name
    new: Minion,
    #[command(flatten)]
    change: ChangeArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let (old, new) = (&self.old, &self.new);
        let outcome = context.changer(&self.change)?.change(|edit| {
            let names = edit.reader.memberships(old)?;
            // If only the new name holds IDs, this is a repeat.
            if names.is_empty() && edit.reader.memberships(new)?.is_empty() {
                return Err(error!(NotFound, "{old} holds no ID in any group")
                    .with_hint("see `idalloc list`"));
            }
            names.iter().try_for_each(|name| edit.draft(name)?.rename(old, new))
        })?;
        context.report(&outcome, &self.change, Value::Null);
        Ok(())
    }
}
