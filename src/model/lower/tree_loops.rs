//! Finds the nodes of a tree that read their own value with no delay or integrator between.
//!
//! Such a node gets the value that it returned last, where a diagram would solve the equation.
//! Either may be meant, so the user is asked to say which.

use super::Lowerer;
use super::loops::{cycle_error, cyclic};
use crate::diagnostic::Diagnostic;
use crate::ir::{Op, Term};
use crate::model::design::UnitId;

impl Lowerer<'_> {
    pub(super) fn report_loops_in_trees(&mut self) {
        let (g, design) = (self.g, self.design);
        let mut last_values = std::mem::take(&mut self.last_values);
        last_values.retain(|_, (unit, _)| self.units[unit.0 as usize].is_read());
        let node_of = |unit: UnitId| design.unit(unit).node.expect("a named node has a node");
        // A behavior's result is decided by the data nodes that are ticked below it.
        for (unit, terms) in last_values.values_mut().filter(|(_, terms)| terms.is_empty()) {
            let below = design.subtree(node_of(*unit));
            terms.extend(below.filter_map(|node| self.ticked.get(&node)));
        }

        let roots: Vec<_> = last_values.keys().map(|&slot| g.load(slot).0 as usize).collect();
        let kept = |term: usize| match g.op(Term(term as u32)) {
            Op::Load(slot) => last_values.get(&slot),
            _ => None,
        };
        let read_in_tick = |index: usize| {
            let term = Term(index as u32);
            let terms = match (g.op(term), kept(index)) {
                (_, Some((_, terms))) => terms.clone(),
                (Op::Phased, _) => vec![g.operand(term, 0)],
                // Agents read each other as they were before the ticks.
                (Op::Column(_), _) => Vec::new(),
                _ => g.operands(term).into_iter().chain(g.source(term)).collect(),
            };
            terms.into_iter().map(|term| term.0 as usize)
        };

        let loops = cyclic(g.term_count(), roots.into_iter(), read_in_tick);
        let owners = if loops.is_empty() { Default::default() } else { self.owners_of_wires() };
        for members in loops {
            let Some(start) = members.iter().copied().filter(|&term| kept(term).is_some()).min()
            else {
                continue;
            };
            let unit_of = |term| kept(term).map(|kept| kept.0).or(owners.get(&term).copied());
            let cycle = self.units_on_cycle(&members, Some(start), unit_of, read_in_tick);
            let nodes = || {
                let named = cycle.iter().filter(|&&unit| design.unit(unit).purpose.is_named());
                named.map(|&unit| node_of(unit))
            };
            let behavior = nodes().find(|&node| design.node(node).is_behavior);
            // Behaviors side by side may look at each other's last results.
            if behavior.is_none_or(|outer| nodes().all(|inner| design.holds(outer, inner))) {
                let error = self.loop_in_tree(&cycle, behavior.is_some());
                self.report.add(design.in_context(error, design.unit(cycle[0]).scope));
            }
        }
    }

    fn loop_in_tree(&self, cycle: &[UnitId], has_behavior: bool) -> Diagnostic {
        let (design, unit) = (self.design, self.design.unit(cycle[0]));
        let name = unit.name.as_str();
        let hint = if has_behavior {
            format!(
                "to mean the last result of `{name}`, keep that in a variable with `on_success` and `on_failure`"
            )
        } else {
            format!(
                "write `delay({name})` to mean its last value, or `guess({name})` inside the node to have the loop solved"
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
