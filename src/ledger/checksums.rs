//! The two levels of checksums: the head has one per bucket, and a bucket has one per record.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

use super::{Hash, Tip};
use crate::error::{Error, Result};
use crate::store::{FORMAT, Key, Write, too_new};

pub const BUCKETS: usize = 512;

type Checksum = [u8; 4];
type KeyHash = [u8; 8];
const ENTRY: usize = 12;
const MAGIC: &[u8] = b"idalloc\0";

pub fn checksum(bytes: &[u8]) -> Checksum {
    let [a, b, c, d, ..] = xxh3_64(bytes).to_be_bytes();
    [a, b, c, d]
}

pub fn bad_checksum(what: String) -> Error {
    Error::damaged(format!("{what} is missing or fails its checksum"))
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
    pub fn matches(&self, slot: Slot, record: Option<&[u8]>) -> bool {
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

/// The one record that every commit rewrites. Every other record is checked against it.
#[derive(Clone)]
pub struct Head {
    pub format: u32,
    pub tip: Tip,
    pub buckets: Vec<Checksum>,
}

impl Head {
    pub fn empty() -> Self {
        Self { format: FORMAT, tip: Tip::default(), buckets: vec![checksum(&[]); BUCKETS] }
    }

    pub fn encode(&self) -> Vec<u8> {
        let (format, revision) = (self.format.to_be_bytes(), self.tip.revision.to_be_bytes());
        let mut bytes =
            [MAGIC, &format, &revision, &self.tip.hash.0, self.buckets.as_flattened()].concat();
        bytes.extend(checksum(&bytes));
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let parse = || {
            let (body, sum) = bytes.split_last_chunk()?;
            if checksum(body) != *sum {
                return None;
            }
            let (format, rest) = body.strip_prefix(MAGIC)?.split_first_chunk()?;
            let format = u32::from_be_bytes(*format);
            if format > FORMAT {
                return Some(Err(too_new(format)));
            }
            let (revision, rest) = rest.split_first_chunk()?;
            let (hash, rest) = rest.split_first_chunk()?;
            let tip = Tip { revision: u64::from_be_bytes(*revision), hash: Hash(*hash) };
            let buckets = rest.as_chunks().0.to_vec();
            (buckets.len() == BUCKETS).then_some(Ok(Self { format, tip, buckets }))
        };
        parse().unwrap_or_else(|| Err(bad_checksum("its head".to_owned())))
    }

    /// Stores the checksums of changed buckets, and returns the writes that store them.
    pub fn update_buckets(&mut self, buckets: BTreeMap<usize, Bucket>) -> Vec<Write> {
        let write = |(number, Bucket(bytes))| {
            self.buckets[number] = checksum(&bytes);
            (Key::Bucket(number), (!bytes.is_empty()).then_some(bytes))
        };
        buckets.into_iter().map(write).collect()
    }
}
