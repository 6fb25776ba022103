//! The true machines, and the inventories that can be taken of them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;
use serde_json::value::to_raw_value;

use crate::reconcile::{Input, Inventory, Machine, Origin, Presence, Scope, State};
use crate::table::{Address, Digest, Duration, Id, Instance, Minion};
use crate::target::Facts;

pub const OWN_ACCOUNT: &str = "prod";
/// EC2 lists a terminated instance for about this long.
const TERMINATION_SHOWN: Duration = Duration::minutes(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    /// There are only Salt's keys and cache.
    None,
    ShowsTerminations,
    /// A deleted machine just leaves the listing.
    Forgets,
}

/// Which of a machine's names is its minion name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    Tag,
    /// All machines share one `Name` tag.
    InstanceId,
    /// The listing has the full DNS name.
    ShortDns,
}

/// Hosts are numbered in the order in which they boot.
pub type Serial = usize;

#[derive(Clone, Debug)]
pub struct Host {
    pub serial: Serial,
    pub name: Minion,
    pub instance: Instance,
    pub died_at: Option<Timestamp>,
    /// The ID that it runs with.
    pub told: Option<Id>,
}

/// One account.
pub struct Fleet {
    pub hosts: Vec<Host>,
    /// Each accepted key, and the host that sent it. Keys outlive their hosts.
    pub keys: BTreeMap<Minion, Serial>,
    /// The host whose grains Salt has cached under each name. These outlive even keys.
    pub cache: BTreeMap<Minion, Serial>,
    account: &'static str,
    cloud: Cloud,
    naming: Naming,
}

/// What one run of `reconcile` is given.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub entries: Vec<Machine>,
    pub date: Timestamp,
    pub account: &'static str,
    pub states_scope: bool,
}

impl Host {
    pub fn is_alive(&self) -> bool {
        self.died_at.is_none()
    }

    pub fn is_shown_as_terminated(&self, now: Timestamp) -> bool {
        self.died_at.is_some_and(|died_at| now < TERMINATION_SHOWN.after(died_at))
    }

    pub fn address(&self) -> Address {
        format!("{}.net", self.instance).parse().unwrap()
    }

    pub fn facts(&self) -> Facts {
        serde_json::from_value(json!({"grains": self.grains()})).unwrap()
    }

    fn grains(&self) -> serde_json::Value {
        json!({"fqdn": self.address(), "instance": self.instance})
    }
}

impl Fleet {
    pub fn new(account: &'static str, cloud: Cloud, naming: Naming) -> Self {
        let (hosts, keys, cache) = Default::default();
        Self { hosts, keys, cache, account, cloud, naming }
    }

    pub fn living(&self) -> impl Iterator<Item = &Host> {
        self.hosts.iter().filter(|host| host.is_alive())
    }

    pub fn on_instance(&self, instance: &Instance) -> Option<&Host> {
        self.hosts.iter().find(|host| host.instance == *instance)
    }

    pub fn boot(&mut self, tag: Minion) -> Serial {
        let serial = self.hosts.len();
        let instance = format!("m-{}-{serial}", self.account);
        let name = if self.naming == Naming::InstanceId { instance.parse().unwrap() } else { tag };
        self.keys.insert(name.clone(), serial);
        let instance = instance.parse().unwrap();
        self.hosts.push(Host { serial, name, instance, died_at: None, told: None });
        serial
    }

    pub fn true_sources(&self, date: Timestamp) -> Sources {
        let entries = [self.key_list(date), self.listing(date)].concat();
        Sources { entries, date, account: self.account, states_scope: true }
    }

    pub fn key_list(&self, date: Timestamp) -> Vec<Machine> {
        let entry =
            |name: &Minion| Machine { origin: Origin::Keys, date, ..Machine::named(name.clone()) };
        self.keys.keys().map(entry).collect()
    }

    pub fn cached_grains(&self, date: Timestamp) -> Vec<Machine> {
        let entry = |(name, &serial): (&Minion, &Serial)| Machine {
            origin: Origin::Returns,
            date,
            grains: to_raw_value(&self.hosts[serial].grains()).ok(),
            ..Machine::named(name.clone())
        };
        self.cache.iter().map(entry).collect()
    }

    pub fn listing(&self, date: Timestamp) -> Vec<Machine> {
        let is_listed = |host: &&Host| match (host.died_at, self.cloud) {
            (_, Cloud::None) | (Some(_), Cloud::Forgets) => false,
            (Some(_), Cloud::ShowsTerminations) => host.is_shown_as_terminated(date),
            (None, _) => true,
        };
        let entry = |host: &Host| {
            let name = match self.naming {
                Naming::Tag => host.name.to_string(),
                Naming::InstanceId => "member".to_owned(),
                Naming::ShortDns => format!("{}.{}.internal", host.name, self.account),
            };
            let ip = format!("10.0.{}.{}", host.serial / 250, host.serial % 250 + 1);
            Machine {
                state: if host.is_alive() { State::Running } else { State::Terminated },
                origin: Origin::Cloud,
                date,
                instance: Some(host.instance.clone()),
                ips: vec![ip.parse().unwrap()],
                aliases: Vec::from_iter((self.naming == Naming::ShortDns).then(|| name.clone())),
                ..Machine::named(name.parse().unwrap())
            }
        };
        self.hosts.iter().filter(is_listed).map(entry).collect()
    }
}

impl Sources {
    pub fn inventory(&self) -> Inventory {
        let input = |origin| {
            let machines = self.entries.iter().filter(|entry| entry.origin == origin).cloned();
            let scope = match origin {
                _ if !self.states_scope => Scope::Unstated,
                Origin::Cloud => Scope::Cloud([self.account.to_owned()].into()),
                Origin::Keys => Scope::Master(Digest::of(self.account)),
                _ => Scope::Unstated,
            };
            let (name, machines) = (Some(format!("{origin:?}")), machines.collect());
            Input { name, scope, origin, date: self.date, machines, ..Input::default() }
        };
        let origins = [Origin::Keys, Origin::Returns, Origin::Cloud].into_iter();
        Inventory::new(origins.filter(|&origin| self.has(origin)).map(input).collect())
    }

    pub fn is_foreign(&self) -> bool {
        self.account != OWN_ACCOUNT
    }

    pub fn has(&self, origin: Origin) -> bool {
        self.entries.iter().any(|entry| entry.origin == origin)
    }

    pub fn has_key(&self, name: &Minion) -> bool {
        let mut keys = self.entries.iter().filter(|entry| entry.origin == Origin::Keys);
        keys.any(|entry| entry.minion.as_ref() == Some(name))
    }

    /// Whether some entry has this name, or a full DNS name that starts with it.
    pub fn mentions(&self, name: &Minion) -> bool {
        self.entries.iter().filter_map(|entry| entry.minion.as_ref()).any(|own| own.is_near(name))
    }

    pub fn cached_instance(&self, name: &Minion) -> Option<String> {
        let is_cached = |entry: &&Machine| {
            entry.origin == Origin::Returns && entry.minion.as_ref() == Some(name)
        };
        let facts = Presence(vec![self.entries.iter().find(is_cached)?]).facts();
        Some(facts.at("instance")?.as_str()?.to_owned())
    }

    /// What the cloud's listing says about an instance.
    pub fn state_of(&self, instance: &Instance) -> Option<State> {
        let entry = self.entries.iter().find(|entry| entry.instance.as_ref() == Some(instance));
        entry.map(|entry| entry.state)
    }
}
