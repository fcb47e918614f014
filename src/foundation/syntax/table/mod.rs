//! Reads CSV files as people and spreadsheets save them.
//!
//! `rows` cuts the text into cells, `header` finds the delimiter and the names, `time` reads the column
//! of times, and `numbers` the other cells. A [`Table`] keeps no rows. One pass checks the times and
//! surveys all columns, and whatever needs the rows later reads the text again. `log` keeps the
//! numbers for the block `table`, and `grid` reads a whole file as a matrix.

mod grid;
mod header;
mod log;
mod numbers;
mod rows;
mod time;

use std::cell::OnceCell;

pub use grid::NumberGrid;
pub use log::{LogCache, TimeSeries};
pub use numbers::CellFormat;
pub use rows::Row;
pub use time::{Extent, Times, Timing};

use super::text::Stream;
use crate::foundation::diagnostic::{Diagnostic, Result, Span, counted, suggest};

/// How to read a trace that another tool wrote.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    pub timing: Timing,
    /// Each name to compare, and the name or number of its column. None means all columns.
    pub columns: Vec<(String, String)>,
}

/// A table below its header.
pub struct Table<'a> {
    source: u32,
    text: &'a dyn Stream,
    delimiter: u8,
    /// Without a header, the columns are called by their numbers.
    pub header: Vec<String>,
    pub has_header: bool,
    /// Without a header, that of the first row.
    pub header_span: Span,
    /// The rows that start before this byte hold no data.
    start: u64,
    survey: OnceCell<numbers::Survey>,
}

/// Names match whatever their case and spaces.
pub fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| !c.is_whitespace()).flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b))
}

/// The index of a column that is picked by its number, from 1.
fn position(column: &str) -> Option<usize> {
    column.parse::<usize>().ok()?.checked_sub(1)
}

/// `True` and `False` in any case, as 1 and 0.
pub fn truth(cell: &str) -> Option<f64> {
    if cell.eq_ignore_ascii_case("true") {
        Some(1.0)
    } else if cell.eq_ignore_ascii_case("false") {
        Some(0.0)
    } else {
        None
    }
}

/// A cell without the typographer's minus and spaces.
fn plain(cell: &str) -> String {
    let mut cell = cell.replace('−', "-");
    cell.retain(|c| !matches!(c, '\u{a0}' | '\u{202f}'));
    cell
}

/// A space before a quote makes the CSV reader keep the quotes.
fn unquoted(cell: &str) -> &str {
    cell.strip_prefix('"').and_then(|inside| inside.strip_suffix('"')).unwrap_or(cell).trim()
}

impl Table<'_> {
    fn no_column(&self, name: &str) -> Diagnostic {
        let hint = if !self.has_header {
            "this file has no header: name the columns in its first row, or pick them by number, from 1"
                .to_owned()
        } else if name.parse::<usize>().is_ok() {
            format!("the file has {}, counted from 1", counted(self.header.len(), "column"))
        } else {
            suggest(name, self.header.iter().map(String::as_str).filter(|c| !c.is_empty()))
        };
        Diagnostic::error(self.header_span, format!("there is no column `{name}`")).hint(hint)
    }

    /// The column of exactly this name, or else the only one that is spelt nearly so, or else the
    /// one of this number.
    pub fn column(&self, name: &str) -> Result<usize> {
        let matching = |fits: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.header.len()).filter(|&index| fits(&self.header[index])).collect()
        };
        let mut found = matching(&|cell| cell == name);
        if found.is_empty() {
            found = matching(&|cell| same_name(cell, name));
        }
        match found[..] {
            [index] => Ok(index),
            [] => match position(name) {
                Some(index) if index < self.header.len() => Ok(index),
                _ => Err(self.no_column(name)),
            },
            _ => Err(Diagnostic::error(
                self.header_span,
                format!("the name `{name}` is ambiguous: two columns have it"),
            )
            .hint("rename one of them")),
        }
    }

    /// Warns of signs that the file is not read as it was meant. `picked` are the columns that were
    /// asked for.
    pub fn doubts(&self, timing: &Timing, times: &Times, picked: &[&str]) -> Vec<Diagnostic> {
        let warning = |message: String| Diagnostic::warning(self.header_span, message);
        let mut doubts = Vec::new();
        if let Some(unit) = times.foreign_unit()
            && timing.scale.is_none()
        {
            let name = &self.header[times.column];
            let message =
                format!("this table's `{name}` is in `{unit}`, and is taken for `t` as it stands");
            doubts.push(warning(message).hint(
                "give a `scale`, such as 0.001 for ms to s, or 1 if `t` counts in that unit",
            ));
        }
        let is_numbered = |name: &String| name.is_empty() || name.parse::<usize>().is_ok();
        if self.has_header
            && picked.iter().any(|column| position(column).is_some())
            && self.header.iter().all(is_numbered)
        {
            let message = "this table's first row is taken for a header, whose names are numbers";
            doubts.push(
                warning(message.into())
                    .hint("put a row of words above the data, to name the columns"),
            );
        }
        doubts
    }

    /// The first line of the row at this [offset](Row::offset). It reads the text up to there.
    pub fn line_at(&self, offset: u64) -> Span {
        line_at(self.source, self.text, offset)
    }
}

fn line_at(source: u32, text: &dyn Stream, offset: u64) -> Span {
    match text.numbered_lines().find(|line| line.start as u64 >= offset) {
        Some(line) => Span::new(source, line.start, line.start + line.text.len()),
        None => Span::new(source, 0, 0),
    }
}
