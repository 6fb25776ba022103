//! Lists of names. Any text could pass for one, so these readers are the most suspicious.

use crate::error::{Result, error, excerpt};
use crate::input::{Document, Text, significant_lines};
use crate::reconcile::Machine;
use crate::source::listing::Listing;
use crate::source::messages::{is_plain, reject_lone_message, reject_message};

/// Headers that people give a column of names.
const HEADERS: [&str; 7] = ["fqdn", "host", "hostname", "hosts", "minions", "name", "names"];

pub fn read(document: &Document, listing: &mut Listing) -> Result<()> {
    let names: Vec<Text> = document.parse()?;
    for name in &names {
        add(name.trim(), names.len(), listing).map_err(|error| document.locate_at(name, error))?;
    }
    Ok(())
}

pub fn read_lines(text: &str, listing: &mut Listing) -> Result<()> {
    let count = significant_lines(text).count();
    for (number, line) in significant_lines(text) {
        let comment =
            line.match_indices('#').find(|(at, _)| line[..*at].ends_with(char::is_whitespace));
        let name = comment.map_or(line, |(at, _)| line[..at].trim_end());
        if !listing.format_is_stated {
            if !is_plain(name) {
                let error = error!(Invalid, "line {number}: {} is not a plain name", excerpt(name));
                return Err(error.with_hint(
                    "if it is an error message, correct its command; CSV needs a `minion` header; \
                     put `#` before a title; for unusual names, pass --inventory-format names",
                ));
            }
            if listing.machines.is_empty() && HEADERS.contains(&name.to_lowercase().as_str()) {
                listing.warnings.push(format!(
                    "line {number}: {name} is taken as a minion; if it is a header, write `minion` there"
                ));
            }
        }
        add(name, count, listing).map_err(|error| error.at(format!("line {number}")))?;
    }
    Ok(())
}

/// Adds one name of a list that has `count` of them.
fn add(name: &str, count: usize, listing: &mut Listing) -> Result<()> {
    if !listing.format_is_stated {
        if count == 1 { reject_lone_message(name)? } else { reject_message(name)? }
    }
    listing.machines.push(Machine::named(name.parse()?));
    Ok(())
}
