//! Finds a table's delimiter and its header, below any titles and notes.

use csv::StringRecord;

use super::grid::is_of_truths;
use super::time::{is_date, time_rank};
use super::{Table, is_comment, is_number, line_at, position, records, same_name, unquoted};
use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::is_name;
use crate::foundation::syntax::text::Stream;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// Titles and notes above the header are not expected to run longer than this.
const HEADER_WITHIN: usize = 200;

fn is_value(cell: &str) -> bool {
    is_number(cell) || is_date(unquoted(cell))
}

fn is_data(record: &StringRecord) -> bool {
    !is_comment(record) && record.iter().any(is_value)
}

fn filled(record: &StringRecord) -> usize {
    record.iter().filter(|cell| !cell.is_empty()).count()
}

/// pandas calls columns 0, 1, 2 and so on, where they have no names.
fn counts_from_zero(record: &StringRecord) -> bool {
    let cells = record.iter().skip_while(|cell| cell.is_empty());
    cells.enumerate().all(|(index, cell)| cell.parse() == Ok(index))
}

impl<'a> Table<'a> {
    /// The header is the first row that names all of `columns`, and time. Columns that are picked
    /// by number need no header.
    pub fn with_columns(
        source: u32,
        text: &'a dyn Stream,
        time: Option<&str>,
        columns: &[&str],
    ) -> Result<Self> {
        let time = time.filter(|&name| name != "t");
        let wanted = || columns.iter().copied().chain(time);
        let names = |record: &StringRecord, name: &str| {
            record.iter().any(|cell| same_name(unquoted(cell), name))
        };
        let has_time = |record: &StringRecord| {
            time.is_some() || record.iter().any(|cell| time_rank(unquoted(cell)).is_some())
        };
        let are_numbers = wanted().all(|name| position(name).is_some());
        let names_all = |row: usize, record: &StringRecord| {
            // A row of data may hold the very numbers that pick the columns.
            let may_be_header = !are_numbers
                || record.iter().any(|cell| time_rank(unquoted(cell)).is_some())
                || (row == 0 && counts_from_zero(record));
            may_be_header && has_time(record) && wanted().all(|name| names(record, name))
        };
        let found = DELIMITERS.into_iter().filter_map(|delimiter| {
            let mut rows = records(text, delimiter).take(HEADER_WITHIN).enumerate();
            Some((rows.position(|(row, record)| names_all(row, &record))?, delimiter))
        });
        match found.min_by_key(|entry| entry.0) {
            Some((row, delimiter)) => Ok(Self::at_row(source, text, delimiter, row)),
            None => Self::with_any_header(source, text),
        }
    }

    /// The header is the widest row of names above the first row that holds a number or a date.
    pub fn with_any_header(source: u32, text: &'a dyn Stream) -> Result<Self> {
        let candidates = DELIMITERS.into_iter().rev().filter_map(|delimiter| {
            let rows = records(text, delimiter).take(HEADER_WITHIN);
            let above: Vec<_> = rows.take_while(|record| !is_data(record)).collect();
            let data_width = records(text, delimiter).nth(above.len()).map(|row| row.len());
            // A line of numbers is no header, even if this delimiter leaves it in one piece.
            let has_letters =
                |record: &StringRecord| record.as_slice().contains(char::is_alphabetic);
            above.iter().any(has_letters).then_some(())?;
            // A note may have more commas than the header, so one that fits the data comes first.
            let fit = |record: &StringRecord| {
                let width = filled(record);
                let fits = width > 1 && data_width >= Some(width);
                (fits, width, !is_comment(record))
            };
            let (row, header) = above.iter().enumerate().rev().max_by_key(|entry| fit(entry.1))?;
            Some((fit(header), row, delimiter))
        });
        let best = candidates.max_by_key(|candidate| candidate.0);
        let headed = best.map(|(_, row, delimiter)| (row, delimiter));
        let has_names = best.is_some_and(|((_, width, _), ..)| width > 1);
        match (headed, Self::first_data(text)) {
            (_, Some((row, delimiter))) if !has_names => {
                Ok(Self::at_row(source, text, delimiter, row).without_header())
            }
            (Some((row, delimiter)), _) => Ok(Self::at_row(source, text, delimiter, row)),
            _ => Err(Diagnostic::error(Span::new(source, 0, 0), "this file has no header")
                .hint("its first row should name the columns, as in `t,speed`")),
        }
    }

    /// The header is the first row of several names, or else the first that is no comment. It is cut at
    /// the delimiter that it has most of.
    pub fn with_first_row_as_header(source: u32, text: &'a dyn Stream) -> Result<Self> {
        let first = |delimiter| {
            let rows = || {
                records(text, delimiter)
                    .enumerate()
                    .take(HEADER_WITHIN)
                    .filter(|(_, record)| !is_comment(record) && !record[0].starts_with("sep="))
            };
            let has_names = |(_, record): &(usize, csv::StringRecord)| {
                let mut filled = record.iter().map(unquoted).filter(|cell| !cell.is_empty());
                filled.clone().count() > 1
                    && filled.all(|cell| cell.replace(' ', "").split('.').all(is_name))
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
        Ok(Self::at_row(source, text, delimiter, row))
    }

    /// The table from its first row of values on, and the number of names in the row above that.
    pub(super) fn from_first_values(source: u32, text: &'a dyn Stream) -> Result<(Self, usize)> {
        // With a single column of values, only a header can show the delimiter.
        let of_header = || Some(Self::with_any_header(source, text).ok()?.delimiter);
        let delimiter =
            Self::first_data(text).map(|found| found.1).or_else(of_header).unwrap_or(b';');
        let mut names = 0;
        for (row, record) in records(text, delimiter).enumerate() {
            if is_data(&record) || is_of_truths(&record) {
                return Ok((Self::at_row(source, text, delimiter, row).without_header(), names));
            }
            names = if is_comment(&record) { names } else { filled(&record) };
        }
        Err(Diagnostic::error(Span::new(source, 0, 0), "this file has no row of numbers")
            .hint("write each row as in `1,2,3`, or with semicolons, tabs or bars; spaces do not part numbers"))
    }

    /// The first row of several cells that holds a value, and its delimiter. A comma is the last
    /// choice, since it may also mark decimals.
    fn first_data(text: &dyn Stream) -> Option<(usize, u8)> {
        let found = DELIMITERS.into_iter().rev().filter_map(|delimiter| {
            let mut rows = records(text, delimiter).take(HEADER_WITHIN);
            Some((rows.position(|record| record.len() > 1 && is_data(&record))?, delimiter))
        });
        found.min_by_key(|entry| entry.0)
    }

    /// The table whose header is the row of this number.
    fn at_row(source: u32, text: &'a dyn Stream, delimiter: u8, row: usize) -> Self {
        let record = records(text, delimiter).nth(row).unwrap_or_default();
        let offset = record.position().map_or(0, csv::Position::byte);
        Self {
            source,
            text,
            delimiter,
            header: record.iter().map(|cell| unquoted(cell).to_owned()).collect(),
            has_header: true,
            header_span: line_at(source, text, offset),
            start: offset + 1,
            survey: Default::default(),
        }
    }

    /// Takes the header for the first row of data.
    fn without_header(self) -> Self {
        let header = (1..=self.header.len()).map(|number| number.to_string()).collect();
        Self { header, has_header: false, start: self.start - 1, ..self }
    }
}
