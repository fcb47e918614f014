//! Copies a run's state, also into another model.

use super::super::{Compiled, Error};
use super::{Run, SolverState};
use crate::compiler::step::Resume;
use crate::compiler::system::EntryPoint;
use crate::ir::Slot;
use crate::numerics::solver::record::Record;
use crate::numerics::solver::supervisor::Supervisor;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// A copy of a run's memory at one row, with the model that it belongs to.
#[derive(Clone)]
pub struct SavedRun {
    model: Arc<Compiled>,
    origin: Arc<Compiled>,
    memory: Vec<f64>,
    solver: Option<Box<SolverState>>,
    supervisor: Option<Supervisor>,
    handed_over_on: Option<f64>,
}

impl Run {
    pub fn snapshot(&self) -> Result<SavedRun, Error> {
        self.check_movable().map(|()| self.saved())
    }

    fn check_movable(&self) -> Result<(), Error> {
        if !self.model.outputs.imports.is_empty() {
            return Err(Error::input(
                "an FMU keeps its state to itself, so this run cannot be copied or edited",
            ));
        }
        self.check_alive()
    }

    pub(super) fn saved(&self) -> SavedRun {
        SavedRun {
            model: self.model.clone(),
            memory: self.machine.memory().to_vec(),
            origin: self.origin.clone(),
            solver: self.solver.clone(),
            supervisor: self.supervisor.clone(),
            handed_over_on: self.handed_over_on,
        }
    }

    pub(super) fn go_back_to(&mut self, saved: &SavedRun) -> Result<(), Error> {
        if !Arc::ptr_eq(&self.model, &saved.model) {
            self.change_program(&saved.model)?;
        }
        self.machine.memory_mut().copy_from_slice(&saved.memory);
        self.origin.clone_from(&saved.origin);
        self.solver.clone_from(&saved.solver);
        self.supervisor.clone_from(&saved.supervisor);
        self.handed_over_on = saved.handed_over_on;
        Ok(())
    }

    pub fn resume(state: &SavedRun, interrupt: Arc<AtomicBool>) -> Result<Self, Error> {
        let mut run = Self::blank(&state.model, false, interrupt)?;
        run.go_back_to(state)?;
        run.checkpoint = Some(Box::new(state.clone()));
        run.batch.end = run.row() + 1.0;
        Ok(run)
    }

    /// Halts the subtree of a `slot`.
    pub fn evict(&mut self, evicted: Slot, number: f64) -> Result<(), Error> {
        self.machine.set(evicted, 0, number);
        self.enter(Resume::Tick, self.row(), None).map_err(|stop| self.fail(stop))
    }

    /// This run in another model, with all the state that both have, but for that under one `slot`.
    pub fn moved_into(
        &self,
        model: &Arc<Compiled>,
        replaced: Option<&str>,
        writes: &[(Slot, f64)],
    ) -> Result<Self, Error> {
        self.check_movable()?;
        let mut next = Self::blank(model, false, self.interrupt())?;
        next.execute(model.system.procedure(EntryPoint::Start), None)
            .map_err(|stop| next.fail(stop))?;
        for (key, new) in &model.outputs.state.identities {
            let is_replaced = new.within.iter().any(|name| Some(name.as_str()) == replaced);
            let Some(old) = self.model.outputs.state.identities.get(key).filter(|_| !is_replaced)
            else {
                continue;
            };
            let from = self.model.program.cells_as_loop(&old.slots);
            let to = model.program.cells_as_loop(&new.slots);
            if from.len() == to.len() {
                for (from, to) in from.into_iter().zip(to) {
                    next.machine.memory_mut()[to] = self.machine.memory()[from];
                }
            }
        }
        let mut record = Record::default();
        self.save_solver(&mut record);
        next.restore_solver(&record, false);
        next.batch.end = next.row() + 1.0;
        // No replay from the start could come to this state.
        next.keep_checkpoint();
        next.write(writes.iter().map(|&(slot, value)| (slot, 0, value))).map(|()| next)
    }

    pub fn go_on_as(&mut self, next: Self) {
        *self = Self { lines: std::mem::take(&mut self.lines), ..next };
    }
}
