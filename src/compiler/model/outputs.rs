//! What a checked model shows of a run, and to whom.

use super::ShownId;
use crate::foundation::diagnostic::Span;
use crate::foundation::syntax::document::Text;
use crate::ir::{FaultId, Graph, Level, Slot, Term};
use crate::language::design::UnitId;
use crate::language::nodes::{FaultMessage, NodeId, Schedule, Type};
use crate::language::outline::{Arrow, OutlineItem};
use crate::language::read::ast::{Claim, Panel};
use crate::numerics::solver::tolerance::Tolerances;
use indexmap::IndexMap;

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

#[derive(Clone)]
pub struct Column {
    pub name: String,
    /// What a picture calls it, if that differs: `(p - q).x` for the column `p - q.x`.
    pub label: Option<String>,
    pub is_symbol: bool,
    pub value: ShownId,
}

/// What is seen of the model, or of each agent of a group.
#[derive(Default)]
pub struct Observables {
    pub record: Vec<Column>,
    pub active: Option<ShownId>,
    /// In a group with a source: how many entered before this agent.
    pub serial: Option<ShownId>,
    /// The first two coordinates of `pos`.
    pub place: Option<[ShownId; 2]>,
    pub lanes: Vec<Lane>,
    /// Its signals, variables and commands, and its params if reasons are asked for.
    pub values: Vec<NamedValue>,
    /// The number of rows from one tick to the next.
    pub period: f64,
}

pub struct NamedValue {
    pub unit: UnitId,
    /// Of a long one, only the first elements.
    pub columns: Vec<Column>,
    /// The number of all its elements.
    pub len: usize,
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

    pub fn term(self, g: &Graph) -> Term {
        g.constant(f64::from(self as u8))
    }

    pub fn name(self) -> &'static str {
        ["running", "success", "failure", "halted", "skipped"][self as usize - 1]
    }
}

/// A node of a tree, and what it does.
pub struct Lane {
    pub outlined: OutlineItem,
    pub latest: ShownId,
    /// The value that it last returned, if that is asked for and short.
    pub value: Vec<Column>,
    /// What it, or a transition of its, ought to have done at least once, and how often it has.
    pub obligations: Vec<(NodeId, Obligation, ShownId)>,
    /// These two are empty unless reasons are asked for.
    pub decisions: Vec<Decision>,
    pub transitions: Vec<TransitionLane>,
}

pub struct TransitionLane {
    pub arrow: Arrow,
    /// A success means that it was taken.
    pub latest: ShownId,
    pub decisions: Vec<Decision>,
}

/// A condition or a setting that steers a tree.
pub struct Decision {
    /// Such as `until`. It is empty where the node is itself the condition.
    pub setting: &'static str,
    /// The whole, and then the values that it reads.
    pub parts: Vec<KeptValue>,
}

/// What a data node returned when a tree last read it, and when that was.
pub struct KeptValue {
    pub node: NodeId,
    pub latest: ShownId,
    pub value: Vec<Column>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obligation {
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
    /// Only if it is asked for, and never of a `trace` check.
    pub margin: Option<Margin>,
}

/// How far a check is from failing.
pub enum Margin {
    /// The run itself keeps it, as the least of these. Each is one side of an `and`.
    Kept(Vec<ShownId>),
    /// It takes windows that slide over the rows, so the host follows it.
    Followed {
        robustness: ShownId,
        /// Not 0 on a row from which the condition is owed.
        opens: ShownId,
        /// In rows, as is the last row on which the condition may start to hold.
        within: f64,
        hold: f64,
        last_chance: f64,
    },
}

pub enum Verdict {
    /// Each is a row, or -1. A check that `failed` between two rows has a half in that.
    Rows {
        looked: ShownId,
        failed: ShownId,
        owed: ShownId,
        /// Where it first read a NaN.
        undefined: ShownId,
    },
    Trace {
        file: Text,
        layout: crate::foundation::syntax::table::Layout,
        abs: Option<f64>,
        rel: Option<f64>,
        lag: Option<f64>,
        own: crate::language::read::ast::ColumnTolerances,
    },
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
    /// One, or one for each element of a loop that is written out.
    pub slots: Vec<Slot>,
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
    /// The lower and upper limit of each element, if it is an integrator that has such.
    pub limits: Vec<[ShownId; 2]>,
}

impl Readable {
    /// Whether it is a queue variable. Its slots are then those of a ring, not one for each element.
    pub fn is_ring(&self) -> bool {
        matches!(self.ty.shape, crate::language::nodes::Shape::Queue(..)) && !self.slots.is_empty()
    }
}

/// A value that stands still in a steady state: a continuous state, or what a delay remembers.
pub struct Balance {
    pub slot: Slot,
    pub node: NodeId,
    /// Its rate, or how far the delay's input is from it.
    pub change: ShownId,
    pub limits: Option<[ShownId; 2]>,
    /// Whether any rate, tree or result reads it.
    pub is_read: bool,
    /// It is inside a block or a delay, and no rate, tree or result feels it.
    pub is_follower: bool,
    /// It is what a delay remembers.
    pub is_past: bool,
    /// It is a continuous state inside `sampled`.
    pub is_sampled: bool,
    /// It lies inside a built-in block.
    pub is_inner: bool,
}

#[derive(Clone, Copy)]
pub enum LinkTiming {
    /// It lags by so many samples.
    Samples(f64, Schedule),
    Time(ShownId),
    /// It is the mean over this much time.
    Mean(ShownId),
}

/// What a linearisation takes for constant, although the states or inputs reach it.
pub struct CutPath {
    pub name: String,
    /// The slots that hold it, if a tree writes them.
    pub written: Vec<Slot>,
}

/// A state with limits, as a linearisation finds it.
pub struct LimitedState {
    pub slot: Slot,
    pub is_at_limit: ShownId,
    pub rate: ShownId,
    /// Its rate pushes it against that limit.
    pub is_pinned: ShownId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StateSection {
    States,
    Variables,
    Memory,
}

/// Ends the name of each optional part, so that a model that lacks it can tell.
pub const OPTIONAL: &str = " (watching)";

/// Comes next to last in the name of a part whose block is the body of a loop.
pub const IN_A_LOOP: &str = " as a loop";

/// A part of what a run carries from row to row, under the name that a saved state gives it.
pub struct Carried {
    pub section: StateSection,
    pub name: String,
    pub slots: Vec<CarriedSlot>,
    pub is_symbol: bool,
    /// It only watches the run, so a state that lacks it is still whole.
    pub is_optional: bool,
    /// What it holds if the state is older than this part.
    pub migration: Option<crate::language::nodes::Migration>,
}

pub struct CarriedSlot {
    /// As lowering has made it. Its number gives its place among all that a node carries.
    pub lowered: Slot,
    /// That slot, or one for each element of a loop that is written out.
    pub slots: Vec<Slot>,
}

impl Carried {
    pub fn all_slots(&self) -> impl Iterator<Item = Slot> {
        self.slots.iter().flat_map(|carried| carried.slots.iter().copied())
    }
}

/// Where a decision keeps the first comparison that has read NaN for it.
#[derive(Clone, Copy)]
pub struct NanReport {
    pub level: Level,
    /// The number of that comparison's note, plus 1. It is 0 until there is one.
    pub note: ShownId,
    pub row: ShownId,
}

/// A param or an input of an exported model, which the host writes.
pub struct Port {
    pub name: String,
    pub ty: Type,
    pub slots: Vec<Slot>,
    /// What each element holds until then.
    pub values: Vec<f64>,
}

impl Outputs {
    /// Whether all its state is in the run's memory, so that a run can be repeated or copied unnoticed.
    pub fn is_self_contained(&self) -> bool {
        self.functions.is_empty() && self.imports.is_empty()
    }
}

#[derive(Default)]
pub struct Outputs {
    /// Each is `None` only while its node is lowered.
    pub imports: Vec<Option<std::sync::Arc<crate::foundation::fmi::Import>>>,
    pub param_ports: Vec<Port>,
    pub input_ports: Vec<Port>,
    pub carried: Vec<Carried>,
    /// The values of the slots whose migration is `Derived`.
    pub derived: rustc_hash::FxHashMap<Slot, ShownId>,
    pub balances: Vec<Balance>,
    /// Those of a linearisation that follows links.
    pub links: Vec<(NodeId, LinkTiming)>,
    /// The host sets this to have `steady` give its other input. At 2, roundings pass their input on too.
    pub steady: Option<Slot>,
    /// Under `trim`, the host sets this to stop the continuous states and the count of rows.
    pub standstill: Option<Slot>,
    pub last_row: f64,
    pub tolerances: Tolerances,
    pub seed: f64,
    pub seed_reads_params: bool,
    /// The slot of each open param, after its number among the requests.
    pub open: Vec<(usize, Slot)>,
    /// The open params on whose present values the code depends after all.
    pub baked: Vec<usize>,
    /// For the model, then each group.
    pub observables: Vec<Observables>,
    pub panels: Vec<Panel<Vec<Column>>>,
    /// A bit for each door that is shut.
    pub shut_doors: Option<ShownId>,
    pub results: Vec<Column>,
    pub monitors: Vec<Monitor>,
    /// Notes for the end of a run, by number, each with the row that it tells of or -1.
    pub final_notes: Vec<(usize, ShownId)>,
    pub nan_reports: Vec<NanReport>,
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
    /// The names of a linearisation's inputs and outputs.
    pub linear_names: [Vec<String>; 2],
    pub linear_cuts: Vec<CutPath>,
    pub linear_limits: Vec<LimitedState>,
}
