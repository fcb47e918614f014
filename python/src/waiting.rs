//! Runs Rust code without the GIL, while Ctrl-C and the exceptions of callbacks still get through.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use blocktree::ErrorKind;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::{ModelError, RunError};

const POLL: Duration = Duration::from_millis(30);

/// Where a model's callbacks leave what they raise.
#[derive(Clone, Default)]
pub struct Raised(Arc<Mutex<Option<PyErr>>>);

impl Raised {
    /// A function for `call` nodes. An exception becomes NaN, which ends the run.
    pub fn guard(&self, function: Py<PyAny>) -> impl Fn(&[f64]) -> f64 + Send + Sync + use<> {
        let raised = self.clone();
        move |arguments| {
            let call = |py: Python| {
                let value = function.bind(py).call1(pyo3::types::PyTuple::new(py, arguments)?)?;
                if value.is_none() { Ok(1.0) } else { value.extract() }
            };
            Python::attach(call).unwrap_or_else(|error| {
                if let Ok(mut kept) = raised.0.lock() {
                    *kept = Some(error);
                }
                f64::NAN
            })
        }
    }

    pub fn exception(&self, error: blocktree::Error) -> PyErr {
        let own = self
            .0
            .lock()
            .ok()
            .and_then(|mut kept| kept.take())
            .filter(|_| error.kind() == ErrorKind::Run);
        own.unwrap_or_else(|| match error.kind() {
            ErrorKind::Input => ModelError::new_err(error.to_string()),
            ErrorKind::Interrupted => PyKeyboardInterrupt::new_err(()),
            _ => RunError::new_err(error.to_string()),
        })
    }

    /// Only the main thread learns of signals, so this one waits for them while another works.
    pub fn wait_for<T: Send>(
        &self,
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
        signal.map_or_else(|| outcome.map_err(|error| self.exception(error)), Err)
    }
}
