//! The one function that changes a group.
//!
//! Stored history is replayed through it, so what a released change does must stay as it is.

use super::group::{Freed, Retired, Successor};
use super::{
    Attributes, Basis, Change, Group, Holder, Id, Instance, Joining, Minion, Reserved, Roster,
    Settings, Step, StepAction, When,
};
use crate::error::{Error, Result};

impl Group {
    /// Carries out a change. It fails only if the change does not fit the group, which means a
    /// damaged history or a bug in a rule.
    pub fn apply(&mut self, change: &Change, when: When) -> Result<()> {
        self.try_apply(change, when).ok_or_else(|| {
            let (revision, name) = (when.revision, &self.name);
            Error::damaged(format!("revision {revision} does not fit group {name}: {change:?}"))
        })
    }

    fn try_apply(&mut self, change: &Change, when: When) -> Option<()> {
        if !self.exists && !matches!(change, Change::GroupSet { .. }) {
            return None;
        }
        let last_version = self.roster.as_ref().and_then(|roster| roster.version).unwrap_or(0);
        match change {
            Change::GroupSet { settings, .. } => {
                self.exists = true;
                self.settings = (**settings).clone();
                if settings.voters.is_none() {
                    self.roster = None;
                    self.holders.values_mut().for_each(|holder| holder.down_since = None);
                }
                if !settings.is_dynamic() {
                    self.holders.values_mut().for_each(|holder| holder.admitted = false);
                }
            }
            Change::GroupDelete => self.delete(when),
            Change::Assign { minion, id, attributes } => {
                if self.insert_holder(*id, minion, attributes, when).is_some() {
                    return None;
                }
            }
            Change::Update { minion, id, attributes, .. } => {
                self.holder_mut(*id, minion)?.update(attributes, when);
            }
            Change::Replace { minion, id, previous, attributes, .. } => {
                let old = self.insert_holder(*id, minion, attributes, when)?;
                if old.minion != *previous {
                    return None;
                }
                let new = self.holder_mut(*id, minion)?;
                (new.pinned, new.unconfirmed) = (old.pinned, old.unconfirmed);
                if previous == minion {
                    new.replaced_instance = old.instance.or(old.replaced_instance);
                } else {
                    let successor = Some(Successor::ReplacedBy(minion.clone()));
                    self.retire(previous, old.instance, when).successor = successor;
                }
                if self.is_voter(*id) {
                    self.take_step(StepAction::Replace, *id, minion)?;
                }
            }
            Change::Rename { minion, id, previous } => {
                let holder = self.holder_mut(*id, previous)?;
                holder.minion = minion.clone();
                holder.unmark(when);
                let instance = holder.instance.clone();
                self.retired.remove(minion);
                // The old name's Salt key may linger, and must not earn the machine a second ID.
                let successor = Some(Successor::RenamedTo(minion.clone()));
                self.retire(previous, instance, when).successor = successor;
            }
            Change::Release { minion, id, retired, instance, cooldown, last_machine, .. } => {
                self.holders.remove(id).filter(|holder| holder.minion == *minion)?;
                let freed = Freed {
                    minion: minion.clone(),
                    at: when.time,
                    revision: when.revision,
                    cools_until: cooldown.map(|cooldown| cooldown.after(when.time)),
                    barred: false,
                    last_machine: last_machine.clone(),
                };
                self.freed.insert(*id, freed);
                if *retired {
                    let last = last_machine.clone().unwrap_or_default();
                    let retired = self.retire(minion, instance.clone(), when);
                    (retired.lost, retired.unlisted) = (last.lost, last.unlisted);
                }
                if self.is_voter(*id) {
                    self.take_step(StepAction::Remove, *id, minion)?;
                }
            }
            Change::Pin { minion, id } => self.holder_mut(*id, minion)?.pinned = true,
            Change::Unpin { minion, id } => self.holder_mut(*id, minion)?.pinned = false,
            Change::Missing { minion, id, since, basis } => {
                let holder = self.holder_mut(*id, minion)?;
                holder.missing_since = Some(*since);
                holder.basis = *basis;
                holder.still_named = false;
            }
            Change::StillNamed { minion, id } => self.holder_mut(*id, minion)?.still_named = true,
            Change::Return { minion, id } => self.holder_mut(*id, minion)?.unmark(when),
            Change::Unretire { minion, instance } => {
                self.retired.remove(minion);
                if let (Some(id), Some(_)) = (self.last_id_of(minion), instance) {
                    let last = self.freed.get_mut(&id)?.last_machine.get_or_insert_default();
                    last.instance.clone_from(instance);
                }
            }
            Change::Found { voters } => self.publish(Roster::founded(voters.clone())),
            Change::Adopt { voters, .. } => self.publish(Roster::adopted(voters.clone())),
            Change::Gone { minion, id, how, as_of } => {
                let holder = self.holder_mut(*id, minion)?;
                holder.gone = Some(*how);
                holder.basis.as_of = holder.basis.as_of.max(*as_of);
            }
            Change::Promote { minion, id, .. } => {
                self.take_step(StepAction::Promote, *id, minion)?
            }
            Change::Demote { minion, id, .. } => {
                let stays_listed = self.settings.joining() == Joining::OnceListed;
                self.holder_mut(*id, minion)?.admitted = stays_listed;
                self.take_step(StepAction::Demote, *id, minion)?;
            }
            Change::Down { minion, id } => {
                self.holder_mut(*id, minion)?.down_since = Some(when.time)
            }
            Change::Up { minion, id } => self.holder_mut(*id, minion)?.down_since = None,
            Change::MajorityLost => self.roster.as_mut()?.no_majority_since = Some(when.time),
            Change::MajorityBack => self.roster.as_mut()?.no_majority_since = None,
            Change::Admit { minion, id } => {
                let holder = self.holder_mut(*id, minion)?;
                (holder.admitted, holder.dismissed) = (true, false);
            }
            Change::Dismiss { minion, id } => {
                let holder = self.holder_mut(*id, minion)?;
                (holder.admitted, holder.dismissed) = (false, true);
            }
            Change::Settle => self.roster.as_mut()?.settle(),
            Change::Doubt => self.in_doubt = true,
            Change::Trust { confirmed } => {
                self.in_doubt = false;
                for id in confirmed {
                    let holder = self.holders.get_mut(id)?;
                    (holder.unconfirmed, holder.stranger) = (false, false);
                }
            }
            Change::ResetDates => self.reset_dates(when.time),
            Change::Forget { ids } => self.forget(ids)?,
        }
        if change.is_versioned() {
            // Revisions start again after a restore, and the time does not.
            let seconds = when.time.as_second().max(0).cast_unsigned();
            self.roster.as_mut()?.version = Some(seconds.max(last_version.saturating_add(1)));
        }
        if let (_, Some(id)) = change.subject() {
            self.index.note(id, &self.holders);
        }
        Some(())
    }

    fn holder_mut(&mut self, id: Id, minion: &Minion) -> Option<&mut Holder> {
        self.holders.get_mut(&id).filter(|holder| holder.minion == *minion)
    }

    /// Makes `minion` the holder of `id`, and returns whoever held it.
    fn insert_holder(
        &mut self,
        id: Id,
        minion: &Minion,
        attributes: &Attributes,
        when: When,
    ) -> Option<Holder> {
        self.freed.remove(&id);
        self.retired.remove(minion);
        let holder = Holder {
            minion: minion.clone(),
            address: attributes.address.clone(),
            address_source: attributes.address_source,
            instance: attributes.instance.clone(),
            replaced_instance: None,
            reused_name: attributes.reused_name.unwrap_or(false),
            predecessor: attributes.predecessor.clone(),
            generation: when.revision,
            assigned_at: when.time,
            updated_at: None,
            missing_since: None,
            basis: Basis::default(),
            still_named: false,
            pinned: false,
            gone: None,
            unconfirmed: self.in_doubt,
            stranger: attributes.stranger,
            imported: attributes.imported,
            zone: attributes.zone.clone(),
            zone_by_hand: attributes.zone_by_hand,
            down_since: None,
            admitted: false,
            dismissed: false,
        };
        self.holders.insert(id, holder)
    }

    /// Returns the new record, so that the caller can add what else it knows.
    fn retire(&mut self, minion: &Minion, instance: Option<Instance>, when: When) -> &mut Retired {
        let (minion, at) = (minion.clone(), when.time);
        let retired =
            Retired { minion, instance, successor: None, lost: false, unlisted: false, at };
        self.retired.push(retired)
    }

    /// Reserved IDs stay reserved, so that deleting a group is no way around `reuse: never`.
    fn delete(&mut self, when: When) {
        let reserved: Vec<_> =
            self.freed.values().map(|freed| self.reserved_by(freed, when.time)).collect();
        for (freed, reserved) in self.freed.values_mut().zip(reserved) {
            match reserved {
                Some(Reserved::Barred) => freed.barred = true,
                Some(Reserved::CoolingUntil(until)) => freed.cools_until = Some(until),
                None => {}
            }
        }
        self.forgotten.keep_reserved(&self.settings);
        self.exists = false;
        self.in_doubt = false;
        self.settings = Settings::default();
    }

    fn publish(&mut self, roster: Roster) {
        for holder in self.holders.values_mut() {
            holder.imported = None;
        }
        self.roster = Some(roster);
    }

    fn take_step(&mut self, action: StepAction, id: Id, minion: &Minion) -> Option<()> {
        self.roster.as_mut()?.take(Step { action, id, minion: minion.clone() });
        Some(())
    }
}

impl Holder {
    fn update(&mut self, new: &Attributes, when: When) {
        if new.exact {
            (self.address, self.address_source, self.zone, self.zone_by_hand) = Default::default();
            self.instance.take_if(|_| new.instance.is_none());
        }
        if new.address.is_some() {
            self.address.clone_from(&new.address);
            self.address_source = new.address_source;
        }
        if let Some(instance) = &new.instance {
            let old = self.instance.replace(instance.clone());
            if old.is_some_and(|old| old != *instance) {
                self.generation = when.revision;
                self.assigned_at = when.time;
            }
        }
        if new.zone.is_some() {
            self.zone.clone_from(&new.zone);
            self.zone_by_hand = new.zone_by_hand;
        }
        self.imported = new.imported.or(self.imported);
        if let Some(reused_name) = new.reused_name {
            self.reused_name = reused_name;
            self.predecessor.clone_from(&new.predecessor);
        }
        self.updated_at = Some(when.time);
    }

    fn unmark(&mut self, when: When) {
        self.missing_since = None;
        self.basis = Basis::default();
        self.still_named = false;
        self.gone = None;
        self.updated_at = Some(when.time);
    }
}
