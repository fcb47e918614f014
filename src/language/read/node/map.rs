//! A node that is written as a map, as in `{delay: x, steps: 2}`.

use super::super::application::{Application, Callee};
use super::super::ast::{Ast, Written};
use super::super::defines::prelude_entries;
use super::{OPTIONS, Reader};
use crate::foundation::diagnostic::{Diagnostic, Result, Span, one_of};
use crate::foundation::syntax::document::{Item, MapEntry, Text, unknown_key};
use crate::language::nodes::{Kind, Role, TRANSITION};

impl Reader<'_> {
    /// The one key whose kind takes all the other keys.
    pub(super) fn kind_of_map(&mut self, span: Span, entries: &[MapEntry]) -> Result<Application> {
        let is_option = |key: &Text| OPTIONS.contains(&key.as_str());
        let strangers = |kind: &Application| -> Vec<&Text> {
            let others =
                entries.iter().map(|(key, _)| key).filter(|key| key.text != kind.name.text);
            others.filter(|key| !is_option(key) && kind.position(key.as_str()).is_none()).collect()
        };
        let mut candidates: Vec<_> =
            entries.iter().take(64).filter_map(|(key, _)| self.apply(key)).collect();
        // The model's own kinds come first, so that a new built-in one makes no map ambiguous.
        let is_own = |kind: &Application| matches!(kind.callee, Callee::Defined(index) if index >= prelude_entries().len());
        candidates.sort_by_key(|kind| (strangers(kind).len(), !is_own(kind)));
        let Some(best) = candidates.first() else {
            let keys = entries.iter().map(|(key, _)| key).filter(|key| !is_option(key));
            let meant = keys.take(8).min_by_key(|key| self.likely_kind(key).is_none());
            return Err(meant.map(|key| self.unknown_kind(key)).unwrap_or_else(|| {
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
        if let Some(rival) = candidates
            .get(1)
            .filter(|rival| strangers(rival).is_empty() && is_own(rival) == is_own(best))
        {
            let message =
                format!("this could be {}", one_of([best.name.as_str(), rival.name.as_str()]));
            return Err(
                Diagnostic::error(span, message).hint("write it as a call, as in `kind(a, b=1)`")
            );
        }
        Ok(candidates.swap_remove(0))
    }

    pub fn map(&mut self, span: Span, entries: &[MapEntry], child: Option<Ast>) -> Result<Ast> {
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
                    let item = match item {
                        Item::List(_, items) if items.len() == 1 && kind.takes_child_at(index) => {
                            &items[0]
                        }
                        _ => item,
                    };
                    let argument = self.argument(role, key, item)?;
                    kind.give(index, argument)?;
                }
            }
        }
        let span = kind.name.span.to(span);
        let node = self.with_xml_tree(kind.finish(span, child)?)?;
        self.open_fmu(&node)?;
        self.with_options(node, &Item::Map(span, options.into()))
    }

    pub(super) fn argument(&mut self, role: Role, key: &Text, item: &Item) -> Result<Ast> {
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
                let pair = |(name, kind): &MapEntry| {
                    Ok((text(name), text(kind.text("what a node is bound to")?)))
                };
                Written::Pairs(item.entries(&what)?.iter().map(pair).collect::<Result<_>>()?)
            }
            Role::Ports => Written::Pairs(
                item.entries(&what)?
                    .iter()
                    .map(|(name, value)| (text(name), self.node(value)))
                    .collect(),
            ),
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
    pub(super) fn declaring(&mut self, list: Ast) -> Ast {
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
    pub(super) fn template(&mut self, text: &Text) -> Result<Written> {
        let all = text.as_str().trim_end();
        let mut parts = Vec::new();
        let mut start = 0;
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
    pub fn settings(&mut self, kind: &'static Kind, item: &Item) -> Result<Application> {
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
