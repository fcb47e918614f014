//! Finds the NaNs that a model would hide.
//!
//! Arithmetic hands a NaN on, but a comparison or a choice turns it into an ordinary number. If that
//! decides anything, the run warns of it. A check that rests on it fails, and a result or a `stop_when`
//! gets a warning of its own.
//!
//! Most comparisons are proved harmless by their operands' [`ranges`], and cost nothing. The others are
//! *doubtful*. They give a [`taint`] to what reads them, which [`reports`] and [`shadows`] follow.

mod joins;
mod ranges;
mod reports;
mod shadows;
mod taint;

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::{self, procedures_from, ticked_procedures};
use crate::compiler::lower::Lowered;
use crate::compiler::model::{Dynamics, Reset};
use crate::ir::{Effect, Graph, Level, Op, Outgoing, ProcedureId, Slot, Statement, Term, Unary};
use ranges::{Range, Ranges};
pub use taint::tested;

/// The code that follows taints, until it is put into the model.
#[derive(Default)]
struct Additions {
    before_ticks: Vec<(Level, Effect)>,
    settle: Vec<(Level, Effect)>,
    before_stages: Vec<(Slot, Slot)>,
    after_stages: Vec<(Slot, Slot)>,
    in_ticks: FxHashMap<(ProcedureId, usize), Vec<Effect>>,
}

impl Additions {
    /// Has an effect done whenever control reaches this position, reading what the statement there reads.
    fn add_at(&mut self, procedure: ProcedureId, at: usize, effect: Effect) {
        self.in_ticks.entry((procedure, at)).or_default().push(effect);
    }

    fn put_into(mut self, model: &mut Dynamics) {
        model.effects.before_ticks.extend(self.before_ticks);
        model.effects.settle.extend(self.settle);
        model.effects.before_stages.extend(self.before_stages);
        model.effects.after_stages.extend(self.after_stages);
        for (number, procedure) in (0..).map(ProcedureId).zip(&mut model.trees.procedures) {
            let end = procedure.len();
            for (at, statement) in std::mem::take(procedure).into_iter().enumerate() {
                match (statement, self.in_ticks.remove(&(number, at))) {
                    (statement, None) => procedure.push(statement),
                    (Statement::Do(own), Some(more)) => {
                        procedure.push(Statement::Do([own, more].concat()))
                    }
                    (label @ Statement::Label(_), Some(more)) => {
                        procedure.extend([label, Statement::Do(more)])
                    }
                    (statement, Some(more)) => procedure.extend([Statement::Do(more), statement]),
                }
            }
            procedure.extend(self.in_ticks.remove(&(number, end)).map(Statement::Do));
        }
    }
}

/// A term that reads what a reset reads, and only when it does.
fn jump_of(g: &Graph, reset: &Reset) -> Term {
    let holds = g.and(reset.is_live, reset.condition);
    g.add(holds, g.select(holds, reset.to, 0.0))
}

fn ranges<'g>(lowered: &Lowered<'g>) -> Ranges<'g> {
    let g = lowered.g;
    let model = &lowered.dynamics;
    // The run stops if one of these is not finite.
    let mut checked: Vec<_> = model.continuous.states.iter().map(|state| state.slot).collect();
    checked.extend(lowered.units.iter().flat_map(|unit| &unit.slots));
    for (_, effect) in &model.effects.settle {
        if let Effect::Check { failed, .. } = *effect
            && g.op(failed) == Op::Unary(Unary::IsNotFinite)
            && let Op::Load(slot) = g.op(g.operand(failed, 0))
        {
            checked.push(slot);
        }
    }
    let mut slots: FxHashMap<_, _> =
        checked.into_iter().map(|slot| (slot, Range::FINITE)).collect();
    slots.insert(model.row, Range::COUNT);
    for exit in &model.trees.exits {
        if let Outgoing::Call { result, .. } = exit.what {
            slots.insert(result, Range::ANY);
        }
    }
    let mut stored = flow::stored_terms(g, model);
    for exit in &model.trees.exits {
        if let Outgoing::Letter(number) = exit.what {
            let contents = model.trees.deliveries[number].contents.iter().zip(&exit.values);
            stored.extend(contents.map(|(&received, &sent)| (received, vec![g.load(sent)])));
        }
    }
    Ranges::new(g, slots, &stored)
}

/// Adds the code that finds hidden NaNs. Its slots are no part of a saved state.
pub fn follow(lowered: &mut Lowered) {
    let g = lowered.g;
    let mut ranges = ranges(lowered);
    let is_doubtful = |&term: &Term| tested(g, term).any(|operand| ranges.of(operand).may_be_nan);
    let doubtful: FxHashSet<_> = (0..g.term_count() as u32).map(Term).filter(is_doubtful).collect();
    if doubtful.is_empty() {
        return;
    }
    let mut added = Additions::default();
    reports::report(lowered, &mut ranges, &mut added);
    if !lowered.questions.taints.is_empty() {
        let (wires, roots): (Vec<_>, Vec<_>) = lowered.questions.taints.iter().copied().unzip();
        let taints =
            shadows::taints_of(g, &lowered.dynamics, &mut ranges, &doubtful, &roots, &mut added);
        for (wire, taint) in wires.into_iter().zip(taints) {
            g.connect(wire, taint);
        }
    }
    added.put_into(&mut lowered.dynamics);
}
