//! What programs may call. Every later release keeps it working, so it is small.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::Allocator;
use crate::config::Config;
use crate::error::Result;
use crate::table::{Address, Claim, Fence, Group, GroupName, Holder, Instance, Minion};

/// The record of a minion's ID in a group. It serialises like a row of `idalloc list --json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Assignment {
    /// The ID space.
    pub group: GroupName,
    /// The ID.
    pub id: u32,
    /// Its holder.
    pub minion: Minion,
    /// Where peers reach the holder.
    pub address: Option<Address>,
    /// Which machine the holder is.
    pub instance: Option<Instance>,
    /// The revision at which this machine got the ID; a fencing token.
    pub generation: u64,
    pub(crate) assigned_at: Timestamp,
    pub(crate) missing_since: Option<Timestamp>,
    /// Whether `idalloc reconcile` must leave the ID alone.
    pub pinned: bool,
}

impl Assignment {
    pub(crate) fn new(group: &Group, id: u32, holder: &Holder) -> Self {
        let Holder {
            minion,
            address,
            instance,
            generation,
            assigned_at,
            missing_since,
            pinned,
            ..
        } = holder.clone();
        Self {
            group: group.name.clone(),
            id,
            minion,
            address,
            instance,
            generation,
            assigned_at,
            missing_since,
            pinned,
        }
    }

    pub(crate) fn all_in(group: &Group) -> impl Iterator<Item = Self> {
        group.holders.iter().map(|(&id, holder)| Self::new(group, id, holder))
    }
}

impl Allocator {
    /// Opens the table in a directory, or at `etcd://HOST:PORT[,HOST:PORT...]/PREFIX`.
    ///
    /// It reads no configuration file. A missing table is an error.
    pub fn open(store: impl AsRef<Path>) -> Result<Self> {
        Self::configured(&Config::default(), Some(store.as_ref()))?.verified()
    }

    /// Like [`open`](Self::open), but creates the table if the place has never held one.
    pub fn init(store: impl AsRef<Path>) -> Result<Self> {
        let allocator = Self::configured(&Config::default(), Some(store.as_ref()))?;
        allocator.create()?;
        allocator.verified()
    }

    /// Opens the table that a configuration file names, with that file's TLS and login for etcd.
    pub fn from_config(file: impl AsRef<Path>) -> Result<Self> {
        Self::configured(&Config::load(Some(file.as_ref()))?, None)?.verified()
    }

    /// Sets how long a call waits for the store: ten seconds by default, a day at most.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(Duration::from_secs(24 * 60 * 60)), ..self }
    }

    /// Returns the minion's ID, and first gives it one if it has none. Safe to repeat.
    ///
    /// An unknown group is created with the default settings.
    pub fn assign(&self, group: &GroupName, claim: impl Into<Claim>) -> Result<u32> {
        let claim = claim.into();
        Ok(self.change(|edit| edit.draft_or_create(group)?.assign(&claim))?.value)
    }

    /// Frees the minion's ID and returns it; `None` if it held none.
    pub fn release(&self, group: &GroupName, minion: &Minion) -> Result<Option<u32>> {
        Ok(self.change(|edit| edit.draft(group)?.release(minion, &Fence::default()))?.value)
    }

    /// Looks a minion up, and never assigns. An unknown group is an error.
    pub fn get(&self, group: &GroupName, minion: &Minion) -> Result<Option<Assignment>> {
        let group = self.read(|reader| reader.group(group))?;
        Ok(group.must_exist()?.find(minion).map(|(id, holder)| Assignment::new(&group, id, holder)))
    }

    /// A group's assignments in ID order, all from one revision.
    pub fn list(&self, group: &GroupName) -> Result<Vec<Assignment>> {
        Ok(Assignment::all_in(self.read(|reader| reader.group(group))?.must_exist()?).collect())
    }

    pub(crate) fn configured(config: &Config, store: Option<&Path>) -> Result<Self> {
        let location = config.location(store)?;
        tracing::debug!(%location, "using the store");
        let implicit_groups = config.implicit_groups.unwrap_or(true);
        Ok(Self { implicit_groups, ..Self::new(config.open(&location)?) })
    }

    pub(crate) fn verified(self) -> Result<Self> {
        self.read(|reader| reader.tip()).map(|_| self)
    }
}

impl fmt::Debug for Allocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Allocator").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
