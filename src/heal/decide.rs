//! The one function that decides what a run does next.

use std::time::Duration;

use jiff::Timestamp;

use super::member::{State, port_difference};
use super::run::Notes;
use super::{Action, ListSource, Member, Record, Run, Survey, Task};
use crate::error::{ErrorKind, Result, error};
use crate::table::{Group, Health, Id, Joining, Named, Roster, Step, StepAction, majority};

/// How long an election, and joining its winner, may take.
pub(super) const ELECTION: Duration = Duration::from_secs(10);

/// All that a decision is made from.
pub(super) struct Look<'a> {
    pub group: &'a Group,
    pub roster: &'a Roster,
    pub survey: &'a Survey,
    pub run: &'a Run,
    pub now: Timestamp,
}

/// `run` must have observed `survey`. An error is a refusal to go on.
pub fn next_action(group: &Group, survey: &Survey, run: &Run, now: Timestamp) -> Result<Action> {
    let look = Look { group, roster: group.published_roster()?, survey, run, now };
    let voters = || survey.members.iter().filter(|member| group.may_vote(member.id));
    if let Some(action) = look.record_outage() {
        return Ok(action);
    }
    if run.only_looks || group.settings.hold() {
        return look.only_look();
    }
    voters().try_for_each(|voter| look.ensure_table_fits(voter))?;
    if let Some(action) = look.ask_for_disks() {
        return Ok(action);
    }
    // A server can go on without its files, so an emptied voter that serves is no surprise.
    let is_gone = |id| group.is_due_for_removal(id) && !group.holders[&id].is_emptied();
    if let Some(ghost) = voters().find(|voter| voter.serves() && is_gone(voter.id)) {
        // No vote changes until a person has looked, but a crashed server need not wait for that.
        return look.revive().ok_or_else(|| {
            error!(Refused, "{} is gone from the inventory but still serves", group.label(ghost.id))
                .with_hint("stop it, or accept its key again")
        });
    }
    if let Some(action) = look.stop_removed() {
        return Ok(action);
    }
    let is_dynamic = group.settings.is_dynamic();
    // A founder that has no data when the founding ends cannot start as a voter any more.
    if is_dynamic
        && !look.roster.founders.is_empty()
        && let Some(action) = look.start_stopped()
    {
        return Ok(action);
    }
    if is_dynamic && let Some(action) = look.align_list()? {
        return Ok(action);
    }
    // A step comes before any other repair, so that no broken member keeps the voters waiting.
    let step = look.safe_step(|notes| notes.is_stable);
    match &step {
        Ok(Some(step)) if is_dynamic => return Ok(Action::InTable(Record::Step(step.clone()))),
        Ok(Some(step)) => return Ok(look.rehearse_and_take(step)),
        Err(error) if error.kind() != ErrorKind::Refused => return Err(error.clone()),
        _ => {}
    }
    let repair = if is_dynamic { look.revive() } else { look.roll_out() };
    match repair {
        Some(action) => Ok(action),
        None => look.conclude(step),
    }
}

impl Look<'_> {
    pub fn notes(&self, id: Id) -> &Notes {
        &self.run.notes[&id]
    }

    fn only_look(&self) -> Result<Action> {
        if !self.survey.has_majority() && self.run.waited < self.run.patience(ELECTION) {
            return Ok(Action::Wait);
        }
        if let Some(record) = self.record_lost_majority() {
            return Ok(record);
        }
        self.group.ensure_servers_may_be_touched()?;
        let founders = &self.roster.founders;
        if self.run.confirmations > 0
            && !founders.is_empty()
            && self.survey.count_among(founders, Member::is_ok) == founders.len()
        {
            let is_sure = self.run.confirmations > 1;
            return Ok(if is_sure { Action::InTable(Record::Settle) } else { Action::Wait });
        }
        let troubles = self.troubles();
        Ok(if troubles.is_empty() { Action::Finish } else { Action::GiveUp(troubles.join("\n")) })
    }

    /// Refuses voters that are not what the table takes them for.
    fn ensure_table_fits(&self, member: &Member) -> Result<()> {
        let Some(reading) = &member.reading else { return Ok(()) };
        let (name, group) = (self.group.label(member.id), &self.group.name);
        match (reading.list_source, self.group.settings.is_dynamic()) {
            (ListSource::Servers { setting, .. }, false) => {
                return Err(error!(Refused, "{name} has {setting} on, so it ignores a new list")
                    .with_hint(format!("run `idalloc group set {group} --membership dynamic`")));
            }
            // A newly elected leader has yet to give the list its first version.
            (ListSource::File, true) if member.is_healthy() => {
                return Err(error!(
                    Refused,
                    "{name} does not keep its own list, but group {group} is dynamic"
                )
                .with_hint("make the servers keep it, or set `--membership static`"));
            }
            _ => {}
        }
        if let Some(running) = reading.id.filter(|&running| running != member.id) {
            return Err(error!(Refused, "{name} runs as ID {running}")
                .with_hint("if the table is wrong, correct it with `idalloc import --overwrite`"));
        }
        if let Some(difference) = port_difference(self.group, reading) {
            return Err(error!(Refused, "{name} runs with other ports: {difference}").with_hint(
                format!("state the ones in use with `idalloc group set {group} --ports`"),
            ));
        }
        Ok(())
    }

    /// Stops a removed voter, once the others are a majority of the old list without it.
    fn stop_removed(&self) -> Option<Action> {
        let step = self.roster.pending.as_ref().filter(|step| step.action == StepAction::Remove)?;
        let (voters, old_count) = (&self.roster.voters, self.roster.voters.len() + 1);
        let can_be_spared =
            self.survey.count_among(voters, Member::is_healthy) >= majority(old_count);
        // If its machine is gone, the name may be a successor's.
        let is_lost = self.group.freed.get(&step.id).is_none_or(|freed| freed.former.is_lost());
        let stops_by_itself = self.group.settings.joining() == Joining::OneAtATime;
        let is_possible = self.run.abilities.stop && !self.run.has_stopped_removed;
        let is_due = can_be_spared && is_possible && !is_lost && !stops_by_itself;
        is_due.then(|| Action::OnHosts(Task::StopRemoved(step.clone())))
    }

    /// The step to take now, with those spares that pass `is_ready`.
    fn safe_step(&self, is_ready: impl Fn(&Notes) -> bool) -> Result<Option<Step>> {
        if !self.roster.is_settled() {
            return Ok(None);
        }
        let (group, survey) = (self.group, self.survey);
        let health = self.health(is_ready);
        let check = |step: &Step| {
            if let Some(until) = self.awaits_disk_until(step.id) {
                return Err(error!(Refused, "{} keeps its vote until {until:.0}", step.member()));
            }
            survey.ensure_step_is_safe(group, step)?;
            if group.settings.is_dynamic() {
                self.ensure_list_is_aligned()
            } else {
                self.ensure_all_can_follow(step)
            }
        };
        let named = self.run.remove.clone().map(Named::Remove);
        match group.first_safe_step(named.as_ref(), &health, check)? {
            None if named.is_some() => group.first_safe_step(None, &health, check),
            step => Ok(step),
        }
    }

    pub fn health(&self, is_ready: impl Fn(&Notes) -> bool) -> Health {
        let mut health = self.survey.health(self.group, self.now);
        if self.group.settings.joining() == Joining::OneAtATime {
            let is_running = |id| self.survey.member(id).is_some_and(Member::serves);
            health.spares = self.candidates();
            health.spares.retain(|&id| !is_running(id) || is_ready(self.notes(id)));
            return health;
        }
        let needs_host = !self.group.settings.is_dynamic();
        health.spares.retain(|&id| {
            is_ready(self.notes(id)) && !(needs_host && self.notes(id).failure.is_some())
        });
        health
    }

    /// What follows when nothing can be done: a short wait if that may help, and else the end.
    fn conclude(&self, step: Result<Option<Step>>) -> Result<Action> {
        let Self { group, survey, run, .. } = self;
        let with_any_spare = self.safe_step(|_| true);
        if let Ok(Some(step)) = &with_any_spare {
            let stable_after = group.settings.stable_after();
            if stable_after.to_std() <= run.wait_limit && !run.is_overdue() {
                return Ok(Action::Wait);
            }
            return Ok(Action::GiveUp(format!(
                "before it can {step}, a spare must serve for {stable_after}"
            )));
        }
        // A refusal must not blame the spares for being new, if that is not all.
        let (troubles, step) =
            (self.troubles(), step.or_else(|first| with_any_spare.and(Err(first))));
        if troubles.is_empty() && step.is_ok() {
            return Ok(Action::Finish);
        }
        let is_joining = |member: &Member| matches!(member.state, State::NoQuorum | State::Unfit);
        let is_in_flux = survey.members.iter().any(is_joining)
            || !survey.problems.is_empty()
            || (survey.has_majority() && survey.leader().is_none());
        if is_in_flux && run.waited < run.patience(ELECTION) {
            return Ok(Action::Wait);
        }
        let has_failed_voter = run.notes.iter().any(|(&id, notes)| {
            let has_failed = notes.failure.is_some() && !group.holders[&id].is_marked();
            group.may_vote(id) && (has_failed || self.awaits_disk_until(id).is_some())
        });
        if let Some(record) = self.record_lost_majority() {
            return Ok(record);
        }
        match step {
            Err(refusal) if !has_failed_voter => Err(refusal),
            _ => Ok(Action::GiveUp(troubles.join("\n"))),
        }
    }

    /// Every way in which the voters are not as asked, apart from a step that is refused.
    fn troubles(&self) -> Vec<String> {
        let Self { group, survey, .. } = self;
        let mut troubles = Vec::new();
        if !survey.has_majority() {
            troubles
                .push("no majority of the voters serves, so the voters cannot change".to_owned());
        }
        for member in survey.members.iter().filter(|member| group.may_vote(member.id)) {
            let (id, name) = (member.id, group.label(member.id));
            if let Some(failure) = &self.notes(id).failure
                && (!member.is_ok() || !group.settings.is_dynamic())
            {
                troubles.push(format!("{name} {failure}"));
            } else if !member.is_ok() {
                troubles.push(member.summary());
            }
            troubles.extend(self.outlook(member));
        }
        troubles.extend(survey.problems.iter().cloned());
        troubles.extend(self.run.list_failures.last().map(|failure| failure.reason.clone()));
        if !self.roster.is_settled() {
            troubles.push("the last change to the voters has not settled".to_owned());
        }
        if !troubles.is_empty() {
            troubles.extend(survey.unchecked.iter().cloned());
        }
        troubles
    }

    /// What a voter that does not serve is waiting for.
    fn outlook(&self, member: &Member) -> Option<String> {
        let (id, name) = (member.id, self.group.label(member.id));
        if let Some(until) = self.awaits_disk_until(id) {
            return Some(format!(
                "unless the disk of {name} turns up, it is removed from {until:.0}"
            ));
        }
        if member.serves() || !self.group.is_voter(id) {
            return None;
        }
        if self.survey.is_up(id) {
            return Some(format!("the leader still counts {name}, so it keeps its vote"));
        }
        let dead_from = self.group.dead_from(id)?;
        if self.now < dead_from {
            return Some(format!(
                "if {name} stays down, a spare takes its vote from {dead_from:.0}"
            ));
        }
        let has_spare = !self.health(|_| true).spares.is_empty();
        (!has_spare).then(|| format!("no spare serves that could take the vote of {name}"))
    }
}
