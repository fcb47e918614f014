//! Steps that the functions share: polynomials, rounding, and work on the bits of a float.

pub const FRACTION_BITS: u32 = 52;
pub const SIGN: u64 = 1 << 63;

/// The least float with these upper 32 bits. fdlibm tells its ranges apart by those alone.
pub const fn from_high_word(word: u32) -> f64 {
    f64::from_bits((word as u64) << 32)
}

/// The leading 21 bits of a number. The product of two such is exact.
#[inline(always)]
pub fn leading(x: f64) -> f64 {
    f64::from_bits(x.to_bits() >> 32 << 32)
}

/// Negates `x` if the top bit of `sign` is set.
#[inline(always)]
pub fn flipped(x: f64, sign: u64) -> f64 {
    f64::from_bits(x.to_bits() ^ (sign & SIGN))
}

/// Horner's rule. The constant term comes first.
#[inline(always)]
pub fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut degree = N - 1;
    let mut sum = coefficients[degree];
    while degree > 0 {
        degree -= 1;
        sum = coefficients[degree] + x * sum;
    }
    sum
}

/// A whole number, as a float and as an integer. Not every instruction set can convert a vector of
/// one into the other, but all can add.
#[derive(Clone, Copy)]
pub struct Whole {
    pub value: f64,
    /// Its low bits are those of the number in two's complement.
    pub bits: u64,
}

impl Whole {
    /// Floats of this size are 1 apart, so a sum with it is rounded to a whole number.
    const SHIFT: f64 = (3u64 << (FRACTION_BITS - 1)) as f64;

    #[inline(always)]
    pub fn nearest(x: f64) -> Self {
        let shifted = x + Self::SHIFT;
        Self { value: shifted - Self::SHIFT, bits: shifted.to_bits() }
    }

    /// A small integer as a float.
    #[inline(always)]
    pub fn float_of(integer: u64) -> f64 {
        f64::from_bits(Self::SHIFT.to_bits() + integer) - Self::SHIFT
    }

    /// Whether `x`, which was rounded to this, is well away from a tie. fdlibm settles a near tie by
    /// the high word of its argument, in another way for each function.
    #[inline(always)]
    pub fn is_clearly_nearest(self, x: f64) -> bool {
        const MARGIN: f64 = 1e-5;
        (x - self.value).abs() < 0.5 - MARGIN
    }

    /// `x` times 2 to this power. Both `x` and the result must be normal.
    #[inline(always)]
    pub fn scale(self, x: f64) -> f64 {
        f64::from_bits(x.to_bits().wrapping_add(self.bits << FRACTION_BITS))
    }

    /// `x` over 2 to this power, on the same terms.
    #[inline(always)]
    pub fn unscale(self, x: f64) -> f64 {
        f64::from_bits(x.to_bits().wrapping_sub(self.bits << FRACTION_BITS))
    }
}

/// A positive normal number as `significand * 2^exponent`.
pub struct Normalised {
    pub significand: f64,
    pub exponent: f64,
}

impl Normalised {
    /// The significand is at least `least`, and below twice that. `least` is between 1/2 and 1.
    #[inline(always)]
    pub fn new(x: f64, least: f64) -> Self {
        const BIAS: f64 = 1023.0;
        const FRACTION: u64 = (1 << FRACTION_BITS) - 1;
        // The sum carries into the exponent just if the significand is to be halved.
        let shifted = x.to_bits().wrapping_add(1f64.to_bits() - least.to_bits());
        Self {
            significand: f64::from_bits((shifted & FRACTION) + least.to_bits()),
            exponent: Whole::float_of(shifted >> FRACTION_BITS) - BIAS,
        }
    }
}

#[inline(always)]
pub fn is_positive_normal(x: f64) -> bool {
    let least = f64::MIN_POSITIVE.to_bits();
    x.to_bits().wrapping_sub(least) < f64::INFINITY.to_bits() - least
}

/// The result of a usual form.
#[inline(always)]
pub fn nan_unless(is_usual: bool, value: f64) -> f64 {
    if is_usual {
        value
    } else {
        std::hint::cold_path();
        f64::NAN
    }
}
