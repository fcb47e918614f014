//! The protocol's ways to name files and places.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b':');

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub line: usize,
    pub character: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    pub start: Position,
    pub end: Position,
}

/// What a position counts within its line.
#[derive(Clone, Copy)]
pub enum Unit {
    Utf8,
    Utf16,
    Utf32,
}

impl Unit {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Utf8, Self::Utf16, Self::Utf32].into_iter().find(|unit| unit.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "utf-8",
            Self::Utf16 => "utf-16",
            Self::Utf32 => "utf-32",
        }
    }

    fn count(self, character: char) -> usize {
        match self {
            Self::Utf8 => character.len_utf8(),
            Self::Utf16 => character.len_utf16(),
            Self::Utf32 => 1,
        }
    }
}

/// Converts between offsets in a text and positions in the editor's copy of it.
pub struct Lines {
    text: Arc<str>,
    starts: Vec<usize>,
    unit: Unit,
    /// Then all units are bytes, and a long line need not be counted through.
    is_ascii: bool,
    /// The width of a byte-order mark that the editor counts, but the text lacks.
    mark: usize,
}

impl Lines {
    pub fn new(text: Arc<str>, unit: Unit, has_mark: bool) -> Self {
        let starts =
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self {
            is_ascii: text.is_ascii(),
            text,
            starts,
            unit,
            mark: if has_mark { unit.count('\u{feff}') } else { 0 },
        }
    }

    fn margin(&self, line: usize) -> usize {
        if line == 0 { self.mark } else { 0 }
    }

    fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.starts.partition_point(|&start| start <= offset) - 1;
        let start = &self.text[self.starts[line]..offset];
        let before = if self.is_ascii {
            start.len()
        } else {
            start.chars().map(|own| self.unit.count(own)).sum()
        };
        Position { line, character: self.margin(line) + before }
    }

    pub fn stretch(&self, range: &Range<usize>) -> Stretch {
        Stretch { start: self.position(range.start), end: self.position(range.end) }
    }

    /// A node can span pages, and its first line is enough to find it.
    pub fn first_line(&self, range: &Range<usize>) -> Stretch {
        let first = self.text.get(range.clone()).and_then(|text| text.lines().next()).unwrap_or("");
        self.stretch(&(range.start..range.start + first.trim_end().len()))
    }

    /// A position beyond its line means the end of that line.
    pub fn offset(&self, Position { line, character }: Position) -> usize {
        let Some(&start) = self.starts.get(line) else { return self.text.len() };
        let mut passed = self.margin(line);
        for (at, own) in self.text[start..].char_indices() {
            if passed >= character || own == '\n' {
                return start + at;
            }
            passed += self.unit.count(own);
        }
        self.text.len()
    }
}

/// A document that is no file, such as `untitled:1`, counts as one in the working folder.
pub fn path_of(uri: &str) -> PathBuf {
    let Some(rest) = uri.strip_prefix("file:") else {
        return utf8_percent_encode(uri, NON_ALPHANUMERIC).to_string().into();
    };
    let path = percent_decode_str(rest).decode_utf8_lossy();
    match path.strip_prefix("///").or(path.strip_prefix("//localhost/")) {
        Some(with_drive) if cfg!(windows) => with_drive.into(),
        Some(local) => Path::new("/").join(local),
        None => (*path).into(),
    }
}

pub fn uri_of(path: &Path) -> String {
    let mut text = path.to_string_lossy().into_owned();
    if cfg!(windows) {
        text = text.replace(r"\\?\UNC\", r"\\").replace(r"\\?\", "/").replace('\\', "/");
    }
    let slashes = if text.starts_with("//") { "" } else { "//" };
    format!("file:{slashes}{}", utf8_percent_encode(&text, ESCAPED))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_counts_the_units_that_were_agreed() {
        let text = "a\né😀x";
        let offset = text.find('x').unwrap();
        for (unit, character) in [(Unit::Utf8, 6), (Unit::Utf16, 3), (Unit::Utf32, 2)] {
            let lines = Lines::new(text.into(), unit, true);
            assert_eq!(lines.position(offset), Position { line: 1, character });
            assert_eq!(lines.offset(Position { line: 1, character }), offset);
            assert_eq!(lines.offset(Position { line: 0, character: 99 }), 1);
        }
        assert_eq!(
            Lines::new(text.into(), Unit::Utf16, true).position(1),
            Position { line: 0, character: 2 }
        );
    }

    #[test]
    #[cfg(unix)]
    fn a_path_comes_back_from_its_uri() {
        let path = Path::new("/a b/é#%.yaml");
        assert_eq!(uri_of(path), "file:///a%20b/%C3%A9%23%25.yaml");
        assert_eq!(path_of(&uri_of(path)), path);
    }
}
