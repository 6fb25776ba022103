//! A model of ZooKeeper: who leads, who follows, and what each server answers.
//!
//! It has the behaviour that real servers showed. A leader needs a majority of its own list. A
//! server follows only a leader that its own list has as a voter. A server that the leader's list
//! does not have as a voter follows without a vote. Servers that keep their own list take the
//! newest one from any peer.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::heal::{
    Followers, ListEdit, ListFailure, ListSource, Mode, NewList, NoReading, Reading,
};
use crate::observed::Server;
use crate::table::{Id, Kind, Role};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct List {
    /// Zero in a list that a host's file was given.
    pub version: u64,
    pub voters: BTreeSet<Id>,
    pub observers: BTreeSet<Id>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Host {
    pub is_up: bool,
    pub is_destroyed: bool,
    /// The healer cannot reach it, although its peers can.
    pub is_cut_off: bool,
    pub file: Option<List>,
    pub running: Option<List>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ensemble {
    pub is_dynamic: bool,
    pub hosts: BTreeMap<Id, Host>,
    pub leader: Option<Id>,
}

impl Host {
    pub fn is_reachable(&self) -> bool {
        self.is_up && !self.is_cut_off
    }
}

impl Ensemble {
    pub fn host(&mut self, id: Id) -> &mut Host {
        self.hosts.get_mut(&id).unwrap()
    }

    pub fn stop(&mut self, id: Id) {
        self.host(id).running = None;
        self.leader.take_if(|leader| *leader == id);
    }

    pub fn restart(&mut self, id: Id) {
        self.stop(id);
        self.host(id).running = self.hosts[&id].file.clone();
    }

    fn running(&self) -> impl Iterator<Item = (Id, &List)> {
        self.hosts.iter().filter_map(|(&id, host)| Some((id, host.running.as_ref()?)))
    }

    /// The running servers whose votes `leader` counts, itself among them.
    pub fn supporters(&self, leader: Id) -> BTreeSet<Id> {
        let Some(own) = &self.hosts[&leader].running else { return BTreeSet::new() };
        let supports = |(id, list): &(Id, &List)| {
            own.voters.contains(id) && list.voters.contains(id) && list.voters.contains(&leader)
        };
        self.running().filter(supports).map(|(id, _)| id).collect()
    }

    fn can_lead(&self, id: Id) -> bool {
        let list = self.hosts[&id].running.as_ref().filter(|list| list.voters.contains(&id));
        list.is_some_and(|list| self.supporters(id).len() > list.voters.len() / 2)
    }

    /// Every way in which the servers may come to rest.
    pub fn elections(mut self) -> Vec<Self> {
        if self.is_dynamic {
            self.spread_newest_list();
        }
        if self.leader.is_some_and(|leader| self.can_lead(leader)) {
            return vec![self];
        }
        let winners = self.hosts.keys().filter(|&&id| self.can_lead(id));
        let outcomes: Vec<_> =
            winners.map(|&id| Self { leader: Some(id), ..self.clone() }).collect();
        if outcomes.is_empty() { vec![Self { leader: None, ..self }] } else { outcomes }
    }

    fn spread_newest_list(&mut self) {
        let newest = self.running().map(|(_, list)| list).max_by_key(|list| list.version).cloned();
        for host in self.hosts.values_mut().filter(|host| host.running.is_some()) {
            (host.running, host.file) = (newest.clone(), newest.clone());
        }
    }

    pub fn reading(&self, id: Id) -> Result<Reading, NoReading> {
        let host = &self.hosts[&id];
        let Some(list) = host.running.as_ref().filter(|_| host.is_reachable()) else {
            let (address, is_refused) = (format!("host{id}").parse().unwrap(), host.is_reachable());
            return Err(NoReading::NoAnswer {
                program: "",
                address,
                port: 0,
                cause: String::new(),
                is_refused,
            });
        };
        let leader =
            self.leader.filter(|leader| list.voters.contains(leader)).ok_or(NoReading::NoQuorum)?;
        let server = |role| {
            move |&id: &Id| {
                let (hosts, label) = (vec![format!("host{id}")], String::new());
                Server { program: Kind::Zookeeper, label, id, hosts, ports: vec![], role }
            }
        };
        let observers = list.observers.iter().map(server(Role::Observer));
        let mode = if list.observers.contains(&id) { Mode::Observer } else { Mode::Follower };
        let dynamic = ListSource::Servers { setting: "reconfigEnabled", version: list.version };
        Ok(Reading {
            id: Some(id),
            mode: if id == leader { Mode::Leader } else { mode },
            servers: list.voters.iter().map(server(Role::Voter)).chain(observers).collect(),
            list_source: if self.is_dynamic { dynamic } else { ListSource::File },
            in_sync: true,
            placeholders: Default::default(),
            has_weighted_quorum: false,
            alarms: Vec::new(),
            has_diverged: false,
            serving_for: Some(Duration::MAX),
            followers: Ok(Followers {
                voting: self.supporters(leader).len() as u64 - 1,
                strays: 0,
            }),
        })
    }

    /// Like ZooKeeper, this checks the version and the present voters, and nothing else.
    pub fn reconfigure(&mut self, new: &NewList) -> Result<(), ListFailure> {
        let failure = || ListFailure { reason: "refused".to_owned(), may_pass: true };
        let leader =
            self.leader.filter(|_| self.reading(new.through).is_ok()).ok_or_else(failure)?;
        let mut list = self.hosts[&leader]
            .running
            .clone()
            .filter(|list| list.version == new.version)
            .ok_or_else(failure)?;
        let id = new.edit.member();
        list.voters.remove(&id);
        list.observers.remove(&id);
        match new.edit {
            ListEdit::SetRole(_, Role::Voter) => list.voters.insert(id),
            ListEdit::SetRole(_, Role::Observer) | ListEdit::AddObserver(_) => {
                list.observers.insert(id)
            }
            ListEdit::Drop(_) => false,
            ListEdit::Move(_) => unreachable!("no address changes in the model"),
        };
        if (&self.supporters(leader) & &list.voters).len() <= list.voters.len() / 2 {
            return Err(failure());
        }
        list.version += 1;
        self.host(leader).running = Some(list);
        self.spread_newest_list();
        Ok(())
    }

    /// Two sets of servers, with no server in common, that could each elect a leader if the
    /// network parted them and every host that still exists came back with its file.
    pub fn disjoint_quorums(&self) -> Option<(BTreeSet<Id>, BTreeSet<Id>)> {
        let lists = |id: Id| {
            let host = &self.hosts[&id];
            host.file
                .iter()
                .chain(&host.running)
                .filter(move |list| !host.is_destroyed && list.voters.contains(&id))
        };
        let mut camps = BTreeSet::new();
        for &leader in self.hosts.keys() {
            for own in lists(leader) {
                // A server that knows a newer list does not vote under an older one.
                let may_follow =
                    |list: &List| list.voters.contains(&leader) && list.version <= own.version;
                let followers = own.voters.iter().copied().filter(|&id| lists(id).any(may_follow));
                camps.insert((leader, BTreeSet::from_iter(followers), own.voters.len() / 2 + 1));
            }
        }
        for (first, ours, we_need) in &camps {
            for (second, theirs, they_need) in camps.iter().filter(|(second, ..)| second > first) {
                let (ours, theirs) = (ours - &[*second].into(), theirs - &[*first].into());
                if ours.len() >= *we_need
                    && theirs.len() >= *they_need
                    && (&ours | &theirs).len() >= we_need + they_need
                {
                    return Some((ours, theirs));
                }
            }
        }
        None
    }
}
