//! Checks that a fit does not lean on the error of the solver, or on that of reading between rows.
//!
//! The fitted model runs again under tight error control, and once more with closer rows. Where that
//! changes the residuals, the fit is to be made again with those settings.

use nalgebra::DVector;

use super::descent::{Fitting, Minimum};
use super::measured::Measurements;
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::Report;
use crate::foundation::syntax::number::exact;
use crate::runtime::sim::{Document, Error, Options, Run};
use crate::tools::analysis::free::attempted;

const TIGHT_RTOL: f64 = 1e-9;
/// So many closer rows take the place of one.
pub const CLOSER: u64 = 10;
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

pub enum FitAccuracy {
    Enough,
    /// This document is accurate enough, and has so many rows for each of the present ones.
    Refine(Box<Document>, u64),
    Doubt(&'static str),
}

fn changed(document: &Document, options: &Options) -> Document {
    let mut document = document.clone();
    document.apply(options, &mut Report::default());
    document
}

/// The residuals of a document with the fitted values, read from every `stride`th row, for each stride.
fn residuals<const N: usize>(
    fitting: &Fitting,
    data: &mut Measurements,
    (document, values): (&Document, &[f64]),
    strides: [u64; N],
) -> Result<[DVector<f64>; N], Error> {
    let params = fitting.trials.names.iter().zip(values);
    let own = params.fold(Options::new(), |own, (name, &value)| own.set(name, exact(value)));
    let requests = Requests { held: true, ..Requests::default() };
    let model = changed(document, &own).compile(
        &fitting.trials.models.options,
        &requests,
        Report::default(),
    )?;
    let mut all = strides.map(|_| DVector::zeros(0));
    for (residuals, stride) in all.iter_mut().zip(strides) {
        *residuals = data.residuals(&mut Run::start(&model)?, stride)?;
    }
    Ok(all)
}

pub fn accuracy(fitting: &mut Fitting, found: &Minimum) -> Result<FitAccuracy, Error> {
    let values = &found.values[..];
    let run = fitting.trials.start(values)?;
    let model = run.model.clone();
    let mut data = fitting.data.clone();
    let fitted = data.residuals(run, 1)?;
    let worth_a_fit =
        (SHARE_OF_NOISE * found.squares / data.count() as f64).max(NEGLIGIBLE * data.variation());
    let worth_a_word = (SHARE_OF_MISFIT * found.squares).max(NOTICEABLE * data.variation());

    let document = &fitting.trials.models.document;
    let method = model.design.method;
    let names_method = !method.is_supervised();
    // A fixed method that is named does just what it says, and a crowd is too slow under error control.
    let keeps_method = !fitting.is_rough && (names_method || model.design.levels().count() > 1);
    let tight = Options::new()
        .method(if fitting.is_rough { method.name } else { "auto" })
        .rtol(exact(TIGHT_RTOL.min(model.outputs.tolerances.rtol())));
    let controlled = changed(document, &tight);
    let Some([exact_steps]) = attempted(residuals(fitting, &mut data, (&controlled, values), [1]))?
    else {
        return Ok(FitAccuracy::Enough);
    };
    let of_steps = (&exact_steps - &fitted).norm_squared();
    if keeps_method && of_steps > worth_a_word {
        return Ok(FitAccuracy::Doubt(
            "warning: with these values the fixed step is too coarse, so the fit leans on its error; use a smaller `--dt`, or `--method auto`",
        ));
    }

    let too_far_apart = FitAccuracy::Doubt(
        "warning: the model changes too much between the rows for the data that lie there, and the fit leans on that; use a smaller `--dt`, and give sampled blocks and trees a `period`",
    );
    if data.lies_between_rows(&model) {
        let dt = model.clock.dt / CLOSER as f64;
        // The product of a rounded step must not fall short of the last row.
        let end = model.clock.time(model.outputs.last_row) + dt / 2.0;
        let closer =
            changed(&controlled, &Options::new().dt(format!("{dt:.14e}")).until(exact(end)));
        let mut finer = Measurements { rows_held: data.rows_held * CLOSER, ..data.clone() };
        let has_room = model.outputs.last_row * (CLOSER as f64) <= MOST_ROWS;
        let both = has_room.then(|| residuals(fitting, &mut finer, (&closer, values), [CLOSER, 1]));
        if let Some([same_rows, all_rows]) = both.map(attempted).transpose()?.flatten() {
            let of_reading = (&all_rows - &same_rows).norm_squared();
            // A `delay` or a tree with no period of its own makes another model of closer rows.
            let is_same_model = (&same_rows - &exact_steps).norm_squared() < 0.01 * of_reading;
            if of_reading > worth_a_fit && is_same_model && !keeps_method {
                return Ok(FitAccuracy::Refine(closer.into(), CLOSER));
            } else if of_reading > worth_a_word {
                return Ok(too_far_apart);
            }
        } else {
            // A saved state fixes `dt`. Half the rows would make the error of a cubic 16 times as large.
            let half = data.residuals(fitting.trials.start(values)?, 2)?;
            if ((half - fitted) / 15.0).norm_squared() > worth_a_word {
                return Ok(too_far_apart);
            }
        }
    }
    if of_steps > worth_a_fit && !keeps_method {
        return Ok(FitAccuracy::Refine(controlled.into(), 1));
    }
    Ok(FitAccuracy::Enough)
}
