//! The operators of expressions.

use super::{Diagram, Gate, NodeId, Shape, Type, Value};
use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::expression::{Operator, Rank};
use crate::ir::{Binary, Graph, Term};

/// The type of operands of one rank, which meet from left to right.
pub fn chain_type(operands: &[(Type, Span)], operators: &[Operator]) -> Result<Type> {
    let mut left = operands[0].0;
    let mut result = Shape::Single;
    for (&operator, pair) in operators.iter().zip(operands.windows(2)) {
        let right = pair[1].0;
        if matches!(operator, Operator::Equal | Operator::NotEqual) {
            Type::common(&[left, right])?;
        } else if let Some(side) = [left, right].iter().position(|side| side.is_symbol) {
            let message = format!("`{}` needs numbers, but this is a symbol", operator.spelling());
            return Err(Diagnostic::error(pair[side].1, message)
                .hint("a symbol can only be compared, with `==` or `!=`"));
        }
        let own = Type::numbers(Type::broadcast(&[left, right])?);
        result = Type::broadcast(&[Type::numbers(result), own])?;
        left = if operator.rank() == Rank::Comparison { right } else { own };
    }
    Ok(Type::numbers(result))
}

/// Lowers operands of one rank, from left to right. `a < b < c` means `a < b and b < c`.
pub fn chain(
    model: &mut dyn Diagram,
    g: &Graph,
    operands: &[NodeId],
    operators: &[Operator],
) -> Result<Value> {
    let mut left = model.value(operands[0], Gate::Open);
    let mut comparisons: Option<Value> = None;
    for (&operator, &operand) in operators.iter().zip(&operands[1..]) {
        let gate = match (operator, left.ty.shape) {
            (Operator::And, Shape::Single) => Gate::Chosen(left.terms[0]),
            (Operator::Or, Shape::Single) => Gate::Chosen(g.not(left.terms[0])),
            _ => Gate::Open,
        };
        let right = model.value(operand, gate);
        model.spend(left.terms.len())?;
        let result = Value::zip([&left, &right], |[a, b]| apply(g, operator, a, b))?;
        if operator.rank() != Rank::Comparison {
            left = result;
            continue;
        }
        comparisons = Some(match &comparisons {
            Some(earlier) => Value::zip([earlier, &result], |[a, b]| g.and(a, b))?,
            None => result,
        });
        left = right;
    }
    Ok(comparisons.unwrap_or(left))
}

fn apply(g: &Graph, operator: Operator, a: Term, b: Term) -> Term {
    match operator {
        Operator::Or => g.or(a, b),
        Operator::And => g.and(a, b),
        Operator::Less => g.lt(a, b),
        Operator::LessOrEqual => g.le(a, b),
        Operator::Greater => g.lt(b, a),
        Operator::GreaterOrEqual => g.le(b, a),
        Operator::Equal => g.eq(a, b),
        Operator::NotEqual => g.ne(a, b),
        Operator::Add => g.add(a, b),
        Operator::Subtract => g.sub(a, b),
        Operator::Multiply => g.mul(a, b),
        Operator::Divide => g.div(a, b),
        Operator::Remainder => g.rem(a, b),
        Operator::Power => g.binary(Binary::Power, a, b),
    }
}
