mod apply;
mod delete;
mod list;
mod set;
mod show;

use crate::cli::Context;
use crate::error::Result;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Create a group, or change some of its settings
    Set(Box<set::Args>),
    /// Make groups as a file describes them
    Apply(apply::Args),
    /// Show a group's settings and how its IDs are used
    Show(show::Args),
    /// List the groups and how their IDs are used
    List(list::Args),
    /// Delete a group that has no holders
    Delete(delete::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Set(args) => args.run(context),
            Self::Apply(args) => args.run(context),
            Self::Show(args) => args.run(context),
            Self::List(args) => args.run(context),
            Self::Delete(args) => args.run(context),
        }
    }
}
