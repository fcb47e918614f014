//! A node or a section with all its settings, given or not, for a form.

use serde::Serialize;

use super::address::{Address, Place, Step};
use super::analysis::{Analysis, SourceFile, Syntax};
use super::decoded::range_of;
use super::edit::unquoted;
use super::kinds::KnownKind;
use super::parts::{Holder, Part};
use super::rewrite::{column, indentation};
use super::xml::{self, TREE};
use crate::foundation::syntax::xml::Element;
use crate::language::nodes::btcpp::PRE_AND_POST;
use crate::language::read::btcpp::described::{default_of, described_ports};
use crate::language::read::btcpp::forest::type_of;
use crate::language::read::btcpp::{builtin, called_tree, library_ports};
use crate::language::read::grammar::{Content, Record, option_help};
use crate::language::read::{CLAIMS, OPTIONS};

#[derive(Clone, Debug, Serialize)]
pub struct Inspection {
    pub address: Address,
    pub place: Place,
    /// As it would be typed for [`Edit::Set`](super::Edit::Set).
    pub source: String,
    pub kind: Option<String>,
    pub help: String,
    pub ty: Option<String>,
    pub settings: Vec<Setting>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Setting {
    pub name: String,
    pub address: Address,
    /// As it would be typed, unless it is left out.
    pub text: Option<String>,
    pub default: Option<String>,
    pub is_required: bool,
    /// Any node takes it.
    pub is_option: bool,
    pub holds_children: bool,
    pub help: String,
}

impl Setting {
    fn new(parent: &Address, step: Step, help: &str) -> Self {
        Self {
            name: step.to_string(),
            address: parent.child(step),
            text: None,
            default: None,
            is_required: false,
            is_option: false,
            holds_children: false,
            help: help.to_owned(),
        }
    }

    fn option(parent: &Address, name: &str, help: &str) -> Self {
        Self { is_option: true, ..Self::new(parent, name.into(), help) }
    }
}

/// A text without the margin of the lines after its first.
fn dedented(text: &str, margin: usize) -> String {
    text.replace(&format!("\n{}", " ".repeat(margin)), "\n")
}

fn as_typed(text: &str, part: &Part) -> String {
    match part.text() {
        Some(own)
            if part.holder == Holder::Listed && matches!(part.slot.content, Content::List(_)) =>
        {
            format!("[{own}]")
        }
        Some(_) if part.holder == Holder::Listed => {
            let pairs = part
                .children
                .iter()
                .map(|own| format!("{}: {}", own.step, own.text().unwrap_or("")));
            pairs.collect::<Vec<_>>().join("\n")
        }
        Some(own) if part.within.is_some() => unquoted(own, part.slot.content).to_owned(),
        Some(own) => own.to_owned(),
        None if part.node.is_block() => {
            dedented(&text[part.range()], column(text, part.range().start))
        }
        None => text[part.range()].to_owned(),
    }
}

fn parameter_settings(kind: &KnownKind, address: &Address) -> Vec<Setting> {
    let mut settings = Vec::new();
    for parameter in kind.parameters() {
        settings.push(Setting {
            default: parameter.default.clone(),
            is_required: parameter.is_required,
            holds_children: parameter.holds_children,
            ..Setting::new(address, parameter.name.as_str().into(), &kind.help_for(&parameter.name))
        });
    }
    settings
}

/// The keys that a record takes. A check takes only those of its own claim.
pub fn keys_of(record: Record, part: Option<&Part>) -> Vec<&'static str> {
    let is_made = |claim: &&str| part.is_some_and(|part| part.child(&(*claim).into()).is_some());
    match CLAIMS.iter().find(|(claim, ..)| record == Record::Check && is_made(claim)) {
        Some((claim, _, keys)) => [&[*claim], *keys].concat(),
        None => record.keys(),
    }
}

impl Analysis {
    /// A section that is missing has its settings too.
    pub fn inspect(&self, address: &Address) -> Option<Inspection> {
        let file = self.own_file(&address.file).ok()?;
        let address = Address { file: file.path.clone(), path: address.path.clone() };
        match &file.syntax {
            Syntax::Yaml(root) => self.inspect_part(file, root, address),
            Syntax::Xml(root) => {
                let found =
                    xml::find(root, &address.path).filter(|found| found.attribute.is_none())?;
                let element = found.element;
                let range = range_of(element.span);
                let tag = type_of(element).as_str();
                Some(Inspection {
                    source: dedented(
                        &file.text[range.clone()],
                        indentation(&file.text, range.start).len(),
                    ),
                    place: file.place(range),
                    kind: Some(tag.to_owned()),
                    help: self
                        .resolver()
                        .kind_for(tag, None)
                        .map(|kind| kind.entry.help.clone())
                        .unwrap_or_default(),
                    ty: None,
                    settings: self.attributes_of(element, &address),
                    address: address.clone(),
                })
            }
            Syntax::Broken => None,
        }
    }

    fn inspect_part(&self, file: &SourceFile, root: &Part, address: Address) -> Option<Inspection> {
        let slot = root.slot_at(&address.path)?;
        let part = root.find(&address.path);
        let kind = part.and_then(|part| part.kind.as_deref());
        let mut settings = Vec::new();
        match slot.content {
            Content::Node => {
                settings.extend(kind.iter().flat_map(|kind| parameter_settings(kind, &address)));
                let options = OPTIONS
                    .iter()
                    .filter(|key| kind.is_none_or(|kind| kind.parameter(key).is_none()));
                settings
                    .extend(options.map(|key| Setting::option(&address, key, option_help(key))));
            }
            Content::Record(record) => {
                let keys = keys_of(record, part).into_iter();
                settings
                    .extend(keys.map(|key| Setting::new(&address, key.into(), record.help(key))));
            }
            _ => {
                for child in part.iter().flat_map(|part| &part.children) {
                    let holds_children = slot.holds_children;
                    settings.push(Setting {
                        holds_children,
                        ..Setting::new(&address, child.step.clone(), "")
                    });
                }
            }
        }
        for setting in &mut settings {
            let given = root.find(&setting.address.path).map(|given| as_typed(&file.text, given));
            setting.text = given.filter(|text| !text.is_empty());
        }
        let place = file.place(part.map_or(0..0, Part::range));
        Some(Inspection {
            source: part.map(|part| as_typed(&file.text, part)).unwrap_or_default(),
            kind: kind.map(|kind| kind.entry.name.clone()),
            help: kind.map(|kind| kind.entry.help.clone()).unwrap_or_default(),
            ty: part
                .filter(|_| slot.content == Content::Node)
                .and_then(|_| self.type_of_place(&place)),
            address,
            place,
            settings,
        })
    }

    /// The ports of an element, any other attributes that it has, and those that every node takes.
    pub(super) fn attributes_of(&self, element: &Element, address: &Address) -> Vec<Setting> {
        let tag = called_tree(element).unwrap_or(type_of(element)).as_str();
        let name = element.get("name").map(|name| name.as_str());
        let mut settings = Vec::new();
        if let Some(kind) = self.resolver().kind_for(tag, name) {
            settings.extend(
                parameter_settings(kind, address).into_iter().filter(|own| !own.holds_children),
            );
        } else if let Some(library) = builtin(type_of(element).as_str()) {
            for port in library_ports(&library.kind) {
                let is_required = port.is_required;
                settings.push(Setting {
                    default: port.default,
                    is_required,
                    ..Setting::new(address, port.name.as_str().into(), "")
                });
            }
        }
        let mut others = Vec::new();
        for (port, described) in self.described(tag).into_iter().flat_map(described_ports) {
            let default = default_of(described).map(|own| own.as_str().to_owned());
            others.push(Setting { default, ..Setting::new(address, port.as_str().into(), "") });
        }
        if tag != TREE {
            others.push(Setting::option(address, "name", option_help("name")));
            others.extend(
                PRE_AND_POST
                    .params
                    .iter()
                    .map(|own| Setting::option(address, own.name, "A script.")),
            );
        }
        others.extend(
            element
                .attributes
                .iter()
                .map(|(own, _)| Setting::new(address, own.as_str().into(), "")),
        );
        for other in others {
            if settings.iter().all(|own| own.name != other.name) {
                settings.push(other);
            }
        }
        for setting in &mut settings {
            setting.text = element.get(&setting.name).map(|value| value.as_str().to_owned());
        }
        settings
    }

    /// The entries of all `<TreeNodesModel>`s.
    pub(super) fn node_models(&self) -> impl Iterator<Item = &Element> {
        let roots = self.own_files().iter().filter_map(|file| match &file.syntax {
            Syntax::Xml(root) => Some(root),
            _ => None,
        });
        roots.flat_map(xml::node_models)
    }

    fn described(&self, tag: &str) -> Option<&Element> {
        self.node_models().find(|model| model.get("ID").is_some_and(|id| id.as_str() == tag))
    }
}
