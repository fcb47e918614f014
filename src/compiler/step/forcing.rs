//! Computes a costly function of the time once for each row.
//!
//! The last stage of a step and the settling of the next row are at the same time. So what depends on
//! the time alone, such as a source or a table, is kept from the one for the other.

use rustc_hash::FxHashSet;

use crate::compiler::schedule::Effects;
use crate::compiler::system::rewriting::{Substitution, varying_terms};
use crate::ir::{Effect, Graph, Op, Slot, Term, Traits};

/// Has the `step` store the functions of the `row` that `settle` shares with it, and `settle` load them.
/// Returns the stores that must take the step's place where a row is settled without one.
pub fn share(g: &Graph, row: Slot, step: &mut Effects, settle: &mut Effects) -> Effects {
    let terms_of = |effects: &Effects| -> Vec<Term> {
        effects.iter().flat_map(|(_, effect)| effect.terms()).collect()
    };
    let in_step = FxHashSet::from_iter(varying_terms(g, terms_of(step)));
    let mut on_next_row = Substitution::of(g, g.load(row), g.add(row, 1.0));
    let mut loaded = Substitution::new(g);
    let mut without_step = Effects::new();
    for term in costly_functions(g, row, terms_of(settle)) {
        let at_last_stage = on_next_row.apply(term);
        if in_step.contains(&at_last_stage) {
            let slot = g.slot(None);
            step.push((None, Effect::Store(slot, at_last_stage)));
            without_step.push((None, Effect::Store(slot, term)));
            loaded.set(term, g.load(slot));
        }
    }
    for (_, effect) in settle {
        effect.rewrite(|term| loaded.apply(term));
    }
    without_step
}

/// The greatest terms under `roots` that depend on the `row` alone, that call a function or read a table,
/// and that no choice can skip.
fn costly_functions(g: &Graph, row: Slot, roots: Vec<Term>) -> Vec<Term> {
    let mut of_row = FxHashSet::default();
    let mut costly = FxHashSet::default();
    for term in varying_terms(g, roots.iter().copied()) {
        let op = g.op(term);
        let operands = g.operands(term);
        let follows_row = match op {
            _ if g.has(term, Traits::AGENT | Traits::JOB) => false,
            _ if !g.has(term, Traits::VARYING) => true,
            Op::Load(slot) => slot == row,
            Op::LoadAt(array) if g.info(array).data.is_none() => false,
            Op::LoadAt(_) | Op::Unary(_) | Op::Binary(_) | Op::Select => {
                operands.iter().all(|operand| of_row.contains(operand))
            }
            _ => false,
        };
        if follows_row {
            of_row.insert(term);
            let is_costly = op.is_slow() || matches!(op, Op::LoadAt(_));
            let has_cost = is_costly || operands.iter().any(|operand| costly.contains(operand));
            if has_cost && g.has(term, Traits::VARYING) {
                costly.insert(term);
            }
        }
    }

    let mut found = Vec::new();
    let mut seen = FxHashSet::default();
    let mut waiting = roots;
    while let Some(term) = waiting.pop() {
        if !g.has(term, Traits::VARYING) || !seen.insert(term) {
            continue;
        }
        match g.op(term) {
            _ if costly.contains(&term) => found.push(term),
            Op::Select => waiting.push(g.operand(term, 0)),
            _ => waiting.extend(g.operands(term)),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_is_kept_from_the_last_stage_and_a_function_of_a_state_is_not() {
        let g = &Graph::new();
        let row = g.slot(None);
        let state = g.slot(None);
        let rate = |time: Term| g.sub(g.mul(3.0, g.sin(time)), g.sin(state));
        let mut step = vec![(None, Effect::Store(state, rate(g.add(row, 1.0))))];
        let mut settle = vec![(None, Effect::Store(g.slot(None), rate(g.load(row))))];

        let without_step = share(g, row, &mut step, &mut settle);
        let [(None, Effect::Store(kept, source))] = without_step[..] else { panic!("one is kept") };
        assert_eq!(source, g.mul(3.0, g.sin(row)));
        assert_eq!(step[1].1.value(), g.mul(3.0, g.sin(g.add(row, 1.0))));
        assert_eq!(settle[0].1.value(), g.sub(kept, g.sin(state)));
    }
}
