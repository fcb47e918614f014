//! Keeps track of what the nodes of a tree do: for named nodes' counts, the status panel and
//! coverage. Slots that nothing reads are removed later, along with their stores.

use super::Lowerer;
use super::data::symbol_value;
use super::parts::node_slots::Watch;
use crate::compiler::model::Outcome;
use crate::ir::{Effect, Term};
use crate::language::design::{Form, Status};
use crate::language::nodes::{NodeId, Shape, TickChildren, Value};
use crate::language::read::ast::Plot;

/// The value of a node with more elements than this is not shown.
const LONGEST_KEPT: usize = 256;

impl Lowerer<'_> {
    pub(super) fn watches_all(&self) -> bool {
        let draws_status = || {
            self.design.plots.iter().flatten().any(|panel| matches!(panel.plot, Plot::Status(_)))
        };
        self.requests.coverage || self.requests.nodes || (self.requests.plots && draws_status())
    }

    pub(super) fn is_watched(&self, node: NodeId) -> bool {
        matches!(self.design.node(node).form, Form::Named(..)) || self.watches_all()
    }

    pub(super) fn watch(&mut self, node: NodeId) -> Watch {
        let g = self.g;
        let level = self.design.scope(self.design.node(node).scope).level;
        self.slots.watch(g, node, level)
    }

    fn stamped(&self, outcome: Term) -> Term {
        self.g.add(self.g.mul(self.out.row, Outcome::SPAN), outcome)
    }

    /// Notes an outcome, if `happened` is 1.
    pub(super) fn watch_effects(
        &mut self,
        node: NodeId,
        outcome: Outcome,
        happened: Term,
    ) -> Vec<Effect> {
        if !self.is_watched(node) {
            return Vec::new();
        }
        let g = self.g;
        let Watch { counts, latest } = self.watch(node);
        let count = counts[outcome as usize - 1];
        let code = g.constant(f64::from(outcome as u8));
        vec![
            Effect::Store(count, g.add(count, happened)),
            Effect::Store(latest, g.select(happened, self.stamped(code), latest)),
        ]
    }

    pub(super) fn watch_data(&mut self, node: NodeId, value: &Value) {
        if !self.region().is_subdiagram
            || self.at.mode != super::Mode::Running
            || !self.is_watched(node)
        {
            return;
        }
        let g = self.g;
        let reached = self.region().sampling;
        let Watch { counts, latest } = self.watch(node);
        let succeeded =
            if value.ty.shape == Shape::Single { g.truth(value.terms[0]) } else { g.constant(1.0) };
        for (outcome, happened) in
            [(Outcome::Success, succeeded), (Outcome::Failure, g.not(succeeded))]
        {
            let count = counts[outcome as usize - 1];
            self.sample(Effect::Store(count, g.add(count, g.and(reached, happened))));
        }
        let code = g.select(
            succeeded,
            f64::from(Outcome::Success as u8),
            f64::from(Outcome::Failure as u8),
        );
        self.sample(Effect::Store(latest, g.select(reached, self.stamped(code), latest)));
        if self.requests.nodes && value.terms.len() <= LONGEST_KEPT {
            let kept = value.map(|term| {
                let slot = g.slot(self.at.level);
                self.observers.insert(slot);
                self.sample(Effect::Store(slot, g.select(reached, term, slot)));
                g.load(slot)
            });
            self.slots.set_returned(node, kept);
        }
    }

    pub(super) fn status(&mut self, node: NodeId, status: Status) -> Value {
        let outcome = match status {
            Status::State => return symbol_value(self.slots.machine_state(self.g, node)),
            Status::Running => return Value::float(self.is_running(node)),
            Status::Successes => Outcome::Success,
            Status::Failures => Outcome::Failure,
            Status::Halts => Outcome::Halted,
        };
        Value::float(self.g.load(self.watch(node).counts[outcome as usize - 1]))
    }
}
