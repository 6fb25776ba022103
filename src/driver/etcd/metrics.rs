//! A leader's metrics. Only they say which of its peers it still hears, and that proves one dead.

use std::time::Duration;

use super::list::List;
use crate::driver::Access;
use crate::driver::dialer::Dialer;
use crate::error::Result;
use crate::heal::Followers;
use crate::input::Credentials;
use crate::table::{Address, Group, Kind};

#[derive(Clone)]
pub struct MetricsReader {
    /// They are tried in turn.
    dialers: Vec<Dialer>,
    limit: Duration,
}

pub struct Metrics(String);

impl MetricsReader {
    pub fn new(group: &Group, access: &Access) -> Result<Self> {
        let [port, client] = ["metrics", "client"].map(|it| group.settings.port(Kind::Etcd, it));
        let mut dialers = vec![Dialer::new(port, &access.credentials)?];
        // A port of its own is often without TLS, even where clients need it. No secret is sent.
        if port != client && access.credentials.certificates()?.is_some() {
            dialers.push(Dialer::new(port, &Credentials::default())?);
        }
        // A port that hangs must not make the leader look silent.
        Ok(Self { dialers, limit: access.limit.to_std() / 2 })
    }

    pub async fn of_leader(&self, address: &Address) -> Option<Metrics> {
        let read = async {
            for dialer in &self.dialers {
                let text = dialer.send("GET /metrics HTTP/1.0\r\n\r\n", address).await;
                if let Some(text) = text.ok().filter(|it| it.contains("etcd_server_is_leader 1")) {
                    return Some(Metrics(text));
                }
            }
            None
        };
        tokio::time::timeout(self.limit, read).await.ok().flatten()
    }
}

impl Metrics {
    pub fn followers(&self, list: &List) -> Followers {
        let is_heard = |id: &u64| {
            let sample = format!("Remote=\"{id:x}\"}} 1");
            let mut lines = self.0.lines();
            lines.any(|it| it.starts_with("etcd_network_active_peers{") && it.ends_with(&sample))
        };
        let voters = list.members.values().filter(|it| !it.is_learner).map(|it| it.id);
        Followers { voting: voters.filter(is_heard).count() as u64, strays: 0 }
    }
}
