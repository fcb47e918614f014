//! Finds the states and params at which a model stands still.
//!
//! First come the states that act on others, with the free params, and then those that only follow.
//! The answer is checked by stepping on from it.

mod conditions;
mod least_step;
mod problem;
mod search;
mod stages;

use indexmap::IndexMap;
use serde::Serialize;

use super::free::{FreeParam, Trials, attempted};
use super::{check_model, without_stop};
use crate::compiler::model::{Analysis, Balance, Requests};
use crate::foundation::diagnostic::{Diagnostic, Report, suggest};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::number::exact;
use crate::runtime::sim::state::SavedState;
use crate::runtime::sim::{Compiled, Document, Error, Options, Run, cells_of};
use problem::{Ending, TrimProblem, TrimResidual, writes};
use rustc_hash::FxHashMap;
use search::CATCHING_ROWS;
use stages::TrimmedModel;

const MOST_STATES: usize = 10_000;

#[derive(Default)]
pub struct TrimGoal {
    pub free: Vec<FreeParam>,
    pub conditions: Vec<String>,
    /// The states whose rates need not be 0.
    pub drifting: Vec<String>,
}

#[derive(Serialize)]
pub struct Trimmed {
    pub states: IndexMap<String, f64>,
    pub params: IndexMap<String, f64>,
    /// The rate of each state that is left to drift.
    pub drifting: IndexMap<String, f64>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub state: SavedState,
    /// The files that the model reads.
    #[serde(skip)]
    pub inputs: Vec<std::path::PathBuf>,
}

fn balance_names(model: &Compiled) -> Vec<String> {
    let states: rustc_hash::FxHashMap<_, _> =
        model.system.symbols.all_states().into_iter().map(|(name, slot)| (slot, name)).collect();
    let of_delay = |balance: &Balance| model.design.full_name(model.design.node(balance.node).unit);
    model
        .outputs
        .balances
        .iter()
        .map(|balance| states.get(&balance.slot).cloned().unwrap_or_else(|| of_delay(balance)))
        .collect()
}

fn drifting_balances(names: &[String], wanted: &[String]) -> Result<Vec<usize>, Error> {
    let is_part = |name: &str, whole: &str| {
        name.strip_prefix(whole)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[', '#']))
    };
    if let Some(unknown) =
        wanted.iter().find(|whole| !names.iter().any(|name| is_part(name, whole)))
    {
        let error =
            Diagnostic::plain(format!("the model has no state `{unknown}` that could drift"));
        return Err(error.hint(suggest(unknown, names.iter().map(String::as_str))).into());
    }
    Ok((0..names.len())
        .filter(|&at| wanted.iter().any(|whole| is_part(&names[at], whole)))
        .collect())
}

/// The same search under error control, for states that a switch holds.
fn stepping_problem(
    trials: &Trials,
    dt: f64,
    requests: &Requests,
    free: &[FreeParam],
) -> Result<TrimProblem, Error> {
    let mut document = trials.models.document.clone();
    let end = exact(dt * CATCHING_ROWS[CATCHING_ROWS.len() - 1]);
    document.apply(&Options::new().method("auto").rtol("1e-9").until(end), &mut Report::default());
    let trials = Trials::new(document, &trials.models.options, requests.clone(), free)?;
    TrimProblem::new(trials, TrimResidual::Step)
}

/// The state of the model as it is written, with these values.
fn saved(
    mut document: Document,
    options: &Options,
    trials: &Trials,
    values: &[f64],
    looked_at: &Compiled,
) -> Result<SavedState, Error> {
    let params = trials.names.iter().zip(&values[looked_at.outputs.balances.len()..]);
    let own = params.fold(Options::new(), |own, (name, &value)| own.set(name, exact(value)));
    document.apply(&own, &mut Report::default());
    let options =
        Options { params: [&options.params[..], &own.params].concat(), ..options.clone() };
    let model = document.compile(
        &options,
        &Requests { state: true, ..Requests::default() },
        Report::default(),
    )?;
    // The two have other slots, but give them the same names.
    let parts = model.outputs.carried.iter().map(|part| ((part.section as u8, &part.name), part));
    let parts: FxHashMap<_, _> = parts.collect();
    let mut same_cells = FxHashMap::default();
    for part in &looked_at.outputs.carried {
        if let Some(own) = parts.get(&(part.section as u8, &part.name)) {
            same_cells.extend(cells_of(looked_at, part).into_iter().zip(cells_of(&model, own)));
        }
    }
    let in_model =
        |(slot, value)| Some((*same_cells.get(&looked_at.program.cells(&[slot]).next()?)?, value));
    let mut run = Run::start(&model)?;
    run.start_over_in_cells(writes(looked_at, values).into_iter().filter_map(in_model).collect())?;
    run.find_slides();
    run.state()
}

pub fn trim(written: Document, options: &Options, goal: &TrimGoal) -> Result<Trimmed, Error> {
    if written.from.is_some() {
        return Err(Diagnostic::plain(
            "`trim` looks at a model's first row, so it takes no saved state",
        )
        .hint("leave out `--from`")
        .into());
    }
    let mut document = without_stop(written.clone());
    conditions::set_conditions(&mut document, &goal.conditions)?;
    document.item = document
        .item
        .with("expect", None)
        .with("record", Some(Item::List(document.item.span(), [].into())));
    let requests = Requests { analysis: Some(Analysis::Trim), state: true, ..Requests::default() };
    let mut trials = Trials::new(document, options, requests.clone(), &goal.free)?;
    let mut warnings = std::mem::take(&mut trials.warnings);
    let model = trials.start(&trials.starts())?.model.clone();
    check_model(&model, MOST_STATES, "trimmed")?;
    let subject =
        TrimmedModel { names: [balance_names(&model), trials.names.clone()].concat(), model };
    let balances = subject.balances();
    let mut is_drifting = vec![false; subject.names.len()];
    for at in drifting_balances(&subject.names[..balances.len()], &goal.drifting)? {
        is_drifting[at] = true;
    }

    let mut problem = TrimProblem::new(trials, TrimResidual::Rates)?;
    let mut sought = subject.solve_leaders(&mut problem, &is_drifting)?;
    if sought.is_err()
        && let Some(found) = subject.solve_unrounded(&mut problem, &is_drifting)?
    {
        sought = Ok(found);
    }
    let mut without_slides = None;
    if sought.is_err()
        && let Some(mut stepping) = attempted(stepping_problem(
            &problem.trials,
            subject.model.clock.dt,
            &requests,
            &goal.free,
        ))?
        && stepping.balances == balances.len()
        && let Some(Ok(found)) = attempted(subject.solve_leaders(&mut stepping, &is_drifting))?
    {
        sought = Ok(found);
        without_slides = Some(std::mem::replace(&mut problem, stepping));
    }
    let mut found = sought.map_err(|ending| subject.no_solution(ending))?;
    let mut open = found.ending.undetermined.clone();
    open.retain(|&at| balances.get(at).is_none_or(|balance| !balance.is_inner && !balance.is_past));
    if open.iter().any(|&at| at >= balances.len()) {
        let message = format!(
            "there are too many unknowns: the equations leave {} open",
            subject.listed(&open)
        );
        return Err(Diagnostic::plain(message)
            .hint("free fewer params, or add a `--where`")
            .into());
    }
    subject.solve_followers(&mut problem, &mut found)?;
    if let Some(plain) = &mut without_slides {
        subject.refuse_chatter(plain, &found.ending)?;
    }
    subject.check(&mut problem, &mut found)?;

    if !found.restless.is_empty() {
        let names = subject.listed(&found.restless);
        warnings.push(format!(
            "warning: {names} cannot stand still, and nothing reads it, so it is left to drift"
        ));
    }
    if !open.is_empty() {
        let names = subject.listed(&open);
        warnings.push(format!(
            "warning: many steady states exist, which differ in {names}; `--where` picks one"
        ));
    }
    if problem.residual == TrimResidual::Unrounded {
        warnings.push("warning: a rounding leaves no exact steady state, so it is taken to pass its input on; a run will hunt around this state".into());
    }
    let Ending { values, residuals, .. } = found.ending;
    let run = problem.row(&values, false)?;
    let model = run.model.clone();
    let states = model.system.symbols.all_states().into_iter();
    let states = states.map(|(name, slot)| (name, run.slot(slot) + 0.0)).collect();
    let is_told =
        |&at: &usize| found.is_drifting[at] && !(balances[at].is_follower && balances[at].is_read);
    let drifting = (0..balances.len()).filter(is_told);
    Ok(Trimmed {
        states,
        params: problem.trials.by_name(values[balances.len()..].iter().copied()),
        drifting: drifting.map(|at| (subject.names[at].clone(), residuals[at])).collect(),
        warnings,
        state: saved(written, options, &problem.trials, &values, &model)?,
        inputs: model.inputs(),
    })
}
