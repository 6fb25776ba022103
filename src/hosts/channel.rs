//! The two ways in which a request reaches the Salt extension's runner.

use std::cell::Cell;
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{GoOn, QUESTION_INTERVAL};
use crate::child::{self, Failure, Output};

/// A request may apply a state and restart a service. Salt needs this much time besides.
const MARGIN: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub enum Channel {
    /// The runner has started this process. It reads our standard output, and answers on our input.
    Parent,
    /// Each request starts `salt-run` for the master with this configuration directory.
    SaltRun { directory: PathBuf, wait: Duration },
}

impl Channel {
    /// Returns `{"Ok": VALUE}` or `{"Err": MESSAGE}`. A `salt-run` is ended unless we `go_on`.
    pub fn exchange(&self, request: &Value, go_on: GoOn) -> io::Result<Value> {
        let Self::SaltRun { directory, wait } = self else { return ask_parent(request) };
        // As an argument, the request would be open to every user of Salt's API.
        let mut input = tempfile::tempfile()?;
        let version = env!("CARGO_PKG_VERSION");
        write!(
            input,
            "{}",
            json!({"version": version, "wait": wait.as_secs(), "request": request})
        )?;
        input.rewind()?;
        let mut command = child::command("salt-run");
        command.arg("--config-dir").arg(directory).args(["--out=json", "--log-level=error"]);
        command.arg("idalloc.carry_out").stdin(input);
        let mut errors = Vec::new();
        let output = Output::Answer { errors: &mut errors };
        let (started, last_question) = (Instant::now(), Cell::new(Instant::now()));
        let is_overdue = || {
            if last_question.get().elapsed() < QUESTION_INTERVAL {
                return false;
            }
            let is_left = !go_on();
            last_question.set(Instant::now());
            is_left || started.elapsed() >= wait.saturating_mul(2).saturating_add(MARGIN)
        };
        let output = match child::run_until(command, output, &is_overdue) {
            Ok(finished) => finished.output,
            Err(Failure::CannotRun(error)) => return Err(error),
            Err(_) => return Err(io::Error::other("salt-run did not finish")),
        };
        let mut report: Value = serde_json::from_slice(&output).unwrap_or_default();
        report.get_mut("answer").map(Value::take).ok_or_else(|| {
            let said = String::from_utf8_lossy(&[output, errors].concat()).into_owned();
            let cause = report["comment"].as_str().or(said.trim().lines().last());
            let cause = cause.unwrap_or("salt-run says nothing");
            io::Error::other(format!("{cause}; `idalloc doctor` checks the master"))
        })
    }
}

fn ask_parent(request: &Value) -> io::Result<Value> {
    // Threads take turns, so that each gets the answer to its own request.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    writeln!(io::stdout(), "{request}")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(serde_json::from_str(&answer)?)
}
