//! What a change came to.

use jiff::Timestamp;

use super::Caller;
use crate::ledger::{Commit, Sealed, Tip, format_needed};
use crate::table::Event;

pub struct Outcome<T> {
    pub value: T,
    /// The end of the store's history afterwards.
    pub tip: Tip,
    /// The table's format once it has `sealed`.
    pub format: u32,
    /// `None` if there was nothing to change.
    pub sealed: Option<Sealed>,
    /// Whether `sealed` was only worked out, and not committed.
    pub dry_run: bool,
    pub warnings: Vec<String>,
}

impl<T> Outcome<T> {
    /// No change yet to a table with this tip and format.
    pub fn new(value: T, caller: &Caller, tip: Tip, format: u32) -> Self {
        Self { value, tip, format, sealed: None, dry_run: caller.dry_run, warnings: Vec::new() }
    }

    /// Makes the commit that follows the tip, if there are any events.
    pub fn seal(&mut self, caller: &Caller, time: Timestamp, events: Vec<Event>) {
        if events.is_empty() {
            return;
        }
        let format = format_needed(self.format, &events);
        if let Some(raised) = format {
            let verb = if self.dry_run { "would raise" } else { "raised" };
            self.warnings.push(format!(
                "this change {verb} the store from format {} to {raised}, which older releases of \
                 idalloc refuse; every master that uses it needs this release or a later one",
                self.format
            ));
            self.format = raised;
        }
        let (revision, parent) = (self.tip.revision + 1, self.tip.hash);
        let (actor, reason) = (caller.actor.0.clone(), caller.reason.clone());
        self.sealed = Some(Commit { revision, time, actor, reason, parent, format, events }.seal());
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Outcome<U> {
        let Self { value, tip, format, sealed, dry_run, warnings } = self;
        Outcome { value: change(value), tip, format, sealed, dry_run, warnings }
    }
}
