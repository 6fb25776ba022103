//! Reading files as people and programs really write them, whatever they are about.

mod command;
mod document;
mod sheet;
mod text;
mod yaml;

pub use command::run_command;
pub use document::{Document, Node, Object};
use serde::de::DeserializeOwned;
pub use sheet::Sheet;
pub use text::{decoder, open, read, read_file, significant_lines};

use crate::error::{Result, error};

pub const MAX_BYTES: u64 = 1 << 30;
/// For facts, configuration and group files.
pub const MAX_SETTINGS_BYTES: u64 = 64 << 20;
const MAX_DEPTH: usize = 128;

/// Reads YAML or JSON that a person wrote for idalloc, so that `T` decides what is allowed.
pub fn parse_settings<T: DeserializeOwned>(text: &str) -> Result<T> {
    let mut options = serde_saphyr::Options::default();
    options.with_snippet = false;
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        // The default wording gives advice to programmers.
        error!(Invalid, "{}", error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
    })
}

/// Reads another program's YAML or JSON settings, of which only some keys matter.
pub fn parse_foreign(text: &str) -> Result<serde_json::Map<String, serde_json::Value>> {
    let json = yaml::to_json(text)?;
    let settings =
        serde_json::from_str::<Option<_>>(if json.trim().is_empty() { "null" } else { &json });
    settings
        .map(Option::unwrap_or_default)
        .map_err(|_| error!(Invalid, "it is not one map of settings"))
}
