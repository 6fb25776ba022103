//! A model of ZooKeeper: who leads, who follows, and what each server answers.
//!
//! It has the behaviour that real servers showed. A server runs only at the address of its own
//! line, and follows only a leader that its list has as a voter, at the right address. In an
//! election it needs a majority of its own list. To join a leader that is there already, it needs
//! that majority *without itself*. A server that the leader's list does not have as a voter follows
//! without a vote. Servers that keep their own list take the newest one from any peer.

use std::collections::{BTreeMap, BTreeSet};

use super::servers::{Hosts, List, Servers};
use crate::heal::{ListEdit, NewList, NoReading, Reading};
use crate::table::{Group, Id, Kind, Role};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ZooKeeper {
    files: BTreeMap<Id, List>,
    running: BTreeMap<Id, List>,
    leader: Option<Id>,
    /// The leader, and all who follow or observe it.
    serving: BTreeSet<Id>,
}

impl ZooKeeper {
    fn may_follow(&self, id: Id, leader: Id, hosts: &Hosts) -> bool {
        let list = &self.running[&id];
        list.has_voter(leader) && list.has_address_of(leader, hosts)
    }

    /// Those of `ids` that take part in elections.
    fn without_observers(&self, ids: &BTreeSet<Id>) -> BTreeSet<Id> {
        ids.iter().copied().filter(|id| self.running[id].has_voter(*id)).collect()
    }

    fn has_leader(&self) -> bool {
        let leader = self.leader.filter(|leader| self.serving.contains(leader));
        leader.is_some_and(|leader| {
            let list = &self.running[&leader];
            list.has_voter(leader) && list.has_majority_in(&self.counted())
        })
    }

    fn elect(mut self, leader: Id, hosts: &Hosts) -> Option<Self> {
        let willing = self.running.keys().copied().filter(|&id| self.may_follow(id, leader, hosts));
        let mut electors = self.without_observers(&willing.collect());
        while let Some(&id) =
            electors.iter().find(|id| !self.running[id].has_majority_in(&electors))
        {
            electors.remove(&id);
        }
        (self.leader, self.serving) = (Some(leader), electors);
        self.has_leader().then(|| self.let_others_join(leader, hosts))
    }

    fn let_others_join(mut self, leader: Id, hosts: &Hosts) -> Self {
        loop {
            let followers = self.without_observers(&self.serving);
            let joins = |id: &Id| {
                !self.serving.contains(id)
                    && self.may_follow(*id, leader, hosts)
                    && self.running[id].has_majority_in(&followers)
            };
            let Some(id) = self.running.keys().copied().find(joins) else { return self };
            self.serving.insert(id);
        }
    }

    fn spread_newest_list(&mut self, hosts: &Hosts) {
        // A server asks the voters, so an observer's copy of a list counts least.
        let newest =
            self.running.iter().max_by_key(|(id, list)| (list.version, list.has_voter(**id)));
        let Some(newest) = newest.map(|(_, list)| list.clone()) else { return };
        let behind = self.running.iter().filter(|(_, list)| list.version < newest.version);
        for id in Vec::from_iter(behind.map(|(&id, _)| id)) {
            self.files.insert(id, newest.clone());
            self.running.insert(id, newest.clone());
            if newest.lines.contains_key(&id) && !newest.has_address_of(id, hosts) {
                self.stop(id);
            }
        }
    }
}

impl Servers for ZooKeeper {
    fn founded(group: &Group, hosts: &Hosts) -> Self {
        let all = List { version: 1, ..List::of(hosts.keys().copied(), group, hosts) };
        let list = |id| {
            if group.settings.is_dynamic() { all.clone() } else { published(id, group, hosts) }
        };
        let files = BTreeMap::from_iter(hosts.keys().map(|&id| (id, list(id))));
        Self { running: files.clone(), files, leader: None, serving: BTreeSet::new() }
    }

    fn elections(mut self, hosts: &Hosts) -> Vec<Self> {
        self.spread_newest_list(hosts);
        if let Some(leader) = self.leader.filter(|_| self.has_leader()) {
            return vec![self.let_others_join(leader, hosts)];
        }
        let outcomes =
            Vec::from_iter(self.running.keys().filter_map(|&id| self.clone().elect(id, hosts)));
        if outcomes.is_empty() {
            return vec![Self { leader: None, serving: BTreeSet::new(), ..self }];
        }
        outcomes
    }

    fn leader(&self) -> Option<Id> {
        self.leader
    }

    fn counted(&self) -> BTreeSet<Id> {
        let Some(list) = self.leader.and_then(|leader| self.running.get(&leader)) else {
            return BTreeSet::new();
        };
        &list.voters() & &self.without_observers(&self.serving)
    }

    fn is_running(&self, id: Id) -> bool {
        self.running.contains_key(&id)
    }

    fn reading(&self, id: Id, _: &Hosts) -> Result<Reading, NoReading> {
        if !self.serving.contains(&id) {
            return Err(NoReading::NoQuorum);
        }
        Ok(self.running[&id].reading(id, Kind::Zookeeper, self))
    }

    /// A list that the servers keep gets only new addresses.
    fn configure(&mut self, id: Id, group: &Group, hosts: &Hosts) -> bool {
        if group.awaits_admission(id) {
            return false;
        }
        match self
            .files
            .get_mut(&id)
            .filter(|file| file.version > 0 && file.lines.contains_key(&id))
        {
            Some(file) => {
                for (id, line) in
                    file.lines.iter_mut().filter(|(id, _)| group.holders.contains_key(id))
                {
                    line.1 = hosts[id].address;
                }
            }
            None => drop(self.files.insert(id, published(id, group, hosts))),
        }
        true
    }

    fn start(&mut self, id: Id, hosts: &Hosts) {
        if let Some(file) = self.files.get(&id).filter(|file| file.has_address_of(id, hosts)) {
            self.running.insert(id, file.clone());
        }
    }

    fn stop(&mut self, id: Id) {
        self.running.remove(&id);
        self.serving.remove(&id);
    }

    fn add_empty(&mut self, id: Id) {
        self.files.remove(&id);
    }

    /// Like ZooKeeper, this checks the version and the present voters, and nothing else.
    fn change_list(&mut self, new: &NewList, hosts: &Hosts) -> Option<()> {
        let (leader, id) = (self.leader?, new.edit.member());
        let mut list =
            Some(self.running[&leader].clone()).filter(|it| it.version == new.version)?;
        match new.edit {
            ListEdit::AddObserver(_) => {
                list.lines.insert(id, (Role::Observer, hosts[&id].address));
            }
            ListEdit::SetRole(_, role) => list.lines.get_mut(&id)?.0 = role,
            ListEdit::Move(_) => list.lines.get_mut(&id)?.1 = hosts[&id].address,
            ListEdit::Drop(_) => {
                list.lines.remove(&id)?;
            }
        }
        for id in &new.moved {
            list.lines.get_mut(id)?.1 = hosts[id].address;
        }
        if !list.has_majority_in(&self.counted()) {
            return None;
        }
        list.version += 1;
        self.files.insert(leader, list.clone());
        self.running.insert(leader, list);
        Some(())
    }

    /// Two sets of servers, with no server in common, that could each elect a leader if the
    /// network parted them and every host that still exists came back with its file.
    fn danger(&self, hosts: &Hosts) -> Option<String> {
        let lists = |id: Id| {
            let lists = self.files.get(&id).into_iter().chain(self.running.get(&id));
            lists.filter(move |list| !hosts[&id].is_destroyed && list.has_voter(id))
        };
        let mut camps = BTreeSet::new();
        for &leader in hosts.keys() {
            for own in lists(leader) {
                // A server that knows a newer list does not vote under an older one.
                let may_follow =
                    |list: &List| list.has_voter(leader) && list.version <= own.version;
                let voters = own.voters();
                let followers = voters.iter().copied().filter(|&id| lists(id).any(may_follow));
                camps.insert((leader, BTreeSet::from_iter(followers), voters.len() / 2 + 1));
            }
        }
        for (first, ours, we_need) in &camps {
            for (second, theirs, they_need) in camps.iter().filter(|(second, ..)| second > first) {
                let (ours, theirs) = (ours - &[*second].into(), theirs - &[*first].into());
                if ours.len() >= *we_need
                    && theirs.len() >= *they_need
                    && (&ours | &theirs).len() >= we_need + they_need
                {
                    return Some(format!("the quorums {ours:?} and {theirs:?} are disjoint"));
                }
            }
        }
        None
    }
}

/// The voters, and the member's own line.
fn published(id: Id, group: &Group, hosts: &Hosts) -> List {
    List::of(group.voters().unwrap().iter().copied().chain([id]), group, hosts)
}
