//! Holders whose machines are gone while another machine has their name.

use super::status::MachineStatus;
use super::{Finding, Pass, Presence, Verdict};
use crate::error::{Error, ErrorKind, Result, error, listed};
use crate::table::{Draft, Replacement, Reuse};

impl Pass<'_> {
    /// Handles a holder whose name is on another machine. Returns false if it is left for
    /// [`Self::reclaim`], like any holder that is gone.
    pub(super) fn handle_namesake(
        &mut self,
        finding: &Finding,
        namesake: &Presence,
    ) -> Result<bool> {
        self.known.extend(namesake.0.iter().filter_map(|machine| machine.minion.clone()));
        let (minion, group) = (&finding.holder.minion, self.draft.group());
        if finding.is_newer {
            return Ok(false);
        }
        if group.may_vote(finding.id) {
            self.protect_id(finding)?;
            if self.may_reclaim(finding) && self.grace_ends_at(finding).is_none() {
                self.mark_gone(finding)?;
            }
            self.refuse(minion, Some(finding.id), &self.namesake_refusal(finding));
            return Ok(true);
        }
        let is_due = self.may_reclaim(finding) && self.grace_ends_at(finding).is_none();
        let may_inherit = match group.settings.reuse() {
            Reuse::Lowest => true,
            Reuse::Never => false,
            Reuse::Terminated => {
                matches!(finding.status, MachineStatus::Terminated { .. })
                    || self.inventory.shows_as_deleted(&finding.holder)
            }
        };
        if !is_due || !may_inherit {
            return Ok(false);
        }
        let instances = namesake.instances(group);
        if instances.len() > 1 {
            let reason =
                format!("its machine is gone, and instances {} share its name", listed(instances));
            self.report_holder(Verdict::Spared, finding, reason);
            return Ok(true);
        }
        if self.inventory.is_stopped(namesake, group)
            || self.refusal_of_outsider(namesake).is_some()
        {
            return Ok(false);
        }
        let mut attributes = namesake.claim(minion, group, &namesake.facts()).attributes;
        attributes.awaits_disk = finding.holder.disk_of_id().map(|_| true);
        let replace =
            |draft: &mut Draft| draft.replace(&Replacement::new(minion, minion, attributes));
        match self.draft.because(&self.why_gone(finding), replace) {
            Ok(_) => self.report_update(finding),
            Err(error) if error.kind() == ErrorKind::Conflict => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    pub(super) fn namesake_refusal(&self, finding: &Finding) -> Error {
        let (minion, group) = (&finding.holder.minion, self.draft.group());
        let noun = if group.may_vote(finding.id) { "voter" } else { "holder" };
        error!(
            Refused,
            "{noun} {minion} of group {} is gone, and another machine has its name", group.name
        )
        .with_hint(format!(
            "{}; if the recorded instance is wrong, `idalloc import --overwrite` corrects it",
            group.replacement_advice(finding.id, None)
        ))
    }
}
