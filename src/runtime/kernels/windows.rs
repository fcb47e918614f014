//! Lists the parts of the grid that askers must look at, cut into windows of a few agents.
//!
//! A window is as wide as one vectorised comparison. It may hold agents that are too far, which
//! `pairs` then drops, but the windows of a probe never miss an agent within its radius.

use std::ops::Range;

use super::grid::{Array, Grid};

pub const ASKERS_AT_A_TIME: usize = 128;
/// No further asker is listed beyond this, so that a dense clump takes bounded memory.
const ENOUGH: usize = 1024;

/// What an asker looks for.
#[derive(Clone, Copy)]
pub struct Probe<const D: usize> {
    pub centre: [f64; D],
    pub radius: f64,
    /// From [`square_limit`].
    pub limit: f64,
    /// The asker's own position in the grid, or one far beyond it.
    pub own: usize,
}

/// A strip that starts at a probe's centre, as seen from above.
#[derive(Clone, Copy, Default)]
pub struct Strip {
    /// A unit vector, or 0 for a strip that holds nothing.
    pub direction: [f64; 2],
    pub half_width: f64,
}

impl Strip {
    #[inline(always)]
    pub fn holds(&self, [x, y]: [f64; 2]) -> bool {
        let [east, north] = self.direction;
        (x * east + y * north > 0.0) & ((x * north - y * east).abs() < self.half_width)
    }

    /// How far it reaches down and up an axis, within a radius.
    #[inline(always)]
    pub fn extent(&self, axis: usize, radius: f64) -> [f64; 2] {
        /// This share of the radius covers rounding.
        const MARGIN: f64 = 1e-9;

        let along = self.direction[axis];
        let across = self.direction[1 - axis];
        // An endless radius or width gives a NaN, and so the radius.
        let end = along * radius;
        let side = across.abs() * self.half_width + MARGIN * radius;
        [-end, end].map(|end| {
            let reach = side + if end < 0.0 { 0.0 } else { end };
            if reach < radius { reach } else { radius }
        })
    }
}

/// Some agents that follow each other in the grid, with a bit for each that may be near a probe.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub probe: u32,
    pub start: u32,
    pub is_near: u32,
}

/// How many agents are compared at once. Most runs are shorter, so loop ends are guessed right.
pub const fn width(lanes: usize) -> usize {
    if lanes == 8 { 16 } else { 12 }
}

/// The least square whose root is not below `radius`, so that comparing squares is exact.
pub fn square_limit(radius: f64) -> f64 {
    let mut limit = radius * radius;
    while limit > 0.0 && limit.next_down().sqrt() >= radius {
        limit = limit.next_down();
    }
    while limit.sqrt() < radius {
        limit = limit.next_up();
    }
    limit
}

#[derive(Default)]
pub struct Windows {
    /// Only the first `len` are listed; the rest is room.
    all: Vec<Window>,
    len: usize,
    runs: Vec<Range<usize>>,
}

/// Cuts a run into windows, at least one, after the first `len`. `None` if there is no room.
#[inline(always)]
fn cut<const LANES: usize>(
    all: &mut [Window],
    len: usize,
    probe: usize,
    run: Range<usize>,
    own: usize,
) -> Option<usize> {
    let window = |start: usize| {
        let inside = (1 << (run.end - start).min(width(LANES))) - 1;
        let itself = 1 << own.wrapping_sub(start).min(31);
        Window { probe: probe as u32, start: start as u32, is_near: inside & !itself }
    };
    // The first stands apart from the loop, whose set-up would cost more than most runs.
    *all.get_mut(len)? = window(run.start);
    let mut len = len + 1;
    let mut start = run.start + width(LANES);
    while start < run.end {
        *all.get_mut(len)? = window(start);
        len += 1;
        start += width(LANES);
    }
    Some(len)
}

impl Windows {
    pub fn listed(&mut self) -> &mut [Window] {
        &mut self.all[..self.len]
    }

    /// Lists the windows of the first probes, and returns how many probes that was. Each has a strip, or none has.
    #[inline(always)]
    pub fn list<const LANES: usize, const D: usize>(
        &mut self,
        grid: &Grid,
        probes: &[Probe<D>],
        strips: &[Strip],
    ) -> usize {
        loop {
            let listed = match grid.array() {
                Some(array) if D > 0 => self.of_array::<LANES, D>(array, probes, strips),
                _ => self.of_rows::<LANES, D>(grid, probes),
            };
            match listed {
                Some(count) => return count,
                None => self.all.resize((2 * self.all.len()).max(2 * ENOUGH), Window::default()),
            }
        }
    }

    #[inline(always)]
    fn of_array<const LANES: usize, const D: usize>(
        &mut self,
        array: Array,
        probes: &[Probe<D>],
        strips: &[Strip],
    ) -> Option<usize> {
        // The first and the last cell along each axis, found for many probes at once.
        let mut spans = [[[0; ASKERS_AT_A_TIME]; 2]; 3];
        let probes = &probes[..probes.len().min(ASKERS_AT_A_TIME)];
        for (at, probe) in probes.iter().enumerate() {
            for (axis, &x) in probe.centre.iter().enumerate() {
                spans[axis][0][at] = array.along(axis, x - probe.radius);
                spans[axis][1][at] = array.along(axis, x + probe.radius);
            }
        }
        for (at, (probe, strip)) in probes.iter().zip(strips).enumerate() {
            for (axis, &x) in probe.centre.iter().enumerate().take(2) {
                let [down, up] = strip.extent(axis, probe.radius);
                spans[axis][0][at] = array.along(axis, x - down);
                spans[axis][1][at] = array.along(axis, x + up);
            }
        }
        let all = &mut self.all[..];
        let mut len = 0;
        let mut count = 0;
        while count < probes.len() && len < ENOUGH {
            let span = |axis: usize| [spans[axis][0][count], spans[axis][1][count]];
            let across = span(0);
            let up = span(1);
            let layers = span(2);
            let own = probes[count].own;
            let width = (across[1] + 1 - across[0]) as usize;
            let stride = array.size[0] as usize;
            for layer in if D == 2 { 0..1 } else { layers[0]..layers[1] + 1 } {
                let cell =
                    |row: u32| (layer * array.size[1] + row) as usize * stride + across[0] as usize;
                let mut first = cell(up[0]);
                let last = cell(up[1]);
                assert!(last + width < array.starts.len());
                while first <= last {
                    let [start, end] = [first, first + width].map(|cell| {
                        // SAFETY: `first` is at most `last`, which the assert has checked.
                        unsafe { *array.starts.get_unchecked(cell) }
                    });
                    len = cut::<LANES>(all, len, count, start as usize..end as usize, own)?;
                    first += stride;
                }
            }
            count += 1;
        }
        self.len = len;
        Some(count)
    }

    fn of_rows<const LANES: usize, const D: usize>(
        &mut self,
        grid: &Grid,
        probes: &[Probe<D>],
    ) -> Option<usize> {
        let mut len = 0;
        let mut count = 0;
        while let Some(probe) = probes.get(count)
            && len < ENOUGH
        {
            self.runs.clear();
            if D > 0 {
                grid.sparse_runs(&probe.centre, probe.radius, &mut self.runs);
            }
            if self.runs.is_empty() {
                self.runs.push(0..if D == 0 { grid.len } else { 0 });
            }
            for run in &self.runs {
                len = cut::<LANES>(&mut self.all, len, count, run.clone(), probe.own)?;
            }
            count += 1;
        }
        self.len = len;
        Some(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::kernels::grid::tests::{grid_of, scattered};

    #[test]
    fn the_limit_is_the_least_square_that_reaches_the_radius() {
        for radius in (1..500).map(|step| f64::from(step) / 7.0) {
            let limit = square_limit(radius);
            assert!(limit.sqrt() >= radius && limit.next_down().sqrt() < radius, "{radius}");
        }
    }

    #[test]
    fn a_run_is_cut_into_windows_without_the_asker() {
        let mut all = [Window::default(); 2];
        assert_eq!(cut::<2>(&mut all, 0, 0, 5..20, 18), Some(2));
        assert_eq!(all.map(|window| (window.start, window.is_near)), [(5, 0xfff), (17, 0b101)]);
        assert_eq!(cut::<2>(&mut all, 1, 0, 5..20, 18), None);
    }

    #[test]
    fn windows_hold_each_agent_within_the_radius_once() {
        for outlier in [5.0, 1e9] {
            let mut axes = scattered::<2>(150);
            axes[0][0] = outlier;
            let grid = grid_of(&axes, 1.5);
            let mut windows = Windows::default();
            for centre in [[5.0, 5.0], [0.0, 9.0], [-1.0, 3.0], [40.0, 40.0]] {
                let probe = Probe { centre, radius: 1.5, limit: 2.25, own: usize::MAX / 2 };
                assert_eq!(windows.list::<2, 2>(&grid, &[probe], &[]), 1);
                let mut times = [0; 150];
                for window in windows.listed() {
                    for bit in (0..32).filter(|bit| window.is_near >> bit & 1 == 1) {
                        times[grid.agents[(window.start + bit) as usize] as usize] += 1;
                    }
                }
                for (agent, times) in times.into_iter().enumerate() {
                    let distance = (axes[0][agent] - centre[0]).hypot(axes[1][agent] - centre[1]);
                    assert!(times == 1 || times == 0 && distance >= 1.5, "{centre:?} {agent}");
                }
            }
        }
    }
}
