//! `gcloud compute instances list --format=json`.
//!
//! Every listed instance exists: Google's `TERMINATED` means stopped.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::cloud::{CloudInstance, add_instances, tag_texts};
use super::outline::Outline;
use crate::error::Result;
use crate::input::{Document, OptionalText, Text};
use crate::source::listing::Listing;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Instance {
    id: Text,
    name: Text,
    hostname: OptionalText,
    zone: OptionalText,
    network_interfaces: Option<Vec<Option<Interface>>>,
    labels: Option<BTreeMap<String, OptionalText>>,
}

#[derive(Deserialize)]
struct Interface {
    #[serde(rename = "networkIP")]
    ip: OptionalText,
}

pub fn recognise(outline: &Outline) -> bool {
    outline.items_have(&["zone", "status", "name"]) && !outline.items_have(&["vmId"])
}

pub fn read(document: &Document, listing: &mut Listing) -> Result<()> {
    add_instances(document.maps()?.into_iter().map(convert), listing)
}

fn convert(instance: Instance) -> CloudInstance {
    let interfaces = instance.network_interfaces.unwrap_or_default();
    CloudInstance {
        id: instance.id.to_string(),
        name: Some(instance.name.to_string()),
        private_dns: instance.hostname.0.or_else(|| zonal_dns(&instance.name, &instance.zone.0?)),
        ips: interfaces.into_iter().filter_map(|interface| interface?.ip.0).collect(),
        tags: tag_texts(instance.labels),
        ..CloudInstance::default()
    }
}

fn zonal_dns(name: &str, zone_url: &str) -> Option<String> {
    let (project, zone) = zone_url.split_once("projects/")?.1.split_once("/zones/")?;
    Some(format!("{name}.{zone}.c.{project}.internal"))
}
