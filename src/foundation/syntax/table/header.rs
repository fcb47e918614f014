//! Finds a table's delimiter and its header, below any titles and notes.

use super::numbers::number;
use super::rows::all_rows;
use super::time::{is_date, time_rank};
use super::{Row, Table, line_at, position, same_name, truth, unquoted};
use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::is_name;
use crate::foundation::syntax::text::Stream;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// Titles and notes above the header are not expected to run longer than this.
const HEADER_WITHIN: usize = 200;

/// A row that may be the header, or the first row of data.
struct Candidate {
    delimiter: u8,
    /// Empty rows do not count.
    number: usize,
    row: Row,
}

/// How well a row would do as the header. The fields are compared in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    /// A note may have more commas than the header, so a row that fits the data comes first.
    fits_data: bool,
    names: usize,
    is_no_comment: bool,
}

/// The rows that are not empty.
fn candidates(text: &dyn Stream, delimiter: u8) -> impl Iterator<Item = Candidate> {
    let rows = all_rows(text, delimiter).filter(Row::is_filled);
    rows.enumerate().map(move |(number, row)| Candidate { delimiter, number, row })
}

/// The topmost row that passes a test under any of the delimiters. Of equals, the earlier delimiter wins.
fn topmost(
    text: &dyn Stream,
    delimiters: impl Iterator<Item = u8>,
    passes: impl Fn(&Candidate) -> bool,
) -> Option<Candidate> {
    let mut best = None;
    let mut within = HEADER_WITHIN;
    for delimiter in delimiters {
        if let Some(found) = candidates(text, delimiter).take(within).find(&passes) {
            within = found.number;
            best = Some(found);
        }
    }
    best
}

/// The first row of several cells that holds a value. A comma is the last choice of a delimiter,
/// since it may also mark decimals.
fn first_data(text: &dyn Stream) -> Option<Candidate> {
    topmost(text, DELIMITERS.into_iter().rev(), |found| {
        found.row.width() > 1 && is_data(&found.row)
    })
}

fn names(row: &Row) -> impl Iterator<Item = &str> + Clone {
    row.written().map(unquoted)
}

fn is_data(row: &Row) -> bool {
    !row.is_comment() && names(row).any(|cell| number(cell).is_some() || is_date(cell))
}

/// Whether a row holds only `true` and `false`, which would otherwise pass for names.
fn is_of_truths(row: &Row) -> bool {
    row.written().all(|cell| cell.is_empty() || truth(cell).is_some())
}

fn filled_cells(row: &Row) -> usize {
    row.written().filter(|cell| !cell.is_empty()).count()
}

/// pandas calls columns 0, 1, 2 and so on, where they have no names.
fn counts_from_zero(row: &Row) -> bool {
    let cells = row.written().skip_while(|cell| cell.is_empty());
    cells.enumerate().all(|(index, cell)| cell.parse() == Ok(index))
}

/// The best of the rows above the data, if any of them has a letter.
fn best_above_data(text: &dyn Stream, delimiter: u8) -> Option<(Merit, Candidate)> {
    let mut above = Vec::new();
    let mut data_width = 0;
    for candidate in candidates(text, delimiter) {
        if is_data(&candidate.row) || above.len() == HEADER_WITHIN {
            data_width = candidate.row.width();
            break;
        }
        above.push(candidate);
    }
    // A line of numbers is no header, even if this delimiter leaves it in one piece.
    let mut cells = above.iter().flat_map(|candidate| candidate.row.written());
    if !cells.any(|cell| cell.contains(char::is_alphabetic)) {
        return None;
    }
    drop(cells);
    let mut best: Option<(Merit, Candidate)> = None;
    for candidate in above {
        let names = filled_cells(&candidate.row);
        let merit = Merit {
            fits_data: names > 1 && data_width >= names,
            names,
            is_no_comment: !candidate.row.is_comment(),
        };
        if best.as_ref().is_none_or(|(best, _)| merit > *best) {
            best = Some((merit, candidate));
        }
    }
    best
}

/// The first row below the titles if it has several names, or else the first that is no comment.
fn first_row_of_names(text: &dyn Stream, delimiter: u8) -> Option<Candidate> {
    let mut first_title = None;
    for candidate in candidates(text, delimiter).take(HEADER_WITHIN) {
        let row = &candidate.row;
        if row.is_comment() || row.untrimmed(0).trim().starts_with("sep=") {
            continue;
        }
        if filled_cells(row) == 1 {
            first_title.get_or_insert(candidate);
            continue;
        }
        let filled: Vec<_> = names(row).filter(|cell| !cell.is_empty()).collect();
        let has_names = filled.len() > 1
            && filled.iter().all(|cell| cell.replace(' ', "").split('.').all(is_name));
        if has_names || first_title.is_none() {
            return Some(candidate);
        }
        break;
    }
    first_title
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
        let mut wanted = columns.to_vec();
        wanted.extend(time);
        let are_numbers = wanted.iter().all(|name| position(name).is_some());
        let is_header = |Candidate { number, row, .. }: &Candidate| {
            let names_time = names(row).any(|cell| time_rank(cell).is_some());
            // A row of data may hold the very numbers that pick the columns.
            let may_be_header =
                !are_numbers || names_time || (*number == 0 && counts_from_zero(row));
            may_be_header
                && (time.is_some() || names_time)
                && wanted.iter().all(|name| names(row).any(|cell| same_name(cell, name)))
        };
        match topmost(text, DELIMITERS.into_iter(), is_header) {
            Some(header) => Ok(Self::below(source, text, &header)),
            None => Self::with_any_header(source, text),
        }
    }

    /// The header is the widest row of names above the first row that holds a number or a date.
    pub fn with_any_header(source: u32, text: &'a dyn Stream) -> Result<Self> {
        // Of equals `max_by_key` takes the last, which is then the comma.
        let delimiters = DELIMITERS.into_iter().rev();
        let headers = delimiters.filter_map(|delimiter| best_above_data(text, delimiter));
        let best = headers.max_by_key(|(merit, _)| *merit);
        let has_names = best.as_ref().is_some_and(|(merit, _)| merit.names > 1);
        if !has_names && let Some(first) = first_data(text) {
            return Ok(Self::without_header(source, text, &first));
        }
        match best {
            Some((_, header)) => Ok(Self::below(source, text, &header)),
            None => Err(Diagnostic::error(Span::new(source, 0, 0), "this file has no header")
                .hint("its first row should name the columns, as in `t,speed`")),
        }
    }

    /// The header is the first row of several names, or else the first that is no comment. It is cut at
    /// the delimiter that it has most of.
    pub fn with_first_row_as_header(source: u32, text: &'a dyn Stream) -> Result<Self> {
        let delimiters = DELIMITERS.into_iter().rev();
        let headers = delimiters.filter_map(|delimiter| first_row_of_names(text, delimiter));
        match headers.max_by_key(|header| header.row.width()) {
            Some(header) => Ok(Self::below(source, text, &header)),
            None => Err(Diagnostic::error(Span::new(source, 0, 0), "this file is empty")
                .hint("its first row should name the columns")),
        }
    }

    /// The table from its first row of values on, and the number of names in the row above that.
    pub(super) fn from_first_values(source: u32, text: &'a dyn Stream) -> Result<(Self, usize)> {
        let delimiter = if let Some(first) = first_data(text) {
            first.delimiter
        } else if let Ok(table) = Self::with_any_header(source, text) {
            // With a single column of values, only a header can show the delimiter.
            table.delimiter
        } else {
            b';'
        };
        let mut names = 0;
        for candidate in candidates(text, delimiter) {
            if is_data(&candidate.row) || is_of_truths(&candidate.row) {
                return Ok((Self::without_header(source, text, &candidate), names));
            }
            if !candidate.row.is_comment() {
                names = filled_cells(&candidate.row);
            }
        }
        Err(Diagnostic::error(Span::new(source, 0, 0), "this file has no row of numbers")
            .hint("write each row as in `1,2,3`, or with semicolons, tabs or bars; spaces do not part numbers"))
    }

    fn below(source: u32, text: &'a dyn Stream, header: &Candidate) -> Self {
        let offset = header.row.offset();
        Self {
            source,
            text,
            delimiter: header.delimiter,
            header: names(&header.row).map(str::to_owned).collect(),
            has_header: true,
            header_span: line_at(source, text, offset),
            start: offset + 1,
            survey: Default::default(),
        }
    }

    fn without_header(source: u32, text: &'a dyn Stream, first: &Candidate) -> Self {
        Self {
            header: (1..=first.row.width()).map(|number| number.to_string()).collect(),
            has_header: false,
            start: first.row.offset(),
            ..Self::below(source, text, first)
        }
    }
}
