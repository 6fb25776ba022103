//! A sign of life during long work. It shows only on a terminal, and vanishes when it is dropped.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

pub struct Progress(ProgressBar);

impl Progress {
    /// Shows the time that has passed.
    pub fn timer(label: &str) -> Self {
        Self::with_template(&format!("{label}: {{elapsed}}"))
    }

    /// Shows the numbers that [`Self::show`] is given.
    pub fn counter(label: &str) -> Self {
        Self::with_template(&format!("{label}: {{pos}} of {{len}}"))
    }

    pub fn show(&self, done: u64, total: u64) {
        if self.0.length().is_none() {
            self.0.set_length(total);
        }
        self.0.set_position(done);
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }

    fn with_template(template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("labels have no braces");
        let bar = ProgressBar::no_length().with_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(500));
        }
        Self(bar)
    }
}
