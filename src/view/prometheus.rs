//! Gauges for node_exporter's textfile collector. A group's name needs no escaping in a label.

use jiff::Timestamp;

use crate::table::{Group, Health, Revision, Usage};

/// A name, its help, and its value for the groups that it applies to.
type Gauge = (&'static str, &'static str, fn(&Group, &Usage) -> Option<u64>);

const GAUGES: [Gauge; 17] = [
    ("ids_used", "IDs that are held.", |_, usage| Some(usage.used)),
    ("ids_free", "IDs that a newcomer could get.", |_, usage| Some(usage.free)),
    ("ids_missing", "Held IDs whose holders are missing or gone.", |_, usage| Some(usage.missing)),
    ("ids_cooling", "Freed IDs that are still kept for their last holders.", |_, usage| {
        Some(usage.cooling)
    }),
    ("ids_barred", "Freed IDs that are never reused.", |_, usage| Some(usage.barred)),
    ("ids_vacant", "Freed IDs that need successors.", |group, _| {
        Some(group.vacancies().len() as u64)
    }),
    ("newcomers_waiting", "Newcomers that were told to wait.", |group, _| {
        Some(group.awaited_by_newcomers(Timestamp::MAX).map_or(0, |_| group.waiting.len() as u64))
    }),
    ("group_hold", "Whether the group is on hold.", |group, _| Some(group.settings.hold().into())),
    (
        "roster_unsettled",
        "Whether the roster is unpublished, or a change has yet to settle.",
        |group, _| {
            let is_settled = group.roster.as_ref().is_some_and(|roster| roster.is_settled());
            group.settings.voters.is_some().then_some(u64::from(!is_settled))
        },
    ),
    ("roster_voters", "Published voters that are not missing or gone.", |group, _| {
        let present =
            group.holders.iter().filter(|(id, holder)| group.is_voter(**id) && !holder.is_marked());
        group.settings.voters.is_some().then(|| present.count() as u64)
    }),
    ("roster_voters_wanted", "The group's voters setting.", |group, _| {
        group.settings.voters.map(|count| count.get().into())
    }),
    ("roster_voters_down", "Voters that `idalloc heal` has found down.", |group, _| {
        let down = group.voters()?.iter().filter(|id| group.holders[id].down_since.is_some());
        Some(down.count() as u64)
    }),
    (
        "roster_failure_tolerance",
        "How many more voters may fail before writes stop.",
        |group, _| Some(health(group).failure_tolerance(group.voters()?)),
    ),
    ("roster_no_majority", "Whether `idalloc heal` has found no majority.", |group, _| {
        Some(group.roster.as_ref()?.no_majority_since.is_some().into())
    }),
    ("roster_spares", "Observers that the table allows to take a vote.", |group, _| {
        group.roster.is_some().then(|| health(group).spares.len() as u64)
    }),
    ("roster_zone_risk", "Whether losing one zone would stop writes.", |group, _| {
        group.roster.is_some().then(|| group.zone_at_risk().is_some().into())
    }),
    (
        "reconcile_refused",
        "Whether reconcile does not believe the group's inventory.",
        |group, _| Some(group.refused.is_some().into()),
    ),
];

/// The time tells only which voters are dead, and no gauge asks that.
fn health(group: &Group) -> Health {
    Health::as_last_seen(group, Timestamp::MIN)
}

pub fn metrics(groups: &[Group], revision: Revision, now: Timestamp) -> String {
    let heading = |name: &str, help: &str| {
        format!("# HELP idalloc_{name} {help}\n# TYPE idalloc_{name} gauge")
    };
    let usages: Vec<_> = groups.iter().map(|group| group.usage(now)).collect();
    let mut lines = vec![
        heading("revision", "The number of the latest commit."),
        format!("idalloc_revision {revision}"),
    ];
    for (name, help, value) in GAUGES {
        lines.push(heading(name, help));
        for (group, usage) in groups.iter().zip(&usages) {
            if let Some(value) = value(group, usage) {
                lines.push(format!("idalloc_{name}{{group=\"{}\"}} {value}", group.name));
            }
        }
    }
    lines.join("\n")
}
