//! Runs a [`Program`]. The interpreter is the definition, and native code matches it to the bit.
//! Both hand kernels to the same Rust code.
//!
//! Each module uses only those that stand before it here:
//!
//! ```text
//! memory, blame, mail          cells, the culprits of bad values, and messages
//! lanes, lane_values           buffers and memory for lanes that stand side by side
//! runtime                      what all threads share
//! tape, fold, query            neighbour queries
//! worker, threads              what one thread keeps, and loops over several
//! interpreter, native          the two ways to run a procedure
//! bulk, solve                  kernels over whole vectors, and Newton's method
//! dispatcher                   picks among those, for each call and kernel
//! ```
//!
//! Procedures and kernels call each other. They do so through the trait `Dispatch`, which keeps
//! the modules out of a circle.
//!
//! Safe code reaches the model's memory only as relaxed atomics. The schedule lets a thread write
//! only its own agents' cells, and only the main thread starts the kernels that borrow plain slices.
//! Each `unsafe` here and in [`kernels`](super::kernels) gives its reason.

mod blame;
mod bulk;
mod dispatcher;
mod fold;
mod interpreter;
mod lane_values;
mod lanes;
mod mail;
mod memory;
#[cfg_attr(not(feature = "native"), path = "native/absent.rs")]
mod native;
mod query;
mod runtime;
mod solve;
mod tape;
mod threads;
mod worker;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

pub use blame::Blame;
use dispatcher::Dispatcher;
pub use lane_values::LaneValues;
pub use lanes::{Backoff, LANES, RunLanes, lanes_of};
pub use mail::Message;
use memory::Memory;
pub use native::{Native, NativeRuns};
pub use runtime::{HostError, HostFunction, Stop};
use runtime::{Runtime, SharedGrid};
pub use threads::{FEWEST_FOR_THREADS, threads_for};
use worker::{Dispatch, Worker};

use crate::foundation::diagnostic::{Diagnostic, Result, Warning};
use crate::ir::{ProcedureId, Program, Slot, Space};

const CELLS_IN_A_MEBIBYTE: usize = (1 << 20) / size_of::<f64>();

/// A program with its memory.
pub struct Machine {
    dispatcher: Dispatcher,
    worker: Worker,
}

impl Machine {
    /// Without `native`, the interpreter runs it.
    pub fn new(
        program: Arc<Program>,
        native: Option<Arc<Native>>,
        functions: Vec<HostFunction>,
        threads: usize,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self> {
        let memory = Memory::zeroed(program.memory_len).ok_or_else(|| {
            Diagnostic::plain(format!(
                "there is not enough memory for the model's {} MiB of state",
                program.memory_len / CELLS_IN_A_MEBIBYTE
            ))
            .hint("use fewer agents, or shorter delays")
        })?;
        let runtime = Runtime {
            memory,
            grids: (0..program.grids).map(|_| SharedGrid::default()).collect(),
            interrupt,
            functions,
            fmus: Mutex::default(),
            host_error: Mutex::default(),
            blame: None,
            program,
        };
        let (dispatcher, worker) = Dispatcher::new(runtime, native, threads);
        let mut machine = Self { dispatcher, worker };
        machine.fill_tables();
        Ok(machine)
    }

    /// A program that asks FMUs needs them, by their numbers.
    pub fn with_fmus(mut self, fmus: Vec<crate::foundation::fmi::Running>) -> Self {
        self.dispatcher.runtime.fmus = Mutex::new(fmus);
        self
    }

    pub fn swap_fmus(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.dispatcher.runtime.fmus, &mut other.dispatcher.runtime.fmus);
    }

    pub fn tell_fmus(&mut self, occasion: crate::foundation::fmi::Occasion) {
        for fmu in self.dispatcher.runtime.fmus.get_mut().into_iter().flatten() {
            fmu.occasion = occasion;
        }
    }

    /// All that the FMUs can be warned of, in a fixed order.
    pub fn fmu_warnings(&mut self) -> Vec<Option<Warning>> {
        self.dispatcher
            .runtime
            .fmus
            .get_mut()
            .into_iter()
            .flatten()
            .flat_map(|fmu| fmu.warnings())
            .collect()
    }

    /// What a host's function, or an FMU, has failed with.
    pub fn take_host_error(&mut self) -> Option<HostError> {
        self.dispatcher.runtime.host_error.get_mut().ok()?.take()
    }

    fn fill_tables(&mut self) {
        let program = self.dispatcher.runtime.program.clone();
        for (slot, data) in &program.tables {
            self.memory_mut()[program.place(*slot).offset..][..data.len()].copy_from_slice(data);
        }
    }

    /// Puts the memory back as it was before `init`.
    pub fn clear(&mut self) {
        self.memory_mut().fill(0.0);
        self.worker.solvers.clear();
        self.worker.outbox = Default::default();
        self.fill_tables();
    }

    pub fn interrupt(&self) -> &Arc<AtomicBool> {
        &self.dispatcher.runtime.interrupt
    }

    #[inline(always)]
    pub fn run(&mut self, procedure: ProcedureId) -> Result<(), Stop> {
        let Self { dispatcher, worker } = self;
        dispatcher.threads.renew_after_fork();
        match dispatcher.threads.pool(&dispatcher.runtime) {
            // From inside the pool, a parallel loop starts without waking a thread to wait for it.
            Some(pool) => pool.install(|| dispatcher.call(worker, procedure)),
            None => dispatcher.call(worker, procedure),
        }
    }

    /// Runs code for the `active` ones of several runs of this program. Its own memory is left alone.
    pub fn run_lanes(
        &self,
        code: &NativeRuns,
        runs: &mut RunLanes,
        active: u64,
    ) -> Result<(), Stop> {
        code.run(&self.dispatcher.runtime, runs, active, false)?;
        Ok(())
    }

    /// As `run_lanes`, for a loop over rows. It returns after any row on which a run has left the loop.
    /// That run can then be seen to and go on with the others, whereas catching up alone would cost
    /// as much as all lanes do. Returns the operations that were saved against scalar code.
    pub fn run_rows_in_step(
        &self,
        code: &NativeRuns,
        runs: &mut RunLanes,
        active: u64,
    ) -> Result<isize, Stop> {
        code.run(&self.dispatcher.runtime, runs, active, true)
    }

    /// Runs a procedure slowly, noting in `blame` which node makes each value that is not finite.
    pub fn trace(&mut self, procedure: ProcedureId, blame: &mut Blame) -> Result<(), Stop> {
        self.dispatcher.runtime.blame = Some(Mutex::new(std::mem::take(blame)));
        let outcome = self.run(procedure);
        if let Some(noted) = self.dispatcher.runtime.blame.take() {
            *blame = noted.into_inner().unwrap_or_default();
        }
        outcome
    }

    /// What trees have said since this was last asked, in the order of the run.
    pub fn take_notes(&mut self) -> Vec<Message> {
        let mut notes = std::mem::take(&mut self.worker.outbox.notes);
        self.dispatcher.threads.for_each_outbox(|outbox| notes.append(&mut outbox.notes));
        // One agent's turn stays on one thread, so stable sorts give an order that does not depend on them.
        notes.sort_by_key(|note| (note.level, note.agent));
        notes.sort_by(|a, b| a.values[0].total_cmp(&b.values[0]));
        notes
    }

    /// All cells of a slot, unless the program has no use for it.
    pub fn cells(&self, slot: Slot) -> std::ops::Range<usize> {
        self.dispatcher.runtime.program.cells(&[slot])
    }

    #[inline]
    pub fn memory(&self) -> &[f64] {
        // SAFETY: every method that writes memory or runs code takes `&mut self`.
        unsafe {
            self.dispatcher.runtime.memory.slice(0, self.dispatcher.runtime.memory.cells().len())
        }
    }

    /// Copies cells out, from `first` on.
    #[inline(always)]
    pub fn read(&self, first: usize, out: &mut [f64]) {
        if out.len() > crate::numerics::solver::FEW {
            return out.copy_from_slice(&self.memory()[first..first + out.len()]);
        }
        let cells = &self.dispatcher.runtime.memory.cells()[first..first + out.len()];
        for (out, cell) in out.iter_mut().zip(cells) {
            *out = cell.get();
        }
    }

    #[inline]
    pub fn memory_mut(&mut self) -> &mut [f64] {
        self.dispatcher.runtime.memory.as_mut_slice()
    }

    /// In an array, `agent` counts on through the cells of all agents.
    #[inline]
    pub fn offset(&self, slot: Slot, agent: usize) -> usize {
        let place = self.dispatcher.runtime.program.place(slot);
        place.offset + if place.space == Space::Agent || place.len > 1 { agent } else { 0 }
    }

    #[inline]
    pub fn get(&self, slot: Slot, agent: usize) -> f64 {
        self.memory()[self.offset(slot, agent)]
    }

    #[inline]
    pub fn set(&mut self, slot: Slot, agent: usize, value: f64) {
        let offset = self.offset(slot, agent);
        self.memory_mut()[offset] = value;
    }
}
