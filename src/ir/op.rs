//! The scalar operations and their one definition.
//!
//! Folding, the interpreter and column tapes call `apply`. Native code calls it too, unless the
//! processor has an instruction with the same result. The functions come from [`elementary`], and
//! not from the system's library, so they give the same bits everywhere.

use crate::numerics::{elementary, philox};

/// Declares operations. `specialized` hands a visitor a closure of its own type for each, so that
/// a loop over columns is compiled, and vectorised, once for every operation.
macro_rules! operations {
    ($kind:ident, $visitor:ident, $arguments:tt: $signature:tt { $($name:ident => $body:expr,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $kind { $($name,)* }

        pub trait $visitor {
            type Output;
            fn visit(self, operation: impl Fn($signature) -> f64) -> Self::Output;
        }

        impl $kind {
            #[inline(always)]
            pub fn specialized<V: $visitor>(self, visitor: V) -> V::Output {
                match self { $(Self::$name => visitor.visit(|$arguments: $signature| $body),)* }
            }

            #[inline]
            pub fn apply(self, $arguments: $signature) -> f64 {
                match self { $(Self::$name => $body,)* }
            }

            /// The operation as a function that native code can call.
            pub fn address(self) -> usize {
                match self { $(Self::$name => operations!(@function $arguments $body),)* }
            }
        }
    };
    (@function ($a:ident, $b:ident) $body:expr) => {{
        extern "C" fn function($a: f64, $b: f64) -> f64 { $body }
        function as *const () as usize
    }};
    (@function $a:ident $body:expr) => {{
        extern "C" fn function($a: f64) -> f64 { $body }
        function as *const () as usize
    }};
}

operations!(Unary, UnaryVisitor, x: f64 {
    Negate => -x,
    Abs => x.abs(),
    Sqrt => x.sqrt(),
    Floor => x.floor(),
    Ceil => x.ceil(),
    Round => x.round(),
    IsZero => truth(x == 0.0),
    IsNonZero => truth(x != 0.0),
    IsNotFinite => truth(!x.is_finite()),
    Sin => elementary::sin(x),
    Cos => elementary::cos(x),
    Tan => elementary::tan(x),
    Asin => elementary::asin(x),
    Acos => elementary::acos(x),
    Atan => elementary::atan(x),
    Sinh => elementary::sinh(x),
    Cosh => elementary::cosh(x),
    Tanh => elementary::tanh(x),
    Exp => elementary::exp(x),
    Log => elementary::log(x),
    Log10 => elementary::log10(x),
});

operations!(Binary, BinaryVisitor, (a, b): (f64, f64) {
    Add => a + b,
    Subtract => a - b,
    Multiply => a * b,
    Divide => a / b,
    Min => if a < b { a } else if b < a { b } else { tie(a, b, a.to_bits() | b.to_bits()) },
    Max => if a > b { a } else if b > a { b } else { tie(a, b, a.to_bits() & b.to_bits()) },
    Less => truth(a < b),
    LessOrEqual => truth(a <= b),
    Equal => truth(a == b),
    NotEqual => truth(a != b),
    // This chooses pivots. Any choice gives the same result, so it does not count as a comparison:
    // solvers look for no event in it.
    Outweighs => truth(a.abs() > b.abs()),
    Remainder => elementary::remainder(a, b),
    Power => elementary::power(a, b),
    Atan2 => elementary::atan2(a, b),
    Random => draw(a, b),
});

#[inline(always)]
fn truth(condition: bool) -> f64 {
    if condition { 1.0 } else { 0.0 }
}

/// IEEE 754 minimum and maximum: a NaN is never hidden, and -0 is below 0.
#[inline(always)]
fn tie(a: f64, b: f64, bits: u64) -> f64 {
    if a == b { f64::from_bits(bits) } else { f64::NAN }
}

/// Keeps the generator's rounds out of each loop that is specialized for all operations.
#[inline(never)]
fn draw(key: f64, counter: f64) -> f64 {
    philox::uniform(key, counter)
}

impl Unary {
    pub fn gives_truth(self) -> bool {
        matches!(self, Self::IsZero | Self::IsNonZero | Self::IsNotFinite)
    }

    /// Whether it costs more than a mispredicted branch.
    pub fn is_slow(self) -> bool {
        !self.gives_truth() && !matches!(self, Self::Negate | Self::Abs | Self::Floor | Self::Ceil)
    }
}

impl Binary {
    pub fn gives_truth(self) -> bool {
        matches!(self, Self::Less | Self::LessOrEqual | Self::Equal | Self::NotEqual)
    }

    pub fn is_slow(self) -> bool {
        matches!(self, Self::Remainder | Self::Power | Self::Atan2 | Self::Random)
    }
}
