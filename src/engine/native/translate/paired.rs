//! Runs a roll several turns at a time, in Cranelift's vectors of two floats.
//!
//! Only operations whose vector form gives the same bits are paired. Any other keeps its roll scalar.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64X2, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use rustc_hash::FxHashMap;

use super::super::rolls::{self, Roll};
use super::Translator;
use crate::ir::{Binary, Instruction, Register, Slot, Unary};

/// Two vectors to a pass halve the cost of the loop itself.
const TURNS_A_PASS: usize = 4;

impl Translator<'_> {
    /// Whether turns are independent, and each slot stands still or moves on by one cell.
    fn can_pair(&self, start: usize, roll: Roll) -> bool {
        use {Binary::*, Unary::*};
        let (program, code) = (self.shared.program, &self.procedure.code);
        let stride = |position| rolls::stride(program, code, position, roll.period);
        let mut stored: Vec<_> = code[start..start + roll.period]
            .iter()
            .filter(|instruction| instruction.written().is_none())
            .filter_map(|store| Some(program.place(store.slot()?).offset))
            .collect();
        stored.sort_unstable();
        stored.windows(2).all(|cells| cells[1] - cells[0] >= roll.turns)
            && (start..start + roll.period).all(|position| match code[position] {
                Instruction::Constant(..)
                | Instruction::Unary(_, Negate | Abs | Sqrt, _)
                | Instruction::Binary(_, Add | Subtract | Multiply | Divide, ..) => true,
                Instruction::Store(..) => stride(position) == 1,
                Instruction::Load(..) => {
                    matches!(stride(position), 0 | 1)
                        && rolls::is_unwritten(program, code, start, roll, position)
                }
                _ => false,
            })
    }

    /// Emits as many of the roll's turns as fill whole passes, and returns their number.
    pub(super) fn paired_turns(&mut self, start: usize, roll: Roll) -> usize {
        if !self.can_pair(start, roll) {
            return 0;
        }
        let (program, code) = (self.shared.program, &self.procedure.code);
        let turn = start..start + roll.period;
        let turns = roll.turns - roll.turns % TURNS_A_PASS;
        let mut fixed = FxHashMap::default();
        for position in turn.clone() {
            let (to, value) = match code[position] {
                Instruction::Constant(to, number) => (to, self.b.ins().f64const(number)),
                Instruction::Load(to, slot)
                    if rolls::stride(program, code, position, roll.period) == 0 =>
                {
                    let address = self.address(slot);
                    (to, self.load(address))
                }
                _ => continue,
            };
            fixed.insert(to, self.b.ins().splat(F64X2, value));
        }
        let top = self.b.create_block();
        let bytes = self.b.declare_var(I64);
        let zero = self.b.ins().iconst(I64, 0);
        self.b.def_var(bytes, zero);
        self.go_on_at(top);
        let now = self.b.use_var(bytes);
        self.shift = Some(now);
        for pair in 0..TURNS_A_PASS / 2 {
            self.pair_of_turns(&code[turn.clone()], fixed.clone(), 16 * pair as i64);
        }
        self.shift = None;
        let next = self.b.ins().iadd_imm_u(now, 8 * TURNS_A_PASS as i64);
        self.b.def_var(bytes, next);
        let goes_on = self.b.ins().icmp_imm_u(IntCC::UnsignedLessThan, next, 8 * turns as i64);
        self.leave_if(goes_on, top, &[]);
        turns
    }

    fn pair_of_turns(
        &mut self,
        turn: &[Instruction],
        mut pairs: FxHashMap<Register, Value>,
        further: i64,
    ) {
        let unaligned = MemFlagsData::new().with_notrap();
        let address = |this: &mut Self, slot: Slot| {
            let (base, offset) = this.address(slot);
            (this.b.ins().iadd_imm_u(base, further), offset)
        };
        let mut loaded = FxHashMap::default();
        for instruction in turn {
            let (to, pair) = match *instruction {
                Instruction::Load(to, slot) if !pairs.contains_key(&to) => {
                    let load = || {
                        let (base, offset) = address(self, slot);
                        self.b.ins().load(F64X2, unaligned, base, offset)
                    };
                    (to, *loaded.entry(slot).or_insert_with(load))
                }
                Instruction::Store(slot, from) => {
                    let (base, offset) = address(self, slot);
                    self.b.ins().store(unaligned, pairs[&from], base, offset);
                    continue;
                }
                Instruction::Unary(to, Unary::Negate, x) => (to, self.b.ins().fneg(pairs[&x])),
                Instruction::Unary(to, Unary::Abs, x) => (to, self.b.ins().fabs(pairs[&x])),
                Instruction::Unary(to, Unary::Sqrt, x) => (to, self.b.ins().sqrt(pairs[&x])),
                Instruction::Binary(to, op, a, b) => {
                    let (a, b, ins) = (pairs[&a], pairs[&b], self.b.ins());
                    let pair = match op {
                        Binary::Add => ins.fadd(a, b),
                        Binary::Subtract => ins.fsub(a, b),
                        Binary::Multiply => ins.fmul(a, b),
                        Binary::Divide => ins.fdiv(a, b),
                        _ => unreachable!("`can_pair` has let {op:?} through"),
                    };
                    (to, pair)
                }
                // These are the same in each turn, and were computed before the loop.
                Instruction::Constant(..) | Instruction::Load(..) => continue,
                _ => unreachable!("`can_pair` has let {instruction:?} through"),
            };
            pairs.insert(to, pair);
        }
    }
}
