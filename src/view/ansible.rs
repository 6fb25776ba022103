//! The answer of an Ansible inventory script to `--list`.

use serde_json::{Value, json};

use crate::table::{Group, Minion};

/// Also returns the minions that are left out, because Ansible would run their names as templates.
pub fn inventory(groups: &[Group]) -> (Value, Vec<&Minion>) {
    let mut inventory = json!({"_meta": {"hostvars": {}}});
    let mut left_out = Vec::new();
    for group in groups {
        let mut hosts = Vec::new();
        for (id, holder) in &group.holders {
            let minion = holder.minion.as_str();
            if ["{{", "{%", "{#"].iter().any(|opening| minion.contains(opening)) {
                left_out.push(&holder.minion);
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
