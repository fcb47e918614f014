//! Lowers trees to procedures, in which a tick jumps to a label for success, failure or running.
//!
//! A kind writes only its own logic. The running flag, the halt and the last value are added here.

mod services;

use super::leaving::Leaving;
use super::parts::node_slots::LastValue;
use super::parts::states::{Presence, Region};
use crate::language::design::{Form, Socket};
use crate::language::nodes::{
    Arguments, Behavior, Diagnose, Diagram, EmitCode, Exits, FaultMessage, Gate, NodeId, Queue,
    Role, Tree, Type, Value,
};

use super::{Context, Lowerer, Owner};
use crate::compiler::model::{Outcome, Replaceable, Tick};
use crate::ir::{Effect, Label, Slot, Statement, Storage};

impl Lowerer<'_> {
    pub(super) fn tree(&mut self, root: NodeId) {
        let body = self.code.begin_procedure();
        self.code.set_body(self.at.level, body);
        if self.ticks_in_steps(root) {
            let end = self.code.label();
            self.tick(root, Exits { success: end, failure: end, running: end, value: None });
            self.code.emit(Statement::Label(end));
        } else {
            self.subdiagram(root, Gate::Open);
        }
        self.code.end_procedure();
    }

    pub(super) fn subdiagram(&mut self, root: NodeId, gate: Gate) -> Value {
        let g = self.g;
        let level = self.at.level;
        let region = Some(
            self.regions.add(Region::of_subdiagram(g.constant(1.0), self.owner().presence.period)),
        );
        let end = self.code.begin_subdiagram(root);
        let mut value =
            self.within(Context { region, ..self.at }, |this| this.argument_value(root, gate));
        let mut effects = self.code.end_subdiagram();
        // Named nodes are about to change, and the value may have read them.
        if !matches!(self.at.mode, super::Mode::Pair(_))
            && effects.iter().any(|effect| effect.target().is_some())
        {
            value = value.map(|term| {
                if g.literal(term).is_some() || Queue::array_in(g, term).is_some() {
                    return term;
                }
                let copy = g.local(level);
                effects.push(Effect::Store(copy, term));
                g.load(copy)
            });
        }
        self.code.emit(Statement::Label(end));
        self.code.emit(Statement::Do(effects));
        value
    }

    /// Whether a node is ticked as a behavior is. A sequence or selector of data nodes is, if a child
    /// may see through a signal or a count what an earlier one has just returned.
    fn ticks_in_steps(&self, node: NodeId) -> bool {
        let design = self.design;
        let block = self.design.bare(node);
        let looks = |node: NodeId| match design.node(node).form {
            Form::Read(unit) => self.units[unit].looks_at_tree,
            ref form => matches!(form, Form::Status(..)),
        };
        let has_name =
            || design.subtree(block).any(|node| matches!(design.node(node).form, Form::Named(..)));
        let is_ordered = design
            .kind(block)
            .is_some_and(|kind| kind.params.iter().any(|param| param.role == Role::Children));
        let is_plain = || {
            let has_state = |node| design.kind(node).is_some_and(|kind| kind.has_state);
            !design.subtree(block).any(has_state)
        };
        design.node(node).is_behavior
            || (is_ordered && design.branches_on_conditions && is_plain())
            || (is_ordered && has_name() && design.subtree_in_full(block).any(looks))
    }

    /// The slot that is 1 while the node is running. A node that only wraps another shares its.
    fn flag(&mut self, node: NodeId) -> Option<Slot> {
        let owner = std::iter::successors(Some(node), |&node| self.design.wrapped(node)).last()?;
        let g = self.g;
        let level = self.design.scope(self.design.node(node).scope).level;
        self.design.node(node).can_run.then(|| self.slots.flag(g, owner, level))
    }

    fn tick_data(&mut self, node: NodeId, exits: Exits) {
        let g = self.g;
        let context = Context { since: None, ..self.at };
        let value =
            self.within(context, |this| this.subdiagram(node, Gate::Ticked(g.constant(1.0))));
        let value = value.terms[0];
        self.checker().require(
            g.not_finite(value),
            value,
            FaultMessage::NotFinite("the value handed to a control node".into()),
        );
        let success = exits.value.map_or(exits.success, |_| self.code.label());
        self.code.emit(Statement::Branch { condition: value, yes: success, no: exits.failure });
        if let Some(slot) = exits.value {
            self.exit(success, vec![Effect::Store(slot, value)], exits.success);
        }
    }

    fn exit(&mut self, from: Label, effects: Vec<Effect>, to: Label) {
        for statement in [Statement::Label(from), Statement::Do(effects), Statement::Jump(to)] {
            self.code.emit(statement);
        }
    }

    /// Notes when the node starts, for `elapsed`.
    fn start_clock(&mut self, node: NodeId) -> Slot {
        let Some(flag) = self.flag(node) else { return self.dynamics.row };
        let since = self.g.called("start row", self.g.slot(self.at.level));
        self.code.emit(Statement::store(since, self.g.select(flag, since, self.dynamics.row)));
        since
    }

    fn tick_form(&mut self, node: NodeId, exits: Exits) {
        let g = self.g;
        let design = self.design;
        match &design.node(node).form {
            Form::Named(_, inner) => self.tick(*inner, exits),
            Form::Restart(inner) => {
                self.within(Context { restarts: true, ..self.at }, |this| this.tick(*inner, exits))
            }
            Form::Instance(scope, inner) => {
                let stamp = g.slot_from(self.at.level, Storage::Changing, -1.0);
                let since = self.start_clock(node);
                self.code.emit(Statement::store(stamp, self.time().row));
                let live = g.and(
                    self.owner().presence.active,
                    g.eq(stamp, self.owner().presence.last_tick),
                );
                let counts = g.eq(stamp, self.dynamics.row);
                let region = Some(self.regions.add(Region::of_signals(
                    counts,
                    live,
                    self.owner().presence.period,
                )));
                self.instance_units(
                    *scope,
                    Context { region, counts, since: Some(since), is_lazy: true, ..self.at },
                );
                self.tick(*inner, exits);
            }
            Form::Use(kind, arguments) => {
                let Some(lower) = kind.tick else { return };
                let mark = self.problems.mark();
                let context = Context { since: Some(self.start_clock(node)), ..self.at };
                self.open.behaviors.push(node);
                let outcome = self.within(context, |model| {
                    let given = Arguments { design, node, kind, arguments };
                    let time = model.time();
                    lower(&mut Behavior { model, g, given, ty: Type::FLOAT, time }, exits)
                });
                self.open.behaviors.pop();
                if let Err(error) = outcome {
                    self.problems.fail_unless_explained(mark, node, error);
                }
            }
            _ => {}
        }
    }

    /// Ticks a behavior, and keeps its running flag and, if it has a name, its last value.
    fn tick_behavior(&mut self, node: NodeId, exits: Exits) {
        let g = self.g;
        let level = self.at.level;
        let is_wrapper = self.design.wrapped(node).is_some();
        // A wrapper shares the flag of its child, which sets it.
        let flag = self.flag(node).filter(|_| !is_wrapper);
        let mut last_value = None;
        if let Form::Named(unit, _) = self.design.node(node).form {
            let slot = g.slot(level);
            self.define(unit, Value::float(g.load(slot)));
            self.slots
                .last_values
                .insert(slot, LastValue { unit, subdiagram: None, terms: Vec::new() });
            last_value = Some(slot);
        }
        let result = exits.value.unwrap_or_else(|| {
            let slot = g.local(level);
            self.states.observers.insert(slot);
            slot
        });
        let inner = Exits {
            success: self.code.label(),
            failure: self.code.label(),
            running: self.code.label(),
            value: Some(result),
        };
        self.tick_form(node, inner);
        let ways = [
            (Outcome::Success, inner.success, exits.success),
            (Outcome::Failure, inner.failure, exits.failure),
            (Outcome::Running, inner.running, exits.running),
        ];
        for (outcome, from, to) in ways {
            self.code.emit(Statement::Label(from));
            let mut happened = g.constant(1.0);
            if outcome == Outcome::Success && self.design.is_of_library(node) {
                happened = g.not(self.skip_flag());
                self.mark_outcome(node, Outcome::Skipped, g.not(happened), None);
                self.code.emit(Statement::Do(Vec::new()));
            }
            let mut effects = Vec::new();
            if let Some(flag) = flag {
                effects
                    .push(Effect::Store(flag, g.constant(f64::from(outcome == Outcome::Running))));
            }
            if let Some(slot) = last_value {
                let value =
                    if outcome == Outcome::Success { g.load(result) } else { g.constant(0.0) };
                effects.push(Effect::Store(slot, value));
            }
            self.mark_outcome(node, outcome, happened, Some(result));
            self.code.emit(Statement::Do(effects));
            self.code.emit(Statement::Jump(to));
        }
    }

    fn write_halt(&mut self, node: NodeId) {
        let mut effects = Vec::new();
        if let Some(inner) = self.design.wrapped(node) {
            self.code.call_halt(inner);
        } else {
            for child in self.design.children(node) {
                self.halt(child);
            }
            effects.extend(self.flag(node).map(|flag| Effect::Store(flag, self.g.constant(0.0))));
        }
        self.mark_outcome(node, Outcome::Halted, self.g.constant(1.0), None);
        self.code.emit(Statement::Do(effects));
        self.code.call_halt_hooks(node);
    }

    /// Puts together an owner's tick: its tree, and then its goals.
    fn finish_tick(&mut self) {
        let g = self.g;
        let level = self.at.level;
        let start = self.code.label();
        let end = self.code.label();
        let body = self.code.body(level);
        let before = std::mem::take(self.code.before_tree(level));
        let newest = g.local(level);
        let leaving = self.leaving(start, end);
        let goals =
            self.tick_goals(newest, leaving.as_ref().map_or(end, |leaving| leaving.after_tick));
        if body.is_none() && before.is_empty() && goals.is_empty() {
            return;
        }
        let body = body.unwrap_or_else(|| self.code.new_procedure());
        let eviction = self.eviction(end);
        let Owner { presence: Presence { active, period, last_tick, .. }, births, .. } =
            *self.owner();
        let gate = vec![Statement::Branch { condition: active, yes: start, no: end }];
        let (gate, halts, interrupts) = match leaving {
            Some(Leaving { gate, halts, interrupts, .. }) => (gate, halts, interrupts),
            None => (gate, Vec::new(), None),
        };
        let head = [
            Statement::Label(start),
            Statement::Do(before),
            Statement::store(newest, g.load(births)),
        ];
        self.code.surround(
            body,
            self.clear_writers().into_iter().chain(eviction).chain(gate).chain(head),
            goals.into_iter().chain(halts).chain([Statement::Label(end)]),
        );
        let due =
            (period > 1.0).then(|| (g.le(period, g.sub(self.dynamics.row, last_tick)), last_tick));
        self.dynamics.trees.ticks.push(Tick { level, due, interrupts, body, only_watches: false });
    }

    pub(super) fn finish_trees(&mut self) {
        for level in self.design.levels() {
            self.within(Context { region: None, ..self.top(level, NodeId(0)) }, Self::finish_tick);
        }
        let mut written = 0;
        while let Some((node, procedure)) = self.code.halt_at(written) {
            self.code.reopen(procedure);
            let level = self.design.scope(self.design.node(node).scope).level;
            self.within(Context { region: None, ..self.top(level, node) }, |this| {
                this.write_halt(node)
            });
            self.code.end_procedure();
            written += 1;
        }
        self.dynamics.trees.procedures = self.code.take_procedures();
        self.dynamics.trees.ticks.sort_by_key(|tick| tick.level.is_some());
        self.note_running_flags();
        self.dynamics.trees.loops = std::mem::take(&mut self.code.loops);
        self.dynamics.trees.flags = self.slots.flags.clone();
    }

    /// A host can ask whether any named node is running, also one whose flag nothing else has asked for.
    fn note_running_flags(&mut self) {
        for unit in self.design.units.iter().filter(|unit| unit.purpose.is_named()) {
            if let Some(node) = unit.node {
                let is_running = self.is_running(node);
                self.slots.running.insert(node, is_running);
            }
        }
    }

    /// The start of an owner's tick: if the host is about to replace a subtree, that is halted, and
    /// nothing else is done.
    fn eviction(&mut self, end: Label) -> Vec<Statement> {
        let g = self.g;
        let all = self.design.sockets();
        if all.is_empty() {
            return Vec::new();
        }
        let evicted = *self.dynamics.trees.evicted.get_or_insert_with(|| g.slot(None));
        let evict = self.code.label();
        let tick = self.code.label();
        let procedure = self.code.begin_procedure();
        for Socket { name, node, subtree } in &all {
            let number = all.iter().position(|other| other.name == *name).unwrap_or(0) as f64 + 1.0;
            if self.design.scope(self.design.node(*node).scope).level == self.at.level {
                let yes = self.code.label();
                let no = self.code.label();
                self.code.emit(Statement::Branch { condition: g.eq(evicted, number), yes, no });
                self.code.emit(Statement::Label(yes));
                for &subtree in subtree.iter() {
                    self.halt(subtree);
                }
                self.code.emit(Statement::Label(no));
                self.outputs.host.replaceable.insert(
                    name.clone(),
                    Replaceable {
                        number,
                        evicted,
                        within: self.design.sockets_around(&all, *node),
                    },
                );
            }
        }
        self.code.end_procedure();
        let head = Statement::Branch { condition: g.load(evicted), yes: evict, no: tick };
        vec![
            head,
            Statement::Label(evict),
            Statement::Call(procedure),
            Statement::Jump(end),
            Statement::Label(tick),
        ]
    }
}
