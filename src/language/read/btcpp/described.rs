//! What `<TreeNodesModel>` says of a node: its ports, their types and their defaults.

use super::XmlTranslator;
use super::blackboard::pointer;
use super::forest::type_of;
use super::ports;
use crate::foundation::diagnostic::{Diagnostic, counted, suggest};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::xml::Element;
use crate::foundation::syntax::yaml::truth;

/// Each port of a node's model, after its name.
pub fn described_ports(model: &Element) -> impl Iterator<Item = (&Text, &Element)> {
    let ports = model.children.iter().filter(|port| port.tag.as_str().ends_with("_port"));
    ports.filter_map(|port| Some((port.get("name")?, port)))
}

pub fn default_of(port: &Element) -> Option<&Text> {
    port.get("default").filter(|default| !default.text.is_empty())
}

/// The integer with which a literal starts. The library ignores what follows it.
pub fn leading_integer(literal: &str) -> Option<i128> {
    let size = literal.strip_prefix('-').unwrap_or(literal);
    let rest = size.trim_start_matches(|letter: char| letter.is_ascii_digit());
    literal[..literal.len() - rest.len()].parse().ok()
}

/// Whether the library can convert a literal to a type. It takes no space or `+` before a number.
fn converts(literal: &str, type_name: &str) -> bool {
    let is_within = |least: i128, most: i128| {
        leading_integer(literal).is_some_and(|whole| (least..=most).contains(&whole))
    };
    let signed = |bits: u32| is_within(-(1 << (bits - 1)), (1 << (bits - 1)) - 1);
    let unsigned = |bits: u32| is_within(0, (1 << bits) - 1);
    match type_name.trim_start_matches("std::") {
        "bool" => truth(literal).is_some() || matches!(literal, "0" | "1"),
        "double" | "float" => {
            let size = literal.strip_prefix('-').unwrap_or(literal).to_lowercase();
            let digits = size.strip_prefix('.').unwrap_or(&size);
            digits.starts_with(|first: char| first.is_ascii_digit())
                || size.starts_with("inf")
                || size.starts_with("nan")
        }
        "int8_t" => signed(8),
        "short" | "int16_t" => signed(16),
        "int" | "int32_t" => signed(32),
        "long" | "int64_t" => signed(64),
        "uint8_t" => unsigned(8),
        "unsigned short" | "uint16_t" => unsigned(16),
        "unsigned" | "unsigned int" | "uint32_t" => unsigned(32),
        "unsigned long" | "size_t" | "uint64_t" => unsigned(64),
        "NodeStatus" => literal == literal.trim(),
        _ => true,
    }
}

impl XmlTranslator<'_, '_> {
    /// The warning for a literal that the library cannot convert to the type of its port.
    pub(super) fn misfit(&self, port: &str, value: &Text, type_name: &str) -> Option<Diagnostic> {
        let mut literal = value.as_str();
        // Version 3 reads numbers with `stoi` and `stod`, which pass over these.
        if self.is_version_3 && type_name != "bool" {
            literal = literal.trim_start().trim_start_matches('+');
        }
        if pointer(port, value).is_some() || literal.is_empty() || converts(literal, type_name) {
            return None;
        }
        let message = format!(
            "BehaviorTree.CPP would throw here: the port `{port}` is of type {type_name}, but is \
             given `{}`",
            value.text
        );
        let hint = "write a value of that type, or a key in braces";
        Some(Diagnostic::warning(value.span, message).hint(hint))
    }

    /// Warns where a node of the user's does not fit its model.
    pub(super) fn check_against(&mut self, element: &Element, model: &Element) {
        let tag = type_of(element);
        for (name, value) in ports(element) {
            let Some((_, port)) = described_ports(model).find(|(own, _)| own.text == name.text)
            else {
                let what =
                    format!("`<TreeNodesModel>` gives `{}` no port `{}`", tag.text, name.text);
                let known = described_ports(model).map(|(own, _)| own.as_str());
                self.warn(name.span, what, &suggest(name.as_str(), known));
                continue;
            };
            if let Some(wanted) = port.get("type")
                && let Some(warning) = self.misfit(name.as_str(), value, wanted.as_str())
            {
                self.boards.warnings.push(warning.note(wanted.span, "its type"));
            }
        }
        let sort = model.tag.as_str();
        let children = element.children.len();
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
            let hint = "a decorator has one child, a control node some, and any other none";
            self.warn(tag.span, what, hint);
        }
    }
}
