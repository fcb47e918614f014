//! One step of backward Euler or of the trapezoid rule, for rates that can only be called.
//!
//! Newton's method takes the derivatives by finite differences. Where the rates are known as terms,
//! the `step` pass writes the same equation as a loop to be solved, with exact derivatives.

use super::Unsolved;
use super::linear::Pattern;
use super::newton::{Equations, Newton};

/// The rates at the end of the step.
pub trait Rates {
    fn rates(&mut self, x: &[f64], out: &mut [f64]);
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
    newton: Newton,
}

/// `x - base - step * rates(x)`.
struct Residual<'a, R> {
    rates: &'a mut R,
    base: Vec<f64>,
    step: f64,
}

impl ThetaStep {
    pub fn new(len: usize, theta: f64, dt: f64) -> Self {
        Self { weights: weights(theta, dt), newton: Newton::new(Pattern::full(len)) }
    }

    /// `first` holds the rates at the start of the step. Backward Euler does not read them.
    pub fn advance(
        &mut self,
        rates: &mut impl Rates,
        x: &mut [f64],
        first: &[f64],
    ) -> Result<(), Unsolved> {
        let [weight, step] = self.weights;
        let base =
            x.iter().zip(first).map(|(x, rate)| if weight == 0.0 { *x } else { x + weight * rate });
        let mut residual = Residual { rates, base: base.collect(), step };
        self.newton.x.copy_from_slice(x);
        let outcome = self.newton.solve(&mut residual);
        x.copy_from_slice(&self.newton.x);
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
        // A model in tiny units needs a tiny difference.
        let largest = x.iter().chain(residuals).fold(0.0, |largest: f64, x| largest.max(x.abs()));
        let unit = if 0.0 < largest && largest < 1e-4 { largest } else { 1.0 };
        let mut moved = x.to_vec();
        for (at, column) in out.chunks_mut(x.len()).enumerate() {
            moved[at] += f64::EPSILON.sqrt() * x[at].abs().max(unit);
            self.residuals(&moved, column);
            for (entry, residual) in column.iter_mut().zip(residuals) {
                *entry = (*entry - residual) / (moved[at] - x[at]);
            }
            moved[at] = x[at];
        }
    }

    fn set_fallback(&mut self, is_on: bool) -> bool {
        self.rates.set_fallback(is_on)
    }
}
