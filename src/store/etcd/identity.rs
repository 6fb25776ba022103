//! Tells the cluster that a table belongs to from one that was restored from its snapshot.
//!
//! A copy has every key of the original, so the keys alone cannot tell them apart. But it has
//! another cluster ID, unless its peer URLs and token are the same, and its Raft log always starts
//! again. So every commit notes both in a key beside the table, the binding.

use serde::{Deserialize, Serialize};
use tonic::Status;

use super::Url;
use super::connection::Connection;
use super::proto::{Empty, RequestOp, STATUS, StatusResponse};
use crate::error::{Error, Result, error};
use crate::store::Key;

/// Later releases may add fields.
#[derive(Serialize, Deserialize)]
struct Binding {
    /// In hex, as `etcdctl` prints it.
    cluster_id: String,
    /// The cluster's log is at least this long.
    raft_index: u64,
}

/// What one member said about its cluster, at one moment.
#[derive(Clone)]
pub struct Identity {
    pub member: String,
    cluster_id: u64,
    revision: i64,
    /// `None` if this login may not ask for it.
    raft_index: Option<u64>,
    /// `None` if there is no table, or if only idalloc 0.1.0 has written to it.
    binding: Option<Vec<u8>>,
}

impl Identity {
    pub async fn ask(connection: &mut Connection, member: &str, url: &Url) -> Result<Self, Status> {
        let mut found = connection.get(url.binding_key()).await?;
        let header = found.header.unwrap_or_default();
        // That read went through the quorum, so the member that served it has caught up. Behind a
        // proxy another one may answer now, and its log may be shorter.
        let status = connection.unary::<_, StatusResponse>(STATUS, Empty {}).await.ok();
        let status = status.filter(|status| {
            status.header.as_ref().is_some_and(|own| own.member_id == header.member_id)
        });
        let mut identity = Self {
            member: member.to_owned(),
            cluster_id: header.cluster_id,
            revision: header.revision,
            raft_index: status.map(|status| status.raft_index),
            binding: found.kvs.pop().map(|found| found.value),
        };
        // A binding that was left behind by a deleted table must not stop `init` or `restore`.
        if identity.evidence_of_copy().is_some()
            && connection.get(url.key(&Key::Head)).await?.kvs.is_empty()
        {
            identity.binding = None;
        }
        Ok(identity)
    }

    pub fn is_bound(&self) -> bool {
        self.binding.is_some()
    }

    /// The write that binds the table to this cluster. It is itself one more entry in the log.
    pub fn bind(&self, url: &Url) -> RequestOp {
        let binding = Binding {
            cluster_id: format!("{:x}", self.cluster_id),
            raft_index: self.raft_index.map_or(0, |index| index.saturating_add(1)),
        };
        RequestOp::put(url.binding_key(), serde_json::json!(binding).to_string().into_bytes())
    }

    /// Every revision takes an entry in the log, so only a restored cluster has more revisions.
    pub fn was_ever_restored(&self) -> bool {
        self.raft_index.is_some_and(|index| i128::from(index) < i128::from(self.revision))
    }

    pub fn ensure_not_a_copy(&self, url: &Url) -> Result<()> {
        let Some(sign) = self.evidence_of_copy() else { return Ok(()) };
        let (member, prefix) = (&self.member, &url.prefix);
        Err(error!(
            Store,
            "the table /{prefix} at {member} is a copy, as from an etcd snapshot, and may lack IDs that are in use: {sign}"
        )
        .with_hint(RESTORED_HINT))
    }

    fn evidence_of_copy(&self) -> Option<String> {
        let Ok(binding) = serde_json::from_slice::<Binding>(self.binding.as_ref()?) else {
            return Some("its key @cluster cannot be read".to_owned());
        };
        let (bound_to, here) = (binding.cluster_id, format!("{:x}", self.cluster_id));
        if bound_to != here {
            return Some(format!("it belongs to cluster {bound_to}, and this is cluster {here}"));
        }
        match self.raft_index {
            Some(index) if index < binding.raft_index => Some(format!(
                "it was last changed at Raft index {}, and this cluster has only reached {index}",
                binding.raft_index
            )),
            _ => None,
        }
    }

    /// Within one cluster, no member's answer is ever behind an answer that came before it.
    pub fn ensure_same_cluster(&self, earlier: &Self) -> Result<()> {
        let log_is_shorter =
            matches!((self.raft_index, earlier.raft_index), (Some(now), Some(then)) if now < then);
        let sign = if self.cluster_id != earlier.cluster_id {
            format!("their cluster IDs are {:x} and {:x}", earlier.cluster_id, self.cluster_id)
        } else if self.revision < earlier.revision || log_is_shorter {
            "they have the same cluster ID but different histories".to_owned()
        } else {
            return Ok(());
        };
        Err(two_clusters(earlier, self, &sign))
    }

    pub fn has_revision_of(&self, other: &Self) -> bool {
        self.revision == other.revision
    }
}

pub const RESTORED_HINT: &str = "if the original cluster is still in use, name only its members in the store's URL; if this one replaces it for good, name only this one's and run `idalloc init --accept-restored`";

pub fn two_clusters(one: &Identity, other: &Identity, sign: &str) -> Error {
    let (one, other) = (&one.member, &other.member);
    error!(
        Store,
        "{one} and {other} are members of two etcd clusters, so a failover could hand an ID out twice: {sign}"
    )
    .with_hint("name the members of only one cluster in the store's URL, on every master")
}
