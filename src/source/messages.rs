//! Telling a minion's name from an error message that a command printed in its place.

use crate::error::{Error, Result, error, excerpt};

/// What programs print in place of an answer, and what error objects have as keys.
const MESSAGE_WORDS: &str = "aborted accessdenied code denied error errors exception failed \
    failure false forbidden killed message nil none null ok terminated timeout true unauthorized \
    undefined";
/// What a shell adds to the output of a program that a signal has ended.
const SIGNAL_MESSAGES: [&str; 5] =
    ["Aborted", "Hangup", "Killed", "Segmentation fault", "Terminated"];

/// Whether text is made like a host name. Others are names only if the operator says so.
pub fn is_plain(text: &str) -> bool {
    let allowed = |c: char| c.is_alphanumeric() || "._-@+".contains(c);
    text.chars().all(allowed) && text.starts_with(char::is_alphanumeric) && !text.ends_with('.')
}

/// Refuses a name that is far more likely to be a line of an error message.
pub fn reject_message(name: &str) -> Result<()> {
    if name.contains(": ") || name.matches(' ').count() >= 3 || SIGNAL_MESSAGES.contains(&name) {
        return Err(looks_like_message(name));
    }
    Ok(())
}

/// Also refuses a word such as `error`. Among other names that is a name, but not by itself.
pub fn reject_lone_message(name: &str) -> Result<()> {
    let is_word = MESSAGE_WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(name));
    let is_http_status = matches!(name.parse(), Ok(400..600_u32));
    if is_word || is_http_status || name.ends_with("Error") || name.ends_with("Exception") {
        return Err(looks_like_message(name));
    }
    reject_message(name)
}

fn looks_like_message(name: &str) -> Error {
    error!(Invalid, "{} looks like a message, not like a minion", excerpt(name)).with_hint(
        "check that the command that wrote it succeeded; if it is a name, pass --inventory-format",
    )
}
