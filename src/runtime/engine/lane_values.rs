//! A number for each of the runs that stand side by side, as the solver computes with it.
//!
//! Each loop here is compiled once for each instruction set, with the solver's formula inlined. It goes
//! through the lanes in groups that fill the widest vector.

use super::lanes::{LANES, RunLanes};
use crate::numerics::solver::lanes::{Lanes, Mask};
use crate::runtime::kernels::simd::{Simd, Work};

/// The lanes of one group. Their part of a mask is one byte.
const GROUP: usize = 8;

type Group = [f64; GROUP];

/// It lies on cache lines of its own, as each cell of a [`RunLanes`] does.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct LaneValues([f64; LANES]);

impl RunLanes {
    #[inline]
    pub fn cells(&self) -> &[LaneValues] {
        let len = self.memory.cells().len() / LANES;
        // SAFETY: the memory starts on a cache line, and holds `LANES` floats for each of these. All
        // that writes it takes `&mut self`.
        unsafe { std::slice::from_raw_parts(self.memory.start().cast(), len) }
    }

    #[inline]
    pub fn cells_mut(&mut self) -> &mut [LaneValues] {
        let len = self.memory.cells().len() / LANES;
        // SAFETY: as above, and every other view of the memory borrows `self`.
        unsafe { std::slice::from_raw_parts_mut(self.memory.start().cast(), len) }
    }
}

impl Lanes for LaneValues {
    const COUNT: usize = LANES;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    fn at(&self, lane: usize) -> f64 {
        self.0[lane]
    }

    #[inline(always)]
    fn put(&mut self, lane: usize, value: f64) {
        self.0[lane] = value;
    }

    #[inline]
    fn update_each<F: Fn(usize, f64) -> f64>(
        vector: &mut [Self],
        lanes: Mask<Self>,
        formula: impl Fn(usize) -> F,
    ) {
        if lanes.any() {
            Simd::chosen().run(Updating { vector, lanes: lanes.bits(), formula: &formula });
        }
    }

    #[inline]
    fn update(&mut self, lanes: Mask<Self>, formula: impl Fn(usize, f64) -> f64) {
        if lanes.any() {
            Simd::chosen().run(UpdatingOne { values: self, lanes: lanes.bits(), formula });
        }
    }

    #[inline]
    fn filter(lanes: Mask<Self>, holds: impl Fn(usize) -> bool) -> Mask<Self> {
        if lanes.is_empty() {
            return lanes;
        }
        lanes & Mask::from_bits(Simd::chosen().run(Testing(holds)))
    }
}

impl LaneValues {
    #[inline]
    pub fn as_array(&self) -> &[f64; LANES] {
        &self.0
    }

    #[inline]
    pub fn as_array_mut(&mut self) -> &mut [f64; LANES] {
        &mut self.0
    }

    /// # Safety
    ///
    /// The processor must have the instruction set that `WIDTH` stands for.
    #[inline(always)]
    unsafe fn apply<const WIDTH: usize>(
        &mut self,
        lanes: u64,
        formula: &impl Fn(usize, f64) -> f64,
    ) {
        let groups: &mut [Group] = self.0.as_chunks_mut().0;
        for (number, group) in groups.iter_mut().enumerate() {
            let chosen = (lanes >> (number * GROUP)) as u8;
            if chosen == 0 {
                continue;
            }
            // All is read before anything is written, so the compiler need not fear an overlap.
            let mut new = [0.0; GROUP];
            for at in 0..GROUP {
                new[at] = formula(number * GROUP + at, group[at]);
            }
            // SAFETY: the caller vouches for the same.
            unsafe { store_chosen::<WIDTH>(group, chosen, new) };
        }
    }
}

/// Stores the lanes that have their bit in `chosen`. From an `if`, the compiler would make a branch for
/// each lane.
///
/// # Safety
///
/// The processor must have the instruction set that `WIDTH` stands for.
#[inline(always)]
unsafe fn store_chosen<const WIDTH: usize>(group: &mut Group, chosen: u8, new: Group) {
    #[cfg(target_arch = "x86_64")]
    if WIDTH == GROUP {
        use std::arch::x86_64::{_mm512_loadu_pd, _mm512_mask_storeu_pd};
        // SAFETY: each array is one vector long, and this width stands for AVX-512.
        return unsafe {
            _mm512_mask_storeu_pd(group.as_mut_ptr(), chosen, _mm512_loadu_pd(new.as_ptr()))
        };
    }
    let masks = &SPREAD[usize::from(chosen)];
    for at in 0..GROUP {
        group[at] =
            f64::from_bits(new[at].to_bits() & masks[at] | group[at].to_bits() & !masks[at]);
    }
}

/// For each byte, its bits as whole words.
static SPREAD: [[u64; GROUP]; 256] = {
    let mut all = [[0; GROUP]; 256];
    let mut at = 0;
    while at < 256 * GROUP {
        if (at / GROUP) >> (at % GROUP) & 1 == 1 {
            all[at / GROUP][at % GROUP] = u64::MAX;
        }
        at += 1;
    }
    all
};

struct Updating<'a, F> {
    vector: &'a mut [LaneValues],
    lanes: u64,
    /// It may hold all the weights of a stage, which would be slow to copy.
    formula: &'a F,
}

impl<F: Fn(usize) -> G, G: Fn(usize, f64) -> f64> Work for Updating<'_, F> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<const WIDTH: usize>(self) {
        // Mostly all lanes take part, and with that mask as a constant the loop has no tests.
        if WIDTH == GROUP && self.lanes == u64::MAX {
            for (index, values) in self.vector.iter_mut().enumerate() {
                // SAFETY: the caller vouches for the same.
                unsafe { values.apply::<WIDTH>(u64::MAX, &(self.formula)(index)) };
            }
            return;
        }
        for (index, values) in self.vector.iter_mut().enumerate() {
            // SAFETY: the caller vouches for the same.
            unsafe { values.apply::<WIDTH>(self.lanes, &(self.formula)(index)) };
        }
    }
}

struct UpdatingOne<'a, F> {
    values: &'a mut LaneValues,
    lanes: u64,
    formula: F,
}

impl<F: Fn(usize, f64) -> f64> Work for UpdatingOne<'_, F> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<const WIDTH: usize>(self) {
        // SAFETY: the caller vouches for the same.
        unsafe { self.values.apply::<WIDTH>(self.lanes, &self.formula) };
    }
}

struct Testing<F>(F);

impl<F: Fn(usize) -> bool> Work for Testing<F> {
    type Output = u64;

    #[inline(always)]
    unsafe fn run<const WIDTH: usize>(self) -> u64 {
        let mut bits = 0;
        for lane in 0..LANES {
            bits |= u64::from((self.0)(lane)) << lane;
        }
        bits
    }
}
