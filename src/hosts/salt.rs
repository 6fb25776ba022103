//! Hosts that are reached through the Salt runner which started this process.
//!
//! Each request is a line of JSON on standard output, `{"do": NAME, "with": ARGUMENT}`. The runner
//! answers it with a line on standard input: `{"Ok": VALUE}` or `{"Err": MESSAGE}`. A [`Verb`] takes
//! a kind and minions, and gives a reason for each minion on which it failed. The other end is the
//! extension's `hosts.py`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Disks, Host, Hosts, Verb};
use crate::driver::Tool;
use crate::heal::Abilities;
use crate::table::{Group, Id, Minion};

pub struct SaltRunner;

impl SaltRunner {
    /// Tells the runner of something that was done.
    pub fn tell(&self, report: impl Serialize) {
        // If the runner is gone, the next request to a host fails.
        let _: Result<(), String> = self.ask("tell", report);
    }

    fn ask<T: DeserializeOwned>(&self, name: &str, argument: impl Serialize) -> Result<T, String> {
        let exchange = || -> io::Result<Result<T, String>> {
            writeln!(io::stdout(), "{}", json!({"do": name, "with": argument}))?;
            let mut answer = String::new();
            io::stdin().read_line(&mut answer)?;
            Ok(serde_json::from_str(&answer)?)
        };
        exchange().map_err(|error| format!("no answer from the Salt runner: {error}"))?
    }
}

impl Hosts for SaltRunner {
    fn abilities(&self) -> Abilities {
        Abilities::ALL
    }

    fn carry_out(&self, verb: Verb, group: &Group, hosts: &[Host]) -> BTreeMap<Id, String> {
        let minions = Vec::from_iter(hosts.iter().map(|host| &host.minion));
        let request = json!({"kind": group.settings.kind(), "minions": minions});
        let answer = self.ask::<BTreeMap<Minion, String>>(&verb.to_string(), request);
        let failure = |host: &Host| match &answer {
            Ok(failures) => Some((host.id, failures.get(&host.minion)?.clone())),
            Err(reason) => Some((host.id, reason.clone())),
        };
        hosts.iter().filter_map(failure).collect()
    }

    fn read_disks(&self, _: &Group, _: &[Host]) -> Disks {
        Disks::ShownByHosts
    }
}

impl Tool for SaltRunner {
    fn run(
        &self,
        group: &Group,
        id: Id,
        arguments: &[String],
        limit: Duration,
    ) -> Result<String, String> {
        let minion = &group.holders[&id].minion;
        self.ask(
            "tool",
            json!({"minion": minion, "arguments": arguments, "seconds": limit.as_secs()}),
        )
    }
}
