//! Reads one node, in either spelling, and matches its arguments to its kind's parameters.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::ast::{Ast, Written};
use crate::diagnostic::{Diagnostic, Report, Result, Span, counted, nearest, one_of, suggest};
use crate::nodes::{self, Absent, HOOKS, Kind, PRIORITY, Role, TRANSITION};
use crate::syntax::document::{Entry, Item, Text, unknown_key};
use crate::syntax::expression::{self, Expression, Form};
use crate::syntax::{DEEPEST, is_name};

/// The keys that any node takes.
pub const OPTIONS: &[&str] = &[
    "name",
    "restart",
    "with",
    "priority",
    "on_start",
    "on_success",
    "on_failure",
    "on_halt",
    "on_end",
];

#[derive(Clone, Copy)]
pub enum Callee {
    Builtin(&'static Kind),
    Defined(usize),
}

#[derive(Clone)]
pub struct Parameter {
    pub name: Arc<str>,
    pub role: Role,
    pub is_required: bool,
}

pub struct Reader<'a> {
    pub report: &'a mut Report,
    /// The defines that are visible, by name.
    pub defines: FxHashMap<Arc<str>, usize>,
    pub signatures: Vec<Arc<[Parameter]>>,
    pub symbols: Vec<Text>,
    pub quoted: Vec<Text>,
    builtin_signatures: FxHashMap<&'static str, Arc<[Parameter]>>,
    depth: usize,
}

/// A use of a kind whose arguments are being gathered.
struct Application {
    name: Text,
    callee: Callee,
    parameters: Arc<[Parameter]>,
    arguments: Vec<Option<Ast>>,
}

impl Application {
    fn position(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|parameter| &*parameter.name == name)
    }

    fn give(&mut self, index: usize, argument: Ast) -> Result<()> {
        if self.arguments[index].is_some() {
            let message =
                format!("`{}` of `{}` is given twice", self.parameters[index].name, self.name.text);
            return Err(Diagnostic::error(argument.span, message).hint("remove one of them"));
        }
        self.arguments[index] = Some(argument);
        Ok(())
    }

    fn usage(&self) -> String {
        let names: Vec<_> = self.parameters.iter().map(|parameter| &*parameter.name).collect();
        format!("it is written `{}({})`", self.name.text, names.join(", "))
    }

    /// `child` is the node that this one is hung on through `with`.
    fn finish(mut self, span: Span, child: Option<Ast>) -> Result<Ast> {
        if let Some(child) = child {
            let is_open =
                |&at: &usize| self.parameters[at].is_required && self.arguments[at].is_none();
            let open = (0..self.parameters.len()).rfind(is_open);
            let index =
                self.position("do").or(open).filter(|&at| self.parameters[at].role == Role::Child);
            let index = index.ok_or_else(|| {
                Diagnostic::error(
                    span,
                    format!("`{}` is not a decorator, or has its child already", self.name.text),
                )
                .hint("under `with`, leave out the child, as in `{timeout: 5}`")
            })?;
            self.give(index, child)?;
        }
        let mut given = self.parameters.iter().zip(&self.arguments);
        if let Some((missing, _)) =
            given.find(|(parameter, argument)| parameter.is_required && argument.is_none())
        {
            let message = format!("`{}` needs `{}`", self.name.text, missing.name);
            return Err(Diagnostic::error(self.name.span, message).hint(self.usage()));
        }
        Ok(Ast::new(
            span,
            match self.callee {
                Callee::Builtin(kind) => Written::Builtin(kind, self.arguments),
                Callee::Defined(index) => Written::Defined(index, self.arguments),
            },
        ))
    }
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
    pub fn new(report: &'a mut Report) -> Self {
        Self {
            report,
            defines: FxHashMap::default(),
            signatures: Vec::new(),
            symbols: Vec::new(),
            quoted: Vec::new(),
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

    fn apply(&mut self, name: &Text) -> Option<Application> {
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

    fn unknown_kind(&self, name: &Text) -> Diagnostic {
        let mut known: Vec<&str> = nodes::names().collect();
        known.extend(self.defines.keys().map(|name| &**name));
        let hint = match nearest(name.as_str(), known) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "`blocktree nodes` lists the kinds; add your own under `define`".to_owned(),
        };
        Diagnostic::error(name.span, format!("there is no kind of node called `{}`", name.text))
            .hint(hint)
    }

    fn call(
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
                    None if first_role == Some(Role::Assignments) => {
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
        call.finish(span, child)
    }

    fn inline_argument(&mut self, role: Role, value: Expression) -> Result<Ast> {
        let span = value.span;
        let item_role = if role.is_listed() { Role::Input } else { Role::Text };
        let form = match (role, value.form) {
            (Role::Text, Form::Name(text) | Form::Quoted(text)) => Written::Text(text),
            (Role::Text, _) => {
                return Err(Diagnostic::error(span, "text is needed here")
                    .hint("put it in quotes: 'like this'"));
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
            (Role::Cases | Role::States | Role::Transitions | Role::Assignments, _) => {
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

    fn map(&mut self, span: Span, entries: &[Entry], child: Option<Ast>) -> Result<Ast> {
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
        let node = kind.finish(span, child)?;
        self.with_options(node, &Item::Map(span, options.into()))
    }

    fn argument(&mut self, role: Role, key: &Text, item: &Item) -> Result<Ast> {
        let what = format!("`{}`", key.text);
        let text = |text: &Text| Ast::new(text.span, Written::Text(text.clone()));
        let form = match role {
            Role::Input | Role::Sampled | Role::First | Role::Pair | Role::Child => {
                return Ok(self.node(item));
            }
            Role::Inputs | Role::Children => Written::List(self.nodes(item.items())),
            Role::Text => return Ok(text(item.text(&what)?)),
            Role::Texts | Role::Groups => Written::List(
                item.items().iter().map(|one| one.text(&what).map(text)).collect::<Result<_>>()?,
            ),
            Role::Cases | Role::Assignments => {
                let pairs = item.entries(&what)?.iter();
                Written::Pairs(
                    pairs
                        .map(|(key, value)| {
                            (self.node(&Item::Scalar(key.clone())), self.node(value))
                        })
                        .collect(),
                )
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

    /// Reads a map whose keys are all parameters of `kind`.
    fn settings(&mut self, kind: &'static Kind, item: &Item) -> Result<Application> {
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

    /// From the inside out: `restart`, `name`, hooks, `with`, `priority`.
    fn with_options(&mut self, mut node: Ast, options: &Item) -> Result<Ast> {
        let span = node.span;
        if let Some(flag) = options.get("restart") {
            match flag.text("`restart`")?.as_str() {
                "true" | "True" | "1" => node = Ast::new(span, Written::Restart(node.into())),
                "false" | "False" | "0" => {}
                _ => return Err(Diagnostic::error(flag.span(), "`restart` is `true` or `false`")),
            }
        }
        if let Some(name) = options.get("name") {
            node = Ast::new(span, Written::Named(checked_name(name.text("`name`")?)?, node.into()));
        }
        node = self.wrap(&HOOKS, node, options)?;
        let decorators = options.get("with").map_or(&[][..], Item::items);
        if decorators.len() + self.depth > DEEPEST {
            return Err(Diagnostic::error(
                span,
                format!("this is nested deeper than the limit of {DEEPEST}"),
            ));
        }
        for decorator in decorators.iter().rev() {
            node = self.decorate(decorator, node)?;
        }
        self.wrap(&PRIORITY, node, options)
    }

    /// Wraps the node in `kind`, if any of the options is one of its parameters.
    fn wrap(&mut self, kind: &'static Kind, node: Ast, options: &Item) -> Result<Ast> {
        let own =
            options.entries("")?.iter().filter(|(key, _)| kind.position(key.as_str()).is_some());
        let own: Vec<_> = own.cloned().collect();
        if own.is_empty() {
            return Ok(node);
        }
        self.settings(kind, &Item::Map(node.span, own.into()))?.finish(node.span, Some(node))
    }

    fn decorate(&mut self, decorator: &Item, child: Ast) -> Result<Ast> {
        let refusal = || {
            Diagnostic::error(decorator.span(), "this is not a decorator")
                .hint("write `with: [{timeout: 5}, not]`")
        };
        match decorator {
            Item::Map(span, entries) => self.map(*span, entries, Some(child)),
            Item::Scalar(name) if !name.as_str().contains('(') => {
                self.call(name.span, name, Vec::new(), Some(child))
            }
            Item::Scalar(text) => match expression::parse(text)?.form {
                Form::Call(name, arguments) => self.call(text.span, &name, arguments, Some(child)),
                _ => Err(refusal()),
            },
            _ => Err(refusal()),
        }
    }
}
