//! C expressions, with no more brackets than they need. Each operation means what `ir::op` defines.

use super::names::literal;
use crate::ir::{Binary, Slot, Unary};

/// The tighter come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Atom,
    Prefix,
    Product,
    Sum,
    Comparison,
    Choice,
}

#[derive(Clone)]
pub struct CExpression {
    pub text: String,
    precedence: Precedence,
    /// It is an `int` that is 0 or 1. This is the text of its opposite.
    opposite: Option<String>,
    pub constant: Option<f64>,
    /// The slots whose present values it reads.
    pub reads: Vec<Slot>,
}

/// A function that the code may need, and its text.
pub type Helper = (&'static str, &'static str);

const MINIMUM: Helper = ("minimum", include_str!("c/minimum.c"));
const MAXIMUM: Helper = ("maximum", include_str!("c/maximum.c"));
const MODULO: Helper = ("modulo", include_str!("c/modulo.c"));
const POWER: Helper = ("power", include_str!("c/power.c"));
const UNIFORM: Helper = ("uniform", include_str!("c/uniform.c"));
pub const CELL: Helper = ("cell", include_str!("c/cell.c"));

impl CExpression {
    fn new(text: String, precedence: Precedence, parts: &[&Self]) -> Self {
        Self {
            text,
            precedence,
            opposite: None,
            constant: None,
            reads: parts.iter().flat_map(|part| &part.reads).copied().collect(),
        }
    }

    fn truth(text: String, precedence: Precedence, parts: &[&Self]) -> Self {
        Self { opposite: Some(format!("!({text})")), ..Self::new(text, precedence, parts) }
    }

    pub fn atom(text: String, reads: Vec<Slot>) -> Self {
        Self { reads, ..Self::new(text, Precedence::Atom, &[]) }
    }

    pub fn constant(value: f64) -> Self {
        let text = literal(value);
        let precedence =
            if text.starts_with(['-', '(']) { Precedence::Prefix } else { Precedence::Atom };
        Self { constant: Some(value), ..Self::new(text, precedence, &[]) }
    }

    fn within(&self, loosest: Precedence) -> String {
        if self.precedence <= loosest { self.text.clone() } else { format!("({})", self.text) }
    }

    /// As a `double`.
    fn number(&self, loosest: Precedence) -> String {
        if self.opposite.is_some() {
            format!("(double)({})", self.text)
        } else {
            self.within(loosest)
        }
    }

    /// Whether it is not 0.
    fn test(&self) -> Self {
        if self.opposite.is_some() {
            return self.clone();
        }
        let number = self.number(Precedence::Sum);
        Self {
            opposite: Some(format!("{number} == 0.0")),
            ..Self::new(format!("{number} != 0.0"), Precedence::Comparison, &[self])
        }
    }

    /// The condition that it is not 0, and the condition that it is.
    pub fn conditions(&self) -> [String; 2] {
        let test = self.test();
        [test.text, test.opposite.unwrap_or_default()]
    }

    pub fn call(function: &str, arguments: &[&Self]) -> Self {
        let texts: Vec<_> =
            arguments.iter().map(|argument| argument.number(Precedence::Choice)).collect();
        Self::new(format!("{function}({})", texts.join(", ")), Precedence::Atom, arguments)
    }

    pub fn unary(op: Unary, x: &Self) -> Self {
        let function = match op {
            Unary::Negate => {
                return Self::new(
                    format!("-{}", x.number(Precedence::Atom)),
                    Precedence::Prefix,
                    &[x],
                );
            }
            Unary::IsNonZero => return x.test(),
            Unary::IsZero => {
                let [holds, fails] = x.conditions();
                let precedence =
                    if x.opposite.is_some() { Precedence::Choice } else { Precedence::Comparison };
                return Self { opposite: Some(holds), ..Self::new(fails, precedence, &[x]) };
            }
            Unary::IsNotFinite => {
                return Self::truth(
                    format!("!{}", Self::call("isfinite", &[x]).text),
                    Precedence::Prefix,
                    &[x],
                );
            }
            Unary::Abs => "fabs",
            Unary::Sqrt => "sqrt",
            Unary::Floor => "floor",
            Unary::Ceil => "ceil",
            Unary::Round => "round",
            Unary::Sin => "sin",
            Unary::Cos => "cos",
            Unary::Tan => "tan",
            Unary::Asin => "asin",
            Unary::Acos => "acos",
            Unary::Atan => "atan",
            Unary::Sinh => "sinh",
            Unary::Cosh => "cosh",
            Unary::Tanh => "tanh",
            Unary::Exp => "exp",
            Unary::Log => "log",
            Unary::Log10 => "log10",
        };
        Self::call(function, &[x])
    }

    /// Also gives the helper that it calls.
    pub fn binary(op: Binary, a: &Self, b: &Self) -> (Self, Option<Helper>) {
        use Precedence::{Comparison, Prefix, Product, Sum};
        let infix = |sign: &str, own, right| {
            (Self::new(format!("{} {sign} {}", a.number(own), b.number(right)), own, &[a, b]), None)
        };
        let compare = |sign: &str, a: &Self, b: &Self| {
            (
                Self::truth(
                    format!("{} {sign} {}", a.number(Sum), b.number(Sum)),
                    Comparison,
                    &[a, b],
                ),
                None,
            )
        };
        let helped = |helper: Helper| (Self::call(helper.0, &[a, b]), Some(helper));
        match op {
            Binary::Add => infix("+", Sum, Product),
            Binary::Subtract => infix("-", Sum, Product),
            Binary::Multiply => infix("*", Product, Prefix),
            Binary::Divide => infix("/", Product, Prefix),
            Binary::Less => compare("<", a, b),
            Binary::LessOrEqual => compare("<=", a, b),
            Binary::Equal => compare("==", a, b),
            Binary::NotEqual => compare("!=", a, b),
            Binary::Outweighs => compare(">", &Self::call("fabs", &[a]), &Self::call("fabs", &[b])),
            Binary::Atan2 => (Self::call("atan2", &[a, b]), None),
            Binary::Min => helped(MINIMUM),
            Binary::Max => helped(MAXIMUM),
            Binary::Remainder => helped(MODULO),
            Binary::Power => helped(POWER),
            Binary::Random => helped(UNIFORM),
        }
    }

    pub fn select(when: &Self, then: &Self, otherwise: &Self) -> Self {
        let test = when.test().within(Precedence::Comparison);
        let parts = [when, then, otherwise];
        let joined = |sign: &str, other: &Self| {
            Self::truth(
                format!("{test} {sign} {}", other.within(Precedence::Comparison)),
                Precedence::Choice,
                &parts,
            )
        };
        match (then.constant, otherwise.constant.map(f64::to_bits)) {
            (_, Some(0)) if then.opposite.is_some() => joined("&&", then),
            (Some(1.0), _) if otherwise.opposite.is_some() => joined("||", otherwise),
            _ => Self::new(
                format!(
                    "{test} ? {} : {}",
                    then.number(Precedence::Sum),
                    otherwise.number(Precedence::Sum)
                ),
                Precedence::Choice,
                &parts,
            ),
        }
    }
}
