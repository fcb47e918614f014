//! What registers hold, as floats and as flags.

use super::super::frame::CallFrame;
use super::{Held, Translator};
use crate::ir::Register;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I32, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use std::mem::offset_of;

impl Translator<'_> {
    pub(super) fn carried(&mut self, register: Register) -> Option<(Value, i32)> {
        let cell = *self.cut.carried.get(&register)?;
        let base = self.field(I64, offset_of!(CallFrame, carried));
        Some(self.displaced(base, cell))
    }

    pub(super) fn held(&mut self, register: Register) -> Held {
        match (self.carried(register), self.registers.get(&register)) {
            (Some(address), _) => Held::Float(self.load(address)),
            (None, Some(&Held::Joined(variable))) => Held::Float(self.b.use_var(variable)),
            (None, held) => *held.expect("a register is written before it is read"),
        }
    }

    pub(super) fn as_float(&mut self, held: Held) -> Value {
        match held {
            Held::Number(number) => self.b.ins().f64const(number),
            Held::Float(value) => value,
            Held::Joined(variable) => self.b.use_var(variable),
            Held::Truth(truth) => {
                let whole = self.b.ins().uextend(I32, truth);
                self.b.ins().fcvt_from_sint(F64, whole)
            }
        }
    }

    pub(super) fn float(&mut self, register: Register) -> Value {
        let held = self.held(register);
        self.as_float(held)
    }

    /// Equality with a number, by the bits: comparing floats takes a second branch for NaN.
    pub(super) fn compare_bits(&mut self, condition: IntCC, held: Held, number: f64) -> Value {
        let value = self.as_float(held);
        let bits = self.b.ins().bitcast(I64, MemFlagsData::new(), value);
        if number != 0.0 {
            return self.b.ins().icmp_imm_s(condition, bits, number.to_bits() as i64);
        }
        let unsigned = self.b.ins().ishl_imm_u(bits, 1);
        self.b.ins().icmp_imm_u(condition, unsigned, 0)
    }

    pub(super) fn truth(&mut self, register: Register) -> Value {
        match self.held(register) {
            Held::Truth(truth) => truth,
            held => self.compare_bits(IntCC::NotEqual, held, 0.0),
        }
    }
}
