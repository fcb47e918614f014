//! The rows of a trace that lie near one time, which only moves forward.
//!
//! Each row enters and leaves once, so going through a trace is linear whatever the lag.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::foundation::syntax::table::{Extent, truth};
use crate::tools::trace::rows::{Cell, NextRow, RowSource};

/// Other tools add up their steps, so their times are off by rounding. That grows with the time
/// since the start, which for stamps since 1970 is far less than the time itself.
pub fn slack(extent: Extent, time: f64) -> f64 {
    let elapsed = (time - extent.first).abs().min(time.abs());
    1e-9 * elapsed + 4.0 * f64::EPSILON * time.abs() + 1e-15
}

/// A time, as a row and the share of the way from it to the next.
#[derive(Clone, Copy, Default)]
struct TimedValue {
    row: usize,
    share: Option<f64>,
}

/// The sliding minimum: each value that no later one undercuts, with its row.
#[derive(Default)]
struct Lows(VecDeque<(usize, f64)>);

impl Lows {
    fn enter(&mut self, row: usize, value: f64) {
        while self.0.pop_back_if(|last| last.1 >= value).is_some() {}
        self.0.push_back((row, value));
    }

    fn leave(&mut self, row: usize) {
        self.0.pop_front_if(|first| first.0 == row);
    }

    fn least(&self) -> Option<f64> {
        self.0.front().map(|first| first.1)
    }
}

#[derive(Default)]
struct ComparedColumn {
    cells: VecDeque<Cell>,
    /// Its symbols are read as 1 and 0.
    is_flag: bool,
    /// The first shared time at which it is not finite.
    first_hole: Option<f64>,

    // What the rows within the lag hold.
    lows: Lows,
    /// Of the negated values.
    highs: Lows,
    /// The last row that holds minus infinity, and the last that holds infinity.
    infinities: [Option<usize>; 2],
    /// The last row of each.
    symbols: FxHashMap<Rc<str>, usize>,
}

impl ComparedColumn {
    fn enter(&mut self, row: usize, cell: &Cell) {
        match *cell {
            Cell::Symbol(ref symbol) => drop(self.symbols.insert(symbol.clone(), row)),
            Cell::Number(number) if number.is_finite() => {
                self.lows.enter(row, number);
                self.highs.enter(row, -number);
            }
            Cell::Number(number) if number.is_nan() => {}
            Cell::Number(number) => self.infinities[usize::from(number > 0.0)] = Some(row),
        }
    }

    fn leave(&mut self, row: usize, cell: &Cell) {
        self.lows.leave(row);
        self.highs.leave(row);
        for last in &mut self.infinities {
            last.take_if(|last| *last == row);
        }
        if let Cell::Symbol(symbol) = cell
            && self.symbols.get(symbol) == Some(&row)
        {
            self.symbols.remove(symbol);
        }
    }
}

/// Rows are counted from the start of the trace.
pub struct LagWindow<'a> {
    next_row: NextRow<'a>,
    extent: Extent,
    /// The times that both traces have.
    shared: (f64, f64),
    lag: f64,
    /// The first row that is still kept.
    first: usize,
    times: VecDeque<f64>,
    columns: Vec<ComparedColumn>,
    buffer: Vec<Cell>,

    /// The rows within the lag. With no lag, none are.
    near: Range<usize>,
    /// The rows at the present time.
    present: Range<usize>,
    now: TimedValue,
    /// The lag before the present time, and the lag after it.
    edges: [TimedValue; 2],
}

impl<'a> LagWindow<'a> {
    /// `flags` says which of the `columns` have their symbols read as 1 and 0.
    pub fn new(
        source: &'a dyn RowSource,
        columns: &'a [usize],
        flags: impl Fn(usize) -> bool,
        shared: (f64, f64),
        lag: f64,
    ) -> Self {
        let column = |at| ComparedColumn { is_flag: flags(at), ..ComparedColumn::default() };
        Self {
            next_row: source.rows(columns),
            extent: source.extent(),
            shared,
            lag,
            first: 0,
            times: VecDeque::new(),
            columns: (0..columns.len()).map(column).collect(),
            buffer: Vec::new(),
            near: 0..0,
            present: 0..0,
            now: TimedValue::default(),
            edges: [TimedValue::default(); 2],
        }
    }

    pub fn is_shared(&self, time: f64) -> bool {
        let (from, to) = self.shared;
        from - slack(self.extent, from) <= time && time <= to + slack(self.extent, to)
    }

    fn read_row(&mut self) -> Option<f64> {
        let time = (self.next_row)(&mut self.buffer)?;
        let is_shared = self.is_shared(time);
        for (column, cell) in self.columns.iter_mut().zip(self.buffer.drain(..)) {
            let cell = match cell {
                Cell::Symbol(word) if column.is_flag => {
                    Cell::Number(truth(&word).unwrap_or(f64::NAN))
                }
                cell => cell,
            };
            if is_shared && matches!(cell, Cell::Number(number) if !number.is_finite()) {
                column.first_hole.get_or_insert(time);
            }
            column.cells.push_back(cell);
        }
        self.times.push_back(time);
        Some(time)
    }

    /// The time of a row that is kept, or of the next.
    pub fn time_of(&mut self, row: usize) -> Option<f64> {
        self.times.get(row - self.first).copied().or_else(|| self.read_row())
    }

    /// Lets go of the rows before `time`, but for one to draw a line from.
    fn forget_before(&mut self, time: f64) {
        self.leave_until(self.first + self.times.partition_point(|&row| row < time));
        while self.times.get(1).is_some_and(|&second| second < time) {
            self.times.pop_front();
            self.columns.iter_mut().for_each(|column| drop(column.cells.pop_front()));
            self.first += 1;
        }
    }

    fn leave_until(&mut self, start: usize) {
        for row in self.near.start..start.min(self.near.end) {
            for column in &mut self.columns {
                column.leave(row, &column.cells[row - self.first].clone());
            }
        }
        self.near = self.near.start.max(start)..self.near.end.max(start);
    }

    fn enter_until(&mut self, end: usize) {
        for row in self.near.end..end {
            for column in &mut self.columns {
                column.enter(row, &column.cells[row - self.first].clone());
            }
        }
        self.near.end = self.near.end.max(end);
    }

    fn rows_until(&self, time: f64) -> usize {
        self.first + self.times.partition_point(|&row| row <= time)
    }

    fn point(&self, time: f64) -> TimedValue {
        let slack = slack(self.extent, time);
        let row = self.rows_until(time + slack).saturating_sub(1).max(self.first);
        let before = self.times[row - self.first];
        let after = self.times.get(row + 1 - self.first).filter(|_| before < time - slack);
        TimedValue { row, share: after.map(|after| (time - before) / (after - before)) }
    }

    /// Returns false if the trace has no rows.
    pub fn move_to(&mut self, time: f64) -> bool {
        let own_slack = slack(self.extent, time);
        let later = time + self.lag;
        let reach = self.lag + own_slack;
        let last = (time + reach).max(later + slack(self.extent, later));
        self.forget_before(time - reach);
        while self.times.back().is_none_or(|&back| back <= last) && self.read_row().is_some() {
            // A trace with many rows between two of the other's must not pile them up.
            if self.times.back().is_some_and(|&back| back < time - reach) {
                self.forget_before(time - reach);
            }
        }
        if self.times.is_empty() {
            return false;
        }
        let start = self.first + self.times.partition_point(|&row| row < time - own_slack);
        self.present = start..self.rows_until(time + own_slack);
        self.now = self.point(time);
        if self.lag > 0.0 {
            self.edges = [self.point(time - self.lag), self.point(later)];
            self.enter_until(self.rows_until(time + reach));
        }
        true
    }

    /// Reads the remaining rows. Gives the first shared time at which each column is not finite.
    pub fn first_holes(mut self) -> Vec<Option<f64>> {
        while self.read_row().is_some() {
            self.forget_before(f64::INFINITY);
        }
        self.columns.iter().map(|column| column.first_hole).collect()
    }

    pub fn curve(&self, column: usize, is_symbol: bool) -> Curve<'_> {
        Curve { window: self, column: &self.columns[column], is_symbol }
    }
}

/// One column of a window.
#[derive(Clone, Copy)]
pub struct Curve<'a> {
    window: &'a LagWindow<'a>,
    column: &'a ComparedColumn,
    pub is_symbol: bool,
}

impl<'a> Curve<'a> {
    pub fn row(self, row: usize) -> &'a Cell {
        &self.column.cells[row - self.window.first]
    }

    /// Symbols are held from row to row.
    fn at(self, TimedValue { row, share }: TimedValue) -> Cell {
        let Some(share) = share.filter(|_| !self.is_symbol) else { return self.row(row).clone() };
        let [before, after] = [row, row + 1].map(|row| self.row(row).number());
        Cell::Number(before + share * (after - before))
    }

    pub fn now(self) -> Cell {
        self.at(self.window.now)
    }

    /// Its rows at the present time.
    pub fn present(self) -> impl DoubleEndedIterator<Item = &'a Cell> + Clone {
        self.window.present.clone().map(move |row| self.row(row))
    }

    /// The values before and after a jump, if it has one now.
    pub fn jump(self) -> Option<[&'a Cell; 2]> {
        let first = self.present().next()?;
        let last = self.present().next_back()?;
        self.present().any(|cell| cell != first).then_some([first, last])
    }

    /// Whether it takes this symbol within the lag, which must be above 0.
    pub fn takes(self, symbol: &Cell) -> bool {
        self.window.edges.iter().any(|&edge| self.at(edge) == *symbol)
            || matches!(symbol, Cell::Symbol(name) if self.column.symbols.contains_key(name))
    }

    /// Its values at both ends of the lag, and the extremes between: finite ones, and infinities.
    pub fn extremes(self) -> impl Iterator<Item = f64> + Clone {
        let ComparedColumn { lows, highs, infinities: [below, above], .. } = self.column;
        let inner = [
            lows.least(),
            highs.least().map(|negated| -negated),
            below.map(|_| f64::NEG_INFINITY),
            above.map(|_| f64::INFINITY),
        ];
        self.window
            .edges
            .map(|edge| self.at(edge).number())
            .into_iter()
            .chain(inner.into_iter().flatten())
    }
}
