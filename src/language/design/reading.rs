//! What a kind may read of a design.

use std::sync::Arc;

use super::Design;
use crate::foundation::diagnostic::Span;
use crate::foundation::fmi::OpenedFmu;
use crate::foundation::syntax::document::Text;
use crate::ir::Group;
use crate::language::nodes::{NodeId, ReadDesign};

impl ReadDesign for Design {
    fn span(&self, node: NodeId) -> Span {
        self.node(node).span
    }

    fn name_around(&self, node: NodeId) -> String {
        self.full_name(self.node(node).unit)
    }

    fn list(&self, node: NodeId) -> &[NodeId] {
        Design::list(self, node)
    }

    fn pairs(&self, node: NodeId) -> &[(NodeId, NodeId)] {
        Design::pairs(self, node)
    }

    fn text(&self, node: NodeId) -> Option<&Text> {
        Design::text(self, node)
    }

    fn arguments(&self, node: NodeId) -> &[Option<NodeId>] {
        Design::arguments(self, node)
    }

    fn symbol(&self, name: &str) -> f64 {
        self.symbols.get_index_of(name).unwrap_or(0) as f64
    }

    fn groups(&self, query: NodeId) -> &[Group] {
        self.groups_of.get(&query).map_or(&[], |groups| groups)
    }

    fn reduced_group(&self, input: NodeId) -> Option<Group> {
        self.reduced.get(&input).copied()
    }

    fn only_draws(&self, node: NodeId) -> bool {
        let kinds = || self.subtree(node).filter_map(|node| self.kind(node));
        kinds().any(|kind| kind.draws) && !kinds().any(|kind| kind.has_state)
    }

    fn is_or_wraps(&self, node: NodeId, property: crate::language::nodes::Property) -> bool {
        let mut layers = std::iter::successors(Some(node), |&node| self.wrapped(node));
        layers.any(|node| self.has(node, property))
    }

    fn log(&self, xml: NodeId) -> Option<(NodeId, &crate::language::nodes::btcpp::LogScript)> {
        let file = self.argument(xml, "log")?;
        Some((file, self.logs.get(&self.text(file)?.span)?))
    }

    fn fmu(&self, node: NodeId) -> Option<&Arc<OpenedFmu>> {
        Design::fmu(self, node)
    }
}
