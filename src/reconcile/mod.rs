//! Table, inventory and time give a plan. No I/O.
//!
//! A pass over one group runs in this order: holders that are present, retirements, newcomers,
//! and last the holders that are gone. So no ID is freed and handed out in the same pass.

mod absent;
mod newcomers;
mod plan;
mod present;
mod sighting;
#[cfg(test)]
mod simulation;

use std::cell::{LazyCell, OnceCell};
use std::collections::{HashMap, HashSet};

pub use plan::{Entry, Plan, Verdict};

use crate::error::{Error, Result};
use crate::inventory::Inventory;
use crate::table::{Draft, Duration, Id, Minion};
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
    absences: Vec<absent::Absence>,
    /// Whether the inventory is about this group's machines at all.
    relevant: bool,
    /// The holders' names, and the names that holders may have taken since.
    known: HashSet<Minion>,
    newcomers: newcomers::Newcomers,
}

/// The inventory's names by [`Minion::stem`], built only if some holder is absent.
type Stems<'a> = OnceCell<HashMap<String, Vec<&'a Minion>>>;

pub fn reconcile(
    drafts: Vec<&mut Draft>,
    inventory: &Inventory,
    options: &Options,
) -> Result<Plan> {
    let stems = Stems::new();
    let mut passes = Vec::new();
    for draft in drafts {
        let mut pass = Pass::new(draft, inventory, options)?;
        pass.review_holders(&stems)?;
        pass.end_retirements()?;
        passes.push(pass);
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
    for mut pass in passes {
        pass.assign_newcomers()?;
        pass.reclaim()?;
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
            relevant: options.named || holders.is_empty(),
            known: holders.values().map(|holder| holder.minion.clone()).collect(),
            draft,
            inventory,
            options,
            target: own.or(target),
            plan: Plan::default(),
            absences: Vec::new(),
            newcomers: newcomers::Newcomers::default(),
        })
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
