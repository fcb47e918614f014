//! Lowers units, and reads them. A unit is a named value: a param, a signal, a variable, or an
//! argument of a define. One that is read before it is lowered gives wires, which are connected later.

use super::parts::budget::Budget;
use super::{Context, Lowerer, Mode};
use crate::foundation::diagnostic::Diagnostic;
use crate::ir::{Effect, Op, Storage};
use crate::language::design::{Purpose, ScopeId, UnitId};
use crate::language::nodes::{
    FaultMessage, Gate, KeepState, LoopOverElements, NodeId, Queue, Shape, Type, Value,
};

/// Longer chains inside a define go through wires, so that they cost no stack.
const DEEPEST_DEMAND: usize = 150;

impl Lowerer<'_> {
    pub(super) fn root(&mut self, unit: UnitId) {
        let Some(node) = self.design.unit(unit).node else { return };
        if self.budget.overflow().is_some() {
            return;
        }
        self.units.begin_turn(unit);
        let context = self.top(self.design.level_of(unit), node);
        match self.design.unit(unit).purpose {
            Purpose::Tree => self.within(
                Context { region: None, counts: self.g.constant(1.0), ..context },
                |this| this.tree(node),
            ),
            Purpose::Goal => self.within(Context { region: None, ..context }, |this| {
                let born = this.g.slot(None);
                this.add_goal(node, born);
                this.outputs.goals.insert(this.design.unit(unit).name.as_str().to_owned(), born);
            }),
            _ => self.unit(unit, context),
        }
    }

    /// Lowers the roots that read a wrong guess again, until no type changes.
    pub(super) fn agree_on_types(&mut self) -> Vec<Type> {
        while let Some(root) = self.units.next_stale() {
            self.budget = Budget::default();
            self.diagnostics.take_report();
            self.root(root);
        }
        self.units.iter().map(|state| state.ty).collect()
    }

    /// Lowers the arguments, variables and signals of one use of a define.
    pub(super) fn instance_units(&mut self, scope: ScopeId, context: Context) {
        self.open_instances.push((scope, context));
        for &unit in self.design.scope(scope).used.iter().flat_map(|used| &used.units) {
            self.unit(unit, context);
        }
        self.open_instances.pop();
    }

    fn unit(&mut self, unit: UnitId, context: Context) {
        let purpose = self.design.unit(unit).purpose;
        let mark = self.diagnostics.mark();
        let Some(node) = self.design.unit(unit).node else { return };
        if !self.units.start(unit) {
            return;
        }
        let is_lazy =
            purpose == Purpose::Argument || (purpose == Purpose::Signal && context.is_lazy);
        self.within(
            Context { node, is_lazy, is_elementwise: false, elements: None, ..context },
            |this| {
                let tree_reads = this.units.tree_reads();
                this.checks.begin_unit();
                let gate = match purpose {
                    Purpose::Signal | Purpose::Output => Gate::Open,
                    Purpose::Argument => Gate::Queue,
                    _ => Gate::First,
                };
                let value = this.value_or_loop(node, gate);
                let mut value = this.as_held_by(unit, value);
                this.units.set_inherited(unit, this.checks.end_unit(), tree_reads);
                match purpose {
                    // A change to an input of a linearisation must reach the params that read it.
                    Purpose::Param
                        if this
                            .requests
                            .linear
                            .as_ref()
                            .is_some_and(|linear| !linear.0.is_empty()) => {}
                    Purpose::Param if value.is_loop() => {
                        let group = this.group_of(value.ty.shape);
                        value = this.param_port(unit, value).map(|term| {
                            if this.g.op(term).loaded().is_some_and(|it| this.g.info(it).is_given) {
                                return term;
                            }
                            this.g.load(this.g.slot_from(Some(group), Storage::Constant, term))
                        });
                    }
                    Purpose::Param => {
                        value = this.param_port(unit, value).map(|term| {
                            let term = this.opened_param(unit, term);
                            this.constant_of(context.level, term)
                        })
                    }
                    Purpose::Variable | Purpose::Command => value = this.variable(unit, &value),
                    Purpose::Setting(setting) if this.diagnostics.is_clean_since(mark) => {
                        if let Err(error) = this.apply_setting(unit, setting, &value) {
                            this.error(node, error);
                        }
                    }
                    _ => {}
                }
                this.units.set_broken(unit, !this.diagnostics.is_clean_since(mark));
                this.define(unit, value);
            },
        );
    }

    /// Gives an argument its value before its define is lowered.
    pub(super) fn settle_early(&mut self, unit: UnitId, value: Value) {
        self.units.start(unit);
        self.define(unit, value);
    }

    fn variable(&mut self, unit: UnitId, first: &Value) -> Value {
        let g = self.g;
        let level = self.at.level;
        if let Mode::Pair(_) = self.at.mode {
            self.error(
                self.at.node,
                Diagnostic::plain("a define that is used inside a query cannot have variables"),
            );
            return first.clone();
        }
        if let Ok(queue) = Queue::of(g, first.clone()) {
            return self.queue_variable(unit, first, &queue);
        }
        let slots: Vec<_> =
            first.terms.iter().map(|&term| g.slot_from(level, Storage::Changing, term)).collect();
        let fault =
            self.fault(FaultMessage::NotFinite(format!("`{}`", self.design.full_name(unit))));
        for (&slot, &value) in slots.iter().zip(&first.terms) {
            self.out
                .first_checks
                .push((level, Effect::Check { failed: g.not_finite(value), value, fault }));
            if self.design.unit(unit).purpose == Purpose::Command {
                let reset = Effect::Store(slot, self.first(value));
                self.add_command_reset(reset);
            }
        }
        let value = Value::typed(first.ty, slots.iter().map(|&slot| g.load(slot)));
        if self.design.has_xml {
            self.add_version(unit, slots[0]);
        }
        self.units.set_slots(unit, slots);
        value
    }

    /// Wires for a unit's value, as a loop or with one for each element.
    fn wires_for(&mut self, ty: Type, is_loop: bool) -> Value {
        if !is_loop {
            return self.wires(ty);
        }
        self.loops.is_used = true;
        Value::typed(ty, [self.g.wire_over(Some(self.group_of(ty.shape)))])
    }

    fn wires(&self, ty: Type) -> Value {
        Value::typed(ty, (0..ty.shape.count()).map(|_| self.g.wire()))
    }

    /// Connects `wires` to `value`, if they are wires of its type.
    fn connect(&self, wires: Option<Value>, value: &Value) -> Option<Value> {
        let wires = wires.filter(|wires| {
            (wires.ty, wires.is_loop()) == (value.ty, value.is_loop())
                && wires.terms.iter().all(|&term| matches!(self.g.op(term), Op::Wire(_)))
        })?;
        wires.terms.iter().zip(&value.terms).for_each(|(&wire, &term)| self.g.connect(wire, term));
        Some(wires)
    }

    pub(super) fn define(&mut self, unit: UnitId, value: Value) {
        // Wires and probes go element by element.
        let has_elements = self.units[unit].value.is_some() || self.requests.linear.is_some();
        let value = if has_elements { Queue::written_out(self.g, value) } else { value };
        let value = self.input_port(unit, value);
        let value = self.probed(unit, value);
        self.units.finish(unit, self.at.counts, matches!(self.at.mode, Mode::Pair(_)));
        let old = self.units[unit].value.clone();
        if old.as_ref().is_some_and(|old| old.ty == value.ty && old.is_loop() != value.is_loop()) {
            self.error(self.at.node, super::elements::no_loop("this feedback"));
        }
        if old.as_ref().is_some_and(|old| old.ty != value.ty) || self.units[unit].looks_at_tree {
            self.gatherings.outdate(unit);
        }
        if self.units.needs_retyping(unit, value.ty) {
            if self.units[unit].is_read() {
                // This is told only if the types never come to agree.
                self.diagnostics.add(self.placed(self.at.node, self.unsettled(unit)));
            }
            self.units.retype(unit, value.ty);
        }
        // Signals keep wires of their own, by which a loop can name them and solve for them.
        let is_wired = matches!(self.design.unit(unit).purpose, Purpose::Signal | Purpose::Named);
        let wired = self.connect(old, &value).or_else(|| {
            let wires = is_wired.then(|| self.wires_for(value.ty, value.is_loop()));
            self.connect(wires, &value)
        });
        self.units.set_value(unit, wired.unwrap_or(value));
    }

    fn unsettled(&self, unit: UnitId) -> Diagnostic {
        Diagnostic::plain(format!(
            "the length or type of `{}` depends on itself",
            self.design.full_name(unit)
        ))
        .hint("what is fed back must have the length and type of what it is fed into")
    }

    /// Gives a named data node in a tree the value that it has once its subdiagram has returned.
    pub(super) fn define_fresh(&mut self, unit: UnitId, value: Value) {
        let early = self.units[unit].fresh.clone();
        // Wires of its own let a loop's path name the node.
        let wired = self
            .connect(early, &value)
            .or_else(|| self.connect(Some(self.wires(value.ty)), &value));
        self.units.set_fresh(unit, wired);
    }

    pub(super) fn read(&mut self, unit: UnitId) -> Value {
        let scope = self.design.unit(unit).scope;
        let open = self.open_instances.iter().rfind(|open| open.0 == scope).copied();
        if let Some(open) = open.filter(|_| self.open_instances.len() < DEEPEST_DEMAND)
            && self.design.unit(unit).purpose != Purpose::Named
        {
            self.open_instances.push(open);
            self.unit(unit, open.1);
            self.open_instances.pop();
        }
        self.units.note_read(unit);
        let is_finished = self.units.is_finished(unit);
        if self.units[unit].is_broken {
            self.diagnostics.poison();
        }
        if self.units[unit].looks_at_tree || self.design.unit(unit).purpose.is_named() {
            self.units.note_tree_read();
        }
        if self.design.level_of(unit) == self.at.level && self.at.mode != Mode::First {
            self.units[unit].checks.clone().into_iter().for_each(|check| self.place_check(check));
        }
        let ty = self.units[unit].ty;
        let known = self.units[unit].value.clone();
        let value = known.unwrap_or_else(|| self.wires_for(ty, self.holds_loop(unit, ty)));
        self.units.set_value(unit, value.clone());
        if !self.is_in_this_subdiagram(unit)
            || !(is_finished || self.at.is_sampled || self.at.is_guessed)
        {
            return value;
        }
        let fresh = self.units[unit]
            .fresh
            .clone()
            .filter(|fresh| fresh.ty == value.ty)
            .unwrap_or_else(|| self.wires(value.ty));
        self.units.set_fresh(unit, Some(fresh.clone()));
        if self.at.is_guessed && !is_finished {
            // The loop is solved at the solver's stages too.
            return fresh;
        }
        Value::typed(
            value.ty,
            fresh
                .terms
                .iter()
                .zip(&value.terms)
                .map(|(&fresh, &kept)| self.g.phased(fresh, kept, kept)),
        )
    }

    fn is_in_this_subdiagram(&self, unit: UnitId) -> bool {
        let unit = self.design.unit(unit);
        let (Purpose::Named | Purpose::Tree, Some(node), Some(subdiagram)) =
            (unit.purpose, unit.node, self.code.subdiagram())
        else {
            return false;
        };
        self.design.holds(subdiagram, node) && !self.shows_state(node)
    }

    pub(super) fn shows_state(&self, node: NodeId) -> bool {
        self.design.kind(self.design.bare(node)).is_some_and(|kind| kind.shows_state)
    }

    /// A unit's value with a term for each element, once all units are lowered.
    pub(super) fn value_of(&self, unit: UnitId) -> Value {
        self.held_value_of(unit).unrolled(self.g)
    }

    pub(super) fn held_value_of(&self, unit: UnitId) -> Value {
        let zero = || Value::new(Shape::Single, [self.g.constant(0.0)]);
        self.units[unit].value.clone().unwrap_or_else(zero)
    }
}
