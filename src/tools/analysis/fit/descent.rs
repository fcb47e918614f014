//! Least squares within ranges: Levenberg-Marquardt, with an active set of the params that rest on an end.
//!
//! The optimiser never sees the many residuals. It gets their length, and the
//! [compressed](Jacobian::compressed) Jacobian, which lead to the same steps.

use std::cell::{Cell, RefCell};

use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt, TerminationReason};
use nalgebra::{DMatrix, DVector, Dyn, Owned};

use super::objective::{Difference, Jacobian, Objective};
use super::uncertainty::ScaledSvd;
use crate::runtime::sim::Error;

/// How often the set of params that rest on an end may change.
const MOST_ACTIVE_SETS: usize = 10;
/// The optimiser ends when a step changes the squares, or the params, by less than this share.
const TOLERANCE: f64 = 1e-13;
/// A Gauss-Newton step is the last, and is taken unseen, if it is below the first share of the standard
/// errors, and the step after it would be below the second share of each value.
const LAST_STEP_IN_ERRORS: f64 = 1e-3;
const NEXT_STEP_IN_VALUES: f64 = 1e-8;
/// A run that fails counts as a fit this bad, so that the optimiser takes a shorter step.
const NORM_OF_FAILURE: f64 = 1e100;

/// What is known at one point.
struct Evaluation {
    values: Vec<f64>,
    /// Of the residuals. `None` if the model fails there.
    norm: Option<f64>,
    residuals: Option<DVector<f64>>,
    /// Only until it is compressed.
    jacobian: Option<Jacobian>,
    compressed: Option<DMatrix<f64>>,
}

/// Where a descent has ended.
pub struct End {
    pub values: Vec<f64>,
    /// The compressed Jacobian there.
    pub slopes: DMatrix<f64>,
    pub has_converged: bool,
}

pub struct Descent<'a> {
    objective: &'a mut Objective,
    differences: &'a [Difference],
    latest: Option<Evaluation>,
}

impl<'a> Descent<'a> {
    pub fn new(objective: &'a mut Objective, differences: &'a [Difference]) -> Self {
        Self { objective, differences, latest: None }
    }

    /// Goes on from a Jacobian that was taken with the same differences.
    pub fn knowing(mut self, values: &[f64], jacobian: Jacobian) -> Self {
        self.latest = Some(Self::evaluation(values, None, Some(jacobian)));
        self
    }

    fn evaluation(
        values: &[f64],
        residuals: Option<DVector<f64>>,
        jacobian: Option<Jacobian>,
    ) -> Evaluation {
        let known = residuals.as_ref().or(jacobian.as_ref().map(|it| &it.residuals));
        let norm = known.map(DVector::norm);
        Evaluation { values: values.to_vec(), norm, residuals, jacobian, compressed: None }
    }

    /// Most steps are accepted. So where lanes are spare, the Jacobian is taken at once.
    fn evaluate(&mut self, values: &[f64]) -> Result<&mut Evaluation, Error> {
        if self.latest.as_ref().is_none_or(|latest| latest.values != values) {
            self.latest = None;
            let is_forward = matches!(self.differences[0], Difference::Forward(_));
            self.latest = Some(if is_forward && self.objective.trials().has_spare_lanes(values) {
                let jacobian = self.objective.jacobian(values, None, self.differences)?;
                Self::evaluation(values, None, jacobian)
            } else {
                Self::evaluation(values, self.objective.residuals_at(values)?, None)
            });
        }
        Ok(self.latest.as_mut().expect("it was just made"))
    }

    /// The compressed Jacobian. `None` if the model fails there.
    fn slopes(&mut self, values: &[f64]) -> Result<Option<DMatrix<f64>>, Error> {
        let latest = self.evaluate(values)?;
        let mut jacobian = latest.jacobian.take();
        if let Some(residuals) = latest.residuals.take() {
            jacobian = self.objective.jacobian(values, Some(residuals), self.differences)?;
        }
        let latest = self.evaluate(values)?;
        if let Some(jacobian) = jacobian {
            latest.compressed = Some(jacobian.compressed());
        }
        Ok(latest.compressed.clone())
    }

    /// The params that are not on an end of their range with the descent leading out of it.
    fn movable(&self, values: &[f64], slopes: &DMatrix<f64>) -> Vec<usize> {
        let is_movable = |&at: &usize| {
            let unknown = &self.objective.unknowns()[at];
            let is_inside = unknown.lower < values[at] && values[at] < unknown.upper;
            // The first row is the gradient, over the length of the residuals.
            let leads_up = slopes[(0, at)] < 0.0;
            is_inside || leads_up == (values[at] == unknown.lower)
        };
        (0..values.len()).filter(is_movable).collect()
    }

    /// The optimiser may try `patience` points for each param. `None` if the model fails at the start.
    pub fn run(mut self, start: &[f64], patience: usize) -> Result<Option<End>, Error> {
        let Some(slopes) = self.slopes(start)? else { return Ok(None) };
        let mut end = End { values: start.to_vec(), slopes, has_converged: true };
        let mut movable = self.movable(&end.values, &end.slopes);
        let optimiser = LevenbergMarquardt::new()
            .with_tol(TOLERANCE)
            .with_stepbound(1.0)
            .with_patience(patience);
        for _ in 0..MOST_ACTIVE_SETS {
            if movable.is_empty() {
                break;
            }
            let problem = ReducedProblem {
                free: DVector::from_iterator(
                    movable.len(),
                    movable.iter().map(|&at| end.values[at]),
                ),
                values: end.values,
                movable: &movable,
                descent: RefCell::new(&mut self),
                earlier_change: Cell::new(0.0),
                last_step: RefCell::new(None),
            };
            let (problem, report) = optimiser.minimize(problem);
            let has_left_range = (0..movable.len()).any(|at| problem.is_outside(at));
            let ReducedProblem { mut values, last_step, .. } = problem;
            self.objective.trials().models.options.check_interrupt()?;
            let Some(slopes) = self.slopes(&values)? else { return Ok(None) };
            let next_movable = self.movable(&values, &slopes);
            if let Some(step) = last_step.into_inner() {
                for (&at, step) in movable.iter().zip(&step) {
                    values[at] = self.objective.unknowns()[at].clamp(values[at] - step);
                }
            }
            let has_converged = report.termination != TerminationReason::LostPatience;
            end = End { values, slopes, has_converged };
            if next_movable == movable && !has_left_range {
                break;
            }
            movable = next_movable;
        }
        Ok(Some(end))
    }
}

/// The problem in the `movable` params. One that leaves its range stays on the end.
struct ReducedProblem<'a, 'b> {
    descent: RefCell<&'a mut Descent<'b>>,
    /// Of all params, within their ranges.
    values: Vec<f64>,
    movable: &'a [usize],
    /// Of the movable ones, as the optimiser has them.
    free: DVector<f64>,
    /// What the Gauss-Newton step before this one would have changed in the residuals.
    earlier_change: Cell<f64>,
    last_step: RefCell<Option<DVector<f64>>>,
}

impl ReducedProblem<'_, '_> {
    fn is_outside(&self, free: usize) -> bool {
        self.values[self.movable[free]] != self.free[free]
    }

    /// The Gauss-Newton step, if it is too small to be worth a run.
    fn negligible_step(
        &self,
        slopes: &DMatrix<f64>,
        residuals: &DVector<f64>,
    ) -> Option<DVector<f64>> {
        let step = ScaledSvd::of(slopes).solve(residuals)?;
        let points = self.descent.borrow().objective.count() as f64;
        let deviation = residuals.norm() / points.sqrt();
        let change = (slopes * &step).norm();
        let rate = (change / self.earlier_change.replace(change)).min(1.0);
        let is_settled =
            |(step, value): (&f64, &f64)| rate * step.abs() <= NEXT_STEP_IN_VALUES * value.abs();
        let is_negligible = change <= LAST_STEP_IN_ERRORS * deviation
            && step.iter().zip(&self.free).all(is_settled);
        is_negligible.then_some(step)
    }
}

impl LeastSquaresProblem<f64, Dyn, Dyn> for ReducedProblem<'_, '_> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, free: &DVector<f64>) {
        self.free.copy_from(free);
        let unknowns = self.descent.get_mut().objective.unknowns();
        for (&at, &free) in self.movable.iter().zip(free) {
            self.values[at] = unknowns[at].clamp(free);
        }
    }

    fn params(&self) -> DVector<f64> {
        self.free.clone()
    }

    /// `None` ends the descent, which only an interrupt does.
    fn residuals(&self) -> Option<DVector<f64>> {
        let norm = self.descent.borrow_mut().evaluate(&self.values).ok()?.norm;
        let mut residuals = DVector::zeros(self.values.len() + 1);
        residuals[0] = norm.unwrap_or(NORM_OF_FAILURE);
        Some(residuals)
    }

    /// `None` ends the descent, here also with a last step.
    fn jacobian(&self) -> Option<DMatrix<f64>> {
        let slopes = self.descent.borrow_mut().slopes(&self.values).ok()??;
        let mut slopes = slopes.select_columns(self.movable);
        for free in 0..self.movable.len() {
            if self.is_outside(free) {
                slopes.column_mut(free).fill(0.0);
            }
        }
        if let Some(step) = self.negligible_step(&slopes, &self.residuals()?) {
            self.last_step.replace(Some(step));
            return None;
        }
        Some(slopes)
    }
}
