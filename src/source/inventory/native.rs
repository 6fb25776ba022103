//! idalloc's own fields, as JSON, YAML or a sheet.

use serde_json::value::RawValue;

use super::{Listing, names};
use crate::error::{Result, error, excerpt};
use crate::input::{Node, Sheet};
use crate::reconcile::{Machine, State};

const FIELDS: [&str; 6] = ["minion", "state", "address", "instance", "grains", "pillar"];

/// Reads `{"machines": [...], "taken_at": ...}`, or just the array.
pub fn read(root: Node, listing: &mut Listing) -> Result<()> {
    let mut machines = root;
    if root.is_object() {
        let object = root.object()?;
        object.allow_only(&["machines", "taken_at"])?;
        machines = object.require("machines")?;
        if let Some(node) = object.get("taken_at") {
            let stated = node
                .text()?
                .parse()
                .map_err(|_| node.unexpected("a time like 2026-03-01T09:30:00Z"))?;
            listing.taken_at = listing.taken_at.into_iter().chain([stated]).min();
        }
    }
    for item in machines.items()? {
        let fields = item.object()?;
        fields.allow_only(&FIELDS)?;
        let text = |key| fields.get(key).map(Node::text).transpose();
        let [minion, state, address, instance] =
            [text("minion")?, text("state")?, text("address")?, text("instance")?];
        let given = [&minion, &state, &address, &instance]
            .map(|text| text.as_deref().map(str::trim).filter(|text| !text.is_empty()));
        let facts = |key| match fields.get(key) {
            Some(node) if !node.is_object() => Err(node.unexpected("a map")),
            node => Ok(node.map(|node| node.raw.to_owned())),
        };
        let machine = machine(given).map_err(|error| item.locate(error))?;
        listing.machines.push(Machine {
            grains: facts("grains")?,
            pillar: facts("pillar")?,
            ..machine
        });
    }
    Ok(())
}

/// Other columns are a spreadsheet's own business. `grains` and `pillar` cells hold JSON.
///
/// `vouched` is the operator's word that this is a sheet of minions, however odd their names.
pub fn read_sheet(sheet: &Sheet, vouched: bool, listing: &mut Listing) -> Result<()> {
    if sheet.has("id") {
        listing.warnings.push("the id column is not read; `idalloc import` adopts IDs".to_owned());
    }
    if sheet.width() == 1 {
        let line = sheet.header_line;
        listing.warnings.push(format!(
            "line {line} is taken as a header; if it is a name, pass --inventory-format names"
        ));
    }
    listing.machines = sheet.rows(|row| {
        let facts = |column| {
            let parse = |cell: &str| {
                RawValue::from_string(cell.to_owned()).ok().filter(|_| cell.starts_with('{'))
            };
            let unusable = || {
                error!(Invalid, "the {column} cell is not a JSON object")
                    .with_hint("correct or empty it")
            };
            row.get(column).map(|cell| parse(cell).ok_or_else(unusable)).transpose()
        };
        let name = row.get("minion").unwrap_or_default();
        if !vouched {
            names::reject_message(name, false)?;
            // Any stray line, or a row with another delimiter, reads as one cell.
            if row.is_one_cell() && !names::is_plain(name) {
                return Err(error!(Invalid, "{} is not a plain name", excerpt(name)).with_hint(
                    "use the header's delimiter; for unusual names, pass --inventory-format csv",
                ));
            }
        }
        let machine =
            machine(["minion", "state", "address", "instance"].map(|column| row.get(column)))?;
        Ok(Machine { grains: facts("grains")?, pillar: facts("pillar")?, ..machine })
    })?;
    Ok(())
}

fn machine([minion, state, address, instance]: [Option<&str>; 4]) -> Result<Machine> {
    let minion = minion.ok_or_else(|| {
        error!(Invalid, "a machine has no minion").with_hint("name it, or remove it")
    })?;
    let state = match state.map(str::to_lowercase).as_deref() {
        None if instance.is_none() => State::Listed,
        None | Some("alive") => State::Alive,
        Some("terminated") => State::Terminated,
        Some(other) => {
            return Err(error!(Invalid, "{} is not a state", excerpt(other))
                .with_hint("write alive or terminated; a stopped machine is alive"));
        }
    };
    Ok(Machine {
        state,
        address: address.map(str::parse).transpose()?,
        instance: instance.map(str::parse).transpose()?,
        ..Machine::named(minion.parse()?)
    })
}
