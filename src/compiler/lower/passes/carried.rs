//! Names all that a run carries from one row to the next.
//!
//! The names, and the order of the cells under each, are part of the format of saved states. So they
//! follow from the model's text alone, never from what is recorded or watched.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::compiler::lower::digital::SampledStates;
use crate::compiler::lower::parts::node_slots::NodeSlots;
use crate::compiler::lower::parts::units::UnitTable;
use crate::compiler::model::{Carried, Dynamics, OPTIONAL, StateSection};
use crate::foundation::diagnostic::Sources;
use crate::ir::{Effect, Graph, Origin, Slot, Storage};
use crate::language::design::{Design, Purpose, UnitId};
use crate::language::mix;
use crate::language::nodes::{NodeId, Shape};

/// What the pass works on.
pub struct CarriedFinder<'a> {
    pub design: &'a Design,
    pub g: &'a Graph,
    pub model: &'a Dynamics,
    pub units: &'a UnitTable,
    pub slots: &'a NodeSlots,
    pub sources: &'a Sources,
    pub observers: &'a FxHashSet<Slot>,
    pub renewed: &'a FxHashSet<Slot>,
    pub sampled: &'a SampledStates,
}

fn numbered(name: String, counts: &mut FxHashMap<String, usize>) -> String {
    match *counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
        1 => name,
        count => format!("{name}#{count}"),
    }
}

impl CarriedFinder<'_> {
    /// The nearest name around each node. A check or a result goes by its text.
    fn names_around(&self) -> impl Fn(NodeId) -> String {
        let design = self.design;
        let of_check = |check: &crate::language::read::ast::Expectation<UnitId>| {
            let text = format!("expect {}", self.sources.excerpt(check.span, 1000));
            check.settings.iter().map(move |setting| (setting.1, text.clone())).collect::<Vec<_>>()
        };
        let of_result = |&unit: &UnitId| {
            Some((
                unit,
                format!(
                    "result {}",
                    self.sources.excerpt(design.node(design.unit(unit).node?).span, 1000)
                ),
            ))
        };
        let checks: FxHashMap<_, _> = design
            .expect
            .iter()
            .flat_map(of_check)
            .chain(design.results.iter().filter_map(of_result))
            .collect();
        move |node| {
            let unit = design.node(node).unit;
            checks.get(&design.unit(unit).root).cloned().unwrap_or_else(|| design.full_name(unit))
        }
    }

    /// Whether a node only measures the run.
    fn is_measure(&self, node: NodeId) -> bool {
        self.design.unit(self.design.unit(self.design.node(node).unit).root).purpose
            == Purpose::Output
    }

    /// The slots that are not computed anew whenever a row settles.
    fn carried_slots(&self) -> impl Iterator<Item = Slot> {
        let model = self.model;
        let settled = model.settle.iter().filter_map(|(_, effect)| {
            if let Effect::Store(slot, _) = effect { Some(*slot) } else { None }
        });
        let skipped: FxHashSet<_> = settled
            .chain([model.row, model.stage, model.stop, model.paused])
            .chain(model.evicted)
            .collect();
        self.g.slots().filter(move |slot| {
            let is_own = !skipped.contains(slot)
                && !self.observers.contains(slot)
                && !self.slots.proxies().contains_key(slot);
            let info = self.g.info(*slot);
            is_own && info.storage == Storage::Changing && !info.is_scratch
        })
    }

    pub fn run(&self) -> Vec<Carried> {
        let design = self.design;
        let g = self.g;
        let name_around = self.names_around();
        let mut of_states = FxHashMap::default();
        let mut of_nodes = FxHashMap::default();
        let of_node = |node: NodeId| {
            let kind = |node| design.kind(node).map_or("value", |kind| kind.name);
            // A node keeps its place among its children, which means nothing among others.
            let children =
                if design.node(node).is_behavior { design.children(node) } else { Vec::new() };
            let shape = children
                .iter()
                .map(|&child| kind(design.bare(child)))
                .fold(None, |hash, kind| Some(mix(hash.unwrap_or(1), kind.as_bytes())));
            let shape = shape.map_or(String::new(), |hash| format!(" {:04x}", hash >> 32 & 0xffff));
            numbered(format!("{}: {}{shape}", name_around(node), kind(node)), &mut of_nodes)
        };
        let node_names: Vec<_> = (0..design.nodes.len() as u32).map(NodeId).map(of_node).collect();
        let origin = |slot| {
            Some(g.info(slot).origin)
                .filter(|&origin| origin != Origin::NONE)
                .map(|origin| NodeId(origin.0))
        };
        let states = self.model.states.iter().chain(&self.sampled.states);
        let states: FxHashSet<_> = states.map(|state| state.slot).collect();
        let mut blocks: Vec<_> = states.iter().filter_map(|&slot| origin(slot)).collect();
        blocks.sort_by_key(|block| block.0);
        blocks.dedup();
        let block_names: FxHashMap<_, _> = blocks
            .into_iter()
            .map(|block| (block, numbered(name_around(block), &mut of_states)))
            .collect();
        let is_variable = |unit: &UnitId| {
            matches!(design.unit(*unit).purpose, Purpose::Variable | Purpose::Command)
        };
        let variables = design.unit_ids().filter(is_variable);
        let variables: FxHashMap<_, _> = variables
            .flat_map(|unit| self.units[unit].slots.iter().map(move |&slot| (slot, unit)))
            .collect();
        let owners = self.slots.owners();
        let watches = self.slots.watch_slots().collect::<FxHashSet<_>>();

        let mut all = IndexMap::<(u8, String), Carried>::new();
        for slot in self.carried_slots() {
            let is_in_loop = g.level(slot).is_some_and(|group| !design.has_group(group));
            let node = owners.get(&slot).map(|owner| owner.0).or(origin(slot));
            let (section, name) = match (node, owners.get(&slot)) {
                // A state without them is one in which no arrival has drawn anew.
                _ if let Some(group) = g.level(slot).filter(|_| self.renewed.contains(&slot)) => {
                    let owner = node.map_or(design.group_name(group).to_owned(), &name_around);
                    (StateSection::Memory, format!("{owner} on arrival"))
                }
                _ if let Some(&unit) = variables.get(&slot) => {
                    (StateSection::Variables, design.full_name(unit))
                }
                (Some(node), _) if states.contains(&slot) => {
                    (StateSection::States, block_names[&node].clone())
                }
                (Some(node), _) if self.sampled.increments.contains(&slot) => {
                    (StateSection::Memory, format!("{} increment", node_names[node.0 as usize]))
                }
                (Some(node), _) if watches.contains(&slot) => {
                    (StateSection::Memory, format!("{} counts", node_names[node.0 as usize]))
                }
                (Some(node), Some((_, role))) => {
                    (StateSection::Memory, format!("{} {role}", node_names[node.0 as usize]))
                }
                // A loop has its cells in another order than a block for each element has.
                (Some(node), None) if is_in_loop => {
                    (StateSection::Memory, format!("{} as a loop", node_names[node.0 as usize]))
                }
                (Some(node), None) => (StateSection::Memory, node_names[node.0 as usize].clone()),
                (None, _) => (
                    StateSection::Memory,
                    g.level(slot)
                        .filter(|_| !is_in_loop)
                        .map_or("model", |group| design.group_name(group))
                        .to_owned(),
                ),
            };
            let is_optional = watches.contains(&slot)
                || self.renewed.contains(&slot)
                || node.is_some_and(|node| self.is_measure(node));
            let name = if is_optional { name + OPTIONAL } else { name };
            // A queue also holds its length.
            let ty = variables.get(&slot).map(|&unit| self.units[unit].ty);
            let is_symbol =
                ty.is_some_and(|ty| ty.is_symbol && !matches!(ty.shape, Shape::Queue(..)));
            let new = || Carried {
                section,
                name: name.clone(),
                slots: Vec::new(),
                is_symbol,
                is_optional,
                migration: self.slots.migration(slot),
            };
            all.entry((section as u8, name.clone())).or_insert_with(new).slots.push(slot);
        }
        all.into_values().collect()
    }
}
