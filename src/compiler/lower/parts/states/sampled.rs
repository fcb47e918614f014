//! Takes over the continuous states that are made inside `sampled`. Their equations are written by
//! [`digital`](crate::compiler::lower::digital), once all their rates are known.

use super::StateBuilder;
use crate::compiler::lower::context::Context;
use crate::compiler::model::ContinuousState;
use crate::ir::{Effect, Slot, Term};
use crate::language::nodes::{KeepState, Lag, Link, StateCell};

#[derive(Clone, Copy)]
pub struct OpenState {
    pub context: Context,
    pub cell: StateCell,
    /// What it is yet to add before the next sample.
    pub increment: StateCell,
    /// A wire for its value at the next sample.
    pub next: Term,
    pub rate: Term,
    /// Whether it is live.
    pub moves: Term,
}

impl StateBuilder<'_, '_> {
    pub(super) fn new_sampled_state(&mut self, state: ContinuousState, value: Term) -> StateCell {
        let g = self.g;
        let level = self.at.slot_level();
        let zero = g.constant(0.0);
        let slot = g.called("increment", g.slot(level));
        let increment = StateCell { slot, value: self.value_after_restart(slot, zero) };
        let next = g.wire_over(self.at.loop_level());
        let lag = Lag::Samples { count: 1.0, rows: self.time.samples.rows };
        let value = self.link(Link { input: next, output: value, lag, past: None });
        let cell = StateCell { slot: state.slot, value };

        let failed = g.not_finite(state.slot);
        let check = Effect::Check { failed, value: g.load(state.slot), fault: state.fault };
        self.dynamics.effects.settle.push((level, check));
        self.table.sampled.entry(self.at.node).or_default().push(state.slot);
        self.table.sampled_states.push(state);
        let open = OpenState { context: self.at, cell, increment, next, rate: zero, moves: zero };
        self.regions.open_states.push(open);
        cell
    }

    pub(super) fn give_sampled_rate(&mut self, slot: Slot, rate: Term, moves: Term) {
        if let Some(state) =
            self.regions.open_states.iter_mut().rfind(|state| state.cell.slot == slot)
        {
            state.rate = rate;
            state.moves = moves;
        }
        if let Some(state) = self.table.sampled_states.iter_mut().rfind(|state| state.slot == slot)
        {
            state.rate = self.g.select(moves, rate, 0.0);
        }
    }
}
