//! Linearises a model on one row, and says what the matrices leave out.

use crate::diagnostic::{Diagnostic, Report};
use crate::ir::Space;
use crate::model::{Analysis, Requests, SymbolRole};
use crate::sim::linear::Linear;
use crate::sim::{Compiled, Document, Error, Options, Run};
use crate::syntax::number::exact;

/// The matrices are dense, and so is the search for their eigenvalues.
const MOST_STATES: usize = 2000;

pub struct Linearization {
    pub run: Run,
    pub linear: Linear,
    pub states: Vec<String>,
    pub warnings: Vec<String>,
}

/// Refuses a model whose states are no plain vector of a fair length.
pub(super) fn check_states(model: &Compiled, done: &str) -> Result<(), Error> {
    if model.program.states.iter().any(|&(slot, _)| model.program.place(slot).space == Space::Agent)
    {
        let error =
            Diagnostic::plain(format!("a model whose agents have integrators cannot be {done}"));
        return Err(error.hint("write one agent's signals as the model's own").into());
    }
    if model.program.states.len() > MOST_STATES {
        return Err(Error::input(format!(
            "a model with more states than the limit of {MOST_STATES} cannot be {done}"
        )));
    }
    Ok(())
}

/// The model runs to the time `at` first. Without one, its first row is taken.
pub fn linearize(
    mut document: Document,
    options: &Options,
    ports: [&[String]; 2],
    at: Option<f64>,
    analysis: Option<Analysis>,
) -> Result<Linearization, Error> {
    let (mut report, first) =
        (Report::default(), document.from.as_ref().map_or(0.0, |state| state.t));
    document.apply(&Options::new().until(exact(at.unwrap_or(first))), &mut report);
    let flags = if analysis == Some(Analysis::OpenLoop) {
        ["--loop"; 2]
    } else {
        ["--inputs", "--outputs"]
    };
    let [inputs, outputs] = [0, 1]
        .map(|side| ports[side].iter().map(|name| document.flag_text(flags[side], name)).collect());
    let model = document.compile(
        options,
        &Requests { linear: Some((inputs, outputs)), analysis, ..Requests::default() },
        report,
    )?;
    if model.system.jacobian.is_none() {
        let message = "a model whose states or inputs act through agents in a query, or densely on each other, cannot be linearised";
        return Err(Diagnostic::plain(message)
            .hint("write what the agents compute as signals of the model")
            .into());
    }
    check_states(&model, "linearised")?;
    let mut run = Run::start(&model)?;
    while !run.is_finished() {
        run.advance_to(f64::INFINITY, &mut ())?;
    }
    if run.row() < model.outputs.last_row {
        let error =
            Diagnostic::plain(format!("`stop_when` ends the run at t = {}", exact(run.time())));
        return Err(error.hint("give `--at` that time or an earlier one").into());
    }
    if let Some(steady) = model.outputs.steady {
        run.write([(steady, 0, 1.0)])?;
    }
    let linear = Linear::at(&mut run)?;
    let mut warnings = model.warnings().to_vec();
    let cuts = model.outputs.linear_cuts.iter();
    warnings.extend(cuts.map(|cut| {
        format!("warning: {cut} counts as constant, so the path through it is left out")
    }));
    let (states, slots): (Vec<_>, Vec<_>) =
        model.system.symbols.elements(SymbolRole::State).into_iter().unzip();
    let is_pinned = |slot| {
        model
            .outputs
            .linear_limits
            .iter()
            .any(|limit| limit.0 == slot && run.get(limit.1, 0) != 0.0)
    };
    for (name, _) in states.iter().zip(slots).filter(|&(_, slot)| is_pinned(slot)) {
        warnings.push(format!("warning: `{name}` is pinned at its limit, which cuts the path through it; the matrices treat it as free"));
    }
    if run.is_constrained() {
        warnings.push("warning: states slide along a switch or rest on it here; the matrices treat them as free, on one side of it".into());
    }
    Ok(Linearization { run, linear, states, warnings })
}
