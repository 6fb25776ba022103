//! `salt-cloud -Q` and `-F`: machines by name, under their provider and its driver.

use super::cloud::{CloudInstance, STOPPED_WORDS, add_instances};
use crate::error::{Result, error, excerpt};
use crate::input::{Document, Entries, Json};
use crate::reconcile::State;
use crate::source::listing::Listing;

/// What a map file's machine is called if the cloud does not have it.
const ABSENT: &str = "Absent";

/// Whether this entry of the top level is a provider with its machines.
pub fn is_provider(provider: &Json) -> bool {
    let is_machine = |(_, machine): &(String, Json)| {
        let has = |key| machine.get(key).is_some();
        let has_details = has("private_ips") || has("public_ips") || (has("image") && has("size"));
        (has("id") && has("state") && has_details) || is_absent(machine)
    };
    // Pillar can hold such a list too, but then it is one part among others.
    let drivers = provider.entries();
    !drivers.is_empty() && drivers.iter().all(|(_, driver)| driver.entries().iter().any(is_machine))
}

pub fn read(document: &Document, listing: &mut Listing) -> Result<()> {
    let mut instances = Vec::new();
    for (provider, drivers) in document.map::<Entries<Entries<Entries<Json>>>>()?.0 {
        for (driver, machines) in drivers.0 {
            for (name, machine) in machines.0 {
                let instance = convert(&driver, &name, &machine);
                instances.push(instance.map_err(|error| document.locate_at(&provider, error))?);
            }
        }
    }
    let earlier = listing.machines.len();
    add_instances(instances, listing)?;
    for machine in &mut listing.machines[earlier..] {
        machine.hides_namesakes = true;
    }
    Ok(())
}

fn is_absent(machine: &Json) -> bool {
    machine.text().is_some_and(|text| text == ABSENT)
}

fn convert(driver: &str, name: &str, machine: &Json) -> Result<CloudInstance> {
    // saltify lists the minions that answer, and a map file lists only its own machines.
    if driver == "saltify" || is_absent(machine) {
        return Err(error!(
            Invalid,
            "with a map file or saltify, salt-cloud does not list every machine"
        )
        .with_hint("run `salt-cloud -Q --out=json` without a map file, and without saltify"));
    }
    let text = |key| machine.get(key).and_then(|value| value.text());
    let (Some(id), Some(_)) = (text("id"), machine.get("state")) else {
        return Err(error!(Invalid, "{} has no `id` or no `state`", excerpt(name))
            .with_hint("run `salt-cloud -Q --out=json`"));
    };
    // The EC2 driver gives one address as text, and none as an empty list.
    let addresses = |key| match machine.get(key) {
        Some(value) => value.parse().unwrap_or_else(|| Vec::from_iter(value.text())),
        None => Vec::new(),
    };
    // Some drivers give the name or a path as the ID. A rebuilt machine has the same one.
    let is_own_id = id != name && !id.starts_with('/');
    Ok(CloudInstance {
        id: is_own_id.then_some(id),
        name: Some(name.to_owned()),
        zone: machine.get("placement").and_then(|place| place.get("availabilityZone")?.text()),
        private_dns: text("privateDnsName"),
        ips: addresses("private_ips"),
        aliases: addresses("public_ips"),
        // Every driver has its own words for a machine that runs.
        state: match text("state").unwrap_or_default().to_lowercase().as_str() {
            "terminated" if driver == "ec2" => State::Terminated,
            // In Google's cloud, the same word means stopped.
            "terminated" | "off" | "poweredoff" => State::Stopped,
            word if STOPPED_WORDS.contains(&word) => State::Stopped,
            _ => State::Running,
        },
        ..CloudInstance::default()
    })
}
