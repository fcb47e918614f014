//! The rows of a trace that lie near one time, which only moves forward.
//!
//! Each row enters and leaves once, so going through a trace is linear whatever the lag.

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::foundation::syntax::table::{Extent, truth};
use crate::tools::trace::rows::{Cell, NextRow, RowSource};

/// The shares of the time since the start, and of the time itself, by which a time may be off.
const DRIFT: f64 = 1e-9;
const ROUNDING: f64 = 4.0 * f64::EPSILON;
/// What a time of 0 may be off by.
const LEAST_SLACK: f64 = 1e-15;
/// Rows that are no longer needed are dropped so many at a time, or half of those that are kept.
const FEWEST_DROPPED: usize = 64;

/// Other tools add up their steps, so their times are off by rounding. That grows with the time
/// since the start, which for stamps since 1970 is far less than the time itself.
pub(super) fn slack(extent: Extent, time: f64) -> f64 {
    let elapsed = (time - extent.first).abs().min(time.abs());
    DRIFT * elapsed + ROUNDING * time.abs() + LEAST_SLACK
}

/// A time, as a row and the share of the way from it to the next.
#[derive(Clone, Copy, Default)]
struct Place {
    row: usize,
    share: Option<f64>,
}

/// Each value that no later one undercuts, with its row.
#[derive(Default)]
struct SlidingMinimum(VecDeque<(usize, f64)>);

impl SlidingMinimum {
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
    /// If not, any symbols in it are true and false, and are read as 1 and 0.
    is_symbol: bool,
    /// The first shared time at which it is not finite.
    first_hole: Option<f64>,

    // What the rows within the lag hold.
    lows: SlidingMinimum,
    /// Of the negated values.
    highs: SlidingMinimum,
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
pub(super) struct LagWindow<'a> {
    next_row: NextRow<'a>,
    extent: Extent,
    /// The times that both traces have, with their slack.
    shared: RangeInclusive<f64>,
    lag: f64,
    /// The first row that is still kept.
    first: usize,
    times: Vec<f64>,
    /// Row by row.
    cells: Vec<Cell>,
    columns: Vec<ComparedColumn>,

    /// The rows within the lag. With no lag, none are.
    near: Range<usize>,
    /// The rows at the present time.
    present: Range<usize>,
    now: Place,
    /// The lag before the present time, and the lag after it.
    edges: [Place; 2],
}

impl<'a> LagWindow<'a> {
    /// `are_symbols` says which of the `columns` are compared as symbols.
    pub fn new(
        source: &'a dyn RowSource,
        columns: &'a [usize],
        are_symbols: &[bool],
        shared: &RangeInclusive<f64>,
        lag: f64,
    ) -> Self {
        let extent = source.extent();
        let from = *shared.start();
        let to = *shared.end();
        let column = |&is_symbol: &bool| ComparedColumn { is_symbol, ..ComparedColumn::default() };
        Self {
            next_row: source.rows(columns),
            extent,
            shared: from - slack(extent, from)..=to + slack(extent, to),
            lag,
            first: 0,
            times: Vec::new(),
            cells: Vec::new(),
            columns: are_symbols.iter().map(column).collect(),
            near: 0..0,
            present: 0..0,
            now: Place::default(),
            edges: [Place::default(); 2],
        }
    }

    pub fn is_shared(&self, time: f64) -> bool {
        self.shared.contains(&time)
    }

    fn read_row(&mut self) -> Option<f64> {
        let start = self.cells.len();
        let time = (self.next_row)(&mut self.cells)?;
        for (column, cell) in self.columns.iter_mut().zip(&mut self.cells[start..]) {
            if let Cell::Symbol(word) = cell
                && !column.is_symbol
            {
                *cell = Cell::Number(truth(word).unwrap_or(f64::NAN));
            }
            if let Cell::Number(number) = cell
                && !number.is_finite()
                && self.shared.contains(&time)
            {
                column.first_hole.get_or_insert(time);
            }
        }
        self.times.push(time);
        Some(time)
    }

    /// The time of a row that is kept, or of the next.
    pub fn time_of(&mut self, row: usize) -> Option<f64> {
        match self.times.get(row - self.first) {
            Some(&time) => Some(time),
            None => self.read_row(),
        }
    }

    /// The first row from `row` on whose time does not pass a test. The window only moves forward,
    /// so a search that starts from its last answer takes few steps.
    fn skip_while(&self, row: usize, passes: impl Fn(f64) -> bool) -> usize {
        let mut index = row.saturating_sub(self.first);
        while index < self.times.len() && passes(self.times[index]) {
            index += 1;
        }
        self.first + index
    }

    /// Lets go of the rows before `time`, but for one to draw a line from.
    fn forget_before(&mut self, time: f64) {
        let start = self.skip_while(self.near.start, |row| row < time);
        let width = self.columns.len();
        for row in self.near.start..start.min(self.near.end) {
            let cells = &self.cells[(row - self.first) * width..];
            for (column, cell) in self.columns.iter_mut().zip(cells) {
                column.leave(row, cell);
            }
        }
        self.near = start..self.near.end.max(start);

        let unneeded = (start - self.first).saturating_sub(1);
        if unneeded >= FEWEST_DROPPED.max(self.times.len() / 2) {
            self.times.drain(..unneeded);
            self.cells.drain(..unneeded * width);
            self.first += unneeded;
        }
    }

    fn enter_until(&mut self, end: usize) {
        for row in self.near.end..end {
            let cells = &self.cells[(row - self.first) * self.columns.len()..];
            for (column, cell) in self.columns.iter_mut().zip(cells) {
                column.enter(row, cell);
            }
        }
        self.near.end = end;
    }

    /// `earlier` is the place of a time before this one.
    fn place(&self, time: f64, slack: f64, earlier: Place) -> Place {
        let later_rows = self.skip_while(earlier.row, |row| row <= time + slack);
        let row = later_rows.saturating_sub(1).max(self.first);
        let before = self.times[row - self.first];
        match self.times.get(row + 1 - self.first) {
            Some(after) if before < time - slack => {
                Place { row, share: Some((time - before) / (after - before)) }
            }
            _ => Place { row, share: None },
        }
    }

    /// Returns false if the trace has no rows.
    pub fn move_to(&mut self, time: f64) -> bool {
        let own_slack = slack(self.extent, time);
        let reach = self.lag + own_slack;
        let later = time + self.lag;
        let later_slack = if self.lag > 0.0 { slack(self.extent, later) } else { own_slack };
        let last = (time + reach).max(later + later_slack);
        self.forget_before(time - reach);
        while self.times.last().is_none_or(|&latest| latest <= last) {
            let Some(read) = self.read_row() else { break };
            // A trace with many rows between two of the other's must not pile them up.
            if read < time - reach {
                self.forget_before(time - reach);
            }
        }
        if self.times.is_empty() {
            return false;
        }
        let start = self.skip_while(self.present.start, |row| row < time - own_slack);
        let end = self.skip_while(self.present.end.max(start), |row| row <= time + own_slack);
        self.present = start..end;
        self.now = self.place(time, own_slack, self.now);
        if self.lag > 0.0 {
            let earlier = time - self.lag;
            self.edges = [
                self.place(earlier, slack(self.extent, earlier), self.edges[0]),
                self.place(later, later_slack, self.edges[1]),
            ];
            self.enter_until(self.skip_while(self.near.end, |row| row <= time + reach));
        }
        true
    }

    /// Whether it has several rows at the present time.
    pub fn may_jump(&self) -> bool {
        self.present.len() > 1
    }

    /// Reads the remaining rows. Gives the first shared time at which each column is not finite.
    pub fn first_holes(mut self) -> Vec<Option<f64>> {
        while self.read_row().is_some() {
            self.forget_before(f64::INFINITY);
        }
        self.columns.iter().map(|column| column.first_hole).collect()
    }

    pub fn curve(&self, column: usize) -> Curve<'_> {
        Curve { window: self, column, is_symbol: self.columns[column].is_symbol }
    }
}

/// One column of a window.
#[derive(Clone, Copy)]
pub(super) struct Curve<'a> {
    window: &'a LagWindow<'a>,
    column: usize,
    pub is_symbol: bool,
}

impl<'a> Curve<'a> {
    #[inline]
    pub fn row(self, row: usize) -> &'a Cell {
        let window = self.window;
        &window.cells[(row - window.first) * window.columns.len() + self.column]
    }

    /// Symbols are held from row to row.
    #[inline]
    fn at(self, Place { row, share }: Place) -> Cell {
        match share {
            Some(share) if !self.is_symbol => {
                let before = self.row(row).number();
                let after = self.row(row + 1).number();
                Cell::Number(before + share * (after - before))
            }
            _ => self.row(row).clone(),
        }
    }

    #[inline]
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
        if self.present().all(|cell| cell == first) { None } else { Some([first, last]) }
    }

    /// Whether it takes this symbol within the lag, which must be above 0.
    pub fn takes(self, symbol: &Cell) -> bool {
        self.window.edges.iter().any(|&edge| self.at(edge) == *symbol)
            || matches!(symbol, Cell::Symbol(name) if self.window.columns[self.column].symbols.contains_key(name))
    }

    /// Its values at both ends of the lag, and the extremes between: finite ones, and infinities.
    pub fn extremes(self) -> impl Iterator<Item = f64> + Clone {
        let ComparedColumn { lows, highs, infinities: [below, above], .. } =
            &self.window.columns[self.column];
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
