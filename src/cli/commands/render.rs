use serde_json::json;

use crate::cli::Context;
use crate::cli::context::warn;
use crate::clock;
use crate::error::{Result, error};
use crate::table::{Group, GroupName, Minion};
use crate::view::members::{Members, Scope};
use crate::view::{ansible, prometheus};

#[derive(clap::Args)]
#[command(after_help = "\
A member list is whole or not at all: a missing or shared address is status 6.

Examples:
  idalloc render --group zk zoo.cfg
  idalloc render prometheus")]
pub struct Args {
    /// What to print
    format: Format,
    /// The group; ansible and prometheus cover all without it
    #[arg(long)]
    group: Option<GroupName>,
    /// In a quorum group, the list as this member runs it: the voters and itself
    #[arg(long)]
    minion: Option<Minion>,
    /// Use https in etcd's peer URLs
    #[arg(long)]
    tls: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(name = "zoo.cfg")]
    ZooCfg,
    Connect,
    KafkaVoters,
    KeeperXml,
    EtcdInitialCluster,
    Hosts,
    Ansible,
    Prometheus,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let (groups, tip) = context.allocator()?.read(|reader| {
            let groups = match &self.group {
                Some(name) => vec![reader.group(name)?.must_exist()?.clone()],
                None => reader.all_groups()?,
            };
            Ok((groups, reader.tip()?))
        })?;
        let members = |scope| self.members(&groups, scope);
        let text = match self.format {
            Format::ZooCfg => members(Scope::Everyone)?.zookeeper_servers().join("\n"),
            Format::Connect => members(Scope::Voters)?.connect(),
            Format::KafkaVoters => members(Scope::Voters)?.kafka_voters(),
            Format::KeeperXml => members(Scope::Everyone)?.keeper_xml(),
            Format::EtcdInitialCluster => members(Scope::Voters)?
                .etcd_initial_cluster(if self.tls { "https" } else { "http" }),
            Format::Hosts => members(Scope::Everyone)?.hosts()?.join("\n"),
            Format::Prometheus => {
                prometheus::metrics(&groups, tip.revision, clock::now()).join("\n")
            }
            Format::Ansible => {
                let (inventory, left_out) = ansible::inventory(&groups);
                warn(&left_out);
                context.out.json(&inventory);
                return Ok(());
            }
        };
        if context.json() {
            context.out.json(&json!({"revision": tip.revision, "text": text + "\n"}));
        } else {
            context.out.verbatim(text);
        }
        Ok(())
    }

    fn members<'a>(&self, groups: &'a [Group], scope: Scope) -> Result<Members<'a>> {
        let ([group], Some(_)) = (groups, &self.group) else {
            return Err(error!(Invalid, "a member list is of one group").with_hint("add --group"));
        };
        let own = self.minion.as_ref().map(|minion| group.must_find(minion)).transpose()?;
        Members::of(group, own.map_or(scope, |(id, _)| Scope::SeenBy(id)))
    }
}
