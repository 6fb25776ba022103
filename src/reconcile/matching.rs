//! Which machines match which group's target, at a cost that follows the groups plus the machines.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Inventory;
use crate::error::Result;
use crate::table::{Group, Minion};
use crate::target::{Facts, Known, Lack, Target, TargetIndex};

/// The most newcomers that one run handles, over all groups.
pub const MAX_NEWCOMERS: usize = 200_000;

/// What one group's target selects.
#[derive(Default)]
pub struct Matches<'a> {
    /// Those that match, and those for which matching fails. Holders are among them.
    pub minions: Vec<&'a Minion>,
    /// How many of them hold nothing.
    newcomers: usize,
    /// If so, `minions` is empty.
    pub are_too_many: bool,
    /// How many machines that hold nothing could not be matched, by what they lack.
    pub unmatched: BTreeMap<Lack, usize>,
    pub warnings: Vec<String>,
}

/// Machines are the outer loop so that each one's facts are parsed once, and then dropped.
pub fn match_targets<'a>(
    groups: &[(&Group, &Target)],
    inventory: &'a Inventory,
) -> Result<Vec<Matches<'a>>> {
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    let targets = Vec::from_iter(groups.iter().map(|&(_, target)| target));
    let index = TargetIndex::new(&targets)?;
    let needs_facts = targets.iter().any(|target| target.needs_facts());
    let mut all = Vec::from_iter(groups.iter().map(|_| Matches::default()));
    let (mut known, mut odd_keys, mut newcomers) = (HashMap::new(), BTreeSet::new(), 0);
    for (minion, presence) in inventory.minions() {
        let facts = if needs_facts { presence.facts() } else { Facts::default() };
        known.insert(minion, facts.known());
        odd_keys.extend(facts.keys_with_colons().cloned());
        for at in index.candidates(minion.as_str(), &facts) {
            let ((group, target), matches) = (groups[at], &mut all[at]);
            if matches.are_too_many
                || target.lack(&facts).is_some()
                || matches!(target.matches(minion.as_str(), &facts), Ok(false))
            {
                continue;
            }
            matches.minions.push(minion);
            if group.find(minion).is_none() {
                matches.newcomers += 1;
                newcomers += 1;
            }
        }
        // The group with the most gives way, so that one wide target does not stop the others.
        while newcomers > MAX_NEWCOMERS
            && let Some(largest) = all.iter_mut().max_by_key(|matches| matches.newcomers)
        {
            newcomers -= largest.newcomers;
            *largest = Matches { are_too_many: true, ..Matches::default() };
        }
    }
    let totals = count(known.values());
    for (&(group, target), matches) in groups.iter().zip(&mut all) {
        let holders = count(group.holders.values().filter_map(|holder| known.get(&holder.minion)));
        for (known, total) in &totals {
            let others = total - holders.get(known).unwrap_or(&0);
            if let Some(lack) = target.lack_in(*known).filter(|_| others > 0) {
                *matches.unmatched.entry(lack).or_default() += others;
            }
        }
        matches.warnings.extend(odd_keys.iter().filter_map(|key| target.warning_about_key(key)));
    }
    Ok(all)
}

fn count<'a>(items: impl Iterator<Item = &'a Known>) -> HashMap<Known, usize> {
    let mut counts = HashMap::new();
    for known in items {
        *counts.entry(*known).or_default() += 1;
    }
    counts
}
