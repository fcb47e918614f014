//! Makes runs of many cases of one model: side by side in lanes where that pays, and on several threads.
//!
//! A sweep gives each of its threads a [`Workbench`]. A search, whose cases depend on the runs before,
//! hands one batch after another to its [`Workers`]. A run has the same bits however it is made.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rayon::prelude::*;

use super::models::{Models, numbers};
use super::{CaseRow, Cell};
use crate::numerics::solver::lanes::Mask;
use crate::runtime::engine::{Backoff, LANES, RunLanes, threads_for};
use crate::runtime::sim::{Compiled, Ended, Error, Run, SideBySide};

/// So many lanes fill the widest vector. Fewer take no less time, so they are not shared among threads.
const VECTOR_LANES: usize = 8;

/// What a thread keeps from one run to the next.
#[derive(Default)]
pub struct Workbench {
    /// Its last run, whose memory is used again.
    spare: Option<Run>,
    lanes: Option<SideBySide>,
    /// The lanes that hold a case of the present batch.
    loaded: u64,
    backoff: Backoff,
    /// The lanes cost more than they saved when they were last tried.
    is_losing: bool,
}

impl Workbench {
    /// The run of a case, alone and on its first row.
    pub fn start(&mut self, models: &Models, case: &[Cell]) -> Result<&mut Run, Error> {
        let run = models.start(case, self.spare.take())?;
        Ok(self.spare.insert(run))
    }

    /// Puts the runs of up to [`LANES`] cases into the lanes, if it is their turn. Returns their model.
    pub fn load(&mut self, models: &Models, cases: &[CaseRow]) -> Option<Arc<Compiled>> {
        self.loaded = 0;
        if cases.len() < 2 || !self.backoff.takes_turn() {
            return None;
        }
        let model = models.open(&cases[0]).ok()?;
        if !self.lanes.as_ref().is_some_and(|lanes| Arc::ptr_eq(lanes.model(), &model)) {
            self.lanes = SideBySide::new(&model);
        }
        let lanes = self.lanes.as_mut()?;
        lanes.clear();
        // Starting a case that needs code of its own would compile it twice.
        let sharing = Mask::from_bits(models.sharing(cases, &model));
        let given = |lane: usize, number: usize| cases[lane][number].finite().unwrap_or(f64::NAN);
        let loaded = lanes.start(sharing, given).unwrap_or_else(|| {
            let mut added = Mask::NONE;
            for lane in sharing {
                self.spare = models.start(&cases[lane], self.spare.take()).ok();
                added.put(lane, self.spare.as_ref().is_some_and(|run| lanes.add(lane, run)));
            }
            added
        });
        self.is_losing = 2 * loaded.len() < cases.len();
        self.loaded = loaded.bits();
        loaded.any().then_some(model)
    }

    /// Takes the loaded runs through their rows, as far as that pays. On each of the rising rows in
    /// `stops`, `visit` gets the lanes, and the mask of those that have come there.
    pub fn advance(
        &mut self,
        stops: &[f64],
        visit: impl FnMut(&RunLanes, u64),
    ) -> Result<(), Error> {
        if self.loaded != 0
            && let Some(lanes) = &mut self.lanes
        {
            let has_paid = lanes.advance(stops, visit)?;
            self.backoff.note(has_paid);
            self.is_losing |= !has_paid;
        }
        Ok(())
    }

    /// Ends the runs that can end in their lanes. Any other must be [resumed](Self::resume).
    pub fn end(&mut self) -> Result<Vec<Ended<'_>>, Error> {
        match &mut self.lanes {
            Some(lanes) if self.loaded != 0 => lanes.end(),
            _ => Ok(Vec::new()),
        }
    }

    /// The run of a case as its lane has left it, or on its first row if it has no lane or has dropped out.
    pub fn resume(
        &mut self,
        models: &Models,
        lane: usize,
        case: &[Cell],
    ) -> Result<&mut Run, Error> {
        if self.loaded >> lane & 1 == 1
            && let Some(lanes) = &mut self.lanes
            && let Some(run) = lanes.take(lane, &mut self.spare, numbers(case))
        {
            return Ok(self.spare.insert(run));
        }
        self.start(models, case)
    }
}

/// The threads of a search, each with its workbench.
pub struct Workers {
    benches: Vec<Mutex<Workbench>>,
    /// The threads start when there is first work for two. If they cannot, the caller does it all.
    pool: OnceLock<Option<rayon::ThreadPool>>,
    /// Whether the model's runs can go side by side, once a batch has shown it.
    suits_lanes: Option<bool>,
}

impl Workers {
    /// With 0 `threads` there is one for each core.
    pub fn new(threads: usize) -> Self {
        let benches = (0..threads_for(threads)).map(|_| Mutex::default()).collect();
        Self { benches, pool: OnceLock::new(), suits_lanes: None }
    }

    /// For work that must see each row of each run.
    pub fn forgo_lanes(&mut self) {
        self.suits_lanes = Some(false);
    }

    /// For a single run.
    pub fn bench(&mut self) -> &mut Workbench {
        self.benches[0].get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a few more runs in a batch cost next to nothing, so that it pays to make some that may
    /// not be needed. `case` is any one.
    pub fn has_spare_lanes(&mut self, models: &Models, case: &[Cell]) -> bool {
        let suits = || models.open(case).is_ok_and(|model| SideBySide::suits(&model));
        let is_losing = |bench: &mut Mutex<Workbench>| bench.get_mut().is_ok_and(|it| it.is_losing);
        *self.suits_lanes.get_or_insert_with(suits) && !self.benches.iter_mut().any(is_losing)
    }

    /// Shares the cases among the threads, in parts that fit the lanes. `work` gives one result for
    /// each case of a part, and they come back in the order of the cases.
    pub fn run<T: Send>(
        &mut self,
        models: &Models,
        cases: &[CaseRow],
        work: impl Fn(&[CaseRow], &mut Workbench) -> Result<Vec<T>, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        models.options.check_interrupt()?;
        let threads = self.benches.len();
        let share = cases.len().div_ceil(threads).min(LANES);
        let size = if cases.len() > 1 && self.has_spare_lanes(models, &cases[0]) {
            share.next_multiple_of(VECTOR_LANES)
        } else if self.suits_lanes == Some(true) {
            // The lanes get another try now and then.
            share.max(1)
        } else {
            1
        };
        let on_bench = |part: &[CaseRow], thread: usize| {
            work(part, &mut self.benches[thread].lock().unwrap_or_else(PoisonError::into_inner))
        };
        let start_pool = || rayon::ThreadPoolBuilder::new().num_threads(threads).build().ok();
        let parts: Result<Vec<Vec<T>>, Error> = if threads > 1
            && cases.len() > size
            && let Some(pool) = self.pool.get_or_init(start_pool)
        {
            let on_own_bench = |part| on_bench(part, pool.current_thread_index().unwrap_or(0));
            pool.install(|| cases.par_chunks(size).map(on_own_bench).collect())
        } else {
            cases.chunks(size).map(|part| on_bench(part, 0)).collect()
        };
        Ok(parts?.into_iter().flatten().collect())
    }
}
