//! How well the data determine the params, from the singular values of the Jacobian.

use nalgebra::{DMatrix, DVector, Dyn, SVD};

use crate::foundation::diagnostic::Warning;
use crate::tools::analysis::listed;

/// With all singular values above this, the error of a forward difference does not matter.
const WELL_CONDITIONED: f64 = 1e-3;
/// A param is open if more than this share of it lies along a direction that the data do not see.
const OPEN_SHARE: f64 = 1e-3;
const CLOSEST_CORRELATION: f64 = 0.999;
const MOST_SWEEPS_FOR_A_PARAM: usize = 1000;

/// The singular values of a Jacobian whose columns are scaled to the length 1, so that units do not count.
pub struct ScaledSvd {
    lengths: DVector<f64>,
    /// `None` if it was not found, as for entries that are not finite.
    svd: Option<SVD<f64, Dyn, Dyn>>,
}

impl ScaledSvd {
    pub fn of(slopes: &DMatrix<f64>) -> Self {
        let mut scaled = slopes.clone();
        let lengths = DVector::from_fn(slopes.ncols(), |at, _| slopes.column(at).norm());
        for (mut column, &length) in scaled.column_iter_mut().zip(&lengths) {
            if length > 0.0 {
                column /= length;
            }
        }
        let mut svd = None;
        if scaled.iter().all(|entry| entry.is_finite()) {
            svd = scaled.try_svd(true, true, f64::EPSILON, MOST_SWEEPS_FOR_A_PARAM * lengths.len());
        }
        Self { lengths, svd }
    }

    pub fn is_well_conditioned(&self) -> bool {
        self.svd.as_ref().is_some_and(|svd| svd.singular_values.min() > WELL_CONDITIONED)
    }

    /// The least-squares solution, if the problem is well conditioned.
    pub fn solve(&self, right: &DVector<f64>) -> Option<DVector<f64>> {
        if !self.is_well_conditioned() {
            return None;
        }
        Some(self.svd.as_ref()?.solve(right, 0.0).ok()?.component_div(&self.lengths))
    }
}

pub struct Uncertainty {
    /// For residuals whose variance is 1. It means nothing for an open param.
    covariance: DMatrix<f64>,
    is_open: Vec<bool>,
    /// It changes no residual at all.
    is_idle: Vec<bool>,
}

impl Uncertainty {
    /// A singular value below `least` is the error of the differences.
    pub fn of(slopes: &DMatrix<f64>, least: f64) -> Self {
        let count = slopes.ncols();
        let ScaledSvd { lengths, svd } = ScaledSvd::of(slopes);
        let is_idle = lengths.iter().map(|&length| length == 0.0).collect();
        let mut covariance = DMatrix::zeros(count, count);
        let Some(SVD { v_t: Some(directions), singular_values, .. }) = svd else {
            return Self { covariance, is_open: vec![true; count], is_idle };
        };
        let mut is_open = vec![false; count];
        let lengths = lengths.map(|length| if length > 0.0 { length } else { 1.0 });
        for (direction, &size) in directions.row_iter().zip(&singular_values) {
            if size > least {
                let spread = direction.transpose().component_div(&lengths) / size;
                covariance += &spread * spread.transpose();
                continue;
            }
            for (is_open, part) in is_open.iter_mut().zip(&direction) {
                *is_open |= part.abs() > OPEN_SHARE;
            }
        }
        Self { covariance, is_open, is_idle }
    }

    /// `variance` is that of one residual. `None` where the data give none.
    pub fn standard_error(&self, param: usize, variance: f64) -> Option<f64> {
        let error = (variance * self.covariance[(param, param)]).sqrt();
        if error.is_finite() && !self.is_open[param] { Some(error) } else { None }
    }

    pub fn warnings(&self, names: &[String]) -> Vec<Warning> {
        let mut idle = Vec::new();
        let mut tangled = Vec::new();
        let mut determined = Vec::new();
        for (at, name) in names.iter().enumerate() {
            if self.is_idle[at] {
                idle.push(name);
            } else if self.is_open[at] {
                tangled.push(name);
            } else {
                determined.push(at);
            }
        }
        let mut warnings = Vec::new();
        if !idle.is_empty() {
            let idle = listed(idle);
            warnings.push(Warning::new(format!(
                "the data cannot tell {idle}, which changes none of the fitted columns"
            )));
        }
        if !tangled.is_empty() {
            let tangled = listed(tangled);
            warnings.push(Warning::new(format!("the data cannot tell {tangled} apart: other values fit just as well; fix one, or measure more")));
        }
        let covariance = &self.covariance;
        for (position, &a) in determined.iter().enumerate() {
            for &b in &determined[position + 1..] {
                let correlation =
                    covariance[(a, b)] / (covariance[(a, a)] * covariance[(b, b)]).sqrt();
                if correlation.abs() > CLOSEST_CORRELATION {
                    warnings.push(Warning::new(format!("the data can hardly tell `{}` and `{}` apart: their correlation is {correlation:.5}", names[a], names[b])));
                }
            }
        }
        warnings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_straight_line_has_the_textbook_standard_errors() {
        // For x = 0 to 4, the squares about the mean add up to 10, and the mean square is 6.
        let slopes = DMatrix::from_fn(5, 2, |x, param| if param == 0 { x as f64 } else { 1.0 });
        let found = Uncertainty::of(&slopes, 1e-7);
        approx::assert_relative_eq!(found.standard_error(0, 10.0).unwrap(), 1.0, epsilon = 1e-12);
        let of_offset = found.standard_error(1, 10.0).unwrap();
        approx::assert_relative_eq!(of_offset, 6f64.sqrt(), epsilon = 1e-12);
    }

    #[test]
    fn params_that_act_alike_or_not_at_all_are_named() {
        let row = |x: f64| [x, 1e6 * x, 0.0, 1.0];
        let slopes = DMatrix::from_fn(5, 4, |x, param| row(x as f64)[param]);
        let found = Uncertainty::of(&slopes, 1e-7);
        let has_error = [0, 1, 2, 3].map(|param| found.standard_error(param, 1.0).is_some());
        assert_eq!(has_error, [false, false, false, true]);
        let warnings = crate::foundation::diagnostic::texts(
            &found.warnings(&["a", "b", "c", "d"].map(String::from)),
        );
        assert!(warnings[0].contains("tell `c`, which") && warnings[1].contains("`a`, `b` apart"));
    }
}
