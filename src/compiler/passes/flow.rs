//! Follows how values flow through a lowered model, also from one row to the next.

use rustc_hash::FxHashMap;

use crate::compiler::model::Dynamics;
use crate::ir::walk::components;
use crate::ir::{Graph, Level, Op, ProcedureId, Slot, Statement, Term};
use indexmap::{IndexMap, IndexSet};

/// For each slot, the terms that are ever stored in it.
pub fn stored_terms(g: &Graph, model: &Dynamics) -> FxHashMap<Slot, Vec<Term>> {
    let mut stored: FxHashMap<Slot, Vec<Term>> = FxHashMap::default();
    let listed = [&model.effects.settle, &model.effects.before_ticks, &model.effects.step_end]
        .into_iter()
        .flatten();
    let in_trees = model.trees.procedures.iter().flatten().flat_map(Statement::effects);
    for effect in listed.map(|(_, effect)| effect).chain(in_trees) {
        if let Some(slot) = effect.target() {
            stored.entry(slot).or_default().push(effect.value());
        }
    }
    for &(to, from) in model.effects.before_stages.iter().chain(&model.effects.after_stages) {
        stored.entry(to).or_default().push(g.load(from));
    }
    stored
}

/// What an analysis reads in place of `term`, if that is a `steady`.
pub fn instead_of(g: &Graph, is_steady: Term, term: Term) -> Option<Term> {
    (g.op(term) == Op::Select && g.operand(term, 0) == is_steady).then(|| g.operand(term, 1))
}

/// Marks the terms that lie on a path along `inputs` from one of the `roots` to a source.
pub fn on_paths(
    g: &Graph,
    roots: impl IntoIterator<Item = Term>,
    inputs: impl Fn(Term) -> Vec<Term>,
    is_source: impl Fn(Term) -> bool,
) -> Vec<bool> {
    let roots: Vec<_> = roots.into_iter().map(|root| root.0 as usize).collect();
    let inputs = |term: usize| inputs(Term(term as u32)).into_iter().map(|input| input.0 as usize);
    let mut is_on_path = vec![false; g.term_count()];
    components(g.term_count(), roots, inputs, |members| {
        let leads_there = members.iter().any(|&term| {
            is_source(Term(term as u32)) || inputs(term).any(|input| is_on_path[input])
        });
        for &term in members.iter() {
            is_on_path[term] = leads_there;
        }
    });
    is_on_path
}

/// A procedure, and all that it calls.
pub fn procedures_from(model: &Dynamics, root: ProcedureId) -> IndexSet<ProcedureId> {
    let mut found = IndexSet::from([root]);
    for next in 0.. {
        let Some(&procedure) = found.get_index(next) else { break };
        for statement in &model.trees.procedures[procedure.0 as usize] {
            if let Statement::Call(callee) = statement {
                found.insert(*callee);
            }
        }
    }
    found
}

/// The procedures of the trees and of their letters, each with whose it is.
pub fn ticked_procedures(model: &Dynamics) -> IndexMap<ProcedureId, Level> {
    let trees = model.trees.ticks.iter().map(|tick| (tick.body, tick.level));
    let letters =
        model.trees.deliveries.iter().map(|delivery| (delivery.body, Some(delivery.group)));
    let mut all = IndexMap::new();
    for (root, level) in trees.chain(letters) {
        all.extend(procedures_from(model, root).into_iter().map(|procedure| (procedure, level)));
    }
    all
}
