//! Runs a model that names no method: examines the steps at which the loop has stopped, and hands the
//! run over to error control once one step a row is not enough.
//!
//! Error control needs other code. That is compiled when it is first needed, from the same lowering, so
//! the slots of the two programs mean the same, and the run moves over by copying them.

mod cuts;
mod examiner;
mod lanes;
mod peaks;

use std::sync::Arc;

use super::{Halt, Run, differences};
use crate::compiler::step::Screen;
use crate::compiler::system::EntryPoint;
use crate::ir::{Slot, Space};
use crate::numerics::solver::lanes::Lanes;
use crate::numerics::solver::record::Record;
use crate::numerics::solver::supervisor::Supervisor;
use crate::runtime::engine::{Machine, Stop};
use crate::runtime::sim::{Compiled, Error};
pub use examiner::{Examiner, Verdict};
pub use lanes::LaneExaminer;

fn screen(model: &Compiled) -> &Screen {
    model.rows.screen.as_ref().expect("only a screened loop has doubts")
}

/// For the runs whose memories have these cells.
fn new_supervisor<L: Lanes>(model: &Compiled, cells: &[L]) -> Supervisor<L> {
    Supervisor::new(
        model.blocks(),
        differences::read(model, |cell| cells[cell]),
        screen(model).alarms.asks_neighbours,
        model.program.vectors.len,
        cells[model.program.place(model.system.row).offset].at(0),
    )
}

/// The cells in which the loop keeps what it needs for the supervisor.
fn carried_cells(model: &Compiled) -> Vec<usize> {
    screen(model).carried().into_iter().flat_map(|slot| model.program.cells(&[slot])).collect()
}

/// Has the coming step screened, whatever the last one has vouched for.
fn end_stride(screen: &Screen, machine: &mut Machine) {
    if let Some(stride) = screen.stride {
        machine.set(stride.next_row, 0, 0.0);
        machine.set(stride.steps, 0, 1.0);
    }
}

/// Copies a run whose step has been refused into the blank memory of the program under error control.
pub(super) fn copy_for_error_control(
    (old_model, old): (&Compiled, &mut Machine),
    (model, machine): (&Compiled, &mut Machine),
) -> Result<(), Stop> {
    for shadow in &screen(old_model).alarms.shadows {
        let from = old.cells(shadow.slot);
        let to = old.cells(shadow.pending).start;
        old.memory_mut().copy_within(from, to);
    }
    let copy_slots = |machine: &mut Machine| {
        for slot in (0..old_model.lowered_slots).map(Slot) {
            let from = old.cells(slot);
            let to = machine.cells(slot);
            if from.len() == to.len() && old_model.program.place(slot).space != Space::Local {
                machine.memory_mut()[to].copy_from_slice(&old.memory()[from]);
            }
        }
    };
    // The new program computes its own constants, from the params that this run was given.
    copy_slots(machine);
    if let Some(start) = model.system.procedure(EntryPoint::Start) {
        machine.run(start)?;
    }
    copy_slots(machine);
    Ok(())
}

impl Run {
    #[inline]
    pub(super) fn has_doubt(&self) -> bool {
        self.cells.doubt.is_some_and(|doubt| self.machine.memory()[doubt] != 0.0)
    }

    #[cold]
    pub(super) fn examine(&mut self) -> Result<Verdict, Stop> {
        let new = || new_supervisor(&self.model, self.machine.memory());
        let supervisor = self.supervisor.get_or_insert_with(new);
        self.examiner.examine(&self.model, &mut self.machine, supervisor)
    }

    /// Must be called when the host has written into the run.
    pub(super) fn screen_next_step(&mut self) {
        if let Some(screen) = &self.model.rows.screen {
            end_stride(screen, &mut self.machine);
        }
    }

    /// Has error control take over, on the row from which a step was refused.
    pub(super) fn hand_to_error_control(&mut self) -> Result<(), Halt> {
        self.take_notes();
        let controlled = self.model.controlled().map_err(|error| self.refuse(error))?;
        let old_model = self.model.clone();
        let mut old = self.change_program(&controlled).map_err(|error| self.refuse(error))?;
        copy_for_error_control((&old_model, &mut old), (&controlled, &mut self.machine))?;
        self.machine.swap_fmus(&mut old);
        self.handed_over_on = Some(self.row());
        Ok(())
    }

    /// Gives the run blank memory for another program of its model, and returns the old.
    pub(super) fn change_program(&mut self, model: &Arc<Compiled>) -> Result<Box<Machine>, Error> {
        let blank = Self::blank(model, false, self.interrupt())?;
        self.model = blank.model;
        self.cells = blank.cells;
        self.driver = blank.driver;
        self.supervisor = None;
        Ok(std::mem::replace(&mut self.machine, blank.machine))
    }

    pub(super) fn refuse(&mut self, error: Error) -> Halt {
        self.failure = Some(error);
        Halt::Refused
    }

    /// Under error control, finds the slides that the run starts on, so that a state saved now shows them.
    pub fn find_slides(&mut self) {
        let Some(driver) = &mut self.driver else { return };
        let memory = self.machine.memory().to_vec();
        self.solver = driver.start_sliding(&self.model, &mut self.machine);
        if self.solver.is_none() {
            self.machine.memory_mut().copy_from_slice(&memory);
        } else {
            let stage = self.machine.cells(self.model.system.stage);
            self.machine.memory_mut()[stage.clone()].copy_from_slice(&memory[stage]);
        }
    }

    /// The row from which error control has taken over a run that names no method.
    pub fn handed_over_on(&self) -> Option<f64> {
        self.handed_over_on
    }

    pub(super) fn save_supervisor(&self, record: &mut Record) {
        if let Some(supervisor) = &self.supervisor {
            supervisor.save(record);
            let cells = carried_cells(&self.model).into_iter();
            record.put("screen", cells.map(|cell| self.machine.memory()[cell]));
        }
    }

    /// If the record does not fit, the supervisor starts afresh.
    pub(super) fn restore_supervisor(&mut self, record: &Record) {
        let cells = carried_cells(&self.model);
        let Some(values) = record.list("screen").filter(|it| it.len() == cells.len()) else {
            return;
        };
        self.supervisor = new_supervisor(&self.model, self.machine.memory()).restored(record);
        if self.supervisor.is_none() {
            return;
        }
        for (cell, &value) in cells.into_iter().zip(values) {
            self.machine.memory_mut()[cell] = value;
        }
    }

    /// Forgets what the screen has concluded about the rows to come, which other params may undo.
    pub(super) fn drop_forecasts(&mut self) {
        self.screen_next_step();
        if let Some(sleepers) = &screen(&self.model).alarms.sleepers {
            self.machine.set(sleepers.wake, 0, 0.0);
        }
    }
}
