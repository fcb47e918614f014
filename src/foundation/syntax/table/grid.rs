//! Reads a whole table as a matrix.

use super::{Row, Table, truth};
use crate::foundation::diagnostic::{Diagnostic, Result, Span, counted};

const MOST_NUMBERS: usize = 5_000_000;

/// A rectangle of numbers.
pub struct NumberGrid {
    pub columns: usize,
    /// Row by row.
    pub numbers: Vec<f64>,
    /// A warning, if the file may not be read as it was meant.
    pub doubt: Option<Diagnostic>,
}

impl NumberGrid {
    /// Rows of words above the numbers, such as a title, a header and units, are skipped.
    pub fn read(source: u32, text: &str) -> Result<Self> {
        let too_large = || {
            let message = "this matrix has more than the limit of 5 million numbers";
            Diagnostic::error(Span::new(source, 0, 0), message).hint("keep fewer rows or columns")
        };
        // A huge file is refused before it is parsed. A number may have a decimal comma, and a mark after it.
        let mut marks = text.bytes().filter(|byte| b",;\t|\n".contains(byte));
        if marks.nth(2 * MOST_NUMBERS + 1000).is_some() {
            return Err(too_large());
        }
        let (mut table, header) = Table::from_first_values(source, &text)?;
        // A spreadsheet keeps the empty columns beside a range of cells.
        let mut first = usize::MAX;
        let mut end = 0;
        let mut rows = 0;
        for row in table.owned_rows() {
            rows += 1;
            for column in (0..row.written().count()).filter(|&at| !row.cell(at).is_empty()) {
                first = first.min(column);
                end = end.max(column + 1);
            }
        }
        let columns = end.saturating_sub(first);
        if columns.saturating_mul(rows) > MOST_NUMBERS {
            return Err(too_large());
        }
        let cells = |row: &Row| row.written().count().min(end).saturating_sub(first);
        let expected = table.owned_rows().next().as_ref().map_or(0, cells);
        if let Some(row) = table.owned_rows().find(|row| cells(row) != expected) {
            let found = counted(cells(&row), "cell");
            let message = format!("this row has {found}, but the first has {expected}");
            return Err(Diagnostic::error(table.line_at(row.offset()), message).hint(
                "all rows of a matrix are equally long; decimal commas need semicolons or tabs between the cells",
            ));
        }
        if header > columns {
            let message =
                format!("this row has {}, but the header has {header}", counted(columns, "value"));
            return Err(Diagnostic::error(table.header_span, message)
                .hint("fill in the empty column, or remove its name"));
        }
        table.header.truncate(end);
        let formats = (first..end).map(|at| table.format(at)).collect::<Result<Vec<_>>>()?;
        let mut numbers = Vec::new();
        for row in table.owned_rows() {
            for &format in &formats {
                numbers.push(table.finite(format, &row, super::numbers::PLAIN_NUMBERS)?);
            }
        }
        let doubt = numbered_columns(&table, first..end)
            .or_else(|| spoilt_row_above(&table))
            .or_else(|| gap(&table))
            .or_else(|| split_decimals(&table).filter(|_| header == 1 && end == 2));
        Ok(Self { columns, numbers, doubt })
    }
}

/// pandas writes 0, 1, 2 and so on above columns that have no names.
fn numbered_columns(table: &Table, columns: std::ops::Range<usize>) -> Option<Diagnostic> {
    let mut rows = table.owned_rows().peekable();
    let first = rows.next()?;
    let counts = columns.clone().zip(0..).all(|(at, count)| first.cell(at).parse() == Ok(count));
    let has_no_integers = |row: Row| columns.clone().all(|at| row.cell(at).parse::<i64>().is_err());
    (counts && columns.len() > 1 && rows.peek().is_some() && rows.all(has_no_integers)).then(|| {
        Diagnostic::warning(
            table.header_span,
            "this row looks like a header, but is read as numbers",
        )
        .hint("if it only numbers the columns, remove it; if not, write its 0 as 0.0")
    })
}

/// A row such as `1%,2%` has no number, and so passes for names.
fn spoilt_row_above(table: &Table) -> Option<Diagnostic> {
    let offset = |record: &csv::StringRecord| record.position().map_or(0, csv::Position::byte);
    let above = super::records(table.text, table.delimiter)
        .take_while(|record| offset(record) < table.start)
        .last()?;
    let starts_as_number = |cell: &str| {
        cell.trim_start_matches(['-', '+', '.']).starts_with(|first: char| first.is_ascii_digit())
    };
    above.iter().all(|cell| cell.is_empty() || starts_as_number(cell)).then(|| {
        Diagnostic::warning(
            table.line_at(offset(&above)),
            "this row is taken for a header, and left out of the matrix",
        )
        .hint("if it is data, write plain numbers, with no units")
    })
}

/// `1,5` under a single name may be one number, or two under a title.
fn split_decimals(table: &Table) -> Option<Diagnostic> {
    let may_be_one =
        |row: Row| row.cell(0).parse::<i64>().is_ok() && row.cell(1).parse::<u64>().is_ok();
    (table.delimiter == b',' && table.owned_rows().all(may_be_one)).then(|| {
        Diagnostic::warning(table.header_span, "this is read as two numbers, under a single name")
            .hint("name both columns, or write decimals with a point")
    })
}

/// A row of empty cells is skipped as in any table, but here that moves the rows below it.
fn gap(table: &Table) -> Option<Diagnostic> {
    let last = table.owned_rows().last()?.offset();
    let records = super::reader(table.text, table.delimiter, csv::Trim::All).into_records();
    let empty = records.map_while(Result::ok).filter(|row| row.len() > 1 && !super::is_filled(row));
    let mut offsets = empty.filter_map(|row| Some(row.position()?.byte()));
    let offset = offsets.find(|offset| (table.start..last).contains(offset))?;
    let message = "this row of empty cells is left out of the matrix";
    Some(Diagnostic::warning(table.line_at(offset), message).hint("fill it in, or remove it"))
}

/// Whether a row holds only `true` and `false`, which would otherwise pass for names.
pub(super) fn is_of_truths(record: &csv::StringRecord) -> bool {
    record.iter().all(|cell| cell.is_empty() || truth(cell).is_some())
}
