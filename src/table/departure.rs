//! A holder leaves: what is remembered of it, and who may have its ID and its name afterwards.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Basis, Change, Draft, Duration, Group, Id, Identity, Instance, Minion, Reuse, is_default,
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
    /// The same, by a listing of machines alone, so that its Salt key may still be there.
    Unlisted,
    /// A listing shows it as terminated, perhaps with an instance that was never recorded.
    Terminated(Option<Instance>),
    /// A roster step took its vote and its ID.
    Removed,
    /// It runs with another ID.
    Moved,
}

/// The machine that last had a freed ID.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LastMachine {
    #[serde(skip_serializing_if = "is_default")]
    pub instance: Option<Instance>,
    /// It no longer exists, so whoever comes with only its name is another machine.
    #[serde(skip_serializing_if = "is_default")]
    pub lost: bool,
    /// It only left a listing. It may be enrolled again, but not for its name alone.
    #[serde(skip_serializing_if = "is_default")]
    pub unlisted: bool,
}

impl Draft {
    /// Every path that frees an ID ends here.
    pub fn free(&mut self, id: Id, departure: Departure) -> Result<()> {
        let (group, holder) = (self.group(), &self.group().holders[&id]);
        let never_reuses = group.settings.reuse() == Reuse::Never;
        let (instance, lost) = match &departure {
            Departure::Released | Departure::Moved => {
                (holder.instance.clone(), holder.is_terminated())
            }
            Departure::Absent(basis) => (holder.instance.clone(), basis.is_about_machine()),
            Departure::Unlisted => (holder.instance.clone(), never_reuses),
            Departure::Terminated(shown) => (shown.clone().or(holder.instance.clone()), true),
            Departure::Removed => (holder.instance.clone(), holder.is_marked()),
        };
        let retired = !matches!(departure, Departure::Absent(_) | Departure::Moved);
        let unlisted = departure == Departure::Unlisted;
        let last = LastMachine { instance: instance.clone(), lost, unlisted };
        // Elsewhere the retirement knows enough, and format 1 can store that.
        let is_needed = departure == Departure::Removed
            || unlisted
            || never_reuses
            || (retired && instance.is_none());
        self.record(Change::Release {
            minion: holder.minion.clone(),
            id,
            retired,
            instance: instance.filter(|_| retired),
            cooldown: (departure == Departure::Removed).then_some(REMOVED_VOTER_COOLDOWN),
            last_machine: (is_needed && !is_default(&last)).then_some(last),
        })
    }
}

impl Group {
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
        match Identity::of(recorded, instance) {
            Identity::Same => true,
            Identity::Other => false,
            Identity::Unknown => !lost,
        }
    }

    /// The last ID of a former holder, while it is kept for it.
    pub fn kept_for(
        &self,
        minion: &Minion,
        instance: Option<&Instance>,
        now: Timestamp,
    ) -> Option<Id> {
        let own = self.freed.iter().filter(|(_, freed)| freed.minion == *minion);
        let (&id, _) = own.max_by_key(|(_, freed)| freed.revision)?;
        let is_kept = self.reserved(id, now).is_some()
            && self.settings.range().contains(id)
            && self.is_last_holder(id, minion, instance);
        is_kept.then_some(id)
    }

    /// The instance on record for `minion`, if the freed `id` is kept for it.
    pub fn instance_kept_with(&self, id: Id, minion: &Minion, now: Timestamp) -> Option<Instance> {
        if self.kept_for(minion, None, now) != Some(id) {
            return None;
        }
        self.freed[&id].last_machine.as_ref()?.instance.clone()
    }

    /// Whether a listing may yet show the termination of an earlier machine with this name.
    pub fn had_machine_named(&self, minion: &Minion) -> bool {
        let retired = self.retirement(minion);
        if retired.is_some_and(|retired| retired.instance.is_some() || retired.lost) {
            return true;
        }
        let was_held = retired.is_some() || self.freed.values().any(|old| old.minion == *minion);
        was_held && self.holders.values().any(|holder| holder.instance.is_some())
    }
}
