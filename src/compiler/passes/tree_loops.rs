//! Finds the nodes of a tree that read their own value with no delay or integrator between.
//!
//! Such a node gets the value that it returned last, where a diagram would solve the equation.
//! Either may be meant, so the user is asked to say which.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::flow;
use super::loops::{cycle_error, cyclic, owners_of_wires, units_on_cycle};
use crate::compiler::lower::Lowered;
use crate::compiler::lower::parts::node_slots::LastValue;

use crate::foundation::diagnostic::{Diagnostic, Report};
use crate::ir::walk::postorder;
use crate::ir::{Graph, Op, Slot, Term};
use crate::language::design::{Design, Form, UnitId};
use crate::language::nodes::NodeId;

pub fn warn(model: &Lowered, report: &mut Report) {
    TreeLoopLint { design: model.design, g: model.g, model }.run(report);
}

struct TreeLoopLint<'a> {
    design: &'a Design,
    g: &'a Graph,
    model: &'a Lowered<'a>,
}

impl TreeLoopLint<'_> {
    fn run(&self, report: &mut Report) {
        let g = self.g;
        let design = self.design;
        let mut last_values = self.model.slots.last_values.clone();
        last_values.retain(|_, last| self.model.units[last.unit].is_read);
        self.warn_of_sampled_feedback(&last_values, report);
        let node_of = |unit: UnitId| design.unit(unit).node.expect("a named node has a node");
        // A behavior's result is decided by the data nodes that are ticked below it.
        for LastValue { unit, terms, .. } in
            last_values.values_mut().filter(|last| last.subdiagram.is_none())
        {
            let below = design.subtree(node_of(*unit));
            terms.extend(below.filter_map(|node| self.model.slots.ticked.get(&node).copied()));
        }

        let roots: Vec<_> = last_values.keys().map(|&slot| g.load(slot).0 as usize).collect();
        let kept = |term: usize| match g.op(Term(term as u32)) {
            Op::Load(slot) => last_values.get(&slot),
            _ => None,
        };
        let read_in_tick = |index: usize| {
            let term = Term(index as u32);
            let terms = match (g.op(term), kept(index)) {
                (_, Some(last)) => last.terms.clone(),
                // A node that is passed by keeps its value, which is no reading of it.
                (Op::Select, _)
                    if kept(g.operand(term, 2).0 as usize)
                        .is_some_and(|last| last.terms == [g.operand(term, 1)]) =>
                {
                    g.operands(term)[..2].to_vec()
                }
                (Op::Phased, _) => vec![g.operand(term, 0)],
                // Agents read each other as they were before the ticks.
                (Op::Column(group), _) if self.design.has_group(group) => Vec::new(),
                _ => g.operands(term).into_iter().chain(g.source(term)).collect(),
            };
            terms.into_iter().map(|term| term.0 as usize)
        };

        let loops = cyclic(g.term_count(), roots.into_iter(), read_in_tick);
        let owners = if loops.is_empty() {
            Default::default()
        } else {
            owners_of_wires(design, g, &self.model.units)
        };
        for members in loops {
            let Some(start) = members.iter().copied().filter(|&term| kept(term).is_some()).min()
            else {
                continue;
            };
            let unit_of = |term| kept(term).map(|kept| kept.unit).or(owners.get(&term).copied());
            let cycle = units_on_cycle(&members, Some(start), unit_of, read_in_tick);
            let nodes = || {
                let named = cycle.iter().filter(|&&unit| design.unit(unit).purpose.is_named());
                named.map(|&unit| node_of(unit))
            };
            let behavior = nodes().find(|&node| design.node(node).is_behavior);
            // Behaviors side by side may look at each other's last results.
            if behavior.is_none_or(|outer| nodes().all(|inner| design.holds(outer, inner))) {
                let subdiagram = kept(start).and_then(|last| last.subdiagram);
                let is_in_one_node = subdiagram.is_some_and(|subdiagram| {
                    cycle.iter().all(|&unit| design.holds(subdiagram, node_of(unit)))
                });
                let path = self.with_inner_names(&cycle, &members);
                let error = self.loop_in_tree(&path, is_in_one_node);
                report.add(design.in_context(error, design.unit(cycle[0]).scope));
            }
        }
    }

    /// Adds to a cycle the named nodes through which each of its nodes reads the next, outermost first.
    fn with_inner_names(&self, cycle: &[UnitId], members: &[usize]) -> Vec<UnitId> {
        let design = self.design;
        let members: FxHashSet<_> = members.iter().copied().collect();
        // Folding may leave a node's own term out of the loop, as it does that of `b` in `a + -b`.
        let reads_loop = |last: &LastValue| {
            let below = postorder(self.g, last.terms.iter().copied(), |_| true);
            below.iter().any(|term| members.contains(&(term.0 as usize)))
        };
        let is_on_loop = |name: &UnitId| {
            let mut own = self.model.slots.last_values.values().filter(|last| last.unit == *name);
            own.any(|last| last.subdiagram.is_none() || reads_loop(last))
        };
        let mut path = Vec::new();
        for (at, &unit) in cycle.iter().enumerate() {
            path.push(unit);
            let next = cycle[(at + 1) % cycle.len()];
            let Some(root) = design.unit(unit).node else { continue };
            let names_around = |read: NodeId| {
                let mut names = Vec::new();
                for node in
                    (read.0..root.0).rev().map(NodeId).filter(|&node| design.holds(node, read))
                {
                    if let Form::Named(inner, _) = design.node(node).form {
                        names.push(inner);
                    }
                }
                names
            };
            let reads_next =
                |&node: &NodeId| matches!(design.node(node).form, Form::Read(read) if read == next);
            let mut ways = design.subtree(root).filter(reads_next).map(names_around);
            let way = ways.find(|names| names.iter().all(is_on_loop));
            path.extend(way.into_iter().flatten().filter(|name| !cycle.contains(name)));
        }
        path
    }

    /// Warns of an integrator whose rate reads a node around it. That value is sampled once a tick,
    /// which costs the method its order, although it looks like a diagram's feedback.
    fn warn_of_sampled_feedback(
        &self,
        last_values: &IndexMap<Slot, LastValue>,
        report: &mut Report,
    ) {
        let g = self.g;
        let design = self.design;
        let read_at_stages = |term: Term| match g.op(term) {
            Op::Phased => vec![g.operand(term, 2)],
            _ => g.operands(term).into_iter().chain(g.source(term)).collect(),
        };
        for (&slot, last) in last_values.iter().filter(|(_, last)| last.subdiagram.is_some()) {
            let unit = design.unit(last.unit);
            let kept = g.load(slot);
            let blocks = unit.node.into_iter().flat_map(|node| design.subtree(node));
            let states = blocks.filter_map(|block| self.model.states.solved.get(&block)).flatten();
            let rates: Vec<_> =
                states.map(|&state| self.model.dynamics.continuous.state(state).rate).collect();
            if !rates.is_empty()
                && flow::on_paths(g, rates, read_at_stages, |term| term == kept)[kept.0 as usize]
            {
                let name = unit.name.as_str();
                let message = format!(
                    "`{name}` is fed back as it was on the last tick, and stays so through each step"
                );
                let warning = Diagnostic::warning(unit.name.span, message).hint(format!(
                    "write `guess({name})` to follow it as a diagram does, or `hold({name})` to mean the sample"
                ));
                report.add(design.in_context(warning, unit.scope));
            }
        }
    }

    fn loop_in_tree(&self, cycle: &[UnitId], is_in_one_node: bool) -> Diagnostic {
        let design = self.design;
        let unit = self.design.unit(cycle[0]);
        let name = unit.name.as_str();
        let hint = if is_in_one_node {
            format!(
                "write `delay({name})` to mean its last value, or `guess({name})` to have the loop solved"
            )
        } else {
            format!(
                "to mean the last value, keep it in a variable; `delay({name})` and `guess({name})` serve only if the whole loop stands inside one data node"
            )
        };
        let message = if design.refuses_loops {
            "this is an algebraic loop"
        } else {
            "this node is in an algebraic loop, and reads the value that it returned last"
        };
        let error = cycle_error(design, cycle, message).at(unit.name.span).hint(hint);
        Diagnostic { is_warning: !design.refuses_loops, ..error }
    }
}
