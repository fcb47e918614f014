//! Folds away the choices that lowering has left to the client.
//!
//! For a plain run, what is left is just what one would have written for it: no flag of an analysis, no wire
//! in a link, no branch for a host, and each table of params a table of numbers.

use rustc_hash::{FxHashMap, FxHashSet};

use super::params;
use super::rewrite::rewrite;
use crate::compiler::lower::Lowered;
use crate::compiler::model::{Analysis, Requests};
use crate::foundation::diagnostic::{Diagnostic, Report, Result};
use crate::ir::{Op, Substitution, Term};
use crate::language::nodes::{FaultMessage, Lag};

pub fn run(model: &mut Lowered, requests: &Requests) -> Result<()> {
    let g = model.g;
    refuse_fmus(model, requests)?;
    let method = FaultMessage::Unsolved(format!("the method `{}`", model.design.method.name));
    model.outputs.messages.faults[model.dynamics.method_fault.0 as usize].message = method;
    if requests.is_analysed() {
        drop_watching_ticks(model);
    }

    let arrays = params::bind(model, requests);
    let fixed = fixed_terms(model, requests);
    let plain_wires = unprobed_links(model, requests.analysis);
    let substitution = Substitution::apply(g, |done, term| match g.op(term) {
        Op::Wire(_) if plain_wires.contains(&term) => g.source(term).map(|source| done.of(source)),
        Op::Wire(_) | Op::Load(_) => fixed.get(&term).copied(),
        Op::LoadAt(array) => arrays.read(g, done, array, done.of(g.operand(term, 0))),
        _ => None,
    });
    rewrite(model, &substitution);
    Ok(())
}

/// Gives the warnings that hold only for some methods or clients.
pub fn tell_warnings(model: &mut Lowered, requests: &Requests, report: &mut Report) {
    let questions = &mut model.questions;
    let mut warnings = Vec::new();
    if !model.design.method.controls_error() {
        warnings.append(&mut questions.warnings_of_rows);
    }
    if requests.analysis.is_some() {
        warnings.append(&mut questions.warnings_to_analysis);
    }
    for warning in warnings {
        report.add(warning);
    }
}

fn refuse_fmus(model: &Lowered, requests: &Requests) -> Result<()> {
    let Some(start) = model.fmu_starts.first() else { return Ok(()) };
    if !requests.state && !requests.is_analysed() {
        return Ok(());
    }
    let error = Diagnostic::plain(
        "an FMU keeps its state to itself, so this model cannot be saved, trimmed or linearised",
    );
    let error =
        error.hint("`run`, `test`, `sweep` and `fit` take it, without `--save` and `--from`");
    let node =
        model.outputs.messages.faults[start.trial.fault.0 as usize].node.expect("an FMU is a node");
    Err(model.design.at_node(node, error))
}

/// An analysis takes no steps that would be worth watching.
fn drop_watching_ticks(model: &mut Lowered) {
    let dynamics = &mut model.dynamics;
    for tick in dynamics.trees.ticks.extract_if(.., |tick| tick.only_watches) {
        dynamics.trees.procedures[tick.body.0 as usize].clear();
    }
}

/// The flags that this client never raises, each with what stands in its place.
fn fixed_terms(model: &mut Lowered, requests: &Requests) -> FxHashMap<Term, Term> {
    let g = model.g;
    let hooks = &model.analysis;
    let zero = g.constant(0.0);
    let mut fixed = FxHashMap::default();
    if requests.analysis.is_some() {
        model.outputs.trim.steady = Some(hooks.steady);
    } else {
        fixed.insert(g.load(hooks.steady), zero);
    }
    if requests.analysis == Some(Analysis::Trim) {
        model.outputs.trim.standstill = Some(hooks.standstill);
        fixed.insert(g.load(hooks.holds_time), g.load(hooks.steady));
    } else {
        fixed.insert(g.load(hooks.standstill), zero);
        fixed.insert(g.load(hooks.holds_time), zero);
    }
    if !requests.names
        && let Some(evicted) = model.dynamics.trees.evicted.take()
    {
        fixed.insert(g.load(evicted), zero);
    }
    fixed
}

/// Drops the links that the client does not follow, and returns their wires.
fn unprobed_links(model: &mut Lowered, analysis: Option<Analysis>) -> FxHashSet<Term> {
    let mut wires = FxHashSet::default();
    for marked in std::mem::take(&mut model.states.links) {
        let is_mean = matches!(marked.link.lag, Lag::Mean(_));
        let is_followed = match analysis {
            None | Some(Analysis::Matrices) => false,
            Some(Analysis::Trim) => !is_mean,
            Some(Analysis::Response | Analysis::OpenLoop) => true,
        };
        if is_followed {
            model.states.links.push(marked);
            continue;
        }
        wires.insert(marked.wire);
        if is_mean && analysis == Some(Analysis::Matrices) {
            let message =
                "the matrices take this mean for its input, and so lack its lag of half the window";
            let warning = Diagnostic::warning(model.design.node(marked.node).span, message);
            let warning = model.design.at_node(marked.node, warning.hint("`bode` includes it"));
            model.questions.warnings_to_analysis.push(warning);
        }
    }
    wires
}
