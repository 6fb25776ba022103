//! EC2 and Auto Scaling. A machine that is shutting down may still serve, so only the final
//! states count as terminated.

use super::cloud::{CloudInstance, Tags};
use super::{Listing, NameFrom};
use crate::error::Result;
use crate::input::{Node, Object};

/// `aws ec2 describe-instances`.
pub fn read_instances(
    object: &Object,
    name_from: Option<&NameFrom>,
    listing: &mut Listing,
) -> Result<()> {
    let mut instances = Vec::new();
    for reservation in object.require("Reservations")?.items()? {
        for instance in reservation.object()?.require("Instances")?.items()? {
            let instance = instance.object()?;
            let tags = tags(&instance)?;
            instances.push(CloudInstance {
                id: instance.require("InstanceId")?.text()?,
                name: tags.get("Name").cloned(),
                private_dns: instance.text("PrivateDnsName"),
                ips: Vec::from_iter(instance.text("PrivateIpAddress")),
                aliases: ["PublicDnsName", "PublicIpAddress", "Ipv6Address"]
                    .into_iter()
                    .filter_map(|key| instance.text(key))
                    .collect(),
                terminated: instance.require("State")?.object()?.require("Name")?.text()?
                    == "terminated",
                tags,
            });
        }
    }
    listing.add_instances(instances, name_from)
}

/// `aws autoscaling describe-auto-scaling-groups`. It has no host names: an instance's name is
/// its ID, and its tags are those of its group.
pub fn read_groups(
    object: &Object,
    name_from: Option<&NameFrom>,
    listing: &mut Listing,
) -> Result<()> {
    let mut instances = Vec::new();
    for group in object.require("AutoScalingGroups")?.items()? {
        let group = group.object()?;
        let mut tags = tags(&group)?;
        tags.insert(
            "aws:autoscaling:groupName".to_owned(),
            group.require("AutoScalingGroupName")?.text()?,
        );
        for instance in group.require("Instances")?.items()? {
            let instance = instance.object()?;
            let (id, state) = (
                instance.require("InstanceId")?.text()?,
                instance.require("LifecycleState")?.text()?,
            );
            instances.push(CloudInstance {
                name: Some(id.clone()),
                id,
                tags: tags.clone(),
                terminated: matches!(state.as_str(), "Terminated" | "Warmed:Terminated"),
                ..CloudInstance::default()
            });
        }
    }
    listing.add_instances(instances, name_from)
}

fn tags(owner: &Object) -> Result<Tags> {
    let pair = |tag: Node| {
        let tag = tag.object()?;
        Ok((tag.require("Key")?.text()?, tag.text("Value").unwrap_or_default()))
    };
    owner.get("Tags").map(Node::items).transpose()?.into_iter().flatten().map(pair).collect()
}
