//! Lowers units, and reads them. A unit is a named value: a param, a signal, a variable, or an
//! argument of a define. One that is read before it is lowered gives wires, which are connected later.

use super::parts::constants::Tunable;
use super::{Context, Lowerer, Mode};
use crate::foundation::diagnostic::Diagnostic;
use crate::ir::{Effect, Op, Slot, Storage, Term, elements};
use crate::language::design::{DEEPEST_DEMAND, Purpose, ScopeId, UnitId};
use crate::language::nodes::{Diagram, FaultMessage, Gate, KeepState, NodeId, Queue, Value};

/// A longer param that is written as a formula, such as `fill` or `range`, is not worth an array.
const LONGEST_TUNABLE_FORMULA: usize = 100_000;

impl Lowerer<'_> {
    pub(super) fn root(&mut self, unit: UnitId) {
        let Some(node) = self.design.unit(unit).node else { return };
        let context = self.top(self.design.level_of(unit), node);
        match self.design.unit(unit).purpose {
            Purpose::Tree => {
                let context = Context { region: None, counts: self.g.constant(1.0), ..context };
                self.within(context, |this| this.tree(node));
            }
            Purpose::Goal => self.within(Context { region: None, ..context }, |this| {
                let born = this.g.slot(None);
                this.add_goal(node, born);
                this.outputs
                    .host
                    .goals
                    .insert(this.design.unit(unit).name.as_str().to_owned(), born);
            }),
            _ => self.unit(unit, context),
        }
    }

    /// Lowers the arguments, variables and signals of one use of a define.
    pub(super) fn instance_units(&mut self, scope: ScopeId, context: Context) {
        self.open.defines.push((scope, context));
        for &unit in self.design.scope(scope).used.iter().flat_map(|used| &used.units) {
            self.unit(unit, context);
        }
        self.open.defines.pop();
    }

    pub(super) fn unit(&mut self, unit: UnitId, context: Context) {
        let Some(node) = self.design.unit(unit).node else { return };
        if std::mem::replace(&mut self.units[unit].is_started, true) {
            return;
        }
        let purpose = self.design.unit(unit).purpose;
        let is_lazy =
            purpose == Purpose::Argument || (purpose == Purpose::Signal && context.is_lazy);
        let context = Context { node, is_lazy, is_elementwise: false, elements: None, ..context };
        self.within(context, |this| this.lower_unit(unit, node));
    }

    fn lower_unit(&mut self, unit: UnitId, node: NodeId) {
        let purpose = self.design.unit(unit).purpose;
        let mark = self.problems.mark();
        let tree_reads = self.units.tree_reads();
        let gate = match purpose {
            Purpose::Signal | Purpose::Output => Gate::Open,
            Purpose::Argument => Gate::Queue,
            _ => Gate::First,
        };
        self.checks.begin_unit();
        let mut value = self.value_or_loop(node, gate);
        self.units[unit].checks = self.checks.end_unit();
        self.units[unit].looks_at_tree = self.units.tree_reads() != tree_reads;

        value = match purpose {
            Purpose::Param => self.param(unit, value),
            _ => self.reshaped(value, self.holds_loop(unit)),
        };
        match purpose {
            Purpose::Variable | Purpose::Command => value = self.variable(unit, &value),
            Purpose::Setting(setting) if self.problems.is_clean_since(mark) => {
                if let Err(error) = self.apply_setting(unit, setting, &value) {
                    self.problems.fail(node, error);
                }
            }
            _ => {}
        }
        self.units[unit].is_broken = !self.problems.is_clean_since(mark);
        self.define(unit, value);
    }

    /// Gives an argument its value before its define is lowered.
    pub(super) fn settle_early(&mut self, unit: UnitId, value: Value) {
        self.units[unit].is_started = true;
        self.define(unit, value);
    }

    /// A param's numbers, if a host may give it others. One that reads params follows those instead.
    fn tunable_numbers(&self, unit: UnitId, value: &Value) -> Option<Vec<Term>> {
        let g = self.g;
        let design = self.design;
        let is_of_define = design.scope(design.unit(unit).scope).used.is_some();
        if is_of_define || design.counting_params.contains(&unit) || value.ty.is_queue() {
            return None;
        }
        let is_number = |term: Term| g.literal(term).is_some_and(f64::is_finite);
        if value.is_loop() {
            let count = value.ty.shape.count();
            if count > LONGEST_TUNABLE_FORMULA || !is_number(value.element(g, g.constant(0.0))) {
                return None;
            }
        }
        let terms = value.clone().unrolled(g).terms.to_vec();
        if terms.iter().all(|&term| is_number(term)) { Some(terms) } else { None }
    }

    /// Puts a param into constant slots.
    fn param(&mut self, unit: UnitId, value: Value) -> Value {
        let g = self.g;
        let is_loop = self.holds_loop(unit);
        // A change to an input of a linearisation must reach the params that read it.
        if self.design.has_probes() {
            return self.reshaped(value, is_loop);
        }
        let numbers = self.tunable_numbers(unit, &value);
        if is_loop {
            let element = if let Some(numbers) = &numbers {
                let array = self.constants.deferred_array(numbers);
                self.constants.add_tunable(Tunable::Param(unit), array);
                g.load_at(array, elements::index(g))
            } else {
                self.reshaped(value.clone(), true).terms[0]
            };
            let group = self.loop_builder().group_of(value.ty.shape);
            return Value::typed(
                value.ty,
                [g.load(g.slot_from(Some(group), Storage::Constant, element))],
            );
        }
        let level = self.at.level;
        let value = self.unroll(value).map(|term| self.state_builder().constant_of(level, term));
        if numbers.is_some() {
            for slot in value.terms.iter().filter_map(|&term| g.op(term).loaded()) {
                self.constants.add_tunable(Tunable::Param(unit), slot);
            }
        }
        value
    }

    /// Gives a variable or a command its slots. A queue gets a ring.
    fn variable(&mut self, unit: UnitId, first: &Value) -> Value {
        let g = self.g;
        let level = self.at.level;
        if let Mode::Pair(_) = self.at.mode {
            let message = "a define that is used inside a query cannot have variables";
            self.problems.fail(self.at.node, Diagnostic::plain(message));
            return first.clone();
        }
        let slots: Vec<Slot>;
        // The stores that would give it its first value again, and the numbers in that value.
        let (resets, numbers) = match Queue::of(g, first.clone()) {
            Ok(queue) => {
                slots = queue.new_ring(g, level);
                queue.stores(g, &slots)
            }
            Err(_) => {
                slots = first
                    .terms
                    .iter()
                    .map(|&term| g.slot_from(level, Storage::Changing, term))
                    .collect();
                let stores =
                    slots.iter().zip(&first.terms).map(|(&slot, &term)| Effect::Store(slot, term));
                (stores.collect(), first.terms.to_vec())
            }
        };
        let name = self.design.full_name(unit);
        let fault = self.state_builder().fault(FaultMessage::NotFinite(format!("`{name}`")));
        for value in numbers {
            let check = Effect::Check { failed: g.not_finite(value), value, fault };
            self.dynamics.effects.first_checks.push((level, check));
        }
        if self.design.unit(unit).purpose == Purpose::Command {
            for mut reset in resets {
                reset.rewrite(|term| self.state_builder().first(term));
                self.add_command_reset(reset);
            }
        }
        if self.design.has_xml {
            self.add_version(unit, slots[0]);
        }
        let value = Value::typed(first.ty, slots.iter().map(|&slot| g.load(slot)));
        self.units[unit].slots = slots;
        value
    }

    /// Connects `wires` to `value`, if they are wires for it.
    fn connect(&self, wires: Value, value: &Value) -> Option<Value> {
        let g = self.g;
        let are_wires = wires.terms.iter().all(|&term| matches!(g.op(term), Op::Wire(_)));
        if !are_wires || wires.terms.len() != value.terms.len() {
            return None;
        }
        for (&wire, &term) in wires.terms.iter().zip(&value.terms) {
            g.connect(wire, term);
        }
        Some(wires)
    }

    pub(super) fn define(&mut self, unit: UnitId, value: Value) {
        let mut value = self.opened(unit, value);
        let mut wires = self.units[unit].value.take();
        if let Some(wires) = &wires {
            // Feedback has read it already, in a form of its own choice.
            value = self.reshaped(Queue::written_out(self.g, value), wires.is_loop());
        } else if matches!(self.design.unit(unit).purpose, Purpose::Signal | Purpose::Named) {
            // Signals keep wires of their own, by which a loop can name them and solve for them.
            wires = Some(self.wires(value.ty, value.is_loop()));
        }
        let wired = wires.and_then(|wires| self.connect(wires, &value));
        let state = &mut self.units[unit];
        state.value = Some(wired.unwrap_or(value));
        state.counts = Some(self.at.counts);
        state.is_per_pair = matches!(self.at.mode, Mode::Pair(_));
        if state.looks_at_tree {
            self.gatherings.outdate(unit);
        }
    }

    /// Gives a named data node in a tree the value that it has once its subdiagram has returned.
    pub(super) fn define_fresh(&mut self, unit: UnitId, value: Value) {
        // Wires of its own let a loop's path name the node.
        let wires = self.units[unit].fresh.take().unwrap_or_else(|| self.wires(value.ty, false));
        self.units[unit].fresh = self.connect(wires, &value);
    }

    /// Lowers a unit of a define that is being lowered, if it has not been yet. That spares wires.
    fn lower_on_demand(&mut self, unit: UnitId) {
        let scope = self.design.unit(unit).scope;
        let Some(&(_, context)) = self.open.defines.iter().rfind(|open| open.0 == scope) else {
            return;
        };
        if self.open.defines.len() < DEEPEST_DEMAND
            && self.design.unit(unit).purpose != Purpose::Named
        {
            self.open.defines.push((scope, context));
            self.unit(unit, context);
            self.open.defines.pop();
        }
    }

    pub(super) fn read(&mut self, unit: UnitId) -> Value {
        self.lower_on_demand(unit);
        self.units[unit].is_read = true;
        if self.units[unit].is_broken {
            self.problems.poison();
        }
        if self.units[unit].looks_at_tree || self.design.unit(unit).purpose.is_named() {
            self.units.note_tree_read();
        }
        if self.design.level_of(unit) == self.at.level && self.at.mode != Mode::First {
            for check in self.units[unit].checks.clone() {
                self.checker().place(check);
            }
        }
        if self.units[unit].value.is_none() {
            let wires = self.wires(self.shapes.of_unit(unit), self.holds_loop(unit));
            self.units[unit].value = Some(wires);
        }
        let value = self.units.value(self.g, unit);
        if self.is_in_this_subdiagram(unit) {
            self.read_within_subdiagram(unit, value)
        } else {
            value
        }
    }

    /// A named node in the same data node of a tree. `kept` is what it returned on the tick before.
    fn read_within_subdiagram(&mut self, unit: UnitId, kept: Value) -> Value {
        let g = self.g;
        let has_returned = self.units[unit].counts.is_some();
        if !(has_returned || self.at.is_sampled || self.at.is_guessed) {
            return kept;
        }
        let fresh = self.units[unit].fresh.take().unwrap_or_else(|| self.wires(kept.ty, false));
        self.units[unit].fresh = Some(fresh.clone());
        if self.at.is_guessed && !has_returned {
            // The loop is solved at the solver's stages too.
            return fresh;
        }
        let both = fresh.terms.iter().zip(&kept.terms);
        Value::typed(kept.ty, both.map(|(&fresh, &kept)| g.phased(fresh, kept, kept)))
    }

    fn is_in_this_subdiagram(&self, unit: UnitId) -> bool {
        let unit = self.design.unit(unit);
        let (Some(node), Some(subdiagram)) = (unit.node, self.code.subdiagram()) else {
            return false;
        };
        unit.purpose.is_named() && self.design.holds(subdiagram, node) && !self.shows_state(node)
    }

    pub(super) fn shows_state(&self, node: NodeId) -> bool {
        self.design.kind(self.design.bare(node)).is_some_and(|kind| kind.shows_state)
    }

    /// A unit's value with a term for each element, once all units are lowered.
    pub(super) fn value_of(&self, unit: UnitId) -> Value {
        self.units.value(self.g, unit).unrolled(self.g)
    }
}
