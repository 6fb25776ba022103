//! ZooKeeper's server lines: in `zoo.cfg`, its dynamic file, `zkCli config` and `conf`.

use crate::error::{Result, error, excerpt};
use crate::input::significant_lines;
use crate::table::Id;

/// `server.N=HOST:QUORUM:ELECTION[|HOST:QUORUM:ELECTION...][:ROLE][;CLIENT]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Server {
    pub id: Id,
    /// At least one, without brackets.
    pub hosts: Vec<String>,
    /// `QUORUM:ELECTION` of the first host.
    pub ports: String,
    pub observer: bool,
}

impl Server {
    /// Reads the server lines of `text`, and passes over all others.
    pub fn parse_all(text: &str) -> Result<Vec<Self>> {
        let lines = || significant_lines(text).filter(|(_, line)| line.starts_with("server."));
        // In other formats, such a line starts with a minion that is called `server`.
        if !lines().any(|(_, line)| line.contains('=') || Self::parse_line(line).is_some()) {
            return Ok(Vec::new());
        }
        let parse = |(number, line)| {
            Self::parse_line(line).ok_or_else(|| {
                error!(Invalid, "line {number}: {} is not a server line", excerpt(line))
                    .with_hint("it should read server.N=HOST:QUORUM:ELECTION")
            })
        };
        lines().map(parse).collect()
    }

    /// In Java's properties, a colon or a space does as well as `=`.
    fn parse_line(line: &str) -> Option<Self> {
        let (id, rest) = line.strip_prefix("server.")?.split_once(['=', ':', ' ', '\t'])?;
        Self::parse(id.parse().ok()?, rest.trim_start().trim_start_matches(['=', ':']))
    }

    pub fn parse(id: Id, value: &str) -> Option<Self> {
        let peers = value.split(';').next()?.trim();
        let mut server = Self { id, hosts: Vec::new(), ports: String::new(), observer: false };
        for peer in peers.split('|') {
            let (host, rest) = match peer.strip_prefix('[') {
                Some(bracketed) => bracketed.split_once("]:")?,
                None => peer.split_once(':')?,
            };
            let fields: Vec<_> = rest.split(':').collect();
            let ([quorum, election], role) = fields.split_first_chunk()?;
            let ports =
                format!("{}:{}", quorum.parse::<u16>().ok()?, election.parse::<u16>().ok()?);
            server.observer |= match role.concat().to_lowercase().as_str() {
                "" | "participant" => false,
                "observer" => true,
                _ => return None,
            };
            if server.hosts.is_empty() {
                server.ports = ports;
            }
            server.hosts.push(host.to_owned());
        }
        Some(server)
    }
}
