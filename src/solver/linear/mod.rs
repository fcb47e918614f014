//! Linear solves. A matrix is a fixed pattern, and a list of values in the pattern's order.

mod dense;

pub(super) use dense::scale_for;

use super::Unsolved;

/// Where a square matrix may have entries that are not 0. Entries at one place add up.
#[derive(Clone, PartialEq)]
pub struct Pattern {
    pub len: usize,
    /// The row and the column of each.
    pub entries: Vec<(usize, usize)>,
}

pub trait LinearSolver: Send {
    fn factor(&mut self, values: &[f64]) -> Result<(), Unsolved>;
    /// Replaces `right` by the solution, for the matrix that was last factored.
    fn solve(&mut self, right: &mut [f64]);
}

impl Pattern {
    /// Every place, column by column.
    pub fn full(len: usize) -> Self {
        Self { len, entries: (0..len * len).map(|at| (at % len, at / len)).collect() }
    }

    pub fn solver(self) -> Box<dyn LinearSolver> {
        Box::new(dense::DenseLu::new(self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_do_not_make_a_matrix_singular() {
        let mut lu = Pattern::full(2).solver();
        assert_eq!(lu.factor(&[2e-30, 1.0, 1e-30, 3.0]), Ok(()));
        let mut right = [4e-30, 7.0];
        lu.solve(&mut right);
        approx::assert_abs_diff_eq!(right[..], [1.0, 2.0], epsilon = 1e-14);
        assert_eq!(lu.factor(&[0.1, 0.3, 0.2, 0.6]), Err(Unsolved::Singular));
    }
}
