//! The event iteration: decides all modes at one moment, and makes the jumps that they call for.
//!
//! A switch may read the modes of others, and a jump may move any value. So the decisions are made in
//! rounds, until one round changes nothing.

use super::chatter::CrossingHistory;
use super::field::Field;
use super::scratch::Numbers;
use super::{Scratch, SwitchState};
use crate::numerics::solver::adaptive::{Problem, Settings, Switch, SwitchKind, Warning};

/// The rounds that are allowed beyond two for each switch.
const SPARE_ROUNDS: usize = 200;
/// A value that is beyond its surface by this share of its excursion has leapt over it.
const LEAP: f64 = 1e-3;

/// How the states came to this moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// The solver starts here, and knows nothing of the past.
    Start,
    /// The states or the equations were changed from outside.
    Jump,
    /// A step has taken a watched value out of its range.
    Crossing,
}

/// A switch whose value is on its surface, so that its sign does not tell the mode.
#[derive(Clone, Copy)]
pub struct Touch {
    pub switch: usize,
    pub surface: f64,
    /// How far from the surface the value still counts as on it.
    pub reach: f64,
    /// The mode that it had, if it has just crossed.
    pub from: Option<f64>,
    pub is_decided: bool,
    /// It is known that the states do not come to rest on it.
    pub is_free: bool,
}

impl Touch {
    pub fn new(switch: usize, kind: SwitchKind, value: f64) -> Self {
        let surface = kind.nearest_surface(value);
        let reach = 2.0 * (value - surface).abs();
        Self { switch, surface, reach, from: None, is_decided: false, is_free: false }
    }

    /// A switch that has been given the mode of the side that it goes to.
    pub fn leaving(switch: usize, kind: SwitchKind, value: f64) -> Self {
        Self { is_decided: true, is_free: true, ..Self::new(switch, kind, value) }
    }
}

/// The work of one event.
pub struct Event<'a, 's> {
    pub(super) switches: &'a [Switch],
    pub(super) state: &'a mut SwitchState,
    pub(super) problem: &'a mut dyn Problem,
    pub(super) settings: &'a Settings,
    pub(super) scratch: &'s Scratch,
    pub(super) t: f64,
    pub(super) x: &'a mut [f64],
}

impl<'s> Event<'_, 's> {
    /// Asks the field something about this moment.
    pub(super) fn ask<R>(&mut self, ask: impl FnOnce(&mut Field<'_, 's>, f64, &[f64]) -> R) -> R {
        let instant = self.settings.instant();
        let mut field = self.state.field(self.problem, self.switches, instant, self.scratch);
        ask(&mut field, self.t, self.x)
    }

    pub(super) fn kind(&self, switch: usize) -> SwitchKind {
        self.switches[switch].kind
    }

    /// The distance from a switch's surface that counts as none.
    pub(super) fn atol(&self, switch: usize) -> f64 {
        self.state.histories[switch].atol(&self.settings.tolerances)
    }

    pub(super) fn values(&mut self) -> Numbers<'s> {
        // A constraint that has been dropped must leave no control behind.
        for control in self.problem.controls() {
            *control = 0.0;
        }
        self.ask(|field, t, x| field.values(t, x))
    }

    /// Decides all modes, and returns what the user should know of it.
    pub fn settle(&mut self, arrival: Arrival) -> Option<Warning> {
        let mut touches = self.scratch.touches.empty();
        if arrival == Arrival::Crossing {
            self.accept_drift();
            self.problem.remember(self.t, self.x);
            // Corners turn first. Until then `abs(x)` seems to go below 0, which it only touches.
            self.add_crossings(true, &mut touches);
            self.add_crossings(false, &mut touches);
        }
        let crossed = self.scratch.touches.copy_of(&touches);
        let constraints_before = self.state.constraints.len();
        let mut has_jumped = false;
        let mut is_settled = false;
        let mut may_latch = true;
        let mut may_have_rested = arrival == Arrival::Start;
        for _ in 0..SPARE_ROUNDS + 2 * self.switches.len() {
            self.problem.limit(self.t, self.x);
            let values = self.values();
            if self.follow_values(&values, &mut touches) {
                continue;
            }
            if self.jump(&mut touches) {
                has_jumped = true;
                continue;
            }
            if may_latch && self.flip_latches(&values) {
                may_latch = false;
                continue;
            }
            if self.choose_sides(&values, &mut touches)
                || self.release(&values, &mut touches)
                || self.make_contact(&mut touches)
            {
                continue;
            }
            if may_have_rested {
                may_have_rested = false;
                if self.find_rests(&touches) {
                    continue;
                }
            }
            is_settled = true;
            break;
        }
        let chatters = self.widen_bands(&crossed, has_jumped);
        self.problem.remember(self.t, self.x);
        self.fit_slack();

        if chatters || !is_settled {
            return Some(Warning::Chatter);
        }
        let has_another_slide = self.state.constraints.len() > constraints_before.max(1);
        if has_another_slide && !self.ask(|field, t, x| field.is_additive(t, x)) {
            return Some(Warning::SeveralSurfaces);
        }
        None
    }

    /// A latch flips once the states are beyond its threshold. Where they stand exactly on it, both sides
    /// seem to push toward it, and a slide begins. This undoes such slides, and lets the latches see the
    /// states of a moment later. Returns whether there was any. One that is real is then found again.
    fn flip_latches(&mut self, values: &[f64]) -> bool {
        let switches = self.switches;
        let mut has_undone = false;
        for at in (0..self.state.constraints.len()).rev() {
            let constraint = &self.state.constraints[at];
            let is_on_threshold = constraint.is_sliding()
                && constraint.value
                    == self.kind(constraint.switch).nearest_surface(constraint.value)
                && constraint.switches().all(|switch| switches[switch].flips_latch);
            if !is_on_threshold {
                continue;
            }
            let constraint = self.state.constraints.remove(at);
            for switch in constraint.switches() {
                self.problem.modes()[switch] = switches[switch].kind.mode_of(values[switch]);
            }
            has_undone = true;
        }
        if has_undone {
            let instant = self.settings.instant();
            let mut rates = self.scratch.buffer(self.x.len());
            let later = self.ask(|field, t, x| {
                field.rates(t, x, &mut rates);
                field.moved(x, &rates, instant)
            });
            self.problem.remember(self.t + instant, &later);
        }
        has_undone
    }

    /// The steps' errors move a held value a little off its surface. That must not be mistaken for a
    /// jump of the surface, so the value that it has now becomes the one to hold.
    fn accept_drift(&mut self) {
        if !self.state.constraints.is_empty() {
            let values = self.values();
            for constraint in &mut self.state.constraints {
                constraint.value = values[constraint.switch];
            }
        }
    }

    /// Adds the corners that have just left their ranges, or else the other switches.
    fn add_crossings(&mut self, of_corners: bool, touches: &mut Vec<Touch>) {
        let values = self.values();
        let is_held = self.state.held(self.scratch);
        for (switch, mode) in self.problem.modes().iter_mut().enumerate() {
            let kind = self.switches[switch].kind;
            if is_held[switch] || (kind == SwitchKind::Corner) != of_corners {
                continue;
            }
            let value = values[switch];
            let history = &mut self.state.histories[switch];
            let outside = -kind.margin(*mode, value);
            let slack = if of_corners && *mode != 0.0 { 0.0 } else { history.slack };
            let rounding =
                LEAP * history.excursion + self.settings.tolerances.allowed(history.size);
            if outside > history.slack + rounding {
                // It has leapt over its surface, as `atan2` does at half a turn.
                *history = CrossingHistory::since(self.t);
            } else if outside > slack {
                let touch = Touch { from: Some(*mode), ..Touch::new(switch, kind, value) };
                *mode = kind.mode_of(if of_corners { value } else { touch.surface });
                touches.push(touch);
            }
        }
    }

    /// Gives each switch that is off its surface the mode of its value. Returns whether any changed.
    pub(super) fn follow_values(&mut self, values: &[f64], touches: &mut Vec<Touch>) -> bool {
        touches.retain(|touch| (values[touch.switch] - touch.surface).abs() <= touch.reach);
        let mut has_changed = self.drop_broken_constraints(values);
        let mut is_bound = self.state.held(self.scratch);
        for touch in touches.iter() {
            is_bound[touch.switch] = true;
        }
        for (switch, mode) in self.problem.modes().iter_mut().enumerate() {
            if is_bound[switch] {
                continue;
            }
            let kind = self.switches[switch].kind;
            let value = values[switch];
            if value == kind.nearest_surface(value) && value.is_finite() {
                touches.push(Touch::new(switch, kind, value));
            }
            if kind.margin(*mode, value) < -self.state.histories[switch].slack {
                *mode = kind.mode_of(value);
                has_changed = true;
            }
        }
        has_changed
    }

    /// Lets go of the surfaces that have jumped away, and of the rests from which a jump has kicked the
    /// states. Returns whether that changes what other switches read.
    fn drop_broken_constraints(&mut self, values: &[f64]) -> bool {
        let tolerances = self.settings.tolerances;
        let has_rest = self.state.constraints.iter().any(|it| it.resting_side().is_some());
        let motion = if has_rest { Some(self.free_motion()) } else { None };
        let mut has_lost_control = false;
        for at in (0..self.state.constraints.len()).rev() {
            let constraint = &mut self.state.constraints[at];
            let switch = constraint.switch;
            constraint.twins.retain(|twin| {
                twin.gap(values[switch], values[twin.switch]).abs() <= tolerances.atol()
            });
            let drift = tolerances.allowed(self.state.histories[switch].size);
            let has_jumped = (values[switch] - constraint.value).abs() > drift;
            let is_kicked = match (constraint.resting_side(), &motion) {
                (Some(side), Some(motion)) => {
                    !self.is_too_slow_to_leave(switch, motion.flight(switch, side))
                }
                _ => false,
            };
            if has_jumped || is_kicked {
                has_lost_control |= self.state.constraints.remove(at).control.is_some();
            }
        }
        has_lost_control
    }

    /// Makes the jumps that the modes call for. Returns whether any state has moved.
    fn jump(&mut self, touches: &mut [Touch]) -> bool {
        if !self.problem.has_resets() {
            return false;
        }
        let before = self.scratch.copy_of(self.x);
        self.problem.reset(self.t, self.x);
        if *before == *self.x {
            return false;
        }
        for touch in touches {
            touch.is_decided = self.is_stopped(touch, &before);
        }
        true
    }
}
