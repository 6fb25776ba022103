//! Tells a panic in redb from any other.
//!
//! redb trusts its file and panics on some damage, so such a panic is the store's fault. The place
//! of a panic does not show this, because it may lie in the standard library.

use std::cell::Cell;

thread_local! {
    static INSIDE_REDB: Cell<bool> = const { Cell::new(false) };
}

/// Runs a call into redb. If it panics, the mark stays for [`take_redb_blame`].
pub(super) fn in_redb<T>(call: impl FnOnce() -> T) -> T {
    let before = INSIDE_REDB.replace(true);
    let value = call();
    INSIDE_REDB.set(before);
    value
}

/// Whether this thread's panic began in redb. It clears the mark for the next one.
pub fn take_redb_blame() -> bool {
    INSIDE_REDB.replace(false)
}

/// A value of redb's. Dropping it may read the file too.
pub(super) struct Blamed<T>(Option<T>);

impl<T> Blamed<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub fn with<R>(&self, call: impl FnOnce(&T) -> R) -> R {
        let value = self.0.as_ref().expect("the value is only taken at the end");
        in_redb(|| call(value))
    }

    pub fn consume<R>(mut self, call: impl FnOnce(T) -> R) -> R {
        let value = self.0.take().expect("the value is only taken at the end");
        in_redb(|| call(value))
    }
}

impl<T> Drop for Blamed<T> {
    fn drop(&mut self) {
        in_redb(|| self.0 = None);
    }
}
