//! Compares a trace with a reference, whatever their time grids.
//!
//! The trace with fewer rows says at which times they are compared, and the other is interpolated
//! there, since that is the smaller error. Symbols are held from row to row. Rows at one time are
//! a jump, and a trace with one value there may have that of either side.

use approx::abs_diff_eq;

use super::Trace;
use super::columns::Series;
use crate::diagnostic::{counted, nearest};
use crate::syntax::number::{brief, exact};
use crate::syntax::table::{same_name, truth};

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

#[derive(Clone, Copy)]
struct Curve<'a> {
    trace: &'a Trace,
    series: &'a Series,
}

/// Other tools add up their steps, so their times are off by rounding. That grows with the time
/// since the start, which for stamps since 1970 is far less than the time itself.
fn slack(trace: &Trace, time: f64) -> f64 {
    let elapsed = (time - trace.times()[0]).abs().min(time.abs());
    1e-9 * elapsed + 4.0 * f64::EPSILON * time.abs() + 1e-15
}

impl<'a> Curve<'a> {
    fn text(self, value: f64) -> String {
        if self.series.is_symbol {
            format!("`{}`", self.trace.symbol(value).unwrap_or(""))
        } else {
            exact(value)
        }
    }

    fn at(self, time: f64) -> f64 {
        let (times, values) = (self.trace.times(), &self.series.values);
        let before =
            times.partition_point(|&row| row <= time + slack(self.trace, time)).saturating_sub(1);
        if self.series.is_symbol
            || before + 1 == times.len()
            || times[before] >= time - slack(self.trace, time)
        {
            return values[before];
        }
        values[before]
            + (time - times[before]) / (times[before + 1] - times[before])
                * (values[before + 1] - values[before])
    }

    /// The values of its rows within `lag` of `time`.
    fn rows_near(self, time: f64, lag: f64) -> &'a [f64] {
        let (times, reach) = (self.trace.times(), lag + slack(self.trace, time));
        let rows = times.partition_point(|&row| row < time - reach)
            ..times.partition_point(|&row| row <= time + reach);
        &self.series.values[rows]
    }

    /// The values before and after a jump, if it has one at `time`.
    fn jump(self, time: f64) -> Option<[f64; 2]> {
        let rows = self.rows_near(time, 0.0);
        rows.iter().any(|&value| value != rows[0]).then(|| [rows[0], rows[rows.len() - 1]])
    }

    /// Its symbols as 1 and 0, if all are true or false. A file's are read so.
    fn as_flags(self) -> Option<Series> {
        self.series.is_symbol.then_some(())?;
        let flags = self.series.values.iter().map(|&value| truth(self.trace.symbol(value)?));
        let values = flags.collect::<Option<_>>()?;
        Some(Series { name: self.series.name.clone(), is_symbol: false, values })
    }

    /// The values that it takes from `time - lag` to `time + lag`, in order.
    fn around(self, time: f64, lag: f64) -> impl Iterator<Item = f64> + 'a {
        std::iter::once(self.at(time - lag))
            .chain(self.rows_near(time, lag).iter().copied())
            .chain([self.at(time + lag)])
    }
}

/// Whether a value of `own` and one of `other` are the same, within the tolerance.
fn agree(
    (own, value): (Curve, f64),
    (other, theirs): (Curve, f64),
    tolerance: Tolerance,
    own_is_reference: bool,
) -> bool {
    if own.series.is_symbol {
        return other.trace.symbol(theirs) == own.trace.symbol(value);
    }
    let allowed =
        tolerance.abs.max(tolerance.rel * if own_is_reference { value } else { theirs }.abs());
    theirs.is_finite() && abs_diff_eq!(value, theirs, epsilon = allowed)
}

/// Whether `value`, which `own` has at `time`, is one that `other` takes within the lag.
fn is_met(
    own: Curve,
    value: f64,
    other: Curve,
    time: f64,
    tolerance: Tolerance,
    own_is_reference: bool,
) -> bool {
    let is_close = |theirs| agree((own, value), (other, theirs), tolerance, own_is_reference);
    if own.series.is_symbol {
        return other.around(time, tolerance.lag).any(is_close);
    }
    let (mut is_below, mut is_above) = (false, false);
    let passes = |theirs: f64| {
        (is_below, is_above) = (is_below || theirs < value, is_above || theirs > value);
        is_close(theirs) || (is_below && is_above && tolerance.lag > 0.0)
    };
    value.is_finite() && (is_close(other.at(time)) || other.around(time, tolerance.lag).any(passes))
}

/// What `other` has in place of a row of `own`, if they differ. The row may be one side of a jump.
fn mismatch(
    own: Curve,
    (time, value): (f64, f64),
    other: Curve,
    tolerance: Tolerance,
    own_is_reference: bool,
) -> Option<f64> {
    let meets = |value| is_met(own, value, other, time, tolerance, own_is_reference);
    let unless = |is_fine: bool| (!is_fine).then(|| other.at(time));
    let Some(sides) = own.jump(time) else { return unless(meets(value)) };
    if let Some(their_sides) = other.jump(time) {
        // With a lag, their jump may be another one than ours.
        let differs = |&theirs: &f64| match tolerance.lag > 0.0 {
            true => !meets(value),
            false => !agree((own, value), (other, theirs), tolerance, own_is_reference),
        };
        // Values between the first and the last are a solver's iterations.
        let facing = sides.into_iter().zip(their_sides).filter(|pair| pair.0 == value);
        return facing.map(|pair| pair.1).find(differs);
    }
    // A line from the row before the jump to the row after it passes between the sides.
    let is_bridged = !own.series.is_symbol
        && other.rows_near(time, 0.0).is_empty()
        && (sides[0].min(sides[1])..=sides[0].max(sides[1])).contains(&other.at(time));
    unless(is_bridged || sides.into_iter().any(meets))
}

fn compare_column(actual: Curve, reference: Curve, tolerance: Tolerance) -> Option<Difference> {
    let name = &reference.series.name;
    let difference = |time, text: String| {
        Some(Difference { column: Some(name.clone()), time, text: format!("`{name}` {text}") })
    };
    if actual.series.is_symbol != reference.series.is_symbol {
        if let Some(series) = &actual.as_flags() {
            return compare_column(Curve { series, ..actual }, reference, tolerance);
        }
        return difference(None, "holds numbers in one trace and text in the other".into());
    }
    let ends =
        |curve: Curve| (curve.trace.times()[0], curve.trace.times()[curve.trace.times().len() - 1]);
    let (from, to) = (ends(actual).0.max(ends(reference).0), ends(actual).1.min(ends(reference).1));
    let shared = |curve: Curve<'_>| -> Vec<(f64, f64)> {
        let rows = curve.trace.times().iter().copied().zip(curve.series.values.iter().copied());
        rows.filter(|&(time, _)| {
            from - slack(curve.trace, from) <= time && time <= to + slack(curve.trace, to)
        })
        .collect()
    };
    let (actual_rows, reference_rows) = (shared(actual), shared(reference));
    for (rows, whose) in [(&actual_rows, "the trace"), (&reference_rows, "the reference")] {
        if let Some(&(time, _)) = rows.iter().find(|row| !row.1.is_finite()) {
            return difference(
                Some(time),
                format!("is NaN, infinite or missing in {whose} at t = {}", exact(time)),
            );
        }
    }
    let instants = |rows: &[(f64, f64)]| rows.chunk_by(|a, b| a.0 == b.0).count();
    let by_reference = instants(&reference_rows) <= instants(&actual_rows);
    let (own, rows, other) = if by_reference {
        (reference, &reference_rows, actual)
    } else {
        (actual, &actual_rows, reference)
    };
    // With a lag, each must also stay near the other, or a spike could hide inside the window.
    let failure = |&(time, value): &(f64, f64)| {
        let strays = || {
            let theirs = (tolerance.lag > 0.0).then(|| other.at(time))?;
            (!is_met(other, theirs, own, time, tolerance, !by_reference)).then_some(theirs)
        };
        let theirs =
            mismatch(own, (time, value), other, tolerance, by_reference).or_else(strays)?;
        Some((time, value, theirs))
    };
    let failed: Vec<_> = rows.iter().filter_map(failure).collect();
    let &(time, value, theirs) = failed.first()?;
    let (got, wanted) = if by_reference { (theirs, value) } else { (value, theirs) };
    let gap = |(_, value, theirs): &(f64, f64, f64)| (value - theirs).abs();
    let most = if own.series.is_symbol {
        String::new()
    } else {
        format!(", by up to {}", brief(failed.iter().map(gap).fold(0.0, f64::max)))
    };
    let (got, wanted, of) = (actual.text(got), reference.text(wanted), counted(rows.len(), "row"));
    difference(
        Some(time),
        format!(
            "is {got} at t = {}, but {wanted} in the reference; {} of {of} differ{most}",
            exact(time),
            failed.len()
        ),
    )
}

pub(crate) fn matching<'a>(trace: &'a Trace, name: &str) -> Option<&'a Series> {
    let columns = || trace.columns[1..].iter();
    columns()
        .find(|column| column.name == name)
        .or_else(|| columns().find(|column| same_name(&column.name, name)))
}

/// Every column of the reference must be in the trace, which may have more.
pub fn compare(actual: &Trace, reference: &Trace, tolerance: Tolerance) -> Vec<Difference> {
    let mut differences = Vec::new();
    let mut general =
        |text: String| differences.push(Difference { column: None, time: None, text });
    let span = |trace: &Trace| (trace.times()[0], trace.times()[trace.times().len() - 1]);
    let ((start, end), (wanted_start, wanted_end)) = (span(actual), span(reference));
    if (start - wanted_start).abs() > slack(actual, start) + tolerance.lag
        || (end - wanted_end).abs() > slack(actual, end) + tolerance.lag
    {
        let advice = if wanted_start > end || wanted_end < start {
            "; they share no time, so one may need an `origin` or a `scale`"
        } else {
            ""
        };
        let [start, end, wanted_start, wanted_end] =
            [start, end, wanted_start, wanted_end].map(exact);
        general(format!(
            "one is short: the trace runs from t = {start} to {end}, and the reference from {wanted_start} to {wanted_end}{advice}"
        ));
    }
    if reference.columns.len() == 1 {
        general("the reference has no column but time".into());
    }
    for series in &reference.columns[1..] {
        differences.extend(match matching(actual, &series.name) {
            Some(found) => compare_column(
                Curve { trace: actual, series: found },
                Curve { trace: reference, series },
                tolerance,
            ),
            None => {
                let near = nearest(&series.name, actual.names())
                    .map_or(String::new(), |near| format!(", though it has `{near}`"));
                Some(Difference {
                    column: None,
                    time: None,
                    text: format!("the column `{}` is missing from the trace{near}", series.name),
                })
            }
        });
    }
    differences
}
