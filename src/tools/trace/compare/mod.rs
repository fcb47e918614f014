//! Compares a trace with a reference, whatever their time grids.
//!
//! The trace with fewer rows says at which times they are compared, and the other is interpolated
//! there, since that is the smaller error. Symbols are held from row to row. Rows at one time are
//! a jump, and a trace with one value there may have that of either side.
//!
//! Both traces go by once, side by side, and only the rows within the lag are kept.

#[cfg(test)]
mod tests;
mod window;

use super::Trace;
use super::columns::Series;
use super::rows::{Cell, RowSource};
use crate::foundation::diagnostic::{counted, nearest};
use crate::foundation::syntax::number::{brief, exact};
use crate::foundation::syntax::table::{Extent, same_name};
use crate::language::read::ast::ColumnTolerances;
use window::{Curve, LagWindow, slack};

#[derive(Clone, Copy)]
pub struct Tolerance {
    pub abs: f64,
    pub rel: f64,
    /// How much earlier or later a value may come.
    pub lag: f64,
}

impl Tolerance {
    pub const USUAL: Self = Self { abs: 1e-9, rel: 1e-6, lag: 0.0 };

    pub fn or_usual(abs: Option<f64>, rel: Option<f64>, lag: Option<f64>) -> Self {
        Self {
            abs: abs.unwrap_or(Self::USUAL.abs),
            rel: rel.unwrap_or(Self::USUAL.rel),
            lag: lag.unwrap_or(Self::USUAL.lag),
        }
    }

    /// Whether two numbers are finite and close enough. `reference` is one of them.
    fn allows(self, one: f64, other: f64, reference: f64) -> bool {
        let allowed = self.abs.max(self.rel * reference.abs());
        one.is_finite() && other.is_finite() && (one - other).abs() <= allowed
    }
}

pub struct Difference {
    pub column: Option<String>,
    pub time: Option<f64>,
    pub text: String,
}

/// Judges the values of one trace, `own`, by the `other`.
#[derive(Clone, Copy)]
struct Pair<'a> {
    own: Curve<'a>,
    other: Curve<'a>,
    tolerance: Tolerance,
    own_is_reference: bool,
}

impl Pair<'_> {
    fn reversed(self) -> Self {
        Self { own: self.other, other: self.own, own_is_reference: !self.own_is_reference, ..self }
    }

    /// Whether a value of `own` and one of `other` are the same, within the tolerance.
    fn agree(self, value: &Cell, theirs: &Cell) -> bool {
        if self.own.is_symbol {
            return value == theirs;
        }
        let reference = if self.own_is_reference { value } else { theirs };
        self.tolerance.allows(value.number(), theirs.number(), reference.number())
    }

    /// Whether a value that `own` has now is one that `other` takes within the lag.
    fn is_met(self, value: &Cell) -> bool {
        let other = self.other;
        let is_close = |theirs: &Cell| self.agree(value, theirs);
        let number = value.number();
        if !self.own.is_symbol && !number.is_finite() {
            return false;
        }
        if !self.has_lag() {
            return is_close(&other.now()) || other.present().any(is_close);
        }
        if self.own.is_symbol {
            return other.takes(value);
        }
        // Unless `other` passes the value, an extreme is what comes closest to it.
        let extremes = other.extremes();
        let passes = extremes.clone().any(|theirs| theirs < number)
            && extremes.clone().any(|theirs| theirs > number);
        passes || is_close(&other.now()) || extremes.map(Cell::Number).any(|it| is_close(&it))
    }

    fn has_lag(self) -> bool {
        self.tolerance.lag > 0.0
    }

    /// What `other` has in place of a row of `own`, if they differ. The row may be one side of a jump.
    fn mismatch(self, value: &Cell) -> Option<Cell> {
        let is_fine = match (self.own.jump(), self.other.jump()) {
            (None, _) => self.is_met(value),
            (Some(sides), Some(their_sides)) => {
                return self.mismatch_of_jumps(value, sides, their_sides);
            }
            (Some(sides), None) => {
                self.is_bridged(sides) || sides.into_iter().any(|side| self.is_met(side))
            }
        };
        if is_fine { None } else { Some(self.other.now()) }
    }

    /// Values between the two sides of a jump are a solver's iterations, and do not count.
    fn mismatch_of_jumps(self, value: &Cell, ours: [&Cell; 2], theirs: [&Cell; 2]) -> Option<Cell> {
        for (our_side, their_side) in ours.into_iter().zip(theirs) {
            if our_side != value {
                continue;
            }
            // With a lag, their jump may be another one than ours.
            let is_fine =
                if self.has_lag() { self.is_met(value) } else { self.agree(value, their_side) };
            if !is_fine {
                return Some(their_side.clone());
            }
        }
        None
    }

    /// Whether `other` has no row at a jump of `own`, and its line passes between the jump's sides.
    fn is_bridged(self, sides: [&Cell; 2]) -> bool {
        let [before, after] = sides.map(Cell::number);
        !self.own.is_symbol
            && self.other.present().next().is_none()
            && (before.min(after)..=before.max(after)).contains(&self.other.now().number())
    }

    /// With a lag, each must also stay near the other, or a spike could hide inside the window.
    fn failure(self, value: &Cell) -> Option<Cell> {
        if let Some(theirs) = self.mismatch(value) {
            return Some(theirs);
        }
        if !self.has_lag() {
            return None;
        }
        let theirs = self.other.now();
        if self.reversed().is_met(&theirs) { None } else { Some(theirs) }
    }
}

/// The rows on which one column differs.
struct Failures {
    /// The first: its time, and what the trace and the reference have there.
    time: f64,
    values: [Cell; 2],
    count: usize,
    widest: f64,
}

/// A column that both traces have.
struct Match<'a> {
    name: &'a str,
    /// Its number in the trace, and in the reference.
    columns: [usize; 2],
    is_symbol: bool,
    tolerance: Tolerance,
    failures: Option<Failures>,
}

impl Match<'_> {
    fn add(&mut self, time: f64, values: [Cell; 2]) {
        let gap = (values[0].number() - values[1].number()).abs();
        let all = self.failures.get_or_insert(Failures { time, values, count: 0, widest: 0.0 });
        all.count += 1;
        all.widest = all.widest.max(gap);
    }

    /// `holes` are the first times at which the trace, and the reference, are not finite.
    fn difference(&self, holes: [Option<f64>; 2], rows: usize) -> Option<Difference> {
        for (hole, whose) in holes.into_iter().zip(["the trace", "the reference"]) {
            let Some(time) = hole else { continue };
            let text = format!("is NaN, infinite or missing in {whose} at t = {}", exact(time));
            return Some(Difference::in_column(self.name, Some(time), &text));
        }
        let Failures { time, values, count, widest } = self.failures.as_ref()?;
        let [got, wanted] = values.each_ref().map(|value| match value {
            Cell::Symbol(name) => format!("`{name}`"),
            Cell::Number(_) if self.is_symbol => "``".to_owned(),
            Cell::Number(number) => exact(*number),
        });
        let most =
            if self.is_symbol { String::new() } else { format!(", by up to {}", brief(*widest)) };
        let text = format!(
            "is {got} at t = {}, but {wanted} in the reference; {count} of {} differ{most}",
            exact(*time),
            counted(rows, "row")
        );
        Some(Difference::in_column(self.name, Some(*time), &text))
    }
}

impl Difference {
    fn general(text: String) -> Self {
        Self { column: None, time: None, text }
    }

    fn in_column(name: &str, time: Option<f64>, text: &str) -> Self {
        Self { column: Some(name.into()), time, text: format!("`{name}` {text}") }
    }
}

/// The number of a trace's different times that lie in the span that it shares with the other.
fn shared_instants(source: &dyn RowSource, window: &LagWindow) -> usize {
    let extent = source.extent();
    if window.is_shared(extent.first) && window.is_shared(extent.last) {
        return extent.instants;
    }
    let mut next_row = source.rows(&[]);
    let times = std::iter::from_fn(|| next_row(&mut Vec::new()));
    times.filter(|&time| window.is_shared(time)).fold(Extent::default(), Extent::with).instants
}

/// `sources` are the trace and the reference. Gives an entry for each match.
fn compare_rows(
    sources: [&dyn RowSource; 2],
    matches: &mut [Match],
    tolerance: Tolerance,
) -> Vec<Option<Difference>> {
    let [actual, reference] = sources.map(RowSource::extent);
    let shared = actual.first.max(reference.first)..=actual.last.min(reference.last);
    let are_symbols: Vec<_> = matches.iter().map(|found| found.is_symbol).collect();
    let columns: [Vec<_>; 2] =
        [0, 1].map(|side| matches.iter().map(|found| found.columns[side]).collect());
    let [mut actual, mut reference] = [0, 1].map(|side| {
        LagWindow::new(sources[side], &columns[side], &are_symbols, &shared, tolerance.lag)
    });
    let own_is_reference =
        shared_instants(sources[1], &reference) <= shared_instants(sources[0], &actual);
    let rows = if own_is_reference {
        judge_rows(&mut reference, &mut actual, true, matches)
    } else {
        judge_rows(&mut actual, &mut reference, false, matches)
    };
    let holes = actual.first_holes().into_iter().zip(reference.first_holes());
    matches.iter().zip(holes).map(|(found, holes)| found.difference(holes.into(), rows)).collect()
}

/// Judges each row of `own` that lies in the shared span, and returns their number.
fn judge_rows(
    own: &mut LagWindow,
    other: &mut LagWindow,
    own_is_reference: bool,
    matches: &mut [Match],
) -> usize {
    let mut judged = 0;
    for row in 0.. {
        let Some(time) = own.time_of(row) else { break };
        if !(own.move_to(time) && own.is_shared(time) && other.move_to(time)) {
            continue;
        }
        judged += 1;
        let is_plain = !own.may_jump();
        for (column, found) in matches.iter_mut().enumerate() {
            let pair = Pair {
                own: own.curve(column),
                other: other.curve(column),
                tolerance: found.tolerance,
                own_is_reference,
            };
            let value = pair.own.row(row);
            // Nearly all values agree at once, and then neither jumps nor the lag matter.
            if is_plain && !found.is_symbol && pair.agree(value, &pair.other.now()) {
                continue;
            }
            if let Some(theirs) = pair.failure(value) {
                let value = value.clone();
                found.add(time, if own_is_reference { [theirs, value] } else { [value, theirs] });
            }
        }
    }
    judged
}

/// The name that is exactly this one, or else the first that is spelt nearly so.
pub(crate) fn position_of(names: &[&str], name: &str) -> Option<usize> {
    let exact = names.iter().position(|&own| own == name);
    exact.or_else(|| names.iter().position(|own| same_name(own, name)))
}

pub(crate) fn matching<'a>(trace: &'a Trace, name: &str) -> Option<&'a Series> {
    position_of(&trace.column_names(), name).map(|column| &trace.columns[column + 1])
}

fn difference_in_span(actual: Extent, reference: Extent, lag: f64) -> Option<Difference> {
    let is_apart = |own: f64, wanted: f64| (own - wanted).abs() > slack(actual, own) + lag;
    if !is_apart(actual.first, reference.first) && !is_apart(actual.last, reference.last) {
        return None;
    }
    let advice = if reference.first > actual.last || reference.last < actual.first {
        "; they share no time, so one may need an `origin` or a `scale`"
    } else {
        ""
    };
    let [start, end, wanted_start, wanted_end] =
        [actual.first, actual.last, reference.first, reference.last].map(exact);
    Some(Difference::general(format!(
        "one is short: the trace runs from t = {start} to {end}, and the reference from {wanted_start} to {wanted_end}{advice}"
    )))
}

/// Whether a name that the user gave stands for a column. A vector's name stands for all its elements.
fn covers(given: &str, column: &str) -> bool {
    same_name(given, column)
        || column.strip_prefix(given).is_some_and(|rest| rest.starts_with(['.', '[']))
}

/// The tolerance that is given for a column. The longest name that covers it wins.
fn own_size(sizes: &[(String, f64)], column: &str) -> Option<f64> {
    let covering = sizes.iter().filter(|(name, _)| covers(name, column));
    covering.max_by_key(|(name, _)| name.len()).map(|&(_, size)| size)
}

/// The trace's column for one of the reference's. `names` are those of the trace.
fn counterpart(
    actual: &dyn RowSource,
    names: &[&str],
    name: &str,
    is_symbol: bool,
) -> Result<usize, Difference> {
    let Some(found) = position_of(names, name) else {
        let mut text = format!("the column `{name}` is missing from the trace");
        if let Some(near) = nearest(name, std::iter::once("t").chain(names.iter().copied())) {
            text += &format!(", though it has `{near}`");
        }
        return Err(Difference::general(text));
    };
    // A file's true and false are read as numbers, so a run's may be too.
    if actual.is_symbol(found) != is_symbol && (is_symbol || !actual.holds_truths(found)) {
        let text = "holds numbers in one trace and text in the other";
        return Err(Difference::in_column(name, None, text));
    }
    Ok(found)
}

/// Every column of the reference must be in the trace, which may have more.
pub fn compare(
    actual: &dyn RowSource,
    reference: &dyn RowSource,
    tolerance: Tolerance,
    own: &ColumnTolerances,
) -> Vec<Difference> {
    let mut differences =
        Vec::from_iter(difference_in_span(actual.extent(), reference.extent(), tolerance.lag));
    let names = actual.column_names();
    let wanted = reference.column_names();
    if wanted.is_empty() {
        differences.push(Difference::general("the reference has no column but time".into()));
    }
    for (name, _) in own.abs.iter().chain(&own.rel) {
        if !wanted.iter().any(|column| covers(name, column)) {
            differences.push(Difference::general(format!(
                "there is a tolerance for `{name}`, but the reference has no such column"
            )));
        }
    }
    // The differences are told in the order of the reference's columns.
    let mut by_column = Vec::new();
    let mut matches = Vec::new();
    for (column, &name) in wanted.iter().enumerate() {
        let is_symbol = reference.is_symbol(column);
        match counterpart(actual, &names, name, is_symbol) {
            Err(difference) => by_column.push(Some(difference)),
            Ok(found) => {
                by_column.push(None);
                let abs = own_size(&own.abs, name).unwrap_or(tolerance.abs);
                let rel = own_size(&own.rel, name).unwrap_or(tolerance.rel);
                matches.push(Match {
                    name,
                    columns: [found, column],
                    is_symbol,
                    tolerance: Tolerance { abs, rel, ..tolerance },
                    failures: None,
                });
            }
        }
    }
    let compared = compare_rows([actual, reference], &mut matches, tolerance);
    for (found, difference) in matches.iter().zip(compared) {
        by_column[found.columns[1]] = difference;
    }
    differences.extend(by_column.into_iter().flatten());
    differences
}
