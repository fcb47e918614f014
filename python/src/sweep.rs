//! A sweep, of which any range of runs can be asked for.

use std::collections::BTreeMap;
use std::path::PathBuf;

use blocktree::bindings::{CaseRow, Cases, Plan, Sweeper, SweptRun, Values};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyByteArray;

use crate::error::exception;
use crate::model::Recipe;
use crate::waiting::wait_for;

#[derive(FromPyObject)]
enum Given {
    /// As on the command line.
    Text(String),
    /// The floats of an array.
    Numbers(PyBackedBytes),
    List(Vec<String>),
}

impl Given {
    fn into_values(self) -> Result<Values, blocktree::Error> {
        Ok(match self {
            Self::Text(text) => Values::parse(&text)?,
            Self::Numbers(bytes) => {
                let (floats, _) = bytes.as_chunks();
                Values::numbers(floats.iter().map(|&float| f64::from_le_bytes(float)))
            }
            Self::List(all) => Values::List(all),
        })
    }
}

/// The fields of `blocktree._sweep.Plan`.
#[derive(FromPyObject)]
struct GivenPlan {
    vary: Vec<(String, Given)>,
    cases: Option<(Vec<String>, Vec<CaseRow>)>,
    sample: Option<u64>,
    seeds: Option<u64>,
    margins: bool,
    find: Option<u64>,
}

/// The row and the warnings of one run.
type Row = (CaseRow, Vec<String>);

/// Finished runs. Python takes whole columns of them, since an object for each cell would cost more
/// than a short run.
#[pyclass(frozen, module = "blocktree._native")]
pub struct Runs(Vec<Row>);

impl From<Vec<SweptRun>> for Runs {
    fn from(runs: Vec<SweptRun>) -> Self {
        let row = |run: SweptRun| {
            let warnings = run.load_warnings.iter().chain(&run.warnings);
            (run.row, warnings.map(ToString::to_string).collect())
        };
        Self(runs.into_iter().map(row).collect())
    }
}

#[pymethods]
impl Runs {
    #[new]
    fn new(rows: Vec<Row>) -> Self {
        Self(rows)
    }

    fn rows(&self) -> Vec<Row> {
        self.0.clone()
    }

    /// A column as floats, with NaN for an empty cell, unless it has a cell that is no number.
    fn numbers<'py>(
        &self,
        py: Python<'py>,
        column: usize,
    ) -> PyResult<Option<Bound<'py, PyByteArray>>> {
        let mut numbers = Vec::with_capacity(self.0.len());
        for (row, _) in &self.0 {
            numbers.push(match row[column].trim() {
                "" => f64::NAN,
                cell if let Ok(number) = cell.parse() => number,
                _ => return Ok(None),
            });
        }
        crate::bytes(py, &numbers).map(Some)
    }

    fn texts(&self, column: usize) -> Vec<&str> {
        self.0.iter().map(|(row, _)| row[column].as_str()).collect()
    }

    /// The warnings of each run that has any, by the number of its row.
    fn warnings(&self) -> BTreeMap<usize, &Vec<String>> {
        let all = self.0.iter().map(|(_, warnings)| warnings).enumerate();
        all.filter(|(_, warnings)| !warnings.is_empty()).collect()
    }
}

#[pyclass(frozen, module = "blocktree._native")]
pub struct Sweep(Sweeper);

#[pymethods]
impl Sweep {
    #[new]
    fn new(py: Python, recipe: Recipe, plan: GivenPlan) -> PyResult<Self> {
        let GivenPlan { vary, cases, sample, seeds, margins, find } = plan;
        let (source, options) = recipe.unpack()?;
        let prepare = || {
            let mut varied = Vec::new();
            for (name, given) in vary {
                varied.push((name, given.into_values()?));
            }
            let cases = cases.map(|(names, rows)| Cases { names, rows });
            source.sweep(&options, Plan { cases, varied, sample, seeds, margins, find })
        };
        py.detach(prepare).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn read_cases(path: PathBuf) -> PyResult<(Vec<String>, Vec<CaseRow>)> {
        Cases::read(&path).map(|cases| (cases.names, cases.rows)).map_err(exception)
    }

    fn count(&self) -> u64 {
        self.0.count()
    }

    fn header(&self) -> Vec<(String, bool)> {
        self.0.header()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }

    /// The runs from `start` up to `stop`.
    fn runs(&self, py: Python, start: u64, stop: u64) -> PyResult<Runs> {
        let stop = stop.min(self.0.count());
        wait_for(py, &self.0.interrupt, || self.0.runs(start.min(stop)..stop)).map(Runs::from)
    }

    /// The runs of a search, and the numbers of its failure and of its closest call.
    fn find(&self, py: Python) -> PyResult<(Runs, Option<usize>, Option<usize>)> {
        let finding = wait_for(py, &self.0.interrupt, || self.0.find())?;
        let failure = finding.failure.map(|[_, nearest]| nearest);
        let closest = finding.closest.map(|(run, _)| run);
        Ok((finding.runs.into(), failure, closest))
    }
}
