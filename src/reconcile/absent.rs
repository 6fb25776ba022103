//! Holders whose machines are absent or terminated: who is spared, and who is released.

use std::collections::HashMap;

use super::Presence;
use super::guard::Belief;
use super::sighting::Sighting;
use super::{Case, Pass, Stems, Verdict};
use crate::error::Result;
use crate::table::{Departure, Holder, Identity, Minion, Reuse, rename_command};

impl<'a> Pass<'a> {
    /// Why a holder that is not present is left alone, if it is.
    pub(super) fn reason_to_spare(
        &mut self,
        holder: &Holder,
        sighting: &Sighting,
        stems: &Stems<'a>,
    ) -> Option<String> {
        if let Sighting::Absent { namesake: None } = sighting {
            let near = self.near_names(holder, stems);
            self.known.extend(near.iter().copied().cloned());
            if let Some(name) = near.first() {
                let command = rename_command(&holder.minion, name);
                return Some(format!(
                    "the inventory has the near name {name}; if that is this machine, run `{command}`"
                ));
            }
        }
        if holder.pinned {
            return Some("it is pinned".to_owned());
        }
        let date = self.inventory.taken_at;
        holder.is_newer_than(date).then(|| format!("it changed after the inventory's date, {date}"))
    }

    /// The inventory's names that are near the holder's, and may be its machine.
    fn near_names(&self, holder: &Holder, stems: &Stems<'a>) -> Vec<&'a Minion> {
        let stems = stems.get_or_init(|| {
            let mut stems = HashMap::<_, Vec<_>>::new();
            for (minion, _) in self.inventory.minions() {
                stems.entry(minion.stem()).or_default().push(minion);
            }
            stems
        });
        let group = self.draft.group();
        let is_other_machine = |name: &Minion| {
            let instances = Presence(Vec::from_iter(self.inventory.named(name))).instances(group);
            !instances.is_empty()
                && instances.iter().all(|shown| holder.identify(Some(shown)) == Identity::Other)
        };
        let candidates = stems.get(&holder.minion.stem()).into_iter().flatten().copied();
        candidates
            .filter(|name| name.is_near(&holder.minion))
            .filter(|name| group.find(name).is_none() && !is_other_machine(name))
            .collect()
    }

    pub(super) fn reclaim(&mut self, cases: &[&Case]) -> Result<()> {
        if let Belief::Unrelated = self.belief {
            let reason = if self.draft.group().holders.values().any(|holder| holder.unconfirmed) {
                "the inventory has none of its earlier holders; if it is right, pass --group and --force"
            } else {
                "the inventory has none of its holders; name it with --group to reclaim"
            };
            self.report(Verdict::Spared, None, None, reason);
        }
        for case in cases {
            self.protect_id(case)?;
            let refusal = match &self.belief {
                Belief::Unrelated => continue,
                Belief::Refused(refusal) => Some(refusal.clone()),
                Belief::Believed | Belief::Suspect => None,
            };
            let refusal = self.draft.respect_hold("nothing is reclaimed").err().or(refusal);
            match (&case.spared, refusal) {
                // That has been reported, with what to do about it.
                (Some(_), _) if case.holder.date_ahead(self.draft.now()).is_some() => {}
                (Some(reason), _) => self.report_holder(Verdict::Spared, case, reason),
                (None, Some(refusal)) => self.refuse(&case.holder.minion, Some(case.id), &refusal),
                (None, None) => self.mark_or_release(case)?,
            }
        }
        Ok(())
    }

    pub(super) fn may_reclaim(&self, case: &Case) -> bool {
        case.spared.is_none()
            && self.belief.allows_reclaiming()
            && !self.draft.group().settings.hold()
    }

    fn mark_or_release(&mut self, case: &Case) -> Result<()> {
        let reason = self.why_gone(case);
        let has_namesake = case.has_namesake();
        if let Some(free_at) = self.wait_until(case) {
            self.mark_missing(case, has_namesake)?;
            let outcome = match self.draft.group().settings.reuse() {
                Reuse::Lowest if has_namesake => "give its ID to the machine that has its name",
                _ => "free its ID",
            };
            let reason = format!("{reason}; an inventory dated {free_at} or later can {outcome}");
            let entry =
                self.report(Verdict::Missing, Some(&case.holder.minion), Some(case.id), reason);
            entry.free_at = Some(free_at);
        } else if self.draft.group().may_vote(case.id) {
            self.mark_gone(case)?;
            let reason = format!("{reason}; it has a vote, so `idalloc roster step` removes it");
            self.report_holder(Verdict::Missing, case, reason);
        } else {
            let departure = match &case.sighting {
                Sighting::Terminated { instance, .. } => Departure::Terminated(instance.clone()),
                _ if case.holder.instance.is_some()
                    && self.inventory.lists_instances()
                    && !self.inventory.lists_minions() =>
                {
                    Departure::Unlisted
                }
                _ => Departure::Absent(self.basis(case, has_namesake)),
            };
            self.draft.because(&reason, |draft| draft.free(case.id, departure))?;
            self.report_holder(Verdict::Released, case, reason);
        }
        Ok(())
    }
}
