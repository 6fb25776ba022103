//! Adopting the IDs that a running cluster already has.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Address, AddressSource, Attributes, Change, Claim, Draft, Group, Id, ImportedRole, Instance,
    MAX_HOLDERS, Minion,
};
use crate::error::{Error, ErrorKind, Result, error, listed};

/// A member as it runs today.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Running {
    pub minion: Minion,
    pub id: Id,
    pub address: Option<Address>,
    pub instance: Option<Instance>,
    pub role: ImportedRole,
}

impl Running {
    /// Whether it votes and the published roster says that it does not, or the other way round.
    pub fn contradicts_roster(&self, group: &Group) -> bool {
        let votes = group.find(&self.minion).is_some_and(|(id, _)| group.is_voter(id));
        let contrary = if votes { ImportedRole::Observer } else { ImportedRole::Voter };
        group.roster.is_some() && self.role == contrary
    }
}

impl Draft {
    /// Takes all rows or none. With `overwrite`, listed minions move to their listed IDs.
    pub fn import(&mut self, rows: &[Running], overwrite: bool, force: bool) -> Result<()> {
        if rows.len() > MAX_HOLDERS {
            return Err(error!(Full, "the file has {} members", rows.len())
                .with_hint(format!("a group takes {MAX_HOLDERS}; split it")));
        }
        let name = self.group().must_exist()?.name.clone();
        let conflicts =
            [conflicts_within(rows), self.conflicts_with_table(rows, overwrite)].concat();
        if !conflicts.is_empty() {
            let hint = if overwrite {
                "correct the hosts or the file; a holder that is not listed must be released first"
            } else {
                "correct the hosts or the file; --overwrite corrects the table for listed minions"
            };
            let lines = conflicts.join("\n  ");
            return Err(error!(Conflict, "nothing was imported into group {name}:\n  {lines}")
                .with_hint(hint));
        }
        self.ensure_importable(rows, force)?;
        let roster_before = self.group().roster.clone();
        let voters = self.voters_after(rows);
        let carried = self.unseat_moved(rows)?;
        for row in rows {
            let old = carried.get(&row.minion);
            let mut attributes = old.map(|(attributes, _)| attributes.clone()).unwrap_or_default();
            let holder = self.group().find(&row.minion).map(|(_, holder)| holder);
            // What is on record is at least as fresh as a configuration file.
            if attributes.address.is_none() && holder.is_none_or(|holder| holder.address.is_none())
            {
                attributes.address.clone_from(&row.address);
                attributes.address_source = row.address.as_ref().map(|_| AddressSource::Fact);
            }
            if attributes.instance.is_none()
                && holder.is_none_or(|holder| holder.instance.is_none())
            {
                attributes.instance.clone_from(&row.instance);
            }
            let says_more = row.role != ImportedRole::Unknown
                || holder.is_none_or(|holder| holder.imported.is_none());
            attributes.imported = (roster_before.is_none() && says_more).then_some(row.role);
            self.assign(&Claim {
                minion: row.minion.clone(),
                attributes,
                id: Some(row.id),
                force: true,
            })?;
            if old.is_some_and(|(_, pinned)| *pinned) {
                self.set_pinned(&row.minion, true)?;
            }
        }
        match voters {
            Some(voters)
                if self.group().roster != roster_before
                    || Some(&voters) != self.group().voters() =>
            {
                self.adopt(voters)
            }
            _ => Ok(()),
        }
    }

    fn conflicts_with_table(&self, rows: &[Running], overwrite: bool) -> Vec<String> {
        let group = self.group();
        let listed: BTreeSet<_> = rows.iter().map(|row| &row.minion).collect();
        let mut conflicts = Vec::new();
        for row @ Running { minion, id, .. } in rows {
            if let Some(other) = group.holders.get(id).map(|holder| &holder.minion)
                && other != minion
                && !(overwrite && listed.contains(other))
            {
                conflicts.push(format!("{minion} runs as {id}, which the table gives to {other}"));
            }
            if overwrite {
                continue;
            }
            if let Some((held, _)) = group.find(minion).filter(|(held, _)| held != id) {
                conflicts.push(format!("{minion} runs as {id}, but holds {held} in the table"));
            } else if row.contradicts_roster(group) {
                conflicts.push(format!("{minion} runs in another role than the roster gives it"));
            }
        }
        conflicts
    }

    /// Applies the rule of `assign --id` to every ID that nobody holds.
    fn ensure_importable(&self, rows: &[Running], force: bool) -> Result<()> {
        let unheld = rows.iter().filter(|row| !self.group().holders.contains_key(&row.id));
        let refusals: Vec<_> = unheld
            .filter_map(|row| {
                Some(
                    self.ensure_available(row.id, &row.minion, force)
                        .err()?
                        .at(&row.minion)
                        .to_string(),
                )
            })
            .collect();
        if refusals.is_empty() {
            return Ok(());
        }
        let message = format!("nothing was imported:\n  {}", refusals.join("\n  "));
        Err(Error::new(ErrorKind::Refused, message).with_hint("--force takes these IDs anyway"))
    }

    /// Frees the IDs of listed minions that run with other ones. Returns what they take along.
    fn unseat_moved(&mut self, rows: &[Running]) -> Result<BTreeMap<Minion, (Attributes, bool)>> {
        let mut carried = BTreeMap::new();
        for row in rows {
            let moved = self.group().find(&row.minion).filter(|(id, _)| *id != row.id);
            let Some((id, holder)) = moved else { continue };
            let address = holder.address.clone().zip(holder.address_source);
            let attributes = Attributes::new(address, holder.instance.clone());
            carried.insert(row.minion.clone(), (attributes, holder.pinned));
            let minion = row.minion.clone();
            let release =
                Change::Release { minion, id, retired: false, instance: None, cooldown: None };
            self.because("runs with another ID", |draft| draft.record(release))?;
        }
        Ok(carried)
    }

    /// The voters of an existing roster once the listed minions have their listed roles.
    fn voters_after(&self, rows: &[Running]) -> Option<BTreeSet<Id>> {
        let group = self.group();
        let mut voters = group.voters()?.clone();
        let mut listed_voters = Vec::new();
        for row in rows {
            let voted = group.find(&row.minion).is_some_and(|(id, _)| voters.remove(&id));
            if row.role == ImportedRole::Voter || (voted && row.role == ImportedRole::Unknown) {
                listed_voters.push(row.id);
            }
        }
        voters.extend(listed_voters);
        Some(voters)
    }

    fn adopt(&mut self, voters: BTreeSet<Id>) -> Result<()> {
        let unreachable = |id: &Id| self.group().holders[id].address.is_none();
        if voters.is_empty() || voters.iter().any(unreachable) {
            return Err(error!(
                Refused,
                "the import would leave no voter, or one without an address"
            )
            .with_hint("import the ensemble's zoo.cfg, which has all roles and hosts"));
        }
        self.record(Change::Adopt { voters })
    }
}

fn conflicts_within(rows: &[Running]) -> Vec<String> {
    let mut by_id = BTreeMap::<_, BTreeSet<_>>::new();
    let mut by_minion = BTreeMap::<_, BTreeSet<_>>::new();
    for row in rows {
        by_id.entry(row.id).or_default().insert(&row.minion);
        by_minion.entry(&row.minion).or_default().insert(row.id);
    }
    by_id.retain(|_, minions| minions.len() > 1);
    by_minion.retain(|_, ids| ids.len() > 1);
    let shared =
        by_id.iter().map(|(id, minions)| format!("ID {id} is claimed by {}", listed(minions)));
    let split = by_minion
        .iter()
        .map(|(minion, ids)| format!("{minion} is listed with IDs {}", listed(ids)));
    shared.chain(split).collect()
}
