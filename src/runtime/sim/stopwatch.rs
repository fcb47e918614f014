//! Measures the time that work takes, so that runs and sweeps can size their batches.
//!
//! WebAssembly without an operating system has no clock, and reading it there panics. No time passes
//! there instead. That is safe, since the size of a batch never changes a result.

use std::time::{Duration, Instant};

const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

#[derive(Clone, Copy)]
pub struct Stopwatch(Option<Instant>);

impl Stopwatch {
    pub fn start() -> Self {
        Self(HAS_CLOCK.then(Instant::now))
    }

    pub fn elapsed(self) -> Duration {
        self.0.map_or(Duration::ZERO, |start| start.elapsed())
    }
}
