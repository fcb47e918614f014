//! Differences of two states that the rates read, such as the twist of a spinning shaft.
//!
//! An error that is nothing to either angle may be all of the twist, and of the torque that follows from
//! it. So each such difference is judged by its own range, as if the model had made a state of it.

use super::lanes::{Lanes, Mask, Transfer, zeros};
use super::record::Record;
use super::tolerance::Blocks;

/// A difference may be off by this many times `rtol` of its range. That is far looser than a state's
/// tolerance, so it decides a step only where the two states nearly cancel.
const LENIENCE: f64 = 10.0;
/// An estimate of an error holds rounding of up to this share of the states that it is of.
const ROUNDING: f64 = 1e-14;

/// `factors[0] * x[states[0]] + factors[1] * x[states[1]]`.
#[derive(Clone, Copy)]
pub struct Difference<L = f64> {
    pub states: [usize; 2],
    pub factors: [L; 2],
}

impl<L: Lanes> Difference<L> {
    /// Its value in each lane.
    #[inline(always)]
    pub fn in_lanes<'a>(&'a self, x: &'a [L]) -> impl Fn(usize) -> f64 + 'a {
        let [a, b] = self.states.map(|state| &x[state]);
        #[inline(always)]
        move |lane| self.factors[0].at(lane) * a.at(lane) + self.factors[1].at(lane) * b.at(lane)
    }

    /// What it would be in a lane if nothing cancelled, given the sizes of its two states.
    #[inline(always)]
    pub fn bound(&self, lane: usize, sizes: [f64; 2]) -> f64 {
        (self.factors[0].at(lane) * sizes[0]).abs() + (self.factors[1].at(lane) * sizes[1]).abs()
    }
}

impl Difference {
    #[inline]
    pub fn of(&self, x: &[f64]) -> f64 {
        self.in_lanes(x)(0)
    }
}

/// All those of a model.
#[derive(Clone, Default)]
pub struct Differences<L = f64> {
    pub all: Vec<Difference<L>>,
    /// Which of them are of one kind.
    pub blocks: Blocks,
}

/// The tolerance of each difference under error control, as a run goes.
#[derive(Clone)]
pub struct DifferenceTolerances<L> {
    /// These are the same in every lane.
    states: Vec<[usize; 2]>,
    factors: [Vec<L>; 2],
    lowest: Vec<L>,
    highest: Vec<L>,
}

impl<L: Lanes> DifferenceTolerances<L> {
    /// It has no differences until a lane is started.
    pub fn new() -> Self {
        let factors = [Vec::new(), Vec::new()];
        Self { states: Vec::new(), factors, lowest: Vec::new(), highest: Vec::new() }
    }

    fn make_room(&mut self, states: impl ExactSizeIterator<Item = [usize; 2]>) {
        let len = states.len();
        if self.states.len() < len {
            let factors = [zeros(len), zeros(len)];
            *self =
                Self { states: states.collect(), factors, lowest: zeros(len), highest: zeros(len) };
        }
    }

    pub fn start(&mut self, lane: usize, differences: &[Difference], x: &[L]) {
        self.make_room(differences.iter().map(|difference| difference.states));
        for (at, difference) in differences.iter().enumerate() {
            self.factors[0][at].put(lane, difference.factors[0]);
            self.factors[1][at].put(lane, difference.factors[1]);
            let value = self.combination(at, x)(lane);
            self.lowest[at].put(lane, value);
            self.highest[at].put(lane, value);
        }
    }

    /// One difference of a vector's elements, in each lane.
    #[inline(always)]
    fn combination<'a>(&'a self, at: usize, x: &'a [L]) -> impl Fn(usize) -> f64 + 'a {
        let [a, b] = self.states[at].map(|state| &x[state]);
        let of_a = &self.factors[0][at];
        let of_b = &self.factors[1][at];
        #[inline(always)]
        move |lane| of_a.at(lane) * a.at(lane) + of_b.at(lane) * b.at(lane)
    }

    /// Takes note of the states at the end of a step.
    #[inline(always)]
    pub fn follow(&mut self, lanes: Mask<L>, x: &[L]) {
        for at in 0..self.states.len() {
            let value = L::from_fn(lanes, self.combination(at, x));
            self.lowest[at].update(lanes, |lane, lowest| lesser(lowest, value.at(lane)));
            self.highest[at].update(lanes, |lane, highest| greater(highest, value.at(lane)));
        }
    }

    /// Raises the share of what is allowed that a state has used, to that of each difference in which it
    /// comes first.
    #[inline(always)]
    pub fn charge(&self, lanes: Mask<L>, step: StepErrors<L>, shares: &mut [L]) {
        let StepErrors { errors, last, absolute, atol_share, rtol } = step;
        for (at, &[first, second]) in self.states.iter().enumerate() {
            let floor_of = |side: usize, state: usize| {
                let factor = &self.factors[side][at];
                let atol = &absolute[state];
                let x = &last[state];
                #[inline(always)]
                move |lane: usize| {
                    let own = atol_share.at(lane) * atol.at(lane) + ROUNDING * x.at(lane).abs();
                    factor.at(lane).abs() * own
                }
            };
            let floors = [floor_of(0, first), floor_of(1, second)];
            let value = self.combination(at, last);
            let error = self.combination(at, errors);
            let lowest = &self.lowest[at];
            let highest = &self.highest[at];
            shares[first].update(
                lanes,
                #[inline(always)]
                |lane, share| {
                    let now = value(lane);
                    let range = greater(highest.at(lane), now) - lesser(lowest.at(lane), now);
                    let allowed = floors[0](lane) + floors[1](lane) + LENIENCE * rtol * range;
                    greater(share, error(lane).abs() / allowed)
                },
            );
        }
    }

    pub fn copy_lane(&mut self, from: &DifferenceTolerances<impl Lanes>, transfer: Transfer) {
        self.make_room(from.states.iter().copied());
        transfer.vector(&mut self.factors[0], &from.factors[0]);
        transfer.vector(&mut self.factors[1], &from.factors[1]);
        transfer.vector(&mut self.lowest, &from.lowest);
        transfer.vector(&mut self.highest, &from.highest);
    }
}

impl DifferenceTolerances<f64> {
    pub fn save(&self, record: &mut Record) {
        record.put("lowest differences", self.lowest.iter().copied());
        record.put("highest differences", self.highest.iter().copied());
    }

    /// It must have been started. Ranges that the record lacks stay as they are.
    pub fn restore(&mut self, record: &Record) {
        record.read_into("lowest differences", &mut self.lowest);
        record.read_into("highest differences", &mut self.highest);
    }
}

/// The errors of a step, with what they are measured against.
pub struct StepErrors<'a, L> {
    pub errors: &'a [L],
    /// The states at its end.
    pub last: &'a [L],
    /// Their absolute tolerances, and the share of those that a difference may be off by in any case.
    pub absolute: &'a [L],
    pub atol_share: &'a L,
    pub rtol: f64,
}

/// These two give their first argument if the second is NaN.
#[inline(always)]
fn lesser(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}

#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_error_that_does_not_cancel_counts() {
        let mut tolerances = DifferenceTolerances::new();
        tolerances.start(0, &[Difference { states: [0, 1], factors: [1.0, -2.0] }], &[0.0, 0.0]);
        let passes = |errors: &[f64]| {
            let last = &[2000.001, 1000.0];
            let step =
                StepErrors { errors, last, absolute: &[1e-9; 2], atol_share: &1e-3, rtol: 1e-6 };
            let mut shares = [0.0; 2];
            tolerances.charge(Mask::ALL, step, &mut shares);
            shares[0] <= 1.0
        };
        assert!(passes(&[2e-4, 1e-4]));
        assert!(passes(&[5e-9, 0.0]));
        assert!(!passes(&[1e-6, 0.0]));
    }
}
