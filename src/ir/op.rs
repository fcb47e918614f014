//! The scalar operations and their one definition.
//!
//! Folding, the interpreter and column tapes call `apply`. Native code calls it too, unless the
//! processor has an instruction with the same result. Transcendental functions come from `libm`,
//! so they give the same bits on every system.

use super::philox;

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
    Sin => libm::sin(x),
    Cos => libm::cos(x),
    Tan => libm::tan(x),
    Asin => libm::asin(x),
    Acos => libm::acos(x),
    Atan => libm::atan(x),
    Sinh => libm::sinh(x),
    Cosh => libm::cosh(x),
    Tanh => libm::tanh(x),
    Exp => libm::exp(x),
    Log => libm::log(x),
    Log10 => libm::log10(x),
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
    Remainder => remainder(a, b),
    Power => if b == 2.0 { a * a } else { libm::pow(a, b) },
    Atan2 => libm::atan2(a, b),
    Random => philox::uniform(a, b),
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

/// Takes the divisor's sign, and never equals the divisor.
fn remainder(a: f64, b: f64) -> f64 {
    let whole_a = a as u32;
    let whole_b = b as u32;
    if f64::from(whole_a) == a && f64::from(whole_b) == b && whole_b != 0 {
        return f64::from(whole_a % whole_b);
    }
    let rest = libm::fmod(a, b);
    if rest == 0.0 || (rest < 0.0) == (b < 0.0) {
        return rest + 0.0;
    }
    // A tiny rest is lost in the sum, which then is the divisor itself.
    match rest + b {
        sum if sum != b || b.is_infinite() => sum,
        _ => b.abs().next_down().copysign(b),
    }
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
