//! The rates while the states are held to the surfaces of switches.
//!
//! Where both sides of a switch push toward it, the states slide along it. Where a reset keeps turning
//! them back, they rest on it. In both cases the rates are the free ones plus a multiplier times a
//! direction, and the multipliers of all constraints come from one linear solve.
//!
//! For a slide, that mixes the two sides' rates, which is Filippov's solution. If what the switch
//! chooses goes on through a nonlinear formula, as a clutch's torque does into its loss, then it is
//! the choice that must be mixed. That is Utkin's equivalent control, and the solve becomes a step
//! of Newton's method.

use super::constraint::{ABOVE, CONTROL_MARGIN, Constraint, Contact, Hold, Part};
use super::field::Field;
use super::scratch::Numbers;
use crate::numerics::differences::quotient;
use crate::numerics::solver::adaptive::Problem;
use crate::numerics::solver::linear::{LinearSolver, Pattern, SparseLu};

const MOST_NEWTON_STEPS: usize = 12;
/// A correction this small leaves an error of about its square.
const SMALL_CORRECTION: f64 = 1e-7;
/// The change of a control by which the rates are differenced.
const CONTROL_STEP: f64 = 1e-7;
/// Added to the diagonal of a singular matrix, as a share of its largest entry.
const REGULARISATION: f64 = 1e-12;
/// A matrix of zeros counts as having this entry.
const LEAST_ENTRY: f64 = 1e-100;

fn push_along(rates: &mut [f64], multiplier: f64, direction: &[Part]) {
    if multiplier != 0.0 && multiplier.is_finite() {
        for part in direction {
            rates[part.state] += multiplier * part.value;
        }
    }
}

/// Adds the entries of `(changed - free) / step` that are not 0.
fn add_differences(changed: &mut [f64], free: &[f64], step: f64, parts: &mut Vec<Part>) {
    quotient(changed, free, step);
    for (state, &value) in changed.iter().enumerate() {
        if value != 0.0 {
            parts.push(Part { state, value });
        }
    }
}

impl<'s> Field<'_, 's> {
    /// Each constraint's multiplier. The controls are left at those.
    pub(super) fn multipliers(&mut self, t: f64, x: &[f64]) -> Numbers<'s> {
        if self.constraints.is_empty() {
            return self.scratch.buffer(0);
        }
        let mut rates = self.scratch.buffer(x.len());
        self.constrained_rates(t, x, &mut rates)
    }

    /// Fills the rates, and returns each constraint's multiplier.
    pub(super) fn constrained_rates(
        &mut self,
        t: f64,
        x: &[f64],
        rates: &mut [f64],
    ) -> Numbers<'s> {
        let constraints = self.constraints;
        let first_guess = |at: usize| constraints[at].control.unwrap_or(0.0);
        let mut multipliers = self.scratch.vector(constraints.len(), first_guess);
        for _ in 0..MOST_NEWTON_STEPS {
            let correction = self.newton_step(t, x, &mut multipliers, rates);
            let is_lost = constraints.iter().zip(multipliers.iter()).any(|(constraint, share)| {
                constraint.control.is_some() && (share - 0.5).abs() >= 0.5 + CONTROL_MARGIN
            });
            // Without controls the equations are linear, and one step solves them.
            if !self.has_controls() || correction <= SMALL_CORRECTION || is_lost {
                break;
            }
        }
        self.set_controls(&multipliers);
        multipliers
    }

    /// Improves the multipliers and fills the rates. Returns the greatest correction.
    fn newton_step(
        &mut self,
        t: f64,
        x: &[f64],
        multipliers: &mut [f64],
        rates: &mut [f64],
    ) -> f64 {
        let scratch = self.scratch;
        self.set_controls(multipliers);
        let free = self.free_rates(t, x);
        rates.copy_from_slice(&free);

        // The derivative of the rates with each multiplier, one after the other.
        let mut parts = scratch.parts.empty();
        let mut spans = scratch.pairs.empty();
        for (constraint, &multiplier) in self.constraints.iter().zip(&*multipliers) {
            let start = parts.len();
            self.add_direction(constraint, t, x, &free, &mut parts);
            push_along(rates, multiplier, &parts[start..]);
            if constraint.control.is_some() {
                constraint.set_control(self.problem.controls(), multiplier + CONTROL_STEP);
                add_differences(&mut self.free_rates(t, x), &free, CONTROL_STEP, &mut parts);
                constraint.set_control(self.problem.controls(), multiplier);
            }
            spans.push((start, parts.len()));
        }

        // How far each residual falls for a unit of each multiplier.
        let mut residuals = self.residuals(t, x, rates);
        let mut places = scratch.pairs.empty();
        let mut responses = scratch.entries.empty();
        for (column, &(start, end)) in spans.iter().enumerate() {
            let mut pushed = scratch.copy_of(rates);
            push_along(&mut pushed, 1.0, &parts[start..end]);
            for (row, after) in self.residuals(t, x, &pushed).iter().enumerate() {
                let response = residuals[row] - after;
                if response != 0.0 {
                    places.push((row, column));
                    responses.push(response);
                }
            }
        }

        scratch.solver.borrow_mut().solve(&mut places, &mut responses, &mut residuals);
        let mut greatest = 0f64;
        for (at, (&correction, &(start, end))) in residuals.iter().zip(spans.iter()).enumerate() {
            push_along(rates, correction, &parts[start..end]);
            multipliers[at] += correction;
            greatest = greatest.max(correction.abs());
        }
        greatest
    }

    /// For each constraint, what must be 0. It falls as the constraint's multiplier rises.
    fn residuals(&mut self, t: f64, x: &[f64], rates: &[f64]) -> Numbers<'s> {
        let speeds = self.speeds_along(t, x, rates);
        let has_rest = self.constraints.iter().any(|it| it.resting_side().is_some());
        let accelerations =
            if has_rest { self.accelerations_along(t, x, rates) } else { self.scratch.buffer(0) };
        let residual = |&Constraint { switch, ref hold, .. }: &Constraint| match *hold {
            Hold::Sliding { .. } => speeds[switch],
            Hold::Contact { side, contact: Contact::Pinned, .. } => -side * speeds[switch],
            Hold::Contact { side, contact: Contact::Resting, .. } => -side * accelerations[switch],
        };
        self.scratch.vector(self.constraints.len(), |at| residual(&self.constraints[at]))
    }

    /// Adds what a multiplier of 1 adds to the `free` rates, while the controls stay as they are.
    pub(super) fn add_direction(
        &mut self,
        constraint: &Constraint,
        t: f64,
        x: &[f64],
        free: &[f64],
        parts: &mut Vec<Part>,
    ) {
        match &constraint.hold {
            Hold::Contact { direction, .. } => parts.extend_from_slice(direction),
            Hold::Sliding { .. } => {
                let above =
                    |problem: &mut dyn Problem| constraint.take_side(problem.modes(), ABOVE);
                add_differences(
                    &mut self.supposing(t, x, above, Self::free_rates),
                    free,
                    1.0,
                    parts,
                );
            }
        }
    }

    fn set_controls(&mut self, multipliers: &[f64]) {
        for (constraint, &multiplier) in self.constraints.iter().zip(multipliers) {
            if constraint.control.is_some() && !multiplier.is_nan() {
                constraint.set_control(self.problem.controls(), multiplier);
            }
        }
    }
}

/// Solves for the corrections of the multipliers. The pattern seldom changes, so its ordering is kept.
#[derive(Default)]
pub struct MultiplierSolver {
    plain: KeptLu,
    regularised: KeptLu,
}

impl MultiplierSolver {
    /// Replaces `right` by the solution. The matrix has `values` at the rows and columns of `places`.
    ///
    /// Two switches may lie on one surface, and then share its multiplier. One that cannot hold the states
    /// gets a multiplier far out of its range.
    fn solve(
        &mut self,
        places: &mut Vec<(usize, usize)>,
        values: &mut Vec<f64>,
        right: &mut [f64],
    ) {
        if let ([only], [right]) = (&values[..], &mut *right) {
            *right /= only;
            return;
        }
        if self.plain.solve(places, values, right) {
            return;
        }
        let largest = values.iter().fold(LEAST_ENTRY, |largest, value| largest.max(value.abs()));
        let shift = REGULARISATION * largest;
        for (at, right) in right.iter_mut().enumerate() {
            places.push((at, at));
            values.push(shift);
            // This draws a multiplier that nothing determines to the middle of its range.
            *right += shift / 2.0;
        }
        if !self.regularised.solve(places, values, right) {
            right.fill(f64::NEG_INFINITY);
        }
    }
}

#[derive(Default)]
struct KeptLu(Option<(Pattern, SparseLu)>);

impl KeptLu {
    /// Returns whether the matrix is regular. If it is not, `right` stays as it is.
    fn solve(&mut self, places: &[(usize, usize)], values: &[f64], right: &mut [f64]) -> bool {
        self.0.take_if(|(pattern, _)| pattern.len != right.len() || pattern.entries != places);
        let (_, lu) = self.0.get_or_insert_with(|| {
            let pattern = Pattern { len: right.len(), entries: places.to_vec() };
            let lu = SparseLu::new(&pattern);
            (pattern, lu)
        });
        let is_regular = lu.factor(values).is_ok();
        if is_regular {
            lu.solve(right);
        }
        is_regular
    }
}
