//! Linearisation: the slopes of a model's equations on a row, their eigenvalues, and what those say of the step.

mod advice;
mod eigenvalues;
mod hessenberg;
mod point;
mod roundings;
mod sparse;

use nalgebra::Complex;

use super::{Compiled, Error, Run};
use crate::compiler::system::EntryPoint;
use crate::foundation::diagnostic::Diagnostic;
use crate::foundation::syntax::number::brief;
pub(super) use advice::{stability_advice, stability_warning};
pub use eigenvalues::{coupled_parts, eigenvalues};
pub use hessenberg::reduce_to_hessenberg;
pub use point::{OperatingPoint, generic_weight};
pub use sparse::{Entry, SparseMatrix};

/// A part of a complex number that is below this share of it is left of rounding, and would only mislead.
const NEGLIGIBLE_PART: f64 = 1e-12;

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

pub fn complex_text(value: Complex<f64>) -> String {
    let shown = |part: f64| if part.abs() < NEGLIGIBLE_PART * value.l1_norm() { 0.0 } else { part };
    if shown(value.im) == 0.0 {
        return brief(value.re);
    }
    let sign = if value.im < 0.0 { '-' } else { '+' };
    format!("{} {sign} {}i", brief(shown(value.re)), brief(value.im.abs()))
}
