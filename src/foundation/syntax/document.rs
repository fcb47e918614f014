//! A YAML or JSON document, with the place of every part.
//!
//! Scalars are kept as text. What one means depends on where it stands, never on its quotes.

use std::sync::Arc;

use serde::ser::{Serialize, Serializer};

use crate::foundation::diagnostic::{Diagnostic, Report, Result, Span, suggest};

#[derive(Clone, Debug)]
pub struct Text {
    pub text: Arc<str>,
    pub span: Span,
}

impl Text {
    pub fn new(text: &str, span: Span) -> Self {
        Self { text: text.into(), span }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The place of some bytes of the text; all of it where escapes or folding have shifted them.
    pub fn part(&self, start: usize, end: usize) -> Span {
        let first = self.span.start as usize;
        if self.span.end as usize - first == self.text.len() {
            Span::new(self.span.source, first + start, first + end)
        } else {
            self.span
        }
    }
}

pub type MapEntry = (Text, Item);

#[derive(Clone, Debug)]
pub enum Item {
    Null(Span),
    Scalar(Text),
    List(Span, Arc<[Item]>),
    Map(Span, Arc<[MapEntry]>),
}

impl Item {
    pub fn span(&self) -> Span {
        match self {
            Item::Null(span) | Item::List(span, _) | Item::Map(span, _) => *span,
            Item::Scalar(text) => text.span,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Item::Null(_))
    }

    fn mismatch(&self, what: &str, wanted: &str) -> Diagnostic {
        let found = match self {
            Item::Null(_) => "empty",
            Item::Scalar(_) => "a single value",
            Item::List(..) => "a list",
            Item::Map(..) => "a map",
        };
        Diagnostic::error(self.span(), format!("{what} must be {wanted}, but is {found}"))
    }

    pub fn text(&self, what: &str) -> Result<&Text> {
        match self {
            Item::Scalar(text) => Ok(text),
            _ => Err(self.mismatch(what, "a single value").hint("quote it if it is meant as text")),
        }
    }

    /// The entries of a map. Nothing at all counts as an empty one.
    pub fn entries(&self, what: &str) -> Result<&[MapEntry]> {
        match self {
            Item::Map(_, entries) => Ok(entries),
            Item::Null(_) => Ok(&[]),
            Item::List(_, items) if items.is_empty() => Ok(&[]),
            _ => Err(self
                .mismatch(what, "a map")
                .hint("write `name: value`, with a space after the colon and no `-` before it")),
        }
    }

    /// The items of a list. A lone item counts as a list of one.
    pub fn items(&self) -> &[Item] {
        match self {
            Item::List(_, items) => items,
            Item::Null(_) => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Item> {
        let Item::Map(_, entries) = self else { return None };
        entries.iter().find(|(name, _)| name.as_str() == key).map(|(_, item)| item)
    }

    /// The [`Self::items`] under `key`, or none if the key is missing.
    pub fn items_of(&self, key: &str) -> &[Item] {
        match self.get(key) {
            Some(item) => item.items(),
            None => &[],
        }
    }

    /// This map with `key` set to `value`, or removed.
    pub fn with(&self, key: &str, value: Option<Item>) -> Item {
        let mut entries = self.entries("").unwrap_or_default().to_vec();
        match (entries.iter().position(|(name, _)| name.as_str() == key), value) {
            (Some(index), Some(value)) => entries[index].1 = value,
            (Some(index), None) => drop(entries.remove(index)),
            (None, Some(value)) => entries.push((Text::new(key, value.span()), value)),
            (None, None) => {}
        }
        Item::Map(self.span(), entries.into())
    }

    /// Reports unless this is a map whose keys are all among `known`.
    pub fn expect_keys(&self, what: &str, known: &[&str], report: &mut Report) {
        for (key, _) in report.keep(self.entries(what)).unwrap_or_default() {
            if !known.contains(&key.as_str()) {
                report.add(unknown_key(key, what, known.iter().copied()));
            }
        }
    }
}

pub fn unknown_key<'a>(key: &Text, what: &str, known: impl Iterator<Item = &'a str>) -> Diagnostic {
    let hint = match key.as_str().split_once([':', '=']) {
        Some((name, value)) => format!("write `{}: {}`", name.trim(), value.trim()),
        None if key.as_str().bytes().all(|byte| byte.is_ascii_digit()) => {
            "a comma ends the value before it: write decimals with a point, as in 0.5".to_owned()
        }
        None => suggest(key.as_str(), known),
    };
    Diagnostic::error(key.span, format!("{what} has no key `{}`", key.text)).hint(hint)
}

/// The number or truth value that JSON spells exactly as `text`.
pub fn as_json_literal(text: &str) -> Option<serde_json::Value> {
    let value: serde_json::Value = serde_json::from_str(text).ok()?;
    if !value.is_number() && !value.is_boolean() {
        return None;
    }
    let spelling = value.to_string();
    if spelling == text { Some(value) } else { None }
}

/// Numbers and truth values are written as such; every other scalar as a string.
impl Serialize for Item {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Item::Null(_) => serializer.serialize_unit(),
            Item::Scalar(text) => match as_json_literal(text.as_str()) {
                Some(literal) => literal.serialize(serializer),
                None => serializer.serialize_str(text.as_str()),
            },
            Item::List(_, items) => serializer.collect_seq(items.iter()),
            Item::Map(_, entries) => {
                serializer.collect_map(entries.iter().map(|(key, item)| (key.as_str(), item)))
            }
        }
    }
}
