//! Limits the size of a model, so that a huge one is refused before it fills the memory.

use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::MOST_OPERATIONS;
use crate::language::{MOST_CELLS, too_much_state};

#[derive(Default)]
pub struct Budget {
    operations: usize,
    cells: usize,
    overflow: Option<Diagnostic>,
}

impl Budget {
    /// Counts operations. Once there are too many, each call gives the error of the first.
    pub fn spend(&mut self, operations: usize, error: impl FnOnce() -> Diagnostic) -> Result<()> {
        self.operations = self.operations.saturating_add(operations);
        if self.operations <= MOST_OPERATIONS {
            return Ok(());
        }
        Err(self.overflow.get_or_insert_with(error).clone())
    }

    /// Counts the floats of state that a block keeps for each of its agents.
    pub fn reserve(&mut self, cells: usize, agents: usize) -> Result<()> {
        self.cells = self.cells.saturating_add(cells.saturating_mul(agents.max(1)));
        if self.cells > MOST_CELLS { Err(too_much_state()) } else { Ok(()) }
    }

    /// The error of a model that is too large. All later errors are its consequences.
    pub fn overflow(&self) -> Option<&Diagnostic> {
        self.overflow.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_overflow_is_the_one_told() {
        let mut budget = Budget::default();
        assert!(budget.spend(MOST_OPERATIONS, || Diagnostic::plain("none")).is_ok());
        assert!(budget.spend(1, || Diagnostic::plain("first")).is_err());
        assert!(budget.spend(usize::MAX, || Diagnostic::plain("second")).is_err());
        assert_eq!(budget.overflow().unwrap().message, "first");
    }

    #[test]
    fn state_counts_once_for_each_agent() {
        let mut budget = Budget::default();
        assert!(budget.reserve(MOST_CELLS / 2, 2).is_ok());
        assert!(budget.reserve(2, 1).is_err());
    }
}
