//! Options that several commands share.
//!
//! These structs have no doc comments: clap would take one for the command's description.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use strum::{EnumMessage, VariantArray};

use super::context::warn;
use super::progress::Progress;
use crate::allocator::Allocator;
use crate::error::{Result, error};
use crate::observed::Observation;
use crate::reconcile::Inventory;
use crate::source::inventory::{self, Dating, Format, NameFrom, Source};
use crate::table::{Duration, GroupName, Reason, parse_time};
use crate::target::Nodegroups;
use crate::{clock, input};

#[derive(clap::Args)]
pub struct ChangeArgs {
    /// Why, for the audit
    #[arg(long, value_name = "TEXT")]
    reason: Option<Reason>,
    /// Describe the change, and make none
    #[arg(long)]
    pub dry_run: bool,
}

impl ChangeArgs {
    pub fn applied_to(&self, mut allocator: Allocator) -> Allocator {
        allocator.reason.clone_from(&self.reason);
        allocator.dry_run = self.dry_run;
        allocator
    }
}

#[derive(clap::Args)]
pub struct FormatArgs {
    /// The format, where the content leaves doubt
    #[arg(long, value_name = "FORMAT", value_parser = inventory_format())]
    inventory_format: Option<Format>,
    /// The minion name in a cloud listing: name, instance-id, private-dns or tag:KEY [default: name]
    #[arg(long, value_name = "FIELD")]
    name_from: Option<NameFrom>,
}

impl FormatArgs {
    pub fn load_file(&self, file: &Path) -> Result<Inventory> {
        self.load(&[Source::File(file.to_owned())], Dating::None, Duration::ZERO)
    }

    fn load(
        &self,
        sources: &[Source],
        dating: Dating,
        command_timeout: Duration,
    ) -> Result<Inventory> {
        let (format, name_from) = (self.inventory_format, self.name_from.clone());
        let progress = Progress::timer("reading the inventory");
        let (inventory, warnings) = inventory::load(
            sources,
            &inventory::Options { format, name_from, dating, command_timeout },
        )?;
        drop(progress);
        warn(&warnings);
        Ok(inventory)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Inventory")]
pub struct InventoryArgs {
    /// A file that lists the machines, or - for standard input; repeatable
    #[arg(long, value_name = "FILE")]
    inventory: Vec<PathBuf>,
    /// A command that prints such a list, run without a shell; repeatable
    #[arg(long, value_name = "COMMAND")]
    inventory_cmd: Vec<String>,
    /// The Salt master's pki directory; repeatable
    #[arg(long, value_name = "PKI_DIR")]
    salt_keys: Vec<PathBuf>,
    /// How long each command may take
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    inventory_timeout: Duration,
    #[command(flatten)]
    format: FormatArgs,
}

impl InventoryArgs {
    /// `None` if no inventory was given.
    pub fn load(&self) -> Result<Option<Inventory>> {
        self.load_dated(Dating::None)
    }

    fn load_dated(&self, dating: Dating) -> Result<Option<Inventory>> {
        let files = self.inventory.iter().cloned().map(Source::File);
        let commands = self.inventory_cmd.iter().cloned().map(Source::Command);
        let sources: Vec<_> = files
            .chain(commands)
            .chain(self.salt_keys.iter().cloned().map(Source::SaltKeys))
            .collect();
        (!sources.is_empty())
            .then(|| self.format.load(&sources, dating, self.inventory_timeout))
            .transpose()
    }

    pub fn require(&self, dating: Dating) -> Result<Inventory> {
        self.load_dated(dating)?.ok_or_else(|| {
            error!(Invalid, "no inventory was given")
                .with_hint("pass --inventory, --inventory-cmd or --salt-keys")
        })
    }
}

#[derive(clap::Args)]
pub struct NodegroupArgs {
    /// A YAML or JSON file with a `nodegroups:` key, such as /etc/salt/master
    #[arg(long, value_name = "FILE")]
    nodegroups: Option<PathBuf>,
}

impl NodegroupArgs {
    pub fn load(&self) -> Result<Nodegroups> {
        match &self.nodegroups {
            Some(file) => crate::source::salt::read_nodegroups(file),
            None => Ok(Nodegroups::new()),
        }
    }
}

#[derive(clap::Args)]
pub struct ProbeArgs {
    /// How long each server has to answer
    #[arg(long, value_name = "DURATION", default_value = "5s")]
    pub probe_timeout: Duration,
}

/// Accepts the name of any variant of `T`, and lists the names in the help.
pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + Display + Copy + Send + Sync,
{
    PossibleValuesParser::new(T::VARIANTS.iter().map(T::to_string)).try_map(|name| {
        T::VARIANTS.iter().copied().find(|value| value.to_string() == name).ok_or("unknown value")
    })
}

/// Like [`one_of`], with each format's description in the help.
fn inventory_format() -> impl TypedValueParser<Value = Format> {
    let described = Format::VARIANTS.iter().map(|format| {
        PossibleValue::new(format.to_string()).help(format.get_documentation().unwrap_or_default())
    });
    PossibleValuesParser::new(described).try_map(|name| {
        Format::VARIANTS
            .iter()
            .copied()
            .find(|format| format.to_string() == name)
            .ok_or("unknown value")
    })
}

pub fn time(text: &str) -> Result<Timestamp> {
    parse_time(text, clock::now())
}

pub fn observation(file: &Path, group: &GroupName) -> Result<Observation> {
    crate::source::ids::read(&input::read_file(file, input::MAX_BYTES)?, group)
        .map_err(|error| error.at(file.display()))
}
