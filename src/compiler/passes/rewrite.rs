//! Carries a substitution through everything in a lowered model that holds a term.

use crate::compiler::lower::Lowered;
use crate::compiler::lower::parts::node_slots::Sighting;
use crate::compiler::model::{ContinuousState, Dynamics, Reset};
use crate::ir::{Substitution, Term};
use crate::language::nodes::{FmuStart, Lag};

pub fn rewrite(model: &mut Lowered, substitution: &Substitution) {
    rewrite_code(&mut model.dynamics, substitution);

    for unit in model.units.iter_mut() {
        for value in unit.value.iter_mut().chain(&mut unit.fresh) {
            replace(substitution, &mut value.terms);
        }
        replace(substitution, &mut unit.counts);
    }

    let states = &mut model.states;
    for state in model.dynamics.continuous.states.iter_mut().chain(&mut states.sampled_states) {
        replace(substitution, terms_of_state(state));
    }
    for (lower, upper) in states.bounds.values_mut() {
        replace(substitution, [lower, upper]);
    }
    replace(substitution, states.increments.values_mut());
    replace(substitution, states.enters.values_mut());
    replace(substitution, states.guesses.values_mut().map(|guess| &mut guess.start));
    for marked in &mut states.links {
        replace(substitution, [&mut marked.wire, &mut marked.held, &mut marked.is_live]);
        let link = &mut marked.link;
        replace(substitution, [&mut link.input, &mut link.output]);
        if let Lag::Time(time) | Lag::Mean(time) = &mut link.lag {
            replace(substitution, [time]);
        }
    }

    let slots = &mut model.slots;
    replace(substitution, slots.ticked.values_mut());
    for last in slots.last_values.values_mut() {
        replace(substitution, &mut last.terms);
    }
    for mark in &mut slots.marks {
        if let Sighting::Value { is_reached, result, value, .. } = &mut mark.sighting {
            replace(substitution, [is_reached, result]);
            replace(substitution, value.iter_mut().flat_map(|value| &mut value.terms));
        }
    }

    let analysis = &mut model.analysis;
    for value in analysis.probes.values_mut().chain(&mut analysis.returning) {
        replace(substitution, &mut value.terms);
    }
    replace(substitution, model.questions.taints.iter_mut().map(|(_, term)| term));
    replace(substitution, model.fmu_starts.iter_mut().flat_map(terms_of_start));
}

fn replace<'a>(substitution: &Substitution, terms: impl IntoIterator<Item = &'a mut Term>) {
    for term in terms {
        *term = substitution.of(*term);
    }
}

fn rewrite_code(dynamics: &mut Dynamics, substitution: &Substitution) {
    let image = |term| substitution.of(term);
    for list in dynamics.effects.lists_mut() {
        for (_, effect) in list {
            effect.rewrite(image);
        }
    }
    for statement in dynamics.trees.procedures.iter_mut().flatten() {
        statement.rewrite(image);
    }
    let due = dynamics
        .trees
        .ticks
        .iter_mut()
        .filter_map(|tick| tick.due.as_mut())
        .map(|(is_due, _)| is_due);
    let resets = dynamics.continuous.resets.iter_mut().flat_map(Reset::terms_mut);
    let shown = dynamics.shown.iter_mut().map(|shown| &mut shown.term);
    for term in due.chain(resets).chain(shown).chain(dynamics.continuous.between_rows.terms_mut()) {
        *term = image(*term);
    }
}

pub fn terms_of_state(state: &mut ContinuousState) -> impl Iterator<Item = &mut Term> {
    let bounds = state.bounds.iter_mut().flat_map(|(lower, upper)| [lower, upper]);
    bounds.chain([&mut state.rate, &mut state.first_rate])
}

fn terms_of_start(start: &mut FmuStart) -> impl Iterator<Item = &mut Term> {
    let inputs = start.inputs.iter_mut().map(|input| &mut input.term);
    let held = start.avoidable_hold.iter_mut().flat_map(|hold| &mut hold.outputs);
    inputs.chain(held).chain(&mut start.params).chain(&mut start.outputs).chain([&mut start.job])
}
