//! Runs Rust code without the GIL, while Ctrl-C and the exceptions of callbacks still get through.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use blocktree::bindings::{Traits, while_asking};
use pyo3::prelude::*;

use crate::error::exception;

const POLL: Duration = Duration::from_millis(30);
/// A model with fewer cells has no threads, and a fixed step of it takes about as long as it does to
/// give up the GIL and wait for it.
pub const FEW_CELLS: usize = 1000;

thread_local! {
    static LAST_POLL: Cell<Option<Instant>> = const { Cell::new(None) };
    /// What a signal's handler has raised.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

fn has_signal() -> bool {
    let now = Instant::now();
    if LAST_POLL.get().is_some_and(|last| now - last < POLL) {
        return false;
    }
    LAST_POLL.set(Some(now));
    let Err(raised) = Python::attach(|py| py.check_signals()) else { return false };
    RAISED.set(Some(raised));
    true
}

/// Runs a model's rows. This thread does it, and looks for signals between them, unless one row may take
/// long. A callback needs it in any case: on a new thread each call would cost many times as much.
pub fn run_rows<T: Send>(
    py: Python,
    traits: Traits,
    interrupt: &AtomicBool,
    work: impl FnOnce() -> Result<T, blocktree::Error> + Send,
) -> PyResult<T> {
    if !traits.calls_host && (traits.cells >= FEW_CELLS || traits.has_fmus) {
        return wait_for(py, interrupt, work);
    }
    let outcome = py.detach(|| while_asking(has_signal, work));
    interrupt.store(false, Relaxed);
    match RAISED.take() {
        Some(raised) => Err(raised),
        None => outcome.map_err(exception),
    }
}

/// Only the main thread learns of signals, so this one waits for them while another works.
pub fn wait_for<T: Send>(
    py: Python,
    interrupt: &AtomicBool,
    work: impl FnOnce() -> Result<T, blocktree::Error> + Send,
) -> PyResult<T> {
    let (sender, receiver) = mpsc::channel::<()>();
    let (outcome, signal) = py.detach(move || {
        std::thread::scope(|scope| {
            let worker = scope.spawn(move || {
                let _hangs_up_when_done = sender;
                // The thread then keeps one state in Python, and a callback need not make its own.
                Python::attach(|py| py.detach(work))
            });
            let mut signal = None;
            while signal.is_none()
                && receiver.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Timeout)
            {
                signal = Python::attach(|py| py.check_signals()).err();
                interrupt.store(signal.is_some(), Relaxed);
            }
            (worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), signal)
        })
    });
    interrupt.store(false, Relaxed);
    signal.map_or_else(|| outcome.map_err(exception), Err)
}
