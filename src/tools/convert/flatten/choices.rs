//! Turns sequences, selectors and switches over data nodes into test blocks.

use super::{Flattener, Surroundings, ast, block, operation};
use crate::foundation::diagnostic::Result;
use crate::foundation::syntax::expression::Operator;
use crate::language::design::Form;
use crate::language::nodes::{Kind, NodeId};
use crate::language::read::ast::{Ast, Written};

impl Flattener<'_> {
    /// A sequence or a selector, as a chain of `test` blocks.
    pub(super) fn tests(
        &mut self,
        children: Vec<NodeId>,
        is_sequence: bool,
        context: &Surroundings,
    ) -> Result<Ast> {
        let zero = ast(Written::Number(0.0));
        let mut reached = context.clone();
        let mut values = Vec::new();
        for child in children {
            let value = self.input(child, &reached)?;
            let goes_on = operation(
                value.clone(),
                if is_sequence { Operator::NotEqual } else { Operator::Equal },
                zero.clone(),
            );
            reached.gate = reached
                .gate
                .take()
                .map(|gate| if values.len() % 8 == 7 { self.wire(gate, context) } else { gate });
            reached = self.gated(&reached, goes_on);
            values.push(value);
        }
        let Some(last) = values.pop() else {
            return Ok(ast(Written::Number(f64::from(is_sequence))));
        };
        Ok(values.into_iter().rfold(
            block("test", [last.clone(), last, zero.clone()]),
            |rest, value| {
                let rest = self.wire(rest, context);
                block(
                    "test",
                    if is_sequence {
                        [value, rest, zero.clone()]
                    } else {
                        [value.clone(), value, rest]
                    },
                )
            },
        ))
    }

    pub(super) fn switch(
        &mut self,
        kind: &'static Kind,
        arguments: &[Option<NodeId>],
        context: &Surroundings,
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
            let label = self.node(label, &Surroundings { is_inline: true, ..context.clone() })?;
            let matched =
                self.gated(context, operation(key.clone(), Operator::Equal, label.clone()));
            unmatched =
                self.gated(&unmatched, operation(key.clone(), Operator::NotEqual, label.clone()));
            pairs.push((label, self.input(case, &matched)?));
        }
        let otherwise = otherwise.map(|node| self.input(node, &unmatched)).transpose()?;
        Ok(ast(Written::Builtin(
            kind,
            vec![Some(key), Some(ast(Written::Pairs(pairs))), otherwise, None],
        )))
    }
}
