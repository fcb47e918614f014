//! Warns when the trapezoid rule rings.
//!
//! The rule does not damp a mode that is fast for the step: it flips that mode's sign on each step,
//! which can lead a nonlinear model far astray. The sign of it is a rate that turns round within one
//! step, many steps in a row, while the state swings by a visible share of its size.

use std::collections::BTreeMap;

use crate::compiler::system::System;
use crate::ir::{Effect, Level, Slot, Statement, Term};

const STEPS_IN_A_ROW: f64 = 8.0;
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
    greatest: Slot,
    streak: Slot,
}

pub struct Ringing(Vec<RingingCheck>);

impl Ringing {
    pub fn new(system: &System) -> Self {
        let g = system.g;
        let watch = |(state, &rate): (&crate::compiler::model::ContinuousState, _)| {
            let [start, euler_change, greatest, streak] =
                [(); 4].map(|()| g.slot(g.level(state.slot)));
            RingingCheck { state: state.slot, rate, start, euler_change, greatest, streak }
        };
        Self(system.model.states.iter().zip(&system.rates).map(watch).collect())
    }

    pub fn before(&self, system: &mut System) -> Vec<Statement> {
        let g = system.g;
        let dt = system.model.clock.dt;
        let stores = self.0.iter().flat_map(|watch| {
            let greatest = g.max(watch.greatest, g.abs(watch.state));
            [
                (watch.start, g.load(watch.state)),
                (watch.euler_change, g.mul(dt, watch.rate)),
                (watch.greatest, greatest),
            ]
        });
        system
            .code
            .plan(stores.map(|(slot, value)| (g.level(slot), Effect::Store(slot, value))).collect())
    }

    pub fn after(&self, system: &mut System) -> Vec<Statement> {
        let g = system.g;
        let (mut stores, mut longest) = (Vec::new(), BTreeMap::<Level, Term>::new());
        for &RingingCheck { state, start, euler_change, greatest, streak, .. } in &self.0 {
            // The change is the mean of the rates at both ends, which gives the one at this end.
            let change = g.sub(state, start);
            let turns_round =
                g.lt(g.mul(euler_change, g.sub(g.mul(2.0, change), euler_change)), 0.0);
            let least = g.max(g.mul(VISIBLE_SHARE, g.abs(state)), g.mul(DEAD_SHARE, greatest));
            let rings = g.and(turns_round, g.lt(least, g.abs(change)));
            stores.push((
                g.level(state),
                Effect::Store(streak, g.select(rings, g.add(streak, 1.0), 0.0)),
            ));
            let is_due = g.eq(streak, STEPS_IN_A_ROW);
            longest
                .entry(g.level(state))
                .and_modify(|any| *any = g.add(*any, is_due))
                .or_insert(is_due);
        }
        let text = "`trapezoid` rings: a state swings up and down from step to step, so the run may be far off; \
                    use `method: auto`, or a smaller `dt`";
        let mut code = system.code.plan(stores);
        code.extend(
            longest.into_iter().flat_map(|(level, is_due)| system.warn_if(level, is_due, text)),
        );
        code
    }
}
