//! Where, and in what way, the node that is being lowered is read.

use super::Lowerer;
use crate::ir::{Group, Level, Slot, Term};
use crate::language::design::owner_index;
use crate::language::nodes::{NodeId, Shape};

/// When the node that is being lowered is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Running,
    First,
    /// For each neighbour of this query, or each agent of this reduction's input.
    Pair(NodeId),
}

#[derive(Clone, Copy)]
pub(super) struct Context {
    pub node: NodeId,
    pub level: Level,
    /// `None` in a behavior's own code, between the data nodes that it reads.
    pub region: Option<usize>,
    /// Whether the value is used, so that an error in it counts.
    pub counts: Term,
    pub mode: Mode,
    pub is_sampled: bool,
    /// In the input of a `guess`.
    pub is_guessed: bool,
    /// In the `where` of a query.
    pub is_in_filter: bool,
    /// In a unit whose checks are made only where it is read.
    pub is_lazy: bool,
    pub restarts: bool,
    /// The row from which `elapsed` counts.
    pub since: Option<Slot>,
    /// What `item` stands for, as an index into `Lowerer::items`.
    pub item: Option<usize>,
    /// The birth number of the spawned goal around it.
    pub birth: Option<Slot>,
    /// The node goes element by element, and may do so in a loop.
    pub is_elementwise: bool,
    /// Once it has met a long argument: the group of the elements, and their shape.
    pub elements: Option<(Group, Shape)>,
}

impl Context {
    pub fn of_signal(node: NodeId, level: Level, region: usize, counts: Term) -> Self {
        Self {
            node,
            level,
            region: Some(region),
            counts,
            mode: Mode::Running,
            is_sampled: false,
            is_guessed: false,
            is_in_filter: false,
            is_lazy: false,
            restarts: false,
            since: None,
            item: None,
            birth: None,
            is_elementwise: false,
            elements: None,
        }
    }
}

impl Lowerer<'_> {
    /// Runs `body` in another context.
    pub(super) fn within<R>(&mut self, context: Context, body: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.at, context);
        let origin = self.g.origin.replace(crate::ir::Origin(context.node.0));
        let result = body(self);
        self.g.origin.set(origin);
        self.at = outer;
        result
    }

    /// The context of a signal of the model or of a group.
    pub(super) fn top(&self, level: Level, node: NodeId) -> Context {
        let owner = &self.owners[owner_index(level)];
        Context::of_signal(node, level, owner.region, owner.active)
    }
}
