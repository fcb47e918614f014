//! Measures the error of one step of any method, by a second route.
//!
//! The exact solution meets `x(end) - x(start) = integral of the rates`. A cubic through the step's
//! ends stands in for it, and Gauss's rule takes the integral. What is left over is the step's error, to
//! about a fifth of it. Gauss's nodes are irrational, so a source that every stage has met in the same
//! phase shows too.

use super::adaptive::Problem;

/// Gauss's rule of three points: each node, and its weight.
const GAUSS: [(f64, f64); 3] = [
    (0.112_701_665_379_258_3, 5.0 / 18.0),
    (0.5, 8.0 / 18.0),
    (0.887_298_334_620_741_7, 5.0 / 18.0),
];
/// The share of a step that is too short to matter. A limit's effect on a rate is measured over it.
const SLIVER: f64 = 1e-6;
/// The roundings that a step makes in a state.
pub const ROUNDINGS: f64 = 8.0 * f64::EPSILON;

/// A step that some method has taken.
#[derive(Clone, Copy)]
pub struct TakenStep<'a> {
    pub start: f64,
    pub length: f64,
    pub first: &'a [f64],
    pub last: &'a [f64],
}

#[derive(Default)]
pub struct LocalError {
    /// The rates at the step's start.
    pub first_rates: Vec<f64>,
    /// How far the step's end is from where it should be, for each state.
    pub errors: Vec<f64>,
    last_rates: Vec<f64>,
    point: Vec<f64>,
    rates: Vec<f64>,
}

impl LocalError {
    /// The rates at a point, but for those that a limit holds back.
    fn rates_within_limits(&mut self, problem: &mut impl Problem, t: f64, x: &[f64], time: f64) {
        problem.rates(t, x, &mut self.rates);
        let free = |at: usize, rate: f64| x[at] + time * rate;
        for (at, point) in self.point.iter_mut().enumerate() {
            *point = free(at, self.rates[at]);
        }
        problem.limit(t + time, &mut self.point);
        for (at, rate) in self.rates.iter_mut().enumerate() {
            if self.point[at] != free(at, *rate) && rate.is_finite() {
                *rate = (self.point[at] - x[at]) / time;
            }
        }
    }

    /// Finds the rates at both ends, which is all that [`Self::interpolate`] needs.
    pub fn fit(&mut self, problem: &mut impl Problem, step: TakenStep) {
        let TakenStep { start, length, first, last } = step;
        self.point.resize(first.len(), 0.0);
        self.rates.resize(first.len(), 0.0);
        // An edge that falls on a row belongs to neither step.
        let inset = SLIVER * length;
        self.rates_within_limits(problem, start + inset, first, inset);
        self.first_rates.clone_from(&self.rates);
        self.rates_within_limits(problem, start + length - inset, last, inset);
        self.last_rates.clone_from(&self.rates);
    }

    /// Fills `errors`. The integral is split at the `cuts`, which are rising shares of the step.
    pub fn measure(&mut self, problem: &mut impl Problem, step: TakenStep, cuts: &[f64]) {
        let TakenStep { start, length, first, last } = step;
        self.fit(problem, step);
        let mut exact = std::mem::take(&mut self.errors);
        exact.clear();
        exact.resize(first.len(), 0.0);
        let mut from = 0.0;
        for &to in cuts.iter().chain(&[1.0]) {
            for (node, weight) in GAUSS {
                let share = from + node * (to - from);
                self.interpolate(step, share);
                problem.limit(start + share * length, &mut self.point);
                problem.rates(start + share * length, &self.point, &mut self.rates);
                for (change, rate) in exact.iter_mut().zip(&self.rates) {
                    *change += weight * (to - from) * length * rate;
                }
            }
            from = to;
        }
        for (exact, first) in exact.iter_mut().zip(first) {
            *exact += first;
        }
        problem.limit(start + length, &mut exact);
        for (exact, last) in exact.iter_mut().zip(last) {
            let error = last - *exact;
            *exact = if error.abs() <= ROUNDINGS * last.abs() { 0.0 } else { error };
        }
        self.errors = exact;
    }

    /// How far a state's change is from what the trapezoid rule gives. That is twice the distance of
    /// RK4's last stage from its result.
    pub fn roughness(&self, step: TakenStep, state: usize) -> f64 {
        let mean_rate = self.first_rates[state].midpoint(self.last_rates[state]);
        (step.last[state] - step.first[state] - step.length * mean_rate).abs()
    }

    /// The states at a share of the step, by Hermite's interpolation.
    pub fn interpolate(&mut self, step: TakenStep, share: f64) -> &mut [f64] {
        let TakenStep { length, first, last, .. } = step;
        for (at, point) in self.point.iter_mut().enumerate() {
            let change = last[at] - first[at];
            let bulge = (1.0 - share) * (length * self.first_rates[at] - change)
                - share * (length * self.last_rates[at] - change);
            *point = first[at] + share * (change + (1.0 - share) * bulge);
        }
        &mut self.point
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::numerics::solver::tests::Rates;

    #[test]
    fn the_error_of_eulers_step_and_of_an_aliased_one_are_found() {
        let mut local = LocalError::default();
        let euler = TakenStep { start: 0.0, length: 0.01, first: &[1.0], last: &[0.99] };
        local.measure(&mut Rates(|_, x, out| out[0] = -x[0]), euler, &[]);
        assert_relative_eq!(local.errors[0], 0.99 - (-0.01f64).exp(), max_relative = 0.01);

        // Every stage of a fixed step meets this wave at its crest.
        let wave = &mut Rates(|t, _, out| out[0] = (400.0 * std::f64::consts::PI * t).cos());
        local.measure(wave, TakenStep { last: &[1.01], ..euler }, &[0.25, 0.5, 0.75]);
        assert_relative_eq!(local.errors[0], 0.01, max_relative = 0.01);
    }
}
