//! Least squares within ranges: Levenberg-Marquardt, with an active set of the params that rest on an end.

use std::cell::RefCell;

use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt, TerminationReason};
use nalgebra::{DMatrix, DVector, Dyn, Owned};

use super::measured::Measurements;
use crate::runtime::sim::Error;
use crate::tools::analysis::free::{Attempt, Trials, attempted, central_difference, drawn_start};

const DRAWN_STARTS: usize = 8;
/// If those leave a pattern, so many more get one run each, and the best few of them a descent.
const SCREENED_STARTS: usize = 300;
const BEST_SCREENED: usize = 4;
/// The steps of differences, as shares of a value. Error control makes runs a little rough in their params.
const SMOOTH_STEP: f64 = 6e-6;
const ROUGH_STEP: f64 = 1e-3;
const LONG_STEPS: [f64; 2] = [0.05, 0.3];
/// A param is as good as 0 if doubling it would change the fit by less than this share of the data.
const FAINT: f64 = 1e-4;
/// A fit that leaves more than this share of the data's variance is tried from other starts too.
const POOR_FIT: f64 = 0.02;
/// How often the set of params that rest on an end may change.
const MOST_ACTIVE_SETS: usize = 10;

/// Where a descent has ended.
pub struct Minimum {
    pub values: Vec<f64>,
    pub squares: f64,
    pub has_converged: bool,
}

pub struct Fitting {
    pub trials: Trials,
    pub data: Measurements,
    pub is_rough: bool,
    /// For each param.
    steps: Vec<f64>,
}

impl Fitting {
    pub fn new(mut trials: Trials, data: Measurements) -> Result<Self, Error> {
        let start = trials.starts();
        let is_rough = trials.start(&start)?.model.design.method.controls_error();
        Ok(Self { trials, data, is_rough, steps: vec![LONG_STEPS[1]; start.len()] })
    }

    fn residuals(&mut self, values: &[f64]) -> Attempt {
        Ok(attempted(self.trials.start(values).and_then(|run| self.data.residuals(run, 1)))?
            .filter(|all| all.norm_squared().is_finite()))
    }

    pub fn slopes(&mut self, values: &[f64]) -> Result<Option<DMatrix<f64>>, Error> {
        let Some(residuals) = self.residuals(values)? else { return Ok(None) };
        let faint = FAINT * self.data.size();
        let mut slopes = DMatrix::zeros(residuals.len(), values.len());
        for (column, value) in values.iter().enumerate() {
            let unknown = self.trials.unknowns[column];
            let least_size = 0.01 * unknown.scale().min(1.0);
            // A param may be far smaller than it started. Only near 0 is its own size too short a step.
            for size in [value.abs(), least_size].into_iter().filter(|&size| size > 0.0) {
                let step = self.steps[column] * size;
                let function = &mut |values: &[f64]| self.residuals(values);
                let found =
                    central_difference(function, (values, &residuals), column, &unknown, step)?;
                slopes.set_column(column, &found);
                if size >= least_size || found.norm() * size > faint {
                    break;
                }
            }
        }
        Ok(Some(slopes))
    }

    /// A fixed step sees a jump only at its stages, so a run changes in stairs with the jump's time. Such a
    /// param gets differences that span some stairs. Returns whether any does.
    pub fn choose_steps(&mut self, values: &[f64]) -> Result<bool, Error> {
        let usual_step = if self.is_rough { ROUGH_STEP } else { SMOOTH_STEP };
        let mut sizes = Vec::new();
        for step in [usual_step, LONG_STEPS[0], LONG_STEPS[1]] {
            self.steps.fill(step);
            sizes.push(self.slopes(values)?.map_or(vec![0.0; values.len()], |slopes| {
                slopes.column_iter().map(|column| column.norm()).collect()
            }));
        }
        for (at, step) in self.steps.iter_mut().enumerate() {
            let [usual, long, longer] = [0, 1, 2].map(|which| sizes[which][at]);
            *step = if usual >= 0.5 * long && (usual > 0.0 || longer == 0.0) {
                usual_step
            } else {
                LONG_STEPS[usize::from(long < 0.5 * longer)]
            };
        }
        Ok(self.steps.iter().any(|&step| step != usual_step))
    }

    /// The least squares from the given starts, and from drawn ones for as long as the fit is poor.
    pub fn best_of(&mut self, starts: &[Vec<f64>]) -> Result<Option<Minimum>, Error> {
        let unknowns = self.trials.unknowns.clone();
        let mut drawn = (1..).map(|number| drawn_start(&unknowns, number));
        let first = starts.iter().cloned().chain(drawn.by_ref().take(DRAWN_STARTS));
        let best = self.improve(None, first)?;
        if best.as_ref().map(|best| self.leaves_pattern(best)).transpose()? == Some(false) {
            return Ok(best);
        }
        let mut screened = Vec::new();
        for start in drawn.take(SCREENED_STARTS) {
            screened.extend(self.residuals(&start)?.map(|all| (all.norm_squared(), start)));
        }
        screened.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.improve(best, screened.into_iter().take(BEST_SCREENED).map(|start| start.1))
    }

    fn is_poor(&self, found: &Minimum) -> bool {
        found.squares > POOR_FIT * self.data.variation()
    }

    /// Whether a fit is poor, and not for the noise in the data.
    pub fn leaves_pattern(&mut self, found: &Minimum) -> Result<bool, Error> {
        Ok(self.is_poor(found)
            && self.residuals(&found.values)?.is_some()
            && self.data.has_pattern())
    }

    fn improve(
        &mut self,
        mut best: Option<Minimum>,
        starts: impl Iterator<Item = Vec<f64>>,
    ) -> Result<Option<Minimum>, Error> {
        for start in starts {
            // One that is no better but for rounding would hide that the data leaves params open.
            let is_better =
                |new: &Minimum| best.as_ref().is_none_or(|old| new.squares < 0.999 * old.squares);
            best = self.search(&start)?.filter(is_better).or(best);
            if best.as_ref().is_some_and(|best| best.has_converged && !self.is_poor(best)) {
                break;
            }
        }
        Ok(best)
    }

    /// The first descent takes long differences where the start calls for them, and the second where its end does.
    fn search(&mut self, start: &[f64]) -> Result<Option<Minimum>, Error> {
        let was_rough = self.choose_steps(start)?;
        let Some(first) = self.descend(start)? else { return Ok(None) };
        let second = if self.choose_steps(&first.values)? || was_rough {
            self.descend(&first.values)?
        } else {
            None
        };
        Ok(Some(second.filter(|second| second.squares < first.squares).unwrap_or(first)))
    }

    /// The params that are not on an end of their range with the descent leading out of it.
    fn movable(&mut self, values: &[f64]) -> Result<Vec<usize>, Error> {
        let unknowns = self.trials.unknowns.clone();
        let is_inside =
            |at: usize| unknowns[at].lower < values[at] && values[at] < unknowns[at].upper;
        let mut movable: Vec<_> = (0..values.len()).collect();
        if !(0..values.len()).all(is_inside)
            && let Some((slopes, residuals)) = self.slopes(values)?.zip(self.residuals(values)?)
        {
            let gradient = slopes.tr_mul(&residuals);
            movable.retain(|&at| {
                is_inside(at) || (gradient[at] < 0.0) == (values[at] == unknowns[at].lower)
            });
        }
        Ok(movable)
    }

    fn descend(&mut self, start: &[f64]) -> Result<Option<Minimum>, Error> {
        let mut values = start.to_vec();
        let mut movable = self.movable(&values)?;
        let mut has_converged = true;
        for _ in 0..MOST_ACTIVE_SETS {
            if movable.is_empty() {
                break;
            }
            let free = movable.iter().map(|&at| values[at]).collect::<Vec<_>>().into();
            let descent =
                SquaresDescent { fitting: RefCell::new(self), values, movable: &movable, free };
            let (descent, report) =
                LevenbergMarquardt::new().with_tol(1e-13).with_stepbound(1.0).minimize(descent);
            let has_left = descent.is_outside().contains(&true);
            values = descent.values;
            has_converged = !matches!(report.termination, TerminationReason::LostPatience);
            let before = std::mem::replace(&mut movable, self.movable(&values)?);
            if movable == before && !has_left {
                break;
            }
        }
        let squares = self.residuals(&values)?.map(|residuals| residuals.norm_squared());
        Ok(squares.map(|squares| Minimum { values, squares, has_converged }))
    }
}

/// One descent of the `movable` params. One that leaves its range stays on the end.
struct SquaresDescent<'a> {
    fitting: RefCell<&'a mut Fitting>,
    /// Of all params, within their ranges.
    values: Vec<f64>,
    movable: &'a [usize],
    free: DVector<f64>,
}

impl SquaresDescent<'_> {
    fn is_outside(&self) -> Vec<bool> {
        self.movable.iter().zip(&self.free).map(|(&at, &free)| self.values[at] != free).collect()
    }
}

impl LeastSquaresProblem<f64, Dyn, Dyn> for SquaresDescent<'_> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, free: &DVector<f64>) {
        self.free.copy_from(free);
        for (&at, &free) in self.movable.iter().zip(free) {
            self.values[at] = self.fitting.get_mut().trials.unknowns[at].clamp(free);
        }
    }

    fn params(&self) -> DVector<f64> {
        self.free.clone()
    }

    /// A run that fails counts as a very bad fit, so that the optimiser takes a shorter step.
    fn residuals(&self) -> Option<DVector<f64>> {
        let mut fitting = self.fitting.borrow_mut();
        let residuals = fitting.residuals(&self.values).ok()?;
        Some(residuals.unwrap_or_else(|| DVector::repeat(fitting.data.count(), 1e100)))
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        let slopes = self.fitting.borrow_mut().slopes(&self.values).ok()??;
        let mut slopes = slopes.select_columns(self.movable);
        for (mut column, is_outside) in slopes.column_iter_mut().zip(self.is_outside()) {
            if is_outside {
                column.fill(0.0);
            }
        }
        Some(slopes)
    }
}
