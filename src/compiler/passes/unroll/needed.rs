//! Finds the loops that a run cannot keep.

use rustc_hash::FxHashSet;

use crate::compiler::lower::Lowered;
use crate::compiler::passes::flow::{on_paths, ticked_procedures};
use crate::compiler::passes::loops::{cyclic, first_operands, inputs};
use crate::ir::{Effect, Group, Op, Statement, Term};

pub fn groups(model: &Lowered) -> FxHashSet<Group> {
    let mut groups = FxHashSet::default();
    if model.hidden_groups().next().is_some() {
        groups.extend(assigned(model));
        let terms = in_cycles(model).into_iter().chain(read_between_agents(model));
        groups.extend(terms.filter_map(|term| hidden_group_of(model, term)));
    }
    groups
}

/// The group, if a term is a loop's wire or its column.
fn hidden_group_of(model: &Lowered, term: Term) -> Option<Group> {
    let level = match model.g.op(term) {
        Op::Column(group) => Some(group),
        Op::Load(slot) => model.g.level(slot),
        _ => model.g.group_of_wire(term),
    };
    level.filter(|&group| !model.design.has_group(group))
}

/// A tree assigns to an integrator element by element.
fn assigned(model: &Lowered) -> Vec<Group> {
    let states =
        model.slots.proxies().values().flat_map(|&(block, _)| model.states.slots(block).first());
    states.filter_map(|&state| hidden_group_of(model, model.g.load(state))).collect()
}

/// A vector that reads itself may be a recurrence, in which no element does. And if it is an algebraic
/// loop after all, each element is an unknown.
fn in_cycles(model: &Lowered) -> Vec<Term> {
    let g = model.g;
    let count = g.term_count();
    let wires = (0..count).filter(|&term| matches!(g.op(Term(term as u32)), Op::Wire(_)));
    let firsts = g.slots().filter_map(|slot| g.initial(slot)).map(|term| term.0 as usize);
    let on_rows = cyclic(count, wires, |term| inputs(g, term));
    let at_first = cyclic(count, firsts, |term| first_operands(g, term));
    on_rows.into_iter().chain(at_first).flatten().map(|term| Term(term as u32)).collect()
}

/// Columns are computed once, before the agents tick. That is too early for one that follows what
/// those agents assign to the model.
fn read_between_agents(model: &Lowered) -> Vec<Term> {
    let g = model.g;
    let procedures =
        ticked_procedures(&model.dynamics).into_iter().filter(|(_, level)| level.is_some());
    let statements: Vec<&Statement> = procedures
        .flat_map(|(procedure, _)| &model.dynamics.trees.procedures[procedure.0 as usize])
        .collect();
    let mut written = FxHashSet::default();
    for slot in
        statements.iter().flat_map(|statement| statement.effects()).filter_map(Effect::target)
    {
        match model.slots.proxies().get(&slot) {
            Some(&(block, _)) => written.extend(model.states.slots(block)),
            None => _ = written.insert(slot),
        }
    }
    written.retain(|&slot| g.level(slot).is_none());

    let read_in_tick = |term: Term| match g.op(term) {
        Op::Phased => vec![g.operand(term, 0)],
        Op::Column(group) if model.design.has_group(group) => Vec::new(),
        _ => g.operands(term).into_iter().chain(g.source(term)).collect(),
    };
    let is_written = |term| g.op(term).loaded().is_some_and(|slot| written.contains(&slot));
    let roots = statements.iter().flat_map(|statement| statement.terms());
    let is_on_path = on_paths(g, roots, read_in_tick, is_written);
    (0..is_on_path.len() as u32).map(Term).filter(|term| is_on_path[term.0 as usize]).collect()
}
