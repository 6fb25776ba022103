//! Asking and changing a KRaft quorum through `kafka-metadata-quorum`, on the controllers' hosts.
//!
//! The tool has a site's TLS and SASL settings already. idalloc itself only tries the ports.

use tokio::net::TcpStream;

use super::replication::Replication;
use crate::driver::Access;
use crate::driver::asking::{Addresses, Answers, ask_all};
use crate::error::{Result, excerpt};
use crate::heal::{
    Followers, ListEdit, ListFailure, ListSource, Mode, NewList, NoReading, Reading, Readings,
};
use crate::observed::Server;
use crate::table::{Group, Id, Kind, Role};

/// The tool starts Java, so it gets this many times the limit of a server.
const SLOWNESS: u32 = 6;
/// How many controllers are asked before the quorum counts as lost. Each may take the whole limit.
const ATTEMPTS: usize = 3;

pub fn readings(group: &Group, addresses: Addresses, access: &Access) -> Result<Readings> {
    let mut ports = try_ports(group, addresses.clone(), access)?;
    let mut open = Vec::from_iter(ports.iter().filter(|(_, it)| it.is_ok()).map(|(&id, _)| id));
    open.retain(|id| group.holders.contains_key(id));
    open.sort_by_key(|&id| (!group.is_voter(id), !group.holders[&id].is_up()));
    let mut replication = Err(String::new());
    for &id in open.iter().take(ATTEMPTS) {
        replication = replication.or_else(|_| describe(group, id, access));
    }
    // The tool can take a minute, in which a controller that is starting may open its port.
    if !open.is_empty() {
        let was_closed =
            |id: &Id| matches!(ports[id], Err(NoReading::NoAnswer { is_refused: true, .. }));
        let closed = addresses.into_iter().filter(|(id, _)| was_closed(id)).collect();
        ports.extend(try_ports(group, closed, access)?);
    }
    let read = |(id, port): (Id, Result<(), NoReading>)| {
        let replication = replication.as_ref().map_err(|why| NoReading::ToolFailed(why.clone()));
        (id, port.and(replication).and_then(|replication| reading(group, id, replication)))
    };
    Ok(ports.into_iter().map(read).collect())
}

fn try_ports(group: &Group, addresses: Addresses, access: &Access) -> Result<Answers<()>> {
    let port = group.settings.port(Kind::Kafka, "controller");
    ask_all(("Kafka", port), addresses, access.limit, |address| async move {
        TcpStream::connect((address.as_str(), port)).await.map(|_| Ok(()))
    })
}

fn reading(group: &Group, id: Id, replication: &Replication) -> Result<Reading, NoReading> {
    let own = replication.replica(id).filter(|own| own.is_fetching).ok_or(NoReading::NoQuorum)?;
    let observers = group.holders.keys().filter_map(|&id| replication.replica(id));
    let replicas = replication.voters().chain(observers.filter(|it| it.mode == Mode::Observer));
    let servers = replicas.map(|replica| {
        // A controller tells its leader of a new address by itself, so there is none to compare.
        let address = group.holders.get(&replica.id).and_then(|holder| holder.address.as_ref());
        Server {
            program: Kind::Kafka,
            label: format!("controller {}", replica.id),
            id: replica.id,
            hosts: vec![address.map_or("an unknown address".to_owned(), ToString::to_string)],
            ports: Vec::new(),
            role: if replica.mode == Mode::Observer { Role::Observer } else { Role::Voter },
        }
    });
    let setting = "a dynamic quorum";
    let own_list = replication.version().map(|version| ListSource::Servers { setting, version });
    Ok(Reading {
        id: Some(id),
        mode: own.mode,
        servers: servers.collect(),
        list_source: own_list.unwrap_or(ListSource::File),
        in_sync: own.is_caught_up,
        placeholders: Default::default(),
        has_weighted_quorum: false,
        alarms: Vec::new(),
        has_diverged: false,
        serving_for: None,
        followers: Ok(Followers { voting: replication.voting_followers(), strays: 0 }),
    })
}

pub fn send(group: &Group, new: &NewList, access: &Access) -> Result<(), ListFailure> {
    change(group, new, access).map_err(|reason| ListFailure {
        may_pass: !reason.contains("AuthorizationException"),
        reason: format!("Kafka takes no new list: {reason}"),
    })
}

fn change(group: &Group, new: &NewList, access: &Access) -> Result<(), String> {
    let replication = describe(group, new.through, access)?;
    let subject = replication.replica(new.edit.member());
    let subject = subject.filter(|_| replication.version() == Some(new.version));
    let subject = subject.ok_or("its list has changed meanwhile")?;
    match new.edit {
        // The tool reads the newcomer's ID, directory and listeners from that host's own files.
        ListEdit::SetRole(id, Role::Voter) => {
            run_tool(group, (id, new.through), &["add-controller"], access).map(drop)
        }
        ListEdit::SetRole(id, Role::Observer) | ListEdit::Drop(id) => {
            let id = format!("--controller-id={id}");
            let directory = format!("--controller-directory-id={}", subject.directory);
            let words = ["remove-controller", &id, &directory];
            run_tool(group, (new.through, new.through), &words, access).map(drop)
        }
        ListEdit::AddObserver(_) | ListEdit::Move(_) => Ok(()),
    }
}

fn describe(group: &Group, id: Id, access: &Access) -> Result<Replication, String> {
    let output = run_tool(group, (id, id), &["describe", "--replication"], access)?;
    Replication::parse(&output).ok_or_else(|| format!("it printed {}", excerpt(&output)))
}

/// Runs the tool on the host of one holder, and lets it talk to the controller of another.
fn run_tool(
    group: &Group,
    (host, controller): (Id, Id),
    words: &[&str],
    access: &Access,
) -> Result<String, String> {
    let tool = access.tool.as_ref().ok_or_else(|| {
        format!("the configuration file has no `tool` under groups.{}.hosts", group.name)
    })?;
    let address = group.holders[&controller].address.as_ref().ok_or("it has no address")?;
    let port = group.settings.port(Kind::Kafka, "controller");
    let mut arguments = vec![format!("--bootstrap-controller={}:{port}", address.bracketed())];
    arguments.extend(words.iter().map(ToString::to_string));
    tool.run(group, host, &arguments, access.limit.to_std().saturating_mul(SLOWNESS))
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::sync::{Arc, OnceLock};

    use super::*;
    use crate::driver::Tool;
    use crate::table::testbed::{Testbed, minion};
    use crate::table::{Claim, Duration, Settings};

    /// A tool that fails, and takes so long that the second controller opens its port meanwhile.
    struct SlowTool {
        port: u16,
        second: OnceLock<TcpListener>,
    }

    impl Tool for SlowTool {
        fn run(
            &self,
            _: &Group,
            _: Id,
            _: &[String],
            _: std::time::Duration,
        ) -> Result<String, String> {
            self.second.get_or_init(|| TcpListener::bind(("127.0.0.2", self.port)).unwrap());
            Err("it timed out".to_owned())
        }
    }

    #[test]
    fn a_port_that_opens_while_the_tool_runs_does_not_count_as_closed() {
        let first = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = first.local_addr().unwrap().port();
        let mut bed = Testbed::new(Settings {
            kind: Some(Kind::Kafka),
            ports: format!("controller={port}").parse().unwrap(),
            ..Settings::default()
        });
        let mut addresses = Addresses::new();
        for id in 1..=3 {
            let claim = Claim::new(minion(id)).address(format!("127.0.0.{id}").parse().unwrap());
            bed.run(|draft| draft.assign(&claim)).unwrap();
            addresses.insert(id, bed.group.holders[&id].address.clone());
        }
        let access = Access {
            credentials: Default::default(),
            limit: Duration::seconds(5),
            tool: Some(Arc::new(SlowTool { port, second: OnceLock::new() })),
        };

        let readings = readings(&bed.group, addresses, &access).unwrap();
        assert!(matches!(readings[&2], Err(NoReading::ToolFailed(_))), "{readings:?}");
        assert!(matches!(readings[&3], Err(NoReading::NoAnswer { is_refused: true, .. })));
    }
}
