//! Comparing the table with what hosts have.

use serde::Serialize;

use super::Observation;
use crate::error::listed;
use crate::table::{Group, Id, Running};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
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
        let mut findings: Vec<_> =
            self.running.iter().map(|running| self.judge(running, group)).collect();
        findings.extend(self.unknown.iter().map(|(minion, why)| unknown(minion, why)));
        for (id, holder) in &group.holders {
            if findings.iter().all(|finding| finding.id != Some(*id)) {
                findings.push(unknown(holder.minion.as_str(), "it is not in the file"));
            }
        }
        findings.sort_by_key(|finding| (finding.id.is_none(), finding.id, finding.running_id));
        findings
    }

    fn judge(&self, running: &Running, group: &Group) -> Finding {
        let id = group.find(&running.minion).map(|(id, _)| id);
        let twins = self
            .running
            .iter()
            .filter(|other| other.id == running.id && other.minion != running.minion);
        let twins = listed(twins.take(20).map(|other| &other.minion));
        let faults = [
            id.is_none().then(|| "it holds no ID in the table".to_owned()),
            id.filter(|&id| id != running.id).map(|id| format!("the table says {id}")),
            (!twins.is_empty()).then(|| format!("{} is also the ID of {twins}", running.id)),
        ];
        let faults: Vec<_> = faults.into_iter().flatten().collect();
        let status = if faults.is_empty() { Status::Ok } else { Status::Drift };
        Finding {
            minion: running.minion.to_string(),
            id,
            running_id: Some(running.id),
            status,
            detail: faults.join("; "),
        }
    }
}
