//! One thread's view of a run, and the kernels that spread work over threads.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{MutexGuard, PoisonError};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::blame::Blame;
use super::mail::Outbox;
use super::query::Search;
use super::{Native, Runtime, Stop};
use crate::ir::{GridBuild, Kernel, Origin, ProcedureId, Program, Slot, Space};
use crate::kernels::grid::{AgentColumn, Member};
use crate::kernels::simd::Simd;
use crate::kernels::vectors::{AllFinite, Updating};
use crate::solver::newton::Newton;
use crate::solver::runge_kutta::{Update, Vectors};
use crate::solver::theta::ThetaStep;

/// Fewer agents than this are not worth waking a thread for.
pub const FEWEST_FOR_THREADS: usize = 1024;
/// The same for a loop that does next to nothing for each.
const FEWEST_CELLS_FOR_THREADS: usize = 1 << 15;
const LONGEST_CHUNK: usize = 4096;

pub struct Worker {
    /// The present agent, and the end of those that this thread was given.
    pub agent: usize,
    pub end: usize,
    pub locals: Vec<f64>,
    /// The interpreter's registers, and those that native code carries between its segments.
    pub registers: Vec<f64>,
    pub culprits: Vec<Option<Origin>>,
    pub outbox: Outbox,
    pub search: Box<Search>,
    pub solvers: FxHashMap<usize, Box<Newton>>,
    pub implicit_step: Option<Box<ThetaStep>>,
}

/// A slot's cell for each agent that a kernel was given. A slot of the model, or a local one, is
/// the same cell for all.
#[derive(Clone, Copy)]
pub struct Cells {
    first: *mut f64,
    last: usize,
}

impl Cells {
    /// Valid for as long as the kernel runs.
    pub fn of(runtime: &Runtime, locals: *mut f64, slot: Slot) -> Self {
        let place = runtime.program.place(slot);
        let start = if place.space == Space::Local { locals } else { runtime.memory.start() };
        Self { first: start.wrapping_add(place.offset), last: place.agents - 1 }
    }

    /// Its value, if that is the same for all agents.
    pub fn shared(self) -> Option<f64> {
        (self.last == 0).then(|| self.get(0))
    }

    /// The same for one element of an array.
    pub fn element(self, index: usize) -> Self {
        Self { first: self.first.wrapping_add(index * (self.last + 1)), ..self }
    }

    #[inline(always)]
    pub fn address(self, agent: usize) -> *mut f64 {
        self.first.wrapping_add(agent.min(self.last))
    }

    #[inline(always)]
    pub fn get(self, agent: usize) -> f64 {
        // SAFETY: the cell is the model's or the agent's, so no other thread writes it now.
        unsafe { *self.address(agent) }
    }

    #[inline(always)]
    pub fn set(self, agent: usize, value: f64) {
        // SAFETY: each agent is given to one thread, and only that writes its cells.
        unsafe { *self.address(agent) = value }
    }
}

impl Runtime {
    /// A slot of the model counts as a column of equal values.
    pub fn column(&self, slot: Slot) -> AgentColumn<'_> {
        let place = self.program.place(slot);
        assert_ne!(place.space, Space::Local);
        // SAFETY: a kernel writes none of the columns that it reads.
        AgentColumn(unsafe { self.memory.slice(place.offset, place.agents) })
    }

    pub fn blame(&self) -> Option<MutexGuard<'_, Blame>> {
        self.blame.as_ref().map(|blame| blame.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn check_interrupt(&self) -> Result<(), Stop> {
        if self.interrupt.load(Ordering::Relaxed) { Err(Stop::Interrupted) } else { Ok(()) }
    }

    fn has_threads(&self) -> bool {
        self.pool.is_some() && self.blame.is_none()
    }

    fn update(&self, update: Update) {
        let vectors = self.program.vectors;
        let work = |cells: Range<usize>| {
            // SAFETY: the vectors are apart, and so are the threads' ranges.
            let part =
                |start: usize| unsafe { self.memory.slice_mut(start + cells.start, cells.len()) };
            let scratch = update
                .scratch()
                .map(|number| number.map_or(&mut [][..], |number| part(vectors.scratch(number))));
            Simd::chosen().run(Updating(
                update,
                Vectors { state: part(vectors.state), rate: part(vectors.rate), scratch },
            ));
        };
        if let Some(mut blame) = self.blame() {
            for at in 0..vectors.len {
                let culprit = blame.of(self.memory.cell(vectors.rate + at));
                blame.note_first(self.memory.cell(vectors.state + at), culprit);
            }
        }
        if self.has_threads() && vectors.len >= FEWEST_CELLS_FOR_THREADS {
            chunks(vectors.len, 2 * LONGEST_CHUNK).for_each(work);
        } else {
            work(0..vectors.len);
        }
    }

    fn check_states(&self) -> Result<(), Stop> {
        // SAFETY: nothing else runs now.
        let states =
            unsafe { self.memory.slice(self.program.vectors.state, self.program.vectors.len) };
        if Simd::chosen().run(AllFinite(states)) {
            return Ok(());
        }
        for &(slot, fault) in &self.program.states {
            let cells = &self.column(slot).0[..self.program.place(slot).agents];
            if let Some(agent) = cells.iter().position(|value| !value.is_finite()) {
                let culprit = self.blame().and_then(|blame| blame.of(&cells[agent]));
                return Err(Stop::Fault { fault, value: cells[agent], agent, culprit });
            }
        }
        Ok(())
    }

    fn build_grid(&self, build: &GridBuild) {
        let members = build.members.iter().map(|member| Member {
            group: member.group.0,
            count: self.program.size(Some(member.group)),
            active: self.column(member.active),
            position: member.position.iter().map(|&axis| self.column(axis)).collect(),
        });
        let members: Vec<_> = members.collect();
        let is_parallel = self.has_threads()
            && members.iter().any(|member| member.count >= FEWEST_CELLS_FOR_THREADS);
        // SAFETY: grids are built between the loops over agents, when nothing searches them.
        unsafe { &mut *self.grids[build.grid].get() }.build(
            &members,
            self.column(build.radii),
            is_parallel,
        );
    }
}

fn chunks(len: usize, size: usize) -> impl IndexedParallelIterator<Item = Range<usize>> {
    (0..len.div_ceil(size))
        .into_par_iter()
        .map(move |chunk| chunk * size..len.min((chunk + 1) * size))
}

impl Worker {
    pub fn new(program: &Program, native: Option<&Native>) -> Self {
        Self {
            agent: 0,
            end: 0,
            locals: vec![0.0; program.locals_len],
            registers: vec![0.0; native.map_or(0, Native::carried_registers)],
            culprits: Vec::new(),
            outbox: Outbox::default(),
            search: Box::default(),
            solvers: FxHashMap::default(),
            implicit_step: None,
        }
    }

    /// Cell `index` of a slot, for the present agent. The index is clamped.
    #[inline]
    pub fn cell(&mut self, runtime: &Runtime, slot: Slot, index: usize) -> *mut f64 {
        let place = runtime.program.place(slot);
        let index = index.min(place.len - 1);
        match place.space {
            Space::Model => runtime.memory.cell(place.offset + index),
            Space::Agent => runtime.memory.cell(place.offset + index * place.agents + self.agent),
            Space::Local => {
                assert!(place.offset + index < self.locals.len());
                self.locals.as_mut_ptr().wrapping_add(place.offset + index)
            }
        }
    }

    #[inline]
    pub fn get(&mut self, runtime: &Runtime, slot: Slot) -> f64 {
        // SAFETY: the cell is in bounds, and no other thread writes it now.
        unsafe { *self.cell(runtime, slot, 0) }
    }

    #[inline]
    pub fn set(&mut self, runtime: &Runtime, slot: Slot, value: f64) {
        // SAFETY: the cell is in bounds, and is this thread's to write.
        unsafe { *self.cell(runtime, slot, 0) = value }
    }

    pub fn call(&mut self, runtime: &Runtime, procedure: ProcedureId) -> Result<(), Stop> {
        match &runtime.native {
            _ if runtime.blame.is_some() => self.interpret::<true>(runtime, procedure),
            Some(native) if native.has(procedure) => native.run(runtime, self, procedure),
            _ => self.interpret::<false>(runtime, procedure),
        }
    }

    pub fn kernel(&mut self, runtime: &Runtime, index: usize) -> Result<(), Stop> {
        match &runtime.program.kernels[index] {
            &Kernel::Each { group, body, in_order } => {
                let len = runtime.program.size(Some(group));
                let work =
                    len.saturating_mul(runtime.program.procedures[body.0 as usize].code.len());
                self.spread(
                    runtime,
                    len,
                    !in_order && work >= 4 * FEWEST_CELLS_FOR_THREADS,
                    |worker, agents| {
                        (worker.agent, worker.end) = (agents.start, agents.end);
                        worker.call(runtime, body)
                    },
                )
            }
            Kernel::Update(update) => {
                runtime.update(*update);
                Ok(())
            }
            Kernel::Exit(exit) => {
                self.hand_out(runtime, exit);
                Ok(())
            }
            Kernel::Deliver(deliveries) => self.deliver(runtime, deliveries),
            Kernel::CheckStates => runtime.check_states(),
            Kernel::Grid(build) => {
                runtime.build_grid(build);
                Ok(())
            }
            Kernel::Query(query) => self.query(runtime, index, query),
            Kernel::Solve(solve) => self.solve(runtime, index, solve),
            Kernel::ImplicitStep(step) => self.implicit_step(runtime, step),
        }
    }

    /// Runs `work` over `0..len` in chunks. Of several failures the first counts, as on one thread.
    pub fn spread(
        &mut self,
        runtime: &Runtime,
        len: usize,
        may_be_parallel: bool,
        work: impl Fn(&mut Worker, Range<usize>) -> Result<(), Stop> + Sync,
    ) -> Result<(), Stop> {
        let checked = |worker: &mut Worker, chunk| {
            runtime.check_interrupt().and_then(|()| work(worker, chunk))
        };
        if !(may_be_parallel && runtime.has_threads() && len >= FEWEST_FOR_THREADS) {
            let outcome = (0..len)
                .step_by(LONGEST_CHUNK)
                .try_for_each(|start| checked(self, start..len.min(start + LONGEST_CHUNK)));
            self.agent = 0;
            return outcome;
        }
        let size = (len / (8 * runtime.helpers.len())).clamp(64, LONGEST_CHUNK).next_multiple_of(8);
        let failure = chunks(len, size).find_map_first(|chunk| {
            let helper = &runtime.helpers[rayon::current_thread_index().unwrap_or(0)];
            checked(&mut helper.lock().unwrap_or_else(PoisonError::into_inner), chunk).err()
        });
        failure.map_or(Ok(()), Err)
    }
}
