//! What stands at a place: its meaning, its type, its help and its declarations.

use std::ops::Range;
use std::path::Path;

use indexmap::IndexSet;
use serde::Serialize;

use super::address::{Place, Sort, holds};
use super::analysis::Analysis;
use super::decoded::range_of;
use super::names::{Mention, Name, Owner, Resolver, Space};
use super::parts::Part;
use super::rewrite::{line_end, line_start};
use crate::foundation::diagnostic::shorten;
use crate::language::design::Form;
use crate::language::nodes::NodeId;
use crate::language::read::grammar::{Content, option_help};

const LONGEST_LINE: usize = 100;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Description {
    pub range: Range<usize>,
    /// A signature, a declaration or a name.
    pub code: String,
    /// What it is, with its type.
    pub summary: String,
    pub help: String,
}

fn help_of_builtin(name: &str) -> &'static str {
    match name {
        "t" => "The time.",
        "dt" => "The time between two rows.",
        "row" => "The number of the row.",
        "period" => "The time between two ticks of this tree.",
        "id" => "The agent's number in its group, from 0.",
        "active" => "Whether the agent takes part.",
        "elapsed" => "The time since this behavior started, or since the state was entered.",
        "distance" => "How far away the neighbour is.",
        "away" => "The unit vector from the neighbour to this agent.",
        "item" => "The item of the queue that is being tested.",
        "forever" | "all" => "Another name for `inf`.",
        "running" => "Whether the node is running.",
        "successes" => "How often the node has succeeded.",
        "failures" => "How often the node has failed.",
        "halts" => "How often the node was halted.",
        "state" => "The machine's present state.",
        _ => "",
    }
}

fn noun(sort: Option<Sort>) -> &'static str {
    match sort {
        Some(Sort::Param) => "param",
        Some(Sort::Command) => "command",
        Some(Sort::Signal) => "signal",
        Some(Sort::Argument) => "argument",
        Some(Sort::Group) => "group of agents",
        Some(Sort::Node | Sort::Section) => "node",
        _ => "variable",
    }
}

/// The comment lines right above an offset, and the comment at the end of its line.
fn comments_around(text: &str, offset: usize) -> String {
    let start = line_start(text, offset);
    let above = text[..start].lines().rev().map_while(|line| line.trim_start().strip_prefix('#'));
    let mut lines: Vec<_> = above.map(str::trim).collect();
    lines.reverse();
    lines
        .extend(text[offset..line_end(text, offset)].split_once(" # ").map(|(_, comment)| comment));
    lines.join(" ")
}

impl Analysis {
    pub(super) fn resolver(&self) -> Resolver<'_> {
        Resolver { analysis: self, names: self.names() }
    }

    pub(super) fn mention_at(&self, file: &Path, offset: usize) -> Option<&Mention> {
        self.names().mention_at(self.file_number(file)?, offset)
    }

    /// Where the word at an offset is declared. What the model itself says comes before what it extends.
    pub fn definitions(&self, file: &Path, offset: usize) -> Vec<Place> {
        let Some(mention) = self.mention_at(file, offset) else { return Vec::new() };
        let mut names = IndexSet::new();
        for name in &mention.names {
            // A tag that is bound leads on to its define.
            let kind = self.names().bindings.get(&name.text).filter(|_| name.space == Space::Bound);
            let define = kind
                .map(|kind| Name::new(Space::Kind, kind))
                .filter(|own| self.names().sort(own).is_some());
            names.insert(define.unwrap_or(name.clone()));
        }
        let declarations = self.names().mentions_of(&names).filter(|mention| mention.declares);
        declarations.map(|own| self.own_files()[own.file].place(own.range.clone())).collect()
    }

    /// The type of the widest node within a place, in each use that the design has of it.
    pub(super) fn type_of_place(&self, place: &Place) -> Option<String> {
        let typed = self.typed.as_ref()?;
        let file = self.file_number(&place.file);
        let files = self.files_of_sources();
        let mut widest = 0;
        let mut types = IndexSet::new();
        for (node, id) in typed.design.nodes.iter().zip((0..).map(NodeId)) {
            let range = range_of(node.span);
            let is_value = !matches!(node.form, Form::List(_) | Form::Pairs(_) | Form::Text(_));
            if files[node.span.source as usize] != file
                || !holds(&place.range, &range)
                || !is_value
                || range.len() < widest
            {
                continue;
            }
            if range.len() > widest {
                widest = range.len();
                types.clear();
            }
            if !matches!(node.form, Form::Broken) {
                types.insert(if node.is_behavior {
                    "a behavior".to_owned()
                } else {
                    typed.of_node(id).to_string()
                });
            }
        }
        either(types)
    }

    /// What a name is, and its type.
    pub(super) fn summary(&self, name: &Name) -> String {
        let sort = self.names().sort(name);
        let owner = match &name.space {
            Space::Value(owner) => owner,
            Space::Symbol if sort == Some(Sort::State) => return "state".into(),
            Space::Symbol => return "symbol".into(),
            Space::Kind if sort.is_some() => return "define".into(),
            Space::Kind => return "built-in kind".into(),
            Space::Tree => return "tree".into(),
            Space::Bound => return "bound node".into(),
            Space::Library => return "node of BehaviorTree.CPP".into(),
            Space::Parameter(kind) => return format!("parameter of `{kind}`"),
            Space::BuiltIn | Space::Member => return "built in".into(),
        };
        let mut summary = noun(sort).to_owned();
        if let Owner::Group(own) | Owner::Define(own) | Owner::Tree(own) = owner {
            summary += &format!(" of `{own}`");
        }
        if let Some(typed) = &self.typed {
            let is_sound = |unit: &_| {
                typed
                    .design
                    .unit(*unit)
                    .node
                    .is_some_and(|node| !matches!(typed.design.node(node).form, Form::Broken))
            };
            let units = self.resolver().units(name).into_iter().filter(is_sound);
            if let Some(types) = either(units.map(|unit| typed.of_unit(unit).to_string()).collect())
            {
                summary += &format!(": {types}");
            }
        }
        summary
    }

    pub(super) fn builtin_help(&self, name: &Name) -> String {
        match &name.space {
            Space::BuiltIn | Space::Member => help_of_builtin(&name.text).to_owned(),
            Space::Parameter(kind) => {
                self.kinds.get(kind).map(|kind| kind.help_for(&name.text)).unwrap_or_default()
            }
            _ => String::new(),
        }
    }

    fn describe_name(&self, name: &Name, file: &Path, offset: usize) -> Description {
        let mut description = Description {
            code: name.text.clone(),
            summary: self.summary(name),
            help: self.builtin_help(name),
            ..Description::default()
        };
        if let Some(Place { file, range }) = self.definitions(file, offset).first()
            && let Ok(file) = self.own_file(file)
        {
            let text = &file.text;
            let line = &text[line_start(text, range.start)..line_end(text, range.start)];
            description.code =
                shorten(line.split(" # ").next().unwrap_or(line).trim(), LONGEST_LINE);
            description.help = comments_around(text, range.start);
        }
        let kind = match &name.space {
            Space::Kind => self.kinds.get(&name.text).map(|kind| self.kind_info(&name.text, kind)),
            Space::Parameter(own) => self.kinds.get(own).map(|kind| self.kind_info(own, kind)),
            Space::Bound | Space::Library => {
                self.tags().into_iter().find(|tag| tag.name == name.text)
            }
            _ => None,
        };
        if let Some(kind) = kind {
            description.code = kind.signature;
            if description.help.is_empty() || name.space == Space::Kind && !kind.help.is_empty() {
                description.help = kind.help;
            }
        }
        description
    }

    pub fn describe(&self, file: &Path, offset: usize) -> Option<Description> {
        let own = self.own_file(file).ok()?;
        let root = own.parts();
        let mut parts: Vec<&Part> = root.into_iter().collect();
        parts.extend(root.iter().flat_map(|root| root.around(&(offset..offset))));
        if let Some(mention) = self.mention_at(file, offset)
            && let Some(name) =
                mention.names.first().filter(|name| self.names().sort(name) != Some(Sort::Section))
        {
            let mut description = self.describe_name(name, file, offset);
            let node = parts.iter().rfind(|part| {
                part.kind
                    .as_ref()
                    .is_some_and(|kind| kind.entry.names().contains(&name.text.as_str()))
            });
            if let Some(ty) = node
                .filter(|_| name.space == Space::Kind)
                .and_then(|node| self.type_of_place(&own.place(node.range())))
            {
                description.summary += &format!(": here {ty}");
            }
            return Some(Description { range: mention.range.clone(), ..description });
        }
        let [.., parent, part] = parts[..] else { return None };
        if let Some(key) = part.key.as_ref().filter(|key| key.range.contains(&offset)) {
            let name = part.step.key()?;
            let help = match parent.slot.content {
                Content::Record(record) if record.keys().contains(&name) => record.help(name),
                Content::Node if part.is_option() => option_help(name),
                _ => return None,
            };
            return Some(Description {
                range: key.range.clone(),
                code: name.into(),
                help: help.into(),
                summary: String::new(),
            });
        }
        let code =
            shorten(part.text().filter(|_| part.slot.content == Content::Node)?, LONGEST_LINE);
        let summary = self.type_of_place(&own.place(part.range()))?;
        Some(Description { range: part.range(), code, summary, help: String::new() })
    }
}

fn either(types: IndexSet<String>) -> Option<String> {
    let types: Vec<_> = types.into_iter().collect();
    if types.is_empty() { None } else { Some(types.join(" or ")) }
}
