//! Runs a [`Program`]. The interpreter is the definition, and native code matches it to the bit.
//! Both hand kernels to the same Rust code.
//!
//! All threads work on one block of memory through a raw pointer. That is sound because the
//! schedule lets a thread write only its own agents' cells and its own locals, and never while
//! another reads them: a tree that writes the model's slots runs on one thread.

mod blame;
mod fold;
mod interpreter;
mod mail;
mod memory;
#[cfg_attr(not(feature = "native"), path = "native/absent.rs")]
mod native;
mod query;
mod solve;
mod tape;
mod worker;

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, Mutex};

pub use blame::Blame;
pub use mail::{HostError, HostFunction, Message};
use memory::Memory;
pub use native::Native;
use worker::Worker;

use crate::diagnostic::{Diagnostic, Result};
use crate::ir::{FaultId, Origin, ProcedureId, Program, Slot, Space};
use crate::kernels::grid::Grid;
use crate::kernels::walls::Walls;

/// Why a procedure did not reach its end.
#[derive(Clone, Copy, Debug)]
pub enum Stop {
    Fault {
        fault: FaultId,
        value: f64,
        agent: usize,
        /// The node that made a value that is not finite, if the run was traced.
        culprit: Option<Origin>,
    },
    Interrupted,
}

/// What the threads of a run share.
struct Runtime {
    program: Arc<Program>,
    native: Option<Arc<Native>>,
    memory: Memory,
    grids: Vec<UnsafeCell<Grid>>,
    walls: Walls,
    pool: Option<rayon::ThreadPool>,
    /// One for each thread of the pool.
    helpers: Vec<Mutex<Worker>>,
    interrupt: Arc<AtomicBool>,
    functions: Vec<HostFunction>,
    host_error: Mutex<Option<HostError>>,
    /// While this is there, the interpreter runs everything on one thread.
    blame: Option<Mutex<Blame>>,
}

// SAFETY: see the module's comment. A grid is written only by its own kernel, which runs alone.
unsafe impl Sync for Runtime {}

/// 0 means one for each core.
pub fn threads_for(wanted: usize) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    if wanted == 0 { *CORES } else { wanted.min(4 * *CORES) }
}

/// A program with its memory.
pub struct Machine {
    runtime: Runtime,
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
                program.memory_len >> 17
            ))
            .hint("use fewer agents, or shorter delays")
        })?;
        let threads = threads_for(threads);
        let is_crowd = program.group_sizes.iter().any(|&size| size >= worker::FEWEST_FOR_THREADS);
        let pool = (threads > 1 && is_crowd)
            .then(|| rayon::ThreadPoolBuilder::new().num_threads(threads).build().ok())
            .flatten();
        let new_worker = || Worker::new(&program, native.as_deref());
        let worker = new_worker();
        let runtime = Runtime {
            memory,
            grids: (0..program.grids).map(|_| UnsafeCell::default()).collect(),
            walls: Walls::new(&program.walls),
            helpers: pool
                .iter()
                .flat_map(|_| 0..threads)
                .map(|_| Mutex::new(new_worker()))
                .collect(),
            pool,
            interrupt,
            functions,
            host_error: Mutex::default(),
            blame: None,
            native,
            program,
        };
        let mut machine = Self { runtime, worker };
        machine.fill_tables();
        Ok(machine)
    }

    /// What a host's function has failed with.
    pub fn take_host_error(&mut self) -> Option<HostError> {
        self.runtime.host_error.get_mut().ok()?.take()
    }

    fn fill_tables(&mut self) {
        let program = self.runtime.program.clone();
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
        &self.runtime.interrupt
    }

    pub fn run(&mut self, procedure: ProcedureId) -> Result<(), Stop> {
        let Self { runtime, worker } = self;
        match &runtime.pool {
            // From inside the pool, a parallel loop starts without waking a thread to wait for it.
            Some(pool) if runtime.blame.is_none() => {
                pool.install(|| worker.call(runtime, procedure))
            }
            _ => worker.call(runtime, procedure),
        }
    }

    /// Runs a procedure slowly, noting in `blame` which node makes each value that is not finite.
    pub fn trace(&mut self, procedure: ProcedureId, blame: &mut Blame) -> Result<(), Stop> {
        self.runtime.blame = Some(Mutex::new(std::mem::take(blame)));
        let outcome = self.run(procedure);
        *blame =
            self.runtime.blame.take().and_then(|noted| noted.into_inner().ok()).unwrap_or_default();
        outcome
    }

    /// What trees have said since this was last asked, in the order of the run.
    pub fn take_notes(&mut self) -> Vec<Message> {
        let mut notes = self.worker.gather(&self.runtime, |outbox| &mut outbox.notes);
        notes.sort_by(|a, b| a.values[0].total_cmp(&b.values[0]));
        notes
    }

    /// All cells of a slot, unless the program has no use for it.
    pub fn cells(&self, slot: Slot) -> std::ops::Range<usize> {
        let place = self.runtime.program.place(slot);
        place.offset..place.offset + place.len * place.agents
    }

    pub fn memory(&self) -> &[f64] {
        // SAFETY: nothing runs while `self` is borrowed.
        unsafe { self.runtime.memory.slice(0, self.runtime.program.memory_len) }
    }

    pub fn memory_mut(&mut self) -> &mut [f64] {
        // SAFETY: as above, and the borrow is exclusive.
        unsafe { self.runtime.memory.slice_mut(0, self.runtime.program.memory_len) }
    }

    fn offset(&self, slot: Slot, agent: usize) -> usize {
        let place = self.runtime.program.place(slot);
        place.offset + if place.space == Space::Agent { agent } else { 0 }
    }

    pub fn get(&self, slot: Slot, agent: usize) -> f64 {
        self.memory()[self.offset(slot, agent)]
    }

    pub fn set(&mut self, slot: Slot, agent: usize, value: f64) {
        let offset = self.offset(slot, agent);
        self.memory_mut()[offset] = value;
    }
}
