//! A trace in memory.

use std::rc::Rc;

use indexmap::IndexSet;

use super::rows::{Cell, NextRow, RowSource};
use crate::compiler::model::Column;
use crate::foundation::syntax::table::{Extent, truth};
use crate::ir::Level;
use crate::language::design::owner_index;
use crate::runtime::sim::{Compiled, Error, Recorder, Run};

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

/// The number of the symbol that a value stands for, if it is a whole number.
pub fn symbol_index(value: f64) -> Option<usize> {
    let index = value as usize;
    (index as f64 == value).then_some(index)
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
        let series =
            |name: &str, is_symbol| Series { name: name.into(), is_symbol, values: Vec::new() };
        let mut columns = vec![series("t", false)];
        if level.is_some() {
            columns.push(series("id", false));
        }
        for column in &model.outputs.observables[owner_index(level)].record {
            columns.push(series(&column.name, column.is_symbol));
        }
        Self {
            level,
            columns,
            symbols: model.design.symbols.iter().map(|symbol| symbol.to_string()).collect(),
        }
    }

    /// Makes room for the rows of a whole run, if their number is known and modest.
    pub(crate) fn reserve(&mut self, model: &Compiled, every: u64) {
        const MOST_RESERVED: f64 = 1e6;
        let rows =
            ((model.outputs.settings.last_row - model.start_row()) / every as f64).ceil() + 1.0;
        if model.design.stop_when.is_none() && rows * self.columns.len() as f64 <= MOST_RESERVED {
            self.columns.iter_mut().for_each(|column| column.values.reserve_exact(rows as usize));
        }
    }

    /// One row with no `t`.
    pub(crate) fn of_results(model: &Compiled, values: &[f64]) -> Self {
        let series = |(column, &value): (&Column, &f64)| Series {
            name: column.name.clone(),
            is_symbol: column.is_symbol,
            values: vec![value],
        };
        let columns: Vec<_> = model.outputs.results.iter().zip(values).map(series).collect();
        let is_symbol = columns.iter().any(|column| column.is_symbol);
        let symbols = model.design.symbols.iter().filter(|_| is_symbol).map(ToString::to_string);
        Self { columns, symbols: symbols.collect(), level: None }
    }

    /// Drops the rows from this time on.
    pub(crate) fn truncate(&mut self, time: f64) {
        let rows = self.times().partition_point(|&own| own < time);
        for column in &mut self.columns {
            column.values.truncate(rows);
        }
    }

    /// Gets ready for the rows of an edited model. A column is NaN where its node is not there.
    pub(crate) fn adopt(&mut self, model: &Compiled) {
        self.fill_gaps();
        let mut new = Self::for_level(model, self.level);
        for column in &mut new.columns {
            column.values = match self.columns.iter().position(|old| old.name == column.name) {
                Some(at) => self.columns.remove(at).values,
                None => Vec::new(),
            };
        }
        // The columns that take rows must be the last.
        let first_recorded = 1 + usize::from(self.level.is_some());
        new.columns.splice(first_recorded..first_recorded, self.columns.drain(..));
        if new.symbols.len() < self.symbols.len() {
            new.symbols = std::mem::take(&mut self.symbols);
        }
        *self = new;
        self.fill_gaps();
    }

    /// Makes the columns that have taken no rows as long as the others.
    pub(crate) fn fill_gaps(&mut self) {
        let rows = self.times().len();
        for column in &mut self.columns {
            column.values.resize(rows, f64::NAN);
        }
    }

    /// Keeps all rows of another trace.
    pub(crate) fn of(source: &dyn RowSource) -> Self {
        let series =
            |name: &str, is_symbol| Series { name: name.into(), is_symbol, values: vec![] };
        let names = source.column_names().into_iter().enumerate();
        let mut columns: Vec<_> =
            names.map(|(at, name)| series(name, source.is_symbol(at))).collect();
        let mut times = series("t", false);
        let mut symbols = IndexSet::new();
        let all: Vec<_> = (0..columns.len()).collect();
        let mut next_row = source.rows(&all);
        let mut cells = Vec::new();
        while let Some(time) = next_row(&mut cells) {
            times.values.push(time);
            for (column, cell) in columns.iter_mut().zip(cells.drain(..)) {
                column.values.push(match cell {
                    Cell::Number(number) => number,
                    Cell::Symbol(name) => symbols.insert_full(name.to_string()).0 as f64,
                });
            }
        }
        columns.insert(0, times);
        Self { columns, symbols, level: None }
    }
}

#[doc(hidden)]
impl RowSource for Trace {
    fn column_names(&self) -> Vec<&str> {
        self.names().skip(1).collect()
    }

    fn is_symbol(&self, column: usize) -> bool {
        self.columns[column + 1].is_symbol
    }

    fn holds_truths(&self, column: usize) -> bool {
        self.columns[column + 1].values.iter().all(|&at| self.symbol(at).and_then(truth).is_some())
    }

    fn extent(&self) -> Extent {
        self.times().iter().copied().fold(Extent::default(), Extent::with)
    }

    fn rows<'a>(&'a self, columns: &'a [usize]) -> NextRow<'a> {
        let symbols: Vec<Rc<str>> = self.symbols.iter().map(|name| name.as_str().into()).collect();
        let mut rows = self.times().iter().enumerate();
        Box::new(move |cells| {
            let (row, &time) = rows.next()?;
            cells.extend(columns.iter().map(|&column| {
                let Series { is_symbol, values, .. } = &self.columns[column + 1];
                let symbol = is_symbol.then(|| symbols.get(symbol_index(values[row])?)).flatten();
                symbol.map_or(Cell::Number(values[row]), |name| Cell::Symbol(name.clone()))
            }));
            Some(time)
        })
    }
}

#[doc(hidden)]
impl Recorder for Trace {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        let observables = &run.model.outputs.observables[owner_index(self.level)];
        let first_recorded = self.columns.len() - observables.record.len();
        for agent in 0..run.model.program.size(self.level) {
            if !run.is_active(observables, agent) {
                continue;
            }
            self.columns[0].values.push(run.time());
            if self.level.is_some() {
                self.columns[1].values.push(agent as f64);
            }
            for (series, column) in
                self.columns[first_recorded..].iter_mut().zip(&observables.record)
            {
                series.values.push(run.get(column.value, agent));
            }
        }
        Ok(())
    }
}
