//! Hands a program's equations to Newton's method.

use nalgebra::DMatrix;

use super::worker::Worker;
use super::{Runtime, Stop};
use crate::ir::{FaultId, ProcedureId, Slot, Solve};
use crate::kernels::newton::{Solver, System};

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

impl System for Exact<'_> {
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

    fn jacobian(&mut self, _: &[f64], _: &[f64], out: &mut DMatrix<f64>) {
        let Self(caller, solve) = self;
        caller.call(solve.compute_jacobian);
        for &(row, column, slot) in &solve.jacobian {
            out[(row, column)] = caller.worker.get(caller.runtime, slot);
        }
    }
}

/// `x - base - step * rates(x)` over all states.
struct Coupled<'a> {
    caller: Caller<'a>,
    rates: ProcedureId,
    base: Vec<f64>,
    step: f64,
    fallback: Option<Slot>,
}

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

impl System for Coupled<'_> {
    fn set_fallback(&mut self, is_on: bool) -> bool {
        self.caller.set_fallback(self.fallback, is_on)
    }

    fn residuals(&mut self, x: &[f64], out: &mut [f64]) {
        let runtime = self.caller.runtime;
        runtime.write_states(x);
        self.caller.call(self.rates);
        for (at, rate) in runtime.read_vector(runtime.program.vectors.rate).iter().enumerate() {
            out[at] = x[at] - (self.base[at] + self.step * rate);
        }
    }

    fn jacobian(&mut self, x: &[f64], residuals: &[f64], out: &mut DMatrix<f64>) {
        let (mut moved, mut changed) = (x.to_vec(), residuals.to_vec());
        // A model in tiny units needs a tiny difference.
        let largest = x.iter().chain(residuals).fold(0.0, |largest: f64, x| largest.max(x.abs()));
        let unit = if 0.0 < largest && largest < 1e-4 { largest } else { 1.0 };
        for column in 0..x.len() {
            moved[column] += f64::EPSILON.sqrt() * x[column].abs().max(unit);
            self.residuals(&moved, &mut changed);
            for row in 0..x.len() {
                out[(row, column)] = (changed[row] - residuals[row]) / (moved[column] - x[column]);
            }
            moved[column] = x[column];
        }
    }
}

impl Worker {
    pub fn solve(&mut self, runtime: &Runtime, kernel: usize, solve: &Solve) -> Result<(), Stop> {
        runtime.check_interrupt()?;
        let mut solver = self
            .solvers
            .remove(&kernel)
            .unwrap_or_else(|| Solver::new(solve.unknowns.len()).into());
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

    pub fn solve_coupled(
        &mut self,
        runtime: &Runtime,
        kernel: usize,
        rates: ProcedureId,
        [step, weight]: [f64; 2],
        fallback: Option<Slot>,
        fault: FaultId,
    ) -> Result<(), Stop> {
        let vectors = runtime.program.vectors;
        let mut solver =
            self.solvers.remove(&kernel).unwrap_or_else(|| Solver::new(vectors.len).into());
        solver.x.copy_from_slice(runtime.read_vector(vectors.state));
        let first_rates = runtime.read_vector(vectors.rate);
        let base = solver
            .x
            .iter()
            .zip(first_rates)
            .map(|(x, rate)| if weight == 0.0 { *x } else { x + weight * rate })
            .collect();
        let mut system = Coupled {
            caller: Caller { worker: self, runtime, outcome: Ok(()) },
            rates,
            base,
            step,
            fallback,
        };
        let solved = solver.solve(&mut system);
        system.caller.outcome?;
        runtime.write_states(&solver.x);
        self.solvers.insert(kernel, solver);
        solved.map_err(|reason| Stop::Fault {
            fault,
            value: f64::from(reason as u8),
            agent: 0,
            culprit: None,
        })
    }
}
