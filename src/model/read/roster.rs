//! Reads the file that a group comes `from`: an agent for each row, and a param for each column.

use super::ast::{Ast, Entries, Written};
use super::btcpp::as_name;
use super::node::Reader;
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::document::Text;
use crate::syntax::table::Table;
use crate::syntax::text;

/// A column is text only if no cell of it is a number, so that a slip in one cell is refused.
fn column(table: &Table, at: usize) -> Result<Written> {
    if table.owned_rows().next().is_none() {
        return Ok(Written::Number(0.0));
    }
    if !table.format(at)?.is_text {
        return table.numbers(at).map(|numbers| Written::Numbers(numbers.into()));
    }
    Ok(Written::Words(table.owned_rows().map(|row| row.cell(at).into()).collect()))
}

impl Reader<'_> {
    /// The number of agents, and their params.
    pub(super) fn roster(&mut self, file: &Text) -> Result<(usize, Entries)> {
        let path = self.sources.locate(file.span, file.as_str());
        let source = text::add(self.sources, &path, text::LARGEST_TABLE)
            .map_err(|error| error.at(file.span))?;
        let text = self.sources.text(source).clone();
        let read = || {
            let table = Table::with_first_row_as_header(source, &text)?;
            let mut params = Entries::new();
            for (at, name) in table.header.iter().enumerate() {
                // pandas writes its index first, with no name.
                if name.is_empty()
                    && (at == 0 || table.owned_rows().all(|row| row.cell(at).is_empty()))
                {
                    continue;
                }
                if !name.starts_with(|first: char| first.is_alphabetic() || first == '_') {
                    return Err(Diagnostic::error(
                        table.header_span,
                        format!("`{name}` cannot be the name of a param"),
                    )
                    .hint("the first row names the columns, as in `x,y,speed`"));
                }
                let bare = name.split(['[', '(']).next().unwrap_or(name).trim();
                params.push((
                    Text::new(&as_name(bare), table.header_span),
                    Ast::new(file.span, column(&table, at)?),
                ));
            }
            Ok((table.owned_rows().count(), params))
        };
        read().map_err(|error| error.note(file.span, "the agents are read here"))
    }
}
