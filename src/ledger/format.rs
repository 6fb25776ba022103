//! Which format a table is in, and when that rises.
//!
//! A table stays in the oldest format that can hold its history, so that older releases can go on
//! using it. The head, a backup's first line and a local store's `format` file all repeat it.

use super::Commit;
use crate::error::{Error, Result};
use crate::store::NEWEST_FORMAT;
use crate::table::Event;

/// The format that `events` need, if it is newer than `current`.
pub fn format_needed(current: u32, events: &[Event]) -> Option<u32> {
    events.iter().map(|event| event.change.format()).max().filter(|&needed| needed > current)
}

/// The format of a table in format `before` once it has `commit`. The error says what is wrong.
pub(super) fn format_after(before: u32, commit: &Commit) -> Result<u32, String> {
    let revision = commit.revision;
    let after = match commit.format {
        None => before,
        Some(raised) if before < raised && raised <= NEWEST_FORMAT => raised,
        Some(other) => {
            return Err(format!(
                "revision {revision} cannot raise the format from {before} to {other}"
            ));
        }
    };
    match format_needed(after, &commit.events) {
        Some(needed) => Err(format!(
            "revision {revision} needs format {needed}, but the table is in format {after}"
        )),
        None => Ok(after),
    }
}

/// Compares the format in the head with the one that the whole history leads to.
pub(super) fn check_head_format(in_head: u32, in_history: u32) -> Result<()> {
    if in_head != in_history {
        return Err(Error::damaged(format!(
            "its head says format {in_head}, but its history is in format {in_history}"
        )));
    }
    Ok(())
}
