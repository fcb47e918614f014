//! The reasons for which a drift beyond the budget may be no error that matters:
//!
//! 1. The state's rate is nothing but rounding.
//! 2. The quantity has just begun to move, so its range is yet to come.
//! 3. The model is damped, and has forgotten most of its errors.

use super::{BUDGET, Charge, Stepper, Supervisor};
use crate::numerics::solver::adaptive::Problem;
use crate::numerics::solver::lanes::Mask;
use crate::numerics::solver::local_error::TakenStep;
use crate::numerics::solver::tolerance::rounding_noise;

/// An excuse that leaves more than this share of the budget would be needed again at once.
const EXCUSED: f64 = 0.8;
/// The range of a noisy state is this multiple of what a nudge of the states changes in a step.
const RANGE_OF_NOISE: f64 = 1e5;
/// An error is noise if it is at most this many times that change, and the change is at most this
/// share of the largest state.
const NOISY_ERROR: f64 = 4.0;
const LOUDEST_NOISE: f64 = 1e-10;
/// The fewest and the most steps that are taken ahead, to see where the states are going.
const FEWEST_AHEAD: u32 = 8;
const MOST_AHEAD: u32 = 48;
/// A look ahead is not believed if its own spread is above this.
const GREATEST_SPREAD_AHEAD: f64 = 0.02;
/// The fewest and the most steps over which an error is followed, to see whether it dies away.
const FEWEST_FOLLOWED: f64 = 64.0;
const MOST_FOLLOWED: f64 = 2048.0;
/// Within those bounds, it is followed for this share of the rows in which it has built up.
const FOLLOWED_SHARE: f64 = 0.25;
/// An error that is down to this share has died away.
const FORGOTTEN: f64 = 0.01;

impl Supervisor {
    /// Returns whether all drifts are within the budget after all.
    #[cold]
    pub(super) fn find_excuse(
        &mut self,
        problem: &mut impl Problem,
        step: TakenStep,
        charge: &Charge,
        row: f64,
    ) -> bool {
        let Charge { errors, is_leading, .. } = charge;
        self.excuse_noise(problem, step, errors);
        if (0..is_leading.len()).any(|at| is_leading[at].any() && self.is_over_budget(at)) {
            self.look_ahead(problem, step, is_leading);
            self.looked_ahead_to = row + f64::from(FEWEST_AHEAD);
        }
        if self.worst_drift() <= BUDGET {
            return true;
        }
        // The present step's error has had no time to die away.
        if self.greatest_share(Mask::ALL, errors) > BUDGET {
            return false;
        }
        let lasting = self.lasting_share(problem, step, errors, row - self.excused_on);
        for (drift, error) in self.drifts.iter_mut().zip(errors) {
            *drift = (*drift * lasting).max(error.abs());
        }
        self.excused_on = row;
        self.worst_drift() <= EXCUSED * BUDGET
    }

    fn quantities(&self, x: &[f64]) -> Vec<f64> {
        let mut quantities = Vec::new();
        self.find_quantities(Mask::ALL, x, &mut quantities);
        quantities
    }

    fn is_over_budget(&self, quantity: usize) -> bool {
        self.drifts[quantity] > BUDGET * self.ranges[quantity]
    }

    fn excuse_noise(&mut self, problem: &mut impl Problem, step: TakenStep, errors: &[f64]) {
        // A row may lie on a switch, across which a nudge would make a jump look like noise.
        let share = std::f64::consts::FRAC_1_PI;
        let inside = step.first.iter().zip(step.last).map(|(a, b)| a + share * (b - a));
        let inside: Vec<_> = inside.collect();
        let mut noise = rounding_noise(
            problem,
            step.start + share * step.length,
            step.length,
            &inside,
            vec![0.0; inside.len()],
        );
        for difference in self.differences.all.iter() {
            noise.push(difference.bound(0, difference.states.map(|state| noise[state])));
        }
        let largest = (0..self.states()).map(|state| self.seen.size(state)(0)).fold(1.0, f64::max);
        for (at, noise) in noise.iter().map(|noise| noise * step.length).enumerate() {
            let is_noise =
                errors[at].abs() <= NOISY_ERROR * noise && noise <= LOUDEST_NOISE * largest;
            if is_noise && self.is_over_budget(at) {
                self.drifts[at] = 0.0;
                self.floors[at] = self.floors[at].max(RANGE_OF_NOISE * noise);
            }
        }
        self.refresh(Mask::ALL);
    }

    /// Steps on, with all that rows change held as it is, to see what ranges are to come.
    fn look_ahead(
        &mut self,
        problem: &mut impl Problem,
        step: TakenStep,
        is_leading: &[Mask<f64>],
    ) {
        let len = self.ranges.len();
        let mut stepper = Stepper::new(step.start + step.length, step.last.to_vec(), step.length);
        let mut reaches = self.ranges.clone();
        let mut spreads = vec![0.0f64; len];
        let mut is_tame = vec![false; len];
        for steps in 1..=MOST_AHEAD {
            stepper.step(problem);
            let last_stage = self.quantities(&stepper.last_stage);
            for (at, value) in self.quantities(&stepper.x).into_iter().enumerate() {
                reaches[at] = reaches[at].max(self.lenience(at) * self.seen.width_with(at, value));
                spreads[at] = spreads[at].max(self.lenience(at) * (value - last_stage[at]).abs());
                // A mode that the method makes grow has a large range too, but its spread keeps up.
                is_tame[at] =
                    value.is_finite() && spreads[at] <= GREATEST_SPREAD_AHEAD * reaches[at];
            }
            let is_excused = |at: usize| is_tame[at] && self.drifts[at] <= BUDGET * reaches[at];
            if steps >= FEWEST_AHEAD
                && (0..len).all(|at| !self.is_over_budget(at) || is_excused(at))
            {
                break;
            }
        }
        for at in 0..len {
            if is_leading[at].any() && is_tame[at] {
                self.prospects[at] = reaches[at];
            }
        }
        self.refresh(Mask::ALL);
    }

    /// The states at the step's end, each off by its drift.
    fn drifted(&self, step: TakenStep, errors: &[f64]) -> Vec<f64> {
        let drift = |at: usize| self.drifts[at].copysign(errors[at]);
        let mut x: Vec<_> = (0..self.states()).map(|at| step.last[at] + drift(at)).collect();
        // The drifts of two states may cancel, although that of their difference is what is in question.
        for (at, difference) in (self.states()..).zip(self.differences.all.iter()) {
            if self.is_over_budget(at) {
                let missing = drift(at) - (difference.of(&x) - difference.of(step.last));
                x[difference.states[0]] += missing / difference.factors[0];
            }
        }
        x
    }

    /// What is left of errors that were made evenly over the last `rows`, as a share of their sum.
    fn lasting_share(
        &self,
        problem: &mut impl Problem,
        step: TakenStep,
        errors: &[f64],
        rows: f64,
    ) -> f64 {
        let t = step.start + step.length;
        let mut plain = Stepper::new(t, step.last.to_vec(), step.length);
        let mut drifted = Stepper::new(t, self.drifted(step, errors), step.length);
        let followed = (FOLLOWED_SHARE * rows).clamp(FEWEST_FOLLOWED, MOST_FOLLOWED).min(rows);
        let mut left = 1.0;
        let mut sum = 0.0;
        let mut age = 0.0;
        while age < followed && left > FORGOTTEN {
            sum += left;
            age += 1.0;
            plain.step(problem);
            drifted.step(problem);
            let gaps: Vec<_> = plain.x.iter().zip(&drifted.x).map(|(a, b)| a - b).collect();
            left = if gaps.iter().any(|gap| gap.is_nan()) {
                1.0
            } else {
                self.greatest_share(Mask::ALL, &self.quantities(&gaps)) / self.worst_drift()
            };
        }
        ((sum + left * (rows - age)) / rows).min(1.0)
    }
}
