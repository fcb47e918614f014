//! Measures the error of one step of any method, by a second route.
//!
//! The exact solution meets `x(end) - x(start) = integral of the rates`. A cubic through the step's
//! ends stands in for it, and Gauss's rule takes the integral. What is left over is the step's error, to
//! about a fifth of it. Gauss's nodes are irrational, so a source that every stage has met in the same
//! phase shows too.

use super::adaptive::Problem;
use super::lanes::{Lanes, Mask, fill};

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

/// The rates and the limits of a [`Problem`] in each of some lanes, which are all at the same time.
pub trait VectorField<L: Lanes> {
    /// The lanes that take part.
    fn lanes(&self) -> Mask<L>;

    fn rates_at(&mut self, t: f64, x: &[L], out: &mut [L]);

    /// It is false only if that is known.
    fn has_limits(&self) -> bool;

    fn limit_at(&mut self, t: f64, x: &mut [L]);
}

impl<P: Problem> VectorField<f64> for P {
    fn lanes(&self) -> Mask<f64> {
        Mask::ALL
    }

    fn rates_at(&mut self, t: f64, x: &[f64], out: &mut [f64]) {
        self.rates(t, x, out);
    }

    fn has_limits(&self) -> bool {
        true
    }

    fn limit_at(&mut self, t: f64, x: &mut [f64]) {
        self.limit(t, x);
    }
}

/// A step that some method has taken.
#[derive(Clone, Copy)]
pub struct TakenStep<'a, L = f64> {
    pub start: f64,
    pub length: f64,
    pub first: &'a [L],
    pub last: &'a [L],
}

pub struct LocalError<L = f64> {
    /// The rates at the step's start.
    pub first_rates: Vec<L>,
    /// How far the step's end is from where it should be, for each state.
    pub errors: Vec<L>,
    last_rates: Vec<L>,
    point: Vec<L>,
    rates: Vec<L>,
}

impl<L> Default for LocalError<L> {
    fn default() -> Self {
        Self {
            first_rates: Vec::new(),
            errors: Vec::new(),
            last_rates: Vec::new(),
            point: Vec::new(),
            rates: Vec::new(),
        }
    }
}

/// The rates at `x`, but for those that a limit holds back within a short `time`. `point` is a buffer.
fn rates_within_limits<L: Lanes>(
    field: &mut impl VectorField<L>,
    [t, time]: [f64; 2],
    x: &[L],
    point: &mut [L],
    rates: &mut [L],
) {
    field.rates_at(t, x, rates);
    if !field.has_limits() {
        return;
    }
    L::update_each(point, field.lanes(), |at| {
        let x = &x[at];
        let rate = &rates[at];
        move |lane, _| x.at(lane) + time * rate.at(lane)
    });
    field.limit_at(t + time, point);
    L::update_each(rates, field.lanes(), |at| {
        let x = &x[at];
        let limited = &point[at];
        move |lane, rate: f64| {
            let is_held_back = (limited.at(lane) != x.at(lane) + time * rate) & rate.is_finite();
            if is_held_back { (limited.at(lane) - x.at(lane)) / time } else { rate }
        }
    });
}

impl<L: Lanes> LocalError<L> {
    /// Finds the rates at both ends, which is all that [`Self::interpolate`] needs.
    pub fn fit(&mut self, field: &mut impl VectorField<L>, step: TakenStep<L>) {
        let TakenStep { start, length, first, last } = step;
        let Self { first_rates, errors, last_rates, point, rates } = self;
        for vector in [&mut *first_rates, errors, last_rates, point, rates] {
            vector.resize_with(first.len(), || L::splat(0.0));
        }
        // An edge that falls on a row belongs to neither step.
        let inset = SLIVER * length;
        rates_within_limits(field, [start + inset, inset], first, point, first_rates);
        rates_within_limits(field, [start + length - inset, inset], last, point, last_rates);
    }

    /// Fills `errors`. The integral is split at the `cuts`, which are rising shares of the step.
    pub fn measure(&mut self, field: &mut impl VectorField<L>, step: TakenStep<L>, cuts: &[f64]) {
        let TakenStep { start, length, first, last } = step;
        let lanes = field.lanes();
        self.fit(field, step);
        let mut exact = std::mem::take(&mut self.errors);
        fill(lanes, &mut exact, 0.0);
        let mut from = 0.0;
        for &to in cuts.iter().chain(&[1.0]) {
            for (node, weight) in GAUSS {
                let share = from + node * (to - from);
                self.interpolate(lanes, step, share);
                field.limit_at(start + share * length, &mut self.point);
                field.rates_at(start + share * length, &self.point, &mut self.rates);
                let time = weight * (to - from) * length;
                L::update_each(&mut exact, lanes, |at| {
                    let rate = &self.rates[at];
                    move |lane, change| change + time * rate.at(lane)
                });
            }
            from = to;
        }
        L::update_each(&mut exact, lanes, |at| {
            let first = &first[at];
            move |lane, change| change + first.at(lane)
        });
        field.limit_at(start + length, &mut exact);
        L::update_each(&mut exact, lanes, |at| {
            let last = &last[at];
            move |lane, exact: f64| {
                let error = last.at(lane) - exact;
                if error.abs() <= ROUNDINGS * last.at(lane).abs() { 0.0 } else { error }
            }
        });
        self.errors = exact;
    }

    /// How far a state's change is from what the trapezoid rule gives, in each lane. That is twice the
    /// distance of RK4's last stage from its result.
    #[inline(always)]
    pub fn roughness<'a>(
        &'a self,
        step: TakenStep<'a, L>,
        state: usize,
    ) -> impl Fn(usize) -> f64 + 'a {
        let first = &step.first[state];
        let last = &step.last[state];
        let first_rate = &self.first_rates[state];
        let last_rate = &self.last_rates[state];
        move |lane| {
            let mean_rate = first_rate.at(lane).midpoint(last_rate.at(lane));
            (last.at(lane) - first.at(lane) - step.length * mean_rate).abs()
        }
    }

    /// The states at a share of the step, by Hermite's interpolation.
    pub fn interpolate(&mut self, lanes: Mask<L>, step: TakenStep<L>, share: f64) -> &mut [L] {
        let length = step.length;
        L::update_each(&mut self.point, lanes, |at| {
            let first = &step.first[at];
            let last = &step.last[at];
            let first_rate = &self.first_rates[at];
            let last_rate = &self.last_rates[at];
            move |lane, _| {
                let change = last.at(lane) - first.at(lane);
                let bulge = (1.0 - share) * (length * first_rate.at(lane) - change)
                    - share * (length * last_rate.at(lane) - change);
                first.at(lane) + share * (change + (1.0 - share) * bulge)
            }
        });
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
