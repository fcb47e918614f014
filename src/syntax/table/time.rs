//! Reads a table's column of times.
//!
//! A stamp in nanoseconds since 1970 has more digits than a float. So the origin is subtracted
//! from the digits as they are written, and only the difference is rounded.

use jiff::fmt::temporal::Pieces;

use super::{Table, is_number, plain, same_name, truth};
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::number::finite;

/// How to get times from a file: `t = (cell - origin) * scale`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timing {
    /// The column's name or number.
    pub column: Option<String>,
    pub scale: Option<f64>,
    /// A number, a date or `first`.
    pub origin: Option<String>,
}

pub struct Times {
    pub column: usize,
    /// They never fall. Equal ones mark a jump.
    pub values: Vec<f64>,
    /// The unit that the file states for numbers in this column.
    pub unit: Option<String>,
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
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
        let exponent =
            exponent.parse::<i32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
        Some(Self { digits: format!("{whole}{fraction}").parse().ok()?, exponent })
    }

    /// `None` if the exact difference has too many digits.
    fn minus(self, other: Self) -> Option<f64> {
        let exponent = self.exponent.min(other.exponent);
        let aligned = |number: Self| {
            number.digits.checked_mul(10i128.checked_pow(number.exponent.abs_diff(exponent))?)
        };
        finite(&format!("{}e{exponent}", aligned(self)?.checked_sub(aligned(other)?)?))
    }
}

#[derive(Clone, Copy)]
struct Date {
    nanoseconds: i128,
    has_offset: bool,
}

impl Date {
    fn parse(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok().filter(|_| !is_number(text))?;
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
fn scaled(time: f64, scale: f64) -> f64 {
    let divisor = scale.recip().round();
    if divisor.recip() == scale { time / divisor } else { time * scale }
}

fn bad_origin(origin: &str, wanted: &str) -> Diagnostic {
    Diagnostic::plain(format!("the origin `{origin}` is not {wanted}, as this file's times are"))
        .hint("write it as the file would, or write `first` for the first row's time")
}

impl Table<'_> {
    /// The column that is asked for, or else the one that is called as time is.
    pub fn time_column(&self, timing: &Timing) -> Result<Option<usize>> {
        if let Some(name) = timing.column.as_deref().filter(|&name| name != "t") {
            return self.column(name).map(Some);
        }
        let ranks = || self.header.iter().map(|name| time_rank(name));
        let Some(best) = ranks().flatten().min() else {
            return timing.column.as_deref().map(|name| self.column(name)).transpose();
        };
        let mut found = ranks().enumerate().filter(|entry| entry.1 == Some(best));
        match (found.next(), found.next()) {
            (Some((first, _)), Some((second, _))) => {
                let [first, second] = [first, second].map(|index| &self.header[index]);
                let message = format!("time is ambiguous: it could be `{first}` or `{second}`");
                Err(Diagnostic::error(self.header_span, message)
                    .hint("rename one of them, or pick one by its number with `time`"))
            }
            (first, _) => Ok(first.map(|entry| entry.0)),
        }
    }

    /// Reads the times. A row of units is taken out of the table, so call this first.
    pub fn times(&mut self, column: usize, timing: &Timing) -> Result<Times> {
        let scale = timing.scale.unwrap_or(1.0);
        if !(scale > 0.0 && scale.is_finite()) {
            return Err(Diagnostic::plain("`scale` must be a number above 0")
                .hint("it multiplies the file's times: 1e-9 turns nanoseconds into seconds"));
        }
        let unit = self.take_units(column);
        let unit = unit.as_deref().unwrap_or(name_and_unit(&self.header[column]).1);
        let unit = bare(unit).to_owned();
        let origin = timing.origin.as_deref();
        let has_dates = !self.rows.is_empty() && is_date(self.cell(0, column));
        let mut values =
            if has_dates { self.seconds(column, origin)? } else { self.offsets(column, origin)? };
        if let Some(row) = values.windows(2).position(|pair| pair[1] < pair[0]) {
            let (this, last) = (self.cell(row + 1, column), self.cell(row, column));
            let name = &self.header[column];
            let message = format!("column `{name}` is not sorted: {this} comes after {last}");
            return Err(Diagnostic::error(self.span(row + 1), message)
                .hint("sort the rows so that time rises from each to the next"));
        }
        values.iter_mut().for_each(|time| *time = scaled(*time, scale));
        if let Some(row) = values.iter().position(|time| !time.is_finite()) {
            return Err(Diagnostic::error(self.span(row), "this time is too large")
                .hint("check `scale` and `origin`"));
        }
        let unit = Some(unit).filter(|unit| !has_dates && !unit.is_empty());
        Ok(Times { column, values, unit })
    }

    /// Removes a row of units, and returns its cell in the column of times. A broken row of data
    /// holds no value either, so it takes a unit of time or square brackets to tell them apart.
    fn take_units(&mut self, time: usize) -> Option<String> {
        (self.has_header && self.rows.len() > 1).then_some(())?;
        let own = self.cell(0, time).to_owned();
        let cells = || (0..self.header.len()).map(|column| self.cell(0, column));
        // `1` is the unit of a pure number.
        let is_unit = |cell: &str| {
            (cell == "1" && !own.is_empty()) || !(is_number(cell) || truth(cell).is_some())
        };
        let is_bracketed = |cell: &str| cell.starts_with('[') && cell.ends_with(']');
        let is_marked = is_unit_of_time(bare(&own))
            || is_bracketed(&own)
            || (own.is_empty() && cells().any(is_bracketed));
        let is_units = is_marked && cells().all(is_unit);
        is_units.then(|| self.rows.remove(0)).map(|_| own)
    }

    /// A column of numbers, less the origin.
    fn offsets(&self, column: usize, origin: Option<&str>) -> Result<Vec<f64>> {
        let numbers = self.numbers_or(
            column,
            "a time is a plain number, or a date as in 2024-03-01 12:00:00; remove rows of notes or totals, and write units as in `[s]`",
        )?;
        let (origin, rounded) = match origin {
            None => return Ok(numbers),
            Some("first") => (self.cell(0, column), numbers[0]),
            Some(text) => (text, finite(text).ok_or_else(|| bad_origin(text, "a number"))?),
        };
        let origin = Decimal::parse(&plain(origin));
        let exact = |row| Decimal::parse(&plain(self.cell(row, column)))?.minus(origin?);
        let offset = |(row, number): (usize, f64)| exact(row).unwrap_or(number - rounded);
        Ok(numbers.into_iter().enumerate().map(offset).collect())
    }

    /// A column of dates, as seconds from the origin or the first row.
    fn seconds(&self, column: usize, origin: Option<&str>) -> Result<Vec<f64>> {
        let origin = origin.filter(|&text| text != "first").unwrap_or(self.cell(0, column));
        let start = Date::parse(origin).ok_or_else(|| bad_origin(origin, "a date"))?;
        let seconds = |row| {
            let cell = self.cell(row, column);
            let error = |message: String| Diagnostic::error(self.span(row), message);
            let date = Date::parse(cell).ok_or_else(|| {
                error(format!("`{cell}` in column `{}` is not a date", self.header[column]))
                    .hint("write each as in 2024-03-01 12:00:00; remove rows of notes or totals")
            })?;
            if date.has_offset != start.has_offset {
                return Err(error(format!(
                    "the time from `{origin}` to `{cell}` is ambiguous: only one has a time zone"
                ))
                .hint("give all dates an offset, such as Z or +01:00, or none"));
            }
            Ok((date.nanoseconds - start.nanoseconds) as f64 / 1e9)
        };
        (0..self.rows.len()).map(seconds).collect()
    }
}
