//! Whether the master runs the Salt extension. Salt only logs an ext_pillar that it cannot find.

use std::time::Duration;

use nix::unistd::geteuid;
use serde_json::Value;

use super::diagnosis::{Diagnosis, RUN_SETUP};
use crate::child::{self, Failure, Output};
use crate::source::salt::Master;
use crate::wiring::{Bundle, Call, awaits_restart};

const SALT_RUN_LIMIT: Duration = Duration::from_secs(60);

pub fn examine(master: &Master) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    if Call::all_in(master).iter().any(Call::is_extension) {
        found.extend(examine_bundle(master));
        found.push(examine_loading(master));
    }
    if awaits_restart(master) {
        found.push(Diagnosis::problem(
            "the master has been running since before its settings for idalloc last changed",
            "run `systemctl restart salt-master`",
        ));
    }
    found
}

fn examine_bundle(master: &Master) -> Option<Diagnosis> {
    let bundle = Bundle::of(master);
    if !bundle.is_loaded_by(master) {
        return None;
    }
    let (first, _) = bundle.outdated().into_iter().next()?;
    let message = format!("{} is missing, or differs from this release's", first.display());
    Some(Diagnosis::problem(message, RUN_SETUP))
}

/// Only Salt's own Python can tell. The runner also runs the binary as the master's user.
fn examine_loading(master: &Master) -> Diagnosis {
    let unknown = |reason: String| {
        Diagnosis::skipped(
            format!("cannot tell whether Salt loads the extension: {reason}"),
            "run this as root, with salt-run on the PATH",
        )
    };
    let mut command = child::command("salt-run");
    command.arg("--config-dir").arg(&master.directory).args(["--out=json", "--log-level=error"]);
    command.arg("idalloc.version");
    let mut errors = Vec::new();
    let output = match child::run(command, Output::Answer { errors: &mut errors }, SALT_RUN_LIMIT) {
        Ok(finished) => finished.output,
        Err(Failure::CannotRun(error)) => return unknown(format!("cannot run salt-run: {error}")),
        Err(_) => return unknown("salt-run gave no answer".to_owned()),
    };
    let answer: Value = serde_json::from_slice(&output).unwrap_or_default();
    let said = String::from_utf8_lossy(&[output, errors].concat()).into_owned();
    // `salt-run` passes over an included file that it cannot read, but the master does not start.
    if let Some((_, fault)) = said.split_once("Error parsing configuration file: ") {
        let fault = Vec::from_iter(fault.lines().take(4).map(str::trim)).join(" ");
        Diagnosis::problem(format!("Salt cannot read {fault}"), "correct that file")
    } else if answer["result"] == true {
        Diagnosis::fine("Salt loads the extension")
    } else if let Some(comment) = answer["comment"].as_str() {
        let message =
            format!("Salt loads the extension, but it fails: {}", comment.replace('\n', "; "));
        Diagnosis::problem(message, "correct that, and restart the master")
    } else if said.contains("'idalloc") {
        let message = "Salt cannot load the extension of this release";
        Diagnosis::problem(message, RUN_SETUP)
    } else {
        // Python names the cause at the end of a traceback, and Salt at the start of an error.
        let mut lines = said.trim().lines();
        let cause = if said.contains("Traceback") { lines.last() } else { lines.next() };
        let message = format!("salt-run fails: {}", cause.unwrap_or("it says nothing").trim());
        if !geteuid().is_root() {
            return unknown(message);
        }
        Diagnosis::problem(message, "`salt-run idalloc.version` shows the whole error")
    }
}
