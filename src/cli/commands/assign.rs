use std::path::{Path, PathBuf};

use serde_json::json;

use crate::cli::Context;
use crate::cli::arguments::{ChangeArgs, FormatArgs};
use crate::cli::context::mention;
use crate::error::{Result, error};
use crate::ops::holders;
use crate::ops::id_file::IdFile;
use crate::table::{Address, Attributes, Claim, GroupName, Id, Instance, Minion, Zone};

#[derive(clap::Args)]
#[command(after_help = "\
Prints the ID and nothing else. It is safe to repeat, and to run on many minions at once.

Examples:
  idalloc assign --group zk zk-a --address 10.0.0.7 --write /var/lib/zookeeper/myid
  idalloc assign --group zk --from minions.txt")]
pub struct Args {
    /// The group
    #[arg(short, long)]
    group: GroupName,
    /// The minion
    #[arg(required_unless_present = "from")]
    minion: Option<Minion>,
    /// Where peers reach it: a host name or an IP address
    #[arg(long)]
    address: Option<Address>,
    /// Which machine it is; another one with the same name is then refused
    #[arg(long)]
    instance: Option<Instance>,
    /// The zone that it is in; voters are spread over zones
    #[arg(long)]
    zone: Option<Zone>,
    /// Ask for this ID
    #[arg(long, value_name = "N")]
    id: Option<Id>,
    /// Take --id even if it is out of range, cooling or barred; for a holder, clear any mark
    #[arg(long, requires = "id")]
    force: bool,
    /// Also pin it, to reserve the ID for a machine that does not exist yet
    #[arg(long)]
    pin: bool,
    /// Keep the ID in this file, and a stamp beside it by which the ID follows this disk
    #[arg(long, value_name = "FILE")]
    write: Option<PathBuf>,
    #[command(flatten)]
    change: ChangeArgs,
    /// Assign every machine of an inventory, in natural name order
    #[arg(long, value_name = "FILE", conflicts_with_all = ["minion", "address", "instance", "zone", "id", "pin", "write"])]
    from: Option<PathBuf>,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let Some(minion) = self.minion.clone() else {
            return self.assign_all(context, self.from.as_deref().unwrap_or(Path::new("-")));
        };
        if minion.as_str() == "-" {
            return Err(error!(Invalid, "`-` is not a minion")
                .with_hint("to read names from standard input, use `--from -`"));
        }
        let attributes = Attributes::from_operator(self.address, self.instance).in_zone(self.zone);
        let file = self.write.as_deref().map(IdFile::open).transpose()?;
        let (id, force, pin) = (self.id, self.force, self.pin);
        let claim = Claim { attributes, id, force, pin, ..Claim::new(minion) };
        let caller = self.change.caller();
        let allocator = context.allocator_or_new(&caller)?;
        let outcome = match file {
            Some(file) => file.assign(&allocator, &caller, &self.group, claim)?,
            None => holders::assign(&allocator, &caller, &self.group, &claim)?,
        };
        context.report_id(&outcome);
        Ok(())
    }

    fn assign_all(&self, context: &Context, file: &Path) -> Result<()> {
        let (inventory, caller) = (self.format.load_file(file)?, self.change.caller());
        let allocator = context.allocator_or_new(&caller)?;
        let outcome = holders::assign_all(&allocator, &caller, &self.group, &inventory)?;
        if outcome.dry_run {
            context.report(&outcome);
        } else if context.json() {
            let rows = outcome.value.iter().map(|(id, minion)| json!({"id": id, "minion": minion}));
            context.report_with(&outcome, json!({"assignments": Vec::from_iter(rows)}));
        } else {
            mention(&outcome);
            for (id, minion) in &outcome.value {
                context.out.name(&format!("{id}\t"), minion.as_str());
            }
        }
        Ok(())
    }
}
