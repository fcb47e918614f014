//! Chooses the length of the next step from the errors of the last ones.
//!
//! The explicit method has Gustafsson's PI controller, which keeps its step steady at the limit of
//! stability. The stiff method has no such limit, and goes by the last error alone.

use std::hint::cold_path;

/// The error of a step grows with the fifth power of its length.
const EXPONENT: f64 = 0.2;
const PROPORTIONAL_GAIN: f64 = 0.17;
const INTEGRAL_GAIN: f64 = 0.04;
/// A step aims this far below the tolerance, after one that was accepted and after one that was not.
const SAFETY: f64 = 0.85;
const SAFETY_AFTER_REJECTION: f64 = 0.9;
const GREATEST_GROWTH: f64 = 10.0;
const LEAST_GROWTH: f64 = 0.2;
const LEAST_AFTER_REJECTION: f64 = 0.1;
/// Errors below this share of the tolerance tell nothing more.
const SMALLEST_ERROR: f64 = 1e-10;
/// The same for the logarithm of the error that the controller remembers.
const SMALLEST_LAST_ERROR: f64 = -13.0;

#[derive(Clone, Copy, Default)]
pub struct StepControl {
    /// The length to try next; 0 at first.
    pub length: f64,
    /// The logarithm of the last error.
    pub last_error: f64,
}

impl StepControl {
    /// `error` is a share of the tolerance, and `tried` the length of the step.
    pub fn reject(&mut self, tried: f64, error: f64) {
        let factor = SAFETY_AFTER_REJECTION * rough_exp2(-EXPONENT * rough_log2(error));
        self.length = tried * factor.max(LEAST_AFTER_REJECTION);
    }

    #[inline]
    pub fn accept(&mut self, taken: f64, error: f64, was_rejected: bool, is_stiff: bool) {
        let error = rough_log2(mostly_within(error, SMALLEST_ERROR, 1.0));
        let exponent = if is_stiff {
            -EXPONENT * error
        } else {
            INTEGRAL_GAIN * self.last_error - PROPORTIONAL_GAIN * error
        };
        let most = if was_rejected { 1.0 } else { GREATEST_GROWTH };
        let factor = mostly_within(SAFETY * rough_exp2(exponent), LEAST_GROWTH, most);
        self.last_error = error.max(SMALLEST_LAST_ERROR);
        // A step that a row has cut short says little against the longer one.
        let is_cut = taken < 0.99 * self.length && factor >= 1.0;
        let least = if is_cut { self.length } else { 0.0 };
        self.length = mostly_within(taken * factor, least, f64::INFINITY);
    }
}

/// Clamps by a branch, so that the next step need not wait for the comparisons.
#[inline(always)]
pub fn mostly_within(x: f64, low: f64, high: f64) -> f64 {
    if low <= x && x <= high {
        return x;
    }
    cold_path();
    x.min(high).max(low)
}

/// A float's bits are its logarithm to within 0.09, which is enough to choose a step.
fn rough_log2(x: f64) -> f64 {
    (x.to_bits() as i64 - 1f64.to_bits() as i64) as f64 / (1u64 << 52) as f64
}

fn rough_exp2(x: f64) -> f64 {
    f64::from_bits(((x * (1u64 << 52) as f64) as i64 + 1f64.to_bits() as i64) as u64)
}
