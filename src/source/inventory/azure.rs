//! `az vm list` and `az vmss list-instances`. Every listed machine exists, even one that is deallocated.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::cloud::{CloudInstance, add_instances, tag_texts};
use crate::error::{Result, excerpt};
use crate::input::{Document, OptionalText, Text};
use crate::reconcile::State;
use crate::source::listing::Listing;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Vm {
    /// A path that starts with its subscription. A rebuilt machine gets it again.
    id: OptionalText,
    vm_id: Text,
    name: Text,
    /// Only a machine of a scale set has one of these two.
    instance_id: OptionalText,
    virtual_machine_scale_set: Option<IgnoredAny>,
    /// Only with `az vm list -d`.
    power_state: OptionalText,
    /// Only with `az vmss list-instances --expand instanceView`.
    instance_view: Option<InstanceView>,
    provisioning_state: OptionalText,
    private_ips: OptionalText,
    public_ips: OptionalText,
    fqdns: OptionalText,
    os_profile: Option<OsProfile>,
    location: OptionalText,
    zones: Option<Vec<Text>>,
    tags: Option<BTreeMap<String, OptionalText>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OsProfile {
    computer_name: OptionalText,
}

#[derive(Deserialize)]
struct InstanceView {
    statuses: Option<Vec<Status>>,
}

#[derive(Deserialize)]
struct Status {
    code: OptionalText,
}

pub fn read(document: &Document, listing: &mut Listing) -> Result<()> {
    let vms: Vec<Vm> = document.maps()?;
    let lacks_host_name = |vm: &&Vm| vm.instance_id.0.is_some() && vm.computer_name().is_none();
    if let Some(vm) = vms.iter().find(lacks_host_name) {
        listing.warnings.push(format!(
            "{} has no computer name, so it goes by a name that its host may not have",
            excerpt(&vm.name)
        ));
    }
    add_instances(vms.into_iter().map(convert), listing)
}

impl Vm {
    fn state(&self) -> State {
        let statuses = self.instance_view.iter().flat_map(|view| view.statuses.iter().flatten());
        let mut codes = statuses.filter_map(|it| it.code.0.as_deref()?.strip_prefix("PowerState/"));
        let power = codes.next().or(self.power_state.0.as_deref());
        let is_dying = self.provisioning_state.0.as_deref() == Some("Deleting");
        match power {
            None | Some("running" | "VM running") if !is_dying => State::Running,
            _ => State::Stopped,
        }
    }

    fn computer_name(&self) -> Option<String> {
        self.os_profile.as_ref()?.computer_name.0.clone()
    }
}

fn convert(vm: Vm) -> CloudInstance {
    let split = |list: OptionalText| -> Vec<String> {
        list.0.unwrap_or_default().split(',').map(String::from).collect()
    };
    let (computer_name, state) = (vm.computer_name(), vm.state());
    // A scale set makes up names such as `zk_3`, which no host has.
    let is_in_scale_set = vm.instance_id.0.is_some() || vm.virtual_machine_scale_set.is_some();
    let (name, alias) = match computer_name {
        Some(computer_name) if is_in_scale_set => (computer_name, Some(vm.name.to_string())),
        computer_name => (vm.name.to_string(), computer_name),
    };
    // Every region numbers its zones from 1. This is how Kubernetes names them too.
    let zone = vm.zones.iter().flatten().next().map(|number| match &vm.location.0 {
        Some(region) => format!("{region}-{}", number.as_str()),
        None => number.to_string(),
    });
    let path = vm.id.0.unwrap_or_default().to_lowercase();
    let subscription = path.strip_prefix("/subscriptions/").and_then(|rest| rest.split('/').next());
    CloudInstance {
        cloud: subscription.map(|subscription| format!("Azure subscription {subscription}")),
        zone,
        state,
        id: Some(vm.vm_id.to_string()),
        name: Some(name),
        ips: split(vm.private_ips),
        aliases: [split(vm.public_ips), split(vm.fqdns), Vec::from_iter(alias)].concat(),
        tags: tag_texts(vm.tags),
        ..CloudInstance::default()
    }
}
