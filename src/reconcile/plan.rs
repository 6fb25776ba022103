//! What a pass does, to whom, and why.

use jiff::Timestamp;
use serde::Serialize;

use crate::error::{Error, ErrorKind};
use crate::table::{GroupName, Id, Minion};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Assigned,
    Released,
    Missing,
    Returned,
    Updated,
    Spared,
    Refused,
}

impl Verdict {
    pub const ALL: [Self; 7] = [
        Self::Assigned,
        Self::Released,
        Self::Missing,
        Self::Returned,
        Self::Updated,
        Self::Spared,
        Self::Refused,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Assigned => "assigned",
            Self::Released => "released",
            Self::Missing => "missing",
            Self::Returned => "returned",
            Self::Updated => "updated",
            Self::Spared => "spared",
            Self::Refused => "refused",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    #[serde(skip)]
    pub verdict: Verdict,
    pub group: GroupName,
    /// `None` for an entry about the whole group.
    pub minion: Option<Minion>,
    pub id: Option<Id>,
    pub reason: String,
    /// For a missing holder, the earliest date of an inventory that can free its ID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub free_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub entries: Vec<Entry>,
    /// The gravest refusal. It sets the exit status; the rest of the plan still commits.
    pub failure: Option<Error>,
}

impl Plan {
    pub(super) fn fail(&mut self, error: &Error) {
        if self
            .failure
            .as_ref()
            .is_none_or(|known| known.kind() == ErrorKind::Full && error.kind() != ErrorKind::Full)
        {
            self.failure = Some(error.clone());
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.entries.extend(other.entries);
        other.failure.iter().for_each(|error| self.fail(error));
    }
}
