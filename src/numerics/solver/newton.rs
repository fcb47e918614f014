//! Damped Newton's method, for algebraic loops and implicit steps.
//!
//! The equations have the form `x - formula(x) = 0`, and nothing is known of their units. So each
//! unknown must converge to a share of its own size, or show that only rounding is left.

use super::Unsolved;
use super::linear::{LinearSolver, Pattern, scale_for};

const TOLERANCE: f64 = 1e-12;
/// A step this small that brings no gain is lost in rounding.
const ROUNDING: f64 = 1e-8;
const MOST_ITERATIONS: usize = 200;
const MOST_HALVINGS: usize = 60;

pub trait Equations {
    fn residuals(&mut self, x: &[f64], out: &mut [f64]);
    /// Fills the entries of the pattern. `residuals` was last called with the same `x`.
    fn jacobian(&mut self, x: &[f64], residuals: &[f64], out: &mut [f64]);
    /// Switches to easier equations, or back. Returns whether there are any.
    fn set_fallback(&mut self, _is_on: bool) -> bool {
        false
    }
}

/// The buffers of one solve, kept between calls.
pub struct Newton {
    pub x: Vec<f64>,
    factors: Box<dyn LinearSolver>,
    matrix: Vec<f64>,
    residuals: Vec<f64>,
    first: Vec<f64>,
    trial: Vec<f64>,
    step: Vec<f64>,
    next_step: Vec<f64>,
}

/// Solves for the leading unknowns of a larger system, whose further equations have 0 on the right.
struct Bordered {
    factors: Box<dyn LinearSolver>,
    right: Vec<f64>,
}

impl LinearSolver for Bordered {
    fn factor(&mut self, values: &[f64]) -> Result<(), Unsolved> {
        self.factors.factor(values)
    }

    fn solve(&mut self, right: &mut [f64]) {
        let len = right.len();
        self.right[..len].copy_from_slice(right);
        self.right[len..].fill(0.0);
        self.factors.solve(&mut self.right);
        right.copy_from_slice(&self.right[..len]);
    }
}

impl Newton {
    pub fn new(jacobian: Pattern) -> Self {
        Self::with_borders(jacobian.len, jacobian)
    }

    /// For `len` unknowns. The Jacobian's further rows and columns are those of values on the way, such
    /// as a sum, which the equations compute for themselves.
    pub fn with_borders(len: usize, jacobian: Pattern) -> Self {
        let matrix = vec![0.0; jacobian.entries.len()];
        let rows = jacobian.len;
        let mut factors = jacobian.solver();
        if rows > len {
            factors = Box::new(Bordered { factors, right: vec![0.0; rows] });
        }
        Self {
            x: vec![0.0; len],
            matrix,
            factors,
            residuals: vec![0.0; len],
            first: vec![0.0; len],
            trial: vec![0.0; len],
            step: vec![0.0; len],
            next_step: vec![0.0; len],
        }
    }

    fn start(&mut self, equations: &mut impl Equations) -> Result<(), Unsolved> {
        equations.residuals(&self.x, &mut self.residuals);
        if self.residuals.iter().all(|residual| residual.is_finite()) {
            Ok(())
        } else {
            Err(Unsolved::NotFinite)
        }
    }

    fn newton_step(&mut self, equations: &mut impl Equations) -> Result<(), Unsolved> {
        equations.jacobian(&self.x, &self.residuals, &mut self.matrix);
        self.factors.factor(&self.matrix)?;
        self.step.copy_from_slice(&self.residuals);
        self.factors.solve(&mut self.step);
        Ok(())
    }

    pub fn solve_linear(&mut self, equations: &mut impl Equations) -> Result<(), Unsolved> {
        self.x.fill(0.0);
        self.start(equations)?;
        self.newton_step(equations)?;
        self.x.iter_mut().zip(&self.step).for_each(|(x, step)| *x -= step);
        Ok(())
    }

    /// Starts from `x`, and leaves the solution there.
    pub fn solve(&mut self, equations: &mut impl Equations) -> Result<(), Unsolved> {
        self.first.copy_from_slice(&self.x);
        equations.set_fallback(false);
        let mut outcome = self.attempt(equations);
        if outcome.is_err() && equations.set_fallback(true) {
            self.x.copy_from_slice(&self.first);
            outcome = self.attempt(equations);
        }
        outcome
    }

    fn attempt(&mut self, equations: &mut impl Equations) -> Result<(), Unsolved> {
        self.start(equations)?;
        let Err(reason) = self.iterate(equations) else { return Ok(()) };
        // Going round the loop a few times often leads away from a start that misleads Newton.
        for rounds in [1, 8] {
            self.x.copy_from_slice(&self.first);
            for _ in 0..rounds {
                equations.residuals(&self.x, &mut self.residuals);
                self.x.iter_mut().zip(&self.residuals).for_each(|(x, residual)| *x -= residual);
            }
            if self.start(equations).and_then(|()| self.iterate(equations)).is_ok() {
                return Ok(());
            }
        }
        Err(reason)
    }

    fn iterate(&mut self, equations: &mut impl Equations) -> Result<(), Unsolved> {
        let mut was_small = false;
        let mut nudges = [1e-3, 1e-6, 1e-9, 1e-12, 1e-15, 1e-20].into_iter();
        let mut largest = 0f64;
        for _ in 0..MOST_ITERATIONS {
            largest = self.x.iter().fold(largest, |largest, x| largest.max(x.abs()));
            if self.residuals.iter().all(|&residual| residual == 0.0) {
                return Ok(());
            }
            // `x` may sit just where the slope is flat or endless, as at sqrt(0).
            if let Err(reason) = self.newton_step(equations) {
                let nudge = nudges.next().ok_or(reason)?;
                self.x.iter_mut().for_each(|x| *x += nudge * (1.0 + x.abs()));
                self.start(equations)?;
                continue;
            }
            let is_within = |values: &[f64], tolerance: f64, floor: f64| {
                self.x
                    .iter()
                    .zip(values)
                    .all(|(x, value)| value.abs() <= tolerance * x.abs().max(floor))
            };
            // Near 0 a step may be small only because the slope is steep, so the residuals must be too.
            let floor = if is_within(&self.residuals, ROUNDING, 1.0) { 1.0 } else { 0.0 };
            let [is_small, is_rounding] =
                [TOLERANCE, ROUNDING].map(|tolerance| is_within(&self.step, tolerance, floor));
            // An unknown that is tiny, or 0, passes those two tests long before it has converged.
            let is_close = is_within(&self.step, ROUNDING, 0.0);
            if is_within(&self.step, TOLERANCE, 0.0) || (is_small && was_small && is_close) {
                // The last step must not cross 0, where many formulas end.
                self.x.iter_mut().zip(&self.step).for_each(|(x, step)| {
                    *x = if *x * (*x - step) < 0.0 { 0.0 } else { *x - step }
                });
                return Ok(());
            }
            was_small = is_small;
            if self.damp(equations, if is_rounding { 2 } else { MOST_HALVINGS }, 0.0) {
                continue;
            }
            if !is_rounding {
                return Err(Unsolved::Diverged);
            }
            // The rounding of the converged unknowns may hide the progress of the others.
            if is_close {
                return Ok(());
            }
            if !self.damp(equations, 1, ROUNDING) {
                if self.is_at_rounding_level(equations) {
                    return Ok(());
                }
                if !self.damp(equations, MOST_HALVINGS, ROUNDING) {
                    return Err(Unsolved::Diverged);
                }
            }
        }
        // A multiple root at 0 is neared at a steady rate, and never reached.
        if self.step.iter().all(|step| step.abs() <= TOLERANCE * largest.min(1.0)) {
            Ok(())
        } else {
            Err(Unsolved::Diverged)
        }
    }

    /// Leaves in `next_step` the step that would follow after `share` of the present one.
    fn try_step(&mut self, equations: &mut impl Equations, share: f64) {
        for (trial, (x, step)) in self.trial.iter_mut().zip(self.x.iter().zip(&self.step)) {
            *trial = x - share * step;
        }
        equations.residuals(&self.trial, &mut self.residuals);
        self.next_step.copy_from_slice(&self.residuals);
        self.factors.solve(&mut self.next_step);
    }

    /// Whether the equations are linear over a far longer way than the step. Then only rounding can
    /// have kept the step from helping, whatever the units.
    fn is_at_rounding_level(&mut self, equations: &mut impl Equations) -> bool {
        [1e3, -1e3, 1e6, -1e6, 1e12, -1e12, 1e24, 1e48, 1e96, 1e192].into_iter().any(|share| {
            self.try_step(equations, share);
            let off = self
                .next_step
                .iter()
                .zip(&self.step)
                .map(|(next, step)| next / (1.0 - share) - step);
            off.map(f64::abs).sum::<f64>()
                <= 0.1 * self.step.iter().map(|step| step.abs()).sum::<f64>()
        })
    }

    /// Halves the step until the one after it would be shorter (Deuflhard's natural monotonicity
    /// test), which does not depend on how the equations are scaled. Unknowns whose step is below
    /// the share `converged` of their value are left out of the lengths.
    fn damp(&mut self, equations: &mut impl Equations, halvings: usize, converged: f64) -> bool {
        let length = |this: &Self, of: &[f64]| {
            let counts = |&at: &usize| this.step[at].abs() >= converged * this.x[at].abs();
            let parts = || (0..of.len()).filter(counts).map(|at| of[at]);
            // Squares of tiny values would all be 0.
            let unit = scale_for(parts().fold(0.0, |largest, part| part.abs().max(largest)));
            parts().map(|part| (part * unit).powi(2)).sum::<f64>().sqrt() / unit
        };
        let before = length(self, &self.step);
        let mut share = 1.0;
        for _ in 0..halvings {
            self.try_step(equations, share);
            if length(self, &self.next_step) < (1.0 - share / 4.0) * before {
                std::mem::swap(&mut self.x, &mut self.trial);
                return true;
            }
            share /= 2.0;
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One equation, as its residual and its slope.
    struct One<F>(F);

    impl<F: Fn(f64) -> (f64, f64)> Equations for One<F> {
        fn residuals(&mut self, x: &[f64], out: &mut [f64]) {
            out[0] = self.0(x[0]).0;
        }

        fn jacobian(&mut self, x: &[f64], _: &[f64], out: &mut [f64]) {
            out[0] = self.0(x[0]).1;
        }
    }

    fn root(start: f64, equation: impl Fn(f64) -> (f64, f64)) -> Result<f64, Unsolved> {
        let mut newton = Newton::new(Pattern::full(1));
        newton.x[0] = start;
        newton.solve(&mut One(equation)).map(|()| newton.x[0])
    }

    #[test]
    fn damping_finds_a_root_that_full_steps_leap_over() {
        let found = root(20.0, |x| ((x - 1.0).atan(), 1.0 / (1.0 + (x - 1.0).powi(2))));
        approx::assert_abs_diff_eq!(found.unwrap(), 1.0, epsilon = 1e-14);
    }

    #[test]
    fn an_equation_without_a_root_fails() {
        assert!(root(3.0, |x| (x * x + 1.0, 2.0 * x)).is_err());
    }
}
