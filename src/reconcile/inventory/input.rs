//! One command, key directory or file of a pass, and how much it says that it covers.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::{Machine, Origin};
use crate::table::{Digest, Minion, Source};

#[derive(Clone, Debug, Default)]
pub struct Input {
    /// Its command or path. A pipe has none: any command may have written to it.
    pub name: Option<String>,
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
    /// Every input has a name and states its scope.
    Stated,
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

    fn description(&self) -> String {
        json!([self.name, self.scope]).to_string()
    }

    /// What it is known by, if a machine that it no longer lists has been deleted.
    pub(super) fn as_listing(&self) -> Option<Digest> {
        let is_final = self.name.is_some() && matches!(self.scope, Scope::Cloud(_));
        is_final.then(|| Digest::of(&self.description()))
    }
}

pub(super) fn source_of(inputs: &[Input]) -> (Source, Coverage) {
    // Beside the keys, Salt's cache and mine only add facts.
    let has_keys = inputs.iter().any(|input| input.origin == Origin::Keys);
    let inputs =
        Vec::from_iter(inputs.iter().filter(|it| !has_keys || it.origin != Origin::Returns));
    let is_stated = |input: &&Input| input.name.is_some() && input.scope != Scope::Unstated;
    let coverage = if inputs.iter().all(|input| input.scope == Scope::Partial) {
        Coverage::Partial
    } else if inputs.iter().all(is_stated) {
        Coverage::Stated
    } else {
        Coverage::Unstated
    };
    let mut clouds = BTreeSet::new();
    for input in &inputs {
        if let Scope::Cloud(own) | Scope::AutoScaling(own) = &input.scope {
            clouds.extend(own.iter().cloned());
        }
    }
    let descriptions = BTreeSet::from_iter(inputs.iter().map(|input| input.description()));
    (Source { hash: Some(Digest::of(&String::from_iter(descriptions))), clouds }, coverage)
}
