//! Fetching inventories, dating them, and joining them into one.

use std::fmt;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use super::recognise::{Choices, parse};
use crate::clock;
use crate::error::{Result, error};
use crate::input;
use crate::reconcile::Inventory;
use crate::source::listing::Listing;
use crate::source::salt;
use crate::table::{Duration, SourceName};

/// The kernel dates files by a clock that ticks as rarely as every 10 ms. Without this allowance,
/// a file written just after an `assign` would seem older than it.
const FILE_TIME_LAG: SignedDuration = SignedDuration::from_millis(10);
/// A date this little ahead is another host's clock, not a mistake. It counts as now.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(2);

/// Where one input is read from.
#[derive(Clone, Debug)]
pub enum Place {
    File(PathBuf),
    Command(String),
    SaltKeys(PathBuf),
    /// The text that the runner has sent. It counts as a pipe, as in the runner's `reconcile`.
    SaltRunner(String),
}

/// Where the inventory's date comes from.
#[derive(Clone, Copy, Debug)]
pub enum Dating {
    /// The command has no use for one.
    None,
    FromSource,
    Stated(Timestamp),
}

#[derive(Clone, Debug)]
pub struct Options {
    pub choices: Choices,
    pub dating: Dating,
    pub command_timeout: Duration,
    /// The operator's name for all inputs together.
    pub source: Option<SourceName>,
}

/// A machine exists if any input has it, and the date is the oldest. Also returns warnings.
pub fn load(places: &[Place], options: &Options) -> Result<(Inventory, Vec<String>)> {
    let started = clock::now();
    let (mut inputs, mut count, mut warnings) = (Vec::new(), 0, Vec::new());
    for place in places {
        let (listing, modified) = place.read(options)?;
        let date = match options.dating {
            Dating::None => started,
            Dating::FromSource => listing.taken_at.or(modified).unwrap_or(started),
            Dating::Stated(date) => date,
        };
        let now = clock::now();
        if date.duration_since(now) > CLOCK_SKEW {
            return Err(error!(Invalid, "{place}: it is dated {date}, and now it is only {now}")
                .with_hint("check the clocks; a time without an offset is UTC"));
        }
        // Even beside other inputs: the one that has failed may be the only one that knows.
        if listing.is_empty() {
            return Err(error!(Refused, "{place}: the inventory is empty").with_hint(
                "a wrong directory, region or login looks just like this; nothing changed",
            ));
        }
        count += listing.machines.len();
        if count > input::MAX_ITEMS {
            return Err(input::too_many(input::MAX_ITEMS, "machines").at("the inventory"));
        }
        tracing::debug!(%place, machines = listing.machines.len(), %date, "read an inventory");
        warnings.extend(listing.warnings.iter().map(|warning| format!("{place}: {warning}")));
        let mut input = listing.into_input(place.name(modified.is_some()), date.min(now));
        if let Some(name) = &options.source {
            input.call(name.as_str());
        }
        inputs.push(input);
    }
    Ok((Inventory::new(inputs), warnings))
}

impl Place {
    /// What it is known by from one pass to the next. A pipe has no name.
    fn name(&self, is_regular_file: bool) -> Option<String> {
        match self {
            Self::SaltRunner(_) => None,
            Self::Command(line) => Some(line.trim().to_owned()),
            Self::File(path) if path == Path::new("-") || !(is_regular_file || path.is_dir()) => {
                None
            }
            Self::File(path) | Self::SaltKeys(path) => {
                Some(input::absolute(path).display().to_string())
            }
        }
    }

    /// Also returns the modification time, if this is a regular file.
    fn read(&self, options: &Options) -> Result<(Listing, Option<Timestamp>)> {
        let (text, modified) = match self {
            Self::File(path) if !path.is_dir() => {
                let file = input::open(path)?;
                let metadata = file.metadata().ok().filter(Metadata::is_file);
                let size = metadata.as_ref().map_or(0, Metadata::len);
                (input::read(file, size, input::MAX_BYTES), metadata.and_then(modification_time))
            }
            Self::File(path) | Self::SaltKeys(path) => {
                return Ok((salt::keys::read_directory(path)?, None));
            }
            Self::SaltRunner(text) => (Ok(text.clone()), None),
            Self::Command(line) => (input::run_command(line, options.command_timeout), None),
        };
        let listing = text.and_then(|text| parse(text, &options.choices));
        Ok((listing.map_err(|error| error.at(self))?, modified))
    }
}

fn modification_time(metadata: Metadata) -> Option<Timestamp> {
    let modified = Timestamp::try_from(metadata.modified().ok()?).ok()?;
    Timestamp::from_millisecond(modified.checked_add(FILE_TIME_LAG).ok()?.as_millisecond()).ok()
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) | Self::SaltKeys(path) => path.display().fmt(f),
            Self::SaltRunner(_) => f.write_str("the master's keys"),
            Self::Command(line) => write!(f, "`{line}`"),
        }
    }
}
