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

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowerer;
use super::passes::flow;
use crate::compiler::model::{Dynamics, Note, Part, Reset};
use crate::ir::{
    Effect, Graph, Level, Op, Origin, Outgoing, ProcedureId, Slot, Statement, Term, Unary,
};
use crate::language::design::UnitId;
use crate::language::nodes::{NodeId, TellTime, Value};
use ranges::{Range, Ranges};
use taint::tested;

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
        model.before_ticks.extend(self.before_ticks);
        model.settle.extend(self.settle);
        model.before_stages.extend(self.before_stages);
        model.after_stages.extend(self.after_stages);
        for (number, procedure) in (0..).map(ProcedureId).zip(&mut model.procedures) {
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

/// A procedure, and all that it calls.
fn procedures_from(model: &Dynamics, root: ProcedureId) -> IndexSet<ProcedureId> {
    let mut found = IndexSet::from([root]);
    for next in 0.. {
        let Some(&procedure) = found.get_index(next) else { break };
        for statement in &model.procedures[procedure.0 as usize] {
            if let Statement::Call(callee) = statement {
                found.insert(*callee);
            }
        }
    }
    found
}

/// The procedures of the trees and of their letters, each with whose it is.
fn ticked_procedures(model: &Dynamics) -> IndexMap<ProcedureId, Level> {
    let trees = model.ticks.iter().map(|tick| (tick.body, tick.level));
    let letters = model.deliveries.iter().map(|delivery| (delivery.body, Some(delivery.group)));
    let mut all = IndexMap::new();
    for (root, level) in trees.chain(letters) {
        all.extend(procedures_from(model, root).into_iter().map(|procedure| (procedure, level)));
    }
    all
}

/// A term that reads what a reset reads, and only when it does.
fn jump_of(g: &Graph, reset: &Reset) -> Term {
    let holds = g.and(reset.is_live, reset.condition);
    g.add(holds, g.select(holds, reset.to, 0.0))
}

/// Whether these terms compare anything on the row. This decides which slots a check has, and so is part
/// of the format of saved states: it must not depend on what can be proved.
fn compares(g: &Graph, roots: &[Term]) -> bool {
    let mut seen = FxHashSet::default();
    let mut waiting = roots.to_vec();
    while let Some(term) = waiting.pop() {
        if !seen.insert(term) {
            continue;
        }
        if tested(g, term).any(|operand| !g.is_truth(operand) && g.literal(operand).is_none()) {
            return true;
        }
        match g.op(term) {
            Op::Phased => waiting.push(g.operand(term, 1)),
            Op::Output(index) => {
                let job = g.operand(term, 0);
                if let Op::Query(spec @ crate::ir::QuerySpec { dimensions: 0, .. }) = g.op(job) {
                    waiting.extend(g.try_operand(job, spec.head_len() + index as usize));
                }
            }
            _ => waiting.extend(g.operands(term).into_iter().chain(g.source(term))),
        }
    }
    false
}

impl Lowerer<'_> {
    /// What the blocks with state in a unit take in on each row.
    fn intakes(&self, unit: UnitId) -> Vec<Term> {
        let is_own = |slot: Slot| {
            let info = self.g.info(slot);
            let node = NodeId(info.origin.0);
            info.level.is_none()
                && info.origin != Origin::NONE
                && self.design.unit(self.design.node(node).unit).root == unit
        };
        let samples = self.out.settle.iter().filter_map(|(_, effect)| match *effect {
            Effect::Store(slot, value) => Some((slot, value)),
            _ => None,
        });
        let rates = self.out.states.iter().map(|state| (state.slot, state.rate));
        samples.chain(rates).filter(|intake| is_own(intake.0)).map(|intake| intake.1).collect()
    }

    /// A wire for the taint of a term, which is known only once all is lowered.
    fn taint_of(&mut self, term: Term) -> Term {
        let wire = self.g.wire();
        self.asked_taints.push((wire, term));
        wire
    }

    /// For each element of a unit of the model, whether it rests on a NaN: one that has reached it, or
    /// one that the unit's own blocks have taken in so far.
    pub(super) fn rests_on_nan(&mut self, unit: UnitId) -> Value {
        let g = self.g;
        let mut ever = g.constant(0.0);
        let intakes = self.intakes(unit);
        if compares(g, &intakes) {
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
        self.warn_at_end(unit, g.select(any, self.row(), -1.0), &what);
    }

    pub(super) fn warn_if_stop_reads_nan(&mut self, unit: UnitId) {
        let g = self.g;
        let is_saved = compares(g, &[&self.intakes(unit)[..], &self.value_of(unit).terms].concat());
        let reads_nan = self.rests_on_nan(unit).terms[0];
        let slots_before = g.slots().count();
        let row = self.first_row_with(reads_nan);
        if !is_saved {
            self.observers.extend(g.slots().skip(slots_before));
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
        let row = self.show_lazily(None, row);
        self.outputs.final_notes.push((self.outputs.notes.len(), row));
        let node = self.design.unit(unit).node;
        let parts = vec![Part::Text(text)];
        self.outputs.notes.push(Note { node, parts, is_warning: true });
    }
}

impl<'g> Lowerer<'g> {
    fn ranges(&self) -> Ranges<'g> {
        let g = self.g;
        let model = &self.out;
        // The run stops if one of these is not finite.
        let mut checked: Vec<_> = model.states.iter().map(|state| state.slot).collect();
        checked.extend(self.units.iter().flat_map(|unit| &unit.slots));
        for (_, effect) in &model.settle {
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
        for exit in &model.exits {
            if let Outgoing::Call { result, .. } = exit.what {
                slots.insert(result, Range::ANY);
            }
        }
        let mut stored = flow::stored_terms(g, model);
        for exit in &model.exits {
            if let Outgoing::Letter(number) = exit.what {
                let contents = model.deliveries[number].contents.iter().zip(&exit.values);
                stored.extend(contents.map(|(&received, &sent)| (received, vec![g.load(sent)])));
            }
        }
        Ranges::new(g, slots, &stored)
    }

    /// Adds the code that finds hidden NaNs. Its slots are no part of a saved state.
    pub(super) fn follow_nan(&mut self) {
        let g = self.g;
        // Exported code has nobody to tell, and an analysis tries values that no run would meet.
        let requests = self.requests;
        if requests.export.is_some() || requests.linear.is_some() || requests.analysis.is_some() {
            return;
        }
        let mut ranges = self.ranges();
        let is_doubtful =
            |&term: &Term| tested(g, term).any(|operand| ranges.of(operand).may_be_nan);
        let doubtful: FxHashSet<_> =
            (0..g.term_count() as u32).map(Term).filter(is_doubtful).collect();
        if doubtful.is_empty() {
            return;
        }
        let mut added = Additions::default();
        self.report_nan(&mut ranges, &mut added);
        if !self.asked_taints.is_empty() {
            let (wires, roots): (Vec<_>, Vec<_>) = self.asked_taints.iter().copied().unzip();
            let taints =
                shadows::taints_of(g, &self.out, &mut ranges, &doubtful, &roots, &mut added);
            wires.into_iter().zip(taints).for_each(|(wire, taint)| g.connect(wire, taint));
        }
        added.put_into(&mut self.out);
    }
}
