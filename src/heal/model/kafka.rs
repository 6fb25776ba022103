//! A model of a dynamic KRaft quorum.
//!
//! A controller that is no voter observes, without being on any list. Each tells the leader its own
//! address. Only a caught-up observer is added, but any voter is removed, even if the rest are then
//! no majority. All that the healer learns comes from the leader, through Kafka's tool.

use std::collections::BTreeSet;

use super::servers::{Hosts, List, Servers, leaders};
use crate::heal::{ListEdit, NewList, NoReading, Reading};
use crate::table::{Group, Id, Kind, Role};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kafka {
    voters: List,
    formatted: BTreeSet<Id>,
    running: BTreeSet<Id>,
    leader: Option<Id>,
}

impl Servers for Kafka {
    fn founded(group: &Group, hosts: &Hosts) -> Self {
        let voters = List { version: 1, ..List::of(group.voters().unwrap().clone(), group, hosts) };
        let all = BTreeSet::from_iter(hosts.keys().copied());
        Self { voters, formatted: all.clone(), running: all, leader: None }
    }

    fn elections(self, _: &Hosts) -> Vec<Self> {
        let leaders = leaders(&self.voters, &self.running, self.leader).into_iter();
        leaders.map(|leader| Self { leader, ..self.clone() }).collect()
    }

    fn leader(&self) -> Option<Id> {
        self.leader
    }

    fn counted(&self) -> BTreeSet<Id> {
        &self.voters.voters() & &self.running
    }

    fn is_running(&self, id: Id) -> bool {
        self.running.contains(&id)
    }

    fn reading(&self, id: Id, hosts: &Hosts) -> Result<Reading, NoReading> {
        self.leader.ok_or(NoReading::ToolFailed(String::new()))?;
        let role = |id| if self.voters.has_voter(id) { Role::Voter } else { Role::Observer };
        let seen = &self.voters.voters() | &self.running;
        let lines = seen.into_iter().map(|id| (id, (role(id), hosts[&id].address))).collect();
        Ok(List { lines, ..self.voters }.reading(id, Kind::Kafka, self))
    }

    fn configure(&mut self, id: Id, _: &Group, _: &Hosts) -> bool {
        self.formatted.insert(id);
        true
    }

    fn start(&mut self, id: Id, _: &Hosts) {
        self.running.extend(self.formatted.get(&id));
    }

    fn stop(&mut self, id: Id) {
        self.running.remove(&id);
    }

    fn add_empty(&mut self, id: Id) {
        self.formatted.remove(&id);
    }

    fn change_list(&mut self, new: &NewList, _: &Hosts) -> Option<()> {
        let id = Some(new.edit.member()).filter(|_| new.version == self.voters.version)?;
        match new.edit {
            ListEdit::SetRole(_, Role::Voter) => {
                self.voters.lines.insert(*self.running.get(&id)?, (Role::Voter, 0));
            }
            ListEdit::SetRole(_, Role::Observer) | ListEdit::Drop(_) => {
                self.voters.lines.remove(&id)?;
            }
            ListEdit::AddObserver(_) | ListEdit::Move(_) => return Some(()),
        }
        self.voters.version += 1;
        Some(())
    }
}
