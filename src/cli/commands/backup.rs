use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::cli::Context;
use crate::cli::progress::Progress;
use crate::config::Location;
use crate::error::{Result, error};
use crate::ledger::{History, write_backup};

#[derive(clap::Args)]
#[command(after_help = "\
Safe while writers run. The file appears whole or not at all, readable by its owner only.

Example:
  idalloc backup /var/backups/idalloc-$(date +%F).txt")]
pub struct Args {
    /// Where to write it, or - for standard output
    file: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let allocator = context.allocator()?;
        let mut history = allocator.history()?;
        let progress = Progress::following(&mut history, "backing up");
        if self.file == Path::new("-") {
            return write_backup(&history, |line| {
                context.out.bytes(line);
                context.out.bytes(b"\n");
                Ok(())
            });
        }
        let is_table = |directory: &crate::store::local::Directory| {
            self.file
                .canonicalize()
                .is_ok_and(|file| directory.table().canonicalize().is_ok_and(|table| table == file))
        };
        // The new file takes the old one's place, which must not happen to a device or the table.
        if (self.file.exists() && !self.file.is_file())
            || matches!(context.location()?, Location::Local(own) if is_table(&own))
        {
            return Err(error!(Invalid, "{} cannot be replaced by a backup", self.file.display())
                .with_hint("name a regular file, or - for standard output"));
        }
        self.write_file(&history)?;
        drop(progress);
        let tip = history.tip;
        if context.json() {
            context.out.json(
                &json!({"revision": tip.revision, "hash": tip.hash, "head": tip.to_string()}),
            );
        } else {
            context.out.line(&format!("head: {tip}"));
        }
        Ok(())
    }

    fn write_file(&self, history: &History) -> Result<()> {
        let failed = |error: io::Error| {
            error!(Store, "cannot write {}: {error}", self.file.display()).with_hint(
                "any earlier backup there is untouched; check the directory and its free space",
            )
        };
        let path = self
            .file
            .canonicalize()
            .or_else(|_| std::path::absolute(&self.file))
            .map_err(failed)?;
        let directory = path.parent().unwrap_or(&path);
        let file = tempfile::NamedTempFile::new_in(directory).map_err(failed)?;
        let mut writer = BufWriter::new(file.as_file());
        write_backup(history, |line| {
            writer.write_all(line).and_then(|()| writer.write_all(b"\n")).map_err(failed)
        })?;
        writer
            .into_inner()
            .map_err(|error| failed(error.into_error()))?
            .sync_all()
            .map_err(failed)?;
        file.persist(&path).map_err(|error| failed(error.error))?;
        File::open(directory).and_then(|directory| directory.sync_all()).map_err(failed)
    }
}
