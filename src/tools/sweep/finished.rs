//! What the runs of a sweep have come to.

use super::{CaseRow, Cell};
use crate::foundation::diagnostic::Warning;

/// One finished run of a sweep.
#[derive(Default)]
pub struct SweptRun {
    pub number: u64,
    pub row: CaseRow,
    /// The warnings that its case got as it loaded, apart from those of the first case.
    pub load_warnings: Vec<Warning>,
    /// What it warned of while it ran.
    pub warnings: Vec<Warning>,
    /// That of each check, if they are asked for and the run came to its end.
    pub margins: Vec<f64>,
    /// See [`RunOutcome::leads`].
    pub leads: Vec<f64>,
}

/// Several finished runs, in any order. Their cells share one list, since an allocation for each row
/// would cost as much as a short run.
#[derive(Default)]
pub struct FinishedRuns {
    numbers: Vec<u64>,
    cells: Vec<Cell>,
    /// Those of them that have warnings.
    pub warned: Vec<SweptRun>,
}

impl FinishedRuns {
    pub fn count(&self) -> usize {
        self.numbers.len()
    }

    /// Each run's number and its cells.
    pub fn rows(&self) -> impl Iterator<Item = (u64, &[Cell])> {
        let width = self.cells.len().checked_div(self.count()).unwrap_or(1);
        self.numbers.iter().copied().zip(self.cells.chunks_exact(width))
    }

    pub fn add(&mut self, run: SweptRun) {
        self.begin_row(run.number).extend_from_slice(&run.row);
        if !(run.load_warnings.is_empty() && run.warnings.is_empty()) {
            self.warned.push(run);
        }
    }

    /// The caller must add a cell for each column to the list.
    pub(super) fn begin_row(&mut self, number: u64) -> &mut Vec<Cell> {
        self.numbers.push(number);
        &mut self.cells
    }

    pub(super) fn clear(&mut self) {
        self.numbers.clear();
        self.cells.clear();
        self.warned.clear();
    }
}
