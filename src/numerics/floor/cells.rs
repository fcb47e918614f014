//! A grid that keeps one answer for each cell, and works it out when it is first asked for.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use super::plane::{Point, Wall};

/// Cells are this wide, as suits people and metres, unless that makes too few or too many.
const USUAL_WIDTH: f64 = 0.25;
const FEWEST: f64 = 4096.0;
const MOST: f64 = 250_000.0;
/// A box counts as at most this many times as long as it is wide, so that a line has cells too.
const THINNEST: f64 = 1000.0;
/// The cells start this many widths before the box. An odd offset keeps their corners off the walls
/// of a plan in round numbers.
const OFFSET: f64 = 1.381_966;
/// Those before the box, and as many beyond it.
const SPARE: usize = 4;
/// Half the diagonal of a square of width 1, rounded up.
const HALF_DIAGONAL: f64 = 0.708;

pub struct LazyCells {
    low: Point,
    pub width: f64,
    per_unit: f64,
    across: usize,
    /// The last cell along each axis.
    ends: Point,
    /// Each answer plus 1, so that 0 is none.
    answers: OnceLock<Box<[AtomicU32]>>,
}

impl LazyCells {
    /// It reaches a little beyond the box.
    pub fn over([low, high]: Wall) -> Self {
        let sides = [0, 1].map(|axis| (high[axis] - low[axis]).max(0.0));
        let longest = sides[0].max(sides[1]);
        let size = sides[0].max(longest / THINNEST) * sides[1].max(longest / THINNEST);
        let width = USUAL_WIDTH.clamp((size / MOST).sqrt(), (size / FEWEST).sqrt());
        let is_usable = width > 0.0 && size.is_finite();
        let counts = sides.map(|side| if is_usable { (side / width) as usize + SPARE } else { 0 });
        Self {
            low: low.map(|end| end - OFFSET * width),
            width,
            per_unit: 1.0 / width,
            across: counts[0],
            ends: counts.map(|count| count as f64 - 1.0),
            answers: OnceLock::new(),
        }
    }

    /// The cell that holds a point, if it and the next along each axis exist.
    #[inline(always)]
    pub fn cell_of(&self, point: Point) -> Option<usize> {
        let x = (point[0] - self.low[0]) * self.per_unit;
        let y = (point[1] - self.low[1]) * self.per_unit;
        let is_inside = (x >= 0.0) & (y >= 0.0) & (x < self.ends[0]) & (y < self.ends[1]);
        if is_inside { Some(y as i32 as usize * self.across + x as i32 as usize) } else { None }
    }

    /// The cells whose lowest corners are this one's four corners.
    #[inline(always)]
    pub fn square(&self, cell: usize) -> [usize; 4] {
        [cell, cell + 1, cell + self.across, cell + self.across + 1]
    }

    /// The lowest cell of the square of `side` by `side` cells that holds this one.
    pub fn first_of_block(&self, cell: usize, side: usize) -> usize {
        cell - cell % self.across % side - cell / self.across % side * self.across
    }

    /// `share` is 0 for the cell's lowest corner, and a half for its middle.
    pub fn place(&self, cell: usize, share: f64) -> Point {
        let cell = [cell % self.across, cell / self.across];
        [0, 1].map(|axis| self.low[axis] + (cell[axis] as f64 + share) * self.width)
    }

    /// No point of a cell is further than this from its middle.
    pub fn reach(&self) -> f64 {
        HALF_DIAGONAL * self.width
    }

    /// `work_out` must always give the same for a cell, and less than `u32::MAX`.
    #[inline(always)]
    pub fn answer(&self, cell: usize, work_out: impl FnOnce() -> u32) -> u32 {
        let kept = match self.answers.get() {
            Some(answers) => answers[cell].load(Ordering::Relaxed),
            None => 0,
        };
        if kept == 0 { self.fill(cell, work_out) } else { kept - 1 }
    }

    #[cold]
    #[inline(never)]
    fn fill(&self, cell: usize, work_out: impl FnOnce() -> u32) -> u32 {
        let blank =
            || (0..self.across * (self.ends[1] as usize + 1)).map(|_| AtomicU32::new(0)).collect();
        let answer = work_out();
        self.answers.get_or_init(blank)[cell].store(answer + 1, Ordering::Relaxed);
        answer
    }
}
