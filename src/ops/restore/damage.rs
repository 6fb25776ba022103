//! Makes sure that a local store is damaged before `--replace` moves it aside.
//!
//! Damage can end the process that reads it, so a child process does the reading. The child is this
//! program again, as `idalloc restore DIRECTORY` with [`CHILD_VARIABLE`] set.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process;
use std::time::Duration;

use nix::libc::{SIGABRT, SIGSEGV};
use serde::{Deserialize, Serialize};

use crate::allocator::explain_panic;
use crate::child::{self, Failure, Output};
use crate::error::{Error, ErrorKind, Result, StoreFault, error};
use crate::ledger::{History, check};
use crate::store::local::{Directory, Local, Lock};

/// Holds the child's [`Task`], as JSON.
const CHILD_VARIABLE: &str = "IDALLOC_INTERNAL_DAMAGE_CHECK";

#[derive(Serialize, Deserialize)]
pub struct Task {
    timeout: Duration,
    /// Standard input is the parent's lock. The child needs it to repair after a killed writer.
    has_lock: bool,
}

/// What the child prints. An exit status would not tell damage from other failures of a store.
#[derive(Serialize, Deserialize)]
enum Verdict {
    Intact,
    Damaged,
    Unknown { busy: bool, message: String, hint: Option<String> },
}

/// Fails unless the store is damaged. The answer stays true only while `lock` is held.
pub fn ensure_damaged(directory: &Directory, lock: Option<&Lock>, timeout: Duration) -> Result<()> {
    directory.ensure_accessible()?;
    let path = directory.path().display();
    match ask_child(directory, lock, timeout) {
        Ok(Verdict::Damaged) => Ok(()),
        Ok(Verdict::Intact) => {
            Err(error!(Refused, "the store {path} is intact, and may be newer than the backup")
                .with_hint("to go back all the same, move its directory away yourself"))
        }
        Ok(Verdict::Unknown { busy, message, hint }) => {
            let error = Error::new(if busy { ErrorKind::Busy } else { ErrorKind::Store }, message);
            Err(error.with_hint(hint.unwrap_or_else(|| "run `idalloc check`".to_owned())))
        }
        Err(cause) => Err(error!(Busy, "cannot tell whether the store {path} is damaged: {cause}")
            .with_hint("run `idalloc check`, then try again")),
    }
}

fn ask_child(directory: &Directory, lock: Option<&Lock>, timeout: Duration) -> io::Result<Verdict> {
    let task = serde_json::to_string(&Task { timeout, has_lock: lock.is_some() })?;
    let mut command = child::command(std::env::current_exe()?);
    command.args(["restore", "--"]).arg(directory.path()).env(CHILD_VARIABLE, task);
    if let Some(lock) = lock {
        command.stdin(lock.share()?);
    }
    // A long history takes long to check, and the child bounds its own waiting.
    let checked =
        match child::run(command, Output::Answer { errors: &mut io::sink() }, Duration::MAX) {
            Ok(finished) => finished,
            Err(Failure::CannotRun(error)) => return Err(error),
            Err(_) => return Err(io::Error::other("the check gave no answer")),
        };
    // redb believes a damaged length or pointer, and then runs out of memory or stack.
    if matches!(checked.status.signal(), Some(SIGABRT | SIGSEGV)) {
        return Ok(Verdict::Damaged);
    }
    serde_json::from_slice(&checked.output)
        .map_err(|_| io::Error::other(format!("the check ended with {}", checked.status)))
}

impl Task {
    /// The task of this process, if it is the child.
    pub fn of_this_process() -> Option<Self> {
        serde_json::from_str(&std::env::var(CHILD_VARIABLE).ok()?).ok()
    }

    pub fn run(self, directory: &Path) -> ! {
        std::panic::set_hook(Box::new(|panic| answer(Err(explain_panic(panic.payload())))));
        answer(self.check(Local(Directory::new(directory.to_owned()))))
    }

    fn check(&self, store: Local) -> Result<()> {
        if self.has_lock {
            let lock = Lock::from_standard_input(&store.0)?;
            check(&mut History::new(&store.under(lock), self.timeout)?, None)?;
        } else {
            check(&mut History::new(&store, self.timeout)?, None)?;
        }
        Ok(())
    }
}

fn answer(checked: Result<()>) -> ! {
    let verdict = match checked {
        Ok(()) => Verdict::Intact,
        Err(error) if error.is(StoreFault::Damaged) => Verdict::Damaged,
        Err(error) => Verdict::Unknown {
            busy: error.kind() == ErrorKind::Busy,
            message: error.to_string(),
            hint: error.hint().map(String::from),
        },
    };
    // If this fails, the parent gets no verdict and replaces nothing.
    let _ = writeln!(io::stdout(), "{}", serde_json::json!(verdict));
    process::exit(0)
}
