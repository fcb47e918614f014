//! Dense LU with partial pivoting, for small systems.

use nalgebra::{DMatrix, DVectorViewMut, Dyn, LU};

use super::{LinearSolver, Pattern};
use crate::numerics::solver::Unsolved;

/// A pivot counts as 0 below this share of the terms that were taken from it.
const CANCELLED: f64 = 4.0 * f64::EPSILON;
/// A lone entry is 1 less a derivative, so one this small is what rounding has left of 0.
const LEAST_LONE_ENTRY: f64 = 2.0 * f64::EPSILON;

/// An LU factorisation that is kept for as long as its matrix stays the same.
pub struct DenseLu {
    pattern: Pattern,
    /// The entries that were last factored.
    values: Vec<f64>,
    /// Rows and columns are scaled by powers of two, so that units cannot make it look singular.
    row_scales: Vec<f64>,
    column_scales: Vec<f64>,
    lu: Option<LU<f64, Dyn, Dyn>>,
}

/// The power of two that brings `largest` to between 1 and 2.
pub fn scale_for(largest: f64) -> f64 {
    let power = f64::from_bits(largest.to_bits() & f64::INFINITY.to_bits());
    if power.is_normal() { 1.0 / power } else { 1.0 }
}

impl DenseLu {
    pub fn new(pattern: Pattern) -> Self {
        Self {
            pattern,
            values: Vec::new(),
            row_scales: Vec::new(),
            column_scales: Vec::new(),
            lu: None,
        }
    }

    fn only_entry(&self) -> f64 {
        self.values.iter().sum()
    }

    fn factor_anew(&mut self) {
        let mut scaled = DMatrix::zeros(self.pattern.len, self.pattern.len);
        for (&place, value) in self.pattern.entries.iter().zip(&self.values) {
            scaled[place] = if scaled[place] == 0.0 { *value } else { scaled[place] + value };
        }
        self.row_scales = scaled.row_iter().map(|row| scale_for(row.amax())).collect();
        for (mut row, &scale) in scaled.row_iter_mut().zip(&self.row_scales) {
            row *= scale;
        }
        self.column_scales = scaled.column_iter().map(|column| scale_for(column.amax())).collect();
        for (mut column, &scale) in scaled.column_iter_mut().zip(&self.column_scales) {
            column *= scale;
        }
        let lu = scaled.lu();
        self.lu = if is_singular(&lu) { None } else { Some(lu) };
    }
}

impl LinearSolver for DenseLu {
    fn factor(&mut self, values: &[f64]) -> Result<(), Unsolved> {
        if !values.iter().all(|value| value.is_finite()) {
            return Err(Unsolved::NotFinite);
        }
        if self.values != values {
            values.clone_into(&mut self.values);
            if self.pattern.len > 1 {
                self.factor_anew();
            }
        }
        let is_regular = match self.pattern.len {
            1 => self.only_entry().abs() > LEAST_LONE_ENTRY,
            _ => self.lu.is_some(),
        };
        if is_regular { Ok(()) } else { Err(Unsolved::Singular) }
    }

    fn solve(&mut self, right: &mut [f64]) {
        let Some(lu) = &self.lu else {
            right[0] /= self.only_entry();
            return;
        };
        multiply(right, &self.row_scales);
        lu.solve_mut(&mut DVectorViewMut::from_slice(right, self.pattern.len));
        multiply(right, &self.column_scales);
    }
}

fn multiply(values: &mut [f64], scales: &[f64]) {
    for (value, scale) in values.iter_mut().zip(scales) {
        *value *= scale;
    }
}

/// A pivot counts as 0 if it is what rounding leaves of the terms that were taken from it. One that
/// is merely small, as in a loop of high gain, does not.
fn is_singular(lu: &LU<f64, Dyn, Dyn>) -> bool {
    let factors = lu.lu_internal();
    (0..factors.nrows()).any(|at| {
        let taken: f64 = (0..at).map(|k| (factors[(at, k)] * factors[(k, at)]).abs()).sum();
        factors[(at, at)].abs() <= CANCELLED * taken
    })
}
