//! Spreads a loop over agents across a pool of threads, with the same result as on one thread.

use std::ops::Range;
use std::sync::{LazyLock, Mutex, PoisonError};

use rayon::prelude::*;

use super::lanes::LANES;
use super::mail::Outbox;
use super::runtime::{Runtime, Stop};
use super::worker::Worker;

/// Fewer agents than this are not worth waking a thread for.
pub const FEWEST_FOR_THREADS: usize = 1024;
/// The same for a loop that does next to nothing for each.
pub const FEWEST_CELLS_FOR_THREADS: usize = 1 << 15;
/// An interrupt is seen between chunks.
pub const LONGEST_CHUNK: usize = 4096;
/// A chunk fills at least one batch of the wide path, and is a whole number of the widest vectors.
const SHORTEST_CHUNK: usize = LANES;
const WIDEST_VECTOR: usize = 8;
/// Several chunks for each thread let one that is done early take over from the others.
const CHUNKS_FOR_A_THREAD: usize = 8;
/// More threads than this for each core only get in each other's way.
const MOST_THREADS_FOR_A_CORE: usize = 4;

/// The number of threads to use. 0 means one for each core.
pub fn threads_for(wanted: usize) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    if wanted == 0 { *CORES } else { wanted.min(MOST_THREADS_FOR_A_CORE * *CORES) }
}

/// Cuts `0..len` into ranges of `size`, for the pool.
pub fn chunks(len: usize, size: usize) -> impl IndexedParallelIterator<Item = Range<usize>> {
    (0..len.div_ceil(size))
        .into_par_iter()
        .map(move |chunk| chunk * size..len.min((chunk + 1) * size))
}

#[derive(Default)]
pub struct Threads {
    pool: Option<rayon::ThreadPool>,
    /// One for each thread of the pool.
    helpers: Vec<Mutex<Worker>>,
    /// The process in which the pool's threads run.
    process: u32,
}

fn new_pool(threads: usize) -> Option<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().ok()
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.abandon_after_fork();
    }
}

impl Threads {
    /// There is no pool for a single thread, or where the system refuses one.
    pub fn new(count: usize, new_helper: impl Fn() -> Worker) -> Self {
        if count <= 1 {
            return Self::default();
        }
        let Some(pool) = new_pool(count) else { return Self::default() };
        let helpers = (0..count).map(|_| Mutex::new(new_helper())).collect();
        Self { pool: Some(pool), helpers, process: std::process::id() }
    }

    /// A forked child has the pool but not its threads, which may have held its locks. Returns whether
    /// this is such a child.
    #[inline]
    fn abandon_after_fork(&mut self) -> bool {
        let is_forked = self.pool.is_some() && self.process != std::process::id();
        if is_forked {
            std::mem::forget(self.pool.take());
        }
        is_forked
    }

    #[inline]
    pub fn renew_after_fork(&mut self) {
        if self.abandon_after_fork() {
            self.pool = new_pool(self.helpers.len());
            self.process = std::process::id();
        }
    }

    /// The pool, if there is one and the run is not traced.
    #[inline]
    pub fn pool(&self, runtime: &Runtime) -> Option<&rayon::ThreadPool> {
        if runtime.blame.is_some() { None } else { self.pool.as_ref() }
    }

    /// Runs `work` over `0..len` in chunks, and returns when all helpers are done. Of several
    /// failures the first counts, as on one thread.
    pub fn spread(
        &self,
        runtime: &Runtime,
        worker: &mut Worker,
        len: usize,
        may_be_parallel: bool,
        work: impl Fn(&mut Worker, Range<usize>) -> Result<(), Stop> + Sync,
    ) -> Result<(), Stop> {
        let checked = |worker: &mut Worker, chunk| {
            runtime.check_interrupt()?;
            work(worker, chunk)
        };
        let is_parallel =
            may_be_parallel && self.pool(runtime).is_some() && len >= FEWEST_FOR_THREADS;
        if !is_parallel {
            let outcome = (0..len)
                .step_by(LONGEST_CHUNK)
                .try_for_each(|start| checked(worker, start..len.min(start + LONGEST_CHUNK)));
            worker.agent = 0;
            return outcome;
        }
        let share = len / (CHUNKS_FOR_A_THREAD * self.helpers.len());
        let size = share.clamp(SHORTEST_CHUNK, LONGEST_CHUNK).next_multiple_of(WIDEST_VECTOR);
        let failure = chunks(len, size).find_map_first(|chunk| {
            let helper = &self.helpers[rayon::current_thread_index().unwrap_or(0)];
            checked(&mut helper.lock().unwrap_or_else(PoisonError::into_inner), chunk).err()
        });
        match failure {
            Some(stop) => Err(stop),
            None => Ok(()),
        }
    }

    /// The helpers' outboxes, one after another.
    pub fn for_each_outbox(&self, mut visit: impl FnMut(&mut Outbox)) {
        for helper in &self.helpers {
            visit(&mut helper.lock().unwrap_or_else(PoisonError::into_inner).outbox);
        }
    }
}
