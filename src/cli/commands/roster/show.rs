use serde_json::json;

use crate::cli::Context;
use crate::cli::output::{Label, cell, tell};
use crate::error::Result;
use crate::table::{Group, GroupName, Holder, Id, Role, Step};
use crate::view::members::{Members, Scope};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  idalloc roster show --group zk")]
pub struct Args {
    /// The quorum group
    #[arg(long)]
    group: GroupName,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let group = context.allocator()?.read(|reader| reader.group(&self.group))?;
        let wanted = group.wanted_voters()?;
        let next = group.next_step(None);
        if let Some(Err(fault)) = group.roster.as_ref().map(|_| Members::of(&group, Scope::Voters))
        {
            tell(Label::Warning, &format!("no server list is published, since {fault}"));
        }
        let settled = group.roster.as_ref().is_some_and(|roster| roster.is_settled());
        if !context.json() {
            let rows = group.holders.iter().map(|(&id, holder)| row(&group, id, holder));
            context.out.table(Some(["ID", "MINION", "ADDRESS", "ROLE", "STATE"]), rows);
            context.out.line(&match next {
                Ok(Some(Step { action, id, minion })) => {
                    format!("next: {} {id}, {minion}", cell(json!(action).as_str()))
                }
                Ok(None) => "next: nothing; the roster is settled and as asked".to_owned(),
                Err(refusal) => format!("blocked: {}", refusal.sentence()),
            });
            return Ok(());
        }
        let with_role =
            |role| group.holders.keys().filter(|&&id| group.role(id) == role).collect::<Vec<_>>();
        let member = |(&id, holder): (&Id, &Holder)| {
            json!({
                "id": id, "minion": holder.minion, "address": holder.address, "role": group.role(id),
                "missing": holder.missing_since.is_some(), "gone": holder.gone.is_some(),
            })
        };
        context.out.json(&json!({
            "voters": with_role(Role::Voter),
            "observers": with_role(Role::Observer),
            "settled": settled,
            "next": next.as_ref().ok(),
            "blocked": next.as_ref().err().map(crate::Error::sentence),
            "pending": group.roster.as_ref().map(|roster| &roster.pending),
            "wanted": wanted,
            "hold": group.settings.hold(),
            "founded": group.roster.is_some(),
            "kind": group.settings.kind(),
            "members": group.holders.iter().map(member).collect::<Vec<_>>(),
        }));
        Ok(())
    }
}

fn row(group: &Group, id: Id, holder: &Holder) -> [String; 5] {
    let state = match (holder.gone, holder.missing_since) {
        (Some(_), _) => "gone",
        (None, Some(_)) => "missing",
        (None, None) => "present",
    };
    let role = cell(json!(group.role(id)).as_str());
    [
        id.to_string(),
        holder.minion.to_string(),
        cell(holder.address.as_ref()),
        role,
        state.to_owned(),
    ]
}
