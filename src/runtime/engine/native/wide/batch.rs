//! Runs a plan for a batch of lanes, each of which takes its own way through the code.
//!
//! Every step has a mask of the lanes that wait there, and the earliest such step runs next. So
//! lanes that part at a branch meet again where its arms join, and a step that no lane reaches
//! costs nothing.

use super::loops::Loops;
use super::plan::{WidePlan, WideStep, WideWork};
use super::vector::Address;

use crate::ir::{Instruction, ProcedureId, SITE_OPERANDS, Slot};
use crate::runtime::engine::lanes::LANES;
use crate::runtime::engine::memory::{AtomicF64, Memory};
use crate::runtime::engine::runtime::{Runtime, Stop};

/// What it costs to start a step, and to move one lane's value through a buffer, in operations.
const STEP_COST: usize = 30;
const LANE_COST: usize = 6;

fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = mask.trailing_zeros() as usize;
        mask &= mask.checked_sub(1)?;
        Some(lane)
    })
}

pub struct Batch<'a> {
    pub plan: &'a WidePlan,
    pub loops: &'a Loops,
    pub runtime: &'a Runtime,
    pub memory: &'a Memory,
    pub scratch: &'a Memory,
    /// The masks of the procedures that are under way.
    pub waiting: &'a mut Vec<u64>,
    /// The id of the first lane, and the number of lanes.
    pub first: usize,
    pub count: usize,
    /// The lanes whose cells matter. One that fails or leaves drops out.
    pub live: u64,
    /// The failed check of the lowest agent.
    pub fault: Option<Stop>,
    /// The operations that scalar code would have done, less those that were done.
    pub saving: isize,
}

impl Batch<'_> {
    /// # Safety
    ///
    /// The memory and the scratch must have the plan's layout. The lanes must fill whole vectors,
    /// lie within the columns and be `safe`. Unless the plan is one loop without buffers, there may
    /// be `LANES` at most. Nothing else may use their cells, or write the shared ones.
    pub unsafe fn run(&mut self, procedure: ProcedureId, lanes: u64) -> Result<(), Stop> {
        let steps = &self.plan.procedures[&procedure];
        let base = self.waiting.len();
        self.waiting.resize(base + steps.len() + 1, 0);
        self.waiting[base] = lanes;
        let mut at = 0;
        while let Some(step) = steps.get(at) {
            let active = std::mem::take(&mut self.waiting[base + at]) & self.live;
            at += 1;
            if active == 0 {
                continue;
            }
            // SAFETY: the caller vouches for the same.
            let reports = unsafe { self.work(step, active) }?;
            let mut left = active & self.live;
            let next = at;
            for (number, &target) in step.targets.iter().chain([&step.otherwise]).enumerate() {
                let is_last = number == step.targets.len();
                let going = if is_last { left } else { left & self.report(reports + number) };
                left &= !going;
                self.waiting[base + target] |= going;
                at = if going == 0 { at } else { at.min(target) };
            }
            if at < next {
                self.runtime.check_interrupt()?;
            }
        }
        self.waiting.truncate(base);
        Ok(())
    }

    fn report(&self, word: usize) -> u64 {
        self.scratch.cells()[word].get().to_bits()
    }

    /// Does a step's work, and returns the number of its first report that is no check's.
    ///
    /// # Safety
    ///
    /// As for [`Batch::run`].
    #[inline]
    unsafe fn work(&mut self, step: &WideStep, active: u64) -> Result<usize, Stop> {
        let lanes = if active == u64::MAX { self.count } else { active.count_ones() as usize };
        self.saving += (lanes * step.scalar_cost) as isize;
        match &step.work {
            WideWork::Nothing => {}
            WideWork::Loop { whole, masked, checks, .. } => {
                let reports = &self.scratch.cells()[..checks.len() + step.targets.len()];
                reports.iter().for_each(|word| word.set(0.0));
                let function =
                    self.loops.function(*if active == self.live { whole } else { masked });
                let memory = self.memory.start();
                // SAFETY: the loop touches `count` cells of each column and buffer, for which the
                // caller vouches.
                unsafe {
                    let scratch = self.scratch.start();
                    function(
                        memory.add(self.first),
                        memory,
                        scratch,
                        self.count,
                        active,
                        self.first,
                    )
                };
                let vectors = self.count >> self.loops.width.trailing_zeros();
                self.saving -= (STEP_COST + vectors * step.vector_cost) as isize;
                for (word, &(fault, told)) in checks.iter().enumerate() {
                    let failed = self.report(word) & active & self.live;
                    if let Some((lane, buffer)) = lanes_of(failed).next().zip(told) {
                        let value = self.scratch.cells()[buffer + lane].get();
                        let agent = self.first + lane;
                        self.fault = Some(Stop::Fault { fault, value, agent, culprit: None });
                        // One by one, no later agent would have had its turn.
                        self.live &= (1 << lane) - 1;
                    }
                    self.live &= !failed;
                }
                return Ok(checks.len());
            }
            WideWork::ByLane(instruction, reads, to) => {
                self.saving -= (STEP_COST + lanes * LANE_COST) as isize;
                self.by_lane(instruction, reads, *to, active);
            }
            // SAFETY: the caller vouches for the same.
            WideWork::Call(callee) => unsafe { self.run(*callee, active) }?,
            WideWork::Leave => self.live &= !active,
        }
        Ok(0)
    }

    /// Gives the cell of an array for a lane and an index, which is clamped.
    fn array<'s>(&'s self, array: Slot) -> impl Fn(usize, f64) -> &'s AtomicF64 {
        let program = &self.runtime.program;
        let memory = self.memory.cells();
        let place = program.place(array);
        let (cells, per_lane, stride) = match self.plan.across.address(program, array) {
            None => (&memory[place.offset..], 0, 1),
            Some((Address::Column(cell), stride)) => {
                (&memory[cell as usize + self.first..], 1, stride)
            }
            Some((Address::Scratch(cell), stride)) => (&self.scratch.cells()[cell..], 1, stride),
        };
        let last = (place.len - 1) as f64;
        move |lane, index| {
            let index = if index > 0.0 { index } else { 0.0 };
            // SAFETY: it is a number from 0 to `last`. A checked cast would take most of the time.
            let index: i64 = unsafe { if index < last { index } else { last }.to_int_unchecked() };
            &cells[lane * per_lane + index as usize * stride]
        }
    }

    fn by_lane(&self, instruction: &Instruction, reads: &[usize], to: Option<usize>, active: u64) {
        let scratch = self.scratch.cells();
        let read = |operand: usize, lane: usize| scratch[reads[operand] + lane].get();
        let write = |lane: usize, value: f64| scratch[to.unwrap_or(0) + lane].set(value);
        let lanes = lanes_of(active);
        match *instruction {
            Instruction::Unary(_, op, _) => lanes.for_each(|it| write(it, op.apply(read(0, it)))),
            Instruction::Binary(_, op, ..) => {
                lanes.for_each(|it| write(it, op.apply((read(0, it), read(1, it)))))
            }
            Instruction::Site(_, op, _) => {
                let site = &*self.runtime.program.site;
                let operands: [_; SITE_OPERANDS] =
                    std::array::from_fn(|at| &scratch[reads[at]..][..LANES]);
                let out = &scratch[to.unwrap_or(0)..][..LANES];
                op.specialized(
                    #[inline(always)]
                    |op| {
                        for it in lanes_of(active) {
                            let mut inputs = [0.0; SITE_OPERANDS];
                            for at in 0..op.arity() {
                                inputs[at] = operands[at][it].get();
                            }
                            out[it].set(op.apply(site, inputs));
                        }
                    },
                );
            }
            Instruction::LoadAcross { column, .. } => {
                let column = self.runtime.column(column);
                lanes.for_each(|it| write(it, column.get(read(0, it) as usize)));
            }
            Instruction::LoadAt { array, .. } => {
                let cell = self.array(array);
                lanes.for_each(|it| write(it, cell(it, read(0, it)).get()));
            }
            Instruction::StoreAt { array, .. } => {
                let cell = self.array(array);
                lanes.for_each(|it| cell(it, read(0, it)).set(read(1, it)));
            }
            _ => unreachable!("{instruction:?} is part of a vector loop"),
        }
    }
}
