//! Runs a model under error control: the solver strides ahead, and the rows follow it.
//!
//! Each row takes its states from the solver's latest step, and then ticks and settles as under a
//! fixed step. If that has changed a state or anything that the rates read, the rest of the step is
//! dropped and the solver starts again from the row. So the steps depend on the model alone, never
//! on what is recorded or on where the host stops to look.

mod between;
mod delays;
mod observer;
mod saved;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Halt;
use crate::compiler::step::Controlled;
use crate::compiler::system::EntryPoint;
use crate::numerics::solver::adaptive::{Integrator, Settings, Switch, Workspace};
use crate::numerics::solver::tolerance::Blocks;
use crate::runtime::engine::{Machine, Stop};
use crate::runtime::sim::Compiled;
use between::{Between, Cells};
use delays::Delays;
use observer::Observer;

/// The `rtol` of a run that error control has taken over. Errors add up over the cycles of a fast
/// mode, and this keeps some thousands of them within 0.1%.
const RTOL_OF_HANDOVER: f64 = 1e-8;
/// In such a run, a jump that no switch tells of must not hold the steps down for ever. So after each
/// so many steps in one row, all states get more slack. A row of few steps takes some back.
const MANY_STEPS: u64 = 16;
const FEW_STEPS: u64 = 1;
const LEAST_SLACK: f64 = 1e-7;
const MOST_SLACK: f64 = 1e-4;
const SLACK_FACTOR: f64 = 10.0;
/// The steps of such a run do not depend on its end, so that it goes on from a saved state to the same
/// bits, as it did before the handover. It is taken to be of this many rows.
const USUAL_ROWS: f64 = 1000.0;
/// The share of a row that is tried, to see whether the states start out sliding.
const TRIAL_SHARE: f64 = 1e-6;
/// A step that is tested on each of its rows spans at most this many, or as many as have gone by without
/// a change. So little is lost when a row drops the rest of it.
const FIRST_STRIDE: f64 = 64.0;

/// The part of a run's state that is not in the model's memory.
#[derive(Clone)]
pub struct SolverState {
    pub integrator: Integrator,
    /// The states that the present row was given, and the held inputs that the solver last saw.
    states: Vec<f64>,
    held: Vec<f64>,
    /// The last row on which those changed, and the row on which they are expected to again.
    changed_on: f64,
    expected_on: f64,
    /// The switches whose shares are set.
    sliding: Vec<usize>,
    delays: Delays,
    /// The greatest size of each value whose peaks are wanted.
    sizes: Vec<f64>,
}

/// What the solver needs of one model, and its buffers.
pub struct Driver {
    settings: Settings,
    switches: Arc<[Switch]>,
    blocks: Blocks,
    cells: Cells,
    work: Workspace,
    observer: Observer,
    /// The run is interrupted once it has called the model so often.
    pub calls_left: u64,
}

impl Driver {
    pub fn new(model: &Compiled, controlled: &Controlled) -> Self {
        let events = &controlled.events;
        let mut tolerances = model.outputs.tolerances;
        if model.design.method.is_supervised() {
            tolerances.rtol.get_or_insert(RTOL_OF_HANDOVER);
        }
        let each_agent = |(&it, &mode)| std::iter::repeat_n(it, model.program.place(mode).agents);
        Self {
            settings: Settings {
                strategy: controlled.strategy,
                tolerances,
                dt: model.clock.dt,
                span: if model.document.is_handed_over {
                    USUAL_ROWS * model.clock.dt
                } else {
                    model.clock.time(model.horizon)
                },
                until: model.clock.time(model.horizon),
                may_hide_pulses: events.may_hide_pulses,
                is_dense: !events.delays.is_empty() || !events.peaks.is_empty(),
            },
            switches: events.switches.iter().zip(&events.modes).flat_map(each_agent).collect(),
            blocks: model.blocks(),
            cells: Cells::new(model, events),
            work: Workspace::default(),
            observer: Observer::default(),
            calls_left: u64::MAX,
        }
    }

    /// A solver that starts on this row.
    fn start(&self, model: &Compiled, memory: &[f64], row: f64) -> SolverState {
        let states = &memory[self.cells.states.clone()];
        let now = model.clock.time(row);
        SolverState {
            integrator: Integrator::new(
                self.settings,
                self.switches.clone(),
                self.blocks.clone(),
                now,
                states,
            ),
            states: states.to_vec(),
            held: self.cells.held.iter().map(|&cell| memory[cell]).collect(),
            changed_on: row,
            expected_on: row,
            sliding: Vec::new(),
            delays: Delays::new(self.cells.delays.len()),
            sizes: vec![0.0; self.cells.peaks.len()],
        }
    }

    /// Starts the solver again, if the row has changed its equations or `must`.
    fn take_up(&self, solver: &mut SolverState, memory: &[f64], now: f64, row: f64, must: bool) {
        let states = &memory[self.cells.states.clone()];
        let held = || self.cells.held.iter().map(|&cell| memory[cell]);
        let is_same = solver.states == states
            && held().zip(&solver.held).all(|(now, then)| now.to_bits() == then.to_bits());
        if must || !is_same {
            solver.integrator.restart(now, states);
            solver.delays.cut(now);
            solver.held.iter_mut().zip(held()).for_each(|(then, now)| *then = now);
            solver.expected_on = 2.0 * row - solver.changed_on;
            solver.changed_on = row;
        }
    }

    /// A solver whose states start out sliding, with the shares set for this row. `None` if they are free.
    pub fn start_sliding(&self, model: &Compiled, machine: &mut Machine) -> Option<SolverState> {
        model.system.procedure(EntryPoint::Latch).map_or(Ok(()), |it| machine.run(it)).ok()?;
        let row = machine.get(model.system.row, 0);
        let mut solver = self.start(model, machine.memory(), row);
        let SolverState { integrator, states, sliding, delays, .. } = &mut solver;
        let cells = &self.cells;
        let between = &mut Between {
            model,
            machine,
            cells,
            delays,
            row,
            is_within_row: true,
            outcome: Ok(()),
            calls: 0,
        };
        if !cells.delays.is_empty() {
            between.take_up_delays(states, &self.settings.tolerances);
        }
        let now = model.clock.time(row);
        // States that lie a rounding off their surface must first reach it.
        let stop = now + TRIAL_SHARE * model.clock.dt;
        let work = &mut Workspace::default();
        while integrator.time() < stop && between.outcome.is_ok() {
            integrator.step(between, work, stop, stop).ok()?;
        }
        integrator.restart(now, states);
        integrator.prepare(between).ok()?;
        *sliding = between.show_slides(integrator, now, states);
        (!sliding.is_empty()).then_some(solver)
    }

    /// Moves the states from this row to the next, on which the loop is then called.
    pub fn advance(
        &mut self,
        solver: &mut Option<SolverState>,
        model: &Compiled,
        machine: &mut Machine,
    ) -> Result<(), Halt> {
        let events =
            &model.rows.controlled.as_ref().expect("a driver is made for such a model").events;
        model.system.procedure(EntryPoint::Latch).map_or(Ok(()), |latch| machine.run(latch))?;
        let row = machine.get(model.system.row, 0);
        let now = model.clock.time(row);
        let next = model.clock.time(row + 1.0);
        let solver = solver.get_or_insert_with(|| self.start(model, machine.memory(), row));
        self.take_up(solver, machine.memory(), now, row, events.needs_every_row);
        // A sampled controller changes its output at a steady pace, and steps beyond that are wasted.
        let last_row = match solver.expected_on {
            _ if events.needs_every_row || events.hides_switches => row + 1.0,
            expected if expected > row => expected,
            _ if events.may_hide_pulses => row + FIRST_STRIDE.max(row - solver.changed_on),
            _ => f64::INFINITY,
        };
        // An FMU may refuse a time beyond the end.
        let may_overrun = model.document.is_handed_over && model.outputs.imports.is_empty();
        let horizon = if may_overrun { 2.0 * row + USUAL_ROWS } else { model.horizon };
        let last_row = last_row.min(horizon);

        let Self { settings, cells, work, observer, calls_left, .. } = self;
        let SolverState { integrator, states, sliding, delays, sizes, .. } = solver;
        let is_within_row = events.needs_every_row;
        let between = &mut Between {
            model,
            machine,
            cells,
            delays,
            row,
            is_within_row,
            outcome: Ok(()),
            calls: 0,
        };
        let has_delays = !cells.delays.is_empty();
        let has_peaks = !cells.peaks.is_empty();
        let gives_slack = model.document.is_handed_over && events.may_jump_unseen;
        if has_delays {
            between.take_up_delays(states, &settings.tolerances);
        }
        if has_peaks {
            observer.begin_row(sizes.len());
            observer.observe(between, integrator, sliding, sizes, [now, next]);
        }
        let steps_before = integrator.counts.steps;
        while integrator.time() < next {
            if between.machine.interrupt().load(Ordering::Relaxed) || between.calls >= *calls_left {
                return Err(Stop::Interrupted.into());
            }
            let mut stop = model.clock.time(last_row);
            if has_delays {
                stop = stop.min(between.plan_for_delays(integrator));
            }
            let stepped = integrator.step(between, work, next, stop);
            between.outcome?;
            stepped.map_err(|failure| Halt::Solver { failure, time: integrator.time() })?;
            if has_delays {
                between.record_inputs(integrator, &settings.tolerances);
            }
            if has_peaks {
                observer.observe(
                    between,
                    integrator,
                    sliding,
                    sizes,
                    [integrator.step_start(), next],
                );
            }
            if gives_slack && (integrator.counts.steps - steps_before).is_multiple_of(MANY_STEPS) {
                change_slack(integrator, SLACK_FACTOR);
            }
        }
        if gives_slack && integrator.counts.steps - steps_before <= FEW_STEPS {
            change_slack(integrator, 1.0 / SLACK_FACTOR);
        }

        integrator.states_at(next, states);
        between.hide_slides(sliding);
        *sliding = between.show_slides(integrator, next, states);
        if !events.has_memories && !has_delays {
            between.machine.memory_mut()[cells.states.clone()].copy_from_slice(states);
        } else {
            between.call_at(EntryPoint::Arrive, next, states);
            between.look_back_on_row(next);
        }
        if has_peaks {
            observer.report(between, sizes, &settings.tolerances);
        }
        between.machine.memory_mut()[cells.stage] = 1.0;
        *calls_left = calls_left.saturating_sub(between.calls);
        Ok(between.outcome?)
    }
}

fn change_slack(integrator: &mut Integrator, factor: f64) {
    let tolerances = &mut integrator.tolerances;
    let slack = (tolerances.slack * factor).min(MOST_SLACK);
    let slack =
        if slack >= LEAST_SLACK / 2.0 { slack } else { f64::from(factor > 1.0) * LEAST_SLACK };
    if slack != tolerances.slack {
        tolerances.slack = slack;
        tolerances.refresh();
    }
}
