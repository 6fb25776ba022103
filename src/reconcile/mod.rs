//! Table, inventory and time give a plan. No I/O.
//!
//! A pass over one group first looks for every holder's machine, and judges from that how far the
//! inventory is to be believed. Then come the holders whose names are listed, newcomers,
//! retirements, and last the holders that are gone. So no ID is freed and handed out in one pass.

mod absent;
mod guard;
mod inventory;
mod marks;
mod namesakes;
mod newcomers;
mod plan;
mod present;
mod sighting;

use std::cell::{LazyCell, OnceCell};
use std::collections::{HashMap, HashSet};

use guard::Belief;
pub use inventory::{Inventory, Machine, Origin, Presence, State};
pub use plan::{Entry, Plan, Verdict};
use sighting::{Sighting, sight};

use crate::error::{Error, Result};
use crate::table::{Draft, Duration, Holder, Id, Minion};
use crate::target::Target;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Overrides each group's own.
    pub grace: Option<Duration>,
    /// Overrides each group's own.
    pub target: Option<String>,
    /// The operator named the groups, and so vouches that the inventory is about them.
    pub named: bool,
    /// Lets a majority go missing at once.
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
    newcomers: newcomers::Newcomers,
}

/// A holder as it was at the start of the pass, and what the inventory says about it.
struct Case<'a> {
    id: Id,
    holder: Holder,
    sighting: Sighting<'a>,
    /// Why it is left alone if it is not present.
    spared: Option<String>,
}

/// The inventory's names by [`Minion::stem`], built only if some holder is absent.
type Stems<'a> = OnceCell<HashMap<String, Vec<&'a Minion>>>;

pub fn reconcile(
    drafts: Vec<&mut Draft>,
    inventory: &Inventory,
    options: &Options,
) -> Result<Plan> {
    let stems = Stems::new();
    let (mut passes, mut cases) = (Vec::new(), Vec::new());
    for draft in drafts {
        let mut pass = Pass::new(draft, inventory, options)?;
        cases.push(pass.look_for_holders(&stems));
        passes.push(pass);
    }
    let mut gone = Vec::new();
    for (pass, cases) in passes.iter_mut().zip(&cases) {
        pass.report_dates_ahead(cases);
        pass.belief = pass.judge(cases);
        gone.push(pass.review(cases)?);
    }
    // Machines are the outer loop so that each one's facts are parsed once, and then dropped.
    let mut enrolling: Vec<_> = passes.iter_mut().filter(|pass| pass.target.is_some()).collect();
    if !enrolling.is_empty() {
        for (minion, presence) in inventory.minions() {
            let facts = LazyCell::new(|| presence.facts());
            enrolling.iter_mut().for_each(|pass| pass.consider(minion, &presence, &facts));
        }
    }
    let mut plan = Plan::default();
    for ((mut pass, cases), gone) in passes.into_iter().zip(&cases).zip(gone) {
        pass.remember_belief(cases)?;
        pass.assign_newcomers()?;
        pass.end_retirements()?;
        pass.reclaim(&gone)?;
        plan.absorb(pass.plan);
    }
    Ok(plan)
}

impl<'a> Pass<'a> {
    fn new(draft: &'a mut Draft, inventory: &'a Inventory, options: &'a Options) -> Result<Self> {
        let settings = &draft.group().settings;
        let own = options
            .target
            .as_ref()
            .map(|text| Target::compound(text, &settings.nodegroups))
            .transpose()?;
        let target = if own.is_some() { None } else { settings.target()? };
        for warning in own.iter().flat_map(Target::warnings) {
            draft.warn(warning.clone());
        }
        let holders = &draft.group().holders;
        Ok(Self {
            belief: Belief::default(),
            known: holders.values().map(|holder| holder.minion.clone()).collect(),
            draft,
            inventory,
            options,
            target: own.or(target),
            plan: Plan::default(),
            newcomers: newcomers::Newcomers::default(),
        })
    }

    fn look_for_holders(&mut self, stems: &Stems<'a>) -> Vec<Case<'a>> {
        let holders = self.draft.group().holders.clone();
        let case = |(id, holder)| {
            let sighting = sight(id, self.draft.group(), self.inventory);
            let spared = self.reason_to_spare(&holder, &sighting, stems);
            Case { id, holder, sighting, spared }
        };
        holders.into_iter().map(case).collect()
    }

    fn report_dates_ahead(&mut self, cases: &[Case]) {
        let now = self.draft.now();
        let Some(latest) = self.draft.group().date_ahead(now) else { return };
        let mut is_reported = false;
        for case in cases {
            if let Some(date) = case.holder.date_ahead(now) {
                self.report_holder(Verdict::Spared, case, self.draft.group().clock_advice(date));
                is_reported = true;
            }
        }
        if !is_reported {
            self.report(Verdict::Spared, None, None, self.draft.group().clock_advice(latest));
        }
    }

    /// Handles the holders whose names are listed, and returns those that are left to reclaim.
    fn review<'c>(&mut self, cases: &'c [Case<'a>]) -> Result<Vec<&'c Case<'a>>> {
        let mut gone = Vec::new();
        for case in cases {
            match &case.sighting {
                Sighting::Present { presence, twins } => self.keep(case, presence, twins)?,
                Sighting::Ambiguous(presence) => self.keep_ambiguous(case, presence)?,
                Sighting::Absent { namesake } | Sighting::Terminated { namesake, .. } => {
                    let is_handled = match namesake {
                        Some(namesake) => self.meet_namesake(case, namesake)?,
                        None => false,
                    };
                    if !is_handled {
                        gone.push(case);
                    }
                }
            }
        }
        Ok(gone)
    }

    fn report_holder(&mut self, verdict: Verdict, case: &Case, reason: impl Into<String>) {
        self.report(verdict, Some(&case.holder.minion), Some(case.id), reason);
    }

    fn report(
        &mut self,
        verdict: Verdict,
        minion: Option<&Minion>,
        id: Option<Id>,
        reason: impl Into<String>,
    ) -> &mut Entry {
        let group = self.draft.group().name.clone();
        let index = self.plan.entries.len();
        self.plan.entries.push(Entry {
            verdict,
            group,
            minion: minion.cloned(),
            id,
            reason: reason.into(),
            free_at: None,
        });
        &mut self.plan.entries[index]
    }

    fn refuse(&mut self, minion: &Minion, id: Option<Id>, error: &Error) {
        self.report(Verdict::Refused, Some(minion), id, error.to_string());
        self.plan.fail(error);
    }
}
