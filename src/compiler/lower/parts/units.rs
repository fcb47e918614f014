//! The value of each unit, and what its readers inherit from it.

use std::ops::{Index, IndexMut};

use super::checks::Check;
use crate::ir::{Graph, Slot, Term};
use crate::language::design::UnitId;
use crate::language::nodes::Value;

#[derive(Default)]
pub struct UnitState {
    /// Feedback may give it wires before it is lowered.
    pub value: Option<Value>,
    /// A named node's value once the data node around it has returned.
    pub fresh: Option<Value>,
    /// A variable's slots.
    pub slots: Vec<Slot>,
    /// Whether its value counts on this row. It has one once it is lowered.
    pub counts: Option<Term>,
    /// It is part of a query, and has a value for each neighbour.
    pub is_per_pair: bool,
    /// The checks that its readers make.
    pub checks: Vec<Check>,
    /// It reads what the nodes of a tree have returned.
    pub looks_at_tree: bool,
    /// It has an error, or reads a unit that has.
    pub is_broken: bool,
    pub is_started: bool,
    pub is_read: bool,
}

pub struct UnitTable {
    states: Vec<UnitState>,
    /// Rises with each read of what a tree's nodes have returned.
    tree_reads: usize,
}

impl Index<UnitId> for UnitTable {
    type Output = UnitState;

    fn index(&self, unit: UnitId) -> &UnitState {
        &self.states[unit.0 as usize]
    }
}

impl IndexMut<UnitId> for UnitTable {
    fn index_mut(&mut self, unit: UnitId) -> &mut UnitState {
        &mut self.states[unit.0 as usize]
    }
}

impl UnitTable {
    pub fn new(count: usize) -> Self {
        Self { states: (0..count).map(|_| UnitState::default()).collect(), tree_reads: 0 }
    }

    pub fn iter(&self) -> impl Iterator<Item = &UnitState> {
        self.states.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut UnitState> {
        self.states.iter_mut()
    }

    /// A unit's value once all are lowered. It may be a loop.
    pub fn value(&self, g: &Graph, unit: UnitId) -> Value {
        self[unit].value.clone().unwrap_or_else(|| Value::float(g.constant(0.0)))
    }

    pub fn tree_reads(&self) -> usize {
        self.tree_reads
    }

    pub fn note_tree_read(&mut self) {
        self.tree_reads += 1;
    }
}
