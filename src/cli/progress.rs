//! A sign of life on a terminal, for work that takes more than a second.
//!
//! indicatif would link libm, whose loading is a twentieth of every `pillar` call.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::ledger::History;

const CLEAR_LINE: &str = "\r\x1b[K";

/// Vanishes when it is dropped.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub fn timer(label: &'static str) -> Self {
        Self::start(move |seconds| format!("{label}: {seconds}s"))
    }

    /// Follows the reading of `history`.
    pub fn following(history: &mut History, label: &'static str) -> Self {
        let (read, total) = (Arc::new(AtomicU64::new(0)), history.tip.revision);
        let shown = Arc::clone(&read);
        history.progress = Box::new(move |revision| read.store(revision, Ordering::Relaxed));
        Self::start(move |_| format!("{label}: {} of {total}", shown.load(Ordering::Relaxed)))
    }

    fn start(line: impl Fn(u64) -> String + Send + 'static) -> Self {
        if !io::stderr().is_terminal() {
            return Self(None);
        }
        let (running, ended) = mpsc::channel();
        let draw = move || {
            let mut seconds = 0;
            while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                seconds += 1;
                let _ = write!(io::stderr(), "{CLEAR_LINE}{}", line(seconds));
            }
            if seconds > 0 {
                let _ = write!(io::stderr(), "{CLEAR_LINE}");
            }
        };
        Self(thread::Builder::new().spawn(draw).ok().map(|drawer| (running, drawer)))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((running, drawer)) = self.0.take() {
            drop(running);
            let _ = drawer.join();
        }
    }
}
