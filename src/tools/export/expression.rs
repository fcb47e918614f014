//! C expressions, with no more brackets than they need. Each operation means what `ir::op` defines.

use indexmap::IndexSet;

use super::names::literal;
use crate::ir::{Binary, Slot, Unary};

/// The tighter come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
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
    /// It is the present element's index plus this whole number.
    pub offset_from_element: Option<f64>,
    /// The slots whose present values it reads.
    pub reads: Vec<Slot>,
}

/// A test, and its opposite.
#[derive(Clone)]
pub struct Condition {
    pub holds: String,
    pub fails: String,
}

/// A function that the code may need.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Helper {
    pub name: &'static str,
    pub text: &'static str,
}

const MINIMUM: Helper = Helper { name: "minimum", text: include_str!("c/minimum.c") };
const MAXIMUM: Helper = Helper { name: "maximum", text: include_str!("c/maximum.c") };
const MODULO: Helper = Helper { name: "modulo", text: include_str!("c/modulo.c") };
const POWER: Helper = Helper { name: "power", text: include_str!("c/power.c") };
const UNIFORM: Helper = Helper { name: "uniform", text: include_str!("c/uniform.c") };
pub const CELL: Helper = Helper { name: "cell", text: include_str!("c/cell.c") };

impl CExpression {
    fn new(text: String, precedence: Precedence, parts: &[&Self]) -> Self {
        Self {
            text,
            precedence,
            opposite: None,
            constant: None,
            offset_from_element: None,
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

    /// The index of the present element of a long vector.
    pub fn element() -> Self {
        let index = Self::new("(double)i".into(), Precedence::Prefix, &[]);
        Self { offset_from_element: Some(0.0), ..index }
    }

    /// Its text, in brackets if it binds more loosely than this.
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

    pub fn as_double(&self) -> String {
        self.number(Precedence::Choice)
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

    /// The condition that it is not 0.
    pub fn condition(&self) -> Condition {
        let test = self.test();
        Condition { holds: test.text, fails: test.opposite.unwrap_or_default() }
    }

    fn call(function: &str, arguments: &[&Self]) -> Self {
        let texts: Vec<_> = arguments.iter().map(|argument| argument.as_double()).collect();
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
                let Condition { holds, fails } = x.condition();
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

    /// An operator that binds to the left, as all of C's arithmetic does.
    fn infix(a: &Self, sign: &str, b: &Self, own: Precedence) -> Self {
        let tighter = if own == Precedence::Sum { Precedence::Product } else { Precedence::Prefix };
        Self::new(format!("{} {sign} {}", a.number(own), b.number(tighter)), own, &[a, b])
    }

    fn comparison(a: &Self, sign: &str, b: &Self) -> Self {
        let text = format!("{} {sign} {}", a.number(Precedence::Sum), b.number(Precedence::Sum));
        Self::truth(text, Precedence::Comparison, &[a, b])
    }

    /// How far this is from the present element's index, if `sign` times `other` is added to it.
    fn moved_offset(&self, sign: f64, other: &Self) -> Option<f64> {
        let shift = other.constant.filter(|shift| shift.fract() == 0.0)?;
        let offset = self.offset_from_element? + sign * shift;
        // Sums of small whole numbers are exact, so their order does not matter.
        (offset.abs() <= f64::from(u32::MAX)).then_some(offset)
    }

    /// Adds the helper that it calls to `helpers`.
    pub fn binary(op: Binary, a: &Self, b: &Self, helpers: &mut IndexSet<Helper>) -> Self {
        let mut helped = |helper: Helper| {
            helpers.insert(helper);
            Self::call(helper.name, &[a, b])
        };
        match op {
            Binary::Add => Self {
                offset_from_element: a.moved_offset(1.0, b).or(b.moved_offset(1.0, a)),
                ..Self::infix(a, "+", b, Precedence::Sum)
            },
            Binary::Subtract => Self {
                offset_from_element: a.moved_offset(-1.0, b),
                ..Self::infix(a, "-", b, Precedence::Sum)
            },
            Binary::Multiply => Self::infix(a, "*", b, Precedence::Product),
            Binary::Divide => Self::infix(a, "/", b, Precedence::Product),
            Binary::Less => Self::comparison(a, "<", b),
            Binary::LessOrEqual => Self::comparison(a, "<=", b),
            Binary::Equal => Self::comparison(a, "==", b),
            Binary::NotEqual => Self::comparison(a, "!=", b),
            Binary::Outweighs => {
                Self::comparison(&Self::call("fabs", &[a]), ">", &Self::call("fabs", &[b]))
            }
            Binary::Atan2 => Self::call("atan2", &[a, b]),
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
        // The IR writes `and` and `or` as choices. A -0 is no plain false, so bits are compared.
        if then.opposite.is_some() && otherwise.constant.map(f64::to_bits) == Some(0) {
            return joined("&&", then);
        }
        if then.constant == Some(1.0) && otherwise.opposite.is_some() {
            return joined("||", otherwise);
        }
        let then = then.number(Precedence::Sum);
        let otherwise = otherwise.number(Precedence::Sum);
        Self::new(format!("{test} ? {then} : {otherwise}"), Precedence::Choice, &parts)
    }
}
