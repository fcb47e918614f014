//! Reads the library's own nodes, and their ports.

use super::super::ast::{Ast, Written};
use super::blackboard::pointer;
use super::described::leading_integer;
use super::forest::type_of;
use super::script;
use super::script::Keys;
use super::{XmlTranslator, ports, renamed};
use crate::foundation::diagnostic::{Diagnostic, Result, counted, one_of, suggest};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::xml::Element;
use crate::language::nodes::btcpp::{Builtin, STATUSES};
use crate::language::nodes::{Absent, Kind, Meaning, Param, Property, Role};

impl<'r> XmlTranslator<'r, '_> {
    pub(super) fn builtin(
        &mut self,
        element: &'r Element,
        Builtin(kind, fewest, most): &'static Builtin,
    ) -> Result<Ast> {
        let tag = type_of(element);
        if !(*fewest..=*most).contains(&element.children.len()) {
            let wanted = if element.children.len() < *fewest {
                format!("at least {fewest}")
            } else {
                format!("at most {most}")
            };
            return Err(Diagnostic::plain(format!(
                "`{}` has {} under it, but takes {wanted}",
                tag.text,
                counted(element.children.len(), "node")
            )));
        }
        if tag.as_str() != renamed(tag.as_str()) && !self.is_version_3 {
            self.warn(
                tag.span,
                format!("`{}` is a name of version 3", tag.text),
                "write today's name, or `BTCPP_format=\"3\"`",
            );
        }
        let is_setter = kind.has(Property::SetsKey);
        let own: Vec<_> = if is_setter {
            vec!["value", "output_key"]
        } else {
            let is_port = |param: &&Param| !matches!(param.meaning, Meaning::OfModel { .. });
            kind.params[2..].iter().filter(is_port).map(|param| param.name).collect()
        };
        for (name, _) in ports(element).filter(|(name, _)| !own.contains(&renamed(name.as_str()))) {
            self.warn(
                name.span,
                format!("`{}` has no port `{}`, so it is ignored", tag.text, name.text),
                &suggest(name.as_str(), own.iter().copied()),
            );
        }
        let given = |port: &str| {
            ports(element)
                .find(|(name, _)| renamed(name.as_str()) == port)
                .map(|attribute| &attribute.1)
        };
        let missing =
            |port: &str| Diagnostic::plain(format!("`{}` needs the port `{port}`", tag.text));
        let mut arguments = Vec::new();
        for param in &kind.params[2..] {
            arguments.push(match (given(param.name), param.meaning) {
                _ if is_setter => {
                    let [value, key] = ["value", "output_key"]
                        .map(|port| given(port).ok_or_else(|| missing(port)));
                    let value = self.boards.port("value", value?);
                    let key = key?;
                    let key = self.named_key(kind.name, pointer("output_key", key), key);
                    let pair = (self.boards.port_key(&key), value);
                    self.boards.assigned(&pair.0, ":=", &Text::new("", key.span));
                    Some(Ast::new(
                        element.span,
                        Written::List(vec![Ast::new(element.span, Written::Pairs(vec![pair]))]),
                    ))
                }
                (_, Meaning::Unused) => None,
                (_, Meaning::OfModel { what, .. }) => Some(self.model_value(tag, param.name, what)),
                (None, Meaning::PortOrKey) => {
                    let key = self.boards.resolve(&Text::new(param.name, tag.span));
                    Some(Ast::new(tag.span, Written::OptionalKey(key.into())))
                }
                (Some(value), _) => {
                    let misfit = port_type(kind, param)
                        .and_then(|name| self.misfit(param.name, value, name));
                    self.boards.doubts.extend(misfit);
                    Some(self.port(kind.name, param, value)?)
                }
                (None, Meaning::WrapsAround) => self.wraps.clone(),
                (None, _) if param.absent == Absent::Refused => return Err(missing(param.name)),
                (None, _) => None,
            });
        }
        let children = self.children(element)?;
        self.assemble(element, kind, children, arguments)
    }

    /// Reads a value that the node would take from ROS.
    fn model_value(&mut self, tag: &Text, name: &str, what: &str) -> Ast {
        let message = format!("`{}` reads the model's `{name}`, which is missing", tag.text);
        let error = Diagnostic::error(tag.span, message)
            .hint(format!("add `{name}` under `signals`: it is {what}"));
        self.boards.needs.push((name.into(), error));
        self.boards.key(&Text::new(&format!("@{name}"), tag.span))
    }

    /// The key that a port names. In braces, the library takes the name from that key's value.
    pub(super) fn named_key(&mut self, node: &str, pointed: Option<Text>, value: &Text) -> Text {
        if let Some(key) = &pointed {
            let message = format!(
                "in BehaviorTree.CPP, {node} takes the name of its key from the value of `{}`",
                key.text
            );
            self.boards.doubts.push(
                Diagnostic::warning(value.span, message)
                    .hint("here it acts on that key itself; leave out the braces"),
            );
        }
        pointed.unwrap_or(value.clone())
    }

    pub(super) fn port(&mut self, node: &str, param: &Param, value: &Text) -> Result<Ast> {
        Ok(match (param.meaning, pointer(param.name, value)) {
            (Meaning::Statements, _) => script::parse(value, &mut self.boards)?,
            _ if param.role == Role::Script => script::condition(value, &mut self.boards)?,
            (Meaning::KeyName, key) => {
                let name = self.named_key(node, key, value);
                self.boards.local(&name)
            }
            (Meaning::Entry, key) => self.boards.key(key.as_ref().unwrap_or(value)),
            (Meaning::Status, _) => {
                let status = STATUSES.iter().find(|status| status.0 == value.as_str().trim());
                let error = || {
                    Diagnostic::error(value.span, format!("`{}` must be a status", param.name))
                        .hint(format!("write {}", one_of(STATUSES.map(|status| status.0))))
                };
                Ast::new(value.span, Written::Number(status.ok_or_else(error)?.1))
            }
            (Meaning::Items, None)
                if value
                    .as_str()
                    .split(';')
                    .any(|item| script::number(item).is_none() && !item.is_empty()) =>
            {
                let items = value.as_str().split(';').filter(|item| !item.is_empty());
                Ast::new(
                    value.span,
                    Written::Vector(
                        items
                            .map(|item| self.boards.symbol(&Text::new(item, value.span)))
                            .collect(),
                    ),
                )
            }
            (Meaning::Whole, None) if let Some(whole) = integer_part(value.as_str()) => {
                let message =
                    format!("BehaviorTree.CPP reads `{}` as the integer {whole}", value.text);
                self.boards.doubts.push(
                    Diagnostic::warning(value.span, message)
                        .hint("write a whole number, in digits"),
                );
                Ast::new(value.span, Written::Number(whole))
            }
            _ => self.boards.port(param.name, value),
        })
    }
}

/// The type in which the library reads a port, unless it takes any text.
fn port_type(kind: &Kind, param: &Param) -> Option<&'static str> {
    let is_time = kind.has(Property::Waits) || kind.has(Property::LimitsTime);
    match (param.meaning, param.absent) {
        (Meaning::Whole, _) if is_time => Some("unsigned"),
        (Meaning::Whole, _) => Some("int"),
        (Meaning::Status, _) => Some("NodeStatus"),
        (Meaning::TrueByDefault, _) | (_, Absent::False) => Some("bool"),
        (_, Absent::Number(_)) => Some("double"),
        _ => None,
    }
}

/// What the library makes of a number such as `2.5`, `1e3` or `0x10`, if that is not the number itself.
fn integer_part(text: &str) -> Option<f64> {
    let whole = leading_integer(text.trim())? as f64;
    (Some(whole) != script::number(text)).then_some(whole)
}
