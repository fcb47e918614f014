//! A running simulation. The engine's unit is a batch of rows, sized to take some milliseconds, so
//! that an interrupt is seen soon and the clock is read seldom.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::{Compiled, Error, ErrorKind};
use crate::diagnostic::Diagnostic;
use crate::engine::{Blame, Machine, Stop};
use crate::ir::Slot;
use crate::model::{Seen, ShownId};
use crate::schedule::Entry;

const BATCH_TIME: Duration = Duration::from_millis(20);
/// Copying more memory than this is not worth it: a failed run is then replayed from its start.
const LARGEST_CHECKPOINT: usize = 1 << 20;
const BATCHES_PER_CHECKPOINT: u64 = 16;
/// A value that is not finite can wait in a delay or a held block for this many rows, unchecked.
const TRACED_ROWS: f64 = 2.0;

/// Takes the rows of a run.
pub trait Recorder {
    fn row(&mut self, run: &Run) -> Result<(), Error>;

    /// Told now and then how far a long run is.
    fn progress(&mut self, _row: f64) {}
}

pub struct Run {
    pub model: Arc<Compiled>,
    machine: Machine,
    failure: Option<Error>,
    /// Whether the values that are computed on demand are those of this row.
    is_inspected: bool,
    checkpoint: Option<Vec<f64>>,
    batch: Batch,
    /// A failure is looked into further, which may itself take a run.
    explains: bool,
}

struct Batch {
    rows: f64,
    end: f64,
    started: Instant,
    count: u64,
}

impl Run {
    /// A run on its first row.
    pub fn start(model: &Arc<Compiled>) -> Result<Self, Error> {
        Self::start_with(model, true)
    }

    pub(super) fn start_with(model: &Arc<Compiled>, explains: bool) -> Result<Self, Error> {
        let options = &model.options;
        let machine = Machine::new(
            model.program.clone(),
            model.native.clone(),
            options.threads,
            options.interrupt.clone(),
        )?;
        let batch = Batch { rows: 1.0, end: 1.0, started: Instant::now(), count: 0 };
        let mut run = Self {
            model: model.clone(),
            machine,
            failure: None,
            is_inspected: false,
            checkpoint: None,
            batch,
            explains,
        };
        let outcome =
            run.machine.run(model.schedule.init).and_then(|()| run.enter(Entry::Tick, 0.0, None));
        outcome.map_err(|stop| run.fail(stop))?;
        Ok(run)
    }

    pub fn row(&self) -> f64 {
        self.machine.get(self.model.schedule.row, 0)
    }

    pub fn time(&self) -> f64 {
        self.model.clock.time(self.row())
    }

    pub fn has_stopped_early(&self) -> bool {
        self.machine.get(self.model.schedule.stop, 0) != 0.0
    }

    pub fn is_finished(&self) -> bool {
        self.row() >= self.model.outputs.last_row || self.has_stopped_early()
    }

    /// A lazy value needs [`Run::inspect`] first.
    pub fn get(&self, value: ShownId, agent: usize) -> f64 {
        self.machine.get(self.model.schedule.shown[value.0], agent)
    }

    pub(super) fn slot(&self, slot: Slot) -> f64 {
        self.machine.get(slot, 0)
    }

    pub fn is_active(&self, seen: &Seen, agent: usize) -> bool {
        seen.active.is_none_or(|active| self.get(active, agent) != 0.0)
    }

    fn enter(&mut self, entry: Entry, target: f64, blame: Option<&mut Blame>) -> Result<(), Stop> {
        let schedule = &self.model.schedule;
        self.is_inspected = false;
        self.machine.set(schedule.entry, 0, f64::from(entry as u8));
        self.machine.set(schedule.target, 0, target);
        match blame {
            Some(blame) => self.machine.trace(schedule.main, blame),
            None => self.machine.run(schedule.main),
        }
    }

    fn check_alive(&self) -> Result<(), Error> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub fn advance_to(&mut self, target: f64, progress: &mut dyn FnMut(f64)) -> Result<(), Error> {
        self.check_alive()?;
        while self.row() < target && !self.is_finished() {
            if self.model.options.interrupt.load(Ordering::Relaxed) {
                return Err(self.fail(Stop::Interrupted));
            }
            let end = target.min(self.batch.end).min(self.model.outputs.last_row);
            self.enter(Entry::Advance, end, None).map_err(|stop| self.fail(stop))?;
            if self.row() >= self.batch.end {
                self.next_batch();
                progress(self.row());
            }
        }
        Ok(())
    }

    fn next_batch(&mut self) {
        let (now, old) = (Instant::now(), &self.batch);
        let rows =
            if now - old.started < BATCH_TIME { old.rows * 2.0 } else { (old.rows * 0.75).ceil() };
        self.batch = Batch { rows, end: self.row() + rows, started: now, count: old.count + 1 };
        if self.batch.count.is_multiple_of(BATCHES_PER_CHECKPOINT)
            && self.machine.memory().len() <= LARGEST_CHECKPOINT
        {
            self.checkpoint = Some(self.machine.memory().to_vec());
        }
    }

    /// Runs to the end, and hands over each `every`th row and the last.
    pub fn record(&mut self, every: u64, recorder: &mut impl Recorder) -> Result<(), Error> {
        recorder.row(self)?;
        while !self.is_finished() {
            self.advance_to(self.row() + every as f64, &mut |row| recorder.progress(row))?;
            recorder.row(self)?;
        }
        Ok(())
    }

    pub fn inspect(&mut self) -> Result<(), Error> {
        self.check_alive()?;
        if !std::mem::replace(&mut self.is_inspected, true) {
            self.machine.run(self.model.schedule.inspect).map_err(|stop| self.fail(stop))?;
        }
        Ok(())
    }

    /// Writes slots of agents, and settles the row again.
    pub fn write(&mut self, values: impl Iterator<Item = (Slot, usize, f64)>) -> Result<(), Error> {
        self.check_alive()?;
        values.for_each(|(slot, agent, value)| self.machine.set(slot, agent, value));
        let outcome = self.enter(Entry::Settle, self.row(), None);
        // No replay could repeat what the host wrote.
        self.checkpoint = Some(self.machine.memory().to_vec());
        self.explains = false;
        outcome.map_err(|stop| self.fail(stop))
    }

    /// Runs up to the failed row again, tracing its last steps.
    fn replay(&mut self, failed_row: f64) -> Result<(), Stop> {
        let mut blame = Blame::default();
        match self.checkpoint.take() {
            Some(memory) => self.machine.memory_mut().copy_from_slice(&memory),
            None => {
                self.machine.clear();
                self.machine.trace(self.model.schedule.init, &mut blame)?;
                self.enter(Entry::Tick, 0.0, Some(&mut blame))?;
            }
        }
        if self.row() < failed_row - TRACED_ROWS {
            self.enter(Entry::Advance, failed_row - TRACED_ROWS, None)?;
        }
        self.enter(Entry::Settle, failed_row, Some(&mut blame))
    }

    fn fail(&mut self, stop: Stop) -> Error {
        let (row, time) = (self.row(), crate::syntax::number::exact(self.time()));
        let error = match stop {
            Stop::Interrupted => Error::new(
                ErrorKind::Interrupted,
                &Diagnostic::plain(format!("interrupted at t = {time}")),
                self.model.sources(),
            ),
            Stop::Fault { fault, value, agent, .. } => {
                let culprit = match (!value.is_finite()).then(|| self.replay(row)) {
                    Some(Err(Stop::Fault { culprit, .. })) => culprit,
                    _ => None,
                };
                self.machine.set(self.model.schedule.row, 0, row);
                let incident = super::failure::Incident { fault, value, agent, culprit, row };
                Error::new(
                    ErrorKind::Run,
                    &incident.explain(&self.model, self.explains),
                    self.model.sources(),
                )
            }
        };
        self.failure.insert(error).clone()
    }
}
