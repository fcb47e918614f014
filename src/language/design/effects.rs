//! What nodes can end in, and what they write.

use super::{Design, Form, Purpose, UnitId};
use crate::language::nodes::{NodeId, Role};
use rustc_hash::FxHashSet;

impl Design {
    /// Whether a node may ever succeed, and ever fail, as far as can be told without running.
    pub fn possible_ends(&self, node: NodeId) -> (bool, bool) {
        match &self.node(node).form {
            Form::Number(number) => (*number != 0.0, *number == 0.0),
            Form::Instance(_, inner) | Form::Named(_, inner) | Form::Restart(inner) => {
                self.possible_ends(*inner)
            }
            Form::Use(kind, arguments) => {
                let children: Vec<_> = self
                    .children(node)
                    .into_iter()
                    .map(|child| self.possible_ends(child))
                    .collect();
                let given = |name: &str| kind.position(name).and_then(|at| arguments[at]);
                let is = |name: &str, wanted: f64| {
                    given(name).is_some_and(|node| matches!(self.node(node).form, Form::Number(number) if number == wanted))
                };
                let (succeeds, fails) = (kind.ends)(&crate::language::nodes::Ends {
                    children: &children,
                    has: &|name| given(name).is_some(),
                    is_endless: &|name| is(name, f64::INFINITY),
                    is_on: &|name| is(name, 1.0),
                });
                let is_forced =
                    |by| given("conditions").and_then(|all| self.argument(all, by)).is_some();
                (succeeds || is_forced("_successIf"), fails || is_forced("_failureIf"))
            }
            _ => (true, true),
        }
    }

    /// The unit that an assignment to this node writes, after the arguments that lead to it.
    pub fn written_units(&self, node: NodeId) -> Vec<UnitId> {
        match self.node(node).form {
            Form::Read(unit) => {
                let mut units = vec![unit];
                if self.unit(unit).purpose == Purpose::Argument
                    && let Some(given) = self.unit(unit).node
                {
                    units.extend(self.written_units(given));
                }
                units
            }
            Form::Element(base, _) | Form::Index(base, _) => self.written_units(base),
            _ => Vec::new(),
        }
    }

    /// What a node assigns to.
    pub fn targets(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let pairs =
            self.pairs_as(node, Role::Assignments).chain(self.pairs_as(node, Role::Deliveries));
        let statements =
            self.arguments_as(node, Role::Script).into_iter().flat_map(|script| self.list(script));
        pairs
            .chain(statements.flat_map(|&statement| self.pairs(statement)).copied())
            .map(|(target, _)| target)
            .chain(self.arguments_as(node, Role::Target))
    }

    /// The units that some of these nodes assign to.
    pub fn written_by(&self, nodes: impl Iterator<Item = NodeId>) -> FxHashSet<UnitId> {
        nodes
            .flat_map(|node| self.targets(node))
            .flat_map(|target| self.written_units(target))
            .collect()
    }

    pub fn arguments_as(&self, node: NodeId, wanted: Role) -> Vec<NodeId> {
        let Form::Use(kind, arguments) = &self.node(node).form else { return Vec::new() };
        kind.params
            .iter()
            .zip(arguments)
            .filter(|(param, _)| param.role == wanted)
            .filter_map(|(_, argument)| *argument)
            .collect()
    }

    pub fn pairs_as(&self, node: NodeId, wanted: Role) -> impl Iterator<Item = (NodeId, NodeId)> {
        self.arguments_as(node, wanted).into_iter().flat_map(|id| self.pairs(id)).copied()
    }
}
