//! Puts a fault into words.

use indexmap::IndexSet;

use super::linear::stability_advice;
use super::{Code, Compiled, Error, ErrorKind};
use crate::foundation::diagnostic::{Diagnostic, one_of};
use crate::foundation::syntax::number::{brief, exact};
use crate::ir::{FaultId, Origin};
use crate::language::design::Design;
use crate::language::nodes::{FaultMessage, Kind, NodeId, Property};
use crate::numerics::solver::Unsolved;
use crate::numerics::solver::adaptive::{Failure, Strategy};
use crate::runtime::engine::HostError;

/// A fault as it happened in one run.
pub struct Incident {
    pub fault: FaultId,
    pub value: f64,
    pub agent: usize,
    pub culprit: Option<Origin>,
    pub row: f64,
    pub host_error: Option<HostError>,
}

impl Incident {
    pub fn code(&self, model: &Compiled) -> Code {
        match model.outputs.messages.faults[self.fault.0 as usize].message {
            _ if self.host_error.is_some() => Code::FunctionFailed,
            FaultMessage::Invalid { .. } => Code::InvalidValue,
            FaultMessage::Unsolved(_) => Code::NoSolution,
            FaultMessage::NotFinite(_) => Code::NotFinite,
        }
    }

    pub fn explain(&self, model: &Compiled, may_run_again: bool) -> Diagnostic {
        let design = &model.design;
        let fault = model.outputs.messages.fault(self.fault, self.agent);
        let agent = fault.level.map_or(String::new(), |group| {
            format!(" for agent {} of `{}`", self.agent, design.group_name(group))
        });
        let when = format!("at t = {}{agent}", exact(model.clock.time(self.row)));
        let name = |node: NodeId| design.full_name(design.node(node).unit);
        let mut node = fault.node;
        let error = match &fault.message {
            _ if let Some(cause) = self
                .host_error
                .as_ref()
                .filter(|cause| cause.is::<crate::foundation::fmi::FmuFailure>()) =>
            {
                Diagnostic::plain(format!("{when} {cause}"))
            }
            _ if let Some(cause) = &self.host_error => {
                Diagnostic::plain(format!("{when} a function failed: {cause}"))
            }
            FaultMessage::Invalid { message, hint } => {
                let inside = node.map_or(String::new(), |node| format!(", in `{}`", name(node)));
                let error = Diagnostic::plain(format!(
                    "{when}{inside}: {}",
                    message
                        .replace("{}", &brief(self.value))
                        .replace("{row}", &exact(self.row))
                        .replace("{symbol}", model.symbol(self.value))
                ))
                .hint(*hint);
                match node {
                    Some(node) if design.kind(node).is_some_and(Kind::wakes_tree) => {
                        with_other_wakers(design, node, error)
                    }
                    _ => error,
                }
            }
            FaultMessage::Unsolved(what) => {
                let (problem, hint) = match (self.value as u8, node) {
                    (_, None) => (
                        "found no solution for the next step",
                        "use `method: auto` or a smaller `dt`, and look for a rate that jumps or is not finite",
                    ),
                    (reason, _) if reason == Unsolved::Singular as u8 => (
                        "is singular: it has no solution, or many",
                        "check the gain around the loop, or break it with a `delay`",
                    ),
                    (reason, _) if reason == Unsolved::NotFinite as u8 => (
                        "gives a value that is not finite",
                        "start Newton's method elsewhere, with `guess(x, start=1)`",
                    ),
                    _ => (
                        "has no solution that Newton's method could find",
                        "check that it has one, and start near it with `guess(x, start=1)`",
                    ),
                };
                Diagnostic::plain(format!("{when} {what} {problem}")).hint(or_singular(model, hint))
            }
            FaultMessage::NotFinite(what) => {
                node = self.culprit.map(|origin| NodeId(origin.0)).or(node);
                let became = if self.value.is_nan() { "NaN" } else { "infinite" };
                let made = node.map_or(String::new(), |node| {
                    format!("; the value was made in `{}`", name(node))
                });
                let advice =
                    may_run_again.then(|| stability_advice(model, self.row, true)).flatten();
                let made_by_loop =
                    model.outputs.messages.faults.iter().find_map(|other| match &other.message {
                        FaultMessage::Unsolved(what) if other.node == node && node.is_some() => {
                            Some(format!("{what} had no solution within this step"))
                        }
                        _ => None,
                    });
                let made_by_matrix =
                    node.filter(|&node| design.has(node, Property::NeedsRegularMatrix)).map(|_| {
                        "its matrix was singular within this step, or a number in it too large"
                            .to_owned()
                    });
                let usual = "look for a division by 0, a root or logarithm of a negative number, or growth without bound; guard it with `if` or `clamp`";
                Diagnostic::plain(format!("{when} {what} became {became}{made}")).hint(
                    made_by_loop
                        .or(made_by_matrix)
                        .or(advice)
                        .unwrap_or_else(|| or_singular(model, usual)),
                )
            }
        };
        node.map_or(error.clone(), |node| {
            design.in_context(error.at(design.node(node).span), design.node(node).scope)
        })
    }
}

/// Names the reactive node around one that keeps waking an XML tree, and the others that may do so.
fn with_other_wakers(design: &Design, waker: NodeId, mut error: Diagnostic) -> Diagnostic {
    const MOST_NAMED: usize = 4;
    let later = (waker.0..design.nodes.len() as u32).map(NodeId);
    let mut reactive = later
        .filter(|&node| design.has(node, Property::ResetsSiblings) && design.holds(node, waker));
    let others = |parent: NodeId| -> Vec<NodeId> {
        let branches = design.children(parent).into_iter();
        let nodes = branches.filter(|&child| !design.holds(child, waker));
        let wakes = |&node: &NodeId| design.kind(node).is_some_and(Kind::wakes_tree);
        nodes.flat_map(|child| design.subtree(child)).filter(wakes).take(MOST_NAMED).collect()
    };
    let name = |node: NodeId| design.kind(node).map_or("node", |kind| kind.name);
    if let Some(parent) = reactive.find(|&parent| !others(parent).is_empty()) {
        let resets = format!("this {} resets its other children when one yields", name(parent));
        error = error.note(design.node(parent).span, resets);
        for other in others(parent) {
            error =
                error.note(design.node(other).span, format!("this {} can yield too", name(other)));
        }
    }
    error
}

/// A NaN cannot be followed through a solver or a query, so the hint names the matrices that may have
/// made it.
fn or_singular(model: &Compiled, hint: &str) -> String {
    let faulty = model.outputs.messages.faults.iter().filter_map(|fault| fault.node);
    let design = &model.design;
    let names: IndexSet<_> = faulty
        .filter(|&node| design.has(node, Property::NeedsRegularMatrix))
        .map(|node| design.full_name(design.node(node).unit))
        .collect();
    if names.is_empty() {
        return hint.to_owned();
    }
    let names = one_of(names.iter().take(4).map(String::as_str));
    format!("{hint}; or the matrix in {names} may be singular here")
}

/// Why a method with error control could not go on from `time`.
pub fn of_solver(model: &Compiled, failure: Failure, time: f64) -> Error {
    let (Failure::RateNotFinite { state: cell }
    | Failure::Collapsed { state: cell }
    | Failure::Stalled { state: cell, .. }) = failure;
    let design = &model.design;
    let node = design.node(model.state_at(cell).0);
    let name = model.state_name(cell);
    let is_explicit = model
        .rows
        .controlled
        .as_ref()
        .is_some_and(|controlled| controlled.strategy == Strategy::Explicit);
    let (code, problem, hint) = match failure {
        Failure::RateNotFinite { .. } => (
            Code::NotFinite,
            format!("the rate of {name} is not finite: it is infinite or NaN"),
            "look for a division by 0, a root or logarithm of a negative number, growth without bound, or a loop without a solution",
        ),
        Failure::Collapsed { .. } => (
            Code::NoSolution,
            format!(
                "the step shrank to nothing, and {name} still could not be kept within the tolerance"
            ),
            "the solution may end here: look for growth without bound, or for a rate that has no value beyond this point",
        ),
        Failure::Stalled { step, .. } => (
            Code::NoSolution,
            format!("{name} holds the step down to {}, so the run would never end", brief(step)),
            match is_explicit {
                true => "if the model is stiff, use `method: auto`",
                false => {
                    "look for a rate that jumps where no comparison shows it, as `unit(v)` does at 0; smooth it, or use a fixed step"
                }
            },
        ),
    };
    let error = Diagnostic::error(node.span, format!("at t = {} {problem}", exact(time)))
        .hint(or_singular(model, hint));
    Error::new(ErrorKind::Run, &design.in_context(error, node.scope), model.sources())
        .with_code(code)
}
