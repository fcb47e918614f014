//! Reads the library's own nodes, and their ports.

use super::super::ast::{Ast, Written};
use super::super::catalogue::Parameter;
use super::blackboard::pointer;
use super::described::leading_integer;
use super::forest::type_of;
use super::script;
use super::{XmlTranslator, ports, renamed};
use crate::foundation::diagnostic::{Diagnostic, Result, counted, one_of, suggest};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::xml::Element;
use crate::language::nodes::btcpp::{Arity, Builtin, STATUSES};
use crate::language::nodes::{Absent, Kind, Meaning, Param, Property, Role};

/// The ports of `SetBlackboard`, which is read as a script of one assignment.
const SETTER_PORTS: [&str; 2] = ["value", "output_key"];

/// The parameters of a library's kind, after its children and its conditions.
fn port_params(kind: &Kind) -> &[Param] {
    &kind.params[2..]
}

/// The ports of a library's kind, as XML names them.
pub fn library_ports(kind: &Kind) -> Vec<Parameter> {
    if kind.has(Property::SetsKey) {
        return SETTER_PORTS.map(|name| Parameter::of(kind, &Param::input(name))).into();
    }
    let is_port = |param: &&Param| !matches!(param.meaning, Meaning::OfModel { .. });
    port_params(kind).iter().filter(is_port).map(|param| Parameter::of(kind, param)).collect()
}

/// The value of a port, under its present name or that of version 3.
fn given<'e>(element: &'e Element, port: &str) -> Option<&'e Text> {
    let (_, value) = ports(element).find(|(name, _)| renamed(name.as_str()) == port)?;
    Some(value)
}

fn missing_port(element: &Element, port: &str) -> Diagnostic {
    Diagnostic::plain(format!("`{}` needs the port `{port}`", type_of(element).text))
}

fn check_children(element: &Element, Arity { fewest, most }: Arity) -> Result<()> {
    let count = element.children.len();
    let wanted = if count < fewest {
        format!("at least {fewest}")
    } else if count > most {
        format!("at most {most}")
    } else {
        return Ok(());
    };
    let tag = &type_of(element).text;
    let found = counted(count, "node");
    Err(Diagnostic::plain(format!("`{tag}` has {found} under it, but takes {wanted}")))
}

fn status(port: &str, value: &Text) -> Result<Ast> {
    match STATUSES.iter().find(|(name, _)| *name == value.as_str().trim()) {
        Some(&(_, number)) => Ok(Ast::number(value.span, number)),
        None => Err(Diagnostic::error(value.span, format!("`{port}` must be a status"))
            .hint(format!("write {}", one_of(STATUSES.map(|(name, _)| name))))),
    }
}

impl<'r> XmlTranslator<'r, '_> {
    pub(super) fn builtin(
        &mut self,
        element: &'r Element,
        builtin: &'static Builtin,
    ) -> Result<Ast> {
        let kind = &builtin.kind;
        let tag = type_of(element);
        check_children(element, builtin.arity)?;
        if tag.as_str() != renamed(tag.as_str()) && !self.is_version_3 {
            let what = format!("`{}` is a name of version 3", tag.text);
            self.warn(tag.span, what, "write today's name, or `BTCPP_format=\"3\"`");
        }
        self.warn_of_unknown_ports(element, kind);
        let mut arguments = Vec::new();
        if kind.has(Property::SetsKey) {
            arguments.push(Some(self.setter_script(element, kind)?));
        } else {
            for param in port_params(kind) {
                arguments.push(self.argument(element, kind, param)?);
            }
        }
        let children = self.children(element)?;
        self.assemble(element, kind, children, arguments)
    }

    fn warn_of_unknown_ports(&mut self, element: &Element, kind: &Kind) {
        let library = library_ports(kind);
        let known: Vec<_> = library.iter().map(|port| port.name.as_str()).collect();
        for (name, _) in ports(element) {
            if !known.contains(&renamed(name.as_str())) {
                let tag = &type_of(element).text;
                let what = format!("`{tag}` has no port `{}`, so it is ignored", name.text);
                self.warn(name.span, what, &suggest(name.as_str(), known.iter().copied()));
            }
        }
    }

    fn setter_script(&mut self, element: &Element, kind: &Kind) -> Result<Ast> {
        let required = |port| given(element, port).ok_or_else(|| missing_port(element, port));
        let value = self.boards.port("value", required("value")?);
        let name = self.named_key(kind.name, "output_key", required("output_key")?);
        let key = self.boards.port_key(&name);
        self.boards.note_assignment(&key, ":=", &Text::new("", name.span));
        let assignment = Ast::new(element.span, Written::Pairs(vec![(key, value)]));
        Ok(Ast::new(element.span, Written::List(vec![assignment])))
    }

    fn argument(&mut self, element: &Element, kind: &Kind, param: &Param) -> Result<Option<Ast>> {
        let tag = type_of(element);
        Ok(match (given(element, param.name), param.meaning) {
            (_, Meaning::Unused) => None,
            (_, Meaning::OfModel { what, .. }) => Some(self.model_value(tag, param.name, what)),
            (Some(value), _) => {
                if let Some(type_name) = port_type(kind, param) {
                    let misfit = self.misfit(param.name, value, type_name);
                    self.boards.warnings.extend(misfit);
                }
                Some(self.port(kind.name, param, value)?)
            }
            (None, Meaning::PortOrKey) => {
                let key = self.boards.resolve(&Text::new(param.name, tag.span));
                Some(Ast::new(tag.span, Written::OptionalKey(key.into())))
            }
            (None, Meaning::WrapsAround) => self.wraps.clone(),
            (None, _) if param.absent == Absent::Refused => {
                return Err(missing_port(element, param.name));
            }
            (None, _) => None,
        })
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
    fn named_key(&mut self, node: &str, port: &str, value: &Text) -> Text {
        let Some(key) = pointer(port, value) else { return value.clone() };
        let message = format!(
            "in BehaviorTree.CPP, {node} takes the name of its key from the value of `{}`",
            key.text
        );
        let hint = "here it acts on that key itself; leave out the braces";
        self.boards.warnings.push(Diagnostic::warning(value.span, message).hint(hint));
        key
    }

    fn port(&mut self, node: &str, param: &Param, value: &Text) -> Result<Ast> {
        let items = || value.as_str().split(';').filter(|item| !item.is_empty());
        Ok(match (param.meaning, pointer(param.name, value)) {
            (Meaning::Statements, _) => script::parse(value, &mut self.boards)?,
            _ if param.role == Role::Script => script::condition(value, &mut self.boards)?,
            (Meaning::KeyName, _) => {
                let name = self.named_key(node, param.name, value);
                self.boards.local(&name)
            }
            (Meaning::Entry, key) => self.boards.key(key.as_ref().unwrap_or(value)),
            (Meaning::Status, _) => status(param.name, value)?,
            (Meaning::Items, None) if items().any(|item| script::number(item).is_none()) => {
                let symbols = items().map(|item| self.boards.symbol(&Text::new(item, value.span)));
                Ast::new(value.span, Written::Vector(symbols.collect()))
            }
            (Meaning::Whole, None) if let Some(whole) = integer_part(value.as_str()) => {
                let message =
                    format!("BehaviorTree.CPP reads `{}` as the integer {whole}", value.text);
                let hint = "write a whole number, in digits";
                self.boards.warnings.push(Diagnostic::warning(value.span, message).hint(hint));
                Ast::number(value.span, whole)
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
    if script::number(text) == Some(whole) { None } else { Some(whole) }
}
