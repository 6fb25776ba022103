//! What a group remembers of the inventories that it has been compared with.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Digest, Group, is_default};
use crate::error::{Error, error};

/// Where a pass got its inventory from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// Of its commands and paths, with their scopes. A command may have a password in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hash: Option<Digest>,
    /// The scopes of its cloud listings, such as an account with a region.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clouds: BTreeSet<String>,
}

/// How long a group's reclaiming stays refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Until {
    Believed,
    /// Format 2 enrolled machines from a refused inventory, so counting holders proves nothing.
    Forced,
}

impl Source {
    /// Whether the two list different accounts, regions, projects or subscriptions.
    pub fn is_elsewhere(&self, other: &Self) -> bool {
        !self.clouds.is_empty()
            && !other.clouds.is_empty()
            && self.clouds.is_disjoint(&other.clouds)
    }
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
            "see why with `idalloc reconcile --dry-run`; if the inventory is right, run it once with `--group {name} --force`"
        )))
    }
}
