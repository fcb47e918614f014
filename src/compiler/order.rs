//! Sorts the units so that each is lowered after those that it reads, and few types are guessed.

use std::cell::Cell;

use indexmap::IndexMap;

use super::passes::cycle_error;
use crate::foundation::diagnostic::Report;
use crate::ir::walk::{components, cycle_through};
use crate::language::design::{Design, Form, Purpose, Setting, UnitId};
use crate::language::nodes::NodeId;

/// Each root after those that it reads, as far as feedback allows. Settings come first.
pub fn order(design: &Design, report: &mut Report) -> Vec<UnitId> {
    let is_tree = |unit: UnitId| matches!(design.unit(unit).purpose, Purpose::Tree | Purpose::Goal);
    let root_read = |node: NodeId, reader: Option<usize>| match design.node(node).form {
        Form::Read(other) => Some(design.unit(other).root)
            .filter(|&root| !is_tree(root) && (root == other || Some(root.0 as usize) != reader))
            .map(|root| root.0 as usize),
        _ => None,
    };
    // Each list of members that queries share is one more vertex, after the units. Its readers take
    // turns at going through it once, which meets the roots in the order that a copy each would.
    let mut shared = IndexMap::new();
    for members in (0..design.nodes.len() as u32).map(|node| design.borrowed_members(NodeId(node)))
    {
        let Some(&(_, first)) = members.first() else { continue };
        shared.entry(first).or_insert_with(|| {
            let nodes = members.iter().flat_map(|member| design.subtree(member.1));
            (nodes.filter_map(|node| root_read(node, None)).collect::<Vec<_>>(), Cell::new(0))
        });
    }
    let shared = &shared;
    let units = design.units.len();
    let through_members = move |node: NodeId| {
        let list =
            design.borrowed_members(node).first().and_then(|first| shared.get_full(&first.1));
        list.into_iter().flat_map(move |(index, _, (roots, next))| {
            let unmet = std::iter::from_fn(|| roots.get(next.replace(next.get() + 1)).copied());
            unmet.chain([units + index])
        })
    };
    let reads = |vertex: usize| {
        let root = design.units.get(vertex).and_then(|unit| unit.node);
        let nodes = root.into_iter().flat_map(|node| design.subtree(node));
        let listed = vertex.checked_sub(units).map_or(&[][..], |index| &shared[index].0);
        nodes
            .flat_map(move |node| through_members(node).chain(root_read(node, Some(vertex))))
            .chain(listed.iter().copied())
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
    let as_units = |vertices: &[usize]| -> Vec<_> {
        vertices.iter().filter(|&&vertex| vertex < units).map(|&unit| UnitId(unit as u32)).collect()
    };
    components(units + shared.len(), roots.iter().map(|unit| unit.0 as usize), reads, |members| {
        order.extend(as_units(members));
        let first = members[members.len() - 1];
        let is_constant = design
            .units
            .get(first)
            .is_some_and(|unit| matches!(unit.purpose, Purpose::Param | Purpose::Setting(_)));
        if is_constant && (members.len() > 1 || reads(first).any(|read| read == first)) {
            let cycle = as_units(&cycle_through(first, reads).unwrap_or_default());
            report.add(
                cycle_error(design, &cycle, "these params form a cycle")
                    .hint("give one of them a value of its own"),
            );
        }
    });
    order
}
