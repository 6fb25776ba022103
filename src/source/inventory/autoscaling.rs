//! `aws autoscaling describe-auto-scaling-groups` and `describe-auto-scaling-instances`. They have
//! no host names: an instance's name is its ID, and its tags are those of its group.

use serde::Deserialize;

use super::cloud::{CloudInstance, Tags, add_instances};
use super::ec2::{Tag, aws_scope, tag_map};
use super::outline::Outline;
use crate::error::Result;
use crate::input::{Document, OptionalText, Text};
use crate::reconcile::State;
use crate::source::listing::Listing;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Groups {
    auto_scaling_groups: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Instances {
    auto_scaling_instances: Vec<Instance>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Group {
    auto_scaling_group_name: Text,
    #[serde(rename = "AutoScalingGroupARN")]
    arn: OptionalText,
    instances: Vec<Instance>,
    tags: Option<Vec<Tag>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Instance {
    instance_id: Text,
    lifecycle_state: Text,
    availability_zone: OptionalText,
    auto_scaling_group_name: Option<Text>,
}

pub fn recognise(outline: &Outline) -> bool {
    outline.has("AutoScalingGroups") || outline.has("AutoScalingInstances")
}

pub fn read(document: &Document, listing: &mut Listing) -> Result<()> {
    if Outline::of(document)?.has("AutoScalingInstances") {
        let instances = document.map::<Instances>()?.auto_scaling_instances.into_iter();
        let instances =
            instances.map(|one| convert(&one, one.auto_scaling_group_name.as_ref(), Tags::new()));
        return add_instances(instances, listing);
    }
    let groups = document.map::<Groups>()?.auto_scaling_groups;
    for group in &groups {
        listing.has_scaling_group = true;
        let arn = Vec::from_iter(group.arn.0.iter().flat_map(|arn| arn.split(':')));
        if let ["arn", _partition, "autoscaling", region, account, ..] = arn[..] {
            listing.add_cloud(aws_scope(account, region));
        }
    }
    let instances = groups.into_iter().flat_map(|group| {
        let (name, tags) = (group.auto_scaling_group_name, tag_map(group.tags));
        group.instances.into_iter().map(move |one| convert(&one, Some(&name), tags.clone()))
    });
    add_instances(instances, listing)
}

fn convert(instance: &Instance, group: Option<&Text>, mut tags: Tags) -> CloudInstance {
    tags.extend(group.map(|name| ("aws:autoscaling:groupName".to_owned(), name.to_string())));
    CloudInstance {
        id: Some(instance.instance_id.to_string()),
        name: Some(instance.instance_id.to_string()),
        tags,
        zone: instance.availability_zone.0.clone(),
        state: match instance.lifecycle_state.as_str() {
            // A launch hook may well be waiting for the ID.
            "InService" | "Pending:Wait" | "Pending:Proceed" => State::Running,
            "Terminated" | "Warmed:Terminated" => State::Terminated,
            _ => State::Stopped,
        },
        ..CloudInstance::default()
    }
}
