//! The rates of a model under a fixed step, for measuring that step's error on the side.

use crate::compiler::system::EntryPoint;
use crate::ir::ProcedureId;
use crate::numerics::solver::adaptive::Problem;
use crate::numerics::solver::lanes::{Mask, copy};
use crate::runtime::engine::{Machine, Stop};
use crate::runtime::sim::Compiled;

/// The share of the step from `now` that has passed at `t`. See [`Probe::is_within_row`].
pub fn stage_at(t: f64, now: f64, dt: f64, is_within_row: bool) -> f64 {
    // Some blocks tell the end of a step by its very bits.
    let is_at_end = t == now + dt || (is_within_row && t > now + dt);
    if is_at_end { 1.0 } else { (t - now) / dt }
}

/// It leaves the states, their rates and `stage` changed.
pub struct Probe<'a> {
    model: &'a Compiled,
    pub machine: &'a mut Machine,
    rates: Option<ProcedureId>,
    /// The time of the present row.
    pub now: f64,
    /// The rates know nothing beyond the next row, so there the time stands still.
    pub is_within_row: bool,
    pub outcome: Result<(), Stop>,
}

impl<'a> Probe<'a> {
    pub fn new(model: &'a Compiled, machine: &'a mut Machine, rates: Option<ProcedureId>) -> Self {
        let now = model.clock.time(machine.get(model.system.row, 0));
        Self { model, machine, rates, now, is_within_row: true, outcome: Ok(()) }
    }

    pub fn place(&mut self, t: f64, x: &[f64]) {
        let stage = stage_at(t, self.now, self.model.clock.dt, self.is_within_row);
        self.machine.set(self.model.system.stage, 0, stage);
        let first = self.model.program.vectors.state;
        copy(Mask::ALL, &mut self.machine.memory_mut()[first..][..x.len()], x);
    }

    pub fn call(&mut self, procedure: ProcedureId, t: f64, x: &[f64]) {
        self.place(t, x);
        if let Err(stop) = self.machine.run(procedure)
            && self.outcome.is_ok()
        {
            self.outcome = Err(stop);
        }
    }

    /// Calls a procedure at a point, and copies the cells from `first` on.
    pub fn ask(
        &mut self,
        procedure: ProcedureId,
        t: f64,
        x: &[f64],
        first: usize,
        out: &mut [f64],
    ) {
        self.call(procedure, t, x);
        self.machine.read(first, out);
    }
}

impl Problem for Probe<'_> {
    fn rates(&mut self, t: f64, x: &[f64], out: &mut [f64]) {
        if let Some(rates) = self.rates {
            self.ask(rates, t, x, self.model.program.vectors.rate, out);
        }
    }

    fn limit(&mut self, t: f64, x: &mut [f64]) {
        if let Some(limit) = self.model.system.procedure(EntryPoint::Limit) {
            self.call(limit, t, x);
            self.machine.read(self.model.program.vectors.state, x);
        }
    }
}
