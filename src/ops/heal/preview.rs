//! A dry run: one look, and the actions that follow from it up to the first on a server or host.

use super::{Ending, Healing, MAX_ACTIONS, Report, Verdict, decide, read_group};
use crate::allocator::Allocator;
use crate::clock;
use crate::driver;
use crate::error::Result;
use crate::heal::{Action, Task, TaskResult};
use crate::table::{Draft, Group, Health, Minion, Named, Revision, Step, When};

pub fn preview(allocator: &Allocator, request: &Healing) -> Result<Ending> {
    let mut group = read_group(allocator, &request.group)?;
    if let Err(refusal) = group.published_roster() {
        return Ok(Ending { group, survey: None, verdict: Verdict::Refused(refusal) });
    }
    if request.remove.is_some() {
        // The preview may end before it comes to that step.
        first_step(&group, request.remove.clone())?;
    }
    let mut readings = driver::probe_holders(&group, &request.access)?;
    let survey = driver::survey_from(&group, &readings, &request.access)?;
    let (mut run, mut passed) = (request.new_run(&group)?, std::time::Duration::ZERO);
    run.note_login(driver::login_fault(&group, &survey, &request.access)?);
    let first_look =
        Ending { survey: Some(survey), group: group.clone(), verdict: Verdict::AsAsked };
    let mut has_work = false;
    for _ in 0..MAX_ACTIONS {
        readings.retain(|id, _| group.holders.contains_key(id));
        let survey = driver::survey_from(&group, &readings, &request.access)?;
        run.observe(&group, &survey, std::mem::take(&mut passed));
        let reports = match decide(&group, &survey, &run)? {
            Err(Verdict::AsAsked) if has_work => break,
            Err(verdict) => return Ok(Ending { verdict, ..first_look }),
            Ok(Action::InTable(record)) => {
                (request.report)(Report::of_record(&group, &record));
                let mut draft =
                    Draft::new(group, When { revision: Revision::MAX, time: clock::now() });
                record.write(&mut draft)?;
                (group, has_work) = (draft.group().clone(), true);
                run.note_record();
                continue;
            }
            Ok(Action::OnHosts(
                ref task @ (Task::Rehearse(ref done)
                | Task::CheckSpares(ref done)
                | Task::Clear(ref done)
                | Task::ShowDisks(ref done)),
            )) => {
                run.note_task(task, &TaskResult { done: done.clone(), ..TaskResult::default() });
                continue;
            }
            Ok(Action::OnServers(list)) => vec![Report::of_list(&group, &list)],
            Ok(Action::OnHosts(task)) => Report::of_task(&group, &survey, &task, |_| true),
            Ok(_) => {
                passed = request.wait_limit.to_std().max(std::time::Duration::from_secs(1));
                continue;
            }
        };
        reports.into_iter().for_each(request.report);
        break;
    }
    let verdict =
        Verdict::Degraded("there is work to do; what follows it depends on how it goes".to_owned());
    Ok(Ending { verdict, ..first_look })
}

/// The step that is being rolled out, or else the one that the table shows to be next.
pub fn first_step(group: &Group, remove: Option<Minion>) -> Result<Option<Step>> {
    group.ensure_servers_may_be_touched()?;
    let (roster, health) = (group.published_roster()?, Health::on_record(group, clock::now()));
    if !roster.is_settled() {
        return Ok(roster.pending.clone());
    }
    match group.next_step(remove.map(Named::Remove).as_ref(), &health)? {
        None => group.next_step(None, &health),
        step => Ok(step),
    }
}
