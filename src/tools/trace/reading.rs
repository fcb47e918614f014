//! Reads a trace that any tool has written.

use std::path::Path;

use super::csv::restored;
use super::rows::{Cell, NextRow, RowSource};
use crate::foundation::diagnostic::{Diagnostic, Result, Sources, Warning};
use crate::foundation::syntax::table::{CellFormat, Extent, Layout, Table, Times};
use crate::foundation::syntax::text::{self, Stream, TextFile};
use crate::runtime::sim::{Code, Error, ErrorKind};

/// What tools write for a missing value, in lower case.
const MISSING: [&str; 5] = ["", "nan", "na", "n/a", "#n/a"];

/// A table that has been checked, and whose rows are read again whenever they are needed.
pub struct TraceTable<'a> {
    table: Table<'a>,
    times: Times,
    columns: Vec<(String, CellFormat)>,
}

impl<'a> TraceTable<'a> {
    /// Time is the first column, if none is called so. A column of words holds symbols; in any
    /// other, a cell that is no number is NaN. Warnings come with it.
    pub fn new(
        source: u32,
        text: &'a dyn Stream,
        layout: &Layout,
    ) -> Result<(Self, Vec<Diagnostic>)> {
        let Layout { timing, columns: picked } = layout;
        let wanted: Vec<_> = picked.iter().map(|(_, column)| column.as_str()).collect();
        let mut table = if wanted.is_empty() {
            Table::with_any_header(source, text)?
        } else {
            Table::with_columns(source, text, timing.column.as_deref(), &wanted)?
        };
        if !table.has_header && picked.is_empty() {
            return Err(Diagnostic::error(table.header_span, "this file has no header").hint(
                "name the columns in its first row, as in `t,speed`, or pick them by number with `columns`",
            ));
        }
        let time = table.time_column(timing)?.unwrap_or(0);
        let times = table.times(time, timing)?;
        let doubts = table.doubts(timing, &times, &wanted);
        if table.header.get(1).is_some_and(|name| name == "id") && times.extent.has_jumps() {
            let message = "this is a group's file, with a row for each agent";
            return Err(Diagnostic::error(table.header_span, message).hint(
                "record what is to be compared as signals of the model, such as `crowd[0].pos`",
            ));
        }
        let mut columns = Vec::new();
        let mut add = |name: &str, column: &str| -> Result<()> {
            columns.push((restored(name).into(), table.format(table.column(column)?)?));
            Ok(())
        };
        for (name, column) in picked {
            add(name, column)?;
        }
        if picked.is_empty() {
            for (index, name) in table.header.iter().enumerate() {
                if index != time && !name.is_empty() {
                    add(name, name)?;
                }
            }
        }
        Ok((Self { table, times, columns }, doubts))
    }

    /// Whether a column has any. It refuses a cell that is neither a finite number nor left empty.
    pub fn has_numbers(&self, column: usize) -> Result<bool> {
        let mut has_any = false;
        let (_, format) = self.columns[column];
        let mut rows = self.table.rows();
        while let Some(row) = rows.next() {
            if !MISSING.contains(&row.cell(format.column).to_lowercase().as_str()) {
                self.table.finite(format, row, "write a number, or leave the cell empty")?;
                has_any = true;
            }
        }
        Ok(has_any)
    }
}

impl RowSource for TraceTable<'_> {
    fn column_names(&self) -> Vec<&str> {
        self.columns.iter().map(|(name, _)| name.as_str()).collect()
    }

    fn is_symbol(&self, column: usize) -> bool {
        let (_, format) = self.columns[column];
        format.is_text
    }

    /// Such a column is read as numbers.
    fn holds_truths(&self, _: usize) -> bool {
        false
    }

    fn extent(&self) -> Extent {
        self.times.extent
    }

    fn rows<'a>(&'a self, columns: &'a [usize]) -> NextRow<'a> {
        let mut rows = self.table.rows();
        Box::new(move |cells| {
            let row = rows.next()?;
            let time = self.table.time(&self.times, row).ok()?;
            for &column in columns {
                let (_, format) = self.columns[column];
                cells.push(if format.is_text {
                    Cell::Symbol(restored(row.cell(format.column)).into())
                } else {
                    Cell::Number(format.value(row).unwrap_or(f64::NAN))
                });
            }
            Some(time)
        })
    }
}

/// A CSV file that is never held in memory.
pub struct TraceFile<'a> {
    path: &'a Path,
    text: TextFile,
}

fn unreadable(error: Diagnostic) -> Error {
    Error::from(error).with_code(Code::UnreadableFile)
}

impl<'a> TraceFile<'a> {
    pub fn open(path: &'a Path) -> Result<Self, Error> {
        Ok(Self { path, text: TextFile::open(path, text::LARGEST_TABLE).map_err(unreadable)? })
    }

    /// Adds what is doubtful in it to `warnings`.
    pub fn table(
        &self,
        layout: &Layout,
        warnings: &mut Vec<Warning>,
    ) -> Result<TraceTable<'_>, Error> {
        let outcome = TraceTable::new(0, &self.text, layout);
        self.check()?;
        let (table, doubts) = outcome.map_err(|error| {
            let (error, sources) = self.quoted(error);
            Error::new(ErrorKind::Input, &error, &sources)
        })?;
        for doubt in doubts {
            let (warning, sources) = self.quoted(doubt);
            warnings.push(Warning::quoting(warning, &sources));
        }
        Ok(table)
    }

    /// Fails if any pass over the rows was cut short.
    pub fn check(&self) -> Result<(), Error> {
        self.text.check().map_err(unreadable)
    }

    /// A message with a source that holds only the line that it points at.
    fn quoted(&self, message: Diagnostic) -> (Diagnostic, Sources) {
        let mut sources = Sources::default();
        let message = self.text.quote(message, self.path, &mut sources);
        (message, sources)
    }
}
