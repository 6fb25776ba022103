//! Changing the list of an ensemble that has `reconfigEnabled`.
//!
//! The whole list is sent, with every other line as it was. Sending only the difference would
//! need a client port in the line, and ZooKeeper would then take that port out of zoo.cfg.

use std::collections::{BTreeMap, BTreeSet};

use zookeeper_client::{EnsembleUpdate, Error};

use super::connection::Connector;
use super::probe::version_of;
use crate::driver::{Access, split_host};
use crate::error::Result;
use crate::heal::{ListEdit, ListFailure, NewList};
use crate::runtime::Runtime;
use crate::table::{Address, Group, Id, Kind, Role};

/// The code of ZooKeeper's `NewConfigNoQuorum`, which the client library has no name for.
const NO_QUORUM: i32 = -13;

pub fn send(group: &Group, list: &NewList, access: &Access) -> Result<Result<(), ListFailure>> {
    let (connector, login) = (Connector::new(group, access)?, access.credentials.login()?);
    let exchange = async {
        let address = group.holders[&list.through].address.as_ref().ok_or(Error::NoHosts)?;
        let client = connector.session(address, login.as_ref()).await?;
        let (old, _) = client.get_config().await?;
        let old = String::from_utf8_lossy(&old);
        let lines = edited(&old, list.edit, &list.moved, group)
            .filter(|_| version_of(&old) == Some(list.version));
        let lines = lines.ok_or(Error::BadVersion)?;
        let update = EnsembleUpdate::New { ensemble: lines.iter().map(String::as_str) };
        client.update_ensemble(update, Some(list.version.cast_signed())).await.map(drop)
    };
    let result = Runtime::new()?.within(2 * access.limit.to_std(), exchange);
    Ok(result.unwrap_or(Err(Error::Timeout)).map_err(|error| explain(&error, group)))
}

/// Asks to write the list with a version that it never has. ZooKeeper checks the right first.
pub fn check_login(group: &Group, address: &Address, access: &Access) -> Result<Option<String>> {
    let (connector, login) = (Connector::new(group, access)?, access.credentials.login()?);
    let exchange = async {
        let client = connector.session(address, login.as_ref()).await?;
        client.set_data("/zookeeper/config", &[], Some(i32::MAX)).await
    };
    Ok(match Runtime::new()?.within(access.limit.to_std(), exchange) {
        Some(Err(error @ (Error::NoAuth | Error::AuthFailed))) => {
            Some(explain(&error, group).reason)
        }
        _ => None,
    })
}

fn explain(error: &Error, group: &Group) -> ListFailure {
    let (reason, may_pass) = match error {
        // A wrong password of a digest login fails only later, for lack of a right.
        Error::AuthFailed => (
            "it ends every session that has not logged in with SASL, which idalloc cannot do; add \
             `digest` to its enforce.auth.schemes and turn sessionRequireClientSASLAuth off, or \
             use `membership: static`"
                .to_owned(),
            false,
        ),
        Error::NoAuth => (
            format!(
                "it needs a login that may write /zookeeper/config; check user and \
                 password_file under groups.{}.servers in the configuration file",
                group.name
            ),
            false,
        ),
        Error::ReconfigDisabled => ("the leader lacks reconfigEnabled=true".to_owned(), false),
        Error::BadArguments(_) => {
            ("it finds the list invalid; the leader's log says why".to_owned(), false)
        }
        Error::BadVersion => ("its list has changed meanwhile".to_owned(), true),
        Error::UnexpectedErrorCode(NO_QUORUM) => {
            ("no majority of the new list is in sync".to_owned(), true)
        }
        other => (other.to_string(), true),
    };
    ListFailure { reason: format!("ZooKeeper takes no new list: {reason}"), may_pass }
}

/// One line of a running list: `PEERS:ROLE`, and perhaps `;CLIENT`.
#[derive(Clone)]
struct Line {
    peers: String,
    role: String,
    client: Option<String>,
}

/// The server lines of `list` after `edit`; `None` if it does not fit.
fn edited(list: &str, edit: ListEdit, moved: &BTreeSet<Id>, group: &Group) -> Option<Vec<String>> {
    let mut lines = BTreeMap::<Id, Line>::new();
    for line in list.lines().filter_map(|line| line.strip_prefix("server.")) {
        let (id, value) = line.split_once('=')?;
        let (server, client) = value
            .split_once(';')
            .map_or((value, None), |(server, client)| (server, Some(client.to_owned())));
        let (peers, role) = server.rsplit_once(':')?;
        lines.insert(
            id.parse().ok()?,
            Line { peers: peers.to_owned(), role: role.to_owned(), client },
        );
    }
    match edit {
        ListEdit::AddObserver(id) => {
            let model = Line { role: "observer".to_owned(), ..lines.values().next()?.clone() };
            lines.insert(id, model.moved_to(group, id)?);
        }
        ListEdit::Move(_) => {}
        ListEdit::SetRole(id, Role::Voter) => lines.get_mut(&id)?.role = "participant".to_owned(),
        ListEdit::SetRole(id, Role::Observer) => lines.get_mut(&id)?.role = "observer".to_owned(),
        ListEdit::Drop(id) => drop(lines.remove(&id)?),
    }
    let subject = matches!(edit, ListEdit::Move(_)).then(|| edit.member());
    for id in moved.iter().copied().chain(subject) {
        let line = lines.remove(&id)?.moved_to(group, id)?;
        lines.insert(id, line);
    }
    let write = |(id, Line { peers, role, client })| {
        format!(
            "server.{id}={peers}:{role}{}",
            client.map_or(String::new(), |client| format!(";{client}"))
        )
    };
    Some(lines.into_iter().map(write).collect())
}

impl Line {
    /// The same line at the address of the holder of `id`. A wildcard client address stays.
    fn moved_to(self, group: &Group, id: Id) -> Option<Self> {
        let host = group.address_of(id)?.bracketed();
        let ports = group.settings.ports(Kind::Zookeeper).0;
        let is_wildcard =
            |host: &str| host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_unspecified());
        let client = self.client.map(|client| match split_host(&client) {
            Some((old, port)) if !is_wildcard(old) => format!("{host}:{port}"),
            _ => client,
        });
        Some(Self {
            peers: format!("{host}:{}:{}", ports["quorum"], ports["election"]),
            role: self.role,
            client,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::testbed::{Testbed, minion};
    use crate::table::{Claim, Settings};

    #[test]
    fn a_line_keeps_the_style_of_its_list() {
        let mut bed = Testbed::new(Settings::default());
        let claim = Claim::new(minion(4)).id(4).address("2001:db8::4".parse().unwrap());
        bed.run(|draft| draft.assign(&claim)).unwrap();
        for (old, new) in
            [("", ""), (";0.0.0.0:2181", ";0.0.0.0:2181"), (";a:2181", ";[2001:db8::4]:2181")]
        {
            let first = format!("server.1=a:1:2|b:1:2:participant{old}");
            let lines = edited(
                &format!("{first}\nversion=1f"),
                ListEdit::AddObserver(4),
                &[].into(),
                &bed.group,
            );
            assert_eq!(
                lines.unwrap(),
                [first, format!("server.4=[2001:db8::4]:2888:3888:observer{new}")]
            );
        }
        assert_eq!(
            edited("server.1=a:1:2:participant", ListEdit::Drop(4), &[].into(), &bed.group),
            None
        );
        let list = "server.1=a:1:2:observer\nserver.4=b:1:2:participant";
        let lines = edited(list, ListEdit::Drop(1), &[4].into(), &bed.group);
        assert_eq!(lines.unwrap(), ["server.4=[2001:db8::4]:2888:3888:participant"]);
    }
}
