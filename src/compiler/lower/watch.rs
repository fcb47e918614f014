//! Marks the places at which the nodes of a tree do something.
//!
//! No code is written for that here. [A pass](crate::compiler::passes) fills in the marks of the nodes
//! that anyone watches, and removes the others.

use super::parts::node_slots::{Mark, Sighting, Watch};
use super::{Lowerer, Mode};
use crate::compiler::model::Outcome;
use crate::ir::{Slot, Statement, Term};
use crate::language::design::{Form, Purpose, Status};
use crate::language::nodes::{EmitCode, NodeId, Shape, Tree, Value};

/// The value of a node with more elements than this is not shown.
const LONGEST_KEPT: usize = 256;

impl Lowerer<'_> {
    fn watch(&mut self, node: NodeId) -> Watch {
        self.slots.watch(self.g, node, self.design.level_of_node(node))
    }

    fn add_mark(&mut self, mark: Mark) {
        // The model can read the counts of a named node, so those are part of its state.
        if let Form::Named(..) = self.design.node(mark.node).form {
            self.watch(mark.node);
        }
        self.slots.marks.push(mark);
    }

    pub(super) fn mark_start(&mut self, node: NodeId) {
        let label = self.code.label();
        self.code.emit(Statement::Label(label));
        self.code.emit(Statement::Do(Vec::new()));
        self.slots.marks.push(Mark { node, label, sighting: Sighting::Start });
    }

    /// Marks that a behavior has this outcome here, if `happened` is 1. The next statement must be a `Do`.
    /// `result` holds the value of a success.
    pub(super) fn mark_outcome(
        &mut self,
        node: NodeId,
        outcome: Outcome,
        happened: Term,
        result: Option<Slot>,
    ) {
        let label = self.code.label();
        self.code.emit(Statement::Label(label));
        self.add_mark(Mark {
            node,
            label,
            sighting: Sighting::Outcome { outcome, happened, result },
        });
    }

    /// Marks that a data node in a tree has this value once its subdiagram has returned.
    pub(super) fn mark_value(&mut self, node: NodeId, value: &Value, is_ticked: bool) {
        let g = self.g;
        let region = self.region();
        if self.at.mode != Mode::Running {
            return;
        }
        let is_short = !value.is_loop() && value.terms.len() <= LONGEST_KEPT;
        if !region.is_subdiagram {
            let is_in_tree = self.design.unit(self.design.root_of(node)).purpose == Purpose::Tree;
            if is_short && is_in_tree {
                self.slots.formulas.insert(node, value.clone());
            }
            return;
        }
        let Some(label) = self.code.end_of_subdiagram() else { return };
        let sighting = Sighting::Value {
            is_reached: region.sampling,
            result: if value.ty.shape == Shape::Single { value.terms[0] } else { g.constant(1.0) },
            value: is_short.then(|| value.clone()),
            is_ticked,
        };
        self.add_mark(Mark { node, label, sighting });
    }

    pub(super) fn status(&mut self, node: NodeId, status: Status) -> Value {
        let outcome = match status {
            Status::State => return Value::symbol(self.slots.machine_state(self.g, node)),
            Status::Running => return Value::float(self.is_running(node)),
            Status::Successes => Outcome::Success,
            Status::Failures => Outcome::Failure,
            Status::Halts => Outcome::Halted,
        };
        Value::float(self.g.load(self.watch(node).count(outcome)))
    }
}
