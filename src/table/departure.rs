//! A holder leaves: what is remembered of it, and who may have its ID and its name afterwards.

use jiff::Timestamp;

use super::group::Freed;
use super::{
    Basis, Change, Draft, Duration, Group, Id, Identity, Instance, Joining, LastMachine, Minion,
    Retired, Reuse, Zone, is_default,
};
use crate::error::Result;

/// A removed voter may come back with its data, and must not find its ID on another host.
const REMOVED_VOTER_COOLDOWN: Duration = Duration::days(7);

/// Why a holder loses its ID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Departure {
    /// An operator released it.
    Released,
    /// It was absent for the grace.
    Absent(Basis),
    /// It was absent for the grace, but only from a listing of machines. Its Salt key may remain.
    Unlisted,
    /// A listing shows it as terminated, perhaps with an instance that was never recorded.
    Terminated(Option<Instance>),
    /// A roster step took its vote and its ID.
    Removed,
    /// It runs with another ID.
    Moved,
}

impl Draft {
    /// Every path that frees an ID ends here.
    pub fn free(&mut self, id: Id, departure: Departure) -> Result<()> {
        let (group, holder) = (self.group(), &self.group().holders[&id]);
        let never_reuses = group.settings.reuse().is_tied_to_machine();
        let was_missed = holder.is_terminated() || holder.basis.is_about_machine();
        let lost = match &departure {
            Departure::Released | Departure::Moved => was_missed && never_reuses,
            Departure::Absent(basis) => basis.is_about_machine() && never_reuses,
            Departure::Unlisted => never_reuses,
            Departure::Terminated(_) => true,
            Departure::Removed => holder.is_marked(),
        };
        let instance = match &departure {
            Departure::Terminated(Some(shown)) => Some(shown.clone()),
            _ => holder.instance.clone(),
        };
        let retired = !matches!(departure, Departure::Absent(_) | Departure::Moved);
        let unlisted = departure == Departure::Unlisted;
        let bequeaths = group.settings.reuse() == Reuse::Terminated
            && matches!(departure, Departure::Terminated(_));
        let zone = holder.zone.clone().filter(|_| bequeaths);
        let is_known_by_address =
            departure == Departure::Removed && group.settings.joining() == Joining::OneAtATime;
        let address = holder.address.clone().filter(|_| is_known_by_address);
        let last =
            LastMachine { instance: instance.clone(), lost, unlisted, bequeaths, zone, address };
        self.record(Change::Release {
            minion: holder.minion.clone(),
            id,
            retired,
            instance: if retired { instance } else { None },
            cooldown: (departure == Departure::Removed).then_some(REMOVED_VOTER_COOLDOWN),
            versioned: group.is_voter(id),
            last_machine: (!is_default(&last)).then_some(last),
        })
    }

    /// Lets a retired name be enrolled again. A kept ID still goes only to the same machine.
    pub fn unretire(&mut self, retired: &Retired) -> Result<()> {
        let minion = retired.minion.clone();
        // Earlier releases stored some instances only with the retirement.
        let freed = self.group().last_freed_by(&minion);
        let would_be_forgotten = freed.is_some_and(|freed| freed.last_machine.is_none());
        let instance = if would_be_forgotten { retired.instance.clone() } else { None };
        self.record(Change::Unretire { minion, instance })
    }
}

impl Group {
    pub(super) fn last_id_of(&self, minion: &Minion) -> Option<Id> {
        let own = self.freed.iter().filter(|(_, freed)| freed.minion == *minion);
        own.max_by_key(|(_, freed)| freed.revision).map(|(id, _)| *id)
    }

    /// What is remembered of the last ID of a minion that holds none now.
    pub fn last_freed_by(&self, minion: &Minion) -> Option<&Freed> {
        self.last_id_of(minion).filter(|_| self.find(minion).is_none()).map(|id| &self.freed[&id])
    }

    /// Whether this is the machine that last had the freed `id`, as far as anyone can tell.
    pub fn is_last_holder(&self, id: Id, minion: &Minion, instance: Option<&Instance>) -> bool {
        let Some(freed) = self.freed.get(&id).filter(|freed| freed.minion == *minion) else {
            return false;
        };
        let (recorded, lost) = match (&freed.last_machine, self.retirement(minion)) {
            (Some(last), _) => (last.instance.as_ref(), last.lost),
            (None, Some(retired)) => (retired.instance.as_ref(), false),
            (None, None) => (None, false),
        };
        // Only a removed voter's ID has a cooldown of its own.
        let was_voter = freed.cools_until.is_some();
        let has_instances = recorded.is_some() || instance.is_some();
        let is_name_enough = !(lost || (was_voter && has_instances));
        match Identity::of(recorded, instance) {
            Identity::Same => true,
            Identity::Other => false,
            Identity::Unknown => is_name_enough,
        }
    }

    /// The last ID of a former holder, while it is kept for it.
    pub fn kept_for(
        &self,
        minion: &Minion,
        instance: Option<&Instance>,
        now: Timestamp,
    ) -> Option<Id> {
        let id = self.last_id_of(minion)?;
        let is_kept = self.reserved(id, now).is_some()
            && self.settings.range().contains(id)
            && self.is_last_holder(id, minion, instance);
        is_kept.then_some(id)
    }

    /// A free ID whose machine was terminated under `reuse: terminated`, from `zone` if there is one.
    pub(super) fn bequest(&self, zone: Option<&Zone>, now: Timestamp) -> Option<Id> {
        let range = self.settings.range();
        let bequests = self.freed.iter().filter_map(|(&id, freed)| {
            let last = freed.last_machine.as_ref().filter(|last| last.bequeaths)?;
            let is_free = range.contains(id) && self.reserved(id, now).is_none();
            is_free.then_some((last.zone.as_ref() != zone, id))
        });
        bequests.min().map(|(_, id)| id)
    }

    /// The instance on record for `minion`, if the freed `id` is kept for it.
    pub fn instance_kept_with(&self, id: Id, minion: &Minion, now: Timestamp) -> Option<Instance> {
        if self.kept_for(minion, None, now) != Some(id) {
            return None;
        }
        self.freed[&id].last_machine.as_ref()?.instance.clone()
    }

    /// The earlier machine with this name, if a listing may yet show its termination.
    pub fn earlier_machine_named(&self, minion: &Minion) -> Option<LastMachine> {
        let retired = self.retirement(minion);
        if let Some(Retired { instance, lost, .. }) = retired
            && (instance.is_some() || *lost)
        {
            return Some(LastMachine { instance: instance.clone(), ..LastMachine::default() });
        }
        let freed = self.last_id_of(minion).map(|id| &self.freed[&id]);
        if let Some(last) = freed.and_then(|freed| freed.last_machine.clone()) {
            return Some(last);
        }
        // Where no instances are recorded, no listing is in use.
        let has_instances = || self.holders.values().any(|holder| holder.instance.is_some());
        ((retired.is_some() || freed.is_some()) && has_instances()).then(LastMachine::default)
    }
}
