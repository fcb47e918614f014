//! A sweep, of which any range of runs can be asked for.

use std::path::PathBuf;

use blocktree::bindings::{CaseRow, Cases, Plan, Sweeper, SweptRun, Values};
use pyo3::prelude::*;

use crate::error::exception;
use crate::model::Recipe;
use crate::waiting::wait_for;

#[derive(FromPyObject)]
enum Given {
    /// As on the command line.
    Text(String),
    List(Vec<String>),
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

/// The row and the warnings of each run.
type Runs = Vec<(CaseRow, Vec<String>)>;

fn listed(runs: Vec<SweptRun>) -> Runs {
    runs.into_iter().map(|run| (run.row, [run.load_warnings, run.warnings].concat())).collect()
}

#[pyclass(frozen, module = "blocktree._native")]
pub struct Sweep(Sweeper);

#[pymethods]
impl Sweep {
    #[new]
    fn new(py: Python, recipe: Recipe, plan: GivenPlan) -> PyResult<Self> {
        let GivenPlan { vary, cases, sample, seeds, margins, find } = plan;
        let (source, options) = recipe.unpack()?;
        let values = |(name, given)| match given {
            Given::Text(text) => Ok((name, Values::parse(&text)?)),
            Given::List(all) => Ok((name, Values::List(all))),
        };
        let prepare = || {
            let varied = vary.into_iter().map(values).collect::<Result<_, blocktree::Error>>()?;
            source.sweep(
                &options,
                Plan {
                    cases: cases.map(|(names, rows)| Cases { names, rows }),
                    varied,
                    sample,
                    seeds,
                    margins,
                    find,
                },
            )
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
        wait_for(py, &self.0.interrupt, || self.0.runs(start.min(stop)..stop)).map(listed)
    }

    /// The runs of a search, and the numbers of its failure and of its closest call.
    fn find(&self, py: Python) -> PyResult<(Runs, Option<usize>, Option<usize>)> {
        let finding = wait_for(py, &self.0.interrupt, || self.0.find())?;
        let failure = finding.failure.map(|[_, nearest]| nearest);
        let closest = finding.closest.map(|(run, _)| run);
        Ok((listed(finding.runs), failure, closest))
    }
}
