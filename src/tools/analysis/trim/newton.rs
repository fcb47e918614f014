//! Newton's method on the equations of a steady state, with a backtracking line search.
//!
//! The steps are the shortest, so that what nothing determines stays where it was.

use nalgebra::DVector;

use super::least_step::{LeastStep, equilibrate, least_step};
use super::problem::{Problem, Reading};
use super::slopes::DIFFERENCE;
use crate::runtime::sim::Error;
use crate::runtime::sim::linear::generic_weight;

const MOST_ITERATIONS: usize = 100;
const MOST_HALVINGS: i32 = 30;
/// The search is given up after so many steps in a row that each leave this share of the residuals, as in MINPACK.
const MOST_SLOW_STEPS: usize = 5;
const SLOW_STEP: f64 = 0.999;
/// Armijo's rule: a step must bring this share of the decrease that the slopes promise.
const SUFFICIENT_DECREASE: f64 = 1e-4;
/// An equation holds if it is off by no more than this share of its terms.
pub const TOLERANCE: f64 = 1e-12;
/// Below this share, no step can make it better.
const ROUNDING: f64 = 1e-15;
/// A value that is below this share of its unit may be 0, or else needs a unit of its own.
const SMALL: f64 = 1e-4;

/// Values, and their residuals.
type Iterate = (Vec<f64>, DVector<f64>);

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

impl Ending {
    /// The most that any equation would be off, as a share of its terms, with these residuals.
    pub fn worst(&self, residuals: &DVector<f64>) -> f64 {
        residuals.component_mul(&self.weights).amax()
    }

    fn length(&self, residuals: &DVector<f64>) -> f64 {
        residuals.component_mul(&self.weights).norm()
    }
}

impl Problem {
    /// An unknown that `is_fixed` keeps its value. `None` if the model fails at the start.
    pub fn solve(
        &mut self,
        mut values: Vec<f64>,
        is_fixed: &[bool],
    ) -> Result<Option<Ending>, Error> {
        let Some(mut residuals) = self.residuals(&values)? else { return Ok(None) };
        let mut latest = None;
        let mut slow_steps = 0;
        for iteration in 0..MOST_ITERATIONS {
            let mut entries = self.slopes(&values, &residuals, |column| !is_fixed[column])?;
            entries.retain(|entry| self.is_in_force(entry.row, is_fixed));
            let sizes = self.sizes(&values);
            let mut weights = equilibrate(&mut entries, residuals.len(), &sizes);
            for row in (0..weights.len()).filter(|&row| !self.is_in_force(row, is_fixed)) {
                weights[row] = 0.0;
            }
            let off = residuals.component_mul(&weights);
            let Some(LeastStep { step, mut undetermined }) =
                least_step(&entries, values.len(), &off)
            else {
                break;
            };
            undetermined.retain(|&at| !is_fixed[at]);
            let left_over = (0..off.len()).filter(|&row| off[row].abs() > TOLERANCE).collect();
            let ending =
                latest.insert(Ending { values, residuals, weights, left_over, undetermined });
            // The first step is always tried, since the solution itself may be as small as that.
            if off.amax() <= if iteration == 0 { 0.0 } else { ROUNDING } {
                break;
            }
            if slow_steps == MOST_SLOW_STEPS {
                break;
            }
            let step = step.component_mul(&DVector::from_vec(sizes));
            let Some(better) = self.backtrack(ending, &step, is_fixed)? else { break };
            (values, residuals) = better;
            let is_slow = ending.length(&residuals) > SLOW_STEP * off.norm();
            slow_steps = if is_slow { slow_steps + 1 } else { 0 };
        }
        if let Some(ending) = &mut latest
            && ending.left_over.is_empty()
        {
            ending.left_over = self.near_misses(ending, is_fixed)?;
        }
        Ok(latest)
    }

    /// The values and the residuals after the longest part of a step back that makes those smaller.
    fn backtrack(
        &mut self,
        from: &Ending,
        step: &DVector<f64>,
        is_fixed: &[bool],
    ) -> Result<Option<Iterate>, Error> {
        let before = from.length(&from.residuals);
        for halvings in 0..MOST_HALVINGS {
            let share = 0.5f64.powi(halvings);
            let mut values = from.values.clone();
            for at in (0..values.len()).filter(|&at| !is_fixed[at]) {
                values[at] = self.unknowns[at].clamp(values[at] - share * step[at]);
            }
            if values == from.values {
                break;
            }
            if let Some(residuals) = self.residuals(&values)?
                && from.length(&residuals) < (1.0 - SUFFICIENT_DECREASE * share) * before
            {
                return Ok(Some((values, residuals)));
            }
        }
        Ok(None)
    }

    /// The equations that only seem to hold, because a difference across a jump has made their terms
    /// look huge. A true one changes by more than its residual on both sides.
    fn near_misses(&mut self, ending: &Ending, is_fixed: &[bool]) -> Result<Vec<usize>, Error> {
        let Ending { values, residuals, weights, .. } = ending;
        let is_doubtful = |&row: &usize| weights[row] != 0.0 && residuals[row].abs() > TOLERANCE;
        let mut doubtful: Vec<_> = (0..residuals.len()).filter(is_doubtful).collect();
        if doubtful.is_empty() {
            return Ok(doubtful);
        }
        let sizes = self.sizes(values);
        let mut sides = Vec::new();
        for sign in [1.0, -1.0] {
            let mut moved = values.clone();
            for at in (0..moved.len()).filter(|&at| !is_fixed[at]) {
                moved[at] += sign * DIFFERENCE * sizes[at] * generic_weight(at, 0);
            }
            sides.extend(self.residuals(&moved)?);
        }
        doubtful.retain(|&row| {
            sides.iter().any(|side| (side[row] - residuals[row]).abs() < residuals[row].abs())
        });
        Ok(doubtful)
    }

    /// Takes these values in place of the ending's, unless an equation is then off by more than `allowed`.
    fn prefer(&mut self, ending: &mut Ending, values: Vec<f64>, allowed: f64) -> Result<(), Error> {
        if values != ending.values
            && let Some(residuals) = self.residuals(&values)?
            && ending.worst(&residuals) <= allowed
        {
            ending.values = values;
            ending.residuals = residuals;
        }
        Ok(())
    }

    /// Makes exact what Newton's method leaves nearly so: a 0, a value far below its unit, and a
    /// delayed value, which may be a mode or a condition.
    pub fn polish(&mut self, ending: &mut Ending, is_fixed: &[bool]) -> Result<(), Error> {
        let is_pinned = |at: usize| at < self.balances && ending.weights[at] == 0.0;
        let is_fixed: Vec<_> =
            (0..is_fixed.len()).map(|at| is_fixed[at] || is_pinned(at)).collect();
        for share in [SMALL, TOLERANCE] {
            let mut values = ending.values.clone();
            for (at, value) in values.iter_mut().enumerate() {
                if !is_fixed[at] && value.abs() < share * self.units[at] {
                    *value = self.unknowns[at].clamp(0.0);
                }
            }
            self.prefer(ending, values, ending.worst(&ending.residuals))?;
        }

        let mut units = self.units.clone();
        for (unit, &value) in units.iter_mut().zip(&ending.values) {
            if value != 0.0 && value.abs() < SMALL * *unit {
                *unit = value.abs();
            }
        }
        if units != self.units {
            let usual = std::mem::replace(&mut self.units, units);
            let finer = self.solve(ending.values.clone(), &is_fixed)?;
            self.units = usual;
            if let Some(finer) = finer
                && finer.left_over.is_empty()
            {
                self.prefer(ending, finer.values, TOLERANCE)?;
            }
        }

        let model = self.row(&ending.values, Reading::Steady)?.model.clone();
        let mut values = ending.values.clone();
        for (at, balance) in model.outputs.trim.balances.iter().enumerate() {
            if balance.is_past && !is_fixed[at] {
                values[at] += ending.residuals[at];
            }
        }
        self.prefer(ending, values, TOLERANCE)
    }
}
