//! Settings and states of groups that nothing else draws attention to.

use super::diagnosis::Diagnosis;
use crate::config::Config;
use crate::table::{Enroll, Group, Heal, Holder, Proof};

pub fn examine(groups: &[Group], config: &Config) -> Vec<Diagnosis> {
    let mut found = Vec::from_iter(groups.iter().filter_map(examine_refusal));
    found.extend(groups.iter().filter_map(examine_proof));
    found.extend(groups.iter().filter_map(examine_hold));
    for name in config.group_names() {
        if groups.iter().all(|group| group.name != *name) {
            found.push(Diagnosis::problem(
                format!(
                    "the configuration file has settings for group {name}, which does not exist"
                ),
                "correct the name under `groups`, or create the group",
            ));
        }
    }
    found
}

fn examine_hold(group: &Group) -> Option<Diagnosis> {
    (group.settings.hold() && group.settings.enroll() == Enroll::Pillar).then(|| {
        let name = &group.name;
        let message =
            format!("group {name} is on hold, so a new member gets no ID in its highstate");
        Diagnosis::problem(message, group.hold_advice())
    })
}

/// Nobody may be reading what a timer's passes print.
fn examine_refusal(group: &Group) -> Option<Diagnosis> {
    Some(group.reclaiming_refusal()?.at(format!("group {}", group.name)).into())
}

/// The healer starts servers by name, so it would start an empty host under a voter's ID.
fn examine_proof(group: &Group) -> Option<Diagnosis> {
    let is_only_a_name = |holder: &&Holder| holder.proof == Proof::default();
    let voters = group.holders.iter().filter(|(id, _)| group.is_voter(**id));
    let minion = &voters.map(|(_, holder)| holder).find(is_only_a_name)?.minion;
    (group.settings.heal() == Heal::Auto).then(|| {
        let name = &group.name;
        Diagnosis::problem(
            format!("group {name} heals by itself, but knows only the name of voter {minion}: a rebuilt host could take its ID"),
            "let it show its disk, in a highstate with the formula or with `idalloc assign --write`",
        )
    })
}
