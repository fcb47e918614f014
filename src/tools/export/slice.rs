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

impl<'a> DataFlow<'a> {
    pub fn new(g: &'a Graph, model: &Dynamics) -> Self {
        let (mut within_row, mut from_last_row) =
            (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<_, Vec<_>>::default());
        let statements = || model.procedures.iter().flatten();
        let in_tree = || statements().flat_map(Statement::effects);
        let on_row =
            model.settle.iter().chain(&model.before_ticks).map(|entry| &entry.1).chain(in_tree());
        on_row.for_each(|effect| {
            effect
                .target()
                .into_iter()
                .for_each(|slot| within_row.entry(slot).or_default().extend(effect.terms()))
        });
        for reset in &model.resets {
            within_row.entry(reset.state).or_default().extend([
                reset.condition,
                reset.to,
                reset.is_live,
            ]);
        }
        for (_, effect) in &model.step_end {
            effect
                .target()
                .into_iter()
                .for_each(|slot| from_last_row.entry(slot).or_default().extend(effect.terms()));
        }
        for &(to, from) in model.before_stages.iter().chain(&model.after_stages) {
            from_last_row.entry(to).or_default().push(g.load(from));
        }
        model
            .states
            .iter()
            .for_each(|state| from_last_row.entry(state.slot).or_default().extend(state.terms()));

        let calls = || model.exits.iter().filter(|exit| matches!(exit.what, Outgoing::Call { .. }));
        let tests = statements()
            .filter(|statement| statement.effects().is_empty())
            .flat_map(Statement::terms);
        let stamps = model.ticks.iter().filter_map(|tick| Some(tick.due?.1));
        Self {
            g,
            within_row,
            from_last_row,
            written_by_tree: in_tree().filter_map(Effect::target).chain(stamps).collect(),
            decisions: tests
                .chain(model.ticks.iter().filter_map(|tick| Some(tick.due?.0)))
                .chain(calls().flat_map(|call| &call.values).map(|&slot| g.load(slot)))
                .collect(),
            calls_host: calls().next().is_some(),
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
            waiting.extend(
                g.operands(term).into_iter().chain(g.source(term)).map(|part| (part, is_first)),
            );
            let Some(slot) = g.op(term).loaded() else { continue };
            if crosses_rows {
                waiting.extend(
                    g.initial(slot)
                        .into_iter()
                        .chain(g.first_cells(slot))
                        .map(|first| (first, true)),
                );
            }
            if (is_first && !g.info(slot).is_given)
                || known.slots.contains(&slot)
                || !reached.slots.insert(slot)
            {
                continue;
            }
            let earlier = self.from_last_row.get(&slot).filter(|_| crosses_rows);
            let decides = self.written_by_tree.contains(&slot)
                && !std::mem::replace(&mut reached.has_tree, true);
            let sources = [self.within_row.get(&slot), earlier, decides.then_some(&self.decisions)];
            waiting.extend(sources.into_iter().flatten().flatten().map(|&source| (source, false)));
        }
        reached
    }

    /// The slots that the host writes, and that reach a term on the same row.
    pub fn given_within_row(&self, term: Term) -> Vec<Slot> {
        self.reach([(term, false)], false, &Reached::default())
            .slots
            .into_iter()
            .filter(|&slot| self.g.info(slot).is_given)
            .collect()
    }

    /// The system's own pruning then finds the rest.
    pub fn drop_unneeded(&self, model: &mut Dynamics) {
        let g = self.g;
        // A call of the host counts as an output.
        let roots = model
            .shown
            .iter()
            .map(|shown| shown.term)
            .chain(self.decisions.iter().copied().filter(|_| self.calls_host));
        let needed = self.reach(
            roots.map(|root| (root, false)),
            true,
            &Reached { has_tree: self.calls_host, ..Reached::default() },
        );
        let is_state: FxHashSet<_> = model
            .states
            .iter()
            .map(|state| state.slot)
            .chain(model.after_stages.iter().map(|copy| copy.0))
            .collect();
        // A check stays unless it would bring back a part that has gone.
        let stays = |effect: &Effect, is_first: bool, is_in_tree: bool| {
            let Effect::Check { .. } = effect else { return true };
            let more = self.reach(effect.terms().map(|term| (term, is_first)), true, &needed);
            more.has_tree == needed.has_tree
                && !more
                    .slots
                    .iter()
                    .any(|slot| is_state.contains(slot) || (!is_in_tree && g.info(*slot).is_given))
                && !more.terms.iter().any(|&(term, _)| matches!(g.op(term), Op::Fmu(_)))
        };
        model.first_checks.retain(|(_, effect)| stays(effect, true, false));
        for list in [&mut model.settle, &mut model.before_ticks, &mut model.step_end] {
            list.retain(|(_, effect)| stays(effect, false, false));
        }
        model.states.retain(|state| needed.slots.contains(&state.slot));
        model.resets.retain(|reset| needed.slots.contains(&reset.state));
        if !needed.has_tree {
            model.ticks.clear();
            model.procedures.iter_mut().for_each(Vec::clear);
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
    model
        .exits
        .iter_mut()
        .filter(|exit| matches!(exit.what, Outgoing::Note(_)))
        .for_each(|note| note.values.clear());
}
