use crate::cli::Context;
use crate::cli::arguments::ChangeArgs;
use crate::error::Result;
use crate::ops::holders;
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
        let (allocator, caller) = (context.allocator()?, self.change.caller());
        context.report(&holders::rename(&allocator, &caller, &self.old, &self.new)?);
        Ok(())
    }
}
