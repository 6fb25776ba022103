//! Decides whether evidence is good enough to clear a mark or to end a retirement.
//!
//! Older or weaker evidence never undoes what newer or stronger evidence established.

use jiff::Timestamp;

use super::{Change, Draft, Holder, Id, Identity, Instance, Retired, Strength};
use crate::error::Result;

/// A sign that some machine exists under a name.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub instance: Option<Instance>,
    pub strength: Strength,
    pub date: Timestamp,
}

impl Evidence {
    /// A request that is being made now. It is newer than any mark, whatever the clocks say.
    pub fn of_request(instance: Option<Instance>, strength: Strength) -> Self {
        Self { instance, strength, date: Timestamp::MAX }
    }

    /// Whether this clears the holder's mark. False if it has none.
    pub fn clears_mark(&self, holder: &Holder) -> bool {
        let Some(date) = holder.marked_at() else { return false };
        let may_be_holder = match holder.identify(self.instance.as_ref()) {
            Identity::Same => true,
            Identity::Other => false,
            Identity::Unknown => !holder.basis.namesake,
        };
        let strength =
            if holder.is_terminated() { Strength::Termination } else { holder.basis.strength };
        may_be_holder && self.strength >= strength && self.date > date
    }

    /// Whether this shows a machine that may be enrolled under a retired name.
    pub fn ends_retirement(&self, retired: &Retired) -> bool {
        let may_enrol = match Identity::of(retired.instance.as_ref(), self.instance.as_ref()) {
            Identity::Same => retired.unlisted,
            Identity::Other => true,
            // If the old machine is lost, one that really runs is a new one.
            Identity::Unknown => retired.unlisted || retired.lost,
        };
        may_enrol && self.strength >= Strength::Machine && self.date >= retired.at
    }

    /// Whether this shows another instance under the name of a lost machine, however weakly.
    /// Cached grains are enough to have a voter removed, so they must also enrol its successor.
    pub fn shows_successor(&self, retired: &Retired) -> bool {
        let identity = Identity::of(retired.instance.as_ref(), self.instance.as_ref());
        retired.lost && identity == Identity::Other && self.date >= retired.at
    }
}

impl Draft {
    /// Clears the mark of the holder of `id` if the evidence is good enough.
    pub fn apply_evidence(&mut self, id: Id, evidence: &Evidence) -> Result<()> {
        if evidence.clears_mark(&self.group().holders[&id]) { self.clear_mark(id) } else { Ok(()) }
    }

    /// Gives the holder of `id` the marks that its machine had as `before`.
    pub(super) fn copy_marks(&mut self, id: Id, before: &Holder) -> Result<()> {
        let minion = self.group().holders[&id].minion.clone();
        self.because("as before", |draft| {
            if let Some(since) = before.missing_since {
                let basis = before.basis;
                draft.record(Change::Missing { minion: minion.clone(), id, since, basis })?;
            }
            if before.still_named {
                draft.record(Change::StillNamed { minion: minion.clone(), id })?;
            }
            if let Some(how) = before.gone {
                draft.record(Change::Gone { minion, id, how, as_of: None })?;
            }
            Ok(())
        })
    }

    /// Clears any mark, without asking for evidence.
    pub(super) fn clear_mark(&mut self, id: Id) -> Result<()> {
        let holder = &self.group().holders[&id];
        if !holder.is_marked() {
            return Ok(());
        }
        self.record(Change::Return { minion: holder.minion.clone(), id })
    }
}
