//! A running simulation. The engine's unit is a batch of rows, sized to take some milliseconds, so
//! that an interrupt is seen soon and the clock is read seldom.

mod audit;
mod batch;
mod calls;
mod controlled;
mod differences;
mod failing;
#[cfg(test)]
mod jacobian_tests;
mod lane_runs;
mod moving;
mod notes;
mod probe;
mod queues;
mod reading;
mod saving;
mod side_by_side;
mod steering;
mod supervised;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indexmap::IndexMap;

use super::{Compiled, Error, ErrorKind, SpokenLine, Stopwatch, polling};
use crate::compiler::step::Resume;
use crate::compiler::system::EntryPoint;
use crate::foundation::diagnostic::Warning;
use crate::ir::{ProcedureId, Slot};
use crate::numerics::solver::adaptive::{Counts, Failure};
use crate::numerics::solver::supervisor::Supervisor;
use crate::runtime::engine::{Blame, Machine, Stop};
use audit::Audit;
pub use batch::Batch;
pub use calls::{Answer, Call, Handler};
use controlled::{Driver, SolverState};
pub use moving::{SavedRun, StoredRun};
pub use saving::StoredSolver;
pub use side_by_side::{Ended, SideBySide};
use supervised::{Examiner, Verdict};

/// A batch doubles while it takes less than this, and otherwise shrinks by this factor.
const BATCH_TIME: Duration = Duration::from_millis(20);
const BATCH_SHRINKAGE: f64 = 0.75;
/// Copying more memory than this is not worth it: a failed run is then replayed from its start.
const LARGEST_CHECKPOINT: usize = 1 << 20;
const BATCHES_PER_CHECKPOINT: u64 = 16;

/// Why a run did not reach its row.
#[derive(Clone, Copy)]
enum Halt {
    Engine(Stop),
    Solver {
        failure: Failure,
        time: f64,
    },
    /// The run's `failure` says why.
    Refused,
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Engine(stop)
    }
}

/// A slot, an agent, and the value that the host gives that agent's cell.
type Write = (Slot, usize, f64);

/// Takes the rows of a run.
pub trait Recorder {
    fn row(&mut self, run: &Run) -> Result<(), Error>;

    /// Told now and then how far a long run is.
    fn progress(&mut self, _row: f64) {}

    /// Whether it takes the lines that trees say as they come.
    fn listens(&self) -> bool {
        false
    }

    fn line(&mut self, _line: SpokenLine) {}
}

/// One run of a compiled model, standing on a row.
pub struct Run {
    /// The program that runs now, and the one that the run started with. They differ once error
    /// control has taken over.
    pub model: Arc<Compiled>,
    pub origin: Arc<Compiled>,
    /// The large parts are boxed, since a sweep moves a run several times for each case.
    machine: Box<Machine>,
    cells: LoopCells,
    /// Only under error control. The solver starts with the first step.
    driver: Option<Box<Driver>>,
    solver: Option<Box<SolverState>>,
    /// Only with no method named. The supervisor starts with the first step.
    supervisor: Option<Supervisor>,
    examiner: Box<Examiner>,
    handed_over_on: Option<f64>,
    /// Only with a fixed method that is named, in a run whose warnings someone reads.
    audit: Option<Box<Audit>>,
    failure: Option<Error>,
    /// Whether the values that are computed on demand are those of this row.
    is_inspected: bool,
    /// Whether the host has written into this row, and whether the coming step has yet to follow that.
    is_written: bool,
    must_follow: bool,
    checkpoint: Option<Box<SavedRun>>,
    /// What the host has written since the checkpoint, or the start, each after its row.
    journal: Vec<(f64, Write)>,
    batch: RowBatch,
    /// Whether to test a failure for an unstable step, which takes another run.
    explains: bool,
    /// What trees have said, until it is taken.
    pub lines: VecDeque<SpokenLine>,
    /// The warnings that were given, each of which is given once, by their notes' numbers.
    warned: IndexMap<usize, Warning>,
    /// The values of the open params.
    given: Vec<f64>,
    /// What stands in place of some first values.
    first_writes: Vec<(usize, f64)>,
}

/// For a run whose rows nobody wants.
impl Recorder for () {
    fn row(&mut self, _: &Run) -> Result<(), Error> {
        Ok(())
    }
}

/// Where the loop over rows is told what to do, and tells what it has done. A run that is recorded or
/// stepped uses these many times on each row.
#[derive(Clone, Copy)]
struct LoopCells {
    row: usize,
    stop: usize,
    paused: usize,
    resume: usize,
    target: usize,
    doubt: Option<usize>,
}

impl LoopCells {
    fn of(model: &Compiled) -> Self {
        let cell = |slot| model.program.place(slot).offset;
        Self {
            row: cell(model.system.row),
            stop: cell(model.system.stop),
            paused: cell(model.system.paused),
            resume: cell(model.rows.resume),
            target: cell(model.rows.target),
            doubt: model.rows.screen.as_ref().map(|screen| cell(screen.doubt)),
        }
    }
}

/// The rows that the engine runs between two looks at the clock and the interrupt flag.
struct RowBatch {
    rows: f64,
    end: f64,
    started: Stopwatch,
    count: u64,
}

impl Run {
    /// A run on its first row.
    pub fn start(model: &Arc<Compiled>) -> Result<Self, Error> {
        Self::start_with(model, true)
    }

    /// A run whose memory is still blank.
    fn blank(
        model: &Arc<Compiled>,
        explains: bool,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self, Error> {
        let options = &model.options;
        let function = |site| calls::function_for(model, site);
        let functions =
            model.outputs.host.functions.iter().map(function).collect::<Result<_, _>>()?;
        let fmus = model
            .outputs
            .imports
            .iter()
            .flatten()
            .map(crate::foundation::fmi::Running::new)
            .collect::<Result<_, _>>();
        let fmus = fmus.map_err(|error| Error::new(ErrorKind::Input, &error, model.sources()))?;
        let mut run = Self {
            model: model.clone(),
            origin: model.clone(),
            machine: Machine::new(
                model.program.clone(),
                model.native.clone(),
                functions,
                options.threads,
                interrupt,
            )?
            .with_fmus(fmus)
            .into(),
            cells: LoopCells::of(model),
            driver: model
                .rows
                .controlled
                .as_ref()
                .map(|controlled| Driver::new(model, controlled).into()),
            solver: None,
            supervisor: None,
            examiner: Box::default(),
            handed_over_on: None,
            audit: if explains { Audit::new(model) } else { None },
            failure: None,
            is_inspected: false,
            is_written: false,
            must_follow: false,
            checkpoint: None,
            journal: Vec::new(),
            batch: RowBatch { rows: 1.0, end: 1.0, started: Stopwatch::start(), count: 0 },
            explains: explains
                && model.outputs.is_self_contained()
                && model.outputs.ports.inputs.is_empty(),
            lines: VecDeque::new(),
            warned: IndexMap::new(),
            given: model.given.clone(),
            first_writes: Vec::new(),
        };
        if !run.given.is_empty() {
            run.give_params();
        }
        Ok(run)
    }

    pub(super) fn start_with(model: &Arc<Compiled>, explains: bool) -> Result<Self, Error> {
        Self::blank(model, explains, model.options.interrupt.clone())?.first_row()
    }

    /// Whether a model's first values pass their checks. It calls none of the host's functions.
    pub fn can_start(model: &Arc<Compiled>) -> bool {
        Self::blank(model, false, Arc::default()).is_ok_and(|mut run| run.has_sound_start())
    }

    fn has_sound_start(&mut self) -> bool {
        let start = self.origin.system.procedure(EntryPoint::Start);
        self.clear().is_ok() && self.execute(start, None).is_ok()
    }

    /// A run that this flag interrupts, in place of the model's.
    pub fn start_with_flag(
        model: &Arc<Compiled>,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self, Error> {
        Self::blank(model, true, interrupt)?.first_row()
    }

    /// A run with these values of the open params. It takes over an old one's memory, if that fits.
    pub fn start_again(
        old: Option<Self>,
        model: &Arc<Compiled>,
        given: Vec<f64>,
    ) -> Result<Self, Error> {
        let mut run = Self::reuse(old, model, given)?;
        run.clear()?;
        run.first_row()
    }

    /// A run that knows nothing of the old one, but whose memory is still as that one left it.
    fn reuse(old: Option<Self>, model: &Arc<Compiled>, given: Vec<f64>) -> Result<Self, Error> {
        let old = match old {
            Some(old) if Arc::ptr_eq(&old.model, model) && Arc::ptr_eq(&old.origin, model) => old,
            _ => Self::blank(model, false, model.options.interrupt.clone())?,
        };
        let batch =
            RowBatch { end: old.batch.rows, started: Stopwatch::start(), count: 0, ..old.batch };
        let mut run =
            Self { given, batch, failure: None, checkpoint: None, lines: VecDeque::new(), ..old };
        run.warned.clear();
        run.audit = None;
        run.first_writes.clear();
        run.journal.clear();
        run.is_inspected = false;
        run.must_follow = false;
        Ok(run)
    }

    fn clear(&mut self) -> Result<(), Error> {
        if Arc::ptr_eq(&self.model, &self.origin) {
            self.machine.clear();
        } else {
            self.change_program(&self.origin.clone())?;
        }
        self.solver = None;
        self.supervisor = None;
        self.handed_over_on = None;
        self.give_params();
        Ok(())
    }

    fn give_params(&mut self) {
        let memory = self.machine.memory_mut();
        for (cell, place) in self.model.given_cells() {
            // A model that is compiled again only to be looked at is not given its inputs.
            memory[cell] = self.given.get(place).copied().unwrap_or(0.0);
        }
    }

    fn first_row(mut self) -> Result<Self, Error> {
        let outcome = self.begin(None);
        self.take_notes();
        outcome.map_err(|stop| self.fail(stop))?;
        Ok(self)
    }

    pub fn interrupt(&self) -> Arc<AtomicBool> {
        self.machine.interrupt().clone()
    }

    #[inline]
    pub fn row(&self) -> f64 {
        self.machine.memory()[self.cells.row]
    }

    #[inline]
    pub fn time(&self) -> f64 {
        self.model.clock.time(self.row())
    }

    #[inline]
    pub fn has_stopped_early(&self) -> bool {
        self.machine.memory()[self.cells.stop] != 0.0
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        self.row() >= self.model.outputs.settings.last_row || self.has_stopped_early()
    }

    /// Whether a recorder of each `every`th row gets this one. It always gets the first and the last.
    pub fn is_due(&self, every: u64) -> bool {
        (self.row() as u64).is_multiple_of(every)
            || self.row() == self.model.start_row()
            || self.is_finished()
    }

    pub fn slot(&self, slot: Slot) -> f64 {
        self.machine.get(slot, 0)
    }

    /// Runs the loop over rows from `entry` up to the row `target`.
    fn enter(
        &mut self,
        mut entry: Resume,
        target: f64,
        mut blame: Option<&mut Blame>,
    ) -> Result<(), Halt> {
        self.is_inspected = false;
        self.is_written = false;
        // A fixed step is part of the loop. Under error control, the loop is called for each row.
        loop {
            let mut until = target;
            if let Some(driver) = &mut self.driver {
                if entry == Resume::Advance {
                    driver.advance(&mut self.solver, &self.model, &mut self.machine)?;
                }
                until = 0.0;
            }
            let memory = self.machine.memory_mut();
            memory[self.cells.resume] = f64::from(entry as i8);
            memory[self.cells.target] = until;
            self.execute(Some(self.model.rows.main), blame.as_deref_mut())?;
            if self.has_doubt() {
                entry = match self.examine()? {
                    Verdict::Stands => Resume::Commit,
                    Verdict::Refused => {
                        self.hand_to_error_control()?;
                        Resume::Advance
                    }
                };
                continue;
            }
            if self.row() >= target || self.has_stopped_early() || self.is_paused() {
                return Ok(());
            }
            entry = Resume::Advance;
        }
    }

    #[inline]
    fn execute(
        &mut self,
        procedure: Option<ProcedureId>,
        blame: Option<&mut Blame>,
    ) -> Result<(), Halt> {
        match (procedure, blame) {
            (None, _) => Ok(()),
            (Some(procedure), Some(blame)) => Ok(self.machine.trace(procedure, blame)?),
            (Some(procedure), None) => Ok(self.machine.run(procedure)?),
        }
    }

    /// What error control has done so far, if the method has it.
    pub fn counts(&self) -> Option<Counts> {
        let counts = self.solver.as_ref().map(|solver| solver.integrator.counts());
        self.model.method().controls_error().then(|| counts.unwrap_or_default())
    }

    /// Whether the states slide along a switch, or rest on one.
    pub fn is_constrained(&self) -> bool {
        self.solver.as_ref().is_some_and(|solver| solver.integrator.is_constrained())
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.machine.memory()[self.cells.paused] != 0.0
    }

    #[inline]
    fn check_alive(&self) -> Result<(), Error> {
        match &self.failure {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Steps to the row `target`, or until the run is finished or meets a breakpoint.
    pub fn advance_to(&mut self, target: f64, listener: &mut impl Recorder) -> Result<(), Error> {
        self.check_alive()?;
        if self.must_follow {
            self.follow().map_err(|halt| self.fail(halt))?;
        }
        self.machine.memory_mut()[self.cells.paused] = 0.0;
        while self.row() < target && !self.is_finished() && !self.is_paused() {
            // Between two batches the run is whole, and may go on later.
            if self.machine.interrupt().load(Ordering::Relaxed) {
                return Err(self.interruption());
            }
            if self.audit.as_ref().is_some_and(|audit| audit.due <= self.row()) {
                self.audit_step();
            }
            let mut end = target.min(self.batch.end).min(self.model.outputs.settings.last_row);
            if let Some(audit) = &self.audit {
                end = end.min(audit.due);
            }
            let outcome = self.enter(Resume::Advance, end, None);
            self.take_notes();
            self.pass_lines(listener);
            outcome.map_err(|stop| self.fail(stop))?;
            if self.row() >= self.batch.end {
                self.next_batch();
                listener.progress(self.row());
            }
        }
        Ok(())
    }

    /// Steps towards the row `target`, but stops at an earlier one if switches flip without end.
    pub fn advance_unless_chattering(&mut self, target: f64) -> Result<(), Error> {
        const MOST_EVENTS: u64 = 20_000;
        const ROWS_BETWEEN_LOOKS: f64 = 10.0;
        loop {
            let end = target.min(self.row() + ROWS_BETWEEN_LOOKS);
            self.advance_to(end, &mut ())?;
            let chatters = self.counts().is_some_and(|counts| counts.events > MOST_EVENTS);
            if chatters || end == target || self.row() < end {
                return Ok(());
            }
        }
    }

    fn next_batch(&mut self) {
        polling::poll(self.machine.interrupt());
        let old = &self.batch;
        let rows = if old.started.elapsed() < BATCH_TIME {
            old.rows * 2.0
        } else {
            (old.rows * BATCH_SHRINKAGE).ceil()
        };
        self.batch = RowBatch {
            rows,
            end: self.row() + rows,
            started: Stopwatch::start(),
            count: old.count + 1,
        };
        if self.batch.count.is_multiple_of(BATCHES_PER_CHECKPOINT)
            && self.machine.memory().len() <= LARGEST_CHECKPOINT
        {
            self.keep_checkpoint();
        }
    }

    fn keep_checkpoint(&mut self) {
        self.checkpoint = Some(Box::new(self.saved()));
        self.journal.clear();
    }

    /// Runs to the end, and hands over each `every`th row and the last.
    pub fn record(&mut self, every: u64, recorder: &mut impl Recorder) -> Result<(), Error> {
        self.pass_lines(recorder);
        recorder.row(self)?;
        let mut next = (self.row() as u64 / every * every) as f64;
        while !self.is_finished() {
            next += every as f64;
            // A breakpoint ends an advance early.
            while self.row() < next && !self.is_finished() {
                self.advance_to(next, recorder)?;
            }
            recorder.row(self)?;
        }
        Ok(())
    }

    /// Computes the values that are needed only on demand, such as results, for the present row.
    pub fn inspect(&mut self) -> Result<(), Error> {
        self.check_alive()?;
        if !std::mem::replace(&mut self.is_inspected, true) {
            self.call(EntryPoint::Outputs)?;
            self.take_final_notes();
            if self.is_finished() {
                self.conclude_audit();
            }
        }
        Ok(())
    }

    /// Calls an entry point that leaves the run as it is.
    pub fn call(&mut self, entry: EntryPoint) -> Result<(), Error> {
        self.execute(self.model.system.procedure(entry), None).map_err(|stop| self.fail(stop))
    }

    /// Writes slots of agents, and settles the row again, so that held blocks take their samples anew.
    pub fn write(&mut self, writes: impl IntoIterator<Item = Write>) -> Result<(), Error> {
        self.check_alive()?;
        for (slot, agent, value) in writes {
            self.machine.set(slot, agent, value);
        }
        self.screen_next_step();
        let outcome = self.enter(Resume::Settle, self.row(), None);
        // No replay from the start could come to this state.
        self.keep_checkpoint();
        self.explains = false;
        if let Some(audit) = &mut self.audit {
            audit.is_steered = true;
        }
        outcome.map_err(|stop| self.fail(stop))
    }
}
