//! Reversing a commit as a new one.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use crate::allocator::{Allocator, Caller, OnProgress, Outcome};
use crate::error::{Result, error};
use crate::ledger::{History, Sealed};
use crate::table::{Group, GroupName, Reversal, Revision};

pub fn undo(
    allocator: &Allocator,
    caller: &Caller,
    revision: Revision,
    progress: OnProgress,
) -> Result<Outcome<()>> {
    let history = allocator.history(progress)?;
    let (reversals, latest) = replay(&history, &history.commit(revision)?)?;
    allocator.change(caller, |edit| {
        for (name, reversal) in &reversals {
            let draft = edit.draft(name)?;
            let (now, seen) = (draft.group(), &latest[name]);
            if (&now.holders, &now.freed) != (&seen.holders, &seen.freed) {
                return Err(error!(Busy, "group {name} changed while its history was read")
                    .with_hint("try again"));
            }
            let undone = draft.because(&format!("undo of {revision}"), |it| it.undo(reversal));
            undone.map_err(|error| error.at(format!("cannot undo revision {revision}")))?;
        }
        Ok(())
    })
}

type ByGroup<T> = BTreeMap<GroupName, T>;

/// What `undone` did to each of its groups, and those groups at the end of the history.
fn replay(history: &History, undone: &Sealed) -> Result<(ByGroup<Reversal>, ByGroup<Group>)> {
    let names = undone.commit.events.iter().map(|event| &event.group);
    let mut groups: ByGroup<Group> =
        names.map(|name| (name.clone(), Group::blank(name.clone()))).collect();
    let mut reversals = ByGroup::<Reversal>::new();
    history.forward(1, |sealed| {
        let before = (sealed.commit.revision == undone.commit.revision).then(|| groups.clone());
        for event in &sealed.commit.events {
            if let Some(group) = groups.get_mut(&event.group) {
                group.apply(&event.change, sealed.commit.when())?;
            }
            if let Some(reversal) = reversals.get_mut(&event.group) {
                reversal.note_later(&event.change);
            }
        }
        for (name, before) in before.unwrap_or_default() {
            reversals.insert(name.clone(), Reversal::new(before, groups[&name].clone()));
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok((reversals, groups))
}
