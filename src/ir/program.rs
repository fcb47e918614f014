//! A compiled model: flat procedures, the kernels that they call, and where each slot lives.

use std::sync::Arc;

pub use super::op::{BinaryVisitor, UnaryVisitor};
use super::{Binary, FaultId, Fold, Group, Label, Level, Origin, ProcedureId, Slot, Unary, WallOp};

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
    Wall(Register, WallOp, [Register; 4]),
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
            Wall(to, ..) => Some(to),
            _ => None,
        }
    }

    pub fn for_each_read(&self, mut visit: impl FnMut(Register)) {
        use Instruction::*;
        let mut all = |registers: &[Register]| registers.iter().copied().for_each(&mut visit);
        match *self {
            LoadAt { index: a, .. } | LoadAcross { agent: a, .. } | Unary(_, _, a) => all(&[a]),
            Move { from: a, .. } | Store(_, a) => all(&[a]),
            Branch { condition: a, .. } | Dispatch { index: a, .. } => all(&[a]),
            Binary(_, _, a, b) | StoreAt { index: a, value: b, .. } => all(&[a, b]),
            Check { failed, value, .. } => all(&[failed, value]),
            Select { when, then, otherwise, .. } => all(&[when, then, otherwise]),
            Wall(_, _, arguments) => all(&arguments),
            _ => {}
        }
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
            Instruction::Branch { yes, no, .. } => [*yes, *no].into_iter().for_each(visit),
            Instruction::Dispatch { targets, .. } => targets.iter().copied().for_each(visit),
            _ => {}
        }
    }
}

#[derive(Default)]
pub struct Procedure {
    pub code: Vec<Instruction>,
    /// The node behind each instruction.
    pub origins: Vec<Origin>,
    /// The position of each label in `code`.
    pub labels: Vec<usize>,
    pub registers: usize,
    /// It runs too seldom to repay compiling.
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

/// Work that is the same in every engine, and is written in Rust.
pub enum Kernel {
    /// Runs a procedure that loops over the agents of a group.
    Each {
        group: Group,
        body: ProcedureId,
        in_order: bool,
    },
    Combine(Combine),
    /// Stops the run if an integrator's state is not finite.
    CheckStates,
    Grid(GridBuild),
    Query(Box<Query>),
    Solve(Box<Solve>),
    Exit(Exit),
    /// Hands each letter that was posted to its receivers.
    Deliver(Vec<Delivery>),
    /// An implicit step of all states at once: `x = saved + weight * sum + step * rates(x)`.
    Coupled {
        rates: ProcedureId,
        step: f64,
        weight: f64,
        fault: FaultId,
    },
}

/// One stage of an explicit method, over all states: `sum += weight * rate`, and then
/// `state = saved + step * rate`, or at the last stage `saved + step * sum`.
#[derive(Clone, Copy)]
pub struct Combine {
    pub weight: f64,
    pub step: f64,
    /// The first stage saves the state and starts the sum.
    pub is_first: bool,
    pub is_last: bool,
}

/// Where the solver's vectors start. Each has `len` cells.
#[derive(Clone, Copy, Default)]
pub struct SolverVectors {
    pub len: usize,
    pub state: usize,
    pub rate: usize,
    pub saved: usize,
    pub sum: usize,
}

impl Kernel {
    /// The slots that it reads or writes itself.
    pub fn slots(&self) -> Vec<Slot> {
        match self {
            Kernel::Grid(build) => {
                let members = build.members.iter();
                members
                    .flat_map(|member| member.position.iter().chain([&member.active]))
                    .chain([&build.radii])
                    .copied()
                    .collect()
            }
            Kernel::Query(query) => {
                let in_tape = query.tape.steps.iter().flat_map(|(_, step)| match step {
                    TapeStep::Own(slot)
                    | TapeStep::LoadAt(slot, _)
                    | TapeStep::LoadAcross(slot, _) => std::slice::from_ref(slot),
                    TapeStep::Other(slots) => slots,
                    _ => &[],
                });
                let own = query
                    .position
                    .iter()
                    .chain(&query.outputs)
                    .chain(&query.count)
                    .chain([&query.asks, &query.radius]);
                own.chain(in_tape).copied().collect()
            }
            Kernel::Solve(solve) => {
                let entries = solve.jacobian.iter().map(|entry| &entry.2);
                solve
                    .unknowns
                    .iter()
                    .chain(&solve.residuals)
                    .chain(entries)
                    .chain([&solve.status])
                    .copied()
                    .collect()
            }
            Kernel::Exit(Exit { what: Outgoing::Call { result, .. }, values, .. }) => {
                values.iter().chain([result]).copied().collect()
            }
            Kernel::Exit(exit) => exit.values.clone(),
            Kernel::Deliver(deliveries) => {
                deliveries.iter().flat_map(|delivery| delivery.contents.iter().copied()).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// Values that leave a tick.
#[derive(Clone)]
pub struct Exit {
    pub what: Outgoing,
    pub level: Level,
    pub values: Vec<Slot>,
}

#[derive(Clone, Copy)]
pub enum Outgoing {
    Note(usize),
    /// For the delivery of this number.
    Letter(usize),
    Call {
        function: usize,
        result: Slot,
    },
}

#[derive(Clone)]
pub struct Delivery {
    pub group: Group,
    /// Where the receivers find a letter's values.
    pub contents: Vec<Slot>,
    /// Holds the id of the only agent that can accept it.
    pub only_receiver: Option<Slot>,
    /// Loops over receivers.
    pub body: ProcedureId,
}

pub struct GridBuild {
    pub grid: usize,
    pub radii: Slot,
    pub members: Vec<GridMember>,
}

#[derive(Clone)]
pub struct GridMember {
    pub group: Group,
    pub active: Slot,
    pub position: Vec<Slot>,
}

pub struct Query {
    pub grid: usize,
    pub asker: Level,
    /// Only the present agent asks, instead of its whole group.
    pub is_single: bool,
    pub fold: Fold,
    pub asks: Slot,
    pub radius: Slot,
    pub position: Vec<Slot>,
    pub tape: Tape,
    pub outputs: Vec<Slot>,
    pub count: Option<Slot>,
    pub origin: Origin,
}

/// A pair expression, run over many pairs at a time. Each step fills one lane buffer.
#[derive(Default)]
pub struct Tape {
    /// The buffer that each step writes is never one that it reads.
    pub steps: Vec<(usize, TapeStep)>,
    /// The first four hold `distance` and the axes of `away` before any step runs.
    pub buffers: usize,
    pub reads_away: bool,
    pub filter: Option<usize>,
    pub results: Vec<usize>,
}

pub enum TapeStep {
    Constant(f64),
    /// A slot of the model or of the asker.
    Own(Slot),
    /// A slot for each member of the grid.
    Other(Vec<Slot>),
    LoadAt(Slot, usize),
    LoadAcross(Slot, usize),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    Select([usize; 3]),
    Wall(WallOp, [usize; 4]),
}

/// Finds the `unknowns` at which all `residuals` are 0, starting from their present values.
pub struct Solve {
    pub unknowns: Vec<Slot>,
    pub residuals: Vec<Slot>,
    pub compute_residuals: ProcedureId,
    /// Row, column and value of each entry that may not be 0.
    pub jacobian: Vec<(usize, usize, Slot)>,
    pub compute_jacobian: ProcedureId,
    pub is_linear: bool,
    pub status: Slot,
    pub origin: Origin,
}

/// Why a solve failed. It is the job's last output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsolved {
    Singular = 1,
    Diverged = 2,
    NotFinite = 3,
}

pub type Wall = [[f64; 2]; 2];

#[derive(Default)]
pub struct Program {
    pub procedures: Vec<Procedure>,
    pub kernels: Vec<Kernel>,
    pub places: Vec<Place>,
    pub tables: Vec<(Slot, Arc<[f64]>)>,
    pub memory_len: usize,
    pub locals_len: usize,
    pub vectors: SolverVectors,
    /// The states in the solver's vectors, and what to report if one is not finite.
    pub states: Vec<(Slot, FaultId)>,
    pub group_sizes: Vec<usize>,
    pub grids: usize,
    pub walls: Vec<Wall>,
}

impl Program {
    pub fn place(&self, slot: Slot) -> Place {
        self.places[slot.0 as usize]
    }

    pub fn size(&self, level: Level) -> usize {
        level.map_or(1, |group| self.group_sizes[group.0 as usize])
    }
}
