//! The way from one row to the next.
//!
//! ```text
//! leave_rows -> (begin_steps -> the integrator's attempts -> follow_steps) while short_of_row -> arrive
//! ```
//!
//! Each of these takes any set of lanes, so runs that stand side by side need not keep in step.

use super::USUAL_ROWS;
use super::between::{Between, Runs};
use super::observer::Observer;
use super::state::RowState;
use crate::compiler::system::{EntryPoint, Events};
use crate::numerics::solver::adaptive::{Integrator, Workspace};
use crate::numerics::solver::lanes::{Lanes, Mask, copy};
use crate::numerics::solver::tolerance::Tolerances;
use crate::runtime::sim::Compiled;
use crate::runtime::sim::run::differences;

/// A step that is tested on each of its rows spans at most this many, or as many as have gone by without
/// a change. So little is lost when a row drops the rest of it.
const FIRST_STRIDE: f64 = 64.0;
/// Where a run [gives slack](gives_slack), all states get more after each so many steps in one row. A row
/// of few steps takes some back.
const MANY_STEPS: f64 = 16.0;
const FEW_STEPS: f64 = 1.0;
const LEAST_SLACK: f64 = 1e-7;
const MOST_SLACK: f64 = 1e-4;
const SLACK_FACTOR: f64 = 10.0;

/// In a run that names no method, a jump that no switch tells of must not hold the steps down for ever.
#[inline(always)]
pub fn gives_slack(model: &Compiled, events: &Events) -> bool {
    model.document.is_handed_over && events.may_jump_unseen
}

pub struct Crossing<'a, L, R> {
    pub between: Between<'a, R>,
    pub events: &'a Events,
    pub tolerances: &'a Tolerances,
    pub integrator: &'a mut Integrator<L>,
    pub row: &'a mut RowState<L>,
    pub work: &'a mut Workspace<L>,
    pub observer: &'a mut Observer<L>,
}

impl<L: Lanes, R: Runs<Lanes = L>> Crossing<'_, L, R> {
    /// Starts the solver on the present row.
    #[cold]
    pub fn start(&mut self, lanes: Mask<L>) {
        let Self { between, integrator, row, .. } = self;
        let memory = between.runs.cells();
        let states = &memory[between.cells.states.clone()];
        integrator.start(lanes, &between.now(lanes), states);
        if !between.model.system.differences.is_empty() {
            for lane in lanes {
                let differences = differences::read(between.model, |cell| memory[cell].at(lane));
                integrator.start_differences(lane, &differences.all, states);
            }
        }
        copy(lanes, &mut row.states, states);
        for (held, &cell) in row.held.iter_mut().zip(&between.cells.held) {
            held.set(lanes, |lane| memory[cell].at(lane));
        }
        let number = between.row();
        row.changed_on.set(lanes, |lane| number.at(lane));
        row.expected_on.set(lanes, |lane| number.at(lane));
        row.started |= lanes;
    }

    /// Takes up what the rows have done, in the lanes that are not yet under way.
    #[inline(always)]
    pub fn leave_rows(&mut self, lanes: Mask<L>) {
        let lanes = lanes - self.row.under_way;
        if lanes.is_empty() {
            return;
        }
        self.row.under_way |= lanes;
        self.between.call(EntryPoint::Latch, lanes);
        if (lanes - self.row.started).any() {
            self.start(lanes - self.row.started);
        }
        let number = self.between.row();
        let clock = self.between.model.clock;
        self.row.next.set(lanes, move |lane| clock.time(number.at(lane) + 1.0));
        if gives_slack(self.between.model, self.events) {
            self.row.steps.set(lanes, |_| 0.0);
        }
        let changed = self.with_changed_equations(lanes);
        if changed.any() {
            self.restart(changed);
        }
        self.take_up_delays(lanes);
        if !self.row.peaks.is_empty() {
            self.observe_from_row(lanes);
        }
    }

    /// The lanes whose row has changed a state, or something that the rates read.
    #[inline(always)]
    fn with_changed_equations(&self, lanes: Mask<L>) -> Mask<L> {
        if self.events.needs_every_row {
            return lanes;
        }
        let cells = self.between.cells;
        let memory = self.between.runs.cells();
        let mut changed = Mask::NONE;
        for (now, then) in memory[cells.states.clone()].iter().zip(&self.row.states) {
            changed |= lanes.filter(|lane| now.at(lane) != then.at(lane));
        }
        for (&cell, then) in cells.held.iter().zip(&self.row.held) {
            let now = &memory[cell];
            changed |= lanes.filter(|lane| now.at(lane).to_bits() != then.at(lane).to_bits());
        }
        changed
    }

    /// Drops the rest of the latest step, and starts again from the row.
    fn restart(&mut self, lanes: Mask<L>) {
        let Self { between, integrator, row, .. } = self;
        let now = between.now(lanes);
        let memory = between.runs.cells();
        integrator.restart(lanes, &now, &memory[between.cells.states.clone()]);
        for (held, &cell) in row.held.iter_mut().zip(&between.cells.held) {
            let value = &memory[cell];
            held.set(lanes, |lane| value.at(lane));
        }
        let number = between.row();
        row.expected_on.set(lanes, |lane| 2.0 * number.at(lane) - row.changed_on.at(lane));
        row.changed_on.set(lanes, |lane| number.at(lane));
        if !between.cells.delays.is_empty() {
            for lane in lanes {
                between.delays[lane].cut(now.at(lane));
            }
        }
    }

    /// The lanes whose steps have not yet reached the next row.
    #[inline(always)]
    pub fn short_of_row(&self, lanes: Mask<L>) -> Mask<L> {
        let t = self.integrator.time();
        let next = &self.row.next;
        lanes.filter(|lane| t.at(lane) < next.at(lane))
    }

    /// Begins a step in each lane that is not trying one.
    #[inline(always)]
    pub fn begin_steps(&mut self, lanes: Mask<L>) {
        let lanes = lanes - self.integrator.trying();
        if lanes.is_empty() {
            return;
        }
        let mut stop = self.farthest_stop(lanes);
        if !self.between.cells.delays.is_empty() {
            for lane in lanes {
                let for_delays = self.between.plan_for_delays(lane, self.integrator);
                stop.put(lane, stop.at(lane).min(for_delays));
            }
        }
        self.integrator.begin(&mut self.between, self.work, lanes, &stop);
    }

    /// The time of the last row that a step may stride over.
    #[inline(always)]
    fn farthest_stop(&self, lanes: Mask<L>) -> L {
        let model = self.between.model;
        let Events { needs_every_row, hides_switches, may_hide_pulses, .. } = *self.events;
        // An FMU may refuse a time beyond the end.
        let may_overrun = (model.document.is_handed_over && model.outputs.imports.is_empty())
            || model.horizon.is_infinite();
        let horizon = model.horizon;
        let clock = model.clock;
        let number = self.between.row();
        let RowState { changed_on, expected_on, .. } = &*self.row;
        L::from_fn(
            lanes,
            #[inline(always)]
            move |lane| {
                let row = number.at(lane);
                let last_row = if needs_every_row || hides_switches {
                    row + 1.0
                } else if expected_on.at(lane) > row {
                    // A sampled controller changes its output at a steady pace, and steps beyond that are wasted.
                    expected_on.at(lane)
                } else if may_hide_pulses {
                    row + FIRST_STRIDE.max(row - changed_on.at(lane))
                } else {
                    f64::INFINITY
                };
                let horizon = if may_overrun { 2.0 * row + USUAL_ROWS } else { horizon };
                clock.time(last_row.min(horizon))
            },
        )
    }

    /// Takes in the steps that have just been completed.
    #[inline(always)]
    pub fn follow_steps(&mut self, lanes: Mask<L>) {
        if !self.between.cells.delays.is_empty() {
            self.record_inputs(lanes);
        }
        if !self.row.peaks.is_empty() {
            let start = *self.integrator.step_start();
            self.observe(lanes, start);
        }
        if gives_slack(self.between.model, self.events) {
            self.row.steps.update(lanes, |_, steps| steps + 1.0);
            for lane in lanes {
                if self.row.steps.at(lane) % MANY_STEPS == 0.0 {
                    let more = self.integrator.slack().at(lane) * SLACK_FACTOR;
                    self.integrator.set_slack(lane, more.clamp(LEAST_SLACK, MOST_SLACK));
                }
            }
        }
    }

    fn take_back_slack(&mut self, lanes: Mask<L>) {
        let slack = self.integrator.slack();
        let steps = &self.row.steps;
        for lane in lanes.filter(|lane| (steps.at(lane) <= FEW_STEPS) & (slack.at(lane) > 0.0)) {
            let less = self.integrator.slack().at(lane) * (1.0 / SLACK_FACTOR);
            // Half the least, since the product may have been rounded down.
            self.integrator.set_slack(lane, if less >= LEAST_SLACK / 2.0 { less } else { 0.0 });
        }
    }

    /// Gives the model all that the solver knows of the next row. The loop is then to be called for it.
    #[inline(always)]
    pub fn arrive(&mut self, lanes: Mask<L>) {
        if gives_slack(self.between.model, self.events) {
            self.take_back_slack(lanes);
        }
        let Self { between, integrator, row, work, .. } = self;
        let cells = between.cells;
        integrator.states_at(lanes, &row.next, &mut row.states);
        row.slides.show(between, integrator, work, lanes, (&row.next, &row.states));
        if self.events.has_memories || !cells.delays.is_empty() {
            between.call_at(EntryPoint::Arrive, lanes, &row.next, &row.states);
            between.look_back_on_row(lanes, &row.next);
        } else {
            copy(lanes, &mut between.runs.cells_mut()[cells.states.clone()], &row.states);
        }
        if !row.peaks.is_empty() {
            self.report_peaks(lanes);
        }
        self.between.runs.cells_mut()[cells.stage].set(lanes, |_| 1.0);
        self.row.under_way -= lanes;
    }
}
