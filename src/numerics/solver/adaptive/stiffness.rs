//! Chooses between the explicit and the stiff method, as the run goes.
//!
//! The measure is the step's length times the size of the fastest mode. While it stays near the
//! explicit method's limit of stability, that limit and not the error is what holds the step back.

use super::Problem;
use crate::numerics::solver::tolerance::StateTolerances;

const STIFF_ABOVE: f64 = 2.0;
const CALM_BELOW: f64 = 1.0;
/// This many steps must speak for a change.
const PATIENCE: f64 = 8.0;
/// The share of its size by which a state is moved to difference the rates.
const NUDGE: f64 = 1e-7;

#[derive(Clone, Default)]
pub struct Stiffness {
    pub is_stiff: bool,
    pub votes: f64,
    /// The direction of the fastest mode, as power iteration has found it so far.
    pub direction: Vec<f64>,
}

impl Stiffness {
    /// `cost` is what a stiff step costs beyond the usual, in explicit steps.
    pub fn vote(&mut self, measure: f64, cost: f64) {
        let (is_for_change, patience) = match self.is_stiff {
            true => (measure < CALM_BELOW + 3.0 * cost, PATIENCE),
            false => (measure > STIFF_ABOVE, PATIENCE + PATIENCE * cost),
        };
        self.votes = if is_for_change { self.votes + 1.0 } else { (self.votes - 1.0).max(0.0) };
        if self.votes >= patience {
            self.is_stiff = !self.is_stiff;
            self.votes = 0.0;
        }
    }

    /// The size of the fastest mode, by one more round of power iteration. `work` has two vectors.
    pub fn fastest_mode(
        &mut self,
        problem: &mut impl Problem,
        (t, x, rates): (f64, &[f64], &[f64]),
        tolerances: &StateTolerances,
        [moved, changed]: &mut [Vec<f64>; 2],
    ) -> f64 {
        if self.direction.is_empty() {
            // No mode is likely to be at right angles to the multiples of an irrational number.
            self.direction.extend(
                (1..=x.len()).map(|at| (at as f64 * std::f64::consts::SQRT_2).fract() - 0.5),
            );
        }
        let nudge = |at: usize| NUDGE * tolerances.typical(at, x[at]);
        moved.clear();
        moved.extend(self.direction.iter().enumerate().map(|(at, part)| x[at] + nudge(at) * part));
        changed.resize(x.len(), 0.0);
        problem.rates(t, moved, changed);
        let mut size = 0f64;
        for (at, part) in self.direction.iter_mut().enumerate() {
            *part = (changed[at] - rates[at]) / nudge(at);
            size = size.max(part.abs());
        }
        self.direction.iter_mut().for_each(|part| *part /= size);
        if !self.direction.iter().all(|part| part.is_finite()) {
            self.direction.clear();
        }
        size
    }
}
