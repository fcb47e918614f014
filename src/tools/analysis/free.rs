//! The params that an analysis may change, and runs with other values of them.

use indexmap::IndexMap;
use nalgebra::DVector;

use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, Report, Warning};
use crate::foundation::syntax::number::{brief, exact};
use crate::ir::Binary;
use crate::numerics::differences::quotient;
use crate::runtime::sim::{Document, Engine, Error, ErrorKind, Options, Run};
use crate::tools::sweep::{CaseRow, Cell, Models, Workbench, Workers};

/// A value is at an end of its range if it is this near, as a share of that end.
const AT_END: f64 = 1e-6;
/// An end that is 0 counts as this share of the param's scale.
const SIZE_OF_ZERO: f64 = 1e-9;
/// A range that is more than this many times a param's scale says little of where to look.
const WIDE_RANGE: f64 = 100.0;
/// With no range, a param that starts at 0 is drawn from within this distance.
const REACH_FROM_ZERO: f64 = 2.0;

/// A param, and the range that it must stay in.
#[derive(Clone)]
pub struct FreeParam {
    name: String,
    lower: f64,
    upper: f64,
}

impl FreeParam {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Reads `NAME` or `NAME=FROM:TO`, of which either end may be left out.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (name, range) = text.split_once('=').unwrap_or((text, ":"));
        let end = |text: &str, none: f64| match text.trim() {
            "" => Some(none),
            number => number.parse().ok(),
        };
        if let Some((from, to)) = range.split_once(':')
            && let Some(lower) = end(from, f64::NEG_INFINITY)
            && let Some(upper) = end(to, f64::INFINITY)
            && lower < upper
        {
            return Ok(Self { name: name.trim().to_owned(), lower, upper });
        }
        let hint = "write a name, or a name with a rising range as in `k=0:10`; `--set` gives a value to start from";
        Err(Diagnostic::plain(format!("`{text}` is no free param")).hint(hint).into())
    }
}

pub fn require_some(free: &[FreeParam]) -> Result<(), Error> {
    if free.is_empty() {
        return Err(Error::input("no param is free, so there is nothing to change"));
    }
    Ok(())
}

/// One number that a search may change.
#[derive(Clone, Copy)]
pub struct Unknown {
    pub start: f64,
    pub lower: f64,
    pub upper: f64,
}

impl Unknown {
    pub fn clamp(&self, value: f64) -> f64 {
        value.max(self.lower).min(self.upper)
    }

    pub fn width(&self) -> f64 {
        self.upper - self.lower
    }

    /// The size of a large change. A wide range says nothing of it.
    pub fn scale(&self) -> f64 {
        if self.start == 0.0 { (self.width() / 4.0).min(1.0) } else { self.start.abs() }
    }

    pub fn is_at_end(&self, value: f64) -> bool {
        let is_at = |end: f64| {
            let size = if end == 0.0 { SIZE_OF_ZERO * self.scale() } else { end.abs() };
            end.is_finite() && (value - end).abs() <= AT_END * size.min(self.width())
        };
        is_at(self.lower) || is_at(self.upper)
    }
}

/// Another place to start from, the same for each `number`: anywhere in a range, or else within a decade.
/// In a range that is far wider than that, the two take turns.
pub fn drawn_start(unknowns: &[Unknown], number: usize) -> Vec<f64> {
    let mut values = Vec::new();
    for (at, unknown) in unknowns.iter().enumerate() {
        let share = Binary::Random.apply((number as f64, at as f64));
        let width = unknown.width();
        let is_narrow = width <= WIDE_RANGE * unknown.scale();
        values.push(if width.is_finite() && (is_narrow || number.is_multiple_of(2)) {
            unknown.lower + share * width
        } else if unknown.start == 0.0 {
            unknown.clamp(REACH_FROM_ZERO * (2.0 * share - 1.0))
        } else {
            unknown.clamp(unknown.start * 10f64.powf(2.0 * share - 1.0))
        });
    }
    values
}

/// Only an interrupt ends a search. Any other error belongs to one trial.
pub fn attempted<T>(outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Interrupted => Err(error),
        outcome => Ok(outcome.ok()),
    }
}

/// The two values of one unknown between which a finite difference is taken.
///
/// Its points are listed first and its slopes are taken later, so that many can be run at once.
#[derive(Clone, Copy)]
pub struct Stencil {
    column: usize,
    centre: f64,
    ends: [f64; 2],
}

impl Stencil {
    /// It is one-sided where the range ends.
    pub fn central(values: &[f64], column: usize, unknown: &Unknown, step: f64) -> Self {
        let centre = values[column];
        Self { column, centre, ends: [unknown.clamp(centre - step), unknown.clamp(centre + step)] }
    }

    /// It looks back where the range ends.
    pub fn forward(values: &[f64], column: usize, unknown: &Unknown, step: f64) -> Self {
        let mut stencil = Self::central(values, column, unknown, step);
        let unused_end = if stencil.centre + step <= unknown.upper { 0 } else { 1 };
        stencil.ends[unused_end] = stencil.centre;
        stencil
    }

    /// Where the function must be evaluated, beside `values`.
    pub fn points(&self, values: &[f64]) -> Vec<Vec<f64>> {
        let mut points = Vec::new();
        for end in self.ends.into_iter().filter(|&end| end != self.centre) {
            let mut point = values.to_vec();
            point[self.column] = end;
            points.push(point);
        }
        points
    }

    /// Takes one of the `outcomes` for each of its points. Where the function has failed, the value
    /// that is `known` at the centre stands in.
    pub fn slopes(
        &self,
        known: &DVector<f64>,
        outcomes: &mut impl Iterator<Item = Option<DVector<f64>>>,
    ) -> DVector<f64> {
        let [below, above] =
            self.ends.map(|end| if end == self.centre { None } else { outcomes.next().flatten() });
        let from = if below.is_some() { self.ends[0] } else { self.centre };
        let to = if above.is_some() { self.ends[1] } else { self.centre };
        if from == to {
            return DVector::zeros(known.len());
        }
        let mut slopes = above.unwrap_or_else(|| known.clone());
        quotient(slopes.as_mut_slice(), below.as_ref().unwrap_or(known).as_slice(), to - from);
        slopes
    }
}

/// Makes runs of one model with any values of its free params. They share their code, as a sweep's do.
pub struct Trials {
    pub models: Models,
    pub names: Vec<String>,
    pub unknowns: Vec<Unknown>,
    pub warnings: Vec<Warning>,
    pub workers: Workers,
}

fn case_of(values: &[f64]) -> CaseRow {
    values.iter().copied().map(Cell::Number).collect()
}

impl Trials {
    pub fn new(
        mut document: Document,
        options: &Options,
        requests: Requests,
        free: &[FreeParam],
    ) -> Result<Self, Error> {
        let mut report = Report::default();
        let names: Vec<_> = free.iter().map(|param| param.name.clone()).collect();
        for (at, name) in names.iter().enumerate() {
            document.check_param("--free", name, &mut report);
            if names[..at].contains(name) {
                let error = Diagnostic::plain(format!("`{name}` is free twice"));
                report.add(error.hint("name it once"));
            }
        }
        let document = document.unless_refused(&report)?;
        let models = Models::new(document, options, requests, names.clone());
        // With no free param, the code that the trials share is that of the model as it is written.
        let own = if free.is_empty() { models.open(&[])? } else { models.checked(&[], &[])? };
        let starts = if free.is_empty() { Vec::new() } else { models.own_values(&names) };
        let mut warnings = own.warnings().to_vec();
        let mut unknowns = Vec::new();
        for (&FreeParam { ref name, lower, upper }, start) in free.iter().zip(starts) {
            let Some(start) = start.filter(|start| start.is_finite()) else {
                // If the model cannot start at all, that is the error to tell.
                Run::start(&own)?;
                let message =
                    format!("`{name}` is not one finite number of the model, so it cannot be free");
                let hint = "give each element a param of its own";
                return Err(Diagnostic::plain(message).hint(hint).into());
            };
            let within = start.clamp(lower, upper);
            if within != start {
                warnings.push(Warning::new(format!(
                    "`{name}` is {}, outside its range, so the search starts at {}",
                    brief(start),
                    brief(within)
                )));
            }
            unknowns.push(Unknown { start: within, lower, upper });
        }
        // A host's functions and an FMU may count on being called for one run at a time.
        let threads = if own.outputs.is_self_contained() { options.threads } else { 1 };
        Ok(Self { models, names, unknowns, warnings, workers: Workers::new(threads) })
    }

    /// The same trials, under another engine.
    pub fn with_engine(&self, engine: Engine) -> Self {
        Self {
            models: self.models.with_engine(engine),
            names: self.names.clone(),
            unknowns: self.unknowns.clone(),
            warnings: Vec::new(),
            workers: Workers::new(1),
        }
    }

    pub fn starts(&self) -> Vec<f64> {
        self.unknowns.iter().map(|unknown| unknown.start).collect()
    }

    /// A run on its first row.
    pub fn start(&mut self, values: &[f64]) -> Result<&mut Run, Error> {
        self.models.options.check_interrupt()?;
        self.workers.bench().start(&self.models, &case_of(values))
    }

    /// Has `work` make the runs of many points, a part at a time. See [`Workers::run`].
    pub fn run_all<T: Send>(
        &mut self,
        points: &[Vec<f64>],
        work: impl Fn(&Models, &[CaseRow], &mut Workbench) -> Result<Vec<T>, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let cases: Vec<_> = points.iter().map(|values| case_of(values)).collect();
        self.workers.run(&self.models, &cases, |part, bench| work(&self.models, part, bench))
    }

    /// See [`Workers::has_spare_lanes`].
    pub fn has_spare_lanes(&mut self, values: &[f64]) -> bool {
        self.workers.has_spare_lanes(&self.models, &case_of(values))
    }

    /// Options that set the free params to these values.
    pub fn settings(&self, values: &[f64]) -> Options {
        let mut options = Options::new();
        for (name, &value) in self.names.iter().zip(values) {
            options = options.set(name, exact(value));
        }
        options
    }

    pub fn by_name<T>(&self, values: impl IntoIterator<Item = T>) -> IndexMap<String, T> {
        self.names.iter().cloned().zip(values).collect()
    }

    pub fn warn_of_ends(&mut self, values: &[f64]) {
        for (at, name) in self.names.iter().enumerate() {
            if self.unknowns[at].is_at_end(values[at]) {
                self.warnings.push(Warning::new(format!(
                    "`{name}` ends at the edge of its range, so a better value may lie beyond it"
                )));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANGE: Unknown = Unknown { start: 1.0, lower: 0.0, upper: 4.0 };

    /// The slope of a parabola that has no value above `end`.
    fn slope(stencil: Stencil, end: f64) -> f64 {
        let square = |x: f64| (x <= end).then(|| DVector::repeat(1, x * x));
        let points = stencil.points(&[stencil.centre]);
        let mut outcomes = points.iter().map(|point| square(point[0]));
        stencil.slopes(&square(stencil.centre).unwrap(), &mut outcomes)[0]
    }

    #[test]
    fn a_difference_is_one_sided_where_the_range_or_the_function_ends() {
        assert_eq!(slope(Stencil::central(&[2.0], 0, &RANGE, 1.0), 9.0), 4.0);
        assert_eq!(slope(Stencil::central(&[2.0], 0, &RANGE, 1.0), 2.5), 3.0);
        assert_eq!(slope(Stencil::central(&[0.0], 0, &RANGE, 1.0), 9.0), 1.0);
        assert_eq!(slope(Stencil::forward(&[2.0], 0, &RANGE, 1.0), 9.0), 5.0);
        assert_eq!(slope(Stencil::forward(&[4.0], 0, &RANGE, 1.0), 9.0), 7.0);
    }

    #[test]
    fn a_range_may_lack_either_end_and_must_rise() {
        let ends = |text| FreeParam::parse(text).ok().map(|param| [param.lower, param.upper]);
        assert_eq!(ends("k"), Some([f64::NEG_INFINITY, f64::INFINITY]));
        assert_eq!(ends("k= :2"), Some([f64::NEG_INFINITY, 2.0]));
        assert_eq!(ends("k=-1:"), Some([-1.0, f64::INFINITY]));
        assert_eq!(["k=2", "k=2:1", "k=a:b", "k=nan:1"].map(ends), [None; 4]);
    }

    #[test]
    fn drawn_starts_stay_within_their_ranges() {
        let wide = Unknown { start: 1e-3, lower: -1e6, upper: 2e-3 };
        for number in 0..100 {
            let values = drawn_start(&[RANGE, wide], number);
            assert_eq!([RANGE.clamp(values[0]), wide.clamp(values[1])], values[..]);
        }
    }
}
