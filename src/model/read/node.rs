//! Reads one node, in either spelling.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::application::{Application, Callee, Parameter};
use super::ast::{Ast, Caption, Written};
use crate::diagnostic::{
    Diagnostic, Report, Result, Sources, Span, counted, nearest, one_of, suggest,
};
use crate::nodes::{self, Absent, Kind, Role, TRANSITION};
use crate::syntax::document::{Entry, Item, Text, unknown_key};
use crate::syntax::expression::{self, Expression, Form};
use crate::syntax::{DEEPEST, is_name};

/// The keys that any node takes.
pub const OPTIONS: &[&str] = &[
    "name",
    "restart",
    "with",
    "priority",
    "tags",
    "on_start",
    "on_success",
    "on_failure",
    "on_halt",
    "on_end",
];

/// What other tools call our kinds.
const CALLED_ELSEWHERE: [(&str, &str); 8] = [
    ("fallback", "selector"),
    ("invert", "not"),
    ("saturation", "clamp"),
    ("unit_delay", "delay"),
    ("zoh", "hold"),
    ("sleep", "wait"),
    ("count", "sum(group.id >= 0)"),
    ("print", "say"),
];

pub struct Reader<'a> {
    pub report: &'a mut Report,
    pub sources: &'a mut Sources,
    pub assigned_keys: rustc_hash::FxHashSet<Arc<str>>,
    pub captions: FxHashMap<Span, Caption>,
    pub hazards: Vec<(Arc<str>, Diagnostic)>,
    /// The number of nodes that have been read from XML.
    pub xml_nodes: usize,
    /// The defines that are visible, by name.
    pub defines: FxHashMap<Arc<str>, usize>,
    pub signatures: Vec<Arc<[Parameter]>>,
    pub symbols: Vec<Text>,
    pub quoted: Vec<Text>,
    /// What the host has put into the `slot`s of these names.
    pub subtrees: IndexMap<String, Item>,
    builtin_signatures: FxHashMap<&'static str, Arc<[Parameter]>>,
    pub depth: usize,
}

pub fn checked_name(name: &Text) -> Result<Text> {
    if is_name(name.as_str()) {
        return Ok(name.clone());
    }
    Err(Diagnostic::error(name.span, format!("`{}` cannot be a name", name.text)).hint(
        if name.as_str().starts_with(|first: char| first.is_ascii_digit()) {
            "a name starts with a letter; if this is part of a number, write decimals with a point"
        } else {
            "a name has letters, digits and `_` only, and is none of `and`, `or` and `not`"
        },
    ))
}

fn builtin(name: &str, span: Span, argument: Ast) -> Ast {
    let kind = nodes::find(name).expect("the catalogue has the kinds behind operators");
    Ast::new(span, Written::Builtin(kind, vec![Some(argument)]))
}

impl<'a> Reader<'a> {
    pub fn new(sources: &'a mut Sources, report: &'a mut Report) -> Self {
        Self {
            report,
            sources,
            assigned_keys: Default::default(),
            captions: FxHashMap::default(),
            hazards: Vec::new(),
            xml_nodes: 0,
            defines: FxHashMap::default(),
            signatures: Vec::new(),
            symbols: Vec::new(),
            quoted: Vec::new(),
            subtrees: IndexMap::new(),
            builtin_signatures: FxHashMap::default(),
            depth: 0,
        }
    }

    pub fn node(&mut self, item: &Item) -> Ast {
        self.depth += 1;
        let outcome = match item {
            _ if self.depth > DEEPEST + 1 => Err(Diagnostic::error(
                item.span(),
                format!("this is nested deeper than the limit of {DEEPEST}"),
            )
            .hint("give inner parts a name of their own under `signals` or `define`")),
            Item::Null(span) => Err(Diagnostic::error(*span, "a value is missing here")
                .hint("write it after the colon, or indent it on the lines below")),
            Item::Scalar(text) => expression::parse(text).map(|parsed| self.expression(parsed)),
            Item::List(span, items) => Ok(Ast::new(*span, Written::Vector(self.nodes(items)))),
            Item::Map(span, entries) => self.map(*span, entries, None),
        };
        self.depth -= 1;
        self.or_broken(item.span(), outcome)
    }

    fn nodes(&mut self, items: &[Item]) -> Vec<Ast> {
        items.iter().map(|item| self.node(item)).collect()
    }

    fn or_broken(&mut self, span: Span, outcome: Result<Ast>) -> Ast {
        self.report.keep(outcome).unwrap_or(Ast::new(span, Written::Broken))
    }

    fn expression(&mut self, Expression { span, form }: Expression) -> Ast {
        let form = match form {
            Form::Number(value) => Written::Number(value),
            Form::Name(name) => Written::Name(name),
            Form::Quoted(text) => {
                self.quoted.push(text.clone());
                Written::Symbol(text)
            }
            Form::Vector(all) => Written::Vector(self.expressions(all)),
            Form::Member(base, name) => Written::Member(self.expression(*base).into(), name),
            Form::Index(base, index) => {
                Written::Index(self.expression(*base).into(), self.expression(*index).into())
            }
            Form::Chain(all, operators) => Written::Chain(self.expressions(all), operators),
            Form::Negate(inner) => return builtin("negator", span, self.expression(*inner)),
            Form::Not(inner) => return builtin("not", span, self.expression(*inner)),
            Form::Call(name, arguments) => {
                let outcome = self.call(span, &name, arguments, None);
                return self.or_broken(span, outcome);
            }
        };
        Ast::new(span, form)
    }

    fn expressions(&mut self, all: Vec<Expression>) -> Vec<Ast> {
        all.into_iter().map(|inner| self.expression(inner)).collect()
    }

    pub(super) fn apply(&mut self, name: &Text) -> Option<Application> {
        let defined = self.defines.get(&name.text).map(|&index| Callee::Defined(index));
        let callee = defined.or_else(|| nodes::find(name.as_str()).map(Callee::Builtin))?;
        Some(self.application(name, callee))
    }

    fn application(&mut self, name: &Text, callee: Callee) -> Application {
        let parameters = match callee {
            Callee::Defined(index) => self.signatures[index].clone(),
            Callee::Builtin(kind) => {
                let parameters = kind.params.iter().map(|param| Parameter {
                    name: param.name.into(),
                    role: param.role,
                    is_required: param.absent == Absent::Refused,
                });
                self.builtin_signatures
                    .entry(kind.name)
                    .or_insert_with(|| parameters.collect())
                    .clone()
            }
        };
        Application {
            name: name.clone(),
            callee,
            arguments: vec![None; parameters.len()],
            parameters,
        }
    }

    pub(super) fn unknown_kind(&self, name: &Text) -> Diagnostic {
        let mut known: Vec<&str> = nodes::names().collect();
        known.extend(self.defines.keys().map(|name| &**name));
        let elsewhere = CALLED_ELSEWHERE
            .iter()
            .find(|entry| entry.0.eq_ignore_ascii_case(name.as_str()))
            .map(|entry| entry.1);
        let hint = match elsewhere.or_else(|| nearest(name.as_str(), known)) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "`blocktree nodes` lists the kinds; add your own under `define`".to_owned(),
        };
        Diagnostic::error(name.span, format!("there is no kind of node called `{}`", name.text))
            .hint(hint)
    }

    pub(super) fn call(
        &mut self,
        span: Span,
        name: &Text,
        arguments: Vec<(Option<Text>, Expression)>,
        child: Option<Ast>,
    ) -> Result<Ast> {
        let mut call = self.apply(name).ok_or_else(|| self.unknown_kind(name))?;
        let first_role = call.parameters.first().map(|parameter| parameter.role);
        let is_listed = first_role.is_some_and(Role::is_listed);
        let (mut listed, mut assignments, mut has_named) = (Vec::new(), Vec::new(), false);
        for (position, (label, value)) in arguments.into_iter().enumerate() {
            has_named |= label.is_some();
            let index = match label {
                None if has_named => {
                    return Err(Diagnostic::error(
                        value.span,
                        "an argument without a name follows one with a name",
                    )
                    .hint(call.usage()));
                }
                None if is_listed => {
                    listed.push(self.expression(value));
                    continue;
                }
                None if position < call.parameters.len() => position,
                None => {
                    let most = counted(call.parameters.len(), "argument");
                    return Err(Diagnostic::error(
                        value.span,
                        format!("`{}` takes {most} at most", name.text),
                    )
                    .hint(call.usage()));
                }
                Some(label) => match call.position(label.as_str()) {
                    Some(index) => index,
                    None if matches!(first_role, Some(Role::Assignments | Role::Deliveries)) => {
                        assignments.push((
                            Ast::new(label.span, Written::Name(label)),
                            self.expression(value),
                        ));
                        continue;
                    }
                    None => {
                        let known = call.parameters.iter().map(|parameter| &*parameter.name);
                        let message = format!("`{}` has no parameter `{}`", name.text, label.text);
                        return Err(Diagnostic::error(label.span, message).hint(match label.as_str() {
                            option if OPTIONS.contains(&option) => {
                                format!("options need the map spelling: `{{{}: ..., {option}: ...}}`", name.text)
                            }
                            other => suggest(other, known),
                        }));
                    }
                },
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
        self.with_xml_tree(node)
    }

    fn inline_argument(&mut self, role: Role, value: Expression) -> Result<Ast> {
        let span = value.span;
        let item_role = if role.is_listed() { Role::Input } else { Role::Text };
        let form = match (role, value.form) {
            (Role::Text, Form::Name(text) | Form::Quoted(text)) => Written::Text(text),
            (Role::Template, Form::Quoted(text)) => {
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
                let all = if let Form::Vector(all) = form {
                    all
                } else {
                    vec![Expression { span, form }]
                };
                Written::List(
                    all.into_iter()
                        .map(|one| self.inline_argument(item_role, one))
                        .collect::<Result<_>>()?,
                )
            }
            (
                Role::Cases
                | Role::States
                | Role::Transitions
                | Role::Bindings
                | Role::Assignments
                | Role::Deliveries,
                _,
            ) => {
                return Err(Diagnostic::error(
                    span,
                    "this argument is a map, which a call cannot hold",
                )
                .hint("use the map spelling, as in `set: {a: 1}`"));
            }
            (_, form) => return Ok(self.expression(Expression { span, form })),
        };
        Ok(Ast::new(span, form))
    }

    /// The one key whose kind takes all the other keys.
    fn kind_of_map(&mut self, span: Span, entries: &[Entry]) -> Result<Application> {
        let is_option = |key: &Text| OPTIONS.contains(&key.as_str());
        let strangers = |kind: &Application| -> Vec<&Text> {
            let others =
                entries.iter().map(|(key, _)| key).filter(|key| key.text != kind.name.text);
            others.filter(|key| !is_option(key) && kind.position(key.as_str()).is_none()).collect()
        };
        let mut candidates: Vec<_> =
            entries.iter().take(64).filter_map(|(key, _)| self.apply(key)).collect();
        candidates.sort_by_key(|kind| strangers(kind).len());
        let Some(best) = candidates.first() else {
            let mut errors: Vec<_> = entries
                .iter()
                .filter(|(key, _)| !is_option(key))
                .take(8)
                .map(|(key, _)| self.unknown_kind(key))
                .collect();
            errors.sort_by_key(|error| {
                !error.hint.as_ref().is_some_and(|hint| hint.starts_with("did"))
            });
            return Err(errors.into_iter().next().unwrap_or_else(|| {
                Diagnostic::error(span, "this node has no kind")
                    .hint("add one, as in `value: x > 0` or `wait: 1`")
            }));
        };
        if let Some(stranger) = strangers(best).first() {
            let known = best
                .parameters
                .iter()
                .skip(1)
                .map(|parameter| &*parameter.name)
                .chain(OPTIONS.iter().copied());
            let error = unknown_key(stranger, &format!("`{}`", best.name.text), known);
            let is_kind = candidates.iter().any(|other| other.name.text == stranger.text);
            return Err(if is_kind {
                error.hint("a node has one kind: start the next with `- `, or nest it")
            } else {
                error
            });
        }
        if let Some(rival) = candidates.get(1).filter(|rival| strangers(rival).is_empty()) {
            let message =
                format!("this could be {}", one_of([best.name.as_str(), rival.name.as_str()]));
            return Err(
                Diagnostic::error(span, message).hint("write it as a call, as in `kind(a, b=1)`")
            );
        }
        Ok(candidates.swap_remove(0))
    }

    pub(super) fn map(&mut self, span: Span, entries: &[Entry], child: Option<Ast>) -> Result<Ast> {
        let mut kind = self.kind_of_map(span, entries)?;
        let mut options = Vec::new();
        for (key, item) in entries {
            let index =
                if key.text == kind.name.text { Some(0) } else { kind.position(key.as_str()) };
            let is_empty =
                item.is_null() || matches!(item, Item::Map(_, entries) if entries.is_empty());
            match index
                .map(|index| (index, kind.parameters.get(index).map(|parameter| parameter.role)))
            {
                None => options.push((key.clone(), item.clone())),
                Some((0, role))
                    if is_empty
                        && role.is_none_or(|role| item.is_null() || role != Role::Assignments) => {}
                Some((_, None)) => {
                    return Err(Diagnostic::error(
                        item.span(),
                        format!("`{}` takes no arguments", key.text),
                    )
                    .hint("leave the value empty"));
                }
                Some((index, Some(role))) => {
                    let argument = self.argument(role, key, item)?;
                    kind.give(index, argument)?;
                }
            }
        }
        let span = kind.name.span.to(span);
        let node = self.with_xml_tree(kind.finish(span, child)?)?;
        self.with_options(node, &Item::Map(span, options.into()))
    }

    fn argument(&mut self, role: Role, key: &Text, item: &Item) -> Result<Ast> {
        let what = format!("`{}`", key.text);
        let text = |text: &Text| Ast::new(text.span, Written::Text(text.clone()));
        let form = match role {
            Role::Input
            | Role::Sampled
            | Role::First
            | Role::Pair
            | Role::Child
            | Role::Target
            | Role::Goal
            | Role::Script => {
                return Ok(self.node(item));
            }
            Role::Inputs | Role::Children => Written::List(self.nodes(item.items())),
            Role::Text => return Ok(text(item.text(&what)?)),
            Role::Texts | Role::Groups => Written::List(
                item.items().iter().map(|one| one.text(&what).map(text)).collect::<Result<_>>()?,
            ),
            Role::Template => self.template(item.text(&what)?)?,
            Role::Symbols => {
                let list = self.argument(Role::Texts, key, item)?;
                return Ok(self.declaring(list));
            }
            Role::Cases | Role::Assignments | Role::Deliveries => {
                let pairs = item.entries(&what)?.iter();
                Written::Pairs(
                    pairs
                        .map(|(key, value)| {
                            (self.node(&Item::Scalar(key.clone())), self.node(value))
                        })
                        .collect(),
                )
            }
            Role::Bindings => {
                let pair = |(name, kind): &Entry| {
                    Ok((text(name), text(kind.text("what a node is bound to")?)))
                };
                Written::Pairs(item.entries(&what)?.iter().map(pair).collect::<Result<_>>()?)
            }
            Role::States => {
                let states = item.entries(&what)?;
                self.symbols.extend(states.iter().map(|(name, _)| name.clone()));
                Written::Pairs(
                    states.iter().map(|(name, state)| (text(name), self.node(state))).collect(),
                )
            }
            Role::Transitions => {
                let all = item.items().iter().map(|one| {
                    let outcome = self
                        .settings(&TRANSITION, one)
                        .and_then(|record| record.finish(one.span(), None));
                    self.or_broken(one.span(), outcome)
                });
                Written::List(all.collect())
            }
        };
        Ok(Ast::new(item.span(), form))
    }

    /// Makes a symbol of each text in a list.
    fn declaring(&mut self, list: Ast) -> Ast {
        list.visit(&mut |inner| {
            self.symbols.extend(if let Written::Text(name) = &inner.form {
                Some(name.clone())
            } else {
                None
            })
        });
        list
    }

    /// Splits text at the expressions in its braces.
    fn template(&mut self, text: &Text) -> Result<Written> {
        let (all, mut parts, mut start) = (text.as_str().trim_end(), Vec::new(), 0);
        let part = |start: usize, end: usize| Text::new(&all[start..end], text.part(start, end));
        let plain = |text: Text| Ast::new(text.span, Written::Text(text));
        while let Some(open) = all[start..].find(['{', '}']).map(|at| start + at) {
            let is_doubled = all[open + 1..].starts_with(&all[open..=open]);
            parts.push(plain(part(start, open + usize::from(is_doubled))));
            start = open + 2;
            if !is_doubled {
                let close = all[open..].find('}').filter(|&at| at > 0).map(|at| open + at);
                let close = close.ok_or_else(|| {
                    Diagnostic::error(text.part(open, open + 1), "this brace has no partner")
                        .hint("for a brace itself, write two")
                })?;
                parts.push(self.node(&Item::Scalar(part(open + 1, close))));
                start = close + 1;
            }
        }
        parts.push(plain(part(start, all.len())));
        Ok(Written::List(parts))
    }

    /// Reads a map whose keys are all parameters of `kind`.
    pub(super) fn settings(&mut self, kind: &'static Kind, item: &Item) -> Result<Application> {
        let mut record =
            self.application(&Text::new(kind.name, item.span()), Callee::Builtin(kind));
        for (key, value) in item.entries(&format!("a {}", kind.name))? {
            let known = kind.params.iter().map(|param| param.name);
            let index = kind
                .position(key.as_str())
                .ok_or_else(|| unknown_key(key, &format!("a {}", kind.name), known))?;
            record.give(index, self.argument(kind.params[index].role, key, value)?)?;
        }
        Ok(record)
    }
}
