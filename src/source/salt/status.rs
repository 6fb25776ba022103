//! `salt-run manage.status`. A minion that is down still exists.

use serde::Deserialize;

use crate::error::Result;
use crate::input::{Document, Text};
use crate::source::listing::Listing;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Status {
    up: Vec<Text>,
    down: Vec<Text>,
}

pub fn read(document: &Document, listing: &mut Listing) -> Result<()> {
    let Status { up, down } = document.map()?;
    for name in up.iter().chain(&down) {
        listing.add_name(name);
    }
    Ok(())
}
