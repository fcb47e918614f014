//! Fits params to measured data by least squares, and says how sure they are.

mod accuracy;
mod descent;
mod measured;

use std::path::Path;

use indexmap::IndexMap;
use nalgebra::DMatrix;
use serde::Serialize;

use super::free::{FreeParam, Trials, require_some};
use super::listed;
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, counted};
use crate::foundation::syntax::table::Layout;
use crate::runtime::sim::{Document, Error, Options};
use accuracy::{FitAccuracy, accuracy};
use descent::{Fitting, Minimum};
use measured::{FittedColumn, Measurements};

const CLOSEST_CORRELATION: f64 = 0.999;
const MOST_REFINEMENTS: usize = 4;

#[derive(Serialize)]
pub struct Fit {
    pub params: IndexMap<String, f64>,
    /// Standard errors; `None` where the data does not give one.
    pub errors: IndexMap<String, Option<f64>>,
    pub rms: f64,
    pub points: usize,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub columns: Vec<FittedColumn>,
    /// The files that the model reads.
    #[serde(skip)]
    pub inputs: Vec<std::path::PathBuf>,
}

/// The inverse of `slopes' * slopes` where it exists, and the params that the slopes leave open.
fn covariance(mut slopes: DMatrix<f64>, least: f64) -> (DMatrix<f64>, Vec<usize>) {
    let count = slopes.ncols();
    let norms: Vec<_> = slopes
        .column_iter()
        .map(|column| column.norm())
        .map(|norm| if norm > 0.0 { norm } else { 1.0 })
        .collect();
    slopes.column_iter_mut().zip(&norms).for_each(|(mut column, &norm)| column /= norm);
    let products = (slopes.transpose() * slopes).symmetric_eigen();
    let mut inverse = DMatrix::zeros(count, count);
    let mut open = Vec::new();
    for (direction, &size) in products.eigenvectors.column_iter().zip(&products.eigenvalues) {
        match size > least * least {
            true => inverse += direction * direction.transpose() / size,
            false => open.extend((0..count).filter(|&at| direction[at].abs() > 1e-3)),
        }
    }
    open.sort_unstable();
    open.dedup();
    (DMatrix::from_fn(count, count, |a, b| inverse[(a, b)] / (norms[a] * norms[b])), open)
}

fn doubts(
    names: &[String],
    slopes: &DMatrix<f64>,
    covariance: &DMatrix<f64>,
    open: &[usize],
) -> Vec<String> {
    let (idle, tangled): (Vec<usize>, Vec<_>) =
        open.iter().partition(|&&at| slopes.column(at).amax() == 0.0);
    let [idle, tangled] = [idle, tangled].map(|some| listed(some.iter().map(|&at| &names[at])));
    let mut doubts = Vec::new();
    doubts.extend((!idle.is_empty()).then(|| {
        format!("warning: the data cannot tell {idle}, which changes none of the fitted columns")
    }));
    doubts.extend((!tangled.is_empty()).then(|| format!("warning: the data cannot tell {tangled} apart: other values fit just as well; fix one, or measure more")));
    let known = || (0..names.len()).filter(|at| !open.contains(at));
    for (a, b) in known().flat_map(|a| known().filter(move |&b| a < b).map(move |b| (a, b))) {
        let correlation = covariance[(a, b)] / (covariance[(a, a)] * covariance[(b, b)]).sqrt();
        if correlation.abs() > CLOSEST_CORRELATION {
            doubts.push(format!("warning: the data can hardly tell `{}` and `{}` apart: their correlation is {correlation:.5}", names[a], names[b]));
        }
    }
    doubts
}

/// `sigmas` are the standard deviations of some columns, which weigh them against each other.
pub fn fit(
    mut document: Document,
    options: &Options,
    free: &[FreeParam],
    (path, layout): (&Path, &Layout),
    sigmas: &[(String, f64)],
) -> Result<Fit, Error> {
    require_some(free)?;
    let mut warnings = Vec::new();
    let data = Measurements::read(&mut document, options, (path, layout), sigmas, &mut warnings)?;
    let requests = Requests { held: true, ..Requests::default() };
    let mut trials = Trials::new(document, options, requests.clone(), free)?;
    let of_model = std::mem::take(&mut trials.warnings);
    let start = trials.starts();
    let names = trials.names.clone();
    let mut fitting = Fitting::new(trials, data)?;
    // A failure here is the model's own, and the user must see it.
    fitting.data.residuals(fitting.trials.start(&start)?, 1)?;
    if let Some(slopes) = fitting.slopes(&start)? {
        fitting.data.drop_inputs(&slopes);
    }
    let points = fitting.data.count();
    if points < names.len() {
        let message = format!(
            "{} cannot determine {}",
            counted(points, "measured value"),
            counted(names.len(), "param")
        );
        return Err(Diagnostic::plain(message).hint("free fewer params").into());
    }
    let failed = || {
        Error::input(
            "the model fails, or gives values that are not finite, wherever the fit starts it",
        )
    };
    let mut best = fitting.best_of(std::slice::from_ref(&start))?.ok_or_else(failed)?;
    for refinement in 0..=MOST_REFINEMENTS {
        match accuracy(&mut fitting, &best)? {
            FitAccuracy::Refine(document, closer) if refinement < MOST_REFINEMENTS => {
                let trials = Trials::new(*document, options, requests.clone(), free)?;
                let rows_held = fitting.data.rows_held * closer;
                fitting = Fitting::new(trials, Measurements { rows_held, ..fitting.data })?;
                fitting.trials.warnings.clear();
                best = fitting.best_of(&[best.values, start.clone()])?.ok_or_else(failed)?;
                continue;
            }
            FitAccuracy::Refine(..) => warnings.push(
                "warning: the fit still changes with the accuracy of the run; use a smaller `--dt`"
                    .into(),
            ),
            FitAccuracy::Doubt(doubt) => warnings.push(doubt.into()),
            FitAccuracy::Enough => {}
        }
        break;
    }
    if fitting.leaves_pattern(&best)? {
        warnings.push("warning: what the fit leaves is a pattern and not noise, so its standard errors do not hold; the model may lack something, or a better fit may lie far from where it started".into());
    }
    let Minimum { values, squares, has_converged } = best;
    let least = if fitting.is_rough { 1e-4 } else { 3e-7 };
    fitting.choose_steps(&values)?;
    let slopes = fitting.slopes(&values)?.ok_or_else(failed)?;
    let (covariance, open) = covariance(slopes.clone(), least);
    let variance = squares / (points - names.len()) as f64;
    let error = |at: usize| {
        Some((variance * covariance[(at, at)]).sqrt())
            .filter(|error| error.is_finite() && !open.contains(&at))
    };
    let Fitting { mut trials, mut data, .. } = fitting;
    trials.warn_of_ends(&values);
    warnings.extend(doubts(&names, &slopes, &covariance, &open));
    warnings.extend((!has_converged).then(|| {
        "warning: the search had not converged when it stopped; start again from these values"
            .into()
    }));
    let run = trials.start(&values)?;
    data.residuals(run, 1)?;
    warnings.extend(run.warnings().cloned());
    let inputs = run.model.inputs();
    data.draw_curves(trials.start(&values)?)?;
    Ok(Fit {
        params: trials.by_name(values),
        errors: trials.by_name((0..names.len()).map(error)),
        rms: data.rms(),
        points,
        warnings: [of_model, trials.warnings, warnings].concat(),
        columns: data.columns,
        inputs,
    })
}
