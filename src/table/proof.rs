//! What tells machines and disks apart, whether it is on record or is shown in a request.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use sha2::{Digest as _, Sha256};

use super::{Id, Instance};
use crate::error::{Error, Result, error};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    pub instance: Option<Instance>,
    /// The accepted Salt key. An image can bring it along, so only a new one says much.
    pub key: Option<Digest>,
    /// The only part that says that the data is still there.
    pub stamp: Option<Digest>,
}

/// How a part of a proof compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    Same,
    Other,
    /// One side lacks that part.
    Unknown,
}

pub struct Comparison {
    pub instance: Identity,
    pub key: Identity,
    pub disk: Identity,
}

impl Identity {
    pub fn of<T: PartialEq>(recorded: Option<T>, shown: Option<T>) -> Self {
        match (recorded, shown) {
            (Some(recorded), Some(shown)) if recorded == shown => Self::Same,
            (Some(_), Some(_)) => Self::Other,
            _ => Self::Unknown,
        }
    }
}

impl Proof {
    pub fn of_instance(instance: Option<Instance>) -> Self {
        Self { instance, ..Self::default() }
    }

    pub fn compare(&self, shown: &Self) -> Comparison {
        Comparison {
            instance: Identity::of(self.instance.as_ref(), shown.instance.as_ref()),
            key: Identity::of(self.key, shown.key),
            disk: Identity::of(self.stamp, shown.stamp),
        }
    }
}

/// The first half of a SHA-256 hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "hex")] [u8; 16]);

impl Digest {
    /// Salt's versions break a key's lines in different ways, so only its encoded bytes count.
    pub fn of_key(pem: &str) -> Self {
        let lines = pem.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
        Self::of(&String::from_iter(lines))
    }

    pub fn of(text: &str) -> Self {
        let hash = Sha256::digest(text);
        Self(std::array::from_fn(|at| hash[at]))
    }
}

/// A random value that is kept beside a member's data. Only its hash gets this far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde_with::DeserializeFromStr)]
pub struct Stamp(pub Digest);

impl FromStr for Stamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if !(32..=128).contains(&text.len()) || !text.bytes().all(|c| c.is_ascii_hexdigit()) {
            return Err(error!(Invalid, "a stamp has 32 to 128 hexadecimal digits")
                .with_hint("restore the stamp's file with its data, or remove that file"));
        }
        Ok(Self(Digest::of(text)))
    }
}

/// What a machine says about the disk that has its data.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Disk {
    pub stamp: Stamp,
    /// The ID in its ID file, if that has one.
    pub id: Option<Id>,
}
