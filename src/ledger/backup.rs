//! The backup format: a first line, every commit as it is stored, and a last line.
//!
//! The table itself is not in it, since replay gives the table. So a store whose records are
//! damaged can still be backed up and restored whole, as long as its history is intact.

use std::io::{self, BufRead, Read};

use super::{History, Sealed, Tip};
use crate::error::{Error, Result, error};
use crate::store::{FORMAT, too_new};

const FIRST: &str = "idalloc backup ";
const LAST: &str = "end ";
const MAX_LINE_BYTES: u64 = 1 << 30;
/// More in a row are no backup, but a stream that may never end.
const MAX_BLANK_LINES: usize = 1000;

/// Hands the bytes of a backup to `write`. It is in the format that the table is in.
pub fn write_backup(history: &History, mut write: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut write_line = |line: &[u8]| write(line).and_then(|()| write(b"\n"));
    write_line(format!("{FIRST}{}", history.format).as_bytes())?;
    history.after(Tip::default(), |sealed| write_line(&sealed.line))?;
    write_line(format!("{LAST}{}", history.tip).as_bytes())
}

/// Reads a backup. It is whole only once `next_commit` has returned `None`.
pub struct Backup<R> {
    input: R,
    line_number: u64,
    tip: Tip,
    /// The format that the first line states.
    format: u32,
}

impl<R: BufRead> Backup<R> {
    pub fn open(input: R) -> Result<Self> {
        let mut backup = Self { input, line_number: 0, tip: Tip::default(), format: FORMAT };
        let first = backup.next_line(1024)?.unwrap_or_default();
        match str::from_utf8(&first).ok().and_then(|line| line.strip_prefix(FIRST)?.parse().ok()) {
            Some(format @ 1..=FORMAT) => Ok(Self { format, ..backup }),
            Some(format @ 1..) => Err(too_new(format)),
            _ => {
                let start = FIRST.trim_end();
                Err(error!(Invalid, "this is not a backup: it does not start with `{start}`")
                    .with_hint("give a file that `idalloc backup` wrote"))
            }
        }
    }

    pub fn next_commit(&mut self) -> Result<Option<Sealed>> {
        let line =
            self.next_line(MAX_LINE_BYTES)?.ok_or_else(|| self.fault("the backup is cut short"))?;
        if line.starts_with(LAST.as_bytes()) {
            if line != format!("{LAST}{}", self.tip).as_bytes() {
                return Err(self.fault("the last line does not match the commits above it"));
            }
            return match self.next_line(1024)? {
                Some(_) => Err(self.fault("there is more after the last line")),
                None => Ok(None),
            };
        }
        let sealed = Sealed::open_after(line, self.tip).map_err(|fault| self.fault(&fault))?;
        sealed.commit.ensure_within(self.format).map_err(|fault| self.fault(&fault))?;
        self.tip = sealed.tip();
        Ok(Some(sealed))
    }

    pub fn fault(&self, what: &str) -> Error {
        error!(Invalid, "line {}: {what}", self.line_number)
            .with_hint("nothing was restored; use an intact copy, or an older backup")
    }

    /// Reads in steps, so that a line too long for the memory is an error and not an abort.
    fn finish_line(&mut self, line: &mut Vec<u8>, limit: u64) -> io::Result<()> {
        while !line.ends_with(b"\n") && (line.len() as u64) < limit {
            let step = line.len();
            line.try_reserve_exact(step)?;
            if self.input.by_ref().take(step as u64).read_until(b'\n', line)? == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Blank lines and line ends are not part of any hash, so a copy may have gained them.
    fn next_line(&mut self, limit: u64) -> Result<Option<Vec<u8>>> {
        for _ in 0..MAX_BLANK_LINES {
            let mut line = Vec::new();
            let mut read = self.input.by_ref().take(limit.min(1024)).read_until(b'\n', &mut line);
            // Only a commit is longer than that. The rest of anything else is not worth reading.
            let is_commit = line.get(64..).is_some_and(|rest| rest.starts_with(b" {"));
            if read.is_ok() && is_commit {
                read = self.finish_line(&mut line, limit).map(|()| line.len());
            }
            if read.map_err(|error| self.fault(&error.to_string()).caused_by(error))? == 0 {
                return Ok(None);
            }
            self.line_number += 1;
            line.truncate(line.trim_ascii_end().len());
            if !line.is_empty() {
                return Ok(Some(line));
            }
        }
        Err(self.fault("there are only blank lines"))
    }
}
