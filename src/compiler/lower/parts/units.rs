//! The value and type of each unit, and the worklist of type inference.
//!
//! A *root* is a unit of the model or of a group, and a *turn* is one lowering of a root. Feedback
//! reads a unit before it is lowered, under a guessed type. If the type turns out otherwise, the
//! roots that read it are *stale*, and get another turn.

use std::collections::VecDeque;
use std::ops::Index;

use super::checks::Check;
use crate::ir::{Slot, Term};
use crate::language::design::UnitId;
use crate::language::nodes::{Type, Value};

/// A type that changes this often depends on itself.
const MOST_CHANGES: u8 = 8;

/// What is known of one unit. Only [`UnitTable`] changes it.
#[derive(Default)]
pub struct UnitState {
    pub ty: Type,
    pub value: Option<Value>,
    /// A named node's value once the data node around it has returned.
    pub fresh: Option<Value>,
    /// A variable's slots.
    pub slots: Vec<Slot>,
    /// Whether its value counts on this row.
    pub counts: Option<Term>,
    /// It is part of a query, and has a value for each neighbour.
    pub is_per_pair: bool,
    /// The checks that its readers make.
    pub checks: Vec<Check>,
    /// It reads what the nodes of a tree have returned.
    pub looks_at_tree: bool,
    /// It has an error, or reads a unit that has.
    pub is_broken: bool,
    readers: Vec<UnitId>,
    started_in: u32,
    finished_in: u32,
    changes: u8,
    is_stale: bool,
}

impl UnitState {
    pub fn is_read(&self) -> bool {
        !self.readers.is_empty()
    }
}

pub struct UnitTable {
    states: Vec<UnitState>,
    root: UnitId,
    turn: u32,
    stale: VecDeque<UnitId>,
    /// Rises with each read of what a tree's nodes have returned.
    tree_reads: usize,
}

impl Index<UnitId> for UnitTable {
    type Output = UnitState;

    fn index(&self, unit: UnitId) -> &UnitState {
        &self.states[unit.0 as usize]
    }
}

impl UnitTable {
    /// Starts from a guess of each unit's type.
    pub fn new(types: &[Type]) -> Self {
        let states = types.iter().map(|&ty| UnitState { ty, ..UnitState::default() }).collect();
        Self { states, root: UnitId(0), turn: 0, stale: VecDeque::new(), tree_reads: 0 }
    }

    fn state(&mut self, unit: UnitId) -> &mut UnitState {
        &mut self.states[unit.0 as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = &UnitState> {
        self.states.iter()
    }

    pub fn begin_turn(&mut self, root: UnitId) {
        self.root = root;
        self.turn += 1;
    }

    /// Notes that a unit is being lowered. Returns false if it was started in this turn already.
    pub fn start(&mut self, unit: UnitId) -> bool {
        let turn = self.turn;
        std::mem::replace(&mut self.state(unit).started_in, turn) != turn
    }

    /// Notes that a unit has its value for this turn.
    pub fn finish(&mut self, unit: UnitId, counts: Term, is_per_pair: bool) {
        self.state(unit).finished_in = self.turn;
        self.state(unit).counts = Some(counts);
        self.state(unit).is_per_pair = is_per_pair;
    }

    pub fn is_finished(&self, unit: UnitId) -> bool {
        self[unit].finished_in == self.turn
    }

    pub fn set_value(&mut self, unit: UnitId, value: Value) {
        self.state(unit).value = Some(value);
    }

    pub fn set_fresh(&mut self, unit: UnitId, fresh: Option<Value>) {
        self.state(unit).fresh = fresh;
    }

    pub fn set_slots(&mut self, unit: UnitId, slots: Vec<Slot>) {
        self.state(unit).slots = slots;
    }

    pub fn set_broken(&mut self, unit: UnitId, is_broken: bool) {
        self.state(unit).is_broken = is_broken;
    }

    /// Keeps what a unit's readers inherit. `tree_reads` is the count from before it was lowered.
    pub fn set_inherited(&mut self, unit: UnitId, checks: Vec<Check>, tree_reads: usize) {
        self.state(unit).checks = checks;
        self.state(unit).looks_at_tree = self.tree_reads != tree_reads;
    }

    pub fn tree_reads(&self) -> usize {
        self.tree_reads
    }

    pub fn note_tree_read(&mut self) {
        self.tree_reads += 1;
    }

    /// Notes that the present root depends on this unit's type.
    pub fn note_read(&mut self, unit: UnitId) {
        let root = self.root;
        if self[unit].readers.last() != Some(&root) {
            self.state(unit).readers.push(root);
        }
    }

    /// Whether `ty` is new for this unit, and inference has not given up on it.
    pub fn needs_retyping(&self, unit: UnitId, ty: Type) -> bool {
        self[unit].ty != ty && self[unit].changes < MOST_CHANGES
    }

    pub fn retype(&mut self, unit: UnitId, ty: Type) {
        let state = self.state(unit);
        state.ty = ty;
        state.changes += 1;
        state.readers.clone().into_iter().for_each(|reader| self.mark_stale(reader));
    }

    pub fn mark_stale(&mut self, root: UnitId) {
        if !std::mem::replace(&mut self.state(root).is_stale, true) {
            self.stale.push_back(root);
        }
    }

    pub fn has_stale(&self) -> bool {
        !self.stale.is_empty()
    }

    pub fn next_stale(&mut self) -> Option<UnitId> {
        let root = self.stale.pop_front()?;
        self.state(root).is_stale = false;
        Some(root)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::nodes::Shape;

    #[test]
    fn a_new_type_gives_each_reader_one_more_turn() {
        let mut units = UnitTable::new(&[Type::default(); 3]);
        units.begin_turn(UnitId(1));
        units.note_read(UnitId(0));
        for len in [2, 3] {
            units.retype(UnitId(0), Type { shape: Shape::Vector(len), is_symbol: false });
        }
        assert_eq!(units.next_stale().map(|root| root.0), Some(1));
        assert!(!units.has_stale());
    }
}
