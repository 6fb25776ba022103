//! The guard against mass absence: a wrong inventory is likelier than the sudden death of most
//! of a group.
//!
//! The *witnesses* are the holders that are counted to decide whether an inventory is right. While
//! a group is in doubt, newcomers do not count. Otherwise a wrong inventory could enrol its own
//! machines, and pass the guard with them on its next run.

use std::collections::BTreeSet;

use super::status::MachineStatus;
use super::{Finding, Pass};
use crate::error::{Error, Result, error};
use crate::table::{Change, Id};

/// How far an inventory is trusted about one group.
#[derive(Debug)]
pub enum Trust {
    /// `confirmed` are the unconfirmed holders that it has.
    Trusted {
        confirmed: BTreeSet<Id>,
    },
    /// Most witnesses are absent, but so few could lose their IDs that it is not refused.
    Suspect,
    /// It seems to be about other machines. That is no surprise if all holders have marks.
    Unrelated {
        all_marked: bool,
    },
    Refused(Error),
}

impl Trust {
    pub fn allows_reclaiming(&self) -> bool {
        matches!(self, Self::Trusted { .. } | Self::Suspect)
    }
}

impl Finding<'_> {
    pub(super) fn is_absent(&self) -> bool {
        matches!(self.status, MachineStatus::Absent { .. })
    }

    fn is_newly_absent(&self) -> bool {
        self.is_absent() && !self.holder.is_marked()
    }

    fn is_at_risk(&self) -> bool {
        self.is_absent() && self.spared.is_none()
    }

    fn is_from_this_inventory(&self) -> bool {
        !matches!(self.status, MachineStatus::Terminated { is_shown: false, .. })
    }

    /// Whether some instance has its name, and none is recorded to compare that with.
    fn is_listed_by_name_alone(&self) -> bool {
        let MachineStatus::Present { presence, .. } = &self.status else { return false };
        self.holder.instance().is_none() && presence.0.iter().any(|entry| entry.instance.is_some())
    }

    pub(super) fn has_namesake(&self) -> bool {
        matches!(self.status, MachineStatus::Absent { namesake: Some(_) })
    }
}

/// Whether `missing` of `count` holders are too many to believe.
fn is_most(missing: usize, count: usize) -> bool {
    missing > 1 && 2 * missing > count
}

fn count(findings: &[&Finding], test: impl Fn(&Finding) -> bool) -> usize {
    findings.iter().filter(|finding| test(finding)).count()
}

impl Pass<'_> {
    pub(super) fn assess_trust(&self, findings: &[Finding]) -> Trust {
        let confirmed = findings.iter().filter(|one| one.holder.unconfirmed && !one.is_absent());
        let trusted = Trust::Trusted { confirmed: confirmed.map(|one| one.id).collect() };
        if self.options.force || !findings.iter().any(Finding::is_absent) {
            return trusted;
        }
        let all_marked = findings.iter().all(|one| one.holder.is_marked());
        let findings: Vec<_> = findings.iter().filter(|one| one.is_from_this_inventory()).collect();
        let witnesses = self.witnesses(&findings);
        let none_seen = witnesses.iter().all(|one| one.is_absent());
        // Marks that are there already were made by an inventory that was trusted.
        let is_new_absence =
            self.draft.group().in_doubt || witnesses.iter().any(|one| one.is_newly_absent());
        let is_too_many = |missing| {
            is_new_absence && (is_most(missing, witnesses.len()) || (none_seen && missing > 1))
        };

        let has_namesakes = witnesses.iter().any(|one| one.has_namesake());
        let is_about_group = self.options.named || has_namesakes || !none_seen;
        let at_risk = count(&witnesses, |one| one.is_at_risk());
        if is_about_group && is_too_many(at_risk) {
            let holders =
                if witnesses.len() < findings.len() { "earlier holders" } else { "holders" };
            return self.refusal(format!("{at_risk} of the {} {holders}", witnesses.len()));
        }
        // An earlier pass accepted these namesakes, and was only waiting for the grace.
        let was_accepted_earlier = !is_new_absence
            && witnesses
                .iter()
                .all(|one| one.has_namesake() && one.holder.standing.basis().namesake)
            && has_namesakes;
        if none_seen && !self.options.named && !was_accepted_earlier {
            return Trust::Unrelated { all_marked };
        }
        if none_seen && is_new_absence && findings.iter().any(|one| one.holder.unconfirmed) {
            return self.refusal("all earlier holders".to_owned());
        }

        // A few present witnesses must not be enough to reclaim many newer holders.
        let members: Vec<_> = findings.iter().copied().filter(|one| !one.holder.stranger).collect();
        let at_risk = count(&members, |one| one.is_at_risk());
        let is_sudden = members.iter().any(|one| one.is_at_risk() && one.is_newly_absent());
        if is_sudden && is_most(at_risk, members.len()) {
            return self.refusal(format!("{at_risk} of the {} holders", members.len()));
        }
        if is_too_many(count(&witnesses, |one| one.is_absent() && !one.holder.pinned)) {
            return Trust::Suspect;
        }
        trusted
    }

    fn witnesses<'c, 'a>(&self, findings: &[&'c Finding<'a>]) -> Vec<&'c Finding<'a>> {
        let mut witnesses = findings.to_vec();
        if self.draft.group().in_doubt || findings.iter().any(|one| !one.holder.unconfirmed) {
            witnesses.retain(|one| !one.holder.unconfirmed);
        }
        // Another account may use the same names. Once that seems so, a name proves nothing.
        if count(findings, |one| one.has_namesake()) > 1 {
            witnesses.retain(|one| !one.is_listed_by_name_alone());
        }
        witnesses
    }

    fn refusal(&self, who: String) -> Trust {
        let name = &self.draft.group().name;
        let hint = format!("if the inventory is right, run again with `--group {name} --force`");
        Trust::Refused(error!(Refused, "{who} of group {name} would be missing").with_hint(hint))
    }

    /// Stores the doubt or its end, so that a wrong inventory gains nothing by being repeated.
    pub(super) fn record_trust(&mut self, has_newcomers: bool) -> Result<()> {
        let group = self.draft.group();
        // On hold nothing is enrolled or marked, except for voters.
        if group.settings.hold() && group.roster.is_none() {
            return Ok(());
        }
        if let Trust::Trusted { confirmed } = &self.trust {
            return self.end_doubt(confirmed.clone());
        }
        if group.in_doubt {
            return Ok(());
        }
        let cause = match &self.trust {
            Trust::Refused(refusal) => refusal.to_string(),
            Trust::Unrelated { all_marked: false } => {
                "the inventory has none of its holders".to_owned()
            }
            Trust::Suspect if has_newcomers => "the inventory lacks most of its holders".to_owned(),
            Trust::Trusted { .. } | Trust::Unrelated { .. } | Trust::Suspect => return Ok(()),
        };
        self.draft.because(&cause, |draft| draft.record(Change::Doubt))
    }

    fn end_doubt(&mut self, confirmed: BTreeSet<Id>) -> Result<()> {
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
