//! Retired names that may be enrolled again.

use super::{Origin, Pass, Presence};
use crate::error::Result;
use crate::table::{Change, Former, Left};

impl Pass<'_> {
    pub(super) fn end_retirements(&mut self) -> Result<()> {
        if !self.believes() || self.draft.group().settings.hold() {
            return Ok(());
        }
        for retired in self.draft.group().retired.all().clone() {
            if let Some(reason) = self.reason_to_unretire(&retired) {
                let (minion, earlier_fields) = (retired.minion, Default::default());
                self.draft
                    .because(reason, |it| it.record(Change::Unretire { minion, earlier_fields }))?;
            }
        }
        Ok(())
    }

    /// A retirement ends once the name belongs to a new machine, or its Salt key is gone.
    fn reason_to_unretire(&self, retired: &Former) -> Option<&'static str> {
        let (inventory, group) = (self.inventory, self.draft.group());
        let entries = inventory.named(&retired.minion);
        if let Some(presence) = Presence::among(entries) {
            // The old machine may be listed beside a namesake, and must not be enrolled.
            let instances = presence.instances(group);
            let is_still_there = retired.instance().is_some_and(|old| instances.contains(old));
            let is_new = presence.evidence(group).iter().any(|new| retired.is_unretired_by(new));
            let may_end = is_new && (retired.left == Left::Unlisted || !is_still_there);
            return may_end.then_some("a new instance has the name");
        }
        // A listing of machines says nothing about keys. Nor does Salt's cache, but where no
        // instances are recorded it may be the only inventory that there is.
        let is_plain_name = retired.instance().is_none() && !retired.is_lost();
        let knows_keys = inventory.has(Origin::Keys)
            || inventory.has(Origin::Names)
            || (inventory.has(Origin::Returns) && is_plain_name);
        let has_left = entries.is_empty() && knows_keys && retired.at <= inventory.taken_at;
        has_left.then_some("no inventory has the name any more")
    }
}
