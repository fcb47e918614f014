//! Checks that the IR is well formed.
//!
//! A pass that breaks a rule here would otherwise show up much later, as a wrong number or a wild
//! address in native code. The finished [`program`] is always checked, since the soundness of native
//! code rests on it. Debug builds, and so all tests, also check the statements [`after`] each pass.

use rustc_hash::FxHashSet;

use super::{
    Effect, Graph, Instruction, Kernel, Level, Procedure, ProcedureId, Program, Register, Slot,
    Space, Statement, Traits,
};

/// How far a procedure has come.
#[derive(Clone, Copy)]
pub enum IrStage {
    /// As kinds wrote it.
    Lowered,
    /// Wires are followed, and each phased term is one of its phases.
    Resolved,
    /// Jobs have become kernels too, and it is known for whom the procedure runs.
    Scheduled(Level),
}

type Checking = Result<(), String>;

fn require(holds: bool, complaint: impl FnOnce() -> String) -> Checking {
    if holds { Ok(()) } else { Err(complaint()) }
}

#[track_caller]
pub fn after(pass: &str, check: impl FnOnce() -> Checking) {
    if cfg!(debug_assertions)
        && let Err(complaint) = check()
    {
        panic!("the IR is broken after {pass}: {complaint}");
    }
}

/// How many of each there are to call.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub procedures: usize,
    pub kernels: usize,
}

pub fn procedure(g: &Graph, statements: &[Statement], stage: IrStage, counts: Counts) -> Checking {
    let mut placed = FxHashSet::default();
    for statement in statements {
        if let Statement::Label(label) = statement {
            require(placed.insert(*label), || format!("{label:?} is placed twice"))?;
        }
    }
    let unbound = Traits::UNRESOLVED | Traits::JOB | Traits::PAIR | Traits::UNKNOWN;
    let forbidden = match stage {
        IrStage::Lowered => Traits::NONE,
        IrStage::Resolved => Traits::UNRESOLVED,
        IrStage::Scheduled(Some(_)) => unbound,
        IrStage::Scheduled(None) => unbound | Traits::AGENT,
    };
    for statement in statements {
        let is_known = match *statement {
            Statement::Call(callee) => (callee.0 as usize) < counts.procedures,
            Statement::Kernel(kernel) => kernel < counts.kernels,
            _ => statement.targets().iter().all(|label| placed.contains(label)),
        };
        require(is_known, || format!("{statement:?} leads nowhere"))?;
        let is_bound = statement.terms().all(|term| !g.has(term, forbidden));
        require(is_bound, || format!("{statement:?} reads a term that is not bound here"))?;
        let IrStage::Scheduled(level) = stage else { continue };
        for slot in statement.effects().iter().filter_map(Effect::target) {
            let is_own = g.level(slot).is_none() || g.level(slot) == level;
            require(is_own, || format!("{slot:?} belongs to other agents than its writer"))?;
        }
    }
    Ok(())
}

/// The registers that hold a value at some point of a procedure.
struct Registers {
    is_written: Vec<bool>,
    written: Vec<usize>,
}

impl Registers {
    fn holds(&self, register: Register) -> bool {
        self.is_written.get(register as usize) == Some(&true)
    }

    /// Returns whether it may be written. Only a move may write one twice.
    fn write(&mut self, register: Register, is_move: bool) -> bool {
        let Some(is_written) = self.is_written.get_mut(register as usize) else { return false };
        let is_allowed = is_move || !*is_written;
        *is_written = true;
        self.written.push(register as usize);
        is_allowed
    }

    fn clear(&mut self) {
        for register in self.written.drain(..) {
            self.is_written[register] = false;
        }
    }
}

fn flat_procedure(program: &Program, procedure: &Procedure) -> Checking {
    let mut registers =
        Registers { is_written: vec![false; procedure.registers], written: Vec::new() };
    for instruction in &procedure.code {
        let mut is_sound = match *instruction {
            Instruction::Call(callee) => (callee.0 as usize) < program.procedures.len(),
            Instruction::Kernel(kernel) => kernel < program.kernels.len(),
            _ => instruction.slot().is_none_or(|slot| program.place(slot).len > 0),
        };
        instruction.for_each_read(|register| is_sound &= registers.holds(register));
        instruction.for_each_target(|label| {
            let position = procedure.labels.get(label.0 as usize);
            let target = position.and_then(|&at| procedure.code.get(at));
            is_sound &= matches!(target, Some(Instruction::Label));
        });
        // The wide path gives a callee the same buffers as its caller.
        if matches!(instruction, Instruction::Call(_) | Instruction::Kernel(_)) {
            registers.clear();
        }
        if let Some(register) = instruction.written() {
            is_sound &= registers.write(register, matches!(instruction, Instruction::Move { .. }));
        }
        require(is_sound, || {
            format!("{instruction:?} uses a register, label or slot that it may not")
        })?;
    }
    Ok(())
}

/// Threads may run these procedures at once, so neither they nor their callees may write the model's slots.
fn share_no_cell(program: &Program, mut waiting: Vec<ProcedureId>) -> Checking {
    let mut seen = FxHashSet::default();
    while let Some(procedure) = waiting.pop() {
        if !seen.insert(procedure) {
            continue;
        }
        for instruction in &program.procedures[procedure.0 as usize].code {
            match *instruction {
                Instruction::Store(slot, _) | Instruction::StoreAt { array: slot, .. } => {
                    let is_own = program.place(slot).space != Space::Model;
                    require(is_own, || format!("several threads may write {slot:?}"))?;
                }
                Instruction::Call(callee) => waiting.push(callee),
                Instruction::Kernel(kernel) => waiting.extend(program.kernels[kernel].procedures()),
                _ => {}
            }
        }
    }
    Ok(())
}

/// It takes a time in line with the program's length.
pub fn program(program: &Program) -> Checking {
    for (slot, place) in program.places.iter().enumerate() {
        let room =
            if place.space == Space::Local { program.locals_len } else { program.memory_len };
        let end = place.offset.saturating_add(place.len.saturating_mul(place.agents));
        require(end <= room, || format!("slot {slot} lies outside memory"))?;
    }
    let has_place = |&slot: &Slot| program.place(slot).len > 0;
    // The queries over many groups share their lists of columns.
    let mut seen_lists = FxHashSet::default();
    let mut parallel = Vec::new();
    for kernel in &program.kernels {
        let mut new_lists =
            kernel.neighbour_columns().filter(|list| seen_lists.insert(list.as_ptr()));
        let has_places = kernel.slots().iter().all(has_place)
            && new_lists.all(|list| list.iter().all(has_place));
        let has_callees =
            kernel.procedures().iter().all(|callee| (callee.0 as usize) < program.procedures.len());
        require(has_places && has_callees, || {
            "a kernel uses a slot or procedure that is not there".to_owned()
        })?;
        if let Kernel::Each { body, in_order: false, .. } = *kernel {
            parallel.push(body);
        }
    }
    for procedure in &program.procedures {
        flat_procedure(program, procedure)?;
    }
    share_no_cell(program, parallel)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Group, Label};

    #[test]
    fn each_stage_refuses_what_the_pass_before_it_must_remove() {
        let g = Graph::new();
        let own = g.slot(None);
        let agents = g.slot(Some(Group(0)));
        let passes = |statement: &Statement| {
            [IrStage::Lowered, IrStage::Resolved, IrStage::Scheduled(None)].map(|stage| {
                procedure(&g, std::slice::from_ref(statement), stage, Counts::default()).is_ok()
            })
        };
        assert_eq!(passes(&Statement::store(own, g.sin(own))), [true; 3]);
        assert_eq!(passes(&Statement::store(own, g.wire())), [true, false, false]);
        assert_eq!(passes(&Statement::store(own, g.unknown())), [true, true, false]);
        assert_eq!(passes(&Statement::store(own, g.load(agents))), [true, true, false]);
        assert_eq!(passes(&Statement::store(agents, g.load(own))), [true, true, false]);
        assert_eq!(passes(&Statement::Jump(Label(1))), [false; 3]);
        assert_eq!(passes(&Statement::Call(ProcedureId(0))), [false; 3]);
    }

    #[test]
    fn a_register_is_written_once_before_it_is_read() {
        let passes = |code: &[Instruction]| {
            let procedure = Procedure { code: code.to_vec(), registers: 2, ..Procedure::default() };
            program(&Program { procedures: vec![procedure], ..Program::default() }).is_ok()
        };
        let write = Instruction::Constant(0, 1.0);
        let read = Instruction::Move { to: 1, from: 0 };
        assert!(passes(&[write.clone(), read.clone()]));
        assert!(!passes(&[read, write.clone()]));
        assert!(!passes(&[write.clone(), write]));
    }
}
