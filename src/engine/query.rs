//! Neighbour queries and reductions. Pairs from many askers are packed into one batch, the tape
//! runs over it, and each asker's terms are folded one by one, in the grid's order. So neither
//! batches nor threads change a bit.

use std::ops::Range;

use smallvec::SmallVec;

use super::tape::{self, Batch};
use super::worker::Worker;
use super::{Runtime, Stop};
use crate::ir::{Binary, Fold, Place, Query, Space};
use crate::kernels::grid::Grid;
use crate::kernels::pairs::{BATCH, Lanes, Pairs, Probe, square_limit};
use crate::kernels::simd::{Simd, Work};

const NOBODY: u32 = u32::MAX;

/// One asker's share of a batch.
pub struct Asker {
    pub id: usize,
    pub pairs: Range<usize>,
    /// Its pairs start in this batch, and end in it.
    starts: bool,
    ends: bool,
}

/// A thread's buffers.
#[derive(Default)]
pub struct Search {
    pairs: Pairs,
    distances: Lanes,
    askers: Vec<Asker>,
    runs: Vec<Range<usize>>,
    /// The tape's buffers, by kernel.
    buffers: rustc_hash::FxHashMap<usize, Vec<Lanes>>,
    /// What the asker that is being folded has so far.
    totals: Vec<f64>,
    count: usize,
    closest: (f64, usize, u32),
    /// Askers of `nearest` that found nobody, and will look further.
    unanswered: Vec<usize>,
}

/// Which agents ask.
#[derive(Clone)]
enum Askers {
    Ids(Range<usize>),
    /// Those of the asking group in this part of the grid, whose neighbours are close in memory.
    Sorted(Range<usize>),
}

struct Job<'a> {
    runtime: &'a Runtime,
    query: &'a Query,
    grid: &'a Grid,
    /// The numbers that the askers have in the grid, if they are in it.
    own_numbers: Option<Range<usize>>,
    askers: Askers,
    outputs: SmallVec<[Place; 4]>,
    count: Option<Place>,
    locals: &'a mut [f64],
    buffers: &'a mut [Lanes],
    search: &'a mut Search,
}

impl Worker {
    pub fn query(&mut self, runtime: &Runtime, kernel: usize, query: &Query) -> Result<(), Stop> {
        // SAFETY: no grid is built while a query runs.
        let grid = unsafe { &*runtime.grids[query.grid].get() };
        let own = grid.members.iter().find(|member| {
            Some(member.0) == query.asker.map(|group| group.0) && !query.position.is_empty()
        });
        let (own_numbers, size) =
            (own.map(|member| member.1.clone()), runtime.program.size(query.asker));
        let run = |worker: &mut Worker, askers: Askers| {
            let mut buffers = worker.search.buffers.remove(&kernel).unwrap_or_default();
            if buffers.is_empty() {
                tape::prepare(&query.tape, &mut buffers);
            }
            let outcome = Simd::chosen().run(Job {
                runtime,
                query,
                grid,
                own_numbers: own_numbers.clone(),
                askers,
                outputs: query.outputs.iter().map(|&slot| runtime.program.place(slot)).collect(),
                count: query.count.map(|slot| runtime.program.place(slot)),
                locals: &mut worker.locals,
                buffers: &mut buffers,
                search: &mut worker.search,
            });
            worker.search.buffers.insert(kernel, buffers);
            outcome
        };
        let everyone_is_in_grid =
            grid.members.iter().map(|member| member.1.len()).sum::<usize>() == grid.len;
        match own_numbers {
            _ if query.is_single => run(self, Askers::Ids(self.agent..self.agent + 1)),
            Some(_) if everyone_is_in_grid => {
                self.spread(runtime, grid.len, true, |worker, part| {
                    run(worker, Askers::Sorted(part))
                })
            }
            _ => self.spread(runtime, size, true, |worker, ids| run(worker, Askers::Ids(ids))),
        }
    }
}

impl Work for Job<'_> {
    type Output = Result<(), Stop>;

    #[inline(always)]
    fn run<const LANES: usize>(mut self) -> Self::Output {
        self.search.totals.resize(self.outputs.len(), 0.0);
        self.search.askers.clear();
        self.search.pairs.len = 0;
        match self.query.position.len() {
            0 => self.all::<LANES, 0>(),
            2 => self.all::<LANES, 2>(),
            _ => self.all::<LANES, 3>(),
        }
    }
}

impl Job<'_> {
    #[inline(always)]
    fn cell(&mut self, place: Place, id: usize) -> *mut f64 {
        match place.space {
            Space::Local => &mut self.locals[place.offset],
            Space::Model => self.runtime.memory.cell(place.offset),
            Space::Agent => self.runtime.memory.cell(place.offset + id),
        }
    }

    #[inline(always)]
    fn get(&mut self, place: Place, id: usize) -> f64 {
        // SAFETY: the cell is the model's or the asker's, so no other thread writes it now.
        unsafe { *self.cell(place, id) }
    }

    #[inline(always)]
    fn set(&mut self, place: Place, id: usize, value: f64) {
        // SAFETY: each asker is given to one thread, and only that writes its outputs.
        unsafe { *self.cell(place, id) = value }
    }

    #[inline(always)]
    fn all<const LANES: usize, const D: usize>(&mut self) -> Result<(), Stop> {
        let (query, program, grid) = (self.query, &self.runtime.program, self.grid);
        let (asks, radii) = (program.place(query.asks), program.place(query.radius));
        let position: [Place; D] = std::array::from_fn(|axis| program.place(query.position[axis]));
        let (numbers, mut limit) = (self.own_numbers.clone().unwrap_or(0..0), (0.0, 0.0));
        // `nearest` looks nearby first, and then twice as far each time for those who found nobody.
        let mut reach = if query.fold == Fold::Nearest { grid.height } else { f64::INFINITY };
        let (Askers::Ids(range) | Askers::Sorted(range)) = self.askers.clone();
        let (mut range, mut is_sorted, mut again) =
            (range, matches!(self.askers, Askers::Sorted(_)), Vec::new());
        loop {
            self.search.unanswered.clear();
            for at in range {
                let (id, centre): (usize, [f64; D]) = if is_sorted {
                    let number = grid.agents[at] as usize;
                    if !numbers.contains(&number) {
                        continue;
                    }
                    (number - numbers.start, std::array::from_fn(|axis| grid.coordinates[axis][at]))
                } else {
                    let id = again.get(at).copied().unwrap_or(at);
                    (id, std::array::from_fn(|axis| self.get(position[axis], id)))
                };
                let full_radius = self.get(radii, id);
                if !is_sorted
                    && (self.get(asks, id) == 0.0 || !centre.iter().all(|x| x.is_finite()))
                {
                    let value = if self.get(asks, id) == 0.0 { 0.0 } else { f64::NAN };
                    self.answer(id, |_| value, value);
                    continue;
                }
                let is_final = reach >= full_radius
                    || (0..D).all(|axis| {
                        2.0 * (centre[axis] - grid.low[axis])
                            .abs()
                            .max((centre[axis] - grid.high[axis]).abs())
                            <= reach
                    });
                let radius = if is_final { full_radius } else { reach };
                if radius != limit.0 {
                    limit = (radius, square_limit(radius.max(0.0)));
                }
                if !is_final {
                    self.search.unanswered.push(id);
                }
                let own = if numbers.is_empty() { NOBODY } else { (numbers.start + id) as u32 };
                self.ask::<LANES, D>(id, &Probe { centre, limit: limit.1, own }, radius.max(0.0))?;
            }
            self.flush::<D>()?;
            again = std::mem::take(&mut self.search.unanswered);
            again.retain(|&id| self.count.is_some_and(|count| self.get(count, id) == 0.0));
            if again.is_empty() {
                return Ok(());
            }
            (range, is_sorted, reach) = (0..again.len(), false, 2.0 * reach);
        }
    }

    #[inline(always)]
    fn ask<const LANES: usize, const D: usize>(
        &mut self,
        id: usize,
        probe: &Probe<D>,
        radius: f64,
    ) -> Result<(), Stop> {
        self.grid.runs(probe.centre, radius, &mut self.search.runs);
        let (mut first, mut starts) = (self.search.pairs.len, true);
        for index in 0..self.search.runs.len() {
            let mut run = self.search.runs[index].clone();
            loop {
                let end = run.end.min(run.start + BATCH - self.search.pairs.len);
                // SAFETY: `LANES` comes from `Simd::run`.
                unsafe { self.search.pairs.add::<LANES, D>(self.grid, run.start..end, probe) };
                if end == run.end {
                    break;
                }
                self.search.askers.push(Asker {
                    id,
                    pairs: first..self.search.pairs.len,
                    starts,
                    ends: false,
                });
                self.flush::<D>()?;
                (run.start, first, starts) = (end, 0, false);
            }
        }
        self.search.askers.push(Asker {
            id,
            pairs: first..self.search.pairs.len,
            starts,
            ends: true,
        });
        Ok(())
    }

    #[inline(always)]
    fn flush<const D: usize>(&mut self) -> Result<(), Stop> {
        self.runtime.check_interrupt()?;
        Simd::chosen().run(Flush::<D>(self));
        Ok(())
    }

    #[inline(always)]
    fn answer(&mut self, id: usize, value: impl Fn(usize) -> f64, count: f64) {
        for at in 0..self.outputs.len() {
            self.set(self.outputs[at], id, value(at));
        }
        if let Some(place) = self.count {
            self.set(place, id, count);
        }
        if self.runtime.blame.is_some() {
            self.blame_outputs(id);
        }
    }

    #[cold]
    fn blame_outputs(&mut self, id: usize) {
        for place in self.outputs.clone() {
            if let (false, Some(mut blame)) =
                (self.get(place, id).is_finite(), self.runtime.blame())
            {
                blame.note(self.cell(place, id), Some(self.query.origin));
            }
        }
    }

    /// Adds one asker's share of the batch to what it has so far.
    #[inline(always)]
    fn fold(&mut self, asker: &Asker) {
        let (tape, buffers, Search { totals, count, closest, distances, pairs, .. }) =
            (&self.query.tape, &*self.buffers, &mut *self.search);
        let lanes = |buffer: usize| &buffers[buffer].0[asker.pairs.clone()];
        let so_far = |total: f64, empty: f64| if asker.starts { empty } else { total };
        if asker.starts {
            (*count, *closest) = (0, (f64::INFINITY, usize::MAX, NOBODY));
        }
        let passes = |at: &usize| tape.filter.is_none_or(|filter| buffers[filter].0[*at] != 0.0);
        *count += if tape.filter.is_none() {
            asker.pairs.len()
        } else {
            asker.pairs.clone().filter(passes).count()
        };
        match (self.query.fold, tape.filter, &tape.results[..], &mut totals[..]) {
            // One loop for both axes halves the branches that are guessed wrong.
            (Fold::Sum, None, &[x, y], [total_x, total_y]) => {
                let start = (so_far(*total_x, 0.0), so_far(*total_y, 0.0));
                (*total_x, *total_y) =
                    lanes(x).iter().zip(lanes(y)).fold(start, |sum, (x, y)| (sum.0 + x, sum.1 + y));
            }
            (Fold::Nearest, _, results, totals) => {
                for at in asker.pairs.clone().filter(passes) {
                    if distances.0[at] <= closest.0 {
                        let agent = self.grid.agents[pairs.neighbours.0[at] as usize];
                        let found = (distances.0[at], self.grid.identify(agent).1, agent);
                        if found < *closest {
                            *closest = found;
                            totals
                                .iter_mut()
                                .zip(results)
                                .for_each(|(total, &result)| *total = buffers[result].0[at]);
                        }
                    }
                }
                if *count == 0 {
                    totals.fill(0.0);
                }
            }
            (fold, _, results, totals) => {
                for (total, &result) in totals.iter_mut().zip(results) {
                    let terms = asker.pairs.clone().filter(passes).map(|at| buffers[result].0[at]);
                    *total = match fold {
                        Fold::Min => terms
                            .fold(so_far(*total, f64::INFINITY), |a, b| Binary::Min.apply((a, b))),
                        Fold::Max => terms.fold(so_far(*total, f64::NEG_INFINITY), |a, b| {
                            Binary::Max.apply((a, b))
                        }),
                        _ => terms.fold(so_far(*total, 0.0), |a, b| a + b),
                    };
                }
            }
        }
    }
}

/// Runs the tape over the batch and folds it. As work of its own it is compiled once, not at each
/// place where a batch can fill up.
struct Flush<'j, 'a, const D: usize>(&'j mut Job<'a>);

impl<const D: usize> Work for Flush<'_, '_, D> {
    type Output = ();

    #[inline(always)]
    fn run<const LANES: usize>(self) {
        let job = self.0;
        let Search { pairs, distances, askers, .. } = &mut *job.search;
        if D > 0 {
            let offsets: [&[f64]; D] =
                std::array::from_fn(|axis| &pairs.offsets[axis].0[..pairs.len.next_multiple_of(4)]);
            for (at, distance) in distances.0[..offsets[0].len()].iter_mut().enumerate() {
                *distance = (1..D)
                    .fold(offsets[0][at] * offsets[0][at], |sum, axis| {
                        sum + offsets[axis][at] * offsets[axis][at]
                    })
                    .sqrt();
            }
        }
        let asker_group = job.query.asker.map_or(0, |group| group.0);
        let batch = Batch {
            runtime: job.runtime,
            grid: job.grid,
            pairs,
            askers,
            asker_group,
            locals: job.locals,
            distances: &distances.0,
        };
        batch.run::<D>(&job.query.tape, job.buffers);

        let mut askers = std::mem::take(askers);
        for asker in askers.drain(..) {
            job.fold(&asker);
            if asker.ends {
                let (totals, count) =
                    (std::mem::take(&mut job.search.totals), job.search.count as f64);
                job.answer(asker.id, |at| totals[at], count);
                job.search.totals = totals;
            }
        }
        (job.search.askers, job.search.pairs.len) = (askers, 0);
    }
}
