//! Keeps the model's long vectors and matrices as loops over their [`elements`].
//!
//! Loops only save time and memory: they compute what a term for each element would. So whatever
//! they cannot express is an error here, after which the model is lowered again without them.

use super::{Context, Lowerer, Mode};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{Fold, Group, Level, Op, Term, Traits, elements};
use crate::language::design::{Form, Purpose, UnitId};
use crate::language::nodes::{
    Diagnose, EvaluateConstants, Gate, LoopOverElements, NodeId, Shape, Type, Value,
};
use crate::language::{MOST_CELLS, too_much_state};

/// Below this many elements, a term for each is quicker.
const SHORTEST_LOOP: usize = 256;

pub(super) fn no_loop(what: &str) -> Diagnostic {
    Diagnostic::plain(format!(
        "{what} needs code for each element, and the vector is too long for that"
    ))
    .hint("use a shorter vector, or a group of agents in its place")
}

impl Lowerer<'_> {
    fn is_long(&self, ty: Type) -> bool {
        let is_array = matches!(ty.shape, Shape::Vector(_) | Shape::Matrix(..)) && !ty.is_symbol;
        self.loops.is_allowed && is_array && ty.shape.count() >= SHORTEST_LOOP
    }

    /// Loops stand in the model's own diagram, and in no tree, group or query.
    fn is_in_diagram(&self) -> bool {
        let is_signal = self.at.region.is_some() && !self.region().is_subdiagram;
        is_signal && self.at.level.is_none() && !matches!(self.at.mode, Mode::Pair(_))
    }

    /// The group whose agents are the elements of all loops of this shape's length.
    pub(super) fn group_of(&mut self, shape: Shape) -> Group {
        let sizes = &mut self.out.group_sizes;
        let first = self.design.owners.len() - 1;
        let known = sizes[first..].iter().position(|&size| size == shape.count());
        sizes.extend(known.is_none().then_some(shape.count()));
        Group(known.map_or(sizes.len() - 1, |at| first + at) as u32)
    }

    /// Whose the slots of the present block are: its owner's, or its elements'.
    pub(super) fn slot_level(&self) -> Level {
        self.at.elements.map(|(group, _)| group).or(self.at.level)
    }

    /// Whether a unit's value is a loop, if it has this type.
    pub(super) fn holds_loop(&self, unit: UnitId, ty: Type) -> bool {
        let unit = self.design.unit(unit);
        let is_formula = matches!(
            unit.purpose,
            Purpose::Signal | Purpose::Param | Purpose::Argument | Purpose::Output
        );
        let is_models = unit.scope == self.design.owner(None).scope;
        is_formula && self.is_long(ty) && (is_models || self.is_in_diagram())
    }

    /// A value in the form in which a unit holds it.
    pub(super) fn as_held_by(&mut self, unit: UnitId, value: Value) -> Value {
        let held = match self.holds_loop(unit, value.ty) {
            true => self.rolled(&value).map(|term| Value::typed(value.ty, [term])),
            false => self.unroll(value.clone()),
        };
        held.map_err(|error| self.error(self.at.node, error)).unwrap_or(value)
    }

    fn unroll(&mut self, value: Value) -> Result<Value> {
        self.spend(if value.is_loop() { value.ty.shape.count() } else { 0 })?;
        Ok(value.unrolled(self.g))
    }

    /// Runs the lowering of a node. If that goes element by element and meets a long argument, it
    /// works on one element, which stands for all.
    pub(super) fn over_elements(
        &mut self,
        node: NodeId,
        lower: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        self.at.is_elementwise = self.is_in_diagram()
            && match self.design.node(node).form {
                Form::Use(kind, _) => kind.is_elementwise,
                ref form => matches!(form, Form::Chain(..)),
            };
        let outcome = lower(self);
        let Some((_, shape)) = self.at.elements else { return outcome };
        self.suppose(Type { shape, is_symbol: false });
        let value = outcome?;
        if value.ty != Type::default() {
            return Err(self.mismatch(value.ty, shape));
        }
        Ok(Value::new(shape, value.terms))
    }

    fn mismatch(&self, one: Type, other: Shape) -> Diagnostic {
        let both = [&Value::typed(one, []), &Value::new(other, [])];
        Value::common_shape(&both).err().unwrap_or_else(|| no_loop("this"))
    }

    /// An argument as the present kind takes it.
    pub(super) fn argument_value(&mut self, node: NodeId, gate: Gate) -> Value {
        let value = self.value_or_loop(node, gate);
        let taken = match self.at.elements {
            Some((_, shape)) if ![shape, Shape::Single].contains(&value.ty.shape) => {
                Err(self.mismatch(value.ty, shape))
            }
            _ if matches!(gate, Gate::Pair) => self.unroll(value),
            _ if self.at.is_elementwise && self.is_long(value.ty) => {
                self.at.elements = Some((self.group_of(value.ty.shape), value.ty.shape));
                self.rolled(&value).map(Value::float)
            }
            _ => self.unroll(value),
        };
        taken
            .map_err(|error| self.error(self.at.node, error))
            .unwrap_or_else(|()| Value::float(self.g.wire()))
    }

    /// Whether a term differs from one element of the present block to the next.
    pub(super) fn is_per_element(&self, term: Term) -> bool {
        self.at.elements.is_some() && self.g.has(term, Traits::AGENT)
    }

    /// A check of each element as one check: whether any fails, and the value of the first that does.
    pub(super) fn of_first_failure(&self, failed: Term, value: Term) -> (Term, Term) {
        let (g, Some((group, _))) = (self.g, self.at.elements) else { return (failed, value) };
        if !self.is_per_element(failed) {
            return (failed, elements::at(g, value, g.constant(0.0)));
        }
        let failing = g.select(failed, elements::index(g), f64::INFINITY);
        let first = elements::fold(g, g.make(Op::Column(group), &[failing]), Fold::Min);
        (g.lt(first, f64::INFINITY), elements::at(g, value, first))
    }

    /// Gives up the loop if a rare condition is known to hold for one of its elements.
    pub(super) fn refuse_special_elements(&mut self, condition: Term) {
        let (g, Some((_, shape))) = (self.g, self.at.elements) else { return };
        let at = |index: usize| elements::at(g, condition, g.constant(index as f64));
        if self.is_constant(at(0))
            && (0..shape.count()).any(|index| self.peek(at(index)) != Some(0.0))
        {
            self.error(self.at.node, no_loop("an element that is out of range"));
        }
    }

    /// Runs `body` for what all elements of the present block share.
    pub(super) fn for_all_elements<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        self.within(Context { elements: None, ..self.at }, body)
    }
}

impl LoopOverElements for Lowerer<'_> {
    fn value_or_loop(&mut self, node: NodeId, gate: Gate) -> Value {
        match gate {
            // Each element makes its own choice.
            Gate::Chosen(condition) if self.is_per_element(condition) => {
                self.through_gate(node, Gate::Open)
            }
            _ => self.through_gate(node, gate),
        }
    }

    fn loops_over(&self, ty: Type) -> bool {
        self.is_long(ty) && self.is_in_diagram()
    }

    fn generate(&mut self, ty: Type, element: &dyn Fn(Term) -> Term) -> Result<Value> {
        let g = self.g;
        let count = ty.shape.count();
        if !self.loops_over(ty) {
            self.spend(count)?;
            return Ok(Value::typed(ty, (0..count).map(|at| element(g.constant(at as f64)))));
        }
        self.loops.is_used = true;
        (count <= MOST_CELLS)
            .then(|| Value::typed(ty, [element(elements::index(g))]))
            .ok_or_else(too_much_state)
    }

    fn rolled(&mut self, value: &Value) -> Result<Term> {
        let g = self.g;
        self.loops.is_used = true;
        if value.terms.iter().all(|&term| term == value.terms[0]) {
            return Ok(value.terms[0]);
        }
        match value.terms.iter().map(|&term| self.peek(term)).collect::<Option<Vec<_>>>() {
            Some(known) => Ok(g.load_at(g.table(known), elements::index(g))),
            None => Ok(elements::listed(g, &value.terms)),
        }
    }

    fn in_memory(&mut self, value: &Value) -> Result<Term> {
        let term = self.rolled(value)?;
        let group = self.group_of(value.ty.shape);
        Ok(self.g.make(Op::Column(group), &[term]))
    }

    fn multiplies_in_kernel(&self, elements: usize) -> bool {
        self.loops_over(Type { shape: Shape::Vector(elements), is_symbol: false })
    }
}
