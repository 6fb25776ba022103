//! `gcloud compute instances list --format=json`.
//!
//! Every listed instance exists: Google's `TERMINATED` means stopped.

use super::cloud::{CloudInstance, tag_map};
use super::{Listing, NameFrom};
use crate::error::Result;
use crate::input::Node;

pub fn read(root: Node, name_from: Option<&NameFrom>, listing: &mut Listing) -> Result<()> {
    let instance = |item: Node| {
        let item = item.object()?;
        let name = item.require("name")?.text()?;
        let interfaces =
            item.get("networkInterfaces").map(Node::items).transpose()?.unwrap_or_default();
        Ok(CloudInstance {
            id: item.require("id")?.text()?,
            private_dns: item.text("hostname").or_else(|| zonal_dns(&name, &item.text("zone")?)),
            name: Some(name),
            ips: interfaces
                .iter()
                .filter_map(|interface| interface.as_object()?.text("networkIP"))
                .collect(),
            tags: tag_map(&item, "labels")?,
            ..CloudInstance::default()
        })
    };
    listing
        .add_instances(root.items()?.into_iter().map(instance).collect::<Result<_>>()?, name_from)
}

fn zonal_dns(name: &str, zone_url: &str) -> Option<String> {
    let (project, zone) = zone_url.split_once("projects/")?.1.split_once("/zones/")?;
    Some(format!("{name}.{zone}.c.{project}.internal"))
}
