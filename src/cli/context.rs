//! What every command needs: its store, and a way to report a change.

use std::cell::OnceCell;
use std::path::Path;

use nix::unistd::{User, geteuid};
use serde_json::{Value, json};

use super::Globals;
use super::arguments::ChangeArgs;
use super::output::{Label, Output, tell};
use crate::allocator::{Allocator, Outcome};
use crate::config::{Config, DEFAULT_STORE, Location};
use crate::error::Result;
use crate::store::local::Directory;
use crate::store::memory::Memory;
use crate::table::{Change, Id};
use crate::view::audit::Record;

pub struct Context {
    globals: Globals,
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

    pub fn changer(&self, change: &ChangeArgs) -> Result<Allocator> {
        Ok(change.applied_to(self.allocator()?))
    }

    /// Like [`Self::changer`], but a first try with no configuration gets a new local store.
    pub fn changer_or_new(&self, change: &ChangeArgs) -> Result<Allocator> {
        let allocator = self.changer(change)?;
        let Location::Local(directory) = self.location()? else { return Ok(allocator) };
        if self.config()?.file.is_some() || directory.has_trace()? {
            return Ok(allocator);
        }
        let path = directory.path().display();
        if change.dry_run {
            tell(Label::Note, &format!("would create a store at {path}"));
            let imagined = change.applied_to(Allocator::new(Box::<Memory>::default()));
            return imagined.create().map(|_| imagined);
        }
        prepare_default_store(&directory)?;
        if allocator.create()? {
            tell(Label::Note, &format!("created a store at {path}"));
        }
        Ok(allocator)
    }

    /// Reports a change whose result is the change itself. `extra` goes into the JSON.
    pub fn report<T>(&self, outcome: &Outcome<T>, change: &ChangeArgs, extra: Value) {
        warn(&outcome.warnings);
        let records = || outcome.sealed.iter().flat_map(Record::all_in);
        if self.json() {
            let changes: Vec<_> = records().map(Record::to_json).collect();
            let mut document = json!({"revision": outcome.revision, "changes": changes});
            let dry_run = change.dry_run.then(|| ("dry_run".to_owned(), true.into()));
            for (key, value) in extra.as_object().cloned().into_iter().flatten().chain(dry_run) {
                document[key] = value;
            }
            return self.out.json(&document);
        }
        let would = if change.dry_run { "would " } else { "" };
        for record in records() {
            self.out.line(&format!("{}: {would}{}", record.event.group, record.description()));
        }
        if outcome.sealed.is_none() {
            tell(Label::Note, "nothing to change");
        }
    }

    /// Reports a change whose result is an ID, which must stand alone: `> myid` has to work.
    pub fn report_id(&self, outcome: &Outcome<Id>, change: &ChangeArgs) {
        if change.dry_run || self.json() {
            let extra = if change.dry_run { Value::Null } else { json!({"id": outcome.value}) };
            return self.report(outcome, change, extra);
        }
        mention(outcome);
        self.out.verbatim(outcome.value);
    }
}

pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| tell(Label::Warning, warning));
}

/// Tells of the warnings and the side effects of a change whose own output is something else.
pub fn mention<T>(outcome: &Outcome<T>) {
    warn(&outcome.warnings);
    for record in outcome.sealed.iter().flat_map(Record::all_in) {
        if matches!(record.event.change, Change::Found { .. } | Change::Adopt { .. }) {
            tell(Label::Note, &format!("{}: {}", record.event.group, record.description()));
        }
    }
}

/// The master usually runs as `salt`, while operators use sudo. So root gives it a new store.
pub fn prepare_default_store(directory: &Directory) -> Result<()> {
    if directory.path() != Path::new(DEFAULT_STORE)
        || !geteuid().is_root()
        || directory.has_trace()?
    {
        return Ok(());
    }
    User::from_name("salt").ok().flatten().map_or(Ok(()), |salt| directory.give_to(&salt))
}
