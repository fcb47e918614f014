//! The punctuation of a call, which may be unfinished.

use std::ops::Range;

use crate::foundation::syntax::is_name;

pub struct Call {
    /// After the `(`.
    pub inside: usize,
    pub arguments: Vec<Argument>,
}

#[derive(Clone)]
pub struct Argument {
    pub label: Option<Range<usize>>,
    pub value: Range<usize>,
}

impl Argument {
    fn in_text(text: &str, range: Range<usize>) -> Self {
        let whole = trimmed(text, range);
        match text[whole.clone()].split_once('=') {
            Some((label, value)) if is_name(label.trim_end()) && !value.starts_with('=') => Self {
                label: Some(whole.start..whole.start + label.trim_end().len()),
                value: trimmed(text, whole.end - value.len()..whole.end),
            },
            _ => Self { label: None, value: whole },
        }
    }

    pub fn start(&self) -> usize {
        self.label.as_ref().map_or(self.value.start, |label| label.start)
    }

    pub fn label_in<'a>(&self, text: &'a str) -> Option<&'a str> {
        Some(&text[self.label.clone()?])
    }
}

pub fn trimmed(text: &str, range: Range<usize>) -> Range<usize> {
    let rest = text[range.clone()].trim_start();
    let start = range.end - rest.len();
    start..start + rest.trim_end().len()
}

/// The characters that stand outside quotes, each with its place.
pub fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut quote = None;
    text.char_indices().filter(move |&(_, character)| {
        if quote == Some(character) {
            quote = None;
            return false;
        }
        if quote.is_none() && matches!(character, '\'' | '"') {
            quote = Some(character);
        }
        quote.is_none()
    })
}

/// The places of the brackets that are not closed, from the outermost in.
pub fn open_brackets(text: &str) -> Vec<usize> {
    let mut open = Vec::new();
    for (at, character) in unquoted(text) {
        match character {
            '(' | '[' | '{' => open.push(at),
            ')' | ']' | '}' => drop(open.pop()),
            _ => {}
        }
    }
    open
}

pub fn is_in_name(character: char) -> bool {
    unicode_ident::is_xid_continue(character)
}

/// The start of the name with which a text ends.
pub fn last_name_start(text: &str) -> usize {
    text.trim_end_matches(is_in_name).len()
}

impl Call {
    /// The call whose bracket is the first after `from`. If the text ends before the call does, its
    /// last argument may be empty.
    pub fn after(text: &str, from: usize) -> Self {
        let inside = text[from..].find(['(', '[']).map_or(text.len(), |at| from + at + 1);
        let mut arguments = Vec::new();
        let mut start = inside;
        let mut depth = 0;
        for (offset, character) in unquoted(&text[inside..]) {
            let at = inside + offset;
            match character {
                '(' | '[' => depth += 1,
                ')' | ']' if depth > 0 => depth -= 1,
                ',' if depth == 0 => {
                    arguments.push(Argument::in_text(text, start..at));
                    start = at + 1;
                }
                ')' | ']' => {
                    if !text[start..at].trim().is_empty() {
                        arguments.push(Argument::in_text(text, start..at));
                    }
                    return Self { inside, arguments };
                }
                _ => {}
            }
        }
        arguments.push(Argument::in_text(text, start..text.len()));
        Self { inside, arguments }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(text: &str) -> Vec<(Option<&str>, &str)> {
        let call = Call::after(text, 0);
        call.arguments.iter().map(|own| (own.label_in(text), &text[own.value.clone()])).collect()
    }

    #[test]
    fn arguments_end_at_commas_outside_brackets_and_quotes() {
        let found = arguments("f( (a == b) , [1, 2], key = 'x,)' ,) + g(1)");
        assert_eq!(found, [(None, "(a == b)"), (None, "[1, 2]"), (Some("key"), "'x,)'")]);
        assert_eq!(arguments("f(a==b, "), [(None, "a==b"), (None, "")]);
    }
}
