//! Methods with error control, and the events that they locate.
//!
//! An [`Integrator`] takes steps of its own choosing, and gives the states at any time within the
//! latest one. So rows cost no steps. Within a step every switch keeps its mode, which makes the
//! rates smooth. The step is then searched for a switch that has crossed, and cut there:
//!
//! ```text
//! decide the modes -> try steps until one keeps the tolerance -> search it for an event -> ...
//!   (switches)          (dormand_prince, rosenbrock)               (locate)
//! ```
//!
//! All that a later step depends on is in the `Integrator`, so a copy goes on to the same bits. Saved
//! states hold its fields in their order, so a change to them needs a migration.

mod dormand_prince;
mod field;
mod locate;
mod problem;
mod rosenbrock;
mod step;
mod stiffness;
mod switches;
#[cfg(test)]
mod tests;
mod twins;

use std::hint::cold_path;
use std::sync::Arc;

use super::MOST_DIFFERENCED;
use super::linear::Slopes;
use dormand_prince::DormandPrince;
use field::Hold;
use locate::EventSearch;
pub use problem::{Problem, SwitchKind, Tolerances};
use rosenbrock::Rosenbrock;
pub use step::copy;
use step::{Estimate, SolverStep};
use stiffness::Stiffness;
use switches::{Event, Switches};

#[derive(Clone, Copy, PartialEq, Eq, Debug, serde::Serialize, serde::Deserialize)]
pub enum Strategy {
    Explicit,
    Stiff,
    /// Goes from one to the other and back.
    Auto,
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Settings {
    pub strategy: Strategy,
    pub tolerances: Tolerances,
    /// The time between two rows, and that of the last.
    pub dt: f64,
    pub until: f64,
}

impl Settings {
    fn instant(&self) -> f64 {
        1e-5 * self.until.clamp(1e-100, 1.0)
    }

    /// Chatter is slowed down to this period, which bounds the number of its events.
    fn shortest_chatter(&self) -> f64 {
        (1e-5 * self.until).min(0.1 * self.dt)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Warning {
    /// Events came so fast that a switch was given a dead band beyond the tolerance.
    Chatter,
    /// The states slide along switches whose effects multiply, where the mix is not unique.
    SeveralSurfaces,
    /// The stiff method has no exact slopes, and too many states to take differences.
    StaysExplicit,
    /// The states rest on a switch, though its jump would no longer turn them back.
    FalseRest,
    /// A jump lands on its own switch, and so would have to be made without end.
    ResetOntoSurface,
}

/// What must be done before the next step.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
enum Pending {
    Nothing,
    /// The rates at the present point are not yet known.
    Rates,
    Crossing,
    /// The states or the equations have jumped.
    Jump,
}

/// Buffers that hold nothing from one step to the next.
#[derive(Default)]
pub struct Workspace {
    explicit: DormandPrince,
    stiff: Rosenbrock,
    vectors: [Vec<f64>; 2],
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Integrator {
    pub settings: Settings,
    /// The time that has been reached, with the states and their rates there.
    t: f64,
    x: Vec<f64>,
    rates: Vec<f64>,
    pending: Pending,
    step: SolverStep,
    /// The length to try next; 0 at first.
    length: f64,
    /// The logarithm of the last error, which steadies the choice of that length.
    last_error: f64,
    stiffness: Stiffness,
    switches: Switches,
    /// The time at the last check for a stall.
    milestone: f64,
    pub counts: Counts,
    /// Each kind of warning so far, with the time at which it first arose.
    pub warnings: Vec<(Warning, f64)>,
}

impl Integrator {
    pub fn new(settings: Settings, kinds: Arc<[SwitchKind]>, t: f64, x: &[f64]) -> Self {
        Self {
            settings,
            t,
            x: x.to_vec(),
            rates: vec![0.0; x.len()],
            pending: Pending::Jump,
            step: SolverStep::new(x.len()),
            length: 0.0,
            last_error: 0.0,
            stiffness: Stiffness::default(),
            switches: Switches::new(kinds),
            milestone: t,
            counts: Counts::default(),
            warnings: Vec::new(),
        }
    }

    pub fn time(&self) -> f64 {
        self.t
    }

    /// The states at a time within the latest step, from the `next_row` that it was told on.
    pub fn states_at(&self, t: f64, out: &mut [f64]) {
        if t == self.t { out.copy_from_slice(&self.x) } else { self.step.states_at(t, out) }
    }

    /// Drops what lies after `t`, where the states or the equations have jumped.
    pub fn restart(&mut self, t: f64, x: &[f64]) {
        self.x.copy_from_slice(x);
        self.t = t;
        self.pending = Pending::Jump;
    }

    /// Whether the states slide along a switch, or rest on one.
    pub fn is_constrained(&self) -> bool {
        !self.switches.constraints.is_empty()
    }

    pub fn is_resting(&self) -> bool {
        let mut holds = self.switches.constraints.iter().map(|constraint| &constraint.hold);
        holds.any(|hold| matches!(hold, Hold::Resting { .. }))
    }

    /// For each switch that holds the states, the share of its upper side.
    pub fn sliding_shares(
        &self,
        problem: &mut impl Problem,
        t: f64,
        x: &[f64],
    ) -> Vec<(usize, f64)> {
        if self.switches.constraints.is_empty() {
            return Vec::new();
        }
        let multiples = self.switches.field(problem, &self.settings).constrained_rates(
            t,
            x,
            &mut vec![0.0; x.len()],
        );
        let all = self.switches.constraints.iter().zip(multiples);
        let mut shares = Vec::new();
        for (constraint, multiple) in all {
            let share = match constraint.hold {
                Hold::Sliding { .. } => multiple.clamp(0.0, 1.0),
                Hold::Resting { side, .. } => side.max(0.0),
            };
            shares.push((constraint.switch, share));
            let twins = constraint.twins.iter();
            shares.extend(
                twins.map(|twin| (twin.switch, if twin.ratio > 0.0 { share } else { 1.0 - share })),
            );
        }
        shares
    }

    fn warn(&mut self, warning: Warning) {
        if self.warnings.iter().all(|known| known.0 != warning) {
            self.warnings.push((warning, self.t));
        }
    }

    fn prepare(&mut self, problem: &mut impl Problem) -> Result<(), Failure> {
        let pending = std::mem::replace(&mut self.pending, Pending::Nothing);
        if pending == Pending::Jump && self.switches.is_empty() {
            problem.reset(self.t, &mut self.x);
        } else if matches!(pending, Pending::Crossing | Pending::Jump) {
            let mut event = Event {
                switches: &mut self.switches,
                problem,
                settings: &self.settings,
                t: self.t,
                x: &mut self.x,
            };
            event
                .settle(pending == Pending::Crossing)
                .into_iter()
                .for_each(|warning| self.warn(warning));
            self.counts.events += u64::from(pending == Pending::Crossing);
        }

        if pending == Pending::Nothing {
            return Ok(());
        }
        self.switches.field(problem, &self.settings).rates(self.t, &self.x, &mut self.rates);
        if let Some(state) = self.rates.iter().position(|rate| !rate.is_finite()) {
            return Err(Failure::RateNotFinite { state });
        }
        if self.length == 0.0 {
            // A short first step costs little, since each may be ten times the one before.
            let Settings { tolerances, dt, .. } = self.settings;
            let times =
                self.x.iter().zip(&self.rates).map(|(&x, rate)| tolerances.typical(x) / rate.abs());
            self.length = times.fold(1e-2 * dt, f64::min) * 1e-2;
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
        let Settings { strategy, tolerances, dt, .. } = self.settings;
        let has_slopes = self.switches.field(problem, &self.settings).has_slopes();
        let wants_stiff = strategy == Strategy::Stiff || self.stiffness.is_stiff;
        let is_stiff = wants_stiff && (has_slopes || self.x.len() <= MOST_DIFFERENCED);
        if wants_stiff && !is_stiff {
            self.warn(Warning::StaysExplicit);
        }
        self.step.start = self.t;
        copy(&mut self.step.first, &self.x);
        self.length = mostly_within(self.length, 8.0 * f64::EPSILON * self.t, longest);
        let field = &mut self.switches.field(problem, &self.settings);

        let mut was_rejected = false;
        let (end, estimate) = loop {
            // Where rows are far apart, ending on one costs little and spares the interpolation.
            let stop = if self.length < dt { stop.min(next_row) } else { stop };
            let end = if self.t + (1.01 * self.length).min(longest) >= stop {
                cold_path();
                stop
            } else {
                self.t + self.length
            };
            self.step.length = end - self.t;
            let needs_bends = end > next_row || !self.switches.is_empty();
            if is_stiff && !was_rejected {
                work.stiff.linearise(field, &self.step, &self.rates, &tolerances);
            }
            let estimate = work.attempt(
                is_stiff,
                needs_bends,
                field,
                &mut self.step,
                &self.rates,
                &tolerances,
            );
            if estimate.error <= 1.0 {
                break (end, estimate);
            }
            was_rejected = true;
            self.counts.rejections += 1;
            self.length =
                self.step.length * (0.9 * rough_exp2(-0.2 * rough_log2(estimate.error))).max(0.1);
            if self.length < (4.0 * f64::EPSILON * self.t).max(1e-250) {
                return Err(Failure::Collapsed { state: estimate.state });
            }
        };

        if strategy == Strategy::Auto {
            let point = (self.t, &self.x[..], &self.rates[..]);
            let measure = match is_stiff {
                true => {
                    self.step.length
                        * self.stiffness.fastest_mode(field, point, &tolerances, &mut work.vectors)
                }
                false => work.explicit.stiffness(&self.step),
            };
            self.stiffness.vote(measure, if has_slopes { 0.0 } else { self.x.len() as f64 / 6.0 });
        }
        self.counts.steps += 1;
        self.counts.stiff_steps += u64::from(is_stiff);
        self.choose_length(estimate.error, was_rejected, is_stiff);
        self.t = end;
        copy(&mut self.x, &self.step.last);
        if is_stiff {
            self.pending = Pending::Rates;
        } else {
            copy(&mut self.rates, work.explicit.last_rates());
        }
        if !self.switches.is_empty() {
            self.cut_at_event(problem);
            self.check_rest(problem);
        }
        self.check_pace(estimate.state)
    }

    /// The explicit method has a PI controller, which keeps its step steady at the limit of stability.
    fn choose_length(&mut self, error: f64, was_rejected: bool, is_stiff: bool) {
        let error = rough_log2(mostly_within(error, 1e-10, 1.0));
        let exponent = if is_stiff { -0.2 * error } else { 0.04 * self.last_error - 0.17 * error };
        let factor =
            mostly_within(0.85 * rough_exp2(exponent), 0.2, if was_rejected { 1.0 } else { 10.0 });
        self.last_error = error.max(-13.0);
        // A step that a row has cut short says little against the longer one.
        let is_cut = self.step.length < 0.99 * self.length && factor >= 1.0;
        let least = if is_cut { self.length } else { 0.0 };
        self.length = mostly_within(self.step.length * factor, least, f64::INFINITY);
    }

    fn cut_at_event(&mut self, problem: &mut impl Problem) {
        let ranges = self.switches.ranges(problem.modes(), self.settings.tolerances.atol);
        let peaks = self.switches.peaks();
        let Self { switches, settings, step, x, t: end, .. } = self;
        let states_at = |t: f64, x: &mut [f64]| {
            if t == *end { x.copy_from_slice(&step.last) } else { step.states_at(t, x) }
        };
        let values_at = |t: f64, out: &mut Vec<f64>| {
            states_at(t, x);
            switches.watched_values(problem, settings, t, x, out);
        };
        let noise = 1e-3 * settings.tolerances.atol;
        let found = EventSearch { values_at, ranges: &ranges, noise }.first_event(step.start, *end);
        // The search has seen values far beyond the event, which would hide that a switch chatters.
        if found.end - step.start < 0.25 * step.length {
            let seen = switches.peaks();
            switches.lower_peaks(&peaks);
            for t in [step.start.midpoint(found.end), found.end] {
                states_at(t, x);
                switches.watched_values(problem, settings, t, x, &mut Vec::new());
            }
            switches.lower_peaks(&seen);
        }
        states_at(found.end, x);
        if found.is_event {
            self.pending = Pending::Crossing;
        } else if found.end < self.t {
            self.pending = Pending::Rates;
        }
        self.t = found.end;
        self.length = self.length.min(found.longest);
        // A value that leaves its surface slowly may seem to cross it at once, by the polynomial's error.
        if found.is_event && found.end - self.step.start < 1e-3 * self.step.length {
            self.length = self.length.min(self.step.length / 4.0);
        }
    }

    fn check_rest(&mut self, problem: &mut impl Problem) {
        let mut field = self.switches.field(problem, &self.settings);
        if self.is_resting()
            && !field.jumps_still_hold(self.t, &self.x, self.settings.tolerances.atol)
        {
            self.warn(Warning::FalseRest);
        }
    }

    /// Ends a run whose steps are far shorter than its rows, and would number billions.
    fn check_pace(&mut self, state: usize) -> Result<(), Failure> {
        let steps = (1 << 20) / (self.x.len() as u64).next_power_of_two().clamp(4, 64);
        if self.counts.steps & (steps - 1) != 0 {
            return Ok(());
        }
        let step = (self.t - std::mem::replace(&mut self.milestone, self.t)) / steps as f64;
        let Settings { dt, until, tolerances, strategy } = self.settings;
        // At a jump that no switch tells of, a state flits to and fro about 0.
        let swing = self.x[state].abs().max(step * self.rates[state].abs());
        let is_trapped = strategy != Strategy::Explicit && swing < 1e3 * tolerances.atol;
        let least_share = if is_trapped { 1e-6 } else { 1e-9 };
        let is_stalled = step < 1e-4 * dt
            && step < least_share * (until - self.t)
            && step < 0.1 * tolerances.max_step;
        if is_stalled { Err(Failure::Stalled { state, step }) } else { Ok(()) }
    }
}

/// Clamps by a branch, so that the next step need not wait for the comparisons.
#[inline(always)]
fn mostly_within(x: f64, low: f64, high: f64) -> f64 {
    if low <= x && x <= high {
        return x;
    }
    cold_path();
    x.min(high).max(low)
}

/// A float's bits are its logarithm to within 0.09, which is enough to choose a step.
fn rough_log2(x: f64) -> f64 {
    (x.to_bits() as i64 - 1f64.to_bits() as i64) as f64 / (1u64 << 52) as f64
}

fn rough_exp2(x: f64) -> f64 {
    f64::from_bits(((x * (1u64 << 52) as f64) as i64 + 1f64.to_bits() as i64) as u64)
}

impl Workspace {
    fn attempt(
        &mut self,
        is_stiff: bool,
        needs_bends: bool,
        problem: &mut impl Problem,
        step: &mut SolverStep,
        rates: &[f64],
        tolerances: &Tolerances,
    ) -> Estimate {
        if !is_stiff {
            let estimate = self.explicit.attempt(problem, step, rates, tolerances);
            if needs_bends && estimate.error <= 1.0 {
                self.explicit.fill_bends(step);
            }
            return estimate;
        }
        let at_end = self.stiff.attempt(problem, step, rates, tolerances);
        if !needs_bends || at_end.error > 1.0 {
            return at_end;
        }
        self.stiff.fill_bends(step);
        let within = self.stiff.estimate_within(problem, step, tolerances);
        if within.error > at_end.error { within } else { at_end }
    }
}
