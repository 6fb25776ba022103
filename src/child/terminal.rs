//! Lets a program ask for a password, as `sudo` and `ssh` do.
//!
//! Only one process group may use the terminal, and the system stops any other that tries. So a
//! program that was stopped gets the terminal until it ends.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Mutex, MutexGuard};

use nix::sys::signal::{SigSet, SigmaskHow, Signal, killpg, raise};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

/// Programs that run side by side take turns.
static TURN: Mutex<()> = Mutex::new(());

pub struct Terminal {
    group: Pid,
    loan: Option<Loan>,
}

struct Loan {
    device: File,
    _turn: MutexGuard<'static, ()>,
}

impl Terminal {
    pub fn for_group(group: Pid) -> Self {
        Self { group, loan: None }
    }

    pub fn lend_if_needed(&mut self) {
        let flags = WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        if !matches!(waitid(Id::Pid(self.group), flags), Ok(WaitStatus::Stopped(..))) {
            return;
        }
        self.loan = self.loan.take().or_else(|| Loan::to(self.group));
        if self.loan.is_some() {
            let _ = killpg(self.group, Signal::SIGCONT);
        }
    }

    /// Ctrl-C reaches only the group that has the terminal, but it is meant for idalloc too.
    pub fn take_back(&mut self, status: ExitStatus) {
        let interrupt = Signal::SIGINT as i32;
        let was_interrupted =
            status.signal() == Some(interrupt) || status.code() == Some(128 + interrupt);
        if self.loan.take().is_some() && was_interrupted {
            let _ = raise(Signal::SIGINT);
        }
    }
}

impl Loan {
    /// `None` unless idalloc has the terminal now.
    fn to(group: Pid) -> Option<Self> {
        let turn = TURN.try_lock().ok()?;
        let device = File::open("/dev/tty").ok()?;
        let is_lent = tcgetpgrp(&device) == Ok(getpgrp()) && tcsetpgrp(&device, group).is_ok();
        is_lent.then(|| Self { device, _turn: turn })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // idalloc is in the background now, so the system would stop it for this.
        if let Ok(before) = SigSet::from(Signal::SIGTTOU).thread_swap_mask(SigmaskHow::SIG_BLOCK) {
            let _ = tcsetpgrp(&self.device, getpgrp());
            let _ = before.thread_set_mask();
        }
    }
}
