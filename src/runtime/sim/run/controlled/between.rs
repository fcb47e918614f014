//! The model between two rows, as the solver sees it.

use std::ops::Range;

use super::LONE;
use super::cells::Cells;
use super::delays::Delays;
use crate::compiler::system::EntryPoint;
use crate::foundation::fmi::Occasion;
use crate::ir::ProcedureId;
use crate::numerics::solver::adaptive::{Problem, Problems};
use crate::numerics::solver::lanes::{Lanes, Mask, copy};
use crate::numerics::solver::linear::SparseJacobian;
use crate::runtime::engine::{Machine, Stop};
use crate::runtime::sim::Compiled;

/// How far a wave of the time may turn in one step, in radians.
const WIDEST_ANGLE: f64 = 0.5;

/// The memory and the code of one run, or of several side by side.
pub trait Runs {
    type Lanes: Lanes;

    fn cells(&self) -> &[Self::Lanes];

    fn cells_mut(&mut self) -> &mut [Self::Lanes];

    /// It fails only if all runs must stop.
    fn run(&mut self, procedure: ProcedureId, lanes: Mask<Self::Lanes>) -> Result<(), Stop>;

    /// A machine that holds the run of one lane, until that is [taken back](Self::take_back).
    fn lend(&mut self, lane: usize) -> &mut Machine;

    /// `outcome` is what came of the run meanwhile. It fails only if all runs must stop.
    fn take_back(&mut self, lane: usize, outcome: Result<(), Stop>) -> Result<(), Stop>;
}

impl Runs for Machine {
    type Lanes = f64;

    #[inline(always)]
    fn cells(&self) -> &[f64] {
        self.memory()
    }

    #[inline(always)]
    fn cells_mut(&mut self) -> &mut [f64] {
        self.memory_mut()
    }

    #[inline(always)]
    fn run(&mut self, procedure: ProcedureId, _: Mask<f64>) -> Result<(), Stop> {
        Machine::run(self, procedure)
    }

    #[inline(always)]
    fn lend(&mut self, _: usize) -> &mut Machine {
        self
    }

    #[inline(always)]
    fn take_back(&mut self, _: usize, outcome: Result<(), Stop>) -> Result<(), Stop> {
        outcome
    }
}

pub struct Between<'a, R> {
    pub model: &'a Compiled,
    pub runs: &'a mut R,
    pub cells: &'a Cells,
    /// One for each lane.
    pub delays: &'a mut [Delays],
    backup: &'a mut Vec<f64>,
    /// Whether `stage` must stay from 0 to 1.
    pub is_within_row: bool,
    /// The first reason to stop. Calls do nothing from then on.
    pub outcome: Result<(), Stop>,
    pub calls: u64,
}

impl<'a, L: Lanes, R: Runs<Lanes = L>> Between<'a, R> {
    #[inline(always)]
    pub fn new(
        model: &'a Compiled,
        runs: &'a mut R,
        cells: &'a Cells,
        delays: &'a mut [Delays],
        backup: &'a mut Vec<f64>,
    ) -> Self {
        let is_within_row = cells.needs_every_row;
        Self { model, runs, cells, delays, backup, is_within_row, outcome: Ok(()), calls: 0 }
    }

    /// The row that each run is on, or has last left.
    #[inline(always)]
    pub fn row(&self) -> &L {
        &self.runs.cells()[self.cells.row]
    }

    /// The time of that row.
    #[inline(always)]
    pub fn now(&self, lanes: Mask<L>) -> L {
        let row = self.row();
        let clock = self.model.clock;
        L::from_fn(lanes, move |lane| clock.time(row.at(lane)))
    }

    #[inline(always)]
    fn has(&self, entry: EntryPoint) -> bool {
        self.model.system.procedure(entry).is_some()
    }

    #[inline(always)]
    pub fn call(&mut self, entry: EntryPoint, lanes: Mask<L>) {
        self.calls += 1;
        // Only a stop is stored, since copying each result would stall on the stores that made it.
        if let Some(procedure) = self.model.system.procedure(entry)
            && self.outcome.is_ok()
            && lanes.any()
            && let Err(stop) = self.runs.run(procedure, lanes)
        {
            self.outcome = Err(stop);
        }
    }

    #[inline(always)]
    pub fn call_at(&mut self, entry: EntryPoint, lanes: Mask<L>, t: &L, x: &[L]) {
        self.place_states(lanes, x);
        self.place_time(lanes, t);
        self.call(entry, lanes);
    }

    #[inline(always)]
    fn place_states(&mut self, lanes: Mask<L>, x: &[L]) {
        copy(lanes, &mut self.runs.cells_mut()[self.cells.states.start..][..x.len()], x);
    }

    #[inline(always)]
    fn place_time(&mut self, lanes: Mask<L>, t: &L) {
        let [numerator, denominator] = self.model.clock.fraction();
        let memory = self.runs.cells_mut();
        let [stage, row] = memory
            .get_disjoint_mut([self.cells.stage, self.cells.row])
            .expect("they are two slots");
        let row = &*row;
        stage.set(lanes, move |lane| t.at(lane) * denominator / numerator - row.at(lane));
        if self.is_within_row {
            stage.update(lanes, |_, stage| stage.clamp(0.0, 1.0));
        }
        if !self.cells.delays.is_empty() {
            self.look_back(lanes, t);
        }
    }

    #[inline(always)]
    fn read(&self, cells: &Range<usize>, lanes: Mask<L>, out: &mut [L]) {
        debug_assert_eq!(cells.len(), out.len());
        copy(lanes, out, &self.runs.cells()[cells.start..]);
    }

    /// Calls an entry point that may change the states.
    #[inline(always)]
    pub fn change(&mut self, entry: EntryPoint, lanes: Mask<L>, t: &L, x: &mut [L]) {
        if self.has(entry) {
            self.call_at(entry, lanes, t, x);
            self.read(&self.cells.states, lanes, x);
        }
    }

    fn remember_in(&mut self, lanes: Mask<L>, t: &L, x: &[L]) {
        if self.has(EntryPoint::Remember) {
            self.call_at(EntryPoint::Remember, lanes, t, x);
        }
    }

    /// A formula may have no value beyond its switch, as `sqrt(max(x, 0))` has none below 0. There the
    /// plain rates serve.
    #[cold]
    fn mend_rates(&mut self, lanes: Mask<L>, out: &mut [L]) {
        self.call(EntryPoint::Limit, lanes);
        self.call(EntryPoint::Rates, lanes);
        self.read(&self.cells.rates, lanes, out);
    }

    /// Does some work with the run of one lane.
    #[inline(always)]
    fn with_lane<T>(&mut self, lane: usize, work: impl FnOnce(&mut Between<Machine>) -> T) -> T {
        let delays = &mut self.delays[lane..=lane];
        let mut lone =
            Between::new(self.model, self.runs.lend(lane), self.cells, delays, self.backup);
        lone.is_within_row = self.is_within_row;
        lone.outcome = self.outcome;
        let result = work(&mut lone);
        let Between { outcome, calls, .. } = lone;
        self.calls += calls;
        if let Err(stop) = self.runs.take_back(lane, outcome) {
            self.outcome = Err(stop);
        }
        result
    }
}

impl<L: Lanes, R: Runs<Lanes = L>> Problems<L> for Between<'_, R> {
    #[inline(always)]
    fn alone<T>(&mut self, lane: usize, work: impl FnOnce(&mut dyn Problem) -> T) -> T {
        self.with_lane(lane, |lone| work(lone))
    }

    #[inline(always)]
    fn point(&mut self) -> &mut [L] {
        &mut self.runs.cells_mut()[self.cells.states.clone()]
    }

    #[inline(never)]
    fn rates_at_point(&mut self, lanes: Mask<L>, t: &L, out: &mut [L]) {
        if lanes.is_empty() {
            return;
        }
        if self.cells.rates_read_time {
            self.place_time(lanes, t);
        }
        self.call(EntryPoint::SmoothRates, lanes);
        self.read(&self.cells.rates, lanes, out);
        if !self.cells.modes.is_empty() {
            let undefined = lanes.where_not_finite(out);
            if undefined.any() {
                self.mend_rates(undefined, out);
            }
        }
    }

    fn crossings_in(&mut self, lanes: Mask<L>, t: &L, x: &[L], out: &mut [L]) {
        self.call_at(EntryPoint::Crossings, lanes, t, x);
        self.read(&self.cells.crossings, lanes, out);
    }

    fn jump_in(&mut self, lanes: Mask<L>, t: &L, x: &mut [L]) {
        self.change(EntryPoint::Jump, lanes, t, x);
        self.remember_in(lanes, t, x);
    }

    #[inline(always)]
    fn all_modes(&mut self) -> &[L] {
        &self.runs.cells()[self.cells.modes.clone()]
    }

    #[inline(always)]
    fn has_jacobian(&self) -> bool {
        self.cells.jacobian.is_some()
    }

    #[inline(always)]
    fn needs_time(&self) -> bool {
        self.cells.rates_read_time
    }

    fn linearise(&mut self, lanes: Mask<L>, t: &L, x: &[L]) {
        self.call_at(EntryPoint::Slopes, lanes, t, x);
    }

    fn read_jacobian(&mut self, lane: usize, out: &mut SparseJacobian) {
        let memory = self.runs.cells();
        if let Some(reader) = &self.cells.jacobian {
            reader.read(|cell| memory[cell].at(lane), out);
        }
    }

    #[inline]
    fn start_step(&mut self, lanes: Mask<L>, t: &L, x: &[L], longest: &mut L) {
        if !self.model.outputs.imports.is_empty() {
            for lane in lanes {
                let x: Vec<_> = x.iter().map(|x| x.at(lane)).collect();
                self.with_lane(lane, |lone| lone.complete_fmu_steps(t.at(lane), &x));
            }
        }
        if !self.has(EntryPoint::Accept) {
            return;
        }
        self.call_at(EntryPoint::Accept, lanes, t, x);
        for frequency in &self.runs.cells()[self.cells.frequencies.clone()] {
            longest.update(lanes, |lane, longest| {
                let frequency = frequency.at(lane).abs();
                if frequency.is_finite() { longest.min(WIDEST_ANGLE / frequency) } else { longest }
            });
        }
    }
}

impl Between<'_, Machine> {
    #[inline(never)]
    fn complete_fmu_steps(&mut self, t: f64, x: &[f64]) {
        self.runs.tell_fmus(Occasion::StepEnd);
        self.call_at(EntryPoint::Crossings, LONE, &t, x);
        self.runs.tell_fmus(Occasion::Usual);
    }
}

impl Problem for Between<'_, Machine> {
    fn rates(&mut self, t: f64, x: &[f64], out: &mut [f64]) {
        self.place_states(LONE, x);
        self.rates_at_point(LONE, &t, out);
    }

    fn modes(&mut self) -> &mut [f64] {
        &mut self.runs.memory_mut()[self.cells.modes.clone()]
    }

    fn controls(&mut self) -> &mut [f64] {
        &mut self.runs.memory_mut()[self.cells.controls.clone()]
    }

    fn crossings(&mut self, t: f64, x: &[f64], out: &mut [f64]) {
        self.crossings_in(LONE, &t, x, out);
    }

    fn has_nested_switches(&self) -> bool {
        self.cells.has_nested_switches
    }

    fn crossing_rates(&mut self, t: f64, x: &[f64], rates: &[f64], out: &mut [f64]) -> bool {
        if self.cells.crossing_rates.is_empty() {
            return false;
        }
        copy(LONE, &mut self.runs.memory_mut()[self.cells.rates.clone()], rates);
        self.call_at(EntryPoint::CrossingRates, LONE, &t, x);
        self.read(&self.cells.crossing_rates, LONE, out);
        true
    }

    fn limit(&mut self, t: f64, x: &mut [f64]) {
        self.change(EntryPoint::Limit, LONE, &t, x);
    }

    fn has_resets(&self) -> bool {
        self.has(EntryPoint::Jump)
    }

    fn reset(&mut self, t: f64, x: &mut [f64]) {
        self.change(EntryPoint::Jump, LONE, &t, x);
    }

    fn try_reset(&mut self, t: f64, x: &mut [f64], crossed: &[f64]) {
        self.runs.memory().clone_into(self.backup);
        let outcome = self.outcome;
        self.runs.tell_fmus(Occasion::Probe);
        // The first call notes which conditions are false, so that they can come true.
        self.call_at(EntryPoint::Jump, LONE, &t, x);
        self.modes().copy_from_slice(crossed);
        self.reset(t, x);
        self.runs.tell_fmus(Occasion::Usual);
        self.runs.memory_mut().copy_from_slice(self.backup);
        // A fault of a jump that is not made is none.
        self.outcome = outcome;
    }

    fn remember(&mut self, t: f64, x: &[f64]) {
        self.remember_in(LONE, &t, x);
    }
}
