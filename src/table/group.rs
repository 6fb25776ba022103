//! A group's state, and the questions that rules ask of it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    Address, GroupName, Holder, Id, Instance, MAX_HOLDERS, Minion, Reuse, Revision, Role, Roster,
    Settings, Step, is_default,
};
use crate::error::{Result, error};

/// A named ID space.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub name: GroupName,
    /// False before creation and after deletion, when only `freed` and `retired` mean anything.
    pub exists: bool,
    pub settings: Settings,
    pub holders: BTreeMap<Id, Holder>,
    /// Every ID that was held once and is not held now.
    pub freed: BTreeMap<Id, Freed>,
    /// Oldest first.
    pub retired: VecDeque<Retired>,
    /// Present once a quorum group has published its voters.
    pub roster: Option<Roster>,
    /// The last inventory lacked so many holders that it was not believed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_doubt: bool,
}

/// What is remembered of an ID that nobody holds.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Freed {
    pub minion: Minion,
    pub at: Timestamp,
    /// Orders the IDs of one former holder even if the clock does not.
    pub revision: Revision,
    /// Cooling that holds whatever the settings say.
    pub cools_until: Option<Timestamp>,
    /// A bar that holds whatever the settings say.
    #[serde(default, skip_serializing_if = "is_default")]
    pub barred: bool,
    pub last_machine: Option<LastMachine>,
}

/// The machine that last had a freed ID.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LastMachine {
    pub instance: Option<Instance>,
    /// It no longer exists, so whoever comes with only its name is another machine.
    #[serde(skip_serializing_if = "is_default")]
    pub lost: bool,
    /// It only left a listing. It may be enrolled again, but not for its name alone.
    #[serde(skip_serializing_if = "is_default")]
    pub unlisted: bool,
}

/// A removed minion that must not be enrolled again just because its Salt key lingers.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retired {
    pub minion: Minion,
    pub instance: Option<Instance>,
    pub successor: Option<Successor>,
    /// Its machine no longer exists.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost: bool,
    /// Its machine only left a listing, and may be enrolled again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unlisted: bool,
    pub at: Timestamp,
}

/// Who carried on with a retired minion's ID.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Successor {
    ReplacedBy(Minion),
    RenamedTo(Minion),
}

/// Why a freed ID is kept from everyone but its last holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reserved {
    Barred,
    CoolingUntil(Timestamp),
}

/// How a group's IDs are used.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Usage {
    pub used: u64,
    pub free: u64,
    pub missing: u64,
    pub cooling: u64,
    pub barred: u64,
}

impl Group {
    /// A group that has not been created yet.
    pub fn blank(name: GroupName) -> Self {
        Self {
            name,
            exists: false,
            settings: Settings::default(),
            holders: BTreeMap::new(),
            freed: BTreeMap::new(),
            retired: VecDeque::new(),
            roster: None,
            in_doubt: false,
        }
    }

    pub fn must_exist(&self) -> Result<&Self> {
        if self.exists {
            return Ok(self);
        }
        Err(error!(NotFound, "there is no group {}", self.name).with_hint(
            "`idalloc group list` shows the groups, and `idalloc group set` creates one",
        ))
    }

    pub fn find(&self, minion: &Minion) -> Option<(Id, &Holder)> {
        let found = self.holders.iter().find(|(_, holder)| holder.minion == *minion);
        found.map(|(id, holder)| (*id, holder))
    }

    pub fn must_find(&self, minion: &Minion) -> Result<(Id, &Holder)> {
        self.must_exist()?.find(minion).ok_or_else(|| {
            let hint = match self.near_holder(minion) {
                Some(near) => format!("{near} holds one; names are exact and case-sensitive"),
                None => format!("`idalloc list --group {}` shows the holders", self.name),
            };
            error!(NotFound, "{minion} holds no ID in group {}", self.name).with_hint(hint)
        })
    }

    pub fn near_holder(&self, minion: &Minion) -> Option<&Minion> {
        let mut holders = self.holders.values().map(|holder| &holder.minion);
        holders.find(|holder| *holder != minion && holder.is_near(minion))
    }

    pub fn retirement(&self, minion: &Minion) -> Option<&Retired> {
        self.retired.iter().find(|retired| retired.minion == *minion)
    }

    pub fn reserved(&self, id: Id, now: Timestamp) -> Option<Reserved> {
        let freed = self.freed.get(&id)?;
        if freed.barred || self.settings.reuse() == Reuse::Never {
            return Some(Reserved::Barred);
        }
        // Without a cooldown there is nothing to wait for, even if the clock has gone back.
        let cooldown = self.settings.cooldown();
        let by_settings = (!is_default(&cooldown)).then(|| cooldown.after(freed.at));
        let until = by_settings.max(freed.cools_until)?;
        (now < until).then_some(Reserved::CoolingUntil(until))
    }

    pub fn lowest_free(&self, now: Timestamp) -> Option<Id> {
        let mut held = self.holders.keys().copied().peekable();
        self.settings.range().ids().find(|&id| {
            while held.next_if(|&other| other < id).is_some() {}
            held.peek() != Some(&id) && self.reserved(id, now).is_none()
        })
    }

    /// The held IDs that a narrowed range, or `--force`, has left outside it.
    pub fn outside_range(&self) -> Vec<Id> {
        let range = self.settings.range();
        self.holders.keys().copied().filter(|&id| !range.contains(id)).collect()
    }

    pub fn usage(&self, now: Timestamp) -> Usage {
        let range = self.settings.range();
        let mut usage = Usage { free: range.count(), ..Usage::default() };
        for (&id, holder) in &self.holders {
            usage.used += 1;
            usage.missing += u64::from(holder.is_marked());
            usage.free -= u64::from(range.contains(id));
        }
        for &id in self.freed.keys() {
            match self.reserved(id, now) {
                Some(Reserved::Barred) => usage.barred += 1,
                Some(Reserved::CoolingUntil(_)) => usage.cooling += 1,
                None => continue,
            }
            usage.free = usage.free.saturating_sub(range.contains(id).into());
        }
        usage.free = usage.free.min((MAX_HOLDERS as u64).saturating_sub(usage.used));
        usage
    }

    pub fn voters(&self) -> Option<&BTreeSet<Id>> {
        self.roster.as_ref().map(|roster| &roster.voters)
    }

    pub fn is_voter(&self, id: Id) -> bool {
        self.voters().is_some_and(|voters| voters.contains(&id))
    }

    pub fn role(&self, id: Id) -> Role {
        if self.is_voter(id) { Role::Voter } else { Role::Observer }
    }

    /// What messages call the holder of `id`.
    pub fn label(&self, id: Id) -> String {
        match self.holders.get(&id) {
            Some(holder) => format!("{} (ID {id})", holder.minion),
            None => format!("the former holder of ID {id}"),
        }
    }

    /// Whether running servers may still count this ID's vote.
    pub fn may_vote(&self, id: Id) -> bool {
        self.is_voter(id) || self.pending_step().is_some_and(|step| step.id == id)
    }

    pub fn pending_step(&self) -> Option<&Step> {
        self.roster.as_ref()?.pending.as_ref()
    }

    /// A voter, other than the holder of `id`, that has this address.
    pub(super) fn other_voter_at(&self, id: Id, address: &Address) -> Option<&Minion> {
        let others = self.voters()?.iter().filter(|&&other| other != id);
        let mut others = others.filter_map(|other| self.holders.get(other));
        others.find(|other| other.is_at(address)).map(|other| &other.minion)
    }

    pub fn wanted_voters(&self) -> Result<usize> {
        let name = &self.must_exist()?.name;
        self.settings.voters.map(|count| count.get().into()).ok_or_else(|| {
            error!(Invalid, "group {name} is not a quorum group")
                .with_hint(format!("make it one with `idalloc group set {name} --voters 3`"))
        })
    }
}
