//! Minions that match the target and hold nothing.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Origin, Pass, Presence, Verdict};
use crate::error::{Error, ErrorKind, Result, error, listed};
use crate::table::{Change, Claim, Enrolment, Former, Instance, Left, Minion};
use crate::target::{Facts, Lack};

/// The most newcomers that one run handles, over all groups. Each takes up to 3 kB of memory.
const MAX_NEWCOMERS: usize = 200_000;

#[derive(Default)]
pub struct Newcomers {
    due: Vec<Claim>,
    /// Claims under a name that only a cloud has. Salt may know the machine by another.
    due_by_cloud_name: Vec<Claim>,
    /// Whether the cloud's name for some holder is not its minion name.
    pub cloud_has_other_names: bool,
    /// The listed holders, and the machines that match the target.
    candidates: BTreeSet<Minion>,
    /// How many of the candidates hold nothing.
    count: usize,
    were_too_many: bool,
    /// How many machines could not be matched, by what they lack.
    unmatched: BTreeMap<Lack, usize>,
}

impl Newcomers {
    pub fn has_any(&self) -> bool {
        !self.due.is_empty() || !self.due_by_cloud_name.is_empty() || self.were_too_many
    }

    /// `None` if the report also speaks of other machines.
    pub fn into_candidates(self) -> Option<BTreeSet<Minion>> {
        (self.unmatched.is_empty() && !self.were_too_many).then_some(self.candidates)
    }

    fn take_in_order(&mut self) -> Vec<Claim> {
        let mut due = std::mem::take(&mut self.due);
        let named: HashSet<Instance> =
            due.iter().filter_map(|claim| claim.shown_instance().cloned()).collect();
        let is_named =
            |claim: &Claim| claim.shown_instance().is_some_and(|instance| named.contains(instance));
        due.extend(self.due_by_cloud_name.drain(..).filter(|claim| !is_named(claim)));
        due.sort_by(|a, b| a.minion.natural_order(&b.minion));
        due
    }
}

/// Machines are the outer loop so that each one's facts are parsed once, and then dropped.
pub(super) fn look_for_newcomers<'a>(
    passes: &mut [Pass],
    machines: impl Iterator<Item = (&'a Minion, Presence<'a>)>,
) {
    let mut enrolling = Vec::from_iter(passes.iter_mut().filter(|pass| pass.target.is_some()));
    for (minion, presence) in machines {
        if enrolling.is_empty() {
            break;
        }
        let facts = LazyCell::new(|| presence.facts());
        for pass in &mut enrolling {
            pass.check_newcomer(minion, &presence, &facts);
        }
        // The group with the most gives way, so that one wide target does not stop the others.
        while enrolling.iter().map(|pass| pass.newcomers.count).sum::<usize>() > MAX_NEWCOMERS {
            let largest = (0..enrolling.len()).max_by_key(|&at| enrolling[at].newcomers.count);
            enrolling.remove(largest.unwrap_or_default()).give_up_newcomers();
        }
    }
}

impl Pass<'_> {
    fn give_up_newcomers(&mut self) {
        self.newcomers = Newcomers { were_too_many: true, ..Newcomers::default() };
        self.plan.entries.retain(|entry| entry.minion.is_none() || entry.id.is_some());
        self.plan.entries.shrink_to_fit();
        let error = error!(
            Full,
            "nobody is assigned: the targets match more than {MAX_NEWCOMERS} newcomers, most of them here"
        )
        .with_hint("narrow this group's target, or reconcile fewer groups at once");
        self.report(Verdict::Refused, None, None, error.to_string());
        self.plan.fail(&error);
    }

    pub(super) fn end_retirements(&mut self) -> Result<()> {
        if !self.trust.allows_reclaiming() || self.draft.group().settings.hold() {
            return Ok(());
        }
        for retired in self.draft.group().retired.all().clone() {
            if let Some(reason) = self.reason_to_unretire(&retired) {
                let (minion, earlier_fields) = (retired.minion, Default::default());
                self.draft
                    .because(reason, |it| it.record(Change::Unretire { minion, earlier_fields }))?;
            }
        }
        Ok(())
    }

    /// A retirement ends once the name belongs to a new machine, or its Salt key is gone.
    fn reason_to_unretire(&self, retired: &Former) -> Option<&'static str> {
        let (inventory, group) = (self.inventory, self.draft.group());
        let entries = inventory.named(&retired.minion);
        if let Some(presence) = Presence::among(entries) {
            // The old machine may be listed beside a namesake, and must not be enrolled.
            let instances = presence.instances(group);
            let is_still_there = retired.instance().is_some_and(|old| instances.contains(old));
            let is_new = presence.evidence(group).iter().any(|new| retired.is_unretired_by(new));
            let may_end = is_new && (retired.left == Left::Unlisted || !is_still_there);
            return may_end.then_some("a new instance has the name");
        }
        // A listing of machines says nothing about keys. Nor does Salt's cache, but where no
        // instances are recorded it may be the only inventory that there is.
        let is_plain_name = retired.instance().is_none() && !retired.is_lost();
        let knows_keys = inventory.has(Origin::Keys)
            || inventory.has(Origin::Names)
            || (inventory.has(Origin::Returns) && is_plain_name);
        let has_left = entries.is_empty() && knows_keys && retired.at <= inventory.taken_at;
        has_left.then_some("no inventory has the name any more")
    }

    fn check_newcomer(
        &mut self,
        minion: &Minion,
        presence: &Presence,
        facts: &LazyCell<Facts, impl FnOnce() -> Facts>,
    ) {
        let Some(target) = &self.target else { return };
        if self.known.contains(minion) {
            self.newcomers.candidates.insert(minion.clone());
            return;
        }
        let no_facts = Facts::default();
        let needed_facts = if target.needs_facts() { facts } else { &no_facts };
        for warning in target.warnings_for(needed_facts) {
            self.draft.warn_once(warning);
        }
        let group = self.draft.group();
        let enrolment = group.enrolment(target, minion, needed_facts, || presence.evidence(group));
        if !matches!(enrolment, Ok(Enrolment::NoMatch | Enrolment::Lacks(_))) {
            self.newcomers.candidates.insert(minion.clone());
            self.newcomers.count += 1;
        }
        match enrolment {
            Err(error) => {
                self.refuse(minion, None, &Error::new(ErrorKind::Refused, error.sentence()));
            }
            Ok(Enrolment::NoMatch) => {}
            Ok(Enrolment::Lacks(lack)) => *self.newcomers.unmatched.entry(lack).or_default() += 1,
            Ok(Enrolment::Retired(at)) => {
                let reason = format!("it was retired at {at}; `idalloc assign` takes it back");
                self.report_not_assigned(minion, &reason);
            }
            Ok(Enrolment::Due) => {
                if let Some(reason) = self.reason_not_to_assign(minion, presence) {
                    self.report_not_assigned(minion, &reason);
                } else if has_only_cloud_name(presence) {
                    self.newcomers.due_by_cloud_name.push(presence.claim(minion, group, facts));
                } else {
                    self.newcomers.due.push(presence.claim(minion, group, facts));
                }
            }
        }
    }

    fn report_not_assigned(&mut self, minion: &Minion, reason: &str) {
        self.report(Verdict::Spared, Some(minion), None, format!("not assigned: {reason}"));
    }

    /// Why a minion that matches the target is not assigned, if it is not.
    fn reason_not_to_assign(&self, minion: &Minion, presence: &Presence) -> Option<String> {
        let group = self.draft.group();
        if self.inventory.is_only_cached(presence) {
            return Some("Salt's cache or mine has the name, and its keys do not".to_owned());
        }
        let mut instances = presence.instances(group);
        if !instances.is_empty() {
            instances.extend(self.inventory.instances_formerly_named(minion));
            instances.sort();
            instances.dedup();
        }
        if instances.len() > 1 {
            let instances = listed(instances);
            return Some(format!("instances {instances} share its name; try --name-from"));
        }
        let instance = instances.first()?;
        if self.inventory.is_terminated(instance) {
            return Some(format!("its instance, {instance}, is terminated"));
        }
        if has_only_cloud_name(presence)
            && let Some(reason) = self.reason_against_cloud_name(instance)
        {
            return Some(reason);
        }
        // A listing may have a machine under its short name, and Salt under its full one.
        let (_, near) = group.find(group.near_holder(minion)?)?;
        let is_listed =
            self.inventory.named(&near.minion).iter().any(|entry| !entry.is_bare_name());
        if near.instance().is_some() || is_listed || !presence.is_alive() {
            return None;
        }
        let command = group.command("assign", &["--instance", instance.as_str()], &[&near.minion]);
        Some(format!(
            "holder {} may be this machine; if it is, run `{command}`, and if not, `idalloc assign` it",
            near.minion
        ))
    }

    /// A machine must not be enrolled under the cloud's name if its minion has another.
    fn reason_against_cloud_name(&self, instance: &Instance) -> Option<String> {
        let is_this_machine = |old: &&Former| old.instance() == Some(instance);
        let retired = self.draft.group().retired.all().iter().find(is_this_machine);
        if let Some(old) = retired.filter(|old| old.left != Left::Unlisted) {
            let name = &old.minion;
            return Some(format!("it was retired as {name}; `idalloc assign` takes it back"));
        }
        if self.newcomers.cloud_has_other_names && self.inventory.has(Origin::Keys) {
            return Some("no key has that name, and the group's minions go by other names".into());
        }
        None
    }

    pub(super) fn assign_newcomers(&mut self) -> Result<()> {
        for (lack, count) in self.newcomers.unmatched.clone() {
            let reason = format!(
                "the target needs {lack}, which the inventory lacks for {count} of its machines; those are not assigned"
            );
            self.report(Verdict::Spared, None, None, reason);
        }
        let mut freed_at = HashMap::new();
        for former in self.draft.group().freed.values().map(|freed| &freed.former) {
            let latest = freed_at.entry(former.minion.clone()).or_insert(former.at);
            *latest = former.at.max(*latest);
        }
        let mut full = None;
        for claim in self.newcomers.take_in_order() {
            let minion = &claim.minion;
            if freed_at.get(minion).is_some_and(|&at| at > self.inventory.taken_at) {
                self.report_not_assigned(minion, "it was released after the inventory's date");
                continue;
            }
            let assigned = match &full {
                // Only a former holder can still have an ID kept for it.
                Some(full) if !freed_at.contains_key(minion) => Err(Error::clone(full)),
                _ => self.draft.because("matches the target", |draft| draft.assign(&claim)),
            };
            match assigned {
                Ok(id) => {
                    self.report(Verdict::Assigned, Some(minion), Some(id), "it matches the target");
                }
                Err(error) if matches!(error.kind(), ErrorKind::Full | ErrorKind::Refused) => {
                    self.refuse(minion, None, &error);
                    if full.is_none() && !freed_at.contains_key(minion) {
                        full = Some(error);
                    }
                }
                // Its machine holds an ID under another name.
                Err(error) if error.kind() == ErrorKind::Conflict => {
                    self.report_not_assigned(minion, &error.sentence());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn has_only_cloud_name(presence: &Presence) -> bool {
    presence.0.iter().all(|machine| machine.origin == Origin::Cloud)
}
