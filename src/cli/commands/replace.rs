use crate::cli::Context;
use crate::cli::arguments::ChangeArgs;
use crate::error::Result;
use crate::table::{Address, Attributes, GroupName, Instance, Minion};

#[derive(clap::Args)]
#[command(after_help = "\
Prints the ID, which starts a new generation. For a rebuilt machine NEW may equal OLD; give
--instance then, so that a repeat is recognised as one.

Example:
  idalloc replace --group kafka broker-3 broker-9 --address 10.0.0.9")]
pub struct Args {
    /// The group
    #[arg(long)]
    group: GroupName,
    /// The present holder
    old: Minion,
    /// Its successor
    new: Minion,
    /// Where peers reach the successor
    #[arg(long)]
    address: Option<Address>,
    /// Which machine the successor is
    #[arg(long)]
    instance: Option<Instance>,
    /// For a voter: your word that the old host and its data are gone
    #[arg(long)]
    destroyed: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let attributes = Attributes::from_operator(self.address, self.instance);
        let outcome = context.changer(&self.change)?.change(|edit| {
            edit.draft(&self.group)?.replace(
                &self.old,
                &self.new,
                attributes.clone(),
                self.destroyed,
            )
        })?;
        context.report_id(&outcome, &self.change);
        Ok(())
    }
}
