//! A file's sections, entries and nodes, nested as they are written.

use std::ops::Range;
use std::path::Path;

use serde::Serialize;

use super::address::{Address, Sort, Step};
use super::analysis::{Analysis, Syntax};
use super::decoded::range_of;
use super::parts::Part;
use super::xml::{tree_step, trees};
use crate::foundation::diagnostic::shorten;
use crate::foundation::syntax::xml::Element;
use crate::language::read::btcpp::called_tree;
use crate::language::read::btcpp::forest::type_of;
use crate::language::read::grammar::{Content, Keys, Record};

const LONGEST_LABEL: usize = 60;

#[derive(Clone, Debug, Serialize)]
pub struct Heading {
    pub address: Address,
    /// Its name, or else its kind or its text.
    pub label: String,
    pub kind: Option<String>,
    pub sort: Sort,
    pub range: Range<usize>,
    pub children: Vec<Heading>,
}

/// What a part is listed as, unless it is only a setting of its parent.
fn sort_of(parent: &Part, part: &Part) -> Option<Sort> {
    Some(match (parent.slot.content, part.slot.content) {
        (Content::Record(Record::Model), _) => Sort::Section,
        (Content::Record(Record::Group | Record::Define), Content::Map(..)) => Sort::Section,
        (Content::Record(Record::Group | Record::Define), _)
            if matches!(part.step.key(), Some("tree" | "node")) =>
        {
            Sort::Section
        }
        (Content::Map(keys, _), _) => match keys {
            Keys::Params => Sort::Param,
            Keys::Variables => Sort::Variable,
            Keys::Commands => Sort::Command,
            Keys::Signals => Sort::Signal,
            Keys::Groups => Sort::Group,
            Keys::Defines => Sort::Define,
            Keys::States => Sort::State,
            Keys::Areas => Sort::Symbol,
            Keys::Cases => Sort::Node,
            Keys::Free if parent.path.len() == 1 => Sort::Other,
            _ => return None,
        },
        (Content::List(_), Content::Record(_)) => Sort::Other,
        (_, Content::Node) if part.slot.holds_children && !part.node.is_list() => Sort::Node,
        _ => return None,
    })
}

fn label_of(text: &str, parent: &Part, part: &Part, sort: Sort) -> String {
    let name = part.child(&"name".into()).filter(|name| name.is_option()).and_then(Part::text);
    let is_entry = sort == Sort::Section || matches!(parent.slot.content, Content::Map(..));
    let label = match (&part.step, name, &part.kind) {
        (Step::Key(key), ..) if is_entry => key,
        (_, Some(name), _) => name,
        (_, _, Some(kind)) if part.node.is_map() => &kind.entry.name,
        _ => part.text().unwrap_or(&text[part.range()]),
    };
    shorten(&label.split_whitespace().collect::<Vec<_>>().join(" "), LONGEST_LABEL)
}

fn yaml_headings(text: &str, parent: &Part, address: &Address) -> Vec<Heading> {
    let mut headings = Vec::new();
    for part in &parent.children {
        let address = address.child(part.step.clone());
        let children = yaml_headings(text, part, &address);
        let Some(sort) = sort_of(parent, part) else {
            headings.extend(children);
            continue;
        };
        let kind = part.kind.as_ref().map(|kind| kind.entry.name.clone());
        let label = label_of(text, parent, part, sort);
        headings.push(Heading { address, label, kind, sort, range: part.extent(), children });
    }
    headings
}

fn xml_heading(element: &Element, address: Address) -> Heading {
    let is_tree = address.path.len() == 1;
    let kind = type_of(element).as_str();
    let label =
        if is_tree { element.get("ID") } else { element.get("name").or(called_tree(element)) };
    let children = element.children.iter().enumerate();
    Heading {
        label: label.map_or(kind, |label| label.as_str()).to_owned(),
        kind: Some(kind.to_owned()),
        sort: if is_tree { Sort::Tree } else { Sort::Node },
        range: range_of(element.span),
        children: children.map(|(index, child)| xml_heading(child, address.child(index))).collect(),
        address,
    }
}

impl Analysis {
    /// It is empty if the file cannot be parsed.
    pub fn outline(&self, file: &Path) -> Vec<Heading> {
        let Ok(file) = self.own_file(file) else { return Vec::new() };
        let top = Address { file: file.path.clone(), path: Vec::new() };
        match &file.syntax {
            Syntax::Yaml(root) => yaml_headings(&file.text, root, &top),
            Syntax::Xml(root) => {
                trees(root).map(|(_, tree)| xml_heading(tree, top.child(tree_step(tree)))).collect()
            }
            Syntax::Broken => Vec::new(),
        }
    }
}
