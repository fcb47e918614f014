//! Chooses among the three methods, as the run goes.
//!
//! ```text
//! order 9  <->  order 5  <->  stiff
//! ```
//!
//! Each step votes, and a method is left once enough steps in a row have spoken against it.
//!
//! A step's *stiffness* is its length times the size of the fastest mode. While that stays near the
//! explicit method's limit of stability, that limit and not the error is what holds the step back.
//!
//! A step of order 9 costs three of order 5, which pays only if it is as long as its error allows.
//! Events, rows that change the rates, and `max_step` all cut it short. So a step's *usage* is the
//! time that it has advanced, as a share of the length that the controller asks for next.

use super::methods::Kind;
use crate::numerics::solver::lanes::{Lanes, Mask, Transfer};
use crate::numerics::solver::record::Record;

/// The pair of order 5 is unstable from a stiffness of 3.3, and that of order 9 from 4.4.
const STIFF_ABOVE: f64 = 2.0;
const CALM_BELOW: f64 = 1.0;
/// A step of order 9 is about four times as long, and must still be calm.
const ROOM_FOR_HIGH_ORDER: f64 = STIFF_ABOVE / 4.0;
/// An explicit step is stable at about this stiffness, so that much more repays the cost of one.
const STIFFNESS_PER_STEP: f64 = 3.0;
/// The rates that one step of order 5 takes.
const RATES_PER_STEP: f64 = 6.0;
/// A step of order 9 with less usage is under half as long as it could be.
const WASTED_BELOW: f64 = 0.6;
/// A step of order 5 with more usage was held back by nothing but its error.
const FULL_ABOVE: f64 = 0.8;
/// Order 9 pays once order 5 takes more than this many full steps for each that is cut short.
const FULL_STEPS_PER_CUT: f64 = 5.0;
/// This many steps must speak for a change.
const PATIENCE: f64 = 8.0;

/// The lanes that have made a choice, and the votes for changing it.
#[derive(Clone)]
struct Choice<L> {
    lanes: Mask<L>,
    votes: L,
}

impl<L: Lanes> Choice<L> {
    fn new() -> Self {
        Self { lanes: Mask::NONE, votes: L::splat(0.0) }
    }

    /// Each of the `voters` adds a vote if it is `in_favour`, and else takes `penalty` votes back.
    #[inline(always)]
    fn vote(
        &mut self,
        voters: Mask<L>,
        in_favour: Mask<L>,
        penalty: f64,
        patience: impl Fn(usize) -> f64,
    ) {
        self.votes.update(voters - in_favour, |_, votes| (votes - penalty).max(0.0));
        self.votes.update(in_favour, |_, votes| votes + 1.0);
        let changing = voters.filter(|lane| self.votes.at(lane) >= patience(lane));
        for lane in changing {
            self.lanes.put(lane, !self.lanes.contains(lane));
            self.votes.put(lane, 0.0);
        }
    }

    fn copy_lane(&mut self, from: &Choice<impl Lanes>, transfer: Transfer) {
        transfer.flag(&mut self.lanes, from.lanes);
        transfer.value(&mut self.votes, &from.votes);
    }
}

impl Choice<f64> {
    fn to_numbers(&self) -> [f64; 2] {
        [f64::from(self.lanes.any()), self.votes]
    }

    fn from_numbers([is_made, votes]: [f64; 2]) -> Self {
        Self { lanes: Mask::from_bits(u64::from(is_made != 0.0)), votes }
    }
}

#[derive(Clone)]
pub struct Selection<L> {
    stiff: Choice<L>,
    high_order: Choice<L>,
    /// For each lane, the direction of the fastest mode, as power iteration has found it so far.
    pub directions: Vec<Vec<f64>>,
}

impl<L: Lanes> Selection<L> {
    /// It starts with a high order if `is_high_order`, and else with order 5.
    pub fn new(is_high_order: bool) -> Self {
        let mut high_order = Choice::new();
        if is_high_order {
            high_order.lanes = Mask::ALL;
        }
        Self { stiff: Choice::new(), high_order, directions: vec![Vec::new(); L::COUNT] }
    }

    #[inline(always)]
    pub fn stiff(&self) -> Mask<L> {
        self.stiff.lanes
    }

    #[inline(always)]
    pub fn high_order(&self) -> Mask<L> {
        self.high_order.lanes
    }

    /// Goes over to the stiff method without a vote.
    pub fn try_stiff(&mut self, lane: usize) {
        self.stiff.lanes.put(lane, true);
        self.stiff.votes.put(lane, 0.0);
        self.high_order.lanes.put(lane, false);
        self.high_order.votes.put(lane, 0.0);
    }

    /// Votes between order 5 and the stiff method. In the lanes that are `differenced`, the Jacobian
    /// takes the rates once for each of the `states`.
    #[inline(always)]
    pub fn vote_on_stiffness(
        &mut self,
        lanes: Mask<L>,
        stiffness: &L,
        differenced: Mask<L>,
        states: usize,
    ) {
        // What a stiff step costs beyond the usual, in explicit steps.
        let cost_of_jacobian = states as f64 / RATES_PER_STEP;
        let cost = |lane| if differenced.contains(lane) { cost_of_jacobian } else { 0.0 };

        let explicit = lanes - self.stiff.lanes;
        let stiff = lanes & self.stiff.lanes;
        let at_limit = explicit.filter(|lane| stiffness.at(lane) > STIFF_ABOVE);
        self.stiff.vote(explicit, at_limit, 1.0, |lane| PATIENCE + PATIENCE * cost(lane));
        let calm =
            stiff.filter(|lane| stiffness.at(lane) < CALM_BELOW + STIFFNESS_PER_STEP * cost(lane));
        self.stiff.vote(stiff, calm, 1.0, |_| PATIENCE);
    }

    /// Votes between the two explicit pairs, after a step of this `kind`.
    #[inline(always)]
    pub fn vote_on_order(&mut self, lanes: Mask<L>, kind: Kind, stiffness: &L, usage: &L) {
        match kind {
            Kind::Verner => {
                let wasted = lanes.filter(|lane| {
                    (usage.at(lane) < WASTED_BELOW) | (stiffness.at(lane) > STIFF_ABOVE)
                });
                self.high_order.vote(lanes, wasted, 1.0, |_| PATIENCE);
            }
            Kind::DormandPrince => {
                let lanes = lanes - self.stiff.lanes;
                let held_back = lanes.filter(|lane| {
                    (usage.at(lane) < FULL_ABOVE) | (stiffness.at(lane) > ROOM_FOR_HIGH_ORDER)
                });
                self.high_order.vote(lanes, lanes - held_back, FULL_STEPS_PER_CUT, |_| PATIENCE);
            }
            Kind::Rosenbrock => {}
        }
    }

    pub fn copy_lane(&mut self, from: &Selection<impl Lanes>, transfer: Transfer) {
        self.stiff.copy_lane(&from.stiff, transfer);
        self.high_order.copy_lane(&from.high_order, transfer);
        transfer.item(&mut self.directions, &from.directions);
    }
}

impl Selection<f64> {
    pub fn save(&self, record: &mut Record) {
        record.put("stiffness", self.stiff.to_numbers());
        record.put("high order", self.high_order.to_numbers());
        record.put("fastest mode", self.directions[0].iter().copied());
    }

    /// A choice of order is taken only if the run `allows_high_order`, which its settings decide.
    pub fn restore(
        &mut self,
        record: &Record,
        states: usize,
        allows_high_order: bool,
    ) -> Option<()> {
        self.stiff = Choice::from_numbers(record.array("stiffness")?);
        self.high_order = match record.array("high order") {
            Some(numbers) if allows_high_order => Choice::from_numbers(numbers),
            _ => Choice::new(),
        };
        if let Some(direction) = record.list("fastest mode")
            && direction.len() == states
        {
            self.directions[0] = direction.to_vec();
        }
        Some(())
    }
}
