//! C expressions, with no more brackets than they need. Each operation means what `ir::op` defines.

use super::helpers::Helpers;
use super::names::literal;
use super::precision::{Precision, nearest_single};
use super::types::{CType, whole_divisor};
use crate::ir::{Binary, Clock, Slot, Unary};

/// A draw is a whole number times 2 to this power.
const EXPONENT_OF_A_DRAW: i32 = -53;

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
    pub ty: CType,
    precedence: Precedence,
    /// For a truth whose opposite needs no `!`: that opposite.
    opposite: Option<(String, Precedence)>,
    pub constant: Option<f64>,
    /// It is the present element's index plus this whole number.
    pub offset_from_element: Option<f64>,
    /// The slots whose present values it reads.
    pub reads: Vec<Slot>,
    /// It is just a cell of the model's struct.
    pub is_cell: bool,
}

/// A test, and its opposite.
#[derive(Clone)]
pub struct Condition {
    pub holds: String,
    pub fails: String,
}

impl CExpression {
    fn new(text: String, ty: CType, precedence: Precedence, parts: &[&Self]) -> Self {
        Self {
            text,
            ty,
            precedence,
            opposite: None,
            constant: None,
            offset_from_element: None,
            reads: parts.iter().flat_map(|part| &part.reads).copied().collect(),
            is_cell: false,
        }
    }

    pub fn atom(text: String, ty: CType, reads: Vec<Slot>) -> Self {
        Self { reads, ..Self::new(text, ty, Precedence::Atom, &[]) }
    }

    pub fn cell(text: String, ty: CType, slot: Slot) -> Self {
        Self { is_cell: true, ..Self::atom(text, ty, vec![slot]) }
    }

    fn literal(text: String, ty: CType, value: f64) -> Self {
        let precedence =
            if text.starts_with(['-', '(']) { Precedence::Prefix } else { Precedence::Atom };
        Self { constant: Some(value), ..Self::new(text, ty, precedence, &[]) }
    }

    pub fn constant(value: f64) -> Self {
        Self::literal(literal(value), CType::Real, value)
    }

    /// The index of the present element of a long vector.
    pub fn element() -> Self {
        let index = Self::new("(double)i".into(), CType::Real, Precedence::Prefix, &[]);
        Self { offset_from_element: Some(0.0), ..index }
    }

    /// Its text, in brackets if it binds more loosely than this.
    fn within(&self, loosest: Precedence) -> String {
        if self.precedence <= loosest { self.text.clone() } else { format!("({})", self.text) }
    }

    fn prefixed(&self, prefix: &str, ty: CType) -> Self {
        Self::new(
            format!("{prefix}{}", self.within(Precedence::Atom)),
            ty,
            Precedence::Prefix,
            &[self],
        )
    }

    /// The opposite of a truth.
    fn negated(&self) -> Self {
        let negated = match self.opposite.clone() {
            Some((text, precedence)) => Self::new(text, CType::Truth, precedence, &[self]),
            None => self.prefixed("!", CType::Truth),
        };
        Self { opposite: Some((self.text.clone(), self.precedence)), ..negated }
    }

    fn call(function: &str, ty: CType, arguments: &[&Self]) -> Self {
        let texts: Vec<_> = arguments.iter().map(|argument| argument.text.as_str()).collect();
        Self::new(format!("{function}({})", texts.join(", ")), ty, Precedence::Atom, arguments)
    }

    /// An operator that binds to the left, as all of C's arithmetic does.
    fn infix(a: &Self, sign: &str, b: &Self, own: Precedence) -> Self {
        let tighter = if own == Precedence::Sum { Precedence::Product } else { Precedence::Prefix };
        Self::new(format!("{} {sign} {}", a.within(own), b.within(tighter)), a.ty, own, &[a, b])
    }

    fn comparison(a: &Self, sign: &str, b: &Self) -> Self {
        let text =
            |sign| format!("{} {sign} {}", a.within(Precedence::Sum), b.within(Precedence::Sum));
        let mut comparison = Self::new(text(sign), CType::Truth, Precedence::Comparison, &[a, b]);
        // With a NaN, no other comparison has a plain opposite.
        comparison.opposite = match sign {
            "==" => Some((text("!="), Precedence::Comparison)),
            "!=" => Some((text("=="), Precedence::Comparison)),
            _ => None,
        };
        comparison
    }

    fn logical(a: &Self, sign: &str, b: &Self) -> Self {
        let [left, right] = [a, b].map(|side| side.within(Precedence::Comparison));
        Self::new(format!("{left} {sign} {right}"), CType::Truth, Precedence::Choice, &[a, b])
    }

    /// How far this is from the present element's index, if `sign` times `other` is added to it.
    fn moved_offset(&self, sign: f64, other: &Self) -> Option<f64> {
        let shift = other.constant.filter(|shift| shift.fract() == 0.0)?;
        let offset = self.offset_from_element? + sign * shift;
        // Sums of small whole numbers are exact, so their order does not matter.
        (offset.abs() <= f64::from(u32::MAX)).then_some(offset)
    }
}

fn comparison_sign(op: Binary) -> Option<&'static str> {
    match op {
        Binary::Less => Some("<"),
        Binary::LessOrEqual => Some("<="),
        Binary::Equal => Some("=="),
        Binary::NotEqual => Some("!="),
        _ => None,
    }
}

/// The function of `math.h`, if the operation is one.
pub fn math_function(op: Unary) -> Option<&'static str> {
    Some(match op {
        Unary::Negate | Unary::IsZero | Unary::IsNonZero | Unary::IsNotFinite => return None,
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
    })
}

/// Builds expressions, and notes the helpers that they call.
pub struct Arithmetic {
    pub precision: Precision,
    pub helpers: Helpers,
}

impl Arithmetic {
    fn helped(&self, helper: &'static str, ty: CType, arguments: &[&CExpression]) -> CExpression {
        CExpression::call(self.helpers.called(helper), ty, arguments)
    }

    fn constant_as(&self, value: f64, ty: CType) -> CExpression {
        let text = match ty {
            CType::Truth => u8::from(value != 0.0).to_string(),
            CType::Count => (value.clamp(-Clock::MOST_STEPS, Clock::MOST_STEPS) as i64).to_string(),
            CType::Wide => {
                let high = f64::from(nearest_single(value));
                let low = if high.abs() < f64::from(f32::MAX) { value - high } else { 0.0 };
                format!("{}({}, {})", self.helpers.called("wide"), literal(high), literal(low))
            }
            CType::Real | CType::Draw => literal(value),
        };
        CExpression::literal(text, ty, value)
    }

    /// As a truth, a value tells whether it is not 0.
    pub fn converted(&self, x: &CExpression, ty: CType) -> CExpression {
        if x.ty == ty {
            return x.clone();
        }
        if let Some(value) = x.constant {
            return self.constant_as(value, ty);
        }
        match (x.ty, ty) {
            (CType::Real | CType::Count, CType::Truth) => {
                CExpression::comparison(x, "!=", &self.constant_as(0.0, x.ty))
            }
            (CType::Truth | CType::Count, CType::Real) => x.prefixed("(double)", ty),
            (CType::Truth, CType::Count) => x.prefixed("(long long)", ty),
            (CType::Wide, CType::Real) => CExpression::new(
                format!("{}.high", x.within(Precedence::Atom)),
                ty,
                Precedence::Atom,
                &[x],
            ),
            (CType::Draw, CType::Real) => self.helped("share_of", ty, &[x]),
            (CType::Real, CType::Count) => self.helped("to_count", ty, &[x]),
            (CType::Real, CType::Wide) => {
                self.helped("wide", ty, &[x, &CExpression::constant(0.0)])
            }
            (CType::Count, CType::Wide) => self.helped("wide_of_count", ty, &[x]),
            (_, CType::Draw) => unreachable!("only draws are kept as draws"),
            _ => self.converted(&self.real(x), ty),
        }
    }

    pub fn real(&self, x: &CExpression) -> CExpression {
        self.converted(x, CType::Real)
    }

    /// The condition that it is not 0.
    pub fn condition(&self, x: &CExpression) -> Condition {
        let test = self.converted(x, CType::Truth);
        Condition { fails: test.negated().text, holds: test.text }
    }

    /// `domain` is the type in which it is worked out.
    pub fn unary(&self, op: Unary, x: &CExpression, domain: CType) -> CExpression {
        match op {
            Unary::IsNonZero => return self.converted(x, CType::Truth),
            Unary::IsZero => return self.converted(x, CType::Truth).negated(),
            Unary::IsNotFinite if x.is_cell && matches!(x.ty, CType::Truth | CType::Count) => {
                return CExpression::constant(0.0);
            }
            Unary::IsNotFinite => {
                return CExpression::call("isfinite", CType::Truth, &[&self.real(x)]).negated();
            }
            _ => {}
        }
        let mut x = self.converted(x, domain);
        match (domain, op) {
            // Only its roundings are counts.
            (CType::Count, _) => return x,
            (CType::Wide, Unary::Negate) => return self.helped("wide_negative", domain, &[&x]),
            (CType::Wide, Unary::Abs) => return self.helped("wide_size", domain, &[&x]),
            (CType::Wide, Unary::Floor) => return self.helped("wide_floor", domain, &[&x]),
            (CType::Wide, Unary::Ceil) => return self.helped("wide_ceiling", domain, &[&x]),
            (CType::Wide, Unary::Round) => return self.helped("wide_rounded", domain, &[&x]),
            (CType::Wide, _) => x = self.helped("within_a_turn", CType::Real, &[&x]),
            _ => {}
        }
        match math_function(op) {
            Some(function) => CExpression::call(function, CType::Real, &[&x]),
            None => x.prefixed("-", CType::Real),
        }
    }

    /// `domain` is the type in which it is worked out.
    pub fn binary(
        &self,
        op: Binary,
        a: &CExpression,
        b: &CExpression,
        domain: CType,
    ) -> CExpression {
        if op == Binary::Random && self.precision == Precision::Single {
            return self.helped("draw", CType::Draw, &[&self.key(a), &self.key(b)]);
        }
        let divisor = b.constant.and_then(|literal| whole_divisor(op, literal));
        let a = &self.converted(a, domain);
        if domain == CType::Count
            && let Some(divisor) = divisor
        {
            let helper = if op == Binary::Remainder { "count_modulo" } else { "count_quotient" };
            return self.helped(helper, domain, &[a, &self.constant_as(divisor, domain)]);
        }
        let b = &self.converted(b, domain);
        match (domain, op) {
            (CType::Wide, _) => self.wide(op, a, b),
            (CType::Count, Binary::Add) if b.constant == Some(0.0) => a.clone(),
            // This tests whether a count is whole, which compilers would warn of.
            (CType::Count, Binary::Equal | Binary::NotEqual) if a.text == b.text => {
                CExpression::constant(f64::from(op == Binary::Equal))
            }
            (CType::Count, Binary::Min) => self.helped("count_minimum", domain, &[a, b]),
            (CType::Count, Binary::Max) => self.helped("count_maximum", domain, &[a, b]),
            _ => self.plain(op, a, b),
        }
    }

    /// An operation on floats, or one that C's integers have too.
    fn plain(&self, op: Binary, a: &CExpression, b: &CExpression) -> CExpression {
        let helped = |helper| self.helped(helper, CType::Real, &[a, b]);
        let size = |x| CExpression::call("fabs", CType::Real, &[x]);
        match op {
            Binary::Add => CExpression {
                offset_from_element: a.moved_offset(1.0, b).or(b.moved_offset(1.0, a)),
                ..CExpression::infix(a, "+", b, Precedence::Sum)
            },
            Binary::Subtract => CExpression {
                offset_from_element: a.moved_offset(-1.0, b),
                ..CExpression::infix(a, "-", b, Precedence::Sum)
            },
            Binary::Multiply => CExpression::infix(a, "*", b, Precedence::Product),
            Binary::Divide => CExpression::infix(a, "/", b, Precedence::Product),
            Binary::Outweighs => CExpression::comparison(&size(a), ">", &size(b)),
            Binary::Atan2 => CExpression::call("atan2", CType::Real, &[a, b]),
            Binary::Min => helped("minimum"),
            Binary::Max => helped("maximum"),
            Binary::Remainder => helped("modulo"),
            Binary::Power => helped("power"),
            Binary::Random => helped("uniform"),
            _ => CExpression::comparison(
                a,
                comparison_sign(op).expect("the rest are comparisons"),
                b,
            ),
        }
    }

    fn wide(&self, op: Binary, a: &CExpression, b: &CExpression) -> CExpression {
        if let Some(sign) = comparison_sign(op) {
            let gap = self.helped("wide_gap", CType::Real, &[a, b]);
            return CExpression::comparison(&gap, sign, &CExpression::constant(0.0));
        }
        let helper = match op {
            Binary::Add => "wide_sum",
            Binary::Subtract => "wide_difference",
            Binary::Multiply => "wide_product",
            Binary::Divide => "wide_ratio",
            Binary::Min => "wide_minimum",
            Binary::Max => "wide_maximum",
            Binary::Remainder => "wide_modulo",
            _ => unreachable!("{op:?} does not grow with the time"),
        };
        self.helped(helper, CType::Wide, &[a, b])
    }

    /// The bits that a value would have in the simulator. It is a literal, a draw, or whole.
    fn key(&self, x: &CExpression) -> CExpression {
        let scaled = |whole: &CExpression, exponent: i32| {
            self.helped(
                "key_of",
                CType::Count,
                &[whole, &self.constant_as(exponent.into(), CType::Count)],
            )
        };
        match x.constant {
            Some(value) => {
                CExpression::atom(format!("{:#X}ull", value.to_bits()), CType::Count, Vec::new())
            }
            None if x.ty == CType::Draw => scaled(x, EXPONENT_OF_A_DRAW),
            None => scaled(&self.converted(x, CType::Count), 0),
        }
    }

    pub fn select(&self, when: &CExpression, arms: [&CExpression; 2], ty: CType) -> CExpression {
        let test = self.converted(when, CType::Truth);
        let [then, otherwise] = arms.map(|arm| self.converted(arm, ty));
        // The IR writes `and` and `or` as choices.
        match (ty, then.constant, otherwise.constant) {
            (CType::Truth, Some(1.0), Some(0.0)) => test,
            (CType::Truth, None, Some(0.0)) => CExpression::logical(&test, "&&", &then),
            (CType::Truth, None, Some(_)) => CExpression::logical(&test.negated(), "||", &then),
            (CType::Truth, Some(0.0), None) => {
                CExpression::logical(&test.negated(), "&&", &otherwise)
            }
            (CType::Truth, Some(_), None) => CExpression::logical(&test, "||", &otherwise),
            _ => {
                let [first, second] = [&then, &otherwise].map(|arm| arm.within(Precedence::Sum));
                let text = format!("{} ? {first} : {second}", test.within(Precedence::Comparison));
                CExpression::new(text, ty, Precedence::Choice, &[&test, &then, &otherwise])
            }
        }
    }
}
