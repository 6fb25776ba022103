//! A holder leaves: what is remembered of it, and who may have its ID and its name afterwards.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    Address, Change, Draft, Duration, Evidence, Freed, Group, Id, Identity, Instance, Minion,
    Proof, Strength, Zone, is_default,
};
use crate::error::Result;

/// A removed voter may come back with its data, and must not find its ID on another host.
const REMOVED_VOTER_COOLDOWN: Duration = Duration::days(7);

/// A holder that has left.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Former {
    pub minion: Minion,
    #[serde(default, skip_serializing_if = "is_default")]
    pub proof: Proof,
    pub left: Left,
    pub at: Timestamp,
    pub address: Option<Address>,
    pub zone: Option<Zone>,
}

/// Why a holder has left.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Left {
    /// An operator released it.
    Released,
    /// Its name was absent for the grace.
    Absent,
    /// Its machine was absent from a listing for the grace. Its Salt key may remain.
    Unlisted,
    /// It was released or removed while its machine was missed.
    Lost,
    Terminated,
    /// A step took its vote and its ID, although its machine was there.
    Removed,
    /// A step took its vote and its ID, because it was emptied.
    Emptied,
    /// It runs with another ID, or its ID belongs to another disk.
    GaveBack,
    ReplacedBy(Minion),
    /// Its disk went to that minion's machine. Nobody may have been awake, so its name can enrol.
    MovedTo(Minion),
    RenamedTo(Minion),
}

impl Former {
    pub fn instance(&self) -> Option<&Instance> {
        self.proof.instance.as_ref()
    }

    /// Whether its machine no longer exists, so that whoever has its name is another one.
    pub fn is_lost(&self) -> bool {
        matches!(self.left, Left::Lost | Left::Terminated | Left::MovedTo(_))
    }

    /// Whether a pass has freed it without knowing that its machine has ended.
    pub fn was_only_absent(&self) -> bool {
        matches!(self.left, Left::Absent | Left::Unlisted)
    }

    pub fn is_replaced(&self) -> bool {
        matches!(self.left, Left::ReplacedBy(_))
    }

    /// Says who carried on with its ID, if anyone did.
    pub fn succession(&self) -> Option<String> {
        match &self.left {
            Left::ReplacedBy(new) => Some(format!("{new} took over its ID at {:.0}", self.at)),
            Left::MovedTo(new) => Some(format!("its disk moved to {new} at {:.0}", self.at)),
            Left::RenamedTo(new) => Some(format!("it was renamed to {new} at {:.0}", self.at)),
            _ => None,
        }
    }

    /// Whether the evidence shows a machine that may be enrolled under this retired name.
    pub fn is_unretired_by(&self, evidence: &Evidence) -> bool {
        let may_enrol = match Identity::of(self.instance(), evidence.instance.as_ref()) {
            Identity::Same => self.left == Left::Unlisted,
            Identity::Other => true,
            Identity::Unknown => self.left == Left::Unlisted || self.is_lost(),
        };
        may_enrol && evidence.strength >= Strength::Machine && evidence.date >= self.at
    }

    /// Whether the evidence shows another instance under the name of a lost machine, however
    /// weakly. Cached grains are enough to have a voter removed, so they also enrol its successor.
    pub fn has_successor_in(&self, evidence: &Evidence) -> bool {
        let identity = Identity::of(self.instance(), evidence.instance.as_ref());
        self.is_lost() && identity == Identity::Other && evidence.date >= self.at
    }
}

impl Draft {
    /// Frees an ID. The name is retired if its Salt key may be a leftover.
    pub fn free(&mut self, id: Id, left: Left) -> Result<()> {
        let retired = !matches!(left, Left::Absent | Left::Emptied | Left::GaveBack);
        self.free_as(id, left, retired, None)
    }

    /// Every path that frees an ID ends here. `listed` is an instance that was never recorded.
    pub fn free_as(
        &mut self,
        id: Id,
        left: Left,
        retired: bool,
        listed: Option<Instance>,
    ) -> Result<()> {
        let (holder, is_voter) = (&self.group().holders[&id], self.group().is_voter(id));
        self.record(Change::Release {
            minion: holder.minion.clone(),
            id,
            retired,
            instance: listed.or(holder.proof.instance.clone()),
            cooldown: (is_voter && left != Left::GaveBack).then_some(REMOVED_VOTER_COOLDOWN),
            left: Some(left),
            versioned: is_voter,
            earlier_fields: Default::default(),
        })
    }
}

impl Group {
    pub(super) fn last_id_of(&self, minion: &Minion) -> Option<Id> {
        self.last_freed(|former| former.minion == *minion)
    }

    /// The ID that was freed last, among those whose last holders pass `test`.
    pub(super) fn last_freed(&self, test: impl Fn(&Former) -> bool) -> Option<Id> {
        let own = self.freed.iter().filter(|(_, freed)| test(&freed.former));
        own.max_by_key(|(_, freed)| freed.revision).map(|(id, _)| *id)
    }

    /// What is remembered of the last ID of a minion that holds none now.
    pub fn last_freed_by(&self, minion: &Minion) -> Option<&Freed> {
        self.last_id_of(minion).filter(|_| self.find(minion).is_none()).map(|id| &self.freed[&id])
    }

    /// The last machine that had this name, if it is remembered.
    pub(super) fn last_named(&self, minion: &Minion) -> Option<&Former> {
        self.retirement(minion).or_else(|| Some(&self.freed[&self.last_id_of(minion)?].former))
    }
}
