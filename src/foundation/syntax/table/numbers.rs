//! Reads cells as numbers.
//!
//! A point and a comma both count as a decimal mark. Either may also part thousands, and only a whole
//! column can tell. So a *survey* goes over all rows, and a column in which a mark is in doubt is refused.

use smallvec::SmallVec;

use super::{Row, Table, plain, truth};
use crate::foundation::diagnostic::{Diagnostic, Result};

pub(super) const PLAIN_NUMBERS: &str =
    "cells hold plain numbers, with no units; remove rows of notes or totals";

/// What one pass over the rows finds.
#[derive(Clone)]
pub(super) struct Survey {
    /// The first row that has more cells than the header.
    overflow: Option<u64>,
    /// Some cell is a number with a decimal comma.
    has_decimal_commas: bool,
    columns: Vec<ColumnSurvey>,
    /// The columns of which a row with no comma can still tell something.
    unsettled: Vec<usize>,
}

#[derive(Clone, Default)]
struct ColumnSurvey {
    point: MarkSurvey,
    comma: MarkSurvey,
    has_numbers: bool,
    has_truths: bool,
    /// Some cell is neither empty, a number, true nor false.
    has_words: bool,
}

/// How a column uses the point, or the comma.
#[derive(Clone, Default)]
struct MarkSurvey {
    /// The first cell that has it and looks like a number, and where its row is.
    first: Option<(String, u64)>,
    /// In some cell it cannot part thousands.
    is_decimal: bool,
}

/// A column whose decimal marks are not in doubt.
#[derive(Clone, Copy)]
pub struct CellFormat {
    pub column: usize,
    /// It holds words: no cell is a number, and it is not a column of true and false.
    pub is_text: bool,
}

/// A cell with either decimal mark.
pub(super) fn number(cell: &str) -> Option<f64> {
    if !cell.is_ascii() {
        return fast_float2::parse(plain(cell).replace(',', ".")).ok();
    }
    let Some(comma) = cell.bytes().position(|byte| byte == b',') else {
        return fast_float2::parse(cell).ok();
    };
    let mut with_point = SmallVec::<[u8; 32]>::from_slice(cell.as_bytes());
    with_point[comma] = b'.';
    fast_float2::parse(with_point).ok()
}

impl Row {
    /// A number, or true and false as 1 and 0. It counts only once the column has a [`CellFormat`].
    #[inline(always)]
    pub(super) fn value(&self, column: usize) -> Option<f64> {
        match fast_float2::parse(self.bytes(column)) {
            Ok(number) => Some(number),
            Err(_) => self.unusual_value(column),
        }
    }

    fn unusual_value(&self, column: usize) -> Option<f64> {
        let cell = self.cell(column);
        number(cell).or_else(|| truth(cell))
    }
}

impl CellFormat {
    /// The row's cell, if it is a number.
    pub fn number(self, row: &Row) -> Option<f64> {
        number(row.cell(self.column))
    }

    /// The same, with true and false as 1 and 0.
    #[inline]
    pub fn value(self, row: &Row) -> Option<f64> {
        row.value(self.column)
    }
}

impl MarkSurvey {
    /// No further cell can tell anything new.
    fn is_settled(&self) -> bool {
        self.is_decimal && self.first.is_some()
    }

    fn is_news(&self, mark: u8, cell: &[u8]) -> bool {
        !self.is_settled() && cell.contains(&mark)
    }

    fn add(&mut self, mark: char, cell: &str, row: &Row) {
        let Some((whole, rest)) = cell.split_once(mark) else { return };
        if self.first.is_none()
            && cell.contains(|c: char| c.is_ascii_digit())
            && !cell.contains(['[', '(', ':'])
        {
            self.first = Some((cell.to_owned(), row.offset()));
        }
        let whole = whole.trim_start_matches(['-', '+']);
        let may_part_thousands =
            rest.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        if !may_part_thousands {
            self.is_decimal = true;
        }
    }
}

impl ColumnSurvey {
    fn add(&mut self, row: &Row, column: usize) {
        let written = row.bytes(column);
        if self.point.is_news(b'.', written) {
            self.point.add('.', row.cell(column), row);
        }
        if row.may_have_commas() && self.comma.is_news(b',', written) {
            self.comma.add(',', row.cell(column), row);
        }
        if self.has_numbers {
            return;
        }
        let cell = row.cell(column);
        if number(cell).is_some() {
            self.has_numbers = true;
        } else if truth(cell).is_some() {
            self.has_truths = true;
        } else if !cell.is_empty() {
            self.has_words = true;
        }
    }
}

impl Survey {
    pub(super) fn new(width: usize) -> Self {
        let columns = vec![ColumnSurvey::default(); width];
        Self { overflow: None, has_decimal_commas: false, columns, unsettled: (0..width).collect() }
    }

    #[inline]
    pub(super) fn add(&mut self, row: &Row) {
        let width = self.columns.len();
        if row.width() > width
            && self.overflow.is_none()
            && row.written().skip(width).any(|cell| !cell.is_empty())
        {
            self.overflow = Some(row.offset());
        }
        if row.may_have_commas() {
            return self.add_with_commas(row);
        }
        let mut at = 0;
        while let Some(&column) = self.unsettled.get(at) {
            let survey = &mut self.columns[column];
            survey.add(row, column);
            // After its first few rows, a column of numbers has nothing more to tell.
            if survey.has_numbers && survey.point.is_settled() {
                self.unsettled.swap_remove(at);
            } else {
                at += 1;
            }
        }
    }

    fn add_with_commas(&mut self, row: &Row) {
        if !self.has_decimal_commas {
            self.has_decimal_commas =
                row.written().any(|cell| cell.contains(',') && number(cell).is_some());
        }
        for (column, survey) in self.columns.iter_mut().enumerate() {
            survey.add(row, column);
        }
    }
}

impl Table<'_> {
    fn take_survey(&self) -> Survey {
        let mut survey = Survey::new(self.header.len());
        let mut rows = self.rows();
        while let Some(row) = rows.next() {
            survey.add(row);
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
        let ColumnSurvey { point, comma, has_numbers, has_truths, has_words } =
            &survey.columns[column];
        let is_flag = *has_truths && !has_words;
        let format = CellFormat { column, is_text: !is_flag && !has_numbers };
        let ((cell, row), mark) = match (&comma.first, &point.first) {
            (None, Some(first)) if !point.is_decimal && survey.has_decimal_commas => {
                (first, "point")
            }
            (None, _) => return Ok(format),
            (Some(_), None) if self.delimiter == b';' || comma.is_decimal => return Ok(format),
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
        match format.value(row) {
            Some(value) if value.is_finite() => Ok(value),
            _ => Err(self.not_finite(format.column, row, hint)),
        }
    }

    #[cold]
    pub(super) fn not_finite(&self, column: usize, row: &Row, hint: &str) -> Diagnostic {
        let name = &self.header[column];
        let line = self.line_at(row.offset());
        let cell = row.cell(column);
        if cell.is_empty() {
            let message = format!("column `{name}` has a hole: its value is missing on this row");
            return Diagnostic::error(line, message)
                .hint("fill in the empty cell, or remove the row");
        }
        Diagnostic::error(line, format!("`{cell}` in column `{name}` is not a number")).hint(hint)
    }
}
