//! Keeps long vectors and matrices as loops over their [`elements`].
//!
//! Such a vector is one term, in which `AgentId` stands for the index of an element. The vectors of one
//! length form a hidden group, whose agents are their elements. A loop computes just what a term for each
//! element would. So a kind that cannot work in one is given those terms, and that costs no other node anything.

use super::budget::Budget;
use super::constants::Constants;
use crate::compiler::lower::context::Context;
use crate::foundation::diagnostic::Result;
use crate::ir::{Graph, Group, Op, Term, elements};
use crate::language::Design;
use crate::language::nodes::{EvaluateConstants, LoopOverElements, Shape, Type, Value};

/// Below this many elements, a term for each is quicker.
const SHORTEST_LOOP: usize = 256;

pub fn is_long(ty: Type) -> bool {
    let is_array = matches!(ty.shape, Shape::Vector(_) | Shape::Matrix(..));
    is_array && !ty.is_symbol && ty.shape.count() >= SHORTEST_LOOP
}

/// The hidden group of this many elements, which is added to the model's groups if it is new.
pub fn hidden_group(design: &Design, group_sizes: &mut Vec<usize>, count: usize) -> Group {
    let first_hidden = design.owners.len() - 1;
    let known = group_sizes[first_hidden..].iter().position(|&size| size == count);
    let number = match known {
        Some(at) => first_hidden + at,
        None => {
            group_sizes.push(count);
            group_sizes.len() - 1
        }
    };
    Group(number as u32)
}

pub struct LoopBuilder<'s, 'a> {
    pub design: &'a Design,
    pub g: &'a Graph,
    pub at: Context,
    /// Whether new loops may be made here.
    pub is_allowed: bool,
    pub group_sizes: &'s mut Vec<usize>,
    pub constants: &'s mut Constants<'a>,
    pub budget: &'s mut Budget,
}

impl LoopBuilder<'_, '_> {
    pub fn group_of(&mut self, shape: Shape) -> Group {
        hidden_group(self.design, self.group_sizes, shape.count())
    }

    /// The same value with a term for each element.
    pub fn unroll(&mut self, value: Value) -> Result<Value> {
        if value.is_loop() {
            self.budget.spend(value.ty.shape.count(), self.at.node)?;
        }
        Ok(value.unrolled(self.g))
    }

    /// Wires for a value that is yet to come.
    pub fn wires(&mut self, ty: Type, as_loop: bool) -> Result<Value> {
        let g = self.g;
        if as_loop {
            return Ok(Value::typed(ty, [g.wire_over(Some(self.group_of(ty.shape)))]));
        }
        if is_long(ty) {
            self.budget.spend(ty.shape.count(), self.at.node)?;
        }
        Ok(Value::typed(ty, (0..ty.shape.count()).map(|_| g.wire())))
    }
}

impl LoopOverElements for LoopBuilder<'_, '_> {
    fn loops_over(&self, ty: Type) -> bool {
        self.is_allowed && is_long(ty)
    }

    fn index(&self, at: usize) -> Term {
        if self.at.elements.is_some() {
            elements::index(self.g)
        } else {
            self.g.constant(at as f64)
        }
    }

    fn generate(&mut self, ty: Type, element: &dyn Fn(Term) -> Term) -> Result<Value> {
        let g = self.g;
        if self.loops_over(ty) {
            return Ok(Value::typed(ty, [element(elements::index(g))]));
        }
        let count = ty.shape.count();
        self.budget.spend(count, self.at.node)?;
        Ok(Value::typed(ty, (0..count).map(|at| element(g.constant(at as f64)))))
    }

    fn rolled(&mut self, value: &Value) -> Term {
        let g = self.g;
        if value.terms.iter().all(|&term| term == value.terms[0]) {
            return value.terms[0];
        }
        match self.constants.array(&value.terms) {
            Some(array) => g.load_at(array, elements::index(g)),
            None => elements::listed(g, &value.terms),
        }
    }

    fn in_memory(&mut self, value: &Value) -> Term {
        let term = self.rolled(value);
        self.g.make(Op::Column(self.group_of(value.ty.shape)), &[term])
    }
}
