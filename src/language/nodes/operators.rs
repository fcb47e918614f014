//! The operators of expressions.

use super::{Diagram, Gate, NodeId, Shape, Value};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::expression::{Operator, Rank};
use crate::ir::{Binary, Graph, Term};

/// Lowers operands of one rank, from left to right.
pub fn chain(
    model: &mut dyn Diagram,
    g: &Graph,
    operands: &[NodeId],
    operators: &[Operator],
) -> Result<Value> {
    let mut left = model.value(operands[0], Gate::Open);
    let mut comparisons: Option<Value> = None;
    // Later operands are lowered even after an error, so that their own errors are found.
    let mut first_error = None;
    for (&operator, pair) in operators.iter().zip(operands.windows(2)) {
        let gate = match (operator, left.ty.shape) {
            (Operator::And, Shape::Single) => Gate::Chosen(left.terms[0]),
            (Operator::Or, Shape::Single) => Gate::Chosen(g.not(left.terms[0])),
            _ => Gate::Open,
        };
        let right = model.value(pair[1], gate);
        let spans = [model.span(pair[0]), model.span(pair[1])];
        let applied = model.spend(left.terms.len()).and_then(|()| {
            if matches!(operator, Operator::Equal | Operator::NotEqual) {
                Value::common_type(&[&left, &right])?;
            } else if let Some(side) = [&left, &right].iter().position(|side| side.ty.is_symbol) {
                let message =
                    format!("`{}` needs numbers, but this is a symbol", operator.spelling());
                return Err(Diagnostic::error(spans[side], message)
                    .hint("a symbol can only be compared, with `==` or `!=`"));
            }
            Value::zip([&left, &right], |[a, b]| apply(g, operator, a, b))
        });
        let outcome = applied.and_then(|result| {
            if operator.rank() != Rank::Comparison {
                return Ok(result);
            }
            comparisons = Some(match &comparisons {
                Some(earlier) => Value::zip([earlier, &result], |[a, b]| g.and(a, b))?,
                None => result,
            });
            Ok(right)
        });
        match outcome {
            Ok(next) => left = next,
            Err(error) => drop(first_error.get_or_insert(error)),
        }
    }
    first_error.map_or(Ok(comparisons.unwrap_or(left)), Err)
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
