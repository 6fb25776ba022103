//! Bringing the table and servers that keep their own list into agreement.
//!
//! A step is recorded first and sent second, so that a run which dies in between leaves a pending
//! step for the next one. Any other difference in the voters is the servers' to decide.

use std::collections::BTreeSet;

use super::Membership;
use crate::error::{Result, error, listed};
use crate::heal::decide::{ELECTION, Look};
use crate::heal::survey::AgreedList;
use crate::heal::{Action, ListEdit, Member, NewList, Reading, Record, Task};
use crate::observed::Server;
use crate::table::{Health, Id, Joining, Role, Step, StepAction, majority};

pub struct Dynamic;

impl Membership for Dynamic {
    fn next_action(&self, look: &Look) -> Result<Option<Action>> {
        // Where the list has one observer, a member that leaves it stops by itself.
        let has_one_place = look.group.settings.joining() == Joining::OneAtATime;
        if !has_one_place && let Some(action) = look.stop_removed() {
            return Ok(Some(action));
        }
        let Some(list) = look.survey.agreed_list() else { return Ok(look.revive()) };
        if let Some(action) = look.move_voter(&list) {
            return Ok(Some(action));
        }
        if list.voters != look.roster.voters {
            return Ok(look.align_voters(&list)?.or_else(|| look.revive()));
        }
        let dismissal = || look.record_dismissal(&list).filter(|_| has_one_place);
        if let Some(action) = dismissal().or_else(|| look.settle()) {
            return Ok(Some(action));
        }
        // A step comes before any other repair, so that no broken member keeps the voters waiting.
        if let Some(step) = look.due_step()? {
            return Ok(Some(look.check_spares().unwrap_or(Action::InTable(Record::Step(step)))));
        }
        let for_observers = match look.group.settings.joining() {
            Joining::Freely => None,
            Joining::OnceListed => look.list_observers(&list),
            Joining::OneAtATime => look.keep_the_place(&list),
        };
        Ok(for_observers.or_else(|| look.revive()))
    }

    /// A step must be sent at once.
    fn ensure_can_follow(&self, look: &Look, step: &Step) -> Result<()> {
        let refusals = look.run.refusals.get(&step.id).filter(|it| it.is_final());
        if let Some(reason) = look.run.login_fault.as_ref().or(refusals.map(|it| &it.last.reason)) {
            return Err(error!(Refused, "{reason}"));
        }
        if look.survey.agreed_list().is_none_or(|list| list.voters != look.roster.voters) {
            return Err(error!(Refused, "no majority of group {} runs one list", look.group.name)
                .with_hint("`idalloc drift --probe` shows every member"));
        }
        Ok(())
    }

    fn spares(&self, look: &Look, health: &Health) -> BTreeSet<Id> {
        let is_usable = |&id: &Id| !look.run.is_refused_for_good(id);
        let spares = health.spares.iter().copied().filter(is_usable);
        match look.group.settings.joining() {
            Joining::Freely => spares.filter(|&id| look.notes(id).failure.is_none()).collect(),
            Joining::OnceListed => spares.collect(),
            Joining::OneAtATime => look.candidates(health),
        }
    }

    fn needs_hosts(&self) -> bool {
        false
    }
}

impl Look<'_> {
    fn align_voters(&self, list: &AgreedList) -> Result<Option<Action>> {
        match &self.roster.pending {
            Some(step) if step.applied_to(&list.voters) == self.roster.voters => {
                Ok(self.send_step(list, step))
            }
            // A stopped voter that has moved may be known by its answer, once it runs.
            _ => self.follow_servers(list).or_else(|it| self.revive().ok_or(it)).map(Some),
        }
    }

    fn settle(&self) -> Option<Action> {
        let action =
            if self.awaits_new_voter() { Action::Wait } else { Action::InTable(Record::Settle) };
        (self.run.confirmations > 0).then_some(action)
    }

    /// An observer that is on no list has not shown yet that the servers would take it as a voter.
    fn check_spares(&self) -> Option<Action> {
        if self.group.settings.joining() != Joining::Freely {
            return None;
        }
        let spares = self.health(|_| true).spares.into_iter();
        let spares = Vec::from_iter(spares.filter(|&id| !self.notes(id).is_checked));
        (!spares.is_empty()).then_some(Action::OnHosts(Task::CheckSpares(spares)))
    }

    /// A server that is promoted reconnects to its leader. The next step must not take that moment
    /// for a failure, and demote it again.
    fn awaits_new_voter(&self) -> bool {
        let votes = |member: &Member| member.is_healthy() && member.votes();
        let is_late = |step: &Step| {
            step.action == StepAction::Promote && !self.survey.member(step.id).is_some_and(votes)
        };
        self.roster.pending.as_ref().is_some_and(is_late)
            && self.run.waited < self.run.patience(ELECTION)
    }

    /// `None` if the servers would not take it.
    pub(super) fn send(&self, list: &AgreedList, edit: ListEdit) -> Option<Action> {
        let may_try = self.run.login_fault.is_none()
            && !self.run.is_refused_for_good(edit.member())
            && !self.survey.has_weighted_quorum();
        // The subject of a change may drop its connections, or may have to hand over the lead.
        let other = list.witnesses.iter().find(|&&id| id != edit.member());
        let through = *other.unwrap_or(&list.witnesses[0]);
        let moved = list.servers.iter().filter(|it| it.id != edit.member() && self.has_moved(it));
        let moved = moved.map(|server| server.id).filter(|&id| self.is_healthy(id)).collect();
        may_try.then_some(Action::OnServers(NewList {
            version: list.version,
            through,
            edit,
            moved,
        }))
    }

    /// Sends the pending step, or takes it back if its member has failed meanwhile.
    fn send_step(&self, list: &AgreedList, step: &Step) -> Option<Action> {
        let voters = &self.roster.voters;
        let agreeing = voters.iter().filter(|&&id| self.survey.can_agree_to(step, self.group, id));
        let has_majority = agreeing.count() >= majority(voters.len());
        let is_ready = list.has(step.id) && self.is_healthy(step.id);
        let has_other_spare = || !self.health(|_| true).spares.is_empty();
        let is_ready = is_ready && !(self.run.is_refused_for_good(step.id) && has_other_spare());
        match step.action {
            StepAction::Remove if has_majority => self.send(list, ListEdit::Drop(step.id)),
            StepAction::Demote if has_majority => {
                self.send(list, ListEdit::SetRole(step.id, Role::Observer))
            }
            StepAction::Promote if has_majority && is_ready => {
                self.send(list, ListEdit::SetRole(step.id, Role::Voter))
            }
            StepAction::Promote | StepAction::Demote => {
                Some(Action::InTable(Record::Adopt(list.voters.clone())))
            }
            // The table has let go of the old holder, so there is no way back.
            StepAction::Remove | StepAction::Replace => None,
        }
    }

    /// Someone has changed the voters by hand, or a step has arrived after it was taken back.
    fn follow_servers(&self, list: &AgreedList) -> Result<Action> {
        let is_known = |server: &&Server| {
            let address =
                self.group.holders.get(&server.id).and_then(|holder| holder.address.as_ref());
            self.group.is_voter(server.id) || address.is_some_and(|address| server.is_at(address))
        };
        let unknown =
            list.servers.iter().filter(|server| server.role == Role::Voter && !is_known(server));
        let unknown =
            listed(unknown.map(|server| format!("{} at {}", server.label, server.hosts[0])));
        if unknown.is_empty() {
            return Ok(Action::InTable(Record::Adopt(list.voters.clone())));
        }
        Err(error!(
            Refused,
            "the servers of group {} have voters that the table lacks: {unknown}", self.group.name
        )
        .with_hint("give their list to `idalloc import --overwrite`, or take those servers off it"))
    }

    /// A voter that is silent at its new address, and that the leader counts at its old one, would
    /// be lost by a move. The table is then probably wrong.
    fn move_voter(&self, list: &AgreedList) -> Option<Action> {
        // Each server's file may have been given the new addresses, so any of them may lack one.
        let lines = self.survey.outdated_lists(list.version).flat_map(Reading::voters);
        let moved = BTreeSet::from_iter(lines.filter(|it| self.has_moved(it)).map(|it| it.id));
        let may_move = |&id: &Id| {
            let is_safe = self.is_healthy(id) || self.survey.is_down(id);
            self.group.may_vote(id) && is_safe && self.has_free_address(list, id)
        };
        moved.into_iter().filter(may_move).find_map(|id| self.send(list, ListEdit::Move(id)))
    }

    fn is_healthy(&self, id: Id) -> bool {
        self.survey.member(id).is_some_and(Member::is_healthy)
    }

    pub(super) fn has_moved(&self, server: &Server) -> bool {
        self.group.address_of(server.id).is_some_and(|address| !server.is_at(address))
    }

    /// A line whose member has left the address does not count, or two could never swap theirs.
    pub(super) fn has_free_address(&self, list: &AgreedList, id: Id) -> bool {
        let others = list.servers.iter().filter(|server| server.id != id);
        let is_taken = |address| others.clone().any(|it| it.is_at(address) && !self.has_moved(it));
        self.group.address_of(id).is_some_and(|address| !is_taken(address))
    }
}
