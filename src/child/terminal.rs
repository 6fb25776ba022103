//! Lets a program ask for a password, as `sudo` and `ssh` do.
//!
//! Only one process group may use the terminal. The system stops all of any other group that tries,
//! and it sends Ctrl-C only to the group that has the terminal. A program may hide both from us. So
//! an idle process joins its group, and we go by what happens to that one.

use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};
use std::sync::{Mutex, MutexGuard};

use nix::sys::signal::Signal::{SIGCONT, SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

/// Programs that run side by side take turns.
static TURN: Mutex<()> = Mutex::new(());

pub struct Terminal {
    device: File,
    group: Pid,
    idle: Child,
    /// Held while the group has the terminal.
    turn: Option<MutexGuard<'static, ()>>,
}

impl Terminal {
    /// `None` if idalloc has no terminal.
    pub fn for_group(group: Pid) -> Option<Self> {
        let device = File::open("/dev/tty").ok()?;
        let mut cat = super::command("cat");
        cat.process_group(group.as_raw()).stdin(Stdio::piped());
        let idle = cat.stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
        // A program that has asked already now asks again.
        let _ = killpg(group, SIGCONT);
        Some(Self { device, group, idle, turn: None })
    }

    /// Lends the terminal once the group asks for it, and passes Ctrl-C and Ctrl-Z on to idalloc.
    pub fn attend(&mut self) {
        let events = WaitPidFlag::WSTOPPED | WaitPidFlag::WEXITED;
        let only_look = WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        match waitid(Id::Pid(super::pid_of(&self.idle)), events | only_look) {
            Ok(WaitStatus::Stopped(_, SIGTTIN | SIGTTOU)) => self.lend(),
            Ok(WaitStatus::Stopped(_, signal) | WaitStatus::Signaled(_, signal, _)) => {
                self.take_back(Some(signal));
            }
            _ => {}
        }
    }

    fn lend(&mut self) {
        let Ok(turn) = TURN.try_lock() else { return };
        if tcgetpgrp(&self.device) == Ok(getpgrp()) && tcsetpgrp(&self.device, self.group).is_ok() {
            self.turn = Some(turn);
            let _ = killpg(self.group, SIGCONT);
        }
    }

    /// `signal` is what has ended or stopped the idle process.
    fn take_back(&mut self, signal: Option<Signal>) {
        let Some(_turn) = self.turn.take() else { return };
        // idalloc is in the background now, so the system would stop it for this.
        if let Ok(before) = SigSet::from(SIGTTOU).thread_swap_mask(SigmaskHow::SIG_BLOCK) {
            let _ = tcsetpgrp(&self.device, getpgrp());
            let _ = before.thread_set_mask();
        }
        if let Some(typed @ (SIGINT | SIGQUIT | SIGTSTP)) = signal {
            let _ = killpg(getpgrp(), typed);
            // After Ctrl-Z, the program goes on when idalloc does.
            let _ = killpg(self.group, SIGCONT);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // If Ctrl-C has reached it first, it ends of that.
        let _ = self.idle.kill();
        let signal = self.idle.wait().ok().and_then(|status| status.signal());
        self.take_back(signal.and_then(|number| Signal::try_from(number).ok()));
    }
}
