//! Logarithms.
//!
//! The argument is `2^k (1 + f)`, with `1 + f` between the roots of 1/2 and 2. With
//! `s = f / (2 + f)`, the logarithm of `1 + f` is `2 atanh s`, whose series falls quickly.

use super::bits::{
    Normalised, from_high_word, is_positive_normal, leading, nan_unless, polynomial,
};
use super::exponential::{LN_2_HIGH, LN_2_LOW};

/// The natural logarithm is `k ln 2 + f - half_square + tail`.
struct Expansion {
    k: f64,
    f: f64,
    half_square: f64,
    tail: f64,
}

impl Expansion {
    #[inline(always)]
    fn new(x: f64) -> Self {
        const ABOUT_ROOT_OF_HALF: f64 = from_high_word(0x3fe6_a09e);
        // The odd and the even powers of s^2 are summed apart, which halves the chain of roundings.
        const ODD: [f64; 4] =
            [0.6666666666666735, 0.2857142874366239, 0.1818357216161805, 0.14798198605116586];
        const EVEN: [f64; 3] = [0.3999999999940942, 0.22222198432149784, 0.15313837699209373];

        let Normalised { significand, exponent } = Normalised::new(x, ABOUT_ROOT_OF_HALF);
        let f = significand - 1.0;
        let half_square = 0.5 * f * f;
        let s = f / (2.0 + f);
        let square = s * s;
        let fourth = square * square;
        let series = square * polynomial(fourth, ODD) + fourth * polynomial(fourth, EVEN);
        Self { k: exponent, f, half_square, tail: s * (half_square + series) }
    }
}

#[inline(always)]
pub fn log(x: f64) -> f64 {
    let Expansion { k, f, half_square, tail } = Expansion::new(x);
    nan_unless(is_positive_normal(x), tail + k * LN_2_LOW - half_square + f + k * LN_2_HIGH)
}

#[inline(always)]
pub fn log10(x: f64) -> f64 {
    const LOG10_E_HIGH: f64 = 0.4342944818781689;
    const LOG10_E_LOW: f64 = 2.5082946711645275e-11;
    const LOG10_2_HIGH: f64 = 0.30102999566361177;
    const LOG10_2_LOW: f64 = 3.694239077158931e-13;

    let Expansion { k, f, half_square, tail } = Expansion::new(x);
    let high = leading(f - half_square);
    let low = f - high - half_square + tail;
    // These two products are exact, and what their sum loses is added to the small terms.
    let of_significand = high * LOG10_E_HIGH;
    let of_exponent = k * LOG10_2_HIGH;
    let sum = of_exponent + of_significand;
    let lost = (of_exponent - sum) + of_significand;
    let small = k * LOG10_2_LOW + (low + high) * LOG10_E_LOW + low * LOG10_E_HIGH;
    nan_unless(is_positive_normal(x), small + lost + sum)
}
