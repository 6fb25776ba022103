//! What the clouds' listings have in common.

use std::collections::BTreeMap;

use crate::error::{Result, error};
use crate::input::OptionalText;
use crate::reconcile::{Machine, State};
use crate::source::listing::{Listing, NameFrom};

pub type Tags = BTreeMap<String, String>;

/// An instance of any cloud.
#[derive(Default)]
pub struct CloudInstance {
    /// `None` if the listing has nothing that a rebuilt machine would not have too.
    pub id: Option<String>,
    pub name: Option<String>,
    pub private_dns: Option<String>,
    pub ips: Vec<String>,
    /// Further names and addresses, by which it is recognised but never reached.
    pub aliases: Vec<String>,
    pub tags: Tags,
    pub zone: Option<String>,
    /// Its account with its region, its project or its subscription.
    pub cloud: Option<String>,
    /// A state that nobody knows is taken as stopped, so the machine keeps its ID and gets none.
    pub state: State,
}

/// The usual words for a machine that exists and does not run, in lower case.
pub const STOPPED_WORDS: [&str; 10] = [
    "deallocated",
    "paused",
    "pending",
    "provisioning",
    "shutoff",
    "shutting-down",
    "starting",
    "stopped",
    "stopping",
    "suspended",
];

/// A tag without a value has the empty text.
pub fn tag_texts(tags: Option<BTreeMap<String, OptionalText>>) -> Tags {
    tags.into_iter().flatten().map(|(key, value)| (key, value.0.unwrap_or_default())).collect()
}

pub fn add_instances(
    instances: impl IntoIterator<Item = CloudInstance>,
    listing: &mut Listing,
) -> Result<()> {
    let (mut alive, mut named) = (0, 0);
    for mut instance in instances {
        let name = match &listing.name_from {
            NameFrom::Name => instance.name.as_ref(),
            NameFrom::InstanceId => instance.id.as_ref(),
            NameFrom::PrivateDns => instance.private_dns.as_ref(),
            NameFrom::Tag(key) => instance.tags.get(key),
        };
        let minion =
            name.filter(|name| !name.is_empty()).and_then(|name| listing.usable_name(name.trim()));
        let is_alive = instance.state != State::Terminated;
        alive += usize::from(is_alive);
        named += usize::from(is_alive && minion.is_some());
        if let Some(cloud) = instance.cloud.clone() {
            listing.add_cloud(cloud);
        }
        // Targets that match a tag named `zone` must go on matching it.
        if let Some(zone) = instance.zone {
            instance.tags.entry("zone".to_owned()).or_insert(zone);
        }
        listing.add_inheriting(Machine {
            minion,
            state: instance.state,
            cloud: instance.cloud,
            instance: instance.id.map(|id| id.parse()).transpose()?,
            ips: instance.ips.iter().filter_map(|ip| ip.trim().parse().ok()).collect(),
            grains: serde_json::value::to_raw_value(&instance.tags).ok(),
            tags: Vec::from_iter(instance.name),
            aliases: instance.private_dns.into_iter().chain(instance.aliases).collect(),
            ..Machine::default()
        })?;
    }
    if alive > 0 && named == 0 {
        return Err(error!(Invalid, "none of the {alive} instances has a name in that field")
            .with_hint("pass --name-from name, instance-id, private-dns or tag:KEY"));
    }
    if named < alive {
        let unnamed = alive - named;
        let warning =
            format!("{unnamed} instances have no name, and count only by their instance ID");
        listing.warnings.push(warning);
    }
    Ok(())
}
