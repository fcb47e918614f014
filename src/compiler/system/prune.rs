//! Removes dead code, so that what is not asked for costs nothing.
//!
//! Every system loses the stores whose slots nothing reads. A model that is cut at inputs also loses
//! the states, the tree and the checks that its outputs do not need.

use super::flow::{DataFlow, Horizon, Reached, Use};
use crate::compiler::model::Dynamics;
use crate::ir::{Effect, Graph, Level, Op, Slot, SlotRole, Statement, Term};

/// `shown` are the slots that the host reads, and `lazy` the stores that it may ask for.
pub(super) fn dead_stores(
    g: &Graph,
    model: &mut Dynamics,
    shown: &[Slot],
    lazy: &[(Level, Effect)],
) {
    let flow = DataFlow::new(g, model);
    let mut roots = always_needed(g, model);
    roots.extend(&flow.decisions);
    roots.extend(shown.iter().map(|&slot| g.load(slot)));
    roots.extend(lazy.iter().flat_map(|(_, effect)| effect.terms()));
    let roots = roots.into_iter().map(Use::in_run);
    let live = flow.reach(roots, Horizon::EarlierRows, &Reached::default()).slots;

    retain_effects(model, |effect, _| match *effect {
        Effect::Check { failed, .. } => g.literal(failed) != Some(0.0),
        Effect::Store(slot, value) if g.op(value) == Op::Load(slot) => false,
        Effect::Store(slot, _) if g.info(slot).role == SlotRole::Signpost => true,
        Effect::Store(slot, _) | Effect::StoreAt { array: slot, .. } => live.contains(&slot),
    });
    model.effects.before_stages.retain(|(to, _)| live.contains(to));
    model.effects.after_stages.retain(|(to, _)| live.contains(to));
}

/// What the solver, the checks and the kernels read, whatever is shown.
fn always_needed(g: &Graph, model: &mut Dynamics) -> Vec<Term> {
    let mut slots = vec![model.stop, model.trees.paused];
    let mut terms = Vec::new();
    slots.extend(model.trees.ticks.iter().filter_map(|tick| tick.interrupts));
    slots.extend(model.trees.exits.iter().flat_map(|exit| &exit.values));
    let on_rows = [&model.effects.settle, &model.effects.before_ticks, &model.effects.step_end]
        .into_iter()
        .flatten();
    let in_trees = model.trees.procedures.iter().flatten().flat_map(Statement::effects);
    for effect in on_rows.map(|(_, effect)| effect).chain(in_trees) {
        if let Effect::Check { .. } = effect {
            terms.extend(effect.terms());
        }
    }
    terms.extend(model.effects.slides.iter().flat_map(|(_, effect)| effect.terms()));
    if let Some(linear) = &model.linear {
        terms.extend(&linear.outputs);
    }
    for state in &model.continuous.states {
        slots.push(state.slot);
        terms.push(state.first_rate);
    }
    for reset in model.continuous.resets.iter().chain(&model.continuous.resets_between_rows) {
        terms.extend([reset.condition, reset.to, reset.is_live]);
        slots.extend(reset.written.map(|written| written.waits));
    }

    // A run that error control takes over must have kept all that these blocks will then read.
    let blocks = &mut model.continuous.between_rows;
    terms.extend(blocks.terms_mut().map(|term| *term));
    terms.extend(&blocks.exact_rates);
    for memory in &blocks.memories {
        slots.extend([memory.slot, memory.pending]);
    }
    for delay in &blocks.delays {
        slots.extend(delay.slots());
    }
    terms.extend(slots.into_iter().map(|slot| g.load(slot)));
    terms
}

/// `keeps` is also told whether the effect is a tree's.
fn retain_effects(model: &mut Dynamics, keeps: impl Fn(&Effect, bool) -> bool) {
    for effects in
        [&mut model.effects.settle, &mut model.effects.before_ticks, &mut model.effects.step_end]
    {
        effects.retain(|(_, effect)| keeps(effect, false));
    }
    for statement in model.trees.procedures.iter_mut().flatten() {
        if let Statement::Do(effects) = statement {
            effects.retain(|effect| keeps(effect, true));
        }
    }
}

/// Drops the states, the tree and the checks that the shown values do not need. Call it before the system
/// is made, which then finds the stores that have died with them.
pub fn unneeded_parts(g: &Graph, flow: &DataFlow, model: &mut Dynamics) {
    let mut roots: Vec<_> = model.shown.iter().map(|shown| shown.term).collect();
    // A call of the host counts as an output. A simulation also speaks, pauses and stops.
    let has_tree = flow.calls_host || model.steering.is_some();
    if has_tree {
        roots.extend(&flow.decisions);
    }
    if model.steering.is_some() {
        roots.push(g.load(model.stop));
        roots.extend(
            model.trees.exits.iter().flat_map(|exit| &exit.values).map(|&slot| g.load(slot)),
        );
    }
    let known = Reached { has_tree, ..Reached::default() };
    let needed = flow.reach(roots.into_iter().map(Use::in_run), Horizon::Start, &known);

    let mut states: rustc_hash::FxHashSet<_> =
        model.continuous.states.iter().map(|state| state.slot).collect();
    states.extend(model.effects.after_stages.iter().map(|&(to, _)| to));
    // A check stays unless it would bring back a part that has gone.
    let stays = |effect: &Effect, is_first: bool, is_in_tree: bool| {
        let Effect::Check { .. } = effect else { return true };
        let uses = effect.terms().map(|term| Use { term, is_first });
        let more = flow.reach(uses, Horizon::Start, &needed);
        let has_gone =
            |slot: &Slot| states.contains(slot) || (!is_in_tree && g.info(*slot).is_given);
        more.has_tree == needed.has_tree
            && !more.slots.iter().any(has_gone)
            && !more.uses.iter().any(|used| matches!(g.op(used.term), Op::Fmu(_)))
    };
    model.continuous.states.retain(|state| needed.slots.contains(&state.slot));
    model.continuous.resets.retain(|reset| needed.slots.contains(&reset.state));
    if !needed.has_tree {
        model.trees.ticks.clear();
        model.trees.procedures.fill(Vec::new());
    }
    model.effects.first_checks.retain(|(_, effect)| stays(effect, true, false));
    retain_effects(model, |effect, is_in_tree| stays(effect, false, is_in_tree));
}

/// For code that has nowhere to print: the values of lines and warnings need not be computed.
#[cfg(feature = "cli")]
pub fn notes(model: &mut Dynamics) {
    for exit in &mut model.trees.exits {
        if let crate::ir::Outgoing::Note(_) = exit.what {
            exit.values.clear();
        }
    }
}
