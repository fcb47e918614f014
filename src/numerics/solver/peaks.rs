//! Finds the greatest that some values get within a span of time in which they are smooth.
//!
//! A few samples bracket each maximum, and a golden-section search narrows the bracket.

/// The ends are kept off, since an event there may have moved a value already. The samples beside
/// them tell which way it goes.
const SHARES: [f64; 7] = [1e-7, 1e-3, 0.27, 0.5, 0.76, 1.0 - 1e-3, 1.0 - 1e-7];
/// Each narrows a bracket to 0.62, and a smooth maximum's error to 0.38.
const SECTIONS: usize = 30;
/// All values are computed together, so beyond this many maxima an even grid is cheaper.
const MOST_SEARCHES: usize = 8;
const GRID: usize = MOST_SEARCHES * SECTIONS;
/// A rise by less than this share of a value is rounding.
const ROUNDING: f64 = 1e-13;

#[derive(Default)]
pub struct PeakSearch {
    samples: [Vec<f64>; SHARES.len()],
}

impl PeakSearch {
    /// Raises each of `greatest` to its value's maximum from `start` to `end`. A NaN does not count.
    pub fn raise(
        &mut self,
        greatest: &mut [f64],
        [start, end]: [f64; 2],
        mut values_at: impl FnMut(f64, &mut [f64]),
    ) {
        let len = greatest.len();
        let mut sample = |share: f64, out: &mut Vec<f64>| {
            out.resize(len, 0.0);
            values_at(start + share * (end - start), out);
            for (greatest, value) in greatest.iter_mut().zip(out) {
                *greatest = greatest.max(*value);
            }
        };
        for (&share, out) in SHARES.iter().zip(&mut self.samples) {
            sample(share, out);
        }
        let mut brackets = Vec::new();
        for (at, three) in self.samples.array_windows::<3>().enumerate() {
            let is_peak = |&index: &usize| {
                let [before, middle, after] = three.each_ref().map(|values| values[index]);
                middle >= before.max(after) && middle - before.min(after) > ROUNDING * middle.abs()
            };
            brackets.extend(
                (0..len).filter(is_peak).map(|index| (index, [SHARES[at], SHARES[at + 2]])),
            );
        }

        let out = &mut self.samples[0];
        if brackets.len() > MOST_SEARCHES {
            return (1..GRID).for_each(|at| sample(at as f64 / GRID as f64, out));
        }
        for (index, bracket) in brackets {
            golden_section(bracket, |share| {
                sample(share, out);
                out[index]
            });
        }
    }
}

/// Calls `value` at points that close in on its maximum.
fn golden_section([mut near, mut far]: [f64; 2], mut value: impl FnMut(f64) -> f64) {
    let ratio = 2.0 - std::f64::consts::GOLDEN_RATIO;
    // The best point so far lies at that ratio from the `near` end, which may be the later one.
    let mut best = near + ratio * (far - near);
    let mut best_value = value(best);
    for _ in 0..SECTIONS {
        let trial = best + ratio * (far - best);
        let trial_value = value(trial);
        if trial_value > best_value {
            near = best;
            best = trial;
            best_value = trial_value;
        } else {
            far = near;
            near = trial;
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
        PeakSearch::default().raise(&mut greatest, [1.0, 3.0], |t, out| {
            out.copy_from_slice(&[t.sin(), -(t - 2.9).abs(), t]);
        });
        assert_abs_diff_eq!(greatest[..], [1.0, 0.0, 3.0], epsilon = 1e-6);
    }
}
