//! Lowers data nodes: each becomes a value, with one term for each element.
//!
//! A node with an error gives a stand-in, so that the rest of the model is still checked.

use super::parts::node_slots::LastValue;
use super::{Context, Lowerer, Mode};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{Effect, Geometry, Op};
use crate::language::design::{Ambient, Form, UnitId};
use crate::language::nodes::{
    Block, Diagnose, Gate, LoopOverElements, Meaning, Neighbours, NodeId, Queue, ReadInputs, Shape,
    TellTime, Type, Value, operators, pick,
};

impl Lowerer<'_> {
    pub(super) fn through_gate(&mut self, node: NodeId, gate: Gate) -> Value {
        let Some(region) = self.at.region else { return self.subdiagram(node, gate) };
        let g = self.g;
        let mut inner = Context { node, is_elementwise: false, elements: None, ..self.at };
        match gate {
            Gate::Open | Gate::Queue => {}
            Gate::Chosen(condition) => inner.counts = g.and(inner.counts, condition),
            Gate::Ticked(condition) => {
                inner.counts = g.and(inner.counts, condition);
                inner.region = Some(self.region_under(region, condition));
            }
            Gate::Sampled => {
                (inner.counts, inner.is_sampled) = (self.states.region(region).sampling, true)
            }
            Gate::First if inner.mode == Mode::Running => {
                (inner.mode, inner.counts) = (Mode::First, g.constant(1.0))
            }
            Gate::First => {}
            Gate::Guessed => inner.is_guessed = true,
            Gate::Periodic(schedule) => {
                let periodic = self.periodic_region(node, schedule);
                inner.region = Some(periodic);
                inner.counts = g.and(inner.counts, self.states.region(periodic).sampling);
            }
            Gate::Pair => {
                let filter = self
                    .design
                    .kind(self.at.node)
                    .and_then(|kind| kind.position_of(Meaning::Filter));
                inner.is_in_filter =
                    filter.is_some_and(|at| self.arguments(self.at.node)[at] == Some(node));
                inner.mode = Mode::Pair(if filter.is_some() { self.at.node } else { node });
            }
        }
        self.within(inner, |this| {
            let mark = this.diagnostics.mark();
            this.diagnostics.begin_node();
            let open_states = this.sampled.open_count();
            let outcome = this.over_elements(node, |this| this.data_node(node)).and_then(|value| {
                let value = if matches!(gate, Gate::Periodic(_)) {
                    this.discretise(open_states)?;
                    this.as_seen_here(None, value)?
                } else {
                    value
                };
                // A letter carries terms, since its receiver cannot reach into the sender's ring.
                let may_stay = matches!(gate, Gate::Queue) && !matches!(inner.mode, Mode::Pair(_));
                let value = if may_stay { value } else { Queue::written_out(g, value) };
                // Reading a vector makes no operations, but copying it is not free either.
                let is_copy = matches!(this.design.node(node).form, Form::Read(_));
                this.spend(if is_copy { 1 + value.terms.len() / 1024 } else { value.terms.len() })
                    .map(|()| value)
            });
            let supposed = this.diagnostics.end_node(outcome.as_ref().err());
            let value = outcome.unwrap_or_else(|error| {
                if this.diagnostics.is_clean_since(mark) {
                    this.error(node, error);
                }
                let ty = supposed.unwrap_or_default();
                let count = if this.loops_over(ty) { 1 } else { ty.shape.count() };
                Value::typed(ty, (0..count).map(|_| g.wire()))
            });
            this.diagnostics.note_input(value.ty);
            if matches!(gate, Gate::Ticked(_)) && value.ty == Type::default() {
                this.slots.set_ticked(node, value.terms[0]);
            }
            if matches!(gate, Gate::Ticked(_))
                || this.requests.nodes
                || matches!(this.design.node(node).form, Form::Named(..))
            {
                this.watch_data(node, &value);
            }
            value
        })
    }

    fn data_node(&mut self, node: NodeId) -> Result<Value> {
        let g = self.g;
        let design = self.design;
        match &design.node(node).form {
            Form::Number(number) => Ok(Value::float(g.constant(*number))),
            Form::Unset => Ok(self.unset_value(node)),
            Form::Cells(cells, is_symbol) => {
                let cell = g.load_at(g.table(cells.clone()), g.make(Op::AgentId, &[]));
                Ok(Value::typed(Type { shape: Shape::Single, is_symbol: *is_symbol }, [cell]))
            }
            Form::Symbol(symbol) => Ok(symbol_value(g.constant(*symbol as f64))),
            Form::Ambient(ambient) => self.ambient(*ambient),
            Form::Read(unit) => {
                let value = self.read(*unit);
                self.as_seen_here(design.unit(*unit).node, value)
            }
            Form::Remote(whose, members) => {
                let value = self.remote(*whose, members)?;
                self.as_seen_here(None, value)
            }
            Form::Vector(items) => self.vector(items),
            Form::Comprehension(comprehension) => self.comprehension(comprehension),
            Form::LoopVariable(sequence) => self.loop_variable(*sequence),
            Form::Element(base, index) => {
                let base = self.value_or_loop(*base, Gate::Open);
                if matches!(base.ty.shape, Shape::Vector(len) if *index >= len) {
                    return Err(Diagnostic::plain(format!(
                        "{} has no `.{}`",
                        base.ty,
                        ["x", "y", "z"][*index]
                    )));
                }
                pick(self, g, &base, g.constant(*index as f64))
            }
            Form::Part(base, elements) => {
                let shape =
                    if elements.len() == 1 { Shape::Single } else { Shape::Vector(elements.len()) };
                self.suppose(Type { shape, is_symbol: false });
                let base = self.value(*base, Gate::Open);
                // Feedback reads the FMU before its length is known.
                let terms = base
                    .terms
                    .get(elements.clone())
                    .ok_or_else(|| Diagnostic::plain("this FMU has an error"))?;
                Ok(Value::new(shape, terms.iter().copied()))
            }
            Form::Index(base, index) => {
                let base = self.value_or_loop(*base, Gate::Queue);
                let position = self.value(*index, Gate::Open);
                let position =
                    position.into_float().map_err(|error| error.at(design.node(*index).span))?;
                let position = self.excused_index(&base, position)?;
                pick(self, g, &base, position)
            }
            Form::Status(of, status) => {
                self.units.note_tree_read();
                Ok(self.status(*of, *status))
            }
            Form::Chain(operands, operators) => operators::chain(self, g, operands, operators),
            Form::Use(kind, arguments) => match kind.data {
                Some(lower) => lower(&mut Block { model: self, g, node, kind, arguments }),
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

    fn is_in_letter(&self) -> bool {
        matches!(self.at.mode, Mode::Pair(node) if self.design.kind(node).is_some_and(|kind| kind.neighbours == Neighbours::Receivers))
    }

    fn ambient(&mut self, ambient: Ambient) -> Result<Value> {
        let g = self.g;
        let clock = self.out.clock;
        Ok(Value::float(match ambient {
            Ambient::Time => self.time(),
            Ambient::Row => self.row(),
            Ambient::Period => g.constant(clock.time(self.owner().period)),
            Ambient::Id => g.make(Op::AgentId, &[]),
            Ambient::Active => self.owner().active,
            Ambient::Distance | Ambient::Away if !matches!(self.at.mode, Mode::Pair(_)) => {
                return Err(Diagnostic::plain("this is read once, not for each neighbour"));
            }
            Ambient::Distance | Ambient::Away if self.is_in_letter() => {
                return Err(Diagnostic::plain("a `send` knows no `distance` or `away`")
                    .hint("write `norm(other.pos - pos)`"));
            }
            Ambient::Item => {
                let item = self.at.item.map(|item| self.items[item].clone());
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
                clock.time_term(g, g.sub(g.add(self.out.row, self.stage()), since))
            }
        }))
    }

    fn vector(&mut self, items: &[NodeId]) -> Result<Value> {
        let values: Vec<_> = items.iter().map(|&item| self.value(item, Gate::Open)).collect();
        self.stacked(items, &values)
    }

    /// The vector or matrix of the `values` of these `items`.
    pub(super) fn stacked(&mut self, items: &[NodeId], values: &[Value]) -> Result<Value> {
        let Some(first) = values.first() else {
            return Err(Diagnostic::plain("a vector needs at least one element"));
        };
        if let Some(odd) = values.iter().position(|value| value.ty != first.ty) {
            let message =
                format!("this is {}, but the first element is {}", values[odd].ty, first.ty);
            return Err(Diagnostic::error(self.span(items[odd]), message)
                .hint("all elements of a vector, and all rows of a matrix, must be alike"));
        }
        let shape = match first.ty.shape {
            Shape::Single => Shape::Vector(values.len()),
            Shape::Vector(columns) => Shape::Matrix(values.len(), columns),
            Shape::Matrix(..) | Shape::Queue(..) => {
                return Err(Diagnostic::plain("a list of matrices or queues is no value")
                    .hint("lists nest two deep at most"));
            }
        };
        Ok(Value::typed(
            Type { shape, ..first.ty },
            values.iter().flat_map(|value| value.terms.iter().copied()),
        ))
    }

    fn named_data(&mut self, unit: UnitId, inner: NodeId) -> Value {
        let g = self.g;
        let value = self.value(inner, Gate::Open);
        if self.at.mode != Mode::Running {
            self.error(
                self.at.node,
                Diagnostic::plain("a node in a first value or a query cannot have a `name`")
                    .hint("make it a param or a signal"),
            );
        }
        if !self.region().is_subdiagram || self.shows_state(inner) {
            self.define(unit, value.clone());
            return value;
        }
        let slots: Vec<_> = value.terms.iter().map(|_| g.slot(self.at.level)).collect();
        let reached = self.region().sampling;
        let fresh = Value::typed(
            value.ty,
            slots.iter().zip(&value.terms).map(|(&slot, &term)| g.select(reached, term, slot)),
        );
        slots
            .iter()
            .zip(&fresh.terms)
            .for_each(|(&slot, &term)| self.sample(Effect::Store(slot, term)));
        for (&slot, &term) in slots.iter().zip(&value.terms) {
            let subdiagram = self.code.subdiagram();
            self.slots.add_last_value(slot, LastValue { unit, subdiagram, terms: vec![term] });
        }
        self.define(unit, Value::typed(value.ty, slots.iter().map(|&slot| g.load(slot))));
        self.define_fresh(unit, fresh);
        value
    }
}

pub fn symbol_value(term: crate::ir::Term) -> Value {
    Value::typed(Type { shape: Shape::Single, is_symbol: true }, [term])
}
