//! What the clouds' listings have in common.

use std::collections::BTreeMap;
use std::str::FromStr;

use super::Listing;
use crate::error::{Error, Result, error, excerpt};
use crate::input::{Node, Object};
use crate::reconcile::{Machine, State};

/// Which of an instance's fields is its minion name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NameFrom {
    Name,
    InstanceId,
    PrivateDns,
    Tag(String),
}

impl FromStr for NameFrom {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text, text.strip_prefix("tag:")) {
            ("name", _) => Ok(Self::Name),
            ("instance-id", _) => Ok(Self::InstanceId),
            ("private-dns", _) => Ok(Self::PrivateDns),
            (_, Some(key)) if !key.is_empty() => Ok(Self::Tag(key.to_owned())),
            _ => Err(error!(Invalid, "{} is not a field of an instance", excerpt(text))
                .with_hint("use name, instance-id, private-dns or tag:KEY")),
        }
    }
}

pub type Tags = BTreeMap<String, String>;

/// An instance of any cloud.
#[derive(Default)]
pub struct CloudInstance {
    pub id: String,
    pub name: Option<String>,
    pub private_dns: Option<String>,
    pub ips: Vec<String>,
    /// Further names and addresses, by which it is recognised but never reached.
    pub aliases: Vec<String>,
    pub tags: Tags,
    /// Every other state, known or not, is alive.
    pub terminated: bool,
}

/// Tags that are written as a map.
pub fn tag_map(instance: &Object, key: &str) -> Result<Tags> {
    let entries = instance.get(key).map(Node::object).transpose()?.map(|tags| tags.entries);
    Ok(entries
        .into_iter()
        .flatten()
        .map(|(key, value)| (key, value.as_text().unwrap_or_default()))
        .collect())
}

impl Listing {
    pub(super) fn add_instances(
        &mut self,
        instances: Vec<CloudInstance>,
        name_from: Option<&NameFrom>,
    ) -> Result<()> {
        let (mut alive, mut named) = (0, 0);
        for instance in instances {
            let name = match name_from.unwrap_or(&NameFrom::Name) {
                NameFrom::Name => instance.name.as_ref(),
                NameFrom::InstanceId => Some(&instance.id),
                NameFrom::PrivateDns => instance.private_dns.as_ref(),
                NameFrom::Tag(key) => instance.tags.get(key),
            };
            let minion =
                name.filter(|name| !name.is_empty()).and_then(|name| self.usable_name(name.trim()));
            alive += usize::from(!instance.terminated);
            named += usize::from(!instance.terminated && minion.is_some());
            self.machines.push(Machine {
                minion,
                state: if instance.terminated { State::Terminated } else { State::Alive },
                instance: Some(instance.id.parse()?),
                ips: instance.ips.iter().filter_map(|ip| ip.trim().parse().ok()).collect(),
                grains: serde_json::value::to_raw_value(&instance.tags).ok(),
                tags: Vec::from_iter(instance.name),
                aliases: instance.private_dns.into_iter().chain(instance.aliases).collect(),
                ..Machine::default()
            });
        }
        if alive > 0 && named == 0 {
            return Err(error!(Invalid, "none of the {alive} instances has a name in that field")
                .with_hint("pass --name-from name, instance-id, private-dns or tag:KEY"));
        }
        if named < alive {
            self.warnings.push(format!(
                "{} instances have no name, and count only by their instance ID",
                alive - named
            ));
        }
        Ok(())
    }
}
