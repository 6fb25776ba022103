//! A minion's pillar. Services restart when it changes, so it holds no times and no marks.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::members::{Members, Scope, stable_name};
use crate::table::{Address, Group, GroupName, Id, Kind, Minion, Revision, Role};

#[derive(Serialize)]
pub struct Pillar<'a> {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    idalloc: BTreeMap<&'a GroupName, Membership<'a>>,
    /// The groups in which the minion is due an ID and has none, each with the reason.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub idalloc_unavailable: BTreeMap<GroupName, String>,
}

#[derive(Serialize)]
struct Membership<'a> {
    id: Id,
    generation: Revision,
    members: Vec<Member<'a>>,
    #[serde(flatten)]
    quorum: Option<Quorum>,
    /// Ready-made values, under the name of the kind.
    #[serde(flatten)]
    values: BTreeMap<String, Value>,
}

#[derive(Serialize)]
struct Member<'a> {
    id: Id,
    minion: &'a Minion,
    address: &'a Option<Address>,
}

#[derive(Serialize)]
struct Quorum {
    ready: bool,
    role: Role,
    founder: bool,
}

impl<'a> Pillar<'a> {
    pub fn new(groups: &'a [Group], minion: &Minion) -> Self {
        let membership = |group: &'a Group| Some((&group.name, Membership::new(group, minion)?));
        let idalloc = groups.iter().filter_map(membership).collect();
        Self { idalloc, idalloc_unavailable: BTreeMap::new() }
    }
}

impl<'a> Membership<'a> {
    fn new(group: &'a Group, minion: &Minion) -> Option<Self> {
        let (id, holder) = group.find(minion)?;
        let (kind, is_quorum) = (group.settings.kind(), group.settings.voters.is_some());
        let list = (is_quorum || kind != Kind::Plain)
            .then(|| Members::of(group, Scope::SeenBy(id)).ok())
            .flatten();
        let quorum = is_quorum.then(|| Quorum {
            ready: list.is_some(),
            role: group.role(id),
            founder: group.roster.as_ref().is_some_and(|roster| roster.founders.contains(&id)),
        });
        let values = list.and_then(|list| ready_made(group, id, &list));
        let member = |(&id, holder): (&Id, &'a crate::table::Holder)| Member {
            id,
            minion: &holder.minion,
            address: &holder.address,
        };
        Some(Self {
            id,
            generation: holder.generation,
            members: group.holders.iter().map(member).collect(),
            quorum,
            values: values.map(|values| (kind.to_string(), values)).into_iter().collect(),
        })
    }
}

fn ready_made(group: &Group, id: Id, list: &Members) -> Option<Value> {
    Some(match group.settings.kind() {
        Kind::Plain => return None,
        // Without a roster a list of peers grows as hosts arrive: first it starts a standalone
        // server, and later it changes several voters at once.
        _ if group.roster.is_none() => json!({"connect": list.connect()}),
        Kind::Zookeeper => json!({"servers": list.zookeeper_servers(), "connect": list.connect()}),
        Kind::Kafka => json!({"quorum_voters": list.kafka_voters(), "connect": list.connect()}),
        Kind::ClickhouseKeeper => {
            json!({"servers": list.keeper_servers(), "connect": list.connect()})
        }
        Kind::Etcd => json!({
            "name": stable_name(group, id),
            "initial_cluster": list.etcd_initial_cluster("http"),
            "connect": list.connect(),
        }),
    })
}
