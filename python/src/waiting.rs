//! Runs Rust code without the GIL, while Ctrl-C and the exceptions of callbacks still get through.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::Duration;

use pyo3::prelude::*;

use crate::error::exception;

const POLL: Duration = Duration::from_millis(30);

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A function for `call` nodes.
pub fn callback(function: Py<PyAny>) -> impl Fn(&[f64]) -> Result<f64, Failure> + Send + Sync {
    move |arguments| {
        let call = |py: Python| {
            let value = function.bind(py).call1(pyo3::types::PyTuple::new(py, arguments)?)?;
            if value.is_none() { Ok(1.0) } else { value.extract() }
        };
        Python::attach(call).map_err(Failure::from)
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
                work()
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
