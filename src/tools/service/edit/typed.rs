//! Turns what a user has typed into a piece of YAML, and a piece into an argument of a call.

use super::super::call::{Call, open_brackets};
use super::super::decoded::expression_in;
use super::super::yaml::{Entry, Piece, Tree};
use crate::foundation::diagnostic::Report;
use crate::foundation::syntax::expression::ExpressionForm;
use crate::foundation::syntax::{is_name, yaml};
use crate::language::read::grammar::{Content, Keys};

/// What is meant by a text for a place with this content. An expression stays one, whatever YAML would make of it.
pub fn piece(text: &str, content: Content) -> Piece {
    let text = text.trim_end().trim_start_matches('\n');
    let words = text.trim_start();
    if words.is_empty() {
        return Piece::Empty;
    }
    if let Content::Text(_) = content {
        return Piece::Scalar(words.to_owned());
    }
    if let Content::Map(Keys::Targets, _) = content
        && let Some(entries) = assignments(words)
    {
        return Piece::collection(entries, true);
    }
    match expression_in(words, 0..words.len()).map(|expression| expression.form) {
        Ok(ExpressionForm::Vector(_))
            if words.starts_with('[') && is_plain_list(words, content) =>
        {
            let item = match content {
                Content::List(item) => *item,
                _ => Content::Node,
            };
            let items = Call::after(words, 0).arguments.into_iter();
            let entries = items.map(|own| Entry::new(None, of_argument(&words[own.value], item)));
            Piece::collection(entries.collect(), true)
        }
        Ok(_) => Piece::Scalar(words.to_owned()),
        Err(_) => collection(text).unwrap_or_else(|| Piece::Scalar(words.to_owned())),
    }
}

/// Reads one line such as `a: max(x, 1), b = 2`, in braces or not. YAML would split it at the comma of the call.
fn assignments(line: &str) -> Option<Vec<Entry>> {
    let inside = line.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(line);
    if inside.contains(['\n', '#', '\\']) || !is_balanced(inside) {
        return None;
    }
    let list = format!("({inside})");
    let mut entries: Vec<Entry> = Vec::new();
    for argument in Call::after(&list, 0).arguments {
        let entry = assignment(&list[argument.start()..argument.value.end])?;
        if entries.iter().any(|earlier| earlier.key == entry.key) {
            return None;
        }
        entries.push(entry);
    }
    (!entries.is_empty()).then_some(entries)
}

/// Whether every bracket that is closed has been opened, and the other way round.
fn is_balanced(text: &str) -> bool {
    open_brackets(&format!("({text}")) == [0]
}

fn assignment(text: &str) -> Option<Entry> {
    let (target, value) = text.split_once([':', '='])?;
    let target = target.trim();
    if !target.split('.').all(is_name) {
        return None;
    }
    let value = value.trim();
    // Quotes around all of it are YAML's, as in the text that the file has.
    let tree = Tree::parse(value.into());
    let formula = match tree.as_ref().and_then(|tree| tree.root.scalar()) {
        Some(decoded) if value.starts_with(['"', '\'']) => decoded.text.as_str(),
        _ => value,
    };
    expression_in(formula, 0..formula.len()).ok()?;
    Some(Entry::new(Some(target), piece(formula, Content::Node)))
}

/// A vector of calls reads better as one expression than as a list of quoted ones.
fn is_plain_list(vector: &str, content: Content) -> bool {
    matches!(content, Content::List(_)) || !vector.contains(['(', '\'', '"'])
}

fn collection(text: &str) -> Option<Piece> {
    let mut report = Report::default();
    yaml::parse(0, text, &mut report)?;
    let tree = Tree::parse(text.into())?;
    let is_sound = !report.has_errors() && tree.root.collection().is_some();
    is_sound.then(|| Piece::of_tree(&tree))
}

/// An argument of a call as it is typed outside one: a text needs no quotes there.
pub fn unquoted(argument: &str, content: Content) -> &str {
    let is_text = matches!(content, Content::Text(_) | Content::List(Content::Text(_)));
    let inside =
        ['\'', '"'].into_iter().find_map(|quote| argument.strip_prefix(quote)?.strip_suffix(quote));
    match inside {
        Some(inside) if is_text => inside,
        _ => argument,
    }
}

pub fn of_argument(argument: &str, content: Content) -> Piece {
    match unquoted(argument, content) {
        inside if inside != argument => Piece::Scalar(inside.to_owned()),
        _ => piece(argument, content),
    }
}

/// An entry as an argument of a call, if it can be one.
pub fn as_argument(entry: &Entry, content: Content) -> Option<String> {
    if entry.has_comments() {
        return None;
    }
    if let Piece::Collection { is_map: false, entries, .. } = &entry.piece {
        let item = if let Content::List(item) = content { *item } else { content };
        let items: Option<Vec<_>> = entries.iter().map(|entry| as_argument(entry, item)).collect();
        return Some(format!("[{}]", items?.join(", ")));
    }
    let text = entry.piece.scalar()?.trim();
    match content {
        Content::Text(_) | Content::List(Content::Text(_)) if is_name(text) => {
            Some(text.to_owned())
        }
        Content::Text(_) | Content::List(Content::Text(_)) if !text.contains('\'') => {
            Some(format!("'{text}'"))
        }
        // What is no expression would break the whole call.
        Content::Node if expression_in(text, 0..text.len()).is_ok() => Some(text.to_owned()),
        _ => None,
    }
}
