//! Fits params to measured data by least squares, and says how sure they are.
//!
//! `measured` reads the data, `sampling` turns a run into residuals, and `objective` makes the runs of
//! a Jacobian. `search` starts each `descent`. Then `accuracy` checks the best end by another route,
//! and `uncertainty` gives its standard errors.

mod accuracy;
mod descent;
mod measured;
mod objective;
mod sampling;
mod search;
mod uncertainty;

use indexmap::IndexMap;
use serde::Serialize;

use super::free::{FreeParam, Trials, require_some};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, Warning, counted};
use crate::runtime::sim::{Document, Error, Options};
use accuracy::{Accuracy, accuracy};
pub use measured::DataFile;
use measured::{FittedColumn, Measurements};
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
    /// The files that the model reads.
    #[serde(skip)]
    pub inputs: Vec<std::path::PathBuf>,
}

fn requests() -> Requests {
    Requests { held: true, ..Requests::default() }
}

/// Leaves out the columns that only repeat an input. They would pass for perfect measurements.
fn without_inputs(mut objective: Objective) -> Result<Objective, Error> {
    let start = objective.trials.starts();
    // A failure here is the model's own, and the user must see it.
    let residuals = objective.sampling.residuals(objective.trials.start(&start)?)?.values;
    let repeated = objective.data.repeated_columns(&residuals);
    if repeated.is_empty() || !residuals.norm_squared().is_finite() {
        return Ok(objective);
    }
    let differences = vec![Difference::Central(PROBING_STEP); start.len()];
    let jacobian = objective.jacobian(&start, Some(residuals), &differences)?;
    let slopes = jacobian.expect("the residuals are known").columns;
    for (column, range) in repeated.into_iter().rev() {
        if slopes.iter().all(|slopes| slopes.rows_range(range.clone()).iter().all(|&it| it == 0.0))
        {
            objective.data.columns.remove(column);
        }
    }
    Objective::new(objective.trials, objective.data)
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
    let start = objective.trials.starts();
    let options = objective.trials.models.options.clone();
    let mut search = Search::new(objective);
    let mut best = best_of(&mut search, std::slice::from_ref(&start))?;
    for refinement in 0.. {
        let (document, closer) = match accuracy(&mut search.objective, &best)? {
            Accuracy::Enough => break,
            Accuracy::Doubt(doubt) => {
                warnings.push(Warning::new(doubt));
                break;
            }
            Accuracy::Refine(..) if refinement == MOST_REFINEMENTS => {
                warnings.push(Warning::new(
                    "the fit still changes with the accuracy of the run; use a smaller `--dt`",
                ));
                break;
            }
            Accuracy::Refine(document, closer) => (*document, closer),
        };
        let mut trials = Trials::new(document, &options, requests(), free)?;
        trials.warnings.clear();
        let mut data = search.objective.data;
        data.rows_held *= closer;
        search = Search::new(Objective::new(trials, data)?);
        best = best_of(&mut search, &[best.values, start.clone()])?;
    }
    if search.leaves_pattern(&best) {
        warnings.push(Warning::new("what the fit leaves is a pattern and not noise, so its standard errors do not hold; the model may lack something, or a better fit may lie far from where it started"));
    }
    Ok((search.objective, best))
}

pub fn fit(
    mut document: Document,
    options: &Options,
    free: &[FreeParam],
    file: &DataFile,
) -> Result<Fit, Error> {
    require_some(free)?;
    let mut warnings = Vec::new();
    let data = Measurements::read(&mut document, options, file, &mut warnings)?;
    let mut trials = Trials::new(document, options, requests(), free)?;
    let of_model = std::mem::take(&mut trials.warnings);
    let objective = without_inputs(Objective::new(trials, data)?)?;
    let points = objective.data.count();
    if points < free.len() {
        let values = counted(points, "measured value");
        let message = format!("{values} cannot determine {}", counted(free.len(), "param"));
        return Err(Diagnostic::plain(message).hint("free fewer params").into());
    }
    let (objective, best) = accurate_minimum(objective, free, &mut warnings)?;
    let Objective { mut trials, mut data, controls_error, .. } = objective;

    let least = if controls_error { LEAST_UNDER_ERROR_CONTROL } else { LEAST_SINGULAR_VALUE };
    let uncertainty = Uncertainty::of(&best.slopes, least);
    let variance = best.squares() / (points - free.len()) as f64;
    let errors = (0..free.len()).map(|param| uncertainty.standard_error(param, variance));
    trials.warn_of_ends(&best.values);
    warnings.extend(uncertainty.warnings(&trials.names));
    if !best.has_converged {
        warnings.push(Warning::new(
            "the search had not converged when it stopped; start again from these values",
        ));
    }
    let rms = data.fill_in(&best.residuals);
    let run = trials.start(&best.values)?;
    data.draw_curves(run)?;
    warnings.extend(run.warnings().cloned());
    let inputs = run.model.inputs();
    Ok(Fit {
        params: trials.by_name(best.values),
        errors: trials.by_name(errors),
        rms,
        points,
        warnings: [of_model, trials.warnings, warnings].concat(),
        columns: data.columns,
        inputs,
    })
}
