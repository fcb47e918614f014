//! The tree: its drawing, and what each mark in that stands for.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::Painter;
use crate::language::design::Form;
use crate::language::nodes::{NodeId, Role};
use crate::language::outline::{Nature, OutlineItem};
use crate::tools::service::Address;

/// A larger tree is folded at first, so that about this many nodes are drawn.
const MOST_UNFOLDED: usize = 48;

#[derive(Serialize)]
pub struct Tree {
    svg: Option<String>,
    /// In the order of the replay's nodes: each node, then its transitions, then what is below it.
    items: Vec<Item>,
}

/// What a node has room for.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Room {
    Nothing,
    /// A child that it lacks.
    Child,
    Children,
    /// Children with names.
    States,
    Cases,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    mark: String,
    /// Names it by its labels, and so stays the same while nodes beside it come and go.
    key: String,
    label: String,
    /// The name of the state that it is.
    state: Option<String>,
    /// The state in which it starts, if it is a machine.
    initial: Option<String>,
    address: Option<Address>,
    parent: Option<usize>,
    depth: usize,
    is_transition: bool,
    /// The states that a transition cannot do without.
    ends: Vec<String>,
    room: Room,
    /// `None` if nothing is below it.
    is_folded: Option<bool>,
}

/// For each node of an outline, its parent.
fn parents_of(outline: &[OutlineItem]) -> Vec<Option<usize>> {
    let mut above = Vec::new();
    let mut parents = Vec::new();
    for (lane, outlined) in outline.iter().enumerate() {
        above.truncate(outlined.depth);
        parents.push(above.last().copied());
        above.push(lane);
    }
    parents
}

fn keys_of(outline: &[OutlineItem], parents: &[Option<usize>]) -> Vec<String> {
    let mut keys: Vec<String> = Vec::new();
    let mut namesakes = FxHashMap::<_, usize>::default();
    for (outlined, &parent) in outline.iter().zip(parents) {
        let name = outlined.name.as_ref().or(outlined.key.as_ref()).unwrap_or(&outlined.kind);
        let earlier = namesakes.entry((parent, name)).or_default();
        keys.push(format!("{}/{name}{earlier}", parent.map_or("", |parent| &keys[parent])));
        *earlier += 1;
    }
    keys
}

/// The nodes that are folded unless the user says otherwise. It unfolds from the top, as long as there is room.
fn folded_at_first(outline: &[OutlineItem], child_counts: &[usize]) -> Vec<bool> {
    let mut lanes: Vec<_> = (0..outline.len()).collect();
    lanes.sort_by_key(|&lane| outline[lane].depth);
    let mut is_folded = vec![false; outline.len()];
    let mut drawn = 1;
    for row in lanes.chunk_by(|&a, &b| outline[a].depth == outline[b].depth) {
        drawn += row.iter().map(|&lane| child_counts[lane]).sum::<usize>();
        if drawn > MOST_UNFOLDED && outline[row[0]].depth > 0 {
            // A node with one child is no larger unfolded, and says more.
            for &lane in row {
                is_folded[lane] = child_counts[lane] > 1;
            }
        }
    }
    is_folded
}

impl Painter<'_> {
    /// A node that lacks its children is broken, and only its text tells of which kind it is.
    fn lacks_child(&self, node: NodeId) -> Option<bool> {
        let analysis = &self.session.analysis;
        let node = self.sketcher.design.node(node);
        if !matches!(node.form, Form::Broken) {
            return None;
        }
        let address = self.address(node.span)?;
        let name = analysis.inspect(&address)?.kind?;
        Some(
            analysis
                .palette(&address.file)
                .iter()
                .any(|kind| kind.name == name && kind.takes_children),
        )
    }

    fn room(&self, outlined: &OutlineItem) -> Room {
        let design = self.sketcher.design;
        let Some(kind) = design.kind(outlined.node) else {
            let lacks_child = self.lacks_child(outlined.node) == Some(true);
            return if lacks_child { Room::Child } else { Room::Nothing };
        };
        let takes = |role| kind.params.iter().any(|param| param.role == role);
        // Every node of XML has a list of children, however many it may have.
        let is_open =
            !kind.is_of_library || (outlined.nature == Nature::Control && !kind.takes_one_child);
        if takes(Role::States) {
            Room::States
        } else if takes(Role::Cases) {
            Room::Cases
        } else if (takes(Role::Children) && is_open) || (takes(Role::Inputs) && outlined.is_block) {
            Room::Children
        } else {
            Room::Nothing
        }
    }

    pub(super) fn tree(&self, folds: &BTreeMap<String, bool>) -> Tree {
        let design = self.sketcher.design;
        let outline = self.sketcher.outline();
        let parents = parents_of(&outline);
        let mut child_counts = vec![0; outline.len()];
        for &parent in parents.iter().flatten() {
            child_counts[parent] += 1;
        }
        let at_first = folded_at_first(&outline, &child_counts);

        let mut items = Vec::new();
        let mut item_of_lane = Vec::new();
        let mut folded = FxHashSet::default();
        for (lane, key) in keys_of(&outline, &parents).into_iter().enumerate() {
            let outlined = &outline[lane];
            let is_folded =
                (child_counts[lane] > 0).then(|| *folds.get(&key).unwrap_or(&at_first[lane]));
            if is_folded == Some(true) {
                folded.insert(lane);
            }
            let is_state = parents[lane].is_some_and(|it| outline[it].nature == Nature::Machine);
            let own = items.len();
            item_of_lane.push(own);
            items.push(Item {
                mark: lane.to_string(),
                key: key.clone(),
                label: outlined.label(),
                state: outlined.key.clone().filter(|_| is_state),
                initial: (outlined.nature == Nature::Machine)
                    .then(|| self.sketcher.outliner().first_state(outlined.node)),
                address: self.address(design.node(outlined.node).span),
                parent: parents[lane].map(|parent| item_of_lane[parent]),
                depth: outlined.depth,
                is_transition: false,
                ends: Vec::new(),
                room: self.room(outlined),
                is_folded,
            });
            for (number, arrow) in self.sketcher.outliner().arrows(outlined.node).iter().enumerate()
            {
                let mut ends = vec![arrow.to.clone()];
                if let [only] = &arrow.from[..] {
                    ends.push(only.clone());
                }
                items.push(Item {
                    mark: format!("{lane} {number}"),
                    key: format!("{key}/{number}"),
                    label: format!("{}: {}", arrow.way(), arrow.trigger),
                    state: None,
                    initial: None,
                    address: self.address(design.node(arrow.node).span),
                    parent: Some(own),
                    depth: outlined.depth + 1,
                    is_transition: true,
                    ends,
                    room: Room::Nothing,
                    is_folded: None,
                });
            }
        }
        if outline.is_empty() {
            return Tree { svg: None, items };
        }
        Tree { svg: self.sketcher.tree(&outline, &folded).live_svg().ok(), items }
    }
}
