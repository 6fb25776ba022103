//! The promises and their limits, as `docs/reference/safety.md` states them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::fleet::{Cloud, Fleet, Serial, Sources};
use super::site::{GRACE, Site};
use crate::reconcile::{Origin, Plan, State, Verdict};
use crate::table::{Group, Holder, Id, Instance, Minion, Revision};

pub struct Referee {
    pub happened: BTreeMap<&'static str, usize>,
    pub(super) site: Site,
    seed: u64,
    log: Vec<String>,
    pub(super) notes: Notes,
}

#[derive(Default)]
pub struct Notes {
    pub owners: BTreeMap<Id, Owner>,
    /// The holders whose machines an inventory has shown to be dead.
    pub known_dead: BTreeSet<(Id, Serial)>,
    /// The live hosts that inventories have lacked, with the dates of those.
    pub missed: BTreeMap<Serial, BTreeSet<Timestamp>>,
    /// The live hosts under whose names Salt's cache has shown a predecessor.
    pub displaced: BTreeSet<Serial>,
    /// The hosts whose records rest on a name that may have been another machine's.
    pub mistakable: BTreeSet<Serial>,
    /// The names that were released on a listing's word, and whose keys have been listed ever since.
    pub lingering: BTreeSet<Minion>,
    /// The date of the inventory that marked each holder.
    pub marked_on: BTreeMap<Id, Timestamp>,
    pub is_fooled: bool,
}

/// The host that an ID was last told to.
pub struct Owner {
    pub serial: Serial,
    pub generation: Revision,
    /// What the table had on record, which during a hold may be nothing.
    pub instance: Option<Instance>,
    /// Until when the ID must reach no second machine: a vote, or any ID under `reuse: never`.
    pub tied_until: Option<Timestamp>,
}

impl Owner {
    pub fn is(&self, holder: &Holder) -> bool {
        holder.generation == self.generation
            || (self.instance.is_some() && holder.proof.instance == self.instance)
    }

    pub fn new(serial: Serial, holder: &Holder) -> Self {
        let (generation, instance) = (holder.generation, holder.proof.instance.clone());
        Self { serial, generation, instance, tied_until: None }
    }
}

impl Referee {
    pub fn new(site: Site, seed: u64) -> Self {
        Self { happened: BTreeMap::new(), site, seed, log: Vec::new(), notes: Notes::default() }
    }

    pub fn count(&mut self, what: &'static str) {
        *self.happened.entry(what).or_default() += 1;
    }

    pub fn log(&mut self, line: String) {
        self.log.push(line);
    }

    pub fn require(&self, holds: bool, fault: &str) {
        let last = &self.log[self.log.len().saturating_sub(300)..];
        assert!(holds, "{}\nseed {}, {:?}: {fault}", last.join("\n"), self.seed, self.site);
    }

    /// A restored table has forgotten who held its IDs before.
    pub fn start_over(&mut self, fleet: &Fleet, group: &Group) {
        let told = fleet.living().filter_map(|host| {
            let id = host.told?;
            Some((id, Owner::new(host.serial, &group.holders[&id])))
        });
        self.notes = Notes { owners: told.collect(), ..Notes::default() };
        self.note_ties(group);
    }

    pub fn after_telling(
        &mut self,
        fleet: &mut Fleet,
        serial: Serial,
        id: Id,
        before: &Group,
        after: &Group,
    ) {
        self.count("told");
        let twin = fleet.living().find(|host| host.told == Some(id) && host.serial != serial);
        self.require(twin.is_none(), &format!("{twin:?} and host {serial} both run with ID {id}"));

        let (host, holder) = (&fleet.hosts[serial], &after.holders[&id]);
        let owner = self.notes.owners.insert(id, Owner::new(serial, holder));
        let owner = owner.filter(|owner| owner.tied_until > Some(holder.assigned_at));
        if let Some(Owner { serial: owner, instance, .. }) =
            owner.filter(|owner| owner.serial != serial)
        {
            // Limit: there are no instances to compare, and nothing has shown the owner's end.
            let is_compared = self.site.shows_instances && instance.is_some();
            let is_unproven = !is_compared && !self.notes.known_dead.contains(&(id, owner));
            let fault = format!("ID {id} passed from host {owner} to host {serial}");
            self.require(is_unproven, &fault);
            self.count("limit: an unnoticed namesake inherits");
        }
        if host.told != Some(id) {
            // Limit: the group remembers only the last machine that held an ID under the name.
            let mut earlier = fleet.hosts[..serial].iter().filter(|other| other.name == host.name);
            let remembered =
                before.retirement(&host.name).and_then(|old| old.proof.instance.as_ref());
            if earlier.next_back().is_some_and(|last| Some(&last.instance) != remembered) {
                self.notes.mistakable.insert(serial);
            }
        }
        if holder.proof.instance.as_ref() == Some(&host.instance) {
            self.notes.mistakable.remove(&serial);
        } else if holder.proof.instance.is_some() {
            self.notes.mistakable.insert(serial);
        }
        if self.site.shows_instances || (self.site.cloud == Cloud::None && !after.may_vote(id)) {
            self.notes.missed.remove(&serial);
        }
        self.notes.lingering.remove(&host.name);
        fleet.hosts[serial].told = Some(id);
        self.note_ties(after);
    }

    pub fn after_operator(&mut self, fleet: &mut Fleet, before: &Group, after: &Group) {
        // A step removes a voter that inventories have lacked, so the same limits apply.
        self.check_losses(fleet, None, before, after);
        self.note_ties(after);
    }

    pub fn after_pass(
        &mut self,
        fleet: &mut Fleet,
        sources: &Sources,
        plan: &Plan,
        before: &Group,
        after: &Group,
    ) {
        let entries = sources.entries.iter().map(|entry| {
            let instance =
                entry.instance.as_ref().map_or(String::new(), |instance| format!("@{instance}"));
            format!("{}{instance}:{:?}", entry.minion.as_ref().unwrap(), entry.state)
        });
        self.log(format!("a pass dated {} over {}", sources.date, crate::error::listed(entries)));
        for entry in &plan.entries {
            let verdict = entry.verdict.name();
            let minion = entry.minion.as_ref().map_or("-", Minion::as_str);
            self.count(verdict);
            self.log(format!("    {verdict} {:?} {minion}: {}", entry.id, entry.reason));
        }
        self.check_hold(before, after);
        self.check_returns(sources, before, after);
        self.note_deaths(fleet, sources, before, after);
        self.note_absences(fleet, sources, before, after);
        self.check_losses(fleet, Some(sources), before, after);
        self.check_newcomers(fleet, sources, plan, before, after);
        self.note_ties(after);
    }

    pub fn check_hold(&self, before: &Group, after: &Group) {
        let record = |(id, holder): (&Id, &Holder)| {
            (*id, holder.address.clone(), holder.proof.instance.clone())
        };
        let is_frozen = before.holders.iter().map(record).eq(after.holders.iter().map(record));
        self.require(is_frozen || !before.settings.hold(), "a group on hold has changed");
    }

    /// A dead voter that an old file brings back would count towards a majority.
    fn check_returns(&mut self, sources: &Sources, before: &Group, after: &Group) {
        for (id, now) in &after.holders {
            let Some(was) = before.holders.get(id).filter(|was| was.generation == now.generation)
            else {
                continue;
            };
            if now.is_marked() && !was.is_marked() {
                self.notes.marked_on.insert(*id, sources.date);
            } else if was.is_marked() && !now.is_marked() {
                let is_newer = self.notes.marked_on.remove(id) < Some(sources.date);
                self.require(is_newer, &format!("an older inventory brought {} back", now.minion));
            }
        }
    }

    /// A live host may lose its ID only within the limits. One that does is stopped.
    fn check_losses(
        &mut self,
        fleet: &mut Fleet,
        sources: Option<&Sources>,
        before: &Group,
        after: &Group,
    ) {
        for host in fleet.hosts.iter_mut().filter(|host| host.is_alive()) {
            let Some(id) = host.told else { continue };
            let is_kept = after.holders.get(&id).is_some_and(|now| {
                let was = before.holders.get(&id).and_then(|was| was.proof.instance.as_ref());
                now.minion == host.name
                    && (was != Some(&host.instance) || now.proof.instance.as_ref() == was)
            });
            if is_kept {
                continue;
            }
            let missed =
                self.notes.missed.remove(&host.serial).and_then(|mut dates| dates.pop_first());
            let is_overdue =
                |since| sources.is_none_or(|sources| GRACE.after(since) <= sources.date);
            if missed.is_some_and(is_overdue) {
                self.count("limit: absent for the grace");
            } else if self.notes.mistakable.remove(&host.serial) {
                self.count("limit: taken for a namesake");
            } else {
                self.require(false, &format!("live {host:?} lost its ID"));
            }
            host.told = None;
        }
    }

    fn check_newcomers(
        &mut self,
        fleet: &Fleet,
        sources: &Sources,
        plan: &Plan,
        before: &Group,
        after: &Group,
    ) {
        let with_verdict = |verdict| {
            let entries = plan.entries.iter().filter(move |entry| entry.verdict == verdict);
            entries.filter_map(|entry| {
                Some((entry.minion.as_ref()?, after.holders.get(&entry.id?), entry))
            })
        };
        for (name, holder, _) in with_verdict(Verdict::Assigned) {
            let instance = holder.and_then(|holder| holder.proof.instance.as_ref());
            let is_listed = instance.is_some_and(|instance| sources.state_of(instance).is_some());
            let is_leftover = sources.has(Origin::Keys) && !sources.has_key(name) && !is_listed;
            self.require(!is_leftover, &format!("{name} was enrolled by a cache entry alone"));
            let is_reused = fleet.living().any(|host| host.name == *name) || instance.is_some();
            let is_zombie = self.notes.lingering.remove(name) && !is_reused;
            self.require(!is_zombie, &format!("dead {name} was enrolled by its lingering key"));

            let Some(host) = instance.and_then(|instance| fleet.on_instance(instance)) else {
                continue;
            };
            let held = host.told.and_then(|id| after.holders.get(&id));
            let other = held.filter(|other| other.minion != *name);
            let has_two =
                host.is_alive() && other.is_some() && !self.notes.mistakable.contains(&host.serial);
            self.require(!has_two, &format!("{host:?} got a second ID as {name}"));
        }
        if sources.has(Origin::Keys) {
            self.notes.lingering.retain(|name| sources.has_key(name));
        }
        for host in &fleet.hosts {
            if sources.state_of(&host.instance) == Some(State::Running) {
                self.notes.lingering.remove(&host.name);
            }
        }
        if sources.is_foreign() {
            self.notes.lingering.clear();
        }
        let had_instance =
            |id: Option<Id>| id.is_some_and(|id| before.holders[&id].proof.instance.is_some());
        for (name, _, entry) in with_verdict(Verdict::Released) {
            let is_by_listing = entry.reason.contains("terminated")
                || (!sources.has(Origin::Keys) && had_instance(entry.id));
            if is_by_listing && fleet.living().all(|host| host.name != *name) {
                self.notes.lingering.insert(name.clone());
            }
        }
    }
}
