//! Gives each slot that is used a place in memory.

use crate::diagnostic::Result;
use crate::ir::{
    Combine, Graph, Instruction, Kernel, Op, Place, Procedure, Program, Slot, SolverVectors, Space,
    Storage,
};
use crate::model::{Dynamics, MOST_CELLS, too_much_state};

pub fn used_slots(procedures: &[Procedure], kernels: &[Kernel], also: &[Slot]) -> Vec<Slot> {
    let in_code =
        procedures.iter().flat_map(|procedure| &procedure.code).filter_map(Instruction::slot);
    let mut used: Vec<_> =
        in_code.chain(kernels.iter().flat_map(Kernel::slots)).chain(also.iter().copied()).collect();
    used.sort_unstable();
    used.dedup();
    used
}

/// States whose rates end in the same operation lie side by side, so that a row of like blocks reads
/// and writes neighbouring cells.
fn like_beside_like(g: &Graph, model: &Dynamics) -> Vec<usize> {
    let mut kinds = indexmap::IndexMap::<_, Vec<usize>>::new();
    for (at, state) in model.states.iter().enumerate() {
        let last = Some(g.op(state.rate)).filter(|op| matches!(op, Op::Unary(_) | Op::Binary(_)));
        kinds.entry(last.filter(|_| !model.method.is_implicit())).or_default().push(at);
    }
    kinds.into_values().flatten().collect()
}

/// States come first, and then their rates in the same order, so that the solver sees two vectors.
pub fn place_slots(
    g: &Graph,
    model: &Dynamics,
    rates: &[Slot],
    used: &[Slot],
    mut program: Program,
) -> Result<Program> {
    program.group_sizes = model.group_sizes.clone();
    program.walls = model.walls.clone();
    program.states = model.states.iter().map(|state| (state.slot, state.fault)).collect();
    program.places = vec![Place::default(); g.slots().count()];
    let place = |program: &mut Program, slot: Slot| {
        let info = g.info(slot);
        let (space, agents, end) = match (info.storage, info.level) {
            (Storage::Local, _) => (Space::Local, 1, &mut program.locals_len),
            (_, None) => (Space::Model, 1, &mut program.memory_len),
            // A column of an empty group has a cell, so that any index can be clamped into it.
            (_, Some(group)) => {
                (Space::Agent, model.group_sizes[group.0 as usize].max(1), &mut program.memory_len)
            }
        };
        let known = &mut program.places[slot.0 as usize];
        if known.len == 0 {
            *known = Place { offset: *end, len: info.len, agents, space };
            *end = end.saturating_add(info.len.saturating_mul(agents));
            program.tables.extend(info.data.map(|data| (slot, data)));
        }
    };
    let order = like_beside_like(g, model);
    order.iter().for_each(|&at| place(&mut program, model.states[at].slot));
    let len = program.memory_len;
    order.iter().for_each(|&at| place(&mut program, rates[at]));
    let has_stages =
        |kernel: &Kernel| matches!(kernel, Kernel::Combine(Combine { is_last: false, .. }));
    program.vectors = SolverVectors {
        len,
        state: 0,
        rate: len,
        saved: len.saturating_mul(2),
        sum: len.saturating_mul(3),
    };
    if program.kernels.iter().any(has_stages) {
        program.memory_len = len.saturating_mul(4);
    }
    used.iter().for_each(|&slot| place(&mut program, slot));
    if program.memory_len > MOST_CELLS { Err(too_much_state()) } else { Ok(program) }
}
