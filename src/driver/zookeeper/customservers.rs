//! zookeeper-formula's `customservers` pillar.

use serde::Deserialize;

use super::servers;
use crate::error::{Result, error, excerpt};
use crate::input::{Document, Entries, Json, OptionalText, Text, parse_id};
use crate::observed::Observation;

/// How many maps may lie around the one with `customservers`, such as a minion's and `zookeeper`.
const MAX_NESTING: usize = 4;

#[derive(Deserialize)]
struct Entry {
    hostname: Text,
    zookeeper_myid: OptionalText,
    #[serde(rename = "zookeeper_peerPorts")]
    peer_ports: OptionalText,
}

/// `None` if the document has no `customservers`.
pub fn read(document: &Document) -> Result<Option<Observation>> {
    if document.is_list() {
        return Ok(None);
    }
    let mut found = None;
    search(&document.parse()?, 0, &mut found).map_err(|error| document.locate(error))?;
    Ok(found)
}

/// Salt's answer has one list for each minion. They may disagree, so all are read.
fn search(value: &Json, nesting: usize, found: &mut Option<Observation>) -> Result<()> {
    let Some(Entries::<Option<Json>>(entries)) = value.parse() else { return Ok(()) };
    let entries = entries.iter().filter_map(|(key, value)| Some((key.as_str(), value.as_ref()?)));
    if let Some((_, servers)) = entries.clone().find(|(key, _)| *key == "customservers") {
        return read_servers(servers, found.get_or_insert_default());
    }
    if nesting < MAX_NESTING {
        for (_, inner) in entries {
            search(inner, nesting + 1, found)?;
        }
    }
    Ok(())
}

fn read_servers(list: &Json, found: &mut Observation) -> Result<()> {
    let Some(Entries::<Entry>(entries)) = list.parse() else {
        return Err(error!(Invalid, "`customservers` is not a map of servers")
            .with_hint("give each server one `hostname` and one `zookeeper_myid`"));
    };
    for (name, entry) in entries {
        let host = entry.hostname.trim_matches(['[', ']']);
        let ports = entry.peer_ports.0.as_deref().unwrap_or("2888:3888");
        match parse_id(entry.zookeeper_myid.0.as_deref()) {
            Ok(id) => {
                let server = servers::parse(id, &format!("[{host}]:{ports}")).ok_or_else(|| {
                    error!(Invalid, "the peer ports of {} cannot be read", excerpt(&name))
                        .with_hint("write them like 2888:3888")
                })?;
                found.servers.push(server);
            }
            Err(why) => found.unknown.push((entry.hostname.to_string(), why)),
        }
    }
    Ok(())
}
