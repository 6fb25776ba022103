//! Hosts that are reached through the Salt extension's runner.
//!
//! Each request is JSON, `{"do": NAME, "with": ARGUMENT}`, and so is its answer: `{"Ok": VALUE}` or
//! `{"Err": MESSAGE}`. The other end is the extension's `hosts.py`.
//!
//! A [`Verb`] takes a kind and minions, and gives a reason for each minion on which it failed. A
//! runner that is our parent gives null if that takes more than a second. Then `wait` waits for
//! another second and answers in the same way, or `leave` stops waiting. `tool` and `run` may be
//! asked in between.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Channel, Disks, GoOn, Host, Hosts, Results, Verb};
use crate::driver::{Tool, ToolFailure};
use crate::heal::Abilities;
use crate::table::{Group, Id, Minion};

#[derive(Clone)]
pub struct SaltRunner(pub Channel);

impl SaltRunner {
    /// Tells the runner of something that was done.
    pub fn tell(&self, report: impl Serialize) {
        // If the runner is gone, the next request to a host fails.
        let _: Result<(), String> = self.ask("tell", report);
    }

    pub fn ask<T: DeserializeOwned>(
        &self,
        name: &str,
        argument: impl Serialize,
    ) -> Result<T, String> {
        self.ask_while(name, argument, &|| true)
    }

    fn ask_while<T: DeserializeOwned>(
        &self,
        name: &str,
        argument: impl Serialize,
        go_on: GoOn,
    ) -> Result<T, String> {
        let exchange = || -> io::Result<Result<T, String>> {
            let request = json!({"do": name, "with": argument});
            Ok(serde_json::from_value(self.0.exchange(&request, go_on)?)?)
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
        let is_left = Cell::new(false);
        let go_on = &|| {
            is_left.set(!go_on());
            !is_left.get()
        };
        let mut progress: Result<Option<BTreeMap<Minion, String>>, _> =
            self.ask_while(&verb.to_string(), request, go_on);
        while progress == Ok(None) && !is_left.get() {
            progress = self.ask(if go_on() { "wait" } else { "leave" }, ());
        }
        let Some(answer) = progress.transpose().filter(|_| !is_left.get()) else {
            return Results::new();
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
