//! The front end: from a model's sections to its checked graph.

use super::model::{Checked, Requests, Shapes};
use super::order::order;
use super::{lower, passes, shapes};
use crate::foundation::diagnostic::{Diagnostic, Report, Sources};
use crate::foundation::syntax::DEEPEST;
use crate::ir::Graph;
use crate::language::design::{Design, Lengths, UnitId};
use crate::language::read::ast::ModelFile;
use crate::language::{expand, lint};

/// A design with its types, which all agree unless an error has been reported.
struct Typed {
    design: Design,
    shapes: Shapes,
    /// Its roots, each after those that it reads.
    order: Vec<UnitId>,
}

/// Makes a model's graph as the client needs it, or adds to `report` why that cannot be done.
pub fn check(
    file: &ModelFile,
    sources: &mut Sources,
    requests: &Requests,
    report: &mut Report,
) -> Option<(Design, Checked)> {
    let Typed { mut design, shapes, order } = typed(file, sources, report)?;
    if report.has_errors() {
        return None;
    }
    passes::cut(&mut design, &shapes, requests, report)?;
    let graph = Graph::new();
    let lowered = lower::lower(&design, &shapes, &order, &graph, sources, report);
    let finished = lowered.and_then(|model| passes::run(model, requests, report));
    let Some((dynamics, outputs)) = finished else {
        lint::explain_refusal(&design, report);
        return None;
    };
    lint::lint(&design, requests.names, report);
    Some((design, Checked { graph, dynamics, outputs }))
}

/// A model's design and types, as far as its errors allow.
pub fn infer(
    file: &ModelFile,
    sources: &mut Sources,
    report: &mut Report,
) -> Option<(Design, Shapes)> {
    let Typed { design, shapes, .. } = typed(file, sources, report)?;
    Some((design, shapes))
}

/// Expands a model and infers its types.
///
/// A comprehension is expanded into a copy for each item, and only the types tell how many items there
/// are. So it starts with one copy, and each round settles one more level of nested comprehensions.
fn typed(file: &ModelFile, sources: &mut Sources, report: &mut Report) -> Option<Typed> {
    let mut lengths = Lengths::default();
    for round in 0.. {
        let design = expand(file, &lengths, report)?;
        let order = order(&design, report);
        let inferred = shapes::infer(&design, &order, sources, report.has_errors());
        let miscounted = inferred.miscounted.keys().map(|place| place.span).min();
        match miscounted {
            Some(span) if round == DEEPEST => {
                let message =
                    "the length of this comprehension depends on itself, or on too many others";
                let hint = "count with a param, as in `for i in range(n)`";
                report.add(Diagnostic::error(span, message).hint(hint));
                break;
            }
            Some(_) if !report.has_errors() => lengths.extend(inferred.miscounted),
            _ => {
                if inferred.report.has_errors() {
                    lint::explain_refusal(&design, report);
                }
                report.absorb(inferred.report);
                return Some(Typed { design, shapes: inferred.shapes, order });
            }
        }
    }
    None
}
