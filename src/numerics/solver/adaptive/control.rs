//! Chooses the length of the next step from the errors of the last ones.
//!
//! The explicit pairs have Gustafsson's PI controller, which keeps their step steady at the limit of
//! stability (Hairer and Wanner, section IV.2). The stiff method has no such limit, and goes by the
//! last error alone.

use super::methods::Kind;
use crate::numerics::solver::lanes::{Lanes, Mask, Transfer};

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
/// A step below this share of the length that was asked for has been cut short.
const CUT_SHORT: f64 = 0.99;
/// A float's exponent starts at this bit.
const EXPONENT_UNIT: f64 = (1u64 << 52) as f64;

/// The powers to which a method's errors are raised.
#[derive(Clone, Copy)]
struct Gains {
    /// 1 over the power of the length with which a step's error grows.
    exponent: f64,
    proportional: f64,
    integral: f64,
}

impl Gains {
    #[inline(always)]
    fn of(kind: Kind) -> Self {
        match kind {
            Kind::DormandPrince => Self { exponent: 0.2, proportional: 0.17, integral: 0.04 },
            // The same shares of the exponent.
            Kind::Verner => {
                Self { exponent: 1.0 / 9.0, proportional: 0.85 / 9.0, integral: 0.2 / 9.0 }
            }
            Kind::Rosenbrock => Self { exponent: 0.2, proportional: 0.2, integral: 0.0 },
        }
    }
}

/// An `error` here is a share of the tolerance.
#[derive(Clone)]
pub struct StepControl<L> {
    /// The length to try next; 0 at first.
    pub length: L,
    /// The logarithm of the last error.
    pub last_error: L,
    /// The lanes in which a try of the present step has been rejected.
    pub rejected: Mask<L>,
}

impl<L: Lanes> StepControl<L> {
    pub fn new() -> Self {
        Self { length: L::splat(0.0), last_error: L::splat(0.0), rejected: Mask::NONE }
    }

    pub fn reject(&mut self, lane: usize, kind: Kind, tried: f64, error: f64) {
        let exponent = -Gains::of(kind).exponent * rough_log2(error);
        let factor = SAFETY_AFTER_REJECTION * rough_exp2(exponent);
        self.length.put(lane, tried * factor.max(LEAST_AFTER_REJECTION));
        self.rejected.put(lane, true);
    }

    #[inline(always)]
    pub fn accept(&mut self, lanes: Mask<L>, kind: Kind, taken: &L, error: &L) {
        let gains = Gains::of(kind);
        let error = L::from_fn(lanes, |lane| rough_log2(at_least(error.at(lane), SMALLEST_ERROR)));
        let Self { length, last_error, rejected } = self;
        length.update(
            lanes,
            #[inline(always)]
            |lane, asked| {
                let taken = taken.at(lane);
                let exponent =
                    gains.integral * last_error.at(lane) - gains.proportional * error.at(lane);
                let most = if rejected.contains(lane) { 1.0 } else { GREATEST_GROWTH };
                let factor = within(SAFETY * rough_exp2(exponent), LEAST_GROWTH, most);
                // A step that a row has cut short says little against the longer one.
                let is_cut = (taken < CUT_SHORT * asked) & (factor >= 1.0);
                at_least(taken * factor, if is_cut { asked } else { 0.0 })
            },
        );
        last_error.set(lanes, |lane| at_least(error.at(lane), SMALLEST_LAST_ERROR));
    }

    pub fn copy_lane(&mut self, from: &StepControl<impl Lanes>, transfer: Transfer) {
        transfer.value(&mut self.length, &from.length);
        transfer.value(&mut self.last_error, &from.last_error);
    }
}

/// `f64::max` looks out for NaN, and the next step would have to wait for that.
#[inline(always)]
pub fn at_least(x: f64, least: f64) -> f64 {
    if x < least { least } else { x }
}

#[inline(always)]
pub fn at_most(x: f64, most: f64) -> f64 {
    if x > most { most } else { x }
}

/// `least` wins if it is above `most`.
#[inline(always)]
pub fn within(x: f64, least: f64, most: f64) -> f64 {
    at_least(at_most(x, most), least)
}

/// A float's bits are its logarithm to within 0.09, which is enough to choose a step.
#[inline(always)]
fn rough_log2(x: f64) -> f64 {
    (x.to_bits() as i64).wrapping_sub(1f64.to_bits() as i64) as f64 / EXPONENT_UNIT
}

#[inline(always)]
fn rough_exp2(x: f64) -> f64 {
    f64::from_bits(((x * EXPONENT_UNIT) as i64).wrapping_add(1f64.to_bits() as i64) as u64)
}
