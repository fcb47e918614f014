//! The course of one step.
//!
//! ```text
//! begin: decide the modes, and find the rates
//!   -> attempt -> search it for an event -> test it for a missed pulse -> commit
//!        ^  | too large an error                  | there is one
//!        +--+-------------------------------------+
//! ```
//!
//! A lone problem goes round until its step is committed. Lanes make one attempt at a time, so that
//! one which is rejected does not hold up the others.

use std::hint::select_unpredictable;

use super::control::{at_most, within};
use super::locate::Found;
use super::methods::{Attempt, Explicit, Kind, Method, Rosenbrock};
use super::pulses::{PulseSearch, Rows};
use super::step::Estimate;
use super::switches::{Arrival, Scratch, Watch};
use super::{Failure, Integrator, Problems, Strategy, Warning};
use crate::numerics::solver::MOST_DIFFERENCED;
use crate::numerics::solver::lanes::{Lanes, Mask, copy, gather};

/// The first step is this share of a row, or of the time in which a state changes by its size.
/// A short one costs little, since each may be ten times the one before.
const FIRST_STEP: f64 = 1e-2;
/// A step is stretched by this factor rather than leave a sliver before its stop.
const STRETCH: f64 = 1.01;
/// As shares of the time: no step starts shorter than the first, and one below the second has collapsed.
const SHORTEST_STEP: f64 = 8.0 * f64::EPSILON;
const COLLAPSED_STEP: f64 = 4.0 * f64::EPSILON;
/// The same at a time of 0.
const COLLAPSED_AT_ZERO: f64 = 1e-250;
/// A value that leaves its surface slowly may seem to cross it at once, by the polynomial's error. So
/// after an event within the first share of a step, the next is at most the second share as long.
const EARLY_EVENT: f64 = 1e-3;
const STEP_AFTER_EARLY_EVENT: f64 = 0.25;

/// Buffers that hold nothing from one step to the next.
pub struct Workspace<L = f64> {
    explicit: Explicit<L>,
    stiff: Rosenbrock<L>,
    buffers: Buffers<L>,
}

/// Those that every method needs.
struct Buffers<L> {
    /// The time at which the attempt ends.
    end: L,
    estimate: Estimate<L>,
    watch: Watch<L>,
    pulses: PulseSearch<L>,
    scratch: Scratch,
}

impl<L: Lanes> Workspace<L> {
    pub fn new(states: usize, switches: usize) -> Self {
        Self {
            explicit: Explicit::new(states),
            stiff: Rosenbrock::new(states),
            buffers: Buffers {
                end: L::splat(0.0),
                estimate: Estimate::new(states),
                watch: Watch::new(states, switches),
                pulses: PulseSearch::new(states),
                scratch: Scratch::default(),
            },
        }
    }

    pub(super) fn scratch(&self) -> &Scratch {
        &self.buffers.scratch
    }
}

impl Integrator {
    /// Takes the step that has [begun](Self::begin). States will be asked for from `next_row` on.
    #[inline(always)]
    pub fn complete_step(
        &mut self,
        problem: &mut impl Problems<f64>,
        work: &mut Workspace,
        next_row: f64,
    ) -> Result<(), Failure> {
        while (self.trying - self.failed).any() {
            self.attempt_steps(problem, work, Mask::ALL, &next_row);
        }
        match self.reports[0].failure {
            Some(failure) => Err(failure),
            None => Ok(()),
        }
    }

    /// Takes one whole step, which ends at `stop` at the latest.
    pub fn step(
        &mut self,
        problem: &mut impl Problems<f64>,
        work: &mut Workspace,
        next_row: f64,
        stop: f64,
    ) -> Result<(), Failure> {
        self.begin(problem, work, Mask::ALL, &stop);
        self.complete_step(problem, work, next_row)
    }
}

impl<L: Lanes> Integrator<L> {
    /// The lanes that want the stiff method.
    #[inline(always)]
    pub fn stiff(&self) -> Mask<L> {
        if self.settings.strategy == Strategy::Stiff { Mask::ALL } else { self.selection.stiff() }
    }

    /// Decides the modes and finds the rates, unless that is done.
    #[inline(always)]
    pub fn prepare(
        &mut self,
        problems: &mut impl Problems<L>,
        work: &Workspace<L>,
        lanes: Mask<L>,
    ) {
        let lanes = lanes & (self.pending.events() | self.pending.without_rates);
        if lanes.any() {
            self.do_pending(problems, work.scratch(), lanes);
        }
    }

    fn do_pending(&mut self, problems: &mut impl Problems<L>, scratch: &Scratch, lanes: Mask<L>) {
        let events = lanes & self.pending.events();
        if events.any() {
            self.settle_events(problems, scratch, events);
        }
        self.pending.clear(lanes);
        self.switches.fields(problems, scratch).rates(lanes, &self.t, &self.x, &mut self.rates);
        for lane in lanes.where_not_finite(&self.rates) {
            let state = gather(&self.rates, lane).position(|rate| !rate.is_finite());
            self.fail(lane, Failure::RateNotFinite { state: state.unwrap_or(0) });
        }
        for lane in lanes.filter(|lane| self.control.length.at(lane) == 0.0) {
            self.control.length.put(lane, self.first_length(lane));
        }
    }

    fn settle_events(
        &mut self,
        problems: &mut impl Problems<L>,
        scratch: &Scratch,
        lanes: Mask<L>,
    ) {
        if self.switches.is_empty() {
            return problems.jump_in(lanes, &self.t, &mut self.x);
        }
        for lane in lanes {
            let t = self.t.at(lane);
            let arrival = self.pending.arrival(lane);
            let point = (t, &mut self.x[..]);
            let warning =
                self.switches.settle(problems, scratch, &self.settings, lane, point, arrival);
            let report = &mut self.reports[lane];
            if let Some(warning) = warning {
                report.warn(warning, t);
            }
            if arrival == Arrival::Crossing {
                report.counts.events += 1;
            }
        }
    }

    fn first_length(&self, lane: usize) -> f64 {
        let mut shortest = FIRST_STEP * self.settings.dt;
        for (x, rate) in gather(&self.x, lane).zip(gather(&self.rates, lane)) {
            shortest = shortest.min(self.tolerances.typical_at_first(x) / rate.abs());
        }
        shortest * FIRST_STEP
    }

    /// Begins a step that ends at `stop` at the latest, in lanes that are not [trying](Self::trying) one.
    #[inline(always)]
    pub fn begin(
        &mut self,
        problems: &mut impl Problems<L>,
        work: &Workspace<L>,
        lanes: Mask<L>,
        stop: &L,
    ) {
        self.prepare(problems, work, lanes);
        let lanes = lanes - self.failed;
        if lanes.is_empty() {
            return;
        }
        let Self { settings, t, x, step, bounds, control, .. } = self;
        bounds.stop.set(lanes, |lane| stop.at(lane));
        bounds.longest.set(lanes, |_| settings.tolerances.max_step);
        problems.start_step(lanes, t, x, &mut bounds.longest);
        step.start.set(lanes, |lane| t.at(lane));
        copy(lanes, &mut step.first, x);
        control.length.update(lanes, |lane, length| {
            within(length, SHORTEST_STEP * t.at(lane), bounds.longest.at(lane))
        });
        control.rejected -= lanes;
        self.trying |= lanes;
    }

    /// Makes one attempt at the steps that have begun, each with its own method. Returns the lanes
    /// that have completed theirs. States will be asked for from `next_row` on.
    #[inline(always)]
    pub fn attempt_steps(
        &mut self,
        problems: &mut impl Problems<L>,
        work: &mut Workspace<L>,
        lanes: Mask<L>,
        next_row: &L,
    ) -> Mask<L> {
        let Workspace { explicit, stiff: implicit, buffers } = work;
        let lanes = lanes & self.trying;
        let mut stiff = lanes & self.stiff();
        if stiff.any() && self.x.len() > MOST_DIFFERENCED {
            for lane in stiff & self.switches.differenced(problems) {
                self.reports[lane].warn(Warning::StaysExplicit, self.t.at(lane));
                stiff.put(lane, false);
            }
        }
        let high = (lanes - stiff) & self.selection.high_order();
        let low = lanes - stiff - high;
        if stiff.any() {
            self.attempt(problems, implicit, buffers, Kind::Rosenbrock, stiff, next_row);
        }
        if high.any() {
            self.attempt(problems, explicit, buffers, Kind::Verner, high, next_row);
        }
        if low.any() {
            self.attempt(problems, explicit, buffers, Kind::DormandPrince, low, next_row);
        }
        lanes - self.trying
    }

    fn attempt(
        &mut self,
        problems: &mut impl Problems<L>,
        method: &mut impl Method<L>,
        buffers: &mut Buffers<L>,
        kind: Kind,
        lanes: Mask<L>,
        next_row: &L,
    ) {
        if lanes.is_empty() {
            return;
        }
        let Buffers { end, estimate, watch, pulses, scratch } = buffers;
        self.place_step(lanes, kind, next_row, end);
        let Self { settings, switches, .. } = self;
        let dense = if settings.is_dense || !switches.is_empty() {
            lanes
        } else {
            lanes.filter(|lane| end.at(lane) > next_row.at(lane))
        };
        let mut attempt = Attempt {
            kind,
            lanes,
            dense,
            repeated: self.control.rejected,
            step: &mut self.step,
            rates: &self.rates,
            tolerances: &self.tolerances,
            estimate,
        };
        method.attempt(&mut switches.fields(problems, scratch), &mut attempt);
        let fitting = lanes.filter(|lane| attempt.estimate.greatest.at(lane) <= 1.0);
        let misled = switches.audit(problems, scratch, fitting, (end, &attempt.step.last));
        let accurate = fitting - misled;

        let mut missed = Mask::NONE;
        if accurate.any() {
            attempt.lanes = accurate;
            switches.search(problems, scratch, watch, &attempt, end, settings.tolerances.atol());
            if settings.may_hide_pulses {
                let end = &watch.found().end;
                let rows = Rows { next: next_row, dt: settings.dt, end, margin: STRETCH - 1.0 };
                let fields = &mut switches.fields(problems, scratch);
                missed = pulses.missed(fields, method, &attempt, rows);
            }
        }
        let accepted = accurate - missed;
        if accepted.any() {
            attempt.lanes = accepted;
            let mut stiffness = None;
            if settings.strategy == Strategy::Auto {
                let fields = &mut switches.fields(problems, scratch);
                let directions = &mut self.selection.directions;
                stiffness = Some(method.stiffness(fields, &attempt, directions));
            }
            self.control.accept(accepted, kind, &self.step.length, &estimate.greatest);
            if let Some(stiffness) = &stiffness {
                self.vote(problems, accepted, kind, stiffness, watch.found());
            }
            self.move_to_end(accepted, end, method.last_rates());
            if !self.switches.is_empty() {
                self.cut_at_events(problems, scratch, accepted, watch.found());
            }
            self.tolerances.follow(accepted, &self.x);
            self.count_steps(accepted, kind, estimate);
            self.review_small_states(problems, scratch, accepted, estimate);
        }
        if misled.any() {
            self.begin_again(problems, scratch, misled);
        }
        for lane in lanes - fitting {
            self.reject(problems, scratch, lane, kind, estimate);
        }
        for lane in missed {
            self.stop_at_pulse(lane, pulses.time.at(lane));
        }
    }

    /// Decides the modes and finds the rates once more, for steps whose constraints were misjudged.
    #[cold]
    fn begin_again(&mut self, problems: &mut impl Problems<L>, scratch: &Scratch, lanes: Mask<L>) {
        self.interrupt(lanes);
        self.do_pending(problems, scratch, lanes);
        copy(lanes, &mut self.step.first, &self.x);
    }

    /// Chooses the `end` of an attempt, and with it the step's length.
    #[inline(always)]
    fn place_step(&mut self, lanes: Mask<L>, kind: Kind, next_row: &L, end: &mut L) {
        let Self { t, step, bounds, control, .. } = self;
        let dt = self.settings.dt;
        end.set(
            lanes,
            #[inline(always)]
            |lane| {
                let length = control.length.at(lane);
                let stop = bounds.stop.at(lane);
                let on_row = at_most(stop, next_row.at(lane));
                // Where rows are far apart, ending on one costs little and spares the interpolation.
                let stop = select_unpredictable(length < dt, on_row, stop);
                let stretched = at_most(STRETCH * length, bounds.longest.at(lane));
                let reaches_stop = t.at(lane) + stretched >= stop;
                select_unpredictable(reaches_stop, stop, t.at(lane) + length)
            },
        );
        step.length.set(lanes, |lane| end.at(lane) - t.at(lane));
        if kind == Kind::Verner {
            step.high_order |= lanes;
        } else {
            step.high_order -= lanes;
        }
    }

    /// Shortens a step whose error is too large.
    #[cold]
    fn reject(
        &mut self,
        problems: &mut impl Problems<L>,
        scratch: &Scratch,
        lane: usize,
        kind: Kind,
        estimate: &Estimate<L>,
    ) {
        let error = estimate.greatest.at(lane);
        let state = estimate.worst_state(lane);
        self.reports[lane].counts.rejections += 1;
        self.control.reject(lane, kind, self.step.length.at(lane), error);
        if self.tolerances.is_tightened(state, lane) {
            self.forgive_small_state(problems, scratch, lane, state, error);
        }
        if self.control.length.at(lane) < (COLLAPSED_STEP * self.t.at(lane)).max(COLLAPSED_AT_ZERO)
        {
            if error.is_infinite() {
                // Even the shortest step has met a rate that is no number.
                self.fail(lane, Failure::RateNotFinite { state });
            } else {
                self.fail(lane, Failure::Collapsed { state });
            }
        }
    }

    /// Has the step tried again up to the `time` of a pulse, where it then has a stage that sees it.
    fn stop_at_pulse(&mut self, lane: usize, time: f64) {
        self.reports[lane].counts.rejections += 1;
        self.bounds.stop.put(lane, time);
        self.control.length.put(lane, time - self.t.at(lane));
        self.control.rejected.put(lane, false);
    }

    #[inline(always)]
    fn vote(
        &mut self,
        problems: &impl Problems<L>,
        lanes: Mask<L>,
        kind: Kind,
        stiffness: &L,
        found: &Found<L>,
    ) {
        if kind != Kind::Verner {
            let differenced = self.switches.differenced(problems);
            self.selection.vote_on_stiffness(lanes, stiffness, differenced, self.x.len());
        }
        if self.settings.allows_high_order() {
            let usage = L::from_fn(lanes, |lane| {
                (found.end.at(lane) - self.step.start.at(lane)) / self.control.length.at(lane)
            });
            self.selection.vote_on_order(lanes, kind, stiffness, &usage);
        }
    }

    #[inline(always)]
    fn move_to_end(&mut self, lanes: Mask<L>, end: &L, rates: Option<&[L]>) {
        self.t.set(lanes, |lane| end.at(lane));
        copy(lanes, &mut self.x, &self.step.last);
        match rates {
            Some(rates) => copy(lanes, &mut self.rates, rates),
            None => self.pending.without_rates |= lanes,
        }
        self.trying -= lanes;
    }

    /// Ends the steps where the search did.
    fn cut_at_events(
        &mut self,
        problems: &mut impl Problems<L>,
        scratch: &Scratch,
        lanes: Mask<L>,
        found: &Found<L>,
    ) {
        let Self { settings, t, x, step, control, switches, .. } = self;
        let cut = lanes.filter(|lane| found.end.at(lane) < t.at(lane));
        if cut.any() {
            step.states_at(cut, &found.end, x);
            t.set(cut, |lane| found.end.at(lane));
            self.pending.without_rates |= cut;
        }
        control.length.update(lanes, |lane, length| at_most(length, found.longest.at(lane)));
        let events = lanes & found.events;
        self.pending.crossed |= events;
        for lane in events {
            let length = step.length.at(lane);
            if found.end.at(lane) - step.start.at(lane) < EARLY_EVENT * length {
                let shorter = control.length.at(lane).min(STEP_AFTER_EARLY_EVENT * length);
                control.length.put(lane, shorter);
            }
        }
        for lane in lanes & switches.constrained() {
            let point = (t.at(lane), &x[..]);
            if let Some(warning) = switches.follow_step(problems, scratch, settings, lane, point) {
                self.reports[lane].warn(warning, t.at(lane));
            }
        }
    }
}
