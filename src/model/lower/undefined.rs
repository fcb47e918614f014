//! Tells whether a value rests on a NaN.
//!
//! Arithmetic hands a NaN on, but a comparison or a choice turns it into an ordinary number. A check
//! that builds on such a number fails. A result or a `stop_when` keeps it, with a warning.

use rustc_hash::FxHashMap;

use super::Lowerer;
use crate::ir::{ArrayOp, Binary, Effect, Fold, Graph, Op, QuerySpec, Slot, Term, Unary, elements};
use crate::model::design::UnitId;
use crate::model::{Note, Part};
use crate::nodes::{NodeId, TellTime, Value};

/// For each term, a term that is 1 where a NaN was swallowed on the way to it.
struct Swallowed<'g> {
    g: &'g Graph,
    found: FxHashMap<Term, Term>,
}

impl Swallowed<'_> {
    /// The terms that this one is made of as the row settles.
    fn parts(&self, term: Term) -> Vec<Term> {
        let g = self.g;
        match g.op(term) {
            Op::Wire(_) => g.source(term).into_iter().collect(),
            Op::Phased => vec![g.operand(term, 1)],
            Op::Output(index) => match g.op(g.operand(term, 0)) {
                Op::Query(QuerySpec { dimensions: 0, .. }) => {
                    let values = g.operands(g.operand(term, 0));
                    values.get(4 + index as usize).copied().into_iter().collect()
                }
                // A second search for neighbours would double the cost of a crowd.
                _ => Vec::new(),
            },
            _ => g.operands(term).to_vec(),
        }
    }

    fn combine(&self, term: Term) -> Term {
        let g = self.g;
        let parts = self.parts(term);
        let no = self.g.constant(0.0);
        let below = |part: Term| self.found[&part];
        let tested = |part: Term| g.or(below(part), is_nan(g, part));
        let in_column = |column: Term| g.make(g.op(column), &[below(column)]);
        let any = parts.iter().fold(no, |any, &part| g.or(any, below(part)));
        match (g.op(term), &parts[..]) {
            // `x != x` asks for a NaN, and so does not swallow one.
            (Op::Binary(Binary::Equal | Binary::NotEqual), [a, b]) if a == b => any,
            (Op::Binary(op), &[a, b]) if op.gives_truth() => g.or(tested(a), tested(b)),
            (Op::Unary(Unary::IsZero | Unary::IsNonZero), &[x]) => tested(x),
            (Op::Select, &[when, a, b]) => g.or(tested(when), g.select(when, below(a), below(b))),
            _ if any == no => no,
            (Op::Other, columns) => {
                g.make(Op::Other, &columns.iter().copied().map(in_column).collect::<Vec<_>>())
            }
            (Op::Array(ArrayOp::Product(_)), columns) => {
                let any_in = |&column: &Term| elements::fold(g, in_column(column), Fold::Max);
                g.truth(g.sum(columns.iter().map(any_in)))
            }
            (Op::Across, &[list, index]) if g.op(list) == Op::Array(ArrayOp::List) => {
                let each: Vec<_> = g.operands(list).into_iter().map(below).collect();
                g.or(below(index), elements::at(g, elements::listed(g, &each), index))
            }
            (Op::Across, &[array, _]) if matches!(g.op(array), Op::Array(_)) => any,
            (Op::Across, &[column, agent]) if below(column) != no => {
                g.or(below(agent), g.truth(g.make(Op::Across, &[in_column(column), agent])))
            }
            (Op::Output(_), _) if let Op::Query(spec) = g.op(g.operand(term, 0)) => {
                let operands = [&g.operands(g.operand(term, 0))[..4], &[any]].concat();
                let count = g.make(Op::Query(QuerySpec { fold: Fold::Sum, ..spec }), &operands);
                g.truth(g.output(count, 0))
            }
            _ => any,
        }
    }

    fn of(&mut self, root: Term) -> Term {
        let mut stack = vec![(root, false)];
        while let Some((term, has_parts)) = stack.pop() {
            if has_parts {
                self.found.insert(term, self.combine(term));
            } else if !self.found.contains_key(&term) {
                // An algebraic loop that comes back here adds nothing.
                self.found.insert(term, self.g.constant(0.0));
                stack.push((term, true));
                stack.extend(self.parts(term).into_iter().map(|part| (part, false)));
            }
        }
        self.found[&root]
    }
}

fn is_nan(g: &Graph, term: Term) -> Term {
    if g.is_truth(term) { g.constant(0.0) } else { g.ne(term, term) }
}

impl Lowerer<'_> {
    /// What the blocks with state in a unit take in on each row.
    fn intakes(&self, unit: UnitId) -> Vec<Term> {
        let is_own = |slot: Slot| {
            let info = self.g.info(slot);
            let node = NodeId(info.origin.0);
            info.level.is_none()
                && info.origin != crate::ir::Origin::NONE
                && self.design.unit(self.design.node(node).unit).root == unit
        };
        let samples = self.out.settle.iter().filter_map(|(_, effect)| match *effect {
            Effect::Store(slot, value) => Some((slot, value)),
            _ => None,
        });
        let rates = self.out.states.iter().map(|state| (state.slot, state.rate));
        samples.chain(rates).filter(|intake| is_own(intake.0)).map(|intake| intake.1).collect()
    }

    /// For each element of a unit of the model, whether it rests on a NaN: one of this row, or one
    /// that the unit's own blocks have taken in so far.
    pub(super) fn rests_on_nan(&mut self, unit: UnitId) -> Value {
        let g = self.g;
        let no = self.g.constant(0.0);
        let mut swallowed = Swallowed { g, found: FxHashMap::default() };
        let now =
            self.intakes(unit).into_iter().fold(no, |any, term| g.or(any, swallowed.of(term)));
        let ever = if now == no { no } else { g.le(0.0, self.first_row_with(now)) };
        self.value_of(unit).map(|term| g.or(ever, swallowed.of(term)))
    }

    pub(super) fn warn_if_result_rests_on_nan(&mut self, unit: UnitId) {
        let g = self.g;
        let flags = self.rests_on_nan(unit);
        let any = flags.terms.iter().fold(g.constant(0.0), |any, &flag| g.or(any, flag));
        if g.literal(any) != Some(0.0) {
            let what = format!("the result `{}` rests on", self.design.unit(unit).name.as_str());
            self.warn_at_end(unit, g.select(any, self.row(), -1.0), &what);
        }
    }

    pub(super) fn warn_if_stop_reads_nan(&mut self, unit: UnitId) {
        let reads_nan = self.rests_on_nan(unit).terms[0];
        if self.g.literal(reads_nan) != Some(0.0) {
            let row = self.first_row_with(reads_nan);
            self.warn_at_end(unit, row, "`stop_when` reads");
        }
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
