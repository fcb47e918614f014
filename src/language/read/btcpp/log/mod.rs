//! What a robot's tree did, from its `.btlog`.
//!
//! A log holds the tree, and each change of a node's status with its time. It does not say where a tick
//! starts, so [`ticks`] finds that. [`casting`] matches the nodes of a tree, which may have been edited,
//! with those of the log, and writes the script that they are to follow.

mod casting;
mod ticks;

use std::path::Path;

pub(super) use casting::Casting;
use rustc_hash::FxHashMap;

use super::forest::type_of;
use super::{builtin, called_tree, ports};
use crate::foundation::diagnostic::{Diagnostic, Result, Sources};
use crate::foundation::syntax::btlog::{self, Status};
use crate::foundation::syntax::xml::{self, Element};
use crate::foundation::syntax::{DEEPEST, too_deep};
use crate::language::nodes::Kind;
use crate::language::nodes::btcpp::LoggedTick;

/// These decide a node's result in its place, so they are part of what it is.
const FORCING_CONDITIONS: [&str; 2] = ["_successIf", "_failureIf"];

/// What tells a node from others.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    tag: String,
    /// A log gives a node without a name its tag for one.
    name: String,
    /// In the order of their names.
    ports: Vec<(String, String)>,
}

impl Identity {
    fn of(element: &Element) -> Self {
        let tag = type_of(element).as_str();
        let name = element.get("name").map(|name| name.as_str()).filter(|name| !name.is_empty());
        let forcing = element
            .attributes
            .iter()
            .filter(|(name, _)| FORCING_CONDITIONS.contains(&name.as_str()));
        let mut ports: Vec<_> = ports(element)
            .chain(forcing)
            .map(|(name, value)| (name.as_str().to_owned(), value.as_str().to_owned()))
            .collect();
        ports.sort();
        Self { tag: tag.to_owned(), name: name.unwrap_or(tag).to_owned(), ports }
    }

    /// What a message calls it.
    fn label(&self) -> String {
        if self.name == self.tag {
            format!("`{}`", self.tag)
        } else {
            format!("`{}` ({})", self.name, self.tag)
        }
    }
}

struct LoggedNode {
    identity: Identity,
    parent: Option<usize>,
    is_leaf: bool,
    is_condition: bool,
    /// `None` for one of the robot's own.
    kind: Option<&'static Kind>,
}

#[derive(Clone, Copy)]
pub struct Transition {
    /// Since the logger was made. It never goes back.
    pub seconds: f64,
    /// The node's place from the top down, with the subtrees written out.
    pub node: usize,
    pub from: Status,
    pub to: Status,
}

pub struct RobotLog {
    nodes: Vec<LoggedNode>,
    pub transitions: Vec<Transition>,
}

/// Lists the nodes of a log's XML, in which each call of a subtree has the next tree to itself.
struct Lister<'x> {
    trees: std::vec::IntoIter<&'x Element>,
    conditions: Vec<&'x str>,
    nodes: Vec<LoggedNode>,
    places: FxHashMap<u16, usize>,
}

impl<'x> Lister<'x> {
    fn next_tree(&mut self, parent: Option<usize>, caller: &Element, depth: usize) -> Result<()> {
        match self.trees.next().and_then(|tree| tree.children.first()) {
            Some(root) => self.node(root, parent, depth),
            None => Err(Diagnostic::error(caller.tag.span, "the log lacks a tree for this")),
        }
    }

    fn node(&mut self, element: &'x Element, parent: Option<usize>, depth: usize) -> Result<()> {
        if depth > DEEPEST {
            return Err(too_deep(element.tag.span));
        }
        let place = self.nodes.len();
        let Some(uid) = element.get("_uid").and_then(|uid| uid.as_str().parse().ok()) else {
            return Err(Diagnostic::error(element.tag.span, "this node of the log has no `_uid`"));
        };
        self.places.insert(uid, place);
        let tag = type_of(element).as_str();
        let calls_tree = called_tree(element).is_some();
        self.nodes.push(LoggedNode {
            identity: Identity::of(element),
            parent,
            is_leaf: element.children.is_empty() && !calls_tree,
            is_condition: self.conditions.contains(&tag),
            kind: builtin(tag).map(|builtin| &builtin.kind),
        });
        if calls_tree {
            return self.next_tree(Some(place), element, depth + 1);
        }
        element.children.iter().try_for_each(|child| self.node(child, Some(place), depth + 1))
    }
}

impl RobotLog {
    /// The log's XML becomes a source. It can also be loaded as a tree, by the log's own path.
    pub fn read(path: &Path, sources: &mut Sources) -> Result<Self> {
        let btlog::Log { xml, changes } = btlog::read(path)?;
        let root = xml::parse(sources.add_file(path, &*xml), &xml)?;
        let with_tag =
            |tag: &'static str| root.children.iter().filter(move |child| child.tag.as_str() == tag);
        let models = with_tag("TreeNodesModel").flat_map(|models| &models.children);
        let conditions = models.filter(|model| model.tag.as_str() == "Condition");
        let mut lister = Lister {
            trees: with_tag("BehaviorTree").collect::<Vec<_>>().into_iter(),
            conditions: conditions.filter_map(|model| Some(model.get("ID")?.as_str())).collect(),
            nodes: Vec::new(),
            places: FxHashMap::default(),
        };
        lister.next_tree(None, &root, 0)?;

        let mut statuses = vec![Status::Idle; lister.nodes.len()];
        let mut transitions = Vec::with_capacity(changes.len());
        let mut seconds: f64 = 0.0;
        for (number, change) in changes.into_iter().enumerate() {
            let Some(&node) = lister.places.get(&change.uid) else {
                let message = format!(
                    "{} is damaged: its change number {} is of no node",
                    path.display(),
                    number + 1
                );
                return Err(Diagnostic::plain(message).hint("copy the log again"));
            };
            seconds = seconds.max(change.seconds);
            let from = std::mem::replace(&mut statuses[node], change.status);
            transitions.push(Transition { seconds, node, from, to: change.status });
        }
        Ok(Self { nodes: lister.nodes, transitions })
    }

    /// The ticks that are whole and changed something, and the time between two ticks.
    pub fn ticks(&self) -> Result<(Vec<LoggedTick>, f64)> {
        let (ticks, period) = ticks::find(self);
        if ticks.is_empty() {
            return Err(Diagnostic::plain("this log holds no whole tick from a start of its tree")
                .hint("make the logger before the tree's first tick"));
        }
        Ok((ticks, period))
    }
}
