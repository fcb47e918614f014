//! A bar that shows up only once work has taken a while.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::tell;

const LONG: Duration = Duration::from_millis(700);

pub struct Progress {
    pub started: Instant,
    total: u64,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new(total: u64) -> Self {
        Self { started: Instant::now(), total, bar: None }
    }

    pub fn set(&mut self, done: u64) {
        if self.started.elapsed() < LONG {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left");
            let style = style.expect("the template is valid");
            ProgressBar::new(self.total).with_style(style).with_finish(ProgressFinish::AndClear)
        });
        bar.set_position(done);
    }

    pub fn tell(&self, line: &str) {
        match &self.bar {
            Some(bar) => bar.suspend(|| tell(line)),
            None => tell(line),
        }
    }

    pub fn clear(&mut self) {
        self.bar = None;
    }
}
