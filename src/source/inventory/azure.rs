//! `az vm list`. Every listed machine exists, even one that is deallocated.

use super::cloud::{CloudInstance, tag_map};
use super::{Listing, NameFrom};
use crate::error::Result;
use crate::input::Node;

pub fn read(root: Node, name_from: Option<&NameFrom>, listing: &mut Listing) -> Result<()> {
    let instance = |item: Node| {
        let item = item.object()?;
        let list = |key| -> Vec<String> {
            item.text(key).unwrap_or_default().split(',').map(String::from).collect()
        };
        let profile = item.get("osProfile").and_then(Node::as_object);
        let computer_name = profile.and_then(|profile| profile.text("computerName"));
        Ok(CloudInstance {
            // `id` is a path that a rebuilt machine gets again; `vmId` is the machine's own.
            id: item.require("vmId")?.text()?,
            name: Some(item.require("name")?.text()?),
            ips: list("privateIps"),
            aliases: [list("publicIps"), list("fqdns"), Vec::from_iter(computer_name)].concat(),
            tags: tag_map(&item, "tags")?,
            ..CloudInstance::default()
        })
    };
    listing
        .add_instances(root.items()?.into_iter().map(instance).collect::<Result<_>>()?, name_from)
}
