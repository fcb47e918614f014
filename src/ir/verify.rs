//! Checks that the IR is well formed.
//!
//! A pass that breaks a rule here would otherwise show up much later, as a wrong number or a wild
//! address in native code. The checks run after each pass in debug builds, and so in every test.

use rustc_hash::FxHashSet;

use super::{
    Effect, Graph, Instruction, Kernel, Level, Procedure, ProcedureId, Program, Space, Statement,
    Traits,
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

/// `counts` holds the numbers of procedures and of kernels.
pub fn procedure(
    g: &Graph,
    statements: &[Statement],
    stage: IrStage,
    counts: (usize, usize),
) -> Checking {
    let mut placed = FxHashSet::default();
    for statement in statements {
        if let Statement::Label(label) = statement {
            require(placed.insert(*label), || format!("{label:?} is placed twice"))?;
        }
    }
    let forbidden = match stage {
        IrStage::Lowered => Traits::NONE,
        IrStage::Resolved => Traits::OPEN,
        IrStage::Scheduled(level) => {
            let unbound = Traits::OPEN | Traits::JOB | Traits::PAIR | Traits::UNKNOWN;
            if level.is_none() { unbound | Traits::AGENT } else { unbound }
        }
    };
    for statement in statements {
        let is_known = match *statement {
            Statement::Call(callee) => (callee.0 as usize) < counts.0,
            Statement::Kernel(kernel) => kernel < counts.1,
            _ => statement.targets().iter().all(|label| placed.contains(label)),
        };
        require(is_known, || format!("{statement:?} leads nowhere"))?;
        for term in statement.terms() {
            require(!g.has(term, forbidden), || {
                format!("{statement:?} reads a term that is not bound here")
            })?;
        }
        for slot in statement.effects().iter().filter_map(Effect::target) {
            let is_foreign = matches!(stage, IrStage::Scheduled(level) if ![None, level].contains(&g.level(slot)));
            require(!is_foreign, || format!("{slot:?} belongs to other agents than its writer"))?;
        }
    }
    Ok(())
}

fn flat_procedure(program: &Program, procedure: &Procedure) -> Checking {
    let mut is_written = vec![false; procedure.registers];
    let mut written = Vec::new();
    for instruction in &procedure.code {
        let mut is_sound = match *instruction {
            Instruction::Call(callee) => (callee.0 as usize) < program.procedures.len(),
            Instruction::Kernel(kernel) => kernel < program.kernels.len(),
            _ => instruction.slot().is_none_or(|slot| program.place(slot).len > 0),
        };
        instruction
            .for_each_read(|register| is_sound &= is_written.get(register as usize) == Some(&true));
        instruction.for_each_target(|label| {
            let position = procedure.labels.get(label.0 as usize);
            is_sound &=
                matches!(position.and_then(|&at| procedure.code.get(at)), Some(Instruction::Label));
        });
        // The wide path gives a callee the same buffers as its caller.
        if matches!(instruction, Instruction::Call(_) | Instruction::Kernel(_)) {
            written.drain(..).for_each(|register: usize| is_written[register] = false);
        }
        if let Some(register) = instruction.written() {
            written.extend(Some(register as usize).filter(|&register| register < is_written.len()));
            let before =
                is_written.get_mut(register as usize).map(|known| std::mem::replace(known, true));
            is_sound &= before == Some(false)
                || (before.is_some() && matches!(instruction, Instruction::Move { .. }));
        }
        require(is_sound, || {
            format!("{instruction:?} uses a register, label or slot that it may not")
        })?;
    }
    Ok(())
}

/// Threads may run this procedure at once, so neither it nor its callees may write the model's slots.
fn shares_no_cell(program: &Program, body: ProcedureId) -> Checking {
    let mut waiting = vec![body];
    let mut seen = FxHashSet::default();
    while let Some(procedure) = waiting.pop().map(|id| &program.procedures[id.0 as usize]) {
        for instruction in &procedure.code {
            let callees = match *instruction {
                Instruction::Store(slot, _) | Instruction::StoreAt { array: slot, .. } => {
                    require(program.place(slot).space != Space::Model, || {
                        format!("several threads may write {slot:?}")
                    })?;
                    continue;
                }
                Instruction::Call(callee) => vec![callee],
                Instruction::Kernel(kernel) => program.kernels[kernel].procedures(),
                _ => continue,
            };
            waiting.extend(callees.into_iter().filter(|&callee| seen.insert(callee)));
        }
    }
    Ok(())
}

pub fn program(program: &Program) -> Checking {
    for (slot, place) in program.places.iter().enumerate() {
        let room =
            if place.space == Space::Local { program.locals_len } else { program.memory_len };
        require(place.offset + place.len * place.agents <= room, || {
            format!("slot {slot} lies outside memory")
        })?;
    }
    for kernel in &program.kernels {
        let columns = kernel.neighbour_columns().flat_map(|columns| columns.iter().copied());
        let has_places = columns.chain(kernel.slots()).all(|slot| program.place(slot).len > 0);
        let has_callees =
            kernel.procedures().iter().all(|callee| (callee.0 as usize) < program.procedures.len());
        require(has_places && has_callees, || {
            "a kernel uses a slot or procedure that is not there".to_owned()
        })?;
        if let Kernel::Each { body, in_order: false, .. } = *kernel {
            shares_no_cell(program, body)?;
        }
    }
    program.procedures.iter().try_for_each(|procedure| flat_procedure(program, procedure))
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
            [IrStage::Lowered, IrStage::Resolved, IrStage::Scheduled(None)]
                .map(|stage| procedure(&g, std::slice::from_ref(statement), stage, (0, 0)).is_ok())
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
