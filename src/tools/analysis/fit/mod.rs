//! Fits params to measured data by least squares, and says how sure they are.
//!
//! For each `experiment`, `measured` reads the data and `sampling` turns a run into residuals. `objective`
//! makes the runs of a Jacobian.
//! `search` starts each `descent`. Then `accuracy` checks the best end by another route,
//! and `uncertainty` gives its standard errors.

mod accuracy;
mod descent;
mod experiment;
mod measured;
mod objective;
mod sampling;
mod search;
mod uncertainty;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::free::{FreeParam, Trials, require_some};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, Warning, counted};
use crate::runtime::sim::{Document, Error, Options};
use accuracy::{Accuracy, accuracy};
pub use experiment::Data;
use experiment::{Experiment, Setup};
use measured::Measurements;
pub use measured::{DataFiles, FittedColumn};
use objective::{Difference, Objective};
use search::{Minimum, Search};
use uncertainty::Uncertainty;

const MOST_REFINEMENTS: usize = 4;
/// Below these, a singular value of the scaled Jacobian is the error of central differences, under a
/// fixed step and under error control.
const LEAST_SINGULAR_VALUE: f64 = 3e-7;
const LEAST_UNDER_ERROR_CONTROL: f64 = 1e-4;
/// A column follows no param if changing each by this share changes nothing in it.
const PROBING_STEP: f64 = 0.3;

#[derive(Serialize)]
pub struct Fit {
    pub params: IndexMap<String, f64>,
    /// Standard errors; `None` where the data does not give one.
    pub errors: IndexMap<String, Option<f64>>,
    pub rms: f64,
    pub points: usize,
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub columns: Vec<FittedColumn>,
    /// The files that the model reads, and those of the data.
    #[serde(skip)]
    pub inputs: Vec<std::path::PathBuf>,
}

fn requests() -> Requests {
    Requests { held: true, ..Requests::default() }
}

/// Leaves out the columns that only repeat an input. They would pass for perfect measurements.
fn without_inputs(mut experiment: Experiment) -> Result<Experiment, Error> {
    let start = experiment.trials.starts();
    let residuals = experiment.residuals_at(&start)?;
    let repeated = experiment.data.repeated_columns(&residuals);
    if repeated.is_empty() || !residuals.norm_squared().is_finite() {
        return Ok(experiment);
    }
    let differences = vec![Difference::Central(PROBING_STEP); start.len()];
    let mut objective = Objective::new(vec![experiment]);
    let jacobian = objective.jacobian(&start, Some(residuals), &differences)?;
    let slopes = jacobian.expect("the residuals are known").columns;
    let Experiment { trials, mut data, .. } = objective.experiments.remove(0);
    for (column, range) in repeated.into_iter().rev() {
        if slopes.iter().all(|slopes| slopes.rows_range(range.clone()).iter().all(|&it| it == 0.0))
        {
            data.columns.remove(column);
        }
    }
    Experiment::new(trials, data)
}

/// Reads the data, and compiles the model for each file of them.
fn experiments(
    mut setups: Vec<Setup>,
    options: &Options,
    free: &[FreeParam],
    files: &DataFiles,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Experiment>, Error> {
    let mut of_data = Vec::new();
    let mut measured = Vec::new();
    for setup in &mut setups {
        measured.push(Measurements::read(setup, options, files.layout, &mut of_data)?);
    }
    // Of two for one column, the first counts.
    for (name, sigma) in files.sigmas.iter().rev() {
        let mut is_fitted = false;
        for data in &mut measured {
            is_fitted |= data.weigh(name, *sigma);
        }
        if !(is_fitted && *sigma > 0.0) {
            return Err(Error::input(format!(
                "the `sigma` of `{name}` must be above 0, and for one of the fitted columns"
            )));
        }
    }
    let mut experiments = Vec::new();
    for (setup, data) in setups.into_iter().zip(measured) {
        let mut trials = Trials::new(setup.document, options, requests(), free)?;
        warnings.append(&mut trials.warnings);
        experiments.push(without_inputs(Experiment::new(trials, data)?)?);
    }
    warnings.extend(of_data);
    Ok(experiments)
}

fn best_of(search: &mut Search, starts: &[Vec<f64>]) -> Result<Minimum, Error> {
    let message =
        "the model fails, or gives values that are not finite, wherever the fit starts it";
    search.best_of(starts)?.ok_or_else(|| Error::input(message))
}

/// Fits, and does so again with more accurate runs for as long as those change the answer.
fn accurate_minimum(
    objective: Objective,
    free: &[FreeParam],
    warnings: &mut Vec<Warning>,
) -> Result<(Objective, Minimum), Error> {
    let mut search = Search::new(objective);
    let start = search.objective.trials().starts();
    let mut best = best_of(&mut search, std::slice::from_ref(&start))?;
    for refinement in 0.. {
        let parts = search.objective.split(&best.residuals);
        let mut doubts = Vec::new();
        let mut is_refined = false;
        for (experiment, residuals) in search.objective.experiments.iter_mut().zip(parts) {
            match accuracy(experiment, &best.values, &residuals)? {
                Accuracy::Enough => {}
                Accuracy::Doubt(doubt) => doubts.push(doubt),
                Accuracy::Refine(..) if refinement == MOST_REFINEMENTS => {
                    doubts.push(
                        "the fit still changes with the accuracy of the run; use a smaller `--dt`",
                    );
                }
                Accuracy::Refine(document, closer) => {
                    *experiment = experiment.refined(*document, closer, free)?;
                    is_refined = true;
                }
            }
        }
        if !is_refined {
            warnings.extend(doubts.into_iter().map(Warning::new));
            break;
        }
        search = Search::new(search.objective);
        best = best_of(&mut search, &[best.values, start.clone()])?;
    }
    if search.leaves_pattern(&best) {
        warnings.push(Warning::new("what the fit leaves is a pattern and not noise, so its standard errors do not hold; the model may lack something, or a better fit may lie far from where it started"));
    }
    Ok((search.objective, best))
}

pub fn fit(
    document: Document,
    options: &Options,
    free: &[FreeParam],
    files: &DataFiles,
) -> Result<Fit, Error> {
    require_some(free)?;
    let setups = files.data.setups(document, free)?;
    let (Data::File(given) | Data::Cases(given)) = files.data;
    let mut inputs = vec![given.to_owned()];
    inputs.extend(setups.iter().map(|setup| setup.file.clone()));
    let mut warnings = Vec::new();
    let objective = Objective::new(experiments(setups, options, free, files, &mut warnings)?);
    let points = objective.count();
    if points < free.len() {
        let values = counted(points, "measured value");
        let message = format!("{values} cannot determine {}", counted(free.len(), "param"));
        return Err(Diagnostic::plain(message).hint("free fewer params").into());
    }
    let (mut objective, best) = accurate_minimum(objective, free, &mut warnings)?;

    let least =
        if objective.controls_error() { LEAST_UNDER_ERROR_CONTROL } else { LEAST_SINGULAR_VALUE };
    let uncertainty = Uncertainty::of(&best.slopes, least);
    let variance = best.squares() / (points - free.len()) as f64;
    let errors = (0..free.len()).map(|param| uncertainty.standard_error(param, variance));
    let trials = objective.trials();
    trials.warn_of_ends(&best.values);
    warnings.append(&mut trials.warnings);
    let params = trials.by_name(best.values.clone());
    let errors = trials.by_name(errors);
    warnings.extend(uncertainty.warnings(&trials.names));
    if !best.has_converged {
        warnings.push(Warning::new(
            "the search had not converged when it stopped; start again from these values",
        ));
    }

    let mut squares = 0.0;
    let mut columns = Vec::new();
    let parts = objective.split(&best.residuals);
    for (Experiment { mut trials, mut data, .. }, residuals) in
        objective.experiments.into_iter().zip(parts)
    {
        squares += data.fill_in(&residuals);
        let run = trials.start(&best.values)?;
        data.draw_curves(run)?;
        warnings.extend(run.warnings().cloned());
        inputs.extend(run.model.inputs());
        columns.extend(data.columns);
    }
    // The experiments share their model, and so most of its warnings.
    let mut told = FxHashSet::default();
    warnings.retain(|warning| told.insert(warning.to_string()));
    Ok(Fit {
        params,
        errors,
        rms: (squares / points as f64).sqrt(),
        points,
        warnings,
        columns,
        inputs,
    })
}
