//! Cuts a table's text into rows and cells.
//!
//! The text is read in pieces of whole lines. One SIMD scan of a piece finds all its delimiters and
//! line ends, as the first stage of simdjson does (Langdale and Lemire, 2019), and a row only points
//! into its piece. A row that has a quote goes through `csv_core`, and gets a piece of its own.

use std::io::Read;
use std::ops::Range;
use std::rc::Rc;

use csv_core::ReadFieldResult;
use memchr::{memchr, memrchr};
use wide::u8x16;

use super::{Table, unquoted};
use crate::foundation::syntax::text::Stream;

/// The bytes that are read at a time. A piece and its cells' ends fit the second-level cache.
const PIECE: usize = 64 << 10;
/// The bytes whose separators make one mask of bits.
const BLOCK: usize = 64;

/// Cells, each followed by one byte that separates it from the next.
#[derive(Default)]
struct Piece {
    text: String,
    /// Where each cell ends.
    ends: Vec<usize>,
    has_quotes: bool,
    /// Some cell has a comma in it.
    has_commas: bool,
}

impl Piece {
    /// `text` ends with a line end.
    fn of_lines(text: String, delimiter: u8) -> Self {
        let bytes = text.as_bytes();
        Self {
            ends: separators(bytes, delimiter),
            has_quotes: memchr(b'"', bytes).is_some(),
            has_commas: delimiter != b',' && memchr(b',', bytes).is_some(),
            text,
        }
    }
}

/// The places of all delimiters and line ends.
fn separators(bytes: &[u8], delimiter: u8) -> Vec<usize> {
    let delimiters = u8x16::splat(delimiter);
    let line_ends = u8x16::splat(b'\n');
    let (blocks, tail) = bytes.as_chunks::<BLOCK>();
    let mut last_block = [0; BLOCK];
    last_block[..tail.len()].copy_from_slice(tail);

    let mut places = Vec::with_capacity(bytes.len() / 8);
    for (number, block) in blocks.iter().chain([&last_block]).enumerate() {
        let mut mask = 0u64;
        for (index, &part) in block.as_chunks::<16>().0.iter().enumerate() {
            let part = u8x16::new(part);
            let found = part.cmp_eq(delimiters) | part.cmp_eq(line_ends);
            mask |= (found.move_mask() as u64) << (16 * index);
        }
        while mask != 0 {
            places.push(number * BLOCK + mask.trailing_zeros() as usize);
            mask &= mask - 1;
        }
    }
    places
}

#[derive(Clone, Default)]
pub struct Row {
    piece: Rc<Piece>,
    /// Its cells among those of the piece.
    cells: Range<usize>,
    offset: u64,
}

impl Row {
    /// A row that is short has empty cells at its end.
    pub fn cell(&self, column: usize) -> &str {
        unquoted(self.untrimmed(column).trim())
    }

    /// Where a cell lies in the piece.
    #[inline(always)]
    fn range(&self, column: usize) -> Range<usize> {
        if column >= self.width() {
            return 0..0;
        }
        let index = self.cells.start + column;
        let start = if index == 0 { 0 } else { self.piece.ends[index - 1] + 1 };
        start..self.piece.ends[index]
    }

    pub(super) fn untrimmed(&self, column: usize) -> &str {
        &self.piece.text[self.range(column)]
    }

    #[inline(always)]
    pub(super) fn bytes(&self, column: usize) -> &[u8] {
        &self.piece.text.as_bytes()[self.range(column)]
    }

    /// The number of its cells.
    #[inline]
    pub(super) fn width(&self) -> usize {
        self.cells.end - self.cells.start
    }

    /// The cells that it has, with any quotes that a space has kept.
    pub(super) fn written(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.width()).map(|column| self.untrimmed(column).trim())
    }

    /// If not, no cell has a comma in it.
    pub(super) fn may_have_commas(&self) -> bool {
        self.piece.has_commas
    }

    /// Where it starts in the text. [`Table::line_at`] turns that into a place for a message.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub(super) fn is_filled(&self) -> bool {
        self.written().any(|cell| !cell.is_empty())
    }

    /// `#N/A`, `#DIV/0!` and their kin are no comments, but what a spreadsheet writes for an error.
    pub(super) fn is_comment(&self) -> bool {
        let Some(rest) = self.untrimmed(0).trim().strip_prefix('#') else { return false };
        let is_upper_case = !rest.contains(|c: char| c.is_lowercase() || c.is_whitespace());
        let is_error = is_upper_case && (rest.ends_with(['!', '?']) || rest.starts_with('N'));
        !is_error
    }

    #[inline]
    fn holds_data(&self) -> bool {
        let starts_with_digit = self.bytes(0).first().is_some_and(u8::is_ascii_digit);
        starts_with_digit || (self.is_filled() && !self.is_comment())
    }
}

/// Goes through the rows of a text. Each row takes the place of the one before.
pub struct Rows<'a> {
    text: Box<dyn Read + 'a>,
    delimiter: u8,
    piece: Rc<Piece>,
    piece_offset: u64,
    /// The part of a line that was read with the piece, and belongs to the next.
    unfinished_line: Vec<u8>,
    /// Where in the piece the next row starts, in bytes and in cells.
    position: usize,
    next_cell: usize,
    quoted: Option<Box<csv_core::Reader>>,
    row: Row,
    /// The rows that start before this byte hold no data.
    start: u64,
}

impl<'a> Rows<'a> {
    fn new(text: &'a dyn Stream, delimiter: u8, start: u64) -> Self {
        Self {
            text: text.stream(),
            delimiter,
            piece: Rc::default(),
            piece_offset: 0,
            unfinished_line: Vec::new(),
            position: 0,
            next_cell: 0,
            quoted: None,
            row: Row::default(),
            start,
        }
    }

    /// The next row of data.
    #[inline]
    pub fn next(&mut self) -> Option<&Row> {
        while self.read_row() {
            if self.row.offset >= self.start && self.row.holds_data() {
                return Some(&self.row);
            }
        }
        None
    }

    /// Returns false at the end of the text.
    #[inline(always)]
    fn read_row(&mut self) -> bool {
        if self.position == self.piece.text.len() && !self.read_piece() {
            return false;
        }
        self.row.offset = self.piece_offset + self.position as u64;
        let bytes = self.piece.text.as_bytes();
        let ends = &self.piece.ends;
        let mut last_cell = self.next_cell;
        while bytes[ends[last_cell]] != b'\n' {
            last_cell += 1;
        }
        let line = self.position..ends[last_cell];
        if self.piece.has_quotes && bytes[line.clone()].contains(&b'"') {
            self.read_quoted_row();
            return true;
        }
        if !Rc::ptr_eq(&self.row.piece, &self.piece) {
            self.row.piece = self.piece.clone();
        }
        self.row.cells = self.next_cell..last_cell + 1;
        self.position = line.end + 1;
        self.next_cell = last_cell + 1;
        true
    }

    /// Returns false at the end of the text. A stream that fails just ends, and its owner tells why.
    fn read_piece(&mut self) -> bool {
        let mut bytes = Vec::with_capacity(self.unfinished_line.len() + PIECE);
        bytes.append(&mut self.unfinished_line);
        loop {
            let known = bytes.len();
            let count = self.text.by_ref().take(PIECE as u64).read_to_end(&mut bytes).unwrap_or(0);
            if let Some(line_end) = memrchr(b'\n', &bytes[known..]) {
                self.unfinished_line.extend(bytes.drain(known + line_end + 1..));
                break;
            }
            if bytes.is_empty() {
                return false;
            }
            if count == 0 {
                bytes.push(b'\n');
                break;
            }
        }
        let Ok(text) = String::from_utf8(bytes) else { return false };
        self.piece_offset += self.piece.text.len() as u64;
        self.piece = Rc::new(Piece::of_lines(text, self.delimiter));
        self.position = 0;
        self.next_cell = 0;
        true
    }

    /// Quotes may hold delimiters and line ends, so such a row may reach into later pieces.
    fn read_quoted_row(&mut self) {
        let mut reader = self.quoted.take().unwrap_or_else(|| {
            let mut builder = csv_core::ReaderBuilder::new();
            builder.delimiter(self.delimiter).terminator(csv_core::Terminator::Any(b'\n'));
            Box::new(builder.build())
        });
        let mut text = Vec::new();
        let mut ends = Vec::new();
        let mut buffer = [0; 256];
        loop {
            // At the end of the text the input stays empty, which closes an open quote.
            if self.position == self.piece.text.len() {
                self.read_piece();
            }
            let input = &self.piece.text.as_bytes()[self.position..];
            let (outcome, read, written) = reader.read_field(input, &mut buffer);
            self.position += read;
            text.extend_from_slice(&buffer[..written]);
            let is_last = match outcome {
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => continue,
                ReadFieldResult::Field { record_end } => record_end,
                ReadFieldResult::End => true,
            };
            ends.push(text.len());
            text.push(b'\n');
            if is_last {
                break;
            }
        }
        self.quoted = Some(reader);
        while self.piece.ends.get(self.next_cell).is_some_and(|&end| end < self.position) {
            self.next_cell += 1;
        }
        let has_commas = text.contains(&b',');
        let text = String::from_utf8(text).expect("only ASCII was taken out of the text");
        self.row.cells = 0..ends.len();
        self.row.piece = Rc::new(Piece { text, ends, has_quotes: false, has_commas });
    }
}

/// All rows of a text, with titles, comments and empty ones.
pub(super) fn all_rows(text: &dyn Stream, delimiter: u8) -> impl Iterator<Item = Row> {
    let mut rows = Rows::new(text, delimiter, 0);
    std::iter::from_fn(move || if rows.read_row() { Some(rows.row.clone()) } else { None })
}

impl<'a> Table<'a> {
    /// Reads the text again, from the first row of data on.
    pub fn rows(&self) -> Rows<'a> {
        Rows::new(self.text, self.delimiter, self.start)
    }

    /// The same, as an iterator.
    pub fn owned_rows(&self) -> impl Iterator<Item = Row> + use<'a> {
        let mut rows = self.rows();
        std::iter::from_fn(move || rows.next().cloned())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// A long first line puts the end of a piece anywhere in the rest.
        #[test]
        fn rows_are_cut_as_the_csv_crate_cuts_them(rest in "[a1é ;,\"\n]{0,40}", overhang in 0..50usize) {
            let text = format!("{}\n{rest}", "x".repeat(PIECE - overhang));
            let mut reader = csv::ReaderBuilder::new();
            reader.delimiter(b';').has_headers(false).flexible(true).trim(csv::Trim::All);
            let mut expected = Vec::new();
            for record in reader.from_reader(text.as_bytes()).into_records().skip(1) {
                let cells: Vec<_> = record.unwrap().iter().map(str::to_owned).collect();
                if cells.iter().any(|cell| !cell.is_empty()) {
                    expected.push(cells);
                }
            }
            let rows = all_rows(&text, b';').skip(1).filter(Row::is_filled);
            let found: Vec<Vec<_>> = rows.map(|row| row.written().map(str::to_owned).collect()).collect();
            prop_assert_eq!(found, expected);
        }
    }
}
