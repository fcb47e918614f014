//! Solves a dense network at one frequency after another, by Laub's method (1981).
//!
//! The states are brought to Hessenberg form once. Elimination then takes in one state's row for each
//! column, so it has only that row, the one before and those of the links to choose a pivot from. The
//! outputs' rows go along, and end as the response. That takes n^2 steps a frequency, and not n^3.

use nalgebra::DMatrix;

use super::network::{Network, Phasor};
use super::response::Determinant;
use crate::runtime::sim::Error;
use crate::runtime::sim::linear::reduce_to_hessenberg;

/// The two parts lie apart, so that the loops over them are vectorised.
#[derive(Clone)]
struct ComplexRow {
    re: Vec<f64>,
    im: Vec<f64>,
}

impl ComplexRow {
    fn at(&self, column: usize) -> Phasor {
        Phasor::new(self.re[column], self.im[column])
    }

    /// Becomes `factor * row`, from a column on.
    fn load(&mut self, first: usize, factor: Phasor, row: &[f64]) {
        let parts = self.re[first..].iter_mut().zip(&mut self.im[first..]);
        for ((re, im), entry) in parts.zip(&row[first..]) {
            *re = factor.re * entry;
            *im = factor.im * entry;
        }
    }

    fn subtract_at(&mut self, column: usize, value: Phasor) {
        self.re[column] -= value.re;
        self.im[column] -= value.im;
    }

    /// Takes from the later columns the multiple of the `pivot` row that clears this one.
    fn eliminate(&mut self, column: usize, pivot: &Self) {
        let factor = self.at(column) / pivot.at(column);
        let later = column + 1;
        let own = self.re[later..].iter_mut().zip(&mut self.im[later..]);
        let theirs = pivot.re[later..].iter().zip(&pivot.im[later..]);
        for ((re, im), (pivot_re, pivot_im)) in own.zip(theirs) {
            *re -= factor.re * pivot_re - factor.im * pivot_im;
            *im -= factor.re * pivot_im + factor.im * pivot_re;
        }
    }
}

pub struct Hessenberg<'a> {
    network: &'a Network,
    /// The columns of this are the network's rows, in the new basis.
    rows: DMatrix<f64>,
}

impl<'a> Hessenberg<'a> {
    pub fn new(network: &'a Network) -> Result<Self, Error> {
        let mut matrix = network.matrix.dense();
        reduce_to_hessenberg(&mut matrix, network.states, &network.options)?;
        Ok(Self { network, rows: matrix.transpose() })
    }

    fn row(&self, row: usize) -> &[f64] {
        &self.rows.as_slice()[row * self.rows.nrows()..][..self.rows.nrows()]
    }

    fn new_row(&self, row: usize, factor: Phasor) -> ComplexRow {
        let zeros = vec![0.0; self.rows.nrows()];
        let mut new = ComplexRow { re: zeros.clone(), im: zeros };
        new.load(0, factor, self.row(row));
        new
    }

    /// The response from each input, a column, to each output, and the determinant but for a constant
    /// sign. `None` on a pole.
    pub fn solve(&self, omega: f64) -> Option<(DMatrix<Phasor>, Determinant)> {
        let network = self.network;
        let variable = network.variable(omega);
        let mut outputs: Vec<_> =
            network.outputs().map(|row| self.new_row(row, Phasor::ONE)).collect();
        let mut candidates = Vec::new();
        for (row, link) in (network.states..).zip(&network.links) {
            let mut candidate = self.new_row(row, link.factor(omega));
            candidate.subtract_at(row, Phasor::ONE);
            candidates.push(candidate);
        }
        let mut first = self.new_row(0, Phasor::ONE);
        let mut spare = first.clone();
        first.subtract_at(0, variable);
        candidates.push(first);

        let mut determinant = Determinant::ONE;
        for column in 0..network.inner() {
            if column + 1 < network.states {
                spare.load(column, Phasor::ONE, self.row(column + 1));
                spare.subtract_at(column + 1, variable);
                candidates.push(spare);
            }
            let size = |at: &usize| candidates[*at].at(column).l1_norm();
            let best = (0..candidates.len()).max_by(|a, b| size(a).total_cmp(&size(b)))?;
            let pivot = candidates.remove(best);
            if pivot.at(column) == Phasor::ZERO {
                return None;
            }
            determinant.multiply(pivot.at(column));
            // It has moved up past so many rows.
            if best % 2 == 1 {
                determinant.negate();
            }
            for row in candidates.iter_mut().chain(&mut outputs) {
                row.eliminate(column, &pivot);
            }
            spare = pivot;
        }
        let inputs = network.inputs();
        let entry = |output: usize, input| outputs[output].at(inputs.start + input);
        Some((DMatrix::from_fn(outputs.len(), inputs.len(), entry), determinant))
    }
}
