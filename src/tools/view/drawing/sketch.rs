//! Cards and what joins them, and those of a tree. `signals` has those of a diagram.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cards::{Badge, Card, Look};
use crate::compiler::model::{Column, Observables, Outcome};
use crate::foundation::diagnostic::Sources;
use crate::ir::Level;
use crate::language::design::{Design, Form, UnitId, owner_index};
use crate::language::nodes::NodeId;
use crate::language::outline::{Nature, OutlineItem, Outliner};
use crate::runtime::sim::{Compiled, Run};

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
    pub mark: Option<String>,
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

pub struct Sketcher<'a> {
    pub design: &'a Design,
    pub sources: &'a Sources,
    /// The signals of each algebraic loop.
    pub loops: &'a [Vec<UnitId>],
    pub level: Level,
    /// A group shows its first agent.
    pub run: Option<&'a Run>,
    /// Whether the cards get marks, by which the workbench finds them.
    pub is_marked: bool,
}

impl<'a> Sketcher<'a> {
    pub fn of(model: &'a Compiled, level: Level, run: Option<&'a Run>) -> Self {
        Self {
            design: &model.design,
            sources: model.sources(),
            loops: &model.outputs.loops,
            level,
            run: run.filter(|_| model.program.size(level) > 0),
            is_marked: false,
        }
    }

    pub(super) fn observables(&self) -> Option<&'a Observables> {
        Some(&self.run?.model.outputs.observables[owner_index(self.level)])
    }

    pub(super) fn mark(&self, mark: impl ToString) -> Option<String> {
        self.is_marked.then(|| mark.to_string())
    }

    pub(super) fn value(&self, columns: &[Column]) -> Option<String> {
        if columns.is_empty() {
            return None;
        }
        Some(format!("= {}", self.run?.brief(columns, 0, 4, 3)))
    }

    /// The nodes of the tree, each before those below it. A compiled model has a lane for each.
    pub fn outline(&self) -> Vec<OutlineItem> {
        let tree = self.design.owner(self.level).tree;
        match tree.and_then(|tree| self.design.unit(tree).node) {
            Some(root) => Outliner { has_inputs: true, ..self.outliner() }.outline(root),
            None => Vec::new(),
        }
    }

    pub fn outliner(&self) -> Outliner<'a> {
        Outliner { design: self.design, sources: self.sources, has_inputs: false }
    }

    /// Whether a block has state, not counting that of its inputs.
    fn has_own_state(&self, block: NodeId) -> bool {
        let design = self.design;
        let has_state = |node| design.kind(node).is_some_and(|kind| kind.has_state);
        let Form::Instance(scope, _) = design.node(block).form else { return has_state(block) };
        let given = design.scope(scope).used.iter().flat_map(|used| &used.given);
        let is_given = |node| given.clone().any(|given| design.holds(given.1, node));
        design.subtree(block).any(|node| has_state(node) && !is_given(node))
    }

    fn card(&self, lane: usize, outlined: &OutlineItem) -> Card {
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
        let mut card = Card { look, title, detail, mark: self.mark(lane), ..Card::default() };
        if let (Some(run), Some(Observables { lanes, period, .. })) = (self.run, self.observables())
        {
            card.outcome = run.outcome(lanes[lane].latest, 0, *period);
            card.value = card.outcome.map(|outcome| match self.value(&lanes[lane].value) {
                Some(value) if matches!(outcome, Outcome::Success | Outcome::Failure) => value,
                _ => outcome.name().to_owned(),
            });
        }
        card
    }

    /// A node's mark is its place in `outline`. Its state's has "state" after that, and its
    /// transitions' have their numbers. What is below the `folded` nodes is left out.
    pub fn tree(&self, outline: &[OutlineItem], folded: &FxHashSet<usize>) -> Sketch {
        let mut sketch = Sketch { is_tree: true, ..Sketch::default() };
        // One for each depth above the present node.
        let mut parents: Vec<Parent> = Vec::new();
        // These two wait for the next card.
        let mut badges = Vec::new();
        let mut wire_label = String::new();
        let mut machines = Vec::new();
        let mut states = FxHashMap::default();
        let mut card_of_lane = Vec::new();
        while let Some(outlined) = outline.get(card_of_lane.len()) {
            let lane = card_of_lane.len();
            parents.truncate(outlined.depth);
            let Parent { card: mut parent, is_machine } =
                parents.last().copied().unwrap_or_default();
            let mut card = self.card(lane, outlined);
            match outlined.key.clone() {
                Some(title) if is_machine => {
                    let state = Card {
                        look: Look::State,
                        title: title.clone(),
                        outcome: card.outcome,
                        mark: self.mark(format!("{lane} state")),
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
            if folded.contains(&lane) {
                let below = outline[lane + 1..].iter().take_while(|it| it.depth > outlined.depth);
                let hidden = below.count();
                card.value = Some(format!("{hidden} more"));
                card_of_lane.extend(std::iter::repeat_n(sketch.cards.len(), hidden));
            } else if outlined.nature == Nature::Decorator {
                // A decorator is a badge on the next card.
                let text = outlined.label_without_key();
                badges.push(Badge { text, outcome: card.outcome, mark: card.mark });
                parents.push(Parent { card: parent, is_machine: false });
                continue;
            }
            card.badges = std::mem::take(&mut badges);
            let own = sketch.add_below(parent, std::mem::take(&mut wire_label), card);
            let is_machine = outlined.nature == Nature::Machine;
            parents.push(Parent { card: Some(own), is_machine });
            if is_machine {
                machines.push((own, lane));
            }
        }
        for (machine, lane) in machines {
            let state = |name: &str| states.get(&(Some(machine), name.to_owned())).copied();
            sketch.transitions.extend(self.transitions(machine, lane, outline[lane].node, state));
        }
        let outline: Vec<_> = outline.iter().collect();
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
        lane: usize,
        node: NodeId,
        state: impl Fn(&str) -> Option<usize>,
    ) -> Vec<Transition> {
        let outliner = self.outliner();
        let mut transitions = Vec::new();
        let mut add = |from: Option<usize>, to: &str, label: String, mark: Option<String>| {
            if let Some(to) = state(to) {
                transitions.push(Transition { machine, from, to, label, mark });
            }
        };
        add(None, &outliner.first_state(node), "start".to_owned(), None);
        for (number, arrow) in outliner.arrows(node).into_iter().enumerate() {
            let mark = self.mark(format!("{lane} {number}"));
            for from in &arrow.from {
                add(state(from), &arrow.to, arrow.trigger.clone(), mark.clone());
            }
            if arrow.from.is_empty() {
                add(None, &arrow.to, format!("any: {}", arrow.trigger), mark);
            }
        }
        transitions
    }
}
