//! The kinds of terms.

use std::ops::BitOr;

use super::{Binary, Group, Level, SiteOp, Slot, Unary};

/// A pure scalar expression in a [`Graph`](super::Graph). Operands have lower numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(pub u32);

/// The model's node that something was made for, kept for messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin(pub u32);

impl Origin {
    pub const NONE: Self = Self(u32::MAX);
}

/// What a term computes. Comments list the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Constant(u64),
    Load(Slot),
    /// `index`, which is clamped to the array.
    LoadAt(Slot),
    /// `agent`: that agent's cell of a column.
    LoadAcross(Slot),
    AgentId,
    Unary(Unary),
    Binary(Binary),
    /// `condition, then, otherwise`.
    Select,
    Site(SiteOp),

    /// Stands for a term that may be defined later. Only wires can close a cycle.
    Wire(u32),
    /// `while trees tick, when the row settles, at the solver's stages`.
    Phased,
    /// Bound by the `Solve` that lists it.
    Unknown(u32),
    /// Bound by the `Query` around it.
    Pair(Geometry),
    /// A `Column` for each group of the `Query` around it: the neighbour's value.
    Other,

    /// Job, `value`: a term, computed for all agents of a group so that others can read it.
    Column(Group),
    /// Job: an array of the model, which is read as a column is.
    Array(ArrayOp),
    /// `column, agent`.
    Across,
    /// Job, `radii`, then for each group `active` and a place's coordinates, all columns.
    /// With no dimensions it is just the list of active agents.
    Grid {
        dimensions: u8,
    },
    /// Job, `grid, asks, radius, where`, the asker's coordinates, its sight and its strip if the spec
    /// says so, then the values to fold.
    /// Its outputs are the folded values, then the number of neighbours.
    Query(QuerySpec),
    /// Job, `unknowns..., formulas..., starts...`: makes each unknown equal to its formula.
    /// Its outputs are the unknowns, then 0 or the reason why it failed.
    Solve(SolveSpec),
    /// Job: a request to an FMU, whose operands and outputs that request defines.
    Fmu(FmuCall),
    /// `job`.
    Output(u32),
}

impl Op {
    pub fn loaded(self) -> Option<Slot> {
        match self {
            Op::Load(slot) | Op::LoadAt(slot) | Op::LoadAcross(slot) => Some(slot),
            _ => None,
        }
    }

    /// A job is run by a kernel, and leaves its results in slots.
    pub fn is_job(self) -> bool {
        matches!(
            self,
            Op::Column(_)
                | Op::Array(_)
                | Op::Grid { .. }
                | Op::Query(_)
                | Op::Solve(_)
                | Op::Fmu(_)
        )
    }

    /// Whether it costs more than a mispredicted branch.
    pub fn is_slow(self) -> bool {
        match self {
            Op::Unary(op) => op.is_slow(),
            Op::Binary(op) => op.is_slow(),
            Op::Site(_) => true,
            _ => self.is_job(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ArrayOp {
    /// Its elements, one by one.
    List,
    /// `left, right`, both columns or arrays: the matrix product.
    Product(ProductShape),
}

/// The left matrix is `rows` by `inner`, and the right one `inner` by `columns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProductShape {
    pub rows: u32,
    pub inner: u32,
    pub columns: u32,
}

/// What the neighbour search knows of a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Geometry {
    Distance,
    /// A coordinate of the unit vector from the neighbour to the asker.
    Away(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    Sum,
    Min,
    Max,
    Nearest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct QuerySpec {
    pub asker: Level,
    pub fold: Fold,
    /// 0 goes over a whole group, the asker included.
    pub dimensions: u8,
    pub is_counted: bool,
    /// It belongs to a branch of a tree, so only the agents that get there ask.
    pub on_demand: bool,
    /// The asker looks from its image beyond the seam of a joined floor.
    pub is_shifted: bool,
    /// Walls hide neighbours. One more operand tells which doors are shut.
    pub needs_sight: bool,
    /// Only a strip ahead is searched. Three more operands are its unit direction and half its width.
    pub has_strip: bool,
}

impl QuerySpec {
    /// The number of operands before the values to fold.
    pub fn head_len(self) -> usize {
        4 + usize::from(self.dimensions)
            + usize::from(self.needs_sight)
            + 3 * usize::from(self.has_strip)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SolveSpec {
    pub level: Level,
    /// If there is no solution, this slot is set to 1 for a second attempt.
    pub fallback: Option<Slot>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FmuCall {
    /// Its number among the model's imports, and that of the request among the import's.
    pub import: u16,
    pub request: u16,
    pub results: u32,
    pub fault: super::FaultId,
}

/// What a term depends on. Nothing is known of what lies behind a wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits(u8);

impl Traits {
    pub const NONE: Self = Self(0);
    /// It may change during a run.
    pub const VARYING: Self = Self(1);
    pub const AGENT: Self = Self(2);
    pub const PAIR: Self = Self(4);
    pub const UNKNOWN: Self = Self(8);
    pub const JOB: Self = Self(16);
    /// It holds a wire or a phased term.
    pub const UNRESOLVED: Self = Self(32);
    pub const SLOW: Self = Self(64);

    pub fn any(self, of: Self) -> bool {
        self.0 & of.0 != 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Traits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
