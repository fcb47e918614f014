//! Solves a sparse network at one frequency after another, by a complex LU factorisation.
//!
//! It goes column by column (Gilbert and Peierls, 1988), in an order of approximate minimum degree.
//! Neighbouring frequencies mostly have the same pivots. So, as in a circuit simulator's AC analysis,
//! the last structure is used again for as long as its pivots are good.

use nalgebra::DMatrix;

use super::network::{Network, Phasor};
use super::response::Determinant;
use crate::runtime::sim::linear::{Entry, SparseMatrix};

/// The diagonal becomes the pivot if it is at least this share of the largest candidate, and a pivot
/// stays while it is at least the next.
const CHOSEN_PIVOT: f64 = 0.1;
const KEPT_PIVOT: f64 = 0.01;
/// A solution is refined once if some equation is off by more than this share of its terms.
const BACKWARD_ERROR: f64 = 1e-13;
const NOT_YET: usize = usize::MAX;

#[derive(Clone, Copy)]
struct ComplexEntry {
    row: usize,
    value: Phasor,
}

/// A matrix's entries, column after column.
struct Columns {
    entries: Vec<ComplexEntry>,
    starts: Vec<usize>,
}

impl Columns {
    fn new() -> Self {
        Self { entries: Vec::new(), starts: vec![0] }
    }

    fn push(&mut self, rows: impl Iterator<Item = usize>) {
        self.entries.extend(rows.map(|row| ComplexEntry { row, value: Phasor::ZERO }));
        self.starts.push(self.entries.len());
    }

    #[inline]
    fn column(&self, column: usize) -> &[ComplexEntry] {
        &self.entries[self.starts[column]..self.starts[column + 1]]
    }

    #[inline]
    fn column_mut(&mut self, column: usize) -> &mut [ComplexEntry] {
        &mut self.entries[self.starts[column]..self.starts[column + 1]]
    }
}

/// An order of the states and links, and the multiplications that a factorisation takes in it.
pub struct Ordering {
    order: Vec<usize>,
    pub work: usize,
}

impl Ordering {
    pub fn of(network: &Network) -> Self {
        let len = network.inner();
        let mut starts = vec![0];
        let mut columns = Vec::new();
        for row in 0..len {
            let others = network.matrix.row(row).iter().map(|entry| entry.column);
            columns.extend(others.filter(|&column| column < len && column != row));
            columns.push(row);
            columns[starts[row]..].sort_unstable();
            starts.push(columns.len());
        }
        let ordered = amd::order(len, &starts, &columns, &amd::Control::default());
        let (order, _, about) = ordered.expect("the rows are sorted and in range");
        Self { order, work: about.n_mult_subs_lu }
    }
}

/// The equations `(D(s) - F(s) M) x = F(s) B u`. `D` has `s` for a state and 1 for a link, and `F` has 1
/// for a state and its delay for a link. All is in the order of elimination.
pub struct SparseLu<'a> {
    network: &'a Network,
    /// Where each state and link stands in that order.
    positions: Vec<usize>,
    /// The rows of this are the columns of `M`, and then those of `B`.
    by_columns: SparseMatrix,
    outputs: SparseMatrix,
    /// The diagonals of `D` and `F`.
    diagonal: Vec<Phasor>,
    factors: Vec<Phasor>,

    /// Below the pivots and divided by them, by the rows of the equations.
    lower: Columns,
    /// Above the pivots, by the columns whose pivots those rows are.
    upper: Columns,
    inverse_pivots: Vec<Phasor>,
    pivot_rows: Vec<usize>,
    has_structure: bool,
    /// One column, spread out. It is all zeros between uses.
    work: Vec<Phasor>,
}

impl<'a> SparseLu<'a> {
    pub fn new(network: &'a Network, Ordering { order, .. }: Ordering) -> Self {
        let len = order.len();
        let mut positions = vec![0; len];
        for (position, &at) in order.iter().enumerate() {
            positions[at] = position;
        }
        let columns: Vec<_> = order.iter().copied().chain(network.inputs()).collect();
        Self {
            network,
            positions,
            by_columns: network.matrix.select(&order, &columns).transpose(),
            outputs: network.matrix.select(&Vec::from_iter(network.outputs()), &columns),
            diagonal: vec![Phasor::ONE; len],
            factors: vec![Phasor::ONE; len],
            lower: Columns::new(),
            upper: Columns::new(),
            inverse_pivots: vec![Phasor::ZERO; len],
            pivot_rows: vec![0; len],
            has_structure: false,
            work: vec![Phasor::ZERO; len],
        }
    }

    fn len(&self) -> usize {
        self.positions.len()
    }

    /// Takes the earlier columns from this one. Fills `upper`, and leaves the rest in `work`.
    #[inline(always)]
    fn eliminate(&mut self, column: usize) {
        let work = &mut self.work[..];
        for &Entry { column: row, value, .. } in self.by_columns.row(column) {
            work[row] = self.factors[row] * -value;
        }
        work[column] += self.diagonal[column];
        for entry in self.upper.column_mut(column) {
            entry.value = std::mem::take(&mut work[self.pivot_rows[entry.row]]);
            for below in self.lower.column(entry.row) {
                work[below.row] -= below.value * entry.value;
            }
        }
    }

    /// Fills this column of `lower`. Returns whether the pivot is good.
    #[inline(always)]
    fn divide(&mut self, column: usize) -> bool {
        let pivot = std::mem::take(&mut self.work[self.pivot_rows[column]]);
        let inverse = pivot.conj() * pivot.norm_sqr().recip();
        self.inverse_pivots[column] = inverse;
        let mut is_good = inverse.is_finite();
        for entry in self.lower.column_mut(column) {
            entry.value = std::mem::take(&mut self.work[entry.row]) * inverse;
            is_good &= entry.value.norm_sqr() <= 1.0 / (KEPT_PIVOT * KEPT_PIVOT);
        }
        is_good
    }

    /// Chooses the pivots anew. Returns false if the matrix is singular.
    fn factor_afresh(&mut self) -> bool {
        self.lower = Columns::new();
        self.upper = Columns::new();
        let mut pivot_columns = vec![NOT_YET; self.len()];
        let mut reached_by = vec![NOT_YET; self.len()];
        let mut rows = Vec::new();
        for column in 0..self.len() {
            // The column has entries wherever its own rows lead, through the earlier columns.
            rows.clear();
            let mut reach = |row: usize, rows: &mut Vec<usize>| {
                if std::mem::replace(&mut reached_by[row], column) != column {
                    rows.push(row);
                }
            };
            reach(column, &mut rows);
            for entry in self.by_columns.row(column) {
                reach(entry.column, &mut rows);
            }
            let mut next = 0;
            while let Some(&row) = rows.get(next) {
                next += 1;
                if pivot_columns[row] != NOT_YET {
                    for below in self.lower.column(pivot_columns[row]) {
                        reach(below.row, &mut rows);
                    }
                }
            }
            rows.sort_unstable_by_key(|&row| (pivot_columns[row], row));
            let (above, candidates) =
                rows.split_at(rows.partition_point(|&row| pivot_columns[row] != NOT_YET));
            self.upper.push(above.iter().map(|&row| pivot_columns[row]));
            self.eliminate(column);

            let weight = |&row: &usize| {
                let preference = if row == column { 1.0 / CHOSEN_PIVOT } else { 1.0 };
                preference * self.work[row].l1_norm()
            };
            let Some(&pivot) = candidates.iter().max_by(|a, b| weight(a).total_cmp(&weight(b)))
            else {
                return false;
            };
            self.pivot_rows[column] = pivot;
            pivot_columns[pivot] = column;
            self.lower.push(candidates.iter().copied().filter(|&row| row != pivot));
            if !self.divide(column) {
                return false;
            }
        }
        true
    }

    /// Returns false on a pole.
    fn factor(&mut self, omega: f64) -> bool {
        let (states, links) = self.positions.split_at(self.network.states);
        let variable = self.network.variable(omega);
        for &state in states {
            self.diagonal[state] = variable;
        }
        for (&link, delay) in links.iter().zip(&self.network.links) {
            self.factors[link] = delay.factor(omega);
        }
        let mut column = 0;
        while self.has_structure && column < self.len() {
            self.eliminate(column);
            self.has_structure = self.divide(column);
            column += 1;
        }
        if !self.has_structure {
            self.has_structure = self.factor_afresh();
        }
        self.has_structure
    }

    /// Uses up `right`.
    fn solve(&self, right: &mut [Phasor], solution: &mut [Phasor]) {
        for (column, value) in solution.iter_mut().enumerate() {
            *value = right[self.pivot_rows[column]];
            for below in self.lower.column(column) {
                right[below.row] -= below.value * *value;
            }
        }
        for column in (0..self.len()).rev() {
            let value = solution[column] * self.inverse_pivots[column];
            solution[column] = value;
            for above in self.upper.column(column) {
                solution[above.row] -= above.value * value;
            }
        }
    }

    /// What is left of each equation, if one is off by more than rounding. `values` has the solution
    /// and then the inputs.
    fn residuals(&self, values: &[Phasor]) -> Option<Vec<Phasor>> {
        let mut sums = vec![(Phasor::ZERO, 0.0); self.len()];
        for &Entry { row: column, column: row, value } in self.by_columns.entries() {
            let term = values[column] * value;
            sums[row].0 += term;
            sums[row].1 += term.l1_norm();
        }
        let mut is_off = false;
        for (row, (sum, size)) in sums.iter_mut().enumerate() {
            *sum = self.factors[row] * *sum - self.diagonal[row] * values[row];
            is_off |= sum.l1_norm() > BACKWARD_ERROR * *size;
        }
        is_off.then(|| sums.into_iter().map(|(sum, _)| sum).collect())
    }

    /// From each input, a column, to each output. `None` on a pole.
    pub fn response(&mut self, omega: f64) -> Option<DMatrix<Phasor>> {
        if !self.factor(omega) {
            return None;
        }
        let len = self.len();
        let inputs = self.network.inputs().len();
        let mut response = DMatrix::zeros(self.outputs.nrows(), inputs);
        for input in 0..inputs {
            let mut right = vec![Phasor::ZERO; len];
            for &Entry { column: row, value, .. } in self.by_columns.row(len + input) {
                right[row] = self.factors[row] * value;
            }
            let mut values = vec![Phasor::ZERO; len + inputs];
            values[len + input] = Phasor::ONE;
            self.solve(&mut right, &mut values[..len]);
            // Pivots that are chosen for sparsity may cost digits, which one refinement wins back (Skeel, 1980).
            if let Some(mut residuals) = self.residuals(&values) {
                self.solve(&mut residuals, &mut right);
                for (value, correction) in values.iter_mut().zip(right) {
                    *value += correction;
                }
            }
            for entry in self.outputs.entries() {
                response[(entry.row, input)] += values[entry.column] * entry.value;
            }
        }
        Some(response)
    }

    /// `None` on a pole.
    pub fn determinant(&mut self, omega: f64) -> Option<Determinant> {
        if !self.factor(omega) {
            return None;
        }
        let mut determinant = Determinant::ONE;
        let mut rows = self.pivot_rows.clone();
        for column in 0..rows.len() {
            determinant.multiply(self.inverse_pivots[column].inv());
            // Each exchange that sorts the rows turns the sign.
            while rows[column] != column {
                let row = rows[column];
                rows.swap(column, row);
                determinant.negate();
            }
        }
        Some(determinant)
    }
}
