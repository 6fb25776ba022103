mod damage;

use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::path::PathBuf;

use damage::ensure_damaged;
use serde_json::Value;

use crate::allocator::{Allocator, Outcome};
use crate::cli::Context;
use crate::cli::arguments::ChangeArgs;
use crate::cli::context::prepare_default_store;
use crate::cli::output::Label;
use crate::cli::progress::Progress;
use crate::config::Location;
use crate::error::{Error, Result, error};
use crate::input;
use crate::ledger::{Tip, check};
use crate::store::local::{Local, Lock};
use crate::table::Group;

#[derive(clap::Args)]
#[command(after_help = "\
A backup does not know of IDs given out after it. So every group is put on hold, until you have
imported what the hosts run with.

Examples:
  idalloc restore --replace /var/backups/idalloc-2026-03-01.txt
  idalloc backup - | idalloc restore - --current --store etcd://etcd1:2379/idalloc")]
pub struct Args {
    /// The backup, or - for standard input
    file: PathBuf,
    /// Move a damaged local store aside
    #[arg(long)]
    replace: bool,
    /// Your word that nothing has changed since the backup: set no hold
    #[arg(long)]
    current: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        if let Some(task) = damage::Task::of_this_process() {
            task.run(&self.file);
        }
        let (allocator, location) = (context.changer(&self.change)?, context.location()?);
        let file = self.rereadable()?;
        let pass = |loader| {
            (&file).rewind().map_err(|error| error!(Invalid, "cannot read it twice: {error}"))?;
            allocator.restore(BufReader::new(input::decoder(&file)), loader, !self.current)
        };
        let progress = Progress::timer("restoring");
        // The first pass only verifies, so that a bad backup never touches the store.
        let mut outcome = pass(None).map_err(|error| error.at(self.file.display()))?;
        if !self.replace && self.is_repeat(&allocator, &outcome) {
            drop(progress);
            context.report(
                &Outcome { sealed: None, warnings: Vec::new(), ..outcome },
                &self.change,
                Value::Null,
            );
            return Ok(());
        }
        let replaced = match &location {
            Location::Local(directory) if self.replace && directory.has_trace()? => {
                // This first look takes no lock, so that checking an intact store stops no writer.
                ensure_damaged(directory, None, allocator.timeout())?;
                Some(Local(directory.clone()))
            }
            Location::Local(directory) if directory.has_trace()? => {
                return Err(occupied(&location));
            }
            _ => None,
        };
        if !self.change.dry_run {
            if let Location::Local(directory) = &location {
                prepare_default_store(directory)?;
            }
            let loader = match &replaced {
                Some(store) => {
                    let lock = Lock::take(&store.0, allocator.deadline())?;
                    // Someone may have repaired the store since, and given out IDs from it.
                    ensure_damaged(&store.0, Some(&lock), allocator.timeout())?;
                    store.recreate(lock, allocator.deadline())?
                }
                None => allocator.loader()?.ok_or_else(|| occupied(&location))?,
            };
            outcome = pass(Some(loader))?;
        }
        drop(progress);
        if outcome.sealed.is_some() || context.json() {
            context.report(&outcome, &self.change, Value::Null);
        }
        let verb = if self.change.dry_run { "would restore" } else { "restored" };
        context.out.footnote(
            Label::Note,
            &format!("{verb} the store {location}, at revision {}", outcome.revision),
        );
        if !self.current {
            context.out.footnote(
                Label::Hint,
                "hosts may hold IDs that the backup does not know, also in newer groups. For each group, \
                 `idalloc import --overwrite` the IDs on its hosts, then `idalloc group set GROUP --hold false`",
            );
        }
        Ok(())
    }

    /// Whether the store has the backup's history, with nothing on top of it but the hold.
    fn is_repeat(&self, allocator: &Allocator, wanted: &Outcome<Tip>) -> bool {
        let Ok(mut history) = allocator.history() else { return false };
        let is_held = |group: &Group| !group.exists || group.settings.hold();
        history.tip.revision == wanted.revision
            && check(&mut history, Some(wanted.value))
                .is_ok_and(|table| self.current || table.groups.values().all(is_held))
    }

    /// A pipe is copied first: it can be read only once, and must not be read under the lock.
    fn rereadable(&self) -> Result<File> {
        let mut file = input::open(&self.file)?;
        if file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Ok(file);
        }
        let copied =
            tempfile::tempfile().and_then(|mut copy| io::copy(&mut file, &mut copy).map(|_| copy));
        copied.map_err(|error| {
            error!(Invalid, "cannot copy {} to a temporary file: {error}", self.file.display())
                .with_hint("give a regular file")
        })
    }
}

fn occupied(location: &Location) -> Error {
    error!(Conflict, "there is a store at {location} already").with_hint(
        "restore into an empty directory or prefix; --replace moves a damaged local store aside",
    )
}
