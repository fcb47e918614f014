//! What a control engineer asks of a model: its steady state, its frequency response, and the params
//! that fit data or do best.
//!
//! Each analysis takes a [`Document`] and gives plain data, which the commands and Python only present.
//!
//! Slopes come from [`FlatEquations`](crate::ir::equations::FlatEquations), which keep the terms that
//! follow the states, and are evaluated at a row or just beside one without a run. So `sides` can compare
//! the two sides of a switch, and `slides` can give a comparison the share that holds the states.

mod fit;
mod free;
mod frequency;
mod linearize;
mod matrices;
mod sides;
mod slides;
mod trim;
mod tune;

pub use fit::{Data, DataFiles, Fit, FittedColumn, fit};
pub use free::FreeParam;
pub use frequency::{Bode, HIGHEST_FREQUENCY, LOWEST_FREQUENCY, Ports, bode, frequencies_between};
pub use linearize::{StateSpace, linearize};
pub use matrices::{Eigenvalue, Matrices};
pub use trim::{TrimGoal, Trimmed, trim};
pub use tune::tune;

use crate::foundation::diagnostic::Diagnostic;
use crate::ir::{Origin, Space};
use crate::language::nodes::NodeId;
use crate::runtime::sim::{Compiled, Document, Error, ErrorKind};

/// The most names, and the most places, that one message shows.
const MOST_NAMES: usize = 12;
const MOST_PLACES: usize = 4;

/// The model without its `stop_when`, for an analysis that steps on from an operating point.
fn without_stop(mut document: Document) -> Document {
    if let Some(solver) = document.item.get("solver")
        && solver.get("stop_when").is_some()
    {
        document.item = document.item.with("solver", Some(solver.with("stop_when", None)));
    }
    document
}

/// Refuses a model whose states are no plain vector of at most this length, or whose switches have no
/// mean. `done` is what was to be done to it.
fn check_model(model: &Compiled, most_states: usize, done: &str) -> Result<(), Error> {
    let states = model.system.symbols.all_states();
    if states.iter().any(|&(_, slot)| model.program.place(slot).space == Space::Agent) {
        let message = format!("a model whose agents have integrators cannot be {done}");
        let hint = "write one agent's signals as the model's own";
        return Err(Diagnostic::plain(message).hint(hint).into());
    }
    if model.program.states.len() > most_states {
        return Err(Error::input(format!(
            "a model with more states than the limit of {most_states} cannot be {done}"
        )));
    }
    if let Some(no_mean) = model.system.no_mean {
        let message =
            |place: &str| format!("{place} {}, so the model cannot be {done}", no_mean.why);
        let error =
            Diagnostic { is_warning: false, ..warning_at(model, &[no_mean.origin], message) };
        let hint = "an analysis reads a `pwm` as its mean: say with `steady` what stands in for this value";
        return Err(Error::new(ErrorKind::Input, &error.hint(hint), model.sources()));
    }
    Ok(())
}

/// Names in backticks, with commas between.
fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let all: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    if all.len() <= MOST_NAMES {
        return all.join(", ");
    }
    format!("{} and {} more", all[..MOST_NAMES].join(", "), all.len() - MOST_NAMES)
}

/// A warning that points at the first of some nodes, and marks the others. `message` gets that one's name.
fn warning_at(model: &Compiled, places: &[Origin], message: impl Fn(&str) -> String) -> Diagnostic {
    let design = &model.design;
    let placed = |origin: &Origin| {
        let node = design.node(NodeId(origin.0));
        let name = format!("`{}`", design.full_name(node.unit));
        design.in_context(Diagnostic::warning(node.span, message(&name)), node.scope)
    };
    let mut nodes = places.iter().filter(|&&origin| origin != Origin::NONE);
    let Some(first) = nodes.next() else {
        return Diagnostic { is_warning: true, ..Diagnostic::plain(message("the model")) };
    };
    let mut warning = placed(first);
    // The lines of a built-in block would only distract.
    warning.notes.retain(|(span, _)| span.source != 0);
    for span in nodes.filter_map(|origin| placed(origin).span) {
        let is_new = warning.span != Some(span) && warning.notes.iter().all(|note| note.0 != span);
        if is_new && warning.notes.len() + 1 < MOST_PLACES {
            warning = warning.note(span, "this switches here too");
        }
    }
    warning
}
