//! Warns when the trapezoid rule rings.
//!
//! The rule does not damp a mode that is fast for the step: it flips that mode's sign on each step,
//! which can lead a nonlinear model far astray. The sign of it is a rate that turns round within one
//! step, many steps in a row, while the state swings by a visible share of its size.

use std::collections::BTreeMap;

use crate::compiler::system::System;
use crate::ir::{Effect, Level, Slot, Statement, Term};

/// A real oscillation that the rows resolve never turns so often.
const STEPS_IN_A_ROW: f64 = 8.0;
/// A swing below this share of the state would not show in a plot.
const VISIBLE_SHARE: f64 = 1e-3;
/// A swing below this share of a state's greatest size is what is left of a mode that has died.
const DEAD_SHARE: f64 = 1e-6;

/// The slots of one state.
struct RingingCheck {
    state: Slot,
    rate: Slot,
    start: Slot,
    /// Where Euler's method would have gone.
    euler_change: Slot,
    /// The state's greatest size, and the number of steps in a row in which it has turned.
    greatest: Slot,
    streak: Slot,
}

pub struct Ringing(Vec<RingingCheck>);

impl Ringing {
    pub fn new(system: &System) -> Self {
        let g = system.g;
        let mut checks = Vec::new();
        for (state, &rate) in system.model.continuous.states.iter().zip(&system.rates) {
            let level = g.level(state.slot);
            checks.push(RingingCheck {
                state: state.slot,
                rate,
                start: g.slot(level),
                euler_change: g.slot(level),
                greatest: g.slot(level),
                streak: g.slot(level),
            });
        }
        Self(checks)
    }

    pub fn before(&self, system: &mut System) -> Vec<Statement> {
        let g = system.g;
        let dt = system.model.clock.dt;
        let mut stores = Vec::new();
        for &RingingCheck { state, rate, start, euler_change, greatest, .. } in &self.0 {
            let level = g.level(state);
            stores.push((level, Effect::Store(start, g.load(state))));
            stores.push((level, Effect::Store(euler_change, g.mul(dt, rate))));
            stores.push((level, Effect::Store(greatest, g.max(greatest, g.abs(state)))));
        }
        system.code.plan(stores)
    }

    pub fn after(&self, system: &mut System) -> Vec<Statement> {
        let g = system.g;
        let mut stores = Vec::new();
        let mut are_due = BTreeMap::<Level, Vec<Term>>::new();
        for &RingingCheck { state, start, euler_change, greatest, streak, .. } in &self.0 {
            // The change is the mean of the rates at both ends, which gives the one at this end.
            let change = g.sub(state, start);
            let turns_round =
                g.lt(g.mul(euler_change, g.sub(g.mul(2.0, change), euler_change)), 0.0);
            let least = g.max(g.mul(VISIBLE_SHARE, g.abs(state)), g.mul(DEAD_SHARE, greatest));
            let rings = g.and(turns_round, g.lt(least, g.abs(change)));
            let next_streak = g.select(rings, g.add(streak, 1.0), 0.0);
            stores.push((g.level(state), Effect::Store(streak, next_streak)));
            are_due.entry(g.level(state)).or_default().push(g.eq(streak, STEPS_IN_A_ROW));
        }
        let text = "`trapezoid` rings: a state swings up and down from step to step, so the run may be far off; \
                    use `method: auto`, or a smaller `dt`";
        let mut code = system.code.plan(stores);
        for (level, are_due) in are_due {
            code.extend(system.warn_if(level, g.sum(are_due), text));
        }
        code
    }
}
