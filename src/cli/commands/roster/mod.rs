mod rollout;
mod settle;
mod show;
mod step;

use crate::cli::{Context, Status};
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
    /// The work of `salt-run idalloc.rollout`, which talks to it; not for use by hand
    #[command(hide = true)]
    Rollout(rollout::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Status> {
        match self {
            Self::Rollout(args) => return args.run(context),
            Self::Show(args) => args.run(context),
            Self::Step(args) => args.run(context),
            Self::Settle(args) => args.run(context),
        }
        .map(|()| Status::Done)
    }
}
