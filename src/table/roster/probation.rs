//! A member that comes back from an outage must stay well for a while, and for longer each time.
//!
//! This one rule covers a server that crashes after each start, and a machine that comes and goes.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::table::{Group, Id};

/// The probation stops growing at this outage in a row.
const MAX_OUTAGES: u8 = 6;

/// A member's last return from an outage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probation {
    pub since: Timestamp,
    /// How many outages it has had in a row, up to [`MAX_OUTAGES`].
    pub outages: u8,
    /// When the outage began.
    pub down_since: Timestamp,
    /// When the first outage began after which it did not pass its probation.
    pub failing_since: Timestamp,
}

impl Probation {
    /// Whether the outage began during an earlier probation.
    pub fn is_relapse(&self) -> bool {
        self.failing_since < self.down_since
    }
}

impl Group {
    /// Until when the member must stay well, if it is on probation at `now`.
    pub fn probation(&self, id: Id, now: Timestamp) -> Option<Timestamp> {
        let Probation { since, outages, .. } = self.holders[&id].probation?;
        Some(self.end_of_probation(since, outages)).filter(|&until| now < until)
    }

    /// Outages are forgotten once the member has been well for twice the longest probation.
    pub fn had_recent_outage(&self, id: Id, now: Timestamp) -> bool {
        let last = self.holders[&id].probation;
        last.is_some_and(|last| now < self.end_of_probation(last.since, MAX_OUTAGES + 1))
    }

    /// Since when a member that has gone down during its probation has been failing.
    pub(super) fn failing_since(&self, id: Id) -> Option<Timestamp> {
        let holder = &self.holders[&id];
        self.probation(id, holder.down_since?).and(Some(holder.probation?.failing_since))
    }

    /// Whether it has failed on probation for `dead_after`. That holds while it serves again too,
    /// since a server may start quickly and crash later.
    pub(super) fn keeps_failing(&self, id: Id, now: Timestamp) -> bool {
        let is_late = |since, time| self.settings.dead_after().after(since) <= time;
        let last = self.holders[&id].probation.filter(|_| self.probation(id, now).is_some());
        self.failing_since(id).is_some_and(|since| is_late(since, now))
            || last.is_some_and(|last| {
                last.is_relapse() && is_late(last.failing_since, last.down_since)
            })
    }

    /// For a member that was down since `down_since`, and serves again at `now`.
    pub(super) fn next_probation(
        &self,
        id: Id,
        down_since: Timestamp,
        now: Timestamp,
    ) -> Probation {
        let last = self.holders[&id].probation.filter(|_| self.had_recent_outage(id, down_since));
        let earlier = last.map_or(0, |last| last.outages);
        // Of a dismissed member only the host is back, which proves less. So it skips the first.
        let least = u8::from(self.is_dismissed(id));
        Probation {
            since: now,
            outages: earlier.clamp(least, MAX_OUTAGES - 1) + 1,
            down_since,
            failing_since: self.failing_since(id).unwrap_or(down_since),
        }
    }

    /// The first lasts `stable_after`, the second `dead_after`, and each later one twice the last.
    fn end_of_probation(&self, since: Timestamp, outages: u8) -> Timestamp {
        let (stable_after, dead_after) = (self.settings.stable_after(), self.settings.dead_after());
        if outages <= 1 {
            return stable_after.after(since);
        }
        let length = stable_after.max(dead_after).to_std();
        let length = length.saturating_mul(2_u32.saturating_pow(u32::from(outages) - 2));
        since.saturating_add(length).unwrap_or(Timestamp::MAX)
    }
}
