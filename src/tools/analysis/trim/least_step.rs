//! The shortest step that best solves linear equations, which may be too many, too few or singular.

use nalgebra::{DMatrix, DVector};

use super::transversal::row_numbers;
use crate::numerics::solver::linear::Pattern;
use crate::runtime::sim::linear::{Entry, generic_weight};

/// Up to this many unknowns, the step comes from singular values.
pub const MOST_FOR_SVD: usize = 40;
const MOST_SWEEPS_FOR_AN_UNKNOWN: usize = 1000;
/// Below this share of the greatest, a singular value is the error of the differences.
const LEAST_SINGULAR: f64 = 1e-8;
/// Regularisation fades singular values out around this, so one of the least size still counts nearly in full.
const DAMPING: f64 = 0.1 * LEAST_SINGULAR;
/// A solve that lengthens a vector by more than this may have a singular value that does not count.
const MOST_GROWTH: f64 = 0.01 / LEAST_SINGULAR;
/// An unknown is open if this share of it lies in the null space.
const OPEN_SHARE: f64 = 1e-4;

pub struct LeastStep {
    pub step: DVector<f64>,
    /// The unknowns that the equations leave open.
    pub undetermined: Vec<usize>,
}

/// Brings the slopes to units in which each unknown has the size 1, and each row the length 1. Returns
/// the factor of each row, which is 1 for an empty one.
pub fn equilibrate(entries: &mut [Entry], rows: usize, sizes: &[f64]) -> DVector<f64> {
    let mut lengths = DVector::<f64>::zeros(rows);
    for entry in entries.iter_mut() {
        entry.value *= sizes[entry.column];
        lengths[entry.row] = lengths[entry.row].hypot(entry.value);
    }
    let weights = lengths.map(|length| if length == 0.0 { 1.0 } else { 1.0 / length });
    for entry in entries {
        entry.value *= weights[entry.row];
    }
    weights
}

/// The `entries` are [equilibrated](equilibrate), and `right` has one for each row.
pub fn least_step(entries: &[Entry], columns: usize, right: &DVector<f64>) -> Option<LeastStep> {
    if entries.is_empty() {
        Some(LeastStep { step: DVector::zeros(columns), undetermined: (0..columns).collect() })
    } else if columns <= MOST_FOR_SVD {
        by_singular_values(entries, columns, right)
    } else if right.len() == columns {
        let numbers = row_numbers(entries, columns);
        let moved = |entry: &Entry| Entry { row: numbers[entry.row], ..*entry };
        let entries: Vec<_> = entries.iter().map(moved).collect();
        let mut sides = DVector::zeros(columns);
        for (&number, &side) in numbers.iter().zip(right) {
            sides[number] = side;
        }
        by_elimination(&entries, columns, &sides)
            .or_else(|| by_regularisation(&entries, columns, &sides))
    } else {
        by_regularisation(entries, columns, right)
    }
}

/// The one solution of equations that are square and far from singular.
///
/// Their matrix has half the rows of the augmented one, so a full one takes an eighth of the work.
fn by_elimination(entries: &[Entry], columns: usize, right: &DVector<f64>) -> Option<LeastStep> {
    let places = entries.iter().map(|entry| (entry.row, entry.column)).collect();
    let mut solver = Pattern { len: columns, entries: places }.with_diagonal().solver();
    let mut values = vec![0.0; columns];
    values.extend(entries.iter().map(|entry| entry.value));
    solver.factor(&values).ok()?;
    // Inverse iteration: a generic vector grows by no more than 1 over the least singular value.
    let mut probe = DVector::from_fn(columns, |at, _| generic_weight(at, 0));
    for _ in 0..2 {
        probe.normalize_mut();
        solver.solve(probe.as_mut_slice());
        let growth = probe.norm();
        if growth.is_nan() || growth > MOST_GROWTH {
            return None;
        }
    }
    let mut step = right.clone();
    solver.solve(step.as_mut_slice());
    Some(LeastStep { step, undetermined: Vec::new() })
}

fn by_singular_values(
    entries: &[Entry],
    columns: usize,
    right: &DVector<f64>,
) -> Option<LeastStep> {
    let mut matrix = DMatrix::zeros(right.len(), columns);
    for entry in entries {
        matrix[(entry.row, entry.column)] = entry.value;
    }
    let most_sweeps = MOST_SWEEPS_FOR_AN_UNKNOWN * columns;
    let Some(svd) = matrix.try_svd(true, true, f64::EPSILON, most_sweeps) else {
        return by_regularisation(entries, columns, right);
    };
    let least = LEAST_SINGULAR * svd.singular_values.max();
    let directions = svd.v_t.as_ref()?.rows(0, svd.rank(least));
    let is_open = |&at: &usize| directions.column(at).norm_squared() < 1.0 - OPEN_SHARE.powi(2);
    Some(LeastStep {
        step: svd.solve(right, least).ok()?,
        undetermined: (0..columns).filter(is_open).collect(),
    })
}

/// Tikhonov's regularisation, by the augmented system `[d A; A' -d] [r; x] = [b; 0]`, which is as sparse as `A`.
///
/// The two blocks of rows are exchanged, and each unknown of `x` stands beside one of `r`. A state's own
/// slope is then on the diagonal, where the sparse solvers look for a pivot, and a band stays one.
fn by_regularisation(entries: &[Entry], columns: usize, right: &DVector<f64>) -> Option<LeastStep> {
    let rows = right.len();
    // Empty rows or columns make it square.
    let pairs = rows.max(columns);
    let of_x = |at: usize| 2 * at;
    let of_r = |at: usize| 2 * at + 1;
    let mut pattern = Pattern { len: 2 * pairs, entries: Vec::new() };
    let mut values = Vec::new();
    for at in 0..pairs {
        pattern.entries.extend([(of_x(at), of_r(at)), (of_r(at), of_x(at))]);
        values.extend([DAMPING, -DAMPING]);
    }
    for &Entry { row, column, value } in entries {
        pattern.entries.extend([(of_x(row), of_x(column)), (of_r(column), of_r(row))]);
        values.extend([value; 2]);
    }
    let mut solver = pattern.sparse_solver();
    solver.factor(&values).ok()?;
    let mut solve = |right: &[f64]| {
        let mut both = vec![0.0; 2 * pairs];
        for (row, &value) in right.iter().enumerate() {
            both[of_x(row)] = value;
        }
        solver.solve(&mut both);
        DVector::from_fn(columns, |at, _| both[of_x(at)])
    };
    // What is left of a generic vector, once all that the equations see of it is taken away, is open.
    let mut unseen = DVector::from_fn(columns, |at, _| generic_weight(at, 0));
    for _ in 0..2 {
        let mut seen = vec![0.0; rows];
        for entry in entries {
            seen[entry.row] += entry.value * unseen[entry.column];
        }
        unseen -= solve(&seen);
    }
    Some(LeastStep {
        step: solve(right.as_slice()),
        undetermined: (0..columns).filter(|&at| unseen[at].abs() > OPEN_SHARE).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(row: usize, column: usize, value: f64) -> Entry {
        Entry { row, column, value }
    }

    #[test]
    fn both_ways_take_the_shortest_step_and_find_what_is_open() {
        // Only the sum of the first two is given, and the third is given twice.
        let entries = [entry(0, 0, 0.5), entry(0, 1, 0.5), entry(1, 2, 1.0), entry(2, 2, 1.0)];
        for way in [by_singular_values, by_regularisation] {
            let found = way(&entries, 4, &DVector::from_vec(vec![1.0, 2.0, 4.0])).unwrap();
            let expected = [1.0, 1.0, 3.0, 0.0];
            approx::assert_abs_diff_eq!(found.step.as_slice(), &expected[..], epsilon = 1e-6);
            assert_eq!(found.undetermined, [0, 1, 3]);
        }
    }

    #[test]
    fn both_ways_agree_on_cells_that_keep_their_sum() {
        let count = 30;
        let mut entries = Vec::new();
        for at in 0..count {
            let neighbours = [(at + 1) % count, (at + count - 1) % count];
            entries.extend(neighbours.map(|other| entry(at, other, 0.4)));
            entries.push(entry(at, at, -0.8));
        }
        let mut right = DVector::from_fn(count, |at, _| generic_weight(at, 1));
        right.add_scalar_mut(-right.mean());
        let dense = by_singular_values(&entries, count, &right).unwrap();
        let sparse = by_regularisation(&entries, count, &right).unwrap();
        assert_eq!([dense.undetermined.len(), sparse.undetermined.len()], [count; 2]);
        approx::assert_abs_diff_eq!(dense.step, sparse.step, epsilon = 1e-5);
        assert!(by_elimination(&entries, count, &right).is_none());

        // A leak makes the solution the only one.
        entries[2].value -= 0.1;
        let dense = by_singular_values(&entries, count, &right).unwrap();
        let eliminated = by_elimination(&entries, count, &right).unwrap();
        approx::assert_abs_diff_eq!(dense.step, eliminated.step, epsilon = 1e-9);
    }
}
