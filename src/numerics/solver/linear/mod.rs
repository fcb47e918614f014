//! Linear solves. A matrix is a fixed pattern, and a list of values in the pattern's order.
//!
//! A small or full matrix is factored as a `dense` one. One that is a narrow `band`, in its own order or
//! in Cuthill and McKee's, is eliminated from both ends at once. Any other, or a band with a poor pivot,
//! goes to the general `sparse` LU.

mod band;
mod dense;
mod sparse;
mod triangle;

pub(super) use dense::scale_for;
pub(super) use sparse::SparseLu;

use super::Unsolved;

/// Up to this many unknowns, a matrix is factored as a dense one.
pub const LARGEST_DENSE: usize = 200;

/// A matrix with entries in more than one of this many places is full, since its factors would be.
const FULL_SHARE: usize = 4;

/// A band with fewer rows gains nothing from its own solver.
const SHORTEST_BAND: usize = 16;

/// Where a square matrix may have entries that are not 0. Entries at one place add up.
#[derive(Clone, Default, PartialEq)]
pub struct Pattern {
    pub len: usize,
    /// The row and the column of each.
    pub entries: Vec<(usize, usize)>,
}

/// The derivatives of the rates. After the states, it may have a row and a column for each unknown of
/// an algebraic loop: the derivatives of the formula that the unknown equals.
#[derive(Default)]
pub struct SparseJacobian {
    pub pattern: Pattern,
    /// The pattern is the same at every point, so it need not be compared.
    pub is_pattern_fixed: bool,
    pub values: Vec<f64>,
    /// The derivative of each row with time. It is empty if all are 0.
    pub with_time: Vec<f64>,
}

pub trait LinearSolver: Send {
    fn factor(&mut self, values: &[f64]) -> Result<(), Unsolved>;
    /// Replaces `right` by the solution, for the matrix that was last factored.
    fn solve(&mut self, right: &mut [f64]);
}

impl Pattern {
    /// The same, after an entry for each place on the diagonal.
    pub fn with_diagonal(&self) -> Self {
        Self {
            len: self.len,
            entries: (0..self.len).map(|at| (at, at)).chain(self.entries.iter().copied()).collect(),
        }
    }

    /// Every place, column by column.
    pub fn full(len: usize) -> Self {
        Self { len, entries: (0..len * len).map(|at| (at % len, at / len)).collect() }
    }

    pub fn solver(self) -> Box<dyn LinearSolver> {
        let is_full = self.entries.len() > self.len * self.len / FULL_SHARE;
        if self.len <= LARGEST_DENSE || is_full {
            Box::new(dense::DenseLu::new(self))
        } else {
            self.sparse_solver()
        }
    }

    pub fn sparse_solver(&self) -> Box<dyn LinearSolver> {
        if self.len >= SHORTEST_BAND
            && let Some(solver) = band::solver(self)
        {
            return solver;
        }
        Box::new(SparseLu::new(self))
    }
}

/// Where each row stands in an order.
fn positions(order: &[usize]) -> Vec<usize> {
    let mut position = vec![0; order.len()];
    for (new, &old) in order.iter().enumerate() {
        position[old] = new;
    }
    position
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
