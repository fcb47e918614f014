//! Finds the greatest that some values get within a span of time in which they are smooth.
//!
//! A few samples bracket each maximum, and a golden-section search narrows the bracket.

use super::lanes::{Lanes, Mask, zeros};

/// The ends are kept off, since an event there may have moved a value already. The samples beside
/// them tell which way it goes.
const SHARES: [f64; 7] = [1e-7, 1e-3, 0.27, 0.5, 0.76, 1.0 - 1e-3, 1.0 - 1e-7];
/// Each three samples in a row may bracket a maximum.
const BRACKETS: usize = SHARES.len() - 2;
/// Each narrows a bracket to 0.62, and a smooth maximum's error to 0.38.
const SECTIONS: usize = 30;
/// The shorter part of a golden section.
const GOLDEN_SHARE: f64 = 2.0 - std::f64::consts::GOLDEN_RATIO;
/// All values are computed together, so beyond this many maxima an even grid is cheaper.
const MOST_SEARCHES: usize = 8;
const GRID: usize = MOST_SEARCHES * SECTIONS;
/// A rise by less than this share of a value is rounding.
const ROUNDING: f64 = 1e-13;

/// The buffers of the search.
pub struct PeakSearch<L> {
    samples: [Vec<L>; SHARES.len()],
    /// For each value and each bracket, the lanes that have a maximum there.
    peaks: Vec<[Mask<L>; BRACKETS]>,
}

impl<L: Lanes> PeakSearch<L> {
    /// For `len` values.
    pub fn new(len: usize) -> Self {
        Self {
            samples: std::array::from_fn(|_| zeros(len)),
            peaks: vec![[Mask::NONE; BRACKETS]; len],
        }
    }

    /// Raises each of `greatest` to its value's maximum from `start` to `end`. A NaN does not count.
    pub fn raise(
        &mut self,
        lanes: Mask<L>,
        greatest: &mut [L],
        [start, end]: [&L; 2],
        mut values_at: impl FnMut(Mask<L>, &L, &mut [L]),
    ) {
        let mut sample = |lanes: Mask<L>, share: &L, out: &mut [L]| {
            let time = |lane| start.at(lane) + share.at(lane) * (end.at(lane) - start.at(lane));
            values_at(lanes, &L::from_fn(lanes, time), out);
            L::update_each(greatest, lanes, |index| {
                let value = &out[index];
                move |lane, greatest: f64| greatest.max(value.at(lane))
            });
        };
        for (share, out) in SHARES.into_iter().zip(&mut self.samples) {
            sample(lanes, &L::splat(share), out);
        }
        let crowded = self.find_brackets(lanes);

        let out = &mut self.samples[0];
        if crowded.any() {
            for point in 1..GRID {
                sample(crowded, &L::splat(point as f64 / GRID as f64), out);
            }
        }
        for (index, peaks) in self.peaks.iter().enumerate() {
            let mut waiting = peaks.map(|lanes| lanes - crowded);
            while let Some(bracket) = Bracket::take_first(&mut waiting) {
                bracket.close_in(|lanes, share| {
                    sample(lanes, share, out);
                    out[index]
                });
            }
        }
    }

    /// Fills `peaks`, and returns the lanes that have too many for a search of each.
    fn find_brackets(&mut self, lanes: Mask<L>) -> Mask<L> {
        let mut counts = L::splat(0.0);
        for (index, peaks) in self.peaks.iter_mut().enumerate() {
            for (peak, three) in peaks.iter_mut().zip(self.samples.array_windows::<3>()) {
                let [before, middle, after] = three.each_ref().map(|values| &values[index]);
                *peak =
                    lanes.filter(|lane| is_peak(before.at(lane), middle.at(lane), after.at(lane)));
                counts.update(*peak, |_, count| count + 1.0);
            }
        }
        lanes.filter(|lane| counts.at(lane) > MOST_SEARCHES as f64)
    }
}

#[inline(always)]
fn is_peak(before: f64, middle: f64, after: f64) -> bool {
    (middle >= before.max(after)) & (middle - before.min(after) > ROUNDING * middle.abs())
}

/// Two shares of the span, between which a value has a maximum. `near` may be the later one.
struct Bracket<L> {
    lanes: Mask<L>,
    near: L,
    far: L,
}

impl<L: Lanes> Bracket<L> {
    /// Takes each lane's first bracket out of those that wait.
    fn take_first(waiting: &mut [Mask<L>; BRACKETS]) -> Option<Self> {
        if waiting.iter().all(|lanes| lanes.is_empty()) {
            return None;
        }
        let mut bracket = Self { lanes: Mask::NONE, near: L::splat(0.0), far: L::splat(0.0) };
        for (first_sample, waiting) in waiting.iter_mut().enumerate() {
            let taken = *waiting - bracket.lanes;
            bracket.near.set(taken, |_| SHARES[first_sample]);
            bracket.far.set(taken, |_| SHARES[first_sample + 2]);
            bracket.lanes |= taken;
            *waiting -= taken;
        }
        Some(bracket)
    }

    /// Calls `value` at points that close in on its maximum.
    fn close_in(self, mut value: impl FnMut(Mask<L>, &L) -> L) {
        let Self { lanes, mut near, mut far } = self;
        let section = |from: &L, to: &L| {
            L::from_fn(lanes, |lane| from.at(lane) + GOLDEN_SHARE * (to.at(lane) - from.at(lane)))
        };
        // The best point so far always lies at the golden share from the `near` end.
        let mut best = section(&near, &far);
        let mut best_value = value(lanes, &best);
        for _ in 0..SECTIONS {
            let trial = section(&best, &far);
            let trial_value = value(lanes, &trial);
            for lane in lanes {
                if trial_value.at(lane) > best_value.at(lane) {
                    near.put(lane, best.at(lane));
                    best.put(lane, trial.at(lane));
                    best_value.put(lane, trial_value.at(lane));
                } else {
                    far.put(lane, near.at(lane));
                    near.put(lane, trial.at(lane));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn a_round_a_sharp_and_a_last_maximum_are_found() {
        let mut greatest = [f64::NEG_INFINITY; 3];
        PeakSearch::new(3).raise(Mask::ALL, &mut greatest, [&1.0, &3.0], |_, &t, out| {
            out.copy_from_slice(&[t.sin(), -(t - 2.9).abs(), t]);
        });
        assert_abs_diff_eq!(greatest[..], [1.0, 0.0, 3.0], epsilon = 1e-6);
    }
}
