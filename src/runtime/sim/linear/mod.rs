//! Linearisation, and what its eigenvalues say of the step.

mod eigenvalues;
mod point;

use nalgebra::Complex;

use super::{Compiled, Document, Engine, Error, Run};
use crate::compiler::model::Requests;
use crate::compiler::system::EntryPoint;
use crate::foundation::diagnostic::{Diagnostic, Report};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::number::brief;
use crate::ir::{FaultId, Slot};
use crate::language::read::files::with_value;
use crate::numerics::solver::Scheme;
pub use eigenvalues::eigenvalues;
pub use point::{OperatingPoint, generic_weight};

/// Eigenvalues of a larger model would keep the user waiting for the error.
const MOST_STATES_FOR_ADVICE: usize = 400;
const MOST_STATES_FOR_WARNING: usize = 64;
const MOST_IMPLICIT_ROWS: f64 = 50.0;

/// The equations of an analysis on the row that a run stands on. `model` is that run's.
pub fn operating_point<'a>(
    model: &'a Compiled,
    run: &mut Run,
) -> Result<OperatingPoint<'a>, Error> {
    let Some(equations) = &model.system.equations else {
        let message = "a model whose states or inputs act through agents, in a query, a sum or a loop, cannot be linearised";
        let error = Diagnostic::plain(message);
        return Err(error.hint("write what the agents compute as signals of the model").into());
    };
    run.inspect()?;
    run.call(EntryPoint::Jacobian)?;
    Ok(OperatingPoint::new(equations, |slot| run.slot(slot)))
}

/// The eigenvalues on a run's row. Its model is linearised with no inputs and no outputs.
fn modes_at(run: &mut Run) -> Result<Vec<Complex<f64>>, Error> {
    let model = run.model.clone();
    let point = operating_point(&model, run)?;
    eigenvalues(&point.jacobian(&point.values), &model.options)
}

pub fn complex_text(value: Complex<f64>) -> String {
    // What is left of rounding would only mislead.
    let part = |part: f64| if part.abs() < 1e-12 * value.l1_norm() { 0.0 } else { part };
    match part(value.im) {
        0.0 => brief(value.re),
        im => format!(
            "{} {} {}i",
            brief(part(value.re)),
            if im < 0.0 { '-' } else { '+' },
            brief(im.abs())
        ),
    }
}

fn is_in_group(model: &Compiled, state: &(Slot, FaultId)) -> bool {
    model.outputs.faults[state.1.0 as usize].level.is_some()
}

/// Each element of a vector counts, and a state of a group counts once.
fn count_states(model: &Compiled) -> usize {
    let count =
        |state| if is_in_group(model, state) { 1 } else { model.program.place(state.0).agents };
    model.program.states.iter().map(count).sum()
}

/// A warning, if the method is unstable for a small model at its start. Limits can hide that.
pub fn stability_warning(model: &Compiled) -> Option<String> {
    let is_small = count_states(model) <= MOST_STATES_FOR_WARNING
        && model.design.nodes.len() < 100 * MOST_STATES_FOR_WARNING;
    let is_plain = model.design.levels().count() == 1
        && model.outputs.open.is_empty()
        && model.outputs.is_self_contained();
    Some(format!(
        "warning: {}",
        (is_small && is_plain).then(|| stability_advice(
            model,
            model.outputs.last_row,
            false
        ))??
    ))
}

/// If the method makes a mode grow that the model does not, says what step would do.
/// Unless the run `has_failed`, it looks at the first row only, and at modes that really decay.
pub(super) fn stability_advice(
    model: &Compiled,
    failed_row: f64,
    has_failed: bool,
) -> Option<String> {
    let Scheme::Explicit(tableau) = &model.design.method.scheme else { return None };
    let polynomial = tableau.stability_polynomial();
    let dt = model.clock.dt;
    if !(1..=MOST_STATES_FOR_ADVICE).contains(&count_states(model)) {
        return None;
    }
    let growth = |mode: Complex<f64>, dt: f64| {
        polynomial
            .iter()
            .rev()
            .fold(Complex::default(), |sum: Complex<f64>, term| sum * mode * dt + term)
            .norm_sqr()
            .sqrt()
    };
    let requests = Requests { linear: Some(Default::default()), ..Requests::default() };
    let options = if has_failed {
        model.options.clone()
    } else {
        model.options.clone().engine(Engine::Interpreter)
    };
    let search = |document: Document, last_row: f64| {
        let mut run =
            Run::start_with(&document.compile(&options, &requests, Report::default()).ok()?, false)
                .ok()?;
        loop {
            let mut modes = modes_at(&mut run).ok()?;
            modes.retain(|mode| mode.re <= if has_failed { 1e-9 } else { -1e-6 } * mode.l1_norm());
            if modes.iter().any(|&mode| growth(mode, dt).ln() * (failed_row - run.row()) > 2.0) {
                return Some(modes);
            }
            has_failed.then_some(())?;
            // Rows grow apart, and then close in on the failure.
            let next =
                (2.0 * run.row()).min((run.row() + last_row) / 2.0).floor().max(run.row() + 1.0);
            run.advance_to(next, &mut ()).ok().filter(|()| run.row() == next && next < last_row)?;
        }
    };
    // A run that blows up at once says nothing of the true solution, which an implicit one follows.
    let modes = search(model.document.clone(), failed_row).or_else(|| {
        // Implicit steps of a crowd could hold the error back for minutes.
        let has_crowd = model.program.states.iter().any(|state| is_in_group(model, state));
        (has_failed && !has_crowd).then_some(())?;
        let mut implicit = model.document.clone();
        let method = Item::Scalar(implicit.flag_text("--method", "backward_euler"));
        implicit.item = with_value(&implicit.item, &["solver", "method"], method);
        search(implicit, failed_row.min(MOST_IMPLICIT_ROWS))
    })?;
    let worst = modes.iter().copied().max_by(|&a, &b| growth(a, dt).total_cmp(&growth(b, dt)))?;
    let round_steps = (-12..=dt.log10().ceil() as i32)
        .rev()
        .flat_map(|power| [5, 2, 1].map(|digit| format!("{digit}e{power}")));
    let is_stable = |step: &f64| {
        *step < dt
            && modes
                .iter()
                .all(|&mode| growth(mode, 1.1 * step) <= 1.0 + 1e-6 * step * mode.l1_norm())
    };
    let safe = round_steps.filter_map(|text| text.parse().ok()).find(is_stable);
    let (method, stiff) = (model.design.method.name, "`method: auto`, which chooses its own steps");
    let remedy = match safe.filter(|safe| safe * worst.l1_norm() > 1e-3) {
        Some(safe) => format!("`dt: {}` or less would do, and so would {stiff}", brief(safe)),
        None => "no step keeps it bounded: use `method: auto`, `rk4` or `trapezoid`".to_owned(),
    };
    Some(format!(
        "dt = {} is too large for {method}, which makes the mode with eigenvalue {} grow; {remedy}",
        brief(dt),
        complex_text(worst)
    ))
}
