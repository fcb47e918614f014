//! Reads a table's column of times.
//!
//! A stamp in nanoseconds since 1970 has more digits than a float. So the origin is subtracted
//! from the digits as they are written, and only the difference is rounded.

use jiff::fmt::temporal::Pieces;

use super::{CellFormat, Row, Table, is_number, plain, same_name, truth};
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
    /// The origin, if there is one: its digits if they fit, and as a float.
    Number(CellFormat, Option<(Option<Decimal>, f64)>),
    /// With the text that it was read from.
    Date(Date, String),
}

const TIME_HINT: &str = "a time is a plain number, or a date as in 2024-03-01 12:00:00; remove rows of notes or totals, and write units as in `[s]`";

/// A column of times that has been checked.
pub struct Times {
    pub column: usize,
    pub extent: Extent,
    origin: TimeOrigin,
    scale: f64,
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

    /// Checks the times, and hands each to `keep`. A row of units is taken out of the table, so
    /// call this first.
    pub fn times(
        &mut self,
        column: usize,
        timing: &Timing,
        mut keep: impl FnMut(f64),
    ) -> Result<Times> {
        let scale = timing.scale.unwrap_or(1.0);
        if !(scale > 0.0 && scale.is_finite()) {
            return Err(Diagnostic::plain("`scale` must be a number above 0")
                .hint("it multiplies the file's times: 1e-9 turns nanoseconds into seconds"));
        }
        let unit = self.take_units(column);
        let unit = unit.as_deref().unwrap_or(name_and_unit(&self.header[column]).1);
        let unit = bare(unit).to_owned();
        let origin = self.origin(column, timing.origin.as_deref())?;
        let unit =
            Some(unit).filter(|unit| matches!(origin, TimeOrigin::Number(..)) && !unit.is_empty());

        // A cell that is no time is told of first, wherever it is.
        let mut unsorted = None;
        let mut too_large = None;
        let mut extent = Extent::default();
        let mut last = f64::NAN;
        let mut last_cell = String::new();
        let mut rows = self.rows();
        while let Some(row) = rows.next() {
            let elapsed = self.elapsed(column, &origin, row)?;
            let cell = row.cell(column);
            if elapsed < last && unsorted.is_none() {
                let name = &self.header[column];
                let message =
                    format!("column `{name}` is not sorted: {cell} comes after {last_cell}");
                let error = Diagnostic::error(self.line_at(row.offset()), message);
                unsorted =
                    Some(error.hint("sort the rows so that time rises from each to the next"));
            }
            let time = scaled(elapsed, scale);
            if !time.is_finite() && too_large.is_none() {
                let error = Diagnostic::error(self.line_at(row.offset()), "this time is too large");
                too_large = Some(error.hint("check `scale` and `origin`"));
            }
            keep(time);
            extent = extent.with(time);
            last = elapsed;
            cell.clone_into(&mut last_cell);
        }
        unsorted.or(too_large).map_or(Ok(Times { column, extent, origin, scale, unit }), Err)
    }

    /// One row's time.
    pub fn time(&self, times: &Times, row: &Row) -> Result<f64> {
        Ok(scaled(self.elapsed(times.column, &times.origin, row)?, times.scale))
    }

    /// Removes a row of units, and returns its cell in the column of times. A broken row of data
    /// holds no value either, so it takes a unit of time or square brackets to tell them apart.
    fn take_units(&mut self, time: usize) -> Option<String> {
        let mut rows = self.rows();
        let first = rows.next().filter(|_| self.has_header)?;
        let own = first.cell(time).to_owned();
        let cells = || (0..self.header.len()).map(|column| first.cell(column));
        // `1` is the unit of a pure number.
        let is_unit = |cell: &str| {
            (cell == "1" && !own.is_empty()) || !(is_number(cell) || truth(cell).is_some())
        };
        let is_bracketed = |cell: &str| cell.starts_with('[') && cell.ends_with(']');
        let is_marked = is_unit_of_time(bare(&own))
            || is_bracketed(&own)
            || (own.is_empty() && cells().any(is_bracketed));
        (is_marked && cells().all(is_unit)).then_some(())?;
        self.start = rows.next()?.offset();
        self.survey.take();
        Some(own)
    }

    /// The first row tells whether the column holds dates, which count from it unless there is an origin.
    fn origin(&self, column: usize, given: Option<&str>) -> Result<TimeOrigin> {
        let mut rows = self.rows();
        let first = rows.next().ok_or_else(|| self.no_rows())?;
        if is_date(first.cell(column)) {
            let text = given.filter(|&text| text != "first").unwrap_or(first.cell(column));
            let date = Date::parse(text).ok_or_else(|| bad_origin(text, "a date"))?;
            return Ok(TimeOrigin::Date(date, text.to_owned()));
        }
        let format = self.format(column)?;
        let number = self.finite(format, first, TIME_HINT)?;
        let (text, rounded) = match given {
            None => return Ok(TimeOrigin::Number(format, None)),
            Some("first") => (first.cell(column), number),
            Some(text) if let Some(number) = finite(text) => (text, number),
            Some(text) => {
                // It is only wrong if the times are all numbers.
                while let Some(row) = rows.next() {
                    self.finite(format, row, TIME_HINT)?;
                }
                return Err(bad_origin(text, "a number"));
            }
        };
        Ok(TimeOrigin::Number(format, Some((Decimal::parse(&plain(text)), rounded))))
    }

    /// A number less the origin, or the seconds from the origin to a date.
    fn elapsed(&self, column: usize, origin: &TimeOrigin, row: &Row) -> Result<f64> {
        let cell = row.cell(column);
        let (start, text) = match *origin {
            TimeOrigin::Date(start, ref text) => (start, text),
            TimeOrigin::Number(format, origin) => {
                let number = self.finite(format, row, TIME_HINT)?;
                let Some((digits, rounded)) = origin else { return Ok(number) };
                let exact = || Decimal::parse(&plain(cell))?.minus(digits?);
                return Ok(exact().unwrap_or(number - rounded));
            }
        };
        let error = |message: String| Diagnostic::error(self.line_at(row.offset()), message);
        let date = Date::parse(cell).ok_or_else(|| {
            error(format!("`{cell}` in column `{}` is not a date", self.header[column]))
                .hint("write each as in 2024-03-01 12:00:00; remove rows of notes or totals")
        })?;
        if date.has_offset != start.has_offset {
            return Err(error(format!(
                "the time from `{text}` to `{cell}` is ambiguous: only one has a time zone"
            ))
            .hint("give all dates an offset, such as Z or +01:00, or none"));
        }
        Ok((date.nanoseconds - start.nanoseconds) as f64 / 1e9)
    }
}
