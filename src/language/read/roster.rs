//! Reads the file that a group comes `from`: an agent for each row, and a param for each column.

use super::ast::{Ast, Entries, Written};
use super::btcpp::as_name;
use super::node::Reader;
use crate::foundation::diagnostic::{Diagnostic, Report, Result};
use crate::foundation::syntax::document::{Item, Text};
use crate::foundation::syntax::table::Table;
use crate::foundation::syntax::text;

/// The units that need no converting.
const BASE_UNITS: [&str; 5] = ["m", "s", "m/s", "-", "kg"];
const BUILT_IN_NAMES: [&str; 3] = ["id", "t", "dt"];

#[derive(Default)]
pub struct Roster {
    pub count: usize,
    pub params: Entries,
}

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

/// Warns of what may be misread in a table that is read as it stands.
fn warn_of_misreadings(table: &Table, text: &str, report: &mut Report) {
    let mut warn = |message: String, hint: &str| {
        report.add(Diagnostic::warning(table.header_span, message).hint(hint));
    };
    for name in &table.header {
        if let Some((_, unit)) = name.split_once(['[', '('])
            && !BASE_UNITS.contains(&unit.trim_end_matches([']', ')']).trim())
        {
            let hint = "scale the param in the model, and take the unit out of the header";
            warn(format!("the unit in `{name}` is not converted"), hint);
        } else if BUILT_IN_NAMES.contains(&name.as_str()) {
            let message = format!(
                "the column `{name}` hides the built-in `{name}` from these agents, but not in \
                 their trace"
            );
            warn(message, "rename it");
        }
    }
    let below = text.get(table.header_span.end as usize..).unwrap_or("");
    if below.lines().any(|line| line.starts_with('#') && line.contains([',', ';', '\t'])) {
        let message = "rows that start with `#` are comments, and give no agents";
        warn(message.into(), "put such a cell in quotes");
    }
}

/// The name of a column's param. A header matches whatever its case, so it is spelt as the model
/// spells it.
fn param_name(table: &Table, header: &str, model: &str) -> Result<Text> {
    if !header.starts_with(|first: char| first.is_alphabetic() || first == '_') {
        let message = format!("`{header}` cannot be the name of a param");
        let hint = "the first row names the columns, as in `x,y,speed`";
        return Err(Diagnostic::error(table.header_span, message).hint(hint));
    }
    let without_unit = header.split(['[', '(']).next().unwrap_or(header).trim();
    let own = as_name(without_unit);
    let lower = own.to_lowercase();
    let is_in_model = |name: &str| {
        let mut words = model.split(|letter: char| !(letter.is_alphanumeric() || letter == '_'));
        words.any(|word| word == name)
    };
    let is_lower = !table.header.contains(&lower) && is_in_model(&lower) && !is_in_model(&own);
    Ok(Text::new(if is_lower { &lower } else { &own }, table.header_span))
}

impl Reader<'_> {
    /// `count` is what the group gives beside `from`, which is an error.
    pub(super) fn roster(&mut self, from: &Item, count: Option<&Ast>) -> Result<Roster> {
        let file = from.text("`from`")?;
        if let Some(count) = count {
            let error = Diagnostic::error(count.span, "the file of `from` gives the count");
            return Err(error.hint("leave `count` out"));
        }
        let path = self.sources.locate(file.span, file.as_str());
        let source = text::add(self.sources, &path, text::LARGEST_TABLE)
            .map_err(|error| error.at(file.span))?;
        self.roster_in(source, file)
            .map_err(|error| error.note(file.span, "the agents are read here"))
    }

    fn roster_in(&mut self, source: u32, file: &Text) -> Result<Roster> {
        let text = self.sources.text(source);
        let model = self.sources.text(file.span.source);
        let table = Table::with_first_row_as_header(source, text)?;
        warn_of_misreadings(&table, text, self.report);
        let mut params = Entries::new();
        for (at, header) in table.header.iter().enumerate() {
            // pandas writes its index first, with no name.
            if header.is_empty()
                && (at == 0 || table.owned_rows().all(|row| row.cell(at).is_empty()))
            {
                continue;
            }
            let name = param_name(&table, header, model)?;
            params.push((name, Ast::new(file.span, column(&table, at)?)));
        }
        Ok(Roster { count: table.owned_rows().count(), params })
    }
}
