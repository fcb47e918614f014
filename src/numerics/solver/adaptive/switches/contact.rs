//! Brings the states to rest on the surface of a reset.
//!
//! A ball's bounces come ever faster, and end in a finite time. With no rebound they end at once. In
//! that limit the jumps add up to a steady push, so the states are held by a unilateral constraint:
//! it pushes the way that the jump would, and never pulls.
//!
//! The way of the push is found by trial. The states are moved a little into the surface, and the
//! resets are asked what they would make of that.

use super::constraint::{Constraint, Contact, Direction, Hold, Part};
use super::event::{Event, Touch};
use super::scratch::Numbers;
use crate::numerics::solver::adaptive::SwitchKind;

/// A jump that leaves less than this share of a speed, or of a depth, has removed it.
const NOTHING_LEFT: f64 = 1e-6;
/// A bounce that is over within this share of the time cannot be told from rounding.
const SHORTEST_BOUNCE: f64 = 1e-11;
/// A jump that gives back more than this many times the speed is a kick, and no bounce.
const LIVELIEST_BOUNCE: f64 = 2.0;
/// States that were at rest when they were saved are within this many tolerances of the surface.
const DRIFT_AT_REST: f64 = 1e3;

/// The states a little into a surface, before and after the jump.
struct Trial<'s> {
    t: f64,
    before: Numbers<'s>,
    after: Numbers<'s>,
}

/// The speed and the acceleration of each switch's value.
pub struct FreeMotion<'s> {
    speeds: Numbers<'s>,
    accelerations: Numbers<'s>,
}

/// The speed away from a surface, and the acceleration toward it.
#[derive(Clone, Copy)]
pub struct Flight {
    speed: f64,
    pull: f64,
}

impl FreeMotion<'_> {
    pub fn flight(&self, switch: usize, side: f64) -> Flight {
        Flight { speed: side * self.speeds[switch], pull: -side * self.accelerations[switch] }
    }
}

impl<'s> Event<'_, 's> {
    /// How the switches move under the free flow.
    pub(super) fn free_motion(&mut self) -> FreeMotion<'s> {
        self.ask(|field, t, x| {
            let rates = field.free_rates(t, x);
            let speeds = field.speeds_along(t, x, &rates);
            FreeMotion { speeds, accelerations: field.accelerations_along(t, x, &rates) }
        })
    }

    /// Whether the flow pulls a value back to its surface before it could rise above the tolerance.
    pub(super) fn is_too_slow_to_leave(&self, switch: usize, flight: Flight) -> bool {
        let Flight { speed, pull } = flight;
        let is_low = speed * speed <= 2.0 * pull * self.atol(switch);
        let is_brief = speed.abs() <= pull * SHORTEST_BOUNCE * self.t;
        pull > 0.0 && (is_low || is_brief)
    }

    /// Whether a jump has stopped a value that had just crossed. It then counts as across: what
    /// rounding has left of its speed must not send it back, to cross and jump again.
    pub(super) fn is_stopped(&mut self, touch: &Touch, before: &[f64]) -> bool {
        let switch = touch.switch;
        let from = touch.from.unwrap_or(0.0);
        if from == 0.0 || self.kind(switch) != SwitchKind::Sign {
            return false;
        }
        let mode = std::mem::replace(&mut self.problem.modes()[switch], from);
        let [old, new] =
            self.ask(|field, t, x| [before, x].map(|x| field.free_speeds(t, x)[switch].abs()));
        let is_stopped = new < NOTHING_LEFT * old;
        self.problem.modes()[switch] = if is_stopped { -from } else { mode };
        is_stopped
    }

    /// Has the states rest on the touched surfaces where they do. Returns whether there were any.
    pub(super) fn make_contact(&mut self, touches: &mut Vec<Touch>) -> bool {
        if !self.problem.has_resets() {
            return false;
        }
        let count = touches.len();
        touches.retain_mut(|touch| {
            let is_tried = touch.is_free;
            touch.is_free = true;
            if is_tried || !self.can_hold(touch.switch) {
                return true;
            }
            let rests = match touch.from {
                Some(from) if from != 0.0 => self.rests(touch, from, from),
                _ => self.rests(touch, 1.0, 0.0) || self.rests(touch, -1.0, 0.0),
            };
            !rests
        });
        touches.len() < count
    }

    /// The same at a start, for the surfaces that the states are merely near.
    pub(super) fn find_rests(&mut self, touches: &[Touch]) -> bool {
        if !self.problem.has_resets() {
            return false;
        }
        let values = self.values();
        let mut is_known = self.state.held(self.scratch);
        for touch in touches {
            is_known[touch.switch] = true;
        }
        let reach = DRIFT_AT_REST * self.settings.tolerances.atol();
        let mut has_found = false;
        for (switch, &value) in values.iter().enumerate() {
            // A value on the free side finds its surface by itself.
            if !is_known[switch] && self.can_hold(switch) && value.abs() <= reach {
                let touch = Touch::new(switch, SwitchKind::Sign, value);
                has_found |= self.rests(&touch, -value.signum(), 0.0);
            }
        }
        has_found
    }

    fn can_hold(&self, switch: usize) -> bool {
        self.kind(switch) == SwitchKind::Sign && !self.switches[switch].is_timed
    }

    /// Adds the constraint, if the states rest on this side. `from` is the mode that they came with.
    fn rests(&mut self, touch: &Touch, side: f64, from: f64) -> bool {
        let switch = touch.switch;
        let modes = self.scratch.copy_of(self.problem.modes());
        // On the free side, no limit holds the states.
        self.problem.modes()[switch] = side;
        let values = self.values();
        let mut only_this =
            self.scratch.touches.copy_of(&[Touch { reach: f64::INFINITY, ..*touch }]);
        self.follow_values(&values, &mut only_this);

        let hold = if values[switch].abs() > touch.reach {
            None
        } else {
            let flight = self.free_motion().flight(switch, side);
            if self.is_too_slow_to_leave(switch, flight) {
                self.end_bounces(switch, side, flight)
            } else {
                self.pin(touch, side, from)
            }
        };
        let Some(hold) = hold else {
            self.problem.modes().copy_from_slice(&modes);
            return false;
        };
        self.state.constraints.push(Constraint::new(switch, values[switch], hold));
        true
    }

    /// Follows the free flow for a short `time`, and lets the switch go from the mode `from` across.
    fn try_jump(&mut self, switch: usize, side: f64, from: f64, time: f64) -> Trial<'s> {
        let scratch = self.scratch;
        let before = self.ask(|field, t, x| {
            let rates = field.free_rates(t, x);
            field.moved(x, &rates, time)
        });
        let t = self.t + time;
        let modes = scratch.copy_of(self.problem.modes());
        let mut crossed = self.ask(|field, _, _| field.free_values(t, &before));
        for (value, switch) in crossed.iter_mut().zip(self.switches) {
            *value = switch.kind.mode_of(*value);
        }
        crossed[switch] = -side;
        self.problem.modes()[switch] = from;
        let mut after = scratch.copy_of(&before);
        self.problem.try_reset(t, &mut after, &crossed);
        self.problem.modes().copy_from_slice(&modes);
        Trial { t, before, after }
    }

    /// The part of a jump that changes what `read` gives, scaled so that it raises that by 1.
    fn push(
        &mut self,
        trial: &Trial,
        read: impl Fn(&mut Self, &[f64]) -> f64,
    ) -> Option<Direction> {
        let Trial { before, after, .. } = trial;
        let whole = read(self, after);
        let mut undone = self.scratch.copy_of(after);
        let mut direction = Direction::new();
        let mut response = 0.0;
        for state in (0..after.len()).filter(|&state| after[state] != before[state]) {
            undone[state] = before[state];
            let part = whole - read(self, &undone);
            undone[state] = after[state];
            if part != 0.0 {
                direction.push(Part { row: state, value: after[state] - before[state] });
                response += part;
            }
        }
        for part in &mut direction {
            part.value /= response;
        }
        if response > 0.0 { Some(direction) } else { None }
    }

    /// The hold of a reset that turns the value's speed round, or stops it.
    fn end_bounces(&mut self, switch: usize, side: f64, flight: Flight) -> Option<Hold> {
        let Flight { speed, pull } = flight;
        let time = self.settings.instant() + 2.0 * speed.abs() / pull;
        let trial = self.try_jump(switch, side, side, time);
        let speed_at = |this: &mut Self, x: &[f64]| {
            side * this.ask(|field, _, _| field.free_speeds(trial.t, x)[switch])
        };
        let impact = -speed_at(self, &trial.before);
        let rebound = speed_at(self, &trial.after);
        if !(-NOTHING_LEFT * impact..=LIVELIEST_BOUNCE * impact).contains(&rebound) {
            return None;
        }
        let direction = self.push(&trial, speed_at)?;
        for part in &direction {
            self.x[part.row] -= speed * part.value;
        }
        Some(Hold::Contact { side, contact: Contact::Resting, direction })
    }

    /// The hold of a reset that puts the value itself back on the surface.
    fn pin(&mut self, touch: &Touch, side: f64, from: f64) -> Option<Hold> {
        let switch = touch.switch;
        if side * self.ask(|field, t, x| field.free_speeds(t, x)[switch]) >= 0.0 {
            return None;
        }
        let trial = self.try_jump(switch, side, from, self.settings.instant());
        let value_at = |this: &mut Self, x: &[f64]| {
            side * this.ask(|field, _, _| field.free_values(trial.t, x)[switch])
        };
        let depth = -value_at(self, &trial.before);
        if value_at(self, &trial.after).abs() > NOTHING_LEFT * depth + touch.reach {
            return None;
        }
        let direction = self.push(&trial, value_at)?;
        Some(Hold::Contact { side, contact: Contact::Pinned, direction })
    }
}
