//! Salt's accepted keys, from `salt-key` or from its directory.

use std::path::Path;
use std::{fs, io};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::key_directory::{check_key_directory, is_of_a_syndic};
use crate::error::{Error, Result, error};
use crate::input::{Document, Entries, Json, Text, significant_lines};
use crate::reconcile::{Origin, Scope, Unaccepted};
use crate::source::listing::Listing;
use crate::source::messages::reject_sentence;
use crate::table::Digest;

pub const SECTIONS: [&str; 5] =
    ["minions", "minions_pre", "minions_rejected", "minions_denied", "local"];
const ACCEPTED: &str = "Accepted Keys:";

/// The master's public key. In a cluster, all masters share the first of these.
const MASTER_KEYS: [&str; 2] = ["cluster.pub", "master.pub"];
/// The section, which is also the directory, and the heading of keys that may yet be accepted.
const UNACCEPTED: [(&str, &str, Unaccepted); 2] = [
    ("minions_pre", "Unaccepted Keys:", Unaccepted::Pending),
    ("minions_denied", "Denied Keys:", Unaccepted::Denied),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "the other sections are named so that they are allowed")]
struct Keys<Names> {
    minions: Option<Names>,
    minions_pre: Option<IgnoredAny>,
    minions_rejected: Option<IgnoredAny>,
    minions_denied: Option<IgnoredAny>,
    local: Option<IgnoredAny>,
}

pub fn is_heading(line: &str) -> bool {
    [ACCEPTED, "Unaccepted Keys:", "Rejected Keys:", "Denied Keys:", "Local Keys:"].contains(&line)
}

pub fn read(document: &Document, listing: &mut Listing) -> Result<()> {
    let accepted = document.map::<Keys<Json>>()?.minions.ok_or_else(no_accepted_section)?;
    let names = if accepted.is_map() {
        // With -F, each section maps names to fingerprints.
        let keys: Keys<Entries<IgnoredAny>> = document.map()?;
        keys.minions.into_iter().flat_map(|names| names.0).map(|(name, _)| name).collect()
    } else {
        document.map::<Keys<Vec<Text>>>()?.minions.unwrap_or_default()
    };
    for name in names {
        listing.add_name(&name);
    }
    for (section, keys) in document.map::<Entries<Json>>()?.0 {
        if let Some((.., state)) = UNACCEPTED.iter().find(|(own, ..)| *own == section.as_str()) {
            let listed: Vec<Text> = keys.parse().unwrap_or_default();
            listed.iter().for_each(|name| listing.add_unaccepted_key(name, *state));
            keys.entries().iter().for_each(|(name, _)| listing.add_unaccepted_key(name, *state));
        } else if section.as_str() == "local" {
            let fingerprint = MASTER_KEYS.iter().find_map(|name| keys.get(name)?.text());
            listing.scope = master_scope(fingerprint.as_deref());
        }
    }
    Ok(())
}

fn master_scope(key: Option<&str>) -> Scope {
    key.map_or(Scope::Unstated, |key| Scope::Master(Digest::of_key(key)))
}

pub fn read_text(text: &str, listing: &mut Listing) -> Result<()> {
    let (mut section, mut has_accepted) = ("", false);
    for (number, line) in significant_lines(text) {
        if is_heading(line) {
            section = line;
            has_accepted |= line == ACCEPTED;
            continue;
        }
        let is_fingerprint = |text: &str| text.trim().split(':').all(|byte| byte.len() == 2);
        let fingerprinted =
            line.rsplit_once(":  ").filter(|(_, fingerprint)| is_fingerprint(fingerprint));
        let name = fingerprinted.map_or(line, |(name, _)| name);
        if section == ACCEPTED {
            reject_sentence(name).map_err(|error| error.at(format!("line {number}")))?;
            listing.add_name(name);
        } else if let Some((.., state)) = UNACCEPTED.iter().find(|(_, own, _)| *own == section) {
            listing.add_unaccepted_key(name, *state);
        } else if section == "Local Keys:" && MASTER_KEYS.contains(&name) {
            listing.scope = master_scope(fingerprinted.map(|(_, fingerprint)| fingerprint));
        }
    }
    if has_accepted { Ok(()) } else { Err(no_accepted_section()) }
}

/// Takes the master's pki directory, or the `minions` directory in it.
pub fn read_directory(pki: &Path) -> Result<Listing> {
    let directory = if pki.ends_with("minions") { pki.to_owned() } else { pki.join("minions") };
    let pki = directory.parent().unwrap_or(pki);
    let unreadable = |directory: &Path, error| {
        error!(Invalid, "cannot read {}: {error}", directory.display()).with_hint(
            "give the master's pki_dir, such as /etc/salt/pki/master, and run as its user",
        )
    };
    let warnings = check_key_directory(pki)?;
    let key = MASTER_KEYS.iter().find_map(|name| fs::read_to_string(pki.join(name)).ok());
    let scope = if is_of_a_syndic(pki) { Scope::Partial } else { master_scope(key.as_deref()) };
    let mut listing = Listing { origin: Origin::Keys, scope, warnings, ..Listing::default() };
    // A key that is accepted meanwhile moves from these to the others, and so is seen in one.
    for (section, _, state) in UNACCEPTED {
        let directory = pki.join(section);
        if directory.exists() {
            let names = key_names(&directory).map_err(|error| unreadable(&directory, error))?;
            names.iter().for_each(|name| listing.add_unaccepted_key(name, state));
        }
    }
    for name in key_names(&directory).map_err(|error| unreadable(&directory, error))? {
        listing.add_name(&name);
    }
    Ok(listing)
}

fn key_names(directory: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        // Salt keeps its `.key_cache` among the keys.
        if !name.starts_with('.') && !entry.file_type()?.is_dir() {
            names.push(name);
        }
    }
    Ok(names)
}

fn no_accepted_section() -> Error {
    error!(Invalid, "this key list has no section of accepted keys").with_hint("use `salt-key -F`")
}
