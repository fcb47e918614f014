//! Reads the conditions of `--where`.

use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::expression::{Expression, ExpressionForm, Operator, parse};
use crate::runtime::sim::{Document, Error, ErrorKind};

/// Each comparison in a condition as it is written, and an expression that is 0 where it holds.
fn residuals(text: &str, condition: &Expression) -> Result<Vec<(String, String)>> {
    let refusal = || {
        Diagnostic::error(condition.span, "this is not an equation or a bound")
            .hint("write `y == 4`, `y <= 4` or `y >= 4`")
    };
    let ExpressionForm::Chain(operands, operators) = &condition.form else { return Err(refusal()) };
    if operators[0] == Operator::And {
        let parts = operands.iter().map(|part| residuals(text, part));
        return Ok(parts.collect::<Result<Vec<_>>>()?.concat());
    }
    let written = |side: &Expression| &text[side.span.start as usize..side.span.end as usize];
    let mut all = Vec::new();
    for (sides, operator) in operands.windows(2).zip(operators) {
        let left = written(&sides[0]);
        let right = written(&sides[1]);
        let residual = match operator {
            Operator::Equal => format!("({left}) - ({right})"),
            Operator::LessOrEqual => format!("max(({left}) - ({right}), 0)"),
            Operator::GreaterOrEqual => format!("min(({left}) - ({right}), 0)"),
            _ => return Err(refusal()),
        };
        all.push((format!("{left} {} {right}", operator.spelling()), residual));
    }
    Ok(all)
}

/// Makes the residuals of the conditions the document's only results.
pub fn set_conditions(document: &mut Document, conditions: &[String]) -> Result<(), Error> {
    let mut all = indexmap::IndexMap::new();
    for condition in conditions {
        let written = document.flag_text("--where", condition);
        let found = parse(&written).and_then(|parsed| residuals(condition, &parsed));
        all.extend(found.map_err(|error| Error::new(ErrorKind::Input, &error, &document.sources))?);
    }
    let result = |(name, residual): (String, String)| {
        let residual = document.flag_text("--where", &residual);
        (Text::new(&name, residual.span), residual)
    };
    document.edits.results = Some(all.into_iter().map(result).collect());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::foundation::diagnostic::Span;

    fn read(text: &str) -> Option<Vec<String>> {
        let parsed = parse(&Text::new(text, Span::new(0, 0, text.len()))).unwrap();
        Some(residuals(text, &parsed).ok()?.into_iter().map(|pair| pair.1).collect())
    }

    #[test]
    fn only_the_outermost_comparisons_are_conditions() {
        assert_eq!(read("x == if(a == 0 or b, 2, 3)").unwrap(), ["(x) - (if(a == 0 or b, 2, 3))"]);
        assert_eq!(
            read("((a <= 1) * (x) >= -(2))").unwrap(),
            ["min(((a <= 1) * (x)) - (-(2)), 0)"]
        );
        assert_eq!(read("0<=x<=1 and y==2").unwrap().len(), 3);
        for text in ["x", "x + 1", "x != 1", "x < 1", "x == 1 or x == 2", "not x == 1"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
