//! Minions that match the target and hold nothing.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};

use super::{Pass, Verdict};
use crate::error::{Error, ErrorKind, Result, listed};
use crate::inventory::Presence;
use crate::table::{Attributes, Change, Claim, Enrolment, Minion};
use crate::target::{Facts, Lack};

#[derive(Default)]
pub struct Newcomers {
    due: Vec<Claim>,
    /// How many machines could not be matched, by what they lack.
    unmatched: BTreeMap<Lack, usize>,
    pub assigned: usize,
}

impl Pass<'_> {
    /// A retirement ends once the name is gone, or belongs to a new machine.
    pub(super) fn end_retirements(&mut self) -> Result<()> {
        for retired in self.draft.group().retired.clone() {
            let entries = self.inventory.named(&retired.minion);
            let instances =
                Presence::among(entries).map(|presence| presence.instances()).unwrap_or_default();
            let reason = match &retired.instance {
                _ if retired.at > self.inventory.taken_at => continue,
                _ if entries.is_empty() && self.relevant => "no inventory has the name any more",
                Some(old) if !instances.is_empty() && !instances.contains(&old) => {
                    "a new instance has the name"
                }
                _ => continue,
            };
            self.draft.because(reason, |draft| {
                draft.record(Change::Unretire { minion: retired.minion })
            })?;
        }
        Ok(())
    }

    pub(super) fn consider(
        &mut self,
        minion: &Minion,
        presence: &Presence,
        facts: &LazyCell<Facts, impl FnOnce() -> Facts>,
    ) {
        let Some(target) = self.target.as_ref().filter(|_| !self.known.contains(minion)) else {
            return;
        };
        let (group, no_facts) = (self.draft.group(), Facts::default());
        let spared = match group.enrolment(
            target,
            minion,
            if target.needs_facts() { facts } else { &no_facts },
        ) {
            Err(error) => {
                return self.refuse(
                    minion,
                    None,
                    &Error::new(ErrorKind::Refused, error.sentence()),
                );
            }
            Ok(Enrolment::NoMatch) => return,
            Ok(Enrolment::Lacks(lack)) => {
                return *self.newcomers.unmatched.entry(lack).or_default() += 1;
            }
            Ok(Enrolment::Retired(at)) => {
                format!("it was retired at {at}; `idalloc assign` takes it back")
            }
            Ok(Enrolment::Due) => match presence.instances().as_slice() {
                several @ [_, _, ..] => {
                    format!("instances {} share its name; try --name-from", listed(several))
                }
                instance => {
                    let attributes = Attributes::new(
                        presence.address(group, facts, None),
                        instance.first().copied().cloned(),
                    );
                    return self
                        .newcomers
                        .due
                        .push(Claim { attributes, ..Claim::new(minion.clone()) });
                }
            },
        };
        self.report(Verdict::Spared, Some(minion), None, format!("not assigned: {spared}"));
    }

    pub(super) fn assign_newcomers(&mut self) -> Result<()> {
        for (lack, count) in std::mem::take(&mut self.newcomers.unmatched) {
            let reason = format!(
                "the target needs {lack}, which the inventory lacks for {count} of its machines; those are not assigned"
            );
            self.report(Verdict::Spared, None, None, reason);
        }
        let mut due = std::mem::take(&mut self.newcomers.due);
        due.sort_by(|a, b| a.minion.natural_order(&b.minion));
        let mut freed_at = HashMap::new();
        for freed in self.draft.group().freed.values() {
            let latest = freed_at.entry(freed.minion.clone()).or_insert(freed.at);
            *latest = freed.at.max(*latest);
        }
        let mut full = None;
        for claim in due {
            let minion = &claim.minion;
            let assigned = match (freed_at.get(minion), &full) {
                (Some(&at), _) if at > self.inventory.taken_at => {
                    self.report(
                        Verdict::Spared,
                        Some(minion),
                        None,
                        "not assigned: it was released after the inventory's date",
                    );
                    continue;
                }
                // Only a former holder can still have an ID kept for it.
                (None, Some(full)) => Err(Error::clone(full)),
                _ => self.draft.because("matches the target", |draft| draft.assign(&claim)),
            };
            match assigned {
                Ok(id) => {
                    self.newcomers.assigned += 1;
                    self.report(Verdict::Assigned, Some(minion), Some(id), "it matches the target");
                }
                Err(error) if matches!(error.kind(), ErrorKind::Full | ErrorKind::Refused) => {
                    self.refuse(minion, None, &error);
                    full = full.or(Some(error).filter(|_| !freed_at.contains_key(minion)));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
