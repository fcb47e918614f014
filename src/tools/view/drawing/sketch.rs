//! The cards of a tree or a diagram, and what joins them.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::cards::{Card, Look};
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

pub struct MachineEdge {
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
    pub transitions: Vec<MachineEdge>,
    /// In a tree, the card of a named node and that of a node that reads it, sorted.
    pub links: Vec<(usize, usize)>,
}

impl Sketch {
    fn add_below(&mut self, parent: Option<usize>, label: String, card: Card) -> usize {
        let to = self.cards.len();
        self.wires.extend(parent.map(|from| Wire { from, to, label, is_looped: false }));
        self.cards.push(card);
        to
    }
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
        self.run.filter(|_| self.model.program.size(self.level) > 0)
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
        let run = self.run().filter(|_| !columns.is_empty())?;
        Some(format!("= {}", run.brief(columns, 0, 4, 3)))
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
        let mut sketch =
            Sketch { heading: self.heading("tree"), is_tree: true, ..Sketch::default() };
        // For each depth: the card that the next nodes hang from, and whether that is a machine.
        let mut parents = Vec::<(Option<usize>, bool)>::new();
        let mut machines = Vec::new();
        let mut badges = Vec::new();
        let mut case = String::new();
        let mut states = FxHashMap::default();
        let mut card_of_lane = Vec::new();
        for lane @ Lane { outlined, .. } in &self.observables().lanes {
            parents.truncate(outlined.depth);
            let (mut parent, is_state) = parents.last().copied().unwrap_or_default();
            let card = self.card(lane);
            match outlined.key.clone() {
                Some(title) if is_state => {
                    let state = Card {
                        look: Look::State,
                        title: title.clone(),
                        outcome: card.outcome,
                        ..Card::default()
                    };
                    let state = sketch.add_below(parent, String::new(), state);
                    states.insert((parent.replace(state), title), state);
                }
                Some(key) => case = key,
                None => {}
            }
            // A decorator is a badge on the next card.
            card_of_lane.push(sketch.cards.len());
            if outlined.nature == Nature::Decorator {
                badges.push((outlined.label_without_key(), card.outcome));
                parents.push((parent, false));
                continue;
            }
            let own = sketch.add_below(
                parent,
                std::mem::take(&mut case),
                Card { badges: std::mem::take(&mut badges), ..card },
            );
            parents.push((Some(own), outlined.nature == Nature::Machine));
            machines.extend((outlined.nature == Nature::Machine).then_some((own, outlined.node)));
        }
        for (machine, node) in machines {
            sketch.transitions.extend(self.transitions(machine, node, |name| {
                states.get(&(Some(machine), name.to_owned())).copied()
            }));
        }
        let outline: Vec<_> = self.observables().lanes.iter().map(|lane| &lane.outlined).collect();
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
    ) -> Vec<MachineEdge> {
        let outliner = self.outliner();
        let mut all = vec![(None, outliner.first_state(node), "start".to_owned())];
        for arrow in outliner.arrows(node) {
            all.extend(
                arrow
                    .from
                    .iter()
                    .map(|from| (state(from), arrow.to.clone(), arrow.trigger.clone())),
            );
            all.extend(
                arrow.from.is_empty().then(|| (None, arrow.to, format!("any: {}", arrow.trigger))),
            );
        }
        all.into_iter()
            .filter_map(|(from, to, label)| {
                Some(MachineEdge { machine, from, to: state(&to)?, label })
            })
            .collect()
    }

    /// The named things that a unit's formula or tree reads, and those that it writes.
    fn neighbours(&self, unit: UnitId) -> [IndexSet<UnitId>; 2] {
        let design = &self.model.design;
        let nodes =
            || design.unit(unit).node.into_iter().flat_map(|node| design.subtree_in_full(node));
        let targets: IndexSet<_> = nodes().flat_map(|node| design.targets(node)).collect();
        let read = nodes().filter(|node| !targets.contains(node)).filter_map(|node| {
            match design.node(node).form {
                Form::Read(other) if other == unit || design.unit(other).root != unit => {
                    Some(design.unit(other).root)
                }
                _ => None,
            }
        });
        let is_drawn = |&other: &UnitId| {
            let Unit { purpose, name, .. } = design.unit(other);
            !matches!(purpose, Purpose::Param | Purpose::Setting(_))
                && !name.text.contains(Key::SEPARATOR)
        };
        let written = targets
            .iter()
            .flat_map(|&target| design.written_units(target))
            .map(|other| design.unit(other).root);
        let written: IndexSet<_> =
            written.filter(|&other| other != unit && is_drawn(&other)).collect();
        let is_tree = design.unit(unit).purpose == Purpose::Tree;
        // What a tree keeps for itself is no feedback through the plant.
        let is_own = |other: &UnitId| {
            is_tree
                && (*other == unit
                    || (written.contains(other) && design.unit(*other).purpose != Purpose::Signal))
        };
        [read.filter(|other| is_drawn(other) && !is_own(other)).collect(), written]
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
        let formula = unit.node.filter(|_| unit.purpose == Purpose::Signal);
        let formula = formula
            .map(|node| self.model.sources().excerpt(design.node(node).span, LONGEST_FORMULA));
        let title = unit.name.as_str().to_owned();
        let name = columns.map(|_| title.clone());
        let value = columns.and_then(|columns| self.value(columns));
        Card { look, title, detail: formula.unwrap_or_default(), name, value, ..Card::default() }
    }

    pub fn diagram(&self) -> Sketch {
        let design = &self.model.design;
        let values = &self.observables().values;
        let values: IndexMap<_, _> =
            values.iter().map(|(unit, columns)| (*unit, &columns[..])).collect();
        let signals =
            values.keys().copied().filter(|&unit| design.unit(unit).purpose == Purpose::Signal);
        let (mut units, mut pairs): (IndexSet<_>, _) = (signals.collect(), Vec::new());
        if units.is_empty() {
            return Sketch::default();
        }
        // The tree comes first, so that the loop through it starts there.
        for unit in design.owner(self.level).tree.into_iter().chain(units.clone()) {
            let [read, written] = self.neighbours(unit);
            pairs.extend(
                read.into_iter()
                    .map(|from| (from, unit))
                    .chain(written.into_iter().map(|to| (unit, to))),
            );
        }
        units.extend(pairs.iter().flat_map(|&(from, to)| [from, to]));
        let loops = self.model.outputs.loops.iter().enumerate();
        let loop_of: FxHashMap<_, _> = loops
            .flat_map(|(at, members)| members.iter().map(move |&unit| (design.unit(unit).root, at)))
            .collect();
        let card = |unit: &UnitId| {
            let card = self.signal_card(*unit, values.get(unit).copied());
            Card { look: if loop_of.contains_key(unit) { Look::Looped } else { card.look }, ..card }
        };
        let wire = |(from, to): (UnitId, UnitId)| {
            let is_looped = loop_of.get(&from).is_some_and(|own| loop_of.get(&to) == Some(own));
            Some(Wire {
                from: units.get_index_of(&from)?,
                to: units.get_index_of(&to)?,
                label: String::new(),
                is_looped,
            })
        };
        let cards = units.iter().map(card).collect();
        let wires = pairs.into_iter().filter_map(wire).collect();
        Sketch { heading: self.heading("signals"), cards, wires, ..Sketch::default() }
    }
}
