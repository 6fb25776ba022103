//! One server's answers to `conf` and `mntr`.
//!
//! Both are needed. Only `conf` has the running ID and list, and only the leader's `mntr` shows
//! a second server with the same ID. `srvr` says `follower` for strays and duplicates alike.

use super::Answer;
use crate::error::excerpt;
use crate::observed::Server;
use crate::table::Id;

#[derive(Clone, Debug)]
pub struct Reading {
    pub id: Option<Id>,
    /// `leader`, `follower`, `observer` or `standalone`.
    pub mode: String,
    pub servers: Vec<Server>,
    /// Of the member list. It is `0` unless reconfig is in use.
    pub version: String,
    /// Whether it has caught up with its leader.
    pub in_sync: bool,
    /// On a leader: its synced followers that vote, and those that do not.
    pub followers: Option<(u64, u64)>,
}

impl Reading {
    pub fn parse(conf: &str, mntr: &str) -> Answer {
        let said = |phrase| conf.contains(phrase) || mntr.contains(phrase);
        if said("not in the whitelist") {
            return Err(
                "it may not answer; add 4lw.commands.whitelist=srvr,mntr,conf to its zoo.cfg"
                    .to_owned(),
            );
        }
        if said("not currently serving") {
            return Err(
                "it runs without a quorum; bring back a majority of the voters in its list"
                    .to_owned(),
            );
        }
        let setting =
            |key: &str| conf.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
        let metric =
            |key: &str| mntr.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('\t'));
        let count = |key| metric(key)?.trim().parse::<u64>().ok();
        let (Some(id), Some(mode), Ok(servers)) =
            (setting("serverId"), metric("zk_server_state"), Server::parse_all(conf))
        else {
            return Err(format!(
                "{} is not what ZooKeeper answers; check the client port",
                excerpt(conf)
            ));
        };
        let strays = count("zk_synced_non_voting_followers").unwrap_or(0);
        Ok(Self {
            id: id.trim().parse().ok(),
            mode: mode.trim().to_owned(),
            servers,
            version: setting("version").unwrap_or("0").trim().to_owned(),
            in_sync: metric("zk_peer_state")
                .is_none_or(|state| state.trim().ends_with("broadcast")),
            followers: count("zk_synced_followers").map(|all| (all.saturating_sub(strays), strays)),
        })
    }

    pub fn voters(&self) -> impl Iterator<Item = &Server> {
        self.servers.iter().filter(|server| !server.observer)
    }
}
