//! A model that has passed every check, as IR that is not yet in any order.

use indexmap::IndexMap;

use super::design::UnitId;
use super::outline::Twig;
use super::read::ast::{Claim, Method, Panel};
use crate::diagnostic::Span;
use crate::ir::{
    Clock, Delivery, Effect, Exit, FaultId, Graph, Level, ProcedureId, Slot, Statement, Term, Wall,
};
use crate::nodes::{Complaint, NodeId, Type};
use crate::syntax::document::Text;

/// What a run is to tell beyond what the model records. What is not asked for costs nothing.
#[derive(Clone, Default)]
pub struct Wishes {
    pub plots: bool,
    /// Where each agent is.
    pub places: bool,
    /// How often each node of each tree ran, succeeded and failed.
    pub coverage: bool,
    /// The status and value of every node, and the value of every name, on each row.
    pub nodes: bool,
    /// Reading and writing values by name.
    pub names: bool,
    /// For each value that the host gives anew for each run, what takes it, if anything does.
    pub open: Vec<Option<Open>>,
    /// The inputs and outputs of a linearisation.
    pub linear: Option<(Vec<Text>, Vec<Text>)>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Open {
    Seed,
    Param(String),
}

pub struct Checked {
    pub graph: Graph,
    pub dynamics: Dynamics,
    pub outputs: Outputs,
}

pub struct Dynamics {
    pub clock: Clock,
    pub method: Method,
    pub group_sizes: Vec<usize>,
    pub walls: Vec<Wall>,
    pub row: Slot,
    /// How far into the step the solver's stage is.
    pub stage: Slot,
    /// Not 0 on a row where `stop_when` holds.
    pub stop: Slot,
    /// The host writes these before the run.
    pub given: Vec<Slot>,
    /// Checks of first values.
    pub first_checks: Vec<(Level, Effect)>,
    /// Done before each row's ticks.
    pub before_ticks: Vec<(Level, Effect)>,
    pub ticks: Vec<Tick>,
    pub procedures: Vec<Vec<Statement>>,
    /// None of these writes a slot that another reads, so a row can be settled again.
    pub settle: Vec<(Level, Effect)>,
    /// Copies, each to the first slot from the second.
    pub before_stages: Vec<(Slot, Slot)>,
    pub after_stages: Vec<(Slot, Slot)>,
    pub states: Vec<Continuous>,
    /// The values that the host reads.
    pub shown: Vec<Shown>,
    pub linear: Option<LinearTerms>,
    /// The kernels that `procedures` run, by their number.
    pub exits: Vec<Exit>,
    pub deliveries: Vec<Delivery>,
    /// A `breakpoint` sets this.
    pub paused: Slot,
    /// While this is not 0, a tick only halts the subtree of the `slot` of that number.
    pub evicted: Option<Slot>,
    /// Stands for the failure of an implicit method.
    pub method_fault: FaultId,
}

pub struct Tick {
    pub level: Level,
    /// Whether the tree ticks on this row, and the slot that keeps the row of its latest tick.
    pub due: Option<(Term, Slot)>,
    pub body: ProcedureId,
}

#[derive(Clone, Copy)]
pub struct Continuous {
    pub slot: Slot,
    pub rate: Term,
    /// The rate as the row settles, once phases are told apart.
    pub first_rate: Term,
    pub bounds: Option<(Term, Term)>,
    pub fault: FaultId,
}

#[derive(Clone, Copy)]
pub struct Shown {
    pub level: Level,
    pub term: Term,
    /// It is computed only when the host asks.
    pub is_lazy: bool,
}

/// An index into [`Dynamics::shown`].
#[derive(Clone, Copy, Debug)]
pub struct ShownId(pub usize);

pub struct LinearTerms {
    /// Indices into [`Dynamics::states`].
    pub states: Vec<usize>,
    /// Each is added to an input, and stays 0.
    pub inputs: Vec<Term>,
    pub outputs: Vec<Term>,
}

pub struct Fault {
    pub node: Option<NodeId>,
    pub level: Level,
    pub complaint: Complaint,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub is_symbol: bool,
    pub value: ShownId,
}

/// What is seen of the model, or of each agent of a group.
#[derive(Default)]
pub struct Seen {
    pub record: Vec<Column>,
    pub active: Option<ShownId>,
    /// The first two coordinates of `pos`.
    pub place: Option<[ShownId; 2]>,
    pub lanes: Vec<Lane>,
    /// Its signals, variables and commands.
    pub values: Vec<(UnitId, Vec<Column>)>,
    /// The number of rows from one tick to the next.
    pub period: f64,
}

/// How a node's latest tick or halt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Running = 1,
    Success = 2,
    Failure = 3,
    Halted = 4,
    /// Only a node of BehaviorTree.CPP can be.
    Skipped = 5,
}

impl Outcome {
    /// An outcome is kept as `row * SPAN + outcome`.
    pub const SPAN: f64 = 8.0;
    pub const ALL: [Outcome; 5] =
        [Outcome::Running, Outcome::Success, Outcome::Failure, Outcome::Halted, Outcome::Skipped];

    pub fn possible(has_xml: bool) -> &'static [Outcome] {
        &Self::ALL[..if has_xml { 5 } else { 4 }]
    }

    pub fn name(self) -> &'static str {
        ["running", "success", "failure", "halted", "skipped"][self as usize - 1]
    }
}

/// A node of a tree, and what it does.
pub struct Lane {
    pub twig: Twig,
    pub latest: ShownId,
    /// The value that it last returned, if that is wished for and short.
    pub value: Vec<Column>,
    /// What it, or a transition of its, ought to have done at least once, and how often it has.
    pub duties: Vec<(NodeId, Duty, ShownId)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    Run,
    Succeed,
    Fail,
    BeTaken,
}

pub struct Monitor {
    pub span: Span,
    pub claim: Claim,
    /// The values that the condition names.
    pub witnesses: Vec<Column>,
    pub verdict: Verdict,
}

pub enum Verdict {
    /// Each is a row, or -1.
    Rows {
        looked: ShownId,
        failed: ShownId,
        owed: ShownId,
    },
    Trace {
        file: Text,
        abs: Option<f64>,
        rel: Option<f64>,
        lag: Option<f64>,
    },
}

/// A line that a tree can say.
pub struct Note {
    pub node: NodeId,
    pub parts: Vec<Part>,
    pub is_warning: bool,
}

pub enum Part {
    Text(String),
    Value(Type),
}

/// A `slot` with a name.
#[derive(Clone)]
pub struct Replaceable {
    pub number: f64,
    pub evicted: Slot,
    /// The names of the `slot`s around it.
    pub within: Vec<String>,
}

/// A slot that is part of a run's state.
pub struct Identity {
    pub slot: Slot,
    /// The names of the `slot` nodes whose subtrees it belongs to.
    pub within: Vec<String>,
}

/// A value that the host can read by name.
pub struct Readable {
    pub level: Level,
    pub ty: Type,
    pub values: Vec<ShownId>,
    /// Where it can be written, if it is a variable or an integrator.
    pub slots: Vec<Slot>,
}

#[derive(Default)]
pub struct Outputs {
    pub last_row: f64,
    pub seed: f64,
    pub seed_reads_params: bool,
    /// The slot of each open param, after its number among the wishes.
    pub open: Vec<(usize, Slot)>,
    /// The open params on whose present values the code depends after all.
    pub baked: Vec<usize>,
    /// For the model, then each group.
    pub seen: Vec<Seen>,
    pub panels: Vec<Panel<Vec<Column>>>,
    pub results: Vec<Column>,
    pub monitors: Vec<Monitor>,
    pub names: IndexMap<String, Readable>,
    pub faults: Vec<Fault>,
    /// The signals of each algebraic loop.
    pub loops: Vec<Vec<UnitId>>,
    /// The debugger's conditions.
    pub breaks: Vec<ShownId>,
    /// Each `breakpoint`, and the row on which it was last met, plus one.
    pub breakpoints: Vec<(NodeId, Level, ShownId)>,
    pub notes: Vec<Note>,
    /// The host's functions that are called.
    pub functions: Vec<Text>,
    pub replaceable: IndexMap<String, Replaceable>,
    /// The birth number of each goal that the host has handed in, and the count of births.
    pub goals: IndexMap<String, Slot>,
    pub births: Option<Slot>,
    pub identities: rustc_hash::FxHashMap<u64, Identity>,
    /// The names of a linearisation's states, inputs and outputs.
    pub linear_names: [Vec<String>; 3],
}
