//! What is kept of a run, for `blocktree.Trace`.

use blocktree::Recording;
use blocktree::bindings::{Column, Tables};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::error::exception;

/// The fields of a trace.
#[derive(IntoPyObject)]
pub struct Fields<'py> {
    _columns: Bound<'py, PyDict>,
    agents: Bound<'py, PyDict>,
    results: Bound<'py, PyDict>,
    failures: Vec<String>,
    messages: Vec<String>,
}

/// `None` stands for a node that was not there yet.
fn symbol<'py>(py: Python<'py>, symbols: &[Bound<'py, PyString>], value: f64) -> Py<PyAny> {
    match symbols.get(value as usize) {
        Some(symbol) if !value.is_nan() => symbol.clone().into_any().unbind(),
        _ => py.None(),
    }
}

fn strings<'py>(py: Python<'py>, symbols: &[String]) -> Vec<Bound<'py, PyString>> {
    symbols.iter().map(|symbol| PyString::new(py, symbol)).collect()
}

fn table(py: Python, columns: Vec<Column>) -> PyResult<Bound<PyDict>> {
    let table = PyDict::new(py);
    for Column { name, values, symbols } in columns {
        let Some(symbols) = symbols else {
            table.set_item(name, values.into_pyarray(py))?;
            continue;
        };
        let symbols = strings(py, &symbols);
        let objects = values.iter().map(|&value| symbol(py, &symbols, value));
        table.set_item(name, PyArray1::from_iter(py, objects))?;
    }
    Ok(table)
}

impl<'py> Fields<'py> {
    pub fn of(py: Python<'py>, recording: Recording) -> PyResult<Self> {
        let Tables { own, groups, results: columns, failures, messages } = recording.into();
        let agents = PyDict::new(py);
        for (name, columns) in groups {
            agents.set_item(name, table(py, columns)?)?;
        }
        let results = PyDict::new(py);
        for Column { name, values, symbols } in columns {
            match symbols {
                Some(symbols) => {
                    results.set_item(name, symbol(py, &strings(py, &symbols), values[0]))?
                }
                None => results.set_item(name, values[0])?,
            }
        }
        Ok(Self { _columns: table(py, own)?, agents, results, failures, messages })
    }
}

#[pyclass(frozen, module = "blocktree._native")]
pub struct Pictures(pub blocktree::Pictures);

#[pymethods]
impl Pictures {
    fn has_plots(&self) -> bool {
        self.0.has_plots()
    }

    fn png(&self, py: Python) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.png()).map_err(exception)
    }

    fn svg(&self, py: Python) -> PyResult<String> {
        py.detach(|| self.0.svg()).map_err(exception)
    }

    fn replay(&self, py: Python) -> Option<String> {
        py.detach(|| self.0.replay())
    }
}
