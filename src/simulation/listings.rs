//! What each tool prints about an account. The real readers take it from there.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::fleet::{Fleet, Host};
use crate::reconcile::{Input, Inventory};
use crate::source::inventory::{Choices, parse};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum Tool {
    Ec2,
    AutoScaling,
    Gcloud,
    Azure,
    /// Each key is deleted as its machine goes.
    SaltKey,
    /// Nobody ever deletes a key.
    Ec2WithKeys,
}

/// An account and a region. The other clouds and Salt have one name for both.
pub type Scope = (&'static str, &'static str);

impl Tool {
    /// The listing is of `listed`, in `scope`. Keys beside a listing are always those of `own`.
    pub fn inventory(self, own: &Fleet, listed: &Fleet, scope: Scope, now: Timestamp) -> Inventory {
        let mut inputs = vec![input(self.print(listed, scope, now), now)];
        if self == Self::Ec2WithKeys {
            inputs.push(input(keys(own.keys.keys().map(|name| name.as_str()), "own"), now));
        }
        Inventory::new(inputs)
    }

    /// Only an Auto Scaling group is ever listed empty. An account also has a bastion host.
    fn print(self, fleet: &Fleet, (account, region): Scope, now: Timestamp) -> Value {
        let both = format!("{account}-{region}");
        let living = || fleet.living().map(|host| (host.name.as_str(), host.instance.as_str()));
        let with_bastion = || living().chain([("bastion", "i-bastion")]);
        match self {
            Self::Ec2 | Self::Ec2WithKeys => {
                let instance = |name: &str, id: &str, state: &str| {
                    json!({
                        "InstanceId": id, "State": {"Name": state}, "Tags": [{"Key": "Name", "Value": name}],
                        "Placement": {"AvailabilityZone": format!("{region}a")},
                    })
                };
                let ended = fleet.hosts.iter().filter(|host| host.is_shown_as_terminated(now));
                let ended = ended.map(|Host { name, instance: id, .. }| instance(name.as_str(), id.as_str(), "terminated"));
                let all = with_bastion().map(|(name, id)| instance(name, id, "running")).chain(ended);
                json!({"Reservations": [{"OwnerId": account, "Instances": Value::from_iter(all)}]})
            }
            Self::AutoScaling => {
                let all = living().map(|(_, id)| json!({"InstanceId": id, "LifecycleState": "InService"}));
                json!({"AutoScalingGroups": [{
                    "AutoScalingGroupName": "g", "Instances": Value::from_iter(all),
                    "AutoScalingGroupARN": format!("arn:aws:autoscaling:{region}:{account}:autoScalingGroup:1"),
                }]})
            }
            Self::Gcloud => Value::from_iter(with_bastion().map(|(name, id)| {
                json!({"name": name, "id": id, "status": "RUNNING", "zone": format!("projects/{both}/zones/b")})
            })),
            Self::Azure => Value::from_iter(with_bastion().map(|(name, id)| {
                json!({"name": name, "vmId": id, "powerState": "VM running", "id": format!("/subscriptions/{both}/{name}")})
            })),
            Self::SaltKey => keys(living().map(|(name, _)| name), &both),
        }
    }
}

/// As `salt-key -F` prints them.
fn keys<'a>(names: impl Iterator<Item = &'a str>, master: &str) -> Value {
    let keys = Value::from_iter(names.chain(["bastion"]).map(|name| (name, "00")));
    json!({"minions": keys, "local": {"master.pub": master}})
}

fn input(printed: Value, now: Timestamp) -> Input {
    let listing = parse(printed.to_string(), &Choices::default()).unwrap();
    assert!(!listing.is_empty());
    listing.into_input(Some("the timer's command".to_owned()), now)
}
