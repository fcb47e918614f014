//! Builds into a step what its [supervisor](crate::numerics::solver::supervisor) needs: the step's spread, and the
//! test of whether to stop for an examination.

use crate::compiler::schedule::Effects;
use crate::compiler::system::alarms::{Alarms, EXAMINE};
use crate::compiler::system::{EntryPoint, System};
use crate::ir::{Effect, Graph, Kernel, Level, ProcedureId, Slot, Statement, Storage, Term};

/// Up to this many states, their spreads are added up, which is quicker than to find the greatest.
const MOST_ADDED: usize = 16;
/// A run of fewer rows is examined too seldom to repay compiling what that calls.
const FEWEST_ROWS_TO_COMPILE: f64 = 1e5;

pub struct Screen {
    /// Not 0 if the loop has stopped for an examination, with the states moved and nothing else.
    pub doubt: Slot,
    /// What the step has found. `total` is the sum of the spreads.
    pub spread: Slot,
    pub alarm: Slot,
    pub total: Slot,
    /// The limits of the spread, of the total and of the row.
    pub ceiling: Slot,
    pub quota: Slot,
    pub due: Slot,
    /// For each of the model's states, 1 over its range.
    pub weights: Vec<Slot>,
    /// The states before the step. If there are none, the solver's first scratch vector has them.
    pub before: Vec<Slot>,
    pub alarms: Alarms,
    /// Stores the rates, with each block acting at its true time.
    pub rates: Option<ProcedureId>,
    /// A slot for the model and for each group, which the step fills with their states' spreads.
    spreads: Vec<Slot>,
    is_added: bool,
}

impl Screen {
    pub(super) fn new(system: &mut System) -> Self {
        let g = system.g;
        let states = &system.model.states;
        let alarms = system.set_alarms();
        let is_cold = is_cold(system);
        let [doubt, spread, alarm, total, ceiling, quota] = [(); 6].map(|()| g.slot(None));
        // The first step is examined, since no range is known yet.
        let due = g.slot_from(None, Storage::Changing, -1.0);
        system.kept.extend([doubt, spread, alarm, total, ceiling, quota, due, system.model.stage]);
        system.procedure_with(EntryPoint::Tripwires, is_cold);
        Self {
            doubt,
            spread,
            alarm,
            total,
            ceiling,
            quota,
            due,
            weights: beside_states(system),
            before: Vec::new(),
            alarms,
            rates: system.procedure_with(EntryPoint::ExactRates, is_cold),
            spreads: Vec::new(),
            is_added: states.len() <= MOST_ADDED
                && states.iter().all(|it| g.level(it.slot).is_none()),
        }
    }

    /// Makes sure of the procedures that an examination calls, once the step has asked for its own.
    pub(super) fn finish(&mut self, system: &mut System) {
        let is_cold = is_cold(system);
        self.rates = self.rates.or_else(|| system.procedure_with(EntryPoint::Rates, is_cold));
        system.procedure_with(EntryPoint::Limit, is_cold);
    }

    fn join(&self, g: &Graph, spreads: impl Iterator<Item = Term>) -> Term {
        let join = |a, b| if self.is_added { g.add(a, b) } else { g.max(a, b) };
        spreads.reduce(join).unwrap_or(g.constant(0.0))
    }

    /// For a step that is written out: the stores that keep the old states, and take the spread.
    /// `gaps` has for each state how far its last stage is from its result.
    pub(super) fn beside_step(&mut self, system: &mut System, gaps: &[Term]) -> Effects {
        let g = system.g;
        self.before = beside_states(system);
        let mut stores = Effects::new();
        let mut by_level = indexmap::IndexMap::<Level, Vec<Term>>::new();
        for (at, state) in system.model.states.iter().enumerate() {
            let level = g.level(state.slot);
            stores.push((level, Effect::Store(self.before[at], g.load(state.slot))));
            by_level.entry(level).or_default().push(g.abs(g.mul(gaps[at], self.weights[at])));
        }
        for (level, spreads) in by_level {
            let slot = g.slot(level);
            stores.push((level, Effect::Store(slot, self.join(g, spreads.into_iter()))));
            self.spreads.push(slot);
        }
        stores
    }

    /// For a step that kernels take: the one that takes the spread.
    pub(super) fn after_kernels(&mut self, system: &mut System) -> Statement {
        let to = system.g.slot(None);
        self.spreads.push(to);
        let weights = self.weights[system.order[0]];
        system.code.kernel(Kernel::Spread { weights, is_added: self.is_added, to })
    }

    /// Statements that set `doubt`.
    pub(super) fn test(&self, system: &mut System) -> Vec<Statement> {
        let g = system.g;
        let mut code = Vec::new();
        let mut of_all = |&column: &Slot| {
            if g.level(column).is_none() {
                return g.load(column);
            }
            let to = g.slot(None);
            code.push(system.code.kernel(Kernel::Greatest { column, to }));
            g.load(to)
        };
        let spread = self.join(g, self.spreads.iter().map(&mut of_all));
        let alarm = g.sum(self.alarms.levels.iter().map(&mut of_all));
        let total = g.add(self.total, spread);
        // A spread that is NaN fails these tests, and so takes the place of the check of the states.
        let is_small = g.and(g.le(spread, self.ceiling), g.le(total, self.quota));
        let is_quiet = g.and(g.lt(system.model.row, self.due), g.lt(alarm, EXAMINE));
        let doubt = g.not(g.and(is_small, is_quiet));
        let stores =
            [(self.spread, spread), (self.alarm, alarm), (self.total, total), (self.doubt, doubt)];
        code.push(Statement::Do(stores.map(|(slot, term)| Effect::Store(slot, term)).into()));
        code
    }
}

/// Whether what an examination calls is left to the interpreter.
fn is_cold(system: &System) -> bool {
    system.model.given.is_empty() && system.last_row < FEWEST_ROWS_TO_COMPILE
}

/// A new slot for each of the model's states. In memory they are in the order of the states.
fn beside_states(system: &mut System) -> Vec<Slot> {
    let g = system.g;
    let slots: Vec<_> = system.model.states.iter().map(|it| g.slot(g.level(it.slot))).collect();
    system.keep_together(system.order.iter().map(|&at| slots[at]).collect());
    slots
}
