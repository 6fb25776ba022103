//! What an inventory says about one holder.

use crate::inventory::{Inventory, Machine, Presence, State};
use crate::table::{Holder, Instance};

pub enum Sighting<'a> {
    /// Its machine exists, perhaps under another name.
    Present(Presence<'a>),
    /// Its recorded instance is gone, and another one has its name.
    Rebuilt(Presence<'a>),
    Terminated(Option<&'a Instance>),
    Absent,
}

pub fn sight<'a>(holder: &Holder, inventory: &'a Inventory) -> Sighting<'a> {
    let is_replaced = |machine: &&Machine| {
        let instance = &machine.instance;
        instance.is_some() && *instance == holder.replaced_instance && *instance != holder.instance
    };
    let entries = || inventory.named(&holder.minion).iter().filter(|machine| !is_replaced(machine));
    let presence = Presence::among(entries());
    let Some(recorded) = &holder.instance else {
        return match (presence, entries().find(|machine| machine.is_terminated())) {
            (Some(presence), _) => Sighting::Present(presence),
            (None, Some(ended)) => Sighting::Terminated(ended.instance.as_ref()),
            (None, None) => Sighting::Absent,
        };
    };
    let by_name_alone =
        || entries().filter(|machine| machine.instance.is_none() && !machine.is_terminated());
    let by_instance = inventory.instance(recorded);
    match (by_instance, presence) {
        (Some(own), _) if !own.is_terminated() => {
            let is_own = |machine: &&Machine| machine.instance.as_ref() == Some(recorded);
            let own = [own].into_iter().chain(entries().filter(is_own));
            Sighting::Present(Presence(own.chain(by_name_alone()).collect()))
        }
        (_, Some(presence)) if !presence.instances().is_empty() => Sighting::Rebuilt(presence),
        (Some(ended), _) if by_name_alone().all(|machine| machine.state != State::Alive) => {
            Sighting::Terminated(ended.instance.as_ref())
        }
        (_, Some(presence)) => Sighting::Present(presence),
        // A row that names no instance can only mean the holder.
        _ if entries().any(|machine| machine.is_terminated() && machine.instance.is_none()) => {
            Sighting::Terminated(None)
        }
        // The termination of a namesake says nothing about the holder.
        _ if by_name_alone().next().is_some() => {
            Sighting::Present(Presence(by_name_alone().collect()))
        }
        _ => Sighting::Absent,
    }
}
