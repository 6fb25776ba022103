//! Holders whose machines are absent or terminated: marking, sparing, guarding and releasing.

use std::collections::HashMap;

use super::{Pass, Stems, Verdict};
use crate::error::{Result, error};
use crate::table::{Change, Gone, Holder, Id, Instance, Minion};

pub struct Absence {
    id: Id,
    holder: Holder,
    how: Gone,
    /// The instance that a listing shows as terminated.
    instance: Option<Instance>,
    /// Why the holder is left alone, if it is.
    spared: Option<String>,
}

impl<'a> Pass<'a> {
    pub(super) fn note_absence(&mut self, id: Id, holder: Holder, stems: &Stems<'a>) {
        let stems = stems.get_or_init(|| {
            let mut stems = HashMap::<_, Vec<_>>::new();
            self.inventory
                .minions()
                .for_each(|(minion, _)| stems.entry(minion.stem()).or_default().push(minion));
            stems
        });
        let is_alias = |name: &&Minion| {
            name.is_near(&holder.minion) && self.draft.group().find(name).is_none()
        };
        let aliases: Vec<_> = stems
            .get(&holder.minion.stem())
            .into_iter()
            .flatten()
            .copied()
            .filter(is_alias)
            .collect();
        let renamed = aliases.first().map(|alias| {
            let command =
                shell_words::join(["idalloc", "rename", holder.minion.as_str(), alias.as_str()]);
            format!(
                "the inventory has the near name {alias}; if that is this machine, run `{command}`"
            )
        });
        self.known.extend(aliases.into_iter().cloned());
        let spared = renamed.or_else(|| self.protection(&holder));
        self.absences.push(Absence { id, holder, how: Gone::Absent, instance: None, spared });
    }

    pub(super) fn note_termination(&mut self, id: Id, holder: Holder, instance: Option<&Instance>) {
        let (instance, spared) =
            (instance.cloned().or(holder.instance.clone()), self.protection(&holder));
        self.absences.push(Absence { id, holder, how: Gone::Terminated, instance, spared });
    }

    fn protection(&self, holder: &Holder) -> Option<String> {
        let date = self.inventory.taken_at;
        let newer = holder
            .is_newer_than(date)
            .then(|| format!("it changed after the inventory's date, {date}"));
        holder.pinned.then(|| "it is pinned".to_owned()).or(newer)
    }

    pub(super) fn reclaim(&mut self) -> Result<()> {
        if !self.relevant {
            self.report(
                Verdict::Spared,
                None,
                None,
                "the inventory has none of its holders; name it with --group to reclaim",
            );
            return Ok(());
        }
        let verdict = self.guard();
        for absence in std::mem::take(&mut self.absences) {
            let (minion, id) = (&absence.holder.minion, Some(absence.id));
            match (&absence.spared, &verdict) {
                (Some(reason), _) => drop(self.report(Verdict::Spared, Some(minion), id, reason)),
                (None, Err(refusal)) => self.refuse(minion, id, refusal),
                (None, Ok(())) => self.mark_or_release(&absence)?,
            }
        }
        Ok(())
    }

    /// A wrong inventory is likelier than the sudden death of most of a group.
    fn guard(&self) -> Result<()> {
        self.draft.respect_hold("nothing is reclaimed")?;
        let absent = || {
            self.absences
                .iter()
                .filter(|absence| absence.how == Gone::Absent && absence.spared.is_none())
        };
        let (missing, name) = (absent().count(), &self.draft.group().name);
        let holders = self.draft.group().holders.len() - self.newcomers.assigned;
        let sudden = absent().any(|absence| !absence.holder.is_marked());
        if self.options.force || !sudden || missing <= 1 || 2 * missing <= holders {
            return Ok(());
        }
        Err(error!(Refused, "{missing} of the {holders} holders of group {name} would be missing")
            .with_hint(format!(
                "if the inventory is right, run again with `--group {name} --force`"
            )))
    }

    fn mark_or_release(&mut self, absence: &Absence) -> Result<()> {
        let Absence { id, holder, how, .. } = absence;
        let (id, minion, date) = (*id, &holder.minion, self.inventory.taken_at);
        let grace = self.options.grace.unwrap_or(self.draft.group().settings.grace());
        let since = holder.missing_since.unwrap_or(self.inventory.completed_at);
        let free_at = grace.after(since);
        let reason = match how {
            Gone::Terminated => "its machine is terminated".to_owned(),
            Gone::Absent => format!("absent since {since}"),
        };
        let mark = Change::Missing { minion: minion.clone(), id, since };
        let waits = *how == Gone::Absent && date < free_at && free_at > since;
        if holder.missing_since.is_none() && (waits || self.draft.group().may_vote(id)) {
            self.draft.record(mark)?;
        }
        if waits && holder.gone.is_none() {
            let reason = format!("{reason}; an inventory dated {free_at} or later can free its ID");
            self.report(Verdict::Missing, Some(minion), Some(id), reason).free_at = Some(free_at);
        } else if self.draft.group().may_vote(id) {
            if holder.gone.is_none() || (holder.gone != Some(*how) && *how == Gone::Terminated) {
                let gone = Change::Gone { minion: minion.clone(), id, how: *how };
                self.draft.because(&reason, |draft| draft.record(gone))?;
            }
            let reason = format!("{reason}; it has a vote, so `idalloc roster step` removes it");
            self.report(Verdict::Missing, Some(minion), Some(id), reason);
        } else {
            let (retired, instance) = (*how == Gone::Terminated, absence.instance.clone());
            let release =
                Change::Release { minion: minion.clone(), id, retired, instance, cooldown: None };
            self.draft.because(&reason, |draft| draft.record(release))?;
            self.report(Verdict::Released, Some(minion), Some(id), reason);
        }
        Ok(())
    }
}
