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

use super::colouring::{Cause, Columns, Trials};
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
/// A rate that is no more than this share of its jump is rounding.
const CANCELLED: f64 = 4.0 * f64::EPSILON;
const NO_CONSTRAINT: usize = usize::MAX;

fn push_along(rates: &mut [f64], multiplier: f64, direction: &[Part]) {
    if multiplier != 0.0 && multiplier.is_finite() {
        for part in direction {
            rates[part.row] += multiplier * part.value;
        }
    }
}

/// What a multiplier of 1 adds to the rates, while the controls stay as they are.
fn direction<'c>(constraints: &'c [Constraint], sides: &'c Columns, at: usize) -> &'c [Part] {
    match &constraints[at].hold {
        Hold::Contact { direction, .. } => direction,
        Hold::Sliding { .. } => sides.of(at),
    }
}

/// What a constraint keeps at 0: this row of the switches' motion, times a sign. It falls as the
/// constraint's multiplier rises.
fn residual_of(constraint: &Constraint, switches: usize) -> Part {
    let switch = constraint.switch;
    match constraint.hold {
        Hold::Sliding { .. } => Part { row: switch, value: 1.0 },
        Hold::Contact { side, contact: Contact::Pinned, .. } => Part { row: switch, value: -side },
        Hold::Contact { side, contact: Contact::Resting, .. } => {
            Part { row: switches + switch, value: -side }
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
            self.is_audited = false;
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

        let constraints = self.constraints;
        let sides = self.side_columns(t, x, &free);
        let controls = self.control_columns(t, x, &free, multipliers);
        let push = |rates: &mut [f64], multiplier: f64, at: usize| {
            push_along(rates, multiplier, direction(constraints, &sides, at));
            push_along(rates, multiplier, controls.of(at));
        };
        for (at, &multiplier) in multipliers.iter().enumerate() {
            push_along(rates, multiplier, direction(constraints, &sides, at));
        }

        let switches = self.switches.len();
        let residual = |at: usize| residual_of(&constraints[at], switches);
        let motion = self.motion(t, x, rates);
        let mut residuals =
            scratch.vector(constraints.len(), |at| residual(at).value * motion[residual(at).row]);
        let mut holders = scratch.indices.empty();
        holders.resize(motion.len(), NO_CONSTRAINT);
        for at in 0..constraints.len() {
            holders[residual(at).row] = at;
        }

        // How far each residual falls for a unit of each multiplier.
        let pushes = self.columns(Trials {
            cause: Cause::Push,
            rows: motion.len(),
            is_wanted: |row: usize| holders[row] != NO_CONSTRAINT,
            attempt: |field: &mut Self, members: &[usize]| {
                let mut pushed = scratch.copy_of(rates);
                for &at in members {
                    push(&mut pushed, 1.0, at);
                }
                let mut changes = field.motion(t, x, &pushed);
                quotient(&mut changes, &motion, 1.0);
                changes
            },
        });
        let mut places = scratch.pairs.empty();
        let mut responses = scratch.entries.empty();
        for column in 0..constraints.len() {
            for part in pushes.of(column) {
                let row = holders[part.row];
                places.push((row, column));
                responses.push(-residual(row).value * part.value);
            }
        }

        scratch.solver.borrow_mut().solve(&mut places, &mut responses, &mut residuals);
        let mut greatest = 0f64;
        for (at, &correction) in residuals.iter().enumerate() {
            push(rates, correction, at);
            multipliers[at] += correction;
            greatest = greatest.max(correction.abs());
        }
        // A state that is held stands still, and does not creep by the rounding of its push.
        for at in 0..constraints.len() {
            for part in sides.of(at) {
                if rates[part.row].abs() <= CANCELLED * part.value.abs() {
                    rates[part.row] = 0.0;
                }
            }
        }
        greatest
    }

    /// The speed of each switch and then, if the states rest on any, the acceleration of each.
    fn motion(&mut self, t: f64, x: &[f64], rates: &[f64]) -> Numbers<'s> {
        let speeds = self.speeds_along(t, x, rates);
        if self.constraints.iter().all(|constraint| constraint.resting_side().is_none()) {
            return speeds;
        }
        let accelerations = self.accelerations_along(t, x, rates);
        let mut motion = self.scratch.buffer(2 * speeds.len());
        motion[..speeds.len()].copy_from_slice(&speeds);
        motion[speeds.len()..].copy_from_slice(&accelerations);
        motion
    }

    /// What the upper side of each sliding switch adds to the `free` rates.
    pub(super) fn side_columns(&mut self, t: f64, x: &[f64], free: &[f64]) -> Columns<'s> {
        let constraints = self.constraints;
        let attempt = |field: &mut Self, members: &[usize]| {
            let above = |problem: &mut dyn Problem| {
                for &at in members {
                    constraints[at].take_side(problem.modes(), ABOVE);
                }
            };
            let mut changes = field.supposing(t, x, above, Self::free_rates);
            quotient(&mut changes, free, 1.0);
            changes
        };
        self.columns(Trials { cause: Cause::Side, rows: x.len(), is_wanted: |_| true, attempt })
    }

    /// The derivative of the `free` rates with each equivalent control.
    fn control_columns(&mut self, t: f64, x: &[f64], free: &[f64], shares: &[f64]) -> Columns<'s> {
        let constraints = self.constraints;
        let attempt = |field: &mut Self, members: &[usize]| {
            for &at in members {
                constraints[at].set_control(field.problem.controls(), shares[at] + CONTROL_STEP);
            }
            let mut changes = field.free_rates(t, x);
            for &at in members {
                constraints[at].set_control(field.problem.controls(), shares[at]);
            }
            quotient(&mut changes, free, CONTROL_STEP);
            changes
        };
        self.columns(Trials { cause: Cause::Control, rows: x.len(), is_wanted: |_| true, attempt })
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
        // Constraints that do not meet need no factorisation.
        let is_pivot = |at: usize| places[at] == (at, at);
        if places.len() == right.len() && (0..right.len()).all(is_pivot) {
            for (right, value) in right.iter_mut().zip(values) {
                *right /= *value;
            }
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
