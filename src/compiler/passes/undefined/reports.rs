//! Warns of each comparison that reads NaN and decides a tree, a rate or a stored value.
//!
//! Each such decision keeps the first taint that it has met, and the row. The host looks at those now
//! and then, so the code needs no branch and no call, and can run for many agents or cases at once.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::ranges::Ranges;
use super::taint::{Moment, TaintUse, Taints};
use super::{Additions, jump_of, ticked_procedures};
use crate::compiler::lower::Lowered;
use crate::compiler::model::{NanReport, Note, Part};
use crate::ir::{Effect, Graph, Level, Origin, Slot, Storage, Term};
use crate::language::design::node_of;
use crate::language::design::{self, Design, Form};
use crate::language::nodes::NodeId;

const WARNING: &str = "a comparison read NaN, and decided a tree, a rate or a stored value; guard the part that is not defined with `if` or `and`";

/// The node that the user has written: this one, or the use of the built-in define that holds it.
fn as_written(design: &Design, origin: Origin) -> Option<NodeId> {
    let mut node = node_of(origin)?;
    while let scope = design.node(node).scope
        && design.scope(scope).used.as_ref().is_some_and(|used| used.is_prelude)
    {
        let is_use = |it: &design::Node| matches!(it.form, Form::Instance(own, _) if own == scope);
        node = NodeId(design.nodes.iter().position(is_use)? as u32);
    }
    Some(node)
}

/// The slots in which decisions keep their first taint, and its row. Equal taints share them.
struct Latches<'g> {
    g: &'g Graph,
    row: Slot,
    slots: IndexMap<(Level, Term), [Slot; 2]>,
}

impl Latches<'_> {
    fn stores(&mut self, level: Level, taint: Term) -> Vec<Effect> {
        let g = self.g;
        if g.literal(taint) == Some(0.0) {
            return Vec::new();
        }
        let new = || [g.slot(level), g.slot(level)];
        let [first, row] = *self.slots.entry((level, taint)).or_insert_with(new);
        vec![
            Effect::Store(first, g.select(first, first, taint)),
            Effect::Store(row, g.select(first, row, self.row)),
        ]
    }

    /// The same for a list in which no slot may be written twice.
    fn listed(&mut self, taints: Vec<(Level, Term)>) -> Vec<(Level, Effect)> {
        let mut seen = FxHashSet::default();
        let mut effects = Vec::new();
        for (level, taint) in taints.into_iter().filter(|&taint| seen.insert(taint)) {
            effects.extend(self.stores(level, taint).into_iter().map(|store| (level, store)));
        }
        effects
    }
}

/// The slots that only watch the run. Checks and results tell of a NaN themselves.
fn watching_slots(lowered: &Lowered) -> FxHashSet<Slot> {
    let is_of_measure = |&slot: &Slot| {
        design::node_of(lowered.g.info(slot).origin)
            .is_some_and(|node| lowered.design.is_measure(node))
    };
    let mut slots: FxHashSet<_> = lowered.g.slots().filter(is_of_measure).collect();
    slots.extend(lowered.states.observers.iter().copied().chain(lowered.slots.watch_slots()));
    slots.insert(lowered.dynamics.stop);
    slots
}

pub fn report<'g>(lowered: &mut Lowered<'g>, ranges: &mut Ranges<'g>, added: &mut Additions) {
    let g = lowered.g;
    let design = lowered.design;
    let model = &lowered.dynamics;
    let watching = watching_slots(lowered);
    let counts = |slot: &Slot| !watching.contains(slot);
    let firsts: Vec<_> =
        g.slots().filter(|&slot| g.info(slot).storage == Storage::Changing).collect();

    let notes = &mut lowered.outputs.messages.notes;
    let mut numbers = IndexMap::new();
    let number = |origin: Origin| {
        let node = as_written(design, origin);
        *numbers.entry(node).or_insert_with(|| {
            notes.push(Note { node, parts: vec![Part::Text(WARNING.into())], is_warning: true });
            notes.len() as f64
        })
    };
    let mut taints = Taints::new(g, ranges, TaintUse::Report(Box::new(number)));
    let mut latches = Latches { g, row: model.row, slots: IndexMap::new() };
    let stored = |effect: &Effect| {
        effect.terms().filter({
            let is_counted = effect.target().as_ref().is_some_and(counts);
            move |_| is_counted
        })
    };

    for (procedure, level) in ticked_procedures(model) {
        for (at, statement) in model.trees.procedures[procedure.0 as usize].iter().enumerate() {
            let condition = statement.terms().filter(|_| statement.is_jump());
            let terms = statement.effects().iter().flat_map(stored).chain(condition);
            let all = terms.map(|term| (level, taints.of(Moment::Tick, term))).collect();
            for (_, store) in latches.listed(all) {
                added.add_at(procedure, at, store);
            }
        }
    }
    let mut of_list = |moment, list: &[(Level, Effect)]| -> Vec<_> {
        list.iter().map(|(level, effect)| (*level, taints.of_any(moment, stored(effect)))).collect()
    };
    added.before_ticks.extend(latches.listed(of_list(Moment::Tick, &model.effects.before_ticks)));
    let mut on_rows = of_list(Moment::Settle, &model.effects.settle);
    for state in model.continuous.states.iter().filter(|state| counts(&state.slot)) {
        on_rows.push((g.level(state.slot), taints.of_any(Moment::Settle, state.terms())));
    }
    for reset in model.continuous.resets.iter().filter(|reset| counts(&reset.state)) {
        on_rows.push((g.level(reset.state), taints.of(Moment::Settle, jump_of(g, reset))));
    }
    added.settle.extend(latches.listed(on_rows));

    let mut reports: Vec<_> =
        latches.slots.iter().map(|(key, slots)| (key.0, slots.map(|slot| g.load(slot)))).collect();
    for slot in firsts.into_iter().filter(counts) {
        let taint =
            taints.of_any(Moment::Tick, g.initial(slot).into_iter().chain(g.first_cells(slot)));
        if g.literal(taint) != Some(0.0) {
            let level = g.level(slot);
            let kept = [taint, g.constant(0.0)]
                .map(|term| g.load(g.slot_from(level, Storage::Constant, term)));
            reports.push((level, kept));
        }
    }
    drop(taints);
    for (level, kept) in reports {
        let [note, row] = kept.map(|term| lowered.dynamics.show(level, term));
        lowered.outputs.messages.nan_reports.push(NanReport { level, note, row });
    }
}
