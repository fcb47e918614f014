//! Arithmetic over whole vectors: the solver's updates and checks.

use super::simd::Work;
use crate::numerics::solver::runge_kutta::{Update, Vectors};

/// Up to this many states are updated in blocks, from the last block to the first.
const MOST_CACHED: usize = 4096;
const BLOCK: usize = 256;

pub struct Updating<'a>(pub Update, pub Vectors<'a>);

impl Work for Updating<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<const LANES: usize>(self) {
        let Self(update, Vectors { state, rate, scratch: [saved, sum] }) = self;
        // The rates were written from first to last, so the last are still in the nearest cache.
        let block = if state.len() <= MOST_CACHED { BLOCK } else { state.len() };
        let mut end = state.len();
        while end > 0 {
            let cells = (end - 1) / block * block..end;
            let scratch = [
                saved.get_mut(cells.clone()).unwrap_or_default(),
                sum.get_mut(cells.clone()).unwrap_or_default(),
            ];
            update.apply(Vectors {
                state: &mut state[cells.clone()],
                rate: &rate[cells.clone()],
                scratch,
            });
            end = cells.start;
        }
    }
}

pub struct AllFinite<'a>(pub &'a [f64]);

impl Work for AllFinite<'_> {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<const LANES: usize>(self) -> bool {
        // Adding one to the exponent carries into the sign bit only if all its bits are set.
        let mut carries = 0;
        for value in self.0 {
            carries |= (value.to_bits() & f64::INFINITY.to_bits()) + (1 << 52);
        }
        carries >> 63 == 0
    }
}

/// The greatest size among some values, or NaN. The bits of sizes are in the same order as they are,
/// and whole numbers may be compared in any order.
#[inline(always)]
fn greatest_size(values: impl Iterator<Item = f64>) -> f64 {
    let bits = values.map(|value| value.abs().to_bits().cast_signed());
    f64::from_bits(bits.fold(0, i64::max).cast_unsigned())
}

pub struct Greatest<'a>(pub &'a [f64]);

impl Work for Greatest<'_> {
    type Output = f64;

    #[inline(always)]
    unsafe fn run<const LANES: usize>(self) -> f64 {
        greatest_size(self.0.iter().copied())
    }
}

/// The weighted distance of the states from those of a stage.
pub struct Spread<'a> {
    pub states: &'a [f64],
    pub stages: &'a [f64],
    pub weights: &'a [f64],
    pub is_added: bool,
}

impl Work for Spread<'_> {
    type Output = f64;

    #[inline(always)]
    unsafe fn run<const LANES: usize>(self) -> f64 {
        let all = self.states.iter().zip(self.stages).zip(self.weights);
        let gaps = all.map(|((state, stage), weight)| (state - stage) * weight);
        if self.is_added { gaps.map(f64::abs).sum() } else { greatest_size(gaps) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::kernels::simd::Simd;

    /// Every remainder after four vectors of the widest set, with and without a whole pass before it.
    const LENGTHS: std::ops::Range<usize> = 0..70;

    #[test]
    fn three_stages_reach_every_element_of_any_length() {
        for simd in Simd::for_tests() {
            for len in LENGTHS {
                let first: Vec<_> = (0..len).map(|at| at as f64 + 1.0).collect();
                let mut state = first.clone();
                let mut saved = vec![0.0; len];
                let mut sum = vec![0.0; len];
                // With x' = x, the stages give 1 + 1/2, 1 + 3/4, and 1 + (1 + 3 + 7/4) / 2 times x.
                for (stage, weight) in [1.0, 2.0, 1.0].into_iter().enumerate() {
                    let update = Update::Combine {
                        weight,
                        step: 0.5,
                        is_first: stage == 0,
                        is_last: stage == 2,
                    };
                    let rate = &state.clone();
                    let scratch = [&mut saved[..], &mut sum];
                    simd.run(Updating(update, Vectors { state: &mut state, rate, scratch }));
                }
                let expected: Vec<_> = first.iter().map(|x| 3.875 * x).collect();
                assert_eq!(state, expected, "{simd:?}");
            }
        }
    }

    #[test]
    fn a_value_that_is_not_finite_is_found_in_every_lane() {
        for simd in Simd::for_tests() {
            for len in LENGTHS {
                assert!(simd.run(AllFinite(&vec![f64::MIN; len])), "{simd:?}");
                for at in 0..len {
                    let mut values = vec![f64::MAX; len];
                    values[at] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY][at % 3];
                    assert!(!simd.run(AllFinite(&values)), "{simd:?}: {at} of {len}");
                }
            }
        }
    }
}
