//! Turns the library's errors into exceptions, with their codes, places and hints.

use std::error::Error as _;

use blocktree::{ErrorDetail, ErrorKind, Location};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::{Error, ModelError, RunError};

/// The exception for an error. If a callback has raised one, it is that one.
pub fn exception(error: blocktree::Error) -> PyErr {
    if let Some(raised) = error.source().and_then(|cause| cause.downcast_ref::<PyErr>()) {
        return Python::attach(|py| raised.clone_ref(py));
    }
    let exception = match error.kind() {
        ErrorKind::Interrupted => return PyKeyboardInterrupt::new_err(()),
        ErrorKind::Input => ModelError::new_err(error.to_string()),
        _ => RunError::new_err(error.to_string()),
    };
    described(exception, error.code(), error.details())
}

/// The exception for a simulation that is used while it steps.
pub fn busy() -> PyErr {
    coded(Error::new_err("this simulation is in the middle of a step"), "busy")
}

pub fn coded(exception: PyErr, code: &str) -> PyErr {
    described(exception, code, &[])
}

fn described(exception: PyErr, code: &str, details: &[ErrorDetail]) -> PyErr {
    let outcome = Python::attach(|py| {
        let types = py.import("blocktree._details")?;
        let place = |place: &Location| {
            types.call_method1("Location", (&place.file, place.line, place.column))
        };
        let detail = |detail: &ErrorDetail| {
            let places = detail.places.iter().map(place).collect::<PyResult<Vec<_>>>()?;
            types.call_method1("ErrorDetail", (&detail.message, places, &detail.hint))
        };
        let details = details.iter().map(detail).collect::<PyResult<Vec<_>>>()?;
        exception.value(py).setattr("code", code)?;
        exception.value(py).setattr("details", details)
    });
    outcome.err().unwrap_or(exception)
}
