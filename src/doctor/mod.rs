//! Looks for the set-up mistakes that Salt itself never reports.

mod diagnosis;
mod permissions;
mod pillar_order;
mod timer;
mod wiring;

use std::path::Path;

pub use diagnosis::Diagnosis;

use crate::config::Location;
use crate::error::Result;
use crate::source::salt::{Master, key_directory_refusal};
use crate::table::Group;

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
    if let Some(refusal) = key_directory_refusal(&master) {
        // Another key store is no fault in itself, since the extension follows it.
        found.push(Diagnosis { ok: true, ..refusal.into() });
    }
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
