//! Asks whether a check, a result or `stop_when` rests on a NaN that a comparison has hidden.
//!
//! The answers are wires, which [a pass](crate::compiler::passes) connects once the graph is whole.

use rustc_hash::FxHashSet;

use super::Lowerer;
use crate::compiler::model::{Note, Part};
use crate::compiler::passes::tested;
use crate::ir::{Effect, Op, QuerySpec, Slot, Term};
use crate::language::design::UnitId;
use crate::language::nodes::{Diagram, Value};

impl Lowerer<'_> {
    /// Whether these terms compare anything on the row. This decides which slots a check has, and so is part
    /// of the format of saved states: it must not depend on what can be proved.
    fn compares(&self, roots: &[Term]) -> bool {
        let g = self.g;
        let of_analysis: FxHashSet<_> = self.analysis.conditions(g).collect();
        let mut seen = FxHashSet::default();
        let mut waiting = roots.to_vec();
        while let Some(term) = waiting.pop() {
            if !seen.insert(term) {
                continue;
            }
            if g.op(term) == Op::Select && of_analysis.contains(&g.operand(term, 0)) {
                waiting.push(g.operand(term, 2));
                continue;
            }
            if tested(g, term).any(|operand| !g.is_truth(operand) && g.literal(operand).is_none()) {
                return true;
            }
            match g.op(term) {
                Op::Phased => waiting.push(g.operand(term, 1)),
                Op::Output(index) => {
                    let job = g.operand(term, 0);
                    if let Op::Query(spec @ QuerySpec { dimensions: 0, .. }) = g.op(job) {
                        waiting.extend(g.try_operand(job, spec.head_len() + index as usize));
                    }
                }
                _ => waiting.extend(g.operands(term).into_iter().chain(g.source(term))),
            }
        }
        false
    }

    /// What the blocks with state in a unit take in on each row.
    fn intakes(&self, unit: UnitId) -> Vec<Term> {
        let is_own = |slot: Slot| {
            let info = self.g.info(slot);
            let root =
                crate::language::design::node_of(info.origin).map(|node| self.design.root_of(node));
            info.level.is_none() && root == Some(unit) && !self.states.observers.contains(&slot)
        };
        let mut intakes = Vec::new();
        for (_, effect) in &self.dynamics.effects.settle {
            if let Effect::Store(slot, value) = *effect
                && is_own(slot)
            {
                intakes.push(value);
            }
        }
        let states = self.dynamics.continuous.states.iter().filter(|state| is_own(state.slot));
        intakes.extend(states.map(|state| state.rate));
        intakes
    }

    /// A wire for the taint of a term, which is known only once all is lowered.
    fn taint_of(&mut self, term: Term) -> Term {
        let wire = self.g.wire();
        self.checks.questions.taints.push((wire, term));
        wire
    }

    /// For each element of a unit of the model, whether it rests on a NaN: one that has reached it, or
    /// one that the unit's own blocks have taken in so far.
    pub(super) fn rests_on_nan(&mut self, unit: UnitId) -> Value {
        let g = self.g;
        let mut ever = g.constant(0.0);
        let intakes = self.intakes(unit);
        if self.compares(&intakes) {
            let now = intakes.into_iter().fold(ever, |any, term| g.or(any, self.taint_of(term)));
            ever = g.le(0.0, self.first_row_with(now));
        }
        self.value_of(unit).map(|term| g.or(ever, self.taint_of(term)))
    }

    pub(super) fn warn_if_result_rests_on_nan(&mut self, unit: UnitId) {
        let g = self.g;
        let flags = self.rests_on_nan(unit);
        let any = flags.terms.iter().fold(g.constant(0.0), |any, &flag| g.or(any, flag));
        let what = format!("the result `{}` rests on", self.design.unit(unit).name.as_str());
        self.warn_at_end(unit, g.select(any, self.time().row, -1.0), &what);
    }

    pub(super) fn warn_if_stop_reads_nan(&mut self, unit: UnitId) {
        let g = self.g;
        let is_saved =
            self.compares(&[&self.intakes(unit)[..], &self.value_of(unit).terms].concat());
        let reads_nan = self.rests_on_nan(unit).terms[0];
        let older_slots = g.slots().len();
        let row = self.first_row_with(reads_nan);
        if !is_saved {
            self.states.observers.extend(g.slots().skip(older_slots));
        }
        self.warn_at_end(unit, row, "`stop_when` reads");
    }

    /// `row` is the one to tell of, or -1 if there is nothing to tell.
    fn warn_at_end(&mut self, unit: UnitId, row: Term, what: &str) {
        let text = format!(
            "{what} a NaN that a comparison or a choice hides; guard the part that is not defined with `if` or `and`"
        );
        self.note_at_end(unit, row, text);
    }

    pub(super) fn note_at_end(&mut self, unit: UnitId, row: Term, text: String) {
        let row = self.dynamics.show_lazily(None, row);
        self.outputs.messages.final_notes.push((self.outputs.messages.notes.len(), row));
        let node = self.design.unit(unit).node;
        self.outputs.messages.notes.push(Note {
            node,
            parts: vec![Part::Text(text)],
            is_warning: true,
        });
    }
}
