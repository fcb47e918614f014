//! Hands a program's equations to Newton's method.
//!
//! The solver knows no program. It sees the traits `Equations` and `Rates`, which this module
//! implements by storing the unknowns, calling a procedure, and loading what that has computed.

use super::runtime::{Runtime, Stop};
use super::worker::{Dispatch, Worker};
use crate::ir::{ImplicitStep, JacobianReader, ProcedureId, Slot, Solve};
use crate::numerics::solver::linear::{Pattern, SparseJacobian};
use crate::numerics::solver::newton::{Equations, Newton};
use crate::numerics::solver::theta::{Rates, ThetaStep};

/// Calls the program, and keeps the first reason to stop.
struct Caller<'a> {
    dispatch: &'a dyn Dispatch,
    worker: &'a mut Worker,
    runtime: &'a Runtime,
    outcome: Result<(), Stop>,
}

impl Caller<'_> {
    /// Returns whether there is a fallback.
    fn set_fallback(&mut self, fallback: Option<Slot>, is_on: bool) -> bool {
        if let Some(slot) = fallback {
            self.worker.set(self.runtime, slot, f64::from(is_on));
        }
        fallback.is_some()
    }

    fn call(&mut self, procedure: ProcedureId) {
        if self.outcome.is_ok() {
            self.outcome = self.dispatch.call(self.worker, procedure);
        }
    }
}

/// The equations of an algebraic loop.
struct LoopEquations<'a> {
    caller: Caller<'a>,
    solve: &'a Solve,
}

impl Equations for LoopEquations<'_> {
    fn set_fallback(&mut self, is_on: bool) -> bool {
        self.caller.set_fallback(self.solve.fallback, is_on)
    }

    fn residuals(&mut self, x: &[f64], out: &mut [f64]) {
        let Self { caller, solve } = self;
        for (&slot, &x) in solve.unknowns.iter().zip(x) {
            caller.worker.set(caller.runtime, slot, x);
        }
        caller.call(solve.compute_residuals);
        for (out, &slot) in out.iter_mut().zip(&solve.residuals) {
            *out = caller.worker.get(caller.runtime, slot);
        }
    }

    fn jacobian(&mut self, _: &[f64], _: &[f64], out: &mut [f64]) {
        let Self { caller, solve } = self;
        caller.call(solve.compute_jacobian);
        for (out, &(_, _, slot)) in out.iter_mut().zip(&solve.jacobian) {
            *out = caller.worker.get(caller.runtime, slot);
        }
    }
}

/// The rates of all states, for an implicit method.
struct AllRates<'a> {
    caller: Caller<'a>,
    step: &'a ImplicitStep,
    reader: Option<&'a JacobianReader>,
}

/// The values of the solver's vector that starts at cell `start`.
fn read_vector(runtime: &Runtime, start: usize) -> impl Iterator<Item = f64> {
    runtime.memory.cells()[start..][..runtime.program.vectors.len].iter().map(|cell| cell.get())
}

fn write_states(runtime: &Runtime, states: &[f64]) {
    let cells = &runtime.memory.cells()[runtime.program.vectors.state..][..states.len()];
    for (cell, &state) in cells.iter().zip(states) {
        cell.set(state);
    }
}

impl Rates for AllRates<'_> {
    fn jacobian(&mut self, out: &mut SparseJacobian) -> bool {
        let (Some((_, compute)), Some(reader)) = (&self.step.jacobian, self.reader) else {
            return false;
        };
        self.caller.call(*compute);
        let cells = self.caller.runtime.memory.cells();
        reader.read(|cell| cells[cell].get(), out);
        true
    }

    fn set_fallback(&mut self, is_on: bool) -> bool {
        self.caller.set_fallback(self.step.fallback, is_on)
    }

    fn rates(&mut self, x: &[f64], out: &mut [f64]) {
        let runtime = self.caller.runtime;
        write_states(runtime, x);
        self.caller.call(self.step.rates);
        let rates = read_vector(runtime, runtime.program.vectors.rate);
        for (out, rate) in out.iter_mut().zip(rates) {
            *out = rate;
        }
    }
}

/// Solves one system for the present agent. If that fails, its unknowns become NaN.
pub fn solve(
    dispatch: &dyn Dispatch,
    worker: &mut Worker,
    kernel: usize,
    solve: &Solve,
) -> Result<(), Stop> {
    let runtime = dispatch.runtime();
    runtime.check_interrupt()?;
    let mut solver = worker.solvers.remove(&kernel).unwrap_or_else(|| {
        let entries = solve.jacobian.iter().map(|&(row, column, _)| (row, column)).collect();
        Newton::new(Pattern { len: solve.unknowns.len(), entries }).into()
    });
    for (x, &slot) in solver.x.iter_mut().zip(&solve.unknowns) {
        *x = worker.get(runtime, slot);
    }
    let caller = Caller { dispatch, worker, runtime, outcome: Ok(()) };
    let mut system = LoopEquations { caller, solve };
    let solved =
        if solve.is_linear { solver.solve_linear(&mut system) } else { solver.solve(&mut system) };
    let outcome = system.caller.outcome;
    for (&x, &slot) in solver.x.iter().zip(&solve.unknowns) {
        worker.set(runtime, slot, if solved.is_ok() { x } else { f64::NAN });
        if let (Err(_), Some(mut blame)) = (solved, runtime.blame()) {
            blame.note(worker.cell(runtime, slot, 0), Some(solve.origin));
        }
    }
    let status = match solved {
        Ok(()) => 0.0,
        Err(reason) => f64::from(reason as u8),
    };
    worker.set(runtime, solve.status, status);
    worker.solvers.insert(kernel, solver);
    outcome
}

/// Takes one step of the theta method over all states.
pub fn implicit_step(
    dispatch: &dyn Dispatch,
    worker: &mut Worker,
    step: &ImplicitStep,
) -> Result<(), Stop> {
    let runtime = dispatch.runtime();
    let vectors = runtime.program.vectors;
    let fault = step.fault;
    let reader = |(jacobian, _): &_| JacobianReader::new(jacobian, &runtime.program, step.dt);
    let new =
        || Box::new((ThetaStep::new(step.theta, step.dt), step.jacobian.as_ref().map(reader)));
    let mut solver = worker.implicit_step.take().unwrap_or_else(new);
    let mut states: Vec<_> = read_vector(runtime, vectors.state).collect();
    let first_rates: Vec<_> = read_vector(runtime, vectors.rate).collect();
    let (method, reader) = &mut *solver;
    let caller = Caller { dispatch, worker, runtime, outcome: Ok(()) };
    let mut rates = AllRates { caller, step, reader: reader.as_ref() };
    let solved = method.advance(&mut rates, &mut states, &first_rates);
    rates.caller.outcome?;
    write_states(runtime, &states);
    worker.implicit_step = Some(solver);
    solved.map_err(|reason| Stop::Fault {
        fault,
        value: f64::from(reason as u8),
        agent: 0,
        culprit: None,
    })
}
