//! One step of backward Euler or of the trapezoid rule, for rates that can only be called.
//!
//! It serves agents whose rates read each other. Newton's method takes the Jacobian by finite
//! differences, unless it is given that. For any other model, the `step` pass writes the same
//! equation as a loop to be solved.

use super::Unsolved;
use super::linear::{Pattern, SparseJacobian};
use super::newton::{Equations, Newton};
use crate::numerics::differences::{forward_column, forward_step};

/// A model whose states and residuals are all below this is in tiny units, and needs tiny differences.
const TINY: f64 = 1e-4;

/// The rates at the end of the step.
pub trait Rates {
    fn rates(&mut self, x: &[f64], out: &mut [f64]);
    /// The Jacobian at the point that `rates` was last given. Returns whether it has one.
    fn jacobian(&mut self, _out: &mut SparseJacobian) -> bool {
        false
    }
    /// See [`Equations::set_fallback`].
    fn set_fallback(&mut self, _is_on: bool) -> bool {
        false
    }
}

/// The weights of the rates at the start and at the end of a step.
pub fn weights(theta: f64, dt: f64) -> [f64; 2] {
    [dt * (1.0 - theta), dt * theta]
}

pub struct ThetaStep {
    weights: [f64; 2],
    jacobian: SparseJacobian,
    /// With the pattern of the Jacobian that it was made for.
    newton: Option<(Pattern, Newton)>,
}

/// `x - base - step * rates(x)`.
struct Residual<'a, R> {
    rates: &'a mut R,
    jacobian: &'a mut SparseJacobian,
    /// That of the Jacobian at the step's start.
    pattern: &'a Pattern,
    base: Vec<f64>,
    step: f64,
}

impl ThetaStep {
    pub fn new(theta: f64, dt: f64) -> Self {
        Self { weights: weights(theta, dt), jacobian: SparseJacobian::default(), newton: None }
    }

    /// `first` holds the rates at the start of the step. Backward Euler does not read them.
    pub fn advance(
        &mut self,
        rates: &mut impl Rates,
        x: &mut [f64],
        first: &[f64],
    ) -> Result<(), Unsolved> {
        let [weight, step] = self.weights;
        let mut base = x.to_vec();
        // Rates that are not read may be no numbers.
        if weight != 0.0 {
            for (base, rate) in base.iter_mut().zip(first) {
                *base += weight * rate;
            }
        }
        let is_exact = rates.jacobian(&mut self.jacobian);
        let pattern = &self.jacobian.pattern;
        self.newton.take_if(|(known, _)| known != pattern);
        let (pattern, newton) = self.newton.get_or_insert_with(|| {
            let matrix = if is_exact { pattern.with_diagonal() } else { Pattern::full(x.len()) };
            (pattern.clone(), Newton::with_borders(x.len(), matrix))
        });
        newton.x.copy_from_slice(x);
        let jacobian = &mut self.jacobian;
        let outcome = newton.solve(&mut Residual { rates, jacobian, pattern, base, step });
        x.copy_from_slice(&newton.x);
        outcome
    }
}

impl<R: Rates> Equations for Residual<'_, R> {
    fn residuals(&mut self, x: &[f64], out: &mut [f64]) {
        self.rates.rates(x, out);
        for (out, (x, base)) in out.iter_mut().zip(x.iter().zip(&self.base)) {
            *out = x - (base + self.step * *out);
        }
    }

    fn jacobian(&mut self, x: &[f64], residuals: &[f64], out: &mut [f64]) {
        if self.rates.jacobian(self.jacobian) {
            // If an index has moved within the step, the last matrix serves on (a chord method).
            if self.jacobian.is_pattern_fixed || self.jacobian.pattern == *self.pattern {
                let (diagonal, rest) = out.split_at_mut(self.pattern.len);
                // The rows after the states' are scaled by the step, as all its entries are.
                diagonal.fill(self.step);
                diagonal[..x.len()].fill(1.0);
                for (out, entry) in rest.iter_mut().zip(&self.jacobian.values) {
                    *out = -self.step * entry;
                }
            }
            return;
        }
        let largest = x.iter().chain(residuals).fold(0.0, |largest: f64, x| largest.max(x.abs()));
        let unit = if 0.0 < largest && largest < TINY { largest } else { 1.0 };
        let mut moved = x.to_vec();
        for (at, column) in out.chunks_mut(x.len()).enumerate() {
            let step = forward_step(x[at].abs().max(unit));
            let function = |x: &[f64], out: &mut [f64]| self.residuals(x, out);
            forward_column(function, &mut moved, at, step, residuals, column);
        }
    }

    fn set_fallback(&mut self, is_on: bool) -> bool {
        self.rates.set_fallback(is_on)
    }
}
