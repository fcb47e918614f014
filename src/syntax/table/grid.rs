//! Reads a whole table as a matrix.

use super::{Table, truth};
use crate::diagnostic::{Diagnostic, Result, Span, counted};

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
        let (table, header) = Table::from_first_values(source, text)?;
        let filled = |row: usize| {
            let cells = 0..table.rows[row].len();
            cells.rev().find(|&column| !table.cell(row, column).is_empty()).map_or(0, |at| at + 1)
        };
        // A spreadsheet keeps the empty columns beside a range of cells.
        let is_empty = |column| (0..table.len()).all(|row| table.cell(row, column).is_empty());
        let end = (0..table.len()).map(filled).max().unwrap_or(0);
        let first = (0..end).take_while(|&column| is_empty(column)).count();
        let cells = |row: usize| table.rows[row].len().min(end).saturating_sub(first);
        if let Some(row) = (1..table.len()).find(|&row| cells(row) != cells(0)) {
            let message = format!(
                "this row has {}, but the first has {}",
                counted(cells(row), "cell"),
                cells(0)
            );
            return Err(Diagnostic::error(table.span(row), message).hint(
                "all rows of a matrix are equally long; decimal commas need semicolons or tabs between the cells",
            ));
        }
        let columns = end - first;
        if header > columns {
            let message =
                format!("this row has {}, but the header has {header}", counted(columns, "value"));
            return Err(Diagnostic::error(table.span(0), message)
                .hint("fill in the empty column, or remove its name"));
        }
        let by_column = (first..end).map(|column| table.numbers(column));
        let by_column = by_column.collect::<Result<Vec<_>>>()?;
        let rows = (0..table.len()).flat_map(|row| by_column.iter().map(move |all| all[row]));
        let doubt = numbered_columns(&table, first..end)
            .or_else(|| gap(&table))
            .or_else(|| split_decimals(&table).filter(|_| header == 1 && end == 2));
        Ok(Self { columns, numbers: rows.collect(), doubt })
    }
}

/// pandas writes 0, 1, 2 and so on above columns that have no names.
fn numbered_columns(table: &Table, columns: std::ops::Range<usize>) -> Option<Diagnostic> {
    let counts = columns.clone().zip(0..).all(|(at, count)| table.cell(0, at).parse() == Ok(count));
    let has_no_integers =
        |row| columns.clone().all(|at| table.cell(row, at).parse::<i64>().is_err());
    let is_unlike_rest = table.len() > 1 && (1..table.len()).all(has_no_integers);
    (counts && is_unlike_rest && columns.len() > 1).then(|| {
        Diagnostic::warning(table.span(0), "this row looks like a header, but is read as numbers")
            .hint("if it only numbers the columns, remove it; if not, write its 0 as 0.0")
    })
}

/// `1,5` under a single name may be one number, or two under a title.
fn split_decimals(table: &Table) -> Option<Diagnostic> {
    let may_be_one = |row| {
        table.cell(row, 0).parse::<i64>().is_ok() && table.cell(row, 1).parse::<u64>().is_ok()
    };
    (table.delimiter == b',' && (0..table.len()).all(may_be_one)).then(|| {
        Diagnostic::warning(table.span(0), "this is read as two numbers, under a single name")
            .hint("name both columns, or write decimals with a point")
    })
}

/// A row of empty cells is skipped as in any table, but here that moves the rows below it.
fn gap(table: &Table) -> Option<Diagnostic> {
    (1..table.len()).find_map(|row| {
        let (above, below) = (table.span(row - 1), table.span(row));
        let between = table.text.get(above.end as usize..below.start as usize)?;
        let at = between.find(char::from(table.delimiter)).filter(|_| !between.contains('#'))?;
        let start = above.end as usize + at;
        let span = Span::new(table.source, start, start + 1);
        Some(
            Diagnostic::warning(span, "this row of empty cells is left out of the matrix")
                .hint("fill it in, or remove it"),
        )
    })
}

/// Whether a row holds only `true` and `false`, which would otherwise pass for names.
pub(super) fn is_of_truths(record: &csv::StringRecord) -> bool {
    record.iter().all(|cell| cell.is_empty() || truth(cell).is_some())
}
