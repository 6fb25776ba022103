//! Examining a set-up.

use std::path::Path;

use super::daily_backup::Backups;
use super::{lookup, notes};
use crate::allocator::Allocator;
use crate::config::{Config, Location};
use crate::doctor::{self, Diagnosis};
use crate::error::Result;
use crate::view::look::Notes;

/// Examines the store, and how the Salt master with this configuration directory is wired to it.
pub fn examine(
    allocator: Result<Allocator>,
    config: &Config,
    location: &Location,
    salt_config: &Path,
) -> Vec<Diagnosis> {
    let mut notes = Notes::default();
    let groups = allocator.and_then(|allocator| {
        allocator.examine_cluster()?;
        let groups = lookup::all_groups(&allocator)?;
        notes = notes::read(&allocator, &groups);
        Ok(groups)
    });
    let groups = groups.map_err(|error| Backups::of(config, location).explain(error));
    doctor::examine(location, config, groups, &notes, salt_config)
}
