//! The `slot` nodes, whose subtrees a host may replace during a run.

use super::{Design, Purpose};
use crate::language::nodes::{NodeId, Property};

/// Such a node with a name.
pub struct Socket {
    pub name: String,
    pub node: NodeId,
    pub subtree: Option<NodeId>,
}

impl Design {
    pub fn sockets(&self) -> Vec<Socket> {
        let mut sockets = Vec::new();
        for unit in self.units.iter().filter(|unit| unit.purpose == Purpose::Named) {
            let Some(node) = unit.node.map(|node| self.bare(node)) else { continue };
            if self.has(node, Property::IsReplaceable) {
                let name = unit.name.as_str().to_owned();
                sockets.push(Socket { name, node, subtree: self.arguments(node)[0] });
            }
        }
        sockets
    }

    /// The names of those among `sockets` whose subtrees hold a node.
    pub fn sockets_around(&self, sockets: &[Socket], node: NodeId) -> Vec<String> {
        let holds = |socket: &&Socket| socket.subtree.is_some_and(|root| self.holds(root, node));
        sockets.iter().filter(holds).map(|socket| socket.name.clone()).collect()
    }
}
