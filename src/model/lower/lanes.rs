//! Lists the nodes of a tree, with labels, for the status panel and for coverage.

use super::Lowerer;
use super::watch::Watch;
use crate::ir::Level;
use crate::model::design::Form;
use crate::model::{Duty, Lane, Outcome};
use crate::nodes::{Diagram, NodeId, Role};

const LONGEST_LABEL: usize = 34;

impl Lowerer<'_> {
    fn label_of(&self, node: NodeId) -> String {
        let excerpt = |node: NodeId| self.sources.excerpt(self.span(node), LONGEST_LABEL);
        match &self.design.node(node).form {
            Form::Instance(scope, _) if let Some(used) = &self.design.scope(*scope).used => {
                used.define.as_str().to_owned()
            }
            Form::Use(kind, arguments)
                if self.design.node(node).is_behavior || self.has_lanes_below(node) =>
            {
                let detail = match (kind.params.first().map(|param| param.role), arguments.first())
                {
                    (Some(Role::Input | Role::Target), Some(&Some(first))) => excerpt(first),
                    (Some(Role::Assignments), Some(&Some(all))) => self
                        .pairs(all)
                        .iter()
                        .map(|pair| excerpt(pair.0))
                        .collect::<Vec<_>>()
                        .join(", "),
                    _ => String::new(),
                };
                format!("{} {detail}", kind.name).trim().to_owned()
            }
            _ => excerpt(node),
        }
    }

    fn has_lanes_below(&self, node: NodeId) -> bool {
        match &self.design.node(node).form {
            Form::Instance(scope, _)
                if self.design.scope(*scope).used.as_ref().is_some_and(|used| used.is_prelude) =>
            {
                false
            }
            Form::Use(kind, _) if matches!(kind.name, "sequence" | "selector" | "switch") => true,
            _ => self.design.node(node).is_behavior,
        }
    }

    /// The children, each with the name of its case or state.
    fn lanes_below(&self, node: NodeId) -> Vec<(NodeId, Option<String>)> {
        if !self.has_lanes_below(node) {
            return Vec::new();
        }
        let keyed: Vec<_> = self
            .arguments(node)
            .iter()
            .flatten()
            .flat_map(|&argument| self.pairs(argument))
            .collect();
        let key = |child| {
            keyed
                .iter()
                .find(|pair| pair.1 == child)
                .map(|pair| self.sources.excerpt(self.span(pair.0), LONGEST_LABEL))
        };
        self.design.children(node).into_iter().map(|child| (child, key(child))).collect()
    }

    /// The nodes of a tree from the top down, each machine with its transitions.
    pub(super) fn lanes(&mut self, level: Level, root: NodeId) -> Vec<Lane> {
        let (g, mut lanes, mut stack) = (self.g, Vec::new(), vec![(root, None, 0)]);
        while let Some((outer, key, depth)) = stack.pop() {
            let (node, name) = self.design.unwrapped(outer);
            let name = name.filter(|&name| name != "tree").map(str::to_owned).or(key);
            let label = name.map_or(String::new(), |name| name + ": ") + &self.label_of(node);
            let Watch { counts: [running, successes, failures, _], latest } = self.watch(outer);
            let (can_succeed, can_fail) = self.design.possible_ends(node);
            let duties = [
                (Duty::Run, g.add(g.add(running, successes), failures), true),
                (Duty::Succeed, g.load(successes), can_succeed),
                (Duty::Fail, g.load(failures), can_fail),
            ];
            let duties = duties
                .into_iter()
                .filter(|duty| duty.2 && self.wishes.coverage)
                .collect::<Vec<_>>();
            let duties = duties
                .into_iter()
                .map(|(duty, count, _)| (duty, self.show_lazily(level, count)))
                .collect();
            let label = crate::diagnostic::shorten(&label, LONGEST_LABEL + 6);
            lanes.push(Lane {
                node,
                depth,
                label,
                latest: Some(self.show(level, g.load(latest))),
                duties,
            });
            let transitions = self
                .design
                .kind(node)
                .and_then(|kind| self.arguments(node)[kind.position("transitions")?]);
            for transition in transitions
                .filter(|_| self.wishes.coverage)
                .map_or(Vec::new(), |all| self.list(all).to_vec())
            {
                let taken = g.load(self.watch(transition).counts[Outcome::Success as usize - 1]);
                let (label, duties) = (
                    self.sources.excerpt(self.span(transition), 70),
                    vec![(Duty::BeTaken, self.show_lazily(level, taken))],
                );
                lanes.push(Lane {
                    node: transition,
                    depth: depth + 1,
                    label,
                    latest: None,
                    duties,
                });
            }
            stack.extend(
                self.lanes_below(node)
                    .into_iter()
                    .rev()
                    .map(|(child, key)| (child, key, depth + 1)),
            );
        }
        lanes
    }
}
