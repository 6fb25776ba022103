//! Bringing the table in line with the machines that exist.

use crate::allocator::{Allocator, Caller, Outcome};
use crate::error::{Result, error};
use crate::reconcile::{self, Inventory, Options, Plan};
use crate::table::{Duration, GroupName, GroupScope};

pub struct Reconcile {
    /// Empty for all groups.
    pub groups: Vec<GroupName>,
    pub inventory: Inventory,
    /// In place of each group's own.
    pub grace: Option<Duration>,
    /// In place of the group's own.
    pub target: Option<String>,
    /// Believe the inventory, whatever it lacks.
    pub force: bool,
}

pub fn reconcile(
    allocator: &Allocator,
    caller: &Caller,
    request: &Reconcile,
) -> Result<Outcome<Plan>> {
    reconcile_among(allocator, caller, request, &GroupScope::All)
}

/// Passes over the groups outside `scope`.
pub fn reconcile_among(
    allocator: &Allocator,
    caller: &Caller,
    request: &Reconcile,
    scope: &GroupScope,
) -> Result<Outcome<Plan>> {
    let Reconcile { groups, inventory, grace, target, force } = request;
    let named = !groups.is_empty();
    let options = Options { grace: *grace, target: target.clone(), named, force: *force };
    let ((), mut rehearsal) = allocator.rehearse(|edit| {
        let mut names = if named { groups.clone() } else { edit.reader.group_names()? };
        names.retain(|name| scope.has(name));
        if target.is_some() && !named && names.len() != 1 {
            return Err(error!(Invalid, "--target does not say which group it is for")
                .with_hint("add --group"));
        }
        edit.load(&names)?;
        names.iter().try_for_each(|name| edit.draft(name)?.group().must_exist().map(drop))
    })?;
    let passes = reconcile::run_passes(rehearsal.drafts(), inventory, &options)?;
    allocator.change(caller, |edit| {
        let outdated = rehearsal.outdated(edit)?;
        rehearsal.repeat(edit, &outdated)?;
        let mut plan = Plan::default();
        for pass in &passes {
            if outdated.binary_search(&pass.group).is_ok() {
                plan.merge(pass.run_again(edit.draft(&pass.group)?, inventory, &options)?);
            } else {
                plan.merge(pass.plan.clone());
            }
        }
        Ok(plan)
    })
}
