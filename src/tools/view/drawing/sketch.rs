//! The cards of a tree or a diagram, and what joins them.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::cards::{Badge, Card, Look};
use crate::compiler::model::{Column, Lane, Observables, Outcome};
use crate::ir::Level;
use crate::language::design::{Form, Purpose, Unit, UnitId, owner_index};
use crate::language::nodes::NodeId;
use crate::language::outline::{Nature, Outliner};
use crate::language::read::ast::Key;
use crate::runtime::sim::{Compiled, Run};

const LONGEST_FORMULA: usize = 40;

pub struct Wire {
    pub from: usize,
    pub to: usize,
    pub label: String,
    pub is_looped: bool,
}

pub struct Transition {
    pub machine: usize,
    /// `None` for the way in, or for any state.
    pub from: Option<usize>,
    pub to: usize,
    pub label: String,
}

/// In a tree, a card comes after its parent, and `wires[i]` leads to `cards[i + 1]`.
#[derive(Default)]
pub struct Sketch {
    pub heading: String,
    pub is_tree: bool,
    pub cards: Vec<Card>,
    pub wires: Vec<Wire>,
    pub transitions: Vec<Transition>,
    /// In a tree, the card of a named node and that of a node that reads it, sorted.
    pub links: Vec<(usize, usize)>,
}

impl Sketch {
    fn add_below(&mut self, parent: Option<usize>, label: String, card: Card) -> usize {
        let to = self.cards.len();
        if let Some(from) = parent {
            self.wires.push(Wire { from, to, label, is_looped: false });
        }
        self.cards.push(card);
        to
    }
}

/// What the nodes at one depth of a tree hang from.
#[derive(Clone, Copy, Default)]
struct Parent {
    card: Option<usize>,
    is_machine: bool,
}

/// The units that a unit's formula or tree reads, and those that it writes.
struct Neighbours {
    read: IndexSet<UnitId>,
    written: IndexSet<UnitId>,
}

pub struct Sketcher<'a> {
    pub model: &'a Compiled,
    pub level: Level,
    pub run: Option<&'a Run>,
}

impl Sketcher<'_> {
    fn observables(&self) -> &Observables {
        &self.model.outputs.observables[owner_index(self.level)]
    }

    /// A group shows its first agent.
    fn run(&self) -> Option<&Run> {
        if self.model.program.size(self.level) > 0 { self.run } else { None }
    }

    fn heading(&self, what: &str) -> String {
        let Some(group) = self.level else { return what.to_owned() };
        let name = self.model.design.group_name(group);
        match self.model.program.size(self.level) {
            1 => format!("{name}: {what}"),
            _ if self.run().is_some() => format!("{name}[0]: {what}"),
            size => format!("{name} ({size} agents): {what}"),
        }
    }

    fn value(&self, columns: &[Column]) -> Option<String> {
        if columns.is_empty() {
            return None;
        }
        Some(format!("= {}", self.run()?.brief(columns, 0, 4, 3)))
    }

    fn outliner(&self) -> Outliner<'_> {
        Outliner { design: &self.model.design, sources: self.model.sources(), has_inputs: false }
    }

    /// Whether a block has state, not counting that of its inputs.
    fn has_own_state(&self, block: NodeId) -> bool {
        let design = &self.model.design;
        let has_state = |node| design.kind(node).is_some_and(|kind| kind.has_state);
        let Form::Instance(scope, _) = design.node(block).form else { return has_state(block) };
        let given = design.scope(scope).used.iter().flat_map(|used| &used.given);
        let is_given = |node| given.clone().any(|given| design.holds(given.1, node));
        design.subtree(block).any(|node| has_state(node) && !is_given(node))
    }

    fn card(&self, lane: &Lane) -> Card {
        let outlined = &lane.outlined;
        let (title, detail) = match &outlined.name {
            Some(name) => (name.clone(), outlined.text()),
            None if outlined.kind.is_empty() => (outlined.detail.clone(), String::new()),
            None => (outlined.kind.clone(), outlined.detail.clone()),
        };
        let look = match outlined.nature {
            _ if outlined.is_block && self.has_own_state(outlined.node) => Look::Memory,
            _ if outlined.is_block => Look::Block,
            Nature::Action => Look::Action,
            Nature::Condition | Nature::Input => Look::Condition,
            _ => Look::Control,
        };
        let outcome =
            self.run().and_then(|run| run.outcome(lane.latest, 0, self.observables().period));
        let value = outcome.map(|outcome| match self.value(&lane.value) {
            Some(value) if matches!(outcome, Outcome::Success | Outcome::Failure) => value,
            _ => outcome.name().to_owned(),
        });
        Card { look, title, detail, value, outcome, ..Card::default() }
    }

    pub fn tree(&self) -> Sketch {
        let lanes = &self.observables().lanes;
        let mut sketch =
            Sketch { heading: self.heading("tree"), is_tree: true, ..Sketch::default() };
        // One for each depth above the present node.
        let mut parents: Vec<Parent> = Vec::new();
        // These two wait for the next card.
        let mut badges = Vec::new();
        let mut wire_label = String::new();
        let mut machines = Vec::new();
        let mut states = FxHashMap::default();
        let mut card_of_lane = Vec::new();
        for lane @ Lane { outlined, .. } in lanes {
            parents.truncate(outlined.depth);
            let Parent { card: mut parent, is_machine } =
                parents.last().copied().unwrap_or_default();
            let mut card = self.card(lane);
            match outlined.key.clone() {
                Some(title) if is_machine => {
                    let state = Card {
                        look: Look::State,
                        title: title.clone(),
                        outcome: card.outcome,
                        ..Card::default()
                    };
                    let state = sketch.add_below(parent, String::new(), state);
                    states.insert((parent, title), state);
                    parent = Some(state);
                }
                Some(case) => wire_label = case,
                None => {}
            }
            card_of_lane.push(sketch.cards.len());
            // A decorator is a badge on the next card.
            if outlined.nature == Nature::Decorator {
                badges.push(Badge { text: outlined.label_without_key(), outcome: card.outcome });
                parents.push(Parent { card: parent, is_machine: false });
                continue;
            }
            card.badges = std::mem::take(&mut badges);
            let own = sketch.add_below(parent, std::mem::take(&mut wire_label), card);
            let is_machine = outlined.nature == Nature::Machine;
            parents.push(Parent { card: Some(own), is_machine });
            if is_machine {
                machines.push((own, outlined.node));
            }
        }
        for (machine, node) in machines {
            let state = |name: &str| states.get(&(Some(machine), name.to_owned())).copied();
            sketch.transitions.extend(self.transitions(machine, node, state));
        }
        let outline: Vec<_> = lanes.iter().map(|lane| &lane.outlined).collect();
        let links = self.outliner().links(&outline).into_iter();
        sketch.links = links.map(|(from, to)| (card_of_lane[from], card_of_lane[to])).collect();
        sketch.links.retain(|(from, to)| from != to);
        sketch.links.sort_unstable();
        sketch.links.dedup();
        sketch
    }

    fn transitions(
        &self,
        machine: usize,
        node: NodeId,
        state: impl Fn(&str) -> Option<usize>,
    ) -> Vec<Transition> {
        let outliner = self.outliner();
        let mut transitions = Vec::new();
        let mut add = |from: Option<usize>, to: &str, label: String| {
            if let Some(to) = state(to) {
                transitions.push(Transition { machine, from, to, label });
            }
        };
        add(None, &outliner.first_state(node), "start".to_owned());
        for arrow in outliner.arrows(node) {
            for from in &arrow.from {
                add(state(from), &arrow.to, arrow.trigger.clone());
            }
            if arrow.from.is_empty() {
                add(None, &arrow.to, format!("any: {}", arrow.trigger));
            }
        }
        transitions
    }

    fn is_drawn(&self, unit: UnitId) -> bool {
        let Unit { purpose, name, .. } = self.model.design.unit(unit);
        !matches!(purpose, Purpose::Param | Purpose::Setting(_))
            && !name.text.contains(Key::SEPARATOR)
    }

    fn neighbours(&self, unit: UnitId) -> Neighbours {
        let design = &self.model.design;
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

    fn signal_card(&self, id: UnitId, columns: Option<&[Column]>) -> Card {
        let design = &self.model.design;
        let unit = self.model.design.unit(id);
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
            _ => Look::Variable,
        };
        let title = unit.name.as_str().to_owned();
        let mut card = Card { look, title, ..Card::default() };
        if let (Purpose::Signal, Some(node)) = (unit.purpose, unit.node) {
            card.detail = self.model.sources().excerpt(design.node(node).span, LONGEST_FORMULA);
        }
        if let Some(columns) = columns {
            card.name = Some(card.title.clone());
            card.value = self.value(columns);
        }
        card
    }

    /// For each unit that is part of an algebraic loop, the number of that loop.
    fn loops(&self) -> FxHashMap<UnitId, usize> {
        let mut loop_of = FxHashMap::default();
        for (number, members) in self.model.outputs.loops.iter().enumerate() {
            for &member in members {
                loop_of.insert(self.model.design.unit(member).root, number);
            }
        }
        loop_of
    }

    pub fn diagram(&self) -> Sketch {
        let design = &self.model.design;
        let values = self.observables().values.iter();
        let values: IndexMap<_, _> = values.map(|value| (value.unit, &value.columns[..])).collect();
        let mut units: IndexSet<_> = values.keys().copied().collect();
        units.retain(|&unit| design.unit(unit).purpose == Purpose::Signal);
        if units.is_empty() {
            return Sketch::default();
        }
        let mut connections = Vec::new();
        // The tree comes first, so that the loop through it starts there.
        for &unit in design.owner(self.level).tree.iter().chain(&units) {
            let Neighbours { read, written } = self.neighbours(unit);
            connections.extend(read.into_iter().map(|from| (from, unit)));
            connections.extend(written.into_iter().map(|to| (unit, to)));
        }

        let mut sketch = Sketch { heading: self.heading("signals"), ..Sketch::default() };
        let loop_of = self.loops();
        for (from, to) in connections {
            let is_looped = loop_of.contains_key(&from) && loop_of.get(&from) == loop_of.get(&to);
            let (from, _) = units.insert_full(from);
            let (to, _) = units.insert_full(to);
            sketch.wires.push(Wire { from, to, label: String::new(), is_looped });
        }
        for unit in units {
            let mut card = self.signal_card(unit, values.get(&unit).copied());
            if loop_of.contains_key(&unit) {
                card.look = Look::Looped;
            }
            sketch.cards.push(card);
        }
        sketch
    }
}
