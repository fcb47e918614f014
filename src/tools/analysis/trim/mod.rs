//! Finds the states and params at which a model stands still.
//!
//! First come the states that act on others, with the free params, and then those that only follow
//! (`stages`). Each stage is a `search` that starts `newton` on the `problem` from several guesses. The
//! answer then goes through `checks`.

mod checks;
mod conditions;
mod least_step;
mod newton;
mod problem;
mod search;
mod slopes;
mod stages;
mod transversal;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::free::{FreeParam, Trials, attempted};
use super::{check_model, without_stop};
use crate::compiler::model::{Analysis, Requests};
use crate::foundation::diagnostic::{Diagnostic, Report, Warning, suggest};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::number::exact;
use crate::runtime::sim::state::SavedState;
use crate::runtime::sim::{Compiled, Document, Engine, Error, Options, Run, cells_of};
use problem::{Problem, Reading, Residual, writes};
use search::CATCHING_ROWS;
use stages::{Equilibrium, Sought, Subject};

const MOST_STATES: usize = 10_000;
/// The tolerance of the steps that show whether a switch holds the states.
const SLIDING_RTOL: f64 = 1e-9;

#[derive(Default)]
pub struct TrimGoal {
    pub free: Vec<FreeParam>,
    pub conditions: Vec<String>,
    /// The states whose rates need not be 0.
    pub drifting: Vec<String>,
    /// Whether the answer is wanted as a saved state too.
    pub saves: bool,
}

#[derive(Serialize)]
pub struct Trimmed {
    pub states: IndexMap<String, f64>,
    pub params: IndexMap<String, f64>,
    /// The rate of each state that is left to drift.
    pub drifting: IndexMap<String, f64>,
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub state: Option<SavedState>,
    /// The files that the model reads.
    #[serde(skip)]
    pub inputs: Vec<std::path::PathBuf>,
}

fn requests() -> Requests {
    Requests { analysis: Some(Analysis::Trim), state: true, ..Requests::default() }
}

/// A state has its own name, and a delay that of its signal.
fn balance_names(model: &Compiled) -> Vec<String> {
    let states = model.system.symbols.all_states().into_iter();
    let mut states: FxHashMap<_, _> = states.map(|(name, slot)| (slot, name)).collect();
    let design = &model.design;
    let mut names = Vec::new();
    for balance in &model.outputs.trim.balances {
        let of_delay = || design.full_name(design.node(balance.node).unit);
        names.push(states.remove(&balance.slot).unwrap_or_else(of_delay));
    }
    names
}

/// For each unknown, whether the user lets it drift.
fn drifting(subject: &Subject, wanted: &[String]) -> Result<Vec<bool>, Error> {
    let names = &subject.names[..subject.balances().len()];
    let mut is_drifting = vec![false; subject.names.len()];
    for whole in wanted {
        let is_part = |&at: &usize| {
            let rest = names[at].strip_prefix(whole);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[', '#']))
        };
        let parts: Vec<_> = (0..names.len()).filter(is_part).collect();
        if parts.is_empty() {
            let error =
                Diagnostic::plain(format!("the model has no state `{whole}` that could drift"));
            return Err(error.hint(suggest(whole, names.iter().map(String::as_str))).into());
        }
        for at in parts {
            is_drifting[at] = true;
        }
    }
    Ok(is_drifting)
}

/// The same search under error control, for states that a switch holds.
fn stepping_problem(
    plain: &Problem,
    dt: f64,
    options: &Options,
    goal: &TrimGoal,
) -> Result<Problem, Error> {
    let mut document = plain.trials.models.document.clone();
    let end = exact(dt * CATCHING_ROWS[CATCHING_ROWS.len() - 1]);
    let controlled = Options::new().method("auto").rtol(exact(SLIDING_RTOL)).until(end);
    document.apply(&controlled, &mut Report::default());
    let trials = Trials::new(document, options, requests(), &goal.free)?;
    Problem::new(trials, Residual::Step, options.engine)
}

/// The state of the model as it is written, with these values.
fn saved(
    mut document: Document,
    options: &Options,
    trials: &Trials,
    values: &[f64],
    looked_at: &Compiled,
) -> Result<SavedState, Error> {
    let own = trials.settings(&values[looked_at.outputs.trim.balances.len()..]);
    document.apply(&own, &mut Report::default());
    let params = [&options.params[..], &own.params].concat();
    let options = Options { params, engine: Engine::Interpreter, ..options.clone() };
    let model = document.compile(
        &options,
        &Requests { state: true, ..Requests::default() },
        Report::default(),
    )?;
    // The two have other slots, but give them the same names.
    let parts =
        model.outputs.state.carried.iter().map(|part| ((part.section as u8, &part.name), part));
    let parts: FxHashMap<_, _> = parts.collect();
    let mut same_cells = FxHashMap::default();
    for part in &looked_at.outputs.state.carried {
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

/// Finds all balances and free params. It may leave `problem` with another residual, in which they were found.
fn solve(
    subject: &Subject,
    problem: &mut Problem,
    options: &Options,
    goal: &TrimGoal,
) -> Result<Equilibrium, Error> {
    let is_drifting = drifting(subject, &goal.drifting)?;
    let mut without_slides = None;
    let mut found = match subject.solve_leaders(problem, &is_drifting)? {
        Sought::Found(found) => found,
        Sought::Missed(ending) => {
            let dt = subject.model.clock.dt;
            if let Some(found) = subject.solve_unrounded(problem, &is_drifting)? {
                found
            } else {
                let stepping = attempted(stepping_problem(problem, dt, options, goal))?;
                let Some(mut stepping) = stepping.filter(|it| it.balances == problem.balances)
                else {
                    return Err(subject.no_solution(ending));
                };
                match attempted(subject.solve_leaders(&mut stepping, &is_drifting))? {
                    Some(Sought::Found(found)) => {
                        without_slides = Some(std::mem::replace(problem, stepping));
                        found
                    }
                    // A state that a switch holds is not what stands in the way.
                    Some(Sought::Missed(Some(held))) => {
                        let nearest = [ending, Some(held)].into_iter().flatten();
                        return Err(
                            subject.no_solution(nearest.min_by_key(|it| it.left_over.len()))
                        );
                    }
                    _ => return Err(subject.no_solution(ending)),
                }
            }
        }
    };
    let balances = subject.balances();
    let open = &mut found.ending.undetermined;
    open.retain(|&at| balances.get(at).is_none_or(|balance| !balance.is_inner && !balance.is_past));
    if open.iter().any(|&at| at >= balances.len()) {
        let open = subject.listed(open);
        let message = format!("there are too many unknowns: the equations leave {open} open");
        return Err(Diagnostic::plain(message)
            .hint("free fewer params, or add a `--where`")
            .into());
    }
    subject.solve_followers(problem, &mut found)?;
    if let Some(plain) = &mut without_slides {
        subject.refuse_chatter(plain, &found.ending)?;
    }
    subject.refuse_unrest(problem, &mut found)?;
    Ok(found)
}

fn doubts(
    subject: &Subject,
    problem: &mut Problem,
    found: &Equilibrium,
) -> Result<Vec<Warning>, Error> {
    let mut warnings = Vec::new();
    if !found.restless.is_empty() {
        let names = subject.listed(&found.restless);
        warnings.push(Warning::new(format!(
            "{names} cannot stand still, and nothing reads it, so it is left to drift"
        )));
    }
    if let Some(warning) = subject.stiction_warning(problem, found)? {
        warnings.push(warning);
    } else if !found.ending.undetermined.is_empty() {
        let names = subject.listed(&found.ending.undetermined);
        warnings.push(Warning::new(format!(
            "many steady states exist, which differ in {names}; `--where` picks one"
        )));
    }
    if problem.residual == Residual::Unrounded {
        warnings.push(Warning::new("a rounding leaves no exact steady state, so it is taken to pass its input on; a run will hunt around this state"));
    }
    warnings.extend(subject.timer_warning(problem, found)?);
    Ok(warnings)
}

pub fn trim(written: Document, options: &Options, goal: &TrimGoal) -> Result<Trimmed, Error> {
    if written.from.is_some() {
        let message = "`trim` looks at a model's first row, so it takes no saved state";
        return Err(Diagnostic::plain(message).hint("leave out `--from`").into());
    }
    let mut document = without_stop(written.clone());
    conditions::set_conditions(&mut document, &goal.conditions)?;
    let nothing = Item::List(document.item.span(), [].into());
    document.item = document.item.with("expect", None).with("record", Some(nothing));
    // Newton's method takes few rows, which do not repay compiling them.
    let interpreted = options.clone().engine(Engine::Interpreter);
    let mut trials = Trials::new(document, &interpreted, requests(), &goal.free)?;
    let mut warnings = std::mem::take(&mut trials.warnings);
    let model = trials.start(&trials.starts())?.model.clone();
    check_model(&model, MOST_STATES, "trimmed")?;
    let subject = Subject { names: [balance_names(&model), trials.names.clone()].concat(), model };

    let mut problem = Problem::new(trials, Residual::Rates, options.engine)?;
    let found = solve(&subject, &mut problem, options, goal)?;
    warnings.extend(doubts(&subject, &mut problem, &found)?);

    let values = &found.ending.values;
    let run = problem.row(values, Reading::Steady)?;
    let model = run.model.clone();
    let mut states = IndexMap::new();
    for (name, slot) in model.system.symbols.all_states() {
        // Adding 0 turns -0 into 0.
        states.insert(name, run.slot(slot) + 0.0);
    }
    let mut drifting = IndexMap::new();
    for (at, balance) in subject.balances().iter().enumerate() {
        // What `steady` passes by was never meant to stand still.
        let is_passed_by = balance.is_follower && balance.is_read;
        if found.is_drifting[at] && !is_passed_by {
            drifting.insert(subject.names[at].clone(), found.ending.residuals[at]);
        }
    }
    let mut state = None;
    if goal.saves {
        state = Some(saved(written, options, &problem.trials, values, &model)?);
    }
    let params = problem.trials.by_name(values[problem.balances..].iter().copied());
    Ok(Trimmed { states, params, drifting, warnings, state, inputs: model.inputs() })
}
