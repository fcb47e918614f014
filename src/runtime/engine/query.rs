//! Neighbour queries and reductions.
//!
//! State stays in the order of the ids, and a copy of the places is sorted into a grid. Short loops
//! list each asker's windows of the grid, and drop the agents that are too far, outside the strip of
//! `ahead`, or behind a wall. The pairs that are left, of many askers, are packed into one batch. The
//! user's expression runs over that as a *tape*, one operation at a time, and each asker's terms are
//! folded one by one, in the grid's order. So neither batches nor threads change a bit.
//!
//! The radius sizes the cells, and so sets the order of a sum: only queries with one radius share a
//! grid. Those over all groups also share the nodes, terms and columns of each `other.name`.

use std::ops::Range;

use smallvec::SmallVec;

use super::fold::{Folder, Totals};
use super::memory::{AtomicF64, Cells};
use super::runtime::{Runtime, Stop};
use super::tape::{self, Asker, PairBatch};
use crate::ir::{Fold, Query};
use crate::numerics::floor::Shut;
use crate::runtime::kernels::grid::Grid;
use crate::runtime::kernels::pairs::{Lanes, Pairs, Sorted};
use crate::runtime::kernels::simd::{Simd, Work};
use crate::runtime::kernels::windows::{ASKERS_AT_A_TIME, Probe, Strip, Windows, square_limit};

/// An asker's own position in the grid, where it is not known.
const UNKNOWN: usize = usize::MAX / 2;

/// A thread's buffers.
#[derive(Default)]
pub struct Search {
    pairs: Pairs,
    /// Only the first `asking` are in the batch.
    askers: Vec<Asker>,
    asking: usize,
    windows: Windows,
    strips: Vec<Strip>,
    /// The tape's buffers, by kernel.
    buffers: Vec<Vec<Lanes>>,
    totals: Totals,
}

/// Which agents ask.
pub enum Askers {
    Ids(Range<usize>),
    /// Those of the asking group in this part of the grid, whose neighbours are close in memory.
    Sorted(Range<usize>),
    /// Those of the asking group in this part of the agents that the grid has left out.
    LeftOut(Range<usize>),
}

/// One thread's part of a query.
struct Job<'a> {
    runtime: &'a Runtime,
    query: &'a Query,
    kernel: usize,
    grid: &'a Grid,
    /// The numbers that the askers have in the grid; none if they are not in it.
    numbers: Range<usize>,
    asks: Cells<'a>,
    radii: Cells<'a>,
    position: SmallVec<[Cells<'a>; 3]>,
    outputs: SmallVec<[Cells<'a>; 4]>,
    count: Option<Cells<'a>>,
    locals: &'a [AtomicF64],
    search: &'a mut Search,
}

/// A query with the grid that it searches. All threads that answer it share this.
pub struct Question<'a> {
    runtime: &'a Runtime,
    grid: &'a Grid,
    kernel: usize,
    query: &'a Query,
    /// The numbers that the askers have in the grid; none if they are not in it.
    numbers: Range<usize>,
}

impl<'a> Question<'a> {
    pub fn new(runtime: &'a Runtime, grid: &'a Grid, kernel: usize, query: &'a Query) -> Self {
        let mut numbers = 0..0;
        if let Some(group) = query.asker
            && !query.position.is_empty()
            && let Ok(own) = grid.members.binary_search_by_key(&group.0, |member| member.0)
        {
            numbers = grid.members[own].1.clone();
        }
        Self { runtime, grid, kernel, query, numbers }
    }

    /// Whether the askers ask from their positions in the grid, and are a good share of it.
    pub fn is_quicker_in_grid_order(&self) -> bool {
        /// Skipping more agents than this for each asker costs more than the order saves.
        const MOST_FOR_AN_ASKER: usize = 4;
        let all = self.grid.len + self.grid.left_out.len();
        !self.query.is_shifted && MOST_FOR_AN_ASKER * self.numbers.len() > all
    }

    /// Stores the answers for some askers. `search` and `locals` are the thread's own.
    pub fn answer(
        &self,
        search: &mut Search,
        locals: &[AtomicF64],
        askers: Askers,
    ) -> Result<(), Stop> {
        let Self { runtime, grid, kernel, query, .. } = *self;
        search.buffers.resize_with(search.buffers.len().max(kernel + 1), Vec::new);
        if search.buffers[kernel].is_empty() {
            tape::prepare(&query.tape, &mut search.buffers[kernel]);
        }
        search.askers.resize(ASKERS_AT_A_TIME, Asker::default());
        let cells = |&slot: &_| runtime.cells(locals, slot, 0);
        let mut job = Job {
            runtime,
            query,
            kernel,
            grid,
            numbers: self.numbers.clone(),
            asks: cells(&query.asks),
            radii: cells(&query.radius),
            position: query.position.iter().map(cells).collect(),
            outputs: query.outputs.iter().map(cells).collect(),
            count: query.count.as_ref().map(cells),
            locals,
            search,
        };
        match query.position.len() {
            0 => job.ask::<0>(askers),
            2 => job.ask::<2>(askers),
            3 => job.ask::<3>(askers),
            axes => unreachable!("a position has {axes} axes"),
        }
    }
}

/// Askers that are searched together. Only the first `len` count.
struct AskerBlock<const D: usize> {
    len: usize,
    ids: [usize; ASKERS_AT_A_TIME],
    probes: [Probe<D>; ASKERS_AT_A_TIME],
}

impl<const D: usize> AskerBlock<D> {
    /// Every probe starts with this radius.
    fn new(radius: f64) -> Self {
        let radius = radius.max(0.0);
        let probe = Probe { centre: [0.0; D], radius, limit: square_limit(radius), own: UNKNOWN };
        Self { len: 0, ids: [0; _], probes: [probe; _] }
    }

    /// A part of a grid that holds only askers.
    fn take_all(&mut self, grid: &Grid, part: Range<usize>) {
        self.len = part.len();
        let agents = &grid.agents[part.clone()];
        for (id, &agent) in self.ids.iter_mut().zip(agents) {
            *id = agent as usize;
        }
        let axes: [_; D] = std::array::from_fn(|axis| &grid.coordinates[axis][part.clone()]);
        for (at, probe) in self.probes[..part.len()].iter_mut().enumerate() {
            probe.centre = axes.map(|axis| axis[at]);
            probe.own = part.start + at;
        }
    }
}

impl Job<'_> {
    /// Adds an asker, unless it needs no search.
    fn take<const D: usize>(&self, block: &mut AskerBlock<D>, id: usize, own: usize) {
        let centre: [f64; D] = std::array::from_fn(|axis| self.position[axis].get(id));
        if self.asks.get(id) == 0.0 || !centre.iter().all(|x| x.is_finite()) {
            return self.answer_nothing(id);
        }
        let probe = &mut block.probes[block.len];
        block.ids[block.len] = id;
        probe.centre = centre;
        probe.own = own;
        block.len += 1;
    }

    /// Gives each probe its asker's radius, but at most `reach`. The askers whose radius was
    /// cut are added to `cut_short`.
    fn set_radii<const D: usize>(
        &self,
        block: &mut AskerBlock<D>,
        reach: f64,
        cut_short: &mut Vec<usize>,
    ) {
        // Many askers in a row have one radius, whose limit is then worked out once.
        let mut last_radius = 0.0;
        let mut last_limit = 0.0;
        for (&id, probe) in block.ids[..block.len].iter().zip(&mut block.probes) {
            let mut radius = self.radii.get(id);
            if reach < radius && !self.grid.is_within(&probe.centre, reach) {
                cut_short.push(id);
                radius = reach;
            }
            if radius != last_radius {
                last_radius = radius.max(0.0);
                last_limit = square_limit(last_radius);
            }
            probe.radius = last_radius;
            probe.limit = last_limit;
        }
    }

    fn set_strips(&mut self, ids: &[usize]) {
        self.search.strips.clear();
        let Some(slots) = self.query.strip else { return };
        let [x, y, half_width] = slots.map(|slot| self.runtime.cells(self.locals, slot, 0));
        let strip = |&id: &usize| Strip {
            direction: [x.get(id), y.get(id)],
            half_width: half_width.get(id),
        };
        self.search.strips.extend(ids.iter().map(strip));
    }

    /// Drops from the listed windows the agents that a wall hides from their asker.
    #[inline(never)]
    fn drop_hidden<const D: usize>(&mut self, block: &AskerBlock<D>, first: usize, shut: Cells) {
        let probes = &block.probes[first..];
        let ids = &block.ids[first..];
        let strips = self.search.strips.get(first..).unwrap_or_default();
        let site = &self.runtime.program.site;
        let sorted = Sorted::<D>::of(self.grid);
        let mut windows = self.search.windows.listed();
        let Some(last) = windows.last().map(|window| window.probe as usize) else { return };
        for (at, probe) in probes[..=last].iter().enumerate() {
            let [x, y, ..] = probe.centre[..] else { return };
            let room = site.room_at([x, y]);
            if room >= probe.radius {
                continue;
            }
            let before = windows.iter().take_while(|window| (window.probe as usize) < at).count();
            windows = &mut windows[before..];
            let [[left, right], [down, up]] = match strips.get(at) {
                Some(strip) => [0, 1].map(|axis| strip.extent(axis, probe.radius)),
                None => [[probe.radius; 2]; 2],
            };
            let around = [[x - left, y - down], [x + right, y + up]];
            let mut outlook = None;
            for window in windows.iter_mut().take_while(|window| window.probe as usize == at) {
                sorted.retain(window, |place @ [other_x, other_y]| {
                    let look = || site.outlook([x, y], around, shut.get(ids[at]) as i64 as Shut);
                    (other_x - x) * (other_x - x) + (other_y - y) * (other_y - y) < room * room
                        || outlook.get_or_insert_with(look).sees(place)
                });
            }
        }
    }

    fn ask<const D: usize>(&mut self, askers: Askers) -> Result<(), Stop> {
        let grid = self.grid;
        let numbers = self.numbers.clone();
        // `nearest` looks nearby first, and then twice as far each time for those who found nobody.
        let mut reach = if self.query.fold == Fold::Nearest { grid.height } else { f64::INFINITY };
        let shared_radius = self.radii.shared().filter(|&radius| radius <= reach);
        let mut block = AskerBlock::<D>::new(shared_radius.unwrap_or(0.0));
        let mut is_sorted = matches!(askers, Askers::Sorted(_));
        // If `listed` holds ids, `range` counts through those.
        let mut listed = Vec::new();
        let mut cut_short = Vec::new();
        let mut range = match askers {
            Askers::Ids(range) | Askers::Sorted(range) => range,
            Askers::LeftOut(part) => {
                for &agent in &grid.left_out[part] {
                    if numbers.contains(&(agent as usize)) {
                        listed.push(agent as usize - numbers.start);
                    }
                }
                0..listed.len()
            }
        };
        loop {
            for start in range.clone().step_by(ASKERS_AT_A_TIME) {
                let part = start..range.end.min(start + ASKERS_AT_A_TIME);
                block.len = 0;
                if !is_sorted {
                    for at in part {
                        self.take(&mut block, *listed.get(at).unwrap_or(&at), UNKNOWN);
                    }
                } else if numbers.len() == grid.len + grid.left_out.len() {
                    block.take_all(grid, part);
                } else {
                    for at in part.filter(|&at| numbers.contains(&(grid.agents[at] as usize))) {
                        self.take(&mut block, grid.agents[at] as usize - numbers.start, at);
                    }
                }
                if shared_radius.is_none() {
                    self.set_radii(&mut block, reach, &mut cut_short);
                }
                self.set_strips(&block.ids[..block.len]);
                Simd::chosen().run(Answer(self, &block))?;
            }
            listed = std::mem::take(&mut cut_short);
            listed.retain(|&id| self.count.is_some_and(|count| count.get(id) == 0.0));
            if listed.is_empty() {
                return Ok(());
            }
            range = 0..listed.len();
            is_sorted = false;
            reach *= 2.0;
        }
    }

    /// An agent that does not ask gets 0, and one whose position is not finite gets NaN.
    #[cold]
    fn answer_nothing(&self, id: usize) {
        let value = if self.asks.get(id) == 0.0 { 0.0 } else { f64::NAN };
        for cells in self.outputs.iter().chain(&self.count) {
            cells.set(id, value);
        }
    }

    #[inline(never)]
    fn flush<const D: usize>(&mut self, probes: &[Probe<D>]) -> Result<(), Stop> {
        Simd::chosen().run(Flush(self, probes));
        if let Some(mut blame) = self.runtime.blame() {
            for asker in &self.search.askers[..self.search.asking] {
                for cells in &self.outputs {
                    if !cells.get(asker.id).is_finite() {
                        blame.note(cells.cell(asker.id), Some(self.query.origin));
                    }
                }
            }
        }
        self.runtime.check_interrupt()
    }
}

/// Searches a block's windows, and answers its askers batch by batch.
struct Answer<'j, 'a, const D: usize>(&'j mut Job<'a>, &'j AskerBlock<D>);

impl<const D: usize> Work for Answer<'_, '_, D> {
    type Output = Result<(), Stop>;

    #[inline(always)]
    unsafe fn run<const LANES: usize>(self) -> Self::Output {
        let Self(job, block @ AskerBlock { len, ids, probes }) = self;
        let probes = &probes[..*len];
        let sorted = Sorted::<D>::of(job.grid);
        let mut ends = [0; ASKERS_AT_A_TIME];
        let mut done = 0;
        while done < probes.len() {
            let ids = &ids[done..];
            let probes = &probes[done..];
            let strips = job.search.strips.get(done..).unwrap_or_default();
            let first_probe = done;
            done += job.search.windows.list::<LANES, D>(job.grid, probes, strips);
            let all = job.search.windows.listed();
            if probes[0].own == UNKNOWN && !job.numbers.is_empty() {
                for window in all.iter_mut() {
                    sorted.skip::<LANES>(window, job.numbers.start + ids[window.probe as usize]);
                }
            }
            // SAFETY: the caller vouches that the processor has the instructions for `LANES`.
            unsafe { sorted.find::<LANES>(probes, all) };
            if !strips.is_empty() {
                sorted.keep_strips::<LANES>(probes, strips, all);
            }
            if let Some(shut) = job.query.shut_doors {
                job.drop_hidden(block, first_probe, job.runtime.cells(job.locals, shut, 0));
            }
            let mut next = 0;
            let mut unfinished = usize::MAX;
            while let Search { windows, pairs, askers, asking, .. } = &mut *job.search
                && let windows @ [first, ..] = &windows.listed()[next..]
            {
                let packed = pairs.pack(windows, &mut ends);
                let first = first.probe as usize;
                let last = windows[packed - 1].probe as usize;
                let mut start = 0;
                for (asker, (&id, &end)) in
                    askers.iter_mut().zip(ids[first..=last].iter().zip(&ends[first..]))
                {
                    *asker = Asker { id, pairs: start..end, starts: true };
                    start = end;
                }
                askers[0].starts = first != unfinished;
                *asking = last + 1 - first;
                job.flush(probes)?;
                next += packed;
                unfinished = last;
            }
        }
        Ok(())
    }
}

/// Runs the tape over the batch, and folds it.
struct Flush<'j, 'a, const D: usize>(&'j mut Job<'a>, &'j [Probe<D>]);

impl<const D: usize> Work for Flush<'_, '_, D> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<const LANES: usize>(self) {
        let Job {
            runtime, query, kernel, grid, ref outputs, count, locals, ref mut search, ..
        } = *self.0;
        let Search { pairs, askers, asking, buffers, totals, .. } = &mut **search;
        let sorted = Sorted::<D>::of(grid);
        let probes = self.1;
        let geometry =
            buffers[kernel].first_chunk_mut().expect("a tape starts with the geometry's buffers");
        let may_coincide = match (D, query.tape.reads_away) {
            (0, _) => false,
            // SAFETY: `Answer` has just packed the batch from windows of these probes and this grid.
            (_, true) => unsafe { pairs.measure::<LANES, D, true>(sorted, probes, geometry) },
            // SAFETY: as above.
            (_, false) => unsafe { pairs.measure::<LANES, D, false>(sorted, probes, geometry) },
        };
        let batch = PairBatch { runtime, grid, pairs, askers: &askers[..*asking], locals };
        if may_coincide && query.tape.reads_away {
            batch.separate_coincident(query.asker.map_or(0, |group| group.0), geometry);
        }
        batch.run(&query.tape, &mut buffers[kernel]);
        Folder { batch: &batch, query, buffers: &buffers[kernel], outputs, count }.fold(totals);
    }
}
