//! The exponential and the hyperbolic functions.
//!
//! The argument is reduced to `k ln 2 + r`, as by Cody and Waite. A rational function gives `e^r`,
//! and `k` goes into the exponent.

use std::f64::consts::{LN_2, LOG2_E};

use super::bits::{Whole, flipped, from_high_word, nan_unless, polynomial};

/// ln 2 in two parts. The first is short, so that its whole multiples are exact.
pub const LN_2_HIGH: f64 = 0.6931471803691238;
pub const LN_2_LOW: f64 = 1.9082149292705877e-10;

/// Up to here, `e^x` and `e^-x` are normal numbers.
const LARGEST: f64 = 708.0;

/// `r + 2 - r (e^r + 1) / (e^r - 1)`, for `r` up to half of ln 2.
#[inline(always)]
pub fn correction(r: f64) -> f64 {
    const COEFFICIENTS: [f64; 5] = [
        0.16666666666666602,
        -0.0027777777777015593,
        6.613756321437934e-5,
        -1.6533902205465252e-6,
        4.1381367970572385e-8,
    ];
    let square = r * r;
    r - square * polynomial(square, COEFFICIENTS)
}

/// An argument as `k ln 2 + high - low`.
struct Reduced {
    k: Whole,
    high: f64,
    low: f64,
    is_usual: bool,
}

impl Reduced {
    #[inline(always)]
    fn new(x: f64) -> Self {
        /// The square of `r` at a tie between two values of `k`, less a margin. fdlibm settles a near
        /// tie by the high word of the argument.
        const NEAR_TIE: f64 = 0.249_99 * LN_2 * LN_2;

        let k = Whole::nearest(LOG2_E * x);
        let high = x - k.value * LN_2_HIGH;
        let low = k.value * LN_2_LOW;
        let r = high - low;
        Self { k, high, low, is_usual: (x.abs() < LARGEST) & (r * r < NEAR_TIE) }
    }
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    /// About 2^-28. Below it, two terms of the series are enough.
    const TINY: f64 = from_high_word(0x3e30_0001);
    /// The result is 0 from here down, as in the tails of a bell curve.
    const UNDERFLOW: f64 = -746.0;

    let Reduced { k, high, low, is_usual } = Reduced::new(x);
    let r = high - low;
    let c = correction(r);
    let excess = if x.abs() < TINY { x } else { r * c / (2.0 - c) - low + high };
    if x < UNDERFLOW { 0.0 } else { nan_unless(is_usual, k.scale(1.0 + excess)) }
}

/// `e^x - 1`, without cancellation, for `x` above -1.
#[inline(always)]
fn exp_minus_one(x: f64) -> f64 {
    const COEFFICIENTS: [f64; 6] = [
        1.0,
        -0.03333333333333313,
        0.0015873015872548146,
        -7.93650757867488e-5,
        4.008217827329362e-6,
        -2.0109921818362437e-7,
    ];
    let Reduced { k, high, low, is_usual } = Reduced::new(x);
    let r = high - low;
    let lost = (high - r) - low;
    let half = 0.5 * r;
    let half_square = r * half;
    let series = polynomial(half_square, COEFFICIENTS);
    let t = 3.0 - series * half;
    let ratio = half_square * ((series - t) / (6.0 - r * t));
    // e^r - 1 is `r - deficit`.
    let deficit = (r * (ratio - lost) - lost) - half_square;

    // The 1 is taken off where that loses least, which depends on the size of the result.
    let one_unscaled = k.unscale(1.0);
    let value = if k.value < 2.0 {
        let doubled =
            if r < -0.25 { -2.0 * (deficit - (r + 0.5)) } else { 1.0 + 2.0 * (r - deficit) };
        let halved = 0.5 * (r - deficit) - 0.5;
        let scaled = if k.value < 0.0 { halved } else { doubled };
        if k.value == 0.0 { r - deficit } else { scaled }
    } else if k.value < 20.0 {
        k.scale(r - deficit + (1.0 - one_unscaled))
    } else if k.value <= 56.0 {
        k.scale(r - (deficit + one_unscaled) + 1.0)
    } else {
        k.scale(r - deficit + 1.0) - 1.0
    };
    nan_unless(is_usual, value)
}

#[inline(always)]
pub fn sinh(x: f64) -> f64 {
    /// 2^-26. Below it, the function rounds to its argument.
    const TINY: f64 = from_high_word(0x3e50_0000);

    let size = x.abs();
    let t = exp_minus_one(size);
    let is_small = size < 1.0;
    let quotient = (if is_small { t * t } else { t }) / (t + 1.0);
    let twice = if is_small { 2.0 * t - quotient } else { t + quotient };
    if size < TINY { x } else { flipped(0.5 * twice, x.to_bits()) }
}

#[inline(always)]
pub fn cosh(x: f64) -> f64 {
    const ABOUT_LN_2: f64 = from_high_word(0x3fe6_2e42);

    let size = x.abs();
    if size < ABOUT_LN_2 {
        let t = exp_minus_one(size);
        1.0 + t * t / (2.0 * (1.0 + t))
    } else {
        let t = exp(size);
        0.5 * (t + 1.0 / t)
    }
}

#[inline(always)]
pub fn tanh(x: f64) -> f64 {
    /// Where the function passes 1/4, passes 1/2, and rounds to 1.
    const QUARTER: f64 = from_high_word(0x3fd0_58af);
    const HALF: f64 = from_high_word(0x3fe1_93eb);
    const SATURATED: f64 = from_high_word(0x4034_0001);

    let size = x.abs();
    let t = exp_minus_one(if size < QUARTER { -2.0 * size } else { 2.0 * size });
    let quotient = (if size < HALF { t.abs() } else { 2.0 }) / (t + 2.0);
    let value = if size < HALF { quotient } else { 1.0 - quotient };
    flipped(if size >= SATURATED { 1.0 } else { value }, x.to_bits())
}
