//! Builds the trees' code: procedures of statements, with the labels that they jump to.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::ir::{Effect, Label, Level, ProcedureId, Statement};
use crate::language::nodes::{EmitCode, LoopBound, NodeId};

#[derive(Default)]
pub struct CodeBuilder {
    procedures: Vec<Vec<Statement>>,
    /// The procedures that are being written, the innermost last.
    open: Vec<ProcedureId>,
    labels: u32,
    /// The tick of each owner's tree.
    bodies: FxHashMap<Level, ProcedureId>,
    /// The procedure that halts each node. It is called first, and written at the end.
    halts: IndexMap<NodeId, ProcedureId>,
    on_halt: FxHashMap<NodeId, Vec<ProcedureId>>,
    shared: FxHashMap<NodeId, ProcedureId>,
    /// The outermost data node that is being lowered in a tree, the label of its return, and what follows that.
    subdiagram: Option<(NodeId, Label)>,
    deferred: Vec<Effect>,
    /// For each owner, what is done just before its tree ticks.
    before_trees: FxHashMap<Level, Vec<Effect>>,
    pub loops: Vec<LoopBound>,
}

impl CodeBuilder {
    pub fn new_procedure(&mut self) -> ProcedureId {
        self.procedures.push(Vec::new());
        ProcedureId(self.procedures.len() as u32 - 1)
    }

    /// Puts statements before and after those that a procedure has.
    pub fn surround(
        &mut self,
        procedure: ProcedureId,
        before: impl Iterator<Item = Statement>,
        after: impl Iterator<Item = Statement>,
    ) {
        let statements = &mut self.procedures[procedure.0 as usize];
        statements.splice(0..0, before);
        statements.extend(after);
    }

    pub fn set_body(&mut self, level: Level, body: ProcedureId) {
        self.bodies.insert(level, body);
    }

    pub fn body(&self, level: Level) -> Option<ProcedureId> {
        self.bodies.get(&level).copied()
    }

    /// Emits a call that halts a node that is running.
    pub fn call_halt(&mut self, node: NodeId) {
        let procedure = self.halts.get(&node).copied().unwrap_or_else(|| self.new_procedure());
        self.halts.insert(node, procedure);
        self.emit(Statement::Call(procedure));
    }

    /// The halts in the order of their first calls. Writing one may add more.
    pub fn halt_at(&self, index: usize) -> Option<(NodeId, ProcedureId)> {
        self.halts.get_index(index).map(|(&node, &procedure)| (node, procedure))
    }

    pub fn add_halt_hook(&mut self, node: NodeId, hook: ProcedureId) {
        self.on_halt.entry(node).or_default().push(hook);
    }

    pub fn call_halt_hooks(&mut self, node: NodeId) {
        for hook in self.on_halt.remove(&node).unwrap_or_default() {
            self.emit(Statement::Call(hook));
        }
    }

    /// A procedure of a node's that other nodes can find, before or after it is lowered.
    pub fn shared_procedure(&mut self, node: NodeId) -> ProcedureId {
        let procedure = self.shared.get(&node).copied().unwrap_or_else(|| self.new_procedure());
        *self.shared.entry(node).or_insert(procedure)
    }

    pub fn before_tree(&mut self, level: Level) -> &mut Vec<Effect> {
        self.before_trees.entry(level).or_default()
    }

    /// Returns the label that is to stand where the subdiagram has returned.
    pub fn begin_subdiagram(&mut self, root: NodeId) -> Label {
        let end = self.label();
        self.subdiagram = Some((root, end));
        self.deferred.clear();
        end
    }

    pub fn end_of_subdiagram(&self) -> Option<Label> {
        self.subdiagram.map(|(_, end)| end)
    }

    pub fn subdiagram(&self) -> Option<NodeId> {
        self.subdiagram.map(|(root, _)| root)
    }

    /// Keeps an effect until the subdiagram has returned.
    pub fn defer(&mut self, effect: Effect) {
        self.deferred.push(effect);
    }

    /// Returns the deferred effects.
    pub fn end_subdiagram(&mut self) -> Vec<Effect> {
        self.subdiagram = None;
        std::mem::take(&mut self.deferred)
    }

    pub fn take_procedures(&mut self) -> Vec<Vec<Statement>> {
        std::mem::take(&mut self.procedures)
    }
}

impl EmitCode for CodeBuilder {
    fn emit(&mut self, statement: Statement) {
        if let Some(open) = self.open.last() {
            self.procedures[open.0 as usize].push(statement);
        }
    }

    fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    fn bound_loop(&mut self, bound: LoopBound) {
        self.loops.push(bound);
    }

    fn begin_procedure(&mut self) -> ProcedureId {
        let procedure = self.new_procedure();
        self.reopen(procedure);
        procedure
    }

    fn end_procedure(&mut self) {
        self.open.pop();
    }

    fn reopen(&mut self, procedure: ProcedureId) {
        self.open.push(procedure);
    }
}
