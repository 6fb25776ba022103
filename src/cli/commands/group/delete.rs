use serde_json::Value;

use crate::cli::Context;
use crate::cli::arguments::ChangeArgs;
use crate::error::Result;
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
        let outcome = context.changer(&self.change)?.change(|edit| {
            // Deleting again is a repeat, but a group that never was is a typo.
            if !edit.reader.catalog()?.contains_key(&self.group) {
                edit.draft(&self.group)?.group().must_exist()?;
            }
            edit.draft(&self.group)?.delete()
        })?;
        context.report(&outcome, &self.change, Value::Null);
        Ok(())
    }
}
