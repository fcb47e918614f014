//! Sorts the units so that each is lowered after those that it reads, and few types are guessed.
//!
//! This is a topological sort of the strongly connected components of the graph of reads. Its vertices
//! are the units, and after them one for each list of members that queries share. Without those, each
//! of many groups would have an edge to every other.

use std::cell::Cell;

use indexmap::IndexMap;

use super::passes::cycle_error;
use crate::foundation::diagnostic::Report;
use crate::ir::walk::{components, cycle_through};
use crate::language::design::{Design, Form, Purpose, Setting, UnitId};
use crate::language::nodes::NodeId;

/// A list of members, such as `other.pos` of each group.
struct SharedList {
    /// The vertices that it reads.
    reads: Vec<usize>,
    /// How many of those its readers have gone through. They take turns, and so meet the units in the
    /// order in which they would with a copy each.
    met: Cell<usize>,
}

struct ReadGraph<'a> {
    design: &'a Design,
    /// By the node of their first member.
    lists: IndexMap<NodeId, SharedList>,
}

impl<'a> ReadGraph<'a> {
    fn new(design: &'a Design) -> Self {
        let mut graph = Self { design, lists: IndexMap::new() };
        for node in (0..design.nodes.len() as u32).map(NodeId) {
            let members = design.borrowed_members(node);
            let Some(&(_, first)) = members.first() else { continue };
            if graph.lists.contains_key(&first) {
                continue;
            }
            let nodes = members.iter().flat_map(|&(_, member)| design.subtree(member));
            let reads = nodes.filter_map(|node| graph.root_read_by(node, None)).collect();
            graph.lists.insert(first, SharedList { reads, met: Cell::new(0) });
        }
        graph
    }

    fn len(&self) -> usize {
        self.design.units.len() + self.lists.len()
    }

    /// The vertex that a node reads, if it is a name. A tree keeps its values in slots, so it can wait.
    fn root_read_by(&self, node: NodeId, reader: Option<usize>) -> Option<usize> {
        let Form::Read(unit) = self.design.node(node).form else { return None };
        let root = self.design.unit(unit).root;
        let is_tree = matches!(self.design.unit(root).purpose, Purpose::Tree | Purpose::Goal);
        let is_inside_reader = root != unit && Some(root.0 as usize) == reader;
        if is_tree || is_inside_reader { None } else { Some(root.0 as usize) }
    }

    /// What a node reads through a shared list: the vertices that nobody has met yet, and then the list.
    fn through_list(&self, node: NodeId) -> impl Iterator<Item = usize> {
        let first = self.design.borrowed_members(node).first();
        let found = first.and_then(|(_, member)| self.lists.get_full(member));
        found.into_iter().flat_map(|(index, _, list)| {
            let next_unmet = || list.reads.get(list.met.replace(list.met.get() + 1)).copied();
            std::iter::from_fn(next_unmet).chain([self.design.units.len() + index])
        })
    }

    fn reads(&self, vertex: usize) -> impl Iterator<Item = usize> {
        let units = &self.design.units;
        let root = units.get(vertex).and_then(|unit| unit.node);
        let nodes = root.into_iter().flat_map(|node| self.design.subtree(node));
        let of_unit = nodes.flat_map(move |node| {
            self.through_list(node).chain(self.root_read_by(node, Some(vertex)))
        });
        let of_list = match vertex.checked_sub(units.len()) {
            Some(index) => &self.lists[index].reads[..],
            None => &[],
        };
        of_unit.chain(of_list.iter().copied())
    }

    fn units_among(&self, vertices: &[usize]) -> Vec<UnitId> {
        let units = vertices.iter().filter(|&&vertex| vertex < self.design.units.len());
        units.map(|&unit| UnitId(unit as u32)).collect()
    }

    /// Signals may feed back, but constants may not.
    fn refuse_cycle_of_params(&self, component: &[usize], report: &mut Report) {
        let first = component[component.len() - 1];
        let Some(unit) = self.design.units.get(first) else { return };
        if !matches!(unit.purpose, Purpose::Param | Purpose::Setting(_)) {
            return;
        }
        if component.len() > 1 || self.reads(first).any(|read| read == first) {
            let cycle = cycle_through(first, |vertex| self.reads(vertex)).unwrap_or_default();
            let error =
                cycle_error(self.design, &self.units_among(&cycle), "these params form a cycle");
            report.add(error.hint("give one of them a value of its own"));
        }
    }
}

/// Each root after those that it reads, as far as feedback allows. Settings come first.
pub fn order(design: &Design, report: &mut Report) -> Vec<UnitId> {
    let graph = ReadGraph::new(design);
    let mut roots: Vec<_> =
        design.unit_ids().filter(|&unit| design.unit(unit).root == unit).collect();
    roots.sort_by_key(|&unit| match design.unit(unit).purpose {
        Purpose::Setting(Setting::Seed) => 0,
        Purpose::Setting(_) => 1,
        Purpose::Tree | Purpose::Goal => 3,
        _ => 2,
    });
    let starts = roots.iter().map(|unit| unit.0 as usize);
    let mut order = Vec::new();
    components(
        graph.len(),
        starts,
        |vertex| graph.reads(vertex),
        |component| {
            order.extend(graph.units_among(component));
            graph.refuse_cycle_of_params(component, report);
        },
    );
    order
}
