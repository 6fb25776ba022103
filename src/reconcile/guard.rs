//! The guard against mass absence: a wrong inventory is likelier than the sudden death of most
//! of a group.
//!
//! The *witnesses* are the holders whose presence speaks for an inventory. While a group is in
//! doubt, newcomers are none: a wrong inventory would otherwise enrol the machines that outvote
//! the guard on its next run.

use std::collections::BTreeSet;

use super::sighting::Sighting;
use super::{Case, Pass};
use crate::error::{Error, Result, error};
use crate::table::{Change, Id};

/// How far an inventory is believed about one group.
#[derive(Clone, Debug, Default)]
pub enum Belief {
    #[default]
    Believed,
    /// Most witnesses are absent, although too few of them could lose their IDs to refuse it.
    Suspect,
    /// It seems to be about other machines.
    Unrelated,
    Refused(Error),
}

impl Belief {
    pub fn allows_reclaiming(&self) -> bool {
        matches!(self, Self::Believed | Self::Suspect)
    }
}

impl Case<'_> {
    fn is_absent(&self) -> bool {
        matches!(self.sighting, Sighting::Absent { .. })
    }

    fn is_newly_absent(&self) -> bool {
        self.is_absent() && !self.holder.is_marked()
    }

    fn is_at_risk(&self) -> bool {
        self.is_absent() && self.spared.is_none()
    }

    fn tells_of_inventory(&self) -> bool {
        !matches!(self.sighting, Sighting::Terminated { is_shown: false, .. })
    }

    /// Whether some instance has its name, and none is recorded to compare that with.
    fn is_listed_by_name_alone(&self) -> bool {
        let Sighting::Present { presence, .. } = &self.sighting else { return false };
        self.holder.instance.is_none() && presence.0.iter().any(|entry| entry.instance.is_some())
    }

    pub(super) fn has_namesake(&self) -> bool {
        matches!(self.sighting, Sighting::Absent { namesake: Some(_) })
    }
}

/// Whether `missing` of `count` holders are too many to believe.
fn is_most(missing: usize, count: usize) -> bool {
    missing > 1 && 2 * missing > count
}

fn count(cases: &[&Case], test: impl Fn(&Case) -> bool) -> usize {
    cases.iter().filter(|case| test(case)).count()
}

impl Pass<'_> {
    pub(super) fn judge(&self, cases: &[Case]) -> Belief {
        if self.options.force || !cases.iter().any(Case::is_absent) {
            return Belief::Believed;
        }
        let cases: Vec<_> = cases.iter().filter(|case| case.tells_of_inventory()).collect();
        let witnesses = self.witnesses(&cases);
        let none_seen = witnesses.iter().all(|case| case.is_absent());
        // Marks that are there already were made by an inventory that was believed.
        let is_news =
            self.draft.group().in_doubt || count(&witnesses, |case| case.is_newly_absent()) > 0;
        let is_too_many =
            |missing| is_news && (is_most(missing, witnesses.len()) || (none_seen && missing > 1));

        let has_namesakes = count(&witnesses, |case| case.has_namesake()) > 0;
        let is_about_group = self.options.named || has_namesakes || !none_seen;
        let at_risk = count(&witnesses, |case| case.is_at_risk());
        if is_about_group && is_too_many(at_risk) {
            let holders = if witnesses.len() < cases.len() { "earlier holders" } else { "holders" };
            return self.refusal(format!("{at_risk} of the {} {holders}", witnesses.len()));
        }
        // The operator has vouched for these namesakes, and only the grace was left to wait for.
        let is_vouched_for = !is_news
            && witnesses.iter().all(|case| case.has_namesake() && case.holder.basis.namesake)
            && has_namesakes;
        if none_seen && !self.options.named && !is_vouched_for {
            return Belief::Unrelated;
        }
        if none_seen && is_news && cases.iter().any(|case| case.holder.unconfirmed) {
            return self.refusal("all earlier holders".to_owned());
        }

        // Few witnesses must not put at risk the many holders that were assigned since.
        let members: Vec<_> = cases.iter().copied().filter(|case| !case.holder.stranger).collect();
        let at_risk = count(&members, |case| case.is_at_risk());
        let is_sudden = members.iter().any(|case| case.is_at_risk() && case.is_newly_absent());
        if is_sudden && is_most(at_risk, members.len()) {
            return self.refusal(format!("{at_risk} of the {} holders", members.len()));
        }
        if is_too_many(count(&witnesses, |case| case.is_absent() && !case.holder.pinned)) {
            return Belief::Suspect;
        }
        Belief::Believed
    }

    fn witnesses<'c, 'a>(&self, cases: &[&'c Case<'a>]) -> Vec<&'c Case<'a>> {
        let mut witnesses = cases.to_vec();
        if self.draft.group().in_doubt || cases.iter().any(|case| !case.holder.unconfirmed) {
            witnesses.retain(|case| !case.holder.unconfirmed);
        }
        // Another account may use the same names. Once that seems so, a name proves nothing.
        if count(cases, |case| case.has_namesake()) > 1 {
            witnesses.retain(|case| !case.is_listed_by_name_alone());
        }
        witnesses
    }

    fn refusal(&self, who: String) -> Belief {
        let name = &self.draft.group().name;
        let hint = format!("if the inventory is right, run again with `--group {name} --force`");
        Belief::Refused(error!(Refused, "{who} of group {name} would be missing").with_hint(hint))
    }

    /// Stores the belief, so that a wrong inventory gains nothing by being repeated.
    pub(super) fn remember_belief(&mut self, cases: &[Case]) -> Result<()> {
        let group = self.draft.group();
        // On hold nothing is enrolled or marked, except for voters.
        if group.settings.hold() && group.roster.is_none() {
            return Ok(());
        }
        let cause = match &self.belief {
            Belief::Believed => return self.end_doubt(cases),
            _ if group.in_doubt => return Ok(()),
            Belief::Refused(refusal) => refusal.to_string(),
            Belief::Unrelated if cases.iter().any(|case| !case.holder.is_marked()) => {
                "the inventory has none of its holders".to_owned()
            }
            Belief::Suspect if self.newcomers.has_any() => {
                "the inventory lacks most of its holders".to_owned()
            }
            Belief::Unrelated | Belief::Suspect => return Ok(()),
        };
        self.draft.because(&cause, |draft| draft.record(Change::Doubt))
    }

    fn end_doubt(&mut self, cases: &[Case]) -> Result<()> {
        let is_confirmed = |case: &&Case| case.holder.unconfirmed && !case.is_absent();
        let confirmed: BTreeSet<Id> =
            cases.iter().filter(is_confirmed).map(|case| case.id).collect();
        if confirmed.is_empty() && !self.draft.group().in_doubt {
            return Ok(());
        }
        let cause = if self.options.force {
            "the operator's word"
        } else {
            "the inventory has its holders"
        };
        self.draft.because(cause, |draft| draft.record(Change::Trust { confirmed }))
    }
}
