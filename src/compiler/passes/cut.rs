//! Opens a model at the names that a client gives: the inputs of a host, or those of a linearisation.

use crate::compiler::model::{Analysis, Requests, Shapes};
use crate::foundation::diagnostic::{Diagnostic, Report, suggest};
use crate::language::design::{Design, Opening, Purpose};

/// A linearisation tells by itself of the names that the model lacks.
pub fn cut(
    design: &mut Design,
    shapes: &Shapes,
    requests: &Requests,
    report: &mut Report,
) -> Option<()> {
    let scope = design.owner(None).scope;
    design.is_single_precision =
        requests.export.as_ref().is_some_and(|export| export.is_single_precision);
    design.branches_on_conditions = requests.search.is_some();
    let of_export = requests.export.iter().flat_map(|export| &export.inputs);
    let of_host = requests.steering.iter().flat_map(|host| &host.inputs);
    for name in of_export.chain(of_host).chain(requests.search.iter().flatten()) {
        let Some(unit) = design.find(scope, name.as_str()) else {
            let known = design.scope(scope).names.keys().map(|name| &**name);
            let message = format!("the model has no signal or variable `{}`", name.text);
            report.add(Diagnostic::error(name.span, message).hint(suggest(name.as_str(), known)));
            continue;
        };
        let purpose = design.unit(unit).purpose;
        let may_be_cut = matches!(purpose, Purpose::Signal | Purpose::Variable | Purpose::Command);
        if !may_be_cut || shapes.of_unit(unit).is_queue() {
            let error = Diagnostic::error(name.span, format!("`{}` cannot be an input", name.text));
            report.add(error.hint("name signals, variables or commands that are no queues; the host can change params anyway"));
        }
        let opening = if requests.search.is_some() { Opening::Searched } else { Opening::Input };
        design.openings.insert(unit, opening);
    }
    for name in requests.linear.iter().flat_map(|(inputs, _)| inputs) {
        let Some(unit) = design.find(scope, name.as_str()) else { continue };
        let breaks_loop = requests.analysis == Some(Analysis::OpenLoop)
            && design.unit(unit).purpose == Purpose::Signal;
        design.openings.insert(unit, if breaks_loop { Opening::LoopBreak } else { Opening::Probe });
    }
    if report.has_errors() { None } else { Some(()) }
}
