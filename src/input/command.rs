//! Reading what a command prints.

use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use super::{MAX_BYTES, read};
use crate::error::{Result, error};
use crate::table::Duration;

/// Runs `line`, split into words, without a shell. Its standard error stays ours.
pub fn run_command(line: &str, limit: Duration) -> Result<String> {
    let words = shell_words::split(line).unwrap_or_default();
    let operator =
        words.iter().any(|word| ["|", "&&", "||", ";", ">", "2>&1"].contains(&word.as_str()));
    let Some((program, arguments)) = words.split_first().filter(|_| !operator) else {
        return Err(error!(Invalid, "the command is empty, has an open quote, or needs a shell")
            .with_hint(
                "it runs without a shell; put a pipeline in a script, with `set -o pipefail`",
            ));
    };
    let mut child = Command::new(program)
        .args(arguments)
        // gcloud would otherwise leave out a zone that does not answer, and still exit with 0.
        .env("CLOUDSDK_COMPUTE_ALLOW_PARTIAL_ERROR", "false")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(|error| {
            error!(Invalid, "cannot run it: {error}").with_hint("check its name and the PATH")
        })?;
    let output = collect(&mut child, limit);
    if output.is_err() {
        // It may have ended already, which is just as good.
        let _ = child.kill().and_then(|()| child.wait());
    }
    output
}

fn collect(child: &mut Child, limit: Duration) -> Result<String> {
    let deadline = Instant::now() + limit.to_std();
    let late = || {
        error!(Invalid, "it did not finish within {limit}").with_hint("raise --inventory-timeout")
    };
    let (sender, receiver) = mpsc::channel();
    let stdout = child.stdout.take();
    thread::spawn(move || stdout.map(|stdout| sender.send(read(stdout, 0, MAX_BYTES)).is_ok()));
    let text = receiver.recv_timeout(limit.to_std()).map_err(|_| late())??;
    loop {
        match child.try_wait().map_err(|error| error!(Invalid, "cannot wait for it: {error}"))? {
            Some(status) if status.success() => return Ok(text),
            Some(status) => {
                return Err(error!(
                    Invalid,
                    "it failed ({status}), so its output may be incomplete"
                )
                .with_hint("nothing changed; run it by hand to see why"));
            }
            None if Instant::now() >= deadline => return Err(late()),
            None => thread::sleep(std::time::Duration::from_millis(2)),
        }
    }
}
