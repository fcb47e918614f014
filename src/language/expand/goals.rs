//! Expands what is peculiar to `spawn` and `send`: copies of a goal, and others' variables.

use super::{Expander, Position};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::expression::Operator;
use crate::foundation::syntax::{DEEPEST, MOST_OPERATIONS};
use crate::ir::Group;
use crate::language::design::{Form, Purpose, Unit};
use crate::language::nodes::{Kind, Meaning, NodeId};
use crate::language::read::ast::{Ast, Written};
use crate::language::too_large;

/// Each tick looks for the oldest copy as often as there are copies at work.
const MOST_COPIES: f64 = 1000.0;

impl Expander<'_> {
    /// Copies are made before anything is lowered, so only plain arithmetic can count them.
    fn plain_number(&mut self, node: NodeId, budget: &mut usize) -> Option<f64> {
        *budget = budget.checked_sub(1)?;
        match &self.design.node(node).form {
            Form::Number(number) => Some(*number),
            &Form::Read(unit) => {
                let Unit { purpose, node, .. } = *self.design.unit(unit);
                match purpose {
                    Purpose::Param => self.design.counting_params.push(unit),
                    Purpose::Argument => {}
                    _ => return None,
                }
                self.plain_number(node?, budget)
            }
            Form::Chain(operands, operators) => {
                let operands = operands.to_vec();
                let operators = operators.to_vec();
                let mut result = self.plain_number(operands[0], budget)?;
                for (&operand, operator) in operands[1..].iter().zip(operators) {
                    let right = self.plain_number(operand, budget)?;
                    match operator {
                        Operator::Add => result += right,
                        Operator::Subtract => result -= right,
                        Operator::Multiply => result *= right,
                        Operator::Divide => result /= right,
                        _ => return None,
                    }
                }
                Some(result)
            }
            _ => None,
        }
    }

    fn count_of_copies(&mut self, capacity: NodeId) -> Result<usize> {
        let mut budget = DEEPEST;
        if let Some(count) = self.plain_number(capacity, &mut budget)
            && count.fract() == 0.0
            && (0.0..=MOST_COPIES).contains(&count)
        {
            return Ok(count as usize);
        }
        let message = format!("`capacity` must be a whole number from 0 to {MOST_COPIES}");
        let hint = "write a number, or params and arguments with `+`, `-`, `*` and `/`";
        Err(Diagnostic::error(self.design.node(capacity).span, message).hint(hint))
    }

    pub(super) fn copies(
        &mut self,
        goal: &Ast,
        capacity: Option<NodeId>,
        at: Position,
    ) -> Result<NodeId> {
        let count = match capacity {
            Some(capacity) => self.count_of_copies(capacity)?,
            None => 1,
        };
        let mut named = None;
        goal.visit(&mut |inner| {
            if named.is_none() && matches!(inner.form, Written::Named(..)) {
                named = Some(inner.span);
            }
        });
        if count != 1
            && let Some(span) = named
        {
            return Err(Diagnostic::error(span, "a goal with several copies cannot hold a `name`")
                .hint("put the goal under `define`, where each use has names of its own"));
        }
        let first = self.design.nodes.len();
        let mut copies = Vec::new();
        for _ in 0..count {
            copies.push(self.node(goal, Position { is_child: true, is_goal: true, ..at }));
            if (self.design.nodes.len() - first) / copies.len() * count + first > MOST_OPERATIONS {
                return Err(too_large());
            }
        }
        Ok(self.push(goal.span, first, at, Form::List(copies)))
    }

    pub(super) fn receivers(&self, kind: &Kind, written: &[Option<Ast>]) -> Result<Group> {
        let given = kind.position_of(Meaning::Receivers).and_then(|at| written[at].as_ref());
        match given.map(|ast| &ast.form) {
            Some(Written::Text(name)) => self.group(name),
            _ => Err(Diagnostic::plain("`to` names a group of agents")),
        }
    }

    /// The name is the receiver's, and an index the sender's.
    pub(super) fn receiver_variable(&mut self, ast: &Ast, at: Position) -> NodeId {
        if let Written::Index(base, index) = &ast.form {
            let first = self.design.nodes.len();
            let form = Form::Index(
                self.receiver_variable(base, at.below(0)),
                self.data(index, at.below(1), Some("[]")),
            );
            return self.push(ast.span, first, at, form);
        }
        let scope = match at.query {
            Some(query) => self.design.owner(Some(self.queries[query][0])).scope,
            None => at.scope,
        };
        self.data(ast, Position { scope, ..at }, Some("send"))
    }
}
