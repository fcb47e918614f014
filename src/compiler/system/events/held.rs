//! Finds what the rates read that only rows can change. When one of those changes, the solver starts again.

use rustc_hash::FxHashSet;

use super::modes::{Root, level_within};
use crate::compiler::model::Dynamics;
use crate::compiler::system::rewriting::varying_terms;
use crate::ir::{Graph, Op, Slot, Traits};

#[derive(Default)]
pub struct HeldInputs {
    /// The greatest terms that depend on nothing that the solver changes.
    pub terms: Vec<Root>,
    /// The roots read how far the time is between two rows, other than as part of the time.
    pub reads_stage: bool,
}

/// `moving` are the slots that the solver changes.
pub fn held_inputs(
    g: &Graph,
    model: &Dynamics,
    roots: Vec<Root>,
    moving: &FxHashSet<Slot>,
) -> HeldInputs {
    let mut moves = FxHashSet::default();
    for term in varying_terms(g, roots.iter().map(|&(_, term)| term)) {
        let is_source = g.op(term).loaded().is_some_and(|slot| moving.contains(&slot));
        let is_bound = g.has(term, Traits::PAIR | Traits::UNKNOWN);
        if is_source || is_bound || g.operands(term).iter().any(|operand| moves.contains(operand)) {
            moves.insert(term);
        }
    }
    let time = g.add(model.row, model.stage);
    let mut held = HeldInputs::default();
    let mut seen = FxHashSet::default();
    let mut waiting = roots;
    while let Some((level, term)) = waiting.pop() {
        let is_own = g.has(term, Traits::AGENT | Traits::PAIR | Traits::UNKNOWN);
        let level = if is_own { level } else { None };
        if !g.has(term, Traits::VARYING) || term == time || !seen.insert((level, term)) {
            continue;
        }
        held.reads_stage |= term == g.load(model.stage);
        if !moves.contains(&term) && !g.op(term).is_job() {
            held.terms.push((level, term));
            continue;
        }
        let mut operands = g.operands(term);
        if let Op::Solve(_) = g.op(term) {
            // Where Newton's method starts is no input.
            operands.truncate(operands.len() / 3 * 2);
        }
        waiting.extend(operands.into_iter().map(|operand| (level_within(g, term, level), operand)));
    }
    held
}
