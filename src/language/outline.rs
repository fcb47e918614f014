//! A tree as people are shown it: its nodes from the top down, each with a label.

use rustc_hash::FxHashMap;

use super::design::{Design, Form};
use crate::foundation::diagnostic::{Sources, shorten};
use crate::language::nodes::{Absent, NodeId, Property, Role, Runs};

const LONGEST_DETAIL: usize = 34;
const LONGEST_SETTINGS: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    Control,
    Machine,
    Decorator,
    Action,
    /// A data node that its parent ticks.
    Condition,
    /// A data node that is a block's input.
    Input,
}

#[derive(Clone)]
pub struct OutlineItem {
    /// The node with its name and options, and without.
    pub outer: NodeId,
    pub node: NodeId,
    pub depth: usize,
    pub nature: Nature,
    pub name: Option<String>,
    /// The case or state that it is, or the setting or variable that it gives a value to.
    pub key: Option<String>,
    /// Empty for an expression.
    pub kind: String,
    pub detail: String,
    pub tags: Vec<String>,
    /// Whether it is a block with its inputs below it.
    pub is_block: bool,
}

/// A transition of a machine.
pub struct Arrow {
    pub node: NodeId,
    /// Empty for any state.
    pub from: Vec<String>,
    pub to: String,
    pub trigger: String,
}

impl OutlineItem {
    pub fn text(&self) -> String {
        format!("{} {}", self.kind, self.detail).trim().to_owned()
    }

    fn called(&self, name: Option<&String>) -> String {
        shorten(
            &(name.map_or(String::new(), |name| format!("{name}: ")) + &self.text()),
            LONGEST_DETAIL + 6,
        )
    }

    pub fn label(&self) -> String {
        self.called(self.name.as_ref().or(self.key.as_ref()))
    }

    pub fn label_without_key(&self) -> String {
        self.called(self.name.as_ref())
    }
}

pub struct Outliner<'a> {
    pub design: &'a Design,
    pub sources: &'a Sources,
    /// Whether a block that is written as a map shows its inputs below it.
    pub has_inputs: bool,
}

impl Outliner<'_> {
    fn excerpt(&self, node: NodeId) -> String {
        self.sources.excerpt(self.design.node(node).span, LONGEST_DETAIL)
    }

    pub fn outline(&self, root: NodeId) -> Vec<OutlineItem> {
        let design = self.design;
        let mut outline = Vec::new();
        let mut stack = vec![(root, None, 0, false)];
        while let Some((outer, key, depth, is_input)) = stack.pop() {
            let (node, name) = design.unwrapped(outer);
            let children = self.children(outer, node);
            let inputs = self.inputs(node);
            let nature = match design.kind(node) {
                _ if is_input => Nature::Input,
                _ if children.is_empty() && design.node(node).is_behavior => Nature::Action,
                _ if children.is_empty() => Nature::Condition,
                _ if design.machine_under(node) == Some(node) => Nature::Machine,
                Some(kind) if kind.runs == Runs::AsItsChild => Nature::Decorator,
                Some(kind)
                    if kind.is_of_library
                        && !kind.has(Property::IncludesTree)
                        && kind.takes_one_child =>
                {
                    Nature::Decorator
                }
                Some(kind) if kind.has(Property::Repeats) => Nature::Decorator,
                _ => Nature::Control,
            };
            let is_block = !inputs.is_empty() && !design.node(node).is_behavior;
            let (mut kind, mut detail) = self.describe(node, !children.is_empty(), is_block);
            let mut name = name.filter(|&name| name != "tree").map(str::to_owned);
            if let Some(caption) = design.captions.get(&design.node(node).span) {
                name = caption.name.clone();
                kind = caption.tag.clone();
                detail = shorten(&caption.ports, LONGEST_DETAIL);
            }
            outline.push(OutlineItem {
                outer,
                node,
                depth,
                nature,
                name,
                key,
                kind,
                detail,
                tags: self.tags(outer, node),
                is_block,
            });
            let below = children.into_iter().map(|(child, key)| (child, key, depth + 1, is_input));
            stack.extend(
                below
                    .chain(inputs.into_iter().map(|(input, key)| (input, key, depth + 1, true)))
                    .rev(),
            );
        }
        outline
    }

    /// A node's kind, and its chief setting.
    fn describe(&self, node: NodeId, has_children: bool, is_block: bool) -> (String, String) {
        let design = self.design;
        match &design.node(node).form {
            Form::Instance(scope, _) if let Some(used) = &design.scope(*scope).used => {
                if is_block {
                    return (used.define.as_str().to_owned(), self.settings(node));
                }
                let written = self.sources.excerpt(used.span, 2 * LONGEST_DETAIL);
                let inside = written
                    .strip_prefix(used.define.as_str())
                    .and_then(|rest| rest.strip_prefix('('));
                let inside = inside.map_or("", |rest| rest.strip_suffix(')').unwrap_or(rest));
                (
                    used.define.as_str().to_owned(),
                    self.with_initial(node, shorten(inside, LONGEST_DETAIL)),
                )
            }
            Form::Use(kind, _) if is_block => (kind.name.to_owned(), self.settings(node)),
            Form::Use(kind, arguments) if design.node(node).is_behavior || has_children => {
                let below: Vec<_> = self.inputs(node).iter().map(|input| input.0).collect();
                let detail = match (kind.params.first().map(|param| param.role), arguments.first())
                {
                    (
                        Some(Role::Input | Role::Target | Role::Text | Role::Template),
                        Some(&Some(first)),
                    ) => self.excerpt(first),
                    (Some(Role::Assignments | Role::Deliveries), Some(&Some(all))) => design
                        .pairs(all)
                        .iter()
                        .filter(|pair| !below.contains(&pair.1))
                        .map(|pair| format!("{} = {}", self.excerpt(pair.0), self.excerpt(pair.1)))
                        .collect::<Vec<_>>()
                        .join(", "),
                    _ => String::new(),
                };
                let until = design
                    .argument(node, "until")
                    .filter(|&until| !matches!(design.node(until).form, Form::Number(_)));
                let detail = until.map_or(detail.clone(), |until| {
                    format!("{detail} until {}", self.excerpt(until))
                });
                let is_on = |flag: NodeId| matches!(design.node(flag).form, Form::Number(1.0));
                let manner = if design.argument(node, "reactive").is_some_and(is_on) {
                    "reactive "
                } else {
                    ""
                };
                (format!("{manner}{}", kind.name), shorten(detail.trim_start(), LONGEST_DETAIL))
            }
            _ => (String::new(), self.with_initial(node, self.excerpt(node))),
        }
    }

    fn tags(&self, outer: NodeId, node: NodeId) -> Vec<String> {
        let design = self.design;
        let layers = std::iter::successors(Some(outer), |&layer| {
            design.children(layer).pop().filter(|_| layer != node)
        });
        let tagging = layers.filter(|&layer| design.has(layer, Property::Tags));
        tagging.flat_map(|layer| self.texts(design.arguments(layer)[0])).collect()
    }

    fn texts(&self, node: Option<NodeId>) -> Vec<String> {
        let all =
            node.into_iter().flat_map(|node| self.design.list(node).iter().copied().chain([node]));
        all.filter_map(|node| Some(self.design.text(node)?.as_str().trim_matches('\'').to_owned()))
            .collect()
    }

    /// The children, each with the name of its case or state.
    fn children(&self, outer: NodeId, node: NodeId) -> Vec<(NodeId, Option<String>)> {
        let design = self.design;
        let is_open = match &design.node(node).form {
            // What stands in for a robot's own node is no part of the robot's tree.
            _ if design.is_of_library(outer) && !design.is_of_library(node) => {
                return self.adopted(node).into_iter().map(|child| (child, None)).collect();
            }
            Form::Instance(scope, _)
                if design.scope(*scope).used.as_ref().is_some_and(|used| used.is_prelude) =>
            {
                return self.lent(node).into_iter().map(|child| (child, None)).collect();
            }
            Form::Use(kind, _) if kind.is_ordered() || kind.has(Property::ChoosesByKey) => true,
            _ => design.node(node).is_behavior,
        };
        let keyed =
            design.arguments(node).iter().flatten().flat_map(|&argument| design.pairs(argument));
        let keys: FxHashMap<_, _> = keyed.map(|pair| (pair.1, pair.0)).collect();
        let children = design.children(node).into_iter().filter(|_| is_open);
        children.map(|child| (child, keys.get(&child).map(|&key| self.excerpt(key)))).collect()
    }

    /// The topmost nodes below this one that `wanted` accepts.
    fn topmost(&self, node: NodeId, wanted: &impl Fn(NodeId) -> bool) -> Vec<NodeId> {
        let children = self.design.children(node).into_iter();
        children
            .flat_map(|child| if wanted(child) { vec![child] } else { self.topmost(child, wanted) })
            .collect()
    }

    fn adopted(&self, node: NodeId) -> Vec<NodeId> {
        self.topmost(node, &|child| self.design.is_of_library(child))
    }

    /// The user's behaviors that a built-in define was given.
    fn lent(&self, node: NodeId) -> Vec<NodeId> {
        self.topmost(node, &|child| self.design.node(child).span.source != 0)
    }

    fn is_map(&self, node: NodeId) -> bool {
        self.design.maps.contains(&self.design.node(self.design.unwrapped(node).0).span)
    }

    /// The data that a block is given: its name, its node, and whether it may be left out.
    fn given(&self, node: NodeId) -> Vec<(&str, NodeId, bool)> {
        let design = self.design;
        match &design.node(node).form {
            Form::Instance(scope, _) => {
                let given = design.scope(*scope).used.iter().flat_map(|used| &used.given);
                given
                    .map(|(name, node, is_optional)| (name.as_str(), *node, *is_optional))
                    .collect()
            }
            Form::Use(kind, arguments) => {
                let given = kind.params.iter().zip(arguments);
                let given = given.filter_map(|(param, &argument)| Some((param, argument?)));
                given
                    .flat_map(|(param, argument)| {
                        let nodes = match param.role {
                            Role::Inputs => design.list(argument).to_vec(),
                            Role::Child if kind.has(Property::IsPrefixOperator) => vec![argument],
                            Role::Input | Role::Sampled | Role::First if kind.tick.is_none() => {
                                vec![argument]
                            }
                            _ => Vec::new(),
                        };
                        let is_optional = param.absent != Absent::Refused;
                        nodes.into_iter().map(move |node| (param.name, node, is_optional))
                    })
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// The data nodes below a node: a block's inputs, and the blocks whose values a behavior assigns.
    fn inputs(&self, node: NodeId) -> Vec<(NodeId, Option<String>)> {
        let design = self.design;
        if !self.has_inputs || design.is_of_library(node) {
            Vec::new()
        } else if design.node(node).is_behavior {
            let pairs = design.pairs_as(node, Role::Assignments).filter(|pair| self.is_map(pair.1));
            pairs.map(|(target, value)| (value, Some(self.excerpt(target)))).collect()
        } else if self.is_map(node) {
            let given = self.given(node).into_iter();
            given
                .filter(|&(_, input, is_optional)| !is_optional || self.is_map(input))
                .map(|(name, input, is_optional)| (input, is_optional.then(|| name.to_owned())))
                .collect()
        } else {
            Vec::new()
        }
    }

    /// What a block is given beside its inputs. `initial` comes first, so that it is never cut off.
    fn settings(&self, node: NodeId) -> String {
        let mut given = self.given(node);
        given.retain(|&(_, value, is_optional)| is_optional && !self.is_map(value));
        given.sort_by_key(|setting| setting.0 != "initial");
        let each = given.iter().map(|(name, value, _)| format!("{name}={}", self.excerpt(*value)));
        shorten(&each.collect::<Vec<_>>().join(", "), LONGEST_SETTINGS)
    }

    /// An excerpt of a block's call, with its `initial` put back if that was cut off.
    fn with_initial(&self, node: NodeId, excerpt: String) -> String {
        let initial = self.given(node).into_iter().find(|given| given.0 == "initial");
        match initial.filter(|_| self.has_inputs && excerpt.ends_with('…')) {
            Some((_, value, _)) => {
                let start = excerpt.split_once("initial").map_or(&*excerpt, |parts| parts.0);
                format!("{} initial={}", start.trim_end(), self.excerpt(value))
            }
            None => excerpt,
        }
    }

    /// Each reading of a named node, as the places among `outline` of that node and of its reader.
    pub fn links(&self, outline: &[&OutlineItem]) -> Vec<(usize, usize)> {
        let design = self.design;
        let places: FxHashMap<_, _> =
            outline.iter().enumerate().map(|(at, outlined)| (outlined.node, at)).collect();
        // An item comes after those around it, so each node is left with the innermost.
        let mut holders = vec![None; design.nodes.len()];
        for (at, outlined) in outline.iter().enumerate() {
            design.subtree(outlined.outer).for_each(|node| holders[node.0 as usize] = Some(at));
        }
        let nodes = || (0..design.nodes.len() as u32).map(NodeId);
        nodes().flat_map(|node| design.targets(node)).for_each(|target| {
            holders[target.0 as usize] = None;
        });
        let link = |(node, reader): (NodeId, Option<usize>)| {
            let Form::Read(unit) = design.node(node).form else { return None };
            let named = Some(design.unit(unit)).filter(|unit| unit.purpose.is_named())?.node?;
            // What a define does with its input is no second reading of it.
            let outlined = outline[reader?];
            if outlined.is_block && design.node(node).scope != design.node(outlined.node).scope {
                return None;
            }
            Some((*places.get(&design.unwrapped(named).0)?, reader?))
        };
        nodes().zip(holders).filter_map(link).collect()
    }

    pub fn arrows(&self, machine: NodeId) -> Vec<Arrow> {
        let design = self.design;
        let arrow = |&node: &NodeId| {
            let [from, to, after] =
                ["from", "to", "after"].map(|name| self.texts(design.argument(node, name)));
            let trigger = design
                .argument(node, "when")
                .map_or_else(|| format!("after {}", after.concat()), |when| self.excerpt(when));
            Arrow { node, from, to: to.concat(), trigger }
        };
        design
            .argument(machine, "transitions")
            .map_or(&[][..], |all| design.list(all))
            .iter()
            .map(arrow)
            .collect()
    }

    pub fn first_state(&self, machine: NodeId) -> String {
        self.texts(self.design.argument(machine, "initial")).concat()
    }
}
