use std::cell::RefCell;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use crate::allocator::Caller;
use crate::cli::arguments::{ChangeArgs, ProbeArgs};
use crate::cli::output::{Label, tell};
use crate::cli::{Context, Status, failure};
use crate::clock;
use crate::error::{Result, error};
use crate::heal::Abilities;
use crate::hosts::{Channel, Hosts, SaltRunner};
use crate::ops::heal::{self, Ending, Healing, Report, Verdict};
use crate::table::{Duration, Group, GroupName, Minion};
use crate::view;

#[derive(clap::Args)]
#[command(after_help = "\
Does all that is safe now, and prints each action. It is made to be run again and again by a timer.
Status 0 if the voters are as asked, 1 if a group is still degraded, 6 on hold or without a
majority, and 7 while another healer works on it.

Examples:
  idalloc heal
  idalloc heal --group zk --dry-run
  idalloc heal --group zk --remove zk-a")]
pub struct Args {
    /// The quorum group; repeatable [default: those with `heal: auto`]
    #[arg(short, long)]
    group: Vec<GroupName>,
    /// A voter to take out first: demoted if it is present and surplus, else removed
    #[arg(long, value_name = "MINION", requires = "group")]
    remove: Option<Minion>,
    /// How long a command may take, and a member to come back
    #[arg(long, value_name = "DURATION", default_value = "3m")]
    wait: Duration,
    #[command(flatten)]
    servers: ProbeArgs,
    #[command(flatten)]
    change: ChangeArgs,
    /// Reach hosts through the Salt runner that started this process
    #[arg(long, hide = true)]
    pub salt_runner: bool,
}

#[derive(Serialize)]
struct GroupResult {
    group: GroupName,
    healthy: bool,
    /// The exit status that this group alone would give.
    status: u8,
    actions: Vec<Report>,
    problems: Vec<String>,
    /// What is wrong with observers. It does not make a group degraded.
    notes: Vec<String>,
    /// Whether a safety rule has refused the next step.
    refused: bool,
    /// The main keys of `roster show`, at the last look. `None` after an error.
    roster: Option<Value>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Status> {
        if self.remove.is_some() && self.group.len() > 1 {
            return Err(error!(Invalid, "--remove takes a voter out of one group")
                .with_hint("give --group only once"));
        }
        context.allocator()?.check_revision_once(self.change.caller())?;
        let names = match self.group.as_slice() {
            [] => heal::automatic_groups(&context.allocator()?)?,
            names => names.to_vec(),
        };
        if names.is_empty() {
            tell(
                Label::Note,
                "no group has `heal: auto`; name one with --group, or run `idalloc group set GROUP --heal auto`",
            );
        }
        let results: Vec<_> =
            names.into_iter().map(|name| self.heal_group(context, name)).collect();
        if context.json() {
            let healthy = results.iter().all(|result| result.healthy);
            context.out.json(&json!({"healthy": healthy, "dry_run": self.change.caller().dry_run, "groups": results}));
        }
        // A group that is busy is in good hands, so any other trouble says more.
        let statuses = results.iter().map(|result| result.status);
        let worst = statuses.max_by_key(|&status| (status != 0, status != failure::BUSY, status));
        Ok(Status::Exactly(worst.unwrap_or(0)))
    }

    /// One group's trouble does not keep the others from healing, so this never fails.
    fn heal_group(&self, context: &Context, group: GroupName) -> GroupResult {
        let say = |line: &str| {
            if !context.json() {
                context.out.line(&format!("{group}: {line}"));
                // A failure is kept, and is reported at the end.
                let _ = context.out.flush();
            }
        };
        let actions = RefCell::new(Vec::new());
        let report = |report: Report| {
            let prefix = if self.change.caller().dry_run { "dry run: " } else { "" };
            say(&format!("{prefix}{}", report.message));
            if self.salt_runner {
                SaltRunner(Channel::Parent).tell(&report);
            }
            actions.borrow_mut().push(report);
        };
        let ending = self.attempt(context, &group, &report);
        let (status, problem, notes) = match &ending {
            Ok(ending) => summarise(ending),
            Err(error) => (error.kind().exit_status(), error.sentence(), Vec::new()),
        };
        let problems: Vec<_> = problem.lines().map(|line| line.trim().to_owned()).collect();
        notes.iter().for_each(|note| say(&format!("note: {note}")));
        problems.iter().for_each(|problem| say(problem));
        if status == 0 {
            say("the voters are as asked");
        }
        GroupResult {
            group: group.clone(),
            healthy: status == 0,
            status,
            actions: actions.take(),
            problems,
            notes,
            refused: matches!(ending, Ok(Ending { verdict: Verdict::Refused(_), .. })),
            roster: ending.ok().and_then(|ending| self.roster(&ending.group)),
        }
    }

    /// In a dry run, the next step is the one that this run would begin with.
    fn roster(&self, group: &Group) -> Option<Value> {
        let mut roster = view::group::roster(group, clock::now()).ok()?;
        if self.change.caller().dry_run {
            roster["next"] = json!(heal::first_step(group, self.remove.clone()).ok());
        }
        let keys = ["voters", "observers", "settled", "next"];
        Some(keys.into_iter().map(|key| (key, roster[key].take())).collect())
    }

    fn attempt(
        &self,
        context: &Context,
        group: &GroupName,
        report: &dyn Fn(Report),
    ) -> Result<Ending> {
        let (allocator, caller, config) = (
            context.allocator()?,
            Caller { if_revision: None, ..self.change.caller() },
            context.config()?,
        );
        let commands = config.host_commands(group, self.wait.to_std())?;
        let uses_salt = self.salt_runner && commands.abilities() == Abilities::default();
        let hosts: &dyn Hosts = if uses_salt { &SaltRunner(Channel::Parent) } else { &commands };
        let mut access = self.servers.access(config, group)?;
        if uses_salt {
            access.tool = Some(Arc::new(SaltRunner(Channel::Parent)));
        }
        let request = Healing {
            group: group.clone(),
            acts: true,
            remove: self.remove.clone(),
            wait_limit: self.wait,
            access,
            hosts,
            report,
            seen: &|_, _| {},
        };
        if caller.dry_run {
            heal::preview(&allocator, &request)
        } else {
            heal::run(&allocator, &caller, &request)
        }
    }
}

/// The exit status, the problem and the notes.
fn summarise(ending: &Ending) -> (u8, String, Vec<String>) {
    let problem = match &ending.verdict {
        Verdict::AsAsked => return (0, String::new(), ending.notes()),
        Verdict::Degraded(problem) => problem.clone(),
        Verdict::Refused(refusal) => refusal.sentence(),
    };
    (if ending.is_frozen() { failure::REFUSED } else { 1 }, problem, ending.notes())
}
