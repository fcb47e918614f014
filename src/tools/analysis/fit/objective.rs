//! The residuals as a function of the free params, and their Jacobian by finite differences.
//!
//! For each experiment, all runs of a Jacobian are one batch, which goes side by side.

use nalgebra::{DMatrix, DVector};

use super::experiment::Experiment;
use crate::runtime::sim::Error;
use crate::tools::analysis::free::{Stencil, Trials, Unknown};

/// A param is as good as 0 if doubling it would change the fit by less than this share of the data.
const FAINT: f64 = 1e-4;
/// The size of such a param counts as this share of its scale, or of 1 if that is less.
const LEAST_SIZE: f64 = 0.01;

/// How the slopes with one param are taken. The step is a share of the param's value.
#[derive(Clone, Copy, PartialEq)]
pub enum Difference {
    Forward(f64),
    Central(f64),
    /// They are not wanted.
    None,
}

/// The residuals at a point, and their slopes with each param.
pub struct Jacobian {
    pub residuals: DVector<f64>,
    pub columns: Vec<DVector<f64>>,
}

impl Jacobian {
    pub fn norms(&self) -> Vec<f64> {
        self.columns.iter().map(DVector::norm).collect()
    }

    /// The Jacobian in an orthonormal basis whose first vector lies along the residuals. It has one row
    /// more than params, and a least-squares step needs nothing else.
    ///
    /// This is the triangle of a QR factorisation by the modified Gram-Schmidt method, which is as
    /// accurate as Householder's (Björck, 1967).
    pub fn compressed(self) -> DMatrix<f64> {
        let mut vectors = self.columns;
        let mut triangle = DMatrix::zeros(vectors.len() + 1, vectors.len());
        vectors.insert(0, self.residuals);
        for row in 0..vectors.len() {
            let (done, later) = vectors.split_at_mut(row + 1);
            let direction = &done[row];
            let length = direction.norm();
            if row > 0 {
                triangle[(row, row - 1)] = length;
            }
            if length == 0.0 {
                continue;
            }
            for (offset, vector) in later.iter_mut().enumerate() {
                let along = direction.dot(vector) / length;
                triangle[(row, row + offset)] = along;
                let factor = along / length;
                for (entry, part) in vector.as_mut_slice().iter_mut().zip(direction.as_slice()) {
                    *entry -= factor * part;
                }
            }
        }
        triangle
    }
}

pub struct Objective {
    /// There is at least one. Their residuals follow each other.
    pub experiments: Vec<Experiment>,
    /// Error control has taken over a run of the latest batch.
    pub has_met_error_control: bool,
    data_size: f64,
}

impl Objective {
    pub fn new(experiments: Vec<Experiment>) -> Self {
        let data_size = experiments.iter().map(|it| it.data.size()).fold(0.0, f64::hypot);
        Self { experiments, has_met_error_control: false, data_size }
    }

    /// Those of the first experiment. The others have the same free params.
    pub fn trials(&mut self) -> &mut Trials {
        &mut self.experiments[0].trials
    }

    pub fn unknowns(&self) -> &[Unknown] {
        &self.experiments[0].trials.unknowns
    }

    /// Whether any model names a method with error control.
    pub fn controls_error(&self) -> bool {
        self.experiments.iter().any(|experiment| experiment.controls_error)
    }

    /// The number of measured values.
    pub fn count(&self) -> usize {
        self.experiments.iter().map(|experiment| experiment.data.count()).sum()
    }

    /// See [`Measurements::variation`](super::measured::Measurements::variation).
    pub fn variation(&self) -> f64 {
        self.experiments.iter().map(|experiment| experiment.data.variation()).sum()
    }

    /// Each experiment's part of all residuals.
    pub fn split(&self, residuals: &DVector<f64>) -> Vec<DVector<f64>> {
        let mut parts = Vec::new();
        let mut start = 0;
        for experiment in &self.experiments {
            parts.push(residuals.rows(start, experiment.data.count()).into_owned());
            start += experiment.data.count();
        }
        parts
    }

    /// `None` where a model fails, or gives a value that is not finite.
    pub fn residuals(&mut self, points: &[Vec<f64>]) -> Result<Vec<Option<DVector<f64>>>, Error> {
        let mut all = vec![Some(Vec::new()); points.len()];
        self.has_met_error_control = false;
        for experiment in &mut self.experiments {
            for (joined, outcome) in all.iter_mut().zip(experiment.residuals(points)?) {
                self.has_met_error_control |=
                    outcome.as_ref().is_some_and(|run| run.is_handed_over);
                match (joined.as_mut(), outcome) {
                    (Some(joined), Some(run)) if run.values.norm_squared().is_finite() => {
                        joined.extend_from_slice(run.values.as_slice());
                    }
                    _ => *joined = None,
                }
            }
        }
        Ok(all.into_iter().map(|joined| joined.map(DVector::from_vec)).collect())
    }

    pub fn residuals_at(&mut self, values: &[f64]) -> Result<Option<DVector<f64>>, Error> {
        Ok(self.residuals(&[values.to_vec()])?.remove(0))
    }

    /// The slopes with the `columns`, for params of these sizes.
    fn slopes(
        &mut self,
        values: &[f64],
        known: Option<DVector<f64>>,
        differences: &[Difference],
        columns: &[(usize, f64)],
    ) -> Result<Option<Jacobian>, Error> {
        let mut stencils = Vec::new();
        for &(column, size) in columns {
            let unknown = &self.unknowns()[column];
            stencils.push(match differences[column] {
                Difference::Forward(share) => {
                    Stencil::forward(values, column, unknown, share * size)
                }
                Difference::Central(share) => {
                    Stencil::central(values, column, unknown, share * size)
                }
                Difference::None => Stencil::central(values, column, unknown, 0.0),
            });
        }
        let mut points = if known.is_none() { vec![values.to_vec()] } else { Vec::new() };
        points.extend(stencils.iter().flat_map(|stencil| stencil.points(values)));
        let mut outcomes = self.residuals(&points)?.into_iter();
        let Some(residuals) = known.or_else(|| outcomes.next()?) else { return Ok(None) };
        let columns = stencils.iter().map(|it| it.slopes(&residuals, &mut outcomes)).collect();
        Ok(Some(Jacobian { residuals, columns }))
    }

    /// `known` are the residuals at `values`, if those have been run. `None` if the model fails there.
    pub fn jacobian(
        &mut self,
        values: &[f64],
        known: Option<DVector<f64>>,
        differences: &[Difference],
    ) -> Result<Option<Jacobian>, Error> {
        let unknowns = self.unknowns();
        let least_sizes: Vec<_> =
            unknowns.iter().map(|it| LEAST_SIZE * it.scale().min(1.0)).collect();
        let size = |at: usize| if values[at] == 0.0 { least_sizes[at] } else { values[at].abs() };
        let all: Vec<_> = (0..values.len()).map(|at| (at, size(at))).collect();
        let Some(mut jacobian) = self.slopes(values, known, differences, &all)? else {
            return Ok(None);
        };
        // A param may be far smaller than it started. Only near 0 is its own size too short a step.
        let mut faint = Vec::new();
        for (at, size) in all {
            if size < least_sizes[at]
                && jacobian.columns[at].norm() * size <= FAINT * self.data_size
            {
                faint.push((at, least_sizes[at]));
            }
        }
        if !faint.is_empty()
            && let Some(again) =
                self.slopes(values, Some(jacobian.residuals.clone()), differences, &faint)?
        {
            for ((at, _), column) in faint.into_iter().zip(again.columns) {
                jacobian.columns[at] = column;
            }
        }
        Ok(Some(jacobian))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::sim::linear::generic_weight;

    #[test]
    fn compressing_keeps_all_products_of_columns_and_residuals() {
        // The last column is 0, and the one before repeats the first.
        let entry =
            |row, column: usize| if column == 4 { 0.0 } else { generic_weight(row, column % 3) };
        let slopes = DMatrix::from_fn(30, 5, entry);
        let residuals = DVector::from_fn(30, |row, _| generic_weight(row, 9) - 1.0);
        let columns = slopes.column_iter().map(|column| column.into_owned()).collect();
        let small = Jacobian { residuals: residuals.clone(), columns }.compressed();
        approx::assert_abs_diff_eq!(small.tr_mul(&small), slopes.tr_mul(&slopes), epsilon = 1e-12);
        let gradient = small.row(0).transpose() * residuals.norm();
        approx::assert_abs_diff_eq!(gradient, slopes.tr_mul(&residuals), epsilon = 1e-12);
    }
}
