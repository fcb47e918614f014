//! Limits the size of a model, so that a huge one is refused before it fills the memory.

use crate::foundation::diagnostic::Result;
use crate::foundation::syntax::MOST_OPERATIONS;
use crate::language::nodes::NodeId;
use crate::language::too_large;

#[derive(Default)]
pub struct Budget {
    operations: usize,
    overspent_at: Option<NodeId>,
}

impl Budget {
    /// Counts a node's operations. Once there are too many, every call fails.
    pub fn spend(&mut self, operations: usize, node: NodeId) -> Result<()> {
        self.operations = self.operations.saturating_add(operations);
        if self.operations <= MOST_OPERATIONS {
            return Ok(());
        }
        self.overspent_at.get_or_insert(node);
        Err(too_large())
    }

    /// The node at which the model became too large. All later errors are consequences of that.
    pub fn overspent_at(&self) -> Option<NodeId> {
        self.overspent_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_node_over_the_limit_is_the_one_told() {
        let mut budget = Budget::default();
        assert!(budget.spend(MOST_OPERATIONS, NodeId(0)).is_ok());
        assert!(budget.spend(1, NodeId(1)).is_err());
        assert!(budget.spend(usize::MAX, NodeId(2)).is_err());
        assert_eq!(budget.overspent_at(), Some(NodeId(1)));
    }
}
