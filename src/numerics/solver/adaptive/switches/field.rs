//! The vector field of a problem under constraints, and what can be asked of it.
//!
//! What is *free* is computed with the modes and the controls as they stand, and with no push from any
//! constraint. `multipliers` adds those pushes.

use super::colouring::Reaches;
use super::constraint::{ABOVE, Constraint};
use super::scratch::{Numbers, Scratch};
use crate::numerics::differences::central;
use crate::numerics::solver::adaptive::{Problem, Switch};

/// Effects that add up to within this share of their sizes are independent.
const ADDITIVE: f64 = 1e-9;
/// A jump may leave this many times the speed that a rest has, and still count as holding it.
const SPEED_AFTER_JUMP: f64 = 2.0;

/// A problem under constraints, which is a problem again. Its answers live as long as the scratch.
pub struct Field<'a, 's> {
    pub(super) problem: &'a mut dyn Problem,
    pub(super) switches: &'a [Switch],
    pub(super) constraints: &'a [Constraint],
    pub(super) reaches: &'a Reaches,
    /// A time that is short for the model, for central differences.
    pub(super) instant: f64,
    pub(super) scratch: &'s Scratch,
    /// Whether what is known of each constraint's reach is put to the test.
    pub(super) is_audited: bool,
    /// Whether that has been found to fall short.
    pub(super) has_learnt: bool,
}

impl<'s> Field<'_, 's> {
    pub(super) fn has_controls(&self) -> bool {
        self.constraints.iter().any(|constraint| constraint.control.is_some())
    }

    /// Where the states get in this `time`, if they change at `rates`.
    pub(super) fn moved(&self, x: &[f64], rates: &[f64], time: f64) -> Numbers<'s> {
        self.scratch.vector(x.len(), |state| x[state] + time * rates[state])
    }

    /// How fast what `read` gives for each switch changes, if the states change at `rates`.
    fn derivative(
        &mut self,
        t: f64,
        x: &[f64],
        rates: &[f64],
        read: impl Fn(&mut Self, f64, &[f64]) -> Numbers<'s>,
    ) -> Numbers<'s> {
        let instant = (t + self.instant) - t;
        let mut buffer = self.scratch.buffer(self.switches.len());
        let mut derivatives = self.scratch.buffer(self.switches.len());
        let along_flow = |time: f64, out: &mut [f64]| {
            let moved = self.moved(x, rates, time);
            out.copy_from_slice(&read(self, t + time, &moved));
        };
        central(along_flow, [-instant, instant], &mut buffer, &mut derivatives);
        derivatives
    }

    /// The switches' values, with the controls as they stand.
    pub(super) fn free_values(&mut self, t: f64, x: &[f64]) -> Numbers<'s> {
        let mut values = self.scratch.buffer(self.switches.len());
        self.problem.crossings(t, x, &mut values);
        values
    }

    /// The switches' values under the constraints.
    pub(super) fn values(&mut self, t: f64, x: &[f64]) -> Numbers<'s> {
        if self.has_controls() {
            self.multipliers(t, x);
        }
        self.free_values(t, x)
    }

    /// Changes some modes or controls. A switch whose value reads them leaps, as the `max` in
    /// `max(x + sign(v), 0)` does, and gets the mode of its new value.
    pub(super) fn change(&mut self, t: f64, x: &[f64], change: impl FnOnce(&mut dyn Problem)) {
        if !self.problem.has_nested_switches() {
            return change(self.problem);
        }
        let mut known = self.free_values(t, x);
        change(self.problem);
        // Each round settles at least one more switch of a chain.
        for _ in 0..known.len() {
            let values = self.free_values(t, x);
            let mut has_changed = false;
            for (switch, mode) in self.problem.modes().iter_mut().enumerate() {
                if values[switch].to_bits() != known[switch].to_bits() {
                    let new = self.switches[switch].kind.mode_of(values[switch]);
                    has_changed |= *mode != new;
                    *mode = new;
                }
            }
            if !has_changed {
                break;
            }
            known = values;
        }
    }

    /// What `read` would give after a [change](Field::change), which is then undone.
    pub(super) fn supposing(
        &mut self,
        t: f64,
        x: &[f64],
        change: impl FnOnce(&mut dyn Problem),
        read: impl FnOnce(&mut Self, f64, &[f64]) -> Numbers<'s>,
    ) -> Numbers<'s> {
        let modes = self.scratch.copy_of(self.problem.modes());
        let controls = self.scratch.copy_of(self.problem.controls());
        self.change(t, x, change);
        let found = read(self, t, x);
        self.problem.modes().copy_from_slice(&modes);
        self.problem.controls().copy_from_slice(&controls);
        found
    }

    pub(super) fn free_rates(&mut self, t: f64, x: &[f64]) -> Numbers<'s> {
        let mut rates = self.scratch.buffer(x.len());
        self.problem.rates(t, x, &mut rates);
        rates
    }

    /// How much of each rate the constraints cancel.
    pub fn push_sizes(&mut self, t: f64, x: &[f64]) -> Vec<f64> {
        let mut sizes = vec![0.0; x.len()];
        if self.constraints.is_empty() {
            return sizes;
        }
        self.rates(t, x, &mut sizes);
        let let_go = |problem: &mut dyn Problem| problem.controls().fill(0.0);
        let free = self.supposing(t, x, let_go, Self::free_rates);
        for (size, free) in sizes.iter_mut().zip(free.iter()) {
            *size = (*size - free).abs();
        }
        sizes
    }

    /// How fast each switch's value changes, if the states change at `rates`.
    pub(super) fn speeds_along(&mut self, t: f64, x: &[f64], rates: &[f64]) -> Numbers<'s> {
        let mut speeds = self.scratch.buffer(self.switches.len());
        if self.problem.crossing_rates(t, x, rates, &mut speeds) {
            speeds
        } else {
            self.derivative(t, x, rates, Self::free_values)
        }
    }

    pub(super) fn free_speeds(&mut self, t: f64, x: &[f64]) -> Numbers<'s> {
        let rates = self.free_rates(t, x);
        self.speeds_along(t, x, &rates)
    }

    /// The speeds under the constraints.
    pub(super) fn speeds(&mut self, t: f64, x: &[f64]) -> Numbers<'s> {
        let mut rates = self.scratch.buffer(x.len());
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

    pub(super) fn accelerations_along(&mut self, t: f64, x: &[f64], rates: &[f64]) -> Numbers<'s> {
        self.derivative(t, x, rates, Self::free_speeds)
    }

    /// Whether the jumps that have piled up to a rest would still keep the states from crossing.
    pub(super) fn jumps_still_hold(&mut self, t: f64, x: &[f64], atol: f64) -> bool {
        let constraints = self.constraints;
        let rests = || constraints.iter().filter_map(|it| Some((it.switch, it.resting_side()?)));
        let cross = |problem: &mut dyn Problem| {
            for (switch, side) in rests() {
                problem.modes()[switch] = -side;
            }
        };
        let read_modes =
            |field: &mut Self, _, _: &[f64]| field.scratch.copy_of(field.problem.modes());
        let crossed = self.supposing(t, x, cross, read_modes);
        let mut jumped = self.scratch.copy_of(x);
        self.problem.try_reset(t, &mut jumped, &crossed);
        let before = self.free_speeds(t, x);
        let after = self.free_speeds(t, &jumped);
        // A rest has speeds of about the root of `atol`, since that is where bounces are ended.
        rests().all(|(switch, side)| {
            side * after[switch] >= -SPEED_AFTER_JUMP * before[switch].abs() - atol.sqrt()
        })
    }

    /// Whether the sliding switches act on the rates independently, so that there is only one mix.
    pub(super) fn is_additive(&mut self, t: f64, x: &[f64]) -> bool {
        let constraints = self.constraints;
        let free = self.free_rates(t, x);
        self.is_audited = true;
        let sides = self.side_columns(t, x, &free);
        let mut sum = self.scratch.copy_of(&free);
        let mut size = self.scratch.vector(x.len(), |state| free[state].abs());
        for part in (0..constraints.len()).flat_map(|at| sides.of(at)) {
            sum[part.row] += part.value;
            size[part.row] += part.value.abs();
        }
        let all_above = |problem: &mut dyn Problem| {
            for constraint in constraints {
                constraint.take_side(problem.modes(), ABOVE);
            }
        };
        let together = self.supposing(t, x, all_above, Self::free_rates);
        (0..x.len()).all(|state| (together[state] - sum[state]).abs() <= ADDITIVE * size[state])
    }
}

impl Problem for Field<'_, '_> {
    fn rates(&mut self, t: f64, x: &[f64], out: &mut [f64]) {
        if self.constraints.is_empty() {
            self.problem.rates(t, x, out);
        } else {
            self.constrained_rates(t, x, out);
        }
    }
}
