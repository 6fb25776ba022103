//! Reading a local store for someone who holds its lock already.

use std::time::Instant;

use super::{Local, Lock};
use crate::error::Result;
use crate::store::{Loader, Snapshot, Store, Transaction};

/// A plain [`Local`] would wait for that very lock whenever the file needs repair.
pub struct Locked {
    store: Local,
    lock: Lock,
}

impl Local {
    pub fn under(self, lock: Lock) -> Locked {
        Locked { store: self, lock }
    }
}

impl Store for Locked {
    fn read(&self, deadline: Instant) -> Result<Box<dyn Snapshot + '_>> {
        self.store.open_reader(Some(&self.lock), deadline)
    }

    fn write(&self, _: Instant) -> Result<Box<dyn Transaction + '_>> {
        Err(self.store.0.busy())
    }

    fn create(&self, _: Instant) -> Result<Option<Box<dyn Loader + '_>>> {
        Err(self.store.0.busy())
    }
}
