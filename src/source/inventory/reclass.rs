//! `reclass --inventory`.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};

use super::Listing;
use crate::error::Result;
use crate::input::{Node, Object};
use crate::reconcile::Machine;

pub fn read(object: &Object, listing: &mut Listing) -> Result<()> {
    for (name, node) in object.require("nodes")?.object()?.entries {
        let pillar = pillar(&name, node)?;
        let machine =
            listing.usable_name(&name).map(|minion| Machine { pillar, ..Machine::named(minion) });
        listing.machines.extend(machine);
    }
    Ok(())
}

/// The pillar that Salt's reclass adapter gives a node: its parameters, and `__reclass__`.
fn pillar(name: &str, node: Node) -> Result<Option<Box<RawValue>>> {
    let node = node.object()?;
    let value = |key| node.get(key).map(|value| value.raw);
    let name = to_raw_value(name).ok();
    let about = ["applications", "classes", "environment"].map(|key| (key, value(key)));
    let about = to_raw_value(&BTreeMap::from_iter(
        about.into_iter().chain([("nodename", name.as_deref())]),
    ))
    .ok();
    let parameters = node.get("parameters").map(Node::object).transpose()?;
    let parameters = parameters.iter().flat_map(|parameters| &parameters.entries);
    let mut pillar: BTreeMap<_, _> =
        parameters.map(|(key, value)| (key.as_str(), Some(value.raw))).collect();
    pillar.insert("__reclass__", about.as_deref());
    Ok(to_raw_value(&pillar).ok())
}
