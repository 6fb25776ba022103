//! A sign of life on a terminal, for work that takes more than a second.

use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::ledger::History;

/// Vanishes when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn spinner(label: &'static str) -> Self {
        Self::start(label, "{spinner} {msg} {elapsed}")
    }

    /// A bar that follows the reading of `history`.
    pub fn following(history: &mut History, label: &'static str) -> Self {
        let progress = Self::start(label, "{msg} {wide_bar} {pos}/{len} revisions");
        let bar = progress.0.clone();
        bar.set_length(history.tip.revision);
        history.progress = Box::new(move |revision| bar.set_position(revision));
        progress
    }

    fn start(label: &'static str, template: &str) -> Self {
        let style =
            ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_spinner());
        let bar = ProgressBar::hidden().with_style(style).with_message(label);
        if io::stderr().is_terminal() {
            let bar = bar.clone();
            thread::spawn(move || {
                thread::sleep(Duration::from_secs(1));
                if !bar.is_finished() {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    bar.enable_steady_tick(Duration::from_millis(100));
                }
            });
        }
        Self(bar)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
