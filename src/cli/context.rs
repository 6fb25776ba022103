//! What every command needs: its store, and a way to report a change.

use std::cell::OnceCell;

use serde_json::{Value, json};

use super::Globals;
use super::output::{Label, Output, tell, warn};
use crate::allocator::{Allocator, Caller, Outcome};
use crate::config::{Config, Location};
use crate::error::{Error, Result};
use crate::ops::daily_backup::Backups;
use crate::ops::store::init_on_first_use;
use crate::table::{Change, Id};
use crate::view::audit::{Record, changes};

pub struct Context {
    pub globals: Globals,
    /// Read on first use, so that commands without a store do not depend on it.
    config: OnceCell<Result<Config>>,
    pub out: Output,
}

impl Context {
    pub fn new(globals: Globals) -> Self {
        Self { globals, config: OnceCell::new(), out: Output::new() }
    }

    pub fn json(&self) -> bool {
        self.globals.json
    }

    pub fn config(&self) -> Result<&Config> {
        self.config
            .get_or_init(|| Config::load(self.globals.config.as_deref()))
            .as_ref()
            .map_err(Clone::clone)
    }

    pub fn location(&self) -> Result<Location> {
        self.config()?.location(self.globals.store.as_deref())
    }

    pub fn allocator(&self) -> Result<Allocator> {
        let allocator = Allocator::configured(self.config()?, self.globals.store.as_deref())?;
        Ok(allocator.with_timeout(self.globals.timeout.to_std()))
    }

    /// Like [`Self::allocator`], but a first try with no configuration gets a new local store.
    pub fn allocator_or_new(&self, caller: &Caller) -> Result<Allocator> {
        let (mut allocator, location) = (self.allocator()?, self.location()?);
        if let Some(new) = init_on_first_use(&mut allocator, caller, self.config()?, &location)? {
            tell(Label::Note, &new.describe(&location));
        }
        Ok(allocator)
    }

    /// An error about a missing store should name that store's backup.
    pub fn explain(&self, error: Error) -> Error {
        match (self.config.get(), self.config.get().and_then(|_| self.location().ok())) {
            (Some(Ok(config)), Some(location)) => Backups::of(config, &location).explain(error),
            _ => error,
        }
    }

    /// Reports a change whose result is the change itself.
    pub fn report<T>(&self, outcome: &Outcome<T>) {
        self.report_with(outcome, json!({}));
    }

    /// The keys of `extra` go into the JSON.
    pub fn report_with<T>(&self, outcome: &Outcome<T>, extra: Value) {
        self.list_changes(outcome, extra);
        self.offer_revision(outcome);
    }

    pub fn list_changes<T>(&self, outcome: &Outcome<T>, extra: Value) {
        warn(&outcome.warnings);
        let records = outcome.sealed.iter().flat_map(Record::all_in);
        if self.json() {
            let mut document = changes(outcome.tip.revision, outcome.sealed.as_ref());
            for (key, value) in extra.as_object().into_iter().flatten() {
                document[key] = value.clone();
            }
            if outcome.dry_run {
                document["dry_run"] = true.into();
            }
            self.out.json(&document);
            return;
        }
        let would = if outcome.dry_run { "would " } else { "" };
        for record in records {
            self.out.line(&format!("{}: {would}{}", record.event.group, record.description()));
        }
        if outcome.sealed.is_none() {
            tell(Label::Note, "nothing to change");
        }
    }

    /// Says how to make exactly the change that a dry run has shown.
    pub fn offer_revision<T>(&self, outcome: &Outcome<T>) {
        if outcome.dry_run && outcome.sealed.is_some() && outcome.tip.revision > 0 && !self.json() {
            let revision = outcome.tip.revision;
            let hint =
                format!("with --if-revision {revision}, it runs only while the table is unchanged");
            self.out.footnote(Label::Hint, &hint);
        }
    }

    /// Reports a change whose result is an ID, which must stand alone: `> myid` has to work.
    pub fn report_id(&self, outcome: &Outcome<Id>) {
        if outcome.dry_run {
            self.report(outcome);
        } else if self.json() {
            self.report_with(outcome, json!({"id": outcome.value}));
        } else {
            mention(outcome);
            self.out.verbatim(outcome.value);
        }
    }

    /// Says how to go on after a restore from `copy` has put every group on hold.
    pub fn explain_hold(&self, copy: &str) {
        let hint = format!(
            "hosts may hold IDs that the {copy} does not know, also in newer groups. For each group, \
             `idalloc import --overwrite` the IDs on its hosts, then `idalloc group set GROUP --hold false`"
        );
        self.out.footnote(Label::Hint, &hint);
    }
}

/// Tells of the warnings and the side effects of a change whose own output is something else.
pub fn mention<T>(outcome: &Outcome<T>) {
    warn(&outcome.warnings);
    for record in outcome.sealed.iter().flat_map(Record::all_in) {
        if matches!(
            record.event.change,
            Change::Found { .. } | Change::Adopt { .. } | Change::Close { .. }
        ) {
            tell(Label::Note, &format!("{}: {}", record.event.group, record.description()));
        }
    }
}
