//! Table, inventory and time give a plan. No I/O.
//!
//! A pass over one group first looks for every holder's machine, and decides from that whether to
//! believe the inventory. Then it handles, in this order: holders whose names are listed, newcomers,
//! retirements, and holders that are gone. So no ID is freed and handed out in one pass, except
//! under `reuse: terminated`, where one listing often shows a termination and the successor.

mod absent;
mod guard;
mod inventory;
mod marks;
mod matching;
mod memory;
mod namesakes;
mod newcomers;
mod plan;
mod present;
mod retired;
mod status;

use std::collections::{BTreeSet, HashSet};

use guard::Belief;
pub use inventory::{
    Coverage, Input, Inventory, Machine, Origin, Presence, Scope, State, Unaccepted,
};
use matching::{Matches, match_targets};
pub use plan::{Entry, Plan, Verdict};
use status::{MachineStatus, find_machine};

use crate::error::{Error, Result, error};
use crate::table::{Draft, Duration, Group, GroupName, Holder, Id, Minion, Reuse, Settings};
use crate::target::Target;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Overrides each group's own.
    pub grace: Option<Duration>,
    /// Overrides each group's own.
    pub target: Option<String>,
    /// The operator named the groups, and so confirms that the inventory is about them.
    pub named: bool,
    /// The operator's word that the inventory is right.
    pub force: bool,
}

/// The work on one group.
struct Pass<'a> {
    draft: &'a mut Draft,
    inventory: &'a Inventory,
    options: &'a Options,
    target: Option<Target>,
    plan: Plan,
    belief: Belief,
    /// The holders' names, and the names that holders may have taken since.
    known: HashSet<Minion>,
    /// Whether the cloud's name for some holder is not its minion name.
    cloud_has_other_names: bool,
    /// The accounts, regions and projects that the group is in, as far as it is known by now.
    clouds: BTreeSet<String>,
    /// Whether the inventory lists the group's cloud, and so should have a newcomer's instance.
    expects_instances: bool,
}

/// A holder as it was at the start of the pass, and what the inventory says about it.
struct Finding<'a> {
    id: Id,
    holder: Holder,
    status: MachineStatus<'a>,
    /// Why it is left alone if it is not present.
    spared: Option<String>,
    /// It changed after the inventory's date.
    is_newer: bool,
}

impl Finding<'_> {
    fn is_absent(&self) -> bool {
        matches!(self.status, MachineStatus::Absent { .. })
    }

    fn is_shown(&self) -> bool {
        !self.is_absent()
            && !matches!(self.status, MachineStatus::Terminated { is_shown: false, .. })
    }

    fn has_namesake(&self) -> bool {
        matches!(self.status, MachineStatus::Absent { namesake: Some(_) })
    }
}

/// What a pass over one group came to.
pub struct FinishedPass<'a> {
    pub group: GroupName,
    pub plan: Plan,
    /// The settings that it ran with.
    settings: Settings,
    matches: Matches<'a>,
}

/// Runs a pass over each group, in their order.
pub fn run_passes<'a>(
    mut drafts: Vec<&mut Draft>,
    inventory: &'a Inventory,
    options: &Options,
) -> Result<Vec<FinishedPass<'a>>> {
    drafts.iter_mut().for_each(|draft| draft.index_holders());
    let doubtful_word = inventory.doubtful_word().filter(|word| {
        !options.force && drafts.iter().all(|draft| draft.group().find(word).is_none())
    });
    let targets = drafts.iter().map(|draft| options.target_of(draft.group()));
    let targets = targets.collect::<Result<Vec<_>>>()?;
    let groups = drafts.iter().zip(&targets);
    let groups = groups.filter_map(|(draft, target)| Some((draft.group(), target.as_ref()?)));
    let mut all_matches = match_targets(&Vec::from_iter(groups), inventory)?.into_iter();

    let mut passes = Vec::new();
    for (draft, target) in drafts.into_iter().zip(targets) {
        let matches = target.as_ref().and_then(|_| all_matches.next()).unwrap_or_default();
        let (group, settings) = (draft.group().name.clone(), draft.group().settings.clone());
        let plan = Pass::new(draft, inventory, options, target).run(&matches)?;
        passes.push(FinishedPass { group, plan, settings, matches });
    }
    let mut entries = passes.iter().flat_map(|pass| &pass.plan.entries);
    if let Some(word) = doubtful_word
        && entries.any(|entry| {
            matches!(entry.verdict, Verdict::Missing | Verdict::Released | Verdict::Refused)
        })
    {
        return Err(error!(
            Invalid,
            "an inventory is only the word {word}, which may be a message"
        )
        .with_hint("check that its command succeeded; CSV with a `minion` column takes any name"));
    }
    Ok(passes)
}

impl Options {
    fn target_of(&self, group: &Group) -> Result<Option<Target>> {
        match &self.target {
            Some(text) => Target::compound(text, &group.settings.nodegroups).map(Some),
            None => group.settings.target(),
        }
    }
}

impl FinishedPass<'_> {
    /// Runs on a group that has changed since. That is quick, unless its settings have changed.
    pub fn run_again(
        &self,
        draft: &mut Draft,
        inventory: &Inventory,
        options: &Options,
    ) -> Result<Plan> {
        if !draft.group().exists {
            return Ok(Plan::default());
        }
        if draft.group().settings != self.settings {
            return Ok(run_passes(vec![draft], inventory, options)?.remove(0).plan);
        }
        draft.index_holders();
        let target = options.target_of(draft.group())?;
        Pass::new(draft, inventory, options, target).run(&self.matches)
    }
}

impl<'a> Pass<'a> {
    fn new(
        draft: &'a mut Draft,
        inventory: &'a Inventory,
        options: &'a Options,
        target: Option<Target>,
    ) -> Self {
        Self {
            belief: Belief::Believed,
            known: draft.group().holders.values().map(|holder| holder.minion.clone()).collect(),
            cloud_has_other_names: false,
            expects_instances: false,
            clouds: draft.group().sources.clouds.clone(),
            plan: Plan::default(),
            draft,
            inventory,
            options,
            target,
        }
    }

    fn run(mut self, matches: &Matches) -> Result<Plan> {
        // Those of a stored target were given when it was set.
        let given = self.target.iter().filter(|_| self.options.target.is_some());
        for warning in given.flat_map(Target::warnings).chain(&matches.warnings) {
            self.draft.warn_once(warning.clone());
        }
        let mut findings = self.look_for_holders();
        self.report_dates_ahead(&findings);
        let has_newcomer =
            matches.are_too_many || matches.minions.iter().any(|it| self.is_newcomer(it));
        self.belief = self.decide_belief(&findings, has_newcomer);
        if self.is_elsewhere() && !self.believes() {
            findings.retain(|finding| self.inventory.has_instance_of(&finding.holder));
        }
        let shows_holder = findings.iter().any(Finding::is_shown);
        self.note_clouds_of_holders();

        let gone = self.handle_listed(findings)?;
        self.note_clouds_of_holders();
        let newcomers = self.look_for_newcomers(matches);
        let frees_first = self.draft.group().settings.reuse() == Reuse::Terminated;
        if frees_first {
            self.reclaim(&gone)?;
            self.note_ends()?;
        }
        self.end_waits()?;
        let has_assigned = self.assign_newcomers(newcomers)?;
        self.end_retirements()?;
        if !frees_first {
            self.reclaim(&gone)?;
        }
        self.note_listings()?;
        self.report_belief();

        // The group's first holders may be those that this pass has assigned.
        self.note_clouds_of_holders();
        self.record_belief(shows_holder || has_assigned)?;
        Ok(self.plan)
    }

    fn report_belief(&mut self) {
        match &self.belief {
            Belief::Believed => {}
            Belief::PassedOver => {
                let reason = "the inventory has none of its holders, so the group is passed over";
                self.report(Verdict::Spared, None, None, reason);
            }
            Belief::Refused(refusal) => {
                let (refusal, reason) = (refusal.clone(), refusal.to_string());
                if self.plan.entries.iter().all(|entry| entry.reason != reason) {
                    self.report(Verdict::Refused, None, None, reason);
                }
                self.plan.fail(&refusal);
            }
        }
    }

    fn look_for_holders(&mut self) -> Vec<Finding<'a>> {
        let holders = self.draft.group().holders.clone();
        let finding = |(id, holder)| {
            let status = find_machine(id, self.draft.group(), self.inventory);
            let spared = self.reason_to_spare(&holder, &status);
            let is_newer = holder.is_newer_than(self.inventory.taken_at);
            Finding { id, holder, status, spared, is_newer }
        };
        holders.into_iter().map(finding).collect()
    }

    fn report_dates_ahead(&mut self, findings: &[Finding]) {
        let now = self.draft.now();
        let Some(latest) = self.draft.group().date_ahead(now) else { return };
        let mut is_reported = false;
        for finding in findings {
            if let Some(date) = finding.holder.date_ahead(now) {
                self.report_holder(Verdict::Spared, finding, self.draft.group().clock_advice(date));
                is_reported = true;
            }
        }
        if !is_reported {
            self.report(Verdict::Spared, None, None, self.draft.group().clock_advice(latest));
        }
    }

    /// Handles the holders whose names are listed, and returns those that are left to reclaim.
    fn handle_listed(&mut self, findings: Vec<Finding<'a>>) -> Result<Vec<Finding<'a>>> {
        let mut gone = Vec::new();
        for finding in findings {
            match &finding.status {
                MachineStatus::Present { presence, namesakes } => {
                    self.handle_present(&finding, presence, namesakes)?
                }
                MachineStatus::Ambiguous(presence) => self.handle_ambiguous(&finding, presence)?,
                MachineStatus::Absent { namesake } | MachineStatus::Terminated { namesake, .. } => {
                    if let Some(namesake) = namesake
                        && self.handle_namesake(&finding, namesake)?
                    {
                        continue;
                    }
                    gone.push(finding);
                }
            }
        }
        Ok(gone)
    }

    fn report_holder(&mut self, verdict: Verdict, finding: &Finding, reason: impl Into<String>) {
        self.report(verdict, Some(&finding.holder.minion), Some(finding.id), reason);
    }

    fn report(
        &mut self,
        verdict: Verdict,
        minion: Option<&Minion>,
        id: Option<Id>,
        reason: impl Into<String>,
    ) -> &mut Entry {
        let group = self.draft.group().name.clone();
        let (minion, reason) = (minion.cloned(), reason.into());
        self.plan.entries.push(Entry { verdict, group, minion, id, reason, free_at: None });
        self.plan.entries.last_mut().expect("an entry was just added")
    }

    fn refuse(&mut self, minion: &Minion, id: Option<Id>, error: &Error) {
        self.report(Verdict::Refused, Some(minion), id, error.to_string());
        self.plan.fail(error);
    }
}
