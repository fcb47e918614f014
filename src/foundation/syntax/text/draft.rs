//! A text file that can be changed without touching its other bytes.

use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::file::{cannot_read, encoding_of};
use super::{LARGEST_MODEL, TextFile, normalize};
use crate::foundation::diagnostic::{Diagnostic, Result};

/// New text in place of a range of bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    pub fn new(range: Range<usize>, text: impl Into<String>) -> Self {
        Self { range, text: text.into() }
    }

    pub fn insertion(at: usize, text: impl Into<String>) -> Self {
        Self::new(at..at, text)
    }

    pub fn deletion(range: Range<usize>) -> Self {
        Self::new(range, "")
    }
}

/// `text` with splices that are in order and do not overlap.
pub fn spliced(text: &str, splices: &[Splice]) -> String {
    let mut changed = String::new();
    let mut done = 0;
    for splice in splices {
        changed += &text[done..splice.range.start];
        changed += &splice.text;
        done = splice.range.end;
    }
    changed + &text[done..]
}

/// A file's exact bytes, and the text that is read from them.
#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    bytes: Arc<[u8]>,
    encoding: &'static Encoding,
    text: Arc<str>,
}

impl Draft {
    pub fn read(path: &Path) -> Result<Self> {
        let file = TextFile::open(path, LARGEST_MODEL)?;
        let mut bytes = Vec::new();
        file.bytes(0).read_to_end(&mut bytes).map_err(|error| cannot_read(path, error))?;
        file.check()?;
        Self::of_bytes(bytes).map_err(|error| cannot_read(path, error.message))
    }

    pub fn of_bytes(bytes: Vec<u8>) -> Result<Self> {
        let encoding = match Encoding::for_bom(&bytes) {
            Some((encoding, _)) => encoding,
            None => encoding_of(&bytes[..]).expect("bytes in memory can be read"),
        };
        let text = normalize(&encoding.decode_without_bom_handling(&bytes).0);
        if text.contains('\0') {
            return Err(Diagnostic::plain("it is not a text file"));
        }
        Ok(Self { bytes: bytes.into(), encoding, text: text.into() })
    }

    pub fn of_text(text: &str) -> Self {
        Self { bytes: text.as_bytes().into(), encoding: UTF_8, text: normalize(text).into() }
    }

    /// With `\n` line ends, and no byte-order mark.
    pub fn text(&self) -> &Arc<str> {
        &self.text
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What a line that starts at the top of the file ends with.
    pub fn line_end(&self) -> &'static str {
        first_line_end(&self.encoding.decode_without_bom_handling(&self.bytes).0).unwrap_or("\n")
    }

    /// The draft after splices of its [`Self::text`], which are in order. New text gets the encoding
    /// of the file, and the line end of the line on which it starts.
    pub fn changed(&self, splices: &[Splice]) -> Result<Self> {
        let (saved, _) = self.encoding.decode_without_bom_handling(&self.bytes);
        if self.encoded(&saved) != *self.bytes {
            let message = format!("this file has bytes that are no {}", self.encoding.name());
            return Err(Diagnostic::plain(message).hint("save it as UTF-8"));
        }
        let mut offsets = SavedOffsets::new(&saved);
        let usual_end = self.line_end();
        let mut in_saved = Vec::new();
        for Splice { range, text } in splices {
            let start = offsets.advance_to(range.start);
            let end = offsets.advance_to(range.end);
            let line_end = first_line_end(&saved[start..]).unwrap_or(usual_end);
            in_saved.push(Splice::new(start..end, text.replace('\n', line_end)));
        }
        let changed = Self::of_bytes(self.encoded(&spliced(&saved, &in_saved)))?;
        if *changed.text != spliced(&self.text, splices) {
            let message = format!("this text cannot be written in {}", self.encoding.name());
            return Err(Diagnostic::plain(message).hint("save the file as UTF-8"));
        }
        Ok(changed)
    }

    fn encoded(&self, text: &str) -> Vec<u8> {
        // The encoding standard only reads UTF-16.
        if self.encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            self.encoding.encode(text).0.into_owned()
        }
    }
}

fn first_line_end(text: &str) -> Option<&'static str> {
    let rest = &text[text.find(['\r', '\n'])?..];
    ["\r\n", "\r", "\n"].into_iter().find(|end| rest.starts_with(end))
}

/// Turns rising offsets in a normalized text into those of the text as it is saved.
struct SavedOffsets<'a> {
    saved: &'a [u8],
    in_saved: usize,
    in_text: usize,
}

impl<'a> SavedOffsets<'a> {
    fn new(saved: &'a str) -> Self {
        let marks = saved.len() - saved.trim_start_matches('\u{feff}').len();
        Self { saved: saved.as_bytes(), in_saved: marks, in_text: 0 }
    }

    fn advance_to(&mut self, offset: usize) -> usize {
        while self.in_text < offset {
            self.in_saved += if self.saved[self.in_saved..].starts_with(b"\r\n") { 2 } else { 1 };
            self.in_text += 1;
        }
        self.in_saved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_line(bytes: &[u8], line: &str) -> Result<Vec<u8>> {
        let draft = Draft::of_bytes(bytes.to_vec())?;
        let at = draft.text().find('b').unwrap();
        Ok(draft.changed(&[Splice::insertion(at, line)])?.bytes().to_vec())
    }

    #[test]
    fn new_text_gets_the_encoding_and_the_line_end_of_its_place() {
        let utf16 =
            |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_be_bytes).collect() };
        assert_eq!(
            with_line(b"\xef\xbb\xbfa\nb\r\n\x1a", "é\n").unwrap(),
            "\u{feff}a\né\r\nb\r\n\x1a".as_bytes()
        );
        assert_eq!(with_line(b"caf\xe9\rb", "é\n").unwrap(), b"caf\xe9\r\xe9\rb");
        assert_eq!(
            with_line(&utf16("\u{feff}😀\r\nb"), "ω\n").unwrap(),
            utf16("\u{feff}😀\r\nω\r\nb")
        );
    }

    #[test]
    fn what_the_encoding_cannot_hold_is_refused() {
        assert!(with_line(b"caf\xe9\nb", "ω\n").unwrap_err().message.contains("windows-1252"));
        assert!(with_line(b"\xef\xbb\xbf\xff\nb", "c\n").unwrap_err().message.contains("no UTF-8"));
    }
}
