//! What a method with error control needs to know of an equation.

use crate::numerics::solver::lanes::{Lanes, Mask};
use crate::numerics::solver::linear::SparseJacobian;

/// A place where the rates change their formula. Each has a value, which the literature calls its
/// event function, and a *mode* that says which formula holds. The rates follow the modes, not the
/// values, so they are smooth within a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch {
    pub kind: SwitchKind,
    /// Its value follows the time and no state, so it keeps its own pace and cannot chatter.
    pub is_timed: bool,
    /// What it chooses goes through a nonlinear formula, which needs the equivalent control.
    pub has_control: bool,
    /// It sets or clears a truth that the problem remembers, as the thresholds of a relay do.
    pub flips_latch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SwitchKind {
    /// The mode is the value's sign: -1, 0 or 1. The rates may jump there.
    Sign,
    /// The same where the rates only have a kink, as at `abs`. Nothing can slide along it.
    Corner,
    /// The mode is the value's floor.
    Floor,
}

impl SwitchKind {
    pub fn mode_of(self, value: f64) -> f64 {
        if self == Self::Floor {
            value.floor()
        } else {
            f64::from(value > 0.0) - f64::from(value < 0.0)
        }
    }

    /// The least and the greatest value that have this mode.
    #[inline(always)]
    pub(super) fn range(self, mode: f64) -> [f64; 2] {
        match self {
            // Any value that is a number lies outside.
            Self::Floor if mode.is_nan() => [f64::INFINITY; 2],
            Self::Floor => [mode, mode + 1.0],
            _ => [
                if mode < 0.0 { f64::NEG_INFINITY } else { 0.0 },
                if mode > 0.0 { f64::INFINITY } else { 0.0 },
            ],
        }
    }

    pub(super) fn nearest_surface(self, value: f64) -> f64 {
        if self == Self::Floor { value.round() } else { 0.0 }
    }

    /// The modes below and above a surface.
    pub(super) fn sides(self, surface: f64) -> [f64; 2] {
        if self == Self::Floor { [surface - 1.0, surface] } else { [-1.0, 1.0] }
    }

    /// How far inside its mode's range a value is.
    #[inline(always)]
    pub(super) fn margin(self, mode: f64, value: f64) -> f64 {
        let [low, high] = self.range(mode);
        (value - low).min(high - value)
    }
}

/// `x' = rates(t, x)`. Only the first method is needed; the others add switches.
pub trait Problem {
    fn rates(&mut self, t: f64, x: &[f64], out: &mut [f64]);

    fn modes(&mut self) -> &mut [f64] {
        &mut []
    }

    /// For each switch, 0 or else 1 plus the share of its upper side in what it chooses. It is empty
    /// unless a switch [has a control](Switch::has_control).
    fn controls(&mut self) -> &mut [f64] {
        &mut []
    }

    /// The value of each switch.
    fn crossings(&mut self, _t: f64, _x: &[f64], _out: &mut [f64]) {}

    /// Whether the value of some switch may depend on a mode or a control.
    fn has_nested_switches(&self) -> bool {
        true
    }

    /// How fast each switch's value changes if the states change at `rates`. Returns whether it knows.
    fn crossing_rates(&mut self, _t: f64, _x: &[f64], _rates: &[f64], _out: &mut [f64]) -> bool {
        false
    }

    /// Brings the states within their limits.
    fn limit(&mut self, _t: f64, _x: &mut [f64]) {}

    fn has_resets(&self) -> bool {
        false
    }

    /// Makes the jumps of the states that the present modes call for, each once.
    fn reset(&mut self, _t: f64, _x: &mut [f64]) {}

    /// Makes the jumps that the resets would make if the modes went from what they are to `crossed`.
    /// It changes nothing but `x`.
    fn try_reset(&mut self, _t: f64, _x: &mut [f64], _crossed: &[f64]) {}

    /// Called just before and just after each event, for the blocks that remember their own output.
    fn remember(&mut self, _t: f64, _x: &[f64]) {}
}

/// One [`Problem`] in each lane. They have the same states and switches.
///
/// These are the calls that every step makes. Each leaves the lanes outside its mask as they are.
pub trait Problems<L: Lanes> {
    /// Does some work with the problem of one lane.
    fn alone<R>(&mut self, lane: usize, work: impl FnOnce(&mut dyn Problem) -> R) -> R;

    /// The states at which the rates are taken next. A method builds its stages right here, which
    /// spares a copy. Any other call may overwrite them.
    fn point(&mut self) -> &mut [L];

    /// [`Problem::rates`], at the [point](Self::point).
    fn rates_at_point(&mut self, lanes: Mask<L>, t: &L, out: &mut [L]);

    /// [`Problem::crossings`].
    fn crossings_in(&mut self, lanes: Mask<L>, t: &L, x: &[L], out: &mut [L]);

    /// [`Problem::reset`] and then [`Problem::remember`], which is all of an event without switches.
    fn jump_in(&mut self, lanes: Mask<L>, t: &L, x: &mut [L]);

    /// [`Problem::modes`].
    fn all_modes(&mut self) -> &[L];

    /// Whether the rates may depend on the time.
    fn needs_time(&self) -> bool;

    /// Whether there is an exact Jacobian. Only then may the next two be called.
    fn has_jacobian(&self) -> bool;

    /// Computes the Jacobian at a point.
    fn linearise(&mut self, lanes: Mask<L>, t: &L, x: &[L]);

    /// Gives the one that was last computed in a lane. `out` holds what the last call left there.
    fn read_jacobian(&mut self, lane: usize, out: &mut SparseJacobian);

    /// Told of the point from which a step starts. It may lower the `longest` that the step may be.
    fn start_step(&mut self, lanes: Mask<L>, t: &L, x: &[L], longest: &mut L);
}
