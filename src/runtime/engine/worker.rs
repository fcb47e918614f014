//! What one thread of a run keeps for itself: its present agent, registers, locals and buffers.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::lanes::{Backoff, LaneBuffers};
use super::mail::{Message, Outbox};
use super::memory::AtomicF64;
use super::query::Search;
use super::runtime::{Runtime, Stop};
use crate::ir::{Exit, JacobianReader, Origin, Outgoing, ProcedureId, Program, Slot, Space};
use crate::numerics::solver::newton::Newton;
use crate::numerics::solver::theta::ThetaStep;

/// How running code reaches the rest of the program. The callee may run under either engine, and
/// the caller need not know which.
pub trait Dispatch {
    fn runtime(&self) -> &Runtime;
    fn call(&self, worker: &mut Worker, procedure: ProcedureId) -> Result<(), Stop>;
    fn kernel(&self, worker: &mut Worker, index: usize) -> Result<(), Stop>;
}

pub struct Worker {
    /// A machine has one main worker. The others are helpers, which run only while it waits.
    pub is_main: bool,
    /// The present agent, and the end of those that this thread was given.
    pub agent: usize,
    pub end: usize,
    pub locals: Vec<AtomicF64>,
    /// The interpreter's registers, and those that native code carries between its segments.
    pub registers: Vec<f64>,
    /// In a traced run, the node that made each register's value, if that is not finite.
    pub culprits: Vec<Option<Origin>>,
    pub outbox: Outbox,
    pub search: Box<Search>,
    pub lanes: LaneBuffers,
    /// For each loop over agents, whether the wide path pays.
    pub backoffs: FxHashMap<ProcedureId, Backoff>,
    /// The state of Newton's method, by kernel.
    pub solvers: FxHashMap<usize, Box<Newton>>,
    pub implicit_step: Option<Box<(ThetaStep, Option<JacobianReader>)>>,
}

impl Worker {
    /// Makes a helper.
    pub fn new(program: &Program, registers: usize) -> Self {
        Self {
            is_main: false,
            agent: 0,
            end: 0,
            locals: (0..program.locals_len).map(|_| AtomicF64::default()).collect(),
            registers: vec![0.0; registers],
            culprits: Vec::new(),
            outbox: Outbox::default(),
            search: Box::default(),
            lanes: LaneBuffers::default(),
            backoffs: FxHashMap::default(),
            solvers: FxHashMap::default(),
            implicit_step: None,
        }
    }

    /// Cell `index` of a slot, for the present agent. The index is clamped.
    #[inline(always)]
    pub fn cell<'a>(&'a self, runtime: &'a Runtime, slot: Slot, index: usize) -> &'a AtomicF64 {
        let place = runtime.program.place(slot);
        let index = index.min(place.len - 1);
        match place.space {
            Space::Model => &runtime.memory.cells()[place.offset + index],
            Space::Agent => {
                &runtime.memory.cells()[place.offset + index * place.agents + self.agent]
            }
            Space::Local => &self.locals[place.offset + index],
        }
    }

    #[inline]
    pub fn get(&self, runtime: &Runtime, slot: Slot) -> f64 {
        self.cell(runtime, slot, 0).get()
    }

    #[inline]
    pub fn set(&self, runtime: &Runtime, slot: Slot, value: f64) {
        self.cell(runtime, slot, 0).set(value);
    }

    /// Posts a note or a letter, or calls the host, with the present agent's values.
    pub fn send(&mut self, runtime: &Runtime, exit: &Exit) {
        let Exit { what, level, ref values } = *exit;
        let agent = self.agent;
        let locals = &self.locals;
        let values = values.iter().map(|&slot| runtime.cells(locals, slot, 0).get(agent));
        match what {
            Outgoing::Note(number) => {
                self.outbox.notes.push(Message { number, level, agent, values: values.collect() });
            }
            Outgoing::Letter(delivery) => self.outbox.letters.post(delivery, level, agent, values),
            Outgoing::Call { function, result } => {
                let arguments: SmallVec<[f64; 4]> = values.collect();
                self.set(runtime, result, runtime.call_host(function, &arguments));
            }
        }
    }
}
