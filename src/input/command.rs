//! Reading what a command prints.

use std::io;

use super::text::{MAX_BYTES, read, too_large};
use crate::child::{self, Failure, Finished, Output};
use crate::error::{Result, error};
use crate::table::Duration;

const SHELL_OPERATORS: [&str; 6] = ["|", "&&", "||", ";", ">", "2>&1"];

/// The words of a command that is to run without a shell. There is at least one.
pub fn split_command(line: &str) -> Result<Vec<String>> {
    let words = shell_words::split(line).unwrap_or_default();
    if words.is_empty() || words.iter().any(|word| SHELL_OPERATORS.contains(&word.as_str())) {
        return Err(error!(Invalid, "the command is empty, has an open quote, or needs a shell")
            .with_hint(
                "it runs without a shell; put a pipeline in a script, with `set -o pipefail`",
            ));
    }
    Ok(words)
}

/// Runs `line` without a shell. What it prints on standard error is passed on.
pub fn run_command(line: &str, limit: Duration) -> Result<String> {
    let words = split_command(line)?;
    let mut command = child::command(&words[0]);
    // gcloud would otherwise leave out a zone that does not answer, and still exit with 0.
    command.args(&words[1..]).env("CLOUDSDK_COMPUTE_ALLOW_PARTIAL_ERROR", "false");
    match child::run(command, Output::Answer { errors: &mut io::stderr() }, limit.to_std()) {
        Ok(Finished { status, mut output }) if status.success() => {
            output.shrink_to_fit();
            read(output.as_slice(), output.len() as u64, MAX_BYTES)
        }
        Ok(Finished { status, .. }) => {
            Err(error!(Invalid, "it failed ({status}), so its output may be incomplete")
                .with_hint("nothing changed; run it by hand to see why"))
        }
        Err(Failure::CannotRun(error)) => {
            Err(error!(Invalid, "cannot run it: {error}").with_hint("check its name and the PATH"))
        }
        Err(Failure::TimedOut) => Err(error!(Invalid, "it did not finish within {limit}")
            .with_hint("raise --inventory-timeout")),
        Err(Failure::TooMuchOutput) => Err(too_large(child::MAX_OUTPUT_BYTES as u64)),
    }
}
