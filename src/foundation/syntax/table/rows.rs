//! Goes through a table's rows one at a time.

use std::io::Read;

use super::{Table, is_comment, is_filled, reader, unquoted};

#[derive(Clone)]
pub struct Row(csv::StringRecord);

impl Row {
    /// A row that is short has empty cells at its end.
    pub fn cell(&self, column: usize) -> &str {
        unquoted(self.0.get(column).unwrap_or("").trim())
    }

    /// The cells that it has, with any quotes that a space has kept.
    pub(super) fn written(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(str::trim)
    }

    /// Where it starts in the text. [`Table::line_at`] turns that into a place for a message.
    pub fn offset(&self) -> u64 {
        self.0.position().map_or(0, csv::Position::byte)
    }
}

/// Each row is read into the buffer of the one before.
pub struct Rows<'a> {
    reader: csv::Reader<Box<dyn Read + 'a>>,
    row: Row,
    start: u64,
}

impl Rows<'_> {
    pub fn next(&mut self) -> Option<&Row> {
        loop {
            self.reader.read_record(&mut self.row.0).ok().filter(|&is_read| is_read)?;
            if self.row.offset() >= self.start && is_filled(&self.row.0) && !is_comment(&self.row.0)
            {
                return Some(&self.row);
            }
        }
    }
}

impl<'a> Table<'a> {
    /// Reads the text again, from the first row of data on.
    pub fn rows(&self) -> Rows<'a> {
        let reader = reader(self.text, self.delimiter, csv::Trim::None);
        Rows { reader, row: Row(csv::StringRecord::new()), start: self.start }
    }

    /// The same, as an iterator, at the cost of a copy of each row.
    pub fn owned_rows(&self) -> impl Iterator<Item = Row> + use<'a> {
        let mut rows = self.rows();
        std::iter::from_fn(move || rows.next().cloned())
    }
}
