//! How nodes stand inside one another.

use super::{Binding, Design, Form, Purpose, Status, Unit};
use crate::ir::Level;
use crate::language::nodes::{NodeId, Role, Runs};

/// What a status panel shows: one agent's tree, from a node down.
#[derive(Clone, Copy)]
pub struct Subtree {
    pub level: Level,
    pub agent: usize,
    pub root: NodeId,
}

impl Design {
    /// The nodes that this one ticks.
    pub fn children(&self, node: NodeId) -> Vec<NodeId> {
        match &self.node(node).form {
            Form::Instance(_, inner) | Form::Named(_, inner) | Form::Restart(inner) => vec![*inner],
            Form::Use(kind, arguments) => {
                let mut children = Vec::new();
                for (param, argument) in kind.params.iter().zip(arguments) {
                    let Some(argument) = *argument else { continue };
                    if !param.role.holds_children() {
                        continue;
                    }
                    match &self.node(argument).form {
                        Form::List(items) => children.extend(items),
                        Form::Pairs(pairs) => {
                            children.extend(pairs.iter().map(|&(_, child)| child))
                        }
                        _ => children.push(argument),
                    }
                }
                children
            }
            _ => Vec::new(),
        }
    }

    /// The nodes right below this one whose values it takes.
    pub fn inputs(&self, node: NodeId) -> Vec<NodeId> {
        let mut inputs = Vec::new();
        self.descend(node, |inner| {
            let is_container = matches!(self.node(inner).form, Form::List(_) | Form::Pairs(_));
            if inner != node && !is_container {
                inputs.push(inner);
            }
            inner == node || is_container
        });
        inputs.reverse();
        inputs
    }

    /// Visits a subtree from the top, and from its end. `visit` says whether to go below a node.
    pub fn descend(&self, root: NodeId, mut visit: impl FnMut(NodeId) -> bool) {
        let first = self.node(root).first.0;
        let mut end = root.0 + 1;
        while end > first {
            let node = NodeId(end - 1);
            end = if visit(node) { node.0 } else { self.node(node).first.0 };
        }
    }

    /// The child of a node that is running exactly while that child is.
    pub fn wrapped(&self, node: NodeId) -> Option<NodeId> {
        match self.node(node).form {
            Form::Use(kind, _) if kind.runs != Runs::AsItsChild => None,
            _ => self.children(node).pop(),
        }
    }

    /// A unit's node, and each node that the one before only wraps.
    pub fn layers(&self, unit: &Unit) -> Vec<NodeId> {
        std::iter::successors(unit.node, |&node| self.wrapped(node)).collect()
    }

    /// The node whose status is read through a unit's name, if it has that status.
    pub fn holder_of(&self, unit: &Unit, status: Status) -> Option<NodeId> {
        match status {
            Status::State => self.machine_under(unit.node?),
            _ if unit.purpose.is_named() => unit.node,
            _ => None,
        }
    }

    /// The node under its `name` and `restart`.
    pub fn bare(&self, mut node: NodeId) -> NodeId {
        while let Form::Named(_, inner) | Form::Restart(inner) = self.node(node).form {
            node = inner;
        }
        node
    }

    /// The node under its options and name, and that name.
    pub fn unwrapped(&self, mut node: NodeId) -> (NodeId, Option<&str>) {
        let mut name = None;
        loop {
            match self.node(node).form {
                Form::Named(unit, _) => name = Some(self.unit(unit).name.as_str()),
                Form::Restart(_) => {}
                Form::Use(kind, _) if kind.is_option() || kind.is_hidden => {}
                _ => return (node, name),
            }
            node = self.children(node)[0];
        }
    }

    /// The state machine that a node is, or only wraps.
    pub fn machine_under(&self, node: NodeId) -> Option<NodeId> {
        let mut layers = std::iter::successors(Some(node), |&node| self.wrapped(node));
        layers.find(|&node| {
            self.kind(node)
                .is_some_and(|kind| kind.params.iter().any(|param| param.role == Role::States))
        })
    }

    /// The tree that is called `tree`, `group`, `group[2]`, or by the name of a node in one of those.
    pub fn tree_called(&self, name: &str) -> Option<Subtree> {
        let (head, rest) = name.split_once('.').unwrap_or((name, "tree"));
        let (group, agent) =
            head.strip_suffix(']').and_then(|head| head.split_once('[')).unwrap_or((head, "0"));
        let (level, name) = match self.scope(self.owner(None).scope).names.get(group) {
            Some(&Binding::Group(group)) => (Some(group), rest),
            _ => (None, name),
        };
        let unit = self.unit(self.find(self.owner(level).scope, name)?);
        if self.unit(unit.root).purpose != Purpose::Tree {
            return None;
        }
        Some(Subtree { level, agent: agent.trim().parse().ok()?, root: unit.node? })
    }
}
