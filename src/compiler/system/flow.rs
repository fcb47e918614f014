//! What each slot takes its value from, and walks against that flow.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::compiler::model::Dynamics;
use crate::ir::{Effect, Graph, Outgoing, Slot, Statement, Term};

/// How far back a walk goes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Horizon {
    ThisRow,
    EarlierRows,
    /// Also into the formulas of the first values.
    Start,
}

/// A term that a walk comes to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Use {
    pub term: Term,
    /// Only its value before the run counts, so it reads nothing that the run stores.
    pub is_first: bool,
}

impl Use {
    pub fn in_run(term: Term) -> Self {
        Self { term, is_first: false }
    }
}

/// What a walk has come to.
#[derive(Default)]
pub(super) struct Reached {
    pub uses: FxHashSet<Use>,
    pub slots: FxHashSet<Slot>,
    pub has_tree: bool,
}

#[derive(Default)]
struct Sources(FxHashMap<Slot, Vec<Term>>);

impl Sources {
    fn add(&mut self, slot: Slot, terms: impl IntoIterator<Item = Term>) {
        self.0.entry(slot).or_default().extend(terms);
    }

    fn add_store(&mut self, effect: &Effect) {
        if let Some(slot) = effect.target() {
            self.add(slot, effect.terms());
        }
    }

    fn of(&self, slot: Slot) -> &[Term] {
        self.0.get(&slot).map(Vec::as_slice).unwrap_or_default()
    }
}

pub struct DataFlow<'a> {
    g: &'a Graph,
    within_row: Sources,
    from_last_row: Sources,
    written_by_tree: FxHashSet<Slot>,
    /// Any of a tree's conditions may decide what it writes. This holds them, and what it hands the host.
    pub(super) decisions: Vec<Term>,
    pub(super) calls_host: bool,
}

impl<'a> DataFlow<'a> {
    pub fn new(g: &'a Graph, model: &Dynamics) -> Self {
        let mut flow = Self {
            g,
            within_row: Sources::default(),
            from_last_row: Sources::default(),
            written_by_tree: FxHashSet::default(),
            decisions: Vec::new(),
            calls_host: false,
        };
        for (_, effect) in model.effects.settle.iter().chain(&model.effects.before_ticks) {
            flow.within_row.add_store(effect);
        }
        for reset in &model.continuous.resets {
            flow.within_row.add(reset.state, [reset.condition, reset.to, reset.is_live]);
        }
        for (_, effect) in &model.effects.step_end {
            flow.from_last_row.add_store(effect);
        }
        for &(to, from) in model.effects.before_stages.iter().chain(&model.effects.after_stages) {
            flow.from_last_row.add(to, [g.load(from)]);
        }
        for state in &model.continuous.states {
            flow.from_last_row.add(state.slot, state.terms());
        }
        flow.add_trees(model);
        flow
    }

    fn add_trees(&mut self, model: &Dynamics) {
        for statement in model.trees.procedures.iter().flatten() {
            let Statement::Do(effects) = statement else {
                self.decisions.extend(statement.terms());
                continue;
            };
            for effect in effects {
                self.within_row.add_store(effect);
                self.written_by_tree.extend(effect.target());
            }
        }
        for (is_due, last_tick) in model.trees.ticks.iter().filter_map(|tick| tick.due) {
            self.decisions.push(is_due);
            self.written_by_tree.insert(last_tick);
        }
        for call in
            model.trees.exits.iter().filter(|exit| matches!(exit.what, Outgoing::Call { .. }))
        {
            self.decisions.extend(call.values.iter().map(|&slot| self.g.load(slot)));
            self.calls_host = true;
        }
    }

    /// Walks from the roots, and stops at what is `known`.
    pub(super) fn reach(
        &self,
        roots: impl IntoIterator<Item = Use>,
        horizon: Horizon,
        known: &Reached,
    ) -> Reached {
        let g = self.g;
        let mut waiting = Vec::from_iter(roots);
        let mut reached = Reached { has_tree: known.has_tree, ..Reached::default() };
        while let Some(current) = waiting.pop() {
            if known.uses.contains(&current) || !reached.uses.insert(current) {
                continue;
            }
            let Use { term, is_first } = current;
            let parts = g.operands(term).into_iter().chain(g.source(term));
            waiting.extend(parts.map(|term| Use { term, is_first }));

            let Some(slot) = g.op(term).loaded() else { continue };
            if horizon == Horizon::Start {
                let first_values = g.initial(slot).into_iter().chain(g.first_cells(slot));
                waiting.extend(first_values.map(|term| Use { term, is_first: true }));
            }
            let is_read = !is_first || g.info(slot).is_given;
            if !is_read || known.slots.contains(&slot) || !reached.slots.insert(slot) {
                continue;
            }
            waiting.extend(self.within_row.of(slot).iter().copied().map(Use::in_run));
            if horizon >= Horizon::EarlierRows {
                waiting.extend(self.from_last_row.of(slot).iter().copied().map(Use::in_run));
            }
            if !reached.has_tree && self.written_by_tree.contains(&slot) {
                reached.has_tree = true;
                waiting.extend(self.decisions.iter().copied().map(Use::in_run));
            }
        }
        reached
    }

    /// The slots that the host writes, and that reach a term on the same row.
    #[cfg(feature = "cli")]
    pub fn given_within_row(&self, term: Term) -> Vec<Slot> {
        let reached = self.reach([Use::in_run(term)], Horizon::ThisRow, &Reached::default());
        reached.slots.into_iter().filter(|&slot| self.g.info(slot).is_given).collect()
    }
}
