//! The text of a scalar or an attribute, and where each part of it stands in the file.

use std::ops::Range;

use crate::foundation::diagnostic::{Result, Span};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::expression::{self, Expression};

/// How a file writes one character.
pub struct Spelling {
    pub length: usize,
    pub is_space: bool,
}

impl Spelling {
    /// That of a character that stands for itself.
    pub fn plain(written: &str) -> Self {
        let character = written.chars().next().unwrap_or(' ');
        Self { length: character.len_utf8(), is_space: character.is_whitespace() }
    }
}

#[derive(Clone, Copy, Debug)]
struct Anchor {
    in_text: usize,
    in_file: usize,
}

#[derive(Clone, Debug)]
pub struct Decoded {
    pub text: String,
    /// The start, and each place after an escape or a folded line.
    anchors: Vec<Anchor>,
    /// In the file.
    end: usize,
}

impl Decoded {
    /// `text` is read from `range` of `file`. Reading changes white space and undoes escapes, so the
    /// other characters of the two can be paired off in order.
    pub fn new(
        text: &str,
        file: &str,
        range: Range<usize>,
        spelling: fn(&str) -> Spelling,
    ) -> Self {
        let mut last = Anchor { in_text: 0, in_file: range.start };
        let mut decoded = Self { text: text.to_owned(), anchors: vec![last], end: range.end };
        if file[range.clone()] == *text {
            return decoded;
        }
        let mut note = |anchor: Anchor| {
            if anchor.in_file + last.in_text != last.in_file + anchor.in_text {
                decoded.anchors.push(anchor);
                last = anchor;
            }
        };
        let mut in_file = range.start;
        for (in_text, character) in text.char_indices().filter(|(_, own)| !own.is_whitespace()) {
            while in_file < range.end {
                let start = in_file;
                let Spelling { length, is_space } = spelling(&file[start..range.end]);
                in_file = file.ceil_char_boundary(start + length).min(range.end);
                if !is_space {
                    note(Anchor { in_text, in_file: start });
                    note(Anchor { in_text: in_text + character.len_utf8(), in_file });
                    break;
                }
            }
        }
        decoded
    }

    fn offset_in_file(&self, offset: usize) -> usize {
        let anchor = self.anchors[self.anchors.partition_point(|own| own.in_text <= offset) - 1];
        (anchor.in_file + offset - anchor.in_text).min(self.end)
    }

    pub fn in_file(&self, range: Range<usize>) -> Range<usize> {
        let start = self.offset_in_file(range.start);
        start..self.offset_in_file(range.end).max(start)
    }

    /// The offset in the text that is nearest to one in the file.
    pub fn in_text(&self, offset: usize) -> usize {
        let before = self.anchors.partition_point(|own| own.in_file <= offset);
        let anchor = self.anchors[before.saturating_sub(1)];
        self.text.floor_char_boundary(anchor.in_text + offset.saturating_sub(anchor.in_file))
    }
}

/// The expression in a range of a text. Its spans are offsets in that text.
pub fn expression_in(text: &str, range: Range<usize>) -> Result<Expression> {
    expression::parse(&Text::new(&text[range.clone()], Span::new(0, range.start, range.end)))
}

pub fn range_of(span: Span) -> Range<usize> {
    span.start as usize..span.end as usize
}
