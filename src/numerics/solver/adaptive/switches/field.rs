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

use super::twins::Twin;
use crate::numerics::differences::central;
use crate::numerics::solver::adaptive::{Problem, Switch};
use crate::numerics::solver::linear::{LinearSolver, Pattern, Slopes, SparseLu};

const MOST_NEWTON_STEPS: usize = 12;
/// A correction this small leaves an error of about its square.
const SMALL_CORRECTION: f64 = 1e-7;
/// The change of a control by which the rates are differenced.
const CONTROL_STEP: f64 = 1e-7;
/// A step looks a little beyond the end of a slide, so a control may be this far outside 0 to 1.
const CONTROL_MARGIN: f64 = 0.5;
/// Added to the diagonal of a singular matrix, as a share of its largest entry.
const REGULARISATION: f64 = 1e-12;
/// A matrix of zeros counts as having this entry.
const LEAST_ENTRY: f64 = 1e-100;
/// Effects that add up to within this share of their sizes are independent.
const ADDITIVE: f64 = 1e-9;

/// A sparse vector: states, each with its part.
pub type Direction = Vec<(usize, f64)>;

#[derive(Clone)]
pub struct Constraint {
    pub switch: usize,
    /// The switch's value on its surface, as near as the states came to it.
    pub value: f64,
    pub hold: Hold,
    pub twins: Vec<Twin>,
    /// In a slide under an equivalent control, the multiplier as it was last found.
    pub control: Option<f64>,
}

#[derive(Clone)]
pub enum Hold {
    /// Between two modes. The multiplier is the share of the upper one, from 0 to 1.
    Sliding { lower: f64, upper: f64 },
    /// On the side `side`, pushed along `direction`. The multiplier is the push, from 0 up.
    Contact { side: f64, contact: Contact, direction: Direction },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contact {
    /// The push cancels the value's acceleration, as a floor does under a ball.
    Resting,
    /// It cancels the value's speed.
    Pinned,
}

impl Constraint {
    pub fn new(switch: usize, value: f64, hold: Hold) -> Self {
        Self { switch, value, hold, twins: Vec::new(), control: None }
    }

    /// Its own switch, and the twins.
    pub fn switches(&self) -> impl Iterator<Item = usize> {
        self.twins.iter().map(|twin| twin.switch).chain([self.switch])
    }

    pub fn resting_side(&self) -> Option<f64> {
        match self.hold {
            Hold::Contact { side, contact: Contact::Resting, .. } => Some(side),
            _ => None,
        }
    }

    /// Puts a sliding switch and its twins below the surface (0) or above it (1).
    pub fn take_side(&self, modes: &mut [f64], side: usize) {
        if let Hold::Sliding { lower, upper } = self.hold {
            modes[self.switch] = [lower, upper][side];
            for twin in &self.twins {
                modes[twin.switch] = twin.modes[side];
            }
        }
    }

    /// A control is stored as 1 more than the share of the upper side, so that 0 can stand for no slide.
    pub fn set_control(&self, controls: &mut [f64], share: f64) {
        let share = share.clamp(-CONTROL_MARGIN, 1.0 + CONTROL_MARGIN);
        controls[self.switch] = 1.0 + share;
        for twin in &self.twins {
            controls[twin.switch] = 1.0 + twin.share(share);
        }
    }

    pub fn clear_control(&self, controls: &mut [f64]) {
        if self.control.is_some() {
            self.switches().for_each(|switch| controls[switch] = 0.0);
        }
    }

    /// The multipliers for which it lasts.
    pub fn range(&self) -> [f64; 2] {
        [0.0, if let Hold::Sliding { .. } = self.hold { 1.0 } else { f64::INFINITY }]
    }
}

/// A problem under constraints, which is a problem again.
pub struct Field<'a, P> {
    pub problem: &'a mut P,
    pub switches: &'a [Switch],
    pub constraints: &'a [Constraint],
    /// A time that is short for the model, for central differences.
    pub instant: f64,
}

pub fn moved(x: &[f64], rates: &[f64], time: f64) -> Vec<f64> {
    x.iter().zip(rates).map(|(x, rate)| x + time * rate).collect()
}

fn add(rates: &mut [f64], multiplier: f64, direction: &Direction) {
    if multiplier != 0.0 && multiplier.is_finite() {
        for &(state, part) in direction {
            rates[state] += multiplier * part;
        }
    }
}

/// `(to - from) / step`.
fn difference(to: &[f64], from: &[f64], step: f64) -> Direction {
    let parts = to.iter().zip(from).map(|(to, from)| (to - from) / step);
    parts.enumerate().filter(|part| part.1 != 0.0).collect()
}

impl<P: Problem> Field<'_, P> {
    fn has_controls(&self) -> bool {
        self.constraints.iter().any(|constraint| constraint.control.is_some())
    }

    /// How fast the values that `read` gives change, if the states change at `rates`.
    fn derivative(
        &mut self,
        t: f64,
        x: &[f64],
        rates: &[f64],
        read: impl Fn(&mut Self, f64, &[f64]) -> Vec<f64>,
    ) -> Vec<f64> {
        let instant = (t + self.instant) - t;
        let mut before = vec![0.0; self.switches.len()];
        let mut slopes = before.clone();
        let along_flow = |time: f64, out: &mut [f64]| {
            out.copy_from_slice(&read(self, t + time, &moved(x, rates, time)));
        };
        central(along_flow, [-instant, instant], &mut before, &mut slopes);
        slopes
    }

    /// The switches' values, with the controls as they stand.
    pub fn free_values(&mut self, t: f64, x: &[f64]) -> Vec<f64> {
        let mut values = vec![0.0; self.switches.len()];
        self.problem.crossings(t, x, &mut values);
        values
    }

    /// The switches' values under the constraints.
    pub fn values(&mut self, t: f64, x: &[f64]) -> Vec<f64> {
        if self.has_controls() {
            self.multipliers(t, x);
        }
        self.free_values(t, x)
    }

    /// Changes some modes or controls. A switch whose value reads them leaps, as the `max` in
    /// `max(x + sign(v), 0)` does, and gets the mode of its new value.
    pub fn change(&mut self, t: f64, x: &[f64], change: impl FnOnce(&mut P)) {
        let mut known = self.free_values(t, x);
        change(self.problem);
        for _ in 0..known.len() {
            let values = self.free_values(t, x);
            let mut has_changed = false;
            for (switch, mode) in self.problem.modes().iter_mut().enumerate() {
                if values[switch].to_bits() != known[switch].to_bits() {
                    let new = self.switches[switch].kind.mode_of(values[switch]);
                    has_changed |= std::mem::replace(mode, new) != new;
                }
            }
            if !has_changed {
                break;
            }
            known = values;
        }
    }

    /// What `read` would give after a [change](Field::change), which is then undone.
    pub fn supposing(
        &mut self,
        t: f64,
        x: &[f64],
        change: impl FnOnce(&mut P),
        read: impl FnOnce(&mut Self, f64, &[f64]) -> Vec<f64>,
    ) -> Vec<f64> {
        let modes = self.problem.modes().to_vec();
        let controls = self.problem.controls().to_vec();
        self.change(t, x, change);
        let found = read(self, t, x);
        self.problem.modes().copy_from_slice(&modes);
        self.problem.controls().copy_from_slice(&controls);
        found
    }

    pub fn free_rates(&mut self, t: f64, x: &[f64]) -> Vec<f64> {
        let mut rates = vec![0.0; x.len()];
        self.problem.rates(t, x, &mut rates);
        rates
    }

    /// How fast each switch's value changes, if the states change at `rates`.
    pub fn speeds_along(&mut self, t: f64, x: &[f64], rates: &[f64]) -> Vec<f64> {
        let mut speeds = vec![0.0; self.switches.len()];
        if self.problem.crossing_rates(t, x, rates, &mut speeds) {
            speeds
        } else {
            self.derivative(t, x, rates, Self::free_values)
        }
    }

    pub fn free_speeds(&mut self, t: f64, x: &[f64]) -> Vec<f64> {
        let rates = self.free_rates(t, x);
        self.speeds_along(t, x, &rates)
    }

    /// The speeds under the constraints.
    pub fn speeds(&mut self, t: f64, x: &[f64]) -> Vec<f64> {
        let mut rates = vec![0.0; x.len()];
        self.rates(t, x, &mut rates);
        let mut speeds = self.speeds_along(t, x, &rates);
        if self.has_controls() {
            // A value that reads a control also moves with it, which only differences can tell.
            let held = self.derivative(t, x, &rates, Self::free_values);
            let whole = self.derivative(t, x, &rates, Self::values);
            for (switch, speed) in speeds.iter_mut().enumerate() {
                *speed += whole[switch] - held[switch];
            }
        }
        speeds
    }

    pub fn accelerations_along(&mut self, t: f64, x: &[f64], rates: &[f64]) -> Vec<f64> {
        self.derivative(t, x, rates, Self::free_speeds)
    }

    /// For each constraint, what must be 0. It falls as the constraint's multiplier rises.
    fn residuals(&mut self, t: f64, x: &[f64], rates: &[f64]) -> Vec<f64> {
        let constraints = self.constraints;
        let speeds = self.speeds_along(t, x, rates);
        let mut accelerations = Vec::new();
        if constraints.iter().any(|constraint| constraint.resting_side().is_some()) {
            accelerations = self.accelerations_along(t, x, rates);
        }
        let residual = |&Constraint { switch, ref hold, .. }: &Constraint| match *hold {
            Hold::Sliding { .. } => speeds[switch],
            Hold::Contact { side, contact: Contact::Pinned, .. } => -side * speeds[switch],
            Hold::Contact { side, .. } => -side * accelerations[switch],
        };
        constraints.iter().map(residual).collect()
    }

    /// What a multiplier of 1 adds to the free rates, while the controls stay as they are.
    fn direction(&mut self, constraint: &Constraint, t: f64, x: &[f64], free: &[f64]) -> Direction {
        match constraint.hold {
            Hold::Contact { ref direction, .. } => direction.clone(),
            Hold::Sliding { .. } => {
                let above = |problem: &mut P| constraint.take_side(problem.modes(), 1);
                difference(&self.supposing(t, x, above, Self::free_rates), free, 1.0)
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

    /// One step of Newton's method. It fills the rates, and returns the greatest correction.
    fn improve(&mut self, t: f64, x: &[f64], multipliers: &mut [f64], rates: &mut [f64]) -> f64 {
        self.set_controls(multipliers);
        let free = self.free_rates(t, x);
        rates.copy_from_slice(&free);
        let mut directions = Vec::new();
        for (constraint, &multiplier) in self.constraints.iter().zip(&*multipliers) {
            let mut direction = self.direction(constraint, t, x, &free);
            add(rates, multiplier, &direction);
            if constraint.control.is_some() {
                constraint.set_control(self.problem.controls(), multiplier + CONTROL_STEP);
                direction.extend(difference(&self.free_rates(t, x), &free, CONTROL_STEP));
                constraint.set_control(self.problem.controls(), multiplier);
            }
            directions.push(direction);
        }

        let residuals = self.residuals(t, x, rates);
        let mut responses = Vec::new();
        for (column, direction) in directions.iter().enumerate() {
            let mut pushed = rates.to_vec();
            add(&mut pushed, 1.0, direction);
            let response = difference(&residuals, &self.residuals(t, x, &pushed), 1.0);
            responses.extend(response.into_iter().map(|(row, value)| ((row, column), value)));
        }
        let corrections = solve(responses, residuals);
        for (at, &correction) in corrections.iter().enumerate() {
            add(rates, correction, &directions[at]);
            multipliers[at] += correction;
        }
        corrections.iter().fold(0.0, |greatest, correction| correction.abs().max(greatest))
    }

    /// Fills the rates, and returns each constraint's multiplier.
    fn constrained_rates(&mut self, t: f64, x: &[f64], rates: &mut [f64]) -> Vec<f64> {
        let constraints = self.constraints;
        let mut multipliers: Vec<_> =
            constraints.iter().map(|it| it.control.unwrap_or(0.0)).collect();
        for _ in 0..MOST_NEWTON_STEPS {
            let correction = self.improve(t, x, &mut multipliers, rates);
            let is_astray = |(constraint, multiplier): (&Constraint, &f64)| {
                constraint.control.is_some() && (multiplier - 0.5).abs() >= 0.5 + CONTROL_MARGIN
            };
            let is_lost = constraints.iter().zip(&multipliers).any(is_astray);
            if !self.has_controls() || correction <= SMALL_CORRECTION || is_lost {
                break;
            }
        }
        self.set_controls(&multipliers);
        multipliers
    }

    /// Each constraint's multiplier. The controls are left at those.
    pub fn multipliers(&mut self, t: f64, x: &[f64]) -> Vec<f64> {
        if self.constraints.is_empty() {
            return Vec::new();
        }
        self.constrained_rates(t, x, &mut vec![0.0; x.len()])
    }

    /// Whether the jumps that have piled up to a rest would still keep the states from crossing.
    pub fn jumps_still_hold(&mut self, t: f64, x: &[f64], atol: f64) -> bool {
        let resting = |it: &Constraint| Some((it.switch, it.resting_side()?));
        let resting: Vec<_> = self.constraints.iter().filter_map(resting).collect();
        let cross = |problem: &mut P| {
            for &(switch, side) in &resting {
                problem.modes()[switch] = -side;
            }
        };
        let crossed = self.supposing(t, x, cross, |field, _, _| field.problem.modes().to_vec());
        let jumped = self.problem.after_reset(t, x, &crossed);
        let [now, then] = [x, &jumped].map(|x| self.free_speeds(t, x));
        // A rest has speeds of about the root of `atol`, since that is where bounces are ended.
        resting.iter().all(|&(at, side)| side * then[at] >= -2.0 * now[at].abs() - atol.sqrt())
    }

    /// Whether the sliding switches act on the rates independently, so that there is only one mix.
    pub fn is_additive(&mut self, t: f64, x: &[f64]) -> bool {
        let is_sliding = |constraint: &&Constraint| matches!(constraint.hold, Hold::Sliding { .. });
        let sliding: Vec<_> = self.constraints.iter().filter(is_sliding).collect();
        let free = self.free_rates(t, x);
        let mut sum = free.clone();
        let mut size: Vec<_> = free.iter().map(|rate| rate.abs()).collect();
        for (state, part) in sliding.iter().flat_map(|one| self.direction(one, t, x, &free)) {
            sum[state] += part;
            size[state] += part.abs();
        }
        let all_above = |problem: &mut P| {
            sliding.iter().for_each(|one| one.take_side(problem.modes(), 1));
        };
        let together = self.supposing(t, x, all_above, Self::free_rates);
        (0..x.len()).all(|state| (together[state] - sum[state]).abs() <= ADDITIVE * size[state])
    }
}

/// Two switches may lie on one surface, and then share its multiplier. One that cannot hold the states
/// gets a multiplier far out of its range.
fn solve(mut entries: Vec<((usize, usize), f64)>, mut right: Vec<f64>) -> Vec<f64> {
    if let ([(_, only)], [right]) = (&entries[..], &right[..]) {
        return vec![right / only];
    }
    let factor = |entries: &[((usize, usize), f64)], len| {
        let (entries, values): (Vec<_>, Vec<_>) = entries.iter().copied().unzip();
        let mut lu = SparseLu::new(&Pattern { len, entries });
        lu.factor(&values).ok().map(|()| lu)
    };
    let lu = factor(&entries, right.len()).or_else(|| {
        let largest =
            entries.iter().fold(LEAST_ENTRY, |largest: f64, entry| largest.max(entry.1.abs()));
        let slight = REGULARISATION * largest;
        entries.extend((0..right.len()).map(|at| ((at, at), slight)));
        right.iter_mut().for_each(|right| *right += slight / 2.0);
        factor(&entries, right.len())
    });
    match lu {
        Some(mut lu) => lu.solve(&mut right),
        None => right.fill(f64::NEG_INFINITY),
    }
    right
}

impl<P: Problem> Problem for Field<'_, P> {
    #[inline(always)]
    fn rates(&mut self, t: f64, x: &[f64], out: &mut [f64]) {
        if self.constraints.is_empty() {
            self.problem.rates(t, x, out);
        } else {
            self.constrained_rates(t, x, out);
        }
    }

    fn slopes(&mut self, t: f64, x: &[f64], out: &mut Slopes) -> bool {
        self.has_slopes() && self.problem.slopes(t, x, out)
    }

    fn has_slopes(&self) -> bool {
        self.constraints.is_empty() && self.problem.has_slopes()
    }
}
