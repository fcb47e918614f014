//! Copies a run's state, also into another model.

use super::super::{Compiled, Error};
use super::{Run, SolverState};
use crate::compiler::step::Resume;
use crate::compiler::system::EntryPoint;
use crate::ir::Slot;
use crate::numerics::solver::record::Record;
use crate::numerics::solver::supervisor::Supervisor;
use serde::{Deserialize, Serialize};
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
    is_written: bool,
    must_follow: bool,
}

/// The same without its model, as plain numbers. They fit only the very same program.
#[derive(Serialize, Deserialize)]
pub struct StoredRun {
    memory: Vec<f64>,
    solver: Record,
    is_handed_over: bool,
    is_written: bool,
    must_follow: bool,
}

impl SavedRun {
    pub fn stored(&self) -> Result<StoredRun, Error> {
        let mut solver = Record::default();
        Run::resume(self, Arc::default())?.save_solver(&mut solver);
        Ok(StoredRun {
            memory: self.memory.clone(),
            solver,
            is_handed_over: self.model.document.is_handed_over,
            is_written: self.is_written,
            must_follow: self.must_follow,
        })
    }
}

impl StoredRun {
    /// `origin` is the model that the run has started with.
    pub fn fit_to(&self, origin: &Arc<Compiled>) -> Result<SavedRun, Error> {
        let model = if self.is_handed_over { origin.controlled()? } else { origin.clone() };
        let mut run = Run::blank(&model, false, Arc::default())?;
        if self.memory.len() != model.program.memory_len {
            return Err(Error::input("the snapshot does not fit this model's code"));
        }
        run.machine.memory_mut().copy_from_slice(&self.memory);
        run.restore_solver(&self.solver, true);
        run.origin = origin.clone();
        run.is_written = self.is_written;
        run.must_follow = self.must_follow;
        Ok(run.saved())
    }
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
            is_written: self.is_written,
            must_follow: self.must_follow,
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
        self.is_written = saved.is_written;
        self.must_follow = saved.must_follow;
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

    /// The program of a model that this run can go on in: that under error control, if it has taken over.
    pub(super) fn counterpart(&self, origin: &Arc<Compiled>) -> Result<Arc<Compiled>, Error> {
        if self.model.document.is_handed_over && origin.rows.screen.is_some() {
            origin.controlled()
        } else {
            Ok(origin.clone())
        }
    }

    /// This run in another model, with all the state that both have, but for that under one `slot`.
    pub fn moved_into(
        &self,
        origin: &Arc<Compiled>,
        replaced: Option<&str>,
        writes: &[(Slot, f64)],
    ) -> Result<Self, Error> {
        self.check_movable()?;
        let model = &self.counterpart(origin)?;
        let mut next = Self::blank(model, false, self.interrupt())?;
        next.origin = origin.clone();
        next.execute(model.system.procedure(EntryPoint::Start), None)
            .map_err(|stop| next.fail(stop))?;
        self.copy_state(&mut next, replaced, writes);
        let mut record = Record::default();
        self.save_solver(&mut record);
        next.restore_solver(&record, false);
        next.batch.end = next.row() + 1.0;
        // No replay from the start could come to this state.
        next.keep_checkpoint();
        next.write([])?;
        if self.is_written {
            // Settling has had the held blocks sample what the host has written since the row.
            self.copy_state(&mut next, replaced, writes);
            next.note_write()?;
            next.keep_checkpoint();
        }
        Ok(next)
    }

    fn copy_state(&self, next: &mut Self, replaced: Option<&str>, writes: &[(Slot, f64)]) {
        for (key, new) in &next.model.outputs.state.identities {
            let is_replaced = new.within.iter().any(|name| Some(name.as_str()) == replaced);
            let Some(old) = self.model.outputs.state.identities.get(key).filter(|_| !is_replaced)
            else {
                continue;
            };
            let from = self.model.program.cells_as_loop(&old.slots);
            let to = next.model.program.cells_as_loop(&new.slots);
            if from.len() == to.len() {
                for (from, to) in from.into_iter().zip(to) {
                    next.machine.memory_mut()[to] = self.machine.memory()[from];
                }
            }
        }
        for &(slot, value) in writes {
            next.machine.set(slot, 0, value);
        }
    }

    pub fn go_on_as(&mut self, next: Self) {
        *self = Self { lines: std::mem::take(&mut self.lines), ..next };
    }
}
