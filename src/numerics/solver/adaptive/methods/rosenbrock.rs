//! Rodas5P, the Rosenbrock method of order 5 of Steinebach (2023), for stiff equations.
//!
//! Each of its eight stages is one linear solve with the same matrix, so there is no iteration that
//! could fail: `(1 / (gamma h) - J) k[i] = f(t + c[i] h, x + a[i] . k) + C[i] . k / h + h d[i] df/dt`.
//!
//! The stages are found for all lanes at once. Each lane has its own matrix, and its solves are scalar.

use std::f64::consts::SQRT_2;

use super::iteration_matrix::IterationMatrix;
use super::rodas::{
    A1, A2, A3, A4, A5, C1, C2, C3, C4, C5, C6, C7, DENSE, GAMMA, TIMES, WITH_TIME,
};
use super::{Attempt, Method, Term, combine, weigh};
use crate::numerics::solver::adaptive::Problems;
use crate::numerics::solver::adaptive::step::Estimate;
use crate::numerics::solver::adaptive::switches::Fields;
use crate::numerics::solver::lanes::{Lanes, Mask, copy, gather, zeros};

/// Where in a step its polynomial is tested. The error often changes its sign in the middle.
const TESTED_SHARE: f64 = 0.3;
/// The share of its size by which a state is moved along the fastest mode.
const POWER_STEP: f64 = 1e-7;

pub struct Rosenbrock<L> {
    /// One for each lane.
    matrices: Vec<IterationMatrix>,
    /// These have room for the unknowns of loops, after the states.
    k: [Vec<L>; 8],
    rates: Vec<L>,
    /// The errors inside the step.
    within: Estimate<L>,
    /// For power iteration: how far each state is moved for a part of 1.
    units: Vec<L>,
    /// One lane's right side.
    buffer: Vec<f64>,
}

impl<L: Lanes> Rosenbrock<L> {
    pub fn new(states: usize) -> Self {
        Self {
            matrices: (0..L::COUNT).map(|_| IterationMatrix::default()).collect(),
            k: Default::default(),
            rates: zeros(states),
            within: Estimate::new(states),
            units: zeros(states),
            buffer: Vec::new(),
        }
    }

    /// Takes the Jacobian at the step's start.
    fn linearise(
        &mut self,
        fields: &mut Fields<L, impl Problems<L>>,
        attempt: &Attempt<L>,
        lanes: Mask<L>,
    ) {
        let exact = fields.linearise(lanes, &attempt.step.start, &attempt.step.first);
        for lane in lanes {
            let matrix = &mut self.matrices[lane];
            if exact.contains(lane) {
                fields.read_jacobian(lane, &mut matrix.exact);
            } else {
                let scratch = fields.scratch();
                fields.alone(lane, |field| matrix.take_differences(field, scratch, attempt, lane));
            }
            matrix.use_jacobian(exact.contains(lane));
            if self.k[0].len() < matrix.len() {
                self.k = std::array::from_fn(|_| zeros(matrix.len()));
            }
        }
    }

    /// Solves for `k[stage]`, with `share` times the step's `length` of the derivative with time.
    fn solve(&mut self, lanes: Mask<L>, stage: usize, length: &L, share: f64) {
        let states = self.rates.len();
        for lane in lanes {
            let matrix = &mut self.matrices[lane];
            L::with_lane(&mut self.k[stage][..matrix.len()], lane, &mut self.buffer, |k| {
                matrix.solve(k, states, length.at(lane) * share);
            });
        }
    }

    /// Stage `N`, whose states are in `step.last`.
    #[inline(always)]
    fn stage<const N: usize>(
        &mut self,
        fields: &mut Fields<L, impl Problems<L>>,
        Attempt { lanes, step, .. }: &Attempt<L>,
        inverse_length: &L,
        c: &[Term; N],
    ) {
        let t = L::from_fn(*lanes, |lane| step.start.at(lane) + TIMES[N] * step.length.at(lane));
        fields.rates(*lanes, &t, &step.last, &mut self.rates);
        let (earlier, rest) = self.k.split_at_mut(N);
        combine(*lanes, &mut rest[0][..self.rates.len()], &self.rates, inverse_length, c, earlier);
        self.solve(*lanes, N, &step.length, WITH_TIME[N]);
    }

    /// Gives a stage the states that have weights of their own.
    #[inline(always)]
    fn place<const N: usize>(&self, Attempt { lanes, step, .. }: &mut Attempt<L>, a: &[Term; N]) {
        combine(*lanes, &mut step.last, &step.first, &L::splat(1.0), a, &self.k);
    }

    /// Adds a stage's own `k` to its states, which gives those of the next.
    #[inline(always)]
    fn move_on(&self, Attempt { lanes, step, .. }: &mut Attempt<L>, stage: usize) {
        let k = &self.k[stage][..step.last.len()];
        L::update_each(&mut step.last, *lanes, |state| {
            let k = &k[state];
            move |lane, x| x + k.at(lane)
        });
    }

    /// The stages, for lanes whose matrices are factored.
    fn take_stages(&mut self, fields: &mut Fields<L, impl Problems<L>>, attempt: &mut Attempt<L>) {
        let lanes = attempt.lanes;
        let inverse_length = &L::from_fn(lanes, |lane| 1.0 / attempt.step.length.at(lane));
        copy(lanes, &mut self.k[0][..attempt.rates.len()], attempt.rates);
        self.solve(lanes, 0, &attempt.step.length, WITH_TIME[0]);
        self.place(attempt, &A1);
        self.stage(fields, attempt, inverse_length, &C1);
        self.place(attempt, &A2);
        self.stage(fields, attempt, inverse_length, &C2);
        self.place(attempt, &A3);
        self.stage(fields, attempt, inverse_length, &C3);
        self.place(attempt, &A4);
        self.stage(fields, attempt, inverse_length, &C4);
        self.place(attempt, &A5);
        self.stage(fields, attempt, inverse_length, &C5);
        self.move_on(attempt, 5);
        self.stage(fields, attempt, inverse_length, &C6);
        self.move_on(attempt, 6);
        self.stage(fields, attempt, inverse_length, &C7);
        self.move_on(attempt, 7);
        attempt.estimate.measure(lanes, &self.k[7], attempt.step, attempt.tolerances);

        let dense = attempt.wanting_dense_output();
        if dense.any() {
            for (coefficients, terms) in attempt.step.dense_output.iter_mut().zip(&DENSE) {
                weigh(dense, coefficients, &L::splat(1.0), terms, &self.k);
            }
            self.test_dense_output(fields, &mut attempt.in_lanes(dense));
        }
    }

    /// A stiff state can be right at both ends of a step that is far too long to draw it. So this asks
    /// how well the polynomial meets the equation, and raises the estimate if that is worse.
    fn test_dense_output(
        &mut self,
        fields: &mut Fields<L, impl Problems<L>>,
        attempt: &mut Attempt<L>,
    ) {
        let Attempt { lanes, step, .. } = &*attempt;
        let t =
            L::from_fn(*lanes, |lane| step.start.at(lane) + TESTED_SHARE * step.length.at(lane));
        let defect = &mut self.k[0][..self.rates.len()];
        step.states_at(*lanes, &t, fields.point());
        fields.rates_at_point(*lanes, &t, defect);
        step.defect(*lanes, &t, defect);
        self.measure_defect(attempt.lanes, attempt);
        attempt.estimate.take_if_worse(attempt.lanes, &self.within);
    }

    /// Fills `within` with the errors of the states that the defect in `k[0]` stands for.
    fn measure_defect(&mut self, lanes: Mask<L>, Attempt { step, tolerances, .. }: &Attempt<L>) {
        self.solve(lanes, 0, &step.length, 0.0);
        self.within.measure(lanes, &self.k[0], step, tolerances);
    }
}

impl<L: Lanes> Method<L> for Rosenbrock<L> {
    fn attempt(&mut self, fields: &mut Fields<L, impl Problems<L>>, attempt: &mut Attempt<L>) {
        let fresh = attempt.lanes - attempt.repeated;
        if fresh.any() {
            self.linearise(fields, attempt, fresh);
        }
        let mut regular = Mask::NONE;
        for lane in attempt.lanes {
            let diagonal = 1.0 / (GAMMA * attempt.step.length.at(lane));
            regular.put(lane, self.matrices[lane].factor(self.rates.len(), diagonal));
        }
        attempt.estimate.refuse(attempt.lanes - regular);
        if regular.any() {
            self.take_stages(fields, &mut attempt.in_lanes(regular));
        }
    }

    fn last_rates(&self) -> Option<&[L]> {
        None
    }

    /// One more round of power iteration, in which each state is measured in its own size.
    fn stiffness(
        &mut self,
        fields: &mut Fields<L, impl Problems<L>>,
        Attempt { lanes, step, rates, tolerances, .. }: &Attempt<L>,
        directions: &mut [Vec<f64>],
    ) -> L {
        let states = rates.len();
        tolerances.fill_typical(*lanes, &step.first, POWER_STEP, &mut self.units);
        for lane in *lanes {
            let direction = &mut directions[lane];
            if direction.is_empty() {
                // No mode is likely to be at right angles to the multiples of an irrational number.
                direction.extend((1..=states).map(|at| (at as f64 * SQRT_2).fract() - 0.5));
            }
            let moves = gather(&self.units, lane).zip(&*direction);
            for ((moved, x), (unit, part)) in fields.point().iter_mut().zip(&step.first).zip(moves)
            {
                moved.put(lane, x.at(lane) + unit * part);
            }
        }
        fields.rates_at_point(*lanes, &step.start, &mut self.rates);
        let units = &self.units[..states];
        L::update_each(&mut self.rates[..states], *lanes, |state| {
            let known = &rates[state];
            let unit = &units[state];
            move |lane, changed| (changed - known.at(lane)) / unit.at(lane)
        });

        let mut stiffness = L::splat(0.0);
        for lane in *lanes {
            let size = gather(&self.rates, lane).fold(0f64, |size, part| size.max(part.abs()));
            let direction = &mut directions[lane];
            let mut is_finite = true;
            for (part, image) in direction.iter_mut().zip(&self.rates) {
                *part = image.at(lane) / size;
                is_finite &= part.is_finite();
            }
            if !is_finite {
                direction.clear();
            }
            stiffness.put(lane, step.length.at(lane) * size);
        }
        stiffness
    }

    fn damps(&mut self, lanes: Mask<L>, attempt: &Attempt<L>, defect: &[L], limit: f64) -> Mask<L> {
        copy(lanes, &mut self.k[0][..defect.len()], defect);
        self.measure_defect(lanes, attempt);
        // Where nothing is stiff, the solve multiplies by `gamma h`.
        lanes.filter(|lane| self.within.greatest.at(lane) <= GAMMA * limit)
    }
}
