//! Gives each slot that is used a place in memory.

use rustc_hash::FxHashSet;

use crate::foundation::diagnostic::Result;
use crate::ir::{
    FaultId, Graph, Instruction, Kernel, Place, Procedure, Program, Slot, SolverVectors, Space,
    Storage,
};
use crate::language::{MOST_CELLS, too_much_state};

/// A vector is loaded quickest from the start of a cache line, where the memory starts too.
const CELLS_IN_A_LINE: usize = 8;
/// A slot of this many cells is worth the gap that lets it start there.
const SHORTEST_ALIGNED: usize = 32;

/// A slot of the model that no code names, and that lies in one cell of a column.
#[derive(Clone, Copy)]
pub struct Alias {
    pub slot: Slot,
    pub column: Slot,
    pub index: usize,
}

/// What the memory must hold beside the slots that the code names.
pub struct MemoryLayout {
    /// In the order of the solver's vectors, each with what to report if it is not finite.
    pub states: Vec<(Slot, FaultId)>,
    pub rates: Vec<Slot>,
    /// Other slots that must lie side by side.
    pub vectors: Vec<Vec<Slot>>,
    /// The slots that the host reads or writes.
    pub kept: Vec<Slot>,
    /// Their columns are among those.
    pub aliases: Vec<Alias>,
    pub site: std::sync::Arc<crate::numerics::floor::Site>,
}

/// The slots that the code and the kernels name, and those that are `also` wanted, in order.
pub(super) fn used_slots(procedures: &[Procedure], kernels: &[Kernel], also: &[Slot]) -> Vec<Slot> {
    let in_code =
        procedures.iter().flat_map(|procedure| &procedure.code).filter_map(Instruction::slot);
    let mut used: Vec<_> =
        in_code.chain(kernels.iter().flat_map(Kernel::slots)).chain(also.iter().copied()).collect();
    let mut seen = FxHashSet::default();
    let lists = kernels.iter().flat_map(Kernel::neighbour_columns);
    used.extend(lists.filter(|list| seen.insert(list.as_ptr())).flat_map(|list| list.iter()));
    used.sort_unstable();
    used.dedup();
    used
}

impl MemoryLayout {
    /// States come first, and then their rates in the same order, so that the solver sees two vectors.
    pub(super) fn place_slots(
        &self,
        g: &Graph,
        used: &[Slot],
        mut program: Program,
    ) -> Result<Program> {
        program.site = self.site.clone();
        program.states = self.states.clone();
        // Of several states that are not finite, the one that was lowered first is reported.
        program.states.sort_by_key(|state| state.0);
        program.places = vec![Place::default(); g.slots().count()];
        let place = |program: &mut Program, slot: Slot| {
            let info = g.info(slot);
            let space = match (info.storage, info.level) {
                (Storage::Local, _) => Space::Local,
                (_, None) => Space::Model,
                (_, Some(_)) => Space::Agent,
            };
            // A column of an empty group has a cell, so that any index can be clamped into it.
            let agents = if space == Space::Agent { program.size(info.level).max(1) } else { 1 };
            let end = if space == Space::Local {
                &mut program.locals_len
            } else {
                &mut program.memory_len
            };
            let known = &mut program.places[slot.0 as usize];
            if known.len == 0 {
                *known = Place { offset: *end, len: info.len, agents, space };
                *end = end.saturating_add(info.len.saturating_mul(agents));
                program.tables.extend(info.data.map(|data| (slot, data)));
            }
        };
        for &(state, _) in &self.states {
            place(&mut program, state);
        }
        let len = program.memory_len;
        for &rate in &self.rates {
            place(&mut program, rate);
        }
        program.vectors = SolverVectors { len, state: 0, rate: len };
        let scratch = program.kernels.iter().filter_map(|kernel| match kernel {
            Kernel::Update(update) => update.scratch().into_iter().max()?,
            _ => None,
        });
        program.memory_len =
            program.vectors.scratch(scratch.map(|last| last + 1).max().unwrap_or(0));
        for &slot in self.vectors.iter().flatten() {
            place(&mut program, slot);
        }
        for &slot in used {
            let info = g.info(slot);
            let is_long = info.len.saturating_mul(program.size(info.level)) >= SHORTEST_ALIGNED;
            if is_long && program.place(slot).len == 0 && program.memory_len <= MOST_CELLS {
                program.memory_len = program.memory_len.next_multiple_of(CELLS_IN_A_LINE);
            }
            place(&mut program, slot);
        }
        for &Alias { slot, column, index } in &self.aliases {
            let offset = program.place(column).offset + index;
            program.places[slot.0 as usize] =
                Place { offset, len: 1, agents: 1, space: Space::Model };
        }
        if program.memory_len > MOST_CELLS { Err(too_much_state()) } else { Ok(program) }
    }
}
