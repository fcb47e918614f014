//! A node that is written as a call, as in `delay(x, steps=2)`.

use super::super::application::Application;
use super::super::ast::{Ast, Written};
use super::super::foreign::{parameter_hint, surplus_hint};
use super::{OPTIONS, Reader};
use crate::foundation::diagnostic::{Diagnostic, Result, Span, counted, suggest};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::expression::{Expression, ExpressionForm};
use crate::foundation::syntax::number::{exact, finite};
use crate::language::nodes::Role;

/// No number needs more characters than this.
const LONGEST_NUMBER: usize = 100;
/// A float holds all digits of a whole number below this.
const EXACT_INTEGERS: f64 = 1e15;

fn unknown_parameter(call: &Application, label: &Text) -> Diagnostic {
    let kind = &call.name.text;
    let name = label.as_str();
    let hint = if OPTIONS.contains(&name) {
        format!("options need the map spelling: `{{{kind}: ..., {name}: ...}}`")
    } else if let Some(hint) = parameter_hint(name, call.parameter_names()) {
        hint.to_owned()
    } else {
        suggest(name, call.parameter_names())
    };
    Diagnostic::error(label.span, format!("`{kind}` has no parameter `{name}`")).hint(hint)
}

impl Reader<'_> {
    /// `child` is the node that this one is hung on through `with`.
    pub fn call(
        &mut self,
        span: Span,
        name: &Text,
        arguments: Vec<(Option<Text>, Expression)>,
        child: Option<Ast>,
    ) -> Result<Ast> {
        let mut call = self.apply(name).ok_or_else(|| self.unknown_kind(name))?;
        let first_role = call.parameters.first().map(|parameter| parameter.role);
        let is_listed = first_role.is_some_and(Role::is_listed);
        let assigns = matches!(first_role, Some(Role::Assignments | Role::Deliveries));
        let mut listed = Vec::new();
        let mut assignments = Vec::new();
        let mut has_named = false;
        for (position, (label, value)) in arguments.into_iter().enumerate() {
            has_named |= label.is_some();
            let index = match label {
                None if has_named => {
                    let message = "an argument without a name follows one with a name";
                    return Err(Diagnostic::error(value.span, message).hint(call.usage()));
                }
                None if is_listed => {
                    listed.push(self.expression(value));
                    continue;
                }
                None if position < call.parameters.len() => position,
                None => {
                    let most = counted(call.parameters.len(), "argument");
                    let message = format!("`{}` takes {most} at most", name.text);
                    return Err(match surplus_hint(name.as_str()) {
                        Some(hint) if !call.callee.is_own() => {
                            Diagnostic::error(name.span, message).hint(hint)
                        }
                        _ => Diagnostic::error(value.span, message).hint(call.usage()),
                    });
                }
                Some(label) if let Some(index) = call.position(label.as_str()) => index,
                Some(label) if assigns => {
                    let target = Ast::new(label.span, Written::Name(label));
                    assignments.push((target, self.expression(value)));
                    continue;
                }
                Some(label) => return Err(unknown_parameter(&call, &label)),
            };
            let argument = self.inline_argument(call.parameters[index].role, value)?;
            call.give(index, argument)?;
        }
        if is_listed && (call.arguments[0].is_none() || !listed.is_empty()) {
            call.give(0, Ast::new(span, Written::List(listed)))?;
        } else if !assignments.is_empty() {
            call.give(0, Ast::new(span, Written::Pairs(assignments)))?;
        }
        let node = call.finish(span, child)?;
        self.open_fmu(&node)?;
        self.with_xml_tree(node)
    }

    /// A number as it is written, since a time stamp has more digits than a float.
    fn digits(&self, value: f64, span: Span) -> Result<Text> {
        let written = self.sources.excerpt(span, LONGEST_NUMBER);
        if finite(&written) == Some(value) {
            Ok(Text::new(&written, span))
        } else if value.fract() == 0.0 && value.abs() < EXACT_INTEGERS {
            Ok(Text::new(&exact(value), span))
        } else {
            Err(Diagnostic::error(span, "this number may lose digits here")
                .hint("put it in quotes: 'like this'"))
        }
    }

    fn inline_argument(&mut self, role: Role, value: Expression) -> Result<Ast> {
        let span = value.span;
        let item_role = if role.is_listed() { Role::Input } else { Role::Text };
        let form = match (role, value.form) {
            (Role::Text, ExpressionForm::Name(text) | ExpressionForm::Quoted(text)) => {
                Written::Text(text)
            }
            (Role::Text, ExpressionForm::Number(value)) => Written::Text(self.digits(value, span)?),
            (Role::Template, ExpressionForm::Quoted(text)) => {
                let inside =
                    Span { start: text.span.start + 1, end: text.span.end - 1, ..text.span };
                self.template(&Text { span: inside, ..text })?
            }
            (Role::Text | Role::Template, _) => {
                return Err(Diagnostic::error(span, "text is needed here")
                    .hint("put it in quotes: 'like this'"));
            }
            (Role::Symbols, form) => {
                let list = self.inline_argument(Role::Texts, Expression { span, form })?;
                return Ok(self.declaring(list));
            }
            (Role::Texts | Role::Groups | Role::Inputs | Role::Children, form) => {
                let all = match form {
                    ExpressionForm::Vector(all) => all,
                    form => vec![Expression { span, form }],
                };
                let mut items = Vec::new();
                for one in all {
                    items.push(self.inline_argument(item_role, one)?);
                }
                Written::List(items)
            }
            (
                Role::Cases
                | Role::States
                | Role::Transitions
                | Role::Bindings
                | Role::Ports
                | Role::Assignments
                | Role::Deliveries,
                _,
            ) => {
                let error =
                    Diagnostic::error(span, "this argument is a map, which a call cannot hold");
                return Err(error.hint("use the map spelling, as in `set: {a: 1}`"));
            }
            (_, form) => return Ok(self.expression(Expression { span, form })),
        };
        Ok(Ast::new(span, form))
    }
}
