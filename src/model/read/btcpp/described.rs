//! What `<TreeNodesModel>` says of a node: its ports, their types and their defaults.

use super::XmlTranslator;
use super::blackboard::pointer;
use super::forest::type_of;
use super::ports;
use crate::diagnostic::{Diagnostic, counted, suggest};
use crate::syntax::document::Text;
use crate::syntax::xml::Element;
use crate::syntax::yaml::truth;

/// Each port of a node's model, after its name.
pub fn described_ports(model: &Element) -> impl Iterator<Item = (&Text, &Element)> {
    let ports = model.children.iter().filter(|port| port.tag.as_str().ends_with("_port"));
    ports.filter_map(|port| Some((port.get("name")?, port)))
}

pub fn default_of(port: &Element) -> Option<&Text> {
    port.get("default").filter(|default| !default.text.is_empty())
}

/// Whether the library can convert a literal to a type. It ignores what follows a number.
fn converts(literal: &str, type_name: &str) -> bool {
    let literal = literal.trim();
    let starts_with_digit = |text: &str| text.starts_with(|first: char| first.is_ascii_digit());
    let size = literal.strip_prefix('-').unwrap_or(literal);
    match type_name.trim_start_matches("std::") {
        "bool" => truth(literal).is_some() || matches!(literal, "0" | "1"),
        "double" | "float" => {
            starts_with_digit(size.trim_start_matches(['.', '+'])) || size.parse::<f64>().is_ok()
        }
        "int" | "long" | "short" | "int8_t" | "int16_t" | "int32_t" | "int64_t" => {
            starts_with_digit(size)
        }
        "unsigned" | "unsigned int" | "unsigned long" | "unsigned short" | "size_t" | "uint8_t"
        | "uint16_t" | "uint32_t" | "uint64_t" => starts_with_digit(literal),
        _ => true,
    }
}

impl XmlTranslator<'_, '_> {
    /// Warns where a node of the user's does not fit its model.
    pub(super) fn check_against(&mut self, element: &Element, model: &Element) {
        let tag = type_of(element);
        for (name, value) in ports(element) {
            let Some((_, port)) = described_ports(model).find(|port| port.0.text == name.text)
            else {
                let what =
                    format!("`<TreeNodesModel>` gives `{}` no port `{}`", tag.text, name.text);
                let known = described_ports(model).map(|port| port.0.as_str());
                self.warn(name.span, what, &suggest(name.as_str(), known));
                continue;
            };
            let is_literal = pointer(name.as_str(), value).is_none() && !value.text.is_empty();
            if let Some(wanted) = port
                .get("type")
                .filter(|wanted| is_literal && !converts(value.as_str(), wanted.as_str()))
            {
                let message = format!(
                    "BehaviorTree.CPP would throw here: the port `{}` is of type {}, but is given `{}`",
                    name.text, wanted.text, value.text
                );
                let warning =
                    Diagnostic::warning(value.span, message).note(wanted.span, "its type");
                self.boards
                    .doubts
                    .push(warning.hint("write a value of that type, or a key in braces"));
            }
        }
        let (sort, children) = (model.tag.as_str(), element.children.len());
        let fits = match sort {
            "Action" | "Condition" => children == 0,
            "Decorator" => children == 1,
            "Control" => children > 0,
            _ => true,
        };
        if !fits {
            let what = format!(
                "`{}` is described as `<{sort}>`, but has {} under it",
                tag.text,
                counted(children, "node")
            );
            self.warn(
                tag.span,
                what,
                "a decorator has one child, a control node some, and any other none",
            );
        }
    }
}
