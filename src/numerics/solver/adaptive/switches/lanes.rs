//! The switches of the problem in each lane.
//!
//! A lane that is free has its rates taken with all the others. One that meets an event, or is held by
//! a constraint, is worked on alone.

use std::sync::Arc;

use super::chatter::CrossingHistory;
use super::colouring::FEW_CONSTRAINTS;
use super::constraint::{Constraint, Hold};
use super::event::{Arrival, Event};
use super::field::Field;
use super::{Scratch, SwitchState};
use crate::numerics::solver::adaptive::{Problem, Problems, Settings, Switch, Warning};
use crate::numerics::solver::lanes::{Lanes, Mask, Transfer, copy, fill, scatter};
use crate::numerics::solver::linear::SparseJacobian;

#[derive(Clone)]
pub struct SwitchLanes<L> {
    pub(super) all: Arc<[Switch]>,
    /// A time that is short for the model.
    instant: f64,
    /// One for each lane.
    pub(super) states: Vec<SwitchState>,
    /// The lanes whose state has a constraint.
    pub(super) constrained: Mask<L>,
}

impl<L: Lanes> SwitchLanes<L> {
    pub fn new(all: Arc<[Switch]>, instant: f64) -> Self {
        let histories = vec![CrossingHistory::default(); all.len()];
        let state = SwitchState { histories, ..SwitchState::default() };
        Self { all, instant, states: vec![state; L::COUNT], constrained: Mask::NONE }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The lanes whose states slide along a switch, or rest on one.
    #[inline(always)]
    pub fn constrained(&self) -> Mask<L> {
        self.constrained
    }

    /// The lanes that have no exact Jacobian.
    #[inline(always)]
    pub fn differenced(&self, problems: &impl Problems<L>) -> Mask<L> {
        if problems.has_jacobian() { self.constrained } else { Mask::ALL }
    }

    #[inline(always)]
    pub fn fields<'a, P>(&'a self, problems: &'a mut P, scratch: &'a Scratch) -> Fields<'a, L, P> {
        Fields { problems, switches: self, scratch }
    }

    /// Decides all modes of a lane at a point, and makes the jumps that they call for. Returns what
    /// the user should know of it.
    pub fn settle(
        &mut self,
        problems: &mut impl Problems<L>,
        scratch: &Scratch,
        settings: &Settings,
        lane: usize,
        (t, all_x): (f64, &mut [L]),
        arrival: Arrival,
    ) -> Option<Warning> {
        let mut x = scratch.lane_of(all_x, lane);
        let state = &mut self.states[lane];
        let warning = problems.alone(lane, |problem| {
            Event { switches: &self.all, state, problem, settings, scratch, t, x: &mut x }
                .settle(arrival)
        });
        scatter(all_x, lane, &x);
        self.constrained.put(lane, !self.states[lane].constraints.is_empty());
        warning
    }

    /// Tests what is known of the constraints' reach, at the end of an attempt. Returns the lanes in
    /// which that fell short, so that their rates were wrong.
    #[inline(always)]
    pub fn audit(
        &self,
        problems: &mut impl Problems<L>,
        scratch: &Scratch,
        lanes: Mask<L>,
        (t, x): (&L, &[L]),
    ) -> Mask<L> {
        let mut misled = Mask::NONE;
        for lane in lanes & self.constrained {
            if self.states[lane].constraints.len() <= FEW_CONSTRAINTS {
                continue;
            }
            let x = scratch.lane_of(x, lane);
            let has_learnt = self.fields(problems, scratch).alone(lane, |field| {
                field.is_audited = true;
                field.multipliers(t.at(lane), &x);
                field.has_learnt
            });
            misled.put(lane, has_learnt);
        }
        misled
    }

    /// Looks after the constraints of a lane, at the end of a step.
    pub fn follow_step(
        &mut self,
        problems: &mut impl Problems<L>,
        scratch: &Scratch,
        settings: &Settings,
        lane: usize,
        (t, x): (f64, &[L]),
    ) -> Option<Warning> {
        let x = scratch.lane_of(x, lane);
        if self.states[lane].constraints.iter().any(|constraint| constraint.control.is_some()) {
            // Newton's method starts from the equivalent controls at this point.
            let multipliers = problems.alone(lane, |problem| {
                self.states[lane]
                    .field(problem, &self.all, self.instant, scratch)
                    .multipliers(t, &x)
            });
            for (constraint, found) in self.states[lane].constraints.iter_mut().zip(&*multipliers) {
                if constraint.control.is_some() && found.is_finite() {
                    constraint.control = Some(found.clamp(0.0, 1.0));
                }
            }
        }
        if self.states[lane].constraints.iter().all(Constraint::is_sliding) {
            return None;
        }
        let atol = settings.tolerances.atol();
        let mut fields = self.fields(problems, scratch);
        if fields.alone(lane, |field| field.jumps_still_hold(t, &x, atol)) {
            None
        } else {
            Some(Warning::FalseRest)
        }
    }

    /// Fills `out` with 1 plus the share of the upper side for each switch that holds the states, and
    /// with 0 for the others.
    pub fn shares(
        &self,
        problems: &mut impl Problems<L>,
        scratch: &Scratch,
        lanes: Mask<L>,
        (t, x): (&L, &[L]),
        out: &mut [L],
    ) {
        fill(lanes, out, 0.0);
        for lane in lanes {
            let constraints = &self.states[lane].constraints;
            // A contact keeps to its side, whatever its multiplier.
            if constraints.iter().any(Constraint::is_sliding) {
                self.fields(problems, scratch).multipliers(lane, t, x, out);
            }
            for constraint in constraints {
                let upper = match constraint.hold {
                    Hold::Sliding { .. } => out[constraint.switch].at(lane).clamp(0.0, 1.0),
                    Hold::Contact { side, .. } => side.max(0.0),
                };
                out[constraint.switch].put(lane, 1.0 + upper);
                for twin in &constraint.twins {
                    out[twin.switch].put(lane, 1.0 + twin.share(upper));
                }
            }
        }
    }

    pub fn copy_lane(&mut self, from: &SwitchLanes<impl Lanes>, transfer: Transfer) {
        transfer.item(&mut self.states, &from.states);
        transfer.flag(&mut self.constrained, from.constrained);
    }
}

/// The problems of all lanes, each under its constraints.
pub struct Fields<'a, L, P> {
    problems: &'a mut P,
    switches: &'a SwitchLanes<L>,
    scratch: &'a Scratch,
}

impl<'a, L: Lanes, P: Problems<L>> Fields<'a, L, P> {
    #[inline(always)]
    pub fn rates(&mut self, lanes: Mask<L>, t: &L, x: &[L], out: &mut [L]) {
        copy(lanes, self.point(), x);
        self.rates_at_point(lanes, t, out);
    }

    /// Under a constraint the switches' values count too, and those may read the time.
    #[inline(always)]
    pub fn needs_time(&self) -> bool {
        self.problems.needs_time() || self.switches.constrained.any()
    }

    /// Computes the exact Jacobian in those lanes that have one, and returns them.
    pub fn linearise(&mut self, lanes: Mask<L>, t: &L, x: &[L]) -> Mask<L> {
        let exact = lanes - self.switches.differenced(self.problems);
        if exact.any() {
            self.problems.linearise(exact, t, x);
        }
        exact
    }

    /// See [`Problems::read_jacobian`].
    pub fn read_jacobian(&mut self, lane: usize, out: &mut SparseJacobian) {
        self.problems.read_jacobian(lane, out);
    }

    pub fn scratch(&self) -> &'a Scratch {
        self.scratch
    }

    /// See [`Problems::point`].
    #[inline(always)]
    pub fn point(&mut self) -> &mut [L] {
        self.problems.point()
    }

    #[inline(always)]
    pub fn rates_at_point(&mut self, lanes: Mask<L>, t: &L, out: &mut [L]) {
        let constrained = lanes & self.switches.constrained;
        if constrained.any() {
            self.constrained_rates(constrained, t, out);
        }
        if (lanes - constrained).any() {
            self.problems.rates_at_point(lanes - constrained, t, out);
        }
    }

    #[inline(never)]
    fn constrained_rates(&mut self, lanes: Mask<L>, t: &L, out: &mut [L]) {
        let scratch = self.scratch;
        let mut rates = scratch.buffer(out.len());
        for lane in lanes {
            let x = scratch.lane_of(self.point(), lane);
            self.alone(lane, |field| field.rates(t.at(lane), &x, &mut rates));
            scatter(out, lane, &rates);
        }
    }

    /// Writes the multiplier of each constraint of a lane at its switch's place in `out`.
    pub(super) fn multipliers(&mut self, lane: usize, t: &L, x: &[L], out: &mut [L]) {
        let x = self.scratch.lane_of(x, lane);
        let multipliers = self.alone(lane, |field| field.multipliers(t.at(lane), &x));
        let constraints = &self.switches.states[lane].constraints;
        for (constraint, &multiplier) in constraints.iter().zip(multipliers.iter()) {
            out[constraint.switch].put(lane, multiplier);
        }
    }

    /// Does some work with the field of one lane.
    pub fn alone<R>(&mut self, lane: usize, work: impl FnOnce(&mut Field<'_, 'a>) -> R) -> R {
        let SwitchLanes { all, instant, states, .. } = self.switches;
        let scratch = self.scratch;
        self.problems
            .alone(lane, |problem| work(&mut states[lane].field(problem, all, *instant, scratch)))
    }
}
