//! Events of formats 1 and 2, which left some values to the defaults and protocols of their time.

use serde::Deserialize;

use super::records::LastMachine;
use crate::error::Result;
use crate::table::{Change, Duration, Group, Kind, Left, Membership, Reuse, Settings, Until, When};

/// Carries out a stored change of any format.
pub fn apply(group: &mut Group, change: &Change, when: When) -> Result<()> {
    match completed(change, &group.settings) {
        Some(changes) => changes.iter().try_for_each(|change| group.apply(change, when)),
        None => group.apply(change, when),
    }
}

/// What an earlier change means today. `None` if it means what it says.
fn completed(change: &Change, settings: &Settings) -> Option<Vec<Change>> {
    let is_earlier = match change {
        Change::GroupSet { settings, dynamic, .. } => {
            settings.voters.is_some() && dynamic.is_none()
        }
        Change::GroupDelete { reuse, .. } => reuse.is_none(),
        Change::Update { attributes, .. } => !attributes.earlier_fields.is_empty(),
        Change::Rename { keeps_mark, .. } => !keeps_mark,
        Change::Release { left, .. } => left.is_none(),
        Change::Demote { admitted, .. } => admitted.is_none(),
        Change::Doubt { until } => until.is_none(),
        _ => false,
    };
    let mut changes = vec![is_earlier.then(|| change.clone())?];
    match &mut changes[0] {
        Change::GroupSet { settings, dynamic, .. } => *dynamic = Some(is_dynamic(settings)),
        Change::GroupDelete { reuse, cooldown, .. } => {
            let (usual_reuse, usual_cooldown) = match settings.kind {
                Some(Kind::Zookeeper) => (Reuse::Lowest, Duration::minutes(60)),
                Some(Kind::ClickhouseKeeper) => (Reuse::Never, Duration::ZERO),
                _ => (Reuse::Lowest, Duration::ZERO),
            };
            *reuse = settings.reuse.or(Some(usual_reuse));
            *cooldown = settings.cooldown.or(Some(usual_cooldown));
        }
        Change::Update { attributes, .. } => {
            attributes.alive = attributes.earlier_fields.get("reused_name") == Some(&false.into());
        }
        // It cleared any mark. In format 2, further events set that again.
        Change::Rename { minion, id, .. } => {
            let clear = Change::Return { minion: minion.clone(), id: *id };
            changes.push(clear);
        }
        Change::Release { left, retired, cooldown, earlier_fields, .. } => {
            let last = earlier_fields.get("last_machine");
            let last = last.and_then(|last| LastMachine::deserialize(last).ok());
            let usual = if *retired { Left::Released } else { Left::Absent };
            *left = Some(last.unwrap_or_default().left(cooldown.is_some()).unwrap_or(usual));
        }
        Change::Demote { admitted, .. } => {
            *admitted = Some(settings.kind == Some(Kind::Zookeeper) && is_dynamic(settings));
        }
        Change::Doubt { until } => *until = Some(Until::Forced),
        _ => {}
    }
    Some(changes)
}

fn is_dynamic(settings: &Settings) -> bool {
    let usual = settings.kind == Some(Kind::Etcd);
    let is_chosen = settings.membership.map(|chosen| chosen == Membership::Dynamic);
    settings.voters.is_some() && is_chosen.unwrap_or(usual)
}
