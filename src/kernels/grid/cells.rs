//! The dense array of cells, and the vectorised loops that size it and find each agent's cell.

use super::super::simd::Work;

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

/// The least and the greatest of some values, if all are finite.
pub(super) struct Bounds<'a>(pub &'a [f64]);

impl Work for Bounds<'_> {
    type Output = Option<(f64, f64)>;

    #[inline(always)]
    unsafe fn run<const LANES: usize>(self) -> Self::Output {
        let (mut low, mut high, mut zero) = ([f64::MAX; 8], [f64::MIN; 8], [0.0; 8]);
        let (whole, rest) = self.0.as_chunks::<8>();
        let rest: [f64; 8] = std::array::from_fn(|lane| *rest.get(lane).unwrap_or(&self.0[0]));
        let mut take = |values: &[f64; 8]| {
            for (lane, &x) in values.iter().enumerate() {
                low[lane] = if x < low[lane] { x } else { low[lane] };
                high[lane] = if x > high[lane] { x } else { high[lane] };
                zero[lane] += x * 0.0;
            }
        };
        whole.iter().for_each(&mut take);
        take(&rest);
        (zero == [0.0; 8]).then(|| {
            (low.into_iter().fold(f64::MAX, f64::min), high.into_iter().fold(f64::MIN, f64::max))
        })
    }
}

/// Finds the cells of agents that all have a place.
pub(super) struct CellsOf<'a, const D: usize>(pub Array<'a>, pub [&'a [f64]; D], pub &'a mut [u32]);

impl<const D: usize> Work for CellsOf<'_, D> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<const LANES: usize>(self) {
        let Self(array, axes, cells) = self;
        let axes = axes.map(|axis| &axis[..cells.len()]);
        for (at, cell) in cells.iter_mut().enumerate() {
            *cell = array.cell_of(axes.map(|axis| axis[at]));
        }
    }
}
