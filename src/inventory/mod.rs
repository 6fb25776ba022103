//! Which machines exist, from whatever an operator has: one small reader per format.
//!
//! The worst fault here is to read something that is not a complete inventory as a short one, so
//! every reader refuses what it does not fully recognise.

mod aws;
mod azure;
mod cloud;
mod format;
mod gcloud;
mod keys;
mod names;
mod native;
mod reclass;
mod returns;
mod source;

use std::collections::{HashMap, HashSet};

pub use cloud::NameFrom;
pub use format::{Format, Listing};
use jiff::Timestamp;
pub use names::reject_message;
use serde_json::value::RawValue;
pub use source::{Dating, Options, Source, load};

use crate::table::{Address, AddressSource, Group, Instance, Minion};
use crate::target::{Dict, Facts};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    /// Known to a source, such as Salt's key list, that cannot tell whether it still runs.
    #[default]
    Listed,
    /// Not terminated, says a source that would know. It may well be stopped.
    Alive,
    Terminated,
}

/// What one source says about one machine.
#[derive(Debug, Default)]
pub struct Machine {
    /// A cloud instance may have no usable name, and still keep a holder alive by its instance.
    pub minion: Option<Minion>,
    pub state: State,
    pub instance: Option<Instance>,
    /// The address that the operator's own inventory states.
    pub address: Option<Address>,
    /// IP addresses that the source happens to carry.
    pub ips: Vec<Address>,
    /// Facts stay unparsed until a rule needs them.
    pub grains: Option<Box<RawValue>>,
    pub pillar: Option<Box<RawValue>>,
}

/// A dated list of the machines that exist.
#[derive(Debug)]
pub struct Inventory {
    /// The date of its oldest source.
    pub taken_at: Timestamp,
    /// The date of its newest source. Only by then is a machine known to be absent from all.
    pub completed_at: Timestamp,
    /// Sorted by name, so that all word of one minion lies together.
    machines: Vec<Machine>,
    by_instance: HashMap<Instance, usize>,
}

/// All word of one minion's machine that is not terminated.
pub struct Presence<'a>(pub Vec<&'a Machine>);

impl Inventory {
    pub fn new(mut machines: Vec<Machine>, taken_at: Timestamp) -> Self {
        // Termination is final, so it outranks an older source that still has the instance.
        let ended = machines.iter().filter(|machine| machine.is_terminated());
        let ended: HashSet<_> = ended.filter_map(|machine| machine.instance.clone()).collect();
        for machine in &mut machines {
            if machine.instance.as_ref().is_some_and(|instance| ended.contains(instance)) {
                machine.state = State::Terminated;
            }
        }
        machines.sort_by(|a, b| a.minion.cmp(&b.minion));
        let instances = machines
            .iter()
            .enumerate()
            .filter_map(|(at, machine)| Some((machine.instance.clone()?, at)));
        Self { taken_at, completed_at: taken_at, by_instance: instances.collect(), machines }
    }

    /// Every entry with this name, terminated or not.
    pub fn named(&self, minion: &Minion) -> &[Machine] {
        let start = self.machines.partition_point(|machine| machine.minion.as_ref() < Some(minion));
        let count = self.machines[start..]
            .partition_point(|machine| machine.minion.as_ref() == Some(minion));
        &self.machines[start..start + count]
    }

    pub fn instance(&self, instance: &Instance) -> Option<&Machine> {
        self.by_instance.get(instance).map(|&at| &self.machines[at])
    }

    /// The minions that exist, each once.
    pub fn minions(&self) -> impl Iterator<Item = (&Minion, Presence<'_>)> {
        let same_name = self.machines.chunk_by(|a, b| a.minion == b.minion);
        same_name
            .filter_map(|entries| Some((entries[0].minion.as_ref()?, Presence::among(entries)?)))
    }

    /// The minions that exist, `zk2` before `zk10`.
    pub fn minions_in_natural_order(&self) -> Vec<(&Minion, Presence<'_>)> {
        let mut minions = Vec::from_iter(self.minions());
        minions.sort_by(|(a, _), (b, _)| a.natural_order(b));
        minions
    }
}

impl Machine {
    pub fn named(minion: Minion) -> Self {
        Self { minion: Some(minion), ..Self::default() }
    }

    pub fn is_terminated(&self) -> bool {
        self.state == State::Terminated
    }
}

impl<'a> Presence<'a> {
    /// `None` if the entries of one name show no machine that exists. A Salt key outlives its
    /// machine, so it does not count against word of termination.
    pub fn among(entries: impl IntoIterator<Item = &'a Machine> + Clone) -> Option<Self> {
        let has = |state| entries.clone().into_iter().any(|machine| machine.state == state);
        let exists = has(State::Alive) || (has(State::Listed) && !has(State::Terminated));
        exists
            .then(|| Self(entries.into_iter().filter(|machine| !machine.is_terminated()).collect()))
    }

    /// More than one means that several machines go by this name.
    pub fn instances(&self) -> Vec<&'a Instance> {
        let mut instances: Vec<_> =
            self.0.iter().filter_map(|machine| machine.instance.as_ref()).collect();
        instances.sort();
        instances.dedup();
        instances
    }

    /// The facts of all sources. Salt's own grains outrank a cloud's tags.
    pub fn facts(&self) -> Facts {
        let mut machines = self.0.clone();
        machines.sort_by_key(|machine| machine.state == State::Listed);
        let merged = |half: fn(&Machine) -> Option<&RawValue>| {
            let dicts = machines
                .iter()
                .filter_map(|machine| serde_json::from_str(half(machine)?.get()).ok());
            dicts.reduce(|mut all: Dict, next| {
                all.extend(next);
                all
            })
        };
        Facts {
            grains: merged(|machine| machine.grains.as_deref()),
            pillar: merged(|machine| machine.pillar.as_deref()),
        }
    }

    /// The address for this machine in `group`. Of several IP addresses, `current` stays.
    pub fn address(
        &self,
        group: &Group,
        facts: &Facts,
        current: Option<&Address>,
    ) -> Option<(Address, AddressSource)> {
        let stated = self.0.iter().find_map(|machine| machine.address.clone());
        let listed = || {
            let mut ips = self.0.iter().flat_map(|machine| &machine.ips);
            let is_routed = |address: &&Address| address.ip().is_some_and(|ip| !ip.is_loopback());
            let chosen =
                ips.clone().find(|&ip| Some(ip) == current).or_else(|| ips.find(is_routed));
            Some((chosen?.clone(), AddressSource::Listing))
        };
        stated
            .map(|address| (address, AddressSource::Fact))
            .or_else(|| group.address_in(facts))
            .or_else(listed)
    }
}
