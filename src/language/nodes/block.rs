//! One use of a kind, with the helpers that read its arguments.

use std::ops::Deref;

use super::{Absent, Arguments, Diagram, FaultMessage, Gate, NodeId, Role, Timebase, Type, Value};
use crate::foundation::diagnostic::Result;
use crate::foundation::syntax::number::brief;
use crate::ir::{Graph, Term};

pub struct Use<'a, Model: ?Sized> {
    pub model: &'a mut Model,
    pub g: &'a Graph,
    pub given: Arguments<'a>,
    /// The type that its rule has given it.
    pub ty: Type,
    pub time: Timebase,
}

pub type Block<'a> = Use<'a, dyn Diagram + 'a>;

impl<'a, Model: ?Sized> Deref for Use<'a, Model> {
    type Target = Arguments<'a>;

    fn deref(&self) -> &Arguments<'a> {
        &self.given
    }
}

impl<Model: Diagram + ?Sized> Use<'_, Model> {
    /// An argument of any type, or its default.
    pub fn value(&mut self, name: &str) -> Value {
        self.value_through(name, self.gate(name))
    }

    /// The same, but a long one may be a loop.
    pub fn value_or_loop(&mut self, name: &str) -> Value {
        let gate = self.gate(name);
        match self.argument(name) {
            Some(node) => self.model.value_or_loop(node, gate),
            None => self.value(name),
        }
    }

    pub fn numbers_or_loop(&mut self, name: &str) -> Result<Value> {
        let value = self.value_or_loop(name);
        self.as_numbers(name, value)
    }

    fn gate(&self, name: &str) -> Gate {
        match self.kind.params[self.position(name)].role {
            Role::Sampled => Gate::Sampled,
            Role::First => Gate::First,
            Role::Pair => Gate::Pair,
            _ => Gate::Open,
        }
    }

    pub fn value_through(&mut self, name: &str, gate: Gate) -> Value {
        let param = &self.kind.params[self.position(name)];
        match (self.argument(name), param.absent) {
            (Some(node), _) if param.is_whole => self.model.whole_value(node, gate),
            (Some(node), _) => self.model.value(node, gate),
            (None, Absent::Number(default)) => Value::float(self.g.constant(default)),
            (None, _) => Value::float(self.g.constant(0.0)),
        }
    }

    pub fn numbers(&mut self, name: &str) -> Result<Value> {
        let value = self.value(name);
        self.as_numbers(name, value)
    }

    fn as_numbers(&mut self, name: &str, value: Value) -> Result<Value> {
        // Once a model is too large, a stand-in no longer has its type.
        self.model.spend(0)?;
        value.numeric().map_err(|error| error.at(self.span(name)))
    }

    pub fn float(&mut self, name: &str) -> Result<Term> {
        self.value_or_loop(name).into_float().map_err(|error| error.at(self.span(name)))
    }

    /// Every item of a listed argument, as numbers.
    pub fn all_numbers(&mut self, name: &str) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for node in self.list(name) {
            let value = self.model.value(node, Gate::Open);
            values.push(value.numeric().map_err(|error| error.at(self.design.span(node)))?);
        }
        Ok(values)
    }

    /// The value of a float, if that is known before the run.
    pub fn known(&mut self, node: NodeId) -> Result<Option<f64>> {
        let term = self.model.value(node, Gate::Open).into_float()?;
        Ok(self.model.constants().known(term))
    }

    /// An argument that is fixed before the run.
    pub fn fixed(&mut self, name: &str) -> Result<f64> {
        let term = self.float(name)?;
        let known = self.model.constants().known(term);
        self.require_known(name, known)
    }

    pub fn flag(&mut self, name: &str) -> Result<bool> {
        Ok(self.fixed(name)? != 0.0)
    }

    /// Has the code depend on an argument from which the type rule has taken a size.
    pub fn bake_size(&mut self, name: &str) -> Result<()> {
        self.whole(name, 1)?;
        Ok(())
    }

    pub fn whole(&mut self, name: &str, least: usize) -> Result<usize> {
        let value = self.fixed(name)?;
        self.require_whole(name, value, least)
    }

    /// A time, as a whole number of intervals of `rows` rows each.
    pub fn intervals(&mut self, name: &str, rows: f64) -> Result<f64> {
        let time = self.fixed(name)?;
        let clock = self.time.clock;
        let count = clock.steps(time) / rows;
        if count.fract() != 0.0 || count < 0.0 {
            let time = brief(time);
            let step = brief(clock.time(rows));
            let near = brief(clock.time(rows * count.round().max(1.0)));
            let other = if name == "time" { ", or use `transport_delay`" } else { "" };
            let message = format!("`{name}` must be a whole multiple of the step (dt) of {step}");
            return Err(self
                .error(name, format!("{message}, but is {time}"))
                .hint(format!("write {near}, or change `dt`{other}")));
        }
        Ok(count)
    }

    /// Refuses a bad value: at load if it is known by then, or else when the run meets it.
    /// `{}` in the message stands for the value.
    pub fn refuse(
        &mut self,
        failed: Term,
        value: Term,
        message: String,
        hint: &'static str,
    ) -> Result<()> {
        self.model.checks().refuse(failed, value, message, hint)
    }

    /// Stops the run if the value that a control node is handed is not finite.
    pub fn require_finite(&mut self, value: Term) {
        let what = format!("the value handed to `{}`", self.kind.name);
        self.model.checks().require(self.g.not_finite(value), value, FaultMessage::NotFinite(what));
    }
}
