//! `gcloud compute instances list --format=json`, or `--format=yaml`, which has a document for
//! each instance.
//!
//! Every listed instance exists: Google's `TERMINATED` means stopped.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::cloud::{CloudInstance, add_instances, tag_texts};
use super::outline::Outline;
use crate::error::{Result, error};
use crate::input::{Document, OptionalText, Text};
use crate::reconcile::State;
use crate::source::listing::Listing;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Instance {
    id: Text,
    name: Text,
    status: OptionalText,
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
    let keys = ["zone", "status", "name"];
    let is_list = outline.items_have(&keys) && !outline.items_have(&["vmId"]);
    is_list || (outline.has("id") && keys.iter().all(|key| outline.has(key)))
}

pub fn read(document: &Document, listing: &mut Listing) -> Result<()> {
    if document.is_list() {
        return add_instances(document.maps()?.into_iter().map(convert), listing);
    }
    let instance: Instance = document.map()?;
    // The keys are sorted, so `zone` is the first to go when the file is cut.
    if instance.zone.0.is_none() {
        let error = error!(Invalid, "an instance has no `zone`");
        return Err(document.locate(error).with_hint("the file may be cut short; fetch it again"));
    }
    add_instances([convert(instance)], listing)
}

fn convert(instance: Instance) -> CloudInstance {
    let interfaces = instance.network_interfaces.unwrap_or_default();
    let zone = instance.zone.0.as_deref().and_then(|url| url.rsplit('/').next());
    let project = instance.zone.0.as_deref().and_then(project_and_zone).map(|(project, _)| project);
    CloudInstance {
        cloud: project.map(|project| format!("Google Cloud project {project}")),
        state: match instance.status.0.as_deref() {
            None | Some("RUNNING") => State::Running,
            Some(_) => State::Stopped,
        },
        zone: zone.map(String::from),
        id: Some(instance.id.to_string()),
        name: Some(instance.name.to_string()),
        private_dns: instance.hostname.0.or_else(|| zonal_dns(&instance.name, &instance.zone.0?)),
        ips: interfaces.into_iter().filter_map(|interface| interface?.ip.0).collect(),
        tags: tag_texts(instance.labels),
        ..CloudInstance::default()
    }
}

fn project_and_zone(zone_url: &str) -> Option<(&str, &str)> {
    zone_url.split_once("projects/")?.1.split_once("/zones/")
}

fn zonal_dns(name: &str, zone_url: &str) -> Option<String> {
    let (project, zone) = project_and_zone(zone_url)?;
    Some(format!("{name}.{zone}.c.{project}.internal"))
}
