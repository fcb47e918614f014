//! The dense array of cells, and the vectorised loops that size it and find each agent's cell.

use super::super::simd::Work;
use super::AgentColumn;

/// The cells of a grid that is an array, as a copy that can stay in registers.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    /// Where each cell starts among the sorted agents.
    pub starts: &'a [u32],
    pub size: [u32; 3],
    pub(super) low: [f64; 3],
    pub(super) scale: [f64; 3],
    pub(super) last: [f64; 3],
}

impl Array<'_> {
    #[inline(always)]
    pub fn along(&self, axis: usize, x: f64) -> u32 {
        let cell = (x - self.low[axis]) * self.scale[axis];
        let cell = if cell > 0.0 { cell } else { 0.0 };
        let cell = if cell < self.last[axis] { cell } else { self.last[axis] };
        // SAFETY: it is a number from 0 to the last cell. A checked cast could not be vectorised.
        unsafe { cell.to_int_unchecked::<i32>() as u32 }
    }

    #[inline(always)]
    pub(super) fn cell_of<const D: usize>(&self, place: [f64; D]) -> u32 {
        (0..D).rev().fold(0, |cell, axis| cell * self.size[axis] + self.along(axis, place[axis]))
    }
}

/// The least and the greatest value of the active agents, if all those values are finite.
pub(super) struct Bounds<'a> {
    pub values: &'a [f64],
    pub active: AgentColumn<'a>,
}

impl Work for Bounds<'_> {
    type Output = Option<(f64, f64)>;

    #[inline(always)]
    unsafe fn run<const LANES: usize>(self) -> Self::Output {
        let mut low = rank(f64::MAX);
        let mut high = rank(f64::MIN);
        let mut take = |value: f64, active: f64| {
            low = low.min(if active != 0.0 { rank(value) } else { i64::MAX });
            high = high.max(if active != 0.0 { rank(value) } else { i64::MIN });
        };
        if self.active.0.len() > 1 {
            for (&value, &active) in self.values.iter().zip(self.active.0) {
                take(value, active);
            }
        } else if self.active.at(0) != 0.0 {
            for &value in self.values {
                take(value, 1.0);
            }
        }
        let [low, high] = [low, high].map(|rank| f64::from_bits(flipped(rank) as u64));
        if low.is_finite() && high.is_finite() { Some((low, high)) } else { None }
    }
}

/// An integer in the order of the floats, with NaNs beyond the infinities. The compiler makes vector
/// code for the least of many integers, and not for that of floats.
#[inline(always)]
fn rank(value: f64) -> i64 {
    flipped(value.to_bits() as i64)
}

/// Turns the order of the negative numbers round. It is its own inverse.
#[inline(always)]
fn flipped(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// Finds the cells of agents. One that has no place gets some cell too.
pub(super) struct CellsOf<'a, const D: usize> {
    pub array: Array<'a>,
    pub axes: [&'a [f64]; D],
    pub cells: &'a mut [u32],
}

impl<const D: usize> Work for CellsOf<'_, D> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<const LANES: usize>(self) {
        let Self { array, axes, cells } = self;
        let axes = axes.map(|axis| &axis[..cells.len()]);
        for (at, cell) in cells.iter_mut().enumerate() {
            *cell = array.cell_of(axes.map(|axis| axis[at]));
        }
    }
}
