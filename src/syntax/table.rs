//! Reads CSV files as people and spreadsheets save them.

use crate::diagnostic::{Diagnostic, Result, Span, suggest};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// Titles and notes above the header are not expected to run longer than this.
const HEADER_WITHIN: usize = 200;

/// A table below its header.
pub struct Table<'a> {
    source: u32,
    text: &'a str,
    delimiter: u8,
    pub header: Vec<String>,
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
    /// The header is the first row that names all of `wanted`.
    pub fn with_columns(source: u32, text: &'a str, wanted: &[&str]) -> Result<Self> {
        let names = |record: &csv::StringRecord, name: &str| {
            record.iter().any(|cell| same_name(unquoted(cell), name))
        };
        Self::find(source, text, |record| wanted.iter().all(|name| names(record, name))).ok_or_else(
            || match Self::with_any_header(source, text) {
                Ok(table) => {
                    let lacks = |name: &&&str| !table.header.iter().any(|c| same_name(c, name));
                    table.no_column(wanted.iter().find(lacks).unwrap_or(&wanted[0]))
                }
                Err(error) => error,
            },
        )
    }

    /// The header is the last row of names before the first row that starts with a number.
    pub fn with_any_header(source: u32, text: &'a str) -> Result<Self> {
        let is_data = |record: &csv::StringRecord| {
            record.iter().any(|cell| unquoted(cell).replace(',', ".").parse::<f64>().is_ok())
        };
        let candidates = DELIMITERS.into_iter().rev().filter_map(|delimiter| {
            let above = records(text, delimiter).take(HEADER_WITHIN);
            let above = above.take_while(|record| !is_data(record)).enumerate();
            let filled =
                |record: &csv::StringRecord| record.iter().filter(|c| !c.is_empty()).count();
            let widths: Vec<_> = above.map(|(row, record)| (filled(&record), row)).collect();
            let data_width = records(text, delimiter).nth(widths.len()).map(|row| row.len());
            // A line of numbers is no header, even if this delimiter leaves it in one piece.
            let has_letters =
                |record: csv::StringRecord| record.as_slice().contains(char::is_alphabetic);
            records(text, delimiter).take(widths.len()).any(has_letters).then_some(())?;
            let widest = widths.iter().map(|entry| entry.0).max()?;
            let row = widths.iter().find(|entry| entry.0 == widest)?.1;
            Some((widest > 1 && data_width >= Some(widest), widest, row, delimiter))
        });
        let (_, _, row, delimiter) = candidates.max_by_key(|c| (c.0, c.1)).ok_or_else(|| {
            Diagnostic::error(Span::new(source, 0, 0), "this file has no header")
                .hint("its first row should name the columns, as in `t,speed`")
        })?;
        Ok(Self::below(source, text, delimiter, row))
    }

    /// The header is the first row of several names, or else the first that is no comment. It is cut at
    /// the delimiter that it has most of.
    pub fn with_first_row_as_header(source: u32, text: &'a str) -> Result<Self> {
        let first = |delimiter| {
            let rows = || {
                records(text, delimiter)
                    .enumerate()
                    .take(HEADER_WITHIN)
                    .filter(|(_, record)| !is_comment(record) && !record[0].starts_with("sep="))
            };
            let has_names = |(_, record): &(usize, csv::StringRecord)| {
                let mut filled = record.iter().map(unquoted).filter(|cell| !cell.is_empty());
                filled.clone().count() > 1 && filled.all(|cell| cell.split('.').all(super::is_name))
            };
            let is_title = |record: &csv::StringRecord| {
                record.iter().filter(|cell| !cell.is_empty()).count() == 1
            };
            let below_titles = rows().find(|(_, record)| !is_title(record));
            below_titles.filter(has_names).or_else(|| rows().next())
        };
        let candidates = DELIMITERS.into_iter().rev().filter_map(|delimiter| {
            first(delimiter).map(|(row, record)| (record.len(), row, delimiter))
        });
        let (_, row, delimiter) =
            candidates.max_by_key(|candidate| candidate.0).ok_or_else(|| {
                Diagnostic::error(Span::new(source, 0, 0), "this file is empty")
                    .hint("its first row should name the columns")
            })?;
        Ok(Self::below(source, text, delimiter, row))
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    fn find(source: u32, text: &'a str, fits: impl Fn(&csv::StringRecord) -> bool) -> Option<Self> {
        let found = DELIMITERS.into_iter().filter_map(|delimiter| {
            let row = records(text, delimiter).take(HEADER_WITHIN).position(|r| fits(&r))?;
            Some((row, delimiter))
        });
        found.min_by_key(|entry| entry.0).map(|(row, mark)| Self::below(source, text, mark, row))
    }

    fn below(source: u32, text: &'a str, delimiter: u8, header_row: usize) -> Self {
        let mut records = records(text, delimiter).skip(header_row);
        let first = records.next().unwrap_or_default();
        let header = first.iter().map(|cell| unquoted(cell).to_owned()).collect();
        let rows = records.filter(|record| !is_comment(record)).collect();
        let header_span = line_of(source, text, &first);
        Self { source, text, delimiter, header, header_span, rows }
    }

    fn no_column(&self, name: &str) -> Diagnostic {
        let hint = suggest(name, self.header.iter().map(String::as_str).filter(|c| !c.is_empty()));
        Diagnostic::error(self.header_span, format!("there is no column `{name}`")).hint(hint)
    }

    /// The column of exactly this name, or else the only one that is spelt nearly so.
    pub fn column(&self, name: &str) -> Result<usize> {
        let matching = |fits: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.header.len()).filter(|&index| fits(&self.header[index])).collect()
        };
        let exact = matching(&|cell| cell == name);
        let found = if exact.is_empty() { matching(&|cell| same_name(cell, name)) } else { exact };
        match found[..] {
            [index] => Ok(index),
            [] => Err(self.no_column(name)),
            _ => Err(Diagnostic::error(
                self.header_span,
                format!("the name `{name}` is ambiguous: two columns have it"),
            )
            .hint("rename one of them")),
        }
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
            let mut cell = self.cell(row, column).replace('−', "-");
            cell.retain(|c| !matches!(c, '\u{a0}' | '\u{202f}'));
            if has_decimal_comma { cell.replace(',', ".").parse().ok() } else { cell.parse().ok() }
        };
        Ok((0..self.rows.len()).map(number).collect())
    }

    /// `1,234` is a decimal in one country and a thousand in another; the column has to tell.
    fn has_decimal_comma(&self, column: usize) -> Result<bool> {
        let rows = || (0..self.rows.len()).map(|row| (row, self.cell(row, column)));
        let is_numeric =
            |cell: &str| cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(['[', '(']);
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

    /// A column that must hold a finite number on every row.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        let name = &self.header[column];
        if self.rows.is_empty() {
            return Err(Diagnostic::error(self.header_span, "there are no rows below this header"));
        }
        let number = |(row, value): (usize, Option<f64>)| {
            value.filter(|value| value.is_finite()).ok_or_else(|| {
                let (message, hint) = match self.cell(row, column) {
                    "" => (
                        format!("column `{name}` has a hole: its value is missing on this row"),
                        "fill in the empty cell, or remove the row",
                    ),
                    cell => (
                        format!("`{cell}` in column `{name}` is not a number"),
                        "cells hold plain numbers, with no units; remove rows of notes or totals",
                    ),
                };
                Diagnostic::error(self.span(row), message).hint(hint)
            })
        };
        self.parse(column)?.into_iter().enumerate().map(number).collect()
    }

    /// A column of times. With `may_repeat`, equal times mark a jump.
    pub fn times(&self, column: usize, may_repeat: bool) -> Result<Vec<f64>> {
        let times = self.numbers(column)?;
        let is_unsorted = |pair: &[f64]| pair[1] < pair[0] || (pair[1] == pair[0] && !may_repeat);
        let Some(row) = times.windows(2).position(is_unsorted) else { return Ok(times) };
        let (name, this, last) =
            (&self.header[column], self.cell(row + 1, column), self.cell(row, column));
        let message = if times[row] == times[row + 1] {
            format!("column `{name}` repeats the time {this}, so the value there is ambiguous")
        } else {
            format!("column `{name}` is not sorted: {this} comes after {last}")
        };
        Err(Diagnostic::error(self.span(row + 1), message)
            .hint("sort the rows so that time rises from each to the next"))
    }
}

fn line_of(source: u32, text: &str, record: &csv::StringRecord) -> Span {
    let from = record.position().map_or(0, |position| position.byte() as usize);
    let rest = text.get(from..).unwrap_or("").trim_start_matches('\n');
    let start = text.len() - rest.len();
    Span::new(source, start, start + rest.find('\n').unwrap_or(rest.len()))
}
