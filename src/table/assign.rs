//! Who gets which ID.

use super::{
    Address, AddressSource, Attributes, Change, Draft, Id, Instance, MAX_HOLDERS, Minion, Reserved,
};
use crate::error::{Error, Result, error, listed};

/// A minion's request for an ID.
///
/// A plain [`Minion`] converts into one.
#[derive(Clone, Debug)]
pub struct Claim {
    pub(crate) minion: Minion,
    pub(crate) attributes: Attributes,
    pub(crate) id: Option<Id>,
    pub(crate) force: bool,
}

impl Claim {
    /// Asks for the minion's own ID if it has one, and else for the lowest free one.
    pub fn new(minion: Minion) -> Self {
        Self { minion, attributes: Attributes::default(), id: None, force: false }
    }

    /// Records where peers reach the minion. No inventory overwrites this address.
    #[must_use]
    pub fn address(mut self, address: Address) -> Self {
        self.attributes.address = Some(address);
        self.attributes.address_source = Some(AddressSource::Operator);
        self
    }

    /// Records which machine the minion is. A claim from another one is then a conflict.
    #[must_use]
    pub fn instance(mut self, instance: Instance) -> Self {
        self.attributes.instance = Some(instance);
        self
    }

    /// Asks for this ID and no other.
    #[must_use]
    pub fn id(mut self, id: u32) -> Self {
        self.id = Some(id);
        self
    }
}

impl From<Minion> for Claim {
    fn from(minion: Minion) -> Self {
        Self::new(minion)
    }
}

impl Draft {
    /// Every path that gives out a free ID ends here.
    pub fn assign(&mut self, claim: &Claim) -> Result<Id> {
        let Claim { minion, attributes, .. } = claim;
        if let Some((id, _)) = self.group().must_exist()?.find(minion) {
            self.confirm(id, claim)?;
            return Ok(id);
        }
        let id = match claim.id {
            Some(id) => self.ensure_available(id, minion, claim.force).map(|()| id)?,
            None => self.choose_id(minion)?,
        };
        // Servers that still run the old list would count a returning voter, data or no data.
        if !claim.force && self.group().may_vote(id) {
            self.group().settled_roster()?;
        }
        let name = &self.group().name;
        if self.group().holders.len() >= MAX_HOLDERS {
            return Err(error!(Full, "group {name} has {MAX_HOLDERS} holders, which is the limit")
                .with_hint("release some, or split the group"));
        }
        if let Some(near) = self.group().near_holder(minion) {
            self.warn(format!(
                "{minion} is near the name of holder {near} in group {name}; \
                 if they are one machine, release the new ID and use `idalloc rename`"
            ));
        }
        self.record(Change::Assign { minion: minion.clone(), id, attributes: attributes.clone() })?;
        Ok(id)
    }

    /// Records what is new about the holder of `id`. Returns whether anything was.
    pub fn update(&mut self, id: Id, mut new: Attributes) -> Result<bool> {
        let holder = &self.group().holders[&id];
        let same = (&new.address, new.address_source) == (&holder.address, holder.address_source);
        if same || new.address_source < holder.address_source {
            (new.address, new.address_source) = (None, None);
        }
        new.instance.take_if(|instance| holder.instance.as_ref() == Some(instance));
        new.imported.take_if(|role| holder.imported == Some(*role));
        if new == Attributes::default() {
            return Ok(false);
        }
        let previous_address = new.address.as_ref().and(holder.address.clone());
        let minion = holder.minion.clone();
        let moved = new.address.is_some();
        self.record(Change::Update { minion, id, attributes: new, previous_address })?;
        if moved && let Some(other) = self.group().voter_at_address_of(id) {
            let (name, minion) = (&self.group().name, &self.group().holders[&id].minion);
            self.warn(format!(
                "{minion} now has the address of voter {other} in group {name}; \
                 no server list that has both is published until one of them moves"
            ));
        }
        Ok(true)
    }

    fn confirm(&mut self, id: Id, claim: &Claim) -> Result<()> {
        let (name, minion) = (&self.group().name, &claim.minion);
        let holder = &self.group().holders[&id];
        if let Some(asked) = claim.id.filter(|&asked| asked != id) {
            return Err(error!(Conflict, "{minion} holds ID {id} in group {name}, not {asked}")
                .with_hint("if the table is wrong, correct it with `idalloc import --overwrite`"));
        }
        if let (Some(recorded), Some(given)) = (&holder.instance, &claim.attributes.instance)
            && recorded != given
        {
            return Err(error!(
                Conflict,
                "{minion} holds ID {id} in group {name} as instance {recorded}, not {given}"
            )
            .with_hint(
                "two machines may share this name; if the old one is gone, use `idalloc replace`",
            ));
        }
        if self.group().is_terminated_voter(id) && !claim.force {
            return Err(error!(Refused, "the machine of voter {minion} of group {name} was terminated")
                .with_hint(format!("take it out with `idalloc roster step --group {name}`; if it was not, pass --id {id} --force")));
        }
        if holder.is_marked() {
            self.record(Change::Return { minion: minion.clone(), id })?;
        }
        self.update(id, claim.attributes.clone()).map(drop)
    }

    fn choose_id(&self, minion: &Minion) -> Result<Id> {
        self.respect_hold("it gives out no new IDs")?;
        let (group, now) = (self.group(), self.now());
        let id = group.kept_for(minion, now).or_else(|| group.lowest_free(now));
        id.ok_or_else(|| self.full())
    }

    /// Checks that `minion`, which holds nothing, may have `id`.
    pub(super) fn ensure_available(&self, id: Id, minion: &Minion, force: bool) -> Result<()> {
        let (group, name) = (self.group(), &self.group().name);
        if let Some(holder) = group.holders.get(&id) {
            return Err(error!(Conflict, "ID {id} in group {name} is held by {}", holder.minion)
                .with_hint("if that machine is gone, use `idalloc replace`"));
        }
        let range = group.settings.range();
        let last_holder = group.freed.get(&id).map(|freed| &freed.minion);
        let fault = match group.reserved(id, self.now()) {
            _ if force => return Ok(()),
            Some(_) if last_holder == Some(minion) => return Ok(()),
            Some(Reserved::Barred) => "was held before and is never reused".to_owned(),
            Some(Reserved::CoolingUntil(until)) => format!("is cooling until {until}"),
            None if range.contains(id) => return Ok(()),
            None => format!("is outside the range {range}"),
        };
        Err(error!(Refused, "ID {id} in group {name} {fault}").with_hint("--force takes it anyway"))
    }

    fn full(&self) -> Error {
        let (group, name) = (self.group(), &self.group().name);
        let missing = group.holders.iter().filter(|(_, holder)| holder.is_marked());
        let (barred, cooling) = (group.freed.keys())
            .filter(|&&id| group.reserved(id, self.now()).is_some())
            .partition(|&&id| group.reserved(id, self.now()) == Some(Reserved::Barred));
        let lists: [(_, Vec<Id>); 3] = [
            ("missing", missing.map(|(&id, _)| id).collect()),
            ("cooling", cooling),
            ("never reused", barred),
        ];
        let mut message = format!("group {name} has no free ID in {}", group.settings.range());
        for (label, ids) in lists.iter().filter(|(_, ids)| !ids.is_empty()) {
            let more = if ids.len() > 20 { ", ..." } else { "" };
            message += &format!("; {label}: {}{more}", listed(ids.iter().take(20)));
        }
        error!(Full, "{message}").with_hint(format!(
            "free IDs with `idalloc reconcile`, or widen it with `idalloc group set {name} --range`"
        ))
    }
}
