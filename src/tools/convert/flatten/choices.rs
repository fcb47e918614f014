//! Turns sequences, selectors and switches over data nodes into test blocks.

use super::{Context, Flattener, ast, block, number, operation};
use crate::foundation::diagnostic::Result;
use crate::foundation::syntax::expression::Operator;
use crate::language::design::Form;
use crate::language::nodes::{Kind, NodeId};
use crate::language::read::ast::{Ast, Written};

/// The gate of a sequence's later children becomes a signal after so many, so that it stays short.
const LONGEST_GATE: usize = 8;

impl Flattener<'_> {
    /// A sequence or a selector, as a chain of `test` blocks.
    pub(super) fn tests(
        &mut self,
        children: Vec<NodeId>,
        is_sequence: bool,
        context: &Context,
    ) -> Result<Ast> {
        let goes_on_if = if is_sequence { Operator::NotEqual } else { Operator::Equal };
        let mut reached = context.clone();
        let mut values = Vec::new();
        for child in children {
            let value = self.input(child, &reached)?;
            values.push(value.clone());
            if values.len() % LONGEST_GATE == 0 {
                reached.gate = reached.gate.map(|gate| self.wire(gate, context));
            }
            reached = reached.gated(operation(value, goes_on_if, number(0.0)));
        }
        let Some(last) = values.pop() else { return Ok(number(f64::from(is_sequence))) };
        let mut result = block("test", [last.clone(), last, number(0.0)]);
        for value in values.into_iter().rev() {
            let rest = self.wire(result, context);
            result = if is_sequence {
                block("test", [value, rest, number(0.0)])
            } else {
                block("test", [value.clone(), value, rest])
            };
        }
        Ok(result)
    }

    pub(super) fn switch(
        &mut self,
        kind: &'static Kind,
        arguments: &[Option<NodeId>],
        context: &Context,
    ) -> Result<Ast> {
        let &[Some(key), Some(cases), otherwise, _] = arguments else {
            unreachable!("a switch has a key and cases")
        };
        let key = self.input(key, context)?;
        let mut unmatched = context.clone();
        let mut pairs = Vec::new();
        let Form::Pairs(cases) = &self.design.node(cases).form else {
            unreachable!("cases are pairs")
        };
        for &(label, case) in cases {
            let label = self.node(label, &context.inline())?;
            let matched = context.gated(operation(key.clone(), Operator::Equal, label.clone()));
            unmatched = unmatched.gated(operation(key.clone(), Operator::NotEqual, label.clone()));
            pairs.push((label, self.input(case, &matched)?));
        }
        let otherwise = otherwise.map(|node| self.input(node, &unmatched)).transpose()?;
        Ok(ast(Written::Builtin(
            kind,
            vec![Some(key), Some(ast(Written::Pairs(pairs))), otherwise, None],
        )))
    }
}
