//! Sorts the units so that each is lowered after those that it reads, and few types are guessed.

use super::loops;
use crate::diagnostic::Report;
use crate::ir::walk::{components, cycle_through};
use crate::model::design::{Design, Form, Purpose, Setting, UnitId};

/// Each root after those that it reads, as far as feedback allows. Settings come first.
pub fn order(design: &Design, report: &mut Report) -> Option<Vec<UnitId>> {
    let is_tree = |unit: UnitId| matches!(design.unit(unit).purpose, Purpose::Tree | Purpose::Goal);
    let reads = |unit: usize| {
        let nodes = design.units[unit].node.into_iter().flat_map(|node| design.subtree(node));
        let read = nodes.filter_map(move |node| match design.node(node).form {
            Form::Read(other) => Some(design.unit(other).root)
                .filter(|&root| root == other || root.0 as usize != unit),
            _ => None,
        });
        read.filter(|&root| !is_tree(root)).map(|root| root.0 as usize)
    };
    let mut roots: Vec<_> =
        design.unit_ids().filter(|&unit| design.unit(unit).root == unit).collect();
    roots.sort_by_key(|&unit| match design.unit(unit).purpose {
        Purpose::Setting(Setting::Seed) => 0,
        Purpose::Setting(_) => 1,
        Purpose::Tree | Purpose::Goal => 3,
        _ => 2,
    });
    let mut order = Vec::new();
    components(design.units.len(), roots.iter().map(|unit| unit.0 as usize), reads, |members| {
        order.extend(members.iter().map(|&unit| UnitId(unit as u32)));
        let first = members[members.len() - 1];
        let is_constant =
            matches!(design.units[first].purpose, Purpose::Param | Purpose::Setting(_));
        if is_constant && (members.len() > 1 || reads(first).any(|read| read == first)) {
            let cycle = cycle_through(first, reads).unwrap_or_default();
            let cycle: Vec<_> = cycle.into_iter().map(|unit| UnitId(unit as u32)).collect();
            report.add(
                loops::cycle_error(design, &cycle, "these params form a cycle")
                    .hint("give one of them a value of its own"),
            );
        }
    });
    (!report.has_errors()).then_some(order)
}
