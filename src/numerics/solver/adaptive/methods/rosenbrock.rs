//! Rodas5P, the Rosenbrock method of order 5 of Steinebach (2023), for stiff equations.
//!
//! Each of its eight stages is one linear solve with the same matrix, so there is no iteration that
//! could fail: `(1 / (gamma h) - J) k[i] = f(t + c[i] h, x + a[i] . k) + C[i] . k / h + h d[i] df/dt`.

use std::f64::consts::SQRT_2;

use super::rodas::{
    A1, A2, A3, A4, A5, C1, C2, C3, C4, C5, C6, C7, DENSE, GAMMA, TIMES, WITH_TIME,
};
use super::{Attempt, Method, Term, combine, weigh};
use crate::numerics::differences::{forward, forward_column, forward_step};
use crate::numerics::solver::adaptive::step::{Estimate, Step};
use crate::numerics::solver::adaptive::switches::Fields;
use crate::numerics::solver::adaptive::{Problem, Problems};
use crate::numerics::solver::lanes::{Mask, copy};
use crate::numerics::solver::linear::{LinearSolver, Pattern, SparseJacobian};

/// The method has one lane.
const LONE: Mask<f64> = Mask::ALL;
/// Where in a step its polynomial is tested. The error often changes its sign in the middle.
const TESTED_SHARE: f64 = 0.3;
/// The share of its size by which a state is moved along the fastest mode.
const POWER_STEP: f64 = 1e-7;

/// A solver, and the pattern of the Jacobian that it was made for.
struct Factors {
    pattern: Pattern,
    solver: Box<dyn LinearSolver>,
}

pub struct Rosenbrock {
    exact: SparseJacobian,
    differenced: SparseJacobian,
    is_exact: bool,
    factors: Option<Factors>,
    matrix: Vec<f64>,
    /// These have room for the unknowns of loops, after the states.
    k: [Vec<f64>; 8],
    point: Vec<f64>,
    rates: Vec<f64>,
    /// The errors inside the step.
    within: Estimate<f64>,
}

impl Rosenbrock {
    pub fn new(states: usize) -> Self {
        Self {
            exact: SparseJacobian::default(),
            differenced: SparseJacobian::default(),
            is_exact: false,
            factors: None,
            matrix: Vec::new(),
            k: Default::default(),
            point: vec![0.0; states],
            rates: vec![0.0; states],
            within: Estimate::new(states),
        }
    }

    /// Takes the Jacobian at the step's start. It serves every attempt from there.
    fn linearise(&mut self, problem: &mut dyn Problem, attempt: &Attempt<f64>) {
        let was_exact = self.is_exact;
        self.is_exact = problem.jacobian(attempt.step.start, &attempt.step.first, &mut self.exact);
        if !self.is_exact {
            self.take_differences(problem, attempt);
        }
        let jacobian = if self.is_exact { &mut self.exact } else { &mut self.differenced };
        // An infinite derivative, as of a root at 0, tells nothing of the way on.
        for list in [&mut jacobian.values, &mut jacobian.with_time] {
            for entry in list {
                *entry = if entry.is_finite() { *entry } else { 0.0 };
            }
        }

        let pattern = &jacobian.pattern;
        let is_unchanged = was_exact && jacobian.is_pattern_fixed;
        if !self.factors.as_ref().is_some_and(|old| is_unchanged || old.pattern == *pattern) {
            let solver = pattern.with_diagonal().sparse_solver();
            self.factors = Some(Factors { pattern: pattern.clone(), solver });
            for k in &mut self.k {
                k.resize(pattern.len, 0.0);
            }
        }
    }

    /// Central differences would cost twice as much, and error control makes up for the rest.
    fn take_differences(&mut self, problem: &mut dyn Problem, attempt: &Attempt<f64>) {
        let Attempt { step, rates, tolerances, .. } = attempt;
        let Self { differenced: jacobian, point, rates: derivatives, .. } = self;
        let t = step.start;
        jacobian.pattern.len = rates.len();
        jacobian.pattern.entries.clear();
        jacobian.values.clear();
        point.copy_from_slice(&step.first);
        for (column, &x) in step.first.iter().enumerate() {
            // A state that has so far been 0 takes its size from where it is going.
            let size = tolerances.typical(column, x).max((step.length * rates[column]).abs());
            let function = |x: &[f64], out: &mut [f64]| problem.rates(t, x, out);
            forward_column(function, point, column, forward_step(size), rates, derivatives);
            for (row, &derivative) in derivatives.iter().enumerate() {
                if derivative != 0.0 {
                    jacobian.pattern.entries.push((row, column));
                    jacobian.values.push(derivative);
                }
            }
        }
        let delay = forward_step((step.length * (t + step.length)).sqrt());
        forward(|t, out| problem.rates(t, point, out), t, delay, rates, derivatives);
        jacobian.with_time.clone_from(derivatives);
    }

    /// Factors `1 / (gamma h) - J`. Returns whether that is regular.
    fn factor(&mut self, length: f64) -> bool {
        let jacobian = if self.is_exact { &self.exact } else { &self.differenced };
        self.matrix.clear();
        self.matrix.resize(self.rates.len(), 1.0 / (GAMMA * length));
        // The unknowns of loops have no inertia.
        self.matrix.resize(jacobian.pattern.len, 1.0);
        self.matrix.extend(jacobian.values.iter().map(|entry| -entry));
        self.factors.as_mut().is_some_and(|factors| factors.solver.factor(&self.matrix).is_ok())
    }

    /// Adds `weight` times the derivative with time to `k[stage]`, and solves for it.
    fn solve(&mut self, stage: usize, weight: f64) {
        let jacobian = if self.is_exact { &self.exact } else { &self.differenced };
        let k = &mut self.k[stage];
        for unknown in &mut k[self.rates.len()..] {
            *unknown = 0.0;
        }
        for (k, with_time) in k.iter_mut().zip(&jacobian.with_time) {
            *k += weight * with_time;
        }
        if let Some(factors) = &mut self.factors {
            factors.solver.solve(k);
        }
    }

    /// Stage `N`, whose states are in `step.last`.
    #[inline(always)]
    fn stage<const N: usize>(
        &mut self,
        fields: &mut Fields<f64, impl Problems<f64>>,
        step: &Step<f64>,
        c: &[Term; N],
    ) {
        fields.rates(LONE, &(step.start + TIMES[N] * step.length), &step.last, &mut self.rates);
        let (earlier, rest) = self.k.split_at_mut(N);
        let k = &mut rest[0][..self.rates.len()];
        combine(LONE, k, &self.rates, &(1.0 / step.length), c, earlier);
        self.solve(N, step.length * WITH_TIME[N]);
    }

    /// A stage whose states have weights of their own.
    #[inline(always)]
    fn early_stage<const N: usize>(
        &mut self,
        fields: &mut Fields<f64, impl Problems<f64>>,
        step: &mut Step<f64>,
        a: &[Term; N],
        c: &[Term; N],
    ) {
        combine(LONE, &mut step.last, &step.first, &1.0, a, &self.k);
        self.stage(fields, step, c);
    }

    fn add_to_states(&self, stage: usize, step: &mut Step<f64>) {
        for (x, k) in step.last.iter_mut().zip(&self.k[stage]) {
            *x += k;
        }
    }

    /// A stiff state can be right at both ends of a step that is far too long to draw it. So this asks
    /// how well the polynomial meets the equation, and raises the estimate if that is worse.
    fn test_dense_output(
        &mut self,
        fields: &mut Fields<f64, impl Problems<f64>>,
        Attempt { step, tolerances, estimate, .. }: &mut Attempt<f64>,
    ) {
        let t = step.start + TESTED_SHARE * step.length;
        let defect = &mut self.k[0][..self.point.len()];
        step.states_at(LONE, &t, &mut self.point);
        fields.rates(LONE, &t, &self.point, defect);
        step.defect(LONE, &t, defect);
        self.solve(0, 0.0);
        self.within.measure(LONE, &self.k[0], step, tolerances);
        if self.within.greatest > estimate.greatest {
            std::mem::swap(&mut self.within, estimate);
        }
    }
}

impl Method<f64> for Rosenbrock {
    fn attempt(
        &mut self,
        fields: &mut Fields<f64, impl Problems<f64>>,
        attempt: &mut Attempt<f64>,
    ) {
        if attempt.repeated.is_empty() {
            fields.alone(0, |field| self.linearise(field, attempt));
        }
        let step = &mut *attempt.step;
        if !self.factor(step.length) {
            return attempt.estimate.refuse(LONE);
        }
        copy(LONE, &mut self.k[0][..attempt.rates.len()], attempt.rates);
        self.solve(0, step.length * WITH_TIME[0]);
        self.early_stage(fields, step, &A1, &C1);
        self.early_stage(fields, step, &A2, &C2);
        self.early_stage(fields, step, &A3, &C3);
        self.early_stage(fields, step, &A4, &C4);
        self.early_stage(fields, step, &A5, &C5);
        self.add_to_states(5, step);
        self.stage(fields, step, &C6);
        self.add_to_states(6, step);
        self.stage(fields, step, &C7);
        self.add_to_states(7, step);
        attempt.estimate.measure(LONE, &self.k[7], step, attempt.tolerances);

        if attempt.wanting_dense_output().any() {
            for (coefficients, terms) in attempt.step.dense_output.iter_mut().zip(&DENSE) {
                weigh(LONE, coefficients, &1.0, terms, &self.k);
            }
            self.test_dense_output(fields, attempt);
        }
    }

    fn last_rates(&self) -> Option<&[f64]> {
        None
    }

    /// One more round of power iteration.
    fn stiffness(
        &mut self,
        fields: &mut Fields<f64, impl Problems<f64>>,
        Attempt { step, rates, tolerances, .. }: &Attempt<f64>,
        directions: &mut [Vec<f64>],
    ) -> f64 {
        let x = &step.first;
        let direction = &mut directions[0];
        if direction.is_empty() {
            // No mode is likely to be at right angles to the multiples of an irrational number.
            direction.extend((1..=x.len()).map(|at| (at as f64 * SQRT_2).fract() - 0.5));
        }
        // Each state is measured in its own size.
        let unit = |state: usize| POWER_STEP * tolerances.typical(state, x[state]);
        for (state, moved) in self.point.iter_mut().enumerate() {
            *moved = x[state] + unit(state) * direction[state];
        }
        fields.rates(LONE, &step.start, &self.point, &mut self.rates);
        let mut size = 0f64;
        for (state, part) in direction.iter_mut().enumerate() {
            *part = (self.rates[state] - rates[state]) / unit(state);
            size = size.max(part.abs());
        }
        for part in direction.iter_mut() {
            *part /= size;
        }
        if !direction.iter().all(|part| part.is_finite()) {
            direction.clear();
        }
        step.length * size
    }

    fn damps(&mut self, attempt: &Attempt<f64>, defect: &[f64], limit: f64) -> bool {
        self.k[0][..defect.len()].copy_from_slice(defect);
        self.solve(0, 0.0);
        self.within.measure(LONE, &self.k[0], attempt.step, attempt.tolerances);
        // Where nothing is stiff, the solve multiplies by `gamma h`.
        self.within.greatest <= GAMMA * limit
    }
}
