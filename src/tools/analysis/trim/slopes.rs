//! The Jacobian of a steady state's equations.
//!
//! A small model gets central differences, which average a kink and see through everything. A large one
//! gets the sparse Jacobian of the chain rule. That does not see through a tree, so the few columns that
//! a tree reads are found by halving, and get differences too.

use nalgebra::DVector;

use super::least_step::MOST_FOR_SVD;
use super::problem::{Problem, Reading, Residual};
use crate::runtime::sim::Error;
use crate::runtime::sim::linear::{Entry, SparseMatrix, generic_weight, operating_point};
use crate::tools::analysis::free::Stencil;
use crate::tools::analysis::linearize::refuse_dense;

/// The step of a central difference, as a share of the value: about the cube root of a float's precision.
pub const DIFFERENCE: f64 = 6e-6;
/// A value counts as at least this share of its unit.
const LEAST_SIZE: f64 = 0.01;
/// The chain rule explains a difference if it is off by no more than this share of its terms.
const EXPLAINED: f64 = 1e-4;

impl Problem {
    fn step(&self, values: &[f64], column: usize) -> f64 {
        DIFFERENCE * values[column].abs().max(LEAST_SIZE * self.units[column])
    }

    /// The slopes with the balances, where there are many and the chain rule gives them.
    fn chain_rule(&mut self, values: &[f64]) -> Result<Option<SparseMatrix>, Error> {
        if self.balances <= MOST_FOR_SVD || self.residual == Residual::Step {
            return Ok(None);
        }
        let run = self.row(values, Reading::Steady)?;
        let model = run.model.clone();
        if model.system.equations.is_none() {
            return Ok(None);
        }
        let point = operating_point(&model, run)?;
        refuse_dense(&point)?;
        Ok(Some(point.jacobian(&point.values)))
    }

    /// Whether the `slopes` tell what a small change of these columns does.
    fn explains(
        &mut self,
        slopes: &SparseMatrix,
        values: &[f64],
        columns: &[usize],
    ) -> Result<bool, Error> {
        let mut below = values.to_vec();
        let mut above = values.to_vec();
        for &column in columns {
            let step = self.step(values, column) * generic_weight(column, 0);
            below[column] = self.unknowns[column].clamp(values[column] - step);
            above[column] = self.unknowns[column].clamp(values[column] + step);
        }
        let Some(from) = self.residuals(&below)? else { return Ok(false) };
        let Some(to) = self.residuals(&above)? else { return Ok(false) };
        for row in 0..slopes.nrows() {
            let mut unexplained = to[row] - from[row];
            let mut size = 0.0;
            for &Entry { column, value, .. } in slopes.row(row) {
                let term = value * (above[column] - below[column]);
                unexplained -= term;
                size += term.abs();
            }
            if unexplained.abs() > EXPLAINED * size + f64::EPSILON * to[row].abs() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Those of the columns whose `slopes` lack something.
    fn unexplained(
        &mut self,
        slopes: &SparseMatrix,
        values: &[f64],
        columns: &[usize],
    ) -> Result<Vec<usize>, Error> {
        let mut found = Vec::new();
        let mut waiting = vec![columns];
        while let Some(part) = waiting.pop() {
            if part.is_empty() || self.explains(slopes, values, part)? {
                continue;
            }
            if let [column] = *part {
                found.push(column);
            } else {
                let (first, second) = part.split_at(part.len() / 2);
                waiting.extend([second, first]);
            }
        }
        Ok(found)
    }

    /// The slopes of all equations with the unknowns that are wanted.
    pub fn slopes(
        &mut self,
        values: &[f64],
        residuals: &DVector<f64>,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        let mut needs_differences = vec![true; values.len()];
        if let Some(exact) = self.chain_rule(values)? {
            needs_differences[..self.balances].fill(false);
            for entry in exact.entries().iter().filter(|entry| !entry.value.is_finite()) {
                needs_differences[entry.column] = true;
            }
            let finite = exact.rearranged([exact.nrows(), exact.ncols()], |row, column| {
                (!needs_differences[column]).then_some((row, column))
            });
            if self.has_tree {
                let is_exact = |&column: &usize| is_wanted(column) && !needs_differences[column];
                let columns: Vec<_> = (0..self.balances).filter(is_exact).collect();
                for column in self.unexplained(&finite, values, &columns)? {
                    needs_differences[column] = true;
                }
            }
            let is_kept =
                |entry: &&Entry| is_wanted(entry.column) && !needs_differences[entry.column];
            entries.extend(finite.entries().iter().filter(is_kept));
        }
        for column in (0..values.len()).filter(|&at| is_wanted(at) && needs_differences[at]) {
            let step = self.step(values, column);
            let stencil = Stencil::central(values, column, &self.unknowns[column], step);
            let mut outcomes = Vec::new();
            for point in stencil.points(values) {
                outcomes.push(self.residuals(&point)?);
            }
            for (row, &value) in
                stencil.slopes(residuals, &mut outcomes.into_iter()).iter().enumerate()
            {
                if value != 0.0 {
                    entries.push(Entry { row, column, value });
                }
            }
        }
        Ok(entries)
    }
}
