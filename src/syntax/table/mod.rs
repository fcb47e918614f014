//! Reads CSV files as people and spreadsheets save them.
//!
//! `header` finds the delimiter and the names, `time` reads the column of times, and this file
//! reads the other cells.

mod grid;
mod header;
mod time;

pub use grid::NumberGrid;
pub use time::{Times, Timing};

use crate::diagnostic::{Diagnostic, Result, Span, counted, suggest};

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
    text: &'a str,
    delimiter: u8,
    /// Without a header, the columns are called by their numbers.
    pub header: Vec<String>,
    pub has_header: bool,
    header_span: Span,
    rows: Vec<csv::StringRecord>,
}

/// Names match whatever their case and spaces.
pub fn same_name(a: &str, b: &str) -> bool {
    let letters = |name: &'_ str| -> String {
        name.chars().filter(|c| !c.is_whitespace()).flat_map(char::to_lowercase).collect()
    };
    letters(a) == letters(b)
}

/// The index of a column that is picked by its number, from 1.
pub fn position(column: &str) -> Option<usize> {
    column.parse::<usize>().ok()?.checked_sub(1)
}

/// `True` and `False` in any case, as 1 and 0.
pub fn truth(cell: &str) -> Option<f64> {
    ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word)).map(|at| at as f64)
}

/// Whether a cell is a number with either decimal mark.
fn is_number(cell: &str) -> bool {
    plain(unquoted(cell)).replace(',', ".").parse::<f64>().is_ok()
}

/// A cell without the typographer's minus and spaces.
fn plain(cell: &str) -> String {
    let mut cell = cell.replace('−', "-");
    cell.retain(|c| !matches!(c, '\u{a0}' | '\u{202f}'));
    cell
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = csv::StringRecord> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    // Text that is UTF-8 already and rows of any length leave the reader no way to fail.
    let records = builder.from_reader(text.as_bytes()).into_records().flatten();
    records.filter(|record| record.iter().any(|cell| !cell.is_empty()))
}

/// A space before a quote makes the CSV reader keep the quotes.
fn unquoted(cell: &str) -> &str {
    cell.strip_prefix('"').and_then(|inside| inside.strip_suffix('"')).unwrap_or(cell).trim()
}

/// `#N/A`, `#DIV/0!` and their kin are what a spreadsheet writes for an error.
fn is_comment(record: &csv::StringRecord) -> bool {
    let Some(rest) = record[0].strip_prefix('#') else { return false };
    let is_shouted = !rest.contains(|c: char| c.is_lowercase() || c.is_whitespace());
    !(is_shouted && (rest.ends_with(['!', '?']) || rest.starts_with('N')))
}

impl<'a> Table<'a> {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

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
        let exact = matching(&|cell| cell == name);
        let found = if exact.is_empty() { matching(&|cell| same_name(cell, name)) } else { exact };
        match found[..] {
            [index] => Ok(index),
            [] => position(name)
                .filter(|&index| index < self.header.len())
                .ok_or_else(|| self.no_column(name)),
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
        if let (Some(unit), None) = (times.foreign_unit(), timing.scale) {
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

    pub fn span(&self, row: usize) -> Span {
        self.rows
            .get(row)
            .map_or(self.header_span, |record| line_of(self.source, self.text, record))
    }

    pub fn cell(&self, row: usize, column: usize) -> &str {
        unquoted(self.rows[row].get(column).unwrap_or(""))
    }

    /// Each cell of a column as a number, where it is one.
    pub fn parse(&self, column: usize) -> Result<Vec<Option<f64>>> {
        let named =
            self.header.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let overflows = |record: &csv::StringRecord| {
            record.iter().skip(named.max(self.header.len())).any(|cell| !cell.is_empty())
        };
        if let Some(row) = self.rows.iter().position(overflows) {
            return Err(Diagnostic::error(
                self.span(row),
                "this row has more cells than the header",
            )
            .hint("decimal commas need semicolons or tabs between the cells"));
        }
        let has_decimal_comma = self.has_decimal_comma(column)?;
        let number = |row| {
            let cell = plain(self.cell(row, column));
            if has_decimal_comma { cell.replace(',', ".").parse().ok() } else { cell.parse().ok() }
        };
        Ok((0..self.rows.len()).map(number).collect())
    }

    /// `1,234` is a decimal in one country and a thousand in another; the column has to tell.
    fn has_decimal_comma(&self, column: usize) -> Result<bool> {
        let rows = || (0..self.rows.len()).map(|row| (row, self.cell(row, column)));
        let is_numeric = |cell: &str| {
            cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(['[', '(', ':'])
        };
        let with = |mark| rows().find(|(_, cell)| cell.contains(mark) && is_numeric(cell));
        let may_be_thousands = |cell: &str, mark| {
            let Some((whole, rest)) = cell.split_once(mark) else { return true };
            let whole = whole.trim_start_matches(['-', '+']);
            rest.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0')
        };
        let all_may_be_thousands = |mark| rows().all(|(_, cell)| may_be_thousands(cell, mark));
        let has_commas_elsewhere = || {
            let is_decimal =
                |cell: &str| cell.contains(',') && cell.replace(',', ".").parse::<f64>().is_ok();
            self.rows.iter().flatten().any(is_decimal)
        };
        let ((row, cell), mark) = match (with(','), with('.')) {
            (None, Some(point)) if all_may_be_thousands('.') && has_commas_elsewhere() => {
                (point, "point")
            }
            (None, _) => return Ok(false),
            (Some(_), None) if self.delimiter == b';' || !all_may_be_thousands(',') => {
                return Ok(true);
            }
            (Some(comma), _) => (comma, "comma"),
        };
        let message = format!("`{cell}` in column `{}` is ambiguous", self.header[column]);
        Err(Diagnostic::error(self.span(row), message).hint(format!(
            "its {mark} may mark decimals or thousands: save the file with one kind of decimal \
             mark and no thousands separators"
        )))
    }

    /// A column that must hold a finite number, or true or false, on every row.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        self.numbers_or(
            column,
            "cells hold plain numbers, with no units; remove rows of notes or totals",
        )
    }

    /// The same, with this hint for a cell that holds something else.
    fn numbers_or(&self, column: usize, hint: &str) -> Result<Vec<f64>> {
        let name = &self.header[column];
        if self.rows.is_empty() {
            return Err(Diagnostic::error(self.header_span, "there are no rows below this header"));
        }
        let number = |(row, value): (usize, Option<f64>)| {
            let value = value.or_else(|| truth(self.cell(row, column)));
            value.filter(|value| value.is_finite()).ok_or_else(|| {
                let (message, hint) = match self.cell(row, column) {
                    "" => (
                        format!("column `{name}` has a hole: its value is missing on this row"),
                        "fill in the empty cell, or remove the row",
                    ),
                    cell => (format!("`{cell}` in column `{name}` is not a number"), hint),
                };
                Diagnostic::error(self.span(row), message).hint(hint)
            })
        };
        self.parse(column)?.into_iter().enumerate().map(number).collect()
    }
}

fn line_of(source: u32, text: &str, record: &csv::StringRecord) -> Span {
    let from = record.position().map_or(0, |position| position.byte() as usize);
    let rest = text.get(from..).unwrap_or("").trim_start_matches('\n');
    let start = text.len() - rest.len();
    Span::new(source, start, start + rest.find('\n').unwrap_or(rest.len()))
}
