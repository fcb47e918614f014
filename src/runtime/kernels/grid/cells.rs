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
        let mut lanes = Extremes { low: [f64::MAX; 8], high: [f64::MIN; 8], zero: [0.0; 8] };
        let (whole, rest) = self.values.as_chunks::<8>();
        let active = self.active.0.as_chunks().0;
        let shared = [self.active.at(0); 8];
        for (at, values) in whole.iter().enumerate() {
            lanes.take(values, active.get(at).unwrap_or(&shared));
        }
        let mut values = [0.0; 8];
        let mut active = [0.0; 8];
        for (lane, &x) in rest.iter().enumerate() {
            values[lane] = x;
            active[lane] = self.active.at(8 * whole.len() + lane);
        }
        lanes.take(&values, &active);
        let Extremes { low, high, zero } = lanes;
        if zero != [0.0; 8] {
            return None;
        }
        Some((low.into_iter().fold(f64::MAX, f64::min), high.into_iter().fold(f64::MIN, f64::max)))
    }
}

/// What each lane has seen so far. A value that is not finite turns its `zero` into NaN.
struct Extremes {
    low: [f64; 8],
    high: [f64; 8],
    zero: [f64; 8],
}

impl Extremes {
    #[inline(always)]
    fn take(&mut self, values: &[f64; 8], active: &[f64; 8]) {
        for (lane, &x) in values.iter().enumerate() {
            let [down, up] =
                [f64::MAX, f64::MIN].map(|idle| if active[lane] != 0.0 { x } else { idle });
            self.low[lane] = if down < self.low[lane] { down } else { self.low[lane] };
            self.high[lane] = if up > self.high[lane] { up } else { self.high[lane] };
            self.zero[lane] += down * 0.0;
        }
    }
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
