//! Sparse LU, column by column (Gilbert and Peierls, 1988), in an order of approximate minimum degree.
//!
//! The matrices of implicit steps nearly always have good pivots on the diagonal. While they do,
//! the last factors' structure is used again. That does the same arithmetic as starting afresh, so a
//! result never depends on what was factored before it.

use super::triangle::Triangle;
use super::{LinearSolver, Pattern};
use crate::numerics::solver::Unsolved;

/// The diagonal is the pivot if it is at least this share of the largest candidate.
const THRESHOLD: f64 = 1e-3;
/// A pivot counts as 0 below this share of the entry that was given, since rounding leaves as much.
const CANCELLED: f64 = 16.0 * f64::EPSILON;
/// The pivot column of a row that is not yet any column's pivot.
const NONE: u32 = u32::MAX;

pub fn is_good_pivot(pivot: f64, other: f64) -> bool {
    pivot.abs() >= THRESHOLD * other.abs()
}

#[derive(Clone, Copy)]
struct SparseEntry {
    row: u32,
    value: f64,
}

/// A matrix's entries, column after column.
#[derive(Default)]
struct SparseColumns {
    entries: Vec<SparseEntry>,
    starts: Vec<usize>,
}

impl SparseColumns {
    fn clear(&mut self) {
        self.entries.clear();
        self.starts.clear();
        self.starts.push(0);
    }

    fn column(&self, column: usize) -> &[SparseEntry] {
        &self.entries[self.starts[column]..self.starts[column + 1]]
    }

    fn all(&self) -> impl DoubleEndedIterator<Item = &[SparseEntry]> {
        self.starts.windows(2).map(|bounds| &self.entries[bounds[0]..bounds[1]])
    }

    fn column_mut(&mut self, column: usize) -> &mut [SparseEntry] {
        &mut self.entries[self.starts[column]..self.starts[column + 1]]
    }

    fn push_column(&mut self, rows: impl Iterator<Item = u32>) {
        self.entries.extend(rows.map(|row| SparseEntry { row, value: 0.0 }));
        self.starts.push(self.entries.len());
    }
}

pub struct SparseLu {
    /// The caller's number of each row and column.
    order: Vec<usize>,
    matrix: SparseColumns,
    /// For each entry of the pattern, its place in `matrix`.
    places: Vec<usize>,
    /// The factors of `L D U`, where `L` and `U` have ones on their diagonals.
    lower: SparseColumns,
    inverse_pivots: Vec<f64>,
    upper: SparseColumns,
    /// `L`, and `U` with its rows and columns in reverse order.
    packed: [Triangle; 2],
    /// The row that is each column's pivot, and the column whose pivot each row is.
    pivot_rows: Vec<u32>,
    pivot_columns: Vec<u32>,
    has_diagonal_pivots: bool,
    /// One column, spread out. It is all zeros between uses.
    work: Vec<f64>,
    solution: Vec<f64>,
    reversed: Vec<f64>,
    is_reached: Vec<bool>,
    reached: Vec<u32>,
}

/// The distinct places, by column and then by row.
fn compress(len: usize, places: impl Iterator<Item = (usize, usize)>) -> SparseColumns {
    let mut sorted: Vec<_> = places.map(|(row, column)| (column, row)).collect();
    sorted.sort_unstable();
    sorted.dedup();
    let mut rest = &sorted[..];
    let mut matrix = SparseColumns::default();
    matrix.clear();
    for column in 0..len {
        let count = rest.iter().take_while(|place| place.0 == column).count();
        matrix.push_column(rest[..count].iter().map(|place| place.1 as u32));
        rest = &rest[count..];
    }
    matrix
}

fn minimum_degree_order(pattern: &Pattern) -> Vec<usize> {
    let matrix = compress(pattern.len, pattern.with_diagonal().entries.into_iter());
    let rows: Vec<_> = matrix.entries.iter().map(|entry| entry.row as usize).collect();
    let ordered = amd::order(pattern.len, &matrix.starts, &rows, &amd::Control::default());
    ordered.expect("the columns are sorted and in range").0
}

impl SparseLu {
    pub fn new(pattern: &Pattern) -> Self {
        let len = pattern.len;
        let order = minimum_degree_order(pattern);
        let position = super::positions(&order);
        let moved =
            || pattern.entries.iter().map(|&(row, column)| (position[row], position[column]));
        let matrix = compress(len, moved());
        let place = |(row, column): (usize, usize)| {
            matrix.starts[column]
                + matrix.column(column).partition_point(|entry| (entry.row as usize) < row)
        };
        Self {
            places: moved().map(place).collect(),
            order,
            matrix,
            lower: SparseColumns::default(),
            inverse_pivots: vec![0.0; len],
            upper: SparseColumns::default(),
            packed: Default::default(),
            pivot_rows: vec![0; len],
            pivot_columns: vec![NONE; len],
            has_diagonal_pivots: false,
            work: vec![0.0; len],
            solution: vec![0.0; len],
            reversed: vec![0.0; len],
            is_reached: vec![false; len],
            reached: Vec::new(),
        }
    }

    /// Lists the rows in which this column of the factors has entries: first those of `U`, in order.
    fn find_structure(&mut self, column: usize) {
        self.reached.clear();
        self.reached.extend(self.matrix.column(column).iter().map(|entry| entry.row));
        for &row in &self.reached {
            self.is_reached[row as usize] = true;
        }
        // A row that is an earlier column's pivot brings in all the rows of that column.
        let mut next = 0;
        while let Some(&row) = self.reached.get(next) {
            next += 1;
            let earlier = self.pivot_columns[row as usize];
            if earlier == NONE {
                continue;
            }
            for entry in self.lower.column(earlier as usize) {
                if !self.is_reached[entry.row as usize] {
                    self.is_reached[entry.row as usize] = true;
                    self.reached.push(entry.row);
                }
            }
        }
        for &row in &self.reached {
            self.is_reached[row as usize] = false;
        }
        self.reached.sort_unstable_by_key(|&row| (self.pivot_columns[row as usize], row));
        let earlier = self.reached.iter().map(|&row| self.pivot_columns[row as usize]);
        self.upper.push_column(earlier.take_while(|&earlier| earlier != NONE));
    }

    /// Takes the earlier columns from this one. Fills `U`, and leaves the rest in `work`.
    #[inline(always)]
    fn eliminate(&mut self, column: usize) {
        for entry in self.matrix.column(column) {
            self.work[entry.row as usize] = entry.value;
        }
        for entry in self.upper.column_mut(column) {
            let earlier = entry.row as usize;
            let value = std::mem::take(&mut self.work[self.pivot_rows[earlier] as usize]);
            entry.value = value * self.inverse_pivots[earlier];
            for below in self.lower.column(earlier) {
                self.work[below.row as usize] -= below.value * value;
            }
        }
    }

    /// Fills this column of `L`. Returns whether the pivot is good.
    #[inline(always)]
    fn divide(&mut self, column: usize) -> bool {
        let row = self.pivot_rows[column];
        let pivot = std::mem::take(&mut self.work[row as usize]);
        let given = self.matrix.column(column).iter().find(|entry| entry.row == row);
        let least = match given {
            Some(entry) => CANCELLED * entry.value.abs(),
            None => 0.0,
        };
        let mut is_good = pivot.abs() > least;
        self.inverse_pivots[column] = 1.0 / pivot;
        for entry in self.lower.column_mut(column) {
            let value = std::mem::take(&mut self.work[entry.row as usize]);
            is_good &= is_good_pivot(pivot, value);
            entry.value = value * self.inverse_pivots[column];
        }
        is_good
    }

    /// Factors with the last structure and pivots. Returns whether those are still good.
    fn refactor(&mut self) -> bool {
        for column in 0..self.order.len() {
            self.eliminate(column);
            if !self.divide(column) {
                return false;
            }
        }
        true
    }

    fn factor_afresh(&mut self) -> Result<(), Unsolved> {
        self.lower.clear();
        self.upper.clear();
        self.pivot_columns.fill(NONE);
        for column in 0..self.order.len() {
            self.find_structure(column);
            self.eliminate(column);
            let candidates = &self.reached[self.upper.column(column).len()..];
            let size = |row: u32| self.work[row as usize].abs();
            let largest = candidates.iter().copied().max_by(|&a, &b| size(a).total_cmp(&size(b)));
            let largest = largest.ok_or(Unsolved::Singular)?;
            let diagonal = column as u32;
            let row = if size(diagonal) > 0.0 && is_good_pivot(size(diagonal), size(largest)) {
                diagonal
            } else {
                largest
            };
            self.pivot_rows[column] = row;
            self.pivot_columns[row as usize] = diagonal;
            self.lower.push_column(candidates.iter().copied().filter(|&other| other != row));
            if !self.divide(column) {
                return Err(Unsolved::Singular);
            }
        }
        self.has_diagonal_pivots = (0..).zip(&self.pivot_rows).all(|(column, &row)| row == column);
        for entry in &mut self.lower.entries {
            entry.row = self.pivot_columns[entry.row as usize];
        }
        Ok(())
    }
}

impl LinearSolver for SparseLu {
    fn factor(&mut self, values: &[f64]) -> Result<(), Unsolved> {
        // Unlike `all`, a loop that never ends early becomes SIMD.
        if !values.iter().fold(true, |all, value| all & value.is_finite()) {
            return Err(Unsolved::NotFinite);
        }
        for entry in &mut self.matrix.entries {
            entry.value = 0.0;
        }
        for (&place, value) in self.places.iter().zip(values) {
            self.matrix.entries[place].value += value;
        }
        self.has_diagonal_pivots = self.has_diagonal_pivots && self.refactor();
        if !self.has_diagonal_pivots {
            self.factor_afresh()?;
        }
        let [lower, upper] = &mut self.packed;
        let len = self.order.len() as u32;
        lower.fill(
            self.lower.all().map(|column| column.iter().map(|entry| (entry.row, entry.value))),
        );
        let reversed = |entry: &SparseEntry| (len - 1 - entry.row, entry.value);
        upper.fill(self.upper.all().rev().map(|column| column.iter().map(reversed)));
        Ok(())
    }

    fn solve(&mut self, right: &mut [f64]) {
        let x = &mut self.solution[..];
        let [lower, upper] = &self.packed;
        for (x, &row) in x.iter_mut().zip(&self.pivot_rows) {
            *x = right[self.order[row as usize]];
        }
        lower.substitute(x);
        let reversed = &mut self.reversed[..];
        for (out, (x, inverse)) in reversed.iter_mut().rev().zip(x.iter().zip(&self.inverse_pivots))
        {
            *out = x * inverse;
        }
        upper.substitute(reversed);
        for (&x, &column) in reversed.iter().rev().zip(&self.order) {
            right[column] = x;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// A heavy entry in each row and column keeps the matrix regular, on the diagonal or off it.
        #[test]
        fn a_known_solution_is_found_whatever_was_factored_before(
            len in 1..30usize,
            shift in 0..3usize,
            others in prop::collection::vec((0..30usize, 0..30usize, -1.0..1.0), 0..60),
        ) {
            let heavy = (0..len).flat_map(|at| [(at, (at + shift) % len, 1e5), (at, at, 0.0)]);
            let all: Vec<_> = heavy.chain(others.iter().map(|&(row, column, value)| (row % len, column % len, value))).collect();
            let pattern = Pattern { len, entries: all.iter().map(|entry| (entry.0, entry.1)).collect() };
            let solved = |lu: &mut SparseLu| {
                let mut right = vec![0.0; len];
                for &(row, column, value) in all.iter() { right[row] += value * (column + 1) as f64; }
                lu.factor(&all.iter().map(|entry| entry.2).collect::<Vec<_>>()).unwrap();
                lu.solve(&mut right);
                right
            };
            let fresh = solved(&mut SparseLu::new(&pattern));
            prop_assert!((1..).zip(&fresh).all(|(expected, x)| (x - f64::from(expected)).abs() < 1e-9));
            let mut used = SparseLu::new(&pattern);
            used.factor(&all.iter().map(|entry| if entry.0 == entry.1 { 99.0 } else { 1.0 }).collect::<Vec<_>>()).unwrap();
            prop_assert_eq!(solved(&mut used), fresh);
        }
    }

    #[test]
    fn a_singular_matrix_is_found() {
        assert_eq!(
            SparseLu::new(&Pattern::full(2)).factor(&[0.1, 0.3, 0.2, 0.6]),
            Err(Unsolved::Singular)
        );
        let empty_column = Pattern { len: 2, entries: vec![(0, 0), (1, 0)] };
        assert_eq!(SparseLu::new(&empty_column).factor(&[1.0, 1.0]), Err(Unsolved::Singular));
    }
}
