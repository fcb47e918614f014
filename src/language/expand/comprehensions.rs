//! Expands a comprehension into one copy of its element for each item of its sequence.
//!
//! So each element has its own state, its own uses of defines and its own stream of draws. Only
//! the types tell how long the sequence is, so until they are known there is one copy.

use super::{Expander, Position};
use crate::foundation::diagnostic::{Result, Span};
use crate::foundation::syntax::MOST_OPERATIONS;
use crate::foundation::syntax::document::Text;
use crate::language::design::{Comprehension, ComprehensionPlace, Form};
use crate::language::nodes::NodeId;
use crate::language::read::ast::WrittenComprehension;
use crate::language::too_large;

/// The variable of a comprehension, in one copy of its element.
pub(super) struct LoopVariable {
    name: Text,
    sequence: NodeId,
    index: usize,
    /// That of the comprehension around this one.
    outer: Option<usize>,
}

impl Expander<'_> {
    pub(super) fn comprehension(
        &mut self,
        span: Span,
        written: &WrittenComprehension,
        at: Position,
    ) -> Result<NodeId> {
        let first = self.design.nodes.len();
        // A `sum` around it goes over its elements, not over a group that they read.
        let inside = Position { reduction: None, ..at };
        let sequence = self.data(&written.sequence, inside.below(0), Some("for"));
        let place =
            ComprehensionPlace { path: at.path, span, root: self.design.unit(self.root).name.span };
        let count = self.lengths.get(&place).copied().unwrap_or(1);
        let mut copies = Vec::new();
        for index in 0..count {
            let name = written.variable.clone();
            let variable = Some(self.loop_variables.len());
            self.loop_variables.push(LoopVariable { name, sequence, index, outer: at.variable });
            let here = Position { variable, ..inside.below(1).below(index) };
            copies.push(self.data(&written.element, here, Some("for")));
            self.loop_variables.pop();
            let each = (self.design.nodes.len() - 1 - sequence.0 as usize) / copies.len();
            if each.saturating_mul(count) + first > MOST_OPERATIONS {
                return Err(too_large());
            }
            if self.report.has_errors() {
                break;
            }
        }
        let variable = written.variable.clone();
        let is_flattened = written.is_flattened;
        let comprehension = Comprehension { variable, sequence, copies, is_flattened, place };
        Ok(self.push(span, first, at, Form::Comprehension(comprehension.into())))
    }

    /// The variables of the comprehensions around a place, innermost first.
    fn variables_around(&self, at: Position) -> impl Iterator<Item = &LoopVariable> {
        let variable = |index: Option<usize>| Some(&self.loop_variables[index?]);
        std::iter::successors(variable(at.variable), move |inner| variable(inner.outer))
    }

    pub(super) fn loop_variable(&self, name: &str, at: Position) -> Option<Form> {
        let variable = self.variables_around(at).find(|variable| variable.name.as_str() == name)?;
        Some(Form::LoopVariable { sequence: variable.sequence, index: variable.index })
    }
}
