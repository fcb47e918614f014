//! A model that has passed every check, as IR that is not yet in any order.

use super::{BetweenRows, Outputs, Steering};

use crate::ir::{
    Clock, Delivery, Effect, Exit, FaultId, Graph, Level, ProcedureId, Slot, Statement, Term,
};
use crate::language::nodes::{LoopBound, NodeId, Shape};

pub struct Checked {
    pub graph: Graph,
    pub dynamics: Dynamics,
    pub outputs: Outputs,
}

/// What a model does.
pub struct Dynamics {
    pub effects: RowEffects,
    pub trees: Trees,
    pub continuous: Continuous,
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
    /// The values that the host reads.
    pub shown: Vec<Shown>,
    pub linear: Option<LinearTerms>,
    /// Whether the host asks which of the shown values change only in jumps.
    pub tells_held: bool,
    /// How a host writes between two rows, if one does.
    pub steering: Option<Steering>,
    /// Stands for the failure of an implicit method.
    pub method_fault: FaultId,
}

/// What is done on each row, outside of the trees.
#[derive(Default)]
pub struct RowEffects {
    /// Checks of first values.
    pub first_checks: Vec<(Level, Effect)>,
    /// Done before each row's ticks.
    pub before_ticks: Vec<(Level, Effect)>,
    /// None of these writes a slot that another reads, so a row can be settled again.
    pub settle: Vec<(Level, Effect)>,
    /// Copies, each to the first slot from the second.
    pub before_stages: Vec<(Slot, Slot)>,
    pub after_stages: Vec<(Slot, Slot)>,
    /// Done once the solver has moved the states, while all that is held still has its old value.
    pub step_end: Vec<(Level, Effect)>,
    /// Done before that, to keep agents on their side of the walls.
    pub slides: Vec<(Level, Effect)>,
}

impl RowEffects {
    /// All but the copies.
    pub fn lists_mut(&mut self) -> [&mut Vec<(Level, Effect)>; 5] {
        [
            &mut self.first_checks,
            &mut self.before_ticks,
            &mut self.settle,
            &mut self.step_end,
            &mut self.slides,
        ]
    }
}

/// The code of the behavior trees.
pub struct Trees {
    pub ticks: Vec<Tick>,
    pub procedures: Vec<Vec<Statement>>,
    /// The kernels that `procedures` run, by their number.
    pub exits: Vec<Exit>,
    pub deliveries: Vec<Delivery>,
    /// A `breakpoint` sets this.
    pub paused: Slot,
    /// While this is not 0, a tick only halts the subtree of the `slot` of that number.
    pub evicted: Option<Slot>,
    pub loops: Vec<LoopBound>,
    /// The slot that is 1 while a node is running.
    pub flags: rustc_hash::FxHashMap<NodeId, Slot>,
    /// A tool is to read their code, so a costly formula stays where it is read.
    pub keep_formulas_whole: bool,
}

/// What the solver moves.
pub struct Continuous {
    pub states: Vec<ContinuousState>,
    pub resets: Vec<Reset>,
    /// The same as the solver's stages see them, once phases are told apart.
    pub resets_between_rows: Vec<Reset>,
    pub between_rows: BetweenRows,
}

impl Continuous {
    /// The state that lives in this slot.
    pub fn state(&self, slot: Slot) -> &ContinuousState {
        &self.states[self.states.partition_point(|state| state.slot < slot)]
    }
}

impl Dynamics {
    /// A model that does nothing, with one agent in each group.
    pub fn new(g: &Graph, groups: usize, method_fault: FaultId) -> Self {
        Self {
            clock: Clock::new(1.0),
            symbols: Vec::new(),
            group_sizes: vec![1; groups],
            site: Default::default(),
            row: g.slot(None),
            stage: g.slot(None),
            stop: g.slot(None),
            given: Vec::new(),
            effects: RowEffects::default(),
            continuous: Continuous {
                states: Vec::new(),
                resets: Vec::new(),
                resets_between_rows: Vec::new(),
                between_rows: BetweenRows::new(g.wire()),
            },
            shown: Vec::new(),
            linear: None,
            tells_held: false,
            steering: None,
            trees: Trees {
                ticks: Vec::new(),
                procedures: Vec::new(),
                exits: Vec::new(),
                deliveries: Vec::new(),
                paused: g.slot(None),
                evicted: None,
                loops: Vec::new(),
                flags: Default::default(),
                keep_formulas_whole: false,
            },
            method_fault,
        }
    }

    /// The number of agents, or 1 for the model.
    pub fn size(&self, level: Level) -> usize {
        level.map_or(1, |group| self.group_sizes[group.0 as usize])
    }

    /// Has a value computed on every row, for the host to read.
    pub fn show(&mut self, level: Level, term: Term) -> ShownId {
        self.shown.push(Shown { level, term, is_lazy: false });
        ShownId(self.shown.len() - 1)
    }

    /// The same only when the host asks.
    pub fn show_lazily(&mut self, level: Level, term: Term) -> ShownId {
        self.shown.push(Shown { level, term, is_lazy: true });
        ShownId(self.shown.len() - 1)
    }

    /// Takes back a value that was shown. It reads the row from now on, which takes no code.
    pub fn hide(&mut self, g: &Graph, id: ShownId) {
        self.shown[id.0] = Shown { level: None, term: g.load(self.row), is_lazy: true };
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
    /// Only where a host writes.
    pub written: Option<WrittenRise>,
}

/// What makes a jump wait for the next row, if it was a host's write that has made its condition true.
#[derive(Clone, Copy)]
pub struct WrittenRise {
    /// Whether the condition held as the row settled.
    pub on_row: Slot,
    pub waits: Slot,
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
    /// It changes nothing, and is there to warn of what the run does.
    pub only_watches: bool,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShownId(pub usize);

pub struct LinearTerms {
    /// Each is added to an input, and stays 0. The last ones are added to the links' outputs.
    pub inputs: Vec<Term>,
    /// The last ones are the links' inputs.
    pub outputs: Vec<Term>,
    pub link_outputs: Vec<Term>,
}
