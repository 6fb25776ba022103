//! A store that forgets: it stands in where a dry run would otherwise have to create one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::{Key, Loader, Snapshot, Store, Transaction, Write};
use crate::error::{Error, Result};
use crate::table::Revision;

type Records = Arc<BTreeMap<Key, Vec<u8>>>;

#[derive(Default)]
pub struct Memory(Mutex<Records>);

struct View<'a> {
    store: &'a Memory,
    records: Records,
}

impl Memory {
    fn latest(&self) -> MutexGuard<'_, Records> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn view(&self) -> Result<Box<View<'_>>> {
        let records = self.latest().clone();
        if records.is_empty() {
            return Err(Error::no_store("memory"));
        }
        Ok(Box::new(View { store: self, records }))
    }
}

fn put(records: &mut Records, writes: &[Write]) {
    let records = Arc::make_mut(records);
    for (key, value) in writes {
        match value {
            Some(value) => records.insert(key.clone(), value.clone()),
            None => records.remove(key),
        };
    }
}

impl Store for Memory {
    fn read(&self, _: Instant) -> Result<Box<dyn Snapshot + '_>> {
        Ok(self.view()?)
    }

    fn write(&self, _: Instant) -> Result<Box<dyn Transaction + '_>> {
        Ok(self.view()?)
    }

    fn create(&self, _: Instant) -> Result<Option<Box<dyn Loader + '_>>> {
        let loader = Box::new(View { store: self, records: Records::default() });
        Ok(self.latest().is_empty().then_some(loader))
    }
}

impl Snapshot for View<'_> {
    fn get(&mut self, keys: &[Key]) -> Result<Vec<Option<Vec<u8>>>> {
        Ok(keys.iter().map(|key| self.records.get(key).cloned()).collect())
    }
}

impl Transaction for View<'_> {
    fn commit(self: Box<Self>, revision: Revision, writes: &[Write]) -> Result<bool> {
        drop(self.records);
        let mut latest = self.store.latest();
        let first = !latest.contains_key(&Key::Commit(revision));
        if first {
            put(&mut latest, writes);
        }
        Ok(first)
    }
}

impl Loader for View<'_> {
    fn load(&mut self, writes: &[Write]) -> Result<()> {
        put(&mut self.records, writes);
        Ok(())
    }

    fn finish(mut self: Box<Self>, head: Vec<u8>) -> Result<()> {
        self.load(&[(Key::Head, Some(head))])?;
        *self.store.latest() = self.records;
        Ok(())
    }
}
