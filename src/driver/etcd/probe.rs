//! Asking etcd's members how they are.
//!
//! Each tells its status, and a voter also its list. Only the leader's metrics say which of its
//! peers it still hears, and that proves a voter dead.

use std::collections::BTreeMap;
use std::io;

use tokio::net::TcpStream;
use tonic::{Code, Status};

use super::api::{self, Connector};
use super::list::List;
use crate::driver::Access;
use crate::driver::asking::{Addresses, Answers, ask_all};
use crate::driver::dialer::Dialer;
use crate::error::Result;
use crate::heal::{Followers, ListSource, Mode, NoReading, Reading, Readings};
use crate::store::etcd::proto::{Member, StatusResponse};
use crate::table::{Address, Group, Id};

/// How many entries a member may be behind its leader. The two are not asked at one instant.
const MAX_LAG: u64 = 1000;

pub struct Answer {
    pub member_id: u64,
    cluster_id: u64,
    status: StatusResponse,
    /// Empty for a learner.
    members: Vec<Member>,
    /// Empty unless it leads.
    metrics: String,
}

impl Answer {
    fn leads(&self) -> bool {
        self.status.leader == self.member_id
    }
}

pub fn readings(group: &Group, addresses: Addresses, access: &Access) -> Result<Readings> {
    let answers = ask(group, addresses, access)?;
    let read = |(&id, answer): (&Id, &Result<Answer, NoReading>)| {
        (id, answer.as_ref().map_err(Clone::clone).and_then(|own| reading(group, own, &answers)))
    };
    Ok(answers.iter().map(read).collect())
}

pub fn ask(group: &Group, addresses: Addresses, access: &Access) -> Result<Answers<Answer>> {
    let connector = Connector::new(group, access)?;
    let dialer = Dialer::new(connector.port, &access.credentials)?;
    ask_all(("etcd", connector.port), addresses, access.limit, |address| {
        let (connector, dialer) = (connector.clone(), dialer.clone());
        async move {
            // Only this tells a closed port, on a host that is up, from any other failure.
            TcpStream::connect((address.as_str(), connector.port)).await?;
            match ask_one(&connector, &dialer, &address).await {
                Ok(answer) if answer.status.leader == 0 => Ok(Err(NoReading::NoQuorum)),
                Ok(answer) => Ok(Ok(answer)),
                Err(status) if status.message().contains("no leader") => {
                    Ok(Err(NoReading::NoQuorum))
                }
                Err(status) if is_about_login(&status) => Ok(Err(NoReading::NotAllowed {
                    remedy:
                        "check user and password_file under `servers` in the configuration file"
                            .to_owned(),
                })),
                Err(status) => Err(io::Error::other(status.message().to_owned())),
            }
        }
    })
}

pub fn is_about_login(status: &Status) -> bool {
    matches!(status.code(), Code::PermissionDenied | Code::Unauthenticated)
        || ["authentication failed", "user name is empty", "permission denied"]
            .iter()
            .any(|words| status.message().contains(words))
}

async fn ask_one(
    connector: &Connector,
    dialer: &Dialer,
    address: &Address,
) -> Result<Answer, Status> {
    let mut connection = connector.connect(address).await?;
    let status = api::status(&mut connection).await?;
    let header = status.header.clone().unwrap_or_default();
    let (member_id, cluster_id) = (header.member_id, header.cluster_id);
    let mut answer =
        Answer { member_id, cluster_id, status, members: Vec::new(), metrics: String::new() };
    if !answer.status.is_learner {
        answer.members = api::members(&mut connection).await?;
    }
    if answer.leads() {
        let metrics = dialer.send("GET /metrics HTTP/1.0\r\n\r\n", address).await;
        answer.metrics = metrics.unwrap_or_default();
    }
    Ok(answer)
}

/// The list of the cluster that `own` is in: its leader's, or else any voter's.
pub fn list_of(group: &Group, own: &Answer, answers: &Answers<Answer>) -> Option<List> {
    let mates = mates(own, answers);
    let voters = mates.values().filter(|mate| !mate.members.is_empty());
    let source = voters.max_by_key(|mate| (mate.leads(), mate.status.applied_index))?;
    // A machine may have got the address of a dead holder, and then answers for both.
    let mut found = BTreeMap::new();
    for (&id, mate) in &mates {
        if !group.holders.get(&id).is_some_and(|holder| holder.is_marked()) {
            found.entry(mate.member_id).or_insert(id);
        }
    }
    Some(List::new(group, &source.members, &found))
}

fn mates<'a>(own: &Answer, answers: &'a Answers<Answer>) -> BTreeMap<Id, &'a Answer> {
    let answers = answers.iter().filter_map(|(&id, answer)| Some((id, answer.as_ref().ok()?)));
    answers.filter(|(_, answer)| answer.cluster_id == own.cluster_id).collect()
}

fn reading(group: &Group, own: &Answer, answers: &Answers<Answer>) -> Result<Reading, NoReading> {
    let voters_with =
        |answer| mates(answer, answers).keys().filter(|&&id| group.is_voter(id)).count();
    if answers.values().flatten().any(|other| voters_with(other) > voters_with(own)) {
        return Err(NoReading::OtherEnsemble);
    }
    let list = list_of(group, own, answers).ok_or(NoReading::NoQuorum)?;
    let id = list.id_of(own.member_id).ok_or(NoReading::NoQuorum)?;
    let newest = mates(own, answers).into_values().map(|mate| mate.status.raft_index).max();
    let mode = if own.status.is_learner { Mode::Observer } else { Mode::Follower };
    Ok(Reading {
        id: Some(id),
        mode: if own.leads() { Mode::Leader } else { mode },
        servers: list.servers(),
        list_source: ListSource::Servers { setting: "etcd", version: list.version() },
        in_sync: newest.unwrap_or(0).saturating_sub(own.status.applied_index) <= MAX_LAG,
        placeholders: Default::default(),
        has_weighted_quorum: false,
        alarms: Vec::new(),
        has_diverged: false,
        serving_for: None,
        followers: followers(own, &list).ok_or("let it serve /metrics on its client port"),
    })
}

fn followers(leader: &Answer, list: &List) -> Option<Followers> {
    let is_heard = |member: &&Member| {
        let sample = format!("Remote=\"{:x}\"}} 1", member.id);
        let mut lines = leader.metrics.lines();
        lines.any(|line| line.starts_with("etcd_network_active_peers{") && line.ends_with(&sample))
    };
    let voting = list.0.values().filter(|member| !member.is_learner).filter(is_heard).count();
    let has_metrics = leader.metrics.contains("etcd_server_is_leader 1");
    has_metrics.then_some(Followers { voting: voting as u64, strays: 0 })
}
