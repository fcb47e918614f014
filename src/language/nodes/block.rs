//! One use of a kind, with the helpers that read its arguments.

use super::{Absent, Diagram, FaultMessage, Gate, Kind, NodeId, Role, Value};
use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::number::brief;
use crate::ir::{Graph, Term};

pub struct Use<'a, Model: ?Sized> {
    pub model: &'a mut Model,
    pub g: &'a Graph,
    pub node: NodeId,
    pub kind: &'static Kind,
    pub arguments: &'a [Option<NodeId>],
}

pub type Block<'a> = Use<'a, dyn Diagram + 'a>;

impl<Model: Diagram + ?Sized> Use<'_, Model> {
    fn position(&self, name: &str) -> usize {
        self.kind.position(name).expect("a kind reads only its own parameters")
    }

    pub fn argument(&self, name: &str) -> Option<NodeId> {
        self.arguments[self.position(name)]
    }

    pub fn required(&self, name: &str) -> NodeId {
        self.argument(name).expect("the reader refuses a node without it")
    }

    pub fn has(&self, name: &str) -> bool {
        self.argument(name).is_some()
    }

    pub fn span(&self, name: &str) -> Span {
        self.model.span(self.argument(name).unwrap_or(self.node))
    }

    pub fn error(&self, name: &str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.span(name), message)
    }

    pub fn list(&self, name: &str) -> Vec<NodeId> {
        self.argument(name).map_or(Vec::new(), |list| self.model.list(list).to_vec())
    }

    pub fn text(&self, name: &str) -> Option<Text> {
        self.model.text(self.argument(name)?).cloned()
    }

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
        self.value_or_loop(name).numeric().map_err(|error| error.at(self.span(name)))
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
        match (self.argument(name), self.kind.params[self.position(name)].absent) {
            (Some(node), _) => self.model.value(node, gate),
            (None, Absent::Number(default)) => Value::float(self.g.constant(default)),
            (None, _) => Value::float(self.g.constant(0.0)),
        }
    }

    pub fn numbers(&mut self, name: &str) -> Result<Value> {
        self.value(name).numeric().map_err(|error| error.at(self.span(name)))
    }

    pub fn float(&mut self, name: &str) -> Result<Term> {
        self.value_or_loop(name).into_float().map_err(|error| error.at(self.span(name)))
    }

    /// Every item of a listed argument, as numbers.
    pub fn all_numbers(&mut self, name: &str) -> Result<Vec<Value>> {
        let nodes = self.list(name);
        let values: Vec<_> = nodes.iter().map(|&node| self.model.value(node, Gate::Open)).collect();
        let checked = nodes
            .into_iter()
            .zip(values)
            .map(|(node, value)| value.numeric().map_err(|error| error.at(self.model.span(node))));
        checked.collect()
    }

    /// An argument that is fixed before the run.
    pub fn fixed(&mut self, name: &str) -> Result<f64> {
        let term = self.float(name)?;
        self.model.known(term).ok_or_else(|| {
            self.error(name, format!("`{name}` must be known before the run"))
                .hint("build it from numbers and params only")
        })
    }

    pub fn flag(&mut self, name: &str) -> Result<bool> {
        Ok(self.fixed(name)? != 0.0)
    }

    pub fn whole(&mut self, name: &str, least: usize) -> Result<usize> {
        let value = self.fixed(name)?;
        if value.fract() != 0.0 || value < least as f64 {
            let message = format!("`{name}` must be a whole number from {least} up");
            return Err(self.error(name, format!("{message}, but is {}", brief(value))));
        }
        Ok(value as usize)
    }

    /// A time, as a whole number of intervals of `rows` rows each.
    pub fn intervals(&mut self, name: &str, rows: f64) -> Result<f64> {
        let time = self.fixed(name)?;
        let clock = self.model.clock();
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
        if self.model.is_flawed(failed)
            && let Some(value) = self.model.known(value)
        {
            return Err(Diagnostic::plain(message.replace("{}", &brief(value))).hint(hint));
        }
        if self.model.peek(failed) != Some(0.0) {
            self.model.require(failed, value, FaultMessage::Invalid { message, hint });
        }
        Ok(())
    }

    /// Stops the run if the value that a control node is handed is not finite.
    pub fn require_finite(&mut self, value: Term) {
        let what = format!("the value handed to `{}`", self.kind.name);
        self.model.require(self.g.not_finite(value), value, FaultMessage::NotFinite(what));
    }
}
