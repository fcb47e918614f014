//! Lowers trees to procedures, in which a tick jumps to a label for success, failure or running.
//!
//! A kind writes only its own logic. The running flag, the halt and the last value are added here.

mod services;

use super::leaving::Leaving;
use super::parts::node_slots::LastValue;
use super::parts::states::Region;
use super::passes::{identity, proxies};
use super::{Context, Lowerer, OwnerState};
use crate::compiler::model::{Outcome, Replaceable, Tick};
use crate::ir::{Effect, Label, Slot, Statement, Storage};
use crate::language::design::Form;
use crate::language::nodes::{
    Behavior, Diagnose, EmitCode, Exits, FaultMessage, Gate, NodeId, Queue, Role, TellTime,
    TickChildren, Value,
};

impl Lowerer<'_> {
    pub(super) fn tree(&mut self, root: NodeId) {
        let body = self.begin_procedure();
        self.code.set_body(self.at.level, body);
        if self.ticks_in_steps(root) {
            let end = self.label();
            self.tick(root, Exits { success: end, failure: end, running: end, value: None });
            self.emit(Statement::Label(end));
        } else {
            self.subdiagram(root, Gate::Open);
        }
        self.end_procedure();
    }

    pub(super) fn subdiagram(&mut self, root: NodeId, gate: Gate) -> Value {
        let g = self.g;
        let level = self.at.level;
        let region = Some(
            self.states.add_region(Region::of_subdiagram(g.constant(1.0), self.owner().period)),
        );
        self.code.begin_subdiagram(root);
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
        if !effects.is_empty() {
            self.emit(Statement::Do(effects));
        }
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
        design.node(node).is_behavior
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
        let mark = self.diagnostics.mark();
        let context = Context { since: None, ..self.at };
        let value =
            self.within(context, |this| this.subdiagram(node, Gate::Ticked(g.constant(1.0))));
        let value = value.into_float().unwrap_or_else(|error| {
            if self.diagnostics.is_clean_since(mark) {
                self.error(node, error);
            }
            g.constant(0.0)
        });
        self.require(
            g.not_finite(value),
            value,
            FaultMessage::NotFinite("the value handed to a control node".into()),
        );
        let success = exits.value.map_or(exits.success, |_| self.label());
        self.emit(Statement::Branch { condition: value, yes: success, no: exits.failure });
        if let Some(slot) = exits.value {
            self.exit(success, vec![Effect::Store(slot, value)], exits.success);
        }
    }

    fn exit(&mut self, from: Label, effects: Vec<Effect>, to: Label) {
        for statement in [Statement::Label(from), Statement::Do(effects), Statement::Jump(to)] {
            self.emit(statement);
        }
    }

    /// Notes when the node starts, for `elapsed`.
    fn start_clock(&mut self, node: NodeId) -> Slot {
        let Some(flag) = self.flag(node) else { return self.out.row };
        let since = self.g.slot(self.at.level);
        self.emit(Statement::store(since, self.g.select(flag, since, self.out.row)));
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
                self.emit(Statement::store(stamp, self.row()));
                let live = g.and(self.owner().active, g.eq(stamp, self.owner().last_tick));
                let counts = g.eq(stamp, self.out.row);
                let region = Some(self.states.add_region(Region::of_signals(
                    counts,
                    live,
                    self.owner().period,
                )));
                self.instance_units(
                    *scope,
                    Context { region, counts, since: Some(since), is_lazy: true, ..self.at },
                );
                self.tick(*inner, exits);
            }
            Form::Use(kind, arguments) => {
                let Some(lower) = kind.tick else { return };
                let mark = self.diagnostics.mark();
                let context = Context { since: Some(self.start_clock(node)), ..self.at };
                self.ancestors.push(node);
                let outcome = self.within(context, |model| {
                    lower(&mut Behavior { model, g, node, kind, arguments }, exits)
                });
                self.ancestors.pop();
                if let Err(error) = outcome
                    && self.diagnostics.is_clean_since(mark)
                {
                    self.error(node, error);
                }
            }
            _ => {}
        }
    }

    fn tick_behavior(&mut self, node: NodeId, exits: Exits) {
        let g = self.g;
        let flag = self.flag(node).filter(|_| self.design.wrapped(node).is_none());
        let kept = match self.design.node(node).form {
            Form::Named(unit, _) => {
                let slot = g.slot(self.at.level);
                self.define(unit, Value::float(g.load(slot)));
                self.slots
                    .add_last_value(slot, LastValue { unit, subdiagram: None, terms: Vec::new() });
                Some(slot)
            }
            _ => self
                .requests
                .nodes
                .then(|| g.slot(self.at.level))
                .inspect(|&slot| _ = self.observers.insert(slot)),
        };
        if let Some(slot) = kept.filter(|_| self.requests.nodes) {
            self.slots.set_returned(node, Value::float(g.load(slot)));
        }
        if flag.is_none() && !self.is_watched(node) {
            return self.tick_form(node, exits);
        }
        let returned = kept.map(|_| g.local(self.at.level));
        let inner = Exits {
            success: self.label(),
            failure: self.label(),
            running: self.label(),
            value: returned.or(exits.value),
        };
        self.tick_form(node, inner);
        let ways = [
            (Outcome::Success, inner.success, exits.success),
            (Outcome::Failure, inner.failure, exits.failure),
            (Outcome::Running, inner.running, exits.running),
        ];
        for (outcome, mut from, to) in ways {
            let may_skip = outcome == Outcome::Success && self.design.is_of_library(node);
            let happened = if may_skip { g.not(self.skip_flag()) } else { g.constant(1.0) };
            let mut effects = self.watch_effects(node, outcome, happened);
            if may_skip {
                self.emit(Statement::Label(from));
                let skipped = self.watch_effects(node, Outcome::Skipped, g.not(happened));
                self.emit(Statement::Do(skipped));
                from = self.label();
            }
            effects.extend(flag.map(|flag| {
                Effect::Store(flag, g.constant(f64::from(outcome == Outcome::Running)))
            }));
            match (returned, outcome) {
                (Some(returned), Outcome::Success) => {
                    effects.extend(
                        kept.into_iter()
                            .chain(exits.value)
                            .map(|slot| Effect::Store(slot, g.load(returned))),
                    );
                }
                _ => effects.extend(kept.map(|slot| Effect::Store(slot, g.constant(0.0)))),
            }
            self.exit(from, effects, to);
        }
    }

    fn write_halt(&mut self, node: NodeId) {
        let mut effects = self.watch_effects(node, Outcome::Halted, self.g.constant(1.0));
        if let Some(inner) = self.design.wrapped(node) {
            self.code.call_halt(inner);
        } else {
            self.design.children(node).into_iter().for_each(|child| self.halt(child));
            effects.extend(self.flag(node).map(|flag| Effect::Store(flag, self.g.constant(0.0))));
        }
        self.emit(Statement::Do(effects));
        self.code.call_halt_hooks(node);
    }

    /// Puts together an owner's tick: its tree, and then its goals.
    fn finish_tick(&mut self) {
        let g = self.g;
        let level = self.at.level;
        let start = self.label();
        let end = self.label();
        let body = self.code.body(level);
        let before = std::mem::take(&mut self.owner_mut().before_tree);
        let newest = g.local(level);
        let leaving = self.leaving(start, end);
        let goals =
            self.tick_goals(newest, leaving.as_ref().map_or(end, |leaving| leaving.after_tick));
        if body.is_none() && before.is_empty() && goals.is_empty() {
            return;
        }
        let body = body.unwrap_or_else(|| self.code.new_procedure());
        let eviction = self.eviction(end);
        let OwnerState { active, period, last_tick, births, .. } = *self.owner();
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
        let due = (period > 1.0).then(|| (g.le(period, g.sub(self.out.row, last_tick)), last_tick));
        self.out.ticks.push(Tick { level, due, interrupts, body });
    }

    pub(super) fn finish_trees(&mut self) {
        self.outputs.births = self.requests.names.then_some(self.owners[0].births);
        for level in self.design.levels() {
            self.within(Context { region: None, ..self.top(level, NodeId(0)) }, Self::finish_tick);
        }
        let mut written = 0;
        while let Some((node, procedure)) = self.code.halt_at(written) {
            self.code.open(procedure);
            let level = self.design.scope(self.design.node(node).scope).level;
            self.within(Context { region: None, ..self.top(level, node) }, |this| {
                this.write_halt(node)
            });
            self.end_procedure();
            written += 1;
        }
        self.out.procedures = self.code.take_procedures();
        proxies::replace(self.g, &self.slots, &self.states, &mut self.out);
    }

    /// The start of an owner's tick: if the host is about to replace a subtree, that is halted, and
    /// nothing else is done.
    fn eviction(&mut self, end: Label) -> Vec<Statement> {
        let g = self.g;
        let all = if self.requests.names { identity::sockets(self.design) } else { Vec::new() };
        if all.is_empty() {
            return Vec::new();
        }
        let evicted = *self.out.evicted.get_or_insert_with(|| g.slot(None));
        let evict = self.label();
        let tick = self.label();
        let procedure = self.begin_procedure();
        for identity::Socket { name, node, subtree } in &all {
            let number = all.iter().position(|other| other.name == *name).unwrap_or(0) as f64 + 1.0;
            if self.design.scope(self.design.node(*node).scope).level == self.at.level {
                let yes = self.label();
                let no = self.label();
                self.emit(Statement::Branch { condition: g.eq(evicted, number), yes, no });
                self.emit(Statement::Label(yes));
                subtree.iter().for_each(|&subtree| self.halt(subtree));
                self.emit(Statement::Label(no));
                self.outputs.replaceable.insert(
                    name.clone(),
                    Replaceable {
                        number,
                        evicted,
                        within: identity::sockets_around(self.design, &all, *node),
                    },
                );
            }
        }
        self.end_procedure();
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
