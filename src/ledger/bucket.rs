//! The checksums of all records whose keys hash to one bucket.

use xxhash_rust::xxh3::xxh3_64;

use crate::store::Key;

pub const BUCKETS: usize = 512;

pub type Checksum = [u8; 4];
type KeyHash = [u8; 8];
const ENTRY: usize = 12;

pub fn checksum(bytes: &[u8]) -> Checksum {
    let [a, b, c, d, ..] = xxh3_64(bytes).to_be_bytes();
    [a, b, c, d]
}

/// Where a key's checksum is kept.
#[derive(Clone, Copy)]
pub struct Slot(KeyHash);

impl Slot {
    pub fn of(key: &Key) -> Self {
        Self(xxh3_64(key.to_string().as_bytes()).to_be_bytes())
    }

    pub fn bucket(self) -> usize {
        usize::from(u16::from_be_bytes([self.0[6], self.0[7]])) % BUCKETS
    }
}

/// Entries of a key's hash and its record's checksum, in ascending order.
#[derive(Clone, Default)]
pub struct Bucket(pub Vec<u8>);

impl Bucket {
    /// Whether `record`, or its absence, is what was written.
    pub fn vouches_for(&self, slot: Slot, record: Option<&[u8]>) -> bool {
        match (self.search(slot), record) {
            (Ok(index), Some(record)) => self.entries()[index].ends_with(&checksum(record)),
            (found, record) => found.is_err() && record.is_none(),
        }
    }

    pub fn set(&mut self, slot: Slot, record: Option<&[u8]>) {
        let (start, end) = self.search(slot).map_or_else(|at| (at, at), |at| (at, at + 1));
        let entry =
            record.into_iter().flat_map(|record| slot.0.into_iter().chain(checksum(record)));
        self.0.splice(start * ENTRY..end * ENTRY, entry);
    }

    pub fn entries(&self) -> &[[u8; ENTRY]] {
        self.0.as_chunks().0
    }

    fn search(&self, slot: Slot) -> Result<usize, usize> {
        self.entries().binary_search_by(|entry| entry[..8].cmp(&slot.0))
    }
}
