//! Salt's accepted keys, from `salt-key` or from its directory.

use std::fs;
use std::path::Path;

use super::{Listing, names};
use crate::error::{Error, Result, error};
use crate::input::{Object, significant_lines};

pub const SECTIONS: [&str; 5] =
    ["minions", "minions_pre", "minions_rejected", "minions_denied", "local"];
const ACCEPTED: &str = "Accepted Keys:";

pub fn is_heading(line: &str) -> bool {
    [ACCEPTED, "Unaccepted Keys:", "Rejected Keys:", "Denied Keys:", "Local Keys:"].contains(&line)
}

pub fn read(object: &Object, listing: &mut Listing) -> Result<()> {
    object.allow_only(&SECTIONS)?;
    let accepted = object.get("minions").ok_or_else(no_accepted_section)?;
    // With -F, each section maps names to fingerprints.
    if accepted.is_object() {
        accepted.object()?.keys().for_each(|name| listing.add_name(name));
        return Ok(());
    }
    for name in accepted.items()? {
        listing.add_name(&name.text()?);
    }
    Ok(())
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
            names::reject_message(name, false)
                .map_err(|error| error.at(format!("line {number}")))?;
            listing.add_name(name);
        }
    }
    if has_accepted { Ok(()) } else { Err(no_accepted_section()) }
}

/// Takes the master's pki directory, or the `minions` directory in it.
pub fn read_directory(pki: &Path) -> Result<Listing> {
    let directory = if pki.ends_with("minions") { pki.to_owned() } else { pki.join("minions") };
    let unreadable = |error| {
        error!(Invalid, "cannot read {}: {error}", directory.display()).with_hint(
            "give the master's pki_dir, such as /etc/salt/pki/master, and run as its user",
        )
    };
    let warnings = crate::doctor::check_key_directory(directory.parent().unwrap_or(pki))?;
    let mut listing = Listing::default();
    listing.warnings.extend(warnings);
    for entry in fs::read_dir(&directory).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let name = entry.file_name();
        // Salt keeps its `.key_cache` among the keys.
        if !name.as_encoded_bytes().starts_with(b".")
            && !entry.file_type().map_err(unreadable)?.is_dir()
        {
            listing.add_name(&name.to_string_lossy());
        }
    }
    Ok(listing)
}

fn no_accepted_section() -> Error {
    error!(Invalid, "this key list has no section of accepted keys")
        .with_hint("use `salt-key -L` or `salt-key -l acc`")
}
