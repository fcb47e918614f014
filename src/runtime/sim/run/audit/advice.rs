//! Words the warning of a step that is too large, with a `dt` that would do.

use std::sync::Arc;

use super::Deviation;
use crate::foundation::diagnostic::Report;
use crate::foundation::syntax::number::{brief, rounded};
use crate::runtime::sim::run::Run;
use crate::runtime::sim::{Compiled, Options};

/// The share of a state's range that an error may be, for a step to do.
const WOULD_DO: f64 = 0.01;
/// A step that was chosen for that is recommended if its error is no more than this.
const DOES: f64 = 2.0 * WOULD_DO;
/// The number of shorter steps that are tried.
const MOST_TRIES: usize = 3;
/// With more states than this, none is, since each try compiles the model twice.
const MOST_TRIED_STATES: usize = 500;
/// What a step is divided by, so that the shorter one is a round number too.
const ROUND_DIVISORS: [f64; 12] = [2.0, 5.0, 1e1, 2e1, 5e1, 1e2, 2e2, 5e2, 1e3, 2e3, 5e3, 1e4];

const LEAVE_OUT: &str = "leave `method` out, to have the steps chosen";

impl Run {
    /// For a run of so many `rows` that is known to be far off. If it `tries`, shorter steps are tried until
    /// one does.
    pub(super) fn advice(&self, worst: Deviation, rows: f64, tries: bool) -> String {
        let model = &self.model;
        let fault = fault(model, worst);
        let mut tried = model.clone();
        let mut share = worst.share;
        for _ in 0..MOST_TRIES {
            let dt = shorter_step(&tried, share);
            let advise = |verb| format!("{fault}; `dt: {}` {verb} do, or {LEAVE_OUT}", brief(dt));
            let states = model.program.vectors.len;
            let finer_rows = (rows * model.clock.dt / dt).round();
            // A try that cannot come to the end would take long, and still leave the doubt.
            let is_too_long = finer_rows > self.affordable_rows(states as f64);
            if !tries || states > MOST_TRIED_STATES || is_too_long {
                return advise("may");
            }
            let Some(finer) = with_step(model, dt) else { return advise("may") };
            let Some(rerun) = self.compare_with_error_control(&finer, finer_rows) else {
                return advise("may");
            };
            if rerun.worst.share <= DOES {
                return advise(if rerun.is_whole { "would" } else { "may" });
            }
            tried = finer;
            share = rerun.worst.share;
        }
        format!("{fault}; no `dt` down to {} would do, so {LEAVE_OUT}", brief(tried.clock.dt))
    }
}

/// For a run of which only the error of a `step` and the `sum` of such errors are known. A model that
/// `steers` gets no error control.
pub(super) fn of_single_steps(
    model: &Compiled,
    step: Deviation,
    sum: Deviation,
    steers: bool,
) -> String {
    let dt = brief(shorter_step(model, sum.share));
    let advice = format!("{} in a single step; `dt: {dt}` may do", fault(model, step));
    if steers { advice } else { format!("{advice}, or {LEAVE_OUT}") }
}

fn with_step(model: &Compiled, dt: f64) -> Option<Arc<Compiled>> {
    let mut document = model.document.clone();
    let mut report = Report::default();
    document.apply(&Options::new().dt(dt), &mut report);
    document.compile(&model.options, &model.requests, report).ok()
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
    let divisor = ROUND_DIVISORS.into_iter().find(|&divisor| divisor >= needed).unwrap_or(needed);
    let [numerator, denominator] = model.clock.fraction();
    numerator / (denominator * divisor)
}
