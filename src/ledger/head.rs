//! The one record that every commit rewrites, and from which all trust descends.

use super::bucket::{BUCKETS, Checksum, checksum};
use super::{FIRST_FORMAT, Hash, NEWEST_FORMAT, Tip, too_new};
use crate::error::{Error, Result};

const MAGIC: &[u8] = b"idalloc\0";

#[derive(Clone)]
pub struct Head {
    pub format: u32,
    pub tip: Tip,
    pub buckets: Vec<Checksum>,
}

impl Head {
    pub fn empty() -> Self {
        Self { format: FIRST_FORMAT, tip: Tip::default(), buckets: vec![checksum(&[]); BUCKETS] }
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
            let intact = (checksum(body) == *sum).then_some(body)?;
            let (format, rest) = intact.strip_prefix(MAGIC)?.split_first_chunk()?;
            let format = u32::from_be_bytes(*format);
            if format > NEWEST_FORMAT {
                return Some(Err(too_new(format)));
            }
            let (revision, rest) = rest.split_first_chunk()?;
            let (hash, rest) = rest.split_first_chunk()?;
            let tip = Tip { revision: u64::from_be_bytes(*revision), hash: Hash(*hash) };
            let buckets = rest.as_chunks().0.to_vec();
            (buckets.len() == BUCKETS).then_some(Ok(Self { format, tip, buckets }))
        };
        parse().unwrap_or_else(|| Err(Error::damaged("its head is missing or fails its checksum")))
    }
}
