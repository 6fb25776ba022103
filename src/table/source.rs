//! What a group remembers of the inventories that it has been compared with.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Digest, Group, is_default};
use crate::error::{Error, error};

/// Where a group's believed inventories come from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sources {
    /// Of each one's commands and paths with their scopes, oldest first. A command may have a
    /// password in it, so no text is kept.
    #[serde(skip_serializing_if = "is_default")]
    pub hashes: Vec<Digest>,
    /// The scopes of the listings that have its holders, such as an account with a region.
    #[serde(skip_serializing_if = "is_default")]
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
