//! Whether the master's user can use the store, and nobody else can. It reads mode bits, not ACLs.

use std::ffi::CString;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{Gid, User, getgrouplist};

use super::diagnosis::Diagnosis;
use crate::config::Location;

const READ: u32 = 4;
const WRITE: u32 = 2;
const SEARCH: u32 = 1;

pub fn examine(name: &str, location: &Location, config_files: &[&Path]) -> Vec<Diagnosis> {
    let Ok(Some(user)) = User::from_name(name) else {
        return vec![Diagnosis::problem(
            format!("the master's user {name} does not exist"),
            "run this on the master",
        )];
    };
    let groups = CString::new(name)
        .ok()
        .and_then(|name| getgrouplist(&name, user.gid).ok())
        .unwrap_or_default();
    let mut found = Vec::new();
    let mut require = |path: &Path, access, hint: &str| {
        let path = path.canonicalize().unwrap_or(path.to_owned());
        let needs = path.ancestors().zip([access].into_iter().chain(std::iter::repeat(SEARCH)));
        if let Some((blocked, _)) =
            needs.filter(|(path, access)| !may(&user, &groups, path, *access)).last()
        {
            found.push(Diagnosis::problem(
                format!("the master's user {name} cannot use {}", blocked.display()),
                hint,
            ));
        }
    };
    for file in config_files {
        require(file, READ, "make it readable for that user");
    }
    if let Location::Local(directory) = location {
        let hint = format!(
            "run `idalloc init --owner {name}` as root, and open the directories above the store"
        );
        require(directory.path(), READ | SEARCH, &hint);
        // Enrolling writes, and so does the repair after a killed writer.
        require(&directory.table(), READ | WRITE, &hint);
        for path in [directory.path(), &directory.table()] {
            if path.metadata().is_ok_and(|metadata| metadata.mode() & WRITE != 0) {
                found.push(Diagnosis::problem(
                    format!("every user can write {}", path.display()),
                    "close it with `chmod o-rwx`",
                ));
            }
        }
    }
    found.dedup_by(|a, b| a.message == b.message);
    if found.is_empty() {
        found.push(Diagnosis::fine(format!("the master's user {name} has the access it needs")));
    }
    found
}

/// A path that is not there is another diagnosis's business.
fn may(user: &User, groups: &[Gid], path: &Path, access: u32) -> bool {
    let Ok(metadata) = path.metadata() else { return true };
    let shift = if metadata.uid() == user.uid.as_raw() {
        6
    } else if groups.contains(&metadata.gid().into()) {
        3
    } else {
        0
    };
    user.uid.is_root() || (metadata.mode() >> shift) & access == access
}
