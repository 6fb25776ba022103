//! A commit: the events of one command, sealed into the hash chain.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Error, Result, error, excerpt};
use crate::table::{Event, Reason, Revision, When};

/// A SHA-256 hash. All zeros stands before the first commit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hash(#[serde(with = "hex")] pub [u8; 32]);

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// The end of a history, written as `REVISION:HASH`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tip {
    pub revision: Revision,
    pub hash: Hash,
}

impl fmt::Display for Tip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.revision, self.hash)
    }
}

impl FromStr for Tip {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (revision, hash) = text.trim().split_once(':')?;
            let hash = Hash(hex::FromHex::from_hex(hash).ok()?);
            Some(Self { revision: revision.parse().ok()?, hash })
        };
        parse().ok_or_else(|| {
            error!(Invalid, "{} is not REVISION:HASH", excerpt(text))
                .with_hint("copy it from `idalloc check`")
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commit {
    pub revision: Revision,
    pub time: Timestamp,
    pub actor: String,
    pub reason: Option<Reason>,
    /// The hash of the commit before.
    pub parent: Hash,
    /// The format that this commit raises the table to, if it found the table in an earlier one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
    pub events: Vec<Event>,
}

/// A commit with its stored text: the hash of its JSON, a space, and that JSON.
#[derive(Clone, Debug)]
pub struct Sealed {
    pub commit: Commit,
    pub hash: Hash,
    pub line: Vec<u8>,
}

impl Commit {
    pub fn when(&self) -> When {
        When { revision: self.revision, time: self.time }
    }

    /// Compares it with the format that the head or a backup's first line states.
    pub(super) fn ensure_within(&self, stated: u32) -> Result<(), String> {
        match self.format {
            Some(raised) if raised > stated => Err(format!(
                "it says that it is in format {stated}, but revision {} raises that to {raised}",
                self.revision
            )),
            _ => Ok(()),
        }
    }

    pub fn seal(self) -> Sealed {
        let json = super::encode(&self);
        let hash = Hash(Sha256::digest(&json).into());
        Sealed { commit: self, hash, line: [format!("{hash} ").into_bytes(), json].concat() }
    }
}

impl Sealed {
    /// Reads the stored text of `revision`. The error says what is wrong with it.
    pub fn open(line: Vec<u8>, revision: Revision) -> Result<Self, String> {
        let fault = |what: &str| format!("revision {revision} {what}");
        let (stated, json) =
            line.split_at_checked(65).ok_or_else(|| fault("is missing or cut short"))?;
        let hash = Hash(Sha256::digest(json).into());
        if stated.strip_suffix(b" ") != Some(hash.to_string().as_bytes()) {
            return Err(fault("does not match its hash"));
        }
        match serde_json::from_slice::<Commit>(json) {
            Ok(commit) if commit.revision == revision => Ok(Self { commit, hash, line }),
            Ok(commit) => {
                Err(fault(&format!("is missing; {} stands in its place", commit.revision)))
            }
            Err(error) => Err(fault(&format!("cannot be read: {error}"))),
        }
    }

    /// Reads the commit that must follow `tip`.
    pub fn open_after(line: Vec<u8>, tip: Tip) -> Result<Self, String> {
        let sealed = Self::open(line, tip.revision + 1)?;
        if sealed.commit.parent != tip.hash {
            let (this, before) = (tip.revision + 1, tip.revision);
            return Err(format!(
                "revision {before} is not the one that revision {this} was made on"
            ));
        }
        Ok(sealed)
    }

    pub fn tip(&self) -> Tip {
        Tip { revision: self.commit.revision, hash: self.hash }
    }
}
