//! The kinds of nodes that can be put into a file.

use std::path::Path;

use serde::Serialize;

use super::analysis::Analysis;
use super::kinds::KnownKind;
use super::names::Space;
use crate::language::nodes::btcpp::builtins;
use crate::language::read::btcpp::library_ports;
use crate::language::read::catalogue::{Parameter, signature};
use crate::language::read::grammar::{Content, Keys, Word};

const FIRST_STATE: &str = "idle";

#[derive(Clone, Debug, Serialize)]
pub struct KindInfo {
    pub name: String,
    pub section: String,
    pub signature: String,
    pub help: String,
    pub is_behavior: bool,
    pub takes_children: bool,
    /// A new node of this kind, with all that is required but its children.
    pub template: String,
}

fn first_value(parameter: &Parameter) -> String {
    match parameter.content {
        Content::Map(Keys::States, _) => format!("\n  {FIRST_STATE}: {{action: {{}}}}"),
        Content::Text(Word::State) => FIRST_STATE.to_owned(),
        Content::Text(_) => parameter.name.clone(),
        Content::Map(..) => "{}".to_owned(),
        Content::List(_) if parameter.holds_children => "[]".to_owned(),
        Content::List(Content::Text(_)) => format!("[{}]", parameter.name),
        _ => "1".to_owned(),
    }
}

/// A behavior is written as a map, and a block as a call.
fn template(name: &str, kind: &KnownKind, is_behavior: bool) -> String {
    let is_child =
        |parameter: &Parameter| parameter.holds_children && parameter.content == Content::Node;
    let is_given = |parameter: &&Parameter| parameter.is_required && !is_child(parameter);
    if !is_behavior {
        let values: Vec<_> = kind.parameters().iter().filter(is_given).map(first_value).collect();
        return format!("{name}({})", values.join(", "));
    }
    let first = kind.parameters().first().filter(|own| is_given(own) || kind.assigned().is_some());
    let mut lines = vec![
        format!("{name}: {}", first.map(first_value).unwrap_or_default()).trim_end().to_owned(),
    ];
    for parameter in kind.parameters().iter().skip(1).filter(is_given) {
        lines.push(format!("{}: {}", parameter.name, first_value(parameter)));
    }
    lines.join("\n")
}

fn element(tag: &str, ports: &[&Parameter]) -> String {
    let required = ports.iter().filter(|port| port.is_required && !port.holds_children);
    let attributes: String = required.map(|port| format!(" {}=\"1\"", port.name)).collect();
    format!("<{tag}{attributes}/>")
}

impl Analysis {
    pub fn palette(&self, file: &Path) -> Vec<KindInfo> {
        if self.own_file(file).is_ok_and(|file| file.is_xml()) {
            return self.tags();
        }
        self.kinds.all().map(|(name, kind)| self.kind_info(name, kind)).collect()
    }

    pub(super) fn kind_info(&self, name: &str, kind: &KnownKind) -> KindInfo {
        let is_behavior = self.kinds.is_behavior(kind);
        KindInfo {
            name: name.to_owned(),
            section: kind.entry.section.clone(),
            signature: signature(name, kind.parameters()),
            help: kind.entry.help.clone(),
            is_behavior,
            takes_children: kind.takes_children(),
            template: template(name, kind, is_behavior),
        }
    }

    /// The model's own nodes, its subtrees, and then the library's nodes.
    pub(super) fn tags(&self) -> Vec<KindInfo> {
        let plain = |name: &str, section: &str, template: String| KindInfo {
            name: name.to_owned(),
            section: section.to_owned(),
            signature: name.to_owned(),
            help: String::new(),
            is_behavior: true,
            takes_children: false,
            template,
        };
        let mut tags = Vec::new();
        let bound = self.names().all_in(Space::Bound);
        let defines = self.kinds.all().filter(|(_, kind)| kind.is_own).map(|(name, _)| name);
        for tag in defines.chain(bound.iter().map(|name| name.text.as_str())) {
            let Some(kind) = self.resolver().kind_for(tag, None) else { continue };
            let template = element(tag, &kind.parameters().iter().collect::<Vec<_>>());
            tags.push(KindInfo { is_behavior: true, template, ..self.kind_info(tag, kind) });
        }
        for model in self.node_models().filter(|model| model.tag.as_str() != "SubTree") {
            if let Some(id) =
                model.get("ID").filter(|id| tags.iter().all(|tag| tag.name != id.as_str()))
            {
                let takes_children = matches!(model.tag.as_str(), "Control" | "Decorator");
                tags.push(KindInfo {
                    takes_children,
                    ..plain(id.as_str(), "Described", element(id.as_str(), &[]))
                });
            }
        }
        for tree in self.names().all_in(Space::Tree) {
            tags.push(plain(&tree.text, "Subtrees", format!("<SubTree ID=\"{}\"/>", tree.text)));
        }
        for library in builtins() {
            let name = library.kind.name;
            let ports = library_ports(&library.kind);
            let section = match library.arity.most {
                0 => "Leaves",
                1 => "Decorators",
                _ => "Control nodes",
            };
            tags.push(KindInfo {
                signature: signature(name, &ports),
                takes_children: library.arity.most > 0,
                ..plain(name, section, element(name, &ports.iter().collect::<Vec<_>>()))
            });
        }
        tags
    }
}
