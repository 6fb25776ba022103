//! Whether a pass is believed about one group. `docs/reference/reconcile.md` has the same table.

use super::status::MachineStatus;
use super::{Coverage, Finding, Pass, Presence};
use crate::error::{Error, error, listed};
use crate::table::Until;

#[derive(Debug)]
pub enum Belief {
    Believed,
    /// The pass is about other machines.
    PassedOver,
    Refused(Error),
}

impl Pass<'_> {
    pub(super) fn believes(&self) -> bool {
        matches!(self.belief, Belief::Believed)
    }

    /// Whether it lists another account, region or project in place of one that the group is in.
    pub(super) fn is_elsewhere(&self) -> bool {
        let (own, listed) = (&self.draft.group().sources.clouds, self.inventory.clouds());
        !own.is_subset(&listed) && !listed.is_subset(own)
    }

    /// Why a machine may not join, if only another account, region or project has it.
    pub(super) fn refusal_of_outsider(&self, machine: &Presence) -> Option<Error> {
        let (name, listed_in) =
            (&self.draft.group().name, self.inventory.clouds_of(machine.0.iter().copied()));
        let is_outside =
            !self.clouds.is_empty() && !listed_in.is_empty() && self.clouds.is_disjoint(&listed_in);
        (is_outside && !self.options.force).then(|| {
            error!(
                Refused,
                "a newcomer is in {}, and group {name} is in {}",
                listed(listed_in),
                listed(&self.clouds)
            )
            .with_hint(format!(
                "if the group is to be there too, run again with `--group {name} --force`"
            ))
        })
    }

    pub(super) fn decide_belief(&self, findings: &[Finding], has_newcomer: bool) -> Belief {
        let (group, name) = (self.draft.group(), &self.draft.group().name);
        let shown = findings.iter().filter(|it| it.is_shown()).count();
        let absent =
            Vec::from_iter(findings.iter().filter(|it| it.is_absent() && it.spared.is_none()));
        let (lacked, total) = (absent.len(), absent.len() + shown);
        // A refused pass marks a voter that has a namesake, and must gain nothing by that.
        let lacks_more = absent.iter().any(|it| !it.holder.is_marked() || group.refused.is_some());

        let fault = match self.inventory.coverage {
            _ if self.options.force => return Belief::Believed,
            _ if group.refused == Some(Until::Forced) => {
                format!("an inventory was refused for group {name} before the upgrade")
            }
            _ if self.is_elsewhere() => format!(
                "the inventory lists {}, and group {name} is in {}",
                listed(self.inventory.clouds()),
                listed(&group.sources.clouds)
            ),
            Coverage::Partial if lacks_more => {
                format!(
                    "the keys of a syndic lack {lacked} of the {total} holders of group {name}, \
                     which may be under another syndic"
                )
            }
            Coverage::Stated(source) if group.sources.hashes.contains(&source) => {
                return Belief::Believed;
            }
            _ if lacked <= shown || !lacks_more => return Belief::Believed,
            _ => format!("{lacked} of the {total} holders of group {name} would be missing"),
        };
        let mut hint =
            format!("if the inventory is right, run again with `--group {name} --force`");
        if !matches!(self.inventory.coverage, Coverage::Stated(_)) {
            hint += "; if it is always complete, add `--source NAME` to this and every later pass";
        }
        let has_its_name =
            |it: &Finding| !matches!(it.status, MachineStatus::Absent { namesake: None });
        if self.options.named || has_newcomer || findings.iter().any(has_its_name) {
            Belief::Refused(error!(Refused, "{fault}").with_hint(hint))
        } else {
            Belief::PassedOver
        }
    }
}
