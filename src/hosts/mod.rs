//! Configuring, starting and stopping a member's server on its host.

mod commands;
mod salt;

use std::collections::BTreeMap;

pub use commands::{CommandLines, Commands};
pub use salt::SaltRunner;

use crate::heal::Abilities;
use crate::table::{Address, Disk, Group, Id, Instance, Minion};

/// A way to reach the members' hosts. It carries actions out, and decides nothing.
pub trait Hosts {
    fn abilities(&self) -> Abilities;

    /// Works on all of `hosts` at once. Returns what went wrong, for those where something did.
    fn carry_out(&self, verb: Verb, group: &Group, hosts: &[Host]) -> BTreeMap<Id, String>;

    fn read_disks(&self, group: &Group, hosts: &[Host]) -> Disks;
}

/// How the table learns which disks some hosts have.
pub enum Disks {
    /// The hosts show them when they are configured.
    ShownByHosts,
    /// What each host has, or why that cannot be read.
    Read(BTreeMap<Id, Result<Disk, String>>),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    /// Checks that `Configure` would work.
    Rehearse,
    /// Writes a member's files from the table as it is now. It restarts nothing.
    Configure,
    Start,
    Restart,
    /// Stops a server for good.
    Stop,
}

pub struct Host {
    pub id: Id,
    pub minion: Minion,
    pub address: Option<Address>,
    pub instance: Option<Instance>,
}

impl Host {
    pub fn of(group: &Group, id: Id) -> Self {
        let holder = group.holders[&id].clone();
        Self { id, minion: holder.minion, address: holder.address, instance: holder.proof.instance }
    }
}
