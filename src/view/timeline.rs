//! Who held each ID when, worked out by replaying the history.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::audit::{Filter, Record};
use crate::error::Result;
use crate::ledger::{self, Sealed};
use crate::table::{Change, Gone, Group, GroupName, Id, Minion, Reserved, Revision};

/// Its text is the class of the bar in `audit.css`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Period {
    Held,
    Missing,
    Cooling,
    Barred,
}

#[derive(Clone, Debug)]
pub struct Bar {
    pub period: Period,
    pub minion: Minion,
    pub start: Timestamp,
    /// `None` while it lasts.
    pub end: Option<Timestamp>,
    /// The commit that began it.
    pub revision: Revision,
    /// The change that began it and the one that ended it, with actor and reason.
    pub tooltip: String,
}

pub struct Timeline {
    pub groups: BTreeMap<GroupName, BTreeMap<Id, Vec<Bar>>>,
    /// The groups that are drawn, as of the last commit.
    replayed: BTreeMap<GroupName, Group>,
}

impl Timeline {
    pub fn new(drawn: &[&GroupName]) -> Self {
        let blank = |&name: &&GroupName| (name.clone(), Group::blank(name.clone()));
        Self { groups: BTreeMap::new(), replayed: drawn.iter().map(blank).collect() }
    }

    /// Takes every commit in order. Bars that end before the page's first record are dropped.
    pub fn add(&mut self, sealed: &Sealed, filter: &Filter, before_page: bool) -> Result<()> {
        let time = sealed.commit.time;
        for record in Record::all_in(sealed) {
            let (name, change) = (&record.event.group, &record.event.change);
            let Some(group) = self.replayed.get_mut(name) else { continue };
            ledger::apply(group, change, sealed.commit.when())?;
            let (Some(minion), Some(id)) = change.subject() else { continue };
            if filter.id.is_some_and(|wanted| wanted != id) {
                continue;
            }
            let begins = match change {
                Change::Assign { .. } | Change::Replace { .. } | Change::Rename { .. } => {
                    Some((Period::Held, time, None))
                }
                Change::Missing { since, .. } => Some((Period::Missing, *since, None)),
                Change::Gone { how: Gone::Emptied, .. } => Some((Period::Missing, time, None)),
                Change::Return { .. } => None,
                Change::Release { .. } => match group.reserved(id, time) {
                    Some(Reserved::Barred) => Some((Period::Barred, time, None)),
                    Some(Reserved::CoolingUntil(until)) => {
                        Some((Period::Cooling, time, Some(until)))
                    }
                    None => None,
                },
                _ => continue,
            };
            // A mark is drawn on top of the holder's bar, so changing it ends only an earlier mark.
            let changes_mark = matches!(
                change,
                Change::Missing { .. } | Change::Gone { .. } | Change::Return { .. }
            );
            let ends = |bar: &Bar| !changes_mark || bar.period == Period::Missing;
            let tooltip = tooltip(record);
            let row = self.groups.entry(name.clone()).or_default().entry(id).or_default();
            let lasts = |bar: &Bar| bar.end.is_none_or(|end| end > time);
            for bar in row.iter_mut().filter(|bar| lasts(bar) && ends(bar)) {
                bar.end = Some(time);
                bar.tooltip = format!("{}\n{tooltip}", bar.tooltip);
            }
            if before_page {
                row.retain(lasts);
            }
            if let Some((period, start, end)) = begins {
                let (minion, revision) = (minion.clone(), sealed.commit.revision);
                row.push(Bar { period, minion, start, end, revision, tooltip });
            }
        }
        Ok(())
    }
}

fn tooltip(record: Record) -> String {
    let commit = &record.sealed.commit;
    let reason = commit.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{} {}, by {}{reason}", commit.time, record.description(), commit.actor)
}
