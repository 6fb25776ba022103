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

    /// Whether some instance has its name, and none is recorded to compare that with.
    fn is_listed_by_name_alone(&self) -> bool {
        let Sighting::Present { presence, .. } = &self.sighting else { return false };
        self.holder.instance.is_none() && presence.0.iter().any(|entry| entry.instance.is_some())
    }

    fn has_namesake(&self) -> bool {
        matches!(self.sighting, Sighting::Absent { namesake: Some(_) })
    }
}

impl Pass<'_> {
    pub(super) fn judge(&self, cases: &[Case]) -> Belief {
        let group = self.draft.group();
        if self.options.force || !cases.iter().any(Case::is_absent) {
            return Belief::Believed;
        }
        let (mut witnesses, unconfirmed): (Vec<_>, Vec<_>) =
            cases.iter().partition(|case| !case.holder.unconfirmed);
        if witnesses.is_empty() && !group.in_doubt {
            witnesses.extend(&unconfirmed);
        }
        // Another account may use the same names. Once that seems so, a name proves nothing.
        if cases.iter().filter(|case| case.has_namesake()).count() > 1 {
            witnesses.retain(|case| !case.is_listed_by_name_alone());
        }
        let absent: Vec<_> = witnesses.iter().filter(|case| case.is_absent()).collect();
        let none_seen = absent.len() == witnesses.len();
        let is_most = |count: usize| count > 1 && (2 * count > witnesses.len() || none_seen);
        // Marks that are there already were made by an inventory that was believed.
        let is_news = group.in_doubt || absent.iter().any(|case| !case.holder.is_marked());
        let at_risk = absent.iter().filter(|case| case.spared.is_none()).count();

        let is_mentioned = self.options.named || absent.iter().any(|case| case.has_namesake());
        let name = &group.name;
        let refuse = |error: Error| {
            Belief::Refused(error.with_hint(format!(
                "if the inventory is right, run again with `--group {name} --force`"
            )))
        };
        if is_news && is_most(at_risk) && (is_mentioned || !none_seen) {
            let count = witnesses.len();
            let earlier = if count < cases.len() { "earlier " } else { "" };
            return refuse(error!(
                Refused,
                "{at_risk} of the {count} {earlier}holders of group {name} would be missing"
            ));
        }
        if none_seen && !unconfirmed.is_empty() && self.options.named && is_news {
            return refuse(error!(
                Refused,
                "the inventory has only holders of group {name} that came while it was in doubt"
            ));
        }
        if none_seen && !self.options.named {
            return Belief::Unrelated;
        }
        // Few witnesses must not put at risk the many holders that were assigned since.
        let members: Vec<_> = cases.iter().filter(|case| !case.holder.stranger).collect();
        let lost: Vec<_> =
            members.iter().filter(|case| case.is_absent() && case.spared.is_none()).collect();
        let (missing, count) = (lost.len(), members.len());
        if missing > 1 && 2 * missing > count && lost.iter().any(|case| !case.holder.is_marked()) {
            return refuse(error!(
                Refused,
                "{missing} of the {count} holders of group {name} would be missing"
            ));
        }
        let unpinned = absent.iter().filter(|case| !case.holder.pinned).count();
        if is_news && is_most(unpinned) { Belief::Suspect } else { Belief::Believed }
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
