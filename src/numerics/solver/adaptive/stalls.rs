//! Keeps steps from staying short for no gain.
//!
//! Error control shortens a step in vain where the error is rounding, or where a state is trapped at a
//! jump that no switch tells of. The first is forgiven. The second is eased in a lenient run, and ends any other.

use super::methods::Kind;
use super::step::Estimate;
use super::switches::Scratch;
use super::{Failure, Integrator, Problems, Settings, Strategy};
use crate::numerics::solver::lanes::{Lanes, Mask};
use crate::numerics::solver::tolerance::rounding_noise;

/// A state that is merely small may not push the step below this share of the time, or of a row.
const SHORTEST_FOR_SMALL_STATES: f64 = 1e-11;
/// Below this share of a row, a small state's rate is taken for a difference of terms of size 1, as
/// `1 - cos(t)` is at first.
const CRAWLING_STEP: f64 = 1e-5;
const STEPS_BETWEEN_REVIEWS: u64 = 8;
/// The error of a sum, as a share of its terms.
const ROUNDING_OF_A_SUM: f64 = 4.0 * f64::EPSILON;

/// A run is checked for a stall each time that its steps times its states come to this. The states
/// count as at least the first number, and at most the second.
const WORK_BETWEEN_CHECKS: u64 = 1 << 20;
const COUNTED_STATES: [u64; 2] = [4, 64];
/// A stalled step is below these shares of a row, of `max_step`, and of the rest of the run.
const STALL_SHARE_OF_ROW: f64 = 1e-4;
const STALL_SHARE_OF_MAX_STEP: f64 = 0.1;
const STALL_SHARE_OF_REST: f64 = 1e-9;
/// A step that is that short beside a row is slow if it is below this share of the rest. That is looked at
/// once in so many steps.
const SLOW_SHARE_OF_REST: f64 = 1e-6;
const STEPS_BETWEEN_TRIES: u64 = 256;
/// At a jump that no switch tells of, a state flits to and fro within this many tolerances of 0. Such a
/// run is given up sooner.
const TRAPPED_SWING: f64 = 1e3;
const TRAPPED_SHARE_OF_REST: f64 = 1e-6;
const STEPS_BETWEEN_EASINGS: u64 = 1024;
/// If a trapped state holds the steps below the first share of a row, it is eased to allow the second.
const TRAPPED_STEP: f64 = 5e-4;
const EASED_STEP: f64 = 2e-3;
/// A state has a part in holding the step down if its error is this share of its tolerance.
const NOTABLE_ERROR: f64 = 1e-2;

impl<L: Lanes> Integrator<L> {
    #[inline(always)]
    fn is_crawling(&self, lane: usize) -> bool {
        self.step.length.at(lane) < CRAWLING_STEP * self.settings.dt
    }

    /// Rounding can hold steps down with no rejection at all, so it is looked for now and then.
    #[inline(always)]
    pub(super) fn review_small_states(
        &mut self,
        problems: &mut impl Problems<L>,
        scratch: &Scratch,
        lanes: Mask<L>,
        estimate: &Estimate<L>,
    ) {
        for lane in
            lanes & (self.switches.constrained() | lanes.filter(|lane| self.is_crawling(lane)))
        {
            if self.reports[lane].counts.steps.is_multiple_of(STEPS_BETWEEN_REVIEWS)
                && !self.x.is_empty()
            {
                let state = estimate.worst_state(lane);
                if self.tolerances.is_tightened(state, lane) {
                    self.forgive_small_state(problems, scratch, lane, state, 0.0);
                }
            }
        }
    }

    /// Loosens the tolerance of a state that is tight only for being small, as far as its error comes from
    /// rounding. If shortening the step is futile, as at a jump that no switch tells of, all of it is let go.
    #[cold]
    pub(super) fn forgive_small_state(
        &mut self,
        problems: &mut impl Problems<L>,
        scratch: &Scratch,
        lane: usize,
        state: usize,
        error: f64,
    ) {
        let t = self.t.at(lane);
        let length = self.step.length.at(lane);
        let x = scratch.lane_of(&self.x, lane);
        let mut fields = self.switches.fields(problems, scratch);
        let is_crawling = self.is_crawling(lane);
        let mut errors = fields.alone(lane, |field| {
            // A rate that cancels to 0 rounds in steps that no nudge of a small state can show.
            let mut least = field.push_sizes(t, &x);
            for noise in &mut least {
                let size = if is_crawling { noise.max(1.0) } else { *noise };
                *noise = ROUNDING_OF_A_SUM * size;
            }
            rounding_noise(field, t, length, &x, least)
        });
        for noise in &mut errors {
            *noise *= length;
        }
        if length < SHORTEST_FOR_SMALL_STATES * t.max(self.settings.dt) {
            let size = self.step.last[state].at(lane);
            errors[state] = errors[state].max(error * self.tolerances.allowed(state, lane, size));
        }
        self.tolerances.tolerate(lane, &errors);
    }

    #[inline(always)]
    pub(super) fn count_steps(&mut self, lanes: Mask<L>, kind: Kind, estimate: &Estimate<L>) {
        let [fewest, most] = COUNTED_STATES;
        let states = (self.x.len() as u64).next_power_of_two().clamp(fewest, most);
        let steps_between_checks = WORK_BETWEEN_CHECKS >> states.trailing_zeros();
        for lane in lanes {
            let counts = &mut self.reports[lane].counts;
            counts.steps += 1;
            counts.stiff_steps += u64::from(kind == Kind::Rosenbrock);
            let steps = counts.steps;
            if steps.is_multiple_of(STEPS_BETWEEN_TRIES) && kind != Kind::Rosenbrock {
                self.try_stiff_if_slow(lane);
            }
            if steps.is_multiple_of(STEPS_BETWEEN_EASINGS) && self.settings.is_lenient {
                self.ease_trapped_states(lane, estimate);
            }
            if steps & (steps_between_checks - 1) == 0 && !self.x.is_empty() {
                self.check_for_stall(lane, steps_between_checks, estimate);
            }
        }
    }

    /// An explicit method can miss that it is stiff, as when a diode has shut and its tiny current swings
    /// within its tolerance. So a slow run tries the stiff method, which is voted out if it is no help.
    #[cold]
    fn try_stiff_if_slow(&mut self, lane: usize) {
        let Settings { dt, until, strategy, .. } = self.settings;
        let slow = (STALL_SHARE_OF_ROW * dt).min(SLOW_SHARE_OF_REST * (until - self.t.at(lane)));
        if strategy == Strategy::Auto && self.step.length.at(lane) < slow {
            self.selection.try_stiff(lane);
        }
    }

    /// A state that truly is fast moves by far more than its tolerance in a step, and a trapped one does not.
    #[cold]
    fn ease_trapped_states(&mut self, lane: usize, estimate: &Estimate<L>) {
        let dt = self.settings.dt;
        let length = self.step.length.at(lane);
        if length >= TRAPPED_STEP * dt {
            return;
        }
        let mut eased = Vec::new();
        for state in (0..self.x.len()).filter(|&state| estimate.of(state, lane) >= NOTABLE_ERROR) {
            let value = self.x[state].at(lane);
            let rate = self.rates[state].at(lane).abs();
            let allowed = self.tolerances.allowed(state, lane, value);
            let moved = (length * rate).max((value - self.step.first[state].at(lane)).abs());
            // At a jump the error is in proportion to the step.
            let wanted = EASED_STEP * dt * rate.min(allowed / length);
            if moved < TRAPPED_SWING * allowed && wanted > allowed {
                eased.push((state, wanted));
            }
        }
        self.tolerances.ease(lane, &eased);
    }

    /// Ends a run whose last `steps` were far shorter than its rows, and would number billions.
    #[cold]
    fn check_for_stall(&mut self, lane: usize, steps: u64, estimate: &Estimate<L>) {
        let state = estimate.worst_state(lane);
        let Settings { dt, until, tolerances, strategy, .. } = self.settings;
        let t = self.t.at(lane);
        let step = (t - self.reports[lane].milestone) / steps as f64;
        self.reports[lane].milestone = t;

        let swing = self.x[state].at(lane).abs().max(step * self.rates[state].at(lane).abs());
        let is_trapped = strategy != Strategy::Explicit
            && swing < TRAPPED_SWING * self.tolerances.allowed(state, lane, 0.0);
        let share_of_rest = if is_trapped { TRAPPED_SHARE_OF_REST } else { STALL_SHARE_OF_REST };
        if step < STALL_SHARE_OF_ROW * dt
            && step < share_of_rest * (until - t)
            && step < STALL_SHARE_OF_MAX_STEP * tolerances.max_step
        {
            self.fail(lane, Failure::Stalled { state, step });
        }
    }
}
