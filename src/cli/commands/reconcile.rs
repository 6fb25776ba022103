use jiff::Timestamp;
use serde_json::json;

use crate::allocator::Outcome;
use crate::cli::Context;
use crate::cli::arguments::{self, ChangeArgs, InventoryArgs};
use crate::cli::context::mention;
use crate::cli::output::{Label, cell};
use crate::cli::progress::Progress;
use crate::error::{Result, error};
use crate::reconcile::{Entry, Options, Plan, Verdict, reconcile};
use crate::source::inventory::Dating;
use crate::table::{Duration, GroupName};

#[derive(clap::Args)]
#[command(after_help = "\
An absent holder is marked missing, and released once an inventory dated at least the grace later
still lacks it. A terminated one is released at once. Minions that match a target are assigned.

Examples:
  idalloc reconcile --salt-keys /etc/salt/pki/master --dry-run
  idalloc reconcile --group zk --salt-keys /etc/salt/pki/master \\
      --inventory-cmd 'aws ec2 describe-instances --output json'")]
pub struct Args {
    /// Only this group; repeatable [default: all]
    #[arg(long)]
    group: Vec<GroupName>,
    /// How long a holder must have been missing, in place of each group's setting
    #[arg(long, value_name = "DURATION")]
    grace: Option<Duration>,
    /// Who belongs, in place of the group's setting
    #[arg(long, value_name = "EXPR")]
    target: Option<String>,
    /// When the inventory was taken [default: the file's time, or now for a command]
    #[arg(long, value_name = "TIME", value_parser = arguments::time)]
    taken_at: Option<Timestamp>,
    /// Go on even if most of a group would be missing
    #[arg(long, requires = "group")]
    force: bool,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    inventory: InventoryArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let inventory =
            self.inventory.require(self.taken_at.map_or(Dating::FromSource, Dating::Stated))?;
        let named = !self.group.is_empty();
        let options =
            Options { grace: self.grace, target: self.target.clone(), named, force: self.force };
        let progress = Progress::timer("reconciling");
        let outcome = context.changer(&self.change)?.change(|edit| {
            let names = if named { self.group.clone() } else { edit.reader.group_names()? };
            if options.target.is_some() && !named && names.len() != 1 {
                return Err(error!(Invalid, "--target does not say which group it is for")
                    .with_hint("add --group"));
            }
            reconcile(edit.drafts(&names)?, &inventory, &options)
        })?;
        drop(progress);
        mention(&outcome);
        self.print(context, &outcome);
        outcome.value.failure.map_or(Ok(()), Err)
    }

    fn print(&self, context: &Context, outcome: &Outcome<Plan>) {
        let entries = &outcome.value.entries;
        if context.json() {
            let mut document =
                json!({"revision": outcome.revision, "dry_run": self.change.dry_run});
            for verdict in Verdict::ALL {
                document[verdict.name()] = json!(
                    entries.iter().filter(|entry| entry.verdict == verdict).collect::<Vec<_>>()
                );
            }
            return context.out.json(&document);
        }
        let row = |Entry { verdict, group, minion, id, reason, .. }: &Entry| {
            [
                verdict.name().to_owned(),
                group.to_string(),
                cell(*id),
                cell(minion.as_ref()),
                reason.clone(),
            ]
        };
        context.out.table(None, entries.iter().map(row));
        if self.change.dry_run {
            context.out.footnote(Label::Note, "this was a dry run; nothing changed");
        } else if entries.is_empty() {
            context.out.footnote(Label::Note, "every holder is in the inventory");
        }
    }
}
