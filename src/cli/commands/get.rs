use crate::allocator::Assignment;
use crate::cli::Context;
use crate::error::{Result, error};
use crate::table::{GroupName, Id, Minion};

#[derive(clap::Args)]
#[command(after_help = "\
Never assigns. Status 3 if there is no such holder.

Examples:
  idalloc get --group zk zk-a
  idalloc get --group zk --id 3")]
pub struct Args {
    /// The group
    #[arg(long)]
    group: GroupName,
    /// The minion whose ID to print
    #[arg(required_unless_present = "id", conflicts_with = "id")]
    minion: Option<Minion>,
    /// The ID whose holder to print
    #[arg(long, value_name = "N")]
    id: Option<Id>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let group = context.allocator()?.read(|reader| reader.group(&self.group))?;
        let name = &group.must_exist()?.name;
        let id = match &self.minion {
            Some(minion) => group.must_find(minion)?.0,
            None => self.id.unwrap_or_default(),
        };
        let holder = group.holders.get(&id).ok_or_else(|| {
            error!(NotFound, "nobody holds ID {id} in group {name}")
                .with_hint(format!("`idalloc audit --group {name} --id {id}` shows who did"))
        })?;
        match self.minion {
            _ if context.json() => context.out.json(&Assignment::new(&group, id, holder)),
            Some(_) => context.out.verbatim(id),
            None => context.out.verbatim(&holder.minion),
        }
        Ok(())
    }
}
