//! Hands a program's equations to Newton's method.

use super::worker::Worker;
use super::{Runtime, Stop};
use crate::ir::{ImplicitStep, ProcedureId, Slot, Solve};
use crate::solver::linear::Pattern;
use crate::solver::newton::{Equations, Newton};
use crate::solver::theta::{Rates, ThetaStep};

/// Calls the program, and keeps the first reason to stop.
struct Caller<'a> {
    worker: &'a mut Worker,
    runtime: &'a Runtime,
    outcome: Result<(), Stop>,
}

impl Caller<'_> {
    fn set_fallback(&mut self, fallback: Option<Slot>, is_on: bool) -> bool {
        fallback.inspect(|&slot| self.worker.set(self.runtime, slot, f64::from(is_on))).is_some()
    }

    fn call(&mut self, procedure: ProcedureId) {
        self.outcome = self.outcome.and_then(|()| self.worker.call(self.runtime, procedure));
    }
}

struct Exact<'a>(Caller<'a>, &'a Solve);

impl Equations for Exact<'_> {
    fn set_fallback(&mut self, is_on: bool) -> bool {
        self.0.set_fallback(self.1.fallback, is_on)
    }

    fn residuals(&mut self, x: &[f64], out: &mut [f64]) {
        let Self(caller, solve) = self;
        solve
            .unknowns
            .iter()
            .zip(x)
            .for_each(|(&slot, &x)| caller.worker.set(caller.runtime, slot, x));
        caller.call(solve.compute_residuals);
        out.iter_mut()
            .zip(&solve.residuals)
            .for_each(|(out, &slot)| *out = caller.worker.get(caller.runtime, slot));
    }

    fn jacobian(&mut self, _: &[f64], _: &[f64], out: &mut [f64]) {
        let Self(caller, solve) = self;
        caller.call(solve.compute_jacobian);
        for (out, &(_, _, slot)) in out.iter_mut().zip(&solve.jacobian) {
            *out = caller.worker.get(caller.runtime, slot);
        }
    }
}

struct AllRates<'a>(Caller<'a>, &'a ImplicitStep);

impl Runtime {
    fn read_vector(&self, start: usize) -> &[f64] {
        // SAFETY: the implicit step runs alone, and drops the slice before it calls the program.
        unsafe { self.memory.slice(start, self.program.vectors.len) }
    }

    fn write_states(&self, states: &[f64]) {
        // SAFETY: as above.
        unsafe { self.memory.slice_mut(self.program.vectors.state, states.len()) }
            .copy_from_slice(states);
    }
}

impl Rates for AllRates<'_> {
    fn set_fallback(&mut self, is_on: bool) -> bool {
        self.0.set_fallback(self.1.fallback, is_on)
    }

    fn rates(&mut self, x: &[f64], out: &mut [f64]) {
        let runtime = self.0.runtime;
        runtime.write_states(x);
        self.0.call(self.1.rates);
        out.copy_from_slice(runtime.read_vector(runtime.program.vectors.rate));
    }
}

impl Worker {
    pub fn solve(&mut self, runtime: &Runtime, kernel: usize, solve: &Solve) -> Result<(), Stop> {
        runtime.check_interrupt()?;
        let mut solver = self.solvers.remove(&kernel).unwrap_or_else(|| {
            let entries = solve.jacobian.iter().map(|&(row, column, _)| (row, column)).collect();
            Newton::new(Pattern { len: solve.unknowns.len(), entries }).into()
        });
        solver
            .x
            .iter_mut()
            .zip(&solve.unknowns)
            .for_each(|(x, &slot)| *x = self.get(runtime, slot));
        let mut system = Exact(Caller { worker: self, runtime, outcome: Ok(()) }, solve);
        let solved = if solve.is_linear {
            solver.solve_linear(&mut system)
        } else {
            solver.solve(&mut system)
        };
        let outcome = system.0.outcome;
        for (&x, &slot) in solver.x.iter().zip(&solve.unknowns) {
            self.set(runtime, slot, if solved.is_ok() { x } else { f64::NAN });
            if let (Err(_), Some(mut blame)) = (solved, runtime.blame()) {
                blame.note(self.cell(runtime, slot, 0), Some(solve.origin));
            }
        }
        self.set(
            runtime,
            solve.status,
            solved.map_or_else(|reason| f64::from(reason as u8), |()| 0.0),
        );
        self.solvers.insert(kernel, solver);
        outcome
    }

    pub fn implicit_step(&mut self, runtime: &Runtime, step: &ImplicitStep) -> Result<(), Stop> {
        let (vectors, fault) = (runtime.program.vectors, step.fault);
        let new = || ThetaStep::new(vectors.len, step.theta, step.dt).into();
        let mut solver = self.implicit_step.take().unwrap_or_else(new);
        let mut states = runtime.read_vector(vectors.state).to_vec();
        let first_rates = runtime.read_vector(vectors.rate).to_vec();
        let mut rates = AllRates(Caller { worker: self, runtime, outcome: Ok(()) }, step);
        let solved = solver.advance(&mut rates, &mut states, &first_rates);
        rates.0.outcome?;
        runtime.write_states(&states);
        self.implicit_step = Some(solver);
        solved.map_err(|reason| Stop::Fault {
            fault,
            value: f64::from(reason as u8),
            agent: 0,
            culprit: None,
        })
    }
}
