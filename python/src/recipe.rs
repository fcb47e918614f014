//! All that Python says of how to load a model.

use std::collections::HashMap;
use std::path::PathBuf;

use blocktree::bindings::{FileCache, ModelSource};
use blocktree::{Engine, Options};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::calls::handler;

/// The path that was asked for, the file's one true path, and its text.
type File = (PathBuf, PathBuf, String);

/// The fields of `blocktree._recipe.Recipe`.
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
        options = self
            .functions
            .into_iter()
            .fold(options, |options, (name, function)| options.action(&name, handler(function)));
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
