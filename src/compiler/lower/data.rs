//! Lowers data nodes: each becomes a value, with one term for each element.
//!
//! A node with an error gives a stand-in, so that the rest of the model is still checked. Its
//! inputs have types that fit, since that was checked before.

use super::parts::loops::is_long;
use super::parts::node_slots::LastValue;
use super::{Context, Lowerer, Mode};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{Effect, Geometry, Op};
use crate::language::design::{Ambient, Form, UnitId};
use crate::language::nodes::{
    Arguments, Block, Diagram, EvaluateConstants, Gate, Meaning, Neighbours, NodeId, Queue, Type,
    Value, as_last_sampled, operators, pick,
};

impl Lowerer<'_> {
    /// The context of an input that control reaches through a gate.
    fn behind(&mut self, node: NodeId, gate: Gate) -> Context {
        let g = self.g;
        let mut inner = Context { node, is_elementwise: false, elements: None, ..self.at };
        match gate {
            Gate::Open | Gate::Queue => {}
            Gate::Chosen(condition) => inner.counts = g.and(inner.counts, condition),
            Gate::Ticked(condition) => {
                inner.counts = g.and(inner.counts, condition);
                inner.region = self.state_builder().region_under(condition);
            }
            Gate::Sampled => {
                inner.counts = self.region().sampling;
                inner.is_sampled = true;
            }
            Gate::First if inner.mode == Mode::Running => {
                inner.mode = Mode::First;
                inner.counts = g.constant(1.0);
            }
            Gate::First => {}
            Gate::Guessed => inner.is_guessed = true,
            Gate::Periodic(schedule) => {
                inner.region = Some(self.state_builder().periodic_region(node, schedule));
                inner.counts = g.and(inner.counts, self.regions.at(&inner).sampling);
                inner.couples_elements |= self.couples_elements(node);
            }
            Gate::Pair => {
                let query = self.at.node;
                let filter =
                    self.design.kind(query).and_then(|kind| kind.position_of(Meaning::Filter));
                inner.is_in_filter =
                    filter.is_some_and(|at| self.design.arguments(query)[at] == Some(node));
                inner.mode = Mode::Pair(if filter.is_some() { query } else { node });
            }
        }
        inner
    }

    pub(super) fn through_gate(&mut self, node: NodeId, gate: Gate) -> Value {
        if self.at.region.is_none() {
            return self.subdiagram(node, gate);
        }
        let inner = self.behind(node, gate);
        self.within(inner, |this| {
            let mark = this.problems.mark();
            let ty = this.shapes.of_node(node);
            let value = this.passed_on(node, gate).unwrap_or_else(|error| {
                this.problems.fail_unless_explained(mark, node, error);
                this.wires(ty, is_long(ty))
            });
            debug_assert!(
                value.ty == ty || !this.problems.is_clean_since(mark),
                "`{}` is lowered as {}, but was inferred as {ty}",
                this.sources.excerpt(this.design.node(node).span, 80),
                value.ty
            );
            let is_ticked = matches!(gate, Gate::Ticked(_));
            if is_ticked && value.ty == Type::FLOAT {
                this.slots.ticked.insert(node, value.terms[0]);
            }
            this.mark_value(node, &value, is_ticked);
            value
        })
    }

    /// A node's value in the form in which it passes a gate.
    fn passed_on(&mut self, node: NodeId, gate: Gate) -> Result<Value> {
        /// Reading a vector makes no operations, but copying so many terms takes as long as making one.
        const COPIES_PER_OPERATION: usize = 1024;

        let older_states = self.regions.open_states.len();
        let mut value = self.over_elements(node, |this| this.data_node(node))?;
        if let Gate::Periodic(_) = gate {
            self.discretise(older_states)?;
            value = self.as_seen_here(None, value)?;
        }
        // A letter carries terms, since its receiver cannot reach into the sender's ring.
        if !matches!(gate, Gate::Queue) || matches!(self.at.mode, Mode::Pair(_)) {
            value = Queue::written_out(self.g, value);
        }
        match self.design.node(node).form {
            Form::Read(_) => self.spend(1 + value.terms.len() / COPIES_PER_OPERATION)?,
            _ => self.spend(value.terms.len())?,
        }
        Ok(value)
    }

    /// A value from outside a `sampled` is seen inside as it was at the latest sample.
    fn as_seen_here(&mut self, source: Option<NodeId>, value: Value) -> Result<Value> {
        let g = self.g;
        let Some(periodic) = self.region().periodic else { return Ok(value) };
        let is_inside = source.is_some_and(|node| self.design.holds(periodic.root, node));
        if is_inside || self.at.mode != Mode::Running {
            return Ok(value);
        }
        if !(value.is_loop() && self.may_make_loops()) {
            let value = self.unroll(Queue::written_out(g, value));
            return as_last_sampled(self, g, &value);
        }
        if !self.constants.may_change(value.terms[0]) {
            return Ok(value);
        }
        self.on_element(&value, |this, element| as_last_sampled(this, g, element))
    }

    fn data_node(&mut self, node: NodeId) -> Result<Value> {
        let g = self.g;
        let design = self.design;
        let ty = self.shapes.of_node(node);
        match &design.node(node).form {
            Form::Number(number) => Ok(Value::float(g.constant(*number))),
            Form::Unset => Ok(Value::typed(ty, (0..ty.shape.count()).map(|_| g.constant(0.0)))),
            Form::Cells(cells, _) => {
                let cell = g.load_at(g.table(&cells[..]), g.make(Op::AgentId, &[]));
                Ok(Value::typed(ty, [cell]))
            }
            Form::Symbol(symbol) => Ok(Value::symbol(g.constant(*symbol as f64))),
            Form::Ambient(ambient) => self.ambient(*ambient),
            Form::Read(unit) => {
                let value = self.read(*unit);
                self.as_seen_here(design.unit(*unit).node, value)
            }
            Form::Remote(whose, members) => {
                let value = self.remote(*whose, members)?;
                self.as_seen_here(None, value)
            }
            Form::Vector(items) => Ok(self.stacked(items)),
            Form::Comprehension(comprehension) => self.comprehension(comprehension),
            Form::LoopVariable { sequence, index } => self.loop_variable(*sequence, *index),
            Form::Element(base, index) => {
                let base = self.value_or_loop(*base, Gate::Open);
                pick(self, g, &base, g.constant(*index as f64))
            }
            Form::Part(base, elements) => {
                let outputs = self.value(*base, Gate::Open);
                self.spend(elements.len())?;
                Ok(Value::typed(ty, outputs.terms[elements.clone()].iter().copied()))
            }
            Form::Index(base, index) => {
                let base = self.value_or_loop(*base, Gate::Queue);
                let position = self.value(*index, Gate::Open);
                let position = position.into_float()?;
                let position = self.excused_index(&base, position)?;
                pick(self, g, &base, position)
            }
            Form::Status(of, status) => {
                self.units.note_tree_read();
                Ok(self.status(*of, *status))
            }
            Form::Chain(operands, operators) => operators::chain(self, g, operands, operators),
            Form::Use(kind, arguments) => match kind.data {
                Some(lower) => {
                    let given = Arguments { design, node, kind, arguments };
                    let time = self.time();
                    lower(&mut Block { model: self, g, given, ty, time })
                }
                None => Err(Diagnostic::plain(format!("`{}` has no value", kind.name))),
            },
            Form::Instance(scope, inner) => {
                self.instance_units(*scope, self.at);
                Ok(self.value_or_loop(*inner, Gate::Open))
            }
            Form::Named(unit, inner) => Ok(self.named_data(*unit, *inner)),
            Form::Restart(inner) => Ok(self
                .within(Context { restarts: true, ..self.at }, |this| {
                    this.value_or_loop(*inner, Gate::Open)
                })),
            Form::Member(..) | Form::List(_) | Form::Pairs(_) | Form::Text(_) | Form::Broken => {
                Err(Diagnostic::plain("a value is needed here"))
            }
        }
    }

    pub(super) fn is_in_letter(&self) -> bool {
        matches!(self.at.mode, Mode::Pair(node) if self.design.kind(node).is_some_and(|kind| kind.neighbours == Neighbours::Receivers))
    }

    fn ambient(&mut self, ambient: Ambient) -> Result<Value> {
        let g = self.g;
        let clock = self.dynamics.clock;
        Ok(Value::float(match ambient {
            Ambient::Time => self.time().now,
            Ambient::Row => self.time().row,
            Ambient::Period => g.constant(clock.time(self.owner().presence.period)),
            Ambient::Id => g.make(Op::AgentId, &[]),
            Ambient::Active => self.owner().presence.active,
            Ambient::Distance | Ambient::Away if !matches!(self.at.mode, Mode::Pair(_)) => {
                return Err(Diagnostic::plain("this is read once, not for each neighbour"));
            }
            Ambient::Distance | Ambient::Away if self.is_in_letter() => {
                return Err(Diagnostic::plain("a `send` knows no `distance` or `away`")
                    .hint("write `norm(other.pos - pos)`"));
            }
            Ambient::Item => {
                let item = self.at.item.map(|item| self.open.items[item].clone());
                return item.ok_or_else(|| {
                    Diagnostic::plain(
                        "`item` is a queue's item, but this is not the `where` of a `take`",
                    )
                });
            }
            Ambient::Distance => g.make(Op::Pair(Geometry::Distance), &[]),
            Ambient::Away => {
                let axes = 0..self.own_place()?.terms.len() as u8;
                return Ok(Value::vector(
                    axes.map(|axis| g.make(Op::Pair(Geometry::Away(axis)), &[])),
                ));
            }
            Ambient::Elapsed => {
                let since = self.at.since.ok_or_else(|| {
                    Diagnostic::plain("`elapsed` is the time since a behavior started, but this is no behavior's setting")
                        .hint("use it in a setting such as `until`, `guard` or `when`; elsewhere, use `t` or `since`")
                })?;
                clock.time_term(g, g.sub(g.add(self.dynamics.row, self.time().stage), since))
            }
        }))
    }

    /// The present node as the elements of these items, one after another.
    pub(super) fn stacked(&mut self, items: &[NodeId]) -> Value {
        let ty = self.shapes.of_node(self.at.node);
        let mut terms = Vec::new();
        for &item in items {
            terms.extend(self.value(item, Gate::Open).terms);
        }
        Value::typed(ty, terms)
    }

    fn named_data(&mut self, unit: UnitId, inner: NodeId) -> Value {
        let g = self.g;
        let region = self.region();
        let value = if self.may_make_loops() {
            self.value_or_loop(inner, Gate::Open)
        } else {
            self.value(inner, Gate::Open)
        };
        if self.at.mode != Mode::Running {
            let error =
                Diagnostic::plain("a node in a first value or a query cannot have a `name`");
            self.problems.fail(self.at.node, error.hint("make it a param or a signal"));
        }
        if !region.is_subdiagram || self.shows_state(inner) {
            self.define(unit, value.clone());
            return value;
        }
        // In a tree, the name gives what the node returned when it was last reached.
        let mut kept = value.clone();
        let mut fresh = value.clone();
        for (at, &term) in value.terms.iter().enumerate() {
            let slot = g.slot(self.at.level);
            kept.terms[at] = g.load(slot);
            fresh.terms[at] = g.select(region.sampling, term, slot);
            self.state_builder().sample(Effect::Store(slot, fresh.terms[at]));
            let last = LastValue { unit, subdiagram: self.code.subdiagram(), terms: vec![term] };
            self.slots.last_values.insert(slot, last);
        }
        self.define(unit, kept);
        self.define_fresh(unit, fresh);
        value
    }
}
