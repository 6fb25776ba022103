//! Running another program. Every child process of idalloc is started here.
//!
//! A program gets a process group of its own. If it takes too long, or if idalloc ends first, that
//! whole group is ended. What a finished program leaves running, such as a server, is left alone.

mod guard;
mod streams;
mod terminal;

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use guard::Guard;
use nix::errno::Errno;
use nix::sys::signal::killpg;
use nix::unistd::Pid;
pub use streams::Output;
use streams::Streams;
use terminal::Terminal;

/// A program that prints more than this is ended.
pub const MAX_OUTPUT_BYTES: usize = 256 << 20;
/// How often a running program is looked at.
const LOOK_INTERVAL: Duration = Duration::from_millis(5);

pub struct Finished {
    pub status: ExitStatus,
    pub output: Vec<u8>,
}

pub enum Failure {
    CannotRun(io::Error),
    TimedOut,
    TooMuchOutput,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::CannotRun(error)
    }
}

/// A command for [`run`]. It has no standard input, unless the caller gives it one.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).process_group(0);
    command
}

pub fn run(command: Command, output: Output, limit: Duration) -> Result<Finished, Failure> {
    let started = Instant::now();
    run_until(command, output, &|| started.elapsed() >= limit)
}

/// The program has timed out once `is_overdue`, which is asked often.
pub fn run_until(
    mut command: Command,
    output: Output,
    is_overdue: &dyn Fn() -> bool,
) -> Result<Finished, Failure> {
    let mut streams = Streams::of(&mut command, output)?;
    let mut guard = Guard::start()?;
    let mut child = command.spawn()?;
    guard.watch(pid_of(&child));
    // The command has our copies of the pipes' other ends.
    drop(command);

    let mut terminal = Terminal::for_group(pid_of(&child));
    match follow(&mut child, &mut streams, &mut terminal, is_overdue) {
        Ok(status) => {
            guard.dismiss();
            Ok(Finished { status, output: streams.finish()? })
        }
        Err(failure) => {
            // This returns once the group has been killed.
            drop(guard);
            // One that we may not end, as under sudo, must not keep us waiting.
            let _ = child.try_wait();
            Err(failure)
        }
    }
}

/// Reads until the program has ended and its output is whole.
fn follow(
    child: &mut Child,
    streams: &mut Streams,
    terminal: &mut Option<Terminal>,
    is_overdue: &dyn Fn() -> bool,
) -> Result<ExitStatus, Failure> {
    let check_limits = |streams: &Streams| {
        if streams.length() > MAX_OUTPUT_BYTES {
            Err(Failure::TooMuchOutput)
        } else if is_overdue() {
            Err(Failure::TimedOut)
        } else {
            Ok(())
        }
    };
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        check_limits(streams)?;
        terminal.iter_mut().for_each(Terminal::attend);
        streams.read(LOOK_INTERVAL)?;
    };
    *terminal = None;
    // What the program itself has printed is in the pipes by now.
    streams.read(Duration::ZERO)?;
    // The rest of an answer may come from a filter that the program has started, however slowly.
    while status.success() && streams.is_answer_open() {
        if streams.read_more_of_answer()? {
            check_limits(streams)?;
        } else if killpg(pid_of(child), None) == Err(Errno::ESRCH) || is_overdue() {
            break;
        }
    }
    Ok(status)
}

/// For a child from [`command`], this is also its process group.
fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}
