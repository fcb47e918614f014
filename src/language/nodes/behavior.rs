//! The helpers with which a behavior writes its tick.

use super::{Exits, NodeId, Target, Tree, Use};
use crate::foundation::diagnostic::Result;
use crate::ir::{Effect, Label, Operand, ProcedureId, Slot, Statement, Term};

pub type Behavior<'a> = Use<'a, dyn Tree + 'a>;

impl Behavior<'_> {
    /// A slot that lasts from tick to tick, and starts at 0.
    pub fn slot(&self) -> Slot {
        self.g.slot(self.model.level())
    }

    /// A slot that is needed only within one tick.
    pub fn local(&self) -> Slot {
        self.g.local(self.model.level())
    }

    pub fn set(&mut self, slot: Slot, value: impl Operand) {
        self.model.code().emit(Statement::store(slot, value.term(self.g)));
    }

    /// Reads all values before it writes any.
    pub fn set_all(&mut self, stores: impl IntoIterator<Item = (Slot, Term)>) {
        let effects = stores.into_iter().map(|(slot, value)| Effect::Store(slot, value));
        self.model.code().emit(Statement::Do(effects.collect()));
    }

    pub fn label(&mut self) -> Label {
        self.model.code().label()
    }

    pub fn labels(&mut self, count: usize) -> Vec<Label> {
        (0..count).map(|_| self.label()).collect()
    }

    pub fn place(&mut self, label: Label) {
        self.model.code().emit(Statement::Label(label));
    }

    pub fn jump(&mut self, label: Label) {
        self.model.code().emit(Statement::Jump(label));
    }

    pub fn branch(&mut self, condition: impl Operand, yes: Label, no: Label) {
        self.model.code().emit(Statement::Branch { condition: condition.term(self.g), yes, no });
    }

    pub fn jump_if(&mut self, condition: impl Operand, label: Label) {
        let next = self.label();
        self.branch(condition, label, next);
        self.place(next);
    }

    pub fn dispatch(&mut self, index: impl Operand, targets: Vec<Label>) {
        self.model.code().emit(Statement::Dispatch { index: index.term(self.g), targets });
    }

    pub fn when(
        &mut self,
        condition: impl Operand,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let end = self.label();
        self.jump_if(self.g.not(condition), end);
        let outcome = body(self);
        self.place(end);
        outcome
    }

    pub fn is_running(&mut self) -> Term {
        self.model.is_running(self.node)
    }

    /// Emits what is done on this node's first tick only.
    pub fn on_start(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let is_running = self.is_running();
        self.when(self.g.not(is_running), body)
    }

    pub fn procedure(&mut self, body: impl FnOnce(&mut Self)) -> ProcedureId {
        let procedure = self.model.code().begin_procedure();
        body(self);
        self.model.code().end_procedure();
        procedure
    }

    pub fn succeed_with(&mut self, exits: Exits, value: impl Operand) {
        if let Some(slot) = exits.value {
            self.set(slot, value);
        }
        self.jump(exits.success);
    }

    pub fn succeed(&mut self, exits: Exits) {
        self.succeed_with(exits, 1.0);
    }

    pub fn tick(&mut self, child: NodeId, exits: Exits) {
        self.model.tick(child, exits);
    }

    /// Ticks a child, and has `then` emit what follows its success (true) and its failure (false)
    /// before the result is passed on.
    pub fn tick_then(
        &mut self,
        child: NodeId,
        exits: Exits,
        mut then: impl FnMut(&mut Self, bool),
    ) {
        let success = self.label();
        let failure = self.label();
        self.tick(child, Exits { success, failure, ..exits });
        for (label, succeeded, exit) in
            [(success, true, exits.success), (failure, false, exits.failure)]
        {
            self.place(label);
            then(self, succeeded);
            self.jump(exit);
        }
    }

    pub fn target(&mut self, name: &str) -> Result<Target> {
        self.model.target(self.required(name)).map_err(|error| error.at(self.span(name)))
    }

    /// A setting that decides where control goes.
    pub fn condition(&mut self, name: &str) -> Result<Term> {
        let value = self.float(name)?;
        self.require_finite(value);
        Ok(value)
    }

    /// A setting that is a time, as a number of rows.
    pub fn duration(&mut self, name: &str) -> Result<Term> {
        let seconds = self.float(name)?;
        let message = format!("`{}` needs a time that is a number, but got {{}}", self.kind.name);
        self.refuse(self.g.ne(seconds, seconds), seconds, message, "check the formula for it")?;
        if self.model.checks().is_flawed(self.g.lt(seconds, 0.0)) {
            return Err(self.error(name, "a duration cannot be negative").hint("write 0 for none"));
        }
        Ok(self.time.clock.rows_term(self.g, seconds))
    }

    /// A setting that is a count, or `forever`.
    pub fn count(&mut self, name: &str) -> Result<Term> {
        let g = self.g;
        let count = self.float(name)?;
        let is_bad = g.or(g.lt(count, 0.0), g.ne(count, g.floor(count)));
        let message = format!("`{name}` must be a whole number from 0 up, but is {{}}");
        self.refuse(is_bad, count, message, "use `round`, or write `forever` for no end")
            .map_err(|error| error.at(self.span(name)))?;
        Ok(count)
    }

    /// Keeps a setting as it is now, unless it never changes.
    pub fn keep(&mut self, value: Term) -> Term {
        if self.model.constants().is_constant(value) {
            return value;
        }
        let slot = self.slot_called("kept");
        self.set(slot, value);
        self.g.load(slot)
    }

    /// A slot, with what exported code calls it.
    pub fn slot_called(&mut self, role: &'static str) -> Slot {
        self.g.called(role, self.slot())
    }

    /// Reads a setting when the node starts.
    pub fn at_start(&mut self, read: impl FnOnce(&mut Self) -> Result<Term>) -> Result<Term> {
        let mut kept = self.g.constant(0.0);
        self.on_start(|this| {
            let value = read(this)?;
            kept = this.keep(value);
            Ok(())
        })?;
        Ok(kept)
    }
}
