//! Which IDs a pillar request is told, and what a minion's own request changes.

use std::collections::BTreeMap;

use super::{Allocator, Edit};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::Listing;
use crate::table::{Group, GroupName, Minion, Settings};
use crate::target::Facts;

/// The answer to a pillar request.
pub struct Told {
    /// The groups whose IDs the minion gets.
    pub groups: Vec<Group>,
    /// Why it gets none in other groups that it belongs to.
    pub unavailable: BTreeMap<GroupName, String>,
}

/// What went wrong, by group.
type Troubles = BTreeMap<GroupName, Error>;

impl Allocator {
    /// Only a minion's own request has `facts`, and only such a request changes anything.
    pub(crate) fn answer_pillar_request(
        &self,
        minion: &Minion,
        facts: Option<&Facts>,
    ) -> Result<Told> {
        let mut troubles = match facts {
            Some(facts) => self.change(|edit| hear(edit, minion, facts))?.value,
            None => Troubles::new(),
        };
        // The answer comes from the table as it is now, so the question is asked of that too.
        let held = self.read(|reader| reader.groups_of(minion))?;
        let groups = admit(held, minion, facts, &mut troubles)?;
        let unavailable = troubles.into_iter().map(|(name, error)| (name, error.sentence()));
        Ok(Told { groups, unavailable: unavailable.collect() })
    }
}

/// Brings the minion's groups up to date, and enrols it in those that it matches.
fn hear(edit: &mut Edit, minion: &Minion, facts: &Facts) -> Result<Troubles> {
    let names = edit.reader.memberships(minion)?;
    let mut held = Vec::new();
    for name in &names {
        held.push(edit.draft(name)?.group().clone());
    }
    let mut troubles = Troubles::new();
    for group in admit(held, minion, Some(facts), &mut troubles)? {
        let (id, _) = group.must_find(minion)?;
        edit.draft(&group.name)?.hear_from_holder(id, facts)?;
    }
    for (name, listing) in edit.reader.catalog()? {
        let Listing::Enrolling(settings) = listing else { continue };
        if names.contains(&name) {
            continue;
        }
        let enrolled = match is_match(&settings, minion, facts) {
            Ok(true) => edit.draft(&name)?.enroll(minion, facts),
            Ok(false) => Ok(()),
            Err(error) => Err(error.at(format!("the target of group {name}"))),
        };
        match enrolled {
            Ok(()) => {}
            // One group's trouble must not cost a minion the IDs that it holds in others.
            Err(error) if !names.is_empty() && error.kind() != ErrorKind::Store => {
                troubles.insert(name, error);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(troubles)
}

fn is_match(settings: &Settings, minion: &Minion, facts: &Facts) -> Result<bool> {
    settings.target()?.map_or(Ok(false), |target| target.matches(minion.as_str(), facts))
}

/// Those of the groups with this holder whose IDs the machine that asks may be told.
///
/// A machine that is a stranger in one group is one in all, unless some group knows its instance.
fn admit(
    held: Vec<Group>,
    minion: &Minion,
    facts: Option<&Facts>,
    troubles: &mut Troubles,
) -> Result<Vec<Group>> {
    let (mut admitted, mut refusals, mut is_recognised) = (Vec::new(), Troubles::new(), false);
    for group in held {
        let (id, _) = group.must_find(minion)?;
        match group.ensure_may_tell(id, facts) {
            Ok(()) => {
                is_recognised |= facts.is_some_and(|facts| group.recognises(id, facts));
                admitted.push(group);
            }
            Err(refusal) if group.may_vote(id) => return Err(refusal),
            Err(refusal) => drop(refusals.insert(group.name, refusal)),
        }
    }
    if !is_recognised && let Some((_, refusal)) = refusals.pop_first() {
        return Err(refusal);
    }
    troubles.extend(refusals);
    Ok(admitted)
}
