//! Who held each ID when, worked out by replaying the history.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::audit::{Filter, Record};
use crate::error::Result;
use crate::ledger::Sealed;
use crate::table::{Change, Group, GroupName, Id, Minion, Reserved, Revision};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    pub story: String,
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
            group.apply(change, sealed.commit.stamp())?;
            let (Some(minion), Some(id)) = change.subject() else { continue };
            if filter.id.is_some_and(|wanted| wanted != id) {
                continue;
            }
            let (ends, begins): (fn(Period) -> bool, _) = match change {
                Change::Assign { .. } | Change::Replace { .. } | Change::Rename { .. } => {
                    (|_| true, Some((Period::Held, time, None)))
                }
                Change::Missing { since, .. } => {
                    (|period| period == Period::Missing, Some((Period::Missing, *since, None)))
                }
                Change::Return { .. } => (|period| period == Period::Missing, None),
                Change::Release { .. } => (
                    |_| true,
                    match group.reserved(id, time) {
                        Some(Reserved::Barred) => Some((Period::Barred, time, None)),
                        Some(Reserved::CoolingUntil(until)) => {
                            Some((Period::Cooling, time, Some(until)))
                        }
                        None => None,
                    },
                ),
                _ => continue,
            };
            let story = story(record);
            let row = self.groups.entry(name.clone()).or_default().entry(id).or_default();
            let lasts = |bar: &Bar| bar.end.is_none_or(|end| end > time);
            for bar in row.iter_mut().filter(|bar| lasts(bar) && ends(bar.period)) {
                bar.end = Some(time);
                bar.story = format!("{}\n{story}", bar.story);
            }
            if before_page {
                row.retain(lasts);
            }
            let revision = sealed.commit.revision;
            row.extend(begins.map(|(period, start, end)| Bar {
                period,
                minion: minion.clone(),
                start,
                end,
                revision,
                story,
            }));
        }
        Ok(())
    }
}

fn story(record: Record) -> String {
    let commit = &record.sealed.commit;
    let reason = commit.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{} {}, by {}{reason}", commit.time, record.description(), commit.actor)
}
