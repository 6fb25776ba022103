//! Whether the store's etcd tells our login the length of its log, which shows a restored copy.

use super::diagnosis::Diagnosis;
use crate::config::{Config, Location};
use crate::error::listed;

pub fn examine(location: &Location, config: &Config) -> Option<Diagnosis> {
    let Location::Etcd(url) = location else { return None };
    // Whatever fails here has failed before, when the store was read.
    let members = listed(config.open_etcd(url).ok()?.members_that_deny_status().ok()?);
    let message = format!(
        "etcd at {members} tells only root its status, so this login cannot notice a restored \
         copy that has the same cluster ID"
    );
    let hint = "upgrade etcd, since 3.6.0 to 3.6.11 do this; or give the login the `root` role";
    (!members.is_empty()).then(|| Diagnosis::problem(message, hint))
}
