//! `reclass --inventory`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};

use super::outline::Outline;
use crate::error::Result;
use crate::input::{Document, Entries, Json};
use crate::reconcile::Machine;
use crate::source::listing::Listing;

#[derive(Deserialize)]
struct Inventory<'a> {
    #[serde(borrow)]
    nodes: Entries<Node<'a>>,
}

#[derive(Deserialize)]
struct Node<'a> {
    #[serde(borrow)]
    parameters: Option<BTreeMap<String, Json<'a>>>,
    applications: Option<Json<'a>>,
    classes: Option<Json<'a>>,
    environment: Option<Json<'a>>,
}

pub fn recognise(outline: &Outline) -> bool {
    outline.has("nodes") && (outline.has("__reclass__") || outline.has("classes"))
}

pub fn read(document: &Document, listing: &mut Listing) -> Result<()> {
    for (name, node) in document.map::<Inventory>()?.nodes.0 {
        if let Some(minion) = listing.usable_name(&name) {
            listing
                .machines
                .push(Machine { pillar: pillar(&name, node), ..Machine::named(minion) });
        }
    }
    Ok(())
}

/// The pillar that Salt's reclass adapter gives a node: its parameters, and `__reclass__`.
fn pillar(name: &str, node: Node) -> Option<Box<RawValue>> {
    let about = BTreeMap::from([
        ("applications", node.applications),
        ("classes", node.classes),
        ("environment", node.environment),
        ("nodename", Some(Json::of(&name).ok()?)),
    ]);
    let mut pillar = node.parameters.unwrap_or_default();
    pillar.insert("__reclass__".to_owned(), Json::of(&about).ok()?);
    to_raw_value(&pillar).ok()
}
