//! What a search knows of a number, and arithmetic on that.
//!
//! Rounding to the nearest float never turns an order round. So an operation that is correctly rounded
//! gives the exact ends of its result from the ends of its operands, with no margin.

use crate::ir::{Binary, Clock, Unary};

/// No run has a later row.
pub const LAST_ROW: f64 = Clock::MOST_STEPS;
/// The share by which the range of a function that is not correctly rounded is widened.
const MARGIN: f64 = 1e-12;

#[derive(Clone, Copy, Debug)]
pub enum Value {
    Number(f64),
    Range(Range),
    Moment(Moment),
}

/// All floats from `low` to `high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub low: f64,
    pub high: f64,
    pub may_be_nan: bool,
}

/// A row that is known by how far it lies after the present one, as the end of a timer is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub earliest: f64,
    pub latest: f64,
    /// The row's own number is at least this, which tells it from a 0 or -1 that means "none".
    pub at_least: f64,
}

impl Value {
    /// Whether the two are the same to the bit.
    pub fn is(self, other: Self) -> bool {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.to_bits() == b.to_bits(),
            (Self::Range(a), Self::Range(b)) => a == b,
            (Self::Moment(a), Self::Moment(b)) => a == b,
            _ => false,
        }
    }

    pub fn is_nan(self) -> bool {
        matches!(self, Self::Number(number) if number.is_nan())
    }

    /// Its numbers, if the number of the present row lies in `now`.
    pub fn range(self, now: Range) -> Range {
        match self {
            Self::Number(number) if number.is_nan() => Range::ANY,
            Self::Number(number) => Range::between(number, number),
            Self::Range(range) => range,
            Self::Moment(moment) => {
                let low = (now.low + moment.earliest).max(moment.at_least);
                Range::between(low, (now.high + moment.latest).max(low))
            }
        }
    }
}

impl From<Range> for Value {
    fn from(range: Range) -> Self {
        let is_one_number = range.low.to_bits() == range.high.to_bits() && !range.may_be_nan;
        if is_one_number { Self::Number(range.low) } else { Self::Range(range) }
    }
}

impl Moment {
    pub const NOW: Self = Self { earliest: 0.0, latest: 0.0, at_least: 0.0 };

    /// So many rows later, if that is a moment too.
    pub fn after(self, rows: f64) -> Option<Self> {
        if rows.fract() != 0.0 || rows.abs() >= LAST_ROW / 2.0 {
            return None;
        }
        Some(Self {
            earliest: self.earliest + rows,
            latest: self.latest + rows,
            at_least: self.at_least + rows,
        })
    }

    /// How far it lies after the present row.
    pub fn offsets(self) -> Range {
        Range::between(self.earliest, self.latest)
    }

    /// The earlier or the later of two, as `op` picks.
    pub fn pick(self, op: Binary, other: Self) -> Self {
        Self {
            earliest: op.apply((self.earliest, other.earliest)),
            latest: op.apply((self.latest, other.latest)),
            at_least: op.apply((self.at_least, other.at_least)),
        }
    }
}

/// Whether the range that an operation gives holds nothing but its possible results, and shrinks to
/// a point with its operand. Only then is it worth splitting that operand.
pub fn is_tight_unary(op: Unary) -> bool {
    use Unary::{Abs, Ceil, Floor, Negate, Round, Sqrt};
    matches!(op, Negate | Abs | Sqrt | Floor | Ceil | Round)
}

pub fn is_tight_binary(op: Binary) -> bool {
    use Binary::{Add, Divide, Max, Min, Multiply, Subtract};
    matches!(op, Add | Subtract | Multiply | Divide | Min | Max)
}

impl Range {
    pub const ANY: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY, may_be_nan: true };
    pub const FINITE: Self = Self::between(f64::MIN, f64::MAX);
    pub const UNIFORM: Self = Self::between(0.0, 1f64.next_down());

    pub const fn between(low: f64, high: f64) -> Self {
        Self { low, high, may_be_nan: false }
    }

    pub fn contains(self, number: f64) -> bool {
        self.low <= number && number <= self.high
    }

    pub fn is_finite(self) -> bool {
        self.low.is_finite() && self.high.is_finite() && !self.may_be_nan
    }

    /// The numbers up to `last`, and those above it. The two zeros stay together, since they compare as equal.
    pub fn split(self, last: f64, is_whole: bool) -> [Self; 2] {
        let next = if is_whole { last + 1.0 } else { last.next_up() };
        [Self::between(self.low, last + 0.0), Self::between(next, self.high)]
    }

    /// Where to split it so as to set a threshold apart, unless it lies on one side or is just that.
    pub fn split_point(self, threshold: f64) -> Option<f64> {
        if self.low < threshold && threshold <= self.high {
            Some(threshold.next_down())
        } else if self.low == threshold && threshold < self.high {
            Some(threshold)
        } else {
            None
        }
    }

    /// Whether it is one number, or the two zeros.
    fn has_only_ends(self) -> bool {
        self.low == self.high
    }

    /// The least range that holds these results.
    fn around(results: &[f64]) -> Self {
        if results.iter().any(|result| result.is_nan()) {
            return Self::ANY;
        }
        let pick = |op: Binary| results.iter().fold(results[0], |a, &b| op.apply((a, b)));
        Self::between(pick(Binary::Min), pick(Binary::Max))
    }

    fn with_margin(self) -> Self {
        let low = (self.low - self.low.abs() * MARGIN).next_down();
        let high = (self.high + self.high.abs() * MARGIN).next_up();
        if low.is_nan() || high.is_nan() { Self::ANY } else { Self { low, high, ..self } }
    }

    fn unless_nan(self, may_be_nan: bool) -> Self {
        Self { may_be_nan: self.may_be_nan || may_be_nan, ..self }
    }

    /// For an operation that gives no truth value.
    pub fn unary(self, op: Unary) -> Value {
        let at_ends = Self::around(&[op.apply(self.low), op.apply(self.high)]);
        let range = match op {
            Unary::Abs if self.contains(0.0) => Self::between(0.0, at_ends.high),
            Unary::Sqrt | Unary::Log | Unary::Log10 if self.high < 0.0 => {
                return Value::Number(f64::NAN);
            }
            _ if is_tight_unary(op) || self.has_only_ends() => at_ends,
            Unary::Exp => {
                let wider = at_ends.with_margin();
                Self { low: wider.low.max(0.0), ..wider }
            }
            Unary::Log | Unary::Log10 | Unary::Atan | Unary::Tanh | Unary::Sinh | Unary::Asin => {
                at_ends.with_margin()
            }
            Unary::Sin | Unary::Cos => Self::between(-1.0, 1.0).unless_nan(!self.is_finite()),
            _ => Self::ANY,
        };
        range.unless_nan(self.may_be_nan).into()
    }

    /// For an operation that gives no truth value.
    pub fn binary(self, op: Binary, other: Self) -> Self {
        let corners = [
            (self.low, other.low),
            (self.low, other.high),
            (self.high, other.low),
            (self.high, other.high),
        ];
        let at_corners = Self::around(&corners.map(|corner| op.apply(corner)));
        let range = match op {
            Binary::Divide if other.low < 0.0 && 0.0 < other.high => Self::ANY,
            // An end at 0 may stand for either of the two zeros.
            Binary::Divide if other.contains(0.0) && other.low < other.high => Self::ANY,
            Binary::Divide => at_corners.unless_nan(self.contains(0.0) && other.contains(0.0)),
            Binary::Multiply => at_corners.unless_nan(
                (self.contains(0.0) && !other.is_finite())
                    || (other.contains(0.0) && !self.is_finite()),
            ),
            _ if is_tight_binary(op) || (self.has_only_ends() && other.has_only_ends()) => {
                at_corners
            }
            Binary::Remainder if self.is_finite() && other.is_finite() && other.low > 0.0 => {
                Self::between(0.0, other.high.next_down())
            }
            Binary::Power if self.low > 0.0 => at_corners.with_margin(),
            Binary::Atan2 => Self::between(-std::f64::consts::PI, std::f64::consts::PI),
            Binary::Random => Self::UNIFORM,
            _ => Self::ANY,
        };
        range.unless_nan(self.may_be_nan || other.may_be_nan)
    }

    /// The outcome of a comparison, if it is the same for all numbers of both ranges.
    pub fn compare(self, op: Binary, other: Self) -> Option<bool> {
        let has_nan = self.may_be_nan || other.may_be_nan;
        let (always, never) = match op {
            Binary::Less => (self.high < other.low, self.low >= other.high),
            Binary::LessOrEqual => (self.high <= other.low, self.low > other.high),
            Binary::Equal => (
                self.low >= other.high && self.high <= other.low,
                self.high < other.low || self.low > other.high,
            ),
            Binary::NotEqual => {
                return self.compare(Binary::Equal, other).map(|is_equal| !is_equal);
            }
            _ => (false, false),
        };
        if never {
            Some(false)
        } else if always && !has_nan {
            Some(true)
        } else {
            None
        }
    }
}

/// The float halfway from one to a greater one, by the count of floats between them.
pub fn halfway(low: f64, high: f64) -> f64 {
    let rank = |number: f64| {
        let size = number.abs().to_bits() as i64;
        if number < 0.0 { -size } else { size }
    };
    let middle = (i128::from(rank(low)) + i128::from(rank(high))).div_euclid(2) as i64;
    f64::from_bits(middle.unsigned_abs()).copysign(middle as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    const POINTS: [f64; 11] = [
        f64::NEG_INFINITY,
        f64::MIN,
        -3.0,
        -0.5,
        -0.0,
        0.0,
        1e-300,
        1.0,
        2.5,
        f64::MAX,
        f64::INFINITY,
    ];

    /// Each range between two of the points, with the points in it.
    fn ranges() -> impl Iterator<Item = (Range, &'static [f64])> {
        let from = |low| {
            (low..POINTS.len())
                .map(move |high| (Range::between(POINTS[low], POINTS[high]), &POINTS[low..=high]))
        };
        (0..POINTS.len()).flat_map(from)
    }

    fn holds(value: Value, result: f64) -> bool {
        let range = value.range(Range::ANY);
        if result.is_nan() { range.may_be_nan } else { range.contains(result) && !value.is_nan() }
    }

    #[test]
    fn a_range_holds_each_result_of_its_numbers() {
        use Binary::*;
        use Unary::*;
        for (a, inside_a) in ranges() {
            for op in [Negate, Abs, Sqrt, Floor, Round, Sin, Tan, Asin, Sinh, Tanh, Exp, Log] {
                assert!(inside_a.iter().all(|&x| holds(a.unary(op), op.apply(x))), "{op:?} {a:?}");
            }
            for (b, inside_b) in ranges() {
                let pairs = || inside_a.iter().flat_map(|&x| inside_b.iter().map(move |&y| (x, y)));
                for op in [Add, Subtract, Multiply, Divide, Min, Max, Remainder, Power, Atan2] {
                    let range = a.binary(op, b).into();
                    assert!(pairs().all(|pair| holds(range, op.apply(pair))), "{op:?} {a:?} {b:?}");
                }
                for op in [Less, LessOrEqual, Equal, NotEqual] {
                    let Some(outcome) = a.compare(op, b) else { continue };
                    assert!(pairs().all(|pair| op.apply(pair) == f64::from(outcome)), "{op:?}");
                }
            }
        }
    }

    #[test]
    fn halving_ends_at_neighbouring_floats() {
        assert_eq!(halfway(f64::MIN, f64::MAX), 0.0);
        assert_eq!(halfway(1.0, 1f64.next_up()), 1.0);
        assert_eq!(halfway((-1f64).next_down(), -1.0), (-1f64).next_down());
    }
}
