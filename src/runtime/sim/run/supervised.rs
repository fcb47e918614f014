//! Runs a model that names no method: examines the steps at which the loop has stopped, and hands the
//! run over to error control once one step a row is not enough.
//!
//! Error control needs other code. That is compiled when it is first needed, from the same lowering, so
//! the slots of the two programs mean the same, and the run moves over by copying them.

use std::ops::Range;
use std::sync::Arc;

use super::probe::Probe;
use super::{Halt, Run};
use crate::compiler::step::Screen;
use crate::compiler::system::EntryPoint;
use crate::compiler::system::alarms::{EXAMINE, JUMP};
use crate::compiler::system::tripwires::Tripwire;
use crate::ir::{Slot, Space};
use crate::numerics::solver::local_error::{LocalError, TakenStep};
use crate::numerics::solver::record::Record;
use crate::numerics::solver::supervisor::{Evidence, Supervisor};
use crate::runtime::engine::{Machine, Stop};
use crate::runtime::sim::{Compiled, Error};

/// Beyond this many edges in one step, it is cut evenly instead of at each.
const MOST_EDGES: usize = 4;
/// The fewest and the most even pieces, and their number for each edge or cycle.
const FEWEST_PIECES: f64 = 4.0;
const MOST_PIECES: f64 = 32.0;
const PIECES_PER_CYCLE: f64 = 4.0;
/// A pulse may be of any width, so the cuts close in on its edge by these shares of a step.
const CLOSING_IN: [f64; 8] = [-1e-1, -1e-2, -1e-3, -1e-4, 1e-4, 1e-3, 1e-2, 1e-1];

/// Buffers for examinations.
#[derive(Default)]
pub struct Examiner {
    local: LocalError,
    first: Vec<f64>,
    last: Vec<f64>,
    /// The tripwires' values at the step's start and end.
    values: [Vec<f64>; 2],
    cuts: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// The loop may go on from [`Resume::Commit`](crate::compiler::step::Resume).
    Stands,
    /// The step has been taken back.
    Refused,
}

fn screen(model: &Compiled) -> &Screen {
    model.rows.screen.as_ref().expect("only a screened loop has doubts")
}

/// The cells of a vector with a slot for each state.
fn vector(model: &Compiled, slots: &[Slot]) -> Option<Range<usize>> {
    let first = slots.iter().map(|&slot| model.program.place(slot).offset).min()?;
    Some(first..first + model.program.vectors.len)
}

fn new_supervisor(model: &Compiled, row: f64) -> Supervisor {
    let is_crowd = screen(model).alarms.asks_neighbours;
    Supervisor::new(model.blocks(), is_crowd, model.program.vectors.len, row)
}

/// The cells in which the loop keeps what it needs for the supervisor.
fn carried_cells(model: &Compiled) -> Vec<usize> {
    let screen = screen(model);
    let own = [screen.total, screen.ceiling, screen.quota, screen.due];
    let slots = own.iter().chain(&screen.weights).chain(&screen.alarms.carried);
    slots.flat_map(|&slot| model.program.cells(&[slot])).collect()
}

impl Examiner {
    /// Examines the step that the loop has stopped after.
    fn examine(
        &mut self,
        model: &Compiled,
        machine: &mut Machine,
        supervisor: &mut Option<Supervisor>,
    ) -> Result<Verdict, Stop> {
        let screen = screen(model);
        let vectors = model.program.vectors;
        let before = vector(model, &screen.before).map_or(vectors.scratch(0), |cells| cells.start);
        for (states, first) in [(&mut self.first, before), (&mut self.last, vectors.state)] {
            states.resize(vectors.len, 0.0);
            machine.read(first, states);
        }
        let alarm = machine.get(screen.alarm, 0);
        let spread = machine.get(screen.spread, 0);
        let row = machine.get(model.system.row, 0);
        let is_unusual = alarm >= EXAMINE || spread > machine.get(screen.ceiling, 0);
        let evidence = Evidence { row, spread, total: machine.get(screen.total, 0), is_unusual };
        machine.set(screen.doubt, 0, 0.0);

        let probe = &mut Probe::new(model, machine, screen.rates);
        probe.is_within_row = screen.alarms.is_within_row;
        self.find_cuts(model, probe);
        let step = TakenStep {
            start: probe.now,
            length: model.clock.dt,
            first: &self.first,
            last: &self.last,
        };
        self.local.measure(probe, step, &self.cuts);
        let supervisor = supervisor.get_or_insert_with(|| new_supervisor(model, row));
        let thresholds = if alarm < JUMP && probe.outcome.is_ok() {
            supervisor.examine(probe, step, &self.local, evidence)
        } else {
            None
        };
        if let Err(Stop::Interrupted) = probe.outcome {
            return Err(Stop::Interrupted);
        }
        // Where a rate has no value on the row itself, no step helps. The loop then tells whose fault it is.
        let is_hopeless = !self.local.first_rates.iter().all(|rate| rate.is_finite())
            && !self.last.iter().all(|state| state.is_finite());
        if thresholds.is_none() && !is_hopeless {
            probe.place(step.start, step.first);
            return Ok(Verdict::Refused);
        }
        probe.place(step.start + step.length, step.last);
        if let Some((thresholds, weights)) = thresholds.zip(vector(model, &screen.weights)) {
            machine.set(screen.ceiling, 0, thresholds.ceiling);
            machine.set(screen.total, 0, thresholds.total);
            machine.set(screen.quota, 0, thresholds.quota);
            machine.set(screen.due, 0, thresholds.row);
            let weights = machine.memory_mut()[weights].iter_mut();
            weights.zip(&supervisor.ranges).for_each(|(weight, range)| *weight = 1.0 / range);
        }
        Ok(Verdict::Stands)
    }

    /// Finds where the integral over the step is to be split, from the tripwires.
    fn find_cuts(&mut self, model: &Compiled, probe: &mut Probe) {
        self.cuts.clear();
        let alarms = &screen(model).alarms;
        let Some(procedure) = model.system.procedure(EntryPoint::Tripwires) else { return };
        let cells = model.program.cells(&alarms.values);
        let ends = [(probe.now, &self.first), (probe.now + model.clock.dt, &self.last)];
        for ((t, x), values) in ends.into_iter().zip(&mut self.values) {
            values.resize(cells.len(), 0.0);
            probe.ask(procedure, t, x, cells.start, values);
        }
        let each_agent = |(&it, &slot)| std::iter::repeat_n(it, model.program.place(slot).agents);
        let tripwires = alarms.tripwires.iter().zip(&alarms.values).flat_map(each_agent);
        let mut edges = 0;
        let mut cycles = 0.0f64;
        for (tripwire, (&first, &last)) in tripwires.zip(self.values[0].iter().zip(&self.values[1]))
        {
            let change = (last - first).abs();
            let edge = match tripwire {
                Tripwire::Zero { .. } if (first > 0.0) != (last > 0.0) => 0.0,
                Tripwire::Whole if change < 1.0 && first.floor() != last.floor() => {
                    first.max(last).floor()
                }
                Tripwire::Whole if change >= 1.0 => f64::NAN,
                Tripwire::Haste(most) if change > most => f64::NAN,
                _ => continue,
            };
            let share = (edge - first) / (last - first);
            edges += 1;
            if share.is_nan() || edges > MOST_EDGES {
                cycles = cycles.max(change).max(1.0);
            } else if tripwire == (Tripwire::Zero { is_lone: true }) {
                self.cuts.push(share);
            } else {
                self.cuts.extend(CLOSING_IN.map(|offset| share + offset));
            }
        }
        if cycles > 0.0 {
            // A number of pieces that is not whole keeps them out of step with any cycle.
            let pieces = (PIECES_PER_CYCLE * cycles).clamp(FEWEST_PIECES, MOST_PIECES)
                + std::f64::consts::FRAC_1_PI;
            self.cuts.extend((1..=pieces as u32).map(|piece| f64::from(piece) / pieces));
        }
        self.cuts.retain(|cut| 0.0 < *cut && *cut < 1.0);
        self.cuts.sort_by(f64::total_cmp);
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
    pub(super) fn has_doubt(&self) -> bool {
        self.model.rows.screen.as_ref().is_some_and(|screen| self.slot(screen.doubt) != 0.0)
    }

    #[cold]
    pub(super) fn examine(&mut self) -> Result<Verdict, Stop> {
        self.examiner.examine(&self.model, &mut self.machine, &mut self.supervisor)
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
    pub(super) fn change_program(&mut self, model: &Arc<Compiled>) -> Result<Machine, Error> {
        let blank = Self::blank(model, false, self.interrupt())?;
        self.model = blank.model;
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
        self.supervisor = new_supervisor(&self.model, self.row()).restored(record);
        if self.supervisor.is_some() {
            for (cell, &value) in cells.into_iter().zip(values) {
                self.machine.memory_mut()[cell] = value;
            }
        }
    }
}
