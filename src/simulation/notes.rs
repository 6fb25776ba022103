//! The referee's own notes on what each inventory has shown. They say when a limit applies.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::fleet::{Cloud, Fleet, Host, Sources};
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

    /// Limit: the guard needs two holders to go by, and it can tell another account's machines
    /// from theirs only by instance. Strangers that it once believed count as witnesses.
    fn is_guard_fooled(&mut self, fleet: &Fleet, sources: &Sources, group: &Group) -> bool {
        let is_stranger = |holder: &Holder| match &holder.proof.instance {
            Some(instance) => fleet.on_instance(instance).is_none(),
            None => !fleet.hosts.iter().any(|host| host.name == holder.minion),
        };
        let own: Vec<_> = group.holders.values().filter(|holder| !is_stranger(holder)).collect();
        self.notes.is_fooled &= own.len() < group.holders.len();
        if sources.is_foreign() {
            let is_listed = |holder: &Holder| sources.mentions(&holder.minion);
            let mistaken =
                own.iter().any(|holder| holder.proof.instance.is_none() && is_listed(holder));
            let with_instance = own.iter().filter(|holder| holder.proof.instance.is_some()).count();
            self.notes.is_fooled |= own.len() < 2 || (mistaken && with_instance < 2);
        } else {
            // A key of our own makes a stranger with the same name look like ours.
            let has_our_key =
                |holder: &Holder| is_stranger(holder) && sources.has_key(&holder.minion);
            self.notes.is_fooled |= group.holders.values().any(has_our_key);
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
