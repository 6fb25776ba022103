//! Telling the formats apart.

use jiff::Timestamp;

use super::{NameFrom, aws, azure, gcloud, keys, names, native, reclass, returns};
use crate::error::{Result, error, excerpt};
use crate::input::{Document, Node, Object, Sheet, significant_lines};
use crate::reconcile::{Machine, Origin};
use crate::table::Minion;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Names, one a line or as an array
    Names,
    /// idalloc's own JSON or YAML, with `machines`
    Machines,
    /// CSV or TSV with a `minion` column
    Csv,
    /// The output of salt-key
    SaltKey,
    /// The output of manage.status
    ManageStatus,
    /// Any Salt return, by minion; maps are taken as grains
    Salt,
    /// The same, with maps taken as pillar
    Pillar,
    /// reclass --inventory
    Reclass,
    /// aws ec2 describe-instances
    Ec2,
    /// aws autoscaling describe-auto-scaling-groups
    Autoscaling,
    /// gcloud compute instances list
    Gcloud,
    /// az vm list
    Azure,
}

impl Format {
    fn origin(self) -> Origin {
        match self {
            Self::SaltKey | Self::ManageStatus => Origin::Keys,
            Self::Names | Self::Machines | Self::Csv | Self::Reclass => Origin::Names,
            Self::Salt | Self::Pillar => Origin::Returns,
            Self::Ec2 | Self::Autoscaling | Self::Gcloud | Self::Azure => Origin::Cloud,
        }
    }
}

/// What one input holds.
#[derive(Debug, Default)]
pub struct Listing {
    pub machines: Vec<Machine>,
    pub origin: Origin,
    /// The date that the input states for itself.
    pub taken_at: Option<Timestamp>,
    pub warnings: Vec<String>,
}

const PAGE_TOKENS: [&str; 5] =
    ["NextToken", "nextToken", "nextPageToken", "nextLink", "@odata.nextLink"];

impl Listing {
    /// Reads `text` as `format`, or else as what it looks like.
    pub fn parse(text: &str, format: Option<Format>, name_from: Option<&NameFrom>) -> Result<Self> {
        let mut listing = Self::default();
        let may_be = |candidate| format.is_none_or(|format| format == candidate);
        let Some((line, first)) = significant_lines(text).next() else { return Ok(listing) };
        if may_be(Format::SaltKey) && keys::is_heading(first) {
            listing.origin = Origin::Keys;
            keys::read_text(text, &mut listing)?;
        } else if let Some(sheet) =
            Sheet::recognise(text).filter(|sheet| may_be(Format::Csv) && is_sheet(sheet, text))
        {
            native::read_sheet(&sheet, format.is_some(), &mut listing)?;
        } else if let Some(document) = Document::recognise(text)? {
            listing.read_document(&document.roots()?, format, name_from)?;
        } else if may_be(Format::Names) {
            names::read_lines(text, format.is_some(), &mut listing)?;
        } else {
            return Err(error!(
                Invalid,
                "line {line}: {} does not fit --inventory-format",
                excerpt(first)
            )
            .with_hint("check that the command that wrote it succeeded"));
        }
        if listing.origin == Origin::Names && !listing.machines.iter().all(Machine::is_bare_name) {
            listing.origin = Origin::Machines;
        }
        Ok(listing)
    }

    /// Its entries, each with its origin and with `date`.
    pub fn into_dated(mut self, date: Timestamp) -> Vec<Machine> {
        for machine in &mut self.machines {
            (machine.origin, machine.date) = (self.origin, date);
        }
        self.machines
    }

    fn read_document(
        &mut self,
        roots: &[Node],
        chosen: Option<Format>,
        name_from: Option<&NameFrom>,
    ) -> Result<()> {
        let objects: Vec<_> = roots.iter().map(|root| root.as_object()).collect();
        if let Some(object) = objects
            .iter()
            .flatten()
            .find(|object| PAGE_TOKENS.iter().any(|key| object.text(key).is_some()))
        {
            return Err(object
                .node
                .locate(error!(Invalid, "this is one page of several"))
                .with_hint("fetch the whole list: drop --max-items, --no-paginate and the like"));
        }
        let detected = || {
            let mut shapes = roots.iter().zip(&objects);
            shapes.find_map(|(root, object)| {
                object.as_ref().map_or_else(|| array_format(*root), object_format)
            })
        };
        let Some(format) = chosen.or_else(detected) else {
            let unknown = roots.iter().zip(&objects).find(|(root, object)| {
                !root.is_null() && object.as_ref().is_none_or(|object| !object.entries.is_empty())
            });
            return unknown.map_or(Ok(()), |(root, _)| {
                Err(root.unexpected("an inventory").with_hint(
                    "if it is an error message, mend its command; if it is a Salt return by minion, \
                     pass --inventory-format salt (or pillar)",
                ))
            });
        };
        self.origin = format.origin();
        for (&root, object) in roots.iter().zip(objects) {
            let object = || object.ok_or_else(|| root.unexpected("a map"));
            match format {
                Format::Names => names::read_array(root, chosen.is_some(), self),
                Format::Machines => native::read(root, self),
                Format::SaltKey => keys::read(&object()?, self),
                Format::ManageStatus => returns::read_status(&object()?, self),
                Format::Salt | Format::Pillar => returns::read(&object()?, chosen, self),
                Format::Reclass => reclass::read(&object()?, self),
                Format::Ec2 => aws::read_instances(&object()?, name_from, self),
                Format::Autoscaling => aws::read_groups(&object()?, name_from, self),
                Format::Gcloud => gcloud::read(root, name_from, self),
                Format::Azure => azure::read(root, name_from, self),
                Format::Csv => Err(root.unexpected("a header with a `minion` column")),
            }?;
        }
        Ok(())
    }

    /// Salt and the clouds allow names that can hold no ID. One of those must not stop every pass.
    pub(super) fn usable_name(&mut self, name: &str) -> Option<Minion> {
        name.parse().map_err(|error| self.warnings.push(format!("skipped a name: {error}"))).ok()
    }

    pub(super) fn add_name(&mut self, name: &str) {
        let machine = self.usable_name(name).map(Machine::named);
        self.machines.extend(machine);
    }
}

/// A lone `minion` further down a list of names is a name, and the lines above it are no title.
fn is_sheet(sheet: &Sheet, text: &str) -> bool {
    let mut above = significant_lines(text).take_while(|(line, _)| *line < sheet.header_line);
    sheet.width() > 1
        || above.all(|(_, line)| {
            !names::is_plain(line) && !line.starts_with('-') && !line.ends_with(':')
        })
}

fn object_format(object: &Object) -> Option<Format> {
    let has = |key| object.keys().any(|own| own == key);
    let only = |known: &[&str]| {
        !object.entries.is_empty() && object.keys().all(|key| known.contains(&key))
    };
    Some(match () {
        // First, since a list of minions that are named by IP address looks like `ip_addrs`.
        () if only(&keys::SECTIONS) => Format::SaltKey,
        () if only(&["up", "down"]) => Format::ManageStatus,
        () if returns::is_recognisable(object) => Format::Salt,
        () if has("machines") => Format::Machines,
        () if has("Reservations") => Format::Ec2,
        () if has("AutoScalingGroups") => Format::Autoscaling,
        () if has("nodes") && (has("__reclass__") || has("classes")) => Format::Reclass,
        () => return None,
    })
}

fn array_format(root: Node) -> Option<Format> {
    let items = root.is_list().then(|| root.items().ok())??;
    let Some(first) = items.first().and_then(|first| first.as_object()) else {
        return Some(Format::Names);
    };
    let has = |key| first.get(key).is_some();
    Some(match () {
        () if has("minion") => Format::Machines,
        () if has("vmId") => Format::Azure,
        () if has("zone") && has("status") && has("name") => Format::Gcloud,
        () => return None,
    })
}
