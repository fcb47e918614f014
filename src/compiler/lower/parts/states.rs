//! The table of blocks' states, and of the regions that say when those are live.

use rustc_hash::FxHashMap;

use crate::compiler::model::Dynamics;
use crate::ir::{Slot, Term};
use crate::language::nodes::NodeId;

/// The blocks that control reaches together.
#[derive(Clone, Copy)]
pub struct Region {
    pub is_subdiagram: bool,
    /// Whether its blocks take a sample now.
    pub sampling: Term,
    /// The number of rows between two samples.
    pub rows: f64,
    /// Outside a subdiagram: whether its blocks are live.
    pub live: Term,
    /// Within `sampled`.
    pub periodic: Option<PeriodicRegion>,
    /// These are made when the first block needs them.
    pub stamp: Option<Slot>,
    pub moves: Option<Term>,
    pub restarting: Option<Term>,
}

#[derive(Clone, Copy)]
pub struct PeriodicRegion {
    /// The input of the `sampled`.
    pub root: NodeId,
    pub offset: f64,
    /// The row of the latest sample.
    pub row: Term,
}

impl Region {
    pub fn of_signals(sampling: Term, live: Term, rows: f64) -> Self {
        Self {
            is_subdiagram: false,
            sampling,
            rows,
            live,
            periodic: None,
            stamp: None,
            moves: None,
            restarting: None,
        }
    }

    pub fn of_subdiagram(one: Term, rows: f64) -> Self {
        Self { is_subdiagram: true, ..Self::of_signals(one, one, rows) }
    }
}

#[derive(Default)]
pub struct StateTable {
    regions: Vec<Region>,
    /// For each block, its indices among the model's continuous states.
    continuous: FxHashMap<NodeId, Vec<usize>>,
    /// For each block inside `sampled`, the slots of its states.
    sampled: FxHashMap<NodeId, Vec<Slot>>,
    /// The bounds of each integrator, whether it is live or not.
    bounds: FxHashMap<Slot, (Term, Term)>,
    /// For each discrete state, the slot from which it takes its next value.
    pending: FxHashMap<Slot, Slot>,
}

impl StateTable {
    pub fn add_region(&mut self, region: Region) -> usize {
        self.regions.push(region);
        self.regions.len() - 1
    }

    pub fn region(&self, index: usize) -> Region {
        self.regions[index]
    }

    pub fn region_mut(&mut self, index: usize) -> &mut Region {
        &mut self.regions[index]
    }

    pub fn add_continuous(&mut self, block: NodeId, index: usize) {
        self.continuous.entry(block).or_default().push(index);
    }

    /// A block's indices among the model's continuous states.
    pub fn of_block(&self, block: NodeId) -> &[usize] {
        self.continuous.get(&block).map_or(&[], Vec::as_slice)
    }

    pub fn add_sampled(&mut self, block: NodeId, state: Slot) {
        self.sampled.entry(block).or_default().push(state);
    }

    /// The slot of one of a block's states, whether the solver moves it or `sampled`.
    pub fn slot(&self, model: &Dynamics, block: NodeId, element: usize) -> Option<Slot> {
        match self.sampled.get(&block) {
            Some(slots) => slots.get(element).copied(),
            None => Some(model.states[*self.of_block(block).get(element)?].slot),
        }
    }

    pub fn slots(&self, model: &Dynamics, block: NodeId) -> Vec<Slot> {
        (0..).map_while(|element| self.slot(model, block, element)).collect()
    }

    /// The blocks that have such states, in the order of their nodes.
    pub fn blocks(&self) -> Vec<NodeId> {
        let mut blocks: Vec<_> =
            self.continuous.keys().chain(self.sampled.keys()).copied().collect();
        blocks.sort_by_key(|block| block.0);
        blocks
    }

    pub fn set_bounds(&mut self, state: Slot, bounds: Option<(Term, Term)>) {
        self.bounds.extend(bounds.map(|bounds| (state, bounds)));
    }

    pub fn bounds(&self, state: Slot) -> Option<(Term, Term)> {
        self.bounds.get(&state).copied()
    }

    pub fn add_discrete(&mut self, state: Slot, pending: Slot) {
        self.pending.insert(state, pending);
    }

    pub fn pending(&self, state: Slot) -> Slot {
        self.pending[&state]
    }
}
