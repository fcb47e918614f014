//! The matrix `1 / (gamma h) - J` of one lane's Rosenbrock step, with its Jacobian and its factors.

use super::Attempt;
use crate::numerics::differences::{forward, forward_column, forward_step};
use crate::numerics::solver::adaptive::Problem;
use crate::numerics::solver::adaptive::switches::Scratch;
use crate::numerics::solver::lanes::Lanes;
use crate::numerics::solver::linear::{LinearSolver, Pattern, SparseJacobian};

/// A solver, and the pattern of the Jacobian that it was made for.
struct Factors {
    pattern: Pattern,
    solver: Box<dyn LinearSolver>,
}

#[derive(Default)]
pub struct IterationMatrix {
    /// The problem fills this one, and relies on finding it as it was left.
    pub exact: SparseJacobian,
    differenced: SparseJacobian,
    is_exact: bool,
    factors: Option<Factors>,
    entries: Vec<f64>,
}

impl IterationMatrix {
    fn jacobian(&self) -> &SparseJacobian {
        if self.is_exact { &self.exact } else { &self.differenced }
    }

    /// The number of the states, and of the unknowns of loops after them.
    pub fn len(&self) -> usize {
        self.jacobian().pattern.len
    }

    /// Takes the Jacobian at the step's start by forward differences. Central ones would cost twice as
    /// much, and error control makes up for the rest.
    pub fn take_differences<L: Lanes>(
        &mut self,
        problem: &mut dyn Problem,
        scratch: &Scratch,
        Attempt { step, rates, tolerances, .. }: &Attempt<L>,
        lane: usize,
    ) {
        let t = step.start.at(lane);
        let length = step.length.at(lane);
        let mut x = scratch.lane_of(&step.first, lane);
        let rates = scratch.lane_of(rates, lane);
        let mut derivatives = scratch.buffer(x.len());
        let jacobian = &mut self.differenced;
        jacobian.pattern.len = x.len();
        jacobian.pattern.entries.clear();
        jacobian.values.clear();
        for column in 0..x.len() {
            // A state that has so far been 0 takes its size from where it is going.
            let size =
                tolerances.typical(column, lane, x[column]).max((length * rates[column]).abs());
            let function = |x: &[f64], out: &mut [f64]| problem.rates(t, x, out);
            forward_column(function, &mut x, column, forward_step(size), &rates, &mut derivatives);
            for (row, &derivative) in derivatives.iter().enumerate() {
                if derivative != 0.0 {
                    jacobian.pattern.entries.push((row, column));
                    jacobian.values.push(derivative);
                }
            }
        }
        let delay = forward_step((length * (t + length)).sqrt());
        forward(|t, out| problem.rates(t, &x, out), t, delay, &rates, &mut derivatives);
        (*derivatives).clone_into(&mut jacobian.with_time);
    }

    /// Takes up the Jacobian that has just been filled. It serves every attempt from that point.
    pub fn use_jacobian(&mut self, is_exact: bool) {
        let jacobian = if is_exact { &mut self.exact } else { &mut self.differenced };
        // An infinite derivative, as of a root at 0, tells nothing of the way on.
        for list in [&mut jacobian.values, &mut jacobian.with_time] {
            for entry in list {
                *entry = if entry.is_finite() { *entry } else { 0.0 };
            }
        }
        let pattern = &jacobian.pattern;
        let is_unchanged = self.is_exact && jacobian.is_pattern_fixed;
        if !self.factors.as_ref().is_some_and(|old| is_unchanged || old.pattern == *pattern) {
            let solver = pattern.with_diagonal().sparse_solver();
            self.factors = Some(Factors { pattern: pattern.clone(), solver });
        }
        self.is_exact = is_exact;
    }

    /// `diagonal` is `1 / (gamma h)`. Returns whether the matrix is regular.
    pub fn factor(&mut self, states: usize, diagonal: f64) -> bool {
        let jacobian = if self.is_exact { &self.exact } else { &self.differenced };
        self.entries.clear();
        self.entries.resize(states, diagonal);
        // The unknowns of loops have no inertia.
        self.entries.resize(jacobian.pattern.len, 1.0);
        self.entries.extend(jacobian.values.iter().map(|entry| -entry));
        self.factors.as_mut().is_some_and(|factors| factors.solver.factor(&self.entries).is_ok())
    }

    /// Solves for the right side that the `states` have in `k`, plus `weight` times the derivative with time.
    #[inline]
    pub fn solve(&mut self, k: &mut [f64], states: usize, weight: f64) {
        for unknown in &mut k[states..] {
            *unknown = 0.0;
        }
        for (k, with_time) in k.iter_mut().zip(&self.jacobian().with_time) {
            *k += weight * with_time;
        }
        if let Some(factors) = &mut self.factors {
            factors.solver.solve(k);
        }
    }
}
