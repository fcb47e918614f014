//! Spreads a loop over agents across a pool of threads, with the same result as on one thread.

use std::ops::Range;
use std::sync::{LazyLock, Mutex, PoisonError};

use rayon::prelude::*;

use super::mail::{Message, Outbox};
use super::runtime::{Runtime, Stop};
use super::worker::Worker;

/// Fewer agents than this are not worth waking a thread for.
pub const FEWEST_FOR_THREADS: usize = 1024;
/// The same for a loop that does next to nothing for each.
pub const FEWEST_CELLS_FOR_THREADS: usize = 1 << 15;
pub const LONGEST_CHUNK: usize = 4096;

/// The number of threads to use. 0 means one for each core.
pub fn threads_for(wanted: usize) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    if wanted == 0 { *CORES } else { wanted.min(4 * *CORES) }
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
}

impl Threads {
    /// There is no pool for a single thread, or where the system refuses one.
    pub fn new(count: usize, new_helper: impl Fn() -> Worker) -> Self {
        let build = || rayon::ThreadPoolBuilder::new().num_threads(count).build().ok();
        let Some(pool) = (count > 1).then(build).flatten() else { return Self::default() };
        Self { pool: Some(pool), helpers: (0..count).map(|_| Mutex::new(new_helper())).collect() }
    }

    /// The pool, if there is one and the run is not traced.
    #[inline]
    pub fn pool(&self, runtime: &Runtime) -> Option<&rayon::ThreadPool> {
        self.pool.as_ref().filter(|_| runtime.blame.is_none())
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
            runtime.check_interrupt().and_then(|()| work(worker, chunk))
        };
        if !(may_be_parallel && self.pool(runtime).is_some() && len >= FEWEST_FOR_THREADS) {
            let outcome = (0..len)
                .step_by(LONGEST_CHUNK)
                .try_for_each(|start| checked(worker, start..len.min(start + LONGEST_CHUNK)));
            worker.agent = 0;
            return outcome;
        }
        let size = (len / (8 * self.helpers.len())).clamp(64, LONGEST_CHUNK).next_multiple_of(8);
        let failure = chunks(len, size).find_map_first(|chunk| {
            let helper = &self.helpers[rayon::current_thread_index().unwrap_or(0)];
            checked(&mut helper.lock().unwrap_or_else(PoisonError::into_inner), chunk).err()
        });
        failure.map_or(Ok(()), Err)
    }

    /// Takes one list from the outboxes of all threads. One agent's turn stays on one thread, so a
    /// stable sort gives an order that does not depend on them.
    pub fn gather(
        &self,
        main: &mut Worker,
        list: fn(&mut Outbox) -> &mut Vec<Message>,
    ) -> Vec<Message> {
        let mut all = std::mem::take(list(&mut main.outbox));
        for helper in &self.helpers {
            all.append(list(&mut helper.lock().unwrap_or_else(PoisonError::into_inner).outbox));
        }
        all.sort_by_key(|message| (message.level, message.agent));
        all
    }
}
