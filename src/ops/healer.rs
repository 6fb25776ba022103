//! One run on one group, with all that surrounds it: the way to its hosts, its note and its result.

use std::cell::RefCell;
use std::time::Instant;

use serde::Serialize;
use serde_json::{Value, json};

use super::heal::{self, Ending, Healing, Report, Verdict};
use super::notes::{self, Recorder};
use super::reach::Reach;
use super::roster::{self, Confirmation};
use crate::allocator::{Allocator, Caller};
use crate::error::{ErrorKind, Result};
use crate::table::{Group, GroupName, Minion};
use crate::{clock, driver, view};

const BUSY: u8 = ErrorKind::Busy.exit_status();
const REFUSED: u8 = ErrorKind::Refused.exit_status();
/// A run that only looks is over within this time, even if it waits for an election.
const LONGEST_LOOK: std::time::Duration = std::time::Duration::from_secs(30);
const RETRY_PAUSE: std::time::Duration = std::time::Duration::from_millis(500);

pub struct Healer<'a> {
    pub allocator: &'a Allocator,
    pub caller: &'a Caller,
    pub reach: &'a Reach<'a>,
    /// Hears of each thing that was done.
    pub report: &'a dyn Fn(&Report),
    /// Hears of each group when its run is over.
    pub finished: &'a dyn Fn(&GroupResult),
}

#[derive(Serialize)]
pub struct GroupResult {
    pub group: GroupName,
    pub healthy: bool,
    /// The exit status that this group alone would give.
    pub status: u8,
    pub actions: Vec<Report>,
    pub problems: Vec<String>,
    /// What is wrong with observers. It does not make a group degraded.
    pub notes: Vec<String>,
    /// Whether a safety rule has refused the next step.
    refused: bool,
    /// The main keys of `roster show`, at the last look. `None` after an error.
    roster: Option<Value>,
}

/// A group that is busy is in good hands, so any other trouble says more.
pub fn worst_status(statuses: impl IntoIterator<Item = u8>) -> u8 {
    statuses.into_iter().max_by_key(|&status| (status != 0, status != BUSY, status)).unwrap_or(0)
}

/// One group's trouble must not keep the others from healing, so these never fail.
impl Healer<'_> {
    /// Does all that is safe. `remove` is a voter to take out first.
    pub fn heal(&self, name: &GroupName, remove: Option<Minion>) -> GroupResult {
        self.run(name, true, remove)
    }

    /// Records outages and settles a founding, and touches no server.
    pub fn look(&self, name: &GroupName) -> GroupResult {
        self.run(name, false, None)
    }

    /// Surrounds the runs of one command, which may take long.
    pub fn at_work<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.caller.dry_run { work() } else { notes::at_work(self.allocator, work) }
    }

    fn run(&self, name: &GroupName, acts: bool, remove: Option<Minion>) -> GroupResult {
        let (recorder, actions) = (Recorder::new(self.allocator, name, acts), RefCell::default());
        let report = |report: Report| {
            (self.report)(&report);
            Vec::push(&mut actions.borrow_mut(), report);
        };
        let ending = self.reach.hosts(name).and_then(|hosts| {
            self.attempt(&Healing {
                group: name.clone(),
                acts,
                remove: remove.clone(),
                wait_limit: self.reach.wait,
                access: self.reach.access(name)?,
                hosts: &*hosts,
                report: &report,
                seen: &|group, survey| recorder.see(group, survey),
            })
        });
        let (status, problem, mut notes) = match &ending {
            Ok(ending) => summarise(ending),
            Err(error) => (error.kind().exit_status(), error.sentence(), Vec::new()),
        };
        let is_known = || super::lookup::group(self.allocator, name).is_ok();
        if !self.caller.dry_run && status != BUSY && remove.is_none() && is_known() {
            // A run that may not act is not stuck for leaving things as they are.
            let has_tried = ending.as_ref().map_or(true, |it| acts && !it.group.settings.hold());
            recorder.end((status != 0 && has_tried).then_some(&problem));
        }
        notes.extend(recorder.into_failure().map(|it| format!("the look is not on record: {it}")));
        let result = GroupResult {
            group: name.clone(),
            healthy: status == 0,
            status,
            actions: actions.take(),
            problems: problem.lines().map(|line| line.trim().to_owned()).collect(),
            notes,
            refused: matches!(ending, Ok(Ending { verdict: Verdict::Refused(_), .. })),
            roster: ending.ok().and_then(|ending| self.roster(&ending.group, remove)),
        };
        (self.finished)(&result);
        result
    }

    fn attempt(&self, request: &Healing) -> Result<Ending> {
        if self.caller.dry_run {
            return heal::preview(self.allocator, request);
        }
        // The periodic job's look must not turn away a run that has work to do.
        let started = Instant::now();
        let may_wait = || {
            request.acts
                && started.elapsed() < LONGEST_LOOK.min(request.wait_limit.to_std())
                && !notes::of_group(self.allocator, &request.group).acts
        };
        loop {
            match heal::run(self.allocator, self.caller, request) {
                Err(error) if error.kind() == ErrorKind::Busy && may_wait() => {}
                ending => return ending,
            }
            std::thread::sleep(RETRY_PAUSE);
        }
    }

    /// The look at a group that `heal` does not take. Its note is all that it leaves.
    pub fn look_without_healer(&self, group: &Group) -> Result<()> {
        let access = self.reach.access(&group.name)?;
        let survey = driver::survey(group, &access)?;
        Recorder::new(self.allocator, &group.name, false).see(group, &survey);
        let is_founding = group.roster.as_ref().is_some_and(|roster| !roster.founders.is_empty());
        if is_founding && survey.has_majority() && !group.settings.hold() {
            let confirmation = Confirmation::Servers(Box::new(access));
            roster::settle(self.allocator, self.caller, &group.name, &confirmation)?;
        }
        Ok(())
    }

    /// In a dry run, the next step is the one that this run would begin with.
    fn roster(&self, group: &Group, remove: Option<Minion>) -> Option<Value> {
        let mut roster = view::group::roster(group, clock::now()).ok()?;
        if self.caller.dry_run {
            roster["next"] = json!(heal::first_step(group, remove).ok());
        }
        let keys = ["voters", "observers", "settled", "next"];
        Some(keys.into_iter().map(|key| (key, roster[key].take())).collect())
    }
}

/// The exit status, the problem and the notes.
fn summarise(ending: &Ending) -> (u8, String, Vec<String>) {
    let problem = match &ending.verdict {
        Verdict::AsAsked => return (0, String::new(), ending.notes()),
        Verdict::Degraded(problem) => problem.clone(),
        Verdict::Refused(refusal) => refusal.sentence(),
    };
    (if ending.is_frozen() { REFUSED } else { 1 }, problem, ending.notes())
}
