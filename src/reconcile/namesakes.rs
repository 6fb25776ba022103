//! Holders whose machines are gone while another machine has their name.

use super::Presence;
use super::{Case, Pass, Verdict};
use crate::error::{Error, ErrorKind, Result, error, listed};
use crate::table::{Draft, Reuse};

impl Pass<'_> {
    /// Handles a holder whose name is on another machine. Returns false if it is left for
    /// [`Self::reclaim`], like any holder that is gone.
    pub(super) fn meet_namesake(&mut self, case: &Case, namesake: &Presence) -> Result<bool> {
        self.known.extend(namesake.0.iter().filter_map(|machine| machine.minion.clone()));
        let (minion, group) = (&case.holder.minion, self.draft.group());
        if case.holder.is_newer_than(self.inventory.taken_at) {
            return Ok(false);
        }
        if group.may_vote(case.id) {
            self.protect_id(case)?;
            if self.may_reclaim(case) && self.wait_until(case).is_none() {
                self.mark_gone(case)?;
            }
            self.refuse(minion, Some(case.id), &self.namesake_refusal(case));
            return Ok(true);
        }
        let is_due = self.may_reclaim(case) && self.wait_until(case).is_none();
        if !is_due || group.settings.reuse() == Reuse::Never {
            return Ok(false);
        }
        let instances = namesake.instances(group);
        if instances.len() > 1 {
            let reason =
                format!("its machine is gone, and instances {} share its name", listed(instances));
            self.report_holder(Verdict::Spared, case, reason);
            return Ok(true);
        }
        let attributes = namesake.claim(minion, group, &namesake.facts()).attributes;
        let replace = |draft: &mut Draft| draft.replace(minion, minion, attributes, false);
        match self.draft.because(&self.why_gone(case), replace) {
            Ok(_) => self.report_update(case),
            Err(error) if error.kind() == ErrorKind::Conflict => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    pub(super) fn namesake_refusal(&self, case: &Case) -> Error {
        let (minion, group) = (&case.holder.minion, self.draft.group());
        let noun = if group.may_vote(case.id) { "voter" } else { "holder" };
        error!(
            Refused,
            "{noun} {minion} of group {} is gone, and another machine has its name", group.name
        )
        .with_hint(format!(
            "{}; if the recorded instance is wrong, `idalloc import --overwrite` corrects it",
            group.way_to_succeed(case.id, None)
        ))
    }
}
