//! The table, the servers and a healer, with everything that can happen to them.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;

use super::ensemble::{Ensemble, Host, List};
use crate::heal::{
    Abilities, Action, Readings, Record, Run, Survey, Task, TaskResult, next_action,
};
use crate::table::testbed::{Testbed, minion};
use crate::table::{
    self, Change, Claim, Draft, Gone, Group, Id, Kind, Membership, Settings, StepAction, When,
};

/// All marks get this date, and every look comes after `dead_after`.
const WHEN: When = When { revision: 100, time: Timestamp::UNIX_EPOCH };

#[derive(Clone, Debug)]
pub struct World {
    pub group: Rc<Group>,
    pub servers: Ensemble,
    run: Run,
    has_waited: bool,
    /// What a second healer has decided on, and will do at some later time.
    delayed: Option<(Action, Rc<Group>)>,
    /// A member that the next look shows as it was before its last disturbance.
    stale: Option<(Id, Box<Ensemble>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disturbance {
    /// The host dies, with its data.
    Die(Id),
    /// The same, but the next look still shows it as it was.
    DieUnnoticed(Id),
    /// The server ends, and its host stays.
    Crash(Id),
    /// The host comes back, and starts its server with whatever file it has.
    Return(Id),
    /// The host is destroyed, and the inventory says so.
    Terminate(Id),
    CutOff(Id),
    /// Someone runs a highstate and restarts the server.
    Restart(Id),
    KillHealer,
    /// The healer stalls just before its next action, and another one begins.
    DoubleHealer,
}

/// What a move of the healer came to.
pub struct Move {
    pub action: Action,
    pub worlds: Vec<World>,
}

fn new_run() -> Run {
    Run::new(Abilities::ALL, Duration::from_secs(180), None)
}

impl World {
    /// A settled ensemble of `voters` and `spares` that all serve, once for each possible leader.
    pub fn healthy(membership: Membership, voters: u8, spares: u8) -> Vec<Self> {
        let mut bed = Testbed::new(Settings {
            kind: Some(Kind::Zookeeper),
            voters: voters.try_into().ok(),
            membership: Some(membership),
            ..Settings::default()
        });
        let ids = 1..=Id::from(voters + spares);
        for id in ids.clone() {
            let claim = Claim::new(minion(id)).address(format!("host{id}").parse().unwrap());
            bed.run(|draft| draft.assign(&claim).and_then(|id| draft.admit(id))).unwrap();
        }
        bed.run(Draft::settle).unwrap();
        let is_dynamic = membership == Membership::Dynamic;
        let voters = bed.group.voters().unwrap().clone();
        let all =
            List { version: 1, observers: &ids.clone().collect::<BTreeSet<_>>() - &voters, voters };
        let host = |id| {
            let list = if is_dynamic { all.clone() } else { published_list(&bed.group, id) };
            (
                id,
                Host {
                    is_up: true,
                    file: Some(list.clone()),
                    running: Some(list),
                    ..Host::default()
                },
            )
        };
        let servers = Ensemble { is_dynamic, hosts: ids.map(host).collect(), leader: None };
        Self {
            group: bed.group.into(),
            servers,
            run: new_run(),
            has_waited: false,
            delayed: None,
            stale: None,
        }
        .at_rest()
    }

    pub fn wanting(mut self, voters: u8) -> Self {
        Rc::make_mut(&mut self.group).settings.voters = voters.try_into().ok();
        self
    }

    pub fn in_zones(mut self, zones: &str) -> Self {
        for (holder, zone) in Rc::make_mut(&mut self.group).holders.values_mut().zip(zones.chars())
        {
            holder.zone = zone.to_string().parse().ok();
        }
        self
    }

    fn at_rest(self) -> Vec<Self> {
        let outcomes = self.servers.clone().elections().into_iter();
        outcomes.map(|servers| Self { servers, ..self.clone() }).collect()
    }

    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let hash_group = |group: &Group, hasher: &mut DefaultHasher| {
            (group.voters(), group.pending_step()).hash(hasher);
            for (id, holder) in &group.holders {
                (id, holder.is_gone(), holder.down_since, holder.admitted).hash(hasher);
            }
        };
        hash_group(&self.group, &mut hasher);
        if let Some((action, seen)) = &self.delayed {
            format!("{action:?}").hash(&mut hasher);
            hash_group(seen, &mut hasher);
        }
        (&self.servers, &self.run, self.has_waited, &self.stale).hash(&mut hasher);
        hasher.finish()
    }

    pub fn disturbances(&self) -> Vec<Disturbance> {
        use Disturbance::*;
        let mut all = vec![KillHealer];
        if self.delayed.is_none() {
            all.push(DoubleHealer);
        }
        for (&id, host) in self.servers.hosts.iter().filter(|(_, host)| !host.is_destroyed) {
            all.push(Terminate(id));
            if host.is_reachable() {
                all.extend([Die(id), DieUnnoticed(id), Crash(id), CutOff(id), Restart(id)]);
            } else {
                all.push(Return(id));
            }
        }
        all
    }

    pub fn disturbed(&self, disturbance: Disturbance) -> Vec<Self> {
        let mut world = self.clone();
        match disturbance {
            Disturbance::Die(id) => world.kill_host(id),
            Disturbance::DieUnnoticed(id) => {
                world.stale = Some((id, self.servers.clone().into()));
                world.kill_host(id);
            }
            Disturbance::Crash(id) => world.servers.stop(id),
            Disturbance::Return(id) => {
                let was_up = std::mem::replace(&mut world.servers.host(id).is_up, true);
                world.servers.host(id).is_cut_off = false;
                if !was_up {
                    world.servers.restart(id);
                }
            }
            Disturbance::Terminate(id) => {
                world.kill_host(id);
                world.servers.host(id).is_destroyed = true;
                world.note_termination(id);
            }
            Disturbance::CutOff(id) => world.servers.host(id).is_cut_off = true,
            Disturbance::Restart(id) => {
                world.configure(id);
                world.servers.restart(id);
            }
            Disturbance::KillHealer => (world.run, world.has_waited) = (new_run(), false),
            Disturbance::DoubleHealer => {
                world.delayed = Some((world.decide(), self.group.clone()));
                (world.run, world.has_waited) = (new_run(), false);
            }
        }
        world.at_rest()
    }

    fn kill_host(&mut self, id: Id) {
        self.servers.stop(id);
        self.servers.host(id).is_up = false;
    }

    fn note_termination(&mut self, id: Id) {
        let change = Change::Gone { minion: minion(id), id, how: Gone::Terminated, as_of: None };
        self.change_table(|draft| {
            if draft.group().may_vote(id) && draft.group().holders.contains_key(&id) {
                draft.record(change)
            } else {
                draft.release(&minion(id), &table::Fence::default()).map(drop)
            }
        });
    }

    fn change_table(&mut self, rule: impl FnOnce(&mut Draft) -> crate::Result<()>) {
        let mut draft = Draft::new((*self.group).clone(), WHEN);
        rule(&mut draft).unwrap();
        self.group = draft.finish().unwrap().0.into();
    }

    /// A refusal ends a run just as giving up does.
    fn decide(&mut self) -> Action {
        let stale = self.stale.take();
        let reading = |&id: &Id| match &stale {
            Some((late, earlier)) if *late == id => (id, earlier.reading(id)),
            _ => (id, self.servers.reading(id)),
        };
        let survey =
            Survey::new(&self.group, &Readings::from_iter(self.group.holders.keys().map(reading)));
        // Waiting lasts as long as any rule asks for, and everything else takes no time.
        let passed =
            if std::mem::take(&mut self.has_waited) { Duration::MAX } else { Duration::ZERO };
        self.run.observe(&self.group, &survey, passed);
        let now = table::Duration::days(1).after(WHEN.time);
        next_action(&self.group, &survey, &self.run, now)
            .unwrap_or_else(|refusal| Action::GiveUp(refusal.to_string()))
    }

    pub fn has_stale_reading(&self) -> bool {
        self.stale.is_some()
    }

    pub fn healer_moves(&self) -> Move {
        let mut world = self.clone();
        let action = world.decide();
        match &action {
            Action::Wait => world.has_waited = true,
            Action::Finish | Action::GiveUp(_) => world.run = new_run(),
            Action::GiveUpOn(id, reason) => world.run.give_up_on(*id, reason.clone()),
            Action::InTable(record) => {
                world.change_table(|draft| record.write(draft));
                world.run.note_record();
            }
            Action::OnServers(list) => {
                let result = world.servers.reconfigure(list);
                world.run.note_list(result);
            }
            Action::OnHosts(task) => {
                let result = world.carry_out(task);
                world.run.note_task(task, &result);
            }
        }
        Move { action, worlds: world.at_rest() }
    }

    /// The healer that stalled does what it had decided on. Only the table can tell that it is late.
    pub fn delayed_move(&self) -> Option<Move> {
        let mut world = self.clone();
        let (action, seen) = world.delayed.take()?;
        match &action {
            Action::InTable(record) if seen == world.group => {
                world.change_table(|draft| record.write(draft))
            }
            Action::OnServers(list) => drop(world.servers.reconfigure(list)),
            Action::OnHosts(task) => drop(world.carry_out(task)),
            _ => {}
        }
        Some(Move { action, worlds: world.at_rest() })
    }

    fn carry_out(&mut self, task: &Task) -> TaskResult {
        let members = task.members().to_vec();
        let (mut done, failed): (Vec<_>, Vec<_>) =
            members.into_iter().partition(|id| self.servers.hosts[id].is_reachable());
        if matches!(task, Task::Start(_) | Task::Restart(_)) {
            done.iter().for_each(|&id| self.configure(id));
        }
        if matches!(task, Task::Restart(_)) && !failed.is_empty() {
            done.clear();
        }
        for &id in &done {
            match task {
                Task::Start(_) if self.servers.hosts[&id].running.is_none() => {
                    self.servers.restart(id)
                }
                Task::Restart(_) | Task::MoveLead(_) => self.servers.restart(id),
                Task::StopRemoved(_) => self.servers.stop(id),
                _ => {}
            }
        }
        TaskResult {
            done,
            failures: BTreeMap::from_iter(failed.into_iter().map(|id| (id, String::new()))),
        }
    }

    /// What the formula does. It never touches a list that the servers keep.
    fn configure(&mut self, id: Id) {
        if !self.servers.is_dynamic && self.group.holders.contains_key(&id) {
            self.servers.host(id).file = Some(published_list(&self.group, id));
        }
    }

    /// A voter whose vote the action takes although the leader counts it.
    pub fn wrongly_called_dead(&self, action: &Action) -> Option<Id> {
        let id = match action {
            Action::InTable(Record::Down(id)) => *id,
            Action::InTable(Record::Step(step)) if step.action == StepAction::Demote => {
                let is_surplus = self.group.voters()?.len() > self.group.wanted_voters().ok()?;
                Some(step.id).filter(|_| !is_surplus)?
            }
            _ => return None,
        };
        self.servers.supporters(self.servers.leader?).contains(&id).then_some(id)
    }
}

fn published_list(group: &Group, id: Id) -> List {
    let voters = group.voters().unwrap().clone();
    List { version: 0, observers: &BTreeSet::from([id]) - &voters, voters }
}
