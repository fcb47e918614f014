//! Cuts a procedure into steps for many lanes at once.
//!
//! Arithmetic, loads and stores become vector loops, and calls of functions such as `exp` steps
//! between them. Letters and questions to the site go lane by lane. A jump ends its step, and sends each lane
//! on to its own target.
//!
//! A register that several steps use is kept in a buffer. Buffers are reused in the order of the
//! code, which is sound since no register lives across a call of a procedure or a backward jump.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::addresses::{Across, Addresses};
use super::blocks::{Block, blocks};
use super::builder::{LoopBuilder, is_vector_arithmetic};
use super::loops::LoopCompiler;
use super::rounds;
use super::vector::{Address, Table, VectorOp};
use crate::ir::{
    FaultId, Instruction, Kernel, Label, Level, Outgoing, Procedure, ProcedureId, Program,
    Register, SITE_OPERANDS, SiteOp, Unary,
};
use crate::runtime::engine::lanes::LANES;
use crate::runtime::kernels::functions::Function;

/// A longer loop would not fit the processor's cache of decoded instructions.
const LONGEST_STEP: usize = 1000;
/// A step has `LANES` words for its reports. Its checks and its jump get half each.
const MOST_REPORTS: usize = LANES / 2;
/// Code of more instructions than this is not worth compiling a second time.
const LONGEST_CODE: usize = 100_000;
/// A loop reaches its cells by offsets of 32 bits.
const MOST_CELLS: usize = 1 << 27;
/// Roughly what a function such as `exp` costs, for one value or for one vector, in additions.
const FUNCTION_COST: usize = 40;
/// What it costs scalar code to call Rust, with all its registers saved.
const CALLBACK_COST: usize = 12;

/// Where a register's lanes are kept in the scratch.
pub type Buffer = usize;

/// What a loop's report of failed lanes stands for.
#[derive(Clone, Copy)]
pub enum Check {
    OfAgents {
        fault: FaultId,
        /// The value to tell of.
        value: Buffer,
    },
    /// Any of its checks. A run that fails starts again alone, and finds out why.
    OfRuns,
}

pub struct Loop {
    /// The numbers of its code: for all lanes, and for some.
    pub whole: usize,
    pub masked: usize,
    /// Each has a report. Those of the step's targets follow them.
    pub checks: Vec<Check>,
    /// It has no reports and no buffers, and so can take any number of lanes.
    pub is_straight: bool,
}

#[derive(Clone, Copy)]
pub enum FunctionCall {
    /// A function of one operand has that twice.
    Single {
        function: Function,
        operands: [Buffer; 2],
        to: Buffer,
    },
    SinCos {
        angle: Buffer,
        sine: Buffer,
        cosine: Buffer,
    },
}

/// Each lane sends a letter.
pub struct Post {
    pub delivery: usize,
    pub level: Level,
    pub values: Vec<Buffer>,
}

pub enum WideWork {
    Nothing,
    Loop(Loop),
    Functions(Vec<FunctionCall>),
    Site {
        op: SiteOp,
        operands: [Buffer; SITE_OPERANDS],
        to: Buffer,
    },
    Post(Post),
    Call(ProcedureId),
    /// The lanes have something to say, which only a run of its own can.
    Leave,
    /// The runs with a state that is not finite drop out.
    CheckStates,
}

pub struct WideStep {
    pub work: WideWork,
    /// A lane goes to the first of these steps whose report names it, or else to `otherwise`.
    pub targets: Vec<usize>,
    pub otherwise: usize,
    /// The number of its operations for one vector, and in scalar code for one lane.
    pub vector_cost: usize,
    pub scalar_cost: usize,
}

/// The steps of a procedure and of all that it calls.
pub struct WidePlan {
    pub across: Across,
    pub procedures: FxHashMap<ProcedureId, Vec<WideStep>>,
    pub scratch_len: usize,
    /// The lanes whose reads of their neighbours stay within the columns.
    pub safe: Range<usize>,
}

impl WidePlan {
    /// `None` if the procedure does what lanes cannot do side by side.
    pub fn new(
        program: &Program,
        root: ProcedureId,
        across: Across,
        compiler: &mut LoopCompiler,
    ) -> Option<Self> {
        let addresses = Addresses::new(program, across);
        let mut plan = WidePlan {
            across,
            procedures: FxHashMap::default(),
            scratch_len: addresses.first_buffer(),
            safe: 0..usize::MAX,
        };
        for id in with_callees(&addresses, root)? {
            let procedure = &program.procedures[id.0 as usize];
            let mut planner = Planner {
                addresses: &addresses,
                shifted: addresses.shifted_loads(procedure, &mut plan.safe),
                compiler,
                buffers: FxHashMap::default(),
                free: Vec::new(),
                end: addresses.first_buffer(),
            };
            plan.procedures.insert(id, planner.steps(procedure)?);
            plan.scratch_len = plan.scratch_len.max(planner.end);
        }
        let cells = match across {
            Across::Agents => program.memory_len,
            Across::Runs => program.memory_len.saturating_mul(LANES),
        };
        if cells.max(plan.scratch_len) > MOST_CELLS {
            return None;
        }
        Some(plan)
    }
}

/// `None` for a kernel that lanes cannot start.
fn kernel_work(addresses: &Addresses, kernel: usize) -> Option<WideWork> {
    let exit = match &addresses.program.kernels[kernel] {
        Kernel::Exit(exit) => exit,
        Kernel::CheckStates if addresses.across == Across::Runs => {
            return Some(WideWork::CheckStates);
        }
        _ => return None,
    };
    match (exit.what, addresses.across) {
        (Outgoing::Note(_), Across::Runs) => Some(WideWork::Leave),
        (Outgoing::Letter(delivery), Across::Agents) => {
            let mut values = Vec::new();
            for &slot in &exit.values {
                let Address::Scratch(local) = addresses.of(slot)?.first else { return None };
                values.push(local);
            }
            Some(WideWork::Post(Post { delivery, level: exit.level, values }))
        }
        _ => None,
    }
}

fn suits_lanes(addresses: &Addresses, instruction: &Instruction) -> bool {
    match *instruction {
        Instruction::Kernel(kernel) => kernel_work(addresses, kernel).is_some(),
        Instruction::Store(slot, _) | Instruction::StoreAt { array: slot, .. } => {
            addresses.of(slot).is_some()
        }
        Instruction::Dispatch { ref targets, .. } => targets.len() <= MOST_REPORTS,
        Instruction::AgentId(_) | Instruction::LoadAcross { .. } => {
            addresses.across == Across::Agents
        }
        _ => true,
    }
}

/// `None` unless all of them suit lanes.
fn with_callees(addresses: &Addresses, root: ProcedureId) -> Option<IndexSet<ProcedureId>> {
    let mut found = IndexSet::from([root]);
    let mut length = 0;
    let mut next = 0;
    while let Some(&id) = found.get_index(next) {
        next += 1;
        for instruction in &addresses.program.procedures[id.0 as usize].code {
            length += 1;
            if length > LONGEST_CODE || !suits_lanes(addresses, instruction) {
                return None;
            }
            if let Instruction::Call(callee) = *instruction {
                found.insert(callee);
            }
        }
    }
    Some(found)
}

/// The sort of step that an instruction belongs in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StepKind {
    Loop,
    Functions,
    /// A step of its own.
    Alone,
}

/// The instructions of one step.
struct Cut<'a> {
    kind: StepKind,
    code: &'a [Instruction],
}

struct Planner<'a> {
    addresses: &'a Addresses<'a>,
    shifted: FxHashMap<Register, Address>,
    compiler: &'a mut LoopCompiler,
    /// Where each register is kept that is needed beyond its step.
    buffers: FxHashMap<Register, Buffer>,
    free: Vec<Buffer>,
    end: usize,
}

impl Planner<'_> {
    fn kind_of(&self, instruction: &Instruction) -> StepKind {
        match instruction {
            Instruction::Call(_) | Instruction::Kernel(_) | Instruction::Site(..) => {
                StepKind::Alone
            }
            Instruction::Unary(..) | Instruction::Binary(..)
                if !is_vector_arithmetic(instruction, self.compiler.can_round()) =>
            {
                StepKind::Functions
            }
            _ => StepKind::Loop,
        }
    }

    /// A shifted load needs no index.
    fn reads(&self, instruction: &Instruction) -> Vec<Register> {
        let mut reads = Vec::new();
        if instruction.written().is_none_or(|to| !self.shifted.contains_key(&to)) {
            instruction.for_each_read(|register| reads.push(register));
        }
        reads
    }

    /// The longest start of some code that can be one step.
    fn first_cut<'c>(&self, code: &'c [Instruction]) -> Cut<'c> {
        let kind = self.kind_of(&code[0]);
        let longest = if kind == StepKind::Alone { 1 } else { LONGEST_STEP };
        let mut len = 0;
        let mut checks = 0;
        while len < code.len().min(longest)
            && checks < MOST_REPORTS
            && self.kind_of(&code[len]) == kind
        {
            checks += usize::from(matches!(code[len], Instruction::Check { .. }));
            len += 1;
        }
        Cut { kind, code: &code[..len] }
    }

    /// Also gives the step at which each label stands.
    fn cuts<'c>(&self, blocks: &'c [Block]) -> (Vec<Cut<'c>>, FxHashMap<Label, usize>) {
        let mut cuts = Vec::new();
        let mut labels = FxHashMap::default();
        for block in blocks {
            if let Some(label) = block.label {
                labels.insert(label, cuts.len());
            }
            let mut rest = &block.code[..];
            while !rest.is_empty() {
                let cut = self.first_cut(rest);
                rest = &rest[cut.code.len()..];
                cuts.push(cut);
            }
        }
        (cuts, labels)
    }

    fn buffer(&mut self, register: Register) -> Buffer {
        *self.buffers.entry(register).or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.end += LANES;
                self.end - LANES
            })
        })
    }

    fn steps(&mut self, procedure: &Procedure) -> Option<Vec<WideStep>> {
        let mut blocks = blocks(procedure, |it| self.kind_of(it) == StepKind::Loop);
        rounds::order(&mut blocks, |it| self.kind_of(it) == StepKind::Functions);
        let (cuts, labels) = self.cuts(&blocks);
        // The last step that reads each register.
        let mut last_reads = vec![0; procedure.registers];
        for (number, cut) in cuts.iter().enumerate() {
            for register in cut.code.iter().flat_map(|instruction| self.reads(instruction)) {
                last_reads[register as usize] = number;
            }
        }
        let mut steps = Vec::new();
        for (number, &Cut { kind, code }) in cuts.iter().enumerate() {
            let is_read_later = |register: Register| last_reads[register as usize] > number;
            let (work, vector_cost) = match kind {
                StepKind::Loop => self.vector_loop(code, is_read_later)?,
                StepKind::Functions => (self.functions(code), FUNCTION_COST * code.len()),
                StepKind::Alone => (self.alone(&code[0]), 0),
            };
            let scalar_cost = match work {
                WideWork::Functions(_) => vector_cost,
                WideWork::Site { .. } | WideWork::Post(_) => CALLBACK_COST,
                _ => code.iter().filter(|instruction| !is_free(instruction)).count(),
            };
            let mut targets = match &code[code.len() - 1] {
                Instruction::Jump(label) => vec![labels[label]],
                Instruction::Branch { yes, no, .. } => vec![labels[yes], labels[no]],
                Instruction::Dispatch { targets, .. } => {
                    targets.iter().map(|label| labels[label]).collect()
                }
                _ => Vec::new(),
            };
            let otherwise = targets.pop().unwrap_or(number + 1);
            steps.push(WideStep { work, targets, otherwise, vector_cost, scalar_cost });
            for (_, buffer) in self.buffers.extract_if(|&register, _| !is_read_later(register)) {
                self.free.push(buffer);
            }
        }
        Some(steps)
    }

    fn alone(&mut self, instruction: &Instruction) -> WideWork {
        match *instruction {
            Instruction::Call(callee) => WideWork::Call(callee),
            Instruction::Kernel(kernel) => {
                kernel_work(self.addresses, kernel).expect("the procedure suits lanes")
            }
            Instruction::Site(to, op, operands) => WideWork::Site {
                op,
                operands: operands.map(|register| self.buffers[&register]),
                to: self.buffer(to),
            },
            _ => unreachable!("{instruction:?} is no step of its own"),
        }
    }

    fn functions(&mut self, code: &[Instruction]) -> WideWork {
        let mut calls = Vec::new();
        for instruction in code {
            let (function, operands) = match *instruction {
                Instruction::Unary(_, op, x) => (Function::Unary(op), [x, x]),
                Instruction::Binary(_, op, a, b) => (Function::Binary(op), [a, b]),
                _ => unreachable!("{instruction:?} is no function"),
            };
            let operands = operands.map(|register| self.buffers[&register]);
            let to = self.buffer(instruction.written().expect("a function has a result"));
            let call = FunctionCall::Single { function, operands, to };
            let partner = calls.iter_mut().find_map(|earlier| {
                let both = sin_cos(*earlier, call).or(sin_cos(call, *earlier))?;
                Some((earlier, both))
            });
            match partner {
                Some((earlier, both)) => *earlier = both,
                None => calls.push(call),
            }
        }
        WideWork::Functions(calls)
    }

    /// The work of a step of straight code, and its cost.
    fn vector_loop(
        &mut self,
        code: &[Instruction],
        is_read_later: impl Fn(Register) -> bool,
    ) -> Option<(WideWork, usize)> {
        let mut b = LoopBuilder::default();
        let mut checks = Vec::new();
        for instruction in code {
            for register in self.reads(instruction) {
                if !b.holds(register) {
                    b.load(register, VectorOp::Load(Address::Scratch(self.buffers[&register])));
                }
            }
            self.add(&mut b, instruction, &mut checks)?;
            // A move stores its register itself, for its own lanes only.
            if let Some(to) = instruction.written()
                && is_read_later(to)
                && !matches!(instruction, Instruction::Move { .. })
            {
                b.store(Address::Scratch(self.buffer(to)), to);
            }
        }
        b.report_failures(0);
        let ops = b.finish(false);
        if ops.is_empty() {
            return Some((WideWork::Nothing, 0));
        }
        let whole = self.compiler.add(&ops)?;
        let masked =
            if b.has_masked_stores() { self.compiler.add(&b.finish(true))? } else { whole };
        let is_straight = !ops.iter().any(|op| op.uses_scratch());
        let cost = ops.iter().map(|op| op.cost()).sum();
        Some((WideWork::Loop(Loop { whole, masked, checks, is_straight }), cost))
    }

    fn add(
        &mut self,
        b: &mut LoopBuilder,
        instruction: &Instruction,
        checks: &mut Vec<Check>,
    ) -> Option<()> {
        let addresses = self.addresses;
        let place = |slot| addresses.program.place(slot);
        match *instruction {
            Instruction::Load(to, slot) => match addresses.of(slot) {
                Some(own) => b.load(to, VectorOp::Load(own.first)),
                None => b.load(to, VectorOp::Shared(place(slot).offset)),
            },
            Instruction::LoadAt { to, .. } | Instruction::LoadAcross { to, .. }
                if let Some(&address) = self.shifted.get(&to) =>
            {
                b.load(to, VectorOp::Load(address));
            }
            Instruction::LoadAt { to, array, index } => {
                let len = place(array).len;
                match addresses.of(array) {
                    Some(own) => b.load_at(to, own, len, index),
                    None => b.lookup(to, Table { first: place(array).offset, len }, index),
                }
            }
            Instruction::LoadAcross { to, column, agent } => {
                b.lookup(
                    to,
                    Table { first: place(column).offset, len: place(column).agents },
                    agent,
                );
            }
            Instruction::Store(slot, value) => b.store_active(addresses.of(slot)?.first, value),
            Instruction::StoreAt { array, index, value } => {
                b.store_at(addresses.of(array)?, place(array).len, index, value);
            }
            Instruction::Move { to, from } => {
                b.store_active(Address::Scratch(self.buffer(to)), from);
            }
            Instruction::Check { failed, .. } if addresses.across == Across::Runs => {
                b.fail_if(failed);
                *checks = vec![Check::OfRuns];
            }
            Instruction::Check { failed, value, fault } => {
                let buffer = self.buffer(value);
                b.store(Address::Scratch(buffer), value);
                b.report(checks.len(), failed);
                checks.push(Check::OfAgents { fault, value: buffer });
            }
            Instruction::Branch { condition, .. } => b.report(checks.len(), condition),
            Instruction::Dispatch { index, ref targets } => {
                for next in 1..targets.len() {
                    b.report_below(checks.len() + next - 1, index, next as f64);
                }
            }
            Instruction::Jump(_) | Instruction::NextAgent { .. } => {}
            _ => b.arithmetic(instruction),
        }
        Some(())
    }
}

/// Whether scalar code spends next to nothing on an instruction.
fn is_free(instruction: &Instruction) -> bool {
    instruction.is_leaf() || matches!(instruction, Instruction::Move { .. } | Instruction::Jump(_))
}

/// One call in place of two, if they are the sine and the cosine of one angle.
fn sin_cos(first: FunctionCall, second: FunctionCall) -> Option<FunctionCall> {
    use FunctionCall::Single;
    match (first, second) {
        (
            Single { function: Function::Unary(Unary::Sin), operands: [angle, _], to: sine },
            Single { function: Function::Unary(Unary::Cos), operands: [other, _], to: cosine },
        ) if angle == other => Some(FunctionCall::SinCos { angle, sine, cosine }),
        _ => None,
    }
}
