//! Warns when a fixed method that the model names is far off.
//!
//! The loop of such a method does nothing for this. Now and then, ever more seldom, a step is taken on
//! the side and its error measured. Those errors may well cancel or die away, so they only raise a
//! suspicion. At the end of the run, a suspect is [run again](rerun) beside error control, and so is each
//! `dt` that is [recommended](advice). A run that cannot be repeated is warned of only if single steps
//! are far off.

mod advice;
mod rerun;

use super::Run;
use super::probe::Probe;
use crate::compiler::step::Audited;
use crate::compiler::system::EntryPoint;
use crate::foundation::diagnostic::Warning;
use crate::numerics::solver::lanes::Mask;
use crate::numerics::solver::local_error::{LocalError, TakenStep};
use crate::numerics::solver::ranges::Ranges;
use crate::runtime::sim::Compiled;

/// As shares of a state's range: the sum of errors that raises a suspicion, the error that is far off,
/// and that of a single step which is.
const SUSPECT: f64 = 0.05;
const FAR_OFF: f64 = 0.1;
const STEP_FAR_OFF: f64 = 0.5;
/// The elements of a short vector may be of different kinds, so each has its own range.
const LONGEST_MIXED_VECTOR: usize = 3;
/// A range that is less than this share of the model's greatest may be all rounding.
const LEAST_RANGE: f64 = 1e-12;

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

/// A state's error, and what share of its range that is.
#[derive(Clone, Copy)]
struct Deviation {
    state: usize,
    share: f64,
    error: f64,
}

impl Deviation {
    /// That of the state whose error is the greatest share of its range.
    fn worst(model: &Compiled, seen: &Ranges, errors: &[f64]) -> Option<Self> {
        let mut ranges: Vec<_> = (0..errors.len()).map(|state| seen.width(state)).collect();
        // One agent that hardly moves must not speak for its group.
        model.blocks().share(&mut ranges, 1.0, LONGEST_MIXED_VECTOR);
        let sizes = ranges.iter().chain(&seen.highest).map(|size| size.abs());
        let least = LEAST_RANGE * sizes.fold(f64::MIN_POSITIVE, f64::max);
        let deviation = |state: usize| {
            let error = errors[state];
            Self { state, share: error / ranges[state].max(least), error }
        };
        (0..errors.len()).map(deviation).max_by(|a, b| a.share.total_cmp(&b.share))
    }
}

pub struct Audit {
    /// The row whose step is measured next.
    pub due: f64,
    /// The host has written into the run, so a second one would go another way.
    pub is_steered: bool,
    /// Whether a `dt` is tried before it is recommended.
    tries_advice: bool,
    growth: f64,
    first_row: f64,
    /// All that follows is empty until a step is measured.
    seen: Ranges,
    /// For each state, the estimated sum of its errors.
    sums: Vec<f64>,
    /// Its greatest error in a single step, and the next, which one jump cannot explain.
    greatest: Vec<f64>,
    second_greatest: Vec<f64>,
}

impl Audit {
    /// `None` unless the model names a fixed method.
    pub fn new(model: &Compiled) -> Option<Box<Self>> {
        model.rows.audited.as_ref()?;
        let Schedule { first, growth } = Schedule::of(model.program.vectors.len);
        Some(Box::new(Self {
            due: model.start_row() + first,
            is_steered: false,
            tries_advice: true,
            growth,
            first_row: model.start_row(),
            seen: Ranges::default(),
            sums: Vec::new(),
            greatest: Vec::new(),
            second_greatest: Vec::new(),
        }))
    }

    fn add(&mut self, row: f64, step: TakenStep, errors: &[f64]) {
        if self.sums.is_empty() {
            self.seen = Ranges::new(errors.len());
            self.sums = vec![0.0; errors.len()];
            self.greatest = vec![0.0; errors.len()];
            self.second_greatest = vec![0.0; errors.len()];
        }
        let rows = ((self.growth - 1.0) * (row - self.first_row)).ceil().max(1.0);
        self.due = row + rows;
        self.seen.include_all(Mask::ALL, step.first);
        self.seen.include_all(Mask::ALL, step.last);
        for (at, error) in errors.iter().map(|error| error.abs()).enumerate() {
            if error.is_finite() {
                self.sums[at] += rows * error;
                self.second_greatest[at] =
                    self.second_greatest[at].max(self.greatest[at].min(error));
                self.greatest[at] = self.greatest[at].max(error);
            }
        }
    }
}

impl Run {
    /// Has a run of a sweep check its method too. Trying shorter steps would take longer than thousands
    /// of such runs, so that is left to a lone one.
    pub fn audited(&mut self) -> &mut Self {
        self.audit = Audit::new(&self.model);
        if let Some(audit) = &mut self.audit {
            audit.tries_advice = false;
        }
        self
    }

    fn states(&self) -> &[f64] {
        let vectors = self.model.program.vectors;
        &self.machine.memory()[vectors.state..][..vectors.len]
    }

    /// One warning about the method is enough.
    fn has_warned_of_method(&self) -> bool {
        let notes = &self.model.outputs.messages.notes;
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
        let outcome = self.machine.run(audited.attempt);
        let last = self.states().to_vec();
        let rates = model.system.procedure(EntryPoint::Rates);
        let probe = &mut Probe::new(&model, &mut self.machine, rates);
        let step =
            TakenStep { start: probe.now, length: model.clock.dt, first: &first, last: &last };
        let mut local = LocalError::default();
        local.measure(probe, step, &[]);
        self.machine.memory_mut().copy_from_slice(&memory);
        match &mut self.audit {
            Some(audit) if outcome.is_ok() => audit.add(row, step, &local.errors),
            // A step that fails will do so again in the loop.
            _ => self.audit = None,
        }
    }

    /// At the end of a run, gives the warning if it is due.
    pub(super) fn conclude_audit(&mut self) {
        let Some(audit) = self.audit.take() else { return };
        let Some(audited) = &self.model.rows.audited else { return };
        if !self.has_warned_of_method()
            && let Some(complaint) = self.complaint(&audit, audited)
        {
            self.warn_once(super::notes::AUDIT_WARNING, self.row(), Warning::new(complaint));
        }
    }

    fn complaint(&self, audit: &Audit, audited: &Audited) -> Option<String> {
        let model = &self.model;
        let sum = Deviation::worst(model, &audit.seen, &audit.sums);
        let is_suspect = audited.may_act_unseen || sum.is_some_and(|sum| sum.share > SUSPECT);
        if !is_suspect || model.is_known_unstable() {
            return None;
        }
        let rows = self.row() - model.start_row();
        // A crowd's two runs would part ways over the least difference.
        let is_repeatable =
            model.outputs.is_self_contained() && !audited.asks_neighbours && !audit.is_steered;
        if is_repeatable && let Some(rerun) = self.compare_with_error_control(model, rows) {
            if rerun.worst.share > FAR_OFF {
                return Some(self.advice(rerun.worst, rows, audit.tries_advice));
            }
            if rerun.is_whole {
                return None;
            }
        }
        let step = Deviation::worst(model, &audit.seen, &audit.second_greatest)?;
        if step.share > STEP_FAR_OFF {
            Some(advice::of_single_steps(model, step, sum?, audited.steers))
        } else {
            None
        }
    }
}
