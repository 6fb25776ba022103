//! Runs rules against a store: read, decide, commit, and decide again if someone came first.

mod actor;
mod api;
mod edit;
mod panic;
mod pillar;
mod restore;

use std::time::{Duration, Instant};

pub use api::Assignment;
pub use edit::Edit;
use panic::contain;
pub use panic::explain_panic;
pub use pillar::Told;

use crate::clock;
use crate::error::{Result, error};
use crate::ledger::{Commit, FIRST_FORMAT, History, Reader, Sealed, Table, Tip, format_needed};
use crate::store::{Snapshot, Store, Write};
use crate::table::{Event, Reason, Revision};

/// A handle on one table of IDs.
///
/// Every call is one atomic step, safe beside any number of threads and processes, and blocks
/// until it is durable. Async code may call it too, but should do so from `spawn_blocking`, so
/// that its other tasks keep running.
pub struct Allocator {
    store: Box<dyn Store>,
    timeout: Duration,
    pub(crate) implicit_groups: bool,
    pub(crate) reason: Option<Reason>,
    pub(crate) dry_run: bool,
}

/// What a change came to.
pub(crate) struct Outcome<T> {
    pub value: T,
    /// The store's revision afterwards.
    pub revision: Revision,
    /// `None` if there was nothing to change.
    pub sealed: Option<Sealed>,
    pub warnings: Vec<String>,
}

/// An outcome that is not committed yet.
struct Decision<T> {
    base: Tip,
    /// The table's format afterwards.
    format: u32,
    outcome: Outcome<T>,
    writes: Vec<Write>,
}

impl Allocator {
    pub(crate) fn new(store: Box<dyn Store>) -> Self {
        let timeout = Duration::from_secs(10);
        Self { store, timeout, implicit_groups: true, reason: None, dry_run: false }
    }

    /// Creates an empty table. Returns false if there is one, or a trace of one.
    pub(crate) fn create(&self) -> Result<bool> {
        contain(|| {
            let Some(loader) = self.store.create(self.deadline())? else { return Ok(false) };
            Table::default().store(loader, FIRST_FORMAT).map(|()| true)
        })
    }

    pub(crate) fn read<T>(&self, look: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
        contain(|| look(&mut Reader::new(&mut *self.store.read(self.deadline())?)))
    }

    /// Looks for faults in the store's cluster that a read from one member does not show.
    pub(crate) fn examine_cluster(&self) -> Result<()> {
        contain(|| self.store.examine_cluster(self.deadline()))
    }

    pub(crate) fn history(&self) -> Result<History<'_>> {
        History::new(&*self.store, self.timeout)
    }

    /// Commits what `rule` records, on top of exactly the revision that it saw.
    ///
    /// The rule first runs on a plain snapshot. A repeat, a refusal or a dry run therefore never
    /// waits for a writer, and needs no right to write.
    pub(crate) fn change<T>(&self, rule: impl Fn(&mut Edit) -> Result<T>) -> Result<Outcome<T>> {
        let deadline = self.deadline();
        contain(|| {
            let mut decision = self.decide(&mut *self.store.read(deadline)?, &rule)?;
            let mut backoff = Duration::from_millis(10);
            while !decision.writes.is_empty() {
                let mut transaction = self.store.write(deadline)?;
                if Reader::new(&mut *transaction).tip()? != decision.base {
                    decision = self.decide(&mut *transaction, &rule)?;
                }
                let revision = decision.outcome.revision;
                if decision.writes.is_empty()
                    || transaction.commit(revision, decision.format, &decision.writes)?
                {
                    break;
                }
                tracing::debug!(revision, "another writer came first");
                backoff = (backoff * 2).min(self.timeout / 8);
                std::thread::sleep(backoff.mul_f64(fastrand::f64()));
                // A commit that is sent at the last moment could only end as "outcome unknown".
                if Instant::now() + self.timeout / 10 >= deadline {
                    return Err(error!(Busy, "other writers kept coming first; nothing changed")
                        .with_hint("try again, or raise --timeout"));
                }
            }
            tracing::debug!(
                revision = decision.outcome.revision,
                writes = decision.writes.len(),
                "done"
            );
            Ok(decision.outcome)
        })
    }

    fn decide<T>(
        &self,
        snapshot: &mut dyn Snapshot,
        rule: impl Fn(&mut Edit) -> Result<T>,
    ) -> Result<Decision<T>> {
        let (mut reader, now) = (Reader::new(snapshot), clock::now());
        let mut edit = Edit::new(&mut reader, now, self.implicit_groups);
        let value = rule(&mut edit)?;
        let edited = edit.finish()?;
        let base = reader.tip()?;
        tracing::debug!(base = base.revision, events = edited.events.len(), "decided");
        let mut format = reader.format()?;
        let mut warnings = edited.warnings;
        let sealed = self.seal(base, format, now, edited.events);
        if let Some(raised) = sealed.as_ref().and_then(|sealed| sealed.commit.format) {
            warnings.push(self.format_warning(format, raised));
            format = raised;
        }
        let (revision, writes) = match &sealed {
            Some(sealed) if !self.dry_run => {
                (base.revision + 1, reader.writes_for(sealed, &edited.changed)?)
            }
            _ => (base.revision, Vec::new()),
        };
        Ok(Decision {
            base,
            format,
            outcome: Outcome { value, revision, sealed, warnings },
            writes,
        })
    }

    /// The commit that follows `base` in a table of that `format`; `None` without events.
    fn seal(
        &self,
        base: Tip,
        format: u32,
        time: jiff::Timestamp,
        events: Vec<Event>,
    ) -> Option<Sealed> {
        if events.is_empty() {
            return None;
        }
        let commit = Commit {
            revision: base.revision + 1,
            time,
            actor: actor::current(),
            reason: self.reason.clone(),
            parent: base.hash,
            format: format_needed(format, &events),
            events,
        };
        Some(commit.seal())
    }

    fn format_warning(&self, from: u32, to: u32) -> String {
        let verb = if self.dry_run { "would raise" } else { "raised" };
        format!(
            "this change {verb} the store from format {from} to {to}, which older releases of idalloc refuse; every master that uses it needs this release or a later one"
        )
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.timeout
    }

    pub(crate) fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }
}
