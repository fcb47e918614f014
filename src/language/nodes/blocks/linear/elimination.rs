//! Gaussian elimination without branches: each exchange of rows is a select.
//!
//! The result is plain arithmetic, so its derivatives are exact and it can stand wherever a term can.

use super::entry::MatrixEntry::Known;
use super::entry::{Arithmetic, MatrixEntry};
use crate::ir::Binary;

/// A matrix is singular to rounding if errors in its entries grow by this factor in its determinant.
/// Fewer than two digits of a solution would then be right.
const WORST_CONDITION: f64 = 1e14;

#[derive(Clone, Copy, PartialEq)]
pub enum Pivoting {
    Rows,
    /// Columns are exchanged too, so that the pivots that are 0 come last. Only the determinant and
    /// the condition may then be asked for.
    Complete,
}

/// Two rows that change places if `when` holds.
struct Exchange {
    when: MatrixEntry,
    upper: usize,
    lower: usize,
}

/// `P A = L U`.
pub struct Factors<'g> {
    ops: Arithmetic<'g>,
    n: usize,
    /// Row by row: `U`, and below its diagonal `L`, whose own diagonal is 1.
    entries: Vec<MatrixEntry>,
    exchanges: Vec<Exchange>,
    /// -1 after an odd number of exchanges, and otherwise 1.
    sign: MatrixEntry,
}

impl<'g> Factors<'g> {
    pub fn new(
        ops: Arithmetic<'g>,
        n: usize,
        entries: Vec<MatrixEntry>,
        pivoting: Pivoting,
    ) -> Self {
        // A pivot is weighed against its own row, so that an equation's units do not decide.
        let scale = |row: &[MatrixEntry]| {
            let heaviest = row[1..].iter().fold(row[0], |a, &b| ops.heavier(a, b));
            ops.select(heaviest, heaviest, Known(1.0))
        };
        let mut scales: Vec<_> = entries.chunks(n).map(scale).collect();
        let mut factors = Self { ops, n, entries, exchanges: Vec::new(), sign: Known(1.0) };
        for k in 0..n - 1 {
            if pivoting == Pivoting::Complete {
                factors.choose_column(k, &scales);
            }
            factors.choose_row(k, &mut scales);
            factors.eliminate(k);
        }
        factors
    }

    fn at(&self, row: usize, column: usize) -> MatrixEntry {
        self.entries[row * self.n + column]
    }

    fn flip_sign_if(&mut self, when: MatrixEntry) {
        self.sign = self.ops.select(when, self.ops.mul(Known(-1.0), self.sign), self.sign);
    }

    fn choose_column(&mut self, k: usize, scales: &[MatrixEntry]) {
        let ops = self.ops;
        let n = self.n;
        let weight = |column: usize| {
            let scaled = |row: usize| ops.div(self.at(row, column), scales[row]);
            (k + 1..n).fold(scaled(k), |heaviest, row| ops.heavier(heaviest, scaled(row)))
        };
        let weights: Vec<_> = (k..n).map(weight).collect();
        let mut best = weights[0];
        for (column, &weight) in (k..n).zip(&weights).skip(1) {
            let when = ops.outweighs(weight, best);
            best = ops.select(when, weight, best);
            for row in self.entries.chunks_mut(n) {
                ops.swap_if(when, row, k, column);
            }
            self.flip_sign_if(when);
        }
    }

    fn choose_row(&mut self, k: usize, scales: &mut [MatrixEntry]) {
        let ops = self.ops;
        let n = self.n;
        let mut best = ops.div(self.at(k, k), scales[k]);
        for row in k + 1..n {
            let weight = ops.div(self.at(row, k), scales[row]);
            let when = ops.outweighs(weight, best);
            if matches!(when, Known(0.0)) {
                continue;
            }
            best = ops.select(when, weight, best);
            ops.swap_if(when, scales, k, row);
            for column in 0..n {
                ops.swap_if(when, &mut self.entries, k * n + column, row * n + column);
            }
            self.flip_sign_if(when);
            self.exchanges.push(Exchange { when, upper: k, lower: row });
        }
    }

    fn eliminate(&mut self, k: usize) {
        let ops = self.ops;
        let n = self.n;
        // Below a pivot of 0 there are only zeros, and the determinant needs no NaN from them.
        let pivot = ops.select(self.at(k, k), self.at(k, k), Known(1.0));
        for row in k + 1..n {
            let factor = ops.div(self.at(row, k), pivot);
            self.entries[row * n + k] = factor;
            for column in k + 1..n {
                self.entries[row * n + column] =
                    ops.deduct(self.at(row, column), factor, self.at(k, column));
            }
        }
    }

    pub fn determinant(&self) -> MatrixEntry {
        (0..self.n).fold(self.sign, |product, k| self.ops.mul(product, self.at(k, k)))
    }

    /// The `x` of `A x = b`.
    pub fn solve(&self, mut b: Vec<MatrixEntry>) -> Vec<MatrixEntry> {
        for &Exchange { when, upper, lower } in &self.exchanges {
            self.ops.swap_if(when, &mut b, upper, lower);
        }
        self.substitute(b, 0)
    }

    /// The `x` of `L U x = b`, where `b` is 0 above its element `first`.
    fn substitute(&self, mut b: Vec<MatrixEntry>, first: usize) -> Vec<MatrixEntry> {
        let ops = self.ops;
        let n = self.n;
        for row in first + 1..n {
            b[row] = (first..row).fold(b[row], |rest, k| ops.deduct(rest, self.at(row, k), b[k]));
        }
        for row in (0..n).rev() {
            let rest = (row + 1..n).fold(b[row], |rest, k| ops.deduct(rest, self.at(row, k), b[k]));
            b[row] = ops.div(rest, self.at(row, row));
        }
        b
    }

    /// A column of the inverse of `L U`.
    fn inverse_column(&self, column: usize) -> Vec<MatrixEntry> {
        let unit = (0..self.n).map(|row| Known(f64::from(row == column)));
        self.substitute(unit.collect(), column)
    }

    /// The inverse of `A`, row by row.
    pub fn inverse(&self) -> Vec<MatrixEntry> {
        let columns: Vec<_> = (0..self.n).map(|column| self.inverse_column(column)).collect();
        let row = |row: usize| {
            let mut entries: Vec<_> = columns.iter().map(|column| column[row]).collect();
            for &Exchange { when, upper, lower } in self.exchanges.iter().rev() {
                self.ops.swap_if(when, &mut entries, upper, lower);
            }
            entries
        };
        (0..self.n).flat_map(row).collect()
    }

    /// 1 unless the matrix is singular, exactly or to rounding.
    ///
    /// An error `e` in the entry `[i][j]` changes the determinant by `e * inverse[j][i]` of itself.
    /// Rounding makes such errors in proportion to the largest product that went into the entry. The
    /// two multiplied have no units, so unlike the usual condition number this ignores all scaling.
    pub fn is_regular(&self) -> MatrixEntry {
        let ops = self.ops;
        let mut squares = Known(0.0);
        for i in 0..self.n {
            for (j, inverse) in self.inverse_column(i).into_iter().enumerate() {
                let product =
                    |k| if k == i { self.at(i, j) } else { ops.mul(self.at(i, k), self.at(k, j)) };
                let largest = (1..=i.min(j)).fold(product(0), |a, k| ops.heavier(a, product(k)));
                let growth = ops.mul(largest, inverse);
                squares = ops.apply(Binary::Add, squares, ops.mul(growth, growth));
            }
        }
        // A pivot of 0 makes the sum infinite or NaN, and nothing outweighs those.
        ops.outweighs(Known(WORST_CONDITION * WORST_CONDITION), squares)
    }
}
