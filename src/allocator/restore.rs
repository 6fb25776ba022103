//! Taking up an older copy of a table: a backup, or a snapshot of its cluster.

use std::io::BufRead;

use super::{Allocator, Outcome};
use crate::clock;
use crate::error::Result;
use crate::ledger::{Backup, Sealed, Table, Tip};
use crate::store::{Key, Loader, Write};
use crate::table::{Draft, Settings, Stamp};

const BATCH_BYTES: usize = 4 << 20;

impl Allocator {
    pub(crate) fn loader(&self) -> Result<Option<Box<dyn Loader + '_>>> {
        self.store.create(self.deadline())
    }

    /// Replays a backup into `loader`; without one, only verifies it. The value is its head.
    ///
    /// With `hold`, one more commit puts every group on hold, before anyone can see the table.
    pub(crate) fn restore(
        &self,
        input: impl BufRead,
        mut loader: Option<Box<dyn Loader + '_>>,
        hold: bool,
    ) -> Result<Outcome<Tip>> {
        let mut backup = Backup::open(input)?;
        let mut table = Table::default();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(sealed) = backup.next_commit()? {
            table
                .apply(&sealed)
                .map_err(|_| backup.fault("this commit does not fit those before it"))?;
            let Some(loader) = &mut loader else { continue };
            bytes += sealed.line.len();
            batch.push(write_of(sealed));
            if bytes > BATCH_BYTES {
                loader.load(&std::mem::take(&mut batch))?;
                bytes = 0;
            }
        }
        table.check_invariants().map_err(|error| backup.fault(&error.to_string()))?;
        let head = table.tip;
        let (mut format, mut warnings) = (backup.format(), Vec::new());
        let sealed = if hold { self.hold_all(&table, format)? } else { None };
        if let Some(sealed) = &sealed {
            if let Some(raised) = sealed.commit.format {
                warnings.push(self.format_warning(format, raised));
                format = raised;
            }
            table.apply(sealed)?;
            batch.push(write_of(sealed.clone()));
        }
        if let Some(mut loader) = loader {
            loader.load(&batch)?;
            table.store(loader, format)?;
        }
        Ok(Outcome { value: head, revision: table.tip.revision, sealed, warnings })
    }

    /// Takes a table that came back with a snapshot of its cluster into use. Like a backup, it does
    /// not know of later IDs, so every group is put on hold before anyone else can use it.
    pub(crate) fn accept_restored(&self) -> Result<Outcome<()>> {
        self.store.accept_copy(self.deadline())?;
        let outcome = self.change(|edit| {
            for name in edit.reader.group_names()? {
                put_on_hold(edit.draft(&name)?, "restored from an etcd snapshot")?;
            }
            Ok(())
        })?;
        if outcome.sealed.is_none() && !self.dry_run {
            self.store.bind_to_cluster(self.deadline())?;
        }
        Ok(outcome)
    }

    fn hold_all(&self, table: &Table, format: u32) -> Result<Option<Sealed>> {
        let stamp = Stamp { revision: table.tip.revision + 1, time: clock::now() };
        let mut events = Vec::new();
        for group in table.groups.values().filter(|group| group.exists) {
            let mut draft = Draft::new(group.clone(), stamp);
            put_on_hold(&mut draft, "restored from a backup")?;
            events.extend(draft.finish()?.1);
        }
        Ok(self.seal(table.tip, format, stamp.time, events))
    }
}

fn put_on_hold(draft: &mut Draft, cause: &str) -> Result<()> {
    let settings = Settings { hold: Some(true), ..draft.group().settings.clone() };
    draft.because(cause, |draft| draft.configure(settings, false))
}

fn write_of(sealed: Sealed) -> Write {
    (Key::Commit(sealed.commit.revision), Some(sealed.line))
}
