//! Holders whose machines exist. They keep their IDs, whatever else has changed.

use super::sighting::{Sighting, sight};
use super::{Pass, Stems, Verdict};
use crate::error::{Result, error, listed};
use crate::inventory::{Machine, Presence, State};
use crate::table::{Attributes, Change, Gone, Holder, Id};

impl<'a> Pass<'a> {
    /// Brings present holders up to date, and notes the others for [`Pass::reclaim`].
    pub(super) fn review_holders(&mut self, stems: &Stems<'a>) -> Result<()> {
        for (id, holder) in self.draft.group().holders.clone() {
            let sighting = sight(&holder, self.inventory);
            self.relevant |= !matches!(sighting, Sighting::Absent);
            match sighting {
                Sighting::Absent => self.note_absence(id, holder, stems),
                Sighting::Terminated(instance) => self.note_termination(id, holder, instance),
                Sighting::Rebuilt(_) if self.draft.group().may_vote(id) => {
                    self.refuse_rebuilt_voter(id, &holder)?;
                }
                Sighting::Present(presence) if self.stays_terminated(id, &holder, &presence) => {
                    if presence.0.iter().any(|machine| machine.state == State::Alive) {
                        self.refuse_rebuilt_voter(id, &holder)?;
                    } else {
                        let reason = "a terminated voter whose name is still listed";
                        self.report(Verdict::Missing, Some(&holder.minion), Some(id), reason);
                    }
                }
                Sighting::Present(presence) | Sighting::Rebuilt(presence) => {
                    self.keep(id, &holder, &presence)?
                }
            }
        }
        Ok(())
    }

    /// Only later word of the very same instance undoes a voter's termination.
    fn stays_terminated(&self, id: Id, holder: &Holder, presence: &Presence) -> bool {
        let is_own =
            holder.instance.as_ref().is_some_and(|own| presence.instances().contains(&own));
        let is_later = holder.missing_since < Some(self.inventory.taken_at);
        self.draft.group().is_terminated_voter(id) && !(is_own && is_later)
    }

    fn keep(&mut self, id: Id, holder: &Holder, presence: &Presence) -> Result<()> {
        let minion = &holder.minion;
        if holder.is_marked() {
            let reason = "it is in the inventory again";
            self.draft.because(reason, |draft| {
                draft.record(Change::Return { minion: minion.clone(), id })
            })?;
            self.report(Verdict::Returned, Some(minion), Some(id), reason);
        }
        if let Some(alias) = presence
            .0
            .iter()
            .filter_map(|machine| machine.minion.as_ref())
            .find(|name| *name != minion)
        {
            self.known.insert(alias.clone());
        }
        if holder.is_newer_than(self.inventory.taken_at) {
            return Ok(());
        }
        let facts = presence.facts();
        if let Some(target) = &self.target
            && target.lack(&facts).is_none()
            && matches!(target.matches(minion.as_str(), &facts), Ok(false))
        {
            self.report(
                Verdict::Spared,
                Some(minion),
                Some(id),
                "it exists, although it no longer matches the target",
            );
        }
        let instances = presence.instances();
        if instances.len() > 1 {
            let reason =
                format!("instances {} share its name, so it is not updated", listed(instances));
            self.report(Verdict::Spared, Some(minion), Some(id), reason);
            return Ok(());
        }
        let address = presence.address(self.draft.group(), &facts, holder.address.as_ref());
        let attributes = Attributes::new(address, instances.first().copied().cloned());
        if self.draft.because("follows the inventory", |draft| draft.update(id, attributes))? {
            let now = &self.draft.group().holders[&id];
            let address = now.address.iter().map(|address| format!("address {address}"));
            let instance = now.instance.iter().map(|instance| format!("instance {instance}"));
            self.report(
                Verdict::Updated,
                Some(minion),
                Some(id),
                listed(address.chain(instance).collect::<Vec<_>>()),
            );
        }
        Ok(())
    }

    /// An empty host under a voter's ID can discard writes, so it never inherits one by itself.
    /// The voter is marked, so that no step counts on it.
    fn refuse_rebuilt_voter(&mut self, id: Id, holder: &Holder) -> Result<()> {
        if holder.is_newer_than(self.inventory.taken_at) {
            return Ok(());
        }
        let (minion, since) = (&holder.minion, self.inventory.completed_at);
        let own = holder.instance.as_ref().and_then(|own| self.inventory.instance(own));
        let ended =
            own.is_some_and(Machine::is_terminated) && holder.gone != Some(Gone::Terminated);
        self.draft.because("another machine has its name", |draft| {
            if holder.missing_since.is_none() {
                draft.record(Change::Missing { minion: minion.clone(), id, since })?;
            }
            if ended {
                draft.record(Change::Gone { minion: minion.clone(), id, how: Gone::Terminated })?;
            }
            Ok(())
        })?;
        let group = self.draft.group();
        let error = error!(
            Refused,
            "voter {minion} of group {} is gone, and another machine has its name", group.name
        )
        .with_hint(format!(
            "take it out with `{}`, or use `idalloc replace --destroyed`",
            group.removal_command(minion)
        ));
        self.refuse(minion, Some(id), &error);
        Ok(())
    }
}
