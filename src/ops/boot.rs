//! IDs for machines that ask for their own, with less trust than an operator has.

use crate::allocator::{Allocator, Caller, Edit};
use crate::error::{Error, ErrorKind, Result};
use crate::table::{Answer, Claim, Group, GroupName, Id, Minion};

pub struct Request {
    pub group: GroupName,
    pub claim: Claim,
}

/// Answers each request by itself, and in one commit if it can.
pub fn assign_each(
    allocator: &Allocator,
    caller: &Caller,
    requests: &[&Request],
) -> Vec<Result<Id>> {
    let together = allocator.change(caller, |edit| {
        let mut results = Vec::new();
        for request in requests {
            let events = edit.draft(&request.group)?.event_count();
            let result = assign(edit, request);
            // What a failed request has recorded must not be committed.
            if let Err(error) = &result
                && edit.draft(&request.group)?.event_count() > events
            {
                return Err(error.clone());
            }
            results.push(result.and_then(Answer::id));
        }
        Ok(results)
    });
    match together {
        Ok(outcome) => outcome.value,
        Err(error) => {
            let is_for_all = matches!(
                error.kind(),
                ErrorKind::Busy | ErrorKind::Store | ErrorKind::OutcomeUnknown
            );
            if is_for_all || requests.len() == 1 {
                return vec![Err(error); requests.len()];
            }
            requests.iter().flat_map(|&one| assign_each(allocator, caller, &[one])).collect()
        }
    }
}

/// It creates no group.
fn assign(edit: &mut Edit, Request { group, claim }: &Request) -> Result<Answer> {
    let draft = edit.draft(group)?;
    match draft.answer(claim) {
        Ok(Answer::Told(id)) => Ok(Answer::Told(id)),
        Ok(Answer::Refused(error)) => Ok(Answer::Refused(for_client(error, draft.group(), claim))),
        Err(error) => Err(for_client(error, draft.group(), claim)),
    }
}

/// Whoever knows a holder's instance may change that holder, so no refusal may tell it.
pub fn for_client(error: Error, group: &Group, claim: &Claim) -> Error {
    let instance = group.find(&claim.minion).and_then(|(_, holder)| holder.instance());
    let secret = instance.filter(|&instance| claim.shown_instance() != Some(instance));
    if secret.is_some_and(|secret| error.sentence().contains(secret.as_str())) {
        return without_instance(&error, &group.name, &claim.minion);
    }
    error
}

pub fn without_instance(error: &Error, group: &GroupName, minion: &Minion) -> Error {
    Error::new(
        error.kind(),
        format!("this may not be the machine that is {minion} in group {group}"),
    )
    .with_hint("send its instance; an operator can see more with `idalloc explain`")
}
