use crate::cli::Context;
use crate::cli::arguments::ChangeArgs;
use crate::error::Result;
use crate::ops::groups;
use crate::table::GroupName;

#[derive(clap::Args)]
#[command(after_help = "\
Its barred and cooling IDs stay so, should the group be created again.

Example:
  idalloc group delete zk-staging")]
pub struct Args {
    /// The group
    group: GroupName,
    #[command(flatten)]
    change: ChangeArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        context.report(&groups::delete(&context.allocator()?, &self.change.caller(), &self.group)?);
        Ok(())
    }
}
