//! Checks that a fit does not lean on the error of the solver, or on that of reading between rows.
//!
//! The fitted model runs again under tight error control, and once more with closer rows. Where that
//! changes the residuals, the fit is to be made again with those settings.

use std::sync::Arc;

use nalgebra::DVector;

use super::experiment::Experiment;
use super::measured::Measurements;
use super::sampling::Sampling;
use crate::foundation::diagnostic::Report;
use crate::foundation::syntax::number::exact;
use crate::runtime::sim::{Compiled, Document, Error, Options, Run};
use crate::tools::analysis::free::attempted;

const TIGHT_RTOL: f64 = 1e-9;
/// So many closer rows take the place of one.
const CLOSER: u64 = 10;
const MOST_ROWS: f64 = 1e7;
/// A change of the residuals is worth another fit if its square is above this share of one residual's
/// variance. A smaller one moves no param by a tenth of its standard error.
const SHARE_OF_NOISE: f64 = 0.01;
/// Exact data have no noise. They ask for this share of their own sum of squares.
const NEGLIGIBLE: f64 = 1e-10;
/// Where it cannot be mended, a change is told of if it is above this share of all the squares of the residuals,
/// and above the next one of those of the data.
const SHARE_OF_MISFIT: f64 = 0.25;
const NOTICEABLE: f64 = 1e-4;
/// With closer rows it is the same model if it changes by less than this share of what reading them does.
const SAME_MODEL: f64 = 0.01;
/// Half the rows make the error of a cubic 16 times as large, which is a change by 15 times that error.
const CHANGE_WITH_HALF_THE_ROWS: f64 = 15.0;

const COARSE_STEP: &str = "with these values the fixed step is too coarse, so the fit leans on its error; use a smaller `--dt`, or `--method auto`";
const SPARSE_ROWS: &str = "the model changes too much between the rows for the data that lie there, and the fit leans on that; use a smaller `--dt`, and give sampled blocks and trees a `period`";

pub enum Accuracy {
    Enough,
    /// This document is accurate enough, and has so many rows for each of the present ones.
    Refine(Box<Document>, u64),
    Doubt(&'static str),
}

/// What closer rows change, as sums of squares.
struct CloserRows {
    document: Document,
    /// Between reading all of them, and reading only those that the model had.
    of_reading: f64,
    /// In the rows that the model had. A `delay` or a tree with no period of its own makes another model.
    of_model: f64,
}

fn changed(document: &Document, options: &Options) -> Document {
    let mut document = document.clone();
    document.apply(options, &mut Report::default());
    document
}

fn compiled(
    experiment: &Experiment,
    document: &Document,
    values: &[f64],
) -> Result<Arc<Compiled>, Error> {
    let trials = &experiment.trials;
    let document = changed(document, &trials.settings(values));
    document.compile(&trials.models.options, &super::requests(), Report::default())
}

/// The cubics go through every `stride`th row.
fn residuals(
    data: &Measurements,
    model: &Arc<Compiled>,
    stride: u64,
) -> Result<DVector<f64>, Error> {
    Ok(Sampling::new(data, model, stride).residuals(&mut Run::start(model)?)?.values)
}

/// `controlled` is the model under error control, which has these `residuals`.
fn with_closer_rows(
    experiment: &Experiment,
    controlled: &Arc<Compiled>,
    document: &Document,
    values: &[f64],
    known: &DVector<f64>,
) -> Result<CloserRows, Error> {
    let dt = controlled.clock.dt / CLOSER as f64;
    // The product of a rounded step must not fall short of the last row.
    let end = controlled.clock.time(controlled.outputs.settings.last_row) + dt / 2.0;
    let document = changed(document, &Options::new().dt(format!("{dt:.14e}")).until(exact(end)));
    let model = compiled(experiment, &document, values)?;
    let data =
        Measurements { rows_held: experiment.data.rows_held * CLOSER, ..experiment.data.clone() };
    let same_rows = residuals(&data, &model, CLOSER)?;
    let all_rows = residuals(&data, &model, 1)?;
    Ok(CloserRows {
        document,
        of_reading: (all_rows - &same_rows).norm_squared(),
        of_model: (same_rows - known).norm_squared(),
    })
}

/// `found` are the residuals at the fitted `values`.
pub fn accuracy(
    experiment: &mut Experiment,
    values: &[f64],
    found: &DVector<f64>,
) -> Result<Accuracy, Error> {
    let model = experiment.trials.start(values)?.model.clone();
    let variance = found.norm_squared() / experiment.data.count() as f64;
    let variation = experiment.data.variation();
    let worth_a_fit = (SHARE_OF_NOISE * variance).max(NEGLIGIBLE * variation);
    let worth_a_word = (SHARE_OF_MISFIT * found.norm_squared()).max(NOTICEABLE * variation);

    // A fixed method that is named does just what it says, and a crowd is too slow under error control.
    let method = model.design.method;
    let has_agents = model.design.levels().count() > 1;
    let keeps_method = !experiment.controls_error && (!method.is_supervised() || has_agents);
    let tight = Options::new()
        .method(if experiment.controls_error { method.name } else { "auto" })
        .rtol(exact(TIGHT_RTOL.min(model.outputs.settings.tolerances.rtol())));
    let document = changed(&experiment.trials.models.document, &tight);
    let Some(controlled) = attempted(compiled(experiment, &document, values))? else {
        return Ok(Accuracy::Enough);
    };
    let Some(exact_steps) = attempted(residuals(&experiment.data, &controlled, 1))? else {
        return Ok(Accuracy::Enough);
    };
    let of_steps = (&exact_steps - found).norm_squared();
    if keeps_method && of_steps > worth_a_word {
        return Ok(Accuracy::Doubt(COARSE_STEP));
    }

    if experiment.data.lies_between_rows(&model) {
        let has_room = model.outputs.settings.last_row * (CLOSER as f64) <= MOST_ROWS;
        let of_reading = if has_room
            && let Some(closer) = attempted(with_closer_rows(
                experiment,
                &controlled,
                &document,
                values,
                &exact_steps,
            ))? {
            let is_same_model = closer.of_model < SAME_MODEL * closer.of_reading;
            if closer.of_reading > worth_a_fit && is_same_model && !keeps_method {
                return Ok(Accuracy::Refine(closer.document.into(), CLOSER));
            }
            closer.of_reading
        } else {
            // A saved state fixes `dt`, but fewer rows can be read.
            let sampling = Sampling::new(&experiment.data, &model, 2);
            let half = sampling.residuals(experiment.trials.start(values)?)?.values;
            ((half - found) / CHANGE_WITH_HALF_THE_ROWS).norm_squared()
        };
        if of_reading > worth_a_word {
            return Ok(Accuracy::Doubt(SPARSE_ROWS));
        }
    }
    if of_steps > worth_a_fit && !keeps_method {
        return Ok(Accuracy::Refine(document.into(), 1));
    }
    Ok(Accuracy::Enough)
}
