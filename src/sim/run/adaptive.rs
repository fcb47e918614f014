//! Runs a model under error control: the solver strides ahead, and the rows follow it.
//!
//! Each row takes its states from the solver's latest step, and then ticks and settles as under a
//! fixed step. If that has changed a state or anything that the rates read, the rest of the step is
//! dropped and the solver starts again from the row. So the steps depend on the model alone, never
//! on what is recorded or on where the host stops to look.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use crate::engine::{Machine, Stop};
use crate::ir::JacobianReader;
use crate::sim::Compiled;
use crate::solver::adaptive::{
    Failure, Integrator, Problem, Settings, SwitchKind, Workspace, copy,
};
use crate::solver::linear::Slopes;
use crate::step::Controlled;
use crate::system::EntryPoint;

/// How far a wave of the time may turn in one step, in radians.
const WIDEST_ANGLE: f64 = 0.5;

/// Why a run did not reach its row.
#[derive(Clone, Copy)]
pub enum Halt {
    Engine(Stop),
    Solver { failure: Failure, time: f64 },
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Engine(stop)
    }
}

/// The part of a run's state that is not in the model's memory.
#[derive(Clone, Serialize, Deserialize)]
pub struct SolverState {
    pub integrator: Integrator,
    /// The states that the present row was given, and the held inputs that the solver last saw.
    states: Vec<f64>,
    held: Vec<f64>,
    /// The last row on which those changed, and the row on which they are expected to again.
    changed_on: f64,
    expected_on: f64,
    /// The switches whose shares are set.
    sliding: Vec<usize>,
}

/// A solver's state, with what the model's memory holds of its switches.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredSolver {
    solver: SolverState,
    kinds: Arc<[SwitchKind]>,
    /// The modes, the crossings and the shares.
    switches: [Vec<f64>; 3],
}

impl StoredSolver {
    /// Whether a model has error control, and the same states and switches.
    pub fn suits(&self, model: &Compiled) -> bool {
        model
            .rows
            .controlled
            .as_ref()
            .map(|controlled| Driver::new(model, controlled))
            .is_some_and(|driver| driver.fits(self))
    }

    pub fn is_resting(&self) -> bool {
        self.solver.integrator.is_resting()
    }
}

fn settings(model: &Compiled, controlled: &Controlled) -> Settings {
    Settings {
        strategy: controlled.strategy,
        tolerances: model.outputs.tolerances,
        dt: model.clock.dt,
        until: model.clock.time(model.horizon),
    }
}

/// Where the solver's vectors are in memory, and its buffers.
pub struct Driver {
    kinds: Arc<[SwitchKind]>,
    cells: SolverCells,
    work: Workspace,
}

struct SolverCells {
    states: Range<usize>,
    rates: Range<usize>,
    modes: Range<usize>,
    crossings: Range<usize>,
    crossing_rates: Range<usize>,
    shares: Range<usize>,
    frequencies: Range<usize>,
    held: Vec<usize>,
    stage: usize,
    jacobian: Option<JacobianReader>,
}

/// The model between two rows, as the solver sees it.
struct Between<'a> {
    model: &'a Compiled,
    machine: &'a mut Machine,
    cells: &'a SolverCells,
    row: f64,
    /// Whether `stage` must stay from 0 to 1.
    is_within_row: bool,
    outcome: Result<(), Stop>,
}

impl Between<'_> {
    #[inline(always)]
    fn call(&mut self, entry: EntryPoint) {
        // Only a stop is stored, since copying each result would stall on the stores that made it.
        if let Some(procedure) = self.model.system.procedure(entry)
            && self.outcome.is_ok()
            && let Err(stop) = self.machine.run(procedure)
        {
            self.outcome = Err(stop);
        }
    }

    #[inline(always)]
    fn call_at(&mut self, entry: EntryPoint, t: f64, x: &[f64]) {
        let [numerator, denominator] = self.model.clock.fraction();
        let stage = t * denominator / numerator - self.row;
        let memory = self.machine.memory_mut();
        copy(&mut memory[self.cells.states.start..][..x.len()], x);
        memory[self.cells.stage] = if self.is_within_row { stage.clamp(0.0, 1.0) } else { stage };
        self.call(entry);
    }

    #[inline(always)]
    fn read(&self, cells: &Range<usize>, out: &mut [f64]) {
        debug_assert_eq!(cells.len(), out.len());
        self.machine.read(cells.start, out);
    }

    /// A formula may have no value beyond its switch, as `sqrt(max(x, 0))` has none below 0.
    #[inline(never)]
    fn mend_rates(&mut self, out: &mut [f64]) {
        if !out.iter().all(|rate| rate.is_finite()) {
            self.call(EntryPoint::Limit);
            self.call(EntryPoint::Rates);
            self.read(&self.cells.rates, out);
        }
    }

    /// Calls an entry point that changes the states.
    fn change(&mut self, entry: EntryPoint, t: f64, x: &mut [f64]) {
        if self.model.system.procedure(entry).is_some() {
            self.call_at(entry, t, x);
            self.read(&self.cells.states, x);
        }
    }
}

impl Problem for Between<'_> {
    #[inline(always)]
    fn rates(&mut self, t: f64, x: &[f64], out: &mut [f64]) {
        self.call_at(EntryPoint::SmoothRates, t, x);
        self.read(&self.cells.rates, out);
        if !self.cells.modes.is_empty() {
            self.mend_rates(out);
        }
    }

    fn slopes(&mut self, t: f64, x: &[f64], out: &mut Slopes) -> bool {
        let Some(reader) = &self.cells.jacobian else { return false };
        self.call_at(EntryPoint::Slopes, t, x);
        let memory = self.machine.memory();
        reader.read(|cell| memory[cell], out);
        true
    }

    fn has_slopes(&self) -> bool {
        self.cells.jacobian.is_some()
    }

    fn modes(&mut self) -> &mut [f64] {
        &mut self.machine.memory_mut()[self.cells.modes.clone()]
    }

    fn crossings(&mut self, t: f64, x: &[f64], out: &mut [f64]) {
        self.call_at(EntryPoint::Crossings, t, x);
        self.read(&self.cells.crossings, out);
    }

    fn crossing_rates(&mut self, t: f64, x: &[f64], rates: &[f64], out: &mut [f64]) -> bool {
        if !self.cells.crossing_rates.is_empty() {
            self.machine.memory_mut()[self.cells.rates.clone()].copy_from_slice(rates);
            self.call_at(EntryPoint::CrossingRates, t, x);
            self.read(&self.cells.crossing_rates, out);
        }
        !self.cells.crossing_rates.is_empty()
    }

    fn limit(&mut self, t: f64, x: &mut [f64]) {
        self.change(EntryPoint::Limit, t, x);
    }

    fn reset(&mut self, t: f64, x: &mut [f64]) {
        self.change(EntryPoint::Jump, t, x);
    }

    fn after_reset(&mut self, t: f64, x: &[f64]) -> Vec<f64> {
        let (memory, outcome, mut x) = (self.machine.memory().to_vec(), self.outcome, x.to_vec());
        self.reset(t, &mut x);
        self.machine.memory_mut().copy_from_slice(&memory);
        // A fault of a jump that is not made is none.
        self.outcome = outcome;
        x
    }

    #[inline]
    fn accept(&mut self, t: f64, x: &[f64]) -> f64 {
        if self.model.system.procedure(EntryPoint::Accept).is_none() {
            return f64::INFINITY;
        }
        self.call_at(EntryPoint::Accept, t, x);
        let frequencies = self.machine.memory()[self.cells.frequencies.clone()].iter();
        let finite = frequencies.filter(|frequency| frequency.is_finite());
        WIDEST_ANGLE / finite.fold(0.0, |fastest, frequency| frequency.abs().max(fastest))
    }
}

impl Driver {
    pub fn new(model: &Compiled, controlled: &Controlled) -> Self {
        let (program, events) = (&model.program, &controlled.events);
        let each_agent = |(&kind, &mode)| std::iter::repeat_n(kind, program.place(mode).agents);
        let vectors = program.vectors;
        let cells = SolverCells {
            states: vectors.state..vectors.state + vectors.len,
            rates: vectors.rate..vectors.rate + vectors.len,
            modes: program.cells(&events.modes),
            crossings: program.cells(&events.crossings),
            crossing_rates: program.cells(&events.crossing_rates),
            shares: program.cells(&events.shares),
            frequencies: program.cells(&events.frequencies),
            held: events.held.iter().flat_map(|&slot| program.cells(&[slot])).collect(),
            stage: program.place(model.system.stage).offset,
            jacobian: events
                .jacobian
                .as_ref()
                .map(|jacobian| JacobianReader::new(jacobian, program, model.clock.dt)),
        };
        Self {
            kinds: events.kinds.iter().zip(&events.modes).flat_map(each_agent).collect(),
            cells,
            work: Workspace::default(),
        }
    }

    fn switch_cells(&self) -> [Range<usize>; 3] {
        [&self.cells.modes, &self.cells.crossings, &self.cells.shares].map(Range::clone)
    }

    pub fn store(&self, memory: &[f64], solver: &SolverState) -> StoredSolver {
        StoredSolver {
            solver: solver.clone(),
            kinds: self.kinds.clone(),
            switches: self.switch_cells().map(|cells| memory[cells].to_vec()),
        }
    }

    pub fn fits(&self, stored: &StoredSolver) -> bool {
        let has_same_cells = self.switch_cells().map(|cells| cells.len())
            == stored.switches.each_ref().map(Vec::len);
        self.kinds == stored.kinds
            && self.cells.states.len() == stored.solver.states.len()
            && has_same_cells
    }

    /// Takes over a solver that fits. Unless the equations are the same, it starts again from the row.
    pub fn restore(
        &self,
        model: &Compiled,
        memory: &mut [f64],
        stored: &StoredSolver,
        is_same: bool,
    ) -> SolverState {
        self.switch_cells()
            .into_iter()
            .zip(&stored.switches)
            .for_each(|(cells, values)| memory[cells].copy_from_slice(values));
        let mut solver = stored.solver.clone();
        if !is_same || solver.held.len() != self.cells.held.len() {
            // No state equals NaN.
            solver.states.fill(f64::NAN);
            solver.held = vec![0.0; self.cells.held.len()];
        }
        model
            .rows
            .controlled
            .iter()
            .for_each(|controlled| solver.integrator.settings = settings(model, controlled));
        solver
    }

    /// Starts the solver on this row, or starts it again if the row has changed its equations.
    fn take_up<'s>(
        &self,
        solver: &'s mut Option<SolverState>,
        model: &Compiled,
        controlled: &Controlled,
        memory: &[f64],
        row: f64,
    ) -> &'s mut SolverState {
        let (states, now) = (&memory[self.cells.states.clone()], model.clock.time(row));
        let held = || self.cells.held.iter().map(|&cell| memory[cell]);
        let solver = solver.get_or_insert_with(|| {
            let integrator =
                Integrator::new(settings(model, controlled), self.kinds.clone(), now, states);
            SolverState {
                integrator,
                states: states.to_vec(),
                held: held().collect(),
                changed_on: row,
                expected_on: row,
                sliding: Vec::new(),
            }
        });
        let is_same = solver.states == states
            && held().zip(&solver.held).all(|(now, then)| now.to_bits() == then.to_bits());
        if !is_same || controlled.events.needs_every_row {
            solver.integrator.restart(now, states);
            solver.held.iter_mut().zip(held()).for_each(|(then, now)| *then = now);
            solver.expected_on = 2.0 * row - solver.changed_on;
            solver.changed_on = row;
        }
        solver
    }

    /// Moves the states from this row to the next, on which the loop is then called.
    pub fn advance(
        &mut self,
        solver: &mut Option<SolverState>,
        model: &Compiled,
        machine: &mut Machine,
    ) -> Result<(), Halt> {
        let controlled = model.rows.controlled.as_ref().expect("a driver is made for such a model");
        model.system.procedure(EntryPoint::Latch).map_or(Ok(()), |latch| machine.run(latch))?;
        let row = machine.get(model.system.row, 0);
        let solver = self.take_up(solver, model, controlled, machine.memory(), row);
        let is_within_row = controlled.events.needs_every_row;
        // A sampled controller changes its output at a steady pace, and steps beyond that are wasted.
        let last_row = match solver.expected_on {
            _ if is_within_row || controlled.events.has_hidden_switches => row + 1.0,
            expected if expected > row => expected.min(model.horizon),
            _ => model.horizon,
        };
        let (next, stop) = (model.clock.time(row + 1.0), model.clock.time(last_row));
        let mut between =
            Between { model, machine, cells: &self.cells, row, is_within_row, outcome: Ok(()) };
        while solver.integrator.time() < next {
            if between.machine.interrupt().load(Ordering::Relaxed) {
                return Err(Stop::Interrupted.into());
            }
            let stepped = solver.integrator.step(&mut between, &mut self.work, next, stop);
            between.outcome?;
            stepped.map_err(|failure| Halt::Solver { failure, time: solver.integrator.time() })?;
        }
        solver.integrator.states_at(next, &mut solver.states);
        let shares = solver.integrator.sliding_shares(&mut between, next, &solver.states);
        if !shares.is_empty() {
            between.call_at(EntryPoint::Crossings, next, &solver.states);
        }
        between.outcome?;

        let memory = machine.memory_mut();
        solver.sliding.drain(..).for_each(|switch| memory[self.cells.shares.start + switch] = 0.0);
        for (switch, share) in shares {
            memory[self.cells.shares.start + switch] = 1.0 + share;
            solver.sliding.push(switch);
        }
        memory[self.cells.states.clone()].copy_from_slice(&solver.states);
        memory[self.cells.stage] = 1.0;
        Ok(())
    }
}
