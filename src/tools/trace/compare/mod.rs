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

use approx::abs_diff_eq;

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
        let value = value.number();
        let theirs = theirs.number();
        let reference = if self.own_is_reference { value } else { theirs };
        let allowed = self.tolerance.abs.max(self.tolerance.rel * reference.abs());
        theirs.is_finite() && abs_diff_eq!(value, theirs, epsilon = allowed)
    }

    /// Whether a value that `own` has now is one that `other` takes within the lag.
    fn is_met(self, value: &Cell) -> bool {
        let other = self.other;
        let number = value.number();
        let is_close = |theirs: &Cell| self.agree(value, theirs);
        match (self.own.is_symbol, self.tolerance.lag > 0.0) {
            (false, _) if !number.is_finite() => false,
            (_, false) => is_close(&other.now()) || other.present().any(is_close),
            (true, true) => other.takes(value),
            // Unless `other` passes the value, an extreme is what comes closest to it.
            (false, true) => {
                let any = |holds: &dyn Fn(f64) -> bool| other.extremes().any(holds);
                is_close(&other.now())
                    || any(&|theirs| is_close(&Cell::Number(theirs)))
                    || (any(&|theirs| theirs < number) && any(&|theirs| theirs > number))
            }
        }
    }

    /// What `other` has in place of a row of `own`, if they differ. The row may be one side of a jump.
    fn mismatch(self, value: &Cell) -> Option<Cell> {
        let Self { own, other, .. } = self;
        let unless = |is_fine: bool| (!is_fine).then(|| other.now());
        let Some(sides) = own.jump() else { return unless(self.is_met(value)) };
        if let Some(their_sides) = other.jump() {
            // With a lag, their jump may be another one than ours.
            let differs = |theirs: &&Cell| match self.tolerance.lag > 0.0 {
                true => !self.is_met(value),
                false => !self.agree(value, theirs),
            };
            // Values between the first and the last are a solver's iterations.
            let facing = sides.into_iter().zip(their_sides).filter(|pair| pair.0 == value);
            return facing.map(|pair| pair.1).find(differs).cloned();
        }
        // A line from the row before the jump to the row after it passes between the sides.
        let [before, after] = sides.map(Cell::number);
        let is_bridged = !own.is_symbol
            && other.present().next().is_none()
            && (before.min(after)..=before.max(after)).contains(&other.now().number());
        unless(is_bridged || sides.into_iter().any(|side| self.is_met(side)))
    }

    /// With a lag, each must also stay near the other, or a spike could hide inside the window.
    fn failure(self, value: &Cell) -> Option<Cell> {
        self.mismatch(value).or_else(|| {
            let theirs = (self.tolerance.lag > 0.0).then(|| self.other.now())?;
            (!self.reversed().is_met(&theirs)).then_some(theirs)
        })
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
        all.count = all.count + 1;
        all.widest = all.widest.max(gap);
    }

    /// `holes` are the first times at which the trace, and the reference, are not finite.
    fn difference(&self, holes: [Option<f64>; 2], rows: usize) -> Option<Difference> {
        let mut holes = holes.into_iter().zip(["the trace", "the reference"]);
        if let Some((time, whose)) = holes.find_map(|(time, whose)| Some((time?, whose))) {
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
    let shared = (actual.first.max(reference.first), actual.last.min(reference.last));
    let columns: [Vec<_>; 2] =
        [0, 1].map(|side| matches.iter().map(|found| found.columns[side]).collect());
    let mut windows = [0, 1].map(|side| {
        let is_flag = |at: usize| !matches[at].is_symbol;
        LagWindow::new(sources[side], &columns[side], is_flag, shared, tolerance.lag)
    });
    let instants = [0, 1].map(|side| shared_instants(sources[side], &windows[side]));
    let own_is_reference = instants[1] <= instants[0];
    let [actual, reference] = &mut windows;
    let (own, other) = if own_is_reference { (reference, actual) } else { (actual, reference) };
    let mut rows = 0;
    for row in 0.. {
        let Some(time) = own.time_of(row) else { break };
        if !(own.move_to(time) && own.is_shared(time) && other.move_to(time)) {
            continue;
        }
        rows += 1;
        for (at, found) in matches.iter_mut().enumerate() {
            let own = own.curve(at, found.is_symbol);
            let other = other.curve(at, found.is_symbol);
            let value = own.row(row);
            let tolerance = found.tolerance;
            if let Some(theirs) = (Pair { own, other, tolerance, own_is_reference }).failure(value)
            {
                let value = value.clone();
                found.add(time, if own_is_reference { [theirs, value] } else { [value, theirs] });
            }
        }
    }
    let [actual, reference] = windows.map(LagWindow::first_holes);
    let holes = actual.into_iter().zip(reference);
    matches.iter().zip(holes).map(|(found, holes)| found.difference(holes.into(), rows)).collect()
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
    (is_apart(actual.first, reference.first) || is_apart(actual.last, reference.last)).then(|| {
        let advice = if reference.first > actual.last || reference.last < actual.first {
            "; they share no time, so one may need an `origin` or a `scale`"
        } else {
            ""
        };
        let [start, end, wanted_start, wanted_end] =
            [actual.first, actual.last, reference.first, reference.last].map(exact);
        Difference::general(format!(
            "one is short: the trace runs from t = {start} to {end}, and the reference from {wanted_start} to {wanted_end}{advice}"
        ))
    })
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
    // A vector's name stands for all its elements.
    let covers = |given: &str, column: &str| {
        same_name(given, column)
            || column.strip_prefix(given).is_some_and(|rest| rest.starts_with(['.', '[']))
    };
    for (name, _) in own
        .abs
        .iter()
        .chain(&own.rel)
        .filter(|own| !wanted.iter().any(|column| covers(&own.0, column)))
    {
        differences.push(Difference::general(format!(
            "there is a tolerance for `{name}`, but the reference has no such column"
        )));
    }
    let size = |sizes: &[(String, f64)], column: &str| {
        sizes
            .iter()
            .filter(|size| covers(&size.0, column))
            .max_by_key(|size| size.0.len())
            .map(|size| size.1)
    };
    let mut matches = Vec::new();
    let refusal = |(column, &name): (usize, &_)| {
        let Some(found) = position_of(&names, name) else {
            let near = nearest(name, std::iter::once("t").chain(names.iter().copied()))
                .map_or(String::new(), |near| format!(", though it has `{near}`"));
            let text = format!("the column `{name}` is missing from the trace{near}");
            return Some(Difference::general(text));
        };
        let is_symbol = reference.is_symbol(column);
        // A file's true and false are read as numbers, so a run's may be too.
        if actual.is_symbol(found) != is_symbol && (is_symbol || !actual.holds_truths(found)) {
            let text = "holds numbers in one trace and text in the other";
            return Some(Difference::in_column(name, None, text));
        }
        let abs = size(&own.abs, name).unwrap_or(tolerance.abs);
        let rel = size(&own.rel, name).unwrap_or(tolerance.rel);
        matches.push(Match {
            name,
            columns: [found, column],
            is_symbol,
            tolerance: Tolerance { abs, rel, ..tolerance },
            failures: None,
        });
        None
    };
    let refusals: Vec<_> = wanted.iter().enumerate().map(refusal).collect();
    let mut compared = compare_rows([actual, reference], &mut matches, tolerance).into_iter();
    differences
        .extend(refusals.into_iter().filter_map(|refusal| refusal.or_else(|| compared.next()?)));
    differences
}
