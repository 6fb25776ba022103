//! What Salt's functions return: a map of minion to grains, pillar or addresses.

use std::net::IpAddr;

use serde::Deserialize;
use serde_json::Number;

use crate::error::{Result, error, excerpt};
use crate::input::{Document, Entries, Json, OptionalText};
use crate::reconcile::Machine;
use crate::source::listing::Listing;

/// How Salt's answer starts for a minion that is down.
pub const NO_ANSWER: &str = "Minion did not return";

#[derive(Deserialize)]
struct Grains {
    id: OptionalText,
}

pub fn read_grains(document: &Document, listing: &mut Listing) -> Result<()> {
    for (name, value) in document.map::<Entries<Json>>()?.0 {
        let is_blank = matches!(value.0.get(), "{}" | "[]" | "null" | "false" | "\"\"");
        if !listing.format_is_stated && !is_blank && !is_from_minion(&name, &value) {
            let error = error!(Invalid, "expected the grains or addresses of {}", excerpt(&name));
            return Err(document.locate_at(&name, error).with_hint(
                "if it is an error, correct its command; if that minion exists, pass --inventory-format salt",
            ));
        }
        let Some(minion) = listing.usable_name(&name) else { continue };
        let ips = addresses(&value).iter().filter_map(|ip| ip.to_string().parse().ok()).collect();
        let grains = if value.is_map() && !is_blank { Some(value.0.into_owned()) } else { None };
        listing.machines.push(Machine { ips, grains, ..Machine::named(minion) });
    }
    Ok(())
}

pub fn read_pillar(document: &Document, listing: &mut Listing) -> Result<()> {
    let earlier = listing.machines.len();
    read_grains(document, listing)?;
    for machine in &mut listing.machines[earlier..] {
        machine.pillar = machine.grains.take();
    }
    Ok(())
}

/// Every error object is a map too, so an entry must show that its key is a minion.
pub fn is_from_minion(name: &str, value: &Json) -> bool {
    if !value.is_map() {
        let did_not_answer = value.text().is_some_and(|text| text.starts_with(NO_ANSWER));
        return did_not_answer || !addresses(value).is_empty();
    }
    let Some(Grains { id: OptionalText(Some(id)) }) = value.parse() else { return false };
    // In YAML, the grain `id: 1.10` has become the number 1.1.
    id == name || name.parse::<Number>().is_ok_and(|number| number.to_string() == id)
}

fn addresses(value: &Json) -> Vec<IpAddr> {
    value.parse().unwrap_or_default()
}
