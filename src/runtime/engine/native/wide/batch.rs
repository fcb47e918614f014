//! Runs a plan for a batch of lanes, each of which takes its own way through the code.
//!
//! Every step has a mask of the lanes that wait there, and the earliest such step runs next. So
//! lanes that part at a branch meet again where its arms join, and a step that no lane reaches
//! costs nothing.

use super::loops::Loops;
use super::plan::{Buffer, Check, FunctionCall, Loop, Post, WidePlan, WideStep, WideWork};
use crate::ir::{ProcedureId, SITE_OPERANDS, SiteOp, Unary};
use crate::runtime::engine::lanes::{LANES, lanes_of};
use crate::runtime::engine::mail::Letters;
use crate::runtime::engine::memory::Memory;
use crate::runtime::engine::runtime::{Runtime, Stop};
use crate::runtime::kernels::functions::{self, Function};
use crate::runtime::kernels::simd::Simd;
use crate::runtime::kernels::vectors::AllFinite;

/// What it costs to start a step, and to move one lane's value through a buffer, in operations.
const STEP_COST: usize = 30;
const LANE_COST: usize = 6;

/// The lanes in which one of some cells is not finite.
fn not_finite(cells: &[f64]) -> u64 {
    let mut lanes = 0;
    for (at, cell) in cells.iter().enumerate() {
        lanes |= u64::from(!cell.is_finite()) << (at % LANES);
    }
    lanes
}

pub struct Batch<'a> {
    pub plan: &'a WidePlan,
    pub loops: &'a Loops,
    pub runtime: &'a Runtime,
    pub memory: &'a Memory,
    pub scratch: &'a Memory,
    /// The masks of the procedures that are under way.
    pub waiting: &'a mut Vec<u64>,
    /// Where agents post their letters. Runs post none.
    pub letters: Option<&'a mut Letters>,
    /// Whether the first procedure returns at its top, and does not go round again, once some of
    /// its lanes have come to its end.
    pub keeps_in_step: bool,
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
    /// be `LANES` at most. Nothing else may use their cells or the scratch, or write the shared cells.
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
            unsafe { self.work(step, active) }?;
            let earliest = self.send_on(step, active & self.live, base);
            if earliest < at {
                self.runtime.check_interrupt()?;
                let goes_round = base == 0 && at == steps.len() && earliest == 0;
                if self.keeps_in_step && goes_round && self.waiting[steps.len()] != 0 {
                    break;
                }
                at = earliest;
            }
        }
        self.waiting.truncate(base);
        Ok(())
    }

    /// Has each lane wait at its next step, and returns the earliest of those.
    #[inline]
    fn send_on(&mut self, step: &WideStep, mut left: u64, base: usize) -> usize {
        let mut earliest = usize::MAX;
        if let WideWork::Loop(code) = &step.work {
            for (number, &target) in step.targets.iter().enumerate() {
                let going = left & self.report(code.checks.len() + number);
                if going != 0 {
                    left &= !going;
                    self.waiting[base + target] |= going;
                    earliest = earliest.min(target);
                }
            }
        }
        if left != 0 {
            self.waiting[base + step.otherwise] |= left;
            earliest = earliest.min(step.otherwise);
        }
        earliest
    }

    fn report(&self, word: usize) -> u64 {
        self.scratch.cells()[word].get().to_bits()
    }

    /// # Safety
    ///
    /// As for [`Batch::run`].
    #[inline]
    unsafe fn work(&mut self, step: &WideStep, active: u64) -> Result<(), Stop> {
        let lanes = if active == u64::MAX { self.count } else { active.count_ones() as usize };
        let vectors = self.count >> self.loops.width.trailing_zeros();
        let mut cost = STEP_COST + vectors * step.vector_cost;
        match &step.work {
            WideWork::Nothing => cost = 0,
            WideWork::Loop(code) => {
                // SAFETY: the caller vouches for the same.
                unsafe { self.run_loop(code, step.targets.len(), active) };
                self.drop_failed(&code.checks, active);
            }
            WideWork::Functions(calls) if lanes <= vectors => {
                cost = STEP_COST + lanes * step.scalar_cost;
                for &call in calls {
                    self.call_by_lane(call, active);
                }
            }
            WideWork::Functions(calls) => {
                for &call in calls {
                    // SAFETY: the caller vouches that nothing else uses the scratch.
                    unsafe { self.call(call, active) };
                }
            }
            &WideWork::Site { op, ref operands, to } => {
                cost += lanes * LANE_COST;
                self.ask_site(op, operands, to, active);
            }
            WideWork::Post(post) => {
                cost += lanes * LANE_COST;
                self.post(post, active);
            }
            WideWork::Call(callee) => {
                cost = 0;
                // SAFETY: the caller vouches for the same.
                unsafe { self.run(*callee, active) }?;
            }
            WideWork::Leave => self.live &= !active,
            WideWork::CheckStates => {
                let vectors = self.runtime.program.vectors;
                // SAFETY: the caller vouches that nothing else uses the lanes' cells.
                let states =
                    unsafe { self.memory.slice(vectors.state * LANES, vectors.len * LANES) };
                if !Simd::chosen().run(AllFinite(states)) {
                    self.live &= !(active & not_finite(states));
                }
            }
        }
        self.saving += (lanes * step.scalar_cost) as isize - cost as isize;
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Batch::run`].
    #[inline]
    unsafe fn run_loop(&self, code: &Loop, targets: usize, active: u64) {
        for report in &self.scratch.cells()[..code.checks.len() + targets] {
            report.set(0.0);
        }
        let number = if active == self.live { code.whole } else { code.masked };
        let function = self.loops.function(number);
        // SAFETY: the loop touches `count` cells of each column and buffer, for which the caller
        // vouches, and it clamps each index to its array.
        unsafe {
            let columns = self.memory.start().add(self.first);
            let shared = self.runtime.memory.start();
            function(columns, shared, self.scratch.start(), self.count, active, self.first);
        }
    }

    #[inline]
    fn drop_failed(&mut self, checks: &[Check], active: u64) {
        for (word, &check) in checks.iter().enumerate() {
            let failed = self.report(word) & active & self.live;
            self.live &= !failed;
            if let Check::OfAgents { fault, value } = check
                && let Some(lane) = lanes_of(failed).next()
            {
                let value = self.scratch.cells()[value + lane].get();
                let agent = self.first + lane;
                self.fault = Some(Stop::Fault { fault, value, agent, culprit: None });
                // One by one, no later agent would have had its turn.
                self.live &= (1 << lane) - 1;
            }
        }
    }

    /// # Safety
    ///
    /// Nothing else may use the scratch.
    unsafe fn call(&self, call: FunctionCall, active: u64) {
        // SAFETY: the plan gives each result a buffer that is no operand's, and no other result's.
        let operand = |buffer: Buffer| unsafe { self.scratch.slice(buffer, self.count) };
        // SAFETY: as above.
        let result = |buffer: Buffer| unsafe { self.scratch.slice_mut(buffer, self.count) };
        let is_wanted = |lane: usize| active >> lane & 1 == 1;
        match call {
            FunctionCall::Single { function, operands: [a, b], to } => {
                // Idle lanes at the end hold anything, and would hide that the others agree.
                let used = self.count.min(LANES - active.leading_zeros() as usize);
                if used < self.count
                    && let Some(value) =
                        function.of_uniform(&operand(a)[..used], &operand(b)[..used])
                {
                    return functions::fill_with(value, result(to));
                }
                function.over(operand(a), operand(b), result(to), is_wanted);
            }
            FunctionCall::SinCos { angle, sine, cosine } => {
                functions::sin_cos(operand(angle), result(sine), result(cosine), is_wanted);
            }
        }
    }

    /// For so few lanes that vectors would be mostly idle.
    fn call_by_lane(&self, call: FunctionCall, active: u64) {
        let cells = self.scratch.cells();
        let apply = |function: Function, [a, b]: [Buffer; 2], to: Buffer| {
            for lane in lanes_of(active) {
                cells[to + lane].set(function.at(cells[a + lane].get(), cells[b + lane].get()));
            }
        };
        match call {
            FunctionCall::Single { function, operands, to } => apply(function, operands, to),
            FunctionCall::SinCos { angle, sine, cosine } => {
                apply(Function::Unary(Unary::Sin), [angle; 2], sine);
                apply(Function::Unary(Unary::Cos), [angle; 2], cosine);
            }
        }
    }

    fn post(&mut self, post: &Post, active: u64) {
        let letters = self.letters.as_mut().expect("only a plan for agents posts letters");
        let cells = self.scratch.cells();
        for lane in lanes_of(active) {
            let values = post.values.iter().map(|buffer| cells[buffer + lane].get());
            letters.post(post.delivery, post.level, self.first + lane, values);
        }
    }

    fn ask_site(&self, op: SiteOp, operands: &[Buffer; SITE_OPERANDS], to: Buffer, active: u64) {
        let site = &*self.runtime.program.site;
        let buffer = |start: Buffer| &self.scratch.cells()[start..][..LANES];
        let operands = operands.map(buffer);
        let answers = buffer(to);
        op.specialized(
            #[inline(always)]
            |op| {
                for lane in lanes_of(active) {
                    let mut inputs = [0.0; SITE_OPERANDS];
                    for at in 0..op.arity() {
                        inputs[at] = operands[at][lane].get();
                    }
                    answers[lane].set(op.apply(site, inputs));
                }
            },
        );
    }
}
