//! Reads the file that a group comes `from`: an agent for each row, and a param for each column.

use super::ast::{Ast, Entries, Written};
use super::btcpp::as_name;
use super::node::Reader;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::table::Table;
use crate::foundation::syntax::text;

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

/// What may be misread in a table that is read as it stands.
fn doubts(table: &Table, text: &str) -> Vec<Diagnostic> {
    let warning =
        |message: String, hint: &str| Diagnostic::warning(table.header_span, message).hint(hint);
    let of_column = |name: &String| match name
        .split_once(['[', '('])
        .map(|(_, unit)| unit.trim_end_matches([']', ')']).trim())
    {
        Some(unit) if !["m", "s", "m/s", "-", "kg"].contains(&unit) => Some(warning(
            format!("the unit in `{name}` is not converted"),
            "scale the param in the model, and take the unit out of the header",
        )),
        _ if ["id", "t", "dt"].contains(&name.as_str()) => Some(warning(
            format!(
                "the column `{name}` hides the built-in `{name}` from these agents, but not in their trace"
            ),
            "rename it",
        )),
        _ => None,
    };
    let below = text.get(table.header_span.end as usize..).unwrap_or("");
    let has_comments =
        below.lines().any(|line| line.starts_with('#') && line.contains([',', ';', '\t']));
    let skipped = has_comments.then(|| {
        warning(
            "rows that start with `#` are comments, and give no agents".into(),
            "put such a cell in quotes",
        )
    });
    table.header.iter().filter_map(of_column).chain(skipped).collect()
}

impl Reader<'_> {
    /// The number of agents, and their params.
    pub(super) fn roster(&mut self, file: &Text) -> Result<(usize, Entries)> {
        let path = self.sources.locate(file.span, file.as_str());
        let source = text::add(self.sources, &path, text::LARGEST_TABLE)
            .map_err(|error| error.at(file.span))?;
        let text = self.sources.text(source).clone();
        let model = self.sources.text(file.span.source).clone();
        let words: Vec<_> =
            model.split(|letter: char| !(letter.is_alphanumeric() || letter == '_')).collect();
        let mut read = || {
            let table = Table::with_first_row_as_header(source, &text)?;
            doubts(&table, &text).into_iter().for_each(|doubt| self.report.add(doubt));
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
                // A header matches whatever its case, so the param is spelt as the model spells it.
                let own = as_name(bare);
                let lower = as_name(bare).to_lowercase();
                let is_lower = words.contains(&&*lower)
                    && !words.contains(&&*own)
                    && !table.header.contains(&lower);
                params.push((
                    Text::new(if is_lower { &lower } else { &own }, table.header_span),
                    Ast::new(file.span, column(&table, at)?),
                ));
            }
            Ok((table.owned_rows().count(), params))
        };
        read().map_err(|error| error.note(file.span, "the agents are read here"))
    }
}
