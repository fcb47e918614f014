//! The cards of a diagram: those of the model or a group, or of one use of a define.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::cards::{Card, Look};
use super::sketch::{Sketch, Sketcher, Wire};
use crate::language::design::{Form, Purpose, Unit, UnitId};
use crate::language::nodes::NodeId;
use crate::language::read::ast::Key;

const LONGEST_FORMULA: usize = 40;

/// A sketch, and the unit that each card shows. The card for a define's `node` comes last, and has none.
#[derive(Default)]
pub struct SignalSketch {
    pub sketch: Sketch,
    pub units: Vec<UnitId>,
}

/// The units that a unit's formula or tree reads, and those that it writes.
struct Neighbours {
    read: IndexSet<UnitId>,
    written: IndexSet<UnitId>,
}

impl Sketcher<'_> {
    fn is_drawn(&self, unit: UnitId) -> bool {
        let Unit { purpose, name, .. } = self.design.unit(unit);
        !matches!(purpose, Purpose::Param | Purpose::Setting(_))
            && !name.text.contains(Key::SEPARATOR)
    }

    fn neighbours(&self, unit: UnitId) -> Neighbours {
        let design = self.design;
        let nodes: Vec<_> = match design.unit(unit).node {
            Some(root) => design.subtree_in_full(root).collect(),
            None => Vec::new(),
        };
        let targets: IndexSet<_> = nodes.iter().flat_map(|&node| design.targets(node)).collect();
        let mut written = IndexSet::new();
        for other in targets.iter().flat_map(|&target| design.written_units(target)) {
            let other = design.unit(other).root;
            if other != unit && self.is_drawn(other) {
                written.insert(other);
            }
        }

        let is_tree = design.unit(unit).purpose == Purpose::Tree;
        let mut read = IndexSet::new();
        for node in nodes {
            let Form::Read(named) = design.node(node).form else { continue };
            let other = design.unit(named).root;
            let is_inner_name = named != unit && other == unit;
            // What a tree keeps for itself is no feedback through the plant.
            let is_kept = written.contains(&other) && design.unit(other).purpose != Purpose::Signal;
            let is_trees_own = is_tree && (other == unit || is_kept);
            if !targets.contains(&node) && !is_inner_name && !is_trees_own && self.is_drawn(other) {
                read.insert(other);
            }
        }
        Neighbours { read, written }
    }

    fn signal_card(&self, id: UnitId) -> Card {
        let design = self.design;
        let unit = self.design.unit(id);
        if design.level_of(id) != self.level {
            let detail = if design.level_of(id).is_none() { "of the model" } else { "" }.to_owned();
            return Card {
                look: Look::Condition,
                title: design.full_name(id),
                detail,
                ..Card::default()
            };
        }
        let has_state = |node: NodeId| {
            design.subtree(node).any(|inner| design.kind(inner).is_some_and(|kind| kind.has_state))
        };
        let look = match unit.purpose {
            Purpose::Tree => Look::Control,
            Purpose::Signal if unit.node.is_some_and(has_state) => Look::Memory,
            Purpose::Signal => Look::Block,
            Purpose::Argument => Look::Condition,
            _ => Look::Variable,
        };
        let title = unit.name.as_str().to_owned();
        let mut card = Card { look, title, ..Card::default() };
        if let (Purpose::Signal | Purpose::Argument, Some(node)) = (unit.purpose, unit.node) {
            card.detail = self.sources.excerpt(design.node(node).span, LONGEST_FORMULA);
        }
        if unit.purpose != Purpose::Tree && unit.root == id {
            card.name = Some(card.title.clone());
        }
        let mut values = self.observables().into_iter().flat_map(|seen| &seen.values);
        if let Some(value) = values.find(|value| value.unit == id) {
            card.value = self.value(&value.columns);
        }
        card
    }

    /// For each unit that is part of an algebraic loop, the number of that loop.
    fn loops(&self) -> FxHashMap<UnitId, usize> {
        let mut loop_of = FxHashMap::default();
        for (number, members) in self.loops.iter().enumerate() {
            for &member in members {
                loop_of.insert(self.design.unit(member).root, number);
            }
        }
        loop_of
    }

    /// The signals, and what they read. A diagram that is edited also has what nothing reads yet.
    pub fn diagram(&self) -> SignalSketch {
        let design = self.design;
        let owner = design.owner(self.level);
        let names = design.scope(owner.scope).names.keys();
        let own: Vec<_> = names.filter_map(|name| design.find(owner.scope, name)).collect();
        let with =
            |purpose| own.iter().copied().filter(move |&it| design.unit(it).purpose == purpose);
        let mut units: IndexSet<_> = with(Purpose::Signal).collect();
        if units.is_empty() && !self.is_marked {
            return SignalSketch::default();
        }
        let mut connections = Vec::new();
        // The tree comes first, so that the loop through it starts there.
        for &unit in owner.tree.iter().chain(&units) {
            let Neighbours { read, written } = self.neighbours(unit);
            connections.extend(read.into_iter().map(|from| (from, unit)));
            connections.extend(written.into_iter().map(|to| (unit, to)));
        }
        if self.is_marked {
            let variables = with(Purpose::Variable).chain(with(Purpose::Command));
            units.extend(
                variables.filter(|&unit| self.is_drawn(unit) && !design.is_undeclared(unit)),
            );
        }
        self.joined(units, connections)
    }

    fn joined(
        &self,
        mut units: IndexSet<UnitId>,
        connections: Vec<(UnitId, UnitId)>,
    ) -> SignalSketch {
        let mut sketch = Sketch::default();
        let loop_of = self.loops();
        for (from, to) in connections {
            let is_looped = loop_of.contains_key(&from) && loop_of.get(&from) == loop_of.get(&to);
            let (from, _) = units.insert_full(from);
            let (to, _) = units.insert_full(to);
            sketch.wires.push(Wire { from, to, label: String::new(), is_looped });
        }
        for (at, &unit) in units.iter().enumerate() {
            let mut card = Card { mark: self.mark(at), ..self.signal_card(unit) };
            if loop_of.contains_key(&unit) {
                card.look = Look::Looped;
            }
            sketch.cards.push(card);
        }
        SignalSketch { sketch, units: units.into_iter().collect() }
    }

    /// The arguments, variables and signals of a use of a define, and its `node`.
    pub fn inside(&self, instance: NodeId) -> SignalSketch {
        let design = self.design;
        let Form::Instance(scope, output) = design.node(instance).form else {
            return SignalSketch::default();
        };
        let Some(used) = &design.scope(scope).used else { return SignalSketch::default() };
        let mut units: IndexSet<_> = used.units.iter().copied().collect();
        let read_by = |root: NodeId| {
            let mut read = IndexSet::new();
            for node in design.subtree(root) {
                let Form::Read(unit) = design.node(node).form else { continue };
                let is_outside = design.unit(unit).root == unit && self.is_drawn(unit);
                if used.units.contains(&unit) || is_outside {
                    read.insert(unit);
                }
            }
            read
        };
        let mut connections = Vec::new();
        for &unit in &used.units {
            if let Unit { purpose: Purpose::Signal, node: Some(node), .. } = *design.unit(unit) {
                connections.extend(read_by(node).into_iter().map(|from| (from, unit)));
            }
        }
        let sources = read_by(output);
        units.extend(&sources);

        let mut inside = self.joined(units, connections);
        let to = inside.units.len();
        for (from, unit) in inside.units.iter().enumerate() {
            if sources.contains(unit) {
                inside.sketch.wires.push(Wire { from, to, label: String::new(), is_looped: false });
            }
        }
        inside.sketch.cards.push(Card {
            look: Look::State,
            title: used.define.as_str().to_owned(),
            detail: self.sources.excerpt(design.node(output).span, LONGEST_FORMULA),
            mark: self.mark(to),
            ..Card::default()
        });
        inside
    }
}
