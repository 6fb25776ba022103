use crate::cli::Context;
use crate::cli::arguments::ChangeArgs;
use crate::cli::progress::Progress;
use crate::error::Result;
use crate::ops::undo::{Undo, undo};
use crate::table::{Minion, Revision};

#[derive(clap::Args)]
#[command(after_help = "\
Holders get back their IDs, addresses, instances, zones and pins. Nothing changes if one of the
commit's IDs or minions has changed again since (status 4), or if voters would change, a
termination would be undone, or the group is on hold (status 6).

Example:
  idalloc audit --minion zk-a
  idalloc undo 42 --reason 'the inventory was wrong'")]
pub struct Args {
    /// The commit, by the number in the audit's first column
    revision: Revision,
    /// Reverse only what it did to this minion, as when many machines asked the service together
    #[arg(long)]
    minion: Option<Minion>,
    /// Go on even if several holders lose their IDs
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let (allocator, progress) = (context.allocator()?, Progress::start("replaying"));
        let show = |revision, latest| progress.show(revision, latest);
        let request = Undo { revision: self.revision, minion: self.minion, force: self.force };
        let outcome = undo(&allocator, &self.change.caller(), &request, &show)?;
        progress.clear();
        context.report(&outcome);
        Ok(())
    }
}
