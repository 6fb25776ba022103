//! Holders whose machines are absent or terminated: marking, sparing, replacing and releasing.

use std::collections::HashMap;

use jiff::Timestamp;

use super::guard::Belief;
use super::sighting::Sighting;
use super::{Case, Pass, Stems, Verdict};
use crate::error::{Error, ErrorKind, Result, error, listed};
use crate::inventory::Presence;
use crate::table::{
    Basis, Change, Departure, Draft, Duration, Gone, Holder, Identity, Minion, Reuse, Strength,
    rename_command,
};

impl<'a> Pass<'a> {
    /// Why a holder that is not present is left alone, if it is.
    pub(super) fn reason_to_spare(
        &mut self,
        holder: &Holder,
        sighting: &Sighting,
        stems: &Stems<'a>,
    ) -> Option<String> {
        if let Sighting::Absent { namesake: None } = sighting {
            let near = self.near_names(holder, stems);
            self.known.extend(near.iter().copied().cloned());
            if let Some(name) = near.first() {
                let command = rename_command(&holder.minion, name);
                return Some(format!(
                    "the inventory has the near name {name}; if that is this machine, run `{command}`"
                ));
            }
        }
        if holder.pinned {
            return Some("it is pinned".to_owned());
        }
        let date = self.inventory.taken_at;
        holder.is_newer_than(date).then(|| format!("it changed after the inventory's date, {date}"))
    }

    /// The inventory's names that are near the holder's, and may be its machine.
    fn near_names(&self, holder: &Holder, stems: &Stems<'a>) -> Vec<&'a Minion> {
        let stems = stems.get_or_init(|| {
            let mut stems = HashMap::<_, Vec<_>>::new();
            for (minion, _) in self.inventory.minions() {
                stems.entry(minion.stem()).or_default().push(minion);
            }
            stems
        });
        let group = self.draft.group();
        let is_other_machine = |name: &Minion| {
            let instances = Presence(Vec::from_iter(self.inventory.named(name))).instances(group);
            !instances.is_empty()
                && instances.iter().all(|shown| holder.identify(Some(shown)) == Identity::Other)
        };
        let candidates = stems.get(&holder.minion.stem()).into_iter().flatten().copied();
        candidates
            .filter(|name| name.is_near(&holder.minion))
            .filter(|name| group.find(name).is_none() && !is_other_machine(name))
            .collect()
    }

    /// Handles a holder whose name is on another machine. Returns false if it is left for
    /// [`Self::reclaim`], like any holder that is gone.
    pub(super) fn meet_namesake(&mut self, case: &Case, namesake: &Presence) -> Result<bool> {
        self.known.extend(namesake.0.iter().filter_map(|machine| machine.minion.clone()));
        let (minion, group) = (&case.holder.minion, self.draft.group());
        if case.holder.is_newer_than(self.inventory.taken_at) {
            return Ok(false);
        }
        if group.may_vote(case.id) {
            self.protect_id(case)?;
            if self.may_reclaim(case) && self.wait_until(case).is_none() {
                self.mark_gone(case)?;
            }
            self.refuse(minion, Some(case.id), &self.namesake_refusal(case));
            return Ok(true);
        }
        let is_due = self.may_reclaim(case) && self.wait_until(case).is_none();
        if !is_due || group.settings.reuse() == Reuse::Never {
            return Ok(false);
        }
        let instances = namesake.instances(group);
        if instances.len() > 1 {
            let reason =
                format!("its machine is gone, and instances {} share its name", listed(instances));
            self.report_holder(Verdict::Spared, case, reason);
            return Ok(true);
        }
        let attributes = namesake.claim(minion, group, &namesake.facts()).attributes;
        let replace = |draft: &mut Draft| draft.replace(minion, minion, attributes, false);
        match self.draft.because(&self.why_gone(case), replace) {
            Ok(_) => self.report_update(case),
            Err(error) if error.kind() == ErrorKind::Conflict => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    pub(super) fn namesake_refusal(&self, case: &Case) -> Error {
        let (minion, group) = (&case.holder.minion, self.draft.group());
        let noun = if group.may_vote(case.id) { "voter" } else { "holder" };
        error!(
            Refused,
            "{noun} {minion} of group {} is gone, and another machine has its name", group.name
        )
        .with_hint(format!(
            "{}; if the recorded instance is wrong, `idalloc import --overwrite` corrects it",
            group.way_to_succeed(case.id, None)
        ))
    }

    pub(super) fn reclaim(&mut self, cases: &[&Case]) -> Result<()> {
        if let Belief::Unrelated = self.belief {
            let reason = if self.draft.group().holders.values().any(|holder| holder.unconfirmed) {
                "the inventory has none of its earlier holders; if it is right, pass --group and --force"
            } else {
                "the inventory has none of its holders; name it with --group to reclaim"
            };
            self.report(Verdict::Spared, None, None, reason);
        }
        for case in cases {
            self.protect_id(case)?;
            let refusal = match &self.belief {
                Belief::Unrelated => continue,
                Belief::Refused(refusal) => Some(refusal.clone()),
                Belief::Believed | Belief::Suspect => None,
            };
            let refusal = self.draft.respect_hold("nothing is reclaimed").err().or(refusal);
            match (&case.spared, refusal) {
                // That has been reported, with what to do about it.
                (Some(_), _) if case.holder.date_ahead(self.draft.now()).is_some() => {}
                (Some(reason), _) => self.report_holder(Verdict::Spared, case, reason),
                (None, Some(refusal)) => self.refuse(&case.holder.minion, Some(case.id), &refusal),
                (None, None) => self.mark_or_release(case)?,
            }
        }
        Ok(())
    }

    fn may_reclaim(&self, case: &Case) -> bool {
        case.spared.is_none()
            && self.belief.allows_reclaiming()
            && !self.draft.group().settings.hold()
    }

    /// An empty host under a voter's ID can discard writes. So a voter is marked as soon as it is
    /// terminated or has a namesake, even if it is pinned or nothing may be reclaimed. So is a
    /// terminated holder whose ID is never reused and cannot be freed yet.
    fn protect_id(&mut self, case: &Case) -> Result<()> {
        if case.holder.is_newer_than(self.inventory.taken_at) {
            return Ok(());
        }
        let group = self.draft.group();
        let may_vote = group.may_vote(case.id);
        let stays_held = may_vote || (group.is_tied_to_machine(case.id) && !self.may_reclaim(case));
        match case.sighting {
            Sighting::Terminated { .. } if stays_held => self.mark_gone(case),
            Sighting::Absent { namesake: Some(_) } if may_vote => self.mark_missing(case, true),
            _ => Ok(()),
        }
    }

    fn mark_or_release(&mut self, case: &Case) -> Result<()> {
        let reason = self.why_gone(case);
        let has_namesake = matches!(case.sighting, Sighting::Absent { namesake: Some(_) });
        if let Some(free_at) = self.wait_until(case) {
            self.mark_missing(case, has_namesake)?;
            let outcome = match self.draft.group().settings.reuse() {
                Reuse::Lowest if has_namesake => "give its ID to the machine that has its name",
                _ => "free its ID",
            };
            let reason = format!("{reason}; an inventory dated {free_at} or later can {outcome}");
            let entry =
                self.report(Verdict::Missing, Some(&case.holder.minion), Some(case.id), reason);
            entry.free_at = Some(free_at);
        } else if self.draft.group().may_vote(case.id) {
            self.mark_gone(case)?;
            let reason = format!("{reason}; it has a vote, so `idalloc roster step` removes it");
            self.report_holder(Verdict::Missing, case, reason);
        } else {
            let departure = match &case.sighting {
                Sighting::Terminated { instance, .. } => Departure::Terminated(instance.clone()),
                _ if case.holder.instance.is_some()
                    && self.inventory.lists_instances()
                    && !self.inventory.lists_minions() =>
                {
                    Departure::Unlisted
                }
                _ => Departure::Absent(self.basis(case, has_namesake)),
            };
            self.draft.because(&reason, |draft| draft.free(case.id, departure))?;
            self.report_holder(Verdict::Released, case, reason);
        }
        Ok(())
    }

    fn why_gone(&self, case: &Case) -> String {
        match case.sighting {
            Sighting::Terminated { .. } => "its machine is terminated".to_owned(),
            _ => format!("absent since {}", self.absent_since(case)),
        }
    }

    /// The start of the holder's grace.
    fn absent_since(&self, case: &Case) -> Timestamp {
        let holder = &case.holder;
        let Some(since) = holder.missing_since else { return self.inventory.completed_at };
        // While its name was still about, some machine may have been told the ID.
        let name_has_left = matches!(case.sighting, Sighting::Absent { namesake: None })
            && holder.gone.is_none()
            && ((holder.still_named && self.inventory.lists_minions())
                || (holder.basis.namesake && !self.draft.group().may_vote(case.id)));
        if name_has_left { since.max(self.inventory.completed_at) } else { since }
    }

    /// The end of the holder's grace, if this inventory is from before that.
    fn wait_until(&self, case: &Case) -> Option<Timestamp> {
        let grace = self.options.grace.unwrap_or(self.draft.group().settings.grace());
        let free_at = grace.after(self.absent_since(case));
        let waits = matches!(case.sighting, Sighting::Absent { .. })
            && case.holder.gone.is_none()
            && grace != Duration::ZERO
            && self.inventory.taken_at < free_at;
        waits.then_some(free_at)
    }

    /// What the holder's mark rests on, with this inventory's part in it. It never gets weaker.
    fn basis(&self, case: &Case, has_namesake: bool) -> Basis {
        let holder = &self.draft.group().holders[&case.id];
        let is_listing = holder.instance.is_some() && self.inventory.lists_instances();
        let strength = if is_listing { Strength::Machine } else { Strength::Name };
        // A voter's namesake may ask again at any time, even if this inventory lacks it.
        let had_namesake = holder.basis.namesake && self.draft.group().may_vote(case.id);
        let basis = Basis {
            strength: strength.max(holder.basis.strength),
            namesake: has_namesake || had_namesake,
            as_of: holder.basis.as_of,
        };
        if basis == holder.basis {
            return basis;
        }
        let date = Some(self.inventory.completed_at).filter(|&date| date > self.absent_since(case));
        Basis { as_of: basis.as_of.max(date), ..basis }
    }

    pub(super) fn mark_missing(&mut self, case: &Case, has_namesake: bool) -> Result<()> {
        let (id, holder) = (case.id, &self.draft.group().holders[&case.id]);
        let is_terminated =
            holder.is_terminated() || matches!(case.sighting, Sighting::Terminated { .. });
        // A termination is stronger than any basis.
        let basis = if is_terminated { holder.basis } else { self.basis(case, has_namesake) };
        let since = self.absent_since(case);
        if (holder.missing_since, holder.basis) == (Some(since), basis) {
            return Ok(());
        }
        let mark = Change::Missing { minion: holder.minion.clone(), id, since, basis };
        if has_namesake {
            return self.draft.because("another machine has its name", |draft| draft.record(mark));
        }
        self.draft.record(mark)
    }

    /// A voter is marked as gone where another holder would be released.
    fn mark_gone(&mut self, case: &Case) -> Result<()> {
        self.mark_missing(case, false)?;
        let (id, holder) = (case.id, &self.draft.group().holders[&case.id]);
        let how = match case.sighting {
            Sighting::Terminated { .. } => Gone::Terminated,
            _ => Gone::Absent,
        };
        if holder.gone == Some(how) || holder.is_terminated() {
            return Ok(());
        }
        let date = self.inventory.completed_at;
        let as_of = (how == Gone::Absent && Some(date) > holder.missing_since).then_some(date);
        let gone = Change::Gone { minion: holder.minion.clone(), id, how, as_of };
        self.draft.because(&self.why_gone(case), |draft| draft.record(gone))
    }
}
