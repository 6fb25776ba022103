//! The answer of an Ansible inventory script to `--list`.

use serde_json::{Value, json};

use crate::table::{Claim, Group};

/// Also returns a warning for each minion that is left out.
pub fn inventory(groups: &[Group]) -> (Value, Vec<String>) {
    let mut inventory = json!({"_meta": {"hostvars": {}}});
    let mut left_out = Vec::new();
    for group in groups {
        let mut hosts = Vec::new();
        for (id, holder) in &group.holders {
            let minion = holder.minion.as_str();
            if ["{{", "{%", "{#"].iter().any(|opening| minion.contains(opening)) {
                left_out
                    .push(format!("left out {minion}: Ansible would run its name as a template"));
                continue;
            }
            // A playbook would write the ID on whatever host has the name now.
            if let Err(refusal) = group.ensure_holder(*id, &Claim::new(holder.minion.clone())) {
                left_out.push(format!("left out {minion}: {}", refusal.sentence()));
                continue;
            }
            hosts.push(minion);
            inventory["_meta"]["hostvars"][minion]["idalloc"][group.name.as_str()] =
                json!({"id": id, "generation": holder.generation, "address": holder.address});
        }
        inventory[group.name.as_str()] = json!({"hosts": hosts});
    }
    (inventory, left_out)
}
