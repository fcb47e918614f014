//! Powers: a small whole one is a product, and any other is `2^(y log2 x)`.
//!
//! The exponential magnifies the error of its argument. So the logarithm is carried in two floats,
//! of which the first is short enough for its products to be exact.

use std::f64::consts::LN_2;

use super::bits::{
    Normalised, Whole, from_high_word, is_positive_normal, leading, nan_unless, polynomial,
};
use super::exponential::correction;

/// A whole exponent from -16 to 16. Such a power is computed by squaring and multiplying, from the
/// exponent's highest bit down, and a negative one is 1 over that.
#[derive(Clone, Copy)]
pub struct WholePower(i32);

impl WholePower {
    /// The error grows by up to a rounding for each factor. This takes in the Lennard-Jones force.
    const LARGEST: f64 = 16.0;

    #[inline(always)]
    fn suits(exponent: f64) -> bool {
        (exponent.abs() <= Self::LARGEST) & (Whole::nearest(exponent).value == exponent)
    }

    #[inline]
    pub fn new(exponent: f64) -> Option<Self> {
        if Self::suits(exponent) { Some(Self(exponent as i32)) } else { None }
    }

    /// Whether the result is 1 over [`WholePower::product`].
    pub fn is_negative(self) -> bool {
        self.0 < 0
    }

    /// The product of the factors, in any arithmetic. `None` if there are none, and the power is 1.
    #[inline(always)]
    pub fn product<T: Copy>(self, base: T, mut multiply: impl FnMut(T, T) -> T) -> Option<T> {
        let factors = self.0.unsigned_abs();
        let mut product = base;
        for bit in (0..factors.checked_ilog2()?).rev() {
            product = multiply(product, product);
            if factors >> bit & 1 == 1 {
                product = multiply(product, base);
            }
        }
        Some(product)
    }

    #[inline]
    pub fn of_number(self, base: f64) -> f64 {
        let product = self.product(base, |a, b| a * b).unwrap_or(1.0);
        if self.is_negative() { 1.0 / product } else { product }
    }
}

/// The number `high + low`.
struct Extended {
    high: f64,
    low: f64,
}

/// The significand is taken relative to 1 or to 3/2, whichever is nearer. With
/// `s = (x - centre) / (x + centre)`, the logarithm of their ratio is `2/3 s (3 + s^2 + ...)`.
#[inline(always)]
fn log2(x: f64) -> Extended {
    const ABOUT_ROOT_OF_THREE_QUARTERS: f64 = from_high_word(0x3feb_b67a);
    const ABOUT_ROOT_OF_THREE_HALVES: f64 = from_high_word(0x3ff3_988f);
    const LOG2_OF_THREE_HALVES: Extended =
        Extended { high: 0.5849624872207642, low: 1.350039202129749e-8 };
    /// 2 / (3 ln 2), whole and in two parts.
    const FACTOR: f64 = 0.9617966939259756;
    const FACTOR_HIGH: f64 = 0.9617967009544373;
    const FACTOR_LOW: f64 = -7.028461650952758e-9;
    const COEFFICIENTS: [f64; 6] = [
        0.5999999999999946,
        0.4285714285785502,
        0.33333332981837743,
        0.272728123808534,
        0.23066074577556175,
        0.20697501780033842,
    ];

    let Normalised { significand: x, exponent } = Normalised::new(x, ABOUT_ROOT_OF_THREE_QUARTERS);
    let is_near_one = x < ABOUT_ROOT_OF_THREE_HALVES;
    let centre = if is_near_one { 1.0 } else { 1.5 };
    let of_centre =
        if is_near_one { Extended { high: 0.0, low: 0.0 } } else { LOG2_OF_THREE_HALVES };

    let difference = x - centre;
    let reciprocal = 1.0 / (x + centre);
    let s = difference * reciprocal;
    let s_high = leading(s);
    // The leading bits of `x + centre`, near enough: halving the bits of `x` lines its fraction up
    // with that of a number from 2 to 4.
    let offset = if is_near_one { 0x2008_0000 << 32 } else { 0x200c_0000 << 32 };
    let sum_high = leading(f64::from_bits((x.to_bits() >> 1) + offset));
    let sum_low = x - (sum_high - centre);
    let s_low = reciprocal * ((difference - s_high * sum_high) - s_high * sum_low);

    let square = s * s;
    let tail = square * square * polynomial(square, COEFFICIENTS) + s_low * (s_high + s);
    let square_high = s_high * s_high;
    let series_high = leading(3.0 + square_high + tail);
    let series_low = tail - ((series_high - 3.0) - square_high);

    let exact = s_high * series_high;
    let small = s_low * series_high + series_low * s;
    let product_high = leading(exact + small);
    let product_low = small - (product_high - exact);

    let exact = FACTOR_HIGH * product_high;
    let small = FACTOR_LOW * product_high + product_low * FACTOR + of_centre.low;
    let high = leading(((exact + small) + of_centre.high) + exponent);
    Extended { high, low: small - (((high - exponent) - of_centre.high) - exact) }
}

#[inline(always)]
fn exp2(Extended { high, low }: Extended) -> f64 {
    const LN_2_HIGH: f64 = 0.6931471824645996;
    const LN_2_LOW: f64 = -1.904654299957768e-9;
    /// Up to here, the result is a normal number.
    const LARGEST: f64 = 1020.0;

    let sum = low + high;
    let k = Whole::nearest(sum);
    let high = high - k.value;
    let fraction = leading(low + high);
    let exact = fraction * LN_2_HIGH;
    let small = (low - (fraction - high)) * LN_2 + fraction * LN_2_LOW;
    let r = exact + small;
    let lost = small - (r - exact);
    let c = correction(r);
    let deficit = (r * c) / (c - 2.0) - (lost + r * lost);
    nan_unless((sum.abs() < LARGEST) & k.is_clearly_nearest(sum), k.scale(1.0 - (deficit - r)))
}

/// A [`WholePower`] and the [`half_power`] count as rare here.
#[inline(always)]
pub fn power(base: f64, exponent: f64) -> f64 {
    /// Beyond this, the logarithm would need more digits.
    const LARGEST_EXPONENT: f64 = (1u64 << 31) as f64;

    let logarithm = log2(base);
    let exponent_high = leading(exponent);
    let value = exp2(Extended {
        high: exponent_high * logarithm.high,
        low: (exponent - exponent_high) * logarithm.high + exponent * logarithm.low,
    });
    let is_usual =
        is_positive_normal(base) & (exponent.abs() < LARGEST_EXPONENT) & !is_simple(exponent);
    // A flow or a concentration often rests at 0.
    let is_zero = (base.to_bits() == 0) & (exponent > 0.0);
    if is_zero { 0.0 } else { nan_unless(is_usual, value) }
}

#[inline(always)]
fn is_simple(exponent: f64) -> bool {
    WholePower::suits(exponent) | (exponent == 0.5)
}

/// The power of one half. Unlike the square root, that is not -0 for -0, nor NaN for -infinity.
#[inline(always)]
pub fn half_power(base: f64) -> f64 {
    (base + 0.0).sqrt()
}
