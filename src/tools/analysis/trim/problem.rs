//! The equations of a steady state, and Newton's method on them.
//!
//! Each trial starts the model with other first values and looks at its first row. So loops, holds and
//! the trees' first tick all count. The steps are the shortest, so that what nothing determines stays where it was.

use nalgebra::DVector;

use super::least_step::{LARGEST_SVD, LeastStep, SparseEntries, least_step};
use crate::compiler::model::Balance;
use crate::ir::Slot;
use crate::runtime::sim::linear::{generic_weight, operating_point};
use crate::runtime::sim::{Compiled, Error, Run};
use crate::tools::analysis::free::{Stencil, Trials, Unknown, attempted};

const MOST_ITERATIONS: usize = 100;
const MOST_HALVINGS: i32 = 30;
/// An equation holds if it is off by no more than this share of its terms.
pub const TOLERANCE: f64 = 1e-12;
/// Below this share, no step can make it better.
const ROUNDING: f64 = 1e-15;
/// The step of a difference, as a share of the value.
const DIFFERENCE: f64 = 6e-6;
/// A value that is below this share of its unit may be 0, or else needs a unit of its own.
const SMALL: f64 = 1e-4;

/// What is asked to be 0.
#[derive(Clone, Copy, PartialEq)]
pub enum TrimResidual {
    /// The rates on the first row.
    Rates,
    /// Those, with each rounding passing its input on.
    Unrounded,
    /// How far error control moves the states in one row. This sees the force that holds them on a switch.
    Step,
}

/// The unknowns are the balances, and then the free params. The equations are the balances, and then the conditions.
pub struct TrimProblem {
    pub trials: Trials,
    pub unknowns: Vec<Unknown>,
    pub balances: usize,
    pub residual: TrimResidual,
    /// For each unknown, the size below which it counts as small.
    units: Vec<f64>,
}

/// Where a search has ended.
#[derive(Clone)]
pub struct Ending {
    pub values: Vec<f64>,
    pub residuals: DVector<f64>,
    /// For each equation, 1 over the size of its terms. It is 0 if the equation is not in force.
    pub weights: DVector<f64>,
    /// The equations that are in force and do not hold.
    pub left_over: Vec<usize>,
    pub undetermined: Vec<usize>,
}

pub fn writes(model: &Compiled, values: &[f64]) -> Vec<(Slot, f64)> {
    model.outputs.balances.iter().map(|balance| balance.slot).zip(values.iter().copied()).collect()
}

/// The change of each balance on a run's row, and then the residual of each condition.
pub fn changes(run: &mut Run) -> Result<DVector<f64>, Error> {
    run.inspect()?;
    let outputs = &run.model.outputs;
    let shown = outputs.balances.iter().map(|balance| balance.change);
    let shown = shown.chain(outputs.results.iter().map(|column| column.value));
    Ok(shown.map(|value| run.get(value, 0)).collect::<Vec<_>>().into())
}

impl TrimProblem {
    pub fn new(mut trials: Trials, residual: TrimResidual) -> Result<Self, Error> {
        let run = trials.start(&trials.starts())?;
        run.inspect()?;
        let unknown = |balance: &Balance| {
            let [lower, upper] =
                balance.limits.map_or([f64::NEG_INFINITY, f64::INFINITY], |limits| {
                    limits.map(|limit| run.get(limit, 0))
                });
            Unknown { start: run.slot(balance.slot), lower, upper }
        };
        let mut unknowns: Vec<_> = run.model.outputs.balances.iter().map(unknown).collect();
        let balances = unknowns.len();
        unknowns.extend(&trials.unknowns);
        let units = unknowns.iter().map(|unknown| unknown.scale().min(1.0)).collect();
        Ok(Self { trials, unknowns, balances, residual, units })
    }

    pub fn starts(&self) -> Vec<f64> {
        self.unknowns.iter().map(|unknown| unknown.start).collect()
    }

    /// A run on its first row. If it `is_still`, its rows will not move the time or the continuous states.
    pub fn row(&mut self, values: &[f64], is_still: bool) -> Result<&mut Run, Error> {
        let steady = if self.residual == TrimResidual::Unrounded { 2.0 } else { 1.0 };
        let run = self.trials.start(&values[self.balances..])?;
        let mut writes = writes(&run.model, values);
        writes.extend(run.model.outputs.steady.map(|flag| (flag, steady)));
        writes.extend(run.model.outputs.standstill.map(|flag| (flag, f64::from(is_still))));
        run.start_over(writes)?;
        Ok(run)
    }

    fn evaluate(&mut self, values: &[f64]) -> Result<DVector<f64>, Error> {
        if self.residual != TrimResidual::Step {
            return changes(self.row(values, false)?);
        }
        let run = self.row(values, false)?;
        run.advance_to(1.0, &mut ())?;
        let mut residuals = changes(run)?;
        for (at, balance) in run.model.outputs.balances.iter().enumerate() {
            // One row does not move it, and its rate is the same under every method.
            if balance.is_sampled {
                continue;
            }
            let moved = run.slot(balance.slot) - values[at];
            residuals[at] =
                if balance.is_past { residuals[at] + moved } else { moved / run.model.clock.dt };
        }
        Ok(residuals)
    }

    /// `None` if the model fails there.
    pub fn residuals(&mut self, values: &[f64]) -> Result<Option<DVector<f64>>, Error> {
        let residuals = attempted(self.evaluate(values))?;
        Ok(residuals.filter(|all| all.iter().all(|residual| residual.is_finite())))
    }

    /// The slopes with the balances in one sweep, where there are many and the chain rule reaches them all.
    fn exact_slopes(&mut self, values: &[f64]) -> Result<Option<SparseEntries>, Error> {
        if self.balances <= LARGEST_SVD || self.residual == TrimResidual::Step {
            return Ok(None);
        }
        let run = self.row(values, false)?;
        let model = run.model.clone();
        if model.system.equations.as_ref().is_none_or(|equations| equations.unknowns > 0) {
            return Ok(None);
        }
        let point = operating_point(&model, run)?;
        let jacobian = point.jacobian(&point.values);
        let entries: Vec<_> =
            jacobian.entries().iter().map(|it| (it.row, it.column, it.value)).collect();
        Ok(entries.iter().all(|entry| entry.2.is_finite()).then_some(entries))
    }

    fn slopes(
        &mut self,
        values: &[f64],
        residuals: &DVector<f64>,
        is_fixed: &[bool],
    ) -> Result<SparseEntries, Error> {
        let exact = self.exact_slopes(values)?;
        let first = if exact.is_some() { self.balances } else { 0 };
        let mut entries = exact.unwrap_or_default();
        for column in (first..values.len()).filter(|&column| !is_fixed[column]) {
            let step = DIFFERENCE * values[column].abs().max(0.01 * self.units[column]);
            let stencil = Stencil::central(values, column, &self.unknowns[column], step);
            let mut outcomes = Vec::new();
            for point in stencil.points(values) {
                outcomes.push(self.residuals(&point)?);
            }
            let slopes = stencil.slopes(residuals, &mut outcomes.into_iter());
            let slopes = slopes.iter().enumerate().filter(|entry| *entry.1 != 0.0);
            entries.extend(slopes.map(|(row, &slope)| (row, column, slope)));
        }
        entries.retain(|&(row, column, _)| !is_fixed[column] && self.is_in_force(row, is_fixed));
        Ok(entries)
    }

    fn is_in_force(&self, row: usize, is_fixed: &[bool]) -> bool {
        row >= self.balances || !is_fixed[row]
    }

    /// Newton's method. An unknown that `is_fixed` keeps its value, and its equation is not in force.
    pub fn solve(
        &mut self,
        mut values: Vec<f64>,
        is_fixed: &[bool],
    ) -> Result<Option<Ending>, Error> {
        let mut ending = None;
        let Some(mut residuals) = self.residuals(&values)? else { return Ok(None) };
        for iteration in 0..MOST_ITERATIONS {
            let mut entries = self.slopes(&values, &residuals, is_fixed)?;
            let sizes: Vec<_> = values
                .iter()
                .zip(&self.units)
                .map(|(value, &unit)| value.abs().max(unit))
                .collect();
            let mut terms = DVector::<f64>::zeros(residuals.len());
            for (row, column, slope) in &mut entries {
                *slope *= sizes[*column];
                terms[*row] = terms[*row].hypot(*slope);
            }
            let weights = terms.map_with_location(|row, _, terms| match terms {
                _ if !self.is_in_force(row, is_fixed) => 0.0,
                0.0 => 1.0,
                _ => 1.0 / terms,
            });
            entries.iter_mut().for_each(|(row, _, slope)| *slope *= weights[*row]);
            let off = residuals.component_mul(&weights);
            let Some(LeastStep { step, mut undetermined }) =
                least_step(&entries, values.len(), &off)
            else {
                break;
            };
            undetermined.retain(|&at| !is_fixed[at]);
            let left_over = (0..off.len()).filter(|&row| off[row].abs() > TOLERANCE).collect();
            ending = Some(Ending {
                values: values.clone(),
                residuals,
                weights: weights.clone(),
                left_over,
                undetermined,
            });
            // The first step is always tried, since the solution itself may be as small as that.
            if off.amax() <= if iteration == 0 { 0.0 } else { ROUNDING } {
                break;
            }

            let mut better = None;
            for share in (0..MOST_HALVINGS).map(|halvings| 0.5f64.powi(halvings)) {
                let moved = |at: usize| match is_fixed[at] {
                    true => values[at],
                    false => self.unknowns[at].clamp(values[at] - share * step[at] * sizes[at]),
                };
                let moved: Vec<_> = (0..values.len()).map(moved).collect();
                let is_better = |new: &DVector<f64>| {
                    new.component_mul(&weights).norm() < (1.0 - 1e-4 * share) * off.norm()
                };
                if let Some(new) = self.residuals(&moved)?.filter(is_better) {
                    better = Some((moved, new));
                    break;
                }
            }
            let Some(next) = better else { break };
            (values, residuals) = next;
        }
        if let Some(ending) = ending.as_mut().filter(|ending| ending.left_over.is_empty()) {
            ending.left_over = self.near_misses(ending, is_fixed)?;
        }
        Ok(ending)
    }

    /// The equations that only seem to hold, because a difference across a jump has made their terms
    /// look huge. A true one changes by more than its residual on both sides.
    fn near_misses(&mut self, ending: &Ending, is_fixed: &[bool]) -> Result<Vec<usize>, Error> {
        let Ending { values, residuals, weights, .. } = ending;
        let is_doubtful = |&row: &usize| weights[row] != 0.0 && residuals[row].abs() > TOLERANCE;
        let doubtful: Vec<_> = (0..residuals.len()).filter(is_doubtful).collect();
        if doubtful.is_empty() {
            return Ok(doubtful);
        }
        let mut misses = Vec::new();
        for side in [1.0, -1.0] {
            let moved = |at: usize| {
                let size = values[at].abs().max(self.units[at]) * f64::from(!is_fixed[at]);
                values[at] + side * DIFFERENCE * size * generic_weight(at, 0)
            };
            let moved: Vec<_> = (0..values.len()).map(moved).collect();
            let Some(beside) = self.residuals(&moved)? else { continue };
            let is_flat =
                |&&row: &&usize| (beside[row] - residuals[row]).abs() < residuals[row].abs();
            misses.extend(doubtful.iter().filter(is_flat));
        }
        misses.sort_unstable();
        misses.dedup();
        Ok(misses)
    }

    /// Takes these values in place of the ending's, unless an equation is then off by more than `allowed`.
    fn prefer(&mut self, ending: &mut Ending, values: Vec<f64>, allowed: f64) -> Result<(), Error> {
        if values != ending.values
            && let Some(residuals) = self.residuals(&values)?
            && residuals.component_mul(&ending.weights).amax() <= allowed
        {
            ending.values = values;
            ending.residuals = residuals;
        }
        Ok(())
    }

    /// Makes exact what Newton's method leaves nearly so: a 0, a value far below its unit, and a
    /// delayed value, which may be a mode or a condition.
    pub fn polish(&mut self, ending: &mut Ending, is_fixed: &[bool]) -> Result<(), Error> {
        let moves = |at: usize| !is_fixed[at] && (at >= self.balances || ending.weights[at] != 0.0);
        let is_fixed: Vec<_> = (0..is_fixed.len()).map(|at| !moves(at)).collect();
        for share in [SMALL, TOLERANCE] {
            let zeroed = |(at, &value): (usize, &f64)| {
                let is_small = !is_fixed[at] && value.abs() < share * self.units[at];
                if is_small { self.unknowns[at].clamp(0.0) } else { value }
            };
            let values = ending.values.iter().enumerate().map(zeroed).collect();
            let allowed = ending.residuals.component_mul(&ending.weights).amax();
            self.prefer(ending, values, allowed)?;
        }

        let own_unit = |(value, &unit): (&f64, &f64)| {
            if *value != 0.0 && value.abs() < SMALL * unit { value.abs() } else { unit }
        };
        let units: Vec<_> = ending.values.iter().zip(&self.units).map(own_unit).collect();
        if units != self.units {
            let usual = std::mem::replace(&mut self.units, units);
            let finer = self.solve(ending.values.clone(), &is_fixed)?;
            self.units = usual;
            if let Some(finer) = finer.filter(|finer| finer.left_over.is_empty()) {
                self.prefer(ending, finer.values, TOLERANCE)?;
            }
        }

        let model = self.row(&ending.values, false)?.model.clone();
        let mut values = ending.values.clone();
        for (at, balance) in model.outputs.balances.iter().enumerate() {
            if balance.is_past && !is_fixed[at] {
                values[at] += ending.residuals[at];
            }
        }
        self.prefer(ending, values, TOLERANCE)
    }
}
