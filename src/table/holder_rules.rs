//! What an operator can do to one holder: release, replace, rename, pin.

use super::{
    Attributes, Change, Draft, Group, Holder, Id, Instance, Left, MachineNames, Minion, Reuse,
    Revision,
};
use crate::error::{Result, error};

/// Conditions that keep a late or repeated release from hitting a successor of the same name.
///
/// The default has none.
#[derive(Clone, Debug, Default)]
pub struct Fence {
    pub(crate) instance: Option<Instance>,
    pub(crate) generation: Option<Revision>,
}

/// A request to hand the ID of `old` to the machine `new`, which may have the same name.
pub struct Replacement {
    pub old: Minion,
    pub new: Minion,
    pub attributes: Attributes,
    /// The operator's word that a voter's old host and its data are gone.
    pub destroyed: bool,
    /// The operator's word that the old machine's disk is now on the new one.
    pub moved: bool,
}

impl Replacement {
    pub fn new(old: &Minion, new: &Minion, attributes: Attributes) -> Self {
        Self { old: old.clone(), new: new.clone(), attributes, destroyed: false, moved: false }
    }
}

impl Fence {
    /// Releases only a holder that has this instance on record.
    #[must_use]
    pub fn instance(self, instance: Instance) -> Self {
        Self { instance: Some(instance), ..self }
    }

    /// Releases only a holder that still has this [generation](crate::Assignment::generation).
    #[must_use]
    pub fn generation(self, generation: u64) -> Self {
        Self { generation: Some(generation), ..self }
    }

    fn mismatch(&self, holder: &Holder) -> Option<String> {
        if let Some(given) = &self.instance
            && holder.instance() != Some(given)
        {
            let recorded = holder.instance().map_or("unrecorded", Instance::as_str);
            return Some(format!("its instance is {recorded}, not {given}"));
        }
        let given = self.generation.filter(|&given| given != holder.generation)?;
        Some(format!("its generation is {}, not {given}", holder.generation))
    }
}

impl Draft {
    /// Frees the minion's ID, if it has one, and retires the minion. Otherwise it ends its wait.
    pub fn release(&mut self, minion: &Minion, fence: &Fence) -> Result<Option<Id>> {
        let group = self.group().must_exist()?;
        let name = &group.name;
        let Some((id, holder)) = group.find(minion) else {
            if let Some(near) = group.near_holder(minion) {
                self.warn(format!("{minion} holds no ID in group {name}, but {near} does"));
            }
            return self.end_wait(minion).map(|()| None);
        };
        if let Some(mismatch) = fence.mismatch(holder) {
            let error =
                error!(Conflict, "cannot release {minion} (ID {id} in group {name}): {mismatch}");
            return Err(
                error.with_hint("another machine may have that name now; see `idalloc list`")
            );
        }
        self.ensure_releasable(id)?;
        let is_missed = holder.is_terminated() || holder.standing.basis().is_about_machine();
        self.free(id, if is_missed { Left::Lost } else { Left::Released })?;
        Ok(Some(id))
    }

    pub fn replace(&mut self, request: &Replacement) -> Result<Id> {
        let (old, new, mut attributes) = (&request.old, &request.new, request.attributes.clone());
        let (group, name) = (self.group(), &self.group().name);
        if let Some(id) = self.already_replaced(old, new, &attributes) {
            return self.update(id, attributes).map(|_| id);
        }
        let (id, holder) = group.must_find(old)?;
        if request.moved {
            return self.hand_over(id, new, attributes).map(|()| id);
        }
        if new != old
            && let Some((other, _)) = group.find(new)
        {
            return Err(error!(Conflict, "{new} already holds ID {other} in group {name}")
                .with_hint("release that first: a minion has one ID in a group"));
        }
        self.ensure_own_machine(id, new, &attributes)?;
        self.group().ensure_not_on_hold("no holder can be replaced")?;
        if group.settings.reuse() == Reuse::Never {
            return Err(error!(
                Refused,
                "cannot replace {old}: group {name} never gives an ID to a second machine"
            )
            .with_hint("release the old minion and assign the new one"));
        }
        if new == old && attributes.address_source < holder.address_source {
            attributes.address.clone_from(&holder.address);
            attributes.address_source = holder.address_source;
        }
        self.ensure_voter_replaceable(id, &attributes, request.destroyed)?;
        let (minion, previous) = (new.clone(), old.clone());
        let versioned = self.group().is_voter(id);
        self.record(Change::Replace { minion, id, previous, attributes, moved: false, versioned })?;
        Ok(id)
    }

    /// Refuses a successor for `id` whose machine holds another ID.
    pub(super) fn ensure_own_machine(
        &self,
        id: Id,
        new: &Minion,
        given: &Attributes,
    ) -> Result<()> {
        let names = MachineNames::default().with_address(given.address.as_ref());
        match self.group().holder_on_machine(new, given.proof.instance.as_ref(), &names) {
            Some((held, _)) if held != id => {
                let hint = "release that first: a machine has one ID in a group";
                Err(self.group().second_id_error(new, held).with_hint(hint))
            }
            _ => Ok(()),
        }
    }

    /// Recognises a repeat, which must succeed and change nothing.
    fn already_replaced(&self, old: &Minion, new: &Minion, given: &Attributes) -> Option<Id> {
        let (id, holder) = self.group().find(new)?;
        let instance = given.proof.instance.as_ref();
        let same_instance = instance.is_some() && instance == holder.instance();
        let done = if old == new {
            same_instance
        } else {
            let left = &self.group().retirement(old)?.left;
            matches!(left, Left::ReplacedBy(to) | Left::MovedTo(to) if to == new)
                && (same_instance || instance.is_none())
        };
        done.then_some(id)
    }

    /// Gives a holder a new name. The machine stays the same, with its generation and its marks.
    pub fn rename(&mut self, old: &Minion, new: &Minion) -> Result<()> {
        let group = self.group();
        let (id, _) = group.must_find(old)?;
        if old == new {
            return Ok(());
        }
        if let Some((other, _)) = group.find(new) {
            let name = &group.name;
            return Err(error!(Conflict, "{new} already holds ID {other} in group {name}")
                .with_hint("if both names are one machine, release the ID that it does not use"));
        }
        self.record(Change::Rename {
            minion: new.clone(),
            id,
            previous: old.clone(),
            keeps_mark: true,
        })
    }

    pub fn set_pinned(&mut self, minion: &Minion, pinned: bool) -> Result<()> {
        let (id, holder) = self.group().must_find(minion)?;
        let minion = minion.clone();
        match (holder.pinned, pinned) {
            (false, true) => self.record(Change::Pin { minion, id }),
            (true, false) => self.record(Change::Unpin { minion, id }),
            _ => Ok(()),
        }
    }
}

impl Group {
    pub fn was_renamed(&self, old: &Minion, new: &Minion) -> bool {
        self.retirement(old).is_some_and(|retired| retired.left == Left::RenamedTo(new.clone()))
    }
}
