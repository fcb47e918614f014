//! A compiled model: flat procedures, the kernels that they call, and where each slot lives.

use std::sync::Arc;

pub use super::op::{BinaryVisitor, UnaryVisitor};
use super::{
    Binary, FaultId, Kernel, Label, Level, Origin, ProcedureId, SITE_OPERANDS, SiteOp, Slot,
    SolverVectors, Unary,
};

/// Holds a float within one statement; none is live across a call or a backward jump.
pub type Register = u32;

#[derive(Clone, Debug)]
pub enum Instruction {
    Constant(Register, f64),
    Load(Register, Slot),
    LoadAt {
        to: Register,
        array: Slot,
        index: Register,
    },
    LoadAcross {
        to: Register,
        column: Slot,
        agent: Register,
    },
    AgentId(Register),
    Unary(Register, Unary, Register),
    Binary(Register, Binary, Register, Register),
    Select {
        to: Register,
        when: Register,
        then: Register,
        otherwise: Register,
    },
    Site(Register, SiteOp, [Register; SITE_OPERANDS]),
    /// Joins the arms of a branch. Only this writes a register in more than one place.
    Move {
        to: Register,
        from: Register,
    },
    Store(Slot, Register),
    StoreAt {
        array: Slot,
        index: Register,
        value: Register,
    },
    Check {
        failed: Register,
        value: Register,
        fault: FaultId,
    },
    /// Where the label that `Procedure::labels` puts here stands.
    Label,
    Jump(Label),
    Branch {
        condition: Register,
        yes: Label,
        no: Label,
    },
    Dispatch {
        index: Register,
        targets: Box<[Label]>,
    },
    Call(ProcedureId),
    Kernel(usize),
    /// Moves on to the next agent and jumps to `again`, unless this one was the thread's last.
    NextAgent {
        again: Label,
    },
}

/// Visits the registers that an instruction reads, through a shared or a mutable reference.
macro_rules! for_each_read {
    ($instruction:expr, $visit:expr) => {{
        use Instruction::*;
        match $instruction {
            LoadAt { index: a, .. }
            | LoadAcross { agent: a, .. }
            | Unary(_, _, a)
            | Move { from: a, .. }
            | Store(_, a)
            | Branch { condition: a, .. }
            | Dispatch { index: a, .. } => [a].into_iter().for_each($visit),
            Binary(_, _, a, b)
            | StoreAt { index: a, value: b, .. }
            | Check { failed: a, value: b, .. } => [a, b].into_iter().for_each($visit),
            Select { when, then, otherwise, .. } => {
                [when, then, otherwise].into_iter().for_each($visit)
            }
            Site(_, _, operands) => operands.into_iter().for_each($visit),
            Constant(..) | Load(..) | AgentId(_) => {}
            Label | Jump(_) | Call(_) | Kernel(_) | NextAgent { .. } => {}
        }
    }};
}

impl Instruction {
    pub fn written(&self) -> Option<Register> {
        use Instruction::*;
        match *self {
            Constant(to, _) | Load(to, _) | AgentId(to) | Unary(to, ..) | Binary(to, ..) => {
                Some(to)
            }
            LoadAt { to, .. } | LoadAcross { to, .. } | Select { to, .. } | Move { to, .. } => {
                Some(to)
            }
            Site(to, ..) => Some(to),
            Store(..) | StoreAt { .. } | Check { .. } | Call(_) | Kernel(_) => None,
            Label | Jump(_) | Branch { .. } | Dispatch { .. } | NextAgent { .. } => None,
        }
    }

    /// Whether it only fetches a value, and reads no register.
    pub fn is_leaf(&self) -> bool {
        matches!(self, Self::Constant(..) | Self::Load(..) | Self::AgentId(_))
    }

    pub fn for_each_read(&self, mut visit: impl FnMut(Register)) {
        for_each_read!(self, |register: &Register| visit(*register));
    }

    pub fn replace_reads(&mut self, replacement: impl Fn(Register) -> Register) {
        for_each_read!(self, |register: &mut Register| *register = replacement(*register));
    }

    pub fn slot(&self) -> Option<Slot> {
        use Instruction::*;
        match *self {
            Load(_, slot) | Store(slot, _) | LoadAcross { column: slot, .. } => Some(slot),
            LoadAt { array, .. } | StoreAt { array, .. } => Some(array),
            _ => None,
        }
    }

    pub fn for_each_target(&self, mut visit: impl FnMut(Label)) {
        match self {
            Instruction::Jump(label) | Instruction::NextAgent { again: label } => visit(*label),
            Instruction::Branch { yes, no, .. } => {
                visit(*yes);
                visit(*no);
            }
            Instruction::Dispatch { targets, .. } => {
                for &target in targets {
                    visit(target);
                }
            }
            _ => {}
        }
    }
}

#[derive(Default)]
pub struct Procedure {
    /// Only what is called from outside has a name.
    pub name: Option<&'static str>,
    pub code: Vec<Instruction>,
    /// The node behind each instruction.
    pub origins: Vec<Origin>,
    /// The position of each label in `code`.
    pub labels: Vec<usize>,
    pub registers: usize,
    /// It runs too seldom to repay compiling as scalar code.
    pub is_cold: bool,
}

/// Where a slot lives. Cell `k` of agent `i` is at `offset + k * agents + i`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub offset: usize,
    pub len: usize,
    /// The size of the group; 1 for a slot of the model or a local one.
    pub agents: usize,
    pub space: Space,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Space {
    #[default]
    Model,
    Agent,
    Local,
}

#[derive(Default)]
pub struct Program {
    pub procedures: Vec<Procedure>,
    pub kernels: Vec<Kernel>,
    pub places: Vec<Place>,
    pub tables: Vec<(Slot, Arc<Vec<f64>>)>,
    pub memory_len: usize,
    pub locals_len: usize,
    pub vectors: SolverVectors,
    /// The states in the solver's vectors, and what to report if one is not finite.
    pub states: Vec<(Slot, FaultId)>,
    pub group_sizes: Vec<usize>,
    pub grids: usize,
    pub site: Arc<crate::numerics::floor::Site>,
}

impl Program {
    pub fn place(&self, slot: Slot) -> Place {
        self.places[slot.0 as usize]
    }

    /// All cells of some slots that lie side by side.
    pub fn cells(&self, slots: &[Slot]) -> std::ops::Range<usize> {
        let (Some(&first), Some(&last)) = (slots.first(), slots.last()) else { return 0..0 };
        let last = self.place(last);
        self.place(first).offset..last.offset + last.len * last.agents
    }

    /// The stretches of memory that lie between the tables, which no run changes.
    pub fn cells_outside_tables(&self) -> Vec<std::ops::Range<usize>> {
        let mut tables: Vec<_> = self.tables.iter().map(|&(slot, _)| self.cells(&[slot])).collect();
        tables.sort_by_key(|table| table.start);
        let mut stretches = Vec::new();
        let mut start = 0;
        for table in tables {
            stretches.push(start..table.start);
            start = table.end;
        }
        stretches.push(start..self.memory_len);
        stretches
    }

    /// The cells of one slot. If there is a slot for each element of a loop, theirs, in the order in which
    /// the loop would have them.
    pub fn cells_as_loop(&self, slots: &[Slot]) -> Vec<usize> {
        let ranges: Vec<_> = slots.iter().map(|&slot| self.cells(&[slot])).collect();
        let len = ranges.iter().map(ExactSizeIterator::len).min().unwrap_or(0);
        (0..len).flat_map(|cell| ranges.iter().map(move |range| range.start + cell)).collect()
    }

    pub fn size(&self, level: Level) -> usize {
        match level {
            Some(group) => self.group_sizes[group.0 as usize],
            None => 1,
        }
    }
}
