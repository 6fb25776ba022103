//! Adopting the IDs that a running cluster already has.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Address, AddressSource, Asker, Attributes, Claim, Draft, Evidence, Group, Holder, Id, Identity,
    ImportedRole, Instance, Left, Minion, Proof, Strength,
};
use crate::error::Result;

/// A member as it runs today.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Running {
    pub minion: Minion,
    pub id: Id,
    pub address: Option<Address>,
    pub instance: Option<Instance>,
    pub role: ImportedRole,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ImportOptions {
    /// Where the table differs from a row, the row is right.
    pub overwrite: bool,
    /// Takes IDs that are out of range, cooling or barred.
    pub force: bool,
    /// No grain or inventory replaces the imported addresses.
    pub keep_addresses: bool,
    /// The rows are a whole member list, so with `overwrite` nobody else has a vote.
    pub has_all_voters: bool,
}

impl Running {
    /// Its instance, if the table has another machine under its name.
    pub fn contrary_instance(&self, group: &Group) -> Option<&Instance> {
        let (_, holder) = group.find(&self.minion)?;
        self.instance.as_ref().filter(|own| holder.identify(Some(own)) == Identity::Other)
    }

    pub(super) fn claim(&self) -> Claim {
        let attributes = Attributes::new(None, self.instance.clone());
        let claim = Claim::new(self.minion.clone()).id(self.id);
        Claim { attributes, asker: Asker::File, ..claim }
    }

    /// Whether it votes and the published roster says that it does not, or the other way round.
    pub fn contradicts_roster(&self, group: &Group) -> bool {
        let votes = group.find(&self.minion).is_some_and(|(id, _)| group.is_voter(id));
        let contrary = if votes { ImportedRole::Observer } else { ImportedRole::Voter };
        group.roster.is_some() && self.role == contrary
    }
}

impl Draft {
    /// Takes all rows or none.
    pub fn import(&mut self, rows: &[Running], options: ImportOptions) -> Result<()> {
        self.index_holders();
        self.check_import(rows, options)?;
        let roster_before = self.group().roster.clone();
        let voters = self.voters_after(rows, options);
        let held_before: BTreeSet<Id> = self.group().holders.keys().copied().collect();
        let mut moved = self.free_moved(rows)?;
        self.free_displaced(rows)?;
        for row in rows {
            let Some(mut old) = moved.remove(&row.minion) else {
                self.import_row(row, options)?;
                continue;
            };
            // A known name with an unused ID may be a host that was rebuilt since the backup.
            if row.instance.is_none()
                && !held_before.contains(&row.id)
                && let Some(instance) = std::mem::take(&mut old.proof).instance
            {
                self.warn(format!(
                    "{} has a fresh ID and may be a rebuilt host, so its instance, {instance}, \
                     is no longer recorded; import with --inventory to record the right one",
                    row.minion
                ));
            }
            self.assign_moved(row, &old, options)?;
        }
        let (Some(voters), Some(before)) = (voters, roster_before) else { return Ok(()) };
        // A founder that runs has data, and must never again start without.
        let ends_founding = !before.founders.is_empty()
            && (options.overwrite || rows.iter().any(|row| before.founders.contains(&row.id)));
        if ends_founding || self.group().roster.as_ref() != Some(&before) || voters != before.voters
        {
            self.adopt(voters)?;
        }
        Ok(())
    }

    /// Assigns a row's ID, or brings its holder in line with the row.
    fn import_row(&mut self, row: &Running, options: ImportOptions) -> Result<()> {
        let (id, holder) = (row.id, self.group().holders.get(&row.id));
        let mut attributes = self.imported_attributes(row, holder, options);
        let Some(holder) = holder else { return self.assign_row(row, attributes) };

        let identity = holder.identify(row.instance.as_ref());
        // A mark was about the recorded instance, so it goes when that is corrected.
        let is_corrected = row.instance.is_some() && identity != Identity::Same;
        if options.overwrite && (is_corrected || options.force) {
            let is_other = identity == Identity::Other;
            (attributes.forgets_key, attributes.forgets_stamp) = (is_other, is_other);
            self.vouch_for(id)?;
        } else if !self.group().may_vote(id) || (options.overwrite && identity == Identity::Same) {
            let strength =
                if identity == Identity::Same { Strength::Machine } else { Strength::Name };
            self.apply_evidence(id, &Evidence::of_request(row.instance.clone(), strength))?;
        }
        if self.group().holders[&id].is_marked() {
            self.warn_still_marked(row);
            attributes.proof.instance = None;
        }
        self.update(id, attributes).map(drop)
    }

    fn warn_still_marked(&mut self, row: &Running) {
        let (minion, command) = (&row.minion, self.group().clear_mark_command(row.id));
        self.warn(format!("{minion} stays marked; if its machine exists, run `{command}`"));
    }

    /// Gives a minion its new ID, and keeps all else that `old` says about it.
    fn assign_moved(&mut self, row: &Running, old: &Holder, options: ImportOptions) -> Result<()> {
        let new = self.imported_attributes(row, Some(old), options);
        let mut attributes = old.attributes();
        if new.address.is_some() {
            (attributes.address, attributes.address_source) = (new.address, new.address_source);
        }
        let is_corrected = row.instance.is_some() && row.instance != old.proof.instance;
        if is_corrected {
            attributes.proof = Proof::of_instance(row.instance.clone());
        }
        attributes.imported = self.group().roster.is_none().then_some(row.role);
        self.assign_row(row, attributes)?;
        self.set_pinned(&row.minion, old.pinned)?;
        if is_corrected || options.force || !old.is_terminated() {
            return Ok(());
        }
        self.warn_still_marked(row);
        self.copy_mark(row.id, old.standing)
    }

    fn assign_row(&mut self, row: &Running, attributes: Attributes) -> Result<()> {
        let claim = Claim { attributes, force: true, ..row.claim() };
        self.assign_newcomer(&claim).map(drop)
    }

    /// What a row changes about `holder`. Without `overwrite` it only fills gaps, since what is
    /// on record is at least as fresh as a configuration file.
    fn imported_attributes(
        &self,
        row: &Running,
        holder: Option<&Holder>,
        options: ImportOptions,
    ) -> Attributes {
        let source =
            if options.keep_addresses { AddressSource::Operator } else { AddressSource::Fact };
        let recorded = holder.and_then(|holder| holder.address.as_ref().zip(holder.address_source));
        let address = match (&row.address, recorded) {
            (None, _) => None,
            (Some(new), None) => Some((new.clone(), source)),
            (Some(new), Some((old, _))) if new.is_same_as(old) => {
                options.keep_addresses.then(|| (old.clone(), source))
            }
            (Some(new), Some((_, old_source))) => {
                let corrects = options.overwrite || options.keep_addresses;
                corrects.then(|| (new.clone(), source.max(old_source)))
            }
        };
        let says_more = row.role != ImportedRole::Unknown
            || holder.is_none_or(|holder| holder.imported.is_none());
        Attributes {
            imported: (self.group().roster.is_none() && says_more).then_some(row.role),
            ..Attributes::new(address, row.instance.clone())
        }
    }

    /// Frees the IDs of listed minions that run with other ones, and returns their records.
    fn free_moved(&mut self, rows: &[Running]) -> Result<BTreeMap<Minion, Holder>> {
        let mut moved = BTreeMap::new();
        for row in rows {
            let held = self.group().find(&row.minion).filter(|(id, _)| *id != row.id);
            let Some((id, holder)) = held else { continue };
            moved.insert(row.minion.clone(), holder.clone());
            self.because("runs with another ID", |draft| draft.free(id, Left::GaveBack))?;
        }
        Ok(moved)
    }

    /// Frees the IDs of holders that are not listed, and whose IDs other minions run with.
    fn free_displaced(&mut self, rows: &[Running]) -> Result<()> {
        for Running { minion, id, .. } in rows {
            let holder = self.group().holders.get(id).filter(|holder| holder.minion != *minion);
            let Some(old) = holder.map(|holder| holder.minion.clone()) else { continue };
            self.because(&format!("{minion} runs with its ID"), |it| it.free(*id, Left::Released))?;
            self.warn(format!("{old} has lost ID {id} to {minion}; if it still runs, stop it"));
        }
        Ok(())
    }

    /// The voters of an existing roster once the listed minions have their listed roles.
    fn voters_after(&self, rows: &[Running], options: ImportOptions) -> Option<BTreeSet<Id>> {
        let group = self.group();
        let before = group.voters()?;
        let (mut voters, mut listed_voters) = (before.clone(), Vec::new());
        for row in rows {
            // A minion that the table does not know has the role of the ID that it runs with.
            let own = group.find(&row.minion).map_or(row.id, |(id, _)| id);
            let voted = before.contains(&own);
            voters.retain(|&id| id != own && id != row.id);
            if row.role == ImportedRole::Voter || (voted && row.role == ImportedRole::Unknown) {
                listed_voters.push(row.id);
            }
        }
        if options.overwrite && options.has_all_voters {
            voters.clear();
        }
        voters.extend(listed_voters);
        Some(voters)
    }
}
