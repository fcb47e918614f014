//! Where, and in what way, the node that is being lowered is read.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Lowerer;
use super::parts::states::RegionId;
use crate::ir::{Graph, Group, Level, Slot, Term, Traits};
use crate::language::design::ScopeId;
use crate::language::nodes::{NodeId, Shape, Value};

/// When the node that is being lowered is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Running,
    First,
    /// For each neighbour of this query, or each agent of this reduction's input.
    Pair(NodeId),
}

#[derive(Clone, Copy)]
pub struct Context {
    pub node: NodeId,
    pub level: Level,
    /// `None` in a behavior's own code, between the data nodes that it reads.
    pub region: Option<RegionId>,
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
    /// What `item` stands for, as an index into [`OpenNodes::items`].
    pub item: Option<usize>,
    /// The birth number of the spawned goal around it.
    pub birth: Option<Slot>,
    /// The node goes element by element, and may do so in a loop.
    pub is_elementwise: bool,
    /// Once it has met a long argument: the group of the elements, and their shape.
    pub elements: Option<(Group, Shape)>,
    /// It is inside a `sampled` whose states need a term for each element.
    pub couples_elements: bool,
}

/// The nodes around the present one that others may need to find.
#[derive(Default)]
pub struct OpenNodes {
    /// The uses of defines whose units are being lowered, the innermost last.
    pub defines: Vec<(ScopeId, Context)>,
    /// The behaviors whose ticks are being written, the innermost last.
    pub behaviors: Vec<NodeId>,
    /// The values that `item` has stood for.
    pub items: Vec<Value>,
    /// The value of the sequence of each comprehension that is being lowered.
    pub sequences: FxHashMap<NodeId, Rc<Value>>,
}

impl Context {
    pub fn of_signal(node: NodeId, level: Level, counts: Term) -> Self {
        Self {
            node,
            level,
            region: Some(RegionId::of_owner(level)),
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
            couples_elements: false,
        }
    }

    /// The hidden group, if the node is the body of a loop.
    pub fn loop_level(&self) -> Level {
        self.elements.map(|(group, _)| group)
    }

    /// Whose the node's slots are: its elements', or else its owner's.
    pub fn slot_level(&self) -> Level {
        self.loop_level().or(self.level)
    }

    /// Whether a term differs from one element of the node to the next.
    pub fn is_per_element(&self, g: &Graph, term: Term) -> bool {
        self.elements.is_some() && g.has(term, Traits::AGENT)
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
        Context::of_signal(node, level, self.presence(level).active)
    }
}
