//! What a run has seen and done so far.

use std::collections::BTreeMap;
use std::time::Duration;

use super::member::State;
use super::{Survey, Task};
use crate::table::{Address, Group, Id, Minion, Revision};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Run {
    /// It records what it sees, and changes neither the voters nor the servers.
    pub(super) only_looks: bool,
    /// The voter that the operator wants out.
    pub(super) remove: Option<Minion>,
    /// How long a member may take to come back, and the roster to settle.
    pub(super) wait_limit: Duration,
    pub(super) abilities: Abilities,
    /// The time since the last action that did something.
    pub(super) waited: Duration,
    pub(super) notes: BTreeMap<Id, Notes>,
    /// The voters and their addresses at the last look.
    list: Vec<(Id, Option<Address>)>,
    pub(super) has_stopped_removed: bool,
    /// How many looks in a row have confirmed the pending step, up to two.
    pub(super) confirmations: u8,
    /// Why the servers have refused each new list since the last one that they took.
    pub(super) list_failures: Vec<ListFailure>,
}

/// What can be done on the hosts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Abilities {
    pub configure: bool,
    pub start: bool,
    pub restart: bool,
    pub stop: bool,
}

/// What a run knows about one member.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Notes {
    generation: Revision,
    state: State,
    is_down: bool,
    /// How long `state` and `is_down` have been as they are.
    pub unchanged_for: Duration,
    /// It has served for `stable_after`. The run's own restarts do not undo that.
    pub is_stable: bool,
    pub is_rehearsed: bool,
    pub is_cleared: bool,
    pub has_shown_disk: bool,
    /// What was last done to it for the present list.
    pub treatment: Option<Treatment>,
    /// Why the run has given up on it.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Treatment {
    /// It may come up with any list: a service that runs already ignores a start.
    Started,
    Restarted,
}

#[derive(Debug, Default)]
pub struct TaskResult {
    pub done: Vec<Id>,
    pub failures: BTreeMap<Id, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ListFailure {
    pub reason: String,
    /// Whether the same request may work a moment later.
    pub may_pass: bool,
}

impl Abilities {
    pub const ALL: Self = Self { configure: true, start: true, restart: true, stop: true };
}

impl Run {
    pub fn new(abilities: Abilities, wait_limit: Duration, remove: Option<Minion>) -> Self {
        Self { remove, wait_limit, abilities, ..Self::default() }
    }

    pub fn only_looking(wait_limit: Duration) -> Self {
        Self { only_looks: true, wait_limit, ..Self::default() }
    }

    /// Takes in a look, which came `passed` after the last one or after the last action.
    pub fn observe(&mut self, group: &Group, survey: &Survey, passed: Duration) {
        self.waited = self.waited.saturating_add(passed);
        self.notes.retain(|id, notes| {
            group.holders.get(id).is_some_and(|holder| holder.generation == notes.generation)
        });
        for member in &survey.members {
            let (state, is_down) = (member.state, survey.is_down(member.id));
            let is_new = !self.notes.contains_key(&member.id);
            let notes = self.notes.entry(member.id).or_default();
            let is_same = !is_new && (notes.state, notes.is_down) == (state, is_down);
            notes.unchanged_for =
                if is_same { notes.unchanged_for.saturating_add(passed) } else { Duration::ZERO };
            (notes.generation, notes.state, notes.is_down) =
                (group.holders[&member.id].generation, state, is_down);
            if notes.treatment.is_none() && matches!(state, State::Stopped | State::Silent) {
                notes.is_stable = false;
            }
            let by_its_word = member.reading.as_ref().and_then(|reading| reading.serving_for);
            let serving_for = notes.unchanged_for.max(by_its_word.unwrap_or_default());
            notes.is_stable |=
                member.is_healthy() && serving_for >= group.settings.stable_after().to_std();
        }
        self.follow_roster(group);
        let confirms = group.roster.as_ref().is_some_and(|roster| !roster.is_settled())
            && survey.ensure_settled(group).is_ok();
        self.confirmations = if confirms { (self.confirmations + 1).min(2) } else { 0 };
    }

    fn follow_roster(&mut self, group: &Group) {
        let voters = group.voters().into_iter().flatten();
        let list: Vec<_> = voters.map(|id| (*id, group.holders[id].address.clone())).collect();
        if list != self.list {
            (self.list, self.has_stopped_removed, self.confirmations) = (list, false, 0);
            if !group.settings.is_dynamic() {
                self.notes.values_mut().for_each(|notes| notes.treatment = None);
            }
        }
        // A new machine may take the name of the removed voter, and must not be removed too.
        let leaving = group.pending_step().filter(|step| !group.is_voter(step.id));
        self.remove.take_if(|named| leaving.is_some_and(|step| step.minion == *named));
    }

    pub fn note_record(&mut self) {
        self.waited = Duration::ZERO;
    }

    pub fn note_list(&mut self, result: Result<(), ListFailure>) {
        self.waited = Duration::ZERO;
        match result {
            Ok(()) => self.list_failures.clear(),
            Err(failure) => self.list_failures.push(failure),
        }
    }

    /// No step is taken that could not be sent.
    pub fn note_login(&mut self, fault: Option<String>) {
        self.list_failures.extend(fault.map(|reason| ListFailure { reason, may_pass: false }));
    }

    /// How many new lists in a row the servers have refused.
    pub fn refusals(&self) -> usize {
        self.list_failures.len()
    }

    pub fn note_task(&mut self, task: &Task, result: &TaskResult) {
        self.waited = Duration::ZERO;
        self.has_stopped_removed |= matches!(task, Task::StopRemoved(_));
        for (id, notes) in &mut self.notes {
            if let Some(reason) = result.failures.get(id) {
                notes.failure = Some(reason.clone());
            } else if result.done.contains(id) {
                match task {
                    Task::ShowDisks(_) => notes.has_shown_disk = true,
                    Task::Rehearse(_) | Task::CheckSpares(_) => notes.is_rehearsed = true,
                    Task::Clear(_) => notes.is_cleared = true,
                    Task::Start(_) | Task::MoveLead(_) => {
                        notes.treatment = Some(Treatment::Started)
                    }
                    Task::Restart(_) => notes.treatment = Some(Treatment::Restarted),
                    Task::StopRemoved(_) => {}
                }
            }
        }
    }

    /// Giving up is no progress, so others that are just as late get no more time.
    pub fn give_up_on(&mut self, id: Id, reason: String) {
        self.notes.entry(id).or_default().failure = Some(reason);
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.waited >= self.wait_limit
    }

    /// `usual`, or less if the whole run has little time.
    pub(super) fn patience(&self, usual: Duration) -> Duration {
        usual.min(self.wait_limit / 3)
    }
}
