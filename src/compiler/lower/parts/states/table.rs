//! What is known of blocks' states, beyond what the solver needs.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::compiler::model::ContinuousState;
use crate::ir::{FaultId, Group, Level, Slot, Term};
use crate::language::nodes::{Feedthrough, Link, Migration, NodeId};

#[derive(Default)]
pub struct StateTable {
    /// For each block, the slots of the states that the solver moves.
    pub solved: FxHashMap<NodeId, Vec<Slot>>,
    /// For each block inside `sampled`, the slots of its continuous states.
    pub sampled: FxHashMap<NodeId, Vec<Slot>>,
    /// The latter, each with the rate that its equation stands for, which is 0 in a steady state.
    pub sampled_states: Vec<ContinuousState>,
    /// The slots of what those are yet to add, each with its value in a state that was saved without it.
    pub increments: FxHashMap<Slot, Term>,
    /// The bounds of each integrator, whether it is live or not.
    pub bounds: FxHashMap<Slot, (Term, Term)>,
    pub links: Vec<MarkedLink>,
    /// The wires that `guess` has marked.
    pub guesses: FxHashMap<Term, Guess>,
    /// Wires, each with the value that it is to have if it lies in an algebraic loop.
    pub feedthroughs: Vec<(Feedthrough, Term)>,
    pub migrations: FxHashMap<Slot, Migration>,
    /// The slots that only watch the run, and so are no part of a saved state.
    pub observers: FxHashSet<Slot>,
    /// The constants of an agent that each arrival from a `source` has anew.
    pub renewed: FxHashSet<Slot>,
    /// For each group with a `source`, whether the present agent enters on this row.
    pub enters: FxHashMap<Group, Term>,
}

/// A link whose readers read a wire, in which an analysis can put a probe.
#[derive(Clone, Copy)]
pub struct MarkedLink {
    pub link: Link,
    pub wire: Term,
    /// The output as it stays through a step.
    pub held: Term,
    pub node: NodeId,
    /// The hidden group, if it stands for the elements of a loop.
    pub level: Level,
    /// The row of its first sample.
    pub offset: f64,
    pub is_live: Term,
}

/// An unknown that the user has marked with `guess`.
pub struct Guess {
    /// Where the search for the unknown starts.
    pub start: Term,
    /// In a tree: a wire for the reason why the loop was not solved, and the fault that it raises.
    pub failure: Option<(Term, FaultId)>,
}

impl StateTable {
    /// The slots of a block's states, whether the solver moves them or `sampled`.
    pub fn slots(&self, block: NodeId) -> &[Slot] {
        self.solved.get(&block).or(self.sampled.get(&block)).map_or(&[], Vec::as_slice)
    }

    /// Whether the solver moves any state of a block.
    pub fn is_solved(&self, block: NodeId) -> bool {
        self.solved.contains_key(&block)
    }

    /// The blocks that have continuous states, in the order of their nodes.
    pub fn blocks(&self) -> Vec<NodeId> {
        let mut blocks: Vec<_> = self.solved.keys().chain(self.sampled.keys()).copied().collect();
        blocks.sort_by_key(|block| block.0);
        blocks
    }

    pub fn bounds(&self, state: Slot) -> Option<(Term, Term)> {
        self.bounds.get(&state).copied()
    }
}
