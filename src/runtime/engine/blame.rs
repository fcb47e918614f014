//! Follows values that are not finite back to the node that made them.
//!
//! A step that has failed is run again by the interpreter, which keeps a culprit beside each
//! register. This module keeps the culprits of the cells in memory.

use rustc_hash::FxHashMap;

use super::memory::AtomicF64;
use crate::ir::Origin;

#[derive(Default)]
pub struct Blame {
    /// By the address of each cell that has held such a value.
    cells: FxHashMap<usize, Origin>,
}

impl Blame {
    /// The node that made the value in `cell`.
    pub fn of(&self, cell: &AtomicF64) -> Option<Origin> {
        self.cells.get(&std::ptr::from_ref(cell).addr()).copied()
    }

    pub fn note(&mut self, cell: &AtomicF64, culprit: Option<Origin>) {
        if let Some(culprit) = culprit
            && culprit != Origin::NONE
        {
            self.cells.insert(std::ptr::from_ref(cell).addr(), culprit);
        }
    }

    /// As `note`, but the first cause stays: later stages only pass it on.
    pub fn note_first(&mut self, cell: &AtomicF64, culprit: Option<Origin>) {
        if self.of(cell).is_none() {
            self.note(cell, culprit);
        }
    }
}
