//! JSON, through serde_json.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::errors::{CHECK_COMMAND, MAX_DEPTH, misfit, too_deep};
use crate::error::{Error, Result, error};

/// Returns the text of each value. `salt --out=json` prints several in a row.
pub fn split(text: &str) -> Result<Vec<&str>> {
    check_depth(text)?;
    let values = serde_json::Deserializer::from_str(text).into_iter();
    values.map(|value| value.map(RawValue::get)).collect::<Result<_, _>>().map_err(|error| {
        let fault = if error.is_eof() { "the JSON is cut short" } else { "this is not valid JSON" };
        error!(Invalid, "{fault}: {error}").with_hint(CHECK_COMMAND)
    })
}

/// An error comes with its line in `text`.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, (usize, Error)> {
    serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let place = format!(" at line {} column {}", error.line(), error.column());
        (error.line(), misfit(message.trim_end_matches(&place)))
    })
}

/// serde_json does not limit the depth of what it keeps unparsed. Grains that are too deep would
/// be accepted here, and would then be missing when a target needs them.
fn check_depth(json: &str) -> Result<()> {
    let (mut depth, mut in_string, mut bytes) = (0_usize, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' if in_string => _ = bytes.next(),
            b'[' | b'{' if !in_string && depth == MAX_DEPTH => return Err(too_deep()),
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}
