//! Makes a half-typed text parse.

use super::super::call::open_brackets;
use super::super::rewrite::{line_end, line_start};
use crate::foundation::diagnostic::Report;
use crate::foundation::syntax::xml::{self, looks_like_xml};
use crate::foundation::syntax::yaml;

/// It is the end of a name, or a whole one, that no model has.
pub const MARKER: &str = "zq_marker";
/// So many other lines that are broken too are passed over.
const MOST_BLANKED_LINES: usize = 3;

/// What closes the brackets that a text leaves open.
pub fn closers(text: &str) -> String {
    let closer = |at: usize| match text.as_bytes()[at] {
        b'(' => ')',
        b'[' => ']',
        _ => '}',
    };
    open_brackets(text).into_iter().rev().map(closer).collect()
}

/// Ways to go on after the cursor, the least intrusive first. `rest` is what the line has there.
fn yaml_endings(typed: &str, rest: &str) -> Vec<String> {
    let mut endings = vec![rest.to_owned(), format!(": {rest}"), format!("{rest}:")];
    for rest in [rest, ""] {
        for quote in ["", "\"", "'"] {
            let line = format!("{typed}{rest}{quote}");
            endings.push(format!("{rest}{quote}{}", closers(&line)));
        }
    }
    endings
}

fn xml_endings(rest: &str) -> Vec<String> {
    let mut endings = Vec::new();
    for rest in [rest, ""] {
        for middle in ["", "=\"\"", "\"", "'"] {
            endings.extend(["", "/>", ">"].map(|end| format!("{middle}{end}{rest}")));
        }
    }
    endings
}

/// The offset of the first error, if the text has one.
fn error_in(text: &str) -> Option<usize> {
    let error = if looks_like_xml(text) {
        xml::parse(0, text).err()?
    } else {
        let mut report = Report::default();
        if yaml::parse(0, text, &mut report).is_some() {
            return None;
        }
        report.diagnostics.swap_remove(0)
    };
    Some(error.span.map_or(0, |span| span.start as usize))
}

/// A text that parses, and has the marker at `offset`.
pub fn marked(text: &str, offset: usize) -> Option<String> {
    let mut text = text.to_owned();
    for _ in 0..=MOST_BLANKED_LINES {
        let (before, after) = text.split_at_checked(offset)?;
        let (rest, below) = after.split_at(line_end(after, 0));
        let typed = format!("{}{MARKER}", &before[line_start(before, offset)..]);
        let endings =
            if looks_like_xml(&text) { xml_endings(rest) } else { yaml_endings(&typed, rest) };
        // Where the attempt that came farthest stopped, in `text`.
        let mut farthest = 0;
        for ending in endings {
            let attempt = format!("{before}{MARKER}{ending}{below}");
            match error_in(&attempt) {
                None => return Some(attempt),
                Some(at) if at < offset => farthest = farthest.max(at),
                Some(at) => {
                    farthest = farthest
                        .max(text.len() - (attempt.len().saturating_sub(at)).min(below.len()))
                }
            }
        }
        let at = text.floor_char_boundary(farthest);
        let line = line_start(&text, at)..line_end(&text, at);
        if (line.start..=line.end).contains(&offset) {
            return None;
        }
        text.replace_range(line.clone(), &" ".repeat(line.len()));
    }
    None
}
