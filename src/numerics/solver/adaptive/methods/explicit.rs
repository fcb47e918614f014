//! What the explicit Runge-Kutta pairs share: their stages, and the measure of stiffness.
//!
//! Both pairs end with the rates at the new states, which are the first stage of the next step.

use super::{
    Attempt, Kind, Method, Term, combine, combine_promptly, dormand_prince, verner, weigh,
};
use crate::numerics::solver::adaptive::Problems;
use crate::numerics::solver::adaptive::switches::Fields;
use crate::numerics::solver::lanes::{Lanes, Mask, copy, zeros};

pub struct Explicit<L> {
    /// The rates at each stage.
    pub(super) rates: Vec<Vec<L>>,
    /// The stage that has the rates at the new states. The one before it is at the step's end too.
    last_stage: usize,
    /// The time of the latest stage.
    time: L,
    /// The states of the stage before the last.
    near_end: Vec<L>,
    errors: Vec<L>,
}

impl<L: Lanes> Explicit<L> {
    pub fn new(states: usize) -> Self {
        Self {
            rates: Vec::new(),
            last_stage: 0,
            time: L::splat(0.0),
            near_end: zeros(states),
            errors: zeros(states),
        }
    }

    /// Makes room for this many stages, and takes the first.
    #[inline(always)]
    pub(super) fn begin(&mut self, attempt: &Attempt<L>, stages: usize) {
        if self.rates.len() < stages {
            self.rates.resize(stages, zeros(self.errors.len()));
        }
        copy(attempt.lanes, &mut self.rates[0], attempt.rates);
    }

    /// Finds the rates of a stage, which lies at the share `node` of the step.
    #[inline(always)]
    pub(super) fn stage<const N: usize>(
        &mut self,
        fields: &mut Fields<L, impl Problems<L>>,
        Attempt { lanes, step, .. }: &Attempt<L>,
        stage: usize,
        node: f64,
        terms: &[Term; N],
    ) {
        combine_promptly(*lanes, fields.point(), &step.first, &step.length, terms, &self.rates);
        if fields.needs_time() {
            self.time.set(*lanes, |lane| step.start.at(lane) + node * step.length.at(lane));
        }
        fields.rates_at_point(*lanes, &self.time, &mut self.rates[stage]);
    }

    /// The same for the stage before the last, which lies at the step's end.
    #[inline(always)]
    pub(super) fn stage_at_end<const N: usize>(
        &mut self,
        fields: &mut Fields<L, impl Problems<L>>,
        Attempt { lanes, step, .. }: &Attempt<L>,
        stage: usize,
        terms: &[Term; N],
    ) {
        combine_promptly(*lanes, &mut self.near_end, &step.first, &step.length, terms, &self.rates);
        self.time.set(*lanes, |lane| step.start.at(lane) + step.length.at(lane));
        fields.rates(*lanes, &self.time, &self.near_end, &mut self.rates[stage]);
    }

    /// Finds the new states, and has the last stage take the rates there.
    #[inline(always)]
    pub(super) fn finish<const N: usize>(
        &mut self,
        fields: &mut Fields<L, impl Problems<L>>,
        Attempt { lanes, step, .. }: &mut Attempt<L>,
        stage: usize,
        terms: &[Term; N],
    ) {
        combine(*lanes, &mut step.last, &step.first, &step.length, terms, &self.rates);
        // The time is still that of the stage before.
        fields.rates(*lanes, &self.time, &step.last, &mut self.rates[stage]);
        self.last_stage = stage;
    }

    /// `terms` give the difference between the pair's two orders.
    #[inline(always)]
    pub(super) fn estimate<const N: usize>(&mut self, attempt: &mut Attempt<L>, terms: &[Term; N]) {
        let Attempt { lanes, step, tolerances, estimate, .. } = attempt;
        weigh(*lanes, &mut self.errors, &step.length, terms, &self.rates);
        estimate.measure(*lanes, &self.errors, step, tolerances);
    }
}

impl<L: Lanes> Method<L> for Explicit<L> {
    #[inline(always)]
    fn attempt(&mut self, fields: &mut Fields<L, impl Problems<L>>, attempt: &mut Attempt<L>) {
        if attempt.kind == Kind::Verner {
            verner::attempt(self, fields, attempt);
        } else {
            dormand_prince::attempt(self, fields, attempt);
        }
    }

    #[inline(always)]
    fn last_rates(&self) -> Option<&[L]> {
        Some(&self.rates[self.last_stage])
    }

    /// Two stages lie at the step's end. Their states differ mostly along the fastest mode, so their
    /// rates tell its size (Hairer and Wanner, section IV.2).
    #[inline(always)]
    fn stiffness(
        &mut self,
        _: &mut Fields<L, impl Problems<L>>,
        Attempt { lanes, step, .. }: &Attempt<L>,
        _: &mut [Vec<f64>],
    ) -> L {
        let last = self.last_stage;
        let of_states = squared_distance(*lanes, &step.last, &self.near_end);
        let mut measure = squared_distance(*lanes, &self.rates[last], &self.rates[last - 1]);
        measure.update(*lanes, |lane, of_rates| {
            step.length.at(lane) * (of_rates / of_states.at(lane)).sqrt()
        });
        measure
    }

    fn damps(&mut self, _: Mask<L>, _: &Attempt<L>, _: &[L], _: f64) -> Mask<L> {
        Mask::NONE
    }
}

#[inline(always)]
fn squared_distance<L: Lanes>(lanes: Mask<L>, a: &[L], b: &[L]) -> L {
    let mut sum = L::splat(0.0);
    for (a, b) in a.iter().zip(b) {
        sum.update(lanes, |lane, sum| {
            let gap = a.at(lane) - b.at(lane);
            sum + gap * gap
        });
    }
    sum
}
