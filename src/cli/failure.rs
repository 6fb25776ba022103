//! Every way to fail ends here, and becomes text and an exit status.

use std::error::Error as _;
use std::io::{self, Write};
use std::process::{self, ExitCode};

use clap::error::ContextKind;
use serde_json::json;

use super::commands::Command;
use super::output::{Label, tell};
use crate::allocator::explain_panic;
use crate::error::{Error, error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    People,
    /// Salt merges standard error into the JSON and ignores the status. Only `_errors` stops it.
    Salt,
}

impl Audience {
    pub fn of_this_process() -> Self {
        if Command::in_arguments().as_deref() == Some("pillar") { Self::Salt } else { Self::People }
    }
}

/// Prints the error, and returns its exit status.
pub fn report(error: &Error) -> u8 {
    if Audience::of_this_process() == Audience::Salt {
        // If even this fails, there is nowhere left to say so.
        let _ = writeln!(
            io::stdout(),
            "{}",
            json!({"_errors": [format!("idalloc: {}", error.sentence())]})
        );
    } else {
        tell(Label::Error, &error.to_string());
        if let Some(hint) = error.hint() {
            tell(Label::Hint, hint);
        }
    }
    error.kind().exit_status()
}

/// clap also hands `--help` and `--version` over as errors.
pub fn report_usage(usage: &clap::Error) -> ExitCode {
    if let Some(ours) = usage.source().and_then(|source| source.downcast_ref::<Error>()) {
        let argument =
            usage.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
        let name =
            argument.split(' ').next().unwrap_or_default().trim_matches(['<', '>', '[', ']']);
        return report(&ours.clone().at(name)).into();
    }
    if usage.use_stderr() && Audience::of_this_process() == Audience::Salt {
        let text = usage.to_string();
        let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        let cause = cause.split_whitespace().collect::<Vec<_>>().join(" ");
        return report(&error!(Invalid, "{cause}").with_hint("see `idalloc pillar --help`")).into();
    }
    let _ = usage.print();
    if usage.use_stderr() { 2.into() } else { ExitCode::SUCCESS }
}

/// Turns a panic into an ordinary failure. redb panics on some damage, and unwinding through it
/// can abort, so the hook ends the process. For the store that is no worse than a kill.
pub fn report_crashes() {
    std::panic::set_hook(Box::new(|panic| {
        process::exit(report(&explain_panic(panic.payload())).into());
    }));
}
