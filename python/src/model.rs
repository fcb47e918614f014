//! A compiled model, its whole runs, and the commands that take it.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use blocktree::bindings::{self, Traits};
use blocktree::{DrawingFormat, ExportFormat};
use pyo3::prelude::*;

use crate::error::exception;
use crate::numbers::Numbers;
use crate::recipe::Recipe;
use crate::recording::{Fields, Pictures};
use crate::simulation::Snapshot;
use crate::waiting::{run_rows, wait_for};

#[pyclass(frozen, module = "blocktree._native")]
pub struct Model {
    pub model: blocktree::Model,
}

/// The fields of `blocktree.TestReport`.
#[derive(IntoPyObject)]
struct Tested {
    passed: bool,
    checks: Vec<(String, Option<String>)>,
    coverage: Option<String>,
    warnings: Vec<String>,
    text: String,
}

#[derive(IntoPyObject)]
struct Exported {
    files: Vec<(String, Vec<u8>)>,
    warnings: Vec<String>,
    notes: Vec<String>,
}

fn names(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

impl Model {
    /// The model with a flag of its own, which one signal sets for one piece of work.
    pub fn interruptible(&self) -> (blocktree::Model, Arc<AtomicBool>) {
        let interrupt = Arc::<AtomicBool>::default();
        (bindings::interruptible(&self.model, interrupt.clone()), interrupt)
    }

    fn whole_run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&blocktree::Model) -> Result<T, blocktree::Error> + Send,
    ) -> PyResult<T> {
        let (model, interrupt) = self.interruptible();
        run_rows(py, Traits::of(&model), &interrupt, || work(&model))
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python, recipe: Recipe) -> PyResult<Self> {
        let (mut source, options) = recipe.unpack()?;
        Ok(Self { model: py.detach(|| source.load(&options)).map_err(exception)? })
    }

    fn with_numbers(&self, py: Python, numbers: &Numbers) -> PyResult<Self> {
        Ok(Self { model: py.detach(|| self.model.with(&numbers.0)).map_err(exception)? })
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
        let files = bindings::files(&self.model).files.iter();
        files.map(|(path, file)| (text(path), text(&file.0), &*file.1)).collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.model.warnings().to_vec()
    }

    fn calls_host(&self) -> bool {
        Traits::of(&self.model).calls_host
    }

    fn seed(&self) -> u64 {
        bindings::seed(&self.model)
    }

    fn shape(&self, name: &str) -> PyResult<Vec<usize>> {
        Ok(self.model.handle(name).map_err(exception)?.shape().to_vec())
    }

    fn run<'py>(&self, py: Python<'py>, every: NonZeroU64) -> PyResult<Fields<'py>> {
        Fields::of(py, self.whole_run(py, |model| model.record(every))?)
    }

    fn run_and_save<'py>(
        &self,
        py: Python<'py>,
        every: NonZeroU64,
    ) -> PyResult<(Fields<'py>, String)> {
        let (recording, state) =
            self.whole_run(py, |model| bindings::record_and_save(model, every))?;
        Ok((Fields::of(py, recording)?, state))
    }

    fn run_with_pictures<'py>(
        &self,
        py: Python<'py>,
        every: NonZeroU64,
        with_replay: bool,
    ) -> PyResult<(Fields<'py>, Pictures)> {
        let (recording, pictures) =
            self.whole_run(py, |model| model.record_with_pictures(every, with_replay))?;
        Ok((Fields::of(py, recording)?, Pictures(pictures)))
    }

    fn snapshot(&self, py: Python, bytes: &[u8]) -> PyResult<Snapshot> {
        py.detach(|| self.model.snapshot(bytes)).map(Snapshot).map_err(exception)
    }

    fn test(&self, py: Python, has_coverage: bool, out: Option<PathBuf>) -> PyResult<Tested> {
        let report = self.whole_run(py, |model| model.test(has_coverage, out.as_deref()))?;
        Ok(Tested {
            passed: report.has_passed(),
            text: report.to_string(),
            checks: report.checks.into_iter().map(|check| (check.name, check.failure)).collect(),
            coverage: report.coverage,
            warnings: report.warnings,
        })
    }

    /// Without a version of FMI it gives C.
    fn export(
        &self,
        py: Python,
        fmi: Option<u8>,
        is_single: bool,
        name: Option<&str>,
        inputs: Vec<String>,
        outputs: Vec<String>,
    ) -> PyResult<Exported> {
        let format = match fmi {
            None if is_single => ExportFormat::SingleC,
            None => ExportFormat::C,
            Some(2) => ExportFormat::Fmi2,
            Some(_) => ExportFormat::Fmi3,
        };
        let export = |model: &blocktree::Model| {
            model.export(format, name, &names(&inputs), &names(&outputs))
        };
        let blocktree::Export { files, warnings, notes, .. } = self.whole_run(py, export)?;
        Ok(Exported { files, warnings, notes })
    }

    /// It has the format that a file of this name would.
    fn draw(&self, py: Python, path: PathBuf, at: Option<f64>) -> PyResult<Vec<u8>> {
        self.whole_run(py, |model| model.draw(DrawingFormat::of(&path)?, at))
    }
}
