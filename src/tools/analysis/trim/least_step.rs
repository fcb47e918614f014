//! The shortest step that best solves linear equations, which may be too many, too few or singular.

use nalgebra::{DMatrix, DVector};

use crate::numerics::solver::linear::Pattern;
use crate::runtime::sim::linear::generic_weight;

/// Up to this many unknowns, the step comes from singular values.
pub const LARGEST_SVD: usize = 100;
/// Below this share of the greatest, a singular value is the error of the differences.
const LEAST_SINGULAR: f64 = 1e-8;
/// An unknown is open if this share of it lies in the null space.
const OPEN_SHARE: f64 = 1e-4;

/// The row, the column and the value of each entry that is not 0. No row is longer than 1.
pub type SparseEntries = Vec<(usize, usize, f64)>;

pub struct LeastStep {
    pub step: DVector<f64>,
    /// The unknowns that the equations leave open.
    pub undetermined: Vec<usize>,
}

pub fn least_step(
    entries: &SparseEntries,
    columns: usize,
    off: &DVector<f64>,
) -> Option<LeastStep> {
    if entries.is_empty() {
        Some(LeastStep { step: DVector::zeros(columns), undetermined: (0..columns).collect() })
    } else if columns <= LARGEST_SVD {
        by_singular_values(entries, columns, off)
    } else {
        by_regularisation(entries, columns, off)
    }
}

fn by_singular_values(
    entries: &SparseEntries,
    columns: usize,
    off: &DVector<f64>,
) -> Option<LeastStep> {
    let mut matrix = DMatrix::zeros(off.len(), columns);
    entries.iter().for_each(|&(row, column, value)| matrix[(row, column)] = value);
    let Some(parts) = matrix.try_svd(true, true, f64::EPSILON, 1000 * columns) else {
        return by_regularisation(entries, columns, off);
    };
    let least = LEAST_SINGULAR * parts.singular_values.max();
    let directions = parts.v_t.as_ref()?.rows(0, parts.rank(least));
    let is_open = |&at: &usize| directions.column(at).norm_squared() < 1.0 - OPEN_SHARE.powi(2);
    Some(LeastStep {
        step: parts.solve(off, least).ok()?,
        undetermined: (0..columns).filter(is_open).collect(),
    })
}

/// Tikhonov's regularisation, by the augmented system `[d A; A' -d] [r; x] = [b; 0]`, which is as sparse as `A`.
fn by_regularisation(
    entries: &SparseEntries,
    columns: usize,
    off: &DVector<f64>,
) -> Option<LeastStep> {
    let rows = off.len();
    let damping = 0.1 * LEAST_SINGULAR;
    let mut pattern = Pattern { len: rows + columns, entries: Vec::new() }.with_diagonal();
    let mut values = [vec![damping; rows], vec![-damping; columns]].concat();
    for &(row, column, value) in entries {
        pattern.entries.extend([(row, rows + column), (rows + column, row)]);
        values.extend([value; 2]);
    }
    let mut solver = pattern.sparse_solver();
    solver.factor(&values).ok()?;
    let mut solve = |right: &[f64]| {
        let mut both = [right, &vec![0.0; columns]].concat();
        solver.solve(&mut both);
        DVector::from_column_slice(&both[rows..])
    };
    // What is left of a generic vector, once all that the equations see of it is taken away, is open.
    let mut unseen = DVector::from_fn(columns, |at, _| generic_weight(at, 0));
    for _ in 0..2 {
        let mut seen = vec![0.0; rows];
        entries.iter().for_each(|&(row, column, value)| seen[row] += value * unseen[column]);
        unseen -= solve(&seen);
    }
    Some(LeastStep {
        step: solve(off.as_slice()),
        undetermined: (0..columns).filter(|&at| unseen[at].abs() > OPEN_SHARE).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_take_the_shortest_step_and_find_what_is_open() {
        // Only the sum of the first two is given, and the third is given twice.
        let entries = vec![(0, 0, 0.5), (0, 1, 0.5), (1, 2, 1.0), (2, 2, 1.0)];
        for way in [by_singular_values, by_regularisation] {
            let found = way(&entries, 4, &DVector::from_vec(vec![1.0, 2.0, 4.0])).unwrap();
            approx::assert_abs_diff_eq!(
                found.step.as_slice(),
                &[1.0, 1.0, 3.0, 0.0][..],
                epsilon = 1e-6
            );
            assert_eq!(found.undetermined, [0, 1, 3]);
        }
    }
}
