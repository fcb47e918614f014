//! What must be computed anew once a host has written into a row. It is far less than to settle the
//! row, and leaves the samples of the held blocks alone.

use super::phases::View;
use super::{EntryPoint, System};
use crate::compiler::model::{Dynamics, Timing};
use crate::compiler::schedule::Effects;
use crate::ir::{Effect, Graph, Term};

/// It is empty unless a host writes.
#[derive(Default)]
pub struct AfterWrite {
    /// Whether the run stops, and which resets wait for the next row.
    pub flags: Effects,
    rates: Vec<Term>,
}

impl AfterWrite {
    /// The model's terms must not be resolved yet.
    pub fn new(g: &Graph, model: &Dynamics, view: &mut View, timing: Timing) -> Self {
        if model.steering.is_none() {
            return Self::default();
        }
        let settle = model.effects.settle.iter();
        let mut flags: Effects =
            settle.filter(|(_, effect)| effect.target() == Some(model.stop)).cloned().collect();
        // A step that goes by rows never makes a jump between them.
        for reset in model.continuous.resets.iter().filter(|_| timing != Timing::OnRows) {
            if let Some(written) = reset.written {
                let has_risen = g.and(reset.condition, g.not(written.on_row));
                flags.push((g.level(reset.state), Effect::Store(written.waits, has_risen)));
            }
        }
        view.resolve(g, &mut flags);
        let rates = model.continuous.states.iter().map(|state| view.of(g, state.rate)).collect();
        Self { flags, rates }
    }
}

impl System<'_> {
    /// Makes [`EntryPoint::Follow`]. A method that has the row store its first rates needs those again.
    pub fn follow_writes(&mut self, stores_rates: bool) {
        let AfterWrite { mut flags, rates } = std::mem::take(&mut self.after_write);
        if stores_rates {
            flags.extend(self.stores(&self.rates, &rates));
        }
        self.define(EntryPoint::Follow, vec![flags]);
        self.procedure(EntryPoint::Follow);
    }
}
