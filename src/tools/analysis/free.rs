//! The params that an analysis may change, and runs with other values of them.

use nalgebra::DVector;

use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, Report};
use crate::foundation::syntax::number::{brief, exact};
use crate::ir::Binary;
use crate::runtime::sim::{Document, Error, ErrorKind, Options, Run};
use crate::tools::sweep::Models;

/// A param, and the range that it must stay in.
#[derive(Clone)]
pub struct FreeParam {
    pub name: String,
    pub lower: f64,
    pub upper: f64,
}

impl FreeParam {
    /// Reads `NAME` or `NAME=FROM:TO`, of which either end may be left out.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (name, range) = text.split_once('=').unwrap_or((text, ":"));
        let end = |text: &str, none: f64| {
            if text.trim().is_empty() { Some(none) } else { text.trim().parse().ok() }
        };
        let ends = range
            .split_once(':')
            .and_then(|(from, to)| end(from, f64::NEG_INFINITY).zip(end(to, f64::INFINITY)));
        let (lower, upper) = ends.filter(|(lower, upper)| lower < upper).ok_or_else(|| {
            Diagnostic::plain(format!("`{text}` is no free param"))
                .hint("write a name, or a name with a rising range as in `k=0:10`; `--set` gives a value to start from")
        })?;
        Ok(Self { name: name.trim().to_owned(), lower, upper })
    }
}

pub fn require_some(free: &[FreeParam]) -> Result<(), Error> {
    if free.is_empty() {
        Err(Error::input("no param is free, so there is nothing to change"))
    } else {
        Ok(())
    }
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

    /// The size of a large change. A wide range says nothing of it.
    pub fn scale(&self) -> f64 {
        if self.start == 0.0 {
            ((self.upper - self.lower) / 4.0).min(1.0)
        } else {
            self.start.abs()
        }
    }

    pub fn is_at_end(&self, value: f64) -> bool {
        let is_at = |end: f64| {
            let size = if end == 0.0 { 1e-9 * self.scale() } else { end.abs() };
            (value - end).abs() <= 1e-6 * size.min(self.upper - self.lower)
        };
        [self.lower, self.upper].into_iter().any(|end| end.is_finite() && is_at(end))
    }
}

/// Another place to start from, the same for each `number`: anywhere in a range, or else within a decade.
/// In a range that is far wider than that, the two take turns.
pub fn drawn_start(unknowns: &[Unknown], number: usize) -> Vec<f64> {
    const WIDE: f64 = 100.0;
    let one = |(unknown, at): (&Unknown, u32)| {
        let share = Binary::Random.apply((number as f64, at.into()));
        let width = unknown.upper - unknown.lower;
        if width.is_finite() && (width <= WIDE * unknown.scale() || number.is_multiple_of(2)) {
            unknown.lower + share * width
        } else if unknown.start == 0.0 {
            unknown.clamp(4.0 * share - 2.0)
        } else {
            unknown.clamp(unknown.start * 10f64.powf(2.0 * share - 1.0))
        }
    };
    unknowns.iter().zip(0..).map(one).collect()
}

/// What a function gives for some values, or `None` if the model fails there.
pub type Attempt = Result<Option<DVector<f64>>, Error>;

/// Only an interrupt ends a search. Any other error belongs to one trial.
pub fn attempted<T>(outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Interrupted => Err(error),
        outcome => Ok(outcome.ok()),
    }
}

/// The slopes of `f` with one unknown, at some values for which `f` is known. They are one-sided where `f` ends.
pub fn central_difference(
    f: &mut dyn FnMut(&[f64]) -> Attempt,
    (values, known): (&[f64], &DVector<f64>),
    column: usize,
    unknown: &Unknown,
    step: f64,
) -> Result<DVector<f64>, Error> {
    let mut moved = values.to_vec();
    let mut beside = |step: f64| -> Result<_, Error> {
        moved[column] = unknown.clamp(values[column] + step);
        Ok(f(&moved)?.map_or_else(|| (values[column], known.clone()), |all| (moved[column], all)))
    };
    let below = beside(-step)?;
    let above = beside(step)?;
    if above.0 > below.0 {
        Ok((above.1 - below.1) / (above.0 - below.0))
    } else {
        Ok(DVector::zeros(known.len()))
    }
}

/// Starts runs of one model with any values of its free params. They share their code, as a sweep's do.
pub struct Trials {
    pub models: Models,
    pub names: Vec<String>,
    pub unknowns: Vec<Unknown>,
    pub warnings: Vec<String>,
    /// The last run, whose memory is used again.
    pub spare: Option<Run>,
}

impl Trials {
    pub fn new(
        mut document: Document,
        options: &Options,
        requests: Requests,
        free: &[FreeParam],
    ) -> Result<Self, Error> {
        let mut report = Report::default();
        let names = free.iter().map(|param| param.name.clone()).collect::<Vec<_>>();
        for (at, name) in names.iter().enumerate() {
            document.check_param("--free", name, &mut report);
            if names[..at].contains(name) {
                report
                    .add(Diagnostic::plain(format!("`{name}` is free twice")).hint("name it once"));
            }
        }
        let models =
            Models::new(document.unless_refused(&report)?, options, requests, names.clone());
        let own = models.checked(&[], &[])?;
        let mut warnings = own.warnings().to_vec();
        let unknown = |(FreeParam { name, lower, upper }, start): (&FreeParam, Option<f64>)| {
            let Some(start) = start.filter(|start| start.is_finite()) else {
                Run::start(&own)?;
                let error = Diagnostic::plain(format!(
                    "`{name}` is not one finite number of the model, so it cannot be free"
                ));
                return Err(error.hint("give each element a param of its own").into());
            };
            let within = start.clamp(*lower, *upper);
            if within != start {
                warnings.push(format!(
                    "warning: `{name}` is {}, outside its range, so the search starts at {}",
                    brief(start),
                    brief(within)
                ));
            }
            Ok(Unknown { start: within, lower: *lower, upper: *upper })
        };
        let unknowns = free
            .iter()
            .zip(models.own_values(&names))
            .map(unknown)
            .collect::<Result<_, Error>>()?;
        Ok(Self { models, names, unknowns, warnings, spare: None })
    }

    pub fn starts(&self) -> Vec<f64> {
        self.unknowns.iter().map(|unknown| unknown.start).collect()
    }

    /// A run on its first row.
    pub fn start(&mut self, values: &[f64]) -> Result<&mut Run, Error> {
        self.models.options.check_interrupt()?;
        let case: Vec<_> = values.iter().copied().map(exact).collect();
        let open = self
            .models
            .open(&case)
            .and_then(|model| Run::start_again(self.spare.take(), &model, values.to_vec()));
        // A kind may need code of its own for these very values.
        let run =
            open.or_else(|_| Run::start_again(None, &self.models.closed(&case)?, Vec::new()))?;
        Ok(self.spare.insert(run))
    }

    pub fn by_name<T>(&self, values: impl IntoIterator<Item = T>) -> indexmap::IndexMap<String, T> {
        self.names.iter().cloned().zip(values).collect()
    }

    pub fn warn_of_ends(&mut self, values: &[f64]) {
        for ((name, unknown), &value) in self.names.iter().zip(&self.unknowns).zip(values) {
            if unknown.is_at_end(value) {
                self.warnings.push(format!("warning: `{name}` ends at the edge of its range, so a better value may lie beyond it"));
            }
        }
    }
}
