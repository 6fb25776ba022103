//! Hosts that are reached through the Salt runner which started this process.
//!
//! Each request is a line of JSON on standard output, `{"do": NAME, "with": ARGUMENT}`. The runner
//! answers it with a line on standard input: `{"Ok": VALUE}` or `{"Err": MESSAGE}`. The other end
//! is the extension's `rollout.py`.

use std::io::{self, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{HostResult, Hosts};
use crate::table::Minion;

pub struct SaltRunner;

impl SaltRunner {
    /// Adds a line to the runner's report, and to the master's log.
    pub fn tell(&self, message: &str) {
        // If the runner is gone, the next request to a host ends the run.
        let _: HostResult = self.ask("tell", message);
    }

    fn ask<T: DeserializeOwned>(&self, name: &str, argument: impl Serialize) -> HostResult<T> {
        let exchange = || -> io::Result<HostResult<T>> {
            writeln!(io::stdout(), "{}", json!({"do": name, "with": argument}))?;
            let mut answer = String::new();
            io::stdin().read_line(&mut answer)?;
            Ok(serde_json::from_str(&answer)?)
        };
        exchange().map_err(|error| format!("no answer from the Salt runner: {error}"))?
    }
}

impl Hosts for SaltRunner {
    fn name(&self) -> &'static str {
        "Salt"
    }

    fn answering(&self, minions: &[&Minion]) -> HostResult<Vec<Minion>> {
        self.ask("answering", minions)
    }

    fn rehearse(&self, minions: &[&Minion]) -> HostResult {
        self.ask("rehearse", minions)
    }

    fn configure(&self, minion: &Minion) -> HostResult {
        self.ask("configure", minion)
    }

    fn is_running(&self, minion: &Minion) -> HostResult<bool> {
        self.ask("is_running", minion)
    }

    fn start(&self, minion: &Minion) -> HostResult {
        self.ask("start", minion)
    }

    fn restart(&self, minion: &Minion) -> HostResult {
        self.ask("restart", minion)
    }

    fn stop(&self, minion: &Minion) -> HostResult {
        self.ask("stop", minion)
    }
}
