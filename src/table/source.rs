//! What a group remembers of the inventories that it has been compared with.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Digest, Group, is_default};
use crate::error::{Error, error};

/// Where a group's believed inventories come from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sources {
    /// Of each one's commands and paths with their scopes. A command may have a password in it,
    /// so no text is kept.
    #[serde(skip_serializing_if = "is_default")]
    pub hashes: RecentHashes,
    /// The accounts with their regions, projects and subscriptions that have had its holders.
    #[serde(skip_serializing_if = "is_default")]
    pub clouds: BTreeSet<String>,
}

/// The last few hashes of sources or of listings, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecentHashes(Vec<Digest>);

impl RecentHashes {
    /// A timer, a reactor and a lifecycle hook are three sources, and none may displace another.
    const MAX: usize = 4;

    pub fn contains(&self, hash: &Digest) -> bool {
        self.0.contains(hash)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn remember(&mut self, hash: Digest) {
        if self.contains(&hash) {
            return;
        }
        if self.count() >= Self::MAX {
            self.0.remove(0);
        }
        self.0.push(hash);
    }
}

/// How long a group's reclaiming stays refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Until {
    Believed,
    /// Format 2 enrolled machines from a refused inventory, so counting holders proves nothing.
    Forced,
}

impl Group {
    /// What to tell an operator while passes free nothing and enrol nobody here.
    pub fn reclaiming_refusal(&self) -> Option<Error> {
        let (name, until) = (&self.name, self.refused?);
        let why = match until {
            Until::Believed => "does not believe its inventory",
            Until::Forced => "was refused before the upgrade",
        };
        Some(error!(Refused, "reconcile {why}, so it frees no ID and enrols nobody").with_hint(format!(
            "repeat your `idalloc reconcile` with --dry-run to see why; if the inventory is right, run it once with `--group {name} --force`"
        )))
    }
}
