//! `blocktree._native`: thin classes over the Rust library. The package's Python code makes them pleasant,
//! but for the calls that a loop makes on each step, which come straight here.

mod batch;
mod calls;
mod error;
mod model;
mod numbers;
mod recipe;
mod recording;
mod simulation;
mod sweep;
mod values;
mod waiting;

use std::ffi::OsString;
use std::io::Write;

use pyo3::create_exception;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

create_exception!(blocktree, Error, PyException, "Any error of blocktree's.");
create_exception!(blocktree, ModelError, Error, "A model, file, name or option was refused.");
create_exception!(blocktree, RunError, Error, "A run failed.");

fn bytes<'py>(py: Python<'py>, values: &[f64]) -> PyResult<Bound<'py, PyByteArray>> {
    PyByteArray::new_with(py, 8 * values.len(), |bytes| {
        for (cell, value) in bytes.chunks_exact_mut(8).zip(values) {
            cell.copy_from_slice(&value.to_ne_bytes());
        }
        Ok(())
    })
}

/// The `blocktree` program. It takes over the process's signals, and may end it.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> PyResult<u8> {
    let code = py.detach(|| blocktree::cli::main(arguments));
    std::io::stdout().flush()?;
    Ok(code)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        Error, ModelError, RunError, batch::Batch, calls::Status, main, model::Model,
        numbers::Numbers, recording::Pictures, simulation::Simulation, simulation::Snapshot,
        sweep::Sweep,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
