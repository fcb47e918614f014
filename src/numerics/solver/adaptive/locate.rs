//! Finds the first time within a step at which a watched value leaves its range.
//!
//! Looking at the step's end alone would miss a value that leaves and comes back. So the step is
//! searched in windows. A parabola through three points of a window, checked at two more, tells how
//! near its bounds a value may have come. Where that leaves doubt, the window is halved.

/// They are uneven, so that no period fits them all.
const SHARES: [f64; 5] = [0.0, 0.22, 0.5, 0.81, 1.0];
const MOST_WINDOWS: usize = 100;

pub struct Found {
    /// How far the step is good.
    pub end: f64,
    /// A value has just left its range at `end`.
    pub is_event: bool,
    /// The longest next step whose values could still be followed.
    pub longest: f64,
}

pub struct EventSearch<'a, F> {
    /// Fills the values at a time.
    pub values_at: F,
    pub ranges: &'a [[f64; 2]],
    /// Changes of a value that are smaller than this are not looked into.
    pub noise: f64,
}

fn is_outside(value: f64, [low, high]: [f64; 2]) -> bool {
    value < low || value > high
}

/// By what factor a window could grow and still leave no doubt. Below 1 there is doubt now.
fn clearance(values: [f64; 5], [low, high]: [f64; 2], noise: f64) -> f64 {
    let [first, _, middle, _, last] = values;
    let slope = 4.0 * middle - 3.0 * first - last;
    let bend = 2.0 * (first + last) - 4.0 * middle;
    let parabola = |share: f64| first + share * (slope + share * bend);
    let misfit = [1, 3].map(|at| (values[at] - parabola(SHARES[at])).abs());
    let rounding = 16.0 * f64::EPSILON * first.abs().max(last.abs());
    let doubt = 4.0 * (misfit[0].max(misfit[1]) - noise - rounding).max(0.0);

    let turn = if bend == 0.0 { 0.0 } else { (-slope / (2.0 * bend)).clamp(0.0, 1.0) };
    let margin = |value: f64| (value - low).min(high - value);
    let least_margin =
        [first, last, parabola(turn)].map(margin).into_iter().fold(f64::INFINITY, f64::min) + noise;
    // A value that keeps its direction can leave only once, and the samples show that.
    let least_slope = if slope * (slope + 2.0 * bend) > 0.0 {
        slope.abs().min((slope + 2.0 * bend).abs())
    } else {
        0.0
    };
    let room = least_margin.max(least_slope / 4.0);
    if !(doubt + slope + bend).is_finite()
        || (doubt == 0.0 && (least_margin >= 0.0 || least_slope > 0.0))
    {
        return f64::INFINITY;
    }
    // The misfit of a parabola grows with the cube of the window.
    if room > doubt { libm::cbrt(room / doubt) } else { 0.0 }
}

impl<F: FnMut(f64, &mut Vec<f64>)> EventSearch<'_, F> {
    fn any_outside(&self, values: &[f64]) -> bool {
        values.iter().zip(self.ranges).any(|(&value, &range)| is_outside(value, range))
    }

    pub fn first_event(&mut self, start: f64, end: f64) -> Found {
        let resolution = |time: f64| f64::EPSILON * (2.0 * time + 1e-3 * (end - start));
        let mut samples: [Vec<f64>; 5] = Default::default();
        (self.values_at)(start, &mut samples[0]);
        let mut from = start;
        let mut width = end - start;
        for _ in 0..MOST_WINDOWS {
            let to = if from + 1.01 * width >= end { end } else { from + width };
            let times =
                SHARES.map(|share| if share == 1.0 { to } else { from + share * (to - from) });
            (1..5).for_each(|at| (self.values_at)(times[at], &mut samples[at]));
            let each = self.ranges.iter().enumerate();
            let clearances = each.map(|(index, &range)| {
                clearance(samples.each_ref().map(|values| values[index]), range, self.noise)
            });
            let growth = clearances.fold(f64::INFINITY, f64::min);
            if growth < 1.0 && to - from > 64.0 * resolution(to) {
                width = (to - from) / 2.0;
                continue;
            }
            width = (to - from) * growth.max(1.0);
            if let Some(at) = (1..5).find(|&at| self.any_outside(&samples[at])) {
                let values = [at - 1, at].map(|at| std::mem::take(&mut samples[at]));
                let end = self.narrow([times[at - 1], times[at]], values, start, resolution);
                return Found { end, is_event: true, longest: 4.0 * width };
            }
            samples.swap(0, 4);
            from = to;
            if from == end {
                break;
            }
            width = width.min(2.0 * (to - times[0]));
        }
        Found { end: from, is_event: false, longest: 2.0 * width }
    }

    /// Narrows a bracket by the Illinois method, and returns its later end.
    fn narrow(
        &mut self,
        mut times: [f64; 2],
        mut values: [Vec<f64>; 2],
        start: f64,
        resolution: impl Fn(f64) -> f64,
    ) -> f64 {
        let mut weights = [1.0; 2];
        let mut last_moved = None;
        let mut trial = Vec::new();
        for round in 0.. {
            let width = times[1] - times[0];
            let resolution = resolution(times[1]);
            if width <= resolution {
                break;
            }
            let crossing =
                (0..self.ranges.len()).filter(|&at| is_outside(values[1][at], self.ranges[at]));
            let shares = crossing.map(|at| {
                let bound = values[1][at].clamp(self.ranges[at][0], self.ranges[at][1]);
                let [before, after] =
                    [0, 1].map(|side| weights[side] * (values[side][at] - bound).abs());
                before / (before + after)
            });
            let mut share = shares.fold(1.0, f64::min);
            if round > 8 && round % 2 == 0 {
                share = 0.5;
            }
            // Just after an event a value is on its bound, where rounding could put it outside.
            if times[0] == start {
                share = share.max(0.125);
            }
            let time = (times[0] + share * width)
                .min(times[1] - resolution / 2.0)
                .max(times[0] + resolution / 2.0);
            (self.values_at)(time, &mut trial);
            let moved = usize::from(self.any_outside(&trial));
            times[moved] = time;
            std::mem::swap(&mut values[moved], &mut trial);
            weights[moved] = 1.0;
            if last_moved.replace(moved) == Some(moved) {
                weights[1 - moved] /= 2.0;
            }
        }
        times[1]
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    /// The first time from 0 at which `value` is above 0.
    fn first_rise(value: impl Fn(f64) -> f64, end: f64) -> Option<f64> {
        let values_at = |t, out: &mut Vec<f64>| *out = vec![value(t)];
        let found = EventSearch { values_at, ranges: &[[f64::NEG_INFINITY, 0.0]], noise: 0.0 }
            .first_event(0.0, end);
        found.is_event.then_some(found.end)
    }

    #[test]
    fn the_first_of_several_crossings_is_found() {
        assert_abs_diff_eq!(first_rise(|t| t - 3.3, 100.0).unwrap(), 3.3, epsilon = 1e-14);
        assert_abs_diff_eq!(
            first_rise(|t| t.sin() - 0.5, 40.0).unwrap(),
            f64::asin(0.5),
            epsilon = 1e-14
        );
    }

    #[test]
    fn a_brief_excursion_is_found_and_a_near_miss_is_not() {
        assert_abs_diff_eq!(
            first_rise(|t| 1e-8 - (t - 7.0).powi(2), 100.0).unwrap(),
            7.0 - 1e-4,
            epsilon = 1e-11
        );
        assert_abs_diff_eq!(
            first_rise(|t| t.sin() - 0.999_999, 5.0).unwrap(),
            f64::asin(0.999_999),
            epsilon = 1e-11
        );
        assert_eq!(first_rise(|t| t.sin() - 1.000_001, 5.0), None);
    }
}
