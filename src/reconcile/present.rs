//! Holders whose machines exist. They keep their IDs, whatever else has changed.

use super::sighting::{Sighting, sight};
use super::{Pass, Stems, Verdict};
use crate::error::{Result, error, listed};
use crate::inventory::{Presence, State};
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
                Sighting::Rebuilt(presence) if self.draft.group().may_vote(id) => {
                    self.refuse_rebuilt_voter(id, &holder, &presence);
                }
                Sighting::Present(presence) | Sighting::Rebuilt(presence) => {
                    self.keep(id, &holder, &presence)?
                }
            }
        }
        Ok(())
    }

    fn keep(&mut self, id: Id, holder: &Holder, presence: &Presence) -> Result<()> {
        let minion = &holder.minion;
        if holder.gone == Some(Gone::Terminated)
            && presence.0.iter().all(|machine| machine.state == State::Listed)
        {
            self.report(
                Verdict::Missing,
                Some(minion),
                Some(id),
                "a terminated voter whose name is still listed",
            );
            return Ok(());
        }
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
    fn refuse_rebuilt_voter(&mut self, id: Id, holder: &Holder, presence: &Presence) {
        let (minion, name) = (&holder.minion, &self.draft.group().name);
        if holder.is_newer_than(self.inventory.taken_at) {
            return;
        }
        let error = error!(
            Refused,
            "voter {minion} of group {name} was rebuilt as {}",
            listed(presence.instances())
        )
        .with_hint(
            "take it out with `idalloc roster step --remove`, or use `idalloc replace --destroyed`",
        );
        self.refuse(minion, Some(id), &error);
    }
}
