//! The solver's arithmetic over all states at once.

use super::simd::Work;
use crate::ir::Combine;

/// `saved` and `sum` are empty for a method of one stage.
pub struct Stage<'a> {
    pub combine: Combine,
    pub state: &'a mut [f64],
    pub rate: &'a [f64],
    pub saved: &'a mut [f64],
    pub sum: &'a mut [f64],
}

impl Work for Stage<'_> {
    type Output = ();

    #[inline(always)]
    fn run<const LANES: usize>(self) {
        let Combine { weight, step, is_first, is_last } = self.combine;
        let moving = self.state.iter_mut().zip(self.rate);
        if is_first && is_last {
            for (state, rate) in moving {
                *state += step * (weight * rate);
            }
            return;
        }
        let all = moving.zip(self.saved.iter_mut().zip(self.sum));
        if is_first {
            for ((state, rate), (saved, sum)) in all {
                (*saved, *sum) = (*state, weight * rate);
                *state += step * rate;
            }
        } else if is_last {
            for ((state, rate), (saved, sum)) in all {
                *state = *saved + step * (*sum + weight * rate);
            }
        } else {
            for ((state, rate), (saved, sum)) in all {
                *sum += weight * rate;
                *state = *saved + step * rate;
            }
        }
    }
}

pub struct AllFinite<'a>(pub &'a [f64]);

impl Work for AllFinite<'_> {
    type Output = bool;

    #[inline(always)]
    fn run<const LANES: usize>(self) -> bool {
        // Adding one to the exponent carries into the sign bit only if all its bits are set.
        let mut carries = 0;
        for value in self.0 {
            carries |= (value.to_bits() & f64::INFINITY.to_bits()) + (1 << 52);
        }
        carries >> 63 == 0
    }
}
