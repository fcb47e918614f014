//! A compiled model, and a whole run of it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use blocktree::bindings::{self, Figure, Origin, Recording, Shelf};
use blocktree::{Engine, Options};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::waiting::Raised;

/// The path that was asked for, the file's one true path, and its text.
type File = (PathBuf, PathBuf, String);
type Column<'py> = (String, Bound<'py, PyByteArray>, Option<Vec<String>>);
/// The traces, the results, the failures and the messages.
type Outcome<'py> =
    (Vec<(String, Vec<Column<'py>>)>, Vec<(String, Py<PyAny>)>, Vec<String>, Vec<String>);

/// The fields of `blocktree._model.Recipe`.
#[derive(FromPyObject)]
pub struct Recipe {
    model: String,
    is_text: bool,
    files: Vec<File>,
    params: HashMap<String, String>,
    solver: HashMap<String, String>,
    record: Option<Vec<String>>,
    functions: HashMap<String, Py<PyAny>>,
    is_interpreted: bool,
    threads: usize,
}

impl Recipe {
    pub fn unpack(self, raised: &Raised) -> (Origin, Options) {
        let engine = if self.is_interpreted { Engine::Interpreter } else { Engine::Native };
        let mut options = Options::new().engine(engine).threads(self.threads);
        options =
            self.params.iter().fold(options, |options, (name, value)| options.set(name, value));
        options = self.solver.iter().fold(options, |options, (key, value)| match key.as_str() {
            "dt" => options.dt(value),
            "until" => options.until(value),
            "method" => options.method(value),
            _ => options.seed(value),
        });
        options = self.record.into_iter().fold(options, Options::record);
        options = self.functions.into_iter().fold(options, |options, (name, function)| {
            options.function(&name, raised.guard(function))
        });
        let files =
            self.files.into_iter().map(|(path, identity, text)| (path, (identity, text.into())));
        (
            Origin {
                model: self.model,
                is_text: self.is_text,
                shelf: Shelf { files: files.collect() },
            },
            options,
        )
    }
}

#[pyclass(frozen, module = "blocktree._native")]
pub struct Model {
    pub model: blocktree::Model,
    shelf: Shelf,
    pub raised: Raised,
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python, recipe: Recipe) -> PyResult<Self> {
        let raised = Raised::default();
        let (mut origin, options) = recipe.unpack(&raised);
        let model = py.detach(|| origin.load(&options)).map_err(|error| raised.exception(error))?;
        Ok(Self { model, shelf: origin.shelf, raised })
    }

    /// Paths are text, since a worker may run another system.
    fn files(&self) -> Vec<(String, String, &str)> {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        self.shelf.files.iter().map(|(path, file)| (text(path), text(&file.0), &*file.1)).collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.model.warnings().to_vec()
    }

    fn run<'py>(&self, py: Python<'py>, every: u64) -> PyResult<Outcome<'py>> {
        let interrupt = Arc::<AtomicBool>::default();
        let Recording { traces, results, failures, messages } =
            self.raised.wait_for(py, &interrupt, || {
                Recording::of(&self.model, &self.shelf, every, interrupt.clone())
            })?;
        let columns = |(name, trace)| {
            let columns = bindings::columns(trace)
                .map(|(name, values, symbols)| Ok((name, crate::bytes(py, &values)?, symbols)));
            Ok((name, columns.collect::<PyResult<_>>()?))
        };
        let result = |(name, figure)| match figure {
            Figure::Number(number) => Ok((name, number.into_py_any(py)?)),
            Figure::Symbol(symbol) => Ok((name, symbol.into_py_any(py)?)),
        };
        Ok((
            traces.into_iter().map(columns).collect::<PyResult<_>>()?,
            results.into_iter().map(result).collect::<PyResult<_>>()?,
            failures,
            messages,
        ))
    }
}
