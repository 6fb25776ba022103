//! A power cut at every storage operation of a mixed workload.
//!
//! The workload runs once and records the operations. A cut then keeps what was synced before
//! it, and a random choice of the 512-byte sectors written since.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

use super::database::Writer;
use super::{Directory, Local};
use crate::allocator::{Actor, Allocator, Caller, Edit};
use crate::error::Result;
use crate::ledger::{Tip, check};
use crate::store::{Key, Loader, Snapshot, Store, Transaction, Write};
use crate::table::{Attributes, Claim, Fence, Minion, Replacement, Revision};

#[derive(Debug)]
enum Operation {
    Write(usize, Vec<u8>),
    Resize(usize),
    Sync,
    Acknowledge(Tip),
}

type Log = Arc<Mutex<Vec<Operation>>>;

/// The real file, with every change noted. The test is its only user, so locks are not needed.
#[derive(Debug)]
struct Recorder(FileBackend, Log);

type Done<T = ()> = Result<T, BackendError>;
type Bound = std::ops::Bound<u64>;

impl StorageBackend for Recorder {
    fn len(&self) -> Done<u64> {
        self.0.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Done {
        self.0.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Done {
        self.1.lock().unwrap().push(Operation::Resize(len as usize));
        self.0.set_len(len)
    }

    fn sync_data(&self) -> Done {
        self.1.lock().unwrap().push(Operation::Sync);
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Done {
        self.1.lock().unwrap().push(Operation::Write(offset as usize, data.to_vec()));
        self.0.write(offset, data)
    }

    fn try_lock_range(&self, _: Bound, _: Bound) -> Done<bool> {
        Ok(true)
    }

    fn try_lock_shared_range(&self, _: Bound, _: Bound) -> Done<bool> {
        Ok(true)
    }

    fn lock_range(&self, _: Bound, _: Bound) -> Done {
        Ok(())
    }

    fn lock_shared_range(&self, _: Bound, _: Bound) -> Done {
        Ok(())
    }

    fn unlock_range(&self, _: Bound, _: Bound) -> Done {
        Ok(())
    }

    fn query_lock_range(&self, _: Bound, _: Bound) -> Done<bool> {
        Ok(false)
    }
}

/// The local store, but writing through a [`Recorder`].
struct Recorded(Local, Log);

impl Store for Recorded {
    fn read(&self, deadline: Instant) -> Result<Box<dyn Snapshot + '_>> {
        self.0.read(deadline)
    }

    fn write(&self, _: Instant) -> Result<Box<dyn Transaction + '_>> {
        let file = std::fs::File::options().read(true).write(true).open(self.0.0.table()).unwrap();
        Ok(Box::new(Writer::open(Recorder(FileBackend::new(file), self.1.clone())).unwrap()))
    }

    fn create(&self, deadline: Instant) -> Result<Option<Box<dyn Loader + '_>>> {
        self.0.create(deadline)
    }
}

impl Snapshot for Writer {
    fn get(&mut self, keys: &[Key]) -> Result<Vec<Option<Vec<u8>>>> {
        Ok(Writer::get(self, keys).unwrap())
    }
}

impl Transaction for Writer {
    fn commit(self: Box<Self>, _: Revision, writes: &[Write]) -> Result<bool> {
        Writer::commit(&self, writes).unwrap();
        self.close().unwrap();
        Ok(true)
    }
}

fn workload(step: usize, edit: &mut Edit) -> Result<()> {
    let minion = |n: usize| format!("m{n}").parse::<Minion>().unwrap();
    let draft = edit.draft_or_create(&format!("g{}", step / 5).parse()?)?;
    match step % 5 {
        0 => (0..40).try_for_each(|n| draft.assign(&Claim::new(minion(n))).map(drop)),
        1 => draft.release(&minion(1), &Fence::default()).map(drop),
        2 => draft
            .replace(&Replacement::new(&minion(2), &minion(102), Attributes::default()))
            .map(drop),
        3 => draft.rename(&minion(3), &minion(103)),
        _ => draft.assign(&Claim::new(minion(104))).map(drop),
    }
}

fn apply(image: &mut Vec<u8>, operation: &Operation, mut survives: impl FnMut() -> bool) {
    match operation {
        Operation::Resize(length) if survives() => image.resize(*length, 0),
        Operation::Write(offset, data) => {
            for (start, sector) in
                (*offset..).step_by(512).zip(data.chunks(512)).filter(|_| survives())
            {
                image.resize(image.len().max(start + sector.len()), 0);
                image[start..start + sector.len()].copy_from_slice(sector);
            }
        }
        _ => {}
    }
}

/// Returns how many cuts lost an acknowledged change or left a store that fails `check`.
fn failed_cuts(honour_syncs: bool) -> usize {
    let full = std::env::var_os("IDALLOC_TEST_FULL").is_some();
    let (steps, images_per_cut) = if full && honour_syncs { (20, 10) } else { (5, 1) };
    let scratch = tempfile::tempdir().unwrap();
    let (directory, log) = (Directory::new(scratch.path().to_owned()), Log::default());
    let allocator = Allocator::new(Box::new(Recorded(Local(directory.clone()), log.clone())));
    allocator.create().unwrap();
    let mut synced = std::fs::read(directory.table()).unwrap();
    let caller = Caller::new(Actor::named("test"));
    for step in 0..steps {
        let tip =
            allocator.change(&caller, |edit| workload(step, edit)).unwrap().sealed.unwrap().tip();
        log.lock().unwrap().push(Operation::Acknowledge(tip));
    }

    let survivor = Allocator::new(Box::new(Local(directory.clone())));
    let (mut random, log) = (fastrand::Rng::with_seed(5), log.lock().unwrap());
    let (mut pending, mut acknowledged, mut failures) = (Vec::new(), Tip::default(), 0);
    for operation in log.iter() {
        match operation {
            Operation::Acknowledge(tip) => acknowledged = *tip,
            Operation::Sync if honour_syncs => {
                pending.drain(..).for_each(|done| apply(&mut synced, done, || true))
            }
            _ => pending.push(operation),
        }
        for _ in 0..images_per_cut {
            let (mut image, share) = (synced.clone(), random.f64());
            pending
                .iter()
                .for_each(|unsynced| apply(&mut image, unsynced, || random.f64() < share));
            std::fs::write(directory.table(), image).unwrap();
            let verified =
                survivor.read(|_| check(&mut survivor.history(&|_, _| {})?, Some(acknowledged)));
            failures += usize::from(verified.is_err());
        }
    }
    println!("{} images, {failures} failed", log.len() * images_per_cut);
    failures
}

#[test]
fn every_acknowledged_change_survives_and_no_half_of_one() {
    assert_eq!(failed_cuts(true), 0);
}

#[test]
fn the_same_test_fails_on_a_disk_that_ignores_syncs() {
    assert!(failed_cuts(false) > 0);
}
