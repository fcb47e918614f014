//! Drops the states, the tree and the checks that a cut model's outputs do not need.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::compiler::model::Dynamics;
use crate::ir::{Effect, Graph, Op, Outgoing, Slot, Statement, Term};

/// What each slot takes its value from.
pub struct DataFlow<'a> {
    g: &'a Graph,
    within_row: FxHashMap<Slot, Vec<Term>>,
    from_last_row: FxHashMap<Slot, Vec<Term>>,
    written_by_tree: FxHashSet<Slot>,
    /// Any of a tree's conditions may decide what it writes. This holds them, and what it hands the host.
    decisions: Vec<Term>,
    calls_host: bool,
}

/// What a walk against the flow has come to.
#[derive(Default)]
struct Reached {
    /// Each term, and whether only its first value counts.
    terms: FxHashSet<(Term, bool)>,
    slots: FxHashSet<Slot>,
    has_tree: bool,
}

fn add_effect(sources: &mut FxHashMap<Slot, Vec<Term>>, effect: &Effect) {
    if let Some(slot) = effect.target() {
        sources.entry(slot).or_default().extend(effect.terms());
    }
}

impl<'a> DataFlow<'a> {
    pub fn new(g: &'a Graph, model: &Dynamics) -> Self {
        let mut flow = Self {
            g,
            within_row: FxHashMap::default(),
            from_last_row: FxHashMap::default(),
            written_by_tree: FxHashSet::default(),
            decisions: Vec::new(),
            calls_host: false,
        };
        for (_, effect) in model.settle.iter().chain(&model.before_ticks) {
            add_effect(&mut flow.within_row, effect);
        }
        for reset in &model.resets {
            let sources = [reset.condition, reset.to, reset.is_live];
            flow.within_row.entry(reset.state).or_default().extend(sources);
        }
        for (_, effect) in &model.step_end {
            add_effect(&mut flow.from_last_row, effect);
        }
        for &(to, from) in model.before_stages.iter().chain(&model.after_stages) {
            flow.from_last_row.entry(to).or_default().push(g.load(from));
        }
        for state in &model.states {
            flow.from_last_row.entry(state.slot).or_default().extend(state.terms());
        }
        flow.add_tree(model);
        flow
    }

    fn add_tree(&mut self, model: &Dynamics) {
        for statement in model.procedures.iter().flatten() {
            if statement.effects().is_empty() {
                self.decisions.extend(statement.terms());
            }
            for effect in statement.effects() {
                add_effect(&mut self.within_row, effect);
                self.written_by_tree.extend(effect.target());
            }
        }
        for (is_due, latest_tick) in model.ticks.iter().filter_map(|tick| tick.due) {
            self.decisions.push(is_due);
            self.written_by_tree.insert(latest_tick);
        }
        for exit in &model.exits {
            if let Outgoing::Call { .. } = exit.what {
                self.calls_host = true;
                self.decisions.extend(exit.values.iter().map(|&slot| self.g.load(slot)));
            }
        }
    }

    /// Walks from the roots, and stops at what is `known`.
    fn reach(
        &self,
        roots: impl IntoIterator<Item = (Term, bool)>,
        crosses_rows: bool,
        known: &Reached,
    ) -> Reached {
        let g = self.g;
        let mut waiting = Vec::from_iter(roots);
        let mut reached = Reached { has_tree: known.has_tree, ..Reached::default() };
        while let Some(entry @ (term, is_first)) = waiting.pop() {
            if known.terms.contains(&entry) || !reached.terms.insert(entry) {
                continue;
            }
            for part in g.operands(term).into_iter().chain(g.source(term)) {
                waiting.push((part, is_first));
            }
            let Some(slot) = g.op(term).loaded() else { continue };
            if crosses_rows {
                for first in g.initial(slot).into_iter().chain(g.first_cells(slot)) {
                    waiting.push((first, true));
                }
            }
            // A first value is a formula of other first values, and reads no slot but the host's.
            let reads_slot = !is_first || g.info(slot).is_given;
            if !reads_slot || known.slots.contains(&slot) || !reached.slots.insert(slot) {
                continue;
            }
            let mut follow = |sources: &[Term]| {
                waiting.extend(sources.iter().map(|&source| (source, false)));
            };
            if let Some(sources) = self.within_row.get(&slot) {
                follow(sources);
            }
            if crosses_rows && let Some(sources) = self.from_last_row.get(&slot) {
                follow(sources);
            }
            if self.written_by_tree.contains(&slot) && !reached.has_tree {
                reached.has_tree = true;
                follow(&self.decisions);
            }
        }
        reached
    }

    /// The slots that the host writes, and that reach a term on the same row.
    pub fn given_within_row(&self, term: Term) -> Vec<Slot> {
        let reached = self.reach([(term, false)], false, &Reached::default());
        reached.slots.into_iter().filter(|&slot| self.g.info(slot).is_given).collect()
    }

    /// The system's own pruning then finds the rest.
    pub fn drop_unneeded(&self, model: &mut Dynamics) {
        let g = self.g;
        let mut roots: Vec<_> = model.shown.iter().map(|shown| shown.term).collect();
        // A call of the host counts as an output.
        if self.calls_host {
            roots.extend(&self.decisions);
        }
        let known = Reached { has_tree: self.calls_host, ..Reached::default() };
        let needed = self.reach(roots.into_iter().map(|root| (root, false)), true, &known);

        let mut states: FxHashSet<_> = model.states.iter().map(|state| state.slot).collect();
        states.extend(model.after_stages.iter().map(|&(to, _)| to));
        // A check stays unless it would bring back a part that has gone.
        let stays = |effect: &Effect, is_first: bool, is_in_tree: bool| {
            let Effect::Check { .. } = effect else { return true };
            let more = self.reach(effect.terms().map(|term| (term, is_first)), true, &needed);
            let needs_tree = more.has_tree != needed.has_tree;
            let needs_state = more.slots.iter().any(|slot| states.contains(slot));
            let needs_port = !is_in_tree && more.slots.iter().any(|&slot| g.info(slot).is_given);
            let needs_fmu = more.terms.iter().any(|&(term, _)| matches!(g.op(term), Op::Fmu(_)));
            !(needs_tree || needs_state || needs_port || needs_fmu)
        };
        model.first_checks.retain(|(_, effect)| stays(effect, true, false));
        for list in [&mut model.settle, &mut model.before_ticks, &mut model.step_end] {
            list.retain(|(_, effect)| stays(effect, false, false));
        }
        model.states.retain(|state| needed.slots.contains(&state.slot));
        model.resets.retain(|reset| needed.slots.contains(&reset.state));
        if !needed.has_tree {
            model.ticks.clear();
            for procedure in &mut model.procedures {
                procedure.clear();
            }
        }
        for statement in model.procedures.iter_mut().flatten() {
            if let Statement::Do(effects) = statement {
                effects.retain(|effect| stays(effect, false, true));
            }
        }
    }
}

/// C has nowhere to print, so the values of lines and warnings need not be computed.
pub fn drop_notes(model: &mut Dynamics) {
    for exit in &mut model.exits {
        if let Outgoing::Note(_) = exit.what {
            exit.values.clear();
        }
    }
}
