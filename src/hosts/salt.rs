//! Hosts that are reached through the Salt runner which started this process.
//!
//! Each request is a line of JSON on standard output, `{"do": NAME, "with": ARGUMENT}`. The runner
//! answers it with a line on standard input: `{"Ok": VALUE}` or `{"Err": MESSAGE}`. The other end
//! is the extension's `hosts.py`.
//!
//! A [`Verb`] takes a kind and minions, and gives a reason for each minion on which it failed. If it
//! needs more than a second, it gives null. Then `wait` waits for another second and answers in the
//! same way, or `leave` stops waiting. `tool` and `run` may be asked in between.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Disks, GoOn, Host, Hosts, Results, Verb};
use crate::driver::{Tool, ToolFailure};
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

    fn carry_out(&self, verb: Verb, group: &Group, hosts: &[Host], go_on: GoOn) -> Results<()> {
        let minions = Vec::from_iter(hosts.iter().map(|host| &host.minion));
        let request = json!({"kind": group.settings.kind(), "minions": minions});
        let mut progress = self.ask::<Option<BTreeMap<Minion, String>>>(&verb.to_string(), request);
        let answer = loop {
            match progress.transpose() {
                Some(answer) => break answer,
                None if go_on() => progress = self.ask("wait", ()),
                None => {
                    let _: Result<(), String> = self.ask("leave", ());
                    return Results::new();
                }
            }
        };
        let result = |host: &Host| match &answer {
            Ok(failures) => failures.get(&host.minion).cloned().map_or(Ok(()), Err),
            Err(reason) => Err(reason.clone()),
        };
        hosts.iter().map(|host| (host.id, result(host))).collect()
    }

    fn read_disks(&self, _: &Group, _: &[Host], _: GoOn) -> Disks {
        Disks::ShownByHosts
    }
}

impl Tool for SaltRunner {
    fn command(&self, _: &Group, _: Id) -> Result<Vec<String>, String> {
        self.ask("tool", ())
    }

    fn run(
        &self,
        group: &Group,
        host: Id,
        command: &[String],
        limit: Duration,
    ) -> Result<String, ToolFailure> {
        let minion = &group.holders[&host].minion;
        let request = json!({"minion": minion, "command": command, "seconds": limit.as_secs()});
        let output: Option<String> = self.ask("run", request).map_err(ToolFailure::Failed)?;
        output.ok_or(ToolFailure::TimedOut)
    }
}
