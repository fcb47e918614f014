//! What a behavior may ask of the model while it lowers itself.

use super::super::assign::Stores;
use super::super::{Context, Lowerer};
use crate::compiler::model::Outcome;
use crate::foundation::diagnostic::Result;
use crate::ir::{Effect, Level, ProcedureId, Slot, Statement, Term};
use crate::language::design::Form;
use crate::language::nodes::{
    Diagram, EmitCode, Exits, Gate, HostCall, NodeId, PRIORITY, Phrase, Property, Target, Tree,
    Value,
};

impl Tree for Lowerer<'_> {
    fn code(&mut self) -> &mut dyn EmitCode {
        &mut self.code
    }

    fn tick(&mut self, child: NodeId, exits: Exits) {
        self.within(Context { node: child, ..self.at }, |this| {
            this.mark_start(child);
            if this.ticks_in_steps(child) {
                this.tick_behavior(child, exits)
            } else {
                this.tick_data(child, exits)
            }
        });
    }

    fn halt(&mut self, child: NodeId) {
        let Some(flag) = self.flag(child) else { return };
        let yes = self.code.label();
        let no = self.code.label();
        self.code.emit(Statement::Branch { condition: self.g.load(flag), yes, no });
        self.code.emit(Statement::Label(yes));
        self.code.call_halt(child);
        self.code.emit(Statement::Label(no));
    }

    fn is_running(&mut self, node: NodeId) -> Term {
        self.flag(node).map_or(self.g.constant(0.0), |flag| self.g.load(flag))
    }

    fn call_on_halt(&mut self, procedure: ProcedureId) {
        self.code.add_halt_hook(self.at.node, procedure);
    }

    fn priority(&self, child: NodeId) -> Option<NodeId> {
        self.design
            .kind(child)
            .filter(|kind| kind.is(&PRIORITY))
            .and_then(|_| self.design.arguments(child)[1])
    }

    fn goal(&mut self, node: NodeId) -> (Term, ProcedureId) {
        self.spawnable(node)
    }

    fn enclosing(&self, property: Property) -> NodeId {
        let design = self.design;
        let inner = self.at.node;
        let is_around = |&outer: &NodeId| design.has(outer, property) && design.holds(outer, inner);
        self.open.behaviors.iter().copied().rfind(is_around).unwrap_or(inner)
    }

    fn skip_flag(&self) -> Slot {
        self.owner().skipped
    }

    fn tick_rows(&self) -> f64 {
        self.owner().presence.period
    }

    fn level(&self) -> Level {
        self.at.level
    }

    fn slot_of(&mut self, node: NodeId, role: u8) -> Slot {
        self.slots.shared(self.g, self.design.bare(node), role, self.at.level)
    }

    fn procedure_of(&mut self, node: NodeId) -> ProcedureId {
        self.code.shared_procedure(self.design.bare(node))
    }

    fn assign(&mut self, assignments: NodeId) {
        let written = self.stores_of(assignments);
        self.emit_stores(written);
    }

    fn assign_while_running(&mut self, assignments: NodeId) -> Vec<Effect> {
        self.assign_as_action(assignments)
    }

    fn target(&mut self, node: NodeId) -> Result<Target> {
        self.target_of(node)
    }

    fn write(&mut self, target: &Target, value: &Value) -> Result<()> {
        let mut written = Stores::default();
        self.stores(target, value, &mut written).map(|()| self.emit_stores(written))
    }

    fn version(&self, node: NodeId) -> Term {
        self.version_of(node)
    }

    fn is_set_at_first(&self, node: NodeId) -> bool {
        !matches!(self.design.node(node).form, Form::Read(unit) if self.design.is_undeclared(unit))
    }

    fn unset(&mut self, target: &Target) {
        if let Some(version) = self.slots.version(target.first_slot) {
            self.code.emit(Statement::store(version, self.g.neg(self.g.abs(version))));
        }
    }

    fn warn_of_unset_keys(&mut self, node: NodeId) {
        self.watch_for_unset_keys(node);
    }

    fn enum_value(&mut self, symbol: Term) -> Term {
        self.param_named_by(symbol)
    }

    fn value_with_item(&mut self, node: NodeId, item: &Value) -> Value {
        self.open.items.push(item.clone());
        self.within(Context { item: Some(self.open.items.len() - 1), ..self.at }, |this| {
            this.value(node, Gate::Open)
        })
    }

    fn value_since(&mut self, node: NodeId, since: Slot) -> Value {
        self.within(Context { since: Some(since), ..self.at }, |this| this.value(node, Gate::Open))
    }

    fn send(&mut self, assignments: NodeId, filter: Option<NodeId>) -> Result<()> {
        self.post(assignments, filter)
    }

    fn say(&mut self, phrases: Vec<Phrase>) {
        self.note(phrases, false);
    }

    fn pause_if(&mut self, condition: Term) {
        let g = self.g;
        let row = self.dynamics.row;
        let paused = self.dynamics.trees.paused;
        let met = g.slot(self.at.level);
        self.code.emit(Statement::store(paused, g.or(paused, condition)));
        self.code.emit(Statement::store(met, g.select(condition, g.add(row, 1.0), met)));
        self.slots.breakpoints.push((self.at.node, met));
    }

    fn call_host(&mut self, function: HostCall, arguments: &[Term]) -> Term {
        self.host_function(function, arguments)
    }

    fn show_state(&mut self, symbol: Term) {
        let wire = self.slots.machine_state(self.g, self.at.node);
        self.g.connect(wire, symbol);
    }

    fn count_taken(&mut self, transition: NodeId) {
        self.mark_outcome(transition, Outcome::Success, self.g.constant(1.0), None);
        self.code.emit(Statement::Do(Vec::new()));
    }
}
