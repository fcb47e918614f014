//! A sweep, of which any range of runs can be asked for.

use std::path::PathBuf;

use blocktree::bindings::{Cases, Plan, Row, Sweeper, Values};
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
    cases: Option<(Vec<String>, Vec<Row>)>,
    sample: Option<u64>,
    seeds: Option<u64>,
}

#[pyclass(frozen, module = "blocktree._native")]
pub struct Sweep(Sweeper);

#[pymethods]
impl Sweep {
    #[new]
    fn new(py: Python, recipe: Recipe, plan: GivenPlan) -> PyResult<Self> {
        let GivenPlan { vary, cases, sample, seeds } = plan;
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
                },
            )
        };
        py.detach(prepare).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn read_cases(path: PathBuf) -> PyResult<(Vec<String>, Vec<Row>)> {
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

    /// The row and the warnings of each run from `start` up to `stop`.
    fn runs(&self, py: Python, start: u64, stop: u64) -> PyResult<Vec<(Row, Vec<String>)>> {
        let stop = stop.min(self.0.count());
        let runs = wait_for(py, &self.0.interrupt, || self.0.runs(start.min(stop)..stop))?;
        Ok(runs
            .into_iter()
            .map(|run| (run.row, [run.load_warnings, run.warnings].concat()))
            .collect())
    }
}
