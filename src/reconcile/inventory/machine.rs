//! What one source says about one machine, and what several say together.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::table::{
    Address, AddressSource, Asker, Attributes, Claim, Evidence, Group, Instance, MachineNames,
    Minion, Strength,
};
use crate::target::{Dict, Facts};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    /// Known to a source, such as Salt's key list, that cannot tell whether it still runs.
    #[default]
    Listed,
    /// A source that knows about machines has it, and does not say that it is stopped.
    Running,
    /// It exists, but it is stopped, not yet started, dying or in a warm pool.
    Stopped,
    Terminated,
}

/// What sort of source an entry is from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// Salt's accepted keys.
    Keys,
    /// Any other whole list of minions.
    #[default]
    Names,
    /// What Salt's cache, mine or minions return. It can outlive a key, and can lack one.
    Returns,
    /// The operator's own list of machines, with instances or states.
    Machines,
    /// A cloud's listing. Its names need not be the minions' names.
    Cloud,
    /// A cloud's entry, under the name that a list of minions has for its machine.
    Matched,
}

/// What one source says about one machine.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// A cloud instance may have no usable name, and still keep a holder alive by its instance.
    pub minion: Option<Minion>,
    pub state: State,
    pub origin: Origin,
    /// The date of its source.
    pub date: Timestamp,
    /// The position of its input among those of the pass.
    pub input: usize,
    /// Which of that input's accounts, regions or projects it is in, if its entry says.
    pub cloud: Option<String>,
    pub instance: Option<Instance>,
    /// The address that the operator's own inventory states.
    pub address: Option<Address>,
    /// IP addresses that the source happens to carry.
    pub ips: Vec<Address>,
    /// The names that a cloud has for it, which need not be host names.
    pub tags: Vec<String>,
    /// Further host names and addresses, by which it is recognised but never reached.
    pub aliases: Vec<String>,
    /// Whether its source is only this one word, which a command may have printed as an error.
    pub may_be_message: bool,
    /// Whether its source shows only one machine under each name.
    pub hides_namesakes: bool,
    /// Facts stay unparsed until a rule needs them.
    pub grains: Option<Box<RawValue>>,
    pub pillar: Option<Box<RawValue>>,
}

/// A minion's inventory entries, without the terminated ones.
#[derive(Clone, Default)]
pub struct Presence<'a>(pub Vec<&'a Machine>);

impl Machine {
    pub fn named(minion: Minion) -> Self {
        Self { minion: Some(minion), ..Self::default() }
    }

    pub fn is_terminated(&self) -> bool {
        self.state == State::Terminated
    }

    pub fn is_alive(&self) -> bool {
        matches!(self.state, State::Running | State::Stopped)
    }

    /// Whether its source knows only a name, and not whether a machine stands behind it.
    pub fn is_bare_name(&self) -> bool {
        self.state == State::Listed
    }

    /// Adds all that the machine is called to `names`.
    fn add_names(&self, names: &mut MachineNames) {
        let routed = self.ips.iter().filter(|address| is_routed(address));
        for address in routed.chain(&self.address) {
            names.add(address.as_str());
        }
        if let Some(instance) = &self.instance {
            names.add(instance.as_str());
        }
        self.aliases.iter().for_each(|alias| names.add(alias));
        self.tags.iter().for_each(|tag| names.add_tag(tag));
        match (self.origin, &self.minion) {
            (Origin::Machines, Some(minion)) => names.add(minion.as_str()),
            (Origin::Cloud, Some(minion)) => names.add_tag(minion.as_str()),
            _ => {}
        }
        // The rest of the grains is large, and is skipped without being parsed.
        #[derive(Deserialize)]
        struct NameGrains {
            fqdn: Option<Value>,
            host: Option<Value>,
            ipv4: Option<Value>,
        }
        if !matches!(self.origin, Origin::Cloud | Origin::Matched)
            && let Some(grains) = &self.grains
            && let Ok(NameGrains { fqdn, host, ipv4 }) = serde_json::from_str(grains.get())
        {
            [fqdn, host, ipv4].iter().flatten().for_each(|grain| names.add_grain(grain));
        }
    }

    pub fn names(&self) -> MachineNames {
        let mut names = MachineNames::default();
        self.add_names(&mut names);
        names
    }

    /// Its instance: the listed one, or else the one that `instance_from` finds in its facts.
    pub fn instance_in(&self, group: &Group) -> Option<Instance> {
        if self.instance.is_some() || group.settings.instance_from.is_none() {
            return self.instance.clone();
        }
        group.instance_in(self.minion.as_ref()?, &Presence(vec![self]).facts())
    }

    /// This entry as a sign that a machine exists.
    pub fn evidence(&self, group: &Group) -> Evidence {
        let strength = if self.is_bare_name() { Strength::Name } else { Strength::Machine };
        Evidence { instance: self.instance_in(group), strength, date: self.date }
    }
}

fn is_routed(address: &Address) -> bool {
    address.ip().is_some_and(|ip| !ip.is_loopback())
}

impl<'a> Presence<'a> {
    /// `None` if the entries of one name show no machine that exists. A Salt key outlives its
    /// machine, so it does not count against a termination.
    pub fn among(entries: impl IntoIterator<Item = &'a Machine> + Clone) -> Option<Self> {
        let has = |state| entries.clone().into_iter().any(|machine| machine.state == state);
        let exists = has(State::Running)
            || has(State::Stopped)
            || (has(State::Listed) && !has(State::Terminated));
        let living = entries.into_iter().filter(|machine| !machine.is_terminated());
        if exists { Some(Self(living.collect())) } else { None }
    }

    /// More than one means that several machines go by this name. A listing outranks facts.
    pub fn instances(&self, group: &Group) -> Vec<Instance> {
        let mut instances: Vec<_> =
            self.0.iter().filter_map(|machine| machine.instance.clone()).collect();
        if instances.is_empty() {
            instances.extend(self.0.iter().filter_map(|machine| machine.instance_in(group)));
        }
        instances.sort();
        instances.dedup();
        instances
    }

    /// How many machines these entries are: by instance where any has one, and else by name.
    pub fn machine_count(&self) -> usize {
        let instances: HashSet<_> =
            self.0.iter().filter_map(|entry| entry.instance.as_ref()).collect();
        let names: HashSet<_> = self.0.iter().map(|entry| &entry.minion).collect();
        if instances.is_empty() { names.len() } else { instances.len() }
    }

    pub fn evidence(&self, group: &Group) -> Vec<Evidence> {
        self.0.iter().map(|machine| machine.evidence(group)).collect()
    }

    /// Whether a source that would know says that a machine exists.
    pub fn is_alive(&self) -> bool {
        self.0.iter().any(|machine| machine.is_alive())
    }

    /// A claim on behalf of this machine, which has one instance at most.
    pub fn claim(&self, minion: &Minion, group: &Group, facts: &Facts) -> Claim {
        let current = group.find(minion).and_then(|(_, holder)| holder.address.as_ref());
        let attributes = self.attributes(group, facts, current);
        let mut claim = Claim { attributes, asker: Asker::File, ..Claim::new(minion.clone()) };
        self.0.iter().for_each(|machine| machine.add_names(&mut claim.names));
        claim
    }

    /// What the sources say about this machine. `current` is its address on record.
    pub fn attributes(
        &self,
        group: &Group,
        facts: &Facts,
        current: Option<&Address>,
    ) -> Attributes {
        let known =
            Attributes::new(self.address(group, facts, current), self.instances(group).pop());
        Attributes { zone: group.zone_in(facts), ..known }
    }

    /// The facts of all sources. Salt's own grains outrank a cloud's tags.
    pub fn facts(&self) -> Facts {
        let mut machines = self.0.clone();
        machines.sort_by_key(|machine| machine.is_bare_name());
        let merged = |half: fn(&Machine) -> Option<&RawValue>| {
            let parse = |machine: &&Machine| serde_json::from_str(half(machine)?.get()).ok();
            machines.iter().filter_map(parse).reduce(|mut all: Dict, next| {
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
    fn address(
        &self,
        group: &Group,
        facts: &Facts,
        current: Option<&Address>,
    ) -> Option<(Address, AddressSource)> {
        if let Some(stated) = self.0.iter().find_map(|machine| machine.address.clone()) {
            return Some((stated, AddressSource::Fact));
        }
        group.address_in(facts).or_else(|| {
            let ips = || self.0.iter().flat_map(|machine| &machine.ips);
            let unchanged = ips().find(|&ip| Some(ip) == current);
            let chosen = unchanged.or_else(|| ips().find(|ip| is_routed(ip)))?;
            Some((chosen.clone(), AddressSource::Listing))
        })
    }
}
