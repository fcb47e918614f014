//! Warns where a quantity decides a control node.
//!
//! Any number is a condition: 0 fails and all else succeeds. But one that varies continuously, such
//! as an integrator's output, is 0 only by accident, and then its siblings miss a tick.

use rustc_hash::FxHashSet;

use super::flow;
use crate::compiler::lower::Lowered;

use crate::foundation::diagnostic::{Diagnostic, Report};
use crate::ir::{Binary, Graph, Op, Term, Unary};
use crate::language::design::{Design, Form, Purpose};
use crate::language::nodes::{NodeId, Role};

pub fn warn(model: &Lowered, report: &mut Report) {
    QuantityLint { design: model.design, g: model.g, model }.run(report);
}

struct QuantityLint<'a> {
    design: &'a Design,
    g: &'a Graph,
    model: &'a Lowered<'a>,
}

impl QuantityLint<'_> {
    /// The children whose results decide whether a sibling is ticked, each after its parent.
    fn deciding_children(&self) -> Vec<(NodeId, NodeId)> {
        let design = self.design;
        let is_own =
            |&node: &NodeId| design.node(node).span.source != 0 && !design.is_of_library(node);
        let parents = (0..design.nodes.len() as u32).map(NodeId).filter(is_own);
        let pairs = parents.filter(|&node| self.has_children(node)).flat_map(|parent| {
            let mut children = design.children(parent);
            children.pop();
            children.into_iter().map(move |child| (parent, child))
        });
        pairs.collect()
    }

    fn has_children(&self, node: NodeId) -> bool {
        let kind = self.design.kind(node);
        kind.is_some_and(|kind| kind.params.iter().any(|param| param.role == Role::Children))
    }

    /// The innermost data node whose value is this node's result.
    fn result_of(&self, node: NodeId) -> Option<(NodeId, Term)> {
        let layers = std::iter::successors(Some(node), |&node| {
            let passes_on = match self.design.node(node).form {
                Form::Use(kind, _) => kind.passes_result_on() || self.has_children(node),
                _ => true,
            };
            self.design.children(node).pop().filter(|_| passes_on)
        });
        layers.filter_map(|node| Some((node, self.model.slots.ticked.get(&node).copied()?))).last()
    }

    /// Marks the terms that follow time, a state or a draw continuously.
    fn quantities(&self, roots: impl Iterator<Item = Term>) -> Vec<bool> {
        let g = self.g;
        let mut stored = flow::stored_terms(self.g, &self.model.dynamics);
        // A variable may be meant as a flag, whatever it is given.
        for (unit, state) in self.design.units.iter().zip(self.model.units.iter()) {
            if matches!(unit.purpose, Purpose::Variable | Purpose::Command) {
                for slot in state.slots.iter() {
                    drop(stored.remove(slot));
                }
            }
        }
        let inputs = |term: Term| match (g.op(term), &g.operands(term)[..]) {
            (Op::Load(slot) | Op::LoadAt(slot), _) => {
                stored.get(&slot).cloned().unwrap_or_default()
            }
            // The other side only lets a NaN through.
            (Op::Select, &[when, then, otherwise])
                if g.op(when) == Op::Binary(Binary::Equal)
                    && g.operands(when)[..] == [otherwise; 2] =>
            {
                vec![then]
            }
            (Op::Select, &[_, then, otherwise]) => vec![then, otherwise],
            (Op::Unary(Unary::Floor | Unary::Ceil | Unary::Round), _) => Vec::new(),
            (Op::Binary(Binary::Remainder) | Op::Query(_) | Op::Site(_), _) => Vec::new(),
            _ if g.is_truth(term) => Vec::new(),
            (_, operands) => operands.iter().copied().chain(g.source(term)).collect(),
        };
        let states = self.model.dynamics.continuous.states.iter().map(|state| state.slot);
        let moving: FxHashSet<_> = states.chain([self.model.dynamics.stage]).collect();
        flow::on_paths(g, roots, inputs, |term| match g.op(term) {
            Op::Load(slot) => moving.contains(&slot),
            op => op == Op::Binary(Binary::Random),
        })
    }

    fn run(&self, report: &mut Report) {
        let design = self.design;
        let deciding = self.deciding_children().into_iter();
        let results: Vec<_> =
            deciding.filter_map(|(parent, child)| Some((parent, self.result_of(child)?))).collect();
        if results.is_empty() {
            return;
        }
        let is_quantity = self.quantities(results.iter().map(|(_, (_, term))| *term));
        for (parent, (node, _)) in
            results.into_iter().filter(|(_, (_, term))| is_quantity[term.0 as usize])
        {
            let what = match design.unwrapped(node) {
                (_, Some(name)) => name.to_owned(),
                (inner, None) => self.model.sources.excerpt(design.node(inner).span, 40),
            };
            let message = format!(
                "`{what}` is a quantity, but decides whether this {} goes on: it fails where it is \
                 exactly 0, and succeeds elsewhere",
                design.kind(parent).map_or("node", |kind| kind.name)
            );
            let warning = Diagnostic::warning(design.node(node).span, message).hint(
                "to go on whatever its value, give it `with: [force_success]`; to mean a condition, compare it, as in `x != 0`",
            );
            report.add(design.in_context(warning, design.node(node).scope));
        }
    }
}
