//! The work that a program hands to Rust: what needs all agents at once, and what leaves the run.

use std::sync::Arc;

use super::{
    Binary, FaultId, Fold, Group, Jacobian, Level, Origin, ProcedureId, ProductShape,
    SITE_OPERANDS, SiteOp, Slot, Unary,
};
use crate::numerics::solver::runge_kutta::Update;

/// Work that is the same in every engine, and is written in Rust.
pub enum Kernel {
    /// Runs a procedure that loops over the agents of a group.
    Each {
        group: Group,
        body: ProcedureId,
        in_order: bool,
    },
    /// Part of a stage of an explicit method, over all states.
    Update(Update),
    /// Stops the run if an integrator's state is not finite.
    CheckStates,
    /// How far the states are from those of the last stage, each times its weight: the sum, or else the
    /// greatest. `weights` is the first of a vector of slots.
    Spread {
        weights: Slot,
        is_added: bool,
        to: Slot,
    },
    /// The greatest cell of a column whose cells are 0 or more. A NaN is greater than all.
    Greatest {
        column: Slot,
        to: Slot,
    },
    Reduce(Reduce),
    Product(Product),
    Pack(Pack),
    Grid(GridBuild),
    Query(Box<Query>),
    Solve(Box<Solve>),
    Exit(Exit),
    /// Hands each letter that was posted to its receivers.
    Deliver(Vec<Delivery>),
    ImplicitStep(ImplicitStep),
    Fmu {
        call: super::FmuCall,
        operands: Vec<Slot>,
        results: Vec<Slot>,
    },
}

/// A step of the theta method over all states at once, for agents whose rates read each other.
pub struct ImplicitStep {
    pub rates: ProcedureId,
    /// The exact slopes, if it has them, and the procedure that computes them.
    pub jacobian: Option<(Jacobian, ProcedureId)>,
    pub theta: f64,
    pub dt: f64,
    /// See [`SolveSpec::fallback`](super::SolveSpec).
    pub fallback: Option<Slot>,
    pub fault: FaultId,
}

/// Where the solver's vectors start. Each has `len` cells.
#[derive(Clone, Copy, Default)]
pub struct SolverVectors {
    pub len: usize,
    pub state: usize,
    pub rate: usize,
}

impl SolverVectors {
    /// The scratch vectors follow the rates.
    pub fn scratch(&self, number: usize) -> usize {
        self.rate.saturating_add(self.len.saturating_mul(number + 1))
    }
}

impl Kernel {
    /// The lists of columns that it reads of neighbours.
    pub fn neighbour_columns(&self) -> impl Iterator<Item = &Arc<[Slot]>> {
        let steps = if let Kernel::Query(query) = self { &query.tape.steps[..] } else { &[] };
        steps.iter().filter_map(|step| {
            if let TapeStep::Other(slots) = &step.1 { Some(slots) } else { None }
        })
    }

    /// The other slots that it reads or writes itself.
    pub fn slots(&self) -> Vec<Slot> {
        match self {
            Kernel::Reduce(reduce) => vec![reduce.column, reduce.to],
            Kernel::Spread { weights: from, to, .. } | Kernel::Greatest { column: from, to } => {
                vec![*from, *to]
            }
            Kernel::Product(product) => vec![product.left, product.right, product.to],
            Kernel::Pack(pack) => vec![pack.from, pack.to],
            Kernel::Grid(build) => build.slots(),
            Kernel::Query(query) => query.slots(),
            Kernel::Solve(solve) => solve.slots(),
            Kernel::Exit(Exit { what: Outgoing::Call { result, .. }, values, .. }) => {
                values.iter().chain([result]).copied().collect()
            }
            Kernel::Exit(exit) => exit.values.clone(),
            Kernel::Deliver(deliveries) => {
                deliveries.iter().flat_map(|delivery| delivery.contents.iter().copied()).collect()
            }
            Kernel::ImplicitStep(step) => {
                let mut slots = Vec::from_iter(step.fallback);
                if let Some((jacobian, _)) = &step.jacobian {
                    slots.extend(jacobian.slots());
                }
                slots
            }
            Kernel::Fmu { operands, results, .. } => [&operands[..], results].concat(),
            Kernel::Each { .. } | Kernel::Update(_) | Kernel::CheckStates => Vec::new(),
        }
    }

    /// The procedures that it calls.
    pub fn procedures(&self) -> Vec<ProcedureId> {
        match self {
            Kernel::Each { body, .. } => vec![*body],
            Kernel::Solve(solve) => vec![solve.compute_residuals, solve.compute_jacobian],
            Kernel::Deliver(deliveries) => {
                deliveries.iter().map(|delivery| delivery.body).collect()
            }
            Kernel::ImplicitStep(step) => {
                step.jacobian.iter().map(|exact| exact.1).chain([step.rates]).collect()
            }
            Kernel::Update(_)
            | Kernel::CheckStates
            | Kernel::Spread { .. }
            | Kernel::Greatest { .. }
            | Kernel::Reduce(_)
            | Kernel::Product(_)
            | Kernel::Pack(_)
            | Kernel::Grid(_)
            | Kernel::Query(_)
            | Kernel::Fmu { .. }
            | Kernel::Exit(_) => Vec::new(),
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

/// Folds a column over all agents of a group, in their order. A sum starts from -0, which leaves the
/// first cell as it is.
pub struct Reduce {
    pub fold: Fold,
    pub group: Group,
    pub column: Slot,
    pub to: Slot,
    pub origin: Origin,
}

/// Multiplies two matrices. An operand with one cell has that value everywhere.
pub struct Product {
    pub shape: ProductShape,
    pub left: Slot,
    pub right: Slot,
    pub to: Slot,
    pub origin: Origin,
    /// The left one comes from a [`Pack`], and the right one is a vector.
    pub is_packed: bool,
}

/// Copies a matrix into the order in which its product with a vector is quickest.
pub struct Pack {
    pub from: Slot,
    pub to: Slot,
    pub rows: usize,
    pub columns: usize,
}

impl Pack {
    /// The copy has room for a multiple of this many rows, so that its parts start on cache lines.
    pub const ROWS_IN_A_LINE: usize = 8;
}

pub struct GridBuild {
    pub grid: usize,
    pub radii: Slot,
    pub members: Vec<GridMember>,
}

impl GridBuild {
    fn slots(&self) -> Vec<Slot> {
        let mut slots = vec![self.radii];
        for member in &self.members {
            slots.push(member.active);
            slots.extend(&member.position);
        }
        slots
    }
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
    /// Its `position` is not the asker's place in the grid.
    pub is_shifted: bool,
    pub fold: Fold,
    pub asks: Slot,
    pub radius: Slot,
    pub position: Vec<Slot>,
    /// If it is given, walls and these doors hide neighbours.
    pub shut_doors: Option<Slot>,
    /// The unit direction and half the width of the only strip that is searched.
    pub strip: Option<[Slot; 3]>,
    pub tape: Tape,
    pub outputs: Vec<Slot>,
    pub count: Option<Slot>,
    pub origin: Origin,
}

impl Query {
    fn slots(&self) -> Vec<Slot> {
        let mut slots = [&[self.asks, self.radius][..], &self.position, &self.outputs].concat();
        slots.extend(self.shut_doors);
        slots.extend(self.strip.iter().flatten());
        slots.extend(self.count);
        for (_, step) in &self.tape.steps {
            if let TapeStep::Own(slot) | TapeStep::LoadAt(slot, _) | TapeStep::LoadAcross(slot, _) =
                *step
            {
                slots.push(slot);
            }
        }
        slots
    }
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
    /// A slot for each member of the grid. Queries that read the same share the list.
    Other(Arc<[Slot]>),
    LoadAt(Slot, usize),
    LoadAcross(Slot, usize),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    /// Quick operations with a number for their left, or their right, operand.
    OfConstant(Binary, f64, usize),
    ByConstant(Binary, usize, f64),
    Select([usize; 3]),
    Site(SiteOp, [usize; SITE_OPERANDS]),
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
    pub fallback: Option<Slot>,
    pub status: Slot,
    pub origin: Origin,
}

impl Solve {
    fn slots(&self) -> Vec<Slot> {
        let mut slots = [&self.unknowns[..], &self.residuals, &[self.status]].concat();
        slots.extend(self.jacobian.iter().map(|&(_, _, slot)| slot));
        slots.extend(self.fallback);
        slots
    }
}
