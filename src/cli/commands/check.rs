use serde_json::json;

use crate::cli::progress::Progress;
use crate::cli::{Context, Status};
use crate::error::{Error, Result, StoreFault, listed};
use crate::ledger::{Table, Tip, check};

#[derive(clap::Args)]
#[command(after_help = "\
Prints the head as REVISION:HASH. Keep that on another machine, and --head later proves that history
up to it is unchanged. Status 1 for a fault in the store, 8 if it cannot be opened at all.

Examples:
  idalloc check
  idalloc check --head \"$(cat saved-head)\"")]
pub struct Args {
    /// An earlier head that the history must still pass through
    #[arg(long, value_name = "REVISION:HASH")]
    head: Option<Tip>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Status> {
        let allocator = context.allocator()?;
        let mut history = allocator.history()?;
        let progress = Progress::following(&mut history, "checking");
        let checked = check(&mut history, self.head);
        drop(progress);
        let table = match checked {
            Err(fault) if fault.is(StoreFault::Damaged) => {
                return Ok(report_fault(context, &fault));
            }
            other => other?,
        };
        let Table { groups, tip } = &table;
        let outside = groups
            .values()
            .map(|group| (&group.name, group.outside_range()))
            .filter(|(_, ids)| !ids.is_empty());
        let notes: Vec<_> = outside
            .map(|(name, ids)| {
                format!("group {name} has holders outside its range: {}", listed(ids))
            })
            .collect();
        let assignments: usize = groups.values().map(|group| group.holders.len()).sum();
        let groups = groups.values().filter(|group| group.exists).count();
        if context.json() {
            context.out.json(&json!({
                "ok": true, "problems": [], "notes": notes, "revision": tip.revision, "hash": tip.hash,
                "head": tip.to_string(), "groups": groups, "assignments": assignments,
            }));
        } else {
            context.out.line(&format!(
                "ok: revisions {}, groups {groups}, assignments {assignments}",
                tip.revision
            ));
            notes.iter().for_each(|note| context.out.line(&format!("note: {note}")));
            context.out.line(&format!("head: {tip}"));
        }
        Ok(Status::Done)
    }
}

fn report_fault(context: &Context, fault: &Error) -> Status {
    if context.json() {
        context.out.json(&json!({"ok": false, "problems": [fault.to_string()], "notes": []}));
    } else {
        context.out.line(&format!("problem: {fault}"));
        fault.hint().into_iter().for_each(|hint| context.out.line(&format!("next: {hint}")));
    }
    Status::FoundProblem
}
