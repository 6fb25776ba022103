//! Member lists in each program's syntax: in numeric order, and whole or not at all.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::error::{Result, error};
use crate::table::{Address, Group, Id, Kind, Role, Step, StepAction};

/// Which holders of a quorum group are listed. In other groups, everyone is.
#[derive(Clone, Copy)]
pub enum Scope {
    Voters,
    /// The voters and one member: what that member runs with, so that a join restarts nobody.
    SeenBy(Id),
    Everyone,
}

pub struct Members<'a> {
    group: &'a Group,
    members: Vec<Member<'a>>,
}

struct Member<'a> {
    id: Id,
    address: &'a Address,
    observer: bool,
}

impl<'a> Members<'a> {
    /// Fails rather than leave out a member, or list two at one address.
    pub fn of(group: &'a Group, scope: Scope) -> Result<Self> {
        let name = &group.must_exist()?.name;
        let quorum = group.settings.voters.is_some() && group.published_roster().map(|_| true)?;
        let (mut members, mut seen) = (Vec::new(), HashMap::new());
        for (&id, holder) in &group.holders {
            let observer = quorum && group.role(id) == Role::Observer;
            let wanted = match scope {
                Scope::Voters => !observer,
                Scope::SeenBy(own) => !observer || id == own,
                Scope::Everyone => true,
            };
            if !wanted {
                continue;
            }
            let minion = &holder.minion;
            let mend = |error: crate::Error| {
                error.with_hint("correct it with `idalloc assign --address`, or release it")
            };
            let address = holder.address.as_ref();
            let address = address
                .ok_or_else(|| mend(error!(Refused, "{minion} has no address in group {name}")))?;
            if let Some(twin) = seen.insert(address.canonical(), minion) {
                return Err(mend(error!(
                    Refused,
                    "{twin} and {minion} share the address {address} in group {name}"
                )));
            }
            members.push(Member { id, address, observer });
        }
        if members.is_empty() {
            return Err(error!(Refused, "group {name} has no holders to list")
                .with_hint("assign some first"));
        }
        Ok(Self { group, members })
    }

    /// The lines have no client port: ZooKeeper refuses one that disagrees with `zoo.cfg`.
    pub fn zookeeper_servers(&self) -> Vec<String> {
        let [quorum, election] = self.ports(Kind::Zookeeper, ["quorum", "election"]);
        self.each(|Member { id, address, observer }| {
            let role = if *observer { ":observer" } else { "" };
            format!("server.{id}={}:{quorum}:{election}{role}", address.bracketed())
        })
    }

    /// `HOST:PORT,...` of the voters, for clients.
    pub fn connect(&self) -> String {
        let kind = Some(self.group.settings.kind()).filter(|&kind| kind != Kind::Plain);
        let [client] = self.ports(kind.unwrap_or(Kind::Zookeeper), ["client"]);
        self.voters()
            .map(|voter| format!("{}:{client}", voter.address.bracketed()))
            .collect::<Vec<_>>()
            .join(",")
    }

    pub fn kafka_voters(&self) -> String {
        let [controller] = self.ports(Kind::Kafka, ["controller"]);
        let voter =
            |voter: &Member| format!("{}@{}:{controller}", voter.id, voter.address.bracketed());
        self.voters().map(voter).collect::<Vec<_>>().join(",")
    }

    pub fn keeper_servers(&self) -> Vec<Value> {
        let [port] = self.ports(Kind::ClickhouseKeeper, ["raft"]);
        self.each(|Member { id, address, observer }| {
            json!({"id": id, "hostname": address, "port": port, "can_become_leader": !observer})
        })
    }

    /// An address has no character that XML would need escaped.
    pub fn keeper_xml(&self) -> String {
        let [port] = self.ports(Kind::ClickhouseKeeper, ["raft"]);
        let servers = self.each(|Member { id, address, observer }| {
            let learner = if *observer { "    <can_become_leader>false</can_become_leader>\n" } else { "" };
            format!(
                "  <server>\n    <id>{id}</id>\n    <hostname>{address}</hostname>\n    <port>{port}</port>\n{learner}  </server>\n"
            )
        });
        format!("<raft_configuration>\n{}</raft_configuration>", servers.concat())
    }

    pub fn etcd_initial_cluster(&self, scheme: &str) -> String {
        let [peer] = self.ports(Kind::Etcd, ["peer"]);
        self.each(|member| {
            format!(
                "{}={scheme}://{}:{peer}",
                stable_name(self.group, member.id),
                member.address.bracketed()
            )
        })
        .join(",")
    }

    /// Lines for `/etc/hosts`, which give every ID a name that outlives its machines.
    pub fn hosts(&self) -> Result<Vec<String>> {
        let line = |Member { id, address, .. }: &Member| {
            let minion = &self.group.holders[id].minion;
            if address.ip().is_none() {
                return Err(error!(Refused, "the address of {minion} is a name, and a hosts file needs an IP address")
                    .with_hint("take addresses from a grain such as ip4_interfaces:eth0:0, with --address-from"));
            }
            let alias = minion
                .as_str()
                .parse::<Address>()
                .ok()
                .filter(|alias| alias.ip().is_none() && !alias.is_localhost());
            // A minion that is named like an ID's own name would shadow it.
            let own = |alias: &Address| {
                let (group, number) = alias.as_str().rsplit_once('-').unwrap_or_default();
                group.eq_ignore_ascii_case(self.group.name.as_str()) && number.parse::<Id>().is_ok()
            };
            let alias = alias
                .filter(|alias| !own(alias))
                .map(|alias| format!(" {alias}"))
                .unwrap_or_default();
            Ok(format!("{address}\t{}{alias}", stable_name(self.group, *id)))
        };
        self.members.iter().map(line).collect()
    }

    fn each<T>(&self, describe: impl Fn(&Member) -> T) -> Vec<T> {
        self.members.iter().map(describe).collect()
    }

    fn voters(&self) -> impl Iterator<Item = &Member<'a>> {
        self.members.iter().filter(|member| !member.observer)
    }

    fn ports<const N: usize>(&self, program: Kind, names: [&str; N]) -> [u16; N] {
        let ports = self.group.settings.ports(program);
        names.map(|name| ports.0[name].get())
    }
}

/// `GROUP-ID`, for programs that want a name and not a number.
pub fn stable_name(group: &Group, id: Id) -> String {
    format!("{}-{id}", group.name)
}

/// The zkCli command that carries out `step` where `reconfigEnabled` is on.
pub fn reconfig_command(group: &Group, step: &Step) -> Option<String> {
    (group.settings.kind() == Kind::Zookeeper).then_some(())?;
    let id = step.id;
    let role = match step.action {
        StepAction::Remove => return Some(format!("reconfig -remove {id}")),
        StepAction::Promote | StepAction::Replace => "participant",
        StepAction::Demote => "observer",
    };
    let host = group.holders.get(&id)?.address.as_ref()?.bracketed();
    let ports = group.settings.ports(Kind::Zookeeper).0;
    let [quorum, election, client] = ["quorum", "election", "client"].map(|name| ports[name]);
    Some(format!("reconfig -add \"server.{id}={host}:{quorum}:{election}:{role};{host}:{client}\""))
}
