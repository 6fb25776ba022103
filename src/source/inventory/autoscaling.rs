//! `aws autoscaling describe-auto-scaling-groups`. It has no host names: an instance's name is
//! its ID, and its tags are those of its group.

use serde::Deserialize;

use super::cloud::{CloudInstance, add_instances};
use super::ec2::{Tag, tag_map};
use crate::error::Result;
use crate::input::{Document, Text};
use crate::source::listing::Listing;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Answer {
    auto_scaling_groups: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Group {
    auto_scaling_group_name: Text,
    instances: Vec<Instance>,
    tags: Option<Vec<Tag>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Instance {
    instance_id: Text,
    lifecycle_state: Text,
}

pub fn read(document: &Document, listing: &mut Listing) -> Result<()> {
    let mut instances = Vec::new();
    for group in document.map::<Answer>()?.auto_scaling_groups {
        let mut tags = tag_map(group.tags);
        tags.insert("aws:autoscaling:groupName".into(), group.auto_scaling_group_name.to_string());
        instances.extend(group.instances.iter().map(|instance| CloudInstance {
            id: instance.instance_id.to_string(),
            name: Some(instance.instance_id.to_string()),
            tags: tags.clone(),
            terminated: matches!(
                instance.lifecycle_state.as_str(),
                "Terminated" | "Warmed:Terminated"
            ),
            ..CloudInstance::default()
        }));
    }
    add_instances(instances, listing)
}
