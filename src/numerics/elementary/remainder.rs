//! The remainder of a floored division, which has the divisor's sign.

use super::bits::{Whole, flipped, nan_unless};

/// The divisor is split in two, as by Dekker. A quotient of half a float's digits then has exact
/// products with both parts, and the remainder is exact too.
#[inline(always)]
pub fn remainder(dividend: f64, divisor: f64) -> f64 {
    const LOW_BITS: u32 = 27;
    const LARGEST_QUOTIENT: f64 = (1 << 25) as f64;
    /// Between these, no product overflows or is subnormal.
    const SMALLEST_DIVISOR: f64 = 1e-280;
    const LARGEST_DIVISOR: f64 = 1e280;

    let size = divisor.abs();
    let dividend = flipped(dividend, divisor.to_bits());
    let quotient = Whole::nearest(dividend / size).value;
    let high = f64::from_bits(size.to_bits() >> LOW_BITS << LOW_BITS);
    let rest = (dividend - quotient * high) - quotient * (size - high);
    let rest = if rest < 0.0 { rest + size } else { rest };
    let is_usual = (quotient.abs() < LARGEST_QUOTIENT)
        & (SMALLEST_DIVISOR < size)
        & (size < LARGEST_DIVISOR)
        & (rest < size);
    // Adding 0 turns -0 into 0.
    nan_unless(is_usual, flipped(rest, divisor.to_bits()) + 0.0)
}

pub fn of_any(dividend: f64, divisor: f64) -> f64 {
    let rest = libm::fmod(dividend, divisor);
    if rest == 0.0 || (rest < 0.0) == (divisor < 0.0) {
        return rest + 0.0;
    }
    let sum = rest + divisor;
    // A tiny rest is lost in the sum, which then is the divisor itself.
    if sum == divisor && divisor.is_finite() {
        divisor.abs().next_down().copysign(divisor)
    } else {
        sum
    }
}
