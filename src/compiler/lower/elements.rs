//! Decides where long vectors stay [loops](super::parts::loops), and lowers a kind once for all elements.

use super::parts::loops::is_long;
use super::{Context, Lowerer, Mode};
use crate::foundation::diagnostic::Result;
use crate::language::design::{Form, Purpose, UnitId};
use crate::language::nodes::{Diagram, Gate, LoopOverElements, NodeId, Property, Type, Value};

impl Lowerer<'_> {
    /// Loops are made in the model's own diagram, and in no tree, group or query. Those only read them.
    pub(super) fn may_make_loops(&self) -> bool {
        let is_signal = self.at.region.is_some() && !self.region().is_subdiagram;
        let is_per_pair = matches!(self.at.mode, Mode::Pair(_));
        is_signal && self.at.level.is_none() && !is_per_pair && !self.at.couples_elements
    }

    /// Whether a unit's value is a loop.
    pub(super) fn holds_loop(&self, id: UnitId) -> bool {
        let unit = self.design.unit(id);
        let is_formula = matches!(
            unit.purpose,
            Purpose::Signal | Purpose::Param | Purpose::Argument | Purpose::Output
        );
        let is_models = unit.scope == self.design.owner(None).scope;
        is_formula && is_long(self.shapes.of_unit(id)) && (is_models || self.may_make_loops())
    }

    /// A value as a loop, or with a term for each element.
    pub(super) fn reshaped(&mut self, value: Value, as_loop: bool) -> Value {
        if as_loop {
            return Value::typed(value.ty, [self.loop_builder().rolled(&value)]);
        }
        self.unroll(value)
    }

    pub(super) fn unroll(&mut self, value: Value) -> Value {
        if !value.is_loop() {
            return value;
        }
        let unrolled = self.loop_builder().unroll(value);
        self.unless_too_large(unrolled)
    }

    pub(super) fn wires(&mut self, ty: Type, as_loop: bool) -> Value {
        let wires = self.loop_builder().wires(ty, as_loop);
        self.unless_too_large(wires)
    }

    /// A model that is too large is refused for that alone, so any stand-in will do.
    fn unless_too_large(&mut self, value: Result<Value>) -> Value {
        value.unwrap_or_else(|_| {
            self.problems.poison();
            Value::float(self.g.wire())
        })
    }

    fn goes_by_elements(&self, node: NodeId) -> bool {
        match self.design.node(node).form {
            Form::Use(kind, _) => kind.is_elementwise,
            Form::Chain(..) => true,
            _ => false,
        }
    }

    /// Runs the lowering of a node. If that goes element by element, its first long argument turns it into
    /// the body of a loop: from there on it works on one element, which stands for all.
    pub(super) fn over_elements(
        &mut self,
        node: NodeId,
        lower: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let ty = self.shapes.of_node(node);
        self.at.is_elementwise =
            is_long(ty) && self.may_make_loops() && self.goes_by_elements(node);
        let value = lower(self)?;
        Ok(if self.at.elements.is_some() { Value::typed(ty, value.terms) } else { value })
    }

    /// An argument as the present kind takes it.
    pub(super) fn argument_value(&mut self, node: NodeId, gate: Gate) -> Value {
        let value = self.value_or_loop(node, gate);
        if !(self.at.is_elementwise && is_long(value.ty)) {
            return self.unroll(value);
        }
        let mut loops = self.loop_builder();
        let group = loops.group_of(value.ty.shape);
        let element = loops.rolled(&value);
        self.at.elements = Some((group, value.ty.shape));
        Value::float(element)
    }

    /// Runs `body` on the one element that stands for all those of a loop.
    pub(super) fn on_element(
        &mut self,
        value: &Value,
        body: impl FnOnce(&mut Self, &Value) -> Result<Value>,
    ) -> Result<Value> {
        let group = self.loop_builder().group_of(value.ty.shape);
        let context = Context { elements: Some((group, value.ty.shape)), ..self.at };
        let element = self.within(context, |this| body(this, &Value::float(value.terms[0])))?;
        Ok(Value::typed(value.ty, element.terms))
    }

    /// Whether the input of a `sampled` has continuous states, and a node that mixes the elements of a long
    /// vector. Such states are stepped as one system, which needs a term for each.
    pub(super) fn couples_elements(&self, root: NodeId) -> bool {
        let design = self.design;
        let mixes = |node: NodeId| {
            let passes_on = matches!(
                design.node(node).form,
                Form::Instance(..) | Form::Named(..) | Form::Restart(_)
            );
            let is_harmless = design.has(node, Property::KeepsElementsApart)
                || design.has(node, Property::ReadsLength);
            !(passes_on || is_harmless || self.goes_by_elements(node))
                && design.inputs(node).into_iter().any(|input| is_long(self.shapes.of_node(input)))
        };
        design.subtree(root).any(|node| design.has(node, Property::Integrates))
            && design.subtree(root).any(mixes)
    }
}
