//! Removes the stores whose slots nothing reads, so that what is not asked for costs nothing.

use rustc_hash::FxHashMap;

use crate::compiler::model::{DeadTime, Dynamics, Reset};
use crate::ir::{Effect, Graph, Level, Slot, Statement, Term};

pub fn dead_stores(g: &Graph, model: &mut Dynamics, shown: &[Slot], lazy: &[(Level, Effect)]) {
    let mut written_from: FxHashMap<Slot, Vec<Term>> = FxHashMap::default();
    let mut needed: Vec<_> = shown
        .iter()
        .chain([&model.stop, &model.paused])
        .chain(model.ticks.iter().filter_map(|tick| tick.interrupts.as_ref()))
        .chain(model.exits.iter().flat_map(|exit| &exit.values))
        .map(|&slot| g.load(slot))
        .collect();
    let statements = || model.procedures.iter().flatten();
    let listed =
        [&model.settle[..], &model.before_ticks, &model.step_end, lazy].into_iter().flatten();
    let listed = listed.map(|(_, effect)| effect);
    for effect in listed.chain(statements().flat_map(Statement::effects)) {
        match effect.target() {
            Some(slot) => written_from.entry(slot).or_default().extend(effect.terms()),
            None => needed.extend(effect.terms()),
        }
    }
    for &(to, from) in model.before_stages.iter().chain(&model.after_stages) {
        written_from.entry(to).or_default().push(g.load(from));
    }
    needed.extend(lazy.iter().chain(&model.slides).flat_map(|(_, effect)| effect.terms()));
    needed.extend(
        statements().filter(|statement| statement.effects().is_empty()).flat_map(Statement::terms),
    );
    needed.extend(model.linear.iter().flat_map(|linear| &linear.outputs));
    let resets = model.resets.iter_mut().chain(&mut model.resets_between_rows);
    needed.extend(resets.flat_map(Reset::terms_mut).map(|term| *term));
    // A run that error control takes over must have kept all that these blocks will then read.
    let blocks = &mut model.between_rows;
    needed.extend(blocks.terms_mut().map(|term| *term));
    needed.extend(&blocks.exact_rates);
    needed.extend(blocks.memories.iter().flat_map(|it| [g.load(it.slot), g.load(it.pending)]));
    needed.extend(blocks.delays.iter().flat_map(DeadTime::slots).map(|slot| g.load(slot)));
    for state in &model.states {
        let bounds = state.bounds.into_iter().flat_map(<[Term; 2]>::from);
        needed.extend(bounds.chain([g.load(state.slot), state.rate, state.first_rate]));
    }

    let mut is_seen = vec![false; g.term_count()];
    while let Some(term) = needed.pop() {
        if !std::mem::replace(&mut is_seen[term.0 as usize], true) {
            needed.extend(g.operands(term));
            needed.extend(
                g.op(term)
                    .loaded()
                    .and_then(|slot| written_from.remove(&slot))
                    .into_iter()
                    .flatten(),
            );
        }
    }

    let is_live = |effect: &Effect| match *effect {
        Effect::Check { failed, .. } => g.literal(failed) != Some(0.0),
        Effect::Store(slot, value) if g.op(value) == crate::ir::Op::Load(slot) => false,
        Effect::Store(slot, _) | Effect::StoreAt { array: slot, .. } => {
            !written_from.contains_key(&slot)
        }
    };
    for list in [&mut model.settle, &mut model.before_ticks, &mut model.step_end] {
        list.retain(|(_, effect)| is_live(effect));
    }
    for copies in [&mut model.before_stages, &mut model.after_stages] {
        copies.retain(|(to, _)| !written_from.contains_key(to));
    }
    for statement in model.procedures.iter_mut().flatten() {
        if let Statement::Do(effects) = statement {
            effects.retain(is_live);
        }
    }
}
