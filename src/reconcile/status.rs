//! What an inventory says about one holder's machine.

use super::{Inventory, Machine, Origin, Presence};
use crate::table::{Former, Group, Holder, Id, Identity, Instance, Strength};

pub enum MachineStatus<'a> {
    /// Its machine exists, perhaps under another name. `namesakes` have its name too.
    Present { presence: Presence<'a>, namesakes: Vec<Instance> },
    /// Several machines, alive or not, could be the holder's, and no instance tells which.
    Ambiguous(Presence<'a>),
    /// Its machine is not listed. `namesake` is another machine that has its name.
    Absent { namesake: Option<Presence<'a>> },
    Terminated {
        instance: Option<Instance>,
        /// False if only an earlier inventory has shown it.
        is_shown: bool,
        namesake: Option<Presence<'a>>,
    },
}

pub fn find_machine<'a>(id: Id, group: &Group, inventory: &'a Inventory) -> MachineStatus<'a> {
    let holder = &group.holders[&id];
    let own = holder.proof.instance.iter().flat_map(|instance| inventory.on_instance(instance));
    let own: Vec<_> = own.collect();
    let is_own_alive = own.iter().any(|machine| !machine.is_terminated());
    let mut entries = Vec::from_iter(inventory.named(&holder.minion));
    // A short name was matched without knowing the holder's domain.
    entries.retain(|entry| entry.origin != Origin::Matched || holder.is_named_in(&entry.names()));
    if entries.is_empty() && !is_own_alive {
        entries = entries_by_alias(holder, group, inventory);
    }

    let (mut same, mut other, mut unknown) = (own, Vec::new(), Vec::new());
    for machine in entries {
        let instance = machine.instance_in(group);
        // Salt's cache keeps a predecessor's grains until its successor first connects.
        let is_predecessor = instance.as_ref().is_some_and(|shown| holder.has_replaced(shown));
        let has_ended = instance.as_ref().is_some_and(|shown| inventory.is_terminated(shown));
        // The cache must not overrule a mark that came from a listing of machines.
        let is_outranked = holder.standing.basis().strength > Strength::Name;
        let is_stale = machine.is_bare_name() && (is_predecessor || has_ended || is_outranked);
        match holder.identify(instance.as_ref()) {
            // This entry was found by its instance, so it is in `same` already.
            Identity::Same if holder.instance().is_some() && machine.instance.is_some() => {}
            Identity::Same => same.push(machine),
            Identity::Other if is_stale => unknown.push(machine),
            Identity::Other if has_ended || holder.instance().is_none() => {}
            Identity::Other => other.push(machine),
            Identity::Unknown => unknown.push(machine),
        }
    }

    let ended = same.iter().find(|machine| machine.is_terminated());
    // A marked holder without a vote was only waiting for a hold or a pin to end.
    if ended.is_some() || (holder.is_terminated() && !group.may_vote(id)) {
        return MachineStatus::Terminated {
            instance: ended.and_then(|ended| ended.instance.clone()),
            is_shown: ended.is_some(),
            namesake: namesake([other, living(&unknown)].concat(), group),
        };
    }
    // Its key and its cached grains outlive a machine that the cloud has deleted.
    if other.is_empty() && inventory.shows_as_deleted(holder) {
        same.clear();
        unknown.retain(|machine| !machine.is_bare_name());
    }
    // A listing outranks a cached grain, whichever of the two has the holder's instance.
    let is_listed = |machines: &[&Machine]| machines.iter().any(|entry| !entry.is_bare_name());
    if is_listed(&same) || (!same.is_empty() && !is_listed(&other)) {
        let unnamed = living(&unknown).into_iter().filter(|machine| machine.instance.is_none());
        let presence = Presence(same.into_iter().chain(unnamed).collect());
        let namesakes = other.iter().filter_map(|machine| machine.instance.clone()).collect();
        return MachineStatus::Present { presence, namesakes };
    }
    if !other.is_empty() {
        return MachineStatus::Absent {
            namesake: namesake([other, living(&unknown)].concat(), group),
        };
    }
    status_by_name(holder, group.may_vote(id), &unknown, inventory)
}

/// Judges entries that have the holder's name, and may or may not be its machine.
fn status_by_name<'a>(
    holder: &Holder,
    may_vote: bool,
    entries: &[&'a Machine],
    inventory: &Inventory,
) -> MachineStatus<'a> {
    let presence = Presence(living(entries));
    // A termination concerns one machine, and not a later holder of its name.
    let is_predecessor = |entry: &Machine| {
        let mut earlier = holder.predecessors.iter().filter_map(Former::instance);
        earlier.any(|instance| entry.instance.as_ref() == Some(instance))
    };
    let ended = entries.iter().find(|entry| entry.is_terminated() && !is_predecessor(entry));
    if let Some(ended) = ended {
        // Listings forget the oldest termination first. So once the predecessor's is forgotten,
        // no other can be from before the holder.
        let may_be_earlier = holder.predecessors.last().is_some_and(|predecessor| {
            predecessor.instance().is_none_or(|instance| inventory.is_terminated(instance))
        });
        if !presence.is_alive() && !may_be_earlier {
            let instance = ended.instance.clone();
            return MachineStatus::Terminated { instance, is_shown: true, namesake: None };
        }
        // The voter may well be the terminated machine.
        if may_vote {
            return MachineStatus::Ambiguous(presence);
        }
    }
    match presence.machine_count() {
        0 => MachineStatus::Absent { namesake: None },
        1 => MachineStatus::Present { presence, namesakes: Vec::new() },
        _ => MachineStatus::Ambiguous(presence),
    }
}

/// The entries of machines that have the holder's name among their other names.
fn entries_by_alias<'a>(
    holder: &Holder,
    group: &Group,
    inventory: &'a Inventory,
) -> Vec<&'a Machine> {
    let mut entries = inventory.aliased(&holder.minion);
    entries.retain(|machine| {
        let is_holder = machine.minion.as_ref().is_some_and(|name| group.find(name).is_some());
        let is_own = holder.identify(machine.instance.as_ref()) == Identity::Same;
        // The grains of another holder are no sign of this one.
        is_own || (!(is_holder && machine.is_bare_name()) && holder.is_named_in(&machine.names()))
    });
    entries
}

/// The machine that has taken a holder's name, unless it holds an ID under another one.
fn namesake<'a>(mut entries: Vec<&'a Machine>, group: &Group) -> Option<Presence<'a>> {
    let is_held = |instance: &Instance| group.holder_of_instance(instance).is_some();
    entries.retain(|machine| !machine.instance.as_ref().is_some_and(is_held));
    let is_machine =
        |machine: &&Machine| !machine.is_bare_name() || machine.instance_in(group).is_some();
    entries.iter().any(is_machine).then_some(Presence(entries))
}

fn living<'a>(entries: &[&'a Machine]) -> Vec<&'a Machine> {
    entries.iter().copied().filter(|machine| !machine.is_terminated()).collect()
}
