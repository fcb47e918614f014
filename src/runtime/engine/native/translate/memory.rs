//! Addresses, loads and stores.

use super::Translator;
use crate::ir::{Register, Slot, Space};
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Type, Value};

impl Translator<'_> {
    pub(super) fn field(&mut self, ty: Type, offset: usize) -> Value {
        self.b.ins().load(ty, MemFlagsData::trusted(), self.frame, offset as i32)
    }

    pub(super) fn set_field(&mut self, offset: usize, value: Value) {
        self.b.ins().store(MemFlagsData::trusted(), value, self.frame, offset as i32);
    }

    pub(super) fn set_agent(&mut self, agent: Value) {
        let bytes = self.b.ins().ishl_imm_u(agent, 3);
        let address = self.b.ins().iadd(self.memory, bytes);
        self.b.def_var(self.agent, agent);
        self.b.def_var(self.agent_memory, address);
    }

    pub(super) fn displaced(&mut self, base: Value, cells: usize) -> (Value, i32) {
        match i32::try_from(cells * 8) {
            Ok(offset) => (base, offset),
            Err(_) => (self.b.ins().iadd_imm_u(base, cells as i64 * 8), 0),
        }
    }

    pub(super) fn address(&mut self, slot: Slot) -> (Value, i32) {
        let place = self.shared.program.place(slot);
        let mut base = match place.space {
            Space::Model => self.memory,
            Space::Agent => self.b.use_var(self.agent_memory),
            Space::Local => self.locals,
        };
        if let Some(shift) = self.shift {
            base = self.b.ins().iadd(base, shift);
        }
        self.displaced(base, place.offset)
    }

    /// Moves an address on by `stride` cells for each step of an index, which is clamped to `len`.
    pub(super) fn indexed(
        &mut self,
        (base, offset): (Value, i32),
        index: Register,
        len: usize,
        stride: usize,
    ) -> (Value, i32) {
        let index = self.whole(index, len);
        let bytes = self.b.ins().imul_imm_u(index, stride as i64 * 8);
        (self.b.ins().iadd(base, bytes), offset)
    }

    pub(super) fn whole(&mut self, register: Register, len: usize) -> Value {
        let float = self.float(register);
        let whole = self.b.ins().fcvt_to_sint_sat(I64, float);
        let last = self.b.ins().iconst(I64, len as i64 - 1);
        let first = self.b.ins().iconst(I64, 0);
        let whole = self.b.ins().smin(whole, last);
        self.b.ins().smax(whole, first)
    }

    pub(super) fn element(&mut self, array: Slot, index: Register) -> (Value, i32) {
        let place = self.shared.program.place(array);
        let address = self.address(array);
        self.indexed(address, index, place.len, place.agents)
    }

    pub(super) fn load(&mut self, (base, offset): (Value, i32)) -> Value {
        self.b.ins().load(F64, MemFlagsData::trusted(), base, offset)
    }

    pub(super) fn store(&mut self, (base, offset): (Value, i32), value: Value) {
        self.b.ins().store(MemFlagsData::trusted(), value, base, offset);
    }

    pub(super) fn reload(&mut self) {
        for (slot, variable) in self.promoted.clone() {
            let address = self.address(slot);
            let value = self.load(address);
            self.b.def_var(variable, value);
        }
    }
}
