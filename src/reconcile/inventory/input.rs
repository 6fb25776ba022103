//! One command, key directory or file of a pass, and how much it says that it covers.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::{Machine, Origin};
use crate::table::{Digest, Minion};

#[derive(Clone, Debug, Default)]
pub struct Input {
    /// Its command or path. A pipe has none: any command may have written to it.
    pub name: Option<String>,
    /// How the minions of a cloud listing are named. Under other names, all may look absent.
    pub naming: String,
    pub scope: Scope,
    pub origin: Origin,
    pub date: Timestamp,
    pub machines: Vec<Machine>,
    pub unaccepted_keys: Vec<(Minion, Unaccepted)>,
}

/// What an input covers, by its own word. Groups remember its hash, so these names are stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Scope {
    #[default]
    Unstated,
    /// Only a part of the fleet, as the keys of a syndic do.
    Partial,
    /// All that the operator means by the input's name.
    Named,
    /// The minions of the Salt master that has this key.
    Master(Digest),
    /// These accounts with their regions, projects or subscriptions.
    Cloud(BTreeSet<String>),
    /// The same, but a machine that is detached leaves this list and runs on.
    AutoScaling(BTreeSet<String>),
}

/// The state of a Salt key that may yet be accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Unaccepted {
    Pending,
    Denied,
}

/// How much of the fleet all inputs of a pass are known to cover together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Every input has a name and states its scope. This is the hash of that source.
    Stated(Digest),
    Unstated,
    /// Every input says that it is partial.
    Partial,
}

impl Input {
    /// Takes the operator's word that this name always stands for the same whole list.
    pub fn call(&mut self, name: &str) {
        self.name = Some(name.to_owned());
        if matches!(self.scope, Scope::Unstated | Scope::Partial) {
            self.scope = Scope::Named;
        }
    }

    /// What it is known by, if a machine that it no longer lists has been deleted.
    pub(super) fn as_listing(&self) -> Option<Digest> {
        let is_final = self.name.is_some() && matches!(self.scope, Scope::Cloud(_));
        is_final.then(|| Digest::of(&json!([self.name, self.scope]).to_string()))
    }

    pub(super) fn clouds(&self) -> BTreeSet<String> {
        match &self.scope {
            Scope::Cloud(clouds) | Scope::AutoScaling(clouds) => clouds.clone(),
            _ => BTreeSet::new(),
        }
    }
}

pub(super) fn coverage_of(inputs: &[Input]) -> Coverage {
    // Beside the keys, Salt's cache and mine only add facts.
    let has_keys = inputs.iter().any(|input| input.origin == Origin::Keys);
    let inputs =
        Vec::from_iter(inputs.iter().filter(|it| !has_keys || it.origin != Origin::Returns));
    let is_stated = |input: &&Input| input.name.is_some() && input.scope != Scope::Unstated;
    let describe = |it: &&Input| json!([it.name, it.naming, it.scope]).to_string();
    if inputs.iter().all(|input| input.scope == Scope::Partial) {
        Coverage::Partial
    } else if inputs.iter().all(is_stated) {
        let descriptions = BTreeSet::from_iter(inputs.iter().map(describe));
        Coverage::Stated(Digest::of(&String::from_iter(descriptions)))
    } else {
        Coverage::Unstated
    }
}
