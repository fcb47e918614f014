//! Damped Newton's method, for algebraic loops and implicit steps.
//!
//! The equations have the form `x - formula(x) = 0`, and nothing is known of their units. So each
//! unknown must converge to a share of its own size, or show that only rounding is left.

use super::Unsolved;
use super::linear::{LinearSolver, Pattern, scale_for};

/// An unknown has converged once its step is below this share of it.
const TOLERANCE: f64 = 1e-12;
/// A step this small that brings no gain is lost in rounding.
const ROUNDING: f64 = 1e-8;
const MOST_ITERATIONS: usize = 200;
const MOST_HALVINGS: usize = 60;
/// A step that is as small as rounding is not worth more halvings than this.
const HALVINGS_OF_ROUNDING: usize = 2;
/// At a jump with no root, the residuals stay as large as the jump. Equations that have a fallback are
/// given up if theirs have not halved within so many iterations.
const MOST_IDLE_ITERATIONS: usize = 10;
/// A damped step must gain this much of what it would if the equations were linear.
const LEAST_GAIN: f64 = 0.25;
/// Where the Jacobian is singular, the unknowns are moved by these shares in turn.
const PERTURBATIONS: [f64; 6] = [1e-3, 1e-6, 1e-9, 1e-12, 1e-15, 1e-20];
/// After a failure, so many rounds of fixed-point iteration give other starts.
const FIXED_POINT_ROUNDS: [usize; 2] = [1, 8];
/// The multiples of a step at which the equations are tested for being linear, and the share by which
/// they may be off there.
const FAR_MULTIPLES: [f64; 10] = [1e3, -1e3, 1e6, -1e6, 1e12, -1e12, 1e24, 1e48, 1e96, 1e192];
const NEARLY_LINEAR: f64 = 0.1;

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
        subtract(&mut self.x, &self.step);
        Ok(())
    }

    /// Starts from `x`, and leaves the solution there.
    pub fn solve(&mut self, equations: &mut impl Equations) -> Result<(), Unsolved> {
        self.first.copy_from_slice(&self.x);
        let has_fallback = equations.set_fallback(false);
        let mut outcome = self.attempt(equations, has_fallback);
        if outcome.is_err() && equations.set_fallback(true) {
            self.x.copy_from_slice(&self.first);
            outcome = self.attempt(equations, false);
        }
        outcome
    }

    fn attempt(&mut self, equations: &mut impl Equations, may_jump: bool) -> Result<(), Unsolved> {
        self.start(equations)?;
        let Err(reason) = self.iterate(equations, may_jump) else { return Ok(()) };
        // Going round the loop a few times often leads away from a start that misleads Newton.
        for rounds in FIXED_POINT_ROUNDS {
            self.x.copy_from_slice(&self.first);
            for _ in 0..rounds {
                equations.residuals(&self.x, &mut self.residuals);
                subtract(&mut self.x, &self.residuals);
            }
            if self.start(equations).is_ok() && self.iterate(equations, may_jump).is_ok() {
                return Ok(());
            }
        }
        Err(reason)
    }

    fn iterate(&mut self, equations: &mut impl Equations, may_jump: bool) -> Result<(), Unsolved> {
        let mut was_small = false;
        let mut perturbations = PERTURBATIONS.into_iter();
        let mut largest = 0f64;
        let mut milestone = f64::INFINITY;
        let mut idle_iterations = 0;
        for _ in 0..MOST_ITERATIONS {
            for x in &self.x {
                largest = largest.max(x.abs());
            }
            if self.residuals.iter().all(|&residual| residual == 0.0) {
                return Ok(());
            }
            if may_jump {
                let residual = self.greatest_open_residual();
                idle_iterations += 1;
                if residual <= milestone / 2.0 {
                    milestone = residual;
                    idle_iterations = 0;
                } else if idle_iterations == MOST_IDLE_ITERATIONS {
                    return Err(Unsolved::Diverged);
                }
            }
            // `x` may sit just where the derivative is 0 or infinite, as at sqrt(0).
            if let Err(reason) = self.newton_step(equations) {
                let share = perturbations.next().ok_or(reason)?;
                for x in &mut self.x {
                    *x += share * (1.0 + x.abs());
                }
                self.start(equations)?;
                continue;
            }
            let size = self.size_of_step();
            if size.has_converged || (size.is_small && was_small && size.is_close) {
                self.take_last_step();
                return Ok(());
            }
            was_small = size.is_small;
            if !size.is_rounding {
                if !self.damp(equations, MOST_HALVINGS, 0.0) {
                    return Err(Unsolved::Diverged);
                }
                continue;
            }
            if self.damp(equations, HALVINGS_OF_ROUNDING, 0.0) {
                continue;
            }
            if size.is_close {
                return Ok(());
            }
            // The rounding of the converged unknowns may hide the progress of the others.
            if self.damp(equations, 1, ROUNDING) {
                continue;
            }
            if self.is_at_rounding_level(equations) {
                return Ok(());
            }
            if !self.damp(equations, MOST_HALVINGS, ROUNDING) {
                return Err(Unsolved::Diverged);
            }
        }
        // A multiple root at 0 is neared at a steady rate, and never reached.
        if self.step.iter().all(|step| step.abs() <= TOLERANCE * largest.min(1.0)) {
            Ok(())
        } else {
            Err(Unsolved::Diverged)
        }
    }

    /// The greatest residual that is more than rounding, or 0.
    fn greatest_open_residual(&self) -> f64 {
        let mut greatest = 0f64;
        for (x, residual) in self.x.iter().zip(&self.residuals) {
            if residual.abs() > ROUNDING * x.abs() {
                greatest = greatest.max(residual.abs());
            }
        }
        greatest
    }

    fn size_of_step(&self) -> StepSize {
        // Near 0 a step may be small only because the derivative is steep, so the residuals must be too.
        let floor = if self.is_within(&self.residuals, ROUNDING, 1.0) { 1.0 } else { 0.0 };
        StepSize {
            has_converged: self.is_within(&self.step, TOLERANCE, 0.0),
            is_close: self.is_within(&self.step, ROUNDING, 0.0),
            is_small: self.is_within(&self.step, TOLERANCE, floor),
            is_rounding: self.is_within(&self.step, ROUNDING, floor),
        }
    }

    /// Whether each value is below a `share` of its unknown, which counts as at least `floor`.
    fn is_within(&self, values: &[f64], share: f64, floor: f64) -> bool {
        self.x.iter().zip(values).all(|(x, value)| value.abs() <= share * x.abs().max(floor))
    }

    /// The last step must not cross 0, where many formulas end.
    fn take_last_step(&mut self) {
        for (x, step) in self.x.iter_mut().zip(&self.step) {
            let next = *x - step;
            *x = if *x * next < 0.0 { 0.0 } else { next };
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
        let length: f64 = self.step.iter().map(|step| step.abs()).sum();
        for multiple in FAR_MULTIPLES {
            self.try_step(equations, multiple);
            // For linear equations, the next step is `1 - multiple` times this one.
            let mut misfit = 0.0;
            for (next, step) in self.next_step.iter().zip(&self.step) {
                misfit += (next / (1.0 - multiple) - step).abs();
            }
            if misfit <= NEARLY_LINEAR * length {
                return true;
            }
        }
        false
    }

    /// Halves the step until the one after it would be shorter, and takes it. That is Deuflhard's natural
    /// monotonicity test, which does not depend on how the equations are scaled. Returns whether it passed.
    fn damp(&mut self, equations: &mut impl Equations, halvings: usize, converged: f64) -> bool {
        let before = self.norm(&self.step, converged);
        let mut share = 1.0;
        for _ in 0..halvings {
            self.try_step(equations, share);
            if self.norm(&self.next_step, converged) < (1.0 - LEAST_GAIN * share) * before {
                std::mem::swap(&mut self.x, &mut self.trial);
                return true;
            }
            share /= 2.0;
        }
        false
    }

    /// The Euclidean norm, without the unknowns whose step is below the share `converged` of their value.
    fn norm(&self, vector: &[f64], converged: f64) -> f64 {
        let counts = |&at: &usize| self.step[at].abs() >= converged * self.x[at].abs();
        let parts = || (0..vector.len()).filter(counts).map(|at| vector[at]);
        // Squares of tiny values would all be 0.
        let unit = scale_for(parts().fold(0.0, |largest, part| part.abs().max(largest)));
        parts().map(|part| (part * unit).powi(2)).sum::<f64>().sqrt() / unit
    }
}

/// How small a Newton step is, for all unknowns.
struct StepSize {
    /// Below [`TOLERANCE`], and below [`ROUNDING`], of each unknown's own value.
    has_converged: bool,
    is_close: bool,
    /// The same, where an unknown may count as 1. One that is tiny, or 0, passes these two long before it
    /// has converged.
    is_small: bool,
    is_rounding: bool,
}

fn subtract(x: &mut [f64], step: &[f64]) {
    for (x, step) in x.iter_mut().zip(step) {
        *x -= step;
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
    fn a_jump_with_no_root_is_soon_given_up_for_the_fallback() {
        struct Jump {
            is_frozen: bool,
            calls: usize,
        }
        impl Equations for Jump {
            fn residuals(&mut self, x: &[f64], out: &mut [f64]) {
                self.calls += 1;
                out[0] = x[0] - 0.3 + if self.is_frozen { 1.0 } else { x[0].signum() };
            }

            fn jacobian(&mut self, _: &[f64], _: &[f64], out: &mut [f64]) {
                out[0] = 1.0;
            }

            fn set_fallback(&mut self, is_on: bool) -> bool {
                self.is_frozen = is_on;
                true
            }
        }
        let mut jump = Jump { is_frozen: false, calls: 0 };
        let mut newton = Newton::new(Pattern::full(1));
        newton.x[0] = 0.3;
        assert_eq!(newton.solve(&mut jump), Ok(()));
        approx::assert_abs_diff_eq!(newton.x[0], -0.7, epsilon = 1e-14);
        assert!(jump.calls < 500, "{}", jump.calls);
    }

    #[test]
    fn an_equation_without_a_root_fails() {
        assert!(root(3.0, |x| (x * x + 1.0, 2.0 * x)).is_err());
    }
}
