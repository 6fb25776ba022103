//! Ends a program's process group when idalloc asks for that, or is gone.
//!
//! A signal for idalloc does not reach that group, and no handler could pass on a SIGKILL. So a
//! small process waits on a pipe from idalloc, which closes however idalloc ends.

use std::io::{self, Write};
use std::process::{Child, Stdio};

use nix::unistd::Pid;

/// The first line names the group, and a second one dismisses the guard. The group has a second to
/// clean up, and a stopped process needs SIGCONT for that.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r group || exit
read -r dismissal && exit
kill -TERM "-$group" || exit
kill -CONT "-$group"
sleep 1
kill -KILL "-$group"
"#;

/// Dropping it ends the group, unless it was dismissed.
pub struct Guard(Child);

impl Guard {
    pub fn start() -> io::Result<Self> {
        let mut shell = super::command("/bin/sh");
        shell.args(["-c", SCRIPT]).stdin(Stdio::piped());
        Ok(Self(shell.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?))
    }

    pub fn watch(&mut self, group: Pid) {
        self.tell(&format!("{group}\n"));
    }

    /// Leaves the group running.
    pub fn dismiss(mut self) {
        self.tell("\n");
    }

    fn tell(&mut self, line: &str) {
        if let Some(pipe) = &mut self.0.stdin {
            // This fails only if someone has killed the guard, and then nothing can be done.
            let _ = pipe.write_all(line.as_bytes());
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.0.wait();
    }
}
