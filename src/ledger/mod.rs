//! The stored format, which is the same in every store; `docs/reference/formats.md` describes it.
//!
//! The head has the checksums of 512 buckets, and a bucket has those of its records. So a damaged,
//! stale or missing record is an error, and the answer "there is no such record" is checked too.
//! Commits form a hash chain that also ends in the head.

mod backup;
mod check;
mod checksums;
mod commit;
mod earlier;
mod group_records;
mod history;
mod reader;
mod replay;
mod update;

use std::collections::BTreeMap;

pub use backup::{Backup, write_backup};
pub use check::check;
pub use commit::{Commit, Hash, Sealed, Tip};
pub use earlier::{apply, is_as_replayed};
pub use history::History;
pub use reader::{Fingerprint, Reader};
pub use replay::Table;
use serde::{Deserialize, Serialize};

use crate::table::{Enroll, Group, GroupName, Settings};

/// Every group that has a record.
pub type Catalog = BTreeMap<GroupName, Listing>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Listing {
    Deleted,
    /// Deleted, with reserved IDs in this cluster.
    DeletedFrom(GroupName),
    Plain,
    /// With the settings, so that a pillar request loads only the groups that it matches.
    Enrolling(Box<Settings>),
    /// Like `Plain`, and with the name of its cluster.
    Clustered(GroupName),
}

impl Listing {
    fn cluster(&self) -> Option<&GroupName> {
        match self {
            Self::Enrolling(settings) => settings.cluster.as_ref(),
            Self::Clustered(cluster) | Self::DeletedFrom(cluster) => Some(cluster),
            Self::Deleted | Self::Plain => None,
        }
    }

    fn of(group: &Group) -> Self {
        if !group.exists {
            return group.former_cluster.clone().map_or(Self::Deleted, Self::DeletedFrom);
        }
        match group.settings.enroll() {
            Enroll::Reconcile => {
                group.settings.cluster.clone().map_or(Self::Plain, Self::Clustered)
            }
            Enroll::Pillar => Self::Enrolling(Box::new(group.settings.clone())),
        }
    }
}

fn encode(record: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(record).expect("records have only text and numbers as keys")
}
