//! Rodas5P, the Rosenbrock method of order 5 of Steinebach (2023), for stiff equations.
//!
//! Each of its eight stages is one linear solve with the same matrix, so there is no iteration that
//! could fail: `(1 / (gamma h) - J) k[i] = f(t + c[i] h, x + a[i] . k) + C[i] . k / h + h d[i] df/dt`.

use super::step::{Estimate, SolverStep, combine, copy};
use super::{Problem, Slopes};
use crate::numerics::differences::{forward, forward_column, forward_step};
use crate::numerics::solver::linear::{LinearSolver, Pattern};
use crate::numerics::solver::tolerance::StateTolerances;

pub const GAMMA: f64 = 0.21193756319429014;
const TIMES: [f64; 8] = [
    0.0,
    0.6358126895828704,
    0.4095798393397535,
    0.9769306725060716,
    0.4288403609558664,
    1.0,
    1.0,
    1.0,
];
const WITH_TIME: [f64; 8] = [
    GAMMA,
    -0.42387512638858027,
    -0.3384627126235924,
    1.8046452872882734,
    2.325825639765069,
    0.0,
    0.0,
    0.0,
];
const A1: [f64; 1] = [3.0];
const A2: [f64; 2] = [2.849394379747939, 0.45842242204463923];
const A3: [f64; 3] = [-6.954028509809101, 2.489845061869568, -10.358996098473584];
const A4: [f64; 4] =
    [2.8029986275628964, 0.5072464736228206, -0.3988312541770524, -0.04721187230404641];
/// From here on, each stage adds its own `k` to the states of the one before.
const A5: [f64; 5] = [
    -7.502846399306121,
    2.561846144803919,
    -11.627539656261098,
    -0.18268767659942256,
    0.030198172008377946,
];
const C1: [f64; 1] = [-14.155112264123755];
const C2: [f64; 2] = [-17.97296035885952, -2.859693295451294];
const C3: [f64; 3] = [147.12150275711716, -1.41221402718213, 71.68940251302358];
const C4: [f64; 4] =
    [165.43517024871676, -0.4592823456491126, 42.90938336958603, -5.961986721573306];
const C5: [f64; 5] = [
    24.854864614690072,
    -3.0009227002832186,
    47.4931110020768,
    5.5814197821558125,
    -0.6610691825249471,
];
const C6: [f64; 6] = [
    30.91273214028599,
    -3.1208243349937974,
    77.79954646070892,
    34.28646028294783,
    -19.097331116725623,
    -28.087943162872662,
];
const C7: [f64; 7] = [
    37.80277123390563,
    -3.2571969029072276,
    112.26918849496327,
    66.9347231244047,
    -40.06618937091002,
    -54.66780262877968,
    -9.48861652309627,
];
const DENSE: [[f64; 8]; 3] = [
    [
        25.948786856663858,
        -2.5579724845846235,
        10.433815404888879,
        -2.3679251022685204,
        0.524948541321073,
        1.1241088310450404,
        0.4272876194431874,
        -0.17202221070155493,
    ],
    [
        -9.91568850695171,
        -0.9689944594115154,
        3.0438037242978453,
        -24.495224566215796,
        20.176138334709044,
        15.98066361424651,
        -6.789040303419874,
        -6.710236069923372,
    ],
    [
        11.419903575922262,
        2.8879645146136994,
        72.92137995996029,
        80.12511834622643,
        -52.072871366152654,
        -59.78993625266729,
        -0.15582684282751913,
        4.883087185713722,
    ],
];

#[derive(Default)]
pub struct Rosenbrock {
    exact: Slopes,
    differenced: Slopes,
    is_exact: bool,
    /// The pattern of the slopes that the factors were made for.
    factors: Option<(Pattern, Box<dyn LinearSolver>)>,
    matrix: Vec<f64>,
    /// These have room for the unknowns of loops, after the states.
    k: [Vec<f64>; 8],
    rates: Vec<f64>,
    zeros: Vec<f64>,
}

/// Central differences would cost twice as much, and error control makes up for the rest.
fn difference(
    problem: &mut impl Problem,
    step: &SolverStep,
    rates: &[f64],
    tolerances: &StateTolerances,
    out: &mut Slopes,
) {
    let t = step.start;
    let len = rates.len();
    let mut moved = step.first.clone();
    let mut changed = rates.to_vec();
    *out = Slopes { pattern: Pattern { len, entries: Vec::new() }, ..Slopes::default() };
    for (column, &x) in step.first.iter().enumerate() {
        // A state that has so far been 0 takes its size from where it is going.
        let size = tolerances.typical(column, x).max((step.length * rates[column]).abs());
        let function = |x: &[f64], out: &mut [f64]| problem.rates(t, x, out);
        forward_column(function, &mut moved, column, forward_step(size), rates, &mut changed);
        for row in (0..len).filter(|&row| changed[row] != 0.0) {
            out.pattern.entries.push((row, column));
            out.values.push(changed[row]);
        }
    }
    let delay = forward_step((step.length * (t + step.length)).sqrt());
    forward(|t, out| problem.rates(t, &moved, out), t, delay, rates, &mut changed);
    out.with_time = changed;
}

impl Rosenbrock {
    /// Takes the slopes at the step's start. They serve every attempt from there.
    pub fn linearise(
        &mut self,
        problem: &mut impl Problem,
        step: &SolverStep,
        rates: &[f64],
        tolerances: &StateTolerances,
    ) {
        let was_exact = self.is_exact;
        self.is_exact = problem.slopes(step.start, &step.first, &mut self.exact);
        let slopes = if self.is_exact { &mut self.exact } else { &mut self.differenced };
        if !self.is_exact {
            difference(problem, step, rates, tolerances, slopes);
        }
        // An endless slope, as of a root at 0, tells nothing of the way on.
        for list in [&mut slopes.values, &mut slopes.with_time] {
            list.iter_mut().for_each(|slope| *slope = if slope.is_finite() { *slope } else { 0.0 });
        }

        let may_differ = !(was_exact && slopes.is_pattern_fixed);
        if self.factors.as_ref().is_none_or(|(known, _)| may_differ && *known != slopes.pattern) {
            self.factors =
                Some((slopes.pattern.clone(), slopes.pattern.with_diagonal().sparse_solver()));
            self.k.iter_mut().for_each(|k| k.resize(slopes.pattern.len, 0.0));
            self.rates.resize(rates.len(), 0.0);
            self.zeros.resize(rates.len(), 0.0);
        }
    }

    /// Adds the slope with time to `k[stage]`, and solves for it.
    fn solve(&mut self, stage: usize, weight: f64) {
        let slopes = if self.is_exact { &self.exact } else { &self.differenced };
        let k = &mut self.k[stage];
        k[self.rates.len()..].iter_mut().for_each(|unknown| *unknown = 0.0);
        k.iter_mut().zip(&slopes.with_time).for_each(|(k, slope)| *k += weight * slope);
        self.factors.iter_mut().for_each(|(_, lu)| lu.solve(k));
    }

    /// The stage whose states are in `step.last`.
    #[inline(always)]
    fn stage<const N: usize>(
        &mut self,
        problem: &mut impl Problem,
        step: &SolverStep,
        weights: &[f64; N],
    ) {
        problem.rates(step.start + TIMES[N] * step.length, &step.last, &mut self.rates);
        let (earlier, rest) = self.k.split_at_mut(N);
        combine(&mut rest[0][..self.rates.len()], &self.rates, 1.0 / step.length, weights, earlier);
        self.solve(N, step.length * WITH_TIME[N]);
    }

    #[inline(always)]
    fn early_stage<const N: usize>(
        &mut self,
        problem: &mut impl Problem,
        step: &mut SolverStep,
        a: &[f64; N],
        c: &[f64; N],
    ) {
        combine(&mut step.last, &step.first, 1.0, a, &self.k);
        self.stage(problem, step, c);
    }

    /// Fills `step.last`, given the rates at its start.
    pub fn attempt(
        &mut self,
        problem: &mut impl Problem,
        step: &mut SolverStep,
        rates: &[f64],
        tolerances: &StateTolerances,
    ) -> Estimate {
        let slopes = if self.is_exact { &self.exact } else { &self.differenced };
        self.matrix.clear();
        self.matrix.resize(rates.len(), 1.0 / (GAMMA * step.length));
        self.matrix.resize(slopes.pattern.len, 1.0);
        self.matrix.extend(slopes.values.iter().map(|slope| -slope));
        if self.factors.as_mut().is_none_or(|(_, lu)| lu.factor(&self.matrix).is_err()) {
            return Estimate { error: f64::INFINITY, state: 0 };
        }
        let add = |step: &mut SolverStep, k: &[f64]| {
            step.last.iter_mut().zip(k).for_each(|(x, k)| *x += k)
        };
        copy(&mut self.k[0][..rates.len()], rates);
        self.solve(0, step.length * WITH_TIME[0]);
        self.early_stage(problem, step, &A1, &C1);
        self.early_stage(problem, step, &A2, &C2);
        self.early_stage(problem, step, &A3, &C3);
        self.early_stage(problem, step, &A4, &C4);
        self.early_stage(problem, step, &A5, &C5);
        add(step, &self.k[5]);
        self.stage(problem, step, &C6);
        add(step, &self.k[6]);
        self.stage(problem, step, &C7);
        add(step, &self.k[7]);
        step.estimate(&self.k[7], tolerances)
    }

    pub fn fill_dense_output(&self, step: &mut SolverStep) {
        for (coefficients, weights) in step.dense_output.iter_mut().zip(&DENSE) {
            combine(coefficients, &self.zeros, 1.0, weights, &self.k);
        }
    }

    /// The error of the states within the step. A stiff state can be right at both ends of a step
    /// that is far too long to draw it, so this asks how well the polynomial meets the equation.
    pub fn estimate_within(
        &mut self,
        problem: &mut impl Problem,
        step: &SolverStep,
        tolerances: &StateTolerances,
    ) -> Estimate {
        // The error often changes its sign in the middle.
        const SHARE: f64 = 0.3;
        let t = step.start + SHARE * step.length;
        step.defect(problem, t, &mut self.rates, &mut self.k[0]);
        self.solve(0, 0.0);
        step.estimate(&self.k[0], tolerances)
    }

    /// The error of the states that a defect in their rates stands for, which is less in a stiff one.
    pub fn error_of_defect(&mut self, defect: &[f64]) -> &[f64] {
        self.k[0][..defect.len()].copy_from_slice(defect);
        self.solve(0, 0.0);
        &self.k[0]
    }
}
