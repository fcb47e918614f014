//! A node that is written as a map, as in `{delay: x, steps: 2}`.

use super::super::application::{Application, Callee};
use super::super::ast::{Ast, Written};
use super::super::foreign::parameter_hint;
use super::{OPTIONS, Reader};
use crate::foundation::diagnostic::{Diagnostic, Result, Span, one_of};
use crate::foundation::syntax::document::{Item, MapEntry, Text, unknown_key};
use crate::language::nodes::{Kind, Role, TRANSITION};

/// No kind has more parameters and options than this. The limit keeps a huge map quick to refuse.
const MOST_KEYS_TRIED: usize = 64;
/// The number of keys in which a misspelt kind is looked for.
const MOST_KEYS_CORRECTED: usize = 8;

fn is_option(key: &Text) -> bool {
    OPTIONS.contains(&key.as_str())
}

/// The keys that `kind` does not take.
fn foreign_keys<'e>(kind: &Application, entries: &'e [MapEntry]) -> Vec<&'e Text> {
    let is_taken = |key: &Text| {
        key.text == kind.name.text || is_option(key) || kind.position(key.as_str()).is_some()
    };
    entries.iter().map(|(key, _)| key).filter(|key| !is_taken(key)).collect()
}

/// Whether the value after a kind's own key gives it no first argument, as in `succeed:`.
fn is_left_empty(kind: &Application, item: &Item) -> bool {
    match item {
        Item::Null(_) => true,
        // `set: {}` does give its assignments.
        Item::Map(_, entries) if entries.is_empty() => {
            kind.parameters.first().is_none_or(|first| first.role != Role::Assignments)
        }
        _ => false,
    }
}

impl Reader<'_> {
    /// The one key whose kind takes all the other keys.
    fn kind_of_map(&mut self, span: Span, entries: &[MapEntry]) -> Result<Application> {
        let mut candidates = Vec::new();
        for (key, _) in entries.iter().take(MOST_KEYS_TRIED) {
            candidates.extend(self.apply(key));
        }
        // The model's own kinds come first, so that a new built-in one makes no map ambiguous.
        let rank = |kind: &Application| (foreign_keys(kind, entries).len(), !kind.callee.is_own());
        candidates.sort_by_key(rank);
        let Some(best) = candidates.first() else { return Err(self.no_kind(span, entries)) };
        if let Some(key) = foreign_keys(best, entries).first() {
            let known = best.parameter_names().skip(1).chain(OPTIONS.iter().copied());
            let error = unknown_key(key, &format!("`{}`", best.name.text), known);
            if candidates.iter().any(|other| other.name.text == key.text) {
                return Err(error.hint("a node has one kind: start the next with `- `, or nest it"));
            }
            return Err(match parameter_hint(key.as_str(), best.parameter_names()) {
                Some(hint) => error.hint(hint),
                None => error,
            });
        }
        if let Some(rival) = candidates.get(1)
            && rank(rival) == rank(best)
        {
            let both = one_of([best.name.as_str(), rival.name.as_str()]);
            let error = Diagnostic::error(span, format!("this could be {both}"));
            return Err(error.hint("write it as a call, as in `kind(a, b=1)`"));
        }
        Ok(candidates.swap_remove(0))
    }

    /// The error for a map in which no key is a kind.
    fn no_kind(&self, span: Span, entries: &[MapEntry]) -> Diagnostic {
        let keys = entries.iter().map(|(key, _)| key).filter(|key| !is_option(key));
        let keys: Vec<_> = keys.take(MOST_KEYS_CORRECTED).collect();
        match keys.iter().find(|key| self.likely_kind(key).is_some()).or(keys.first()) {
            Some(key) => self.unknown_kind(key),
            None => Diagnostic::error(span, "this node has no kind")
                .hint("add one, as in `value: x > 0` or `wait: 1`"),
        }
    }

    /// `child` is the node that this one is hung on through `with`.
    pub fn map(&mut self, span: Span, entries: &[MapEntry], child: Option<Ast>) -> Result<Ast> {
        let mut kind = self.kind_of_map(span, entries)?;
        let mut options = Vec::new();
        for (key, item) in entries {
            let index =
                if key.text == kind.name.text { Some(0) } else { kind.position(key.as_str()) };
            let Some(index) = index else {
                options.push((key.clone(), item.clone()));
                continue;
            };
            if index == 0 && is_left_empty(&kind, item) {
                continue;
            }
            let Some(parameter) = kind.parameters.get(index) else {
                let message = format!("`{}` takes no arguments", key.text);
                return Err(Diagnostic::error(item.span(), message).hint("leave the value empty"));
            };
            let item = match item {
                Item::List(_, items) if items.len() == 1 && kind.takes_child_at(index) => &items[0],
                _ => item,
            };
            let argument = self.argument(parameter.role, key, item)?;
            kind.give(index, argument)?;
        }
        let span = kind.name.span.to(span);
        let node = self.with_xml_tree(kind.finish(span, child)?)?;
        self.open_fmu(&node)?;
        self.with_options(node, &Item::Map(span, options.into()))
    }

    fn argument(&mut self, role: Role, key: &Text, item: &Item) -> Result<Ast> {
        let what = format!("`{}`", key.text);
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
            Role::Text => return Ok(Ast::text(item.text(&what)?)),
            Role::Texts | Role::Groups => {
                let mut texts = Vec::new();
                for one in item.items() {
                    texts.push(Ast::text(one.text(&what)?));
                }
                Written::List(texts)
            }
            Role::Template => self.template(item.text(&what)?)?,
            Role::Symbols => {
                let list = self.argument(Role::Texts, key, item)?;
                return Ok(self.declaring(list));
            }
            Role::Cases | Role::Assignments | Role::Deliveries => {
                let entries = item.entries(&what)?.iter();
                Written::Pairs(
                    entries.map(|(key, value)| (self.parsed(key), self.node(value))).collect(),
                )
            }
            Role::Bindings => {
                let mut pairs = Vec::new();
                for (name, kind) in item.entries(&what)? {
                    pairs.push((Ast::text(name), Ast::text(kind.text("what a node is bound to")?)));
                }
                Written::Pairs(pairs)
            }
            Role::Ports | Role::States => {
                let entries = item.entries(&what)?;
                if role == Role::States {
                    self.symbols.extend(entries.iter().map(|(name, _)| name.clone()));
                }
                let pairs = entries.iter().map(|(name, value)| (Ast::text(name), self.node(value)));
                Written::Pairs(pairs.collect())
            }
            Role::Transitions => {
                let mut transitions = Vec::new();
                for one in item.items() {
                    let transition = self.settings(&TRANSITION, one, None);
                    transitions.push(self.or_broken(one.span(), transition));
                }
                Written::List(transitions)
            }
        };
        Ok(Ast::new(item.span(), form))
    }

    /// Makes a symbol of each text in a list.
    pub(super) fn declaring(&mut self, list: Ast) -> Ast {
        self.symbols.extend(list.texts());
        list
    }

    /// Splits text at the expressions in its braces. A doubled brace stands for itself.
    pub(super) fn template(&mut self, text: &Text) -> Result<Written> {
        let all = text.as_str().trim_end();
        let part = |start: usize, end: usize| Text::new(&all[start..end], text.part(start, end));
        let mut parts = Vec::new();
        let mut start = 0;
        while let Some(offset) = all[start..].find(['{', '}']) {
            let brace = start + offset;
            let rest = &all[brace..];
            if rest.starts_with("{{") || rest.starts_with("}}") {
                parts.push(Ast::text(&part(start, brace + 1)));
                start = brace + 2;
                continue;
            }
            let Some(length @ 1..) = rest.find('}') else {
                let error =
                    Diagnostic::error(text.part(brace, brace + 1), "this brace has no partner");
                return Err(error.hint("for a brace itself, write two"));
            };
            parts.push(Ast::text(&part(start, brace)));
            parts.push(self.parsed(&part(brace + 1, brace + length)));
            start = brace + length + 1;
        }
        parts.push(Ast::text(&part(start, all.len())));
        Ok(Written::List(parts))
    }

    /// Reads a map whose keys are all parameters of `kind`.
    pub fn settings(
        &mut self,
        kind: &'static Kind,
        item: &Item,
        child: Option<Ast>,
    ) -> Result<Ast> {
        let what = format!("a {}", kind.name);
        let mut record =
            self.application(&Text::new(kind.name, item.span()), Callee::Builtin(kind));
        for (key, value) in item.entries(&what)? {
            let Some(index) = kind.position(key.as_str()) else {
                return Err(unknown_key(key, &what, record.parameter_names()));
            };
            record.give(index, self.argument(kind.params[index].role, key, value)?)?;
        }
        record.finish(item.span(), child)
    }
}
