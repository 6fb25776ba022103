//! Minions that match the target and hold nothing.

use std::collections::{HashMap, HashSet};

use super::guard::Belief;
use super::matching::{MAX_NEWCOMERS, Matches};
use super::{Origin, Pass, Presence, Verdict};
use crate::error::{Error, ErrorKind, Result, error, listed};
use crate::table::{Claim, Enrolment, Former, Instance, Left, Minion};

impl Pass<'_> {
    /// Whether a minion that matches the target may be due an ID.
    pub(super) fn is_newcomer(&self, minion: &Minion) -> bool {
        !self.known.contains(minion) && self.draft.group().retirement(minion).is_none()
    }

    /// The claims of those that are due an ID, in natural name order.
    pub(super) fn look_for_newcomers(&mut self, matches: &Matches) -> Vec<Claim> {
        if matches.are_too_many {
            let error = error!(
                Full,
                "nobody is assigned: the targets match more than {MAX_NEWCOMERS} newcomers, most of them here"
            )
            .with_hint("narrow this group's target, or reconcile fewer groups at once");
            self.report(Verdict::Refused, None, None, error.to_string());
            self.plan.fail(&error);
        }
        self.expects_instances = self.lists_own_cloud(matches);
        let (mut due, mut due_by_cloud_name) = (Vec::new(), Vec::new());
        for &minion in &matches.minions {
            let Some(presence) = Presence::among(self.inventory.named(minion)) else { continue };
            let claims =
                if has_only_cloud_name(&presence) { &mut due_by_cloud_name } else { &mut due };
            claims.extend(self.check_newcomer(minion, &presence));
        }
        for (lack, count) in &matches.unmatched {
            let reason = format!(
                "the target needs {lack}, which the inventory lacks for {count} of its machines; those are not assigned"
            );
            self.report(Verdict::Spared, None, None, reason);
        }
        // Where Salt knows a machine by another name than the cloud does, Salt's name counts.
        let named: HashSet<Instance> =
            due.iter().filter_map(|claim: &Claim| claim.shown_instance().cloned()).collect();
        let is_named =
            |claim: &Claim| claim.shown_instance().is_some_and(|instance| named.contains(instance));
        due.extend(due_by_cloud_name.into_iter().filter(|claim| !is_named(claim)));
        due.sort_by(|a, b| a.minion.natural_order(&b.minion));
        due
    }

    fn lists_own_cloud(&self, matches: &Matches) -> bool {
        let (inventory, listed) = (self.inventory, self.inventory.clouds());
        if !self.clouds.is_empty() || listed.is_empty() {
            return !self.clouds.is_disjoint(&listed);
        }
        // A group that is not known to be in any cloud is where its target's machines are.
        let is_in_cloud = |minion| !inventory.clouds_of(inventory.entries_near(minion)).is_empty();
        matches.minions.iter().copied().any(is_in_cloud)
    }

    /// Its claim if it is due an ID. Otherwise the report says why not.
    fn check_newcomer(&mut self, minion: &Minion, presence: &Presence) -> Option<Claim> {
        let target = self.target.as_ref().filter(|_| !self.known.contains(minion))?;
        let (group, facts) = (self.draft.group(), presence.facts());
        let reason = match group.enrolment(target, minion, &facts, || presence.evidence(group)) {
            Err(error) => {
                self.refuse(minion, None, &Error::new(ErrorKind::Refused, error.sentence()));
                return None;
            }
            Ok(Enrolment::NoMatch | Enrolment::Lacks(_)) => return None,
            Ok(Enrolment::Retired(at)) => {
                Some(format!("it was retired at {at}; `idalloc assign` takes it back"))
            }
            Ok(Enrolment::Due) => self.reason_not_to_assign(minion, presence),
        };
        if let Some(reason) = reason {
            self.report_not_assigned(minion, &reason);
            return None;
        }
        if self.believes()
            && let Some(refusal) = self.refusal_of_outsider(presence)
        {
            self.refuse(minion, None, &refusal);
            return None;
        }
        Some(presence.claim(minion, group, &facts))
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
        if let Some(reason) = self.why_not_running(minion, presence) {
            return Some(reason.to_owned());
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
            && let Some(reason) = self.reason_against_cloud_name(minion, instance)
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

    fn why_not_running(&self, minion: &Minion, presence: &Presence) -> Option<&'static str> {
        let (group, inventory) = (self.draft.group(), self.inventory);
        let is_listed = presence.is_alive()
            || presence.instances(group).iter().any(|own| !inventory.on_instance(own).is_empty());
        let mut machine = presence.clone();
        // The cloud may have it under its short name, and Salt under its full one.
        if !is_listed && inventory.lists_instances() {
            let is_unheld = |own: &Instance| group.holder_of_instance(own).is_none();
            let mut near = inventory.entries_near(minion);
            near.retain(|entry| entry.instance.as_ref().is_some_and(is_unheld));
            machine.0.extend(near);
        }
        if inventory.is_stopped(&machine, group) {
            return Some("its machine is not running");
        }
        // A machine can get a key and die before it gets an ID. Its key must not get one later.
        (self.expects_instances && !is_listed && !machine.is_alive()).then_some(
            "the group is in the listed cloud, and only its name is listed; if it runs, `idalloc assign` it",
        )
    }

    /// A machine must not be enrolled under the cloud's name if its minion has another.
    fn reason_against_cloud_name(&self, minion: &Minion, instance: &Instance) -> Option<String> {
        let is_this_machine = |old: &&Former| old.instance() == Some(instance);
        let retired = self.draft.group().retired.all().iter().find(is_this_machine);
        if let Some(old) = retired.filter(|old| old.left != Left::Unlisted) {
            let name = &old.minion;
            return Some(format!("it was retired as {name}; `idalloc assign` takes it back"));
        }
        let is_key =
            |name: &&Minion| self.inventory.named(name).iter().any(|it| it.origin == Origin::Keys);
        if let Some(key) = self.inventory.names_near(minion).into_iter().find(is_key) {
            return Some(format!("no key has that name, and {key} may be its key"));
        }
        if self.cloud_has_other_names && self.inventory.has(Origin::Keys) {
            return Some("no key has that name, and the group's minions go by other names".into());
        }
        None
    }

    /// Takes waiting newcomers off the record once their machines are gone or stopped.
    pub(super) fn end_waits(&mut self) -> Result<()> {
        for (minion, since) in self.draft.group().waiting.clone() {
            let mut entries = Vec::from_iter(self.inventory.named(&minion));
            entries.extend(self.inventory.aliased(&minion));
            let runs = Presence::among(entries)
                .is_some_and(|it| self.why_not_running(&minion, &it).is_none());
            if !runs && self.believes() && since <= self.inventory.taken_at {
                self.draft
                    .because("its machine is not running", |draft| draft.end_wait(&minion))?;
            }
        }
        Ok(())
    }

    /// Returns whether any got an ID.
    pub(super) fn assign_newcomers(&mut self, mut claims: Vec<Claim>) -> Result<bool> {
        if let Belief::Refused(refusal) = &self.belief {
            let refusal = refusal.clone();
            claims.iter().for_each(|claim| self.refuse(&claim.minion, None, &refusal));
        }
        if !self.believes() {
            return Ok(false);
        }
        // Those that have a vacancy in their own zone go first, so that nobody else takes it.
        let group = self.draft.group();
        let zones = HashSet::<_>::from_iter(
            group.vacancies().into_iter().filter_map(|id| group.freed[&id].former.zone.as_ref()),
        );
        claims.sort_by_key(|claim| {
            claim.attributes.zone.as_ref().is_none_or(|own| !zones.contains(own))
        });
        let mut freed_at = HashMap::new();
        for former in self.draft.group().freed.values().map(|freed| &freed.former) {
            let latest = freed_at.entry(former.minion.clone()).or_insert(former.at);
            *latest = former.at.max(*latest);
        }
        let (mut full, mut has_assigned) = (None, false);
        for claim in claims {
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
                    has_assigned = true;
                    self.report(Verdict::Assigned, Some(minion), Some(id), "it matches the target");
                }
                Err(error) if matches!(error.kind(), ErrorKind::Full | ErrorKind::Refused) => {
                    self.refuse(minion, None, &error);
                    if full.is_none() && !freed_at.contains_key(minion) {
                        full = Some(error);
                    }
                }
                Err(wait) if wait.kind() == ErrorKind::Busy => {
                    self.draft.note_wait(minion)?;
                    self.report_not_assigned(minion, &wait.to_string());
                }
                // Its machine holds an ID under another name.
                Err(error) if error.kind() == ErrorKind::Conflict => {
                    self.report_not_assigned(minion, &error.sentence());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(has_assigned)
    }
}

fn has_only_cloud_name(presence: &Presence) -> bool {
    presence.0.iter().all(|machine| machine.origin == Origin::Cloud)
}
