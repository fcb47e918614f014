//! Builds into a step what its [supervisor](crate::numerics::solver::supervisor) needs.
//!
//! With no method named, the loop is RK4 with a *screen*: how far each step's last stage is from its
//! result (its *spread*), and the [alarms](crate::compiler::system::alarms) for what the stages could
//! pass by. The loop stops when either is news, or when a [peak](crate::compiler::system::peaks) may lie
//! between the rows, and the host examines that step.

use indexmap::IndexMap;

use crate::compiler::schedule::Effects;
use crate::compiler::system::alarms::{Alarms, EXAMINE, any};
use crate::compiler::system::peaks::PeakAlarms;
use crate::compiler::system::{EntryPoint, System};
use crate::ir::{Effect, Graph, Kernel, Label, Level, ProcedureId, Slot, Statement, Storage, Term};

/// Up to this many states, their spreads are added up, which is quicker than to find the greatest.
const MOST_ADDED: usize = 16;
/// A run of fewer rows is examined too seldom to repay compiling what that calls.
const FEWEST_ROWS_TO_COMPILE: f64 = 1e5;
/// The number of steps that a step of a gentle model vouches for, if its spread is below a bound. At
/// these bounds, the fastest mode takes 10 and 20 steps to turn by one radian.
const STRIDES: [(f64, f64); 2] = [(4.0, 1e-4), (8.0, 1e-5)];

pub struct Screen {
    /// Not 0 if the loop has stopped, with the states moved and nothing else.
    pub doubt: Slot,
    /// What the step has then found. Unless it `is_suspect`, it has stopped only for a peak.
    pub is_suspect: Slot,
    pub spread: Slot,
    pub alarm: Slot,
    /// The sum of the spreads.
    pub total: Slot,
    /// The limits of the spread, of the total and of the row.
    pub ceiling: Slot,
    pub quota: Slot,
    pub due: Slot,
    /// The last row in whose step a sleeping tripwire has tripped.
    pub tripped_on: Slot,
    /// The host sets this when it has left peaks for the coming row.
    pub has_peaks: Slot,
    /// Only if not every step is screened.
    pub stride: Option<Stride>,
    /// For each of the model's states, 1 over its range.
    pub weights: Vec<Slot>,
    /// The states before the step. If there are none, the solver's first scratch vector has them.
    pub before: Vec<Slot>,
    pub alarms: Alarms,
    pub peaks: PeakAlarms,
    /// Stores the rates, with each block acting at its true time.
    pub rates: Option<ProcedureId>,
    /// A slot for the model and for each group, which the step fills with their states' spreads.
    spreads: Vec<Slot>,
    is_added: bool,
}

/// In a group, the screen more than doubles the memory that a step goes through. So where the model
/// [is gentle](System::is_gentle), a very accurate step lets the next few go unscreened.
#[derive(Clone, Copy)]
pub struct Stride {
    /// The row whose step is screened next, and the number of steps that this one stands for.
    pub next_row: Slot,
    pub steps: Slot,
}

impl Screen {
    pub(super) fn new(system: &mut System) -> Self {
        let g = system.g;
        let states = &system.model.continuous.states;
        let (peaks, has_hasty_wave) = system.set_peak_alarms();
        let alarms = system.set_alarms(has_hasty_wave);
        system.find_differences();
        system.kept.push(system.model.stage);

        let has_groups = states.iter().any(|state| g.level(state.slot).is_some());
        let may_stride = has_groups
            && alarms.levels.is_empty()
            && peaks.records.is_empty()
            && system.is_gentle();
        let mut slot = |first: f64| {
            let slot = g.slot_from(None, Storage::Changing, first);
            system.kept.push(slot);
            slot
        };
        Self {
            doubt: slot(0.0),
            is_suspect: slot(0.0),
            spread: slot(0.0),
            alarm: slot(0.0),
            total: slot(0.0),
            ceiling: slot(0.0),
            quota: slot(0.0),
            // The first step is examined, since no range is known yet.
            due: slot(-1.0),
            tripped_on: slot(-1.0),
            has_peaks: slot(0.0),
            stride: may_stride.then(|| Stride { next_row: slot(0.0), steps: slot(1.0) }),
            weights: beside_states(system),
            before: Vec::new(),
            alarms,
            peaks,
            rates: None,
            spreads: Vec::new(),
            is_added: states.len() <= MOST_ADDED && !has_groups,
        }
    }

    /// Asks for the procedures that an examination calls, once the step has asked for its own.
    pub(super) fn add_procedures(&mut self, system: &mut System) {
        let is_cold = system.model.given.is_empty() && system.last_row < FEWEST_ROWS_TO_COMPILE;
        for entry in [EntryPoint::Tripwires, EntryPoint::Limit, EntryPoint::Observe] {
            system.procedure_with(entry, is_cold);
        }
        self.rates = system
            .procedure_with(EntryPoint::ExactRates, is_cold)
            .or_else(|| system.procedure_with(EntryPoint::Rates, is_cold));
    }

    /// The slots that a run carries from row to row for all this.
    pub fn carried(&self) -> Vec<Slot> {
        let mut slots = vec![self.total, self.ceiling, self.quota, self.due, self.has_peaks];
        if let Some(Stride { next_row, steps }) = self.stride {
            slots.extend([next_row, steps]);
        }
        [&slots[..], &self.weights, &self.alarms.carried, &self.peaks.carried].concat()
    }

    fn join(&self, g: &Graph, spreads: Vec<Term>) -> Term {
        let join = |a, b| if self.is_added { g.add(a, b) } else { g.max(a, b) };
        spreads.into_iter().reduce(join).unwrap_or(g.constant(0.0))
    }

    /// For a step that is written out: the stores that keep the old states, and take the spread.
    /// `gaps` has for each state how far its last stage is from its result.
    pub(super) fn beside_step(&mut self, system: &mut System, gaps: &[Term]) -> Effects {
        let g = system.g;
        self.before = beside_states(system);
        let mut stores = Effects::new();
        let mut by_level = IndexMap::<Level, Vec<Term>>::new();
        for (at, state) in system.model.continuous.states.iter().enumerate() {
            let level = g.level(state.slot);
            stores.push((level, Effect::Store(self.before[at], g.load(state.slot))));
            by_level.entry(level).or_default().push(g.abs(g.mul(gaps[at], self.weights[at])));
        }
        for (level, spreads) in by_level {
            let slot = g.slot(level);
            stores.push((level, Effect::Store(slot, self.join(g, spreads))));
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

    /// The whole step, from its `screened` stages and, with a [`Stride`], its `plain` ones. It jumps to
    /// `stop` if the host is to examine it.
    pub(super) fn step(
        &self,
        system: &mut System,
        screened: Vec<Statement>,
        plain: Vec<Statement>,
        stop: Label,
    ) -> Vec<Statement> {
        let g = system.g;
        let row = system.model.row;
        let mut code = self.forget_peaks(system);
        code.extend(self.wake_sleepers(system));
        code.extend(system.code.plan(self.alarms.before.clone()));
        let mut screened = screened;
        screened.extend(system.code.plan(self.peaks.after_stages.clone()));
        screened.extend(self.test(system, stop));
        match self.stride {
            Some(stride) => {
                let is_vouched_for = g.and(g.lt(row, stride.next_row), g.lt(row, self.due));
                code.extend(system.code.either(is_vouched_for, plain, screened));
            }
            None => code.extend(screened),
        }
        code
    }

    fn forget_peaks(&self, system: &mut System) -> Vec<Statement> {
        let g = system.g;
        if self.peaks.records.is_empty() {
            return Vec::new();
        }
        let mut stores = vec![(None, Effect::Store(self.has_peaks, g.constant(0.0)))];
        for record in &self.peaks.records {
            let greatest = record.slots.greatest;
            stores
                .push((g.level(greatest), Effect::Store(greatest, g.constant(f64::NEG_INFINITY))));
        }
        let stores = system.code.plan(stores);
        system.code.when(self.has_peaks, stores)
    }

    /// A sleeping tripwire that trips makes the coming step due.
    fn wake_sleepers(&self, system: &mut System) -> Vec<Statement> {
        let g = system.g;
        let row = system.model.row;
        let Some(sleepers) = &self.alarms.sleepers else { return Vec::new() };
        let mut stores = sleepers.stores.clone();
        for slot in [self.due, self.tripped_on] {
            stores.push((None, Effect::Store(slot, g.select(sleepers.trips, row, slot))));
        }
        let stores = system.code.plan(stores);
        system.code.either(g.lt(row, sleepers.wake), Vec::new(), stores)
    }

    fn test(&self, system: &mut System, stop: Label) -> Vec<Statement> {
        let g = system.g;
        let row = system.model.row;
        let mut code = Vec::new();
        let spread = self.join(g, greatest_of_each(system, &self.spreads, &mut code));
        let alarm = g.sum(greatest_of_each(system, &self.alarms.levels, &mut code));
        let may_peak = any(g, greatest_of_each(system, &self.peaks.levels, &mut code));

        let mut stores = Vec::new();
        let mut charge = spread;
        if let Some(stride) = self.stride {
            charge = g.mul(spread, stride.steps);
            let mut steps = g.constant(1.0);
            for (length, bound) in STRIDES {
                steps = g.select(g.lt(spread, bound), length, steps);
            }
            stores.push(Effect::Store(stride.steps, steps));
            stores.push(Effect::Store(stride.next_row, g.add(row, steps)));
        }
        stores.push(Effect::Store(self.total, g.add(self.total, charge)));
        code.push(Statement::Do(stores));

        // A spread that is NaN fails these tests, and so takes the place of the check of the states.
        let is_small = g.and(g.le(spread, self.ceiling), g.le(self.total, self.quota));
        let is_quiet = g.and(g.lt(row, self.due), g.lt(alarm, EXAMINE));
        let is_sound = g.and(is_small, is_quiet);
        let report = Statement::Do(vec![
            Effect::Store(self.doubt, g.constant(1.0)),
            Effect::Store(self.is_suspect, g.not(is_sound)),
            Effect::Store(self.spread, spread),
            Effect::Store(self.alarm, alarm),
        ]);
        let goes_on = g.and(is_sound, g.not(may_peak));
        code.extend(system.code.either(goes_on, Vec::new(), vec![report, Statement::Jump(stop)]));
        code
    }
}

/// The greatest cell of each slot. The kernels that find those of groups are added to `code`.
fn greatest_of_each(system: &mut System, slots: &[Slot], code: &mut Vec<Statement>) -> Vec<Term> {
    let g = system.g;
    let mut greatest = Vec::new();
    for &column in slots {
        let mut to = column;
        if g.level(column).is_some() {
            to = g.slot(None);
            code.push(system.code.kernel(Kernel::Greatest { column, to }));
        }
        greatest.push(g.load(to));
    }
    greatest
}

/// A new slot for each of the model's states. In memory they are in the order of the states.
fn beside_states(system: &mut System) -> Vec<Slot> {
    let g = system.g;
    let slots: Vec<_> =
        system.model.continuous.states.iter().map(|it| g.slot(g.level(it.slot))).collect();
    system.keep_together(system.order.iter().map(|&at| slots[at]).collect());
    slots
}
