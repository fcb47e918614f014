//! A trace in memory.

use indexmap::IndexSet;

use super::csv::restored;
use crate::diagnostic::{Diagnostic, Result};
use crate::ir::Level;
use crate::model::design::owner_index;
use crate::sim::{Compiled, Error, Recorder, Run};
use crate::syntax::table::{Layout, Table, truth};

#[derive(Clone, Debug)]
pub(crate) struct Series {
    pub name: String,
    pub is_symbol: bool,
    pub values: Vec<f64>,
}

/// What a run recorded: the columns of its CSV file, starting with `t`.
#[derive(Clone, Debug)]
pub struct Trace {
    pub(crate) columns: Vec<Series>,
    pub(crate) symbols: IndexSet<String>,
    /// A group's trace has a row for each time and active agent.
    level: Level,
}

pub fn symbol_index(value: f64) -> Option<usize> {
    Some(value as usize).filter(|&index| index as f64 == value)
}

impl Trace {
    /// The names of the columns.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// One value for each row. A symbol is a number, which [`Trace::symbol`] names.
    pub fn column(&self, name: &str) -> Option<&[f64]> {
        self.columns.iter().find(|column| column.name == name).map(|column| &column.values[..])
    }

    /// The symbol that a value stands for, if one does.
    pub fn symbol(&self, value: f64) -> Option<&str> {
        self.symbols.get_index(symbol_index(value)?).map(String::as_str)
    }

    pub(crate) fn times(&self) -> &[f64] {
        &self.columns[0].values
    }

    pub(crate) fn for_model(model: &Compiled) -> Self {
        Self::for_level(model, None)
    }

    pub(crate) fn for_level(model: &Compiled, level: Level) -> Self {
        let recorded = model.outputs.observables[owner_index(level)]
            .record
            .iter()
            .map(|column| (column.name.as_str(), column.is_symbol));
        let columns =
            [("t", false)].into_iter().chain(level.map(|_| ("id", false))).chain(recorded).map(
                |(name, is_symbol)| Series { name: name.into(), is_symbol, values: Vec::new() },
            );
        Self {
            level,
            columns: columns.collect(),
            symbols: model.design.symbols.iter().map(|symbol| symbol.to_string()).collect(),
        }
    }

    /// Reads a trace from any tool. Time is the first column, if none is called so. A column of
    /// words holds symbols; in any other, a cell that is no number is NaN. Warnings come with it.
    pub(crate) fn read(
        source: u32,
        text: &str,
        layout: &Layout,
    ) -> Result<(Self, Vec<Diagnostic>)> {
        let Layout { timing, columns: picked } = layout;
        let wanted: Vec<_> = picked.iter().map(|entry| entry.1.as_str()).collect();
        let mut table = if wanted.is_empty() {
            Table::with_any_header(source, text)?
        } else {
            Table::with_columns(source, text, timing.column.as_deref(), &wanted)?
        };
        if !table.has_header && picked.is_empty() {
            return Err(Diagnostic::error(table.span(0), "this file has no header").hint(
                "name the columns in its first row, as in `t,speed`, or pick them by number with `columns`",
            ));
        }
        let time = table.time_column(timing)?.unwrap_or(0);
        let times = table.times(time, timing)?;
        let doubts = table.doubts(timing, &times, &wanted);
        let mut trace = Self {
            columns: vec![Series { name: "t".into(), is_symbol: false, values: times.values }],
            symbols: IndexSet::new(),
            level: None,
        };
        if table.header.get(1).is_some_and(|name| name == "id")
            && trace.times().windows(2).any(|pair| pair[0] == pair[1])
        {
            return Err(Diagnostic::error(
                table.span(usize::MAX),
                "this is a group's file, with a row for each agent",
            )
            .hint(
                "record what is to be compared as signals of the model, such as `crowd[0].pos`",
            ));
        }
        let all = table.header.iter().enumerate();
        let all =
            all.filter(|&(index, name)| picked.is_empty() && index != time && !name.is_empty());
        let all = all.map(|(_, name)| (name, name));
        for (name, column) in all.chain(picked.iter().map(|(name, column)| (name, column))) {
            let index = table.column(column)?;
            let numbers = table.parse(index)?;
            let cells = || (0..table.len()).map(|row| table.cell(row, index));
            let is_flag = cells().any(|cell| truth(cell).is_some())
                && cells().all(|cell| cell.is_empty() || truth(cell).is_some());
            let is_symbol = !is_flag && numbers.iter().all(Option::is_none);
            let value = |(row, number): (usize, Option<f64>)| match is_symbol {
                true => trace.symbols.insert_full(restored(table.cell(row, index)).into()).0 as f64,
                false => number.or_else(|| truth(table.cell(row, index))).unwrap_or(f64::NAN),
            };
            let values = numbers.into_iter().enumerate().map(value).collect();
            trace.columns.push(Series { name: restored(name).into(), is_symbol, values });
        }
        Ok((trace, doubts))
    }
}

#[doc(hidden)]
impl Recorder for Trace {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        let seen = &run.model.outputs.observables[owner_index(self.level)];
        for agent in
            (0..run.model.program.size(self.level)).filter(|&agent| run.is_active(seen, agent))
        {
            let values = seen.record.iter().map(|column| run.get(column.value, agent));
            let row =
                std::iter::once(run.time()).chain(self.level.map(|_| agent as f64)).chain(values);
            self.columns.iter_mut().zip(row).for_each(|(column, value)| column.values.push(value));
        }
        Ok(())
    }
}
