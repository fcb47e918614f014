//! The wide path: runs one procedure for many *lanes* at once, with the bits of the scalar run.
//!
//! A lane is an agent, an element of a long vector, a turn of a rolled loop, or a run of a sweep. No
//! operation is fused or reassociated, so each lane rounds as scalar code does.
//!
//! ```text
//! blocks -> rounds -> plan -> builder -> x86 or narrow      batch
//! basic     calls in  steps   vector     machine code       takes the lanes through the steps
//! blocks    groups            loops
//! ```
//!
//! Each step has a mask of the lanes that wait there, so trees run wide too. Cranelift compiles the
//! loops for SSE2 and NEON. Its vectors are only 128 bits wide, so `x86` encodes AVX2 and AVX-512
//! itself. A batch counts what its masks cost, and the caller goes back to scalar code where lanes
//! part ways too often.

mod addresses;
mod batch;
mod blocks;
mod builder;
mod loops;
mod narrow;
mod plan;
mod rounds;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::Range;

use crate::ir::ProcedureId;
use crate::runtime::engine::lanes::{LANES, LaneBuffers, RunLanes};
use crate::runtime::engine::memory::Memory;
use crate::runtime::engine::runtime::{Runtime, Stop};
use crate::runtime::engine::worker::Worker;
pub use addresses::Across;
use batch::Batch;
pub use builder::{LoopBuilder, is_vector_arithmetic};
pub use loops::{LoopCompiler, Loops};
pub use narrow::signature;
pub use plan::WidePlan;
use plan::{Loop, WideStep, WideWork};
pub use vector::{Address, VectorOp};

/// A planned procedure, with its loops compiled.
#[derive(Clone, Copy)]
pub struct Wide<'a> {
    pub procedure: ProcedureId,
    pub plan: &'a WidePlan,
    pub loops: &'a Loops,
}

impl<'a> Wide<'a> {
    /// The part of some agents that fills whole vectors, and reads no neighbour beyond the ends.
    pub fn middle(&self, agents: Range<usize>) -> Range<usize> {
        let width = self.loops.width;
        let start = agents.start.max(self.plan.safe.start).next_multiple_of(width).min(agents.end);
        let len = agents.end.min(self.plan.safe.end).saturating_sub(start);
        start..start + len - len % width
    }

    /// The procedure's one loop, if it is no more than that.
    #[inline]
    fn straight_loop(&self) -> Option<&'a Loop> {
        match &self.plan.procedures[&self.procedure][..] {
            [WideStep { work: WideWork::Loop(code), otherwise: 1, .. }] if code.is_straight => {
                Some(code)
            }
            _ => None,
        }
    }

    fn batch(
        self,
        runtime: &'a Runtime,
        memory: &'a Memory,
        buffers: &'a mut LaneBuffers,
    ) -> Batch<'a> {
        let (scratch, waiting) = buffers.of_len(self.plan.scratch_len);
        let Self { plan, loops, .. } = self;
        Batch {
            plan,
            loops,
            runtime,
            memory,
            scratch,
            waiting,
            letters: None,
            keeps_in_step: false,
            first: 0,
            count: 0,
            live: 0,
            fault: None,
            saving: 0,
        }
    }

    /// Returns whether that was cheaper than scalar code.
    ///
    /// # Safety
    ///
    /// The plan must be across agents, and for the runtime's program. `agents` must be a
    /// [`Wide::middle`] of the procedure's group. Nothing else may use their cells during the call, or
    /// write a cell that they read.
    pub unsafe fn run_agents(
        self,
        runtime: &'a Runtime,
        worker: &'a mut Worker,
        agents: Range<usize>,
    ) -> Result<bool, Stop> {
        let most = if self.straight_loop().is_some() { agents.len().max(1) } else { LANES };
        let mut batch = self.batch(runtime, &runtime.memory, &mut worker.lanes);
        batch.letters = Some(&mut worker.outbox.letters);
        for first in agents.clone().step_by(most) {
            batch.first = first;
            batch.count = most.min(agents.end - first);
            batch.live = u64::MAX >> LANES.saturating_sub(batch.count);
            // SAFETY: the scratch was made for the plan, and the caller vouches for the rest.
            unsafe { batch.run(self.procedure, batch.live) }?;
            if let Some(fault) = batch.fault {
                return Err(fault);
            }
        }
        Ok(batch.saving >= 0)
    }

    /// Runs the procedure for some of the runs. Returns the operations that this has saved against
    /// scalar code, which is not counted for a procedure that is one loop.
    pub fn run_runs(
        self,
        runtime: &'a Runtime,
        runs: &'a mut RunLanes,
        active: u64,
        keeps_in_step: bool,
    ) -> Result<isize, Stop> {
        assert!(self.plan.across == Across::Runs);
        assert_eq!(runs.memory.cells().len(), runtime.program.memory_len * LANES);
        // The width is a power of two.
        let count = (active.max(1).ilog2() as usize | (self.loops.width - 1)) + 1;
        // Error control calls the rates many times for each step, and they are mostly one loop.
        if let Some(code) = self.straight_loop() {
            let active = active & runs.live;
            let function =
                self.loops.function(if active == runs.live { code.whole } else { code.masked });
            let columns = runs.memory.start();
            let shared = runtime.memory.start();
            let (scratch, _) = runs.buffers.of_len(self.plan.scratch_len);
            // SAFETY: as below.
            unsafe { function(columns, shared, scratch.start(), count, active, 0) };
            return Ok(0);
        }
        let mut batch = self.batch(runtime, &runs.memory, &mut runs.buffers);
        batch.count = count;
        batch.live = runs.live;
        batch.keeps_in_step = keeps_in_step;
        // SAFETY: the memory has a cell of each lane for each of the program's, and is borrowed
        // for this alone. The scratch was made for the plan, and runs read no neighbours.
        unsafe { batch.run(self.procedure, active) }?;
        runs.live = batch.live;
        Ok(batch.saving)
    }
}
