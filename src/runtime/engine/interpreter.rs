//! The reference engine, which runs one instruction at a time and so defines what each means.
//!
//! With `TRACES`, it also notes which node made each value that is not finite.

use super::memory::AtomicF64;
use super::runtime::{Runtime, Stop};
use super::worker::{Dispatch, Worker};
use crate::ir::{Instruction, Label, Origin, ProcedureId, Register};

/// Runs a procedure. No register is live across a call, so all procedures share one set.
#[inline(never)]
pub fn interpret<const TRACES: bool>(
    dispatch: &impl Dispatch,
    worker: &mut Worker,
    id: ProcedureId,
) -> Result<(), Stop> {
    let runtime = dispatch.runtime();
    let procedure = &runtime.program.procedures[id.0 as usize];
    if worker.registers.len() < procedure.registers {
        worker.registers.resize(procedure.registers, 0.0);
    }
    if TRACES {
        worker.culprits.resize(worker.registers.len(), None);
    }
    let position = |label: Label| procedure.labels[label.0 as usize];
    let mut next = 0;
    while let Some(instruction) = procedure.code.get(next) {
        let here = next;
        next += 1;
        let read = |register: Register| worker.registers[register as usize];
        let mut loaded = None;
        let mut load = |cell| {
            loaded = Some(cell);
            AtomicF64::get(cell)
        };
        let (to, value) = match *instruction {
            Instruction::Constant(to, value) => (to, value),
            Instruction::AgentId(to) => (to, worker.agent as f64),
            Instruction::Unary(to, op, x) => (to, op.apply(read(x))),
            Instruction::Binary(to, op, a, b) => (to, op.apply((read(a), read(b)))),
            Instruction::Select { to, when, then, otherwise } => {
                (to, read(if read(when) != 0.0 { then } else { otherwise }))
            }
            Instruction::Site(to, op, points) => {
                (to, op.apply(&runtime.program.site, points.map(read)))
            }
            Instruction::Move { to, from } => (to, read(from)),
            Instruction::Load(to, slot) => (to, load(worker.cell(runtime, slot, 0))),
            Instruction::LoadAt { to, array, index } => {
                (to, load(worker.cell(runtime, array, read(index) as usize)))
            }
            Instruction::LoadAcross { to, column, agent } => {
                (to, load(runtime.column(column).cell(read(agent) as usize)))
            }
            Instruction::Store(slot, value) => {
                store::<TRACES>(runtime, worker, worker.cell(runtime, slot, 0), value);
                continue;
            }
            Instruction::StoreAt { array, index, value } => {
                let cell = worker.cell(runtime, array, read(index) as usize);
                store::<TRACES>(runtime, worker, cell, value);
                continue;
            }
            Instruction::Check { failed, .. } if read(failed) == 0.0 => continue,
            Instruction::Check { value, fault, .. } => {
                let culprit = if TRACES { worker.culprits[value as usize] } else { None };
                return Err(Stop::Fault {
                    fault,
                    value: read(value),
                    agent: worker.agent,
                    culprit,
                });
            }
            Instruction::Call(callee) => {
                dispatch.call(worker, callee)?;
                continue;
            }
            Instruction::Kernel(kernel) => {
                dispatch.kernel(worker, kernel)?;
                continue;
            }
            Instruction::Label => continue,
            Instruction::Jump(label) => {
                next = position(label);
                continue;
            }
            Instruction::Branch { condition, yes, no } => {
                next = position(if read(condition) != 0.0 { yes } else { no });
                continue;
            }
            Instruction::Dispatch { index, ref targets } => {
                next = position(targets[(read(index) as usize).min(targets.len() - 1)]);
                continue;
            }
            Instruction::NextAgent { again } => {
                worker.agent += 1;
                if worker.agent < worker.end {
                    next = position(again);
                }
                continue;
            }
        };
        if TRACES {
            worker.culprits[to as usize] = match loaded {
                _ if value.is_finite() => None,
                Some(cell) => runtime.blame().and_then(|blame| blame.of(cell)),
                None => culprit(worker, instruction, procedure.origins[here]),
            };
        }
        worker.registers[to as usize] = value;
    }
    Ok(())
}

#[inline(always)]
fn store<const TRACES: bool>(runtime: &Runtime, worker: &Worker, cell: &AtomicF64, from: Register) {
    cell.set(worker.registers[from as usize]);
    if TRACES && let Some(mut blame) = runtime.blame() {
        blame.note(cell, worker.culprits[from as usize]);
    }
}

/// The node to blame for a computed value that is not finite: an operand's culprit, or else `own`.
fn culprit(worker: &Worker, instruction: &Instruction, own: Origin) -> Option<Origin> {
    let mut inherited = None;
    if let Instruction::Select { when, then, otherwise, .. } = *instruction {
        let chosen = if worker.registers[when as usize] != 0.0 { then } else { otherwise };
        inherited = worker.culprits[chosen as usize];
    } else {
        instruction.for_each_read(|read| inherited = inherited.or(worker.culprits[read as usize]));
    }
    if inherited.is_none() && own != Origin::NONE { Some(own) } else { inherited }
}
