//! The explicit pair of orders 5 and 4 of Dormand and Prince (1980), with Shampine's dense output
//! of order 4. The last stage of one step is the first of the next.

use super::Problem;
use super::step::{Estimate, SolverStep, combine, combine_promptly, copy};
use crate::numerics::solver::tolerance::StateTolerances;

const FIFTH_ORDER: [f64; 6] =
    [35.0 / 384.0, 0.0, 500.0 / 1113.0, 125.0 / 192.0, -2187.0 / 6784.0, 11.0 / 84.0];
/// The fifth order less the fourth.
const ERROR: [f64; 7] = [
    71.0 / 57600.0,
    0.0,
    -71.0 / 16695.0,
    71.0 / 1920.0,
    -17253.0 / 339200.0,
    22.0 / 525.0,
    -1.0 / 40.0,
];
const DENSE: [f64; 7] = [
    -12715105075.0 / 11282082432.0,
    0.0,
    87487479700.0 / 32700410799.0,
    -10690763975.0 / 1880347072.0,
    701980252875.0 / 199316789632.0,
    -1453857185.0 / 822651844.0,
    69997945.0 / 29380423.0,
];

#[derive(Default)]
pub struct DormandPrince {
    rates: [Vec<f64>; 7],
    stage: Vec<f64>,
    errors: Vec<f64>,
    zeros: Vec<f64>,
}

impl DormandPrince {
    #[inline(always)]
    fn stage<const N: usize>(
        &mut self,
        problem: &mut impl Problem,
        step: &SolverStep,
        share: f64,
        weights: [f64; N],
    ) {
        combine_promptly(&mut self.stage, &step.first, step.length, &weights, &self.rates);
        problem.rates(step.start + share * step.length, &self.stage, &mut self.rates[N]);
    }

    /// Fills `step.last`, given the rates at its start.
    pub fn attempt(
        &mut self,
        problem: &mut impl Problem,
        step: &mut SolverStep,
        rates: &[f64],
        tolerances: &StateTolerances,
    ) -> Estimate {
        if self.zeros.len() != rates.len() {
            let vectors =
                self.rates.iter_mut().chain([&mut self.stage, &mut self.errors, &mut self.zeros]);
            vectors.for_each(|vector| vector.resize(rates.len(), 0.0));
        }
        copy(&mut self.rates[0], rates);
        self.stage(problem, step, 0.2, [0.2]);
        self.stage(problem, step, 0.3, [3.0 / 40.0, 9.0 / 40.0]);
        self.stage(problem, step, 0.8, [44.0 / 45.0, -56.0 / 15.0, 32.0 / 9.0]);
        self.stage(
            problem,
            step,
            8.0 / 9.0,
            [19372.0 / 6561.0, -25360.0 / 2187.0, 64448.0 / 6561.0, -212.0 / 729.0],
        );
        self.stage(
            problem,
            step,
            1.0,
            [9017.0 / 3168.0, -355.0 / 33.0, 46732.0 / 5247.0, 49.0 / 176.0, -5103.0 / 18656.0],
        );
        combine(&mut step.last, &step.first, step.length, &FIFTH_ORDER, &self.rates);
        problem.rates(step.start + step.length, &step.last, &mut self.rates[6]);
        combine(&mut self.errors, &self.zeros, step.length, &ERROR, &self.rates);
        step.estimate(&self.errors, tolerances)
    }

    pub fn last_rates(&self) -> &[f64] {
        &self.rates[6]
    }

    pub fn fill_dense_output(&self, step: &mut SolverStep) {
        let [a, b, c] = &mut step.dense_output;
        combine(c, &self.zeros, -step.length, &DENSE, &self.rates);
        for at in 0..a.len() {
            let change = step.last[at] - step.first[at];
            a[at] = step.length * self.rates[0][at] - change;
            b[at] = change - step.length * self.rates[6][at] - a[at] - c[at];
        }
    }

    /// The step's length times the size of the fastest mode, from the two stages at its end (Hairer
    /// and Wanner, section IV.2). The method is unstable above 3.3.
    pub fn stiffness(&self, step: &SolverStep) -> f64 {
        let distance =
            |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
        step.length
            * (distance(&self.rates[6], &self.rates[5]) / distance(&step.last, &self.stage)).sqrt()
    }
}
