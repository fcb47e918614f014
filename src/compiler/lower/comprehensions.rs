//! Lowers the copies of a comprehension's element, and tells how many there should be.

use super::Lowerer;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::Term;
use crate::language::design::Comprehension;
use crate::language::nodes::{
    Diagnose, EvaluateConstants, Gate, NodeId, ReadInputs, Shape, Value, checked_index, pick,
};

impl Lowerer<'_> {
    pub(super) fn comprehension(&mut self, comprehension: &Comprehension) -> Result<Value> {
        let Comprehension { sequence, ref copies, is_flattened, place, .. } = *comprehension;
        let g = self.g;
        let mark = self.diagnostics.mark();
        let items = self.value(sequence, Gate::Open);
        let (len, _) = items.ty.parts().map_err(|error| {
            error.at(self.span(sequence)).hint(
                "`for` goes over a vector or the rows of a matrix; to count, write `for i in range(n)`",
            )
        })?;
        if len != copies.len() && self.diagnostics.is_clean_since(mark) {
            self.miscounted.push((place, len));
        }
        let mut nodes = Vec::new();
        let mut values = Vec::new();
        for (index, &copy) in copies.iter().enumerate().take(len) {
            let item = pick(self, g, &items, g.constant(index as f64))?;
            self.loop_items.insert(sequence, item);
            let value = self.value(copy, Gate::Open);
            self.loop_items.remove(&sequence);
            if !is_flattened {
                nodes.push(copy);
                values.push(value);
                continue;
            }
            for part in 0..value.ty.parts()?.0 {
                nodes.push(copy);
                values.push(pick(self, g, &value, g.constant(part as f64))?);
            }
        }
        let mut whole = self.stacked(&nodes, &values)?;
        if len > copies.len() {
            // Its readers need only its shape, since all is lowered again with the missing copies.
            let count = values.len() * len / copies.len();
            whole.ty.shape = match whole.ty.shape {
                Shape::Matrix(_, columns) => Shape::Matrix(count, columns),
                _ => Shape::Vector(count),
            };
            self.spend(whole.ty.shape.count())?;
            whole = Value::typed(whole.ty, std::iter::repeat_n(g.wire(), whole.ty.shape.count()));
        }
        Ok(whole)
    }

    pub(super) fn loop_variable(&self, sequence: NodeId) -> Result<Value> {
        let item = self.loop_items.get(&sequence).cloned();
        item.ok_or_else(|| Diagnostic::plain("this is read outside its comprehension"))
    }

    /// The index to use for `base[index]`. In `[if(i > 0, v[i - 1], 0) for i in ...]`, one copy has an
    /// index that is known to be bad. That is an error only if its value is chosen.
    pub(super) fn excused_index(&mut self, base: &Value, index: Term) -> Result<Term> {
        let g = self.g;
        if !self.loop_items.is_empty()
            && !self.is_unconditional()
            && let Shape::Vector(len) | Shape::Matrix(len, _) = base.ty.shape
            && let Some(known) = self.peek(index)
            && (known.fract() != 0.0 || !(0.0..len as f64).contains(&known))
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
