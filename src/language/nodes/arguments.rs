//! The arguments of one use of a kind, by the names of its parameters.

use super::Kind;
use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::number::brief;
use crate::ir::Group;

/// A node of the model, after `define`s are expanded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub u32);

/// What a kind may read of the model's nodes.
pub trait ReadDesign {
    fn span(&self, node: NodeId) -> Span;
    /// The nearest name around a node.
    fn name_around(&self, node: NodeId) -> String;
    fn list(&self, node: NodeId) -> &[NodeId];
    fn pairs(&self, node: NodeId) -> &[(NodeId, NodeId)];
    fn text(&self, node: NodeId) -> Option<&Text>;
    fn arguments(&self, node: NodeId) -> &[Option<NodeId>];
    /// The number of a symbol, or 0 if the model has none of this name.
    fn symbol(&self, name: &str) -> f64;
    /// The groups that a query goes over.
    fn groups(&self, query: NodeId) -> &[Group];
    /// The group that the input of a reduction goes over, if it reads one.
    fn reduced_group(&self, input: NodeId) -> Option<Group>;
    /// Whether a node draws a number and has no state, so that it can be a constant that is drawn once.
    fn only_draws(&self, node: NodeId) -> bool;
    /// Whether a node, or one that it only wraps, is of a kind with this property.
    fn is_or_wraps(&self, node: NodeId, property: super::Property) -> bool;
    /// The argument `log` of an `xml` node, and what that file says.
    fn log(&self, xml: NodeId) -> Option<(NodeId, &super::btcpp::LogScript)>;
    /// The FMU that a node runs.
    fn fmu(&self, node: NodeId) -> Option<&std::sync::Arc<crate::foundation::fmi::OpenedFmu>>;
}

#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub design: &'a dyn ReadDesign,
    pub node: NodeId,
    pub kind: &'static Kind,
    /// One for each of the kind's parameters.
    pub arguments: &'a [Option<NodeId>],
}

impl Arguments<'_> {
    pub(super) fn position(&self, name: &str) -> usize {
        self.kind.position(name).expect("a kind reads only its own parameters")
    }

    pub fn argument(&self, name: &str) -> Option<NodeId> {
        self.arguments[self.position(name)]
    }

    pub fn required(&self, name: &str) -> NodeId {
        self.argument(name).expect("the reader refuses a node without it")
    }

    pub fn has(&self, name: &str) -> bool {
        self.argument(name).is_some()
    }

    /// The place of an argument, or of the whole node if it is left out.
    pub fn span(&self, name: &str) -> Span {
        self.design.span(self.argument(name).unwrap_or(self.node))
    }

    pub fn error(&self, name: &str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.span(name), message)
    }

    pub fn list(&self, name: &str) -> Vec<NodeId> {
        match self.argument(name) {
            Some(list) => self.design.list(list).to_vec(),
            None => Vec::new(),
        }
    }

    pub fn text(&self, name: &str) -> Option<Text> {
        self.design.text(self.argument(name)?).cloned()
    }

    /// Refuses an argument whose value is not `known` before the run.
    pub(super) fn require_known(&self, name: &str, known: Option<f64>) -> Result<f64> {
        known.ok_or_else(|| {
            self.error(name, format!("`{name}` must be known before the run"))
                .hint("build it from numbers and params only")
        })
    }

    pub(super) fn require_whole(&self, name: &str, value: f64, least: usize) -> Result<usize> {
        if value.fract() != 0.0 || value < least as f64 {
            let message = format!("`{name}` must be a whole number from {least} up");
            return Err(self.error(name, format!("{message}, but is {}", brief(value))));
        }
        Ok(value as usize)
    }
}
