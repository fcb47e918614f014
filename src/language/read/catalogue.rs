//! Describes every kind alike, whether it is written in Rust or in the prelude.

use super::defines::{PreludeEntry, prelude_entries, split_argument};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::number::exact;
use crate::language::nodes::{Absent, Kind, Param, Role, SECTIONS};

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
    pub role: Role,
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

    /// An optional parameter with no default value ends in `?`.
    pub fn signature(&self) -> String {
        let mut parameters = Vec::new();
        for Parameter { name, is_required, default, .. } in &self.parameters {
            parameters.push(match default {
                Some(default) => format!("{name}={default}"),
                None if *is_required => name.clone(),
                None => format!("{name}?"),
            });
        }
        format!("{}({})", self.name, parameters.join(", "))
    }
}

pub fn parameters(kind: &Kind) -> Vec<Parameter> {
    let parameter = |param: &Param| Parameter {
        name: param.name.to_owned(),
        role: param.role,
        is_required: param.absent == Absent::Refused,
        default: match param.absent {
            Absent::Number(number) => Some(exact(number)),
            Absent::False => Some("false".to_owned()),
            Absent::Refused | Absent::Allowed => None,
        },
    };
    // One with no name is filled in by the reader.
    kind.params.iter().filter(|param| !param.name.is_empty()).map(parameter).collect()
}

fn text_of(item: Option<&Item>) -> Option<String> {
    Some(item?.text("").ok()?.as_str().to_owned())
}

fn of_prelude(entry: &PreludeEntry) -> Entry {
    let mut parameters = Vec::new();
    for item in entry.body.items_of("args") {
        for (name, default) in split_argument(item).unwrap_or_default() {
            parameters.push(Parameter {
                name: name.as_str().to_owned(),
                role: Role::Child,
                is_required: default.is_none(),
                default: text_of(default.as_ref()),
            });
        }
    }
    Entry {
        section: entry.section.as_str().to_owned(),
        name: entry.name.as_str().to_owned(),
        alias: None,
        parameters,
        help: text_of(entry.body.get("help")).unwrap_or_default(),
        example: text_of(entry.body.get("example")).unwrap_or_default(),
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
    entries.extend(prelude_entries().iter().map(of_prelude));
    entries.sort_by_key(|entry| {
        SECTIONS.iter().position(|(section, _)| *section == entry.section).unwrap_or(usize::MAX)
    });
    entries
}
