use std::ops::ControlFlow;

use jiff::Timestamp;

use crate::allocator::{Allocator, Assignment};
use crate::cli::output::cell;
use crate::cli::progress::Progress;
use crate::cli::{Context, arguments};
use crate::error::{Result, error};
use crate::ledger::Table;
use crate::table::{Group, GroupName, Minion, Revision};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  idalloc list --group zk
  idalloc list --group zk --at '2h ago'")]
pub struct Args {
    /// Only this group
    #[arg(long)]
    group: Option<GroupName>,
    /// Only this minion
    #[arg(long)]
    minion: Option<Minion>,
    /// As it was at a revision or a time: RFC 3339, a date (its start, in UTC) or '2h ago'
    #[arg(long, value_name = "TIME|REVISION", value_parser = parse_moment)]
    at: Option<Moment>,
}

#[derive(Clone, Copy)]
enum Moment {
    Revision(Revision),
    Time(Timestamp),
}

fn parse_moment(text: &str) -> Result<Moment> {
    text.parse().map(Moment::Revision).or_else(|_| arguments::time(text).map(Moment::Time))
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let allocator = context.allocator()?;
        let groups = match (self.at, &self.group, &self.minion) {
            (Some(moment), ..) => self.replay(&allocator, moment)?,
            (None, Some(name), _) => {
                vec![allocator.read(|reader| reader.group(name)?.must_exist().cloned())?]
            }
            (None, None, Some(minion)) => allocator.read(|reader| reader.groups_of(minion))?,
            (None, None, None) => allocator.read(|reader| reader.all_groups())?,
        };
        let wanted = |assignment: &Assignment| {
            self.minion.as_ref().is_none_or(|minion| *minion == assignment.minion)
        };
        let assignments = groups.iter().flat_map(Assignment::all_in).filter(wanted);
        if context.json() {
            context.out.json(&assignments.collect::<Vec<_>>());
        } else {
            context.out.table(
                Some(["GROUP", "ID", "MINION", "ADDRESS", "INSTANCE", "STATE"]),
                assignments.map(row),
            );
        }
        Ok(())
    }

    fn replay(&self, allocator: &Allocator, moment: Moment) -> Result<Vec<Group>> {
        let mut history = allocator.history()?;
        let latest = history.tip.revision;
        if let Moment::Revision(revision) = moment
            && revision > latest
        {
            return Err(error!(
                NotFound,
                "there is no revision {revision}; the latest is {latest}"
            )
            .with_hint("for a date, write it like 2026-03-01"));
        }
        let _progress = Progress::following(&mut history, "replaying");
        let mut table = Table::default();
        history.forward(1, |sealed| match moment {
            Moment::Revision(revision) if sealed.commit.revision > revision => {
                Ok(ControlFlow::Break(()))
            }
            Moment::Time(time) if sealed.commit.time > time => Ok(ControlFlow::Break(())),
            _ => table.apply(&sealed).map(ControlFlow::Continue),
        })?;
        let Some(name) = &self.group else { return Ok(table.groups.into_values().collect()) };
        match table.groups.remove(name) {
            Some(group) => Ok(vec![group]),
            // A group that came later had no holders then, but a typo is no answer at all.
            None => allocator.read(|reader| reader.group(name)?.must_exist().map(|_| Vec::new())),
        }
    }
}

fn row(assignment: Assignment) -> [String; 6] {
    let Assignment { group, id, minion, address, instance, missing_since, pinned, .. } = assignment;
    let state = match (missing_since, pinned) {
        (_, true) => "pinned".to_owned(),
        (Some(since), _) => format!("missing since {since}"),
        (None, false) => "held".to_owned(),
    };
    [group.to_string(), id.to_string(), minion.to_string(), cell(address), cell(instance), state]
}
