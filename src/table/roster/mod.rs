//! Who votes in a quorum group, and the step that has yet to settle.

mod founding;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Result, error};
use crate::table::{Address, Group, Id, Minion};

/// The published voters of a quorum group. Its other holders are observers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster {
    pub voters: BTreeSet<Id>,
    /// The voters that may start with no data. Empty from the first `settle` on.
    pub founders: BTreeSet<Id>,
    /// The step that the servers have yet to confirm.
    pub pending: Option<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Voter,
    Observer,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub action: StepAction,
    pub id: Id,
    pub minion: Minion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum StepAction {
    Remove,
    Promote,
    Demote,
    Replace,
}

impl Step {
    /// The voters once this step is taken.
    pub fn applied_to(&self, voters: &BTreeSet<Id>) -> BTreeSet<Id> {
        let mut voters = voters.clone();
        match self.action {
            StepAction::Remove | StepAction::Demote => voters.remove(&self.id),
            StepAction::Promote | StepAction::Replace => voters.insert(self.id),
        };
        voters
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.action {
            StepAction::Remove => "remove",
            StepAction::Promote => "promote",
            StepAction::Demote => "demote",
            StepAction::Replace => "put in",
        };
        write!(f, "{verb} {} (ID {})", self.minion, self.id)
    }
}

impl Roster {
    pub(in crate::table) fn founded(voters: BTreeSet<Id>) -> Self {
        Self { founders: voters.clone(), voters, pending: None }
    }

    pub(in crate::table) fn adopted(voters: BTreeSet<Id>) -> Self {
        Self { founders: BTreeSet::new(), voters, pending: None }
    }

    pub fn is_settled(&self) -> bool {
        self.founders.is_empty() && self.pending.is_none()
    }

    pub(in crate::table) fn take(&mut self, step: Step) {
        self.voters = step.applied_to(&self.voters);
        self.pending = Some(step);
    }

    pub(in crate::table) fn settle(&mut self) {
        self.founders.clear();
        self.pending = None;
    }
}

impl Group {
    pub fn voters(&self) -> Option<&BTreeSet<Id>> {
        self.roster.as_ref().map(|roster| &roster.voters)
    }

    pub fn is_voter(&self, id: Id) -> bool {
        self.voters().is_some_and(|voters| voters.contains(&id))
    }

    pub fn role(&self, id: Id) -> Role {
        if self.is_voter(id) { Role::Voter } else { Role::Observer }
    }

    /// What messages call the holder of `id`.
    pub fn label(&self, id: Id) -> String {
        format!("{} (ID {id})", self.holders[&id].minion)
    }

    /// Whether running servers may still count this ID's vote.
    pub fn may_vote(&self, id: Id) -> bool {
        let pending = self.roster.as_ref().and_then(|roster| roster.pending.as_ref());
        self.is_voter(id) || pending.is_some_and(|step| step.id == id)
    }

    /// A voter, other than the holder of `id`, that has this address.
    pub(in crate::table) fn other_voter_at(&self, id: Id, address: &Address) -> Option<&Minion> {
        let others = self.voters()?.iter().filter(|&&other| other != id);
        let mut others = others.filter_map(|other| self.holders.get(other));
        let is_there = |own: &Address| own.canonical() == address.canonical();
        let twin = others.find(|other| other.address.as_ref().is_some_and(is_there));
        twin.map(|twin| &twin.minion)
    }

    pub fn wanted_voters(&self) -> Result<usize> {
        let name = &self.must_exist()?.name;
        self.settings.voters.map(|count| count.get().into()).ok_or_else(|| {
            error!(Invalid, "group {name} is not a quorum group")
                .with_hint(format!("make it one with `idalloc group set {name} --voters 3`"))
        })
    }

    /// The roster, or what has to happen before there is one.
    pub fn published_roster(&self) -> Result<&Roster> {
        self.roster.as_ref().ok_or_else(|| {
            let unfounded = || error!(Refused, "group {} has no roster yet", self.name);
            self.founding().err().unwrap_or_else(unfounded)
        })
    }

    pub(in crate::table) fn settled_roster(&self) -> Result<&Roster> {
        let (roster, name) = (self.published_roster()?, &self.name);
        if roster.is_settled() {
            return Ok(roster);
        }
        Err(error!(Refused, "the last change to the voters of group {name} has not settled")
            .with_hint(format!("roll it out, then run `idalloc roster settle --group {name}`")))
    }
}
