//! From a document to a checked model.
//!
//! 1. `read` looks up kinds and unfolds options.
//! 2. `expand` expands `define`s and resolves names, which gives a [`Design`].
//! 3. `lower` has each kind write its IR, works out types and closes algebraic loops, which gives
//!    a [`Checked`] model.
//!
//! [`check`] takes a model through the last two.

mod between_rows;
mod checked;
mod outputs;

use super::lower;
pub use super::lower::LoopUse;
use crate::language::{Design, design, expand, lint, read};
pub use between_rows::*;
pub use checked::*;
pub use outputs::*;

use crate::foundation::diagnostic::{Diagnostic, Report, Sources};
use crate::foundation::syntax::DEEPEST;

/// Expands and lowers a model, or adds to `report` why that cannot be done.
///
/// A comprehension is expanded into copies, but only lowering can tell how many it needs. So a model
/// that has any takes another round, and one more for each level to which they nest.
pub fn check(
    file: &read::ast::ModelFile,
    sources: &mut Sources,
    requests: &Requests,
    loops: &mut LoopUse,
    report: &mut Report,
) -> Option<(Design, Checked)> {
    let mut lengths = design::Lengths::default();
    let mut miscounted = Vec::new();
    for _ in 0..=DEEPEST {
        lengths.extend(miscounted.drain(..));
        let design = expand(file, &lengths, report)?;
        let checked = lower::lower(&design, sources, requests, loops, report, &mut miscounted);
        if miscounted.is_empty() {
            if checked.is_none() {
                lint::explain_refusal(&design, report);
            }
            return Some((design, checked?));
        }
    }
    let ((_, span, _), _) = miscounted[0];
    report.add(
        Diagnostic::error(
            span,
            "the length of this comprehension depends on itself, or on too many others",
        )
        .hint("count with a param, as in `for i in range(n)`"),
    );
    None
}

/// The default picture shows this many values at most.
pub const MOST_PLOTTED: usize = 24;
