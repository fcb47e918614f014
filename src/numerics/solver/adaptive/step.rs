//! One step that is tried, its error, and the polynomial that gives the states within it.

use super::control::at_least;
use crate::numerics::solver::lanes::{Lanes, Mask, Transfer, copy, fill, zeros};
use crate::numerics::solver::tolerance::StateTolerances;

/// The coefficients of `p` after a step of order 5, and after one of order 9.
pub const LOW_COEFFICIENTS: usize = 3;
pub const HIGH_COEFFICIENTS: usize = 7;
/// After a step of order 9, `p` is in powers of the distance from the middle. About the start, its
/// coefficients would be large, and cancel.
const MIDDLE: f64 = 0.5;

/// `x(start + s * length) = first + s * (last - first + (1 - s) * p(s))`, for a polynomial `p`.
#[derive(Clone)]
pub struct Step<L> {
    pub start: L,
    pub length: L,
    pub first: Vec<L>,
    pub last: Vec<L>,
    /// The coefficients of `p`, from the constant up. A method fills them only when asked to.
    pub dense_output: Vec<Vec<L>>,
    /// The lanes whose step is of order 9.
    pub high_order: Mask<L>,
}

impl<L: Lanes> Step<L> {
    pub fn new(states: usize) -> Self {
        Self {
            start: L::splat(0.0),
            length: L::splat(0.0),
            first: zeros(states),
            last: zeros(states),
            dense_output: vec![zeros(states); LOW_COEFFICIENTS],
            high_order: Mask::NONE,
        }
    }

    pub fn make_room_for_high_order(&mut self) {
        if self.dense_output.len() < HIGH_COEFFICIENTS {
            self.dense_output.resize(HIGH_COEFFICIENTS, zeros(self.first.len()));
        }
    }

    #[inline(always)]
    fn share_at(&self, lanes: Mask<L>, t: &L) -> L {
        L::from_fn(lanes, |lane| (t.at(lane) - self.start.at(lane)) / self.length.at(lane))
    }

    pub fn states_at(&self, lanes: Mask<L>, t: &L, out: &mut [L]) {
        let share = self.share_at(lanes, t);
        let low = lanes - self.high_order;
        if low.any() {
            self.interpolate::<LOW_COEFFICIENTS>(low, &share, 0.0, out);
        }
        let high = lanes & self.high_order;
        if high.any() {
            self.interpolate::<HIGH_COEFFICIENTS>(high, &share, MIDDLE, out);
        }
    }

    /// Turns the problem's rates at `t` into the *defect*: how far the polynomial's are from them.
    pub fn defect(&self, lanes: Mask<L>, t: &L, rates: &mut [L]) {
        let share = self.share_at(lanes, t);
        let low = lanes - self.high_order;
        if low.any() {
            self.subtract_from_slope::<LOW_COEFFICIENTS>(low, &share, 0.0, rates);
        }
        let high = lanes & self.high_order;
        if high.any() {
            self.subtract_from_slope::<HIGH_COEFFICIENTS>(high, &share, MIDDLE, rates);
        }
    }

    #[inline(always)]
    fn interpolate<const N: usize>(&self, lanes: Mask<L>, share: &L, origin: f64, out: &mut [L]) {
        let len = out.len();
        let first = &self.first[..len];
        let last = &self.last[..len];
        let coefficients: [&[L]; N] = std::array::from_fn(|power| &self.dense_output[power][..len]);
        L::update_each(
            out,
            lanes,
            #[inline(always)]
            move |state| {
                let first = &first[state];
                let last = &last[state];
                let coefficients: [&L; N] =
                    std::array::from_fn(|power| &coefficients[power][state]);
                #[inline(always)]
                move |lane, _| {
                    let s = share.at(lane);
                    let p = horner::<N>(0, s - origin, |power| coefficients[power].at(lane));
                    first.at(lane) + s * (last.at(lane) - first.at(lane) + (1.0 - s) * p)
                }
            },
        );
    }

    #[inline(always)]
    fn subtract_from_slope<const N: usize>(
        &self,
        lanes: Mask<L>,
        share: &L,
        origin: f64,
        rates: &mut [L],
    ) {
        L::update_each(
            rates,
            lanes,
            #[inline(always)]
            move |state| {
                let first = &self.first[state];
                let last = &self.last[state];
                let coefficients: [&L; N] =
                    std::array::from_fn(|power| &self.dense_output[power][state]);
                #[inline(always)]
                move |lane, rate| {
                    let s = share.at(lane);
                    let coefficient = |power: usize| coefficients[power].at(lane);
                    let p = horner::<N>(0, s - origin, coefficient);
                    let slope_of_p =
                        horner::<N>(1, s - origin, |power| power as f64 * coefficient(power));
                    let curved = (1.0 - 2.0 * s) * p + s * (1.0 - s) * slope_of_p;
                    (last.at(lane) - first.at(lane) + curved) / self.length.at(lane) - rate
                }
            },
        );
    }

    pub fn copy_lane(&mut self, from: &Step<impl Lanes>, transfer: Transfer) {
        transfer.value(&mut self.start, &from.start);
        transfer.value(&mut self.length, &from.length);
        transfer.vector(&mut self.first, &from.first);
        transfer.vector(&mut self.last, &from.last);
        if from.high_order.contains(transfer.from) {
            self.make_room_for_high_order();
        }
        for (to, from) in self.dense_output.iter_mut().zip(&from.dense_output) {
            transfer.vector(to, from);
        }
        transfer.flag(&mut self.high_order, from.high_order);
    }
}

/// The polynomial in `x` whose coefficients, from the constant up, are those from `lowest` to `N - 1`.
#[inline(always)]
fn horner<const N: usize>(lowest: usize, x: f64, coefficient: impl Fn(usize) -> f64) -> f64 {
    let mut value = coefficient(N - 1);
    for power in (lowest..N - 1).rev() {
        value = coefficient(power) + x * value;
    }
    value
}

/// The errors of a step, as shares of what is allowed. One that is no number counts as infinite.
pub struct Estimate<L> {
    of_states: Vec<L>,
    /// Every state must keep the tolerance: a mean would let one state of a large model go astray.
    pub greatest: L,
}

impl<L: Lanes> Estimate<L> {
    pub fn new(states: usize) -> Self {
        Self { of_states: zeros(states), greatest: L::splat(0.0) }
    }

    /// Takes the `errors` of the states.
    #[inline(always)]
    pub fn measure(
        &mut self,
        lanes: Mask<L>,
        errors: &[L],
        step: &Step<L>,
        tolerances: &StateTolerances<L>,
    ) {
        let len = self.of_states.len();
        let errors = &errors[..len];
        let first = &step.first[..len];
        let last = &step.last[..len];
        let atol = &tolerances.absolute()[..len];
        let rtol = tolerances.rtol();
        L::update_each(
            &mut self.of_states,
            lanes,
            #[inline(always)]
            move |state| {
                let error = &errors[state];
                let first = &first[state];
                let last = &last[state];
                let atol = &atol[state];
                #[inline(always)]
                move |lane, _| {
                    let size = at_least(first.at(lane).abs(), last.at(lane).abs());
                    let share = error.at(lane).abs() / (atol.at(lane) + rtol * size);
                    if (share + last.at(lane)).is_finite() { share } else { f64::INFINITY }
                }
            },
        );
        tolerances.charge_differences(lanes, errors, last, &mut self.of_states);
        self.greatest.set(lanes, |_| 0.0);
        for share in &self.of_states {
            self.greatest.update(lanes, |lane, greatest| at_least(greatest, share.at(lane)));
        }
    }

    /// Gives an infinite error to each state for which a vector of the step holds no number.
    #[inline(always)]
    pub fn require_finite(&mut self, lanes: Mask<L>, vector: &[L]) {
        for lane in lanes.where_not_finite(vector) {
            for (share, element) in self.of_states.iter_mut().zip(vector) {
                if !element.at(lane).is_finite() {
                    share.put(lane, f64::INFINITY);
                }
            }
            self.greatest.put(lane, f64::INFINITY);
        }
    }

    /// Takes the other's errors in each lane where the greatest of those is greater.
    pub fn take_if_worse(&mut self, lanes: Mask<L>, other: &Self) {
        let worse = lanes.filter(|lane| other.greatest.at(lane) > self.greatest.at(lane));
        copy(worse, &mut self.of_states, &other.of_states);
        self.greatest.set(worse, |lane| other.greatest.at(lane));
    }

    /// For a step that could not be taken at all.
    pub fn refuse(&mut self, lanes: Mask<L>) {
        fill(lanes, &mut self.of_states, f64::INFINITY);
        self.greatest.set(lanes, |_| f64::INFINITY);
    }

    /// A state's error, as a share of its tolerance.
    pub fn of(&self, state: usize, lane: usize) -> f64 {
        self.of_states[state].at(lane)
    }

    /// The first state that has the greatest error.
    pub fn worst_state(&self, lane: usize) -> usize {
        let is_worst = |share: &L| share.at(lane) == self.greatest.at(lane);
        self.of_states.iter().position(is_worst).unwrap_or(0)
    }
}
