//! Looks for the set-up mistakes that Salt itself never reports.

mod key_store;
mod master;
mod permissions;
mod pillar_order;
mod timer;
mod wiring;

use std::path::Path;

pub use key_store::check_key_directory;
use master::Master;
use serde::Serialize;

use crate::config::Location;
use crate::error::{Error, Result};
use crate::table::Group;

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub ok: bool,
    pub message: String,
    pub hint: Option<String>,
}

impl Diagnosis {
    fn fine(message: impl Into<String>) -> Self {
        Self { ok: true, message: message.into(), hint: None }
    }

    fn problem(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { ok: false, message: message.into(), hint: Some(hint.into()) }
    }
}

impl From<Error> for Diagnosis {
    fn from(error: Error) -> Self {
        Self { ok: false, message: error.to_string(), hint: error.hint().map(String::from) }
    }
}

/// `groups` is what came of reading the store at `location`.
pub fn examine(
    location: &Location,
    config_files: &[&Path],
    groups: Result<Vec<Group>>,
    salt_config: &Path,
) -> Vec<Diagnosis> {
    let mut found = vec![match &groups {
        Ok(groups) => {
            Diagnosis::fine(format!("the store {location} can be read; groups: {}", groups.len()))
        }
        Err(error) => error.clone().into(),
    }];
    found.extend(groups.iter().flatten().filter_map(examine_doubt));
    let master = match Master::read(salt_config) {
        Ok(master) => master,
        Err(error) => {
            found.push(error.into());
            return found;
        }
    };
    found.extend(permissions::examine(master.user(), location, config_files));
    let groups = groups.unwrap_or_default();
    found.extend(wiring::examine(&master, location, &groups));
    found.extend(pillar_order::examine(&master, &groups));
    found.extend(key_store::examine(&master));
    found.extend(timer::examine(salt_config));
    found
}

/// A timer's passes over such a group can end with status 0, so nothing else draws attention to it.
fn examine_doubt(group: &Group) -> Option<Diagnosis> {
    if !group.in_doubt || !group.holders.values().any(|holder| holder.unconfirmed) {
        return None;
    }
    let name = &group.name;
    Some(Diagnosis::problem(
        format!(
            "group {name} has new holders, and an inventory lacked too many of its earlier ones"
        ),
        format!(
            "correct the inventory; if it is right, run `idalloc reconcile` on it with `--group {name} --force`"
        ),
    ))
}
