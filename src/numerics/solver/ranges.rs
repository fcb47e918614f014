//! The least and the greatest value that each of some quantities has had.

use super::lanes::{Lanes, Mask, fill};

#[derive(Clone, Default)]
pub struct Ranges<L = f64> {
    pub lowest: Vec<L>,
    pub highest: Vec<L>,
}

impl<L: Lanes> Ranges<L> {
    /// Ranges that hold no value yet.
    pub fn new(len: usize) -> Self {
        Self {
            lowest: vec![L::splat(f64::INFINITY); len],
            highest: vec![L::splat(f64::NEG_INFINITY); len],
        }
    }

    pub fn clear(&mut self, lanes: Mask<L>) {
        fill(lanes, &mut self.lowest, f64::INFINITY);
        fill(lanes, &mut self.highest, f64::NEG_INFINITY);
    }

    pub fn include_all(&mut self, lanes: Mask<L>, values: &[L]) {
        L::update_each(&mut self.lowest, lanes, |at| {
            let value = &values[at];
            move |lane, lowest: f64| lowest.min(value.at(lane))
        });
        L::update_each(&mut self.highest, lanes, |at| {
            let value = &values[at];
            move |lane, highest: f64| highest.max(value.at(lane))
        });
    }

    /// How far from 0 a quantity has been, in each lane.
    #[inline(always)]
    pub fn size(&self, at: usize) -> impl Fn(usize) -> f64 {
        let lowest = &self.lowest[at];
        let highest = &self.highest[at];
        move |lane| lowest.at(lane).abs().max(highest.at(lane).abs())
    }
}

impl Ranges {
    #[inline]
    pub fn include(&mut self, at: usize, value: f64) {
        self.lowest[at] = self.lowest[at].min(value);
        self.highest[at] = self.highest[at].max(value);
    }

    pub fn width(&self, at: usize) -> f64 {
        self.highest[at] - self.lowest[at]
    }

    /// The width that a range would have with this value in it.
    #[inline]
    pub fn width_with(&self, at: usize, value: f64) -> f64 {
        self.highest[at].max(value) - self.lowest[at].min(value)
    }
}
