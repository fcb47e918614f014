//! Slots hold everything that outlives an expression.

use std::sync::Arc;

use super::{Origin, Term};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(pub u32);

/// A group of agents. Groups are numbered in the order of their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Group(pub u32);

/// The model, or the group for each of whose agents something exists or is done.
pub type Level = Option<Group>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Written before the first row and never again.
    Constant,
    Changing,
    /// Private to a thread, and valid only while it works on one agent.
    Local,
}

/// What a slot is to its node. Only code that people read cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotRole {
    Plain,
    Called(&'static str),
    /// It holds the value that this other slot takes on for the next row.
    NextOf(Slot),
    /// It says whether this node is running.
    FlagOf(Origin),
    /// Nothing reads it. A store to it shows where the node's tick starts.
    Signpost,
}

#[derive(Clone, Debug)]
pub struct SlotInfo {
    pub level: Level,
    pub storage: Storage,
    /// Above 1 for an array.
    pub len: usize,
    /// The first value; 0 without one.
    pub initial: Option<Term>,
    /// The first values of the leading cells of an array.
    pub first_cells: Option<Arc<[Term]>>,
    /// The host writes it before the run.
    pub is_given: bool,
    /// It holds nothing from one row to the next.
    pub is_scratch: bool,
    /// The contents of a constant array. A `Vec` goes into an `Arc` without the copy that a slice would take.
    pub data: Option<Arc<Vec<f64>>>,
    pub origin: Origin,
    pub role: SlotRole,
}

impl SlotInfo {
    pub fn new(level: Level, storage: Storage) -> Self {
        Self {
            level,
            storage,
            len: 1,
            initial: None,
            first_cells: None,
            is_given: false,
            is_scratch: false,
            data: None,
            origin: Origin::NONE,
            role: SlotRole::Plain,
        }
    }
}
