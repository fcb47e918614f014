//! Shares the runs of a sweep among threads, in chunks that grow while runs are quick.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{CaseRow, FinishedRuns, Sweep, Workbench};
use crate::runtime::engine::{LANES, threads_for};
use crate::runtime::sim::{Error, Stopwatch};

/// A thread hands its rows over about this often, or after each run that takes longer.
const CHUNK_TIME: Duration = Duration::from_millis(1);

/// The runs that no thread has.
#[derive(Default)]
struct Waiting {
    /// The end of each stretch, by its start.
    stretches: BTreeMap<u64, u64>,
    /// After an error, no run is handed out any more.
    is_closed: bool,
}

impl Waiting {
    fn put(&mut self, runs: Range<u64>) {
        if !runs.is_empty() {
            self.stretches.insert(runs.start, runs.end);
        }
    }

    fn take(&mut self, most: u64) -> Option<Range<u64>> {
        if self.is_closed {
            return None;
        }
        let (start, end) = self.stretches.pop_first()?;
        let cut = end.min(start + most);
        self.put(cut..end);
        Some(start..cut)
    }
}

type Receiver<'a> = dyn FnMut(&FinishedRuns) -> Result<(), Error> + Send + 'a;

/// What the threads of one sweep share.
struct Crew<'a> {
    sweep: &'a Sweep,
    waiting: Mutex<Waiting>,
    is_done: &'a (dyn Fn(u64) -> bool + Sync),
    receiver: Mutex<&'a mut Receiver<'a>>,
    /// The number of runs that a thread makes at a time.
    lanes: u64,
}

impl Crew<'_> {
    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn hand_over(&self, rows: &mut FinishedRuns) -> Result<(), Error> {
        let mut receiver = self.receiver.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = receiver(rows);
        rows.clear();
        outcome
    }

    /// All that one thread does.
    fn work(&self) -> Result<(), Error> {
        let mut bench = Workbench::default();
        let mut cases = Vec::new();
        let mut rows = FinishedRuns::default();
        let mut size = self.lanes;
        loop {
            let Some(mut chunk) = self.waiting().take(size) else { return Ok(()) };
            let started = Stopwatch::start();
            let first = chunk.start;
            let outcome = self.run_chunk(&mut chunk, (&mut bench, &mut cases), &mut rows);
            size = (chunk.start - first).next_multiple_of(self.lanes);
            if started.elapsed() < CHUNK_TIME {
                size *= 2;
            }
            self.waiting().put(chunk);
            // The rows that were finished before an error are kept too.
            let handed = self.hand_over(&mut rows);
            if let Err(error) = handed.and(outcome).and(self.sweep.models.options.check_interrupt())
            {
                self.waiting().is_closed = true;
                return Err(error);
            }
        }
    }

    /// Takes runs from the start of `chunk` until it is empty or the time is up.
    fn run_chunk(
        &self,
        chunk: &mut Range<u64>,
        (bench, cases): (&mut Workbench, &mut Vec<CaseRow>),
        rows: &mut FinishedRuns,
    ) -> Result<(), Error> {
        let started = Stopwatch::start();
        let mut handed = Stopwatch::start();
        let mut runs = Vec::new();
        loop {
            let undone = chunk.by_ref().filter(|&run| !(self.is_done)(run));
            runs.clear();
            runs.extend(undone.take(self.lanes as usize));
            self.sweep.run_some(&runs, (bench, cases), rows, |rows| {
                if self.lanes > 1 && handed.elapsed() >= CHUNK_TIME {
                    handed = Stopwatch::start();
                    self.hand_over(rows)?;
                }
                Ok(())
            })?;
            if chunk.start >= chunk.end || started.elapsed() >= CHUNK_TIME {
                return Ok(());
            }
        }
    }
}

impl Sweep {
    /// Hands each run that is not done yet to `take`, in no particular order.
    pub fn run(
        &self,
        runs: Range<u64>,
        is_done: impl Fn(u64) -> bool + Sync,
        mut take: impl FnMut(&FinishedRuns) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let count = runs.end - runs.start;
        let threads = (threads_for(self.models.options.threads) as u64).min(count).max(1);
        // Each thread gets a share of the runs, even if that leaves lanes empty.
        let share = count.div_ceil(threads).min(LANES as u64);
        let crew = Crew {
            sweep: self,
            waiting: Mutex::default(),
            is_done: &is_done,
            receiver: Mutex::new(&mut take),
            lanes: if share > 1 && self.goes_wide(runs.start) { share } else { 1 },
        };
        crew.waiting().put(runs);
        std::thread::scope(|scope| {
            let mut others = Vec::new();
            for _ in 1..threads {
                // The work of a thread that cannot start is left to the rest.
                if let Ok(thread) = std::thread::Builder::new().spawn_scoped(scope, || crew.work())
                {
                    others.push(thread);
                }
            }
            let mut outcome = crew.work();
            for thread in others {
                let theirs = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                outcome = outcome.and(theirs);
            }
            outcome
        })
    }
}
