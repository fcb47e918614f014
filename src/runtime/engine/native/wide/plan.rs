//! Cuts a procedure into steps for many lanes at once.
//!
//! Arithmetic, loads and stores become vector loops. What vectors cannot do is a step that goes
//! lane by lane, and a jump ends its step and sends each lane on to its own target. A register
//! that several steps use is kept in a buffer. Buffers are reused in the order of the code, which is
//! sound since no register outlives its statement, and so none lives across a call or a loop.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::loops::LoopCompiler;
use super::vector::{Address, LoopBuilder, VectorOp, is_vector_arithmetic};
use crate::ir::{
    Binary, FaultId, Instruction, Kernel, Label, Outgoing, Procedure, ProcedureId, Program,
    Register, Slot, Space,
};
use crate::runtime::engine::lanes::LANES;

/// A longer loop would not fit the processor's cache of decoded instructions.
const LONGEST_STEP: usize = 1000;
/// A step has `LANES` words for its reports. Its checks and its jump get half each.
const MOST_REPORTS: usize = LANES / 2;
/// Code of more instructions than this is not worth compiling a second time.
const LONGEST_CODE: usize = 100_000;
/// A loop reaches its cells by offsets of 32 bits.
const MOST_CELLS: usize = 1 << 27;

/// What stands side by side.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Across {
    /// The agents of a group, or the elements of a vector, in the model's own memory.
    Agents,
    /// Whole runs, in a memory that has `LANES` cells for each of the model's.
    Runs,
}

impl Across {
    /// Where a slot's cell of the first lane is, and how far apart the cells of an array are.
    /// `None` if all lanes share the slot.
    pub fn address(self, program: &Program, slot: Slot) -> Option<(Address, usize)> {
        let place = program.place(slot);
        match (self, place.space) {
            (Across::Agents, Space::Model) => None,
            (Across::Agents, Space::Agent) => {
                Some((Address::Column(place.offset as isize), place.agents))
            }
            (Across::Runs, Space::Model | Space::Agent) => {
                Some((Address::Column((place.offset * LANES) as isize), LANES))
            }
            (_, Space::Local) => Some((Address::Scratch((1 + place.offset) * LANES), LANES)),
        }
    }
}

pub enum WideWork {
    Nothing,
    Loop {
        /// The loops' numbers: for all lanes, and for some.
        whole: usize,
        masked: usize,
        /// Each check has a report. For agents it also has a buffer with the value to tell of.
        checks: Vec<(FaultId, Option<usize>)>,
        /// It has no reports and no buffers, and so can take any number of lanes.
        is_straight: bool,
    },
    /// An instruction, with the buffers that it reads and the one that it writes.
    ByLane(Instruction, Vec<usize>, Option<usize>),
    Call(ProcedureId),
    /// The lanes have something to say, which only a run of its own can.
    Leave,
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
        let procedures = with_callees(program, root, across)?;
        let first_buffer = (1 + program.locals_len) * LANES;
        let mut plan = WidePlan {
            across,
            procedures: FxHashMap::default(),
            scratch_len: first_buffer,
            safe: 0..usize::MAX,
        };
        for id in procedures {
            let procedure = &program.procedures[id.0 as usize];
            let mut planner = Planner {
                program,
                procedure,
                across,
                shifted: shifted_loads(program, procedure, across, &mut plan.safe),
                compiler,
                buffers: FxHashMap::default(),
                free: Vec::new(),
                end: first_buffer,
            };
            plan.procedures.insert(id, planner.steps()?);
            plan.scratch_len = plan.scratch_len.max(planner.end);
        }
        let cells =
            program.memory_len.saturating_mul(if across == Across::Runs { LANES } else { 1 });
        (cells.max(plan.scratch_len) <= MOST_CELLS).then_some(plan)
    }
}

fn with_callees(program: &Program, root: ProcedureId, across: Across) -> Option<Vec<ProcedureId>> {
    let mut found = indexmap::IndexSet::from([root]);
    let mut length = 0;
    for next in 0.. {
        let Some(&id) = found.get_index(next) else { break };
        for instruction in &program.procedures[id.0 as usize].code {
            length += 1;
            let is_possible = match *instruction {
                Instruction::Call(callee) => found.insert(callee) | true,
                Instruction::Kernel(kernel) => {
                    matches!(&program.kernels[kernel], Kernel::Exit(exit)
                        if matches!(exit.what, Outgoing::Note(_)) && across == Across::Runs)
                }
                Instruction::Store(slot, _) | Instruction::StoreAt { array: slot, .. } => {
                    across.address(program, slot).is_some()
                }
                Instruction::Dispatch { ref targets, .. } => targets.len() <= MOST_REPORTS,
                Instruction::AgentId(_) | Instruction::LoadAcross { .. } => {
                    across == Across::Agents
                }
                _ => true,
            };
            (is_possible && length <= LONGEST_CODE).then_some(())?;
        }
    }
    Some(found.into_iter().collect())
}

/// The reads whose index is the lane's id plus a number, by the register that they write. Lanes
/// find those cells side by side. `safe` is narrowed to the lanes for which no index is clamped.
fn shifted_loads(
    program: &Program,
    procedure: &Procedure,
    across: Across,
    safe: &mut Range<usize>,
) -> FxHashMap<Register, Address> {
    let (mut numbers, mut shifts) = (FxHashMap::default(), FxHashMap::<_, isize>::default());
    let mut loads = FxHashMap::default();
    for instruction in procedure.code.iter().filter(|_| across == Across::Agents) {
        match *instruction {
            Instruction::Constant(to, number) if f64::from(number as i32) == number => {
                numbers.insert(to, number as isize);
            }
            Instruction::AgentId(to) => drop(shifts.insert(to, 0)),
            Instruction::Binary(to, op @ (Binary::Add | Binary::Subtract), a, b) => {
                let sign = if op == Binary::Add { 1 } else { -1 };
                let shift = shifts.get(&a).zip(numbers.get(&b)).map(|(a, b)| a + sign * b);
                shifts.extend(shift.map(|shift| (to, shift)));
            }
            Instruction::LoadAcross { to, column: slot, agent: index }
            | Instruction::LoadAt { to, array: slot, index } => {
                let place = program.place(slot);
                let len = match instruction {
                    Instruction::LoadAcross { .. } => place.agents,
                    _ if place.space == Space::Model => place.len,
                    _ => continue,
                };
                let Some(&shift) = shifts.get(&index) else { continue };
                safe.start = safe.start.max((-shift).max(0) as usize);
                safe.end = safe.end.min((len as isize - shift).max(0) as usize);
                loads.insert(to, Address::Column(place.offset as isize + shift));
            }
            _ => {}
        }
    }
    loads
}

struct Planner<'a> {
    program: &'a Program,
    procedure: &'a Procedure,
    across: Across,
    shifted: FxHashMap<Register, Address>,
    compiler: &'a mut LoopCompiler,
    /// Where each register is kept that is needed beyond its step.
    buffers: FxHashMap<Register, usize>,
    free: Vec<usize>,
    end: usize,
}

impl Planner<'_> {
    fn is_shifted(&self, instruction: &Instruction) -> bool {
        instruction.written().is_some_and(|to| self.shifted.contains_key(&to))
    }

    /// Whether an instruction must be a step of its own.
    fn stands_alone(&self, instruction: &Instruction) -> bool {
        use Instruction::*;
        match instruction {
            Call(_) | Kernel(_) | Site(..) | StoreAt { .. } => true,
            LoadAt { .. } | LoadAcross { .. } => !self.is_shifted(instruction),
            Unary(..) | Binary(..) => !is_vector_arithmetic(instruction, self.compiler.can_round()),
            _ => false,
        }
    }

    fn reads(&self, instruction: &Instruction) -> Vec<Register> {
        let mut reads = Vec::new();
        if !self.is_shifted(instruction) {
            instruction.for_each_read(|register| reads.push(register));
        }
        reads
    }

    fn cuts(&self) -> Vec<Range<usize>> {
        let mut cuts = Vec::<Range<usize>>::new();
        let mut checks = 0;
        let mut is_closed = true;
        for (position, instruction) in self.procedure.code.iter().enumerate() {
            let stands_alone = self.stands_alone(instruction);
            let starts = is_closed || stands_alone || matches!(instruction, Instruction::Label);
            match cuts.last_mut() {
                Some(cut) if !starts && cut.len() < LONGEST_STEP && checks < MOST_REPORTS => {
                    cut.end += 1
                }
                _ => {
                    cuts.push(position..position + 1);
                    checks = 0;
                }
            }
            checks += usize::from(matches!(instruction, Instruction::Check { .. }));
            is_closed = stands_alone;
            instruction.for_each_target(|_| is_closed = true);
        }
        cuts
    }

    fn buffer(&mut self, register: Register) -> usize {
        *self.buffers.entry(register).or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.end += LANES;
                self.end - LANES
            })
        })
    }

    fn steps(&mut self) -> Option<Vec<WideStep>> {
        let procedure = self.procedure;
        let cuts = self.cuts();
        let mut last_reads = vec![0; procedure.registers];
        for (position, instruction) in procedure.code.iter().enumerate() {
            self.reads(instruction).into_iter().for_each(|it| last_reads[it as usize] = position);
        }
        let step_at = |label: &Label| {
            cuts.partition_point(|cut| cut.start < procedure.labels[label.0 as usize])
        };
        let mut steps = Vec::new();
        for cut in &cuts {
            let code = &procedure.code[cut.clone()];
            let (work, vector_cost) = match code {
                [alone] if self.stands_alone(alone) => (self.alone(alone), 0),
                _ => self.vector_loop(code, |register| last_reads[register as usize] >= cut.end)?,
            };
            let mut targets: Vec<_> = match &code[code.len() - 1] {
                Instruction::Jump(label) => vec![step_at(label)],
                Instruction::Branch { yes, no, .. } => vec![step_at(yes), step_at(no)],
                Instruction::Dispatch { targets, .. } => targets.iter().map(step_at).collect(),
                _ => Vec::new(),
            };
            let otherwise = targets.pop().unwrap_or(steps.len() + 1);
            let is_free = |it: &&Instruction| {
                use Instruction::*;
                matches!(it, Constant(..) | Load(..) | Move { .. } | Label | Jump(_))
            };
            let scalar_cost = code.len() - code.iter().filter(is_free).count();
            steps.push(WideStep { work, targets, otherwise, vector_cost, scalar_cost });
            let done = self.buffers.extract_if(|&it, _| last_reads[it as usize] < cut.end);
            self.free.extend(done.map(|(_, buffer)| buffer));
        }
        Some(steps)
    }

    fn alone(&mut self, instruction: &Instruction) -> WideWork {
        match *instruction {
            Instruction::Call(callee) => WideWork::Call(callee),
            Instruction::Kernel(_) => WideWork::Leave,
            _ => {
                let reads = self.reads(instruction).iter().map(|it| self.buffers[it]).collect();
                let to = instruction.written().map(|register| self.buffer(register));
                WideWork::ByLane(instruction.clone(), reads, to)
            }
        }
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
            let is_kept = !matches!(instruction, Instruction::Move { .. });
            if let Some(to) = instruction.written().filter(|&to| is_kept && is_read_later(to)) {
                b.store(Address::Scratch(self.buffer(to)), to);
            }
        }
        let ops = b.finish(false);
        if ops.is_empty() {
            return Some((WideWork::Nothing, 0));
        }
        let whole = self.compiler.add(&ops)?;
        let masked =
            if b.has_masked_stores() { self.compiler.add(&b.finish(true))? } else { whole };
        let cost = ops.iter().filter(|op| !op.is_invariant()).count();
        let is_straight = !ops.iter().any(|op| op.uses_scratch());
        Some((WideWork::Loop { whole, masked, checks, is_straight }, cost))
    }

    fn add(
        &mut self,
        b: &mut LoopBuilder,
        instruction: &Instruction,
        checks: &mut Vec<(FaultId, Option<usize>)>,
    ) -> Option<()> {
        let address = |slot| self.across.address(self.program, slot).map(|found| found.0);
        match *instruction {
            Instruction::Load(to, slot) => {
                let shared = VectorOp::Shared(self.program.place(slot).offset);
                b.load(to, address(slot).map_or(shared, VectorOp::Load));
            }
            Instruction::LoadAt { to, .. } | Instruction::LoadAcross { to, .. } => {
                b.load(to, VectorOp::Load(self.shifted[&to]));
            }
            Instruction::Store(slot, value) => b.store_active(address(slot)?, value),
            Instruction::Move { to, from } => {
                b.store_active(Address::Scratch(self.buffer(to)), from)
            }
            Instruction::Check { failed, value, fault } => {
                let told = (self.across == Across::Agents).then(|| self.buffer(value));
                told.into_iter().for_each(|buffer| b.store(Address::Scratch(buffer), value));
                b.report(checks.len(), failed);
                checks.push((fault, told));
            }
            Instruction::Branch { condition, .. } => b.report(checks.len(), condition),
            Instruction::Dispatch { index, ref targets } => {
                for next in 1..targets.len() {
                    b.report_below(checks.len() + next - 1, index, next as f64);
                }
            }
            Instruction::Label | Instruction::Jump(_) | Instruction::NextAgent { .. } => {}
            _ => b.arithmetic(instruction),
        }
        Some(())
    }
}
