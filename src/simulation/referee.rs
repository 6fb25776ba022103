//! The promises and their limits, as `docs/safety.md` states them.
//!
//! The referee keeps its own notes on what each inventory has shown. It does not ask the table
//! what a mark rests on.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::fleet::{Cloud, Fleet, Host, Serial, Sources};
use super::world::{GRACE, Policy, Site};
use crate::inventory::{Origin, State};
use crate::reconcile::{Plan, Verdict};
use crate::table::{Group, Holder, Id, Instance, Minion, Revision};

pub struct Referee {
    pub happened: BTreeMap<&'static str, usize>,
    site: Site,
    seed: u64,
    log: Vec<String>,
    notes: Notes,
}

#[derive(Default)]
struct Notes {
    owners: BTreeMap<Id, Owner>,
    /// The holders whose machines an inventory has shown to be dead.
    known_dead: BTreeSet<(Id, Serial)>,
    /// The live hosts that inventories have lacked, with the dates of those.
    missed: BTreeMap<Serial, BTreeSet<Timestamp>>,
    /// The live hosts under whose names Salt's cache has shown a predecessor.
    displaced: BTreeSet<Serial>,
    /// The hosts whose records rest on a name that may have been another machine's.
    mistakable: BTreeSet<Serial>,
    /// The names that were released on a listing's word, and whose keys have been listed ever since.
    lingering: BTreeSet<Minion>,
    /// The date of the inventory that marked each holder.
    marked_on: BTreeMap<Id, Timestamp>,
    is_fooled: bool,
}

/// The host that an ID was last told to.
struct Owner {
    serial: Serial,
    generation: Revision,
    /// What the table had on record, which during a hold may be nothing.
    instance: Option<Instance>,
    /// Until when the ID must reach no second machine: a vote, or any ID under `reuse: never`.
    tied_until: Option<Timestamp>,
}

impl Owner {
    fn is(&self, holder: &Holder) -> bool {
        holder.generation == self.generation
            || (self.instance.is_some() && holder.instance == self.instance)
    }

    fn new(serial: Serial, holder: &Holder) -> Self {
        Self {
            serial,
            generation: holder.generation,
            instance: holder.instance.clone(),
            tied_until: None,
        }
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
            self.require(
                is_unproven,
                &format!("ID {id} passed from host {owner} to host {serial}"),
            );
            self.count("limit: an unnoticed namesake inherits");
        }
        if host.told != Some(id) {
            // Limit: the group remembers only the last machine that held an ID under the name.
            let mut earlier = fleet.hosts[..serial].iter().filter(|other| other.name == host.name);
            let remembered = before.retirement(&host.name).and_then(|old| old.instance.as_ref());
            if earlier.next_back().is_some_and(|last| Some(&last.instance) != remembered) {
                self.notes.mistakable.insert(serial);
            }
        }
        if holder.instance.as_ref() == Some(&host.instance) {
            self.notes.mistakable.remove(&serial);
        } else if holder.instance.is_some() {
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
            self.count(entry.verdict.name());
            let minion = entry.minion.as_ref().map_or("-", Minion::as_str);
            self.log(format!(
                "    {} {:?} {minion}: {}",
                entry.verdict.name(),
                entry.id,
                entry.reason
            ));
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
        let record =
            |(id, holder): (&Id, &Holder)| (*id, holder.address.clone(), holder.instance.clone());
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

    fn note_ties(&mut self, group: &Group) {
        for (id, owner) in &mut self.notes.owners {
            owner.tied_until = match group.holders.get(id) {
                _ if self.site.policy == Policy::NeverReuse => Some(Timestamp::MAX),
                None => group.freed.get(id).and_then(|freed| freed.cools_until),
                Some(holder) if !owner.is(holder) => owner.tied_until,
                Some(_) => group.may_vote(*id).then_some(Timestamp::MAX),
            };
        }
    }

    /// Limit: the guard needs two holders to go by, and it can tell another account's machines
    /// from theirs only by instance. Strangers that it once believed count as witnesses.
    fn is_guard_fooled(&mut self, fleet: &Fleet, sources: &Sources, group: &Group) -> bool {
        let is_stranger = |holder: &Holder| match &holder.instance {
            Some(instance) => fleet.on_instance(instance).is_none(),
            None => !fleet.hosts.iter().any(|host| host.name == holder.minion),
        };
        let own: Vec<_> = group.holders.values().filter(|holder| !is_stranger(holder)).collect();
        self.notes.is_fooled &= own.len() < group.holders.len();
        if sources.is_foreign {
            let is_listed = |holder: &Holder| sources.mentions(&holder.minion);
            let mistaken = own.iter().any(|holder| holder.instance.is_none() && is_listed(holder));
            let with_instance = own.iter().filter(|holder| holder.instance.is_some()).count();
            self.notes.is_fooled |= own.len() < 2 || (mistaken && with_instance < 2);
        } else {
            // A key of our own vouches for a stranger that has its name.
            let is_vouched_for =
                |holder: &Holder| is_stranger(holder) && sources.has_key(&holder.minion);
            self.notes.is_fooled |= group.holders.values().any(is_vouched_for);
        }
        self.notes.is_fooled
    }

    /// Notes the dead hosts whose end the inventory shows, where the table must remember that.
    fn note_deaths(&mut self, fleet: &Fleet, sources: &Sources, before: &Group, after: &Group) {
        for (id, holder) in &before.holders {
            let host = holder.instance.as_ref().and_then(|instance| fleet.on_instance(instance));
            let Some(host) = host.filter(|host| !host.is_alive()) else { continue };
            let is_namesake = |other: &Host| {
                other.name == host.name && sources.state_of(&other.instance) == Some(State::Alive)
            };
            let is_shown = match sources.state_of(&host.instance) {
                Some(state) => state == State::Terminated,
                None => fleet.hosts[host.serial + 1..].iter().any(is_namesake),
            };
            let is_heeded = before.may_vote(*id) || !after.holders.contains_key(id);
            if is_shown && is_heeded && !holder.is_newer_than(sources.date) {
                self.notes.known_dead.insert((*id, host.serial));
            }
        }
    }

    /// Notes which live hosts the inventory has, and which it lacks.
    fn note_absences(&mut self, fleet: &Fleet, sources: &Sources, before: &Group, after: &Group) {
        let is_believable = self.is_guard_fooled(fleet, sources, before) || !sources.is_foreign;
        for host in fleet.living() {
            let Some((id, holder)) = before.find(&host.name) else { continue };
            let last_missed = self.notes.missed.get(&host.serial).and_then(BTreeSet::last).copied();
            let is_record_right = holder.instance.as_ref().is_none_or(|own| *own == host.instance);
            match self.sight(host, sources) {
                Some(true) if last_missed < Some(sources.date) && is_record_right => {
                    self.notes.missed.remove(&host.serial);
                }
                Some(false) if is_believable => {
                    self.notes.missed.entry(host.serial).or_default().insert(sources.date);
                }
                _ => {}
            }
            match after.holders.get(&id).and_then(|now| now.instance.as_ref()) {
                Some(now) if *now == host.instance => self.notes.mistakable.remove(&host.serial),
                Some(_) if holder.instance.is_none() => self.notes.mistakable.insert(host.serial),
                _ => false,
            };
        }
    }

    /// Whether the inventory has the host. `None` if it has only a name, which changes nothing.
    fn sight(&mut self, host: &Host, sources: &Sources) -> Option<bool> {
        if sources.state_of(&host.instance).is_some() {
            return Some(true);
        }
        let cached = sources.cached_instance(&host.name).filter(|_| self.site.shows_instances);
        if cached.as_ref().is_some_and(|cached| cached != host.instance.as_str()) {
            self.notes.displaced.insert(host.serial);
            return Some(false);
        }
        if !sources.has_key(&host.name) || sources.has(Origin::Cloud) {
            return Some(false);
        }
        let is_enough = cached.is_some() || !self.notes.displaced.contains(&host.serial);
        (is_enough && self.site.cloud == Cloud::None).then_some(true)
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
                let was = before.holders.get(&id).and_then(|was| was.instance.as_ref());
                now.minion == host.name
                    && (was != Some(&host.instance) || now.instance.as_ref() == was)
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
            let instance = holder.and_then(|holder| holder.instance.as_ref());
            let is_listed = instance.is_some_and(|instance| sources.state_of(instance).is_some());
            let is_leftover = sources.has(Origin::Keys) && !sources.has_key(name) && !is_listed;
            self.require(!is_leftover, &format!("{name} was enrolled by a cache entry alone"));
            let is_reused = fleet.living().any(|host| host.name == *name) || instance.is_some();
            let is_zombie = self.notes.lingering.remove(name) && !is_reused;
            self.require(!is_zombie, &format!("dead {name} was enrolled by its lingering key"));

            let Some(host) = instance.and_then(|instance| fleet.on_instance(instance)) else {
                continue;
            };
            let other = host
                .told
                .and_then(|id| after.holders.get(&id))
                .filter(|other| other.minion != *name);
            let has_two =
                host.is_alive() && other.is_some() && !self.notes.mistakable.contains(&host.serial);
            self.require(!has_two, &format!("{host:?} got a second ID as {name}"));
        }
        if sources.has(Origin::Keys) {
            self.notes.lingering.retain(|name| sources.has_key(name));
        }
        for host in &fleet.hosts {
            if sources.state_of(&host.instance) == Some(State::Alive) {
                self.notes.lingering.remove(&host.name);
            }
        }
        if sources.is_foreign {
            self.notes.lingering.clear();
        }
        let had_instance =
            |id: Option<Id>| id.is_some_and(|id| before.holders[&id].instance.is_some());
        for (name, _, entry) in with_verdict(Verdict::Released) {
            let is_by_listing = entry.reason.contains("terminated")
                || (!sources.has(Origin::Keys) && had_instance(entry.id));
            if is_by_listing && fleet.living().all(|host| host.name != *name) {
                self.notes.lingering.insert(name.clone());
            }
        }
    }
}
