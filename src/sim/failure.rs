//! Puts a fault into words.

use super::linear::stability_advice;
use super::{Code, Compiled};
use crate::diagnostic::Diagnostic;
use crate::engine::HostError;
use crate::ir::{FaultId, Origin};
use crate::nodes::{FaultMessage, NodeId};
use crate::solver::Unsolved;
use crate::syntax::number::{brief, exact};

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
        match model.outputs.faults[self.fault.0 as usize].message {
            _ if self.host_error.is_some() => Code::FunctionFailed,
            FaultMessage::Invalid { .. } => Code::InvalidValue,
            FaultMessage::Unsolved(_) => Code::NoSolution,
            FaultMessage::NotFinite(_) => Code::NotFinite,
        }
    }

    pub fn explain(&self, model: &Compiled, may_run_again: bool) -> Diagnostic {
        let design = &model.design;
        let fault = &model.outputs.faults[self.fault.0 as usize];
        let agent = fault.level.map_or(String::new(), |group| {
            format!(" for agent {} of `{}`", self.agent, design.group_name(group))
        });
        let when = format!("at t = {}{agent}", exact(model.clock.time(self.row)));
        let name = |node: NodeId| design.full_name(design.node(node).unit);
        let mut node = fault.node;
        let error = match &fault.message {
            _ if let Some(cause) = &self.host_error => {
                Diagnostic::plain(format!("{when} a function failed: {cause}"))
            }
            FaultMessage::Invalid { message, hint } => {
                let inside = node.map_or(String::new(), |node| format!(", in `{}`", name(node)));
                Diagnostic::plain(format!(
                    "{when}{inside}: {}",
                    message.replace("{}", &brief(self.value))
                ))
                .hint(*hint)
            }
            FaultMessage::Unsolved(what) => {
                let (problem, hint) = match (self.value as u8, node) {
                    (_, None) => (
                        "found no solution for the next step",
                        "lower `dt`, and look for a rate that jumps or is not finite",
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
                Diagnostic::plain(format!("{when} {what} {problem}")).hint(hint)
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
                    model.outputs.faults.iter().find_map(|other| match &other.message {
                        FaultMessage::Unsolved(what) if other.node == node && node.is_some() => {
                            Some(format!("{what} had no solution within this step"))
                        }
                        _ => None,
                    });
                let usual = "look for a division by 0, a root or logarithm of a negative number, or growth without bound; guard it with `if` or `clamp`";
                Diagnostic::plain(format!("{when} {what} became {became}{made}"))
                    .hint(made_by_loop.or(advice).unwrap_or(usual.to_owned()))
            }
        };
        node.map_or(error.clone(), |node| {
            design.in_context(error.at(design.node(node).span), design.node(node).scope)
        })
    }
}
