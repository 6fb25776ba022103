//! Disks that move, are wiped, are mounted late and are cloned, in groups that record no instances
//! by themselves. The inventories here are true, so the promises hold with few limits.

use std::collections::BTreeMap;

use super::fleet::{Cloud, Fleet, Naming, Serial};
use super::site::Policy;
use crate::error::Result;
use crate::reconcile::{Options, run_passes};
use crate::table::testbed::{Testbed, minion};
use crate::table::{
    self, Answer, Claim, Digest, Draft, Enroll, Holder, Id, Left, Minion, Named, OwnRequest, Range,
    Reuse, Revision, Settings,
};

/// How a site's machines ask for their IDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Formula,
    /// Salt without the formula shows a key and no disk.
    OwnTemplate,
    AssignWrite,
}

#[derive(Clone, Copy, Debug)]
struct Disk {
    /// A clone has the same one.
    stamp: usize,
    id: Option<Id>,
}

/// Who was last told an ID.
#[derive(Clone, Copy, Debug)]
struct Told {
    host: Serial,
    stamp: usize,
    generation: Revision,
}

pub struct World {
    pub happened: BTreeMap<&'static str, usize>,
    log: Vec<String>,
    name: String,
    way: Way,
    policy: Policy,
    random: fastrand::Rng,
    testbed: Testbed,
    fleet: Fleet,
    /// By host.
    disks: Vec<Disk>,
    keys: Vec<usize>,
    /// The rebuilt hosts that have taken over the address of an earlier one.
    addresses: BTreeMap<Serial, Serial>,
    /// The disks that have outlived their hosts.
    detached: Vec<Disk>,
    told: BTreeMap<Id, Told>,
    last_number: usize,
}

impl World {
    pub fn new(way: Way, policy: Policy, cloud: Cloud, seed: u64) -> Self {
        let settings = Settings {
            range: Some(Range::up_to(1000)),
            target: Some("m*".to_owned()),
            enroll: Some(Enroll::Pillar),
            reuse: (policy == Policy::NeverReuse).then_some(Reuse::Never),
            voters: (policy == Policy::Ensemble).then(|| 3.try_into().unwrap()),
            ..Settings::default()
        };
        let (happened, log, disks, keys, addresses, detached, told) = Default::default();
        Self {
            happened,
            log,
            name: format!("seed {seed}, {way:?}, {policy:?}, {cloud:?}"),
            way,
            policy,
            random: fastrand::Rng::with_seed(seed),
            testbed: Testbed::new(settings),
            fleet: Fleet::new("prod", cloud, Naming::Tag),
            disks,
            keys,
            addresses,
            detached,
            told,
            last_number: 0,
        }
    }

    pub fn step(&mut self) {
        self.testbed.wait(self.random.u64(1..5));
        let living = Vec::from_iter(self.fleet.living().map(|host| host.serial));
        let Some(host) = self.random.choice(living.clone()) else { return self.boot() };
        // Without a disk to show, a wipe and a new key are beyond what can be told apart.
        let shows_disks = self.way != Way::OwnTemplate;
        match self.random.u32(..100) {
            0..16 if living.len() < 6 => self.boot(),
            16..24 if living.len() > 3 => self.terminate(host),
            24..26 if shows_disks => self.wipe(host),
            26..28 if shows_disks => self.mount_late(host),
            28..32 if shows_disks => {
                self.keys[host] = self.next_number();
                self.note("new key", format!("host {host}"));
            }
            32..36 => self.rebuild(host),
            36..58 => self.ask(host),
            58..62 => self.ask_by_name(host),
            62..80 => self.reconcile(),
            _ => self.move_the_roster_on(),
        }
    }

    fn next_number(&mut self) -> usize {
        self.last_number += 1;
        self.last_number
    }

    fn empty_disk(&mut self) -> Disk {
        Disk { stamp: self.next_number(), id: None }
    }

    fn note(&mut self, what: &'static str, detail: String) {
        *self.happened.entry(what).or_default() += 1;
        self.log.push(format!("{what}: {detail}"));
    }

    fn require(&self, holds: bool, fault: &str) {
        let last = &self.log[self.log.len().saturating_sub(150)..];
        assert!(holds, "{}\n{}: {fault}", last.join("\n"), self.name);
    }

    fn boot(&mut self) {
        // Limit: a namesake is taken for a listed machine that has ended before it ever asked.
        let has_not_asked = |holder: &Holder| holder.proof.stamp.or(holder.proof.key).is_none();
        let is_unused = |name: &_| {
            let holder = self.testbed.group.find(name).map(|(_, holder)| holder);
            self.fleet.living().all(|host| host.name != *name)
                && !holder
                    .is_some_and(|holder| holder.instance().is_some() && has_not_asked(holder))
        };
        let Some(name) = self.random.choice(Vec::from_iter((0..8).map(minion).filter(is_unused)))
        else {
            return;
        };
        let running = self.fleet.living().filter(|host| host.told.is_some());
        let original = self.random.choice(Vec::from_iter(running.map(|host| host.serial)));
        let (what, disk) = match (self.random.u32(..10), original) {
            _ if self.way == Way::OwnTemplate => ("empty disk", self.empty_disk()),
            (0, Some(original)) => ("cloned disk", self.disks[original]),
            (1..7, _) if !self.detached.is_empty() => {
                let which = self.random.usize(..self.detached.len());
                ("moved disk", self.detached.swap_remove(which))
            }
            _ => ("empty disk", self.empty_disk()),
        };
        self.boot_as(name, disk, what);
    }

    fn boot_as(&mut self, name: Minion, disk: Disk, what: &'static str) -> Serial {
        let (serial, key) = (self.fleet.boot(name.clone()), self.next_number());
        self.disks.push(disk);
        self.keys.push(key);
        self.note(what, format!("host {serial} boots as {name} with {disk:?}"));
        serial
    }

    /// A running host is replaced under its name, and the new one asks before any pass.
    fn rebuild(&mut self, host: Serial) {
        if self.fleet.hosts[host].told.is_none() {
            return;
        }
        self.terminate(host);
        let keeps_disk = self.way != Way::OwnTemplate && self.random.bool();
        let disk = self.detached.pop_if(|_| keeps_disk).unwrap_or_else(|| self.empty_disk());
        let new = self.boot_as(self.fleet.hosts[host].name.clone(), disk, "rebuilt");
        if self.policy == Policy::Plain && self.random.bool() {
            self.addresses.insert(new, *self.addresses.get(&host).unwrap_or(&host));
        }
        self.ask(new);
    }

    fn terminate(&mut self, host: Serial) {
        (self.fleet.hosts[host].died_at, self.fleet.hosts[host].told) =
            (Some(self.testbed.now), None);
        self.fleet.keys.retain(|_, sender| *sender != host);
        self.detached.push(self.disks[host]);
        self.note("terminated", format!("host {host}"));
    }

    fn wipe(&mut self, host: Serial) {
        (self.disks[host], self.fleet.hosts[host].told) = (self.empty_disk(), None);
        self.note("wiped", format!("host {host}"));
    }

    fn mount_late(&mut self, host: Serial) {
        let disk = self.disks[host];
        self.wipe(host);
        self.ask(host);
        (self.disks[host], self.fleet.hosts[host].told) = (disk, None);
        self.note("mounted late", format!("host {host}"));
        self.ask(host);
    }

    fn reconcile(&mut self) {
        let date = self.testbed.now;
        let inventory = self.fleet.true_sources(date).inventory();
        let options = Options { named: true, force: true, ..Options::default() };
        self.testbed.run(|draft| run_passes(vec![draft], &inventory, &options)).unwrap();
        self.note("pass", format!("{:?}", self.testbed.last_events()));
    }

    /// As the healer does it: only a server that runs gets a vote.
    fn move_the_roster_on(&mut self) {
        let group = &self.testbed.group;
        let Some(roster) = &group.roster else { return };
        let running = Vec::from_iter(self.fleet.living().filter_map(|host| host.told));
        let spare =
            running.into_iter().find(|&id| group.holders.contains_key(&id) && group.could_vote(id));
        let spare = spare.map(|id| Named::Promote(group.holders[&id].minion.clone()));
        let has_gone = roster.voters.iter().any(|&id| group.is_due_for_removal(id));
        let done = if !roster.is_settled() {
            self.testbed.run(Draft::settle)
        } else if has_gone || (roster.voters.len() < 3 && spare.is_some()) {
            let named = spare.filter(|_| !has_gone);
            self.testbed.run(|draft| draft.step(named.as_ref()).map(drop))
        } else {
            return;
        };
        if done.is_ok() {
            self.note("step", format!("{:?}", self.testbed.last_events()));
        }
    }

    /// Whoever only has a marked voter's name is refused.
    fn ask_by_name(&mut self, host: Serial) {
        let (name, group) = (self.fleet.hosts[host].name.clone(), &self.testbed.group);
        if group.find(&name).is_some_and(|(id, holder)| group.may_vote(id) && holder.is_marked()) {
            let answer = self.testbed.run(|draft| draft.assign(&Claim::new(name)));
            self.require(answer.is_err(), "a name was enough for a marked voter");
        }
    }

    /// Every request that a host makes for its ID, each in a commit of its own.
    fn request(&mut self, serial: Serial) -> Option<Id> {
        let host = self.fleet.hosts[*self.addresses.get(&serial).unwrap_or(&serial)].clone();
        let own = self.disks[serial];
        let disk =
            table::Disk { stamp: format!("{:032x}", own.stamp).parse().unwrap(), id: own.id };
        let told = |answer: Result<Option<Answer>, _>| answer.ok()??.id().ok();
        if self.way == Way::AssignWrite {
            let claim = Claim::new(host.name.clone()).address(host.address()).with_disk(Some(disk));
            return told(self.testbed.run(|draft| draft.answer(&claim).map(Some)));
        }
        let key = Some(Digest::of_key(&self.keys[serial].to_string()));
        let mut request = OwnRequest { facts: host.facts(), key, disk: None };
        let id = told(self.testbed.run(|draft| draft.answer_minion(&host.name, &request)));
        if self.way == Way::OwnTemplate {
            return id;
        }
        request.disk = Some((self.testbed.group.name.clone(), disk));
        told(self.testbed.run(|draft| draft.answer_minion(&host.name, &request)))
    }

    fn ask(&mut self, serial: Serial) {
        let (disk, due, before) =
            (self.disks[serial], self.id_due_to(serial), self.testbed.group.clone());
        let answer = self.request(serial);
        let host_name = self.fleet.hosts[serial].name.clone();
        let detail = format!(
            "host {serial}, {host_name}, with {disk:?} gets {answer:?}: {:?}",
            self.testbed.last_events()
        );
        self.note(if answer.is_some() { "told" } else { "refused" }, detail);
        self.require(due.is_none() || answer == due, &format!("host {serial} is due {due:?}"));
        let group = self.testbed.group.clone();
        let Some(id) = answer else {
            let own = group.find(&host_name).filter(|&(id, _)| group.may_vote(id));
            let last = own.and_then(|(id, _)| self.told.get(&id));
            let has_lost_data = last.is_some_and(|last| last.stamp != disk.stamp);
            let is_marked = own.is_some_and(|(_, holder)| holder.is_marked());
            return self
                .require(is_marked || !has_lost_data, "a voter without its data is not marked");
        };

        let twin = self.fleet.living().find(|host| host.told == Some(id) && host.serial != serial);
        // Limit: a namesake with the same disk and address leaves no trace, so it can lose in a swap.
        let is_swap = before.find(&host_name).is_some_and(|(_, own)| is_namesake(own));
        let unseen = twin.filter(|twin| is_swap && self.addresses.contains_key(&twin.serial));
        let fault = format!("{twin:?} and host {serial} both run with ID {id}");
        self.require(twin.is_none() || unseen.is_some(), &fault);
        if let Some(unseen) = unseen.map(|host| host.serial) {
            self.terminate(unseen);
        }
        let new =
            Told { host: serial, stamp: disk.stamp, generation: group.holders[&id].generation };
        if let Some(last) = self.told.insert(id, new) {
            let is_tied = before.may_vote(id) || self.policy == Policy::NeverReuse;
            let is_same_tenure =
                before.holders.get(&id).is_some_and(|it| it.generation == last.generation);
            let was_removed =
                before.freed.get(&id).is_some_and(|it| it.cools_until > Some(self.testbed.now));
            let stays =
                (is_tied && (is_same_tenure || self.policy == Policy::NeverReuse)) || was_removed;
            self.require(
                !stays || last.stamp == disk.stamp,
                &format!("ID {id} went to another disk"),
            );
            if last.stamp == disk.stamp && last.host != serial {
                self.note(
                    if before.may_vote(id) { "vote moved" } else { "ID moved" },
                    id.to_string(),
                );
            }
        }
        // A voter that was removed for having the wrong disk joins with that disk as a newcomer.
        let was_emptied =
            |own| before.freed.get(&own).is_some_and(|it| it.former.left == Left::Emptied);
        let is_shifted = self.way != Way::OwnTemplate
            && disk.id.is_some_and(|own| own != id && !was_emptied(own));
        self.require(!is_shifted, "data was given another ID");
        (self.disks[serial].id, self.fleet.hosts[serial].told) = (Some(id), Some(id));
    }

    /// The ID that a host must be told now, because its disk is the last one that had it.
    fn id_due_to(&self, serial: Serial) -> Option<Id> {
        let (group, disk) = (&self.testbed.group, self.disks[serial]);
        let (id, last) = self.told.get_key_value(&disk.id?)?;
        let name = &self.fleet.hosts[serial].name;
        let (id, own) = (*id, group.find(name));
        let has_other_vote = own.is_some_and(|(own, _)| own != id && group.may_vote(own));
        let is_due = match group.holders.get(&id) {
            Some(holder) if holder.generation == last.generation => {
                // If a listing cannot tell a voter from its namesake, it takes both key and disk,
                // or the disk and the grace.
                let is_ambiguous = holder.instance().is_none() && holder.standing.has_namesake();
                let shows_enough = match self.way {
                    Way::Formula => true,
                    Way::AssignWrite => group.is_over(id, self.testbed.now),
                    Way::OwnTemplate => false,
                };
                (last.host == serial && (!is_ambiguous || shows_enough))
                    || holder.is_terminated()
                    || (holder.is_gone() && !holder.is_emptied())
            }
            // Someone who has never been told it holds it, unless that is a namesake.
            Some(holder) => {
                let is_fresh = self.testbed.now < group.settings.grace().after(holder.assigned_at);
                !group.may_vote(id)
                    && is_fresh
                    && !is_namesake(holder)
                    && holder.proof.stamp.is_none()
            }
            None => group.pending_step().is_none(),
        };
        let is_in_step =
            own.is_none() && group.pending_step().is_some_and(|step| step.minion == *name);
        (is_due && last.stamp == disk.stamp && !has_other_vote && !is_in_step).then_some(id)
    }

    pub fn assert_replays(&self) {
        self.testbed.assert_replays();
    }
}

/// Whether a pass has put it in the place of a holder with its name, and it has shown no disk yet.
fn is_namesake(holder: &Holder) -> bool {
    holder.awaited.as_ref().is_some_and(|last| last.minion == holder.minion)
}
