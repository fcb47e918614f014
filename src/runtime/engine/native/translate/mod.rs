//! Translates one segment into Cranelift's IR.
//!
//! This file has the control flow. The files beside it add arithmetic, addresses and registers
//! to the same `Translator`.

mod arithmetic;
mod memory;
mod registers;

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I32, I64};
use cranelift_codegen::ir::{
    AbiParam, Block, BlockArg, Function, InstBuilder, JumpTableData, MemFlagsData, Signature, Type,
    Value,
};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::frame::{
    CallFrame, DONE, FIRST_ENTRY, STOPPED, run_kernel, run_procedure, site_function,
};
use super::rolls::{Placed, Roll};
use super::segments::{LONGEST_WHOLE, Segments};
use super::wide::{self, Loops};
use crate::ir::{Instruction, Label, Procedure, Program, Register, Slot, Space};

/// The most slots that a loop keeps in registers.
const MOST_PROMOTED: usize = 14;
/// Those are loaded again after each call, so a loop with more calls than this keeps none.
const MOST_CALLS: usize = 3;

pub struct Shared<'a> {
    pub program: &'a Program,
    pub cuts: &'a [Segments],
    pub loops: &'a Loops,
    pub isa: &'a dyn TargetIsa,
    /// The address of the table of procedures.
    pub table: usize,
}

fn signature_of(
    isa: &dyn TargetIsa,
    parameters: impl IntoIterator<Item = Type>,
    result: Type,
) -> Signature {
    Signature {
        params: parameters.into_iter().map(AbiParam::new).collect(),
        returns: vec![AbiParam::new(result)],
        call_conv: isa.default_call_conv(),
    }
}

fn signature(isa: &dyn TargetIsa) -> Signature {
    signature_of(isa, [I64, I64, I32], I32)
}

/// What a register holds. A comparison stays a flag unless something needs it as a float.
#[derive(Clone, Copy)]
enum Held {
    Number(f64),
    Float(Value),
    Truth(Value),
    /// The result of a branch.
    Joined(Variable),
}

struct Translator<'a> {
    shared: &'a Shared<'a>,
    procedure: &'a Procedure,
    cut: &'a Segments,
    b: FunctionBuilder<'a>,
    memory: Value,
    frame: Value,
    /// The present agent, and where its cell of the first column would be.
    agent: Variable,
    agent_memory: Variable,
    locals: Value,
    registers: FxHashMap<Register, Held>,
    blocks: IndexMap<usize, Block>,
    /// Slots whose loads are served from a register. Stores still reach memory.
    promoted: IndexMap<Slot, Variable>,
    /// Takes the fault and the value.
    failed: Block,
    stopped: Block,
    is_open: bool,
    /// Inside a roll: the bytes by which the present slot has moved.
    shift: Option<Value>,
}

#[derive(Default)]
struct Uses {
    loads: usize,
    stores: usize,
}

/// The model's slots that a loop over rows both reads and writes, the busiest first.
fn worth_promoting(program: &Program, procedure: &Procedure) -> Vec<Slot> {
    let mut uses: IndexMap<Slot, Uses> = IndexMap::new();
    let mut loops = false;
    let mut calls = 0;
    for (position, instruction) in procedure.code.iter().enumerate() {
        instruction.for_each_target(|label| loops |= procedure.labels[label.0 as usize] < position);
        match *instruction {
            Instruction::Load(_, slot) => uses.entry(slot).or_default().loads += 1,
            Instruction::Store(slot, _) => uses.entry(slot).or_default().stores += 1,
            Instruction::Call(_) | Instruction::Kernel(_) => calls += 1,
            _ => {}
        }
    }
    if !loops || calls > MOST_CALLS {
        return Vec::new();
    }
    uses.retain(|&slot, uses| {
        uses.loads > 0 && uses.stores > 0 && program.place(slot).space == Space::Model
    });
    uses.sort_by(|_, a, _, b| b.loads.cmp(&a.loads));
    uses.into_keys().take(MOST_PROMOTED).collect()
}

pub fn segment(shared: &Shared, index: usize, segment: usize, function: &mut Function) {
    let procedure = &shared.program.procedures[index];
    let cut = &shared.cuts[index];
    let mut context = FunctionBuilderContext::new();
    function.signature = signature(shared.isa);
    let mut b = FunctionBuilder::new(function, &mut context);
    let [start, failed, stopped] = [(); 3].map(|()| b.create_block());
    b.append_block_params_for_function_params(start);
    b.switch_to_block(start);
    let &[memory, frame, entry] = b.block_params(start) else {
        unreachable!("the signature has three parameters")
    };
    let promoted = if procedure.code.len() <= LONGEST_WHOLE {
        worth_promoting(shared.program, procedure)
    } else {
        Vec::new()
    };
    let mut translator = Translator {
        shared,
        procedure,
        cut,
        memory,
        frame,
        agent: b.declare_var(I64),
        agent_memory: b.declare_var(I64),
        locals: b.ins().load(
            I64,
            MemFlagsData::trusted(),
            frame,
            offset_of!(CallFrame, locals) as i32,
        ),
        registers: FxHashMap::default(),
        blocks: IndexMap::new(),
        promoted: promoted.into_iter().map(|slot| (slot, b.declare_var(F64))).collect(),
        failed,
        stopped,
        is_open: true,
        shift: None,
        b,
    };
    translator.body(segment, entry);
    translator.exits(segment);
    translator.b.seal_all_blocks();
    translator.b.finalize(shared.isa.frontend_config());
}

impl Translator<'_> {
    fn body(&mut self, segment: usize, entry: Value) {
        let agent = self.field(I64, offset_of!(CallFrame, agent));
        self.set_agent(agent);
        self.reload();
        let entries: Vec<_> =
            self.cut.entries_of(segment).iter().map(|&position| self.block(position)).collect();
        self.jump_table(entry, &entries);
        let range = self.cut.range(segment);
        let code = &self.procedure.code;
        let mut position = range.start;

        while position < range.end {
            let instruction = &code[position];
            if position == range.start || matches!(instruction, Instruction::Label) || !self.is_open
            {
                let block = self.block(position);
                self.go_on_at(block);
            }
            if let Some(&roll) = self.cut.rolls.get(&position)
                && self.promoted.is_empty()
            {
                match roll.wide {
                    Some(number) => self.call_vector_loop(number, roll.turns),
                    None => self.roll(roll),
                }
                position = roll.end();
            } else {
                self.instruction(position, instruction);
                position += 1;
            }
        }
        if self.is_open {
            let next = self.block(range.end);
            self.b.ins().jump(next, &[]);
        }
    }

    fn call_vector_loop(&mut self, number: usize, lanes: usize) {
        let address = self.shared.loops.function(number) as usize;
        let [address, lanes, unused] =
            [address, lanes, 0].map(|it| self.b.ins().iconst(I64, it as i64));
        let signature = self.b.import_signature(wide::signature(self.shared.isa));
        let arguments = [self.memory, self.memory, unused, lanes, unused, unused];
        self.b.ins().call_indirect(signature, address, &arguments);
    }

    /// Emits a roll as a loop.
    fn roll(&mut self, roll: Roll) {
        let code = &self.procedure.code;
        let placed = Placed { program: self.shared.program, code };
        let top = self.b.create_block();
        let turn = self.b.declare_var(I64);
        let zero = self.b.ins().iconst(I64, 0);
        self.b.def_var(turn, zero);
        // A cell that the loop does not write is loaded once a turn, or once in all if it stays the
        // same. These are kept by their first slot and their stride.
        let mut loaded = FxHashMap::default();
        for position in roll.first_turn() {
            if let Instruction::Load(_, slot) = code[position]
                && roll.stride(placed, position) == 0
                && roll.is_unwritten(placed, position)
            {
                let address = self.address(slot);
                loaded.insert((slot, 0), Held::Float(self.load(address)));
            }
        }
        self.go_on_at(top);
        let now = self.b.use_var(turn);
        for position in roll.first_turn() {
            let instruction = &code[position];
            let stride = roll.stride(placed, position);
            self.shift = match stride {
                0 => None,
                _ => Some(self.b.ins().imul_imm_s(now, 8 * stride)),
            };
            match *instruction {
                Instruction::Load(to, slot) if roll.is_unwritten(placed, position) => {
                    let held =
                        *loaded.entry((slot, stride)).or_insert_with(|| self.value(instruction));
                    self.registers.insert(to, held);
                }
                _ => self.instruction(position, instruction),
            }
        }
        self.shift = None;
        let next = self.b.ins().iadd_imm_u(now, 1);
        self.b.def_var(turn, next);
        let goes_on = self.b.ins().icmp_imm_u(IntCC::UnsignedLessThan, next, roll.turns as i64);
        self.leave_if(goes_on, top, &[]);
    }

    /// The blocks that leave this segment.
    fn exits(&mut self, segment: usize) {
        for (position, block) in std::mem::take(&mut self.blocks) {
            if !self.cut.range(segment).contains(&position) {
                self.b.switch_to_block(block);
                self.finish_with(match self.cut.entry_at(position) {
                    Some(entry) => FIRST_ENTRY + entry,
                    None => DONE,
                });
            }
        }
        let fault = self.b.append_block_param(self.failed, I32);
        let value = self.b.append_block_param(self.failed, F64);
        self.b.switch_to_block(self.failed);
        self.set_field(offset_of!(CallFrame, fault), fault);
        self.set_field(offset_of!(CallFrame, value), value);
        self.finish_with(STOPPED);
        self.b.switch_to_block(self.stopped);
        self.finish_with(STOPPED);
        self.b.set_cold_block(self.failed);
        self.b.set_cold_block(self.stopped);
    }

    fn finish_with(&mut self, code: u32) {
        let code = self.b.ins().iconst(I32, i64::from(code));
        self.b.ins().return_(&[code]);
    }

    fn block(&mut self, position: usize) -> Block {
        *self.blocks.entry(position).or_insert_with(|| self.b.create_block())
    }

    fn target(&mut self, label: Label) -> Block {
        self.block(self.procedure.labels[label.0 as usize])
    }

    fn go_on_at(&mut self, block: Block) {
        if std::mem::replace(&mut self.is_open, true) {
            self.b.ins().jump(block, &[]);
        }
        self.b.switch_to_block(block);
    }

    /// Goes to `exit` if `condition` holds, and otherwise on.
    fn leave_if(&mut self, condition: Value, exit: Block, arguments: &[BlockArg]) {
        let next = self.b.create_block();
        self.b.ins().brif(condition, exit, arguments, next, &[]);
        self.b.switch_to_block(next);
    }

    /// An index beyond the end picks the last block.
    fn jump_table(&mut self, index: Value, blocks: &[Block]) {
        let mut calls: Vec<_> =
            blocks.iter().map(|&block| self.b.func.dfg.block_call(block, &[])).collect();
        match calls.pop() {
            Some(last) if !calls.is_empty() => {
                let table = self.b.create_jump_table(JumpTableData::new(last, &calls));
                self.b.ins().br_table(index, table)
            }
            _ => self.b.ins().jump(blocks[0], &[]),
        };
        self.is_open = false;
    }

    fn call(&mut self, address: Value, arguments: &[Value], result: Type) -> Value {
        let parameters: Vec<_> =
            arguments.iter().map(|&argument| self.b.func.dfg.value_type(argument)).collect();
        let signature = self.b.import_signature(signature_of(self.shared.isa, parameters, result));
        let call = self.b.ins().call_indirect(signature, address, arguments);
        self.b.inst_results(call)[0]
    }

    /// Calls something with the signature of a segment.
    fn call_code(&mut self, address: Value, number: usize) {
        let number = self.b.ins().iconst(I32, number as i64);
        let code = self.call(address, &[self.memory, self.frame, number], I32);
        self.leave_if(code, self.stopped, &[]);
        self.reload();
    }

    fn instruction(&mut self, position: usize, instruction: &Instruction) {
        let Some(to) = instruction.written() else { return self.effect(position, instruction) };
        let held = self.value(instruction);
        if let Some(address) = self.carried(to) {
            let value = self.as_float(held);
            self.store(address, value);
        } else if let Instruction::Move { .. } = instruction {
            let value = self.as_float(held);
            if let Held::Joined(variable) =
                *self.registers.entry(to).or_insert_with(|| Held::Joined(self.b.declare_var(F64)))
            {
                self.b.def_var(variable, value);
            }
        } else {
            self.registers.insert(to, held);
        }
    }

    fn value(&mut self, instruction: &Instruction) -> Held {
        let address = match *instruction {
            Instruction::Constant(_, number) => return Held::Number(number),
            Instruction::Unary(_, op, x) => return self.unary(op, x),
            Instruction::Binary(_, op, a, b) => return self.binary(op, a, b),
            Instruction::Select { when, then, otherwise, .. } => {
                return self.select(when, then, otherwise);
            }
            Instruction::Move { from, .. } => return self.held(from),
            Instruction::AgentId(_) => {
                let agent = self.b.use_var(self.agent);
                return Held::Float(self.b.ins().fcvt_from_sint(F64, agent));
            }
            Instruction::Site(_, op, points) => {
                let arguments: Vec<_> = [self.frame]
                    .into_iter()
                    .chain(points.map(|register| self.float(register)))
                    .collect();
                return Held::Float(self.call_maths(site_function(op), &arguments));
            }
            Instruction::Load(_, slot) if let Some(&variable) = self.promoted.get(&slot) => {
                return Held::Float(self.b.use_var(variable));
            }
            Instruction::Load(_, slot) => self.address(slot),
            Instruction::LoadAt { array, index, .. } => self.element(array, index),
            Instruction::LoadAcross { column, agent, .. } => {
                let place = self.shared.program.place(column);
                let start = self.displaced(self.memory, place.offset);
                self.indexed(start, agent, place.agents, 1)
            }
            Instruction::Store(..)
            | Instruction::StoreAt { .. }
            | Instruction::Check { .. }
            | Instruction::Label
            | Instruction::Jump(_)
            | Instruction::Branch { .. }
            | Instruction::Dispatch { .. }
            | Instruction::Call(_)
            | Instruction::Kernel(_)
            | Instruction::NextAgent { .. } => unreachable!("{instruction:?} writes no register"),
        };
        Held::Float(self.load(address))
    }

    fn branch(&mut self, condition: Value, yes: Block, no: Block) {
        self.b.ins().brif(condition, yes, &[], no, &[]);
        self.is_open = false;
    }

    fn effect(&mut self, position: usize, instruction: &Instruction) {
        match *instruction {
            Instruction::Store(slot, value) => {
                let address = self.address(slot);
                let value = self.float(value);
                self.store(address, value);
                if let Some(&variable) = self.promoted.get(&slot) {
                    self.b.def_var(variable, value);
                }
            }
            Instruction::StoreAt { array, index, value } => {
                let address = self.element(array, index);
                let value = self.float(value);
                self.store(address, value);
            }
            Instruction::Check { failed, value, fault } => {
                let failed = self.truth(failed);
                let fault = self.b.ins().iconst(I32, i64::from(fault.0));
                let value = self.float(value);
                self.leave_if(failed, self.failed, &[fault.into(), value.into()]);
            }
            Instruction::Jump(label) => {
                let target = self.target(label);
                self.b.ins().jump(target, &[]);
                self.is_open = false;
            }
            Instruction::Branch { condition, yes, no } => {
                let condition = self.truth(condition);
                let yes = self.target(yes);
                let no = self.target(no);
                self.branch(condition, yes, no);
            }
            Instruction::Dispatch { index, ref targets } => {
                // The index is whole, so adding 2^52 leaves it in the low bits.
                let index = self.float(index);
                let shifter = self.b.ins().f64const((1u64 << 52) as f64);
                let shifted = self.b.ins().fadd(index, shifter);
                let bits = self.b.ins().bitcast(I64, MemFlagsData::new(), shifted);
                let index = self.b.ins().ireduce(I32, bits);
                let blocks: Vec<_> = targets.iter().map(|&label| self.target(label)).collect();
                self.jump_table(index, &blocks);
            }
            Instruction::Call(callee) if self.shared.cuts[callee.0 as usize].len() == 1 => {
                let cell =
                    self.b.ins().iconst(I64, (self.shared.table + callee.0 as usize * 8) as i64);
                let address = self.b.ins().load(I64, MemFlagsData::trusted(), cell, 0);
                self.call_code(address, 0);
            }
            Instruction::Call(callee)
                if !self.shared.program.procedures[callee.0 as usize].code.is_empty() =>
            {
                let address = self.b.ins().iconst(I64, run_procedure as *const () as i64);
                self.call_code(address, callee.0 as usize);
            }
            Instruction::Kernel(kernel) => {
                let address = self.b.ins().iconst(I64, run_kernel as *const () as i64);
                self.call_code(address, kernel);
            }
            Instruction::NextAgent { again } => {
                let agent = self.b.use_var(self.agent);
                let agent = self.b.ins().iadd_imm_u(agent, 1);
                let end = self.field(I64, offset_of!(CallFrame, end));
                self.set_field(offset_of!(CallFrame, agent), agent);
                self.set_agent(agent);
                let more = self.b.ins().icmp(IntCC::UnsignedLessThan, agent, end);
                let again = self.target(again);
                let done = self.block(position + 1);
                self.branch(more, again, done);
            }
            // A label has started its block already, and an empty procedure needs no call.
            Instruction::Label | Instruction::Call(_) => {}
            Instruction::Constant(..)
            | Instruction::Load(..)
            | Instruction::LoadAt { .. }
            | Instruction::LoadAcross { .. }
            | Instruction::AgentId(_)
            | Instruction::Unary(..)
            | Instruction::Binary(..)
            | Instruction::Select { .. }
            | Instruction::Site(..)
            | Instruction::Move { .. } => unreachable!("{instruction:?} writes a register"),
        }
    }
}
