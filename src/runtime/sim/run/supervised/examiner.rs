//! Examines the step after which a screened loop has stopped.

use std::ops::Range;

use super::{cuts, end_stride, peaks, screen};
use crate::compiler::system::alarms::{EXAMINE, JUMP};
use crate::ir::Slot;
use crate::numerics::solver::local_error::{LocalError, TakenStep};
use crate::numerics::solver::supervisor::{Evidence, Supervisor, Thresholds};
use crate::runtime::engine::{Machine, Stop};
use crate::runtime::sim::Compiled;
use crate::runtime::sim::run::probe::Probe;

/// Buffers for examinations.
#[derive(Default)]
pub struct Examiner {
    local: LocalError,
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

impl Examiner {
    pub(super) fn examine(
        &mut self,
        model: &Compiled,
        machine: &mut Machine,
        supervisor: &mut Supervisor,
    ) -> Result<Verdict, Stop> {
        let screen = screen(model);
        let vectors = model.program.vectors;
        let before = match vector(model, &screen.before) {
            Some(cells) => cells.start,
            None => vectors.scratch(0),
        };
        self.first.resize(vectors.len, 0.0);
        self.last.resize(vectors.len, 0.0);
        machine.read(before, &mut self.first);
        machine.read(vectors.state, &mut self.last);
        machine.set(screen.doubt, 0, 0.0);
        let is_suspect = machine.get(screen.is_suspect, 0) != 0.0;

        let probe = &mut Probe::new(model, machine, screen.rates);
        probe.is_within_row = screen.alarms.is_within_row;
        let length = model.clock.dt;
        let step = TakenStep { start: probe.now, length, first: &self.first, last: &self.last };
        let mut verdict = Verdict::Stands;
        if is_suspect {
            verdict = judge(model, probe, &mut self.local, step, supervisor);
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
    local: &mut LocalError,
    step: TakenStep,
    supervisor: &mut Supervisor,
) -> Verdict {
    let screen = screen(model);
    let get = |slot| probe.machine.get(slot, 0);
    let row = get(model.system.row);
    let alarm = get(screen.alarm);
    let spread = get(screen.spread);
    let has_tripped = alarm >= EXAMINE || get(screen.tripped_on) == row;
    let is_unusual = has_tripped || spread > get(screen.ceiling);
    let evidence = Evidence { row, spread, total: get(screen.total), is_unusual };

    let cuts = cuts::find(model, probe, step);
    local.measure(probe, step, &cuts);
    if alarm < JUMP
        && probe.outcome.is_ok()
        && let Some(thresholds) = supervisor.examine(probe, step, local, evidence)
    {
        set_screen(model, probe.machine, thresholds, supervisor);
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

fn set_screen(
    model: &Compiled,
    machine: &mut Machine,
    thresholds: Thresholds,
    supervisor: &Supervisor,
) {
    let screen = screen(model);
    machine.set(screen.ceiling, 0, thresholds.ceiling);
    machine.set(screen.total, 0, thresholds.total);
    machine.set(screen.quota, 0, thresholds.quota);
    machine.set(screen.due, 0, thresholds.row);
    if let Some(weights) = vector(model, &screen.weights) {
        supervisor.fill_weights(&mut machine.memory_mut()[weights]);
    }
    end_stride(screen, machine);
}
