//! Lists of names. Any text could pass for one, so these readers are the most suspicious.

use super::Listing;
use crate::error::{Result, error, excerpt};
use crate::input::{Node, significant_lines};
use crate::reconcile::Machine;
use crate::table::Minion;

/// What programs print in place of an answer, and what error objects have as keys.
const MESSAGE_WORDS: [&str; 22] = [
    "aborted",
    "accessdenied",
    "code",
    "denied",
    "error",
    "errors",
    "exception",
    "failed",
    "failure",
    "false",
    "forbidden",
    "killed",
    "message",
    "nil",
    "none",
    "null",
    "ok",
    "terminated",
    "timeout",
    "true",
    "unauthorized",
    "undefined",
];

/// What a shell adds to the output of a program that a signal has ended.
const SIGNAL_MESSAGES: [&str; 5] =
    ["Aborted", "Hangup", "Killed", "Segmentation fault", "Terminated"];
/// Headers that people give a column of names.
const HEADERS: [&str; 7] = ["fqdn", "host", "hostname", "hosts", "minions", "name", "names"];

/// Whether text is made like a host name. Others are names only if the operator says so.
pub fn is_plain(text: &str) -> bool {
    let allowed = |c: char| c.is_alphanumeric() || "._-@+".contains(c);
    text.chars().all(allowed) && text.starts_with(char::is_alphanumeric) && !text.ends_with('.')
}

/// Refuses a name that is far more likely to be part of an error message.
///
/// A single word counts only if it stands `alone`: among other names, `true` is a name.
pub fn reject_message(name: &str, alone: bool) -> Result<()> {
    let is_sentence = name.contains(": ") || name.matches(' ').count() >= 3;
    let is_word = MESSAGE_WORDS.contains(&name.to_lowercase().as_str())
        || matches!(name.parse(), Ok(400..600_u32))
        || name.ends_with("Error")
        || name.ends_with("Exception");
    if is_sentence || SIGNAL_MESSAGES.contains(&name) || (alone && is_word) {
        return Err(error!(Invalid, "{} looks like a message, not like a minion", excerpt(name))
            .with_hint("check that the command that wrote it succeeded; if it is a name, pass --inventory-format"));
    }
    Ok(())
}

/// `vouched` is the operator's word that these are names.
pub fn read_lines(text: &str, vouched: bool, listing: &mut Listing) -> Result<()> {
    let alone = significant_lines(text).nth(1).is_none();
    for (number, line) in significant_lines(text) {
        let comment =
            line.match_indices('#').find(|(at, _)| line[..*at].ends_with(char::is_whitespace));
        let name = comment.map_or(line, |(at, _)| line[..at].trim_end());
        if listing.machines.is_empty() && !vouched && HEADERS.contains(&&*name.to_lowercase()) {
            listing.warnings.push(format!(
                "line {number}: {name} is taken as a minion; if it is a header, write `minion` there"
            ));
        }
        let minion = if vouched || is_plain(name) {
            parse(name, vouched, alone)
        } else {
            Err(error!(Invalid, "{} is not a plain name", excerpt(name)).with_hint(
                "if it is an error message, mend its command; CSV needs a `minion` header; \
                 put `#` before a title; for unusual names, pass --inventory-format names",
            ))
        };
        listing
            .machines
            .push(Machine::named(minion.map_err(|error| error.at(format!("line {number}")))?));
    }
    Ok(())
}

pub fn read_array(root: Node, vouched: bool, listing: &mut Listing) -> Result<()> {
    let items = root.items()?;
    for item in &items {
        let minion = parse(item.text()?.trim(), vouched, items.len() == 1);
        listing.machines.push(Machine::named(minion.map_err(|error| item.locate(error))?));
    }
    Ok(())
}

fn parse(name: &str, vouched: bool, alone: bool) -> Result<Minion> {
    if !vouched {
        reject_message(name, alone)?;
    }
    name.parse()
}
