//! A model that has passed every check, as IR that is not yet in any order.

use super::{BetweenRows, Outputs};
use crate::foundation::syntax::document::Text;
use crate::ir::{
    Clock, Delivery, Effect, Exit, FaultId, Graph, Level, ProcedureId, Slot, Statement, Term,
};
use crate::language::nodes::Shape;

/// What a run is to tell beyond what the model records. What is not asked for costs nothing.
#[derive(Clone, Default)]
pub struct Requests {
    pub plots: bool,
    /// Where each agent is.
    pub places: bool,
    /// How often each node of each tree ran, succeeded and failed.
    pub coverage: bool,
    /// The status and value of every node, and the value of every name, on each row.
    pub nodes: bool,
    /// With `nodes`: what decides each status, the params, and when each check fails.
    pub reasons: bool,
    /// Reading and writing values by name.
    pub names: bool,
    /// For each value that the host gives anew for each run, what takes it, if anything does.
    pub open: Vec<Option<Open>>,
    /// How far each check is from failing.
    pub margins: bool,
    /// The IR of each stage, as text.
    pub ir: bool,
    /// The inputs and outputs of a linearisation.
    pub linear: Option<(Vec<Text>, Vec<Text>)>,
    pub analysis: Option<Analysis>,
    /// The names of all that a run carries from row to row, to save it or to go on from it.
    pub state: bool,
    /// Which values change only in jumps.
    pub held: bool,
    pub export: Option<ExportRequest>,
}

/// The model is to run inside another program, which writes its inputs and may change its params.
#[derive(Clone, Default)]
pub struct ExportRequest {
    pub inputs: Vec<Text>,
    /// The params that must keep their values, since the code depends on them.
    pub fixed: Vec<String>,
}

/// An analysis that reads `steady`. All but the first follow paths through held and delayed blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Analysis {
    Matrices,
    Trim,
    Response,
    /// The linearisation's one input is also its output, and is cut from its readers.
    OpenLoop,
}

#[derive(Clone, PartialEq)]
pub enum Open {
    Seed,
    /// Its name, and its value in this compilation, which the model's text does not hold.
    Param(String, f64),
}

pub struct Checked {
    pub graph: Graph,
    pub dynamics: Dynamics,
    pub outputs: Outputs,
}

pub struct Dynamics {
    pub clock: Clock,
    pub symbols: Vec<Symbol>,
    pub group_sizes: Vec<usize>,
    pub site: std::sync::Arc<crate::numerics::floor::Site>,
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
    /// Done once the solver has moved the states, while all that is held still has its old value.
    pub step_end: Vec<(Level, Effect)>,
    /// Done before that, to keep agents on their side of the walls.
    pub slides: Vec<(Level, Effect)>,
    pub states: Vec<ContinuousState>,
    pub resets: Vec<Reset>,
    /// The same as the solver's stages see them, once phases are told apart.
    pub resets_between_rows: Vec<Reset>,
    pub between_rows: BetweenRows,
    /// The values that the host reads.
    pub shown: Vec<Shown>,
    pub linear: Option<LinearTerms>,
    /// Whether the host asks which of the shown values change only in jumps.
    pub tells_held: bool,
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

impl Dynamics {
    /// The state that lives in this slot.
    pub fn state(&self, slot: Slot) -> &ContinuousState {
        &self.states[self.states.partition_point(|state| state.slot < slot)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolRole {
    State,
    /// Inside `sampled`.
    SampledState,
    Param,
    Variable,
    Output,
}

impl SymbolRole {
    pub const ALL: [Self; 5] =
        [Self::State, Self::SampledState, Self::Param, Self::Variable, Self::Output];
}

/// A name of the model, and the slot of each of its elements.
pub struct Symbol {
    pub name: String,
    pub role: SymbolRole,
    pub shape: Shape,
    pub slots: Vec<Slot>,
}

impl ContinuousState {
    /// Whether it pushes against the lower of these limits, and whether against the upper.
    pub fn is_pinned(&self, g: &Graph, (lower, upper): (Term, Term)) -> [Term; 2] {
        [
            g.and(g.le(self.slot, lower), g.lt(self.rate, 0.0)),
            g.and(g.le(upper, self.slot), g.lt(0.0, self.rate)),
        ]
    }

    /// What the solver reads of it at a stage: its limits, and its rate.
    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.bounds.into_iter().flat_map(<[Term; 2]>::from).chain([self.rate])
    }
}

/// The jump of an integrator's state when a condition comes true.
#[derive(Clone, Copy)]
pub struct Reset {
    pub state: Slot,
    pub condition: Term,
    /// Within the integrator's limits.
    pub to: Term,
    pub is_live: Term,
    /// It starts at 1, since being true at the start is no rise.
    pub was_true: Slot,
    /// Otherwise it jumps whenever the condition is true.
    pub needs_rise: bool,
    /// Its state lies inside `sampled`. The solver does not know it, and it jumps only on rows.
    pub is_sampled: bool,
}

impl Reset {
    pub fn terms_mut(&mut self) -> [&mut Term; 3] {
        [&mut self.condition, &mut self.to, &mut self.is_live]
    }
}

pub struct Tick {
    pub level: Level,
    /// Whether the tree ticks on this row, and the slot that keeps the row of its latest tick.
    pub due: Option<(Term, Slot)>,
    /// A flag that has the body called though it is not due, since an agent is leaving.
    pub interrupts: Option<Slot>,
    pub body: ProcedureId,
}

#[derive(Clone, Copy)]
pub struct ContinuousState {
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
    /// Each is added to an input, and stays 0. The last ones are added to the links' outputs.
    pub inputs: Vec<Term>,
    /// The last ones are the links' inputs.
    pub outputs: Vec<Term>,
    pub link_outputs: Vec<Term>,
}
