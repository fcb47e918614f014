//! Shares the runs of a sweep among threads, in chunks that grow while runs are quick.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::{Sweep, SweptRun, Workbench};
use crate::runtime::engine::LANES;
use crate::runtime::sim::{Error, Stopwatch};

/// A thread hands its rows over about this often, or after each run that takes longer.
const CHUNK_TIME: Duration = Duration::from_millis(1);

/// The runs that no thread has, as the end of each stretch by its start.
struct Waiting(BTreeMap<u64, u64>);

impl Waiting {
    fn put(&mut self, runs: Range<u64>) {
        if !runs.is_empty() {
            self.0.insert(runs.start, runs.end);
        }
    }

    fn take(&mut self, most: u64) -> Option<Range<u64>> {
        let (start, end) = self.0.pop_first()?;
        let cut = end.min(start + most);
        self.put(cut..end);
        Some(start..cut)
    }
}

impl Sweep {
    /// Hands each run that is not done yet to `take`, in no particular order.
    pub fn run(
        &self,
        runs: Range<u64>,
        is_done: impl Fn(u64) -> bool + Sync,
        take: impl FnMut(Vec<SweptRun>) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let options = &self.models.options;
        let threads = crate::runtime::engine::threads_for(options.threads)
            .min((runs.end - runs.start) as usize);
        // After an error nothing waits any more.
        let waiting = Mutex::new(Some(Waiting([(runs.start, runs.end)].into())));
        let take = Mutex::new(take);
        let waiting = || waiting.lock().unwrap_or_else(PoisonError::into_inner);
        let next_chunk = |most| waiting().as_mut()?.take(most);
        let hand_over = |rows: &mut Vec<SweptRun>| {
            take.lock().unwrap_or_else(PoisonError::into_inner)(std::mem::take(rows))
        };
        // Each thread gets a share of the runs, even if that leaves lanes empty.
        let share = (runs.end - runs.start).div_ceil(threads.max(1) as u64).min(LANES as u64);
        let lanes = if share > 1 && self.goes_wide(runs.start) { share } else { 1 };
        let work = || {
            let mut bench = Workbench::default();
            let mut size = lanes;
            while let Some(mut chunk) = next_chunk(size) {
                let started = Stopwatch::start();
                let first = chunk.start;
                let mut rows = Vec::new();
                let mut handed = Stopwatch::start();
                let mut outcome = Ok(());
                while outcome.is_ok()
                    && !chunk.is_empty()
                    && (chunk.start == first || started.elapsed() < CHUNK_TIME)
                {
                    let runs: Vec<_> =
                        chunk.by_ref().filter(|&run| !is_done(run)).take(lanes as usize).collect();
                    outcome = self.run_some(&runs, &mut bench, |swept| {
                        rows.push(swept);
                        if lanes > 1 && handed.elapsed() >= CHUNK_TIME {
                            handed = Stopwatch::start();
                            hand_over(&mut rows)?;
                        }
                        Ok(())
                    });
                }
                let is_quick = started.elapsed() < CHUNK_TIME;
                size = (chunk.start - first).next_multiple_of(lanes) * if is_quick { 2 } else { 1 };
                waiting().iter_mut().for_each(|waiting| waiting.put(chunk.clone()));
                hand_over(&mut rows)
                    .and(outcome)
                    .and_then(|()| options.check_interrupt())
                    .inspect_err(|_| *waiting() = None)?;
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let helpers: Vec<_> = (1..threads)
                .filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok())
                .collect();
            let own = work();
            let join = |helper: std::thread::ScopedJoinHandle<_>| {
                helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            helpers.into_iter().map(join).fold(own, Result::and)
        })
    }
}
