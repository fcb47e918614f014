//! A tree as people are shown it: its nodes from the top down, each with a label.

use rustc_hash::FxHashMap;

use super::design::{Design, Form};
use crate::foundation::diagnostic::{Sources, shorten};
use crate::language::nodes::{Absent, Kind, NodeId, Property, Role, Runs};

const LONGEST_DETAIL: usize = 34;
const LONGEST_LABEL: usize = 40;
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

impl Arrow {
    /// As in `idle → chase`.
    pub fn way(&self) -> String {
        let from = if self.from.is_empty() { "any".into() } else { self.from.join(", ") };
        format!("{from} → {}", self.to)
    }
}

impl OutlineItem {
    pub fn text(&self) -> String {
        format!("{} {}", self.kind, self.detail).trim().to_owned()
    }

    fn called(&self, name: Option<&String>) -> String {
        let label = match name {
            Some(name) => format!("{name}: {}", self.text()),
            None => self.text(),
        };
        shorten(&label, LONGEST_LABEL)
    }

    pub fn label(&self) -> String {
        self.called(self.name.as_ref().or(self.key.as_ref()))
    }

    pub fn label_without_key(&self) -> String {
        self.called(self.name.as_ref())
    }
}

/// A node that is still to be outlined.
struct Branch {
    outer: NodeId,
    key: Option<String>,
    depth: usize,
    is_input: bool,
}

/// The data that a block is given for one parameter.
struct Given<'a> {
    name: &'a str,
    node: NodeId,
    is_optional: bool,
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

    /// The nodes under `root`, each before those below it.
    pub fn outline(&self, root: NodeId) -> Vec<OutlineItem> {
        let design = self.design;
        let mut outline = Vec::new();
        let mut stack = vec![Branch { outer: root, key: None, depth: 0, is_input: false }];
        while let Some(Branch { outer, key, depth, is_input }) = stack.pop() {
            let (node, name) = design.unwrapped(outer);
            let children = self.children(outer, node);
            let inputs = self.inputs(node);
            let has_children = !children.is_empty();
            let nature = if is_input { Nature::Input } else { self.nature(node, has_children) };
            let is_block = !inputs.is_empty() && !design.node(node).is_behavior;
            let (mut kind, mut detail) = self.describe(node, has_children, is_block);
            let mut name = name.filter(|&name| name != "tree").map(str::to_owned);
            if let Some(caption) = design.captions.get(&design.node(node).span) {
                // A log gives a node without a name its tag for one.
                name = caption.name.clone().filter(|name| *name != caption.tag);
                kind = caption.tag.clone();
                detail = shorten(&caption.ports, LONGEST_DETAIL);
            }
            let tags = self.tags(outer, node);
            outline.push(OutlineItem {
                outer,
                node,
                depth,
                nature,
                name,
                key,
                kind,
                detail,
                tags,
                is_block,
            });
            for (outer, key) in inputs.into_iter().rev() {
                stack.push(Branch { outer, key, depth: depth + 1, is_input: true });
            }
            for (outer, key) in children.into_iter().rev() {
                stack.push(Branch { outer, key, depth: depth + 1, is_input });
            }
        }
        outline
    }

    fn nature(&self, node: NodeId, has_children: bool) -> Nature {
        let design = self.design;
        let is_decorator = |kind: &Kind| {
            kind.runs == Runs::AsItsChild
                || kind.has(Property::Repeats)
                || (kind.is_of_library && kind.takes_one_child && !kind.has(Property::IncludesTree))
        };
        if !has_children {
            if design.node(node).is_behavior { Nature::Action } else { Nature::Condition }
        } else if design.machine_under(node) == Some(node) {
            Nature::Machine
        } else if design.kind(node).is_some_and(is_decorator) {
            Nature::Decorator
        } else {
            Nature::Control
        }
    }

    /// A node's kind, and its chief setting.
    fn describe(&self, node: NodeId, has_children: bool, is_block: bool) -> (String, String) {
        let design = self.design;
        match &design.node(node).form {
            Form::Instance(scope, _) if let Some(used) = &design.scope(*scope).used => {
                let define = used.define.as_str();
                if is_block {
                    return (define.to_owned(), self.settings(node));
                }
                let written = self.sources.excerpt(used.span, 2 * LONGEST_DETAIL);
                let inside = match written.strip_prefix(&format!("{define}(")) {
                    Some(rest) => rest.strip_suffix(')').unwrap_or(rest),
                    None => "",
                };
                (define.to_owned(), self.with_initial(node, shorten(inside, LONGEST_DETAIL)))
            }
            Form::Use(kind, _) if is_block => (kind.name.to_owned(), self.settings(node)),
            Form::Use(kind, _) if design.node(node).is_behavior || has_children => {
                let mut detail = self.first_argument(node, kind);
                if let Some(until) = design.argument(node, "until")
                    && !matches!(design.node(until).form, Form::Number(_))
                {
                    detail += &format!(" until {}", self.excerpt(until));
                }
                let is_on = |flag: NodeId| matches!(design.node(flag).form, Form::Number(1.0));
                let is_reactive = design.argument(node, "reactive").is_some_and(is_on);
                let manner = if is_reactive { "reactive " } else { "" };
                (format!("{manner}{}", kind.name), shorten(detail.trim_start(), LONGEST_DETAIL))
            }
            _ => (String::new(), self.with_initial(node, self.excerpt(node))),
        }
    }

    /// A behavior's first argument as text, but for what is drawn below it.
    fn first_argument(&self, node: NodeId, kind: &Kind) -> String {
        let Some(&Some(first)) = self.design.arguments(node).first() else { return String::new() };
        match kind.params[0].role {
            Role::Input | Role::Target | Role::Text | Role::Template => self.excerpt(first),
            Role::Assignments | Role::Deliveries => {
                let below = self.inputs(node);
                let mut assignments = Vec::new();
                for &(target, value) in self.design.pairs(first) {
                    if below.iter().all(|&(input, _)| input != value) {
                        assignments.push(format!(
                            "{} = {}",
                            self.excerpt(target),
                            self.excerpt(value)
                        ));
                    }
                }
                assignments.join(", ")
            }
            _ => String::new(),
        }
    }

    /// The tags of the options that wrap `node`, from `outer` inwards.
    fn tags(&self, outer: NodeId, node: NodeId) -> Vec<String> {
        let design = self.design;
        let mut tags = Vec::new();
        let mut layer = outer;
        loop {
            if design.has(layer, Property::Tags) {
                tags.extend(self.texts(design.arguments(layer)[0]));
            }
            match design.children(layer).pop() {
                Some(inner) if layer != node => layer = inner,
                _ => return tags,
            }
        }
    }

    /// The texts of an argument that is a list of them, or a single one.
    fn texts(&self, argument: Option<NodeId>) -> Vec<String> {
        let Some(argument) = argument else { return Vec::new() };
        let mut texts = Vec::new();
        for &node in self.design.list(argument).iter().chain([&argument]) {
            if let Some(text) = self.design.text(node) {
                texts.push(text.as_str().trim_matches('\'').to_owned());
            }
        }
        texts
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
        if !is_open {
            return Vec::new();
        }
        let mut keys = FxHashMap::default();
        for &argument in design.arguments(node).iter().flatten() {
            keys.extend(design.pairs(argument).iter().map(|&(key, child)| (child, key)));
        }
        let children = design.children(node).into_iter();
        children.map(|child| (child, keys.get(&child).map(|&key| self.excerpt(key)))).collect()
    }

    /// The topmost nodes below this one that `wanted` accepts.
    fn topmost(&self, node: NodeId, wanted: &impl Fn(NodeId) -> bool) -> Vec<NodeId> {
        let mut found = Vec::new();
        for child in self.design.children(node) {
            if wanted(child) {
                found.push(child);
            } else {
                found.extend(self.topmost(child, wanted));
            }
        }
        found
    }

    /// The nodes of the library that a mock was given as children.
    fn adopted(&self, node: NodeId) -> Vec<NodeId> {
        self.topmost(node, &|child| self.design.is_of_library(child))
    }

    /// The user's behaviors that a built-in define was given.
    fn lent(&self, node: NodeId) -> Vec<NodeId> {
        self.topmost(node, &|child| self.design.node(child).span.source != 0)
    }

    /// Whether a node is written as a map.
    fn is_map(&self, node: NodeId) -> bool {
        let (bare, _) = self.design.unwrapped(node);
        self.design.maps.contains(&self.design.node(bare).span)
    }

    fn given(&self, node: NodeId) -> Vec<Given<'_>> {
        let design = self.design;
        let mut given = Vec::new();
        match &design.node(node).form {
            Form::Instance(scope, _) if let Some(used) = &design.scope(*scope).used => {
                for &(ref name, node, is_optional) in &used.given {
                    given.push(Given { name: name.as_str(), node, is_optional });
                }
            }
            Form::Use(kind, arguments) => {
                for (param, argument) in kind.params.iter().zip(arguments) {
                    let Some(argument) = argument else { continue };
                    let one = std::slice::from_ref(argument);
                    let nodes = match param.role {
                        Role::Inputs => design.list(*argument),
                        Role::Child if kind.has(Property::IsPrefixOperator) => one,
                        Role::Input | Role::Sampled | Role::First if kind.tick.is_none() => one,
                        _ => continue,
                    };
                    let is_optional = param.absent != Absent::Refused;
                    given.extend(nodes.iter().map(|&node| Given {
                        name: param.name,
                        node,
                        is_optional,
                    }));
                }
            }
            _ => {}
        }
        given
    }

    /// The data nodes below a node: a block's inputs, and the blocks whose values a behavior assigns.
    fn inputs(&self, node: NodeId) -> Vec<(NodeId, Option<String>)> {
        let design = self.design;
        let mut inputs = Vec::new();
        if !self.has_inputs || design.is_of_library(node) {
            return inputs;
        }
        if design.node(node).is_behavior {
            for (target, value) in design.pairs_as(node, Role::Assignments) {
                if self.is_map(value) {
                    inputs.push((value, Some(self.excerpt(target))));
                }
            }
        } else if self.is_map(node) {
            for given in self.given(node) {
                if !given.is_optional {
                    inputs.push((given.node, None));
                } else if self.is_map(given.node) {
                    inputs.push((given.node, Some(given.name.to_owned())));
                }
            }
        }
        inputs
    }

    /// What a block is given beside its inputs. `initial` comes first, so that it is never cut off.
    fn settings(&self, node: NodeId) -> String {
        let mut settings = self.given(node);
        settings.retain(|given| given.is_optional && !self.is_map(given.node));
        settings.sort_by_key(|given| given.name != "initial");
        let each =
            settings.iter().map(|given| format!("{}={}", given.name, self.excerpt(given.node)));
        shorten(&each.collect::<Vec<_>>().join(", "), LONGEST_SETTINGS)
    }

    /// An excerpt of a block's call, with its `initial` put back if that was cut off.
    fn with_initial(&self, node: NodeId, excerpt: String) -> String {
        if self.has_inputs
            && excerpt.ends_with('…')
            && let Some(initial) = self.given(node).iter().find(|given| given.name == "initial")
        {
            let start = excerpt.split("initial").next().unwrap_or(&excerpt);
            return format!("{} initial={}", start.trim_end(), self.excerpt(initial.node));
        }
        excerpt
    }

    /// For each node, the place among `outline` of the innermost item that holds it. A target of
    /// an assignment is no reading, and so has none.
    fn holders(&self, outline: &[&OutlineItem]) -> Vec<Option<usize>> {
        let design = self.design;
        let mut holders = vec![None; design.nodes.len()];
        // An item comes after those around it, and so overwrites them.
        for (at, item) in outline.iter().enumerate() {
            for node in design.subtree(item.outer) {
                holders[node.0 as usize] = Some(at);
            }
        }
        for index in 0..design.nodes.len() {
            for target in design.targets(NodeId(index as u32)) {
                holders[target.0 as usize] = None;
            }
        }
        holders
    }

    /// Each reading of a named node, as the places among `outline` of that node and of its reader.
    pub fn links(&self, outline: &[&OutlineItem]) -> Vec<(usize, usize)> {
        let design = self.design;
        let places: FxHashMap<_, _> =
            outline.iter().enumerate().map(|(at, item)| (item.node, at)).collect();
        let mut links = Vec::new();
        for (node, holder) in design.nodes.iter().zip(self.holders(outline)) {
            let Some(reader) = holder else { continue };
            let Form::Read(unit) = node.form else { continue };
            let unit = design.unit(unit);
            // What a define does with its input is no second reading of it.
            let item = outline[reader];
            let is_inside_block = item.is_block && node.scope != design.node(item.node).scope;
            if unit.purpose.is_named()
                && !is_inside_block
                && let Some(named) = unit.node
            {
                let (bare, _) = design.unwrapped(named);
                if let Some(&source) = places.get(&bare) {
                    links.push((source, reader));
                }
            }
        }
        links
    }

    pub fn arrows(&self, machine: NodeId) -> Vec<Arrow> {
        let design = self.design;
        let Some(transitions) = design.argument(machine, "transitions") else { return Vec::new() };
        let mut arrows = Vec::new();
        for &node in design.list(transitions) {
            let texts = |name| self.texts(design.argument(node, name));
            let trigger = match design.argument(node, "when") {
                Some(when) => self.excerpt(when),
                None => format!("after {}", texts("after").concat()),
            };
            arrows.push(Arrow { node, from: texts("from"), to: texts("to").concat(), trigger });
        }
        arrows
    }

    pub fn first_state(&self, machine: NodeId) -> String {
        self.texts(self.design.argument(machine, "initial")).concat()
    }
}
