//! Finds what decides a node's status: its conditions and settings, and the values that they read.
//!
//! The stores of the marks keep each value as it was when the tree read it, before any later assignment.

use rustc_hash::FxHashSet;

use super::Watcher;
use crate::compiler::model::{Decision, KeptValue};
use crate::foundation::syntax::expression::{Operator, Rank};
use crate::ir::Level;
use crate::language::design::{Form, Purpose};
use crate::language::nodes::{NodeId, Role, Value};

/// A decision shows this many of the values that it reads.
const MOST_PARTS: usize = 24;

impl Watcher<'_, '_> {
    /// Those of a node, and of the nodes below it that are not among `shown_apart`.
    pub(super) fn decisions(
        &mut self,
        level: Level,
        root: NodeId,
        shown_apart: &FxHashSet<NodeId>,
    ) -> Vec<Decision> {
        let design = self.model.design;
        let mut found = Vec::new();
        let is_data = |node| !design.node(node).is_behavior && self.returned.contains_key(&node);
        design.descend(root, |node| {
            if is_data(node) || (node != root && shown_apart.contains(&node)) {
                return false;
            }
            let Form::Use(kind, arguments) = &design.node(node).form else { return true };
            for (param, argument) in kind.params.iter().zip(arguments).rev() {
                let setting = match param.role {
                    Role::Input | Role::Script => param.name,
                    Role::Child | Role::Children => "",
                    _ => continue,
                };
                let all = argument.iter().flat_map(|it| design.list(*it).iter().chain([it]));
                let own = all.filter(|node| is_data(**node) && !shown_apart.contains(node));
                found.extend(own.rev().map(|&node| (setting, node)));
            }
            true
        });
        found.retain(|&(_, node)| !matches!(design.node(node).form, Form::Number(_)));
        found.into_iter().rev().map(|(setting, node)| self.decision(level, setting, node)).collect()
    }

    /// The formula of the argument or the signal that a node reads, if those are a built-in define's.
    fn passed_on(&self, node: NodeId) -> Option<NodeId> {
        let design = self.model.design;
        let Form::Read(unit) = design.node(node).form else { return None };
        let unit = design.unit(unit);
        let is_formula = matches!(unit.purpose, Purpose::Argument | Purpose::Signal);
        unit.node.filter(|_| is_formula && design.is_built_in(unit.scope))
    }

    /// The values within what a node [passes on](Self::passed_on), which are kept along with its own.
    pub(super) fn formula_behind(&self, node: NodeId) -> Vec<(NodeId, Value)> {
        let design = self.model.design;
        let mut values = Vec::new();
        for inner in self.passed_on(node).into_iter().flat_map(|root| design.subtree(root)) {
            // The counts of a named node are the model's own.
            if !matches!(design.node(inner).form, Form::Named(..) | Form::Number(_))
                && let Some(value) = self.model.slots.formulas.get(&inner)
            {
                values.push((inner, value.clone()));
            }
        }
        values
    }

    /// What a built-in define only tests for truth, as in `when != 0`.
    fn tested(&self, node: NodeId) -> NodeId {
        let design = self.model.design;
        match &design.node(node).form {
            Form::Chain(sides, operators)
                if operators[..] == [Operator::NotEqual]
                    && matches!(design.node(sides[0]).form, Form::Read(_))
                    && matches!(design.node(sides[1]).form, Form::Number(0.0)) =>
            {
                sides[0]
            }
            _ => node,
        }
    }

    pub(super) fn decision(&mut self, level: Level, setting: &str, mut root: NodeId) -> Decision {
        let design = self.model.design;
        let mut setting = setting.to_owned();
        // Where a built-in define only passes a value on, the formula of that is shown.
        while design.is_built_in(design.node(root).scope) {
            root = self.tested(root);
            let Form::Read(unit) = design.node(root).form else { break };
            if design.unit(unit).purpose != Purpose::Signal
                || !design.is_built_in(design.unit(unit).scope)
            {
                setting = self.model.sources.written(design.node(root).span).to_owned();
            }
            match self.passed_on(root) {
                Some(formula) if self.returned.contains_key(&formula) => root = formula,
                _ => break,
            }
        }
        let mut parts = Vec::new();
        design.descend(root, |node| match &design.node(node).form {
            _ if design.node(node).scope != design.node(root).scope => true,
            Form::Chain(sides, operators) if operators[0].rank() == Rank::Comparison => {
                parts.extend(sides);
                true
            }
            Form::Read(_)
            | Form::Ambient(_)
            | Form::Status(..)
            | Form::Element(..)
            | Form::Part(..)
            | Form::Remote(..) => {
                parts.push(node);
                false
            }
            _ => true,
        });
        parts.retain(|&node| !matches!(design.node(node).form, Form::Number(_) | Form::Symbol(_)));
        parts.sort_by_key(|&node| (design.node(node).first.0, std::cmp::Reverse(node.0)));
        let sources = self.model.sources;
        let mut texts = FxHashSet::default();
        let is_new = |node: &NodeId| texts.insert(sources.excerpt(design.node(*node).span, 200));
        let nodes: Vec<_> =
            [root].into_iter().chain(parts).filter(is_new).take(MOST_PARTS).collect();
        let parts = nodes.into_iter().filter_map(|node| self.kept_value(level, node)).collect();
        Decision { setting, parts }
    }

    fn kept_value(&mut self, level: Level, node: NodeId) -> Option<KeptValue> {
        let value = self.returned.get(&node)?.clone();
        Some(KeptValue {
            node,
            latest: self.show_latest(level, node),
            value: self.model.columns().of_value(level, "", &value),
        })
    }
}
