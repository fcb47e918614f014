//! Lowers the copies of a comprehension's element.

use std::rc::Rc;

use super::Lowerer;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::Graph;
use crate::ir::Term;
use crate::language::design::Comprehension;
use crate::language::nodes::{
    Diagram, EvaluateConstants, Gate, NodeId, Shape, Value, checked_index, pick,
};

fn is_bad_index(g: &Graph, index: Term, len: usize) -> Term {
    let is_inside = g.and(g.le(0.0, index), g.lt(index, len as f64));
    g.not(g.and(is_inside, g.eq(g.floor(index), index)))
}

impl Lowerer<'_> {
    pub(super) fn comprehension(&mut self, comprehension: &Comprehension) -> Result<Value> {
        let Comprehension { sequence, ref copies, .. } = *comprehension;
        // Only a size can be asked for before the copies are counted.
        if self.sequence(sequence).ty.parts()?.0 != copies.len() {
            self.open.sequences.remove(&sequence);
            return Err(Diagnostic::plain("the length of this comprehension is not known yet"));
        }
        let value = self.stacked(copies);
        self.open.sequences.remove(&sequence);
        Ok(value)
    }

    fn sequence(&mut self, node: NodeId) -> Rc<Value> {
        if let Some(items) = self.open.sequences.get(&node) {
            return items.clone();
        }
        let items = Rc::new(self.whole_value(node, Gate::Open));
        self.open.sequences.insert(node, items.clone());
        items
    }

    pub(super) fn loop_variable(&mut self, sequence: NodeId, index: usize) -> Result<Value> {
        let g = self.g;
        let items = self.sequence(sequence);
        pick(self, g, &items, g.constant(index as f64))
    }

    /// The index to use for `base[index]`. In `[if(i > 0, v[i - 1], 0) for i in ...]`, one copy has an
    /// index that is known to be bad. That is an error only if its value is chosen.
    pub(super) fn excused_index(&mut self, base: &Value, index: Term) -> Result<Term> {
        let g = self.g;
        if !self.open.sequences.is_empty()
            && !self.is_unconditional()
            && let Shape::Vector(len) | Shape::Matrix(len, _) = base.ty.shape
            && self.constants.is_constant(index)
            && self.constants.is_special_case(is_bad_index(g, index, len))
        {
            // Behind a wire it is no literal, and so is checked while running.
            let hidden = g.wire();
            g.connect(hidden, index);
            checked_index(self, g, hidden, len, &base.ty.to_string())?;
            return Ok(g.constant(0.0));
        }
        Ok(index)
    }
}
