//! Reads cells as numbers. What a comma means takes a whole column to tell, so one pass over the
//! table surveys all columns first.

use super::{Row, Table, plain, truth};
use crate::foundation::diagnostic::{Diagnostic, Result};

pub const PLAIN_NUMBERS: &str =
    "cells hold plain numbers, with no units; remove rows of notes or totals";

/// What one pass over the rows finds.
pub struct NumberSurvey {
    /// The first row that has more cells than the header.
    overflow: Option<u64>,
    /// Some cell is a number with a decimal comma.
    has_decimal_commas: bool,
    columns: Vec<ColumnSurvey>,
}

#[derive(Clone, Default)]
struct ColumnSurvey {
    point: MarkSurvey,
    comma: MarkSurvey,
    has_truths: bool,
    /// Some cell is neither empty, true nor false.
    has_others: bool,
}

/// How a column uses the point, or the comma.
#[derive(Clone, Default)]
struct MarkSurvey {
    /// The first cell that has it and looks like a number, and where its row is.
    first: Option<(String, u64)>,
    /// In some cell it cannot part thousands.
    is_decimal: bool,
    /// Some cell is a number if this marks decimals.
    gives_numbers: bool,
}

/// How the cells of one column are read.
#[derive(Clone, Copy)]
pub struct CellFormat {
    pub column: usize,
    has_decimal_comma: bool,
    /// It holds words: no cell is a number, and it is not a column of true and false.
    pub is_text: bool,
}

fn number(cell: &str, has_decimal_comma: bool) -> Option<f64> {
    cell.parse().ok().or_else(|| {
        let cell = plain(cell);
        if has_decimal_comma { cell.replace(',', ".").parse().ok() } else { cell.parse().ok() }
    })
}

impl CellFormat {
    /// The row's cell, if it is a number.
    pub fn number(self, row: &Row) -> Option<f64> {
        number(row.cell(self.column), self.has_decimal_comma)
    }

    /// The same, with true and false as 1 and 0.
    pub fn value(self, row: &Row) -> Option<f64> {
        self.number(row).or_else(|| truth(row.cell(self.column)))
    }
}

impl MarkSurvey {
    fn add(&mut self, mark: char, cell: &str, row: &Row) {
        self.gives_numbers = self.gives_numbers || number(cell, mark == ',').is_some();
        if self.is_decimal && self.first.is_some() {
            return;
        }
        let Some((whole, rest)) = cell.split_once(mark) else { return };
        let is_numeric =
            || cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(['[', '(', ':']);
        if self.first.is_none() && is_numeric() {
            self.first = Some((cell.to_owned(), row.offset()));
        }
        let whole = whole.trim_start_matches(['-', '+']);
        let may_be_thousands =
            rest.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        self.is_decimal |= !may_be_thousands;
    }
}

impl Table<'_> {
    fn take_survey(&self) -> NumberSurvey {
        let width = self.header.len();
        let columns = vec![ColumnSurvey::default(); width];
        let mut survey = NumberSurvey { overflow: None, has_decimal_commas: false, columns };
        let is_decimal =
            |cell: &str| cell.contains(',') && cell.replace(',', ".").parse::<f64>().is_ok();
        let mut rows = self.rows();
        while let Some(row) = rows.next() {
            if row.written().skip(width).any(|cell| !cell.is_empty()) {
                return NumberSurvey { overflow: Some(row.offset()), ..survey };
            }
            survey.has_decimal_commas = survey.has_decimal_commas || row.written().any(is_decimal);
            for (index, column) in survey.columns.iter_mut().enumerate() {
                let cell = row.cell(index);
                column.point.add('.', cell, row);
                column.comma.add(',', cell, row);
                let is_truth = truth(cell).is_some();
                column.has_truths |= is_truth;
                column.has_others |= !is_truth && !cell.is_empty();
            }
        }
        survey
    }

    /// `1,234` is a decimal in one country and a thousand in another; the column has to tell.
    pub fn format(&self, column: usize) -> Result<CellFormat> {
        let survey = self.survey.get_or_init(|| self.take_survey());
        if let Some(row) = survey.overflow {
            let message = "this row has more cells than the header";
            return Err(Diagnostic::error(self.line_at(row), message)
                .hint("decimal commas need semicolons or tabs between the cells"));
        }
        let ColumnSurvey { point, comma, has_truths, has_others } = &survey.columns[column];
        let format = |has_decimal_comma| {
            let mark = if has_decimal_comma { comma } else { point };
            let is_flag = *has_truths && !has_others;
            Ok(CellFormat { column, has_decimal_comma, is_text: !is_flag && !mark.gives_numbers })
        };
        let ((cell, row), mark) = match (&comma.first, &point.first) {
            (None, Some(first)) if !point.is_decimal && survey.has_decimal_commas => {
                (first, "point")
            }
            (None, _) => return format(false),
            (Some(_), None) if self.delimiter == b';' || comma.is_decimal => return format(true),
            (Some(first), _) => (first, "comma"),
        };
        let message = format!("`{cell}` in column `{}` is ambiguous", self.header[column]);
        Err(Diagnostic::error(self.line_at(*row), message).hint(format!(
            "its {mark} may mark decimals or thousands: save the file with one kind of decimal \
             mark and no thousands separators"
        )))
    }

    /// A column that must hold a finite number, or true or false, on every row.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        let format = self.format(column)?;
        let mut rows = self.rows();
        let mut numbers = Vec::new();
        while let Some(row) = rows.next() {
            numbers.push(self.finite(format, row, PLAIN_NUMBERS)?);
        }
        if numbers.is_empty() { Err(self.no_rows()) } else { Ok(numbers) }
    }

    pub(super) fn no_rows(&self) -> Diagnostic {
        Diagnostic::error(self.header_span, "there are no rows below this header")
    }

    /// `hint` is for a cell that holds something else than a finite number.
    pub fn finite(&self, format: CellFormat, row: &Row, hint: &str) -> Result<f64> {
        format.value(row).filter(|value| value.is_finite()).ok_or_else(|| {
            let name = &self.header[format.column];
            let (message, hint) = match row.cell(format.column) {
                "" => (
                    format!("column `{name}` has a hole: its value is missing on this row"),
                    "fill in the empty cell, or remove the row",
                ),
                cell => (format!("`{cell}` in column `{name}` is not a number"), hint),
            };
            Diagnostic::error(self.line_at(row.offset()), message).hint(hint)
        })
    }
}
