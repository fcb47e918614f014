//! Neighbour queries and reductions. Pairs from many askers are packed into one batch, the tape
//! runs over it, and each asker's terms are folded one by one, in the grid's order. So neither
//! batches nor threads change a bit.

use std::ops::Range;

use smallvec::SmallVec;

use super::fold::{Folder, Totals};
use super::tape::{self, Batch};
use super::worker::{Cells, Worker};
use super::{Runtime, Stop};
use crate::ir::{Fold, Query};
use crate::kernels::grid::Grid;
use crate::kernels::pairs::{BATCH, Lanes, Pairs, Probe, Sorted, Window, square_limit, width};
use crate::kernels::simd::{Simd, Work};

const WINDOWS_AT_A_TIME: usize = 512;

/// One asker's share of a batch.
pub struct Asker {
    pub id: usize,
    pub pairs: Range<usize>,
    /// It had no pairs in an earlier batch.
    pub starts: bool,
}

/// Askers whose windows are listed, but not yet searched.
#[derive(Default)]
struct Block<const D: usize> {
    ids: Vec<usize>,
    probes: Vec<Probe<D>>,
    windows: Vec<Window>,
    ends: Vec<usize>,
}

/// A thread's buffers.
#[derive(Default)]
pub struct Search {
    pairs: Pairs,
    distances: Lanes,
    askers: Vec<Asker>,
    runs: Vec<Range<usize>>,
    /// The tape's buffers, by kernel.
    buffers: Vec<Vec<Lanes>>,
    totals: Totals,
}

/// Which agents ask.
enum Askers {
    Ids(Range<usize>),
    /// Those of the asking group in this part of the grid, whose neighbours are close in memory.
    Sorted(Range<usize>),
}

struct Job<'a> {
    runtime: &'a Runtime,
    query: &'a Query,
    kernel: usize,
    grid: &'a Grid,
    /// The numbers that the askers have in the grid; none if they are not in it.
    numbers: Range<usize>,
    asks: Cells,
    radii: Cells,
    position: SmallVec<[Cells; 3]>,
    outputs: SmallVec<[Cells; 4]>,
    count: Option<Cells>,
    locals: *mut f64,
    search: &'a mut Search,
}

impl Worker {
    pub fn query(&mut self, runtime: &Runtime, kernel: usize, query: &Query) -> Result<(), Stop> {
        // SAFETY: no grid is built while a query runs.
        let grid = unsafe { &*runtime.grids[query.grid].get() };
        let own = grid.members.iter().find(|member| {
            Some(member.0) == query.asker.map(|group| group.0) && !query.position.is_empty()
        });
        let numbers = own.map_or(0..0, |member| member.1.clone());
        let run = |worker: &mut Worker, askers: Askers| {
            let search = &mut *worker.search;
            search.buffers.resize_with(search.buffers.len().max(kernel + 1), Vec::new);
            if search.buffers[kernel].is_empty() {
                tape::prepare(&query.tape, &mut search.buffers[kernel]);
            }
            let locals = worker.locals.as_mut_ptr();
            let cells = |&slot: &_| Cells::of(runtime, locals, slot);
            let job = Job {
                runtime,
                query,
                kernel,
                grid,
                numbers: numbers.clone(),
                asks: cells(&query.asks),
                radii: cells(&query.radius),
                position: query.position.iter().map(cells).collect(),
                outputs: query.outputs.iter().map(cells).collect(),
                count: query.count.as_ref().map(cells),
                locals,
                search,
            };
            match query.position.len() {
                0 => Simd::chosen().run(Ask::<0>(job, askers)),
                2 => Simd::chosen().run(Ask::<2>(job, askers)),
                _ => Simd::chosen().run(Ask::<3>(job, askers)),
            }
        };
        let everyone_is_in_grid =
            grid.members.iter().map(|member| member.1.len()).sum::<usize>() == grid.len;
        if query.is_single {
            run(self, Askers::Ids(self.agent..self.agent + 1))
        } else if everyone_is_in_grid && 4 * numbers.len() > grid.len {
            self.spread(runtime, grid.len, true, |worker, part| run(worker, Askers::Sorted(part)))
        } else {
            self.spread(runtime, runtime.program.size(query.asker), true, |worker, ids| {
                run(worker, Askers::Ids(ids))
            })
        }
    }
}

/// The search, in `D` dimensions.
struct Ask<'a, const D: usize>(Job<'a>, Askers);

impl<const D: usize> Work for Ask<'_, D> {
    type Output = Result<(), Stop>;

    #[inline(always)]
    fn run<const LANES: usize>(self) -> Self::Output {
        let Self(mut job, askers) = self;
        let (grid, numbers, radii) = (job.grid, job.numbers.clone(), job.radii);
        let (sorted, cells) = (Sorted::<D>::of(grid), grid.cells());
        let position: [Cells; D] = std::array::from_fn(|axis| job.position[axis]);
        // `nearest` looks nearby first, and then twice as far each time for those who found nobody.
        let mut reach = if job.query.fold == Fold::Nearest { grid.height } else { f64::INFINITY };
        let mut is_sorted = matches!(askers, Askers::Sorted(_));
        let (Askers::Ids(mut range) | Askers::Sorted(mut range)) = askers;
        let (mut again, mut unanswered, mut limit) = (Vec::new(), Vec::new(), (0.0, 0.0));
        let (mut runs, mut block) = (std::mem::take(&mut job.search.runs), Block::<D>::default());
        job.search.askers.clear();
        loop {
            for at in range {
                let (id, centre) = if is_sorted {
                    let (number, centre) = sorted.agent(at);
                    if !numbers.contains(&number) {
                        continue;
                    }
                    (number - numbers.start, centre)
                } else {
                    let id = again.get(at).copied().unwrap_or(at);
                    let centre = position.map(|axis| axis.get(id));
                    if job.asks.get(id) == 0.0 || !centre.iter().all(|x| x.is_finite()) {
                        job.answer_nothing(id);
                        continue;
                    }
                    (id, centre)
                };
                let mut radius = radii.get(id);
                if reach < radius && !grid.is_within(&centre, reach) {
                    unanswered.push(id);
                    radius = reach;
                }
                if radius != limit.0 {
                    limit = (radius.max(0.0), square_limit(radius.max(0.0)));
                }
                let (probe, listed) = (block.probes.len(), block.windows.len());
                let skipped = if is_sorted { at } else { usize::MAX / 2 };
                for Range { mut start, end } in cells.runs(centre, limit.0, &mut runs) {
                    loop {
                        block.windows.push(Window::new::<LANES>(probe, start, end, skipped));
                        start += width(LANES);
                        if start >= end {
                            break;
                        }
                    }
                }
                if block.windows.len() == listed {
                    block.windows.push(Window::new::<LANES>(probe, 0, 0, skipped));
                }
                if !is_sorted && !numbers.is_empty() {
                    block.windows[listed..]
                        .iter_mut()
                        .for_each(|window| sorted.skip::<LANES>(window, numbers.start + id));
                }
                block.ids.push(id);
                block.probes.push(Probe { centre, limit: limit.1 });
                if block.windows.len() >= WINDOWS_AT_A_TIME {
                    job.answer(&mut block)?;
                }
            }
            job.answer(&mut block)?;
            again = std::mem::take(&mut unanswered);
            again.retain(|&id| job.count.is_some_and(|count| count.get(id) == 0.0));
            if again.is_empty() {
                job.search.runs = runs;
                return Ok(());
            }
            (range, is_sorted, reach) = (0..again.len(), false, 2.0 * reach);
        }
    }
}

impl Job<'_> {
    #[inline(never)]
    fn answer<const D: usize>(&mut self, block: &mut Block<D>) -> Result<(), Stop> {
        let outcome = Simd::chosen().run(Answer(self, block));
        block.ids.clear();
        block.probes.clear();
        block.windows.clear();
        outcome
    }

    /// An agent that is not active gets 0, and one that is nowhere NaN.
    #[cold]
    fn answer_nothing(&self, id: usize) {
        let value = if self.asks.get(id) == 0.0 { 0.0 } else { f64::NAN };
        self.outputs.iter().chain(&self.count).for_each(|cells| cells.set(id, value));
    }

    #[inline(never)]
    fn flush<const D: usize>(&mut self) -> Result<(), Stop> {
        Simd::chosen().run(Flush::<D>(self));
        if let Some(mut blame) = self.runtime.blame() {
            let answers = self
                .search
                .askers
                .iter()
                .flat_map(|asker| self.outputs.iter().map(|cells| (*cells, asker.id)));
            for (cells, id) in answers.filter(|(cells, id)| !cells.get(*id).is_finite()) {
                blame.note(cells.address(id), Some(self.query.origin));
            }
        }
        self.search.askers.clear();
        self.runtime.check_interrupt()
    }
}

/// Searches a block's windows, and answers its askers batch by batch.
struct Answer<'j, 'a, const D: usize>(&'j mut Job<'a>, &'j mut Block<D>);

impl<const D: usize> Work for Answer<'_, '_, D> {
    type Output = Result<(), Stop>;

    #[inline(always)]
    fn run<const LANES: usize>(self) -> Self::Output {
        let Self(job, Block { ids, probes, windows, ends }) = self;
        let sorted = Sorted::<D>::of(job.grid);
        // SAFETY: `LANES` comes from `Simd::run`.
        unsafe { sorted.find::<LANES>(probes, windows) };
        ends.resize(probes.len(), 0);
        let (mut windows, mut unfinished) = (&windows[..], usize::MAX);
        while let Some(first) = windows.first() {
            // SAFETY: as above.
            let packed =
                unsafe { job.search.pairs.pack::<LANES, D>(sorted, probes, windows, ends) };
            let (last, mut start) = (windows[packed - 1].probe as usize, 0);
            job.search.askers.extend((first.probe as usize..last + 1).map(|probe| Asker {
                id: ids[probe],
                pairs: std::mem::replace(&mut start, ends[probe])..ends[probe],
                starts: probe != unfinished,
            }));
            job.flush::<D>()?;
            (windows, unfinished) = (&windows[packed..], last);
        }
        Ok(())
    }
}

/// Runs the tape over the batch, and folds it.
struct Flush<'j, 'a, const D: usize>(&'j mut Job<'a>);

impl<const D: usize> Work for Flush<'_, '_, D> {
    type Output = ();

    #[inline(always)]
    fn run<const LANES: usize>(self) {
        let Job {
            runtime, query, kernel, grid, ref outputs, count, locals, ref mut search, ..
        } = *self.0;
        let Search { pairs, distances: Lanes(distances), askers, buffers, totals, .. } =
            &mut **search;
        if D > 0 {
            let padded = pairs.len.next_multiple_of(4).min(BATCH);
            for (at, distance) in distances[..padded].iter_mut().enumerate() {
                let mut square = pairs.offsets[0].0[at] * pairs.offsets[0].0[at];
                for axis in &pairs.offsets[1..D] {
                    square += axis.0[at] * axis.0[at];
                }
                *distance = square.sqrt();
            }
        }
        let asker_group = query.asker.map_or(0, |group| group.0);
        let batch = Batch { runtime, grid, pairs, askers, asker_group, locals, distances };
        batch.run::<D>(&query.tape, &mut buffers[kernel]);
        Folder { batch: &batch, query, buffers: &buffers[kernel], outputs, count }.fold(totals);
    }
}
