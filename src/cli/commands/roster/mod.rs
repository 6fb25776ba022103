mod settle;
mod show;
mod step;

use crate::cli::Context;
use crate::error::Result;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show the voters, the observers and the next step
    Show(show::Args),
    /// Make the one next change to the voters
    Step(step::Args),
    /// Confirm with the servers that the last change has rolled out
    Settle(settle::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Show(args) => args.run(context),
            Self::Step(args) => args.run(context),
            Self::Settle(args) => args.run(context),
        }
    }
}
