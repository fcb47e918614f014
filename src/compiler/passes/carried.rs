//! Names all that a run carries from one row to the next.
//!
//! The names, and the order of the cells under each, are part of the format of saved states. So they
//! follow from the model's text alone, never from what is recorded, watched or unrolled. A kind whose slots
//! change needs a [`Migration`](crate::language::nodes::Migration), and a file in `tests/states`.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::identity::{OwnedSlot, SlotRole};
use crate::compiler::lower::Lowered;
use crate::compiler::model::{Carried, CarriedSlot, IN_A_LOOP, OPTIONAL, StateSection};
use crate::ir::{Effect, Slot};
use crate::language::design::{Design, UnitId};
use crate::language::mix;
use crate::language::nodes::NodeId;

/// A check or a result is named by this many characters of its text.
const LONGEST_TEXT: usize = 1000;

pub fn name(model: &mut Lowered, owned: &[OwnedSlot]) {
    let g = model.g;
    let transient = transient_slots(model);
    let names = Names::new(model, owned);
    let mut parts = IndexMap::<(u8, String), Carried>::new();
    for own in owned.iter().filter(|own| !transient.contains(&own.slots[0])) {
        let (section, mut name) = names.of_slot(own);
        let is_optional = matches!(own.role, SlotRole::Watch(_) | SlotRole::Renewed)
            || own.node.is_some_and(|node| model.design.is_measure(node));
        if is_optional {
            name += OPTIONAL;
        }
        let is_symbol = match own.role {
            SlotRole::Variable(unit) => {
                // A queue also holds its length.
                let ty = model.units.value(g, unit).ty;
                ty.is_symbol && !ty.is_queue()
            }
            _ => false,
        };
        let migration = model.states.migrations.get(&own.slots[0]).copied();
        let new = Carried {
            section,
            name: name.clone(),
            slots: Vec::new(),
            is_symbol,
            is_optional,
            migration,
        };
        let part = parts.entry((section as u8, name)).or_insert(new);
        part.slots.push(CarriedSlot { lowered: own.slot, slots: own.slots.clone() });
    }
    model.outputs.state.carried = parts.into_values().collect();
    keep_alive(model);
}

/// The slots that are computed anew whenever a row settles, or that only watch the run.
fn transient_slots(model: &Lowered) -> FxHashSet<Slot> {
    let dynamics = &model.dynamics;
    let mut slots = model.states.observers.clone();
    slots.extend([dynamics.row, dynamics.stage, dynamics.stop, dynamics.trees.paused]);
    for (_, effect) in &dynamics.effects.settle {
        if let Effect::Store(slot, _) = effect {
            slots.insert(*slot);
        }
    }
    slots
}

/// Nothing that is carried may be pruned, since a later run may read what this one does not.
fn keep_alive(model: &mut Lowered) {
    let g = model.g;
    for slot in model.outputs.state.carried.iter().flat_map(Carried::all_slots) {
        let term = if g.info(slot).len > 1 { g.load_at(slot, 0.0) } else { g.load(slot) };
        model.dynamics.show_lazily(g.level(slot), term);
        if let Some(&derived) = model.states.increments.get(&slot) {
            model
                .outputs
                .state
                .derived
                .insert(slot, model.dynamics.show_lazily(g.level(slot), derived));
        }
    }
}

/// Tells equal names apart, as `x`, `x#2` and so on.
#[derive(Default)]
struct Numbering(FxHashMap<String, usize>);

impl Numbering {
    fn next(&mut self, name: String) -> String {
        let count = self.0.entry(name.clone()).or_default();
        *count += 1;
        if *count == 1 { name } else { format!("{name}#{count}") }
    }
}

struct Names<'s, 'a> {
    model: &'s Lowered<'a>,
    /// A check or a result has no name, and goes by its text.
    of_measures: FxHashMap<UnitId, String>,
    of_nodes: Vec<String>,
    /// Those of the blocks that have continuous states.
    of_blocks: FxHashMap<NodeId, String>,
}

impl<'s, 'a> Names<'s, 'a> {
    fn new(model: &'s Lowered<'a>, owned: &[OwnedSlot]) -> Self {
        let design = model.design;
        let mut of_measures = FxHashMap::default();
        for check in &design.expect {
            let text = format!("expect {}", model.sources.excerpt(check.span, LONGEST_TEXT));
            of_measures.extend(check.settings.iter().map(|setting| (setting.1, text.clone())));
        }
        for &unit in &design.results {
            let Some(node) = design.unit(unit).node else { continue };
            let text = model.sources.excerpt(design.node(node).span, LONGEST_TEXT);
            of_measures.insert(unit, format!("result {text}"));
        }
        let mut names =
            Self { model, of_measures, of_nodes: Vec::new(), of_blocks: FxHashMap::default() };

        let mut numbering = Numbering::default();
        for node in (0..design.nodes.len() as u32).map(NodeId) {
            let name = format!(
                "{}: {}{}",
                names.around(node),
                kind_name(design, node),
                children_tag(design, node)
            );
            names.of_nodes.push(numbering.next(name));
        }
        let states = owned.iter().filter(|own| own.role == SlotRole::ContinuousState);
        let mut blocks: Vec<_> = states.filter_map(|own| own.node).collect();
        blocks.sort_by_key(|block| block.0);
        blocks.dedup();
        let mut numbering = Numbering::default();
        for block in blocks {
            names.of_blocks.insert(block, numbering.next(names.around(block)));
        }
        names
    }

    /// The nearest name around a node.
    fn around(&self, node: NodeId) -> String {
        let design = self.model.design;
        match self.of_measures.get(&design.root_of(node)) {
            Some(text) => text.clone(),
            None => design.full_name(design.node(node).unit),
        }
    }

    fn of_slot(&self, own: &OwnedSlot) -> (StateSection, String) {
        let design = self.model.design;
        let level = self.model.g.level(own.slot);
        let group = level.filter(|&group| design.has_group(group));
        let owner = group.map_or("model", |group| design.group_name(group));
        if let SlotRole::Variable(unit) = own.role {
            return (StateSection::Variables, design.full_name(unit));
        }
        let Some(node) = own.node else {
            let suffix = if own.role == SlotRole::Renewed { " on arrival" } else { "" };
            return (StateSection::Memory, format!("{owner}{suffix}"));
        };
        let of_node = &self.of_nodes[node.0 as usize];
        let name = match own.role {
            SlotRole::ContinuousState => {
                return (StateSection::States, self.of_blocks[&node].clone());
            }
            // A state without them is one in which no arrival has drawn anew.
            SlotRole::Renewed => format!("{} on arrival", self.around(node)),
            SlotRole::Increment => format!("{of_node} increment"),
            SlotRole::Watch(_) => format!("{of_node} counts"),
            SlotRole::Shared(number) => format!("{of_node} {number}"),
            // A loop has its cells in another order than a block for each element has.
            _ if level != group => format!("{of_node}{IN_A_LOOP}"),
            _ => of_node.clone(),
        };
        (StateSection::Memory, name)
    }
}

fn kind_name(design: &Design, node: NodeId) -> &'static str {
    design.kind(node).map_or("value", |kind| kind.name)
}

/// A behavior keeps its place among its children, which means nothing among others. So its name has a
/// hash of their kinds.
fn children_tag(design: &Design, node: NodeId) -> String {
    let children = design.children(node);
    if children.is_empty() || !design.node(node).is_behavior {
        return String::new();
    }
    let kinds = children.iter().map(|&child| kind_name(design, design.bare(child)));
    let hash = kinds.fold(1, |hash, kind| mix(hash, kind.as_bytes()));
    format!(" {:04x}", hash >> 32 & 0xffff)
}
