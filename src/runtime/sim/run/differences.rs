//! Reads a model's differences of states from the memory of a run, since params may scale them.

use indexmap::IndexSet;

use crate::compiler::system::{DifferenceSlots, SideSlots};
use crate::ir::Slot;
use crate::numerics::solver::differences::{Difference, Differences};
use crate::numerics::solver::lanes::{Lanes, Mask, fill};
use crate::numerics::solver::tolerance::Blocks;
use crate::runtime::sim::Compiled;

/// `memory` gives the value of a cell. Only the factors differ from one run of a model to another.
pub fn read<L: Lanes>(model: &Compiled, memory: impl Fn(usize) -> L) -> Differences<L> {
    let program = &model.program;
    let cell = |slot: Slot, agent: usize| {
        let place = program.place(slot);
        place.offset + agent.min(place.agents - 1)
    };
    let mut all = Vec::new();
    let mut origins = IndexSet::new();
    let mut blocks = Vec::new();
    for DifferenceSlots { level, origin, sides } in &model.system.differences {
        let (block, _) = origins.insert_full(*origin);
        for agent in 0..program.size(*level) {
            let state = |side: &SideSlots| {
                let element = match side.element {
                    Some(slot) => memory(cell(slot, agent)).at(0) as usize,
                    None => agent,
                };
                cell(side.state, element) - program.vectors.state
            };
            let states = sides.each_ref().map(state);
            let mut factors = sides.each_ref().map(|side| memory(cell(side.factor, agent)));
            // With one side missing, as at the end of a rod, nothing cancels.
            let is_one_sided = Mask::ALL.where_any(&factors, |_, _, factor| !factor.is_normal());
            fill(is_one_sided, &mut factors, 0.0);
            if states[0] != states[1] {
                all.push(Difference { states, factors });
                blocks.push(block);
            }
        }
    }
    Differences { all, blocks: Blocks::new(blocks) }
}
