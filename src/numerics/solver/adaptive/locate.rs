//! Finds the first time within a step at which a watched value leaves its range.
//!
//! Looking at the step's end alone would miss a value that leaves and comes back. So the step is
//! searched in windows. A parabola through three points of a window, checked at two more, tells how
//! near its bounds a value may have come. Where that leaves doubt, the window is halved. Once a sample
//! lies outside, the Illinois method (Dowell and Jarratt, 1971) narrows the bracket.

use super::control::{at_most, within};
use crate::numerics::solver::lanes::{Lanes, Mask, Transfer, zeros};

/// Where a window is sampled. They are uneven, so that no period fits them all.
const SHARES: [f64; 5] = [0.0, 0.22, 0.5, 0.81, 1.0];
const LAST: usize = SHARES.len() - 1;
/// After this many windows, the step is cut where the search has got to.
const MOST_WINDOWS: usize = 100;
/// A window is stretched by this factor rather than leave a sliver before the step's end.
const STRETCH: f64 = 1.01;
/// Each window is at most this many times as wide as the one before.
const GREATEST_GROWTH: f64 = 2.0;
/// A window of fewer than this many resolutions of the time is not halved.
const NARROWEST_WINDOW: f64 = 64.0;
/// The next step may be this many times as long as the last window could have been. After an event,
/// the values start anew, and that window says less.
const WINDOWS_PER_STEP: f64 = 2.0;
const WINDOWS_AFTER_EVENT: f64 = 4.0;
/// A value may be this many times as far from its parabola as the two checks show.
const DOUBT_PER_MISFIT: f64 = 4.0;
/// The rounding of a value, as a share of it.
const ROUNDING: f64 = 16.0 * f64::EPSILON;
/// Near a time of 0, events are located to the rounding of this share of the step.
const SHARE_NEAR_ZERO: f64 = 1e-3;
/// After this many rounds, every other one is a bisection, which bounds their number.
const PLAIN_ROUNDS: usize = 8;
/// Just after an event a value is on its bound, where rounding could put it outside. So a bracket
/// that starts with the step is not tried before this share.
const LEAST_FIRST_SHARE: f64 = 0.125;

/// What a search has found.
pub struct Found<L> {
    /// How far the step is good.
    pub end: L,
    /// The lanes in which a value has just left its range at `end`.
    pub events: Mask<L>,
    /// The longest next step whose values could still be followed.
    pub longest: L,
}

/// The state of the Illinois method in one lane. Index 0 is before the event, and 1 after it.
#[derive(Clone, Copy, Default)]
struct Bracket {
    times: [f64; 2],
    /// The factor on the values of an end. It is halved while only the other end moves.
    weights: [f64; 2],
    last_moved: Option<usize>,
}

pub struct EventSearch<L> {
    /// The least and the greatest that each value may be. The caller fills them before a search.
    pub ranges: Vec<[L; 2]>,
    pub found: Found<L>,
    /// The times of the present window, and the values at those.
    times: [L; SHARES.len()],
    samples: [Vec<L>; SHARES.len()],
    /// The width of the next window.
    width: L,
    brackets: Vec<Bracket>,
}

/// The step that is searched, in one lane.
#[derive(Clone, Copy)]
struct Span {
    start: f64,
    end: f64,
}

impl Span {
    /// Times closer than this to `time` cannot be told from it.
    fn resolution(self, time: f64) -> f64 {
        f64::EPSILON * (2.0 * time + SHARE_NEAR_ZERO * (self.end - self.start))
    }
}

/// The cube of the factor by which a window could grow and still leave no doubt, since the misfit of
/// a parabola grows with that cube. It is 0 if there is doubt now.
#[inline(always)]
fn clearance(values: [f64; 5], low: f64, high: f64, noise: f64) -> f64 {
    let [first, early, middle, late, last] = values;
    let slope = 4.0 * middle - 3.0 * first - last;
    let curvature = 2.0 * (first + last) - 4.0 * middle;
    let parabola = |share: f64| first + share * (slope + share * curvature);
    let misfit = (early - parabola(SHARES[1])).abs().max((late - parabola(SHARES[3])).abs());
    let rounding = ROUNDING * first.abs().max(last.abs());
    let doubt = DOUBT_PER_MISFIT * (misfit - noise - rounding).max(0.0);

    let vertex = if curvature == 0.0 { 0.0 } else { within(-slope / (2.0 * curvature), 0.0, 1.0) };
    let margin = |value: f64| (value - low).min(high - value);
    let least_margin =
        f64::INFINITY.min(margin(first)).min(margin(last)).min(margin(parabola(vertex))) + noise;
    // A value that keeps its direction can leave only once, and the samples show that.
    let last_slope = slope + 2.0 * curvature;
    let least_slope =
        if slope * last_slope > 0.0 { slope.abs().min(last_slope.abs()) } else { 0.0 };
    let room = least_margin.max(least_slope / DOUBT_PER_MISFIT);

    let is_unknown = !(doubt + slope + curvature).is_finite();
    let is_certain = (doubt == 0.0) & ((least_margin >= 0.0) | (least_slope > 0.0));
    if is_unknown | is_certain {
        f64::INFINITY
    } else if room > doubt {
        room / doubt
    } else {
        0.0
    }
}

impl<L: Lanes> EventSearch<L> {
    /// For `len` values.
    pub fn new(len: usize) -> Self {
        let zero = L::splat(0.0);
        Self {
            ranges: vec![[zero; 2]; len],
            found: Found { end: zero, events: Mask::NONE, longest: zero },
            times: [zero; SHARES.len()],
            samples: std::array::from_fn(|_| zeros(len)),
            width: zero,
            brackets: vec![Bracket::default(); L::COUNT],
        }
    }

    /// Fills `found`. `values_at` gives the values at a time. Changes of a value that are smaller than
    /// `noise` are not looked into.
    pub fn first_events(
        &mut self,
        lanes: Mask<L>,
        [start, end]: [&L; 2],
        noise: f64,
        mut values_at: impl FnMut(Mask<L>, &L, &mut [L]),
    ) {
        let span = |lane| Span { start: start.at(lane), end: end.at(lane) };
        values_at(lanes, start, &mut self.samples[0]);
        self.times[0].set(lanes, |lane| start.at(lane));
        self.width.set(lanes, |lane| end.at(lane) - start.at(lane));
        self.found.events = Mask::NONE;
        let mut open = lanes;
        for _ in 0..MOST_WINDOWS {
            self.place_window(open, end);
            for (time, values) in self.times.iter().zip(&mut self.samples).skip(1) {
                values_at(open, time, values);
            }
            let clearance = self.least_clearance(open, noise);
            for lane in open {
                let goes_on = self.judge_window(lane, span(lane), clearance.at(lane));
                open.put(lane, goes_on);
            }
            if open.is_empty() {
                break;
            }
        }
        let Found { end: reached, events, longest } = &mut self.found;
        reached.set(lanes, |lane| self.times[0].at(lane));
        longest.set(lanes - *events, |lane| WINDOWS_PER_STEP * self.width.at(lane));
        longest.set(*events, |lane| WINDOWS_AFTER_EVENT * self.width.at(lane));
        self.narrow_brackets(span, values_at);
    }

    /// Fills the times of the window that starts at the first.
    fn place_window(&mut self, lanes: Mask<L>, end: &L) {
        let [from, inner @ .., to] = &mut self.times;
        to.set(lanes, |lane| {
            let width = self.width.at(lane);
            let reaches_end = from.at(lane) + STRETCH * width >= end.at(lane);
            if reaches_end { end.at(lane) } else { from.at(lane) + width }
        });
        for (time, &share) in inner.iter_mut().zip(&SHARES[1..]) {
            time.set(lanes, |lane| from.at(lane) + share * (to.at(lane) - from.at(lane)));
        }
    }

    fn least_clearance(&self, lanes: Mask<L>, noise: f64) -> L {
        let mut least = L::splat(f64::INFINITY);
        for (index, [low, high]) in self.ranges.iter().enumerate() {
            let [a, b, c, d, e] = self.samples.each_ref().map(|values| &values[index]);
            least.update(
                lanes,
                #[inline(always)]
                move |lane, least| {
                    let values = [a.at(lane), b.at(lane), c.at(lane), d.at(lane), e.at(lane)];
                    at_most(least, clearance(values, low.at(lane), high.at(lane), noise))
                },
            );
        }
        least
    }

    /// Halves the window, moves past it, or brackets an event in it. Returns whether the search goes on.
    fn judge_window(&mut self, lane: usize, span: Span, clearance: f64) -> bool {
        let to = self.times[LAST].at(lane);
        let width = to - self.times[0].at(lane);
        if clearance == 0.0 && width > NARROWEST_WINDOW * span.resolution(to) {
            self.width.put(lane, width / 2.0);
            return true;
        }
        let clear_width = width * libm::cbrt(clearance).max(1.0);
        self.width.put(lane, clear_width);

        if let Some(after) = (1..=LAST).find(|&sample| self.is_outside(lane, sample)) {
            let times = [self.times[after - 1].at(lane), self.times[after].at(lane)];
            self.brackets[lane] = Bracket { times, weights: [1.0; 2], last_moved: None };
            // The first two samples serve as the ends of the bracket.
            self.copy_sample(lane, after - 1, 0);
            self.copy_sample(lane, after, 1);
            self.found.events.put(lane, true);
            return false;
        }
        self.times[0].put(lane, to);
        if to == span.end {
            return false;
        }
        self.copy_sample(lane, LAST, 0);
        self.width.put(lane, clear_width.min(GREATEST_GROWTH * width));
        true
    }

    fn is_outside(&self, lane: usize, sample: usize) -> bool {
        self.samples[sample].iter().zip(&self.ranges).any(|(value, [low, high])| {
            value.at(lane) < low.at(lane) || value.at(lane) > high.at(lane)
        })
    }

    fn copy_sample(&mut self, lane: usize, from: usize, to: usize) {
        if let Ok([from, to]) = self.samples.get_disjoint_mut([from, to]) {
            Transfer { from: lane, to: lane }.vector(to, from);
        }
    }

    /// Narrows each bracket to the resolution of the time, and has the step end just after it.
    fn narrow_brackets(
        &mut self,
        span: impl Fn(usize) -> Span,
        mut values_at: impl FnMut(Mask<L>, &L, &mut [L]),
    ) {
        let mut open = self.found.events;
        for round in 0.. {
            let bisects = round > PLAIN_ROUNDS && round % 2 == 0;
            for lane in open {
                match self.next_trial(lane, span(lane), bisects) {
                    Some(time) => self.times[LAST].put(lane, time),
                    None => {
                        self.found.end.put(lane, self.brackets[lane].times[1]);
                        open.put(lane, false);
                    }
                }
            }
            if open.is_empty() {
                return;
            }
            values_at(open, &self.times[LAST], &mut self.samples[LAST]);
            for lane in open {
                let moved = usize::from(self.is_outside(lane, LAST));
                self.copy_sample(lane, LAST, moved);
                let bracket = &mut self.brackets[lane];
                bracket.times[moved] = self.times[LAST].at(lane);
                bracket.weights[moved] = 1.0;
                if bracket.last_moved == Some(moved) {
                    bracket.weights[1 - moved] /= 2.0;
                }
                bracket.last_moved = Some(moved);
            }
        }
    }

    /// The time to try next, unless the bracket is narrow enough.
    fn next_trial(&self, lane: usize, span: Span, bisects: bool) -> Option<f64> {
        let [before, after] = self.brackets[lane].times;
        let width = after - before;
        let resolution = span.resolution(after);
        if width <= resolution {
            return None;
        }
        let mut share = if bisects { 0.5 } else { self.first_secant(lane) };
        if before == span.start {
            share = share.max(LEAST_FIRST_SHARE);
        }
        Some((before + share * width).min(after - resolution / 2.0).max(before + resolution / 2.0))
    }

    /// The least share of the bracket at which the weighted secant of a value meets its bound.
    fn first_secant(&self, lane: usize) -> f64 {
        let weights = self.brackets[lane].weights;
        let mut least = 1f64;
        for (index, [low, high]) in self.ranges.iter().enumerate() {
            let before = self.samples[0][index].at(lane);
            let after = self.samples[1][index].at(lane);
            let bound = if after < low.at(lane) {
                low.at(lane)
            } else if after > high.at(lane) {
                high.at(lane)
            } else {
                continue;
            };
            let inside = weights[0] * (before - bound).abs();
            let outside = weights[1] * (after - bound).abs();
            least = least.min(inside / (inside + outside));
        }
        least
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    /// The first time from 0 at which `value` is above 0.
    fn first_rise(value: impl Fn(f64) -> f64, end: f64) -> Option<f64> {
        let mut search = EventSearch::new(1);
        search.ranges[0] = [f64::NEG_INFINITY, 0.0];
        search.first_events(Mask::ALL, [&0.0, &end], 0.0, |_, &t, out| out[0] = value(t));
        search.found.events.any().then_some(search.found.end)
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
