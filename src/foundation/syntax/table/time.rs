//! Reads a table's column of times.
//!
//! A stamp in nanoseconds since 1970 has more digits than a float. So the origin is subtracted
//! from the digits as they are written, and only the difference is rounded.

use std::borrow::Cow;

use jiff::fmt::temporal::Pieces;

use super::numbers::{Survey, number};
use super::{Row, Table, plain, same_name, truth};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::number::finite;

/// How to get times from a file: `t = (cell - origin) * scale`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timing {
    /// The column's name or number.
    pub column: Option<String>,
    pub scale: Option<f64>,
    /// A number, a date or `first`.
    pub origin: Option<String>,
}

/// What times a trace has. They never fall, and equal ones mark a jump.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub first: f64,
    pub last: f64,
    pub rows: usize,
    /// The number of different times.
    pub instants: usize,
}

impl Extent {
    pub fn with(self, time: f64) -> Self {
        Self {
            first: if self.rows == 0 { time } else { self.first },
            last: time,
            rows: self.rows + 1,
            instants: self.instants + usize::from(self.rows == 0 || time != self.last),
        }
    }

    pub fn has_jumps(self) -> bool {
        self.instants < self.rows
    }
}

/// What a column's times are counted from.
enum TimeOrigin {
    /// The times are numbers, and are taken as they stand.
    Zero,
    Number {
        /// `None` if it has too many.
        digits: Option<Decimal>,
        rounded: f64,
    },
    /// With the text that it was read from.
    Date(Date, String),
}

const TIME_HINT: &str = "a time is a plain number, or a date as in 2024-03-01 12:00:00; remove rows of notes or totals, and write units as in `[s]`";

/// A column of times that has been checked.
pub struct Times {
    pub column: usize,
    pub extent: Extent,
    origin: TimeOrigin,
    scale: Scale,
    /// The unit that the file states for numbers in this column.
    unit: Option<String>,
}

impl Times {
    /// The file's unit, unless it is seconds or that of a pure number.
    pub(super) fn foreign_unit(&self) -> Option<&str> {
        self.unit.as_deref().filter(|unit| !is_among(unit, SECONDS) && !is_among(unit, "- 1 t"))
    }
}

/// Splits `time [s]` into its name and its unit. ROS writes `%time`, and NumPy `# t`.
fn name_and_unit(cell: &str) -> (&str, &str) {
    let (name, unit) = cell.split_once(['[', '(']).unwrap_or((cell, ""));
    (name.trim_start_matches(['%', '#']).trim(), unit)
}

fn bare(unit: &str) -> &str {
    unit.trim_matches(['[', ']', '(', ')', ' '])
}

const SECONDS: &str = "s sec second";
const OTHER_UNITS: &str = "ms msec millisecond us µs μs usec microsecond ns nsec nanosecond ps \
    min minute h hr hour d day wk week month a y yr year step tick frame sample \
    utc gmt date datetime timestamp";

/// Whether a unit is one of `words`, or its plural.
fn is_among(unit: &str, words: &str) -> bool {
    let unit = unit.to_lowercase();
    words.split(' ').any(|word| matches!(unit.strip_prefix(word), Some("" | "s")))
}

/// Above dates, loggers write their pattern, as in `yyyy-mm-dd`.
fn is_unit_of_time(unit: &str) -> bool {
    is_among(unit, SECONDS) || is_among(unit, OTHER_UNITS) || unit.to_lowercase().contains("yyyy")
}

/// How surely a name in a header means time; 0 is surest. `T` is often a temperature.
pub(super) fn time_rank(cell: &str) -> Option<usize> {
    let name = name_and_unit(cell).0;
    [cell == "t", name == "t", same_name(name, "time"), name == "T"].iter().position(|&is| is)
}

/// The number `digits * 10^exponent`.
#[derive(Clone, Copy)]
struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    fn parse(text: &str) -> Option<Self> {
        let text = if text.is_ascii() { Cow::Borrowed(text) } else { Cow::Owned(plain(text)) };
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
        let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
        let exponent =
            exponent.parse::<i32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
        Some(Self { digits: [whole, fraction].concat().parse().ok()?, exponent })
    }

    /// `None` if the exact difference has too many digits.
    fn minus(self, other: Self) -> Option<f64> {
        let exponent = self.exponent.min(other.exponent);
        let aligned = |number: Self| {
            number.digits.checked_mul(10i128.checked_pow(number.exponent.abs_diff(exponent))?)
        };
        let digits = aligned(self)?.checked_sub(aligned(other)?)?;
        // The quotient of two exact floats is rounded once, as the parser would (Clinger, 1990).
        if digits.unsigned_abs() < 1 << f64::MANTISSA_DIGITS && (-15..=0).contains(&exponent) {
            return Some(digits as i64 as f64 / 10i64.pow(exponent.unsigned_abs()) as f64);
        }
        finite(&format!("{digits}e{exponent}"))
    }
}

#[derive(Clone, Copy)]
struct Date {
    nanoseconds: i128,
    has_offset: bool,
}

impl Date {
    fn parse(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        // ISO 8601 also allows 20240301.
        if number(text).is_some() {
            return None;
        }
        let offset = pieces.to_numeric_offset();
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let stamp = offset.unwrap_or(jiff::tz::Offset::UTC).to_timestamp(civil).ok()?;
        Some(Self { nanoseconds: stamp.as_nanosecond(), has_offset: offset.is_some() })
    }
}

pub(super) fn is_date(cell: &str) -> bool {
    Date::parse(cell).is_some()
}

/// `1e-9` is no exact float, but `1e9` is: dividing by it keeps round times round.
#[derive(Clone, Copy)]
enum Scale {
    Factor(f64),
    Divisor(f64),
}

impl Scale {
    fn new(factor: f64) -> Self {
        let divisor = factor.recip().round();
        if divisor.recip() == factor { Self::Divisor(divisor) } else { Self::Factor(factor) }
    }

    fn apply(self, time: f64) -> f64 {
        match self {
            Self::Factor(factor) => time * factor,
            Self::Divisor(divisor) => time / divisor,
        }
    }
}

const NANOSECONDS_IN_A_SECOND: f64 = 1e9;

fn bad_origin(origin: &str, wanted: &str) -> Diagnostic {
    Diagnostic::plain(format!("the origin `{origin}` is not {wanted}, as this file's times are"))
        .hint("write it as the file would, or write `first` for the first row's time")
}

impl Table<'_> {
    /// The column that is asked for, or else the one that is called as time is.
    pub fn time_column(&self, timing: &Timing) -> Result<Option<usize>> {
        if let Some(name) = &timing.column
            && name != "t"
        {
            return self.column(name).map(Some);
        }
        let ranks: Vec<_> = self.header.iter().map(|name| time_rank(name)).collect();
        let Some(&best) = ranks.iter().flatten().min() else {
            return timing.column.as_deref().map(|name| self.column(name)).transpose();
        };
        let found: Vec<_> =
            (0..ranks.len()).filter(|&column| ranks[column] == Some(best)).collect();
        if let [first, second, ..] = found[..] {
            let first = &self.header[first];
            let second = &self.header[second];
            let message = format!("time is ambiguous: it could be `{first}` or `{second}`");
            return Err(Diagnostic::error(self.header_span, message)
                .hint("rename one of them, or pick one by its number with `time`"));
        }
        Ok(Some(found[0]))
    }

    /// Checks the times. A row of units is taken out of the table, so call this first.
    pub fn times(&mut self, column: usize, timing: &Timing) -> Result<Times> {
        self.scan(column, timing, |_, _| {})
    }

    /// As [`Table::times`], and hands each row to `visit`, with its time.
    pub(super) fn scan(
        &mut self,
        column: usize,
        timing: &Timing,
        visit: impl FnMut(f64, &Row),
    ) -> Result<Times> {
        let scale = timing.scale.unwrap_or(1.0);
        if !(scale > 0.0 && scale.is_finite()) {
            return Err(Diagnostic::plain("`scale` must be a number above 0")
                .hint("it multiplies the file's times: 1e-9 turns nanoseconds into seconds"));
        }
        let scale = Scale::new(scale);
        let unit = self.take_units(column);
        let unit = bare(unit.as_deref().unwrap_or(name_and_unit(&self.header[column]).1));
        let first = self.owned_rows().next().ok_or_else(|| self.no_rows())?;
        let has_dates = is_date(first.cell(column));
        let unit = if has_dates || unit.is_empty() { None } else { Some(unit.to_owned()) };

        let given = timing.origin.as_deref();
        let origin = if has_dates {
            date_origin(first.cell(column), given)
        } else {
            self.number_origin(column, &first, given)
        };
        let times = origin.and_then(|origin| {
            let extent = self.check_rows(column, &origin, scale, visit)?;
            Ok(Times { column, extent, origin, scale, unit })
        });
        // A decimal mark that is in doubt may be why the times are wrong, so it is told of first.
        if !has_dates {
            self.format(column)?;
        }
        times
    }

    /// The one pass that checks the times, and surveys all columns.
    fn check_rows(
        &self,
        column: usize,
        origin: &TimeOrigin,
        scale: Scale,
        mut visit: impl FnMut(f64, &Row),
    ) -> Result<Extent> {
        // A cell that is no time is told of before these, wherever it is.
        let mut first_unsorted = None;
        let mut first_too_large = None;
        let mut survey = Survey::new(self.header.len());
        let mut extent = Extent::default();
        let mut last = f64::NEG_INFINITY;
        let mut rows = self.rows();
        while let Some(row) = rows.next() {
            survey.add(row);
            let elapsed = self.elapsed(column, origin, row)?;
            if elapsed < last {
                first_unsorted.get_or_insert(extent.rows);
            }
            let time = scale.apply(elapsed);
            if !time.is_finite() {
                first_too_large.get_or_insert(row.offset());
            }
            visit(time, row);
            extent = extent.with(time);
            last = elapsed;
        }
        self.survey.get_or_init(|| survey);
        if let Some(row) = first_unsorted {
            return Err(self.unsorted(column, row));
        }
        if let Some(offset) = first_too_large {
            let error = Diagnostic::error(self.line_at(offset), "this time is too large");
            return Err(error.hint("check `scale` and `origin`"));
        }
        Ok(extent)
    }

    /// The error for the row of this number, whose time is less than that of the row before.
    fn unsorted(&self, column: usize, number: usize) -> Diagnostic {
        let mut rows = self.owned_rows().skip(number - 1);
        let before = rows.next().unwrap_or_default();
        let row = rows.next().unwrap_or_default();
        let message = format!(
            "column `{}` is not sorted: {} comes after {}",
            self.header[column],
            row.cell(column),
            before.cell(column)
        );
        Diagnostic::error(self.line_at(row.offset()), message)
            .hint("sort the rows so that time rises from each to the next")
    }

    /// One row's time.
    #[inline]
    pub fn time(&self, times: &Times, row: &Row) -> Result<f64> {
        Ok(times.scale.apply(self.elapsed(times.column, &times.origin, row)?))
    }

    /// Removes a row of units, and returns its cell in the column of times. A broken row of data
    /// holds no value either, so it takes a unit of time or square brackets to tell them apart.
    fn take_units(&mut self, time: usize) -> Option<String> {
        if !self.has_header {
            return None;
        }
        let mut rows = self.owned_rows();
        let first = rows.next()?;
        let own = first.cell(time);
        let cells = || (0..self.header.len()).map(|column| first.cell(column));
        // `1` is the unit of a pure number.
        let is_unit = |cell: &str| {
            (cell == "1" && !own.is_empty()) || (number(cell).is_none() && truth(cell).is_none())
        };
        let is_bracketed = |cell: &str| cell.starts_with('[') && cell.ends_with(']');
        let is_marked = is_unit_of_time(bare(own))
            || is_bracketed(own)
            || (own.is_empty() && cells().any(is_bracketed));
        if !is_marked || !cells().all(is_unit) {
            return None;
        }
        self.start = rows.next()?.offset();
        self.survey.take();
        Some(own.to_owned())
    }

    fn number_origin(&self, column: usize, first: &Row, given: Option<&str>) -> Result<TimeOrigin> {
        let first_time = self.written_time(column, first)?;
        let (text, rounded) = match given {
            None => return Ok(TimeOrigin::Zero),
            Some("first") => (first.cell(column), first_time),
            Some(text) if let Some(number) = finite(text) => (text, number),
            Some(text) => {
                // It is only wrong if the times are all numbers.
                for row in self.owned_rows() {
                    self.written_time(column, &row)?;
                }
                return Err(bad_origin(text, "a number"));
            }
        };
        Ok(TimeOrigin::Number { digits: Decimal::parse(text), rounded })
    }

    #[inline]
    fn written_time(&self, column: usize, row: &Row) -> Result<f64> {
        match row.value(column) {
            Some(time) if time.is_finite() => Ok(time),
            _ => Err(self.not_finite(column, row, TIME_HINT)),
        }
    }

    /// A number less the origin, or the seconds from the origin to a date.
    #[inline(always)]
    fn elapsed(&self, column: usize, origin: &TimeOrigin, row: &Row) -> Result<f64> {
        match *origin {
            TimeOrigin::Zero => self.written_time(column, row),
            TimeOrigin::Number { digits, rounded } => {
                let time = self.written_time(column, row)?;
                let exact = || Decimal::parse(row.cell(column))?.minus(digits?);
                Ok(exact().unwrap_or(time - rounded))
            }
            TimeOrigin::Date(start, ref text) => self.seconds_since(start, text, column, row),
        }
    }

    /// `text` is how `start` is written.
    fn seconds_since(&self, start: Date, text: &str, column: usize, row: &Row) -> Result<f64> {
        let cell = row.cell(column);
        let error = |message: String| Diagnostic::error(self.line_at(row.offset()), message);
        let Some(date) = Date::parse(cell) else {
            let message = format!("`{cell}` in column `{}` is not a date", self.header[column]);
            return Err(error(message)
                .hint("write each as in 2024-03-01 12:00:00; remove rows of notes or totals"));
        };
        if date.has_offset != start.has_offset {
            let message = format!(
                "the time from `{text}` to `{cell}` is ambiguous: only one has a time zone"
            );
            return Err(
                error(message).hint("give all dates an offset, such as Z or +01:00, or none")
            );
        }
        Ok((date.nanoseconds - start.nanoseconds) as f64 / NANOSECONDS_IN_A_SECOND)
    }
}

/// Dates count from the `first` of them, unless an origin is `given`.
fn date_origin(first: &str, given: Option<&str>) -> Result<TimeOrigin> {
    let text = match given {
        None | Some("first") => first,
        Some(text) => text,
    };
    let date = Date::parse(text).ok_or_else(|| bad_origin(text, "a date"))?;
    Ok(TimeOrigin::Date(date, text.to_owned()))
}
