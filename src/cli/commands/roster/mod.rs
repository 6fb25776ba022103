mod settle;
mod show;
mod step;

use crate::cli::Context;
use crate::error::{Result, error};
use crate::table::Group;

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

/// Servers are asked without holding the store, so their answers must still be about this roster.
fn ensure_unchanged(probed: &Group, now: &Group) -> Result<()> {
    let generations = |group: &Group| {
        let voters = group.holders.iter().filter(|(id, _)| group.may_vote(**id));
        voters.map(|(_, holder)| holder.generation).collect::<Vec<_>>()
    };
    if probed.roster == now.roster && generations(probed) == generations(now) {
        return Ok(());
    }
    Err(error!(Conflict, "the roster of group {} changed while its servers were asked", now.name)
        .with_hint("look at `idalloc roster show`, then try again"))
}
