use std::num::NonZeroU8;

use serde_json::Value;

use crate::cli::Context;
use crate::cli::arguments::{ChangeArgs, NodegroupArgs, one_of};
use crate::error::Result;
use crate::table::{Duration, Enroll, FactPath, GroupName, Kind, Ports, Range, Reuse, Settings};

#[derive(clap::Args)]
#[command(after_help = "\
Settings that are not named stay as they are. No setting ever renumbers a holder.

Examples:
  idalloc group set zk --kind zookeeper --voters 3 --target G@roles:zookeeper --enroll pillar
  idalloc group set brokers --range 1-99,200-210 --reuse never")]
pub struct Args {
    /// The group
    group: GroupName,
    /// The program that the members run; supplies defaults and ready-made pillar values
    #[arg(long, value_parser = one_of::<Kind>())]
    kind: Option<Kind>,
    /// The IDs to hand out, such as 1-99,200-210 [default: 1-255, or the kind's]
    #[arg(long)]
    range: Option<Range>,
    /// Whether a freed ID is handed out again [default: lowest, or the kind's]
    #[arg(long, value_parser = one_of::<Reuse>())]
    reuse: Option<Reuse>,
    /// How long a freed ID is kept for its last holder [default: 0, or the kind's]
    #[arg(long, value_name = "DURATION")]
    cooldown: Option<Duration>,
    /// How long a holder must be missing before reconcile reclaims its ID [default: 10m]
    #[arg(long, value_name = "DURATION")]
    grace: Option<Duration>,
    /// Who belongs, as a Salt compound target
    #[arg(long, value_name = "EXPR")]
    target: Option<String>,
    #[command(flatten)]
    nodegroups: NodegroupArgs,
    /// When matching minions get their ID [default: reconcile]
    #[arg(long, value_parser = one_of::<Enroll>())]
    enroll: Option<Enroll>,
    /// The grain that gives a holder's address, or I@KEY for the pillar [default: fqdn]
    #[arg(long, alias = "address_from", value_name = "GRAIN")]
    address_from: Option<FactPath>,
    /// The grain that gives a holder's instance, or I@KEY; `id` if minions are named after it
    #[arg(long, alias = "instance_from", value_name = "GRAIN")]
    instance_from: Option<FactPath>,
    /// Freeze the group: no new IDs, no reclaiming, and nothing follows facts
    #[arg(long, value_name = "true|false", num_args = 0..=1, default_missing_value = "true", hide_possible_values = true)]
    hold: Option<bool>,
    /// Make it a quorum group with this many voters
    #[arg(long, value_name = "N")]
    voters: Option<NonZeroU8>,
    /// Ports in the ready-made values, such as client=2181,quorum=2888,election=3888
    #[arg(long)]
    ports: Option<Ports>,
    /// Return a setting to its default; repeatable
    #[arg(long, value_name = "SETTING")]
    unset: Vec<Setting>,
    /// Move dates that were recorded while a clock ran ahead to now
    #[arg(long)]
    reset_dates: bool,
    /// With --unset voters: drop the published roster
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Setting {
    Kind,
    Range,
    Reuse,
    Cooldown,
    Grace,
    Target,
    Enroll,
    #[value(alias = "address_from")]
    AddressFrom,
    #[value(alias = "instance_from")]
    InstanceFrom,
    Hold,
    Voters,
    Ports,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let nodegroups = self.nodegroups.load()?;
        let outcome = context.changer_or_new(&self.change)?.change(|edit| {
            let mut settings = self.over(edit.draft(&self.group)?.group().settings.clone());
            settings.nodegroups.extend(nodegroups.clone());
            edit.configure(&self.group, settings, self.force)?;
            if self.reset_dates {
                edit.draft(&self.group)?.reset_dates()?;
            }
            Ok(())
        })?;
        context.report(&outcome, &self.change, Value::Null);
        Ok(())
    }

    fn over(&self, old: Settings) -> Settings {
        let ports =
            self.pick(Setting::Ports, &None, Some(old.ports)).into_iter().chain(self.ports.clone());
        Settings {
            kind: self.pick(Setting::Kind, &self.kind, old.kind),
            range: self.pick(Setting::Range, &self.range, old.range),
            reuse: self.pick(Setting::Reuse, &self.reuse, old.reuse),
            cooldown: self.pick(Setting::Cooldown, &self.cooldown, old.cooldown),
            grace: self.pick(Setting::Grace, &self.grace, old.grace),
            target: self.pick(Setting::Target, &self.target, old.target),
            nodegroups: old.nodegroups,
            enroll: self.pick(Setting::Enroll, &self.enroll, old.enroll),
            address_from: self.pick(Setting::AddressFrom, &self.address_from, old.address_from),
            instance_from: self.pick(Setting::InstanceFrom, &self.instance_from, old.instance_from),
            hold: self.pick(Setting::Hold, &self.hold, old.hold),
            voters: self.pick(Setting::Voters, &self.voters, old.voters),
            ports: Ports(ports.flat_map(|ports| ports.0).collect()),
        }
    }

    fn pick<T: Clone>(&self, setting: Setting, given: &Option<T>, old: Option<T>) -> Option<T> {
        given.clone().or(old.filter(|_| !self.unset.contains(&setting)))
    }
}
