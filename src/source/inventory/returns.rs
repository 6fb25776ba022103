//! What Salt's functions and runners return.

use std::net::IpAddr;

use super::{Format, Listing};
use crate::error::Result;
use crate::input::{Node, Object};
use crate::reconcile::Machine;
use crate::table::Address;

/// `manage.status`. A minion that is down still exists.
pub fn read_status(object: &Object, listing: &mut Listing) -> Result<()> {
    object.allow_only(&["up", "down"])?;
    for name in [object.require("up")?.items()?, object.require("down")?.items()?].concat() {
        listing.add_name(&name.text()?);
    }
    Ok(())
}

/// Every error object is a map too, so some entry must show that the keys are minions.
pub fn is_recognisable(object: &Object) -> bool {
    object.entries.iter().any(|(name, value)| is_telling(name, *value))
}

/// A map of minion to grains, pillar or addresses. `chosen` is the operator's word on which.
pub fn read(object: &Object, chosen: Option<Format>, listing: &mut Listing) -> Result<()> {
    for (name, value) in &object.entries {
        let is_blank = matches!(value.raw.get(), "{}" | "[]" | "null" | "false" | "\"\"");
        if chosen.is_none() && !is_blank && !is_telling(name, *value) {
            return Err(value.unexpected(&format!("the grains or addresses of {name:?}")).with_hint(
                "if it is an error, mend its command; if that minion exists, pass --inventory-format salt",
            ));
        }
        let Some(minion) = listing.usable_name(name) else { continue };
        let mut machine =
            Machine { ips: addresses(*value).unwrap_or_default(), ..Machine::named(minion) };
        let facts =
            if chosen == Some(Format::Pillar) { &mut machine.pillar } else { &mut machine.grains };
        *facts = (value.is_object() && !is_blank).then(|| value.raw.to_owned());
        listing.machines.push(machine);
    }
    Ok(())
}

fn is_telling(name: &str, value: Node) -> bool {
    if let Some(grains) = value.as_object() {
        return grains.text("id").as_deref() == Some(name);
    }
    value.raw.get().starts_with("\"Minion did not return")
        || addresses(value).is_some_and(|ips| !ips.is_empty())
}

fn addresses(value: Node) -> Option<Vec<Address>> {
    let ips: Vec<IpAddr> = serde_json::from_str(value.raw.get()).ok()?;
    Some(ips.iter().filter_map(|ip| ip.to_string().parse().ok()).collect())
}
