//! Looks for the set-up mistakes that Salt itself never reports.

mod calls;
mod diagnosis;
mod etcd_status;
mod extension;
mod formula;
mod functions;
mod groups;
mod includes;
mod job;
mod permissions;
mod pillar_cache;
mod pillar_order;
mod references;
mod timer;

use std::path::Path;

pub use diagnosis::Diagnosis;

use crate::clock;
use crate::config::{Config, Location};
use crate::error::{Error, Result, StoreFault};
use crate::source::salt::{Master, key_directory_refusal};
use crate::table::Group;
use crate::view::look::Notes;
use crate::wiring::{Call, SlsFile, advise_on_lost_store};

/// `groups` is what came of reading the store at `location`.
pub fn examine(
    location: &Location,
    config: &Config,
    groups: Result<Vec<Group>>,
    notes: &Notes,
    salt_config: &Path,
) -> Vec<Diagnosis> {
    let (mut found, master) = (Vec::new(), Master::read(salt_config));
    match &groups {
        Ok(groups) => {
            let message = format!("the store {location} can be read; groups: {}", groups.len());
            found.push(Diagnosis::fine(message));
            found.extend(groups::examine(groups, config));
            found.extend(etcd_status::examine(location, config));
            found.extend(job::examine(master.as_ref().ok(), groups, notes, clock::now()));
        }
        Err(error) => found.push(advise(error.clone(), location, master.as_ref().ok()).into()),
    }
    let master = match master {
        Ok(master) => master,
        Err(error) => {
            found.push(error.into());
            return found;
        }
    };
    let known = groups.as_deref().unwrap_or_default();
    found.extend(permissions::examine(&master, location, &config.files()));
    found.extend(calls::examine(&master, location, known));
    found.extend(extension::examine(&master));
    if groups.is_ok() {
        let states = SlsFile::about_idalloc(master.file_roots());
        let of_formula = formula::examine(&master, known, &states);
        // A missing group would otherwise be reported twice.
        let is_formula_fine = of_formula.iter().all(|diagnosis| diagnosis.ok);
        found.extend(of_formula);
        found.extend(includes::examine_states(&master, &states));
        found.extend(functions::examine(&master, &states));
        if is_formula_fine {
            found.extend(references::examine(&states, known));
        }
    }
    found.extend(pillar_order::examine(&master, known));
    found.extend(pillar_cache::examine(&master));
    if let Some(refusal) = key_directory_refusal(&master) {
        // Another key store is no fault in itself, since the extension follows it.
        found.push(Diagnosis { ok: true, ..refusal.into() });
    }
    if let Some(setting) = master.syndic_setting() {
        let message = format!(
            "the master has `{setting}`, so its keys lack the minions of other syndics, \
             and a pass over them alone is refused if a holder is absent"
        );
        let hint = "add a cloud's listing; if these keys do have every member, say so with \
                    `reconcile --source NAME`, or with the ext_pillar's option `source`";
        let ok = known.iter().all(|group| group.refused.is_none());
        found.push(Diagnosis { ok, ..Diagnosis::problem(message, hint) });
    }
    found.extend(timer::examine(&master.directory));
    found
}

/// What to do about a missing store depends on whether the master has had one.
fn advise(error: Error, location: &Location, master: Option<&Master>) -> Error {
    match (master, location) {
        (Some(master), _) if !Call::all_in(master).is_empty() => advise_on_lost_store(error),
        (Some(_), Location::Local(_)) if error.is(StoreFault::Absent) => {
            error.with_hint("run `idalloc setup`")
        }
        _ => error,
    }
}
