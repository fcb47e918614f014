//! A sweep, of which any range of runs can be asked for.

use std::collections::BTreeMap;
use std::path::PathBuf;

use blocktree::bindings::{Cases, Cell, Found, Plan, Sweeper, SweptColumns, Values, cells};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyByteArray;

use crate::error::exception;
use crate::recipe::Recipe;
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
            Self::List(all) => Values::List(cells(all)),
        })
    }
}

/// The names of the params, and the values of each case.
type ListedCases = (Vec<String>, Vec<Vec<String>>);

/// The fields of `blocktree._sweep.Plan`.
#[derive(FromPyObject)]
struct GivenPlan {
    vary: Vec<(String, Given)>,
    cases: Option<ListedCases>,
    sample: Option<u64>,
    seeds: Option<u64>,
    margins: bool,
    find: Option<u64>,
}

/// Floats, and the texts that they stand for if they do.
type Column<'py> = (Bound<'py, PyByteArray>, Option<Vec<String>>);

/// The columns of some runs, and the warnings of each row that has any.
type Runs<'py> = (Vec<Column<'py>>, BTreeMap<usize, Vec<String>>);

fn runs(py: Python, table: SweptColumns) -> PyResult<Runs> {
    let mut columns = Vec::new();
    for column in table.columns {
        columns.push((crate::bytes(py, &column.values)?, column.texts.map(Vec::from_iter)));
    }
    let mut warnings = BTreeMap::new();
    for (row, all) in table.warnings {
        warnings.insert(row, all.iter().map(ToString::to_string).collect());
    }
    Ok((columns, warnings))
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
            let cases = cases
                .map(|(names, rows)| Cases { names, rows: rows.into_iter().map(cells).collect() });
            source.sweep(
                &options,
                Plan { cases, varied, sample, seeds, margins, find, coverage: false },
            )
        };
        py.detach(prepare).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn read_cases(path: PathBuf) -> PyResult<ListedCases> {
        let Cases { names, rows } = Cases::read(&path).map_err(exception)?;
        Ok((names, rows.iter().map(|row| row.iter().map(Cell::to_string).collect()).collect()))
    }

    fn count(&self) -> u64 {
        self.0.count()
    }

    fn header(&self) -> Vec<String> {
        self.0.header()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }

    /// The runs from `start` up to `stop`.
    fn runs<'py>(&self, py: Python<'py>, start: u64, stop: u64) -> PyResult<Runs<'py>> {
        let stop = stop.min(self.0.count());
        runs(py, wait_for(py, &self.0.interrupt, || self.0.runs(start.min(stop)..stop))?)
    }

    /// The runs of a search, and the numbers of its failure and of its closest call.
    fn find<'py>(&self, py: Python<'py>) -> PyResult<(Runs<'py>, Option<usize>, Option<usize>)> {
        let Found { table, failure, closest } = wait_for(py, &self.0.interrupt, || self.0.find())?;
        Ok((runs(py, table)?, failure, closest))
    }
}
