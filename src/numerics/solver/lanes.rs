//! Numbers that stand for one run, or for several side by side.
//!
//! Error control is written once, for any [`Lanes`]. A lone run uses `f64`, for which each loop here
//! is plain scalar code. A sweep uses a type with a number for each of its runs, whose loops are SIMD.
//! Each formula is a closure over the numbers of one lane, so both give the same bits.
//!
//! Lanes part ways: one rejects its step while another meets an event. So every operation takes a
//! [`Mask`], and leaves the other lanes as they are. This is the style of ISPC (Pharr and Mark, 2012).

use std::marker::PhantomData;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

use super::FEW;

/// A float for each lane.
///
/// A formula may also be computed for lanes outside the mask, so it must be pure, and must not panic.
pub trait Lanes: Copy + 'static {
    /// A power of two, up to 64.
    const COUNT: usize;

    /// The same value in each lane.
    fn splat(value: f64) -> Self;

    fn at(&self, lane: usize) -> f64;

    fn put(&mut self, lane: usize, value: f64);

    /// Changes each element of a vector. Given an index, `formula` returns how that element's new
    /// value follows from a lane and the old value there.
    fn update_each<F: Fn(usize, f64) -> f64>(
        vector: &mut [Self],
        lanes: Mask<Self>,
        formula: impl Fn(usize) -> F,
    );

    /// See [`Mask::filter`].
    fn filter(lanes: Mask<Self>, holds: impl Fn(usize) -> bool) -> Mask<Self>;

    /// Gives each lane a new value, from its number and its old value.
    fn update(&mut self, lanes: Mask<Self>, formula: impl Fn(usize, f64) -> f64);

    #[inline(always)]
    fn set(&mut self, lanes: Mask<Self>, formula: impl Fn(usize) -> f64) {
        self.update(
            lanes,
            #[inline(always)]
            move |lane, _| formula(lane),
        );
    }

    /// Has scalar code change the numbers that a vector has in one lane.
    #[inline(always)]
    fn with_lane(
        vector: &mut [Self],
        lane: usize,
        buffer: &mut Vec<f64>,
        change: impl FnOnce(&mut [f64]),
    ) {
        buffer.clear();
        buffer.extend(gather(vector, lane));
        change(buffer);
        scatter(vector, lane, buffer);
    }

    /// The lanes outside the mask get 0.
    #[inline(always)]
    fn from_fn(lanes: Mask<Self>, formula: impl Fn(usize) -> f64) -> Self {
        let mut values = Self::splat(0.0);
        values.set(lanes, formula);
        values
    }
}

impl Lanes for f64 {
    const COUNT: usize = 1;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn at(&self, _: usize) -> f64 {
        *self
    }

    #[inline(always)]
    fn put(&mut self, _: usize, value: f64) {
        *self = value;
    }

    #[inline(always)]
    fn update_each<F: Fn(usize, f64) -> f64>(
        vector: &mut [Self],
        lanes: Mask<Self>,
        formula: impl Fn(usize) -> F,
    ) {
        if lanes.is_empty() {
            return;
        }
        if vector.len() > FEW {
            #[expect(clippy::needless_range_loop, reason = "so the formula's bounds checks go too")]
            for index in 0..vector.len() {
                vector[index] = formula(index)(0, vector[index]);
            }
            return;
        }
        // In this form the loop is unrolled, and becomes neither SIMD nor a call of `memcpy`.
        for index in 0..FEW {
            let Some(element) = vector.get_mut(index) else { break };
            *element = formula(index)(0, *element);
        }
    }

    #[inline(always)]
    fn filter(lanes: Mask<Self>, holds: impl Fn(usize) -> bool) -> Mask<Self> {
        Mask::from_bits(u64::from(lanes.any() && holds(0)))
    }

    #[inline(always)]
    fn update(&mut self, lanes: Mask<Self>, formula: impl Fn(usize, f64) -> f64) {
        if lanes.any() {
            *self = formula(0, *self);
        }
    }

    #[inline(always)]
    fn with_lane(vector: &mut [Self], _: usize, _: &mut Vec<f64>, change: impl FnOnce(&mut [f64])) {
        change(vector);
    }
}

/// A set of lanes.
#[derive(Clone, Copy)]
pub struct Mask<L>(u64, PhantomData<L>);

impl<L: Lanes> Mask<L> {
    pub const NONE: Self = Self(0, PhantomData);
    pub const ALL: Self = Self(u64::MAX >> (64 - L::COUNT), PhantomData);

    #[inline(always)]
    pub fn from_bits(bits: u64) -> Self {
        Self(bits, PhantomData)
    }

    #[inline(always)]
    pub fn only(lane: usize) -> Self {
        Self::from_bits(1 << lane)
    }

    /// The lowest bit stands for lane 0.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0 & Self::ALL.0
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        self.bits() != 0
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.bits() == 0
    }

    pub fn len(self) -> usize {
        self.bits().count_ones() as usize
    }

    #[inline(always)]
    pub fn contains(self, lane: usize) -> bool {
        self.0 & (1 << lane) != 0
    }

    /// Puts a lane in, or takes it out.
    #[inline(always)]
    pub fn put(&mut self, lane: usize, is_in: bool) {
        self.0 = self.0 & !(1 << lane) | u64::from(is_in) << lane;
    }

    /// Those of its lanes for which a test holds.
    #[inline(always)]
    pub fn filter(self, holds: impl Fn(usize) -> bool) -> Self {
        L::filter(self, holds)
    }

    /// Those of its lanes in which some element of a vector passes a test. The test is given the
    /// element's index, the lane, and the value.
    #[inline(always)]
    pub fn where_any(self, vector: &[L], holds: impl Fn(usize, usize, f64) -> bool) -> Self {
        let mut found = Self::NONE;
        for (index, element) in vector.iter().enumerate() {
            found |= self.filter(|lane| holds(index, lane, element.at(lane)));
        }
        found
    }

    /// Those of its lanes in which a vector holds an infinity or a NaN.
    #[inline(always)]
    pub fn where_not_finite(self, vector: &[L]) -> Self {
        self.where_any(vector, |_, _, value| !value.is_finite())
    }
}

impl<L: Lanes> BitAnd for Mask<L> {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self::from_bits(self.0 & other.0)
    }
}

impl<L: Lanes> BitOr for Mask<L> {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self::from_bits(self.0 | other.0)
    }
}

impl<L: Lanes> Sub for Mask<L> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::from_bits(self.0 & !other.0)
    }
}

impl<L: Lanes> BitOrAssign for Mask<L> {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl<L: Lanes> SubAssign for Mask<L> {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl<L: Lanes> IntoIterator for Mask<L> {
    type Item = usize;
    type IntoIter = EachLane<L>;

    #[inline(always)]
    fn into_iter(self) -> EachLane<L> {
        EachLane(self)
    }
}

/// The lanes of a mask, from the lowest up.
pub struct EachLane<L>(Mask<L>);

impl<L: Lanes> Iterator for EachLane<L> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let bits = self.0.bits();
        if bits == 0 {
            return None;
        }
        self.0 = Mask::from_bits(bits & (bits - 1));
        Some(bits.trailing_zeros() as usize % L::COUNT)
    }
}

/// A vector of zeros.
pub fn zeros<L: Lanes>(len: usize) -> Vec<L> {
    vec![L::splat(0.0); len]
}

#[inline(always)]
pub fn copy<L: Lanes>(lanes: Mask<L>, out: &mut [L], from: &[L]) {
    let from = &from[..out.len()];
    L::update_each(out, lanes, move |index| {
        let from = &from[index];
        move |lane, _| from.at(lane)
    });
}

#[inline(always)]
pub fn fill<L: Lanes>(lanes: Mask<L>, out: &mut [L], value: f64) {
    L::update_each(out, lanes, move |_| move |_, _| value);
}

/// The numbers that a vector has in one lane.
pub fn gather<L: Lanes>(vector: &[L], lane: usize) -> impl Iterator<Item = f64> {
    vector.iter().map(move |element| element.at(lane))
}

/// Writes the numbers of one lane.
pub fn scatter<L: Lanes>(vector: &mut [L], lane: usize, numbers: &[f64]) {
    for (element, &number) in vector.iter_mut().zip(numbers) {
        element.put(lane, number);
    }
}

/// Copies what one lane holds into a lane of another type, as when a run joins others or leaves them.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub from: usize,
    pub to: usize,
}

impl Transfer {
    pub fn value(self, to: &mut impl Lanes, from: &impl Lanes) {
        to.put(self.to, from.at(self.from));
    }

    pub fn vector(self, to: &mut [impl Lanes], from: &[impl Lanes]) {
        for (to, from) in to.iter_mut().zip(from) {
            self.value(to, from);
        }
    }

    pub fn flag(self, to: &mut Mask<impl Lanes>, from: Mask<impl Lanes>) {
        to.put(self.to, from.contains(self.from));
    }

    /// For lists with an item for each lane.
    pub fn item<T: Clone>(self, to: &mut [T], from: &[T]) {
        to[self.to].clone_from(&from[self.from]);
    }
}
