//! The model between two rows, as the solver sees it.

use std::ops::Range;

use super::delays::{DelayCells, Delays};
use crate::compiler::system::{EntryPoint, Events};
use crate::foundation::fmi::Occasion;
use crate::ir::{JacobianReader, Program, Slot};
use crate::numerics::solver::adaptive::{Integrator, Problem, copy};
use crate::numerics::solver::linear::Slopes;
use crate::runtime::engine::{Machine, Stop};
use crate::runtime::sim::Compiled;

/// How far a wave of the time may turn in one step, in radians.
const WIDEST_ANGLE: f64 = 0.5;

/// Where a value whose peaks are wanted is, and where its peak goes.
pub struct PeakCells {
    pub value: usize,
    pub greatest: usize,
    pub is_check: bool,
}

/// Where the solver's vectors are in memory.
pub struct Cells {
    pub states: Range<usize>,
    rates: Range<usize>,
    pub modes: Range<usize>,
    pub crossings: Range<usize>,
    crossing_rates: Range<usize>,
    pub shares: Range<usize>,
    pub controls: Range<usize>,
    frequencies: Range<usize>,
    pub held: Vec<usize>,
    pub delays: Vec<DelayCells>,
    pub peaks: Vec<PeakCells>,
    pub half_turns: Vec<usize>,
    pub centres: Vec<usize>,
    pub stage: usize,
    jacobian: Option<JacobianReader>,
}

/// The cell of a slot for one agent.
pub fn cell(program: &Program, slot: Slot, agent: usize) -> usize {
    let place = program.place(slot);
    place.offset + agent.min(place.agents - 1)
}

impl Cells {
    pub fn new(model: &Compiled, events: &Events) -> Self {
        let program = &model.program;
        let vectors = program.vectors;
        let mut peaks = Vec::new();
        for peak in &events.peaks {
            peaks.extend((0..program.place(peak.value).agents).map(|agent| PeakCells {
                value: cell(program, peak.value, agent),
                greatest: cell(program, peak.greatest, agent),
                is_check: peak.is_check,
            }));
        }
        let reader = |jacobian| JacobianReader::new(jacobian, program, model.clock.dt);
        let cells_of = |slots: &[Slot]| slots.iter().flat_map(|&it| program.cells(&[it])).collect();
        Self {
            states: vectors.state..vectors.state + vectors.len,
            rates: vectors.rate..vectors.rate + vectors.len,
            modes: program.cells(&events.modes),
            crossings: program.cells(&events.crossings),
            crossing_rates: program.cells(&events.crossing_rates),
            shares: program.cells(&events.shares),
            controls: program.cells(&events.controls),
            frequencies: program.cells(&events.frequencies),
            held: cells_of(&events.held),
            delays: events.delays.iter().flat_map(|it| DelayCells::of(program, it)).collect(),
            peaks,
            half_turns: cells_of(&events.landmarks.half_turns),
            centres: cells_of(&events.landmarks.centres),
            stage: program.place(model.system.stage).offset,
            jacobian: events.jacobian.as_ref().map(reader),
        }
    }
}

pub struct Between<'a> {
    pub model: &'a Compiled,
    pub machine: &'a mut Machine,
    pub cells: &'a Cells,
    pub delays: &'a mut Delays,
    pub row: f64,
    /// Whether `stage` must stay from 0 to 1.
    pub is_within_row: bool,
    pub outcome: Result<(), Stop>,
    pub calls: u64,
}

impl Between<'_> {
    #[inline(always)]
    pub fn call(&mut self, entry: EntryPoint) {
        self.calls += 1;
        // Only a stop is stored, since copying each result would stall on the stores that made it.
        if let Some(procedure) = self.model.system.procedure(entry)
            && self.outcome.is_ok()
            && let Err(stop) = self.machine.run(procedure)
        {
            self.outcome = Err(stop);
        }
    }

    #[inline(always)]
    pub fn call_at(&mut self, entry: EntryPoint, t: f64, x: &[f64]) {
        let [numerator, denominator] = self.model.clock.fraction();
        let stage = t * denominator / numerator - self.row;
        let memory = self.machine.memory_mut();
        copy(&mut memory[self.cells.states.start..][..x.len()], x);
        memory[self.cells.stage] = if self.is_within_row { stage.clamp(0.0, 1.0) } else { stage };
        if !self.cells.delays.is_empty() {
            self.look_back(t);
        }
        self.call(entry);
    }

    /// Has the model read the mix of each switch that holds the states. Returns those switches.
    pub fn show_slides(&mut self, integrator: &Integrator, t: f64, x: &[f64]) -> Vec<usize> {
        if !integrator.is_constrained() {
            return Vec::new();
        }
        let shares = integrator.shares(self, t, x);
        self.call_at(EntryPoint::Crossings, t, x);
        for share in &shares {
            self.machine.memory_mut()[self.cells.shares.start + share.switch] = 1.0 + share.upper;
        }
        shares.iter().map(|share| share.switch).collect()
    }

    pub fn hide_slides(&mut self, switches: &[usize]) {
        for switch in switches {
            self.machine.memory_mut()[self.cells.shares.start + switch] = 0.0;
        }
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

    #[inline(never)]
    fn complete_fmu_steps(&mut self, t: f64, x: &[f64]) {
        self.machine.tell_fmus(Occasion::StepEnd);
        self.call_at(EntryPoint::Crossings, t, x);
        self.machine.tell_fmus(Occasion::Usual);
    }

    /// Calls an entry point that may change the states.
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

    fn controls(&mut self) -> &mut [f64] {
        &mut self.machine.memory_mut()[self.cells.controls.clone()]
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

    fn has_resets(&self) -> bool {
        self.model.system.procedure(EntryPoint::Jump).is_some()
    }

    fn reset(&mut self, t: f64, x: &mut [f64]) {
        self.change(EntryPoint::Jump, t, x);
    }

    fn after_reset(&mut self, t: f64, x: &[f64], crossed: &[f64]) -> Vec<f64> {
        let memory = self.machine.memory().to_vec();
        let outcome = self.outcome;
        self.machine.tell_fmus(Occasion::Probe);
        // The first call notes which conditions are false, so that they can come true.
        self.call_at(EntryPoint::Jump, t, x);
        self.modes().copy_from_slice(crossed);
        let mut x = x.to_vec();
        self.reset(t, &mut x);
        self.machine.tell_fmus(Occasion::Usual);
        self.machine.memory_mut().copy_from_slice(&memory);
        // A fault of a jump that is not made is none.
        self.outcome = outcome;
        x
    }

    fn remember(&mut self, t: f64, x: &[f64]) {
        if self.model.system.procedure(EntryPoint::Remember).is_some() {
            self.call_at(EntryPoint::Remember, t, x);
        }
    }

    #[inline]
    fn accept(&mut self, t: f64, x: &[f64]) -> f64 {
        if !self.model.outputs.imports.is_empty() {
            self.complete_fmu_steps(t, x);
        }
        if self.model.system.procedure(EntryPoint::Accept).is_none() {
            return f64::INFINITY;
        }
        self.call_at(EntryPoint::Accept, t, x);
        let frequencies = self.machine.memory()[self.cells.frequencies.clone()].iter();
        let finite = frequencies.filter(|frequency| frequency.is_finite());
        WIDEST_ANGLE / finite.fold(0.0, |fastest, frequency| frequency.abs().max(fastest))
    }
}
