//! Warns when a fixed method that the model names is far off.
//!
//! The loop of such a method does nothing for this. Now and then, ever more seldom, a step is taken on
//! the side and its error measured. Those errors may well cancel or die away, so they only raise a
//! suspicion. At the end of the run, a suspect is run again beside error control, and so is each `dt`
//! that is recommended. A run that cannot be repeated is warned of only if single steps are far off.

use std::sync::Arc;

use super::Run;
use super::probe::Probe;
use crate::compiler::system::EntryPoint;
use crate::foundation::diagnostic::Report;
use crate::foundation::syntax::number::{brief, rounded};
use crate::numerics::solver::local_error::{LocalError, TakenStep};
use crate::runtime::sim::{Compiled, Options, SpokenLine};

/// As shares of a state's range: the sum of errors that raises a suspicion, the error that is far off,
/// that of a single step which is, and the error that would do.
const SUSPECT: f64 = 0.05;
const FAR_OFF: f64 = 0.1;
const STEP_FAR_OFF: f64 = 0.5;
const WOULD_DO: f64 = 0.01;
/// A step that was chosen for that is recommended if its error is no more than this.
const DOES: f64 = 2.0 * WOULD_DO;
/// An error that grows by this factor as the run's length doubles is in line with the time.
const STEADY_GROWTH: f64 = 1.9;
/// The elements of a short vector may be of different kinds, so each has its own range.
const LONGEST_MIXED_VECTOR: usize = 3;
/// A range that is less than this share of the model's greatest may be all rounding.
const LEAST_RANGE: f64 = 1e-12;
/// A second run takes at most so many rows, and so many rows times states.
const MOST_ROWS: f64 = 1e5;
const MOST_WORK: f64 = 2e6;
/// Nor does error control compute more than so many rates. A call costs as much as some more.
const MOST_RATES: usize = 10_000_000;
const RATES_OF_A_CALL: usize = 4;
/// A large model is tried with a shorter step for at most this many times its own rows, since an
/// implicit step may be costly.
const MOST_REFINEMENT: f64 = 10.0;
/// The number of shorter steps that are tried.
const MOST_TRIES: usize = 3;
/// With more states than this, none is, since each try compiles the model twice.
const MOST_TRIED_STATES: usize = 500;

/// The spacing of the audited rows, which keeps their cost to a few percent of a long run.
struct Schedule {
    first: f64,
    growth: f64,
}

impl Schedule {
    fn of(states: usize) -> Self {
        match states {
            0..=500 => Self { first: 0.0, growth: 1.25 },
            501..=20_000 => Self { first: 8.0, growth: 2.0 },
            _ => Self { first: 256.0, growth: 2.0 },
        }
    }
}

/// The least and the greatest value of each state.
#[derive(Default)]
struct Ranges {
    lowest: Vec<f64>,
    highest: Vec<f64>,
}

impl Ranges {
    fn widen(&mut self, states: &[f64]) {
        self.lowest.resize(states.len(), f64::INFINITY);
        self.highest.resize(states.len(), f64::NEG_INFINITY);
        for (at, &state) in states.iter().enumerate() {
            self.lowest[at] = self.lowest[at].min(state);
            self.highest[at] = self.highest[at].max(state);
        }
    }

    /// The state whose error is the greatest share of its range, and that share.
    fn worst(&self, model: &Compiled, errors: &[f64]) -> Option<Deviation> {
        let mut ranges: Vec<_> =
            self.highest.iter().zip(&self.lowest).map(|it| it.0 - it.1).collect();
        // One agent that hardly moves must not speak for its group.
        model.blocks().share(&mut ranges, 1.0, LONGEST_MIXED_VECTOR);
        let sizes = ranges.iter().chain(&self.highest).map(|size| size.abs());
        let least = LEAST_RANGE * sizes.fold(f64::MIN_POSITIVE, f64::max);
        let shares = errors.iter().zip(ranges).map(|(error, range)| error / range.max(least));
        let (state, share) = shares.enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(Deviation { state, share, error: errors[state] })
    }
}

#[derive(Clone, Copy)]
struct Deviation {
    state: usize,
    share: f64,
    error: f64,
}

pub struct Audit {
    /// The row whose step is measured next.
    pub due: f64,
    /// The host has written into the run, so a second one would go another way.
    pub is_steered: bool,
    growth: f64,
    first_row: f64,
    ranges: Ranges,
    /// For each state, the estimated sum of its errors, and the second greatest of single steps.
    sums: Vec<f64>,
    greatest: Vec<[f64; 2]>,
}

impl Audit {
    /// `None` unless the model names a fixed method.
    pub fn new(model: &Compiled) -> Option<Box<Self>> {
        model.rows.audited.as_ref()?;
        let states = model.program.vectors.len;
        let Schedule { first, growth } = Schedule::of(states);
        Some(Box::new(Self {
            due: model.start_row() + first,
            is_steered: false,
            growth,
            first_row: model.start_row(),
            ranges: Ranges::default(),
            sums: Vec::new(),
            greatest: Vec::new(),
        }))
    }

    fn add(&mut self, row: f64, step: TakenStep, errors: &[f64]) {
        let rows = ((self.growth - 1.0) * (row - self.first_row)).ceil().max(1.0);
        self.due = row + rows;
        self.ranges.widen(step.first);
        self.ranges.widen(step.last);
        self.sums.resize(errors.len(), 0.0);
        self.greatest.resize(errors.len(), [0.0; 2]);
        for (at, error) in errors.iter().map(|error| error.abs()).enumerate() {
            if error.is_finite() {
                self.sums[at] += rows * error;
                let [first, second] = self.greatest[at];
                self.greatest[at] = [first.max(error), second.max(first.min(error))];
            }
        }
    }
}

impl Run {
    /// Has a run of a sweep check its method too.
    pub fn audit(&mut self) {
        self.audit = Audit::new(&self.model);
    }

    fn states(&self) -> &[f64] {
        let vectors = self.model.program.vectors;
        &self.machine.memory()[vectors.state..][..vectors.len]
    }

    /// One warning about the method is enough.
    fn has_warned_of_method(&self) -> bool {
        let notes = &self.model.outputs.notes;
        self.warned.keys().any(|&number| notes.get(number).is_some_and(|it| it.node.is_none()))
    }

    /// Measures the coming step, and leaves the run as it is.
    pub(super) fn audit_step(&mut self) {
        if self.has_warned_of_method() {
            self.audit = None;
            return;
        }
        let row = self.row();
        let model = self.model.clone();
        let Some(audited) = &model.rows.audited else { return };
        let memory = self.machine.memory().to_vec();
        let first = self.states().to_vec();
        // A step that fails will do so again in the loop.
        let outcome = self.machine.run(audited.attempt);
        let last = self.states().to_vec();
        let probe =
            &mut Probe::new(&model, &mut self.machine, model.system.procedure(EntryPoint::Rates));
        let step =
            TakenStep { start: probe.now, length: model.clock.dt, first: &first, last: &last };
        let mut local = LocalError::default();
        local.measure(probe, step, &[]);
        self.machine.memory_mut().copy_from_slice(&memory);
        self.audit.take_if(|_| outcome.is_err());
        self.audit.iter_mut().for_each(|audit| audit.add(row, step, &local.errors));
    }

    /// At the end of a run, gives the warning if it is due.
    pub(super) fn conclude_audit(&mut self) {
        let model = self.model.clone();
        let Some((audit, audited)) = self.audit.take().zip(model.rows.audited.as_ref()) else {
            return;
        };
        if self.has_warned_of_method() {
            return;
        }
        let worst = |errors: &[f64]| audit.ranges.worst(&model, errors);
        let is_suspect = worst(&audit.sums).is_some_and(|sum| sum.share > SUSPECT);
        if !(is_suspect || audited.may_act_unseen) || model.is_known_unstable() {
            return;
        }
        let rows = self.row() - model.start_row();
        // A crowd's two runs would part ways over the least difference.
        let is_repeatable =
            model.outputs.is_self_contained() && !audited.asks_neighbours && !audit.is_steered;
        let repeated =
            if is_repeatable { self.compare_with_error_control(&model, rows) } else { None };
        let text = match repeated {
            Some(repeated) if repeated.worst.share > FAR_OFF => self.advice(repeated.worst, rows),
            Some(Repeated { is_whole: true, .. }) => return,
            _ => {
                let steps: Vec<_> = audit.greatest.iter().map(|greatest| greatest[1]).collect();
                let Some(step) = worst(&steps).filter(|step| step.share > STEP_FAR_OFF) else {
                    return;
                };
                let sum = worst(&audit.sums).unwrap_or(step);
                let dt = shorter_step(&model, sum.share);
                let advice =
                    format!("{} in a single step; `dt: {}` may do", fault(&model, step), brief(dt));
                if audited.steers { advice } else { format!("{advice}, or {LEAVE_OUT}") }
            }
        };
        let text = format!("warning: {text}");
        self.warned.insert(super::AUDIT_WARNING, text.clone());
        self.lines.push_back(SpokenLine { row: self.row(), text });
    }

    fn advice(&self, worst: Deviation, rows: f64) -> String {
        let model = &self.model;
        let mut tried = model.clone();
        let mut share = worst.share;
        for _ in 0..MOST_TRIES {
            let dt = shorter_step(&tried, share);
            let advise = |verb| {
                format!("{}; `dt: {}` {verb} do, or {LEAVE_OUT}", fault(model, worst), brief(dt))
            };
            if model.program.vectors.len > MOST_TRIED_STATES {
                return advise("may");
            }
            let mut document = model.document.clone();
            let mut report = Report::default();
            document.apply(&Options::new().dt(dt), &mut report);
            let finer = document.compile(&model.options, &model.requests, report).ok();
            let finer_rows = (rows * model.clock.dt / dt).round();
            let repeated =
                finer.as_ref().and_then(|it| self.compare_with_error_control(it, finer_rows));
            let Some((finer, repeated)) = finer.zip(repeated) else { return advise("may") };
            if repeated.worst.share <= DOES {
                return advise(if repeated.is_whole { "would" } else { "may" });
            }
            tried = finer;
            share = repeated.worst.share;
        }
        format!(
            "{}; no `dt` down to {} would do, so {LEAVE_OUT}",
            fault(model, worst),
            brief(tried.clock.dt)
        )
    }

    /// Runs a model again for some rows, under its own method and under error control.
    fn compare_with_error_control(&self, model: &Arc<Compiled>, rows: f64) -> Option<Repeated> {
        let controlled = model.controlled().ok()?;
        let [own, reference] =
            [model, &controlled].map(|it| Self::start_again(None, it, self.given.clone()));
        let mut own = own.ok()?;
        let mut reference = reference.ok()?;
        // The two programs may have their states in different orders.
        let mut places = vec![0; model.program.vectors.len];
        for &(slot, _) in &model.program.states {
            let cells = model.program.cells(&[slot]).zip(controlled.program.cells(&[slot]));
            cells.for_each(|(own, other)| places[own] = other);
        }
        let states = places.len() as f64;
        let own_rows = self.row() - self.model.start_row();
        let affordable = (MOST_REFINEMENT * own_rows).max(MOST_WORK / (states * states));
        let most = rows.min(MOST_ROWS).min(MOST_WORK / states).min(affordable).ceil();
        reference.driver.as_mut()?.calls_left =
            (MOST_RATES / (places.len() + RATES_OF_A_CALL)) as u64;
        let mut ranges = Ranges::default();
        let mut errors = vec![0.0f64; places.len()];
        let mut halfway = None;
        let mut done = 0.0;
        loop {
            let exact: Vec<_> = places.iter().map(|&cell| reference.states()[cell]).collect();
            ranges.widen(&exact);
            for (at, state) in own.states().iter().enumerate() {
                errors[at] = errors[at].max((state - exact[at]).abs());
            }
            if done == (most / 2.0).floor() {
                halfway = Some(errors.clone());
            }
            let is_over = own.is_finished() || reference.is_finished();
            let mut runs = [&mut reference, &mut own].into_iter();
            let advance = |run: &mut Run| run.advance_to(run.row() + 1.0, &mut ()).is_ok();
            if is_over || done >= most || !runs.all(advance) {
                let mut worst = ranges.worst(model, &errors)?;
                // An error that has grown in line with the time will go on doing so.
                let grows =
                    halfway.is_some_and(|half| worst.error > STEADY_GROWTH * half[worst.state]);
                if grows && !is_over {
                    worst.share *= rows / done;
                    worst.error *= rows / done;
                }
                return Some(Repeated { worst, is_whole: is_over || done >= rows });
            }
            done += 1.0;
        }
    }
}

const LEAVE_OUT: &str = "leave `method` out, to have the steps chosen";

/// What a second run has shown.
struct Repeated {
    worst: Deviation,
    /// It went as far as the first.
    is_whole: bool,
}

fn fault(model: &Compiled, Deviation { state, error, .. }: Deviation) -> String {
    format!(
        "dt = {} is too large for {}: {} is off by about {}",
        brief(model.clock.dt),
        model.design.method.name,
        model.state_name(state),
        rounded(error, 2),
    )
}

/// A step that divides the model's own, and should bring an error of this share down to one that would do.
fn shorter_step(model: &Compiled, share: f64) -> f64 {
    let needed = (share.min(1.0) / WOULD_DO).powf(1.0 / f64::from(model.design.method.order));
    let decades = [1.0, 10.0, 100.0, 1000.0].into_iter();
    let mut round = decades.flat_map(|decade| [2.0, 5.0, 10.0].map(|digit| digit * decade));
    let divisor = round.find(|&divisor| divisor >= needed).unwrap_or(needed);
    let [numerator, denominator] = model.clock.fraction();
    numerator / (denominator * divisor)
}
