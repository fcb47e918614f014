//! The places of an element's tags, and the lines and comments that belong to it.

use std::ops::Range;

use super::super::decoded::{Decoded, Spelling, range_of};
use super::super::rewrite::{line_end, line_start, starts_line};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::xml::{ENTITIES, Element};

const COMMENT_START: &str = "<!--";
const COMMENT_END: &str = "-->";

fn in_attribute(written: &str) -> Spelling {
    let is_entity = ENTITIES.iter().any(|entity| written.starts_with(entity));
    let Some(end) = is_entity.then(|| written.find(';')).flatten() else {
        return Spelling::plain(written);
    };
    let code = match written[..end].strip_prefix("&#x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => written[..end].strip_prefix("&#").and_then(|digits| digits.parse().ok()),
    };
    Spelling {
        length: end + 1,
        is_space: code.and_then(char::from_u32).is_some_and(char::is_whitespace),
    }
}

/// The value of an attribute in the file `text`.
pub fn decoded(text: &str, value: &Text) -> Decoded {
    Decoded::new(value.as_str(), text, range_of(value.span), in_attribute)
}

/// After the last attribute's quote, or else after the name of the tag.
pub fn attributes_end(text: &str, element: &Element) -> usize {
    if let Some((_, value)) = element.attributes.last() {
        return value.span.end as usize + 1;
    }
    let start = element.tag.span.start as usize;
    start + text[start..].find([' ', '\t', '\n', '/', '>']).unwrap_or(0)
}

/// The place of the `</`, unless the element closes itself.
pub fn closing_tag(text: &str, element: &Element) -> Option<usize> {
    let range = range_of(element.span);
    if text[range.clone()].ends_with("/>") {
        return None;
    }
    text[..range.end].rfind("</")
}

/// What stands between an element's two tags.
pub fn content(text: &str, element: &Element) -> Option<Range<usize>> {
    let from = attributes_end(text, element);
    Some(from + text[from..].find('>')? + 1..closing_tag(text, element)?)
}

/// A child with its comments: those on the lines right above it, and one beside it.
pub fn extent(text: &str, parent: &Element, index: usize) -> Range<usize> {
    let mut range = range_of(parent.children[index].span);
    let floor = match index {
        0 => attributes_end(text, parent),
        _ => parent.children[index - 1].span.end as usize,
    };
    while starts_line(text, range.start)
        && let Some(above) = text.get(floor..line_start(text, range.start))
        && above
            .strip_suffix('\n')
            .is_some_and(|line| line.trim_end_matches([' ', '\t']).ends_with(COMMENT_END))
        && let Some(start) = above.rfind(COMMENT_START)
        && starts_line(text, floor + start)
    {
        range.start = floor + start;
    }
    let rest = text[range.end..line_end(text, range.end)].trim_end();
    let is_one_comment =
        rest.find(COMMENT_END).is_some_and(|at| at + COMMENT_END.len() == rest.len());
    if rest.trim_start().starts_with(COMMENT_START) && is_one_comment {
        range.end += rest.len();
    }
    range
}

pub fn owns_lines(text: &str, range: &Range<usize>) -> bool {
    starts_line(text, range.start) && text[range.end..line_end(text, range.end)].trim().is_empty()
}
