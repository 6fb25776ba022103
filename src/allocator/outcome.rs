//! What a change came to.

use jiff::Timestamp;

use super::Caller;
use crate::ledger::{Commit, Sealed, Tip};
use crate::table::Event;

pub struct Outcome<T> {
    pub value: T,
    /// The end of the store's history afterwards.
    pub tip: Tip,
    /// `None` if there was nothing to change.
    pub sealed: Option<Sealed>,
    /// Whether `sealed` was only worked out, and not committed.
    pub dry_run: bool,
    pub warnings: Vec<String>,
}

impl<T> Outcome<T> {
    /// No change yet to a table with this tip.
    pub fn new(value: T, caller: &Caller, tip: Tip) -> Self {
        Self { value, tip, sealed: None, dry_run: caller.dry_run, warnings: Vec::new() }
    }

    /// Makes the commit that follows the tip, if there are any events. `format` is the one that it
    /// raises the table to.
    pub fn seal(
        &mut self,
        caller: &Caller,
        time: Timestamp,
        format: Option<u32>,
        events: Vec<Event>,
    ) {
        if events.is_empty() {
            return;
        }
        let (revision, parent) = (self.tip.revision + 1, self.tip.hash);
        let (actor, reason) = (caller.actor.0.clone(), caller.reason.clone());
        self.sealed = Some(Commit { revision, time, actor, reason, parent, format, events }.seal());
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Outcome<U> {
        let Self { value, tip, sealed, dry_run, warnings } = self;
        Outcome { value: change(value), tip, sealed, dry_run, warnings }
    }
}
