//! Whether a pass is believed about one group. `docs/reference/reconcile.md` has the same table.

use super::status::MachineStatus;
use super::{Coverage, Finding, Pass};
use crate::error::{Error, Result, error, listed};
use crate::table::{Change, Source, Until};

#[derive(Debug)]
pub enum Belief {
    Believed,
    /// The pass is about other machines.
    PassedOver,
    Refused(Error),
}

/// A holder that is absent and spared, such as a pinned one, is neither shown nor lacked.
#[derive(Default)]
struct Count {
    shown: usize,
    lacked: usize,
    /// Those of the lacked ones that no believed pass has marked.
    newly_lacked: usize,
}

impl Pass<'_> {
    pub(super) fn believes(&self) -> bool {
        matches!(self.belief, Belief::Believed)
    }

    /// Whether it lists another account, region or project than the one that has the group.
    pub(super) fn is_elsewhere(&self) -> bool {
        self.draft.group().source.is_elsewhere(&self.inventory.source)
    }

    pub(super) fn decide_belief(&self, findings: &[Finding], has_newcomer: bool) -> Belief {
        let (group, source) = (self.draft.group(), &self.inventory.source);
        let Count { shown, lacked, newly_lacked } = self.count(findings);
        let is_remembered = group.source.hash == source.hash;
        let (name, total) = (&group.name, shown + lacked);
        let fault = match self.inventory.coverage {
            _ if self.options.force => None,
            _ if group.refused == Some(Until::Forced) => {
                Some(format!("an inventory was refused for group {name} before the upgrade"))
            }
            Coverage::Partial if newly_lacked > 0 => Some(format!(
                "the keys of a syndic lack {lacked} of the {total} holders of group {name}, \
                 which may be under another syndic"
            )),
            Coverage::Stated if is_remembered => None,
            _ if self.is_elsewhere() && shown == 0 => Some(format!(
                "the inventory lists {}, and group {name} is in {}",
                listed(&source.clouds),
                listed(&group.source.clouds)
            )),
            _ if lacked <= shown => None,
            // It only finishes what a believed pass has begun, as a timer does after a reactor.
            Coverage::Stated if newly_lacked == 0 => None,
            _ if newly_lacked == 0 && (shown > 0 || is_remembered) => None,
            _ => Some(format!("{lacked} of the {total} holders of group {name} would be missing")),
        };
        let Some(fault) = fault else { return Belief::Believed };
        let has_a_name =
            |it: &Finding| !matches!(it.status, MachineStatus::Absent { namesake: None });
        if !self.options.named && !has_newcomer && !findings.iter().any(has_a_name) {
            return Belief::PassedOver;
        }
        let mut hint =
            format!("if the inventory is right, run again with `--group {name} --force`");
        if self.inventory.coverage != Coverage::Stated {
            hint += "; if it is always complete, add `--source NAME` to this and every later pass";
        }
        Belief::Refused(error!(Refused, "{fault}").with_hint(hint))
    }

    fn count(&self, findings: &[Finding]) -> Count {
        let (mut count, is_elsewhere) = (Count::default(), self.is_elsewhere());
        // A refused pass marks a voter that has a namesake, and must gain nothing by that.
        let are_marks_believed = self.draft.group().refused.is_none();
        for finding @ Finding { holder, status, spared, .. } in findings {
            // Another account may use the same names.
            let is_shown = if is_elsewhere {
                self.inventory.has_instance_of(holder)
            } else {
                !finding.is_absent()
            };
            match status {
                MachineStatus::Terminated { is_shown: false, .. } => {}
                _ if is_shown => count.shown += 1,
                _ if spared.is_some() => {}
                _ => {
                    count.lacked += 1;
                    count.newly_lacked += usize::from(!(holder.is_marked() && are_marks_believed));
                }
            }
        }
        count
    }

    /// Stores a refusal or its end, and the source of a believed pass that has shown a holder.
    pub(super) fn record_belief(&mut self, shows_holder: bool, shows_instance: bool) -> Result<()> {
        let group = self.draft.group();
        // On hold nothing is enrolled or marked, except for voters.
        if group.settings.hold() && group.roster.is_none() {
            return Ok(());
        }
        if let (Belief::Refused(refusal), None) = (&self.belief, group.refused) {
            let change = Change::Doubt { until: Some(Until::Believed) };
            return self.draft.because(&refusal.to_string(), |draft| draft.record(change));
        }
        let source = self.source_to_remember(shows_instance);
        let is_new = (shows_holder || self.options.force) && source != group.source;
        let source = is_new.then_some(source);
        if !self.believes() || (source.is_none() && group.refused.is_none()) {
            return Ok(());
        }
        let change = Change::Trust { source, earlier_fields: Default::default() };
        if self.options.force {
            return self.draft.because("the operator's word", |draft| draft.record(change));
        }
        self.draft.record(change)
    }

    fn source_to_remember(&self, shows_instance: bool) -> Source {
        let (old, mut new) = (&self.draft.group().source, self.inventory.source.clone());
        if self.options.force {
            return new;
        }
        // One that states no scope would gain nothing, and its path may change with every pass.
        if self.inventory.coverage != Coverage::Stated && new.hash != old.hash {
            new.hash = None;
        }
        // Names say nothing about the cloud that the group is in.
        if new.clouds.is_empty() || !shows_instance {
            new.clouds.clone_from(&old.clouds);
        }
        new
    }
}
