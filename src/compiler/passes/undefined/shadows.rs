//! Carries taints from row to row, for the checks.
//!
//! A slot that lies between a doubtful comparison and a check gets a *shadow*, which is written whenever
//! the slot is. A tainted branch of a tree also taints what it has left unwritten.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::joins::{Join, joins};
use super::ranges::Ranges;
use super::taint::{Moment, TaintUse, Taints, either};
use super::{Additions, procedures_from, ticked_procedures};
use crate::compiler::model::Dynamics;
use crate::compiler::passes::flow;
use crate::ir::walk::{Rewriter, Step};
use crate::ir::{
    Effect, Fold, Graph, Level, Op, Outgoing, ProcedureId, Slot, SlotInfo, Statement, Term,
    elements,
};

/// The decisions of one procedure.
struct Decisions {
    procedure: ProcedureId,
    level: Level,
    /// For each branch, by its position, a wire from its condition.
    marks: IndexMap<usize, Term>,
    joins: Vec<Join>,
}

/// All the ways in which a value reaches a slot.
struct Flows<'a> {
    g: &'a Graph,
    model: &'a Dynamics,
    /// A slot that stands for all letters of each `send`. Only its shadow is ever written.
    posted: FxHashMap<usize, Slot>,
    /// What a slot takes in between two rows, other than by a store: a rate, a jump or a letter.
    intakes: IndexMap<Slot, Vec<Term>>,
    decisions: Vec<Decisions>,
}

impl<'a> Flows<'a> {
    fn new(g: &'a Graph, model: &'a Dynamics) -> Self {
        let mut this = Self {
            g,
            model,
            posted: FxHashMap::default(),
            intakes: IndexMap::new(),
            decisions: Vec::new(),
        };
        for state in &model.continuous.states {
            this.intakes.entry(state.slot).or_default().extend(state.terms());
        }
        for reset in &model.continuous.resets {
            this.intakes.entry(reset.state).or_default().push(super::jump_of(g, reset));
        }
        for exit in &model.trees.exits {
            if let Outgoing::Letter(number) = exit.what {
                this.posted.insert(number, g.slot(exit.level));
            }
        }
        for (number, delivery) in model.trees.deliveries.iter().enumerate() {
            let Some(&posted) = this.posted.get(&number) else { continue };
            let mut any = g.load(posted);
            if let Some(senders) = g.level(posted) {
                any = elements::fold(g, g.make(Op::Column(senders), &[any]), Fold::Max);
            }
            for slot in this.written(&Statement::Call(delivery.body)) {
                let intakes = this.intakes.entry(slot).or_default();
                if !g.info(slot).is_scratch {
                    intakes.push(any);
                }
            }
        }
        for (procedure, level) in ticked_procedures(model) {
            let statements = &model.trees.procedures[procedure.0 as usize];
            let mut marks = IndexMap::new();
            for (at, statement) in statements.iter().enumerate() {
                if statement.is_jump()
                    && let Some(condition) = statement.terms().next()
                {
                    let wire = g.wire();
                    g.connect(wire, condition);
                    marks.insert(at, wire);
                }
            }
            let joins = joins(g, statements, &marks, |statement| this.written(statement));
            this.decisions.push(Decisions { procedure, level, marks, joins });
        }
        this
    }

    /// The slot that a kernel leaves its values in, and the terms that it is handed.
    fn handed_over(&self, statement: &Statement) -> Option<(Slot, Vec<Term>)> {
        let Statement::Kernel(number) = *statement else { return None };
        let exit = &self.model.trees.exits[number];
        let mut values: Vec<_> = exit.values.iter().map(|&slot| self.g.load(slot)).collect();
        match exit.what {
            Outgoing::Note(_) => None,
            Outgoing::Call { result, .. } => Some((result, values)),
            Outgoing::Letter(number) => {
                values.push(self.g.load(self.posted[&number]));
                Some((self.posted[&number], values))
            }
        }
    }

    /// The single slots that a statement may write. Which cells of an array count, such slots tell.
    fn written(&self, statement: &Statement) -> Vec<Slot> {
        let called = match *statement {
            Statement::Call(callee) => procedures_from(self.model, callee),
            _ => IndexSet::new(),
        };
        let called =
            called.iter().flat_map(|callee| &self.model.trees.procedures[callee.0 as usize]);
        let mut slots = IndexSet::new();
        for statement in called.chain([statement]) {
            let stores =
                statement.effects().iter().filter(|effect| matches!(effect, Effect::Store(..)));
            slots.extend(stores.filter_map(Effect::target));
            slots.extend(self.handed_over(statement).map(|(slot, _)| slot));
        }
        slots.into_iter().collect()
    }

    /// Marks the terms that lie between a doubtful comparison and one of the roots.
    fn on_paths(&self, roots: &[Term], doubtful: &FxHashSet<Term>) -> Vec<bool> {
        let g = self.g;
        let mut stored = flow::stored_terms(g, self.model);
        let kernels = self
            .model
            .trees
            .procedures
            .iter()
            .flatten()
            .filter_map(|statement| self.handed_over(statement));
        let joins = self.decisions.iter().flat_map(|decisions| &decisions.joins);
        let decided = joins.flat_map(|join| &join.decided).map(|(&slot, &mark)| (slot, vec![mark]));
        for (slot, terms) in kernels.chain(decided).chain(self.intakes.clone()) {
            stored.entry(slot).or_default().extend(terms);
        }
        let inputs = |term: Term| {
            let mut inputs: Vec<_> = g.operands(term).into_iter().chain(g.source(term)).collect();
            if let Some(slot) = g.op(term).loaded() {
                inputs.extend(
                    stored.get(&slot).into_iter().flatten().copied().chain(g.initial(slot)),
                );
            }
            inputs
        };
        flow::on_paths(g, roots.iter().copied(), inputs, |term| doubtful.contains(&term))
    }
}

/// Writes the code that keeps the shadows.
struct ShadowWriter<'a, 'g> {
    g: &'g Graph,
    shadows: &'a FxHashMap<Slot, Slot>,
    taints: Taints<'a, 'g>,
    added: &'a mut Additions,
}

impl ShadowWriter<'_, '_> {
    /// What an effect does to the shadow of its target. `also` flows into that too.
    fn mirrored(&mut self, moment: Moment, effect: &Effect, also: &[Term]) -> Option<Effect> {
        let shadow = *self.shadows.get(&effect.target()?)?;
        let value = self.taints.of_any(moment, effect.terms().chain(also.iter().copied()));
        Some(match *effect {
            Effect::StoreAt { index, .. } => Effect::StoreAt { array: shadow, index, value },
            _ => Effect::Store(shadow, value),
        })
    }

    fn write_rows(&mut self, flows: &Flows) {
        let g = self.g;
        let model = flows.model;
        // An intake goes the way of the slot's next value, if the row works one out.
        let pending: FxHashMap<_, _> = model.effects.after_stages.iter().copied().collect();
        let settled: FxHashSet<_> =
            model.effects.settle.iter().filter_map(|(_, effect)| effect.target()).collect();
        let mut with_next = FxHashMap::default();
        for (slot, terms) in &flows.intakes {
            let Some(&shadow) = self.shadows.get(slot) else { continue };
            if let Some(&next) = pending.get(slot).filter(|next| settled.contains(next)) {
                with_next.insert(next, &terms[..]);
                continue;
            }
            let next = g.slot(g.level(*slot));
            let taint = self.taints.of_any(Moment::Settle, terms.iter().copied());
            self.added
                .settle
                .push((g.level(next), Effect::Store(next, either(g, g.load(shadow), taint))));
            self.added.after_stages.push((shadow, next));
        }
        for (level, effect) in &model.effects.settle {
            let also = effect.target().and_then(|slot| with_next.get(&slot).copied());
            let mirrored = self.mirrored(Moment::Settle, effect, also.unwrap_or_default());
            self.added.settle.extend(mirrored.map(|effect| (*level, effect)));
        }
        for (level, effect) in &model.effects.before_ticks {
            let mirrored = self.mirrored(Moment::Tick, effect, &[]);
            self.added.before_ticks.extend(mirrored.map(|effect| (*level, effect)));
        }
        let copy =
            |(to, from): &(Slot, Slot)| Some((*self.shadows.get(to)?, *self.shadows.get(from)?));
        self.added.before_stages.extend(model.effects.before_stages.iter().filter_map(copy));
        self.added.after_stages.extend(model.effects.after_stages.iter().filter_map(copy));
    }

    fn write_tick(&mut self, flows: &Flows, decisions: &Decisions, is_on_path: &[bool]) {
        let g = self.g;
        let procedure = decisions.procedure;
        // Each branch keeps its taint until its join.
        let mut kept = FxHashMap::default();
        let mut marks = Rewriter::default();
        for (&at, &wire) in &decisions.marks {
            marks.set(wire, g.constant(0.0));
            if is_on_path[wire.0 as usize] {
                let slot = g.slot(decisions.level);
                let taint = either(g, g.load(slot), self.taints.of(Moment::Tick, wire));
                self.added.add_at(procedure, at, Effect::Store(slot, taint));
                marks.set(wire, g.load(slot));
                kept.insert(at, slot);
            }
        }
        for join in &decisions.joins {
            for (slot, &mark) in &join.decided {
                let mark = marks.apply(g, mark, |_| Step::Rebuild);
                if let Some(&shadow) = self.shadows.get(slot)
                    && g.literal(mark).is_none()
                {
                    self.added.add_at(
                        procedure,
                        join.at,
                        Effect::Store(shadow, g.or(mark, shadow)),
                    );
                }
            }
            for &slot in join.branches.iter().filter_map(|branch| kept.get(branch)) {
                self.added.add_at(procedure, join.at, Effect::Store(slot, g.constant(0.0)));
            }
        }
        for (at, statement) in flows.model.trees.procedures[procedure.0 as usize].iter().enumerate()
        {
            let mut mirrored: Vec<_> = statement
                .effects()
                .iter()
                .filter_map(|effect| self.mirrored(Moment::Tick, effect, &[]))
                .collect();
            if let Some((slot, terms)) = flows.handed_over(statement) {
                mirrored.extend(self.mirrored(
                    Moment::Tick,
                    &Effect::Store(slot, g.constant(0.0)),
                    &terms,
                ));
            }
            for effect in mirrored {
                self.added.add_at(procedure, at, effect);
            }
        }
    }
}

/// The taint of each root as the row settles. `added` gets the code that this takes.
pub fn taints_of<'g>(
    g: &'g Graph,
    model: &Dynamics,
    ranges: &mut Ranges<'g>,
    doubtful: &FxHashSet<Term>,
    roots: &[Term],
    added: &mut Additions,
) -> Vec<Term> {
    let flows = Flows::new(g, model);
    let is_on_path = flows.on_paths(roots, doubtful);
    let on_paths = (0..).map(Term).zip(&is_on_path).filter(|&(_, &is_on_path)| is_on_path);
    let mut slots: IndexSet<_> = on_paths.filter_map(|(term, _)| g.op(term).loaded()).collect();
    slots.retain(|&slot| g.info(slot).storage != crate::ir::Storage::Constant);
    // A copy must be able to clear a shadow.
    for (to, from) in model.effects.before_stages.iter().chain(&model.effects.after_stages) {
        if slots.contains(to) {
            slots.insert(*from);
        }
    }
    let new_shadow = |&slot: &Slot| {
        let info = g.info(slot);
        let initial = info.initial.map(|_| g.wire());
        (slot, g.add_slot(SlotInfo { initial, first_cells: None, is_given: false, ..info }))
    };
    let shadows: FxHashMap<_, _> = slots.iter().map(new_shadow).collect();

    let taints = Taints::new(g, ranges, TaintUse::Judge(&shadows));
    let mut writer = ShadowWriter { g, shadows: &shadows, taints, added };
    for slot in slots {
        if let Some((wire, first)) = g.initial(shadows[&slot]).zip(g.initial(slot)) {
            g.connect(wire, writer.taints.of(Moment::Tick, first));
        }
    }
    writer.write_rows(&flows);
    for decisions in &flows.decisions {
        writer.write_tick(&flows, decisions, &is_on_path);
    }
    roots.iter().map(|&root| writer.taints.of(Moment::Settle, root)).collect()
}
