//! Gives each node of a tree its part in a log, and writes down what each part did.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::super::forest::{Forest, type_of};
use super::super::{XmlTranslator, builtin};
use super::{FORCING_CONDITIONS, Identity, LoggedNode, RobotLog, Transition};
use crate::foundation::diagnostic::{Result, Sources};
use crate::foundation::syntax::btlog::Status;
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::xml::Element;
use crate::language::nodes::Property;
use crate::language::nodes::btcpp::{Answer, Deed, LOGGED, LogScript, Part, PartSort};
use crate::language::read::ast::Ast;

pub struct Casting {
    /// The nodes that share an identity share a part.
    parts: IndexMap<Identity, PartSort>,
    /// The keys that the tree's scripts assign to.
    assigned: FxHashSet<String>,
    script: LogScript,
}

fn sort_of(node: &LoggedNode) -> Option<PartSort> {
    let is_timed = |kind: &crate::language::nodes::Kind| {
        [Property::Waits, Property::LimitsTime, Property::Throttles]
            .into_iter()
            .any(|it| kind.has(it))
    };
    match node.kind {
        _ if node.is_leaf && node.is_condition => Some(PartSort::Condition),
        None if node.is_leaf => Some(PartSort::Action),
        Some(kind) if is_timed(kind) => Some(PartSort::Timer),
        _ => None,
    }
}

/// The timer that a transition shows to have expired, if it does.
fn expired(log: &RobotLog, Transition { node, from, to, .. }: Transition) -> Option<usize> {
    let has = |node: usize, property| log.nodes[node].kind.is_some_and(|kind| kind.has(property));
    if log.nodes[node].is_leaf && has(node, Property::Waits) && to == Status::Success {
        return Some(node);
    }
    let parent = log.nodes[node].parent?;
    let is_halted = from == Status::Running && to == Status::Idle;
    let starts = from != Status::Running && to != Status::Idle;
    let waits = has(parent, Property::Waits) || has(parent, Property::Throttles);
    ((has(parent, Property::LimitsTime) && is_halted) || (waits && starts)).then_some(parent)
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|word| !word.is_empty())
}

fn assigned_keys(forest: &Forest) -> FxHashSet<String> {
    let mut keys = FxHashSet::default();
    for tree in forest.trees.values() {
        tree.root.visit(&mut |element| {
            let statements =
                element.attributes.iter().flat_map(|(_, code)| code.as_str().split(';'));
            let targets =
                statements.filter_map(|statement| words(statement.split_once(":=")?.0).last());
            keys.extend(targets.map(str::to_owned));
        });
    }
    keys
}

impl Casting {
    pub fn read(file: &Text, forest: &Forest, sources: &mut Sources) -> Result<Self> {
        let path = sources.locate(file.span, file.as_str());
        let log = RobotLog::read(&path, sources).map_err(|error| error.at(file.span))?;
        let (ticks, _) = log.ticks().map_err(|error| error.at(file.span))?;
        let mut parts = IndexMap::new();
        let mut part_of = Vec::new();
        for node in &log.nodes {
            part_of
                .push(sort_of(node).map(|sort| parts.insert_full(node.identity.clone(), sort).0));
        }
        let part = |(identity, &sort): (&Identity, _)| Part {
            label: identity.label(),
            sort,
            answers: Vec::new(),
        };
        let mut script =
            LogScript { parts: parts.iter().map(part).collect(), ..LogScript::default() };
        let tree = script.parts.len();
        script.parts.push(Part {
            label: "the tree".to_owned(),
            sort: PartSort::Action,
            answers: Vec::new(),
        });

        let mut starts = vec![0; log.nodes.len()];
        for change in ticks.iter().flat_map(|tick| tick.changes.clone()) {
            let transition @ Transition { node, from, to, .. } = log.transitions[change];
            let answer = Answer { change, status: to, was_idle: from == Status::Idle };
            if let Some(timer) = expired(&log, transition).and_then(|timer| part_of[timer]) {
                script.parts[timer].answers.push(answer);
            }
            match part_of[node].map(|part| (part, script.parts[part].sort)) {
                Some((part, PartSort::Condition)) if to != Status::Idle => {
                    script.parts[part].answers.push(answer)
                }
                Some((part, PartSort::Action)) if to != Status::Idle || from == Status::Running => {
                    if from != Status::Running {
                        starts[node] = script.deeds.len();
                    }
                    script.deeds.push(Deed { part, answer, start: starts[node] });
                }
                _ => {}
            }
            if log.nodes[node].parent.is_none() && matches!(to, Status::Success | Status::Failure) {
                script.deeds.push(Deed { part: tree, answer, start: usize::MAX });
            }
        }
        script.ticks = ticks;
        Ok(Self { parts, assigned: assigned_keys(forest), script })
    }

    pub fn into_script(self) -> LogScript {
        self.script
    }

    /// The part of a node. A log also lists the ports that have their defaults.
    fn part_of(&self, element: &Element) -> Option<(usize, PartSort)> {
        let own = Identity::of(element);
        let mut candidates: Vec<_> =
            self.parts.iter().enumerate().filter(|(_, (other, _))| other.tag == own.tag).collect();
        if candidates.iter().any(|(_, (other, _))| other.name == own.name) {
            candidates.retain(|(_, (other, _))| other.name == own.name);
        }
        let has_ports = |other: &Identity| own.ports.iter().all(|port| other.ports.contains(port));
        let with_ports = candidates.iter().filter(|(_, (other, _))| has_ports(other));
        let closest = with_ports.min_by_key(|(_, (other, _))| other.ports.len());
        // With other ports, an action is still the same action, but a question or a timer is another.
        match (closest, &candidates[..]) {
            (Some(&(part, (_, &sort))), _) | (None, &[(part, (_, &sort @ PartSort::Action))]) => {
                Some((part, sort))
            }
            _ => None,
        }
    }

    /// Whether a node reads a key that a script of the tree sets, so that the simulation knows it.
    fn reads_known_key(&self, element: &Element) -> bool {
        let mut read = super::ports(element).flat_map(|(_, code)| words(code.as_str()));
        read.any(|word| self.assigned.contains(word))
    }
}

impl<'r> XmlTranslator<'r, '_> {
    /// Notes a node's part in the log. Gives the node, if it is a leaf that is to answer from there.
    pub(in crate::language::read::btcpp) fn as_logged(
        &mut self,
        element: &'r Element,
    ) -> Option<Result<Ast>> {
        let tag = type_of(element);
        let is_built_in = builtin(tag.as_str()).is_some();
        let is_own_leaf = !is_built_in && element.children.is_empty() && !self.is_tree(tag);
        let has_define = self.has_define(tag);
        let casting = self.log.as_mut().filter(|_| !has_define)?;
        let part = casting.part_of(element);
        let is_asked =
            matches!(part, Some((_, PartSort::Condition))) && !casting.reads_known_key(element);
        if let Some((part, _)) = part {
            casting.script.cast.insert(element.span, part);
        }
        if !is_own_leaf && !is_asked {
            return None;
        }
        casting.script.labels.insert(element.span, Identity::of(element).label());
        // The log has the result that these conditions have forced.
        let mut attributes = element.attributes.clone();
        attributes.retain(|(name, _)| !FORCING_CONDITIONS.contains(&name.as_str()));
        let unforced =
            Element { tag: tag.clone(), span: element.span, attributes, children: Vec::new() };
        Some(self.assemble(&unforced, &LOGGED, Vec::new(), Vec::new()))
    }
}
