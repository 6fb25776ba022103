//! `az vm list`. Every listed machine exists, even one that is deallocated.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::cloud::{CloudInstance, add_instances, tag_texts};
use crate::error::Result;
use crate::input::{Document, OptionalText, Text};
use crate::source::listing::Listing;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Vm {
    /// `id` is a path that a rebuilt machine gets again; `vmId` is the machine's own.
    vm_id: Text,
    name: Text,
    private_ips: OptionalText,
    public_ips: OptionalText,
    fqdns: OptionalText,
    os_profile: Option<OsProfile>,
    tags: Option<BTreeMap<String, OptionalText>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OsProfile {
    computer_name: OptionalText,
}

pub fn read(document: &Document, listing: &mut Listing) -> Result<()> {
    add_instances(document.maps()?.into_iter().map(convert), listing)
}

fn convert(vm: Vm) -> CloudInstance {
    let split = |list: OptionalText| -> Vec<String> {
        list.0.unwrap_or_default().split(',').map(String::from).collect()
    };
    let computer_name = vm.os_profile.and_then(|profile| profile.computer_name.0);
    CloudInstance {
        id: vm.vm_id.to_string(),
        name: Some(vm.name.to_string()),
        ips: split(vm.private_ips),
        aliases: [split(vm.public_ips), split(vm.fqdns), Vec::from_iter(computer_name)].concat(),
        tags: tag_texts(vm.tags),
        ..CloudInstance::default()
    }
}
