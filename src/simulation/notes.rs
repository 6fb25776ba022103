//! The referee's own notes on what each inventory has shown. They say when a limit applies.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::fleet::{Cloud, Fleet, Host, OWN_ACCOUNT, Sources};
use super::referee::Referee;
use super::site::Policy;
use crate::reconcile::{Origin, State};
use crate::table::{Group, Holder};

impl Referee {
    pub(super) fn note_ties(&mut self, group: &Group) {
        for (id, owner) in &mut self.notes.owners {
            if self.site.policy == Policy::NeverReuse {
                owner.tied_until = Some(Timestamp::MAX);
                continue;
            }
            owner.tied_until = match group.holders.get(id) {
                None => group.freed.get(id).and_then(|freed| freed.cools_until),
                Some(holder) if !owner.is(holder) => owner.tied_until,
                Some(_) => group.may_vote(*id).then_some(Timestamp::MAX),
            };
        }
    }

    /// Limit: unless the group knows its own cloud, another account's inventory is believed if it
    /// has the name of a holder without an instance, or if there is no holder that it could lack.
    fn is_guard_fooled(&mut self, fleet: &Fleet, sources: &Sources, group: &Group) -> bool {
        let is_ours = |holder: &Holder| match &holder.proof.instance {
            Some(instance) => fleet.on_instance(instance).is_some(),
            None => fleet.hosts.iter().any(|host| host.name == holder.minion),
        };
        // Once fooled, the group has that account's machines among its holders.
        self.notes.is_fooled &= !group.holders.values().all(is_ours);
        if sources.is_foreign() && !group.sources.clouds.contains(OWN_ACCOUNT) {
            let mut holders = group.holders.values();
            self.notes.is_fooled |=
                holders.clone().all(|it| it.is_marked() || it.is_newer_than(sources.date))
                    || holders.any(|it| it.instance().is_none() && sources.mentions(&it.minion));
        }
        self.notes.is_fooled
    }

    /// Notes the dead hosts whose end the inventory shows, where the table must remember that.
    pub(super) fn note_deaths(
        &mut self,
        fleet: &Fleet,
        sources: &Sources,
        before: &Group,
        after: &Group,
    ) {
        for (id, holder) in &before.holders {
            let host =
                holder.proof.instance.as_ref().and_then(|instance| fleet.on_instance(instance));
            let Some(host) = host.filter(|host| !host.is_alive()) else { continue };
            let is_namesake = |other: &Host| {
                other.name == host.name && sources.state_of(&other.instance) == Some(State::Running)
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
    pub(super) fn note_absences(
        &mut self,
        fleet: &Fleet,
        sources: &Sources,
        before: &Group,
        after: &Group,
    ) {
        let is_believable = self.is_guard_fooled(fleet, sources, before) || !sources.is_foreign();
        let is_unchanged = before.holders.keys().eq(after.holders.keys());
        self.require(
            is_believable || is_unchanged,
            "another account has freed or enrolled somebody",
        );
        for host in fleet.living() {
            let Some((id, holder)) = before.find(&host.name) else { continue };
            let last_missed = self.notes.missed.get(&host.serial).and_then(BTreeSet::last).copied();
            let is_record_right =
                holder.proof.instance.as_ref().is_none_or(|own| *own == host.instance);
            match self.inventory_has(host, sources) {
                Some(true) if last_missed < Some(sources.date) && is_record_right => {
                    self.notes.missed.remove(&host.serial);
                }
                Some(false) if is_believable => {
                    self.notes.missed.entry(host.serial).or_default().insert(sources.date);
                }
                _ => {}
            }
            match after.holders.get(&id).and_then(|now| now.proof.instance.as_ref()) {
                Some(now) if *now == host.instance => self.notes.mistakable.remove(&host.serial),
                Some(_) if holder.proof.instance.is_none() => {
                    self.notes.mistakable.insert(host.serial)
                }
                _ => false,
            };
        }
    }

    /// Whether the inventory has the host. `None` if it has only a name, which changes nothing.
    fn inventory_has(&mut self, host: &Host, sources: &Sources) -> Option<bool> {
        if sources.state_of(&host.instance).is_some() {
            return Some(true);
        }
        let cached =
            if self.site.shows_instances { sources.cached_instance(&host.name) } else { None };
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
}
