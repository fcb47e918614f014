//! Listed combinations of params.

use std::path::Path;

use super::models::{SEED, settings};
use super::plan::check_syntax;
use super::{CaseRow, Cell};
use crate::foundation::diagnostic::{Diagnostic, Result, Sources, one_of};
use crate::foundation::syntax::table::{Table, same_name, truth};
use crate::foundation::syntax::text;
use crate::language::read::files::param_names;
use crate::runtime::sim::{Code, Document, Error, ErrorKind, Options};

/// A column `seed` gives each case its seed.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Cases {
    pub names: Vec<String>,
    pub rows: Vec<CaseRow>,
}

/// A cell that is no number.
fn expression(cell: &str, name: &str) -> Result<Cell> {
    if cell.is_empty() {
        return Err(Diagnostic::plain(format!("this case has no value for `{name}`"))
            .hint("fill in every cell, or remove the column"));
    }
    if truth(cell).is_some() {
        return Ok(cell.to_lowercase().into());
    }
    // A date, or `(5)` for minus five, would pass for arithmetic.
    let is_formula = cell.contains(|c: char| c.is_alphabetic() || c == '[');
    if !is_formula || check_syntax(cell).is_err() {
        return Err(Diagnostic::plain(format!("`{cell}` in column `{name}` is not a value")).hint(
            "a cell holds a plain number, a symbol, a vector as [1, 2], or a formula of names",
        ));
    }
    Ok(cell.to_owned().into())
}

impl Cases {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::read_as(path, |table| Self::of(table, None))
    }

    /// The cells of a column that holds plain text, and the cases of the other columns.
    pub fn read_with_texts(path: &Path, name: &str) -> Result<(Vec<String>, Self), Error> {
        Self::read_as(path, |table| {
            let column = table.header.iter().position(|own| same_name(own, name));
            let mut texts = Vec::new();
            for row in table.owned_rows() {
                match column.map(|column| row.cell(column)) {
                    Some(text) if !text.is_empty() => texts.push(text.to_owned()),
                    _ => {
                        let error = Diagnostic::plain(format!("this case has no `{name}`"));
                        let hint =
                            format!("give each case one, in a column that is called `{name}`");
                        return Err(error.at(table.line_at(row.offset())).hint(hint));
                    }
                }
            }
            if texts.is_empty() {
                return Err(Diagnostic::plain(format!("{} lists no case", path.display())));
            }
            Ok((texts, Self::of(table, column)?))
        })
    }

    fn read_as<T>(path: &Path, read: impl FnOnce(&Table) -> Result<T>) -> Result<T, Error> {
        let text = text::read(path, text::LARGEST_TABLE)
            .map_err(|error| Error::from(error).with_code(Code::UnreadableFile))?;
        let mut sources = Sources::default();
        let source = sources.add_file(path, &*text);
        let refusal = |error| Error::new(ErrorKind::Input, &error, &sources);
        let table = Table::with_first_row_as_header(source, &text).map_err(refusal)?;
        read(&table).map_err(refusal)
    }

    /// For each case, the options that give a model its params and its seed.
    pub fn settings(mut self, document: &Document) -> Result<Vec<Options>> {
        self.match_names(&[param_names(&document.item), vec![SEED.to_owned()]].concat())?;
        Ok(self.rows.iter().map(|row| settings(&self.names, row)).collect())
    }

    /// Spells each name as the one of `known` that it matches, whatever the case and spaces.
    pub(super) fn match_names(&mut self, known: &[String]) -> Result<()> {
        for name in self.names.iter_mut().filter(|name| !known.contains(name)) {
            let mut found: Vec<_> =
                known.iter().map(String::as_str).filter(|own| same_name(own, name)).collect();
            found.dedup();
            match found[..] {
                [] => {}
                [own] => *name = own.to_owned(),
                _ => {
                    return Err(Diagnostic::plain(format!("the column `{name}` is ambiguous"))
                        .hint(format!("spell it exactly as {}", one_of(found))));
                }
            }
        }
        Ok(())
    }

    fn of(table: &Table, left_out: Option<usize>) -> Result<Self> {
        let rows: Vec<_> = table.owned_rows().collect();
        let mut cases = Self { names: Vec::new(), rows: vec![Vec::new(); rows.len()] };
        for (column, name) in table.header.iter().enumerate() {
            if left_out == Some(column) {
                continue;
            }
            // pandas writes its index first, with no name.
            if name.is_empty()
                && (column == 0 || rows.iter().all(|row| row.cell(column).is_empty()))
            {
                continue;
            }
            cases.names.push(name.clone());
            let format = table.format(column)?;
            for (row, case) in rows.iter().zip(&mut cases.rows) {
                let cell = match format.number(row) {
                    Some(number) if number.is_nan() => expression("", name),
                    Some(number) => Ok(Cell::Number(number)),
                    None => expression(row.cell(column), name),
                };
                case.push(cell.map_err(|error| error.at(table.line_at(row.offset())))?);
            }
        }
        Ok(cases)
    }
}
