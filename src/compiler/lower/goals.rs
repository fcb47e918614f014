//! Spawned goals: trees of their own, which tick after their owner's, oldest first.
//!
//! A `spawn` has one compiled copy of its goal for each unit of its capacity. A copy that is at
//! work holds its birth number, and starting it anew puts all its slots back.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{Context, Lowerer};
use crate::ir::{Effect, Label, ProcedureId, Slot, Statement, Storage, Term};
use crate::language::design::{Form, Purpose, UnitId};
use crate::language::nodes::{
    Diagram, EmitCode, EvaluateConstants, Exits, Gate, NodeId, Tree, Value,
};

pub struct Goal {
    /// 0 while it is idle.
    pub born: Slot,
    pub root: NodeId,
    tick: ProcedureId,
    slots: Range<u32>,
}

impl Lowerer<'_> {
    /// The arguments of a goal that it never assigns to.
    fn read_only_arguments(&self, goal: NodeId) -> Vec<UnitId> {
        let design = self.design;
        let instance =
            std::iter::successors(Some(goal), |&node| design.wrapped(node)).find_map(|node| {
                match design.node(node).form {
                    Form::Instance(scope, _) => {
                        design.scope(scope).used.as_ref().filter(|used| used.is_goal)
                    }
                    _ => None,
                }
            });
        let written: FxHashSet<_> = design
            .subtree(goal)
            .flat_map(|node| design.targets(node))
            .flat_map(|target| design.written_units(target))
            .collect();
        let units = instance.into_iter().flat_map(|used| &used.units).copied();
        units
            .filter(|&unit| {
                design.unit(unit).purpose == Purpose::Argument && !written.contains(&unit)
            })
            .collect()
    }

    /// Lowers a copy's tick. Returns the slots of its state.
    pub(super) fn add_goal(&mut self, goal: NodeId, born: Slot) -> Range<u32> {
        let g = self.g;
        let first = self.g.slots().len() as u32;
        let tick = self.code.begin_procedure();
        let finished = self.code.label();
        let end = self.code.label();
        let context =
            Context { since: None, restarts: false, item: None, birth: Some(born), ..self.at };
        self.within(context, |this| {
            this.tick(
                goal,
                Exits { success: finished, failure: finished, running: end, value: None },
            )
        });
        for statement in [
            Statement::Label(finished),
            Statement::store(born, g.constant(0.0)),
            Statement::Label(end),
        ] {
            self.code.emit(statement);
        }
        self.code.end_procedure();
        let slots = first..g.slots().len() as u32;
        self.owner_mut().goals.push(Goal { born, root: goal, tick, slots: slots.clone() });
        slots
    }

    pub(super) fn spawnable(&mut self, goal: NodeId) -> (Term, ProcedureId) {
        let g = self.g;
        let level = self.at.level;
        let births = self.owner().births;
        let born = g.slot(level);
        let start = self.code.begin_procedure();
        let older = self.owner().goals.len();
        self.code.emit(Statement::Do(
            [born, births].map(|slot| Effect::Store(slot, g.add(births, 1.0))).into(),
        ));
        for unit in self.read_only_arguments(goal) {
            let Some(node) = self.design.unit(unit).node else { continue };
            let now = self.value(node, Gate::Open);
            let slots: Vec<_> = now.terms.iter().map(|&term| (g.slot(level), term)).collect();
            // A constant stays one, since it may set a length or a period.
            let kept = slots.iter().map(|&(slot, term)| {
                if self.constants.is_constant(term) { term } else { g.load(slot) }
            });
            let kept = Value::typed(now.ty, kept.collect::<Vec<_>>());
            self.code.emit(Statement::Do(
                slots.into_iter().map(|(slot, term)| Effect::Store(slot, term)).collect(),
            ));
            self.settle_early(unit, kept);
        }
        let slots = self.add_goal(goal, born);
        // What the goal has spawned in turn outlives it, and counts go on.
        let goals = &self.owner().goals;
        let inner = goals[older..goals.len() - 1]
            .iter()
            .flat_map(|goal| goal.born.0..goal.slots.end)
            .map(Slot);
        let spared: FxHashSet<_> = inner
            .chain(self.slots.watch_slots())
            .chain(self.states.renewed.iter().copied())
            .collect();
        for slot in slots
            .map(Slot)
            .filter(|slot| !spared.contains(slot) && !self.slots.proxies().contains_key(slot))
            .collect::<Vec<_>>()
        {
            let info = g.info(slot);
            if info.storage == Storage::Changing && info.len == 1 && info.level == level {
                self.code.emit(Statement::store(slot, info.initial.unwrap_or(g.constant(0.0))));
            } else if let Some(cells) = info.first_cells
                && info.level == level
            {
                self.code.emit(Statement::Do(Effect::fill(g, slot, &cells)));
            }
        }
        self.code.end_procedure();
        (g.load(born), start)
    }

    /// The code that ticks an owner's goals, up to those that were born when `newest` was noted.
    pub(super) fn tick_goals(&mut self, newest: Slot, end: Label) -> Vec<Statement> {
        let g = self.g;
        let goals = std::mem::take(&mut self.owner_mut().goals);
        if goals.is_empty() {
            return Vec::new();
        }
        let latest = g.local(self.at.level);
        let next = g.local(self.at.level);
        let top = self.code.label();
        let mut oldest = g.add(newest, 1.0);
        let mut chosen = g.constant(goals.len() as f64);
        for (index, goal) in goals.iter().enumerate() {
            let is_next = g.and(g.lt(latest, goal.born), g.lt(goal.born, oldest));
            oldest = g.select(is_next, goal.born, oldest);
            chosen = g.select(is_next, index as f64, chosen);
        }
        let labels: Vec<_> = goals.iter().map(|_| self.code.label()).collect();
        let head = [
            Statement::store(latest, g.constant(0.0)),
            Statement::Label(top),
            Statement::Do(vec![Effect::Store(latest, oldest), Effect::Store(next, chosen)]),
            Statement::Dispatch {
                index: g.load(next),
                targets: labels.iter().copied().chain([end]).collect(),
            },
        ];
        let each = goals.iter().zip(labels).flat_map(|(goal, label)| {
            [Statement::Label(label), Statement::Call(goal.tick), Statement::Jump(top)]
        });
        head.into_iter().chain(each).collect()
    }
}
