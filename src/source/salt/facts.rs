//! One minion's grains, pillar, key and disk, as `pillar --facts` takes them.

use std::path::Path;

use serde::Deserialize;

use super::noise::remove_noise;
use crate::error::{Result, error};
use crate::input;
use crate::table::{Digest, Disk, GroupName, OwnRequest};
use crate::target::{Dict, Facts, MAX_FACT_VALUES};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    grains: Option<Dict>,
    pillar: Option<Dict>,
    /// The accepted public key, as Salt keeps it.
    key: Option<String>,
    disk: Option<(GroupName, Disk)>,
}

pub fn read_own_request(file: &Path) -> Result<OwnRequest> {
    let text = remove_noise(input::read_file(file, input::MAX_SETTINGS_BYTES)?);
    input::check_json_size(&text, MAX_FACT_VALUES).map_err(|error| error.at("the facts"))?;
    // serde's own message would quote a value, and pillar holds secrets.
    let Document { grains, pillar, key, disk } = serde_json::from_str(&text).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        error!(Invalid, "the facts cannot be read at line {line}, column {column}")
            .with_hint(r#"they must be JSON of the form {"grains": {}, "pillar": {}}, nested less than 128 deep"#)
    })?;
    Ok(OwnRequest {
        facts: Facts { grains, pillar },
        key: key.as_deref().map(Digest::of_key),
        disk,
    })
}
