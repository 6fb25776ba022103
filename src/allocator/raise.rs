//! The first change to a table in an earlier format raises it to [`FORMAT`].

use std::path::PathBuf;

use super::{Allocator, Caller};
use crate::error::Result;
use crate::ledger::{History, write_backup};
use crate::store::{FORMAT, Transaction};

impl Allocator {
    /// This is the way back to the earlier release. It is taken inside the transaction, so that it
    /// has every change that the earlier release made.
    pub(super) fn back_up_before_raise(
        &self,
        transaction: &dyn Transaction,
        old_format: u32,
    ) -> Result<Option<PathBuf>> {
        let kept = transaction.keep_backup(old_format, &|write| {
            write_backup(&History::new(&*self.store, self.timeout)?, write)
        });
        kept.map_err(|error| error.at("cannot keep a backup before raising the format"))
    }
}

pub(super) fn warning(caller: &Caller, old_format: u32, backup: Option<PathBuf>) -> String {
    let verb = if caller.dry_run { "would raise" } else { "raised" };
    let mut warning = format!(
        "this change {verb} the store from format {old_format} to {FORMAT}, which older releases \
         of idalloc refuse"
    );
    if let Some(backup) = backup {
        warning += &format!("; {} is a backup from before", backup.display());
    }
    warning
}
