//! Describes every kind alike, whether it is written in Rust or in the prelude.

use super::defines::{prelude_entries, split_argument};
use super::grammar::Content;
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::number::exact;
use crate::language::nodes::{
    AMONG, Absent, Kind, Param, Role, SECTIONS, WRAPPED, is_child_in_prelude,
};

pub struct Entry {
    pub section: String,
    pub name: String,
    pub alias: Option<&'static str>,
    pub parameters: Vec<Parameter>,
    pub help: String,
    pub example: String,
}

pub struct Parameter {
    pub name: String,
    pub content: Content,
    /// It holds the nodes that the kind ticks.
    pub holds_children: bool,
    pub is_required: bool,
    pub default: Option<String>,
}

impl Entry {
    /// Its name, and its other spelling if it has one.
    pub fn names(&self) -> Vec<&str> {
        let mut names = vec![self.name.as_str()];
        names.extend(self.alias);
        names
    }

    pub fn signature(&self) -> String {
        signature(&self.name, &self.parameters)
    }
}

pub fn signature(name: &str, parameters: &[Parameter]) -> String {
    let parameters: Vec<_> = parameters.iter().map(Parameter::to_string).collect();
    format!("{name}({})", parameters.join(", "))
}

impl Parameter {
    pub fn of(kind: &Kind, param: &Param) -> Self {
        Self {
            name: param.name.to_owned(),
            content: Content::of_param(kind, param),
            holds_children: param.role.holds_children(),
            is_required: param.absent == Absent::Refused,
            default: match param.absent {
                Absent::Number(number) => Some(exact(number)),
                Absent::False => Some("false".to_owned()),
                Absent::Refused | Absent::Allowed => None,
            },
        }
    }
}

/// An optional parameter with no default value ends in `?`.
impl std::fmt::Display for Parameter {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.default {
            Some(default) => write!(f, "{}={default}", self.name),
            None if self.is_required => f.write_str(&self.name),
            None => write!(f, "{}?", self.name),
        }
    }
}

fn parameters(kind: &Kind) -> Vec<Parameter> {
    // One with no name is filled in by the reader.
    let named = kind.params.iter().filter(|param| !param.name.is_empty());
    named.map(|param| Parameter::of(kind, param)).collect()
}

fn text_of(item: Option<&Item>) -> Option<String> {
    Some(item?.text("").ok()?.as_str().to_owned())
}

/// The entry of a `define`. One of the prelude has a `section`.
pub fn of_define(name: &str, body: &Item, section: Option<&str>) -> Entry {
    let mut arguments = Vec::new();
    for item in body.items_of("args") {
        arguments.extend(split_argument(item).unwrap_or_default());
    }
    let names = || arguments.iter().map(|(name, _)| name.as_str());
    let mut parameters = Vec::new();
    for (name, default) in &arguments {
        let name = name.as_str();
        let lists_groups = section.is_some() && name == AMONG;
        parameters.push(Parameter {
            name: name.to_owned(),
            content: Content::of_role(if lists_groups { Role::Groups } else { Role::Child }),
            holds_children: match section {
                Some(_) => is_child_in_prelude(names(), name),
                None => name == WRAPPED || name.trim_end_matches(char::is_numeric) == "child",
            },
            is_required: default.is_none(),
            default: text_of(default.as_ref()),
        });
    }
    Entry {
        section: section.unwrap_or("Your own").to_owned(),
        name: name.to_owned(),
        alias: None,
        parameters,
        help: text_of(body.get("help")).unwrap_or_default(),
        example: text_of(body.get("example")).unwrap_or_default(),
    }
}

/// In the order of the reference.
pub fn entries() -> Vec<Entry> {
    let mut entries = Vec::new();
    for (section, kinds) in SECTIONS {
        entries.extend(kinds.iter().map(|kind| Entry {
            section: section.to_string(),
            name: kind.name.to_owned(),
            alias: kind.alias,
            parameters: parameters(kind),
            help: kind.help.to_owned(),
            example: kind.example.to_owned(),
        }));
    }
    for entry in prelude_entries() {
        entries.push(of_define(entry.name.as_str(), &entry.body, Some(entry.section.as_str())));
    }
    entries.sort_by_key(|entry| {
        SECTIONS.iter().position(|(section, _)| *section == entry.section).unwrap_or(usize::MAX)
    });
    entries
}
