//! Reversing a commit as a new one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use crate::allocator::{Allocator, Caller, OnProgress, Outcome};
use crate::error::{Result, error};
use crate::ledger::{self, History, Sealed};
use crate::table::{Group, GroupName, Minion, Reversal, Revision};
use crate::view::audit::{Filter, Record};

pub struct Undo {
    pub revision: Revision,
    /// Reverse only what the commit did to this minion.
    pub minion: Option<Minion>,
    /// Let several holders lose their IDs.
    pub force: bool,
}

pub fn undo(
    allocator: &Allocator,
    caller: &Caller,
    request: &Undo,
    progress: OnProgress,
) -> Result<Outcome<()>> {
    let (revision, only) = (request.revision, request.minion.as_ref());
    let history = allocator.history(progress)?;
    let undone = history.commit(revision)?;
    if let Some(minion) = only {
        let filter = Filter { minion: Some(minion.clone()), ..Filter::default() };
        if !Record::all_in(&undone).any(|record| filter.admits(&record)) {
            return Err(error!(NotFound, "revision {revision} did nothing to {minion}")
                .with_hint("`idalloc audit --minion` shows the revisions that did"));
        }
    }
    let (reversals, latest) = replay(&history, &undone)?;
    allocator.change(caller, |edit| {
        let mut released = BTreeSet::new();
        for (name, reversal) in &reversals {
            let draft = edit.draft(name)?;
            if !ledger::is_as_replayed(draft.group(), &latest[name]) {
                return Err(error!(Busy, "group {name} changed while its history was read")
                    .with_hint("try again"));
            }
            let undone = draft.because(&format!("undo of {revision}"), |it| it.undo(reversal, only));
            released.extend(undone.map_err(|it| it.at(format!("cannot undo revision {revision}")))?);
        }
        if released.len() > 1 && !request.force {
            let count = released.len();
            return Err(error!(Refused, "undoing revision {revision} takes their IDs from {count} holders, which may run with them")
                .with_hint("--minion undoes it for one of them, and --force for all"));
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
                ledger::apply(group, &event.change, sealed.commit.when())?;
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
