//! What leaves a tick: letters to agents, lines for the user, and calls to the host.
//!
//! A `send` posts the terms that it reads of the sender, and a kernel delivers them in order after the
//! ticks.

use indexmap::IndexMap;

use super::assign::Stores;
use super::{Context, Lowerer, Mode};
use crate::compiler::model::{Note, Part};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::document::Text;
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{
    Binary, Delivery, Effect, Fold, Graph, Group, Op, Outgoing, Slot, Statement, Term, Traits,
};
use crate::language::nodes::{
    Diagnose, Diagram, EmitCode, FaultMessage, Gate, HostCall, NeighbourQuery, NodeId, Phrase,
    Queue, ReadDesign, Shape, Target, Tree, Value,
};

/// Splits terms between a sender and its receivers.
struct Envelope {
    /// Each term that is read at sending, with the slot in which a receiver finds it.
    contents: IndexMap<Term, Slot>,
    unwired: Rewriter,
    split: Rewriter,
    /// Wires from this term on belong to defines inside the `send`.
    first_term: u32,
}

impl Envelope {
    /// The term as a receiver computes it.
    fn opened(&mut self, g: &Graph, root: Term) -> Term {
        let first = self.first_term;
        let root = self.unwired.apply(g, root, |term| match g.source(term) {
            _ if term.0 < first || g.op(term) == Op::Other => Step::Become(term),
            Some(source) if source < term && source.0 >= first => Step::Follow(source),
            _ => Step::Rebuild,
        });
        self.split.apply(g, root, |term| match g.op(term) {
            Op::Other => Step::Become(g.operand(g.operand(term, 0), 0)),
            Op::Constant(_) => Step::Become(term),
            _ if g.has(term, Traits::PAIR) => Step::Rebuild,
            _ => Step::Become(g.load(*self.contents.entry(term).or_insert_with(|| g.slot(None)))),
        })
    }

    /// The slot of the one id that a condition accepts, if it plainly accepts just one.
    fn only_receiver(&self, g: &Graph, condition: Term) -> Option<Slot> {
        let operands = g.operands(condition);
        match g.op(condition) {
            Op::Binary(Binary::Equal) => {
                let other =
                    operands[1 - operands.iter().position(|&side| g.op(side) == Op::AgentId)?];
                self.contents.values().copied().find(|&slot| g.op(other) == Op::Load(slot))
            }
            Op::Select if g.literal(operands[2]) == Some(0.0) => {
                operands[..2].iter().find_map(|&part| self.only_receiver(g, part))
            }
            _ => None,
        }
    }
}

/// Whether a condition reads nothing of a receiver but its id.
fn reads_only_id(g: &Graph, condition: Term) -> bool {
    postorder(g, [condition], |_| true).into_iter().all(|term| match g.op(term) {
        Op::Wire(_) => false,
        op => op.loaded().is_none_or(|slot| g.level(slot).is_none()),
    })
}

/// One assignment of a letter.
struct Assignment {
    /// The target as it is written.
    node: NodeId,
    target: Target,
    value: Value,
}

impl Lowerer<'_> {
    /// Hands values to a kernel.
    fn hand_out(&mut self, what: Outgoing, values: impl IntoIterator<Item = Term>) {
        let stores: Vec<_> = values
            .into_iter()
            .map(|term| Effect::Store(self.g.local(self.at.level), term))
            .collect();
        let values = stores.iter().filter_map(Effect::target).collect();
        self.code.emit(Statement::Do(stores));
        self.code.emit(Statement::Kernel(self.dynamics.trees.exits.len()));
        self.dynamics.trees.exits.push(crate::ir::Exit { what, level: self.at.level, values });
    }

    pub(super) fn note(&mut self, phrases: Vec<Phrase>, is_warning: bool) {
        let mut values = vec![self.time().row];
        let mut parts = Vec::new();
        for phrase in phrases {
            parts.push(match phrase {
                Phrase::Text(text) => Part::Text(text.as_str().to_owned()),
                Phrase::Value(value) => {
                    values.extend(value.terms);
                    Part::Value(value.ty)
                }
            });
        }
        self.hand_out(Outgoing::Note(self.outputs.messages.notes.len()), values);
        self.outputs.messages.notes.push(Note { node: Some(self.at.node), parts, is_warning });
    }

    pub(super) fn host_function(&mut self, function: HostCall, arguments: &[Term]) -> Term {
        let result = self.g.local(self.at.level);
        self.hand_out(
            Outgoing::Call { function: self.outputs.host.functions.len(), result },
            arguments.iter().copied(),
        );
        self.outputs.host.functions.push(function);
        self.g.load(result)
    }

    fn receiver_target(&mut self, node: NodeId, group: Group) -> Result<Target> {
        let target = self.target(node).map_err(|error| error.at(self.design.span(node)))?;
        let mut slots = target.choices.iter().flat_map(|(_, slots)| slots);
        if slots.any(|&slot| self.g.level(slot) != Some(group)) {
            let message = format!(
                "`{}` does not belong to the agents of `{}`",
                target.name,
                self.design.group_name(group)
            );
            return Err(Diagnostic::error(self.design.span(node), message)
                .hint("write the model's variables with `set`"));
        }
        Ok(target)
    }

    pub(super) fn post(&mut self, assignments: NodeId, filter: Option<NodeId>) -> Result<()> {
        let g = self.g;
        let group = self.design.groups(self.at.node)[0];
        let mut envelope = Envelope {
            contents: IndexMap::new(),
            unwired: Rewriter::default(),
            split: Rewriter::default(),
            first_term: g.term_count() as u32,
        };
        let mut writes = Vec::new();
        let condition =
            self.within(Context { mode: Mode::Pair(self.at.node), ..self.at }, |this| {
                for (node, source) in this.design.pairs(assignments).to_vec() {
                    let value = this.value(source, Gate::Open).map(|term| envelope.opened(g, term));
                    let mut target = this.receiver_target(node, group)?;
                    for (is_chosen, _) in &mut target.choices {
                        *is_chosen = envelope.opened(g, *is_chosen);
                    }
                    writes.push(Assignment { node, target, value });
                }
                let Some(filter) = filter else { return Ok(g.constant(1.0)) };
                let condition = this
                    .value(filter, Gate::Open)
                    .into_float()
                    .map_err(|error| error.at(this.design.span(filter)))?;
                Ok::<_, Diagnostic>(envelope.opened(g, condition))
            })?;
        // A bad value gives NaN, which the delivery finds.
        self.checks.take_for_pairs();
        let only_receiver = envelope.only_receiver(g, condition);
        let is_addressed =
            only_receiver.is_some() || filter.is_some() && reads_only_id(g, condition);
        // A letter to whoever is there misses nobody, unless nobody is there.
        let misses = if is_addressed || self.design.owner(Some(group)).active.is_none() {
            g.constant(1.0)
        } else {
            let is_deserted = self.is_deserted(group)?;
            envelope.opened(g, is_deserted)
        };
        self.hand_out(
            Outgoing::Letter(self.dynamics.trees.deliveries.len()),
            envelope.contents.keys().copied(),
        );
        let body = self.code.begin_procedure();
        let context = Context {
            region: None,
            counts: g.constant(1.0),
            ..self.top(Some(group), self.at.node)
        };
        let outcome = self.within(context, |this| this.deliver(condition, misses, writes));
        self.code.end_procedure();
        self.dynamics.trees.deliveries.push(Delivery {
            group,
            contents: envelope.contents.into_values().collect(),
            only_receiver,
            body,
        });
        outcome
    }

    /// Whether a group has no active agent.
    fn is_deserted(&mut self, group: Group) -> Result<Term> {
        let question = NeighbourQuery::over_group(self.g, &group, Fold::Sum, &[]);
        let count = self.within(self.top(None, self.at.node), |this| this.query(question))?;
        Ok(self.g.not(count[0]))
    }

    pub(super) fn warn_if(&mut self, condition: Term, message: &str) {
        if self.g.literal(condition) != Some(0.0) {
            let yes = self.code.label();
            let no = self.code.label();
            self.code.emit(Statement::Branch { condition, yes, no });
            self.code.emit(Statement::Label(yes));
            self.note(vec![Phrase::Text(Text::new(message, self.design.span(self.at.node)))], true);
            self.code.emit(Statement::Label(no));
        }
    }

    /// What one receiver does with a letter. With `misses` it is a loss if that one is not active.
    fn deliver(&mut self, condition: Term, misses: Term, writes: Vec<Assignment>) -> Result<()> {
        let g = self.g;
        let start = self.code.label();
        let end = self.code.label();
        let mut written = Stores::default();
        self.warn_if(
            g.and(g.not(self.owner().presence.active), g.and(misses, condition)),
            "this agent is not active, so what was sent to it is dropped",
        );
        let condition = g.and(self.owner().presence.active, condition);
        self.code.emit(Statement::Branch { condition, yes: start, no: end });
        self.code.emit(Statement::Label(start));
        for Assignment { node, target, mut value } in writes {
            if let Shape::Queue(..) = target.ty.shape {
                let queue = Queue::of(g, target.value(g))?;
                target
                    .accept(queue.item, &value)
                    .map_err(|error| error.at(self.design.span(node)))?;
                self.warn_if(
                    queue.is_full(g),
                    &format!(
                        "the queue `{}` is full, so what was sent to it is dropped",
                        target.name
                    ),
                );
                value = queue.pushed(g, &value);
            }
            let mut is_nowhere = g.constant(1.0);
            for &(is_chosen, _) in &target.choices {
                is_nowhere = g.and(is_nowhere, g.not(is_chosen));
            }
            let message = format!("an index into `{}` is fractional or out of range", target.name);
            self.checker().require(
                is_nowhere,
                is_nowhere,
                FaultMessage::Invalid { message, hint: "an index is a whole number, from 0" },
            );
            self.stores(&target, &value, &mut written)
                .map_err(|error| error.at(self.design.span(node)))?;
        }
        self.emit_stores(written);
        self.code.emit(Statement::Label(end));
        Ok(())
    }
}
