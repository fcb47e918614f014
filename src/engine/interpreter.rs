//! The reference engine: one instruction at a time.

use super::worker::Worker;
use super::{Runtime, Stop};
use crate::ir::{Instruction, Origin, ProcedureId, Register};

impl Worker {
    /// No register is live across a call, so all procedures share one set.
    pub fn interpret<const TRACES: bool>(
        &mut self,
        runtime: &Runtime,
        id: ProcedureId,
    ) -> Result<(), Stop> {
        let procedure = &runtime.program.procedures[id.0 as usize];
        if self.registers.len() < procedure.registers {
            self.registers.resize(procedure.registers, 0.0);
        }
        if TRACES {
            self.culprits.resize(self.registers.len(), None);
        }
        let mut next = 0;
        while let Some(instruction) = procedure.code.get(next) {
            let read = |register: Register| self.registers[register as usize];
            let mut cell = std::ptr::null_mut();
            let mut target = None;
            let value = match *instruction {
                Instruction::Constant(_, value) => value,
                Instruction::AgentId(_) => self.agent as f64,
                Instruction::Unary(_, op, x) => op.apply(read(x)),
                Instruction::Binary(_, op, a, b) => op.apply((read(a), read(b))),
                Instruction::Select { when, then, otherwise, .. } => {
                    read(if read(when) != 0.0 { then } else { otherwise })
                }
                Instruction::Wall(_, op, arguments) => runtime.walls.apply(op, arguments.map(read)),
                Instruction::Move { from, .. } => read(from),
                Instruction::Load(_, slot) => self.load(&mut cell, runtime, slot, 0),
                Instruction::LoadAt { array, index, .. } => {
                    self.load(&mut cell, runtime, array, read(index) as usize)
                }
                Instruction::LoadAcross { column, agent, .. } => {
                    let column = runtime.column(column).0;
                    let value = &column[(read(agent) as usize).min(column.len() - 1)];
                    cell = std::ptr::from_ref(value).cast_mut();
                    *value
                }
                _ => {
                    self.effect::<TRACES>(runtime, instruction, &mut target)?;
                    next = target.map_or(next + 1, |label| procedure.labels[label]);
                    continue;
                }
            };
            let to = instruction.written().unwrap_or(0) as usize;
            if TRACES {
                self.culprits[to] = if value.is_finite() {
                    None
                } else {
                    self.culprit(runtime, instruction, cell, procedure.origins[next])
                };
            }
            self.registers[to] = value;
            next += 1;
        }
        Ok(())
    }

    #[inline]
    fn load(
        &mut self,
        cell: &mut *mut f64,
        runtime: &Runtime,
        slot: crate::ir::Slot,
        index: usize,
    ) -> f64 {
        *cell = self.cell(runtime, slot, index);
        // SAFETY: the cell is in bounds, and no other thread writes it now.
        unsafe { **cell }
    }

    /// An instruction that gives no value. It leaves the label to jump to in `target`.
    #[inline]
    fn effect<const TRACES: bool>(
        &mut self,
        runtime: &Runtime,
        instruction: &Instruction,
        target: &mut Option<usize>,
    ) -> Result<(), Stop> {
        let read = |register: Register| self.registers[register as usize];
        let (slot, index, value) = match *instruction {
            Instruction::Store(slot, value) => (slot, 0, value),
            Instruction::StoreAt { array, index, value } => (array, read(index) as usize, value),
            Instruction::Check { failed, value, fault } if read(failed) != 0.0 => {
                let culprit = if TRACES { self.culprits[value as usize] } else { None };
                return Err(Stop::Fault { fault, value: read(value), agent: self.agent, culprit });
            }
            Instruction::Call(procedure) => return self.call(runtime, procedure),
            Instruction::Kernel(kernel) => return self.kernel(runtime, kernel),
            _ => {
                let label = match *instruction {
                    Instruction::Jump(label) => Some(label),
                    Instruction::Branch { condition, yes, no } => {
                        Some(if read(condition) != 0.0 { yes } else { no })
                    }
                    Instruction::Dispatch { index, ref targets } => {
                        Some(targets[(read(index) as usize).min(targets.len() - 1)])
                    }
                    Instruction::NextAgent { again } => {
                        self.agent += 1;
                        (self.agent < self.end).then_some(again)
                    }
                    _ => None,
                };
                *target = label.map(|label| label.0 as usize);
                return Ok(());
            }
        };
        let cell = self.cell(runtime, slot, index);
        // SAFETY: the cell is in bounds, and is this thread's to write.
        unsafe { *cell = self.registers[value as usize] };
        if let (true, Some(mut blame)) = (TRACES, runtime.blame()) {
            blame.note(cell, self.culprits[value as usize]);
        }
        Ok(())
    }

    /// Who is to blame for an instruction's result, which is not finite.
    fn culprit(
        &self,
        runtime: &Runtime,
        instruction: &Instruction,
        cell: *const f64,
        own: Origin,
    ) -> Option<Origin> {
        let mut inherited = None;
        match *instruction {
            Instruction::Select { when, then, otherwise, .. } => {
                inherited = self.culprits
                    [if self.registers[when as usize] != 0.0 { then } else { otherwise } as usize];
            }
            _ if !cell.is_null() => return runtime.blame()?.of(cell),
            _ => instruction.for_each_read(|register| {
                inherited = inherited.or(self.culprits[register as usize])
            }),
        }
        inherited.or((own != Origin::NONE).then_some(own))
    }
}
