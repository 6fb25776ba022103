//! Comparing the table with what hosts have.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Observation;
use crate::error::listed;
use crate::table::{Group, Id, Minion, Running};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Ok,
    Drift,
    Unknown,
}

/// How one member compares with the table.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub minion: String,
    /// Its ID in the table.
    pub id: Option<Id>,
    pub running_id: Option<Id>,
    pub status: Status,
    pub detail: String,
}

impl Observation {
    /// One finding for everyone in the file or in the table, in the table's order.
    pub fn compare(&self, group: &Group) -> Vec<Finding> {
        let unknown = |minion: &str, detail: &str| Finding {
            minion: minion.to_owned(),
            id: minion.parse().ok().and_then(|minion| Some(group.find(&minion)?.0)),
            running_id: None,
            status: Status::Unknown,
            detail: detail.to_owned(),
        };
        let mut by_id = BTreeMap::<_, BTreeSet<_>>::new();
        for running in &self.running {
            by_id.entry(running.id).or_default().insert(&running.minion);
        }
        let mut findings: Vec<_> =
            self.running.iter().map(|running| judge(running, &by_id[&running.id], group)).collect();
        findings.extend(self.unknown.iter().map(|(minion, why)| unknown(minion, why)));
        for (id, holder) in &group.holders {
            if findings.iter().all(|finding| finding.id != Some(*id)) {
                findings.push(unknown(holder.minion.as_str(), "it is not in the file"));
            }
        }
        findings.sort_by_key(|finding| (finding.id.is_none(), finding.id, finding.running_id));
        findings
    }
}

/// `claimants` are all who run with this member's ID.
fn judge(running: &Running, claimants: &BTreeSet<&Minion>, group: &Group) -> Finding {
    let id = group.find(&running.minion).map(|(id, _)| id);
    let twins = listed(claimants.iter().filter(|&&other| *other != running.minion).take(20));
    let mut faults = Vec::new();
    match id {
        None => faults.push("it holds no ID in the table".to_owned()),
        Some(id) if id != running.id => faults.push(format!("the table says {id}")),
        Some(_) => {}
    }
    if running.contradicts_roster(group) {
        faults.push("it runs in another role than the roster gives it".to_owned());
    }
    if let Some(instance) = running.contrary_instance(group) {
        faults.push(format!("it runs on {instance}, which is not the holder's machine"));
    }
    if !twins.is_empty() {
        faults.push(format!("{} is also the ID of {twins}", running.id));
    }
    let status = if faults.is_empty() { Status::Ok } else { Status::Drift };
    Finding {
        minion: running.minion.to_string(),
        id,
        running_id: Some(running.id),
        status,
        detail: faults.join("; "),
    }
}
