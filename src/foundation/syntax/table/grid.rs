//! Reads a whole table as a matrix.

use super::rows::all_rows;
use super::{Row, Table};
use crate::foundation::diagnostic::{Diagnostic, Result, Span, counted};

/// Each number becomes a term of the model.
const MOST_NUMBERS: usize = 5_000_000;
/// A number may have a decimal comma and a separator, and titles have some of their own.
const MOST_MARKS: usize = 2 * MOST_NUMBERS + 1000;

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
        // A huge file is refused before it is parsed.
        let mut marks = text.bytes().filter(|byte| b",;\t|\n".contains(byte));
        if marks.nth(MOST_MARKS).is_some() {
            return Err(too_large());
        }
        let (mut table, header) = Table::from_first_values(source, &text)?;
        // A spreadsheet keeps the empty columns beside a range of cells.
        let mut first = usize::MAX;
        let mut end = 0;
        let mut rows = 0;
        for row in table.owned_rows() {
            rows += 1;
            for column in (0..row.width()).filter(|&at| !row.cell(at).is_empty()) {
                first = first.min(column);
                end = end.max(column + 1);
            }
        }
        let columns = end.saturating_sub(first);
        if columns.saturating_mul(rows) > MOST_NUMBERS {
            return Err(too_large());
        }
        let cells = |row: &Row| row.width().min(end).saturating_sub(first);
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
        let mut doubt = numbered_columns(&table, first..end)
            .or_else(|| spoilt_row_above(&table))
            .or_else(|| gap(&table));
        if doubt.is_none() && header == 1 && end == 2 {
            doubt = split_decimals(&table);
        }
        Ok(Self { columns, numbers, doubt })
    }
}

/// pandas writes 0, 1, 2 and so on above columns that have no names.
fn numbered_columns(table: &Table, columns: std::ops::Range<usize>) -> Option<Diagnostic> {
    let mut rows = table.owned_rows().peekable();
    let first = rows.next()?;
    let counts = columns.clone().zip(0..).all(|(at, count)| first.cell(at).parse() == Ok(count));
    let has_no_integers = |row: Row| columns.clone().all(|at| row.cell(at).parse::<i64>().is_err());
    if !counts || columns.len() < 2 || rows.peek().is_none() || !rows.all(has_no_integers) {
        return None;
    }
    let message = "this row looks like a header, but is read as numbers";
    let hint = "if it only numbers the columns, remove it; if not, write its 0 as 0.0";
    Some(Diagnostic::warning(table.header_span, message).hint(hint))
}

/// A row such as `1%,2%` has no number, and so passes for names.
fn spoilt_row_above(table: &Table) -> Option<Diagnostic> {
    let above = all_rows(table.text, table.delimiter).take_while(|row| row.offset() < table.start);
    let above = above.filter(Row::is_filled).last()?;
    let starts_as_number = |cell: &str| {
        cell.trim_start_matches(['-', '+', '.']).starts_with(|first: char| first.is_ascii_digit())
    };
    if !above.written().all(|cell| cell.is_empty() || starts_as_number(cell)) {
        return None;
    }
    let message = "this row is taken for a header, and left out of the matrix";
    let hint = "if it is data, write plain numbers, with no units";
    Some(Diagnostic::warning(table.line_at(above.offset()), message).hint(hint))
}

/// `1,5` under a single name may be one number, or two under a title.
fn split_decimals(table: &Table) -> Option<Diagnostic> {
    let may_be_one =
        |row: Row| row.cell(0).parse::<i64>().is_ok() && row.cell(1).parse::<u64>().is_ok();
    if table.delimiter != b',' || !table.owned_rows().all(may_be_one) {
        return None;
    }
    let message = "this is read as two numbers, under a single name";
    let hint = "name both columns, or write decimals with a point";
    Some(Diagnostic::warning(table.header_span, message).hint(hint))
}

/// A row of empty cells is skipped as in any table, but here that moves the rows below it.
fn gap(table: &Table) -> Option<Diagnostic> {
    let data = table.start..table.owned_rows().last()?.offset();
    let is_gap = |row: &Row| data.contains(&row.offset()) && row.width() > 1 && !row.is_filled();
    let row = all_rows(table.text, table.delimiter).find(is_gap)?;
    let message = "this row of empty cells is left out of the matrix";
    Some(Diagnostic::warning(table.line_at(row.offset()), message).hint("fill it in, or remove it"))
}
