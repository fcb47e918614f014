//! A compiled model, and a whole run of it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use blocktree::bindings::{self, FileCache, ModelSource, Reruns};
use blocktree::{Engine, Options};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::error::exception;
use crate::waiting::{callback, wait_for};

/// The path that was asked for, the file's one true path, and its text.
type File = (PathBuf, PathBuf, String);
type Column<'py> = (String, Bound<'py, PyByteArray>, Option<Vec<String>>);
type Table<'py> = Vec<Column<'py>>;
/// The trace, those of the groups, the results, the failures, the messages and the last state.
type Outcome<'py> =
    (Table<'py>, Vec<(String, Table<'py>)>, Table<'py>, Vec<String>, Vec<String>, Option<String>);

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
    start_from: Option<PathBuf>,
    saves: bool,
}

impl Recipe {
    pub fn unpack(self) -> PyResult<(ModelSource, Options)> {
        let engine = if self.is_interpreted { Engine::Interpreter } else { Engine::Native };
        let mut options = Options::new().engine(engine).threads(self.threads);
        options =
            self.params.iter().fold(options, |options, (name, value)| options.set(name, value));
        for (key, value) in &self.solver {
            options = match key.as_str() {
                "dt" => options.dt(value),
                "until" => options.until(value),
                "method" => options.method(value),
                "rtol" => options.rtol(value),
                "atol" => options.atol(value),
                "max_step" => options.max_step(value),
                "seed" => options.seed(value),
                _ => {
                    return Err(PyTypeError::new_err(format!(
                        "`{key}` is no option of the solver"
                    )));
                }
            };
        }
        options = self.start_from.into_iter().fold(options, Options::start_from);
        options = self.record.into_iter().fold(options, Options::record);
        options = self.functions.into_iter().fold(options, |options, (name, function)| {
            options.try_function(&name, callback(function))
        });
        let files =
            self.files.into_iter().map(|(path, identity, text)| (path, (identity, text.into())));
        Ok((
            ModelSource {
                model: self.model,
                is_text: self.is_text,
                saves: self.saves,
                cache: FileCache { files: files.collect(), ..FileCache::default() },
            },
            options,
        ))
    }
}

#[pyclass(frozen, module = "blocktree._native")]
pub struct Model {
    pub model: blocktree::Model,
    cache: Arc<FileCache>,
    reruns: Reruns,
}

impl Model {
    fn of(model: blocktree::Model, cache: Arc<FileCache>) -> Self {
        Self { reruns: Reruns::new(&model), model, cache }
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python, recipe: Recipe) -> PyResult<Self> {
        let (mut source, options) = recipe.unpack()?;
        let model = py.detach(|| source.load(&options)).map_err(exception)?;
        Ok(Self::of(model, source.cache.into()))
    }

    /// The same code with other numbers, if it can take them.
    #[pyo3(signature = (names, values, seed))]
    fn with_numbers(
        &self,
        py: Python,
        names: Vec<String>,
        values: Vec<String>,
        seed: Option<String>,
    ) -> Option<Self> {
        let model = py.detach(|| self.reruns.with(&names, values, seed))?;
        Some(Self::of(model, self.cache.clone()))
    }

    #[staticmethod]
    fn analyse(py: Python, recipe: Recipe, inquiry: &str) -> PyResult<(String, Option<String>)> {
        let (source, options) = recipe.unpack()?;
        let interrupt = Arc::<AtomicBool>::default();
        let options = options.interrupt(interrupt.clone());
        wait_for(py, &interrupt, || source.analyse(&options, inquiry))
    }

    /// Paths are text, since a worker may run another system.
    fn files(&self) -> Vec<(String, String, &str)> {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        self.cache.files.iter().map(|(path, file)| (text(path), text(&file.0), &*file.1)).collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.model.warnings().to_vec()
    }

    fn run<'py>(&self, py: Python<'py>, every: u64) -> PyResult<Outcome<'py>> {
        let interrupt = Arc::<AtomicBool>::default();
        let (recording, state) = wait_for(py, &interrupt, || {
            bindings::record(&self.model, &self.cache, every, interrupt.clone())
        })?;
        let table = |trace| {
            let column = |(name, values, symbols): (&str, _, _)| {
                Ok((name.to_owned(), crate::bytes(py, values)?, symbols))
            };
            bindings::columns(trace).map(column).collect::<PyResult<Vec<_>>>()
        };
        let groups = recording.groups().map(|(name, trace)| Ok((name.to_owned(), table(trace)?)));
        Ok((
            table(recording.trace())?,
            groups.collect::<PyResult<_>>()?,
            table(recording.results())?,
            recording.failures().to_vec(),
            recording.messages().to_vec(),
            state,
        ))
    }
}
