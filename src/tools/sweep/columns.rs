//! Gathers the rows of a sweep in columns, for a host that wants arrays.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Cell, FinishedRuns, Sweep};
use crate::foundation::diagnostic::Warning;

pub struct SweptColumn {
    /// One for each run. An empty cell is NaN.
    pub values: Vec<f64>,
    /// In a column of text, each value is a number among these. The first is the empty text.
    pub texts: Option<IndexSet<String, FxBuildHasher>>,
}

pub struct SweptColumns {
    first_run: u64,
    pub columns: Vec<SweptColumn>,
    /// The warnings of each run that has any, by the number of its row.
    pub warnings: BTreeMap<usize, Vec<Warning>>,
}

impl SweptColumn {
    #[inline]
    fn put(&mut self, row: usize, cell: &Cell) {
        let Some(texts) = &mut self.texts else {
            self.values[row] = cell.float().unwrap_or(f64::NAN);
            return;
        };
        let text = cell.text();
        if !text.is_empty() {
            let known = texts.get_index_of(&*text);
            self.values[row] = known.unwrap_or_else(|| texts.insert_full(text.into()).0) as f64;
        }
    }
}

impl SweptColumns {
    /// With room for these runs.
    pub fn new(sweep: &Sweep, runs: &Range<u64>) -> Self {
        let column = |holds_text: bool| SweptColumn {
            values: vec![0.0; (runs.end - runs.start) as usize],
            texts: holds_text.then(|| [String::new()].into_iter().collect()),
        };
        let columns = sweep.text_columns().into_iter().map(column).collect();
        Self { first_run: runs.start, columns, warnings: BTreeMap::new() }
    }

    pub fn add(&mut self, finished: &FinishedRuns) {
        for (number, row) in finished.rows() {
            for (column, cell) in self.columns.iter_mut().zip(row) {
                column.put((number - self.first_run) as usize, cell);
            }
        }
        for run in &finished.warned {
            let warnings = [&run.load_warnings[..], &run.warnings].concat();
            self.warnings.insert((run.number - self.first_run) as usize, warnings);
        }
    }
}
