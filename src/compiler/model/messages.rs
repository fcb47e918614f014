//! What a run can say: its faults, its warnings, and the lines of its trees.

use rustc_hash::FxHashMap;

use super::ShownId;
use crate::ir::{FaultId, Level};
use crate::language::nodes::{FaultMessage, NodeId, Type};

/// Code names each by its number.
#[derive(Default)]
pub struct Messages {
    pub faults: Vec<Fault>,
    /// For the fault of a check that a loop makes, that of each element.
    pub faults_of_elements: FxHashMap<FaultId, Vec<FaultId>>,
    pub notes: Vec<Note>,
    /// Notes for the end of a run, by number, each with the row that it tells of or -1.
    pub final_notes: Vec<(usize, ShownId)>,
    pub nan_reports: Vec<NanReport>,
}

impl Messages {
    /// The fault that an agent, or an element, has met.
    pub fn fault(&self, fault: FaultId, agent: usize) -> &Fault {
        let own = self.faults_of_elements.get(&fault).map_or(fault, |faults| faults[agent]);
        &self.faults[own.0 as usize]
    }
}

pub struct Fault {
    pub node: Option<NodeId>,
    pub level: Level,
    pub message: FaultMessage,
}

impl Fault {
    pub fn add_to(self, faults: &mut Vec<Fault>) -> FaultId {
        faults.push(self);
        FaultId(faults.len() as u32 - 1)
    }
}

/// A line that a tree can say.
pub struct Note {
    /// `None` if the solver says it.
    pub node: Option<NodeId>,
    pub parts: Vec<Part>,
    pub is_warning: bool,
}

pub enum Part {
    Text(String),
    Value(Type),
}

/// Where a decision keeps the first comparison that has read NaN for it.
#[derive(Clone, Copy)]
pub struct NanReport {
    pub level: Level,
    /// The number of that comparison's note, plus 1. It is 0 until there is one.
    pub note: ShownId,
    pub row: ShownId,
}
