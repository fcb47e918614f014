//! Follows values that are not finite back to the node that made them.

use rustc_hash::FxHashMap;

use crate::ir::Origin;

#[derive(Default)]
pub struct Blame {
    /// By the address of each cell that has held such a value.
    cells: FxHashMap<usize, Origin>,
}

impl Blame {
    pub fn of(&self, cell: *const f64) -> Option<Origin> {
        self.cells.get(&cell.addr()).copied()
    }

    pub fn note(&mut self, cell: *const f64, culprit: Option<Origin>) {
        if let Some(culprit) = culprit.filter(|&culprit| culprit != Origin::NONE) {
            self.cells.insert(cell.addr(), culprit);
        }
    }

    /// As `note`, but the first cause stays: later stages only pass it on.
    pub fn note_first(&mut self, cell: *const f64, culprit: Option<Origin>) {
        if self.of(cell).is_none() {
            self.note(cell, culprit);
        }
    }
}
