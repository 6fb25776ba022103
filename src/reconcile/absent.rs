//! Holders whose machines are absent or terminated: who is spared, and who is released.

use super::guard::Belief;
use super::status::MachineStatus;
use super::{Finding, Pass, Presence, Verdict};
use crate::error::Result;
use crate::table::{Holder, Identity, Left, Minion, Reuse, rename_command};

impl<'a> Pass<'a> {
    /// Why a holder that is not present is left alone, if it is.
    pub(super) fn reason_to_spare(
        &mut self,
        holder: &Holder,
        status: &MachineStatus,
    ) -> Option<String> {
        if let MachineStatus::Absent { namesake: None } = status {
            let entries = self.inventory.named(&holder.minion);
            if entries.iter().any(|entry| entry.hides_namesakes && entry.is_terminated()) {
                let reason = "the listing shows one machine for each name, and here that is a terminated one";
                return Some(reason.to_owned());
            }
            let key = self.inventory.unaccepted_key(&holder.minion);
            if let Some(state) = key.filter(|_| !self.inventory.shows_as_deleted(holder)) {
                return Some(format!("its Salt key is {state}; accept or delete that key"));
            }
            let near = self.near_names(holder);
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
    fn near_names(&self, holder: &Holder) -> Vec<&'a Minion> {
        let group = self.draft.group();
        let is_other_machine = |name: &Minion| {
            let instances = Presence(Vec::from_iter(self.inventory.named(name))).instances(group);
            !instances.is_empty()
                && instances.iter().all(|shown| holder.identify(Some(shown)) == Identity::Other)
        };
        self.inventory
            .names_near(&holder.minion)
            .into_iter()
            .filter(|name| group.find(name).is_none() && !is_other_machine(name))
            .collect()
    }

    pub(super) fn reclaim(&mut self, findings: &[Finding]) -> Result<()> {
        for finding in findings {
            self.protect_id(finding)?;
            let refusal = match &self.belief {
                _ if self.is_believed_about(finding) => None,
                Belief::Refused(refusal) => Some(refusal.clone()),
                _ => continue,
            };
            let refusal =
                self.draft.group().ensure_not_on_hold("nothing is reclaimed").err().or(refusal);
            match (&finding.spared, refusal) {
                // `report_dates_ahead` has already reported this holder.
                (Some(_), _) if finding.holder.date_ahead(self.draft.now()).is_some() => {}
                (Some(reason), _) => self.report_holder(Verdict::Spared, finding, reason),
                (None, Some(refusal)) => {
                    self.refuse(&finding.holder.minion, Some(finding.id), &refusal)
                }
                (None, None) => self.mark_or_release(finding)?,
            }
        }
        Ok(())
    }

    pub(super) fn may_reclaim(&self, finding: &Finding) -> bool {
        finding.spared.is_none()
            && self.is_believed_about(finding)
            && !self.draft.group().settings.hold()
    }

    /// No other account has the holder's instance, so its termination is always believed.
    fn is_believed_about(&self, finding: &Finding) -> bool {
        let is_terminated =
            matches!(finding.status, MachineStatus::Terminated { is_shown: true, .. });
        self.believes() || (is_terminated && self.inventory.has_instance_of(&finding.holder))
    }

    fn mark_or_release(&mut self, finding: &Finding) -> Result<()> {
        let reason = self.why_gone(finding);
        let has_namesake = finding.has_namesake();
        if let Some(free_at) = self.grace_ends_at(finding) {
            self.mark_missing(finding, has_namesake)?;
            let outcome = match self.draft.group().settings.reuse() {
                Reuse::Lowest if has_namesake => "give its ID to the machine that has its name",
                _ => "free its ID",
            };
            let reason = format!("{reason}; an inventory dated {free_at} or later can {outcome}");
            let (minion, id) = (Some(&finding.holder.minion), Some(finding.id));
            self.report(Verdict::Missing, minion, id, reason).free_at = Some(free_at);
        } else if self.draft.group().may_vote(finding.id) {
            self.mark_gone(finding)?;
            let reason = format!("{reason}; it has a vote, so `idalloc roster step` removes it");
            self.report_holder(Verdict::Missing, finding, reason);
        } else {
            let by_listing_alone = finding.holder.instance().is_some()
                && self.inventory.lists_instances()
                && !self.inventory.lists_minions();
            let is_still_named = !self.inventory.named(&finding.holder.minion).is_empty();
            let (left, retired, listed) = match &finding.status {
                MachineStatus::Terminated { instance, .. } => {
                    (Left::Terminated, true, instance.clone())
                }
                // Its Salt key may linger, unless this inventory would have had that.
                _ if self.basis(finding, has_namesake).is_about_machine() => {
                    (Left::Unlisted, by_listing_alone || (is_still_named && !has_namesake), None)
                }
                _ => (Left::Absent, false, None),
            };
            self.draft
                .because(&reason, |draft| draft.free_as(finding.id, left, retired, listed))?;
            self.report_holder(Verdict::Released, finding, reason);
        }
        Ok(())
    }
}
