//! Examines the step after which a screened loop has stopped.

use std::ops::Range;

use super::{cuts, end_stride, peaks, screen};
use crate::compiler::step::Screen;
use crate::compiler::system::alarms::{EXAMINE, JUMP};
use crate::ir::Slot;
use crate::numerics::solver::lanes::{Lanes, Mask};
use crate::numerics::solver::local_error::{LocalError, TakenStep};
use crate::numerics::solver::supervisor::{Charge, Evidence, Supervisor, Thresholds};
use crate::runtime::engine::{Machine, Stop};
use crate::runtime::sim::Compiled;
use crate::runtime::sim::run::probe::Probe;

/// Buffers for examinations.
#[derive(Default)]
pub struct Examiner {
    local: LocalError,
    charge: Charge,
    first: Vec<f64>,
    last: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// The loop may go on from [`Resume::Commit`](crate::compiler::step::Resume).
    Stands,
    /// The step has been taken back.
    Refused,
}

/// The cells of a vector with a slot for each state, unless there are no such slots.
fn vector(model: &Compiled, slots: &[Slot]) -> Option<Range<usize>> {
    let first = slots.iter().map(|&slot| model.program.place(slot).offset).min()?;
    Some(first..first + model.program.vectors.len)
}

/// The cells that hold the states from which the step has started.
pub(super) fn states_before(model: &Compiled) -> Range<usize> {
    let vectors = model.program.vectors;
    vector(model, &screen(model).before).unwrap_or(vectors.scratch(0)..vectors.scratch(1))
}

/// What the loop has left in some lanes, which have stopped on this row.
pub(super) fn evidence<L: Lanes>(
    model: &Compiled,
    cells: &[L],
    lanes: Mask<L>,
    row: f64,
) -> Evidence<L> {
    let Screen { alarm, spread, tripped_on, ceiling, total, .. } = *screen(model);
    let [alarm, spread, tripped_on, ceiling, total] = [alarm, spread, tripped_on, ceiling, total]
        .map(|it| &cells[model.program.place(it).offset]);
    let is_unusual = lanes.filter(|lane| {
        let has_tripped = (alarm.at(lane) >= EXAMINE) | (tripped_on.at(lane) == row);
        has_tripped | (spread.at(lane) > ceiling.at(lane))
    });
    Evidence { row, spread: *spread, total: *total, is_unusual }
}

impl Examiner {
    pub(super) fn examine(
        &mut self,
        model: &Compiled,
        machine: &mut Machine,
        supervisor: &mut Supervisor,
    ) -> Result<Verdict, Stop> {
        let screen = screen(model);
        let vectors = model.program.vectors;
        self.first.resize(vectors.len, 0.0);
        self.last.resize(vectors.len, 0.0);
        machine.read(states_before(model).start, &mut self.first);
        machine.read(vectors.state, &mut self.last);
        machine.set(screen.doubt, 0, 0.0);
        let is_suspect = machine.get(screen.is_suspect, 0) != 0.0;

        let probe = &mut Probe::new(model, machine, screen.rates);
        probe.is_within_row = screen.alarms.is_within_row;
        let length = model.clock.dt;
        let step = TakenStep { start: probe.now, length, first: &self.first, last: &self.last };
        let mut verdict = Verdict::Stands;
        if is_suspect {
            verdict = judge(model, probe, (&mut self.local, &mut self.charge), step, supervisor);
        } else {
            self.local.fit(probe, step);
        }
        if verdict == Verdict::Stands {
            peaks::search(model, probe, &mut self.local, step, supervisor);
        }
        if let Err(Stop::Interrupted) = probe.outcome {
            return Err(Stop::Interrupted);
        }
        match verdict {
            Verdict::Stands => probe.place(step.start + step.length, step.last),
            Verdict::Refused => probe.place(step.start, step.first),
        }
        Ok(verdict)
    }
}

/// Measures the step's error, and puts it to the supervisor.
fn judge(
    model: &Compiled,
    probe: &mut Probe,
    (local, charge): (&mut LocalError, &mut Charge),
    step: TakenStep,
    supervisor: &mut Supervisor,
) -> Verdict {
    let alarm = probe.machine.get(screen(model).alarm, 0);
    let row = probe.machine.get(model.system.row, 0);
    let evidence = evidence(model, probe.machine.memory(), Mask::ALL, row);

    let cuts = cuts::find(model, probe, step);
    local.measure(probe, step, &cuts);
    if alarm < JUMP
        && probe.outcome.is_ok()
        && let Some(thresholds) = supervisor.examine(probe, (step, local), &evidence, charge)
    {
        set_screen(model, probe.machine.memory_mut(), Mask::ALL, &thresholds, supervisor);
        end_stride(screen(model), probe.machine);
        return Verdict::Stands;
    }
    // Where a rate has no value on the row itself, no step helps. The loop then tells whose fault it is.
    let are_finite = |values: &[f64]| values.iter().all(|value| value.is_finite());
    if are_finite(&local.first_rates) || are_finite(step.last) {
        Verdict::Refused
    } else {
        Verdict::Stands
    }
}

pub(super) fn set_screen<L: Lanes>(
    model: &Compiled,
    cells: &mut [L],
    lanes: Mask<L>,
    thresholds: &Thresholds<L>,
    supervisor: &Supervisor<L>,
) {
    let screen = screen(model);
    let cell = |slot| model.program.place(slot).offset;
    cells[cell(screen.ceiling)].set(lanes, |lane| thresholds.ceiling.at(lane));
    cells[cell(screen.total)].set(lanes, |lane| thresholds.total.at(lane));
    cells[cell(screen.quota)].set(lanes, |lane| thresholds.quota.at(lane));
    cells[cell(screen.due)].set(lanes, |_| thresholds.row);
    if let Some(weights) = vector(model, &screen.weights) {
        supervisor.fill_weights(lanes, &mut cells[weights]);
    }
}
