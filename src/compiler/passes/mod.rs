//! Adapts a lowered model to its client, and finishes it.
//!
//! Lowering makes one graph for all. Each pass here does one thing to it, and none lowers a node.
//! [`run`] lists them in their order. Only [`cut`] comes before lowering: a model whose signal is an input
//! is another model, in which that signal is no longer a constant.

mod carried;
mod conditions;
mod cut;
mod cut_paths;
mod element_checks;
mod flow;
mod fmu_loops;
mod fmu_starts;
mod host;
mod identity;
mod linear;
mod loops;
mod panels;
mod params;
mod proxies;
mod rewrite;
mod show;
mod specialise;
mod steering;
mod symbols;
mod tree_loops;
mod undefined;
mod unroll;
mod watch;

pub use cut::cut;
pub use loops::cycle_error;
pub use undefined::tested;

use super::lower::Lowered;
use super::model::{Dynamics, Outputs, Requests};
use crate::foundation::diagnostic::Report;

/// Adds to `report` what is wrong with the model as a whole.
pub fn run(
    mut model: Lowered,
    requests: &Requests,
    report: &mut Report,
) -> Option<(Dynamics, Outputs)> {
    let unrolled = adapt(&mut model, requests, report)?;
    lint(&model, report);
    loops::close(&mut model, report);
    if report.has_errors() {
        return None;
    }
    loops::refuse_cycles_of_first_values(model.design, model.g, report);
    if report.has_errors() {
        return None;
    }
    model.outputs.linear.cuts = cut_paths::find(&model, requests.analysis);
    fmu_starts::connect(model.g, &model.fmu_starts);
    name_slots(&mut model, &unrolled, requests);
    // Exported code has nobody to tell, and an analysis tries values that no run would meet.
    if requests.export.is_none() && !requests.is_analysed() {
        undefined::follow(&mut model);
    }
    element_checks::join(&mut model);
    Some((model.dynamics, model.outputs))
}

/// Makes code of the marks that the client needs, and removes the others.
fn adapt(
    model: &mut Lowered,
    requests: &Requests,
    report: &mut Report,
) -> Option<unroll::Unrolled> {
    loops::cut_feedthroughs(model);
    report.keep(specialise::run(model, requests))?;
    specialise::tell_warnings(model, requests, report);
    let unrolled = report.keep(unroll::run(model, requests.is_analysed()))?;
    proxies::replace(model);
    watch::run(model, requests);
    show::run(model, requests, report);
    host::run(model, requests.names);
    if let Some(request) = &requests.steering {
        steering::run(model, request);
    }
    report.keep(linear::run(model, requests))?;
    model.dynamics.symbols = symbols::list(model);
    if report.has_errors() { None } else { Some(unrolled) }
}

/// Warns of what is allowed, but seldom meant.
fn lint(model: &Lowered, report: &mut Report) {
    fmu_loops::warn(model.g, &model.dynamics, &model.fmu_starts, report);
    tree_loops::warn(model, report);
    conditions::warn(model, report);
}

fn name_slots(model: &mut Lowered, unrolled: &unroll::Unrolled, requests: &Requests) {
    if !requests.names && !requests.state {
        return;
    }
    let owned = identity::owned_slots(model, unrolled);
    model.outputs.state.identities = identity::keys(model, &owned);
    if requests.state {
        carried::name(model, &owned);
    }
}
