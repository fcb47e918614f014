//! Methods with error control, and the events that they locate.
//!
//! An [`Integrator`] takes steps of its own choosing, and gives the states at any time within the
//! latest one. So rows cost no steps. Within a step every switch keeps its mode, which makes the
//! rates smooth. The step is then searched for a switch that has crossed, and cut there:
//!
//! ```text
//! decide the modes -> try steps until one keeps the tolerance -> search it for an event -> ...
//!   (switches)          (dormand_prince, rosenbrock, control)      (locate)
//! ```
//!
//! A step knows the rates only at its stages, so a gust between two of them would go unseen. Where the
//! rates can hold such a thing, the step's polynomial is also tested against them on each row.
//!
//! All that a later step depends on is in the `Integrator`, so a copy goes on to the same bits.

mod control;
mod dormand_prince;
mod locate;
mod problem;
mod rosenbrock;
mod saved;
mod step;
mod stiffness;
mod switches;
#[cfg(test)]
mod tests;

use std::hint::cold_path;
use std::sync::Arc;

use super::MOST_DIFFERENCED;
use super::linear::Slopes;
use super::tolerance::{Blocks, StateTolerances, Tolerances, rounding_noise};
use control::{StepControl, mostly_within};
use dormand_prince::DormandPrince;
use locate::{EventSearch, Found};
pub use problem::{Problem, Switch, SwitchKind};
use rosenbrock::Rosenbrock;
pub use step::copy;
use step::{Estimate, SolverStep};
use stiffness::Stiffness;
pub use switches::Share;
use switches::{Arrival, Event, Switches};

/// The first step is this share of a row, or of the time in which a state changes by its size.
/// A short one costs little, since each may be ten times the one before.
const FIRST_STEP: f64 = 1e-2;
/// A step is stretched by this factor rather than leave a sliver before its stop.
const STRETCH: f64 = 1.01;
/// The defect of a polynomial that is right to the tolerance, times the step's length, stays below
/// this many tolerances.
const GREATEST_DEFECT: f64 = 100.0;
/// A state that is merely small may not push the step below this share of the time, or of a row.
const SHORTEST_FOR_SMALL_STATES: f64 = 1e-11;
/// Changes of a switch's value below this share of the absolute tolerance are not searched for events.
const SEARCH_NOISE: f64 = 1e-3;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Strategy {
    Explicit,
    Stiff,
    /// Goes from one to the other and back.
    Auto,
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub strategy: Strategy,
    pub tolerances: Tolerances,
    /// The time between two rows, and that of the last.
    pub dt: f64,
    pub until: f64,
    /// About how long the run is, which tells what times are short for it.
    pub span: f64,
    /// The rates may rise and fall between two stages, as no polynomial in the states could.
    pub may_hide_pulses: bool,
    /// States are asked for within every step, and not only on rows.
    pub is_dense: bool,
}

impl Settings {
    /// A time that is short for the model.
    fn instant(&self) -> f64 {
        1e-5 * self.span.clamp(1e-100, 1.0)
    }

    /// Chatter is slowed down to this period, which bounds the number of its events.
    fn shortest_chatter(&self) -> f64 {
        (1e-5 * self.span).min(0.1 * self.dt)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub steps: u64,
    /// Those of the steps that the stiff method took.
    pub stiff_steps: u64,
    pub rejections: u64,
    pub events: u64,
}

/// Why the run cannot go on, with the state that is at fault.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    RateNotFinite {
        state: usize,
    },
    /// The step has shrunk to the rounding of the time.
    Collapsed {
        state: usize,
    },
    /// The steps stay so short that the run would never end.
    Stalled {
        state: usize,
        step: f64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    /// Events came so fast that a switch was given a dead band beyond the tolerance.
    Chatter,
    /// The states slide along switches whose effects multiply, where the mix is not unique.
    SeveralSurfaces,
    /// The stiff method has no exact slopes, and too many states to take differences.
    StaysExplicit,
    /// The states rest on a switch, though its jump would no longer turn them back.
    FalseRest,
}

impl Warning {
    pub const ALL: [Self; 4] =
        [Self::Chatter, Self::SeveralSurfaces, Self::StaysExplicit, Self::FalseRest];
}

/// What must be done before the next step.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pending {
    Nothing,
    /// The rates at the present point are not yet known.
    Rates,
    Event(Arrival),
}

/// Buffers that hold nothing from one step to the next.
#[derive(Default)]
pub struct Workspace {
    explicit: DormandPrince,
    stiff: Rosenbrock,
    vectors: [Vec<f64>; 2],
}

/// Where a step must end.
#[derive(Clone, Copy)]
struct Bounds {
    next_row: f64,
    stop: f64,
    longest: f64,
}

/// A step that has kept the tolerance.
struct Accepted {
    end: f64,
    estimate: Estimate,
    was_rejected: bool,
}

#[derive(Clone)]
pub struct Integrator {
    settings: Settings,
    pub tolerances: StateTolerances,
    /// The time that has been reached, with the states and their rates there.
    t: f64,
    x: Vec<f64>,
    rates: Vec<f64>,
    pending: Pending,
    step: SolverStep,
    control: StepControl,
    stiffness: Stiffness,
    switches: Switches,
    /// The time at the last check for a stall.
    milestone: f64,
    pub counts: Counts,
    /// Each kind of warning so far, with the time at which it first arose.
    pub warnings: Vec<(Warning, f64)>,
}

impl Integrator {
    pub fn new(
        settings: Settings,
        switches: Arc<[Switch]>,
        blocks: Blocks,
        t: f64,
        x: &[f64],
    ) -> Self {
        Self {
            settings,
            tolerances: StateTolerances::new(settings.tolerances, blocks, x),
            t,
            x: x.to_vec(),
            rates: vec![0.0; x.len()],
            pending: Pending::Event(Arrival::Start),
            step: SolverStep::new(x.len()),
            control: StepControl::default(),
            stiffness: Stiffness::default(),
            switches: Switches::new(switches),
            milestone: t,
            counts: Counts::default(),
            warnings: Vec::new(),
        }
    }

    pub fn time(&self) -> f64 {
        self.t
    }

    pub fn step_start(&self) -> f64 {
        self.step.start
    }

    /// The states at a time within the latest step, from the `next_row` that it was told on.
    pub fn states_at(&self, t: f64, out: &mut [f64]) {
        if t == self.t { out.copy_from_slice(&self.x) } else { self.step.states_at(t, out) }
    }

    /// Drops what lies after `t`, where the states or the equations have jumped.
    pub fn restart(&mut self, t: f64, x: &[f64]) {
        self.x.copy_from_slice(x);
        self.t = t;
        self.tolerances.follow(x);
        if self.pending != Pending::Event(Arrival::Start) {
            self.pending = Pending::Event(Arrival::Jump);
        }
    }

    /// Tells that the equations jump at the time that has been reached.
    pub fn interrupt(&mut self) {
        if !self.has_event() {
            self.pending = Pending::Event(Arrival::Jump);
        }
    }

    /// Whether the next step starts with an event.
    pub fn has_event(&self) -> bool {
        matches!(self.pending, Pending::Event(_))
    }

    /// Whether the states slide along a switch, or rest on one.
    pub fn is_constrained(&self) -> bool {
        self.switches.is_constrained()
    }

    /// For each switch that holds the states, the share of its upper side.
    pub fn shares(&self, problem: &mut impl Problem, t: f64, x: &[f64]) -> Vec<Share> {
        self.switches.shares(problem, &self.settings, t, x)
    }

    fn warn(&mut self, warning: Warning) {
        if self.warnings.iter().all(|known| known.0 != warning) {
            self.warnings.push((warning, self.t));
        }
    }

    fn settle(&mut self, problem: &mut impl Problem, arrival: Arrival) {
        if self.switches.is_empty() {
            problem.reset(self.t, &mut self.x);
            problem.remember(self.t, &self.x);
            return;
        }
        let Self { switches, settings, t, x, .. } = self;
        if let Some(warning) = (Event { switches, problem, settings, t: *t, x }).settle(arrival) {
            self.warn(warning);
        }
        self.counts.events += u64::from(arrival == Arrival::Crossing);
    }

    /// Decides the modes and finds the rates, unless that is done.
    #[inline]
    pub fn prepare(&mut self, problem: &mut impl Problem) -> Result<(), Failure> {
        match std::mem::replace(&mut self.pending, Pending::Nothing) {
            Pending::Nothing => return Ok(()),
            Pending::Rates => {}
            Pending::Event(arrival) => self.settle(problem, arrival),
        }
        self.switches.field(problem, &self.settings).rates(self.t, &self.x, &mut self.rates);
        if let Some(state) = self.rates.iter().position(|rate| !rate.is_finite()) {
            return Err(Failure::RateNotFinite { state });
        }
        if self.control.length == 0.0 {
            let times = self.x.iter().zip(&self.rates);
            let times = times.map(|(&x, rate)| self.tolerances.typical_at_first(x) / rate.abs());
            self.control.length = times.fold(FIRST_STEP * self.settings.dt, f64::min) * FIRST_STEP;
        }
        Ok(())
    }

    /// Takes one step, which ends at `stop` at the latest. States will be asked for from `next_row` on.
    pub fn step(
        &mut self,
        problem: &mut impl Problem,
        work: &mut Workspace,
        next_row: f64,
        stop: f64,
    ) -> Result<(), Failure> {
        self.prepare(problem)?;
        let longest = problem.accept(self.t, &self.x).min(self.settings.tolerances.max_step);
        let has_slopes = self.switches.field(problem, &self.settings).has_slopes();
        let wants_stiff = self.settings.strategy == Strategy::Stiff || self.stiffness.is_stiff;
        let is_stiff = wants_stiff && (has_slopes || self.x.len() <= MOST_DIFFERENCED);
        if wants_stiff && !is_stiff {
            self.warn(Warning::StaysExplicit);
        }
        self.step.start = self.t;
        copy(&mut self.step.first, &self.x);
        let shortest = 8.0 * f64::EPSILON * self.t;
        self.control.length = mostly_within(self.control.length, shortest, longest);

        let mut bounds = Bounds { next_row, stop, longest };
        let (accepted, found) = loop {
            let accepted = self.try_steps(problem, work, is_stiff, bounds)?;
            let found = self.search(problem, accepted.end);
            match self.missed_pulse(problem, work, is_stiff, next_row, found.end) {
                None => break (accepted, found),
                Some(time) => {
                    // A step that ends there has a stage that sees it.
                    self.counts.rejections += 1;
                    bounds.stop = time;
                    self.control.length = time - self.t;
                }
            }
        };

        if self.settings.strategy == Strategy::Auto {
            self.vote_on_stiffness(problem, work, is_stiff, has_slopes);
        }
        self.counts.steps += 1;
        self.counts.stiff_steps += u64::from(is_stiff);
        let Accepted { end, estimate, was_rejected } = accepted;
        self.control.accept(self.step.length, estimate.error, was_rejected, is_stiff);
        self.t = end;
        copy(&mut self.x, &self.step.last);
        if is_stiff {
            self.pending = Pending::Rates;
        } else {
            copy(&mut self.rates, work.explicit.last_rates());
        }
        if !self.switches.is_empty() {
            self.cut(problem, &found);
        }
        self.tolerances.follow(&self.x);
        self.check_pace(estimate.state)
    }

    /// Tries ever shorter steps until one keeps the tolerance.
    #[inline(always)]
    fn try_steps(
        &mut self,
        problem: &mut impl Problem,
        work: &mut Workspace,
        is_stiff: bool,
        Bounds { next_row, stop, longest }: Bounds,
    ) -> Result<Accepted, Failure> {
        let Settings { dt, is_dense, .. } = self.settings;
        let field = &mut self.switches.field(problem, &self.settings);
        let mut was_rejected = false;
        loop {
            // Where rows are far apart, ending on one costs little and spares the interpolation.
            let stop = if self.control.length < dt { stop.min(next_row) } else { stop };
            let end = if self.t + (STRETCH * self.control.length).min(longest) >= stop {
                cold_path();
                stop
            } else {
                self.t + self.control.length
            };
            self.step.length = end - self.t;
            let is_dense = is_dense || end > next_row || !self.switches.is_empty();
            if is_stiff && !was_rejected {
                work.stiff.linearise(field, &self.step, &self.rates, &self.tolerances);
            }
            let Self { step, rates, tolerances, .. } = self;
            let estimate = work.attempt(is_stiff, is_dense, field, step, rates, tolerances);
            if estimate.error <= 1.0 {
                return Ok(Accepted { end, estimate, was_rejected });
            }
            was_rejected = true;
            self.counts.rejections += 1;
            self.control.reject(step.length, estimate.error);
            if tolerances.is_tightened(estimate.state) {
                let is_futile = step.length < SHORTEST_FOR_SMALL_STATES * self.t.max(dt);
                forgive_small_state(field, step, tolerances, estimate, is_futile);
            }
            if self.control.length < (4.0 * f64::EPSILON * self.t).max(1e-250) {
                let state = estimate.state;
                // Even the shortest step has met a rate that is no number.
                if estimate.error.is_infinite() {
                    return Err(Failure::RateNotFinite { state });
                }
                return Err(Failure::Collapsed { state });
            }
        }
    }

    /// Looks for the first event in the step that ends at `end`.
    #[inline(always)]
    fn search(&mut self, problem: &mut impl Problem, end: f64) -> Found {
        if self.switches.is_empty() {
            return Found { end, is_event: false, longest: f64::INFINITY };
        }
        let Self { switches, settings, step, .. } = self;
        let atol = settings.tolerances.atol();
        let ranges = switches.ranges(problem.modes(), atol);
        let excursions = switches.excursions();
        let mut x = step.last.clone();
        let mut values_at = |switches: &mut Switches, t: f64, out: &mut Vec<f64>| {
            if t == end {
                x.copy_from_slice(&step.last)
            } else {
                step.states_at(t, &mut x)
            }
            switches.watched_values(problem, settings, t, &x, out);
        };
        let found = EventSearch {
            values_at: |t, out: &mut Vec<f64>| values_at(switches, t, out),
            ranges: &ranges,
            noise: SEARCH_NOISE * atol,
        }
        .first_event(step.start, end);
        // The search has seen values far beyond the event, which would hide that a switch chatters.
        if found.end - step.start < 0.25 * step.length {
            switches.limit_excursions(&excursions);
            for t in [step.start.midpoint(found.end), found.end] {
                values_at(switches, t, &mut Vec::new());
            }
        }
        found
    }

    /// The first row within the step, or else the event at its `end`, where the rates are not those
    /// that the step has taken them to be.
    #[inline(always)]
    fn missed_pulse(
        &mut self,
        problem: &mut impl Problem,
        work: &mut Workspace,
        is_stiff: bool,
        next_row: f64,
        end: f64,
    ) -> Option<f64> {
        let Self { settings, step, tolerances, .. } = self;
        // The ends of a step are stages.
        let first = step.start + (STRETCH - 1.0) * step.length.min(settings.dt);
        let last = step.start + step.length - (first - step.start);
        if !settings.may_hide_pulses || (next_row >= last && end >= last) {
            return None;
        }
        let field = &mut self.switches.field(problem, settings);
        let rows = (0u64..).map(|row| next_row + row as f64 * settings.dt);
        let times = rows.take_while(|&t| t < end).chain([end]);
        let mut inner = times.filter(|&t| first < t && t < last);
        inner.find(|&t| work.has_defect(is_stiff, field, step, tolerances, t))
    }

    fn vote_on_stiffness(
        &mut self,
        problem: &mut impl Problem,
        work: &mut Workspace,
        is_stiff: bool,
        has_slopes: bool,
    ) {
        let measure = if is_stiff {
            let field = &mut self.switches.field(problem, &self.settings);
            let point = (self.t, &self.x[..], &self.rates[..]);
            self.step.length
                * self.stiffness.fastest_mode(field, point, &self.tolerances, &mut work.vectors)
        } else {
            work.explicit.stiffness(&self.step)
        };
        self.stiffness.vote(measure, if has_slopes { 0.0 } else { self.x.len() as f64 / 6.0 });
    }

    /// Ends the step where the search did.
    fn cut(&mut self, problem: &mut impl Problem, found: &Found) {
        if found.end < self.t {
            self.step.states_at(found.end, &mut self.x);
            self.t = found.end;
            self.pending = Pending::Rates;
        }
        self.control.length = self.control.length.min(found.longest);
        if found.is_event {
            self.pending = Pending::Event(Arrival::Crossing);
            // A value that leaves its surface slowly may seem to cross it at once, by the polynomial's error.
            if found.end - self.step.start < 1e-3 * self.step.length {
                self.control.length = self.control.length.min(self.step.length / 4.0);
            }
        }
        self.switches.follow_controls(problem, &self.settings, self.t, &self.x);
        if self.switches.is_resting() {
            let mut field = self.switches.field(problem, &self.settings);
            if !field.jumps_still_hold(self.t, &self.x, self.settings.tolerances.atol()) {
                self.warn(Warning::FalseRest);
            }
        }
    }

    /// Ends a run whose steps are far shorter than its rows, and would number billions.
    fn check_pace(&mut self, state: usize) -> Result<(), Failure> {
        let steps = (1 << 20) / (self.x.len() as u64).next_power_of_two().clamp(4, 64);
        if self.counts.steps & (steps - 1) != 0 || self.x.is_empty() {
            return Ok(());
        }
        let step = (self.t - std::mem::replace(&mut self.milestone, self.t)) / steps as f64;
        let Settings { dt, until, tolerances, strategy, .. } = self.settings;
        // At a jump that no switch tells of, a state flits to and fro about 0.
        let swing = self.x[state].abs().max(step * self.rates[state].abs());
        let is_trapped =
            strategy != Strategy::Explicit && swing < 1e3 * self.tolerances.allowed(state, 0.0);
        let least_share = if is_trapped { 1e-6 } else { 1e-9 };
        let is_stalled = step < 1e-4 * dt
            && step < least_share * (until - self.t)
            && step < 0.1 * tolerances.max_step;
        if is_stalled { Err(Failure::Stalled { state, step }) } else { Ok(()) }
    }
}

/// Loosens the tolerance of a state that is tight only for being small, as far as its error comes from
/// rounding. If shortening the step `is_futile`, as at a jump that no switch tells of, all of it is let go.
#[cold]
fn forgive_small_state(
    problem: &mut impl Problem,
    step: &SolverStep,
    tolerances: &mut StateTolerances,
    estimate: Estimate,
    is_futile: bool,
) {
    let mut errors = rounding_noise(problem, step.start, &step.first);
    errors.iter_mut().for_each(|error| *error *= step.length);
    if is_futile {
        let state = estimate.state;
        errors[state] = estimate.error * tolerances.allowed(state, step.last[state]);
    }
    tolerances.tolerate(errors.into_iter());
}

impl Workspace {
    fn attempt(
        &mut self,
        is_stiff: bool,
        is_dense: bool,
        problem: &mut impl Problem,
        step: &mut SolverStep,
        rates: &[f64],
        tolerances: &StateTolerances,
    ) -> Estimate {
        if !is_stiff {
            let estimate = self.explicit.attempt(problem, step, rates, tolerances);
            if is_dense && estimate.error <= 1.0 {
                self.explicit.fill_dense_output(step);
            }
            return estimate;
        }
        let at_end = self.stiff.attempt(problem, step, rates, tolerances);
        if !is_dense || at_end.error > 1.0 {
            return at_end;
        }
        self.stiff.fill_dense_output(step);
        let within = self.stiff.estimate_within(problem, step, tolerances);
        if within.error > at_end.error { within } else { at_end }
    }

    /// Whether the step's polynomial is far from meeting the equation at `t`.
    fn has_defect(
        &mut self,
        is_stiff: bool,
        problem: &mut impl Problem,
        step: &SolverStep,
        tolerances: &StateTolerances,
        t: f64,
    ) -> bool {
        let [x, defect] = &mut self.vectors;
        x.resize(step.first.len(), 0.0);
        defect.resize(step.first.len(), 0.0);
        step.defect(problem, t, x, defect);
        if step.length * step.estimate(defect, tolerances).error <= GREATEST_DEFECT {
            return false;
        }
        !is_stiff
            || step.estimate(self.stiff.error_of_defect(defect), tolerances).error
                > rosenbrock::GAMMA * GREATEST_DEFECT
    }
}
