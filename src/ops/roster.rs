//! Changing who votes, with the servers' consent.
//!
//! Servers are asked while the store is not held. So a change is committed only if the roster is
//! still the one that they were asked about.

use super::lookup;
use crate::allocator::{Allocator, Caller, Outcome};
use crate::clock;
use crate::driver::{self, Access, StepCommand};
use crate::error::{Result, error};
use crate::heal::Survey;
use crate::table::{Group, GroupName, Health, Named, Step};

/// One reading can fall into the middle of an election, so two in a row must agree.
const BETWEEN_READINGS: std::time::Duration = std::time::Duration::from_millis(500);

/// Who confirms that a change is safe.
pub enum Confirmation {
    /// The operator, on their word.
    Operator,
    Servers(Box<Access>),
}

pub struct TakeStep {
    pub group: GroupName,
    pub named: Option<Named>,
    pub confirmation: Confirmation,
    /// Take a step even if the program cannot follow it.
    pub force: bool,
}

pub struct Taken {
    pub step: Step,
    pub command: Option<StepCommand>,
}

/// Asks every holder's server what it runs, and compares that with the table.
pub fn survey(group: &Group, access: &Access) -> Result<Survey> {
    driver::survey(group, access)
}

/// Makes the one next change to the voters, if there is one.
pub fn step(
    allocator: &Allocator,
    caller: &Caller,
    request: &TakeStep,
) -> Result<Outcome<Option<Taken>>> {
    let TakeStep { group: name, named, confirmation, force } = request;
    let before = lookup::group(allocator, name)?;
    let is_due = |group: &Group| {
        let due = group.due_steps(named.as_ref(), &Health::on_record(group, clock::now()));
        due.is_ok_and(|steps| !steps.is_empty())
    };
    let survey = match confirmation {
        Confirmation::Servers(access) if is_due(&before) => Some(survey(&before, access)?),
        _ => None,
    };
    allocator.change(caller, |edit| {
        let draft = edit.draft(name)?;
        // If no step is due, `Draft::step` says why.
        let step = if matches!(confirmation, Confirmation::Servers(_)) && is_due(draft.group()) {
            ensure_unchanged(&before, draft.group())?;
            // Without a survey, the step became due only after the first look.
            let Some(survey) = &survey else { return Ok(None) };
            let Some(step) = confirmed_step(draft.group(), named.as_ref(), survey)? else {
                return Ok(None);
            };
            draft.take(&step)?;
            step
        } else {
            let Some(step) = draft.step(named.as_ref())? else { return Ok(None) };
            step
        };
        let group = draft.group();
        if !force {
            group.ensure_program_can_follow(&step)?;
        }
        let command = driver::named_by(group).and_then(|driver| driver.step_command(group, &step));
        Ok(Some(Taken { step, command }))
    })
}

/// The first due step that the servers can bear.
fn confirmed_step(group: &Group, named: Option<&Named>, survey: &Survey) -> Result<Option<Step>> {
    let mut health = survey.health(group, clock::now());
    // With no spare that answers, the refusal should say what is wrong with the first one.
    let on_record = Health::on_record(group, clock::now());
    if health.spares.is_empty() && health.dead.is_empty() {
        health.spares = on_record.spares;
    }
    health.up.retain(|id| !group.holders[id].is_marked());
    group.first_safe_step(named, &health, |step| survey.ensure_step_is_safe(group, step, &health))
}

/// Records that the last change has reached every server.
pub fn settle(
    allocator: &Allocator,
    caller: &Caller,
    name: &GroupName,
    confirmation: &Confirmation,
) -> Result<Outcome<()>> {
    let before = lookup::group(allocator, name)?;
    let (mut cause, mut notes) = ("the operator's word", Vec::new());
    if let Confirmation::Servers(access) = confirmation
        && !before.published_roster()?.is_settled()
    {
        survey(&before, access)?.ensure_settled(&before)?;
        std::thread::sleep(BETWEEN_READINGS);
        let second = survey(&before, access)?;
        second.ensure_settled(&before)?;
        (cause, notes) = ("the servers confirm it", second.notes);
    }
    let mut outcome = allocator.change(caller, |edit| {
        let draft = edit.draft(name)?;
        if !draft.group().published_roster()?.is_settled() {
            ensure_unchanged(&before, draft.group())?;
        }
        draft.because(cause, |draft| draft.settle())
    })?;
    outcome.warnings.extend(notes);
    Ok(outcome)
}

fn ensure_unchanged(before: &Group, now: &Group) -> Result<()> {
    let generations = |group: &Group| {
        let voters = group.holders.iter().filter(|(id, _)| group.may_vote(**id));
        voters.map(|(_, holder)| holder.generation).collect::<Vec<_>>()
    };
    if before.roster == now.roster && generations(before) == generations(now) {
        return Ok(());
    }
    Err(error!(Conflict, "the roster of group {} changed while its servers were asked", now.name)
        .with_hint("look at `idalloc roster show`, then try again"))
}
