//! A model of etcd, with the behaviour that real servers showed.
//!
//! It has room for one learner, and adds none while a voter is down. It promotes any learner that
//! has once caught up, even a dead one. A member starts empty only right after it was added, and
//! the data of a removed member never starts again. In 3.4, a learner whose address is updated is
//! listed as a voter, although it is none.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::servers::{Hosts, List, Servers, leaders};
use crate::heal::{ListEdit, NewList, NoReading, Reading};
use crate::table::{Group, Id, Kind, Role};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Etcd {
    list: List,
    /// The listed members that have never started.
    unstarted: BTreeSet<Id>,
    /// The hosts that have data, and whether that is of a listed member.
    data: BTreeMap<Id, bool>,
    configured: BTreeSet<Id>,
    running: BTreeSet<Id>,
    leader: Option<Id>,
    has_false_voter: bool,
}

impl Etcd {
    fn remove(&mut self, id: Id) -> Option<()> {
        let mut list = self.list.clone();
        list.lines.remove(&id)?;
        if !list.has_majority_in(&self.running) {
            return None;
        }
        self.list = list;
        self.data.entry(id).and_modify(|is_listed| *is_listed = false);
        self.unstarted.remove(&id);
        self.stop(id);
        Some(())
    }
}

impl Servers for Etcd {
    fn founded(group: &Group, hosts: &Hosts) -> Self {
        let voters = group.voters().unwrap().clone();
        Self {
            list: List { version: 1, ..List::of(voters.clone(), group, hosts) },
            unstarted: BTreeSet::new(),
            data: voters.iter().map(|&id| (id, true)).collect(),
            configured: voters.clone(),
            running: voters,
            leader: None,
            has_false_voter: false,
        }
    }

    fn elections(self, _: &Hosts) -> Vec<Self> {
        let leaders = leaders(&self.list, &self.running, self.leader).into_iter();
        leaders.map(|leader| Self { leader, ..self.clone() }).collect()
    }

    fn leader(&self) -> Option<Id> {
        self.leader
    }

    fn counted(&self) -> BTreeSet<Id> {
        &self.list.voters() & &self.running
    }

    fn is_running(&self, id: Id) -> bool {
        self.running.contains(&id)
    }

    fn reading(&self, id: Id, _: &Hosts) -> Result<Reading, NoReading> {
        self.leader.ok_or(NoReading::NoQuorum)?;
        Ok(self.list.reading(id, Kind::Etcd, self))
    }

    fn configure(&mut self, id: Id, group: &Group, _: &Hosts) -> bool {
        if group.holders[&id].dismissed && !self.is_running(id) {
            self.data.remove(&id);
        }
        if !group.awaits_admission(id) {
            self.configured.insert(id);
        }
        true
    }

    fn start(&mut self, id: Id, hosts: &Hosts) {
        let may_join = self.configured.contains(&id)
            && self.leader.is_some()
            && self.list.has_address_of(id, hosts);
        if may_join && !self.data.contains_key(&id) && self.unstarted.remove(&id) {
            self.data.insert(id, true);
        }
        if self.data.get(&id) == Some(&true) {
            self.running.insert(id);
        }
    }

    fn stop(&mut self, id: Id) {
        self.running.remove(&id);
    }

    fn add_empty(&mut self, id: Id) {
        self.data.remove(&id);
        self.configured.remove(&id);
    }

    fn change_list(&mut self, new: &NewList, hosts: &Hosts) -> Option<()> {
        let id = Some(new.edit.member()).filter(|_| new.version == self.list.version)?;
        match new.edit {
            ListEdit::AddObserver(_) => {
                let voters = self.list.voters();
                if voters.len() < self.list.lines.len() || !voters.is_subset(&self.running) {
                    return None;
                }
                self.list.lines.insert(id, (Role::Observer, hosts[&id].address));
                self.unstarted.insert(id);
            }
            ListEdit::SetRole(_, Role::Voter) if self.unstarted.contains(&id) => return None,
            ListEdit::SetRole(_, Role::Voter) => self.list.lines.get_mut(&id)?.0 = Role::Voter,
            ListEdit::SetRole(_, Role::Observer) | ListEdit::Drop(_) => self.remove(id)?,
            ListEdit::Move(_) => {
                self.list.lines.get_mut(&id)?.1 = hosts[&id].address;
                self.has_false_voter |= !self.list.has_voter(id);
            }
        }
        // As in the driver, the version says only whether two lists are equal.
        self.list.version = BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.list.lines);
        Some(())
    }

    fn danger(&self, _: &Hosts) -> Option<String> {
        self.has_false_voter.then(|| "a learner is listed as a voter".to_owned())
    }
}
