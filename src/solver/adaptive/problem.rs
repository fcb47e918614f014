//! What a method with error control needs to know of an equation.

use crate::solver::linear::Slopes;

/// A place where the rates change their formula. Each has a value, and a *mode* that says which
/// formula holds. The rates follow the modes, not the values, so they are smooth within a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum SwitchKind {
    /// The mode is the value's sign: -1, 0 or 1. The rates may jump there.
    Sign,
    /// The same where the rates only bend, as at `abs`. Nothing can slide along it.
    Corner,
    /// The mode is the value's floor.
    Floor,
}

/// `x' = rates(t, x)`. Only the first method is needed; the others add switches and exact slopes.
pub trait Problem {
    fn rates(&mut self, t: f64, x: &[f64], out: &mut [f64]);

    /// Returns whether it has them. `out` holds what the last call left there.
    fn slopes(&mut self, _t: f64, _x: &[f64], _out: &mut Slopes) -> bool {
        false
    }

    fn has_slopes(&self) -> bool {
        false
    }

    fn modes(&mut self) -> &mut [f64] {
        &mut []
    }

    /// The value of each switch.
    fn crossings(&mut self, _t: f64, _x: &[f64], _out: &mut [f64]) {}

    /// How fast each switch's value changes if the states change at `rates`. Returns whether it knows.
    fn crossing_rates(&mut self, _t: f64, _x: &[f64], _rates: &[f64], _out: &mut [f64]) -> bool {
        false
    }

    /// Brings the states within their limits.
    fn limit(&mut self, _t: f64, _x: &mut [f64]) {}

    /// Makes the jumps of the states that the present modes call for, each once.
    fn reset(&mut self, _t: f64, _x: &mut [f64]) {}

    /// The states that [`Problem::reset`] would give, without a trace of it.
    fn after_reset(&mut self, _t: f64, x: &[f64]) -> Vec<f64> {
        x.to_vec()
    }

    /// Told of the point from which each step starts. Returns the longest step that may be taken.
    fn accept(&mut self, _t: f64, _x: &[f64]) -> f64 {
        f64::INFINITY
    }
}

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Tolerances {
    pub rtol: f64,
    pub atol: f64,
    pub max_step: f64,
}

impl Default for Tolerances {
    fn default() -> Self {
        Self { rtol: 1e-6, atol: 1e-9, max_step: f64::INFINITY }
    }
}

impl Tolerances {
    /// The error that a value of this size may have.
    #[inline]
    pub fn allowed(&self, size: f64) -> f64 {
        self.atol + self.rtol * size.abs()
    }

    /// A size for a value that may be passing through 0.
    pub fn typical(&self, value: f64) -> f64 {
        value.abs() + self.atol / self.rtol.max(1e-9)
    }
}
