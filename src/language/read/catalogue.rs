//! Describes every kind alike, whether it is written in Rust or in the prelude.

use super::defines::{prelude_entries, split_argument};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::number::exact;
use crate::language::nodes::{Absent, Kind, Role, SECTIONS};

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
        let parameters = self.parameters.iter().map(
            |Parameter { name, is_required, default, .. }| match default {
                Some(default) => format!("{name}={default}"),
                None => format!("{name}{}", if *is_required { "" } else { "?" }),
            },
        );
        format!("{}({})", self.name, parameters.collect::<Vec<_>>().join(", "))
    }
}

pub fn parameters(kind: &Kind) -> Vec<Parameter> {
    let parameter = |param: &crate::language::nodes::Param| Parameter {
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

/// In the order of the reference.
pub fn entries() -> Vec<Entry> {
    let in_rust = SECTIONS.iter().flat_map(|(section, kinds)| {
        kinds.iter().map(|kind| Entry {
            section: section.to_string(),
            name: kind.name.to_owned(),
            alias: kind.alias,
            parameters: parameters(kind),
            help: kind.help.to_owned(),
            example: kind.example.to_owned(),
        })
    });
    let in_prelude = prelude_entries().iter().map(|entry| {
        let arguments = entry
            .body
            .get("args")
            .map_or(&[][..], Item::items)
            .iter()
            .flat_map(split_argument)
            .flatten();
        let parameters = arguments.map(|(name, default)| Parameter {
            name: name.as_str().to_owned(),
            role: Role::Child,
            is_required: default.is_none(),
            default: text_of(default.as_ref()),
        });
        let [help, example] =
            ["help", "example"].map(|key| text_of(entry.body.get(key)).unwrap_or_default());
        let section = entry.section.as_str().to_owned();
        let name = entry.name.as_str().to_owned();
        Entry { section, name, alias: None, parameters: parameters.collect(), help, example }
    });
    let mut entries: Vec<_> = in_rust.chain(in_prelude).collect();
    entries.sort_by_key(|entry| {
        SECTIONS.iter().position(|section| section.0 == entry.section).unwrap_or(usize::MAX)
    });
    entries
}
