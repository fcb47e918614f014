//! The params that an analysis may change, and runs with other values of them.

use nalgebra::{DMatrix, DVector};

use crate::diagnostic::{Diagnostic, Report};
use crate::ir::Binary;
use crate::model::Requests;
use crate::sim::{Document, Error, ErrorKind, Options, Run};
use crate::sweep::Models;
use crate::syntax::number::{brief, exact};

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

    /// The size of a large change.
    pub fn scale(&self) -> f64 {
        let of_range = Some((self.upper - self.lower) / 4.0).filter(|width| width.is_finite());
        if self.start == 0.0 { of_range.unwrap_or(1.0) } else { self.start.abs() }
    }

    pub fn is_at_end(&self, value: f64) -> bool {
        [self.lower, self.upper]
            .iter()
            .any(|end| (value - end).abs() <= 1e-6 * self.scale().min(self.upper - self.lower))
    }
}

/// Another place to start from, the same for each `number`: anywhere in a range, or else within a decade.
pub fn drawn_start(unknowns: &[Unknown], number: usize) -> Vec<f64> {
    let one = |(unknown, at): (&Unknown, u32)| {
        let share = Binary::Random.apply((number as f64, at.into()));
        match unknown.upper - unknown.lower {
            width if width.is_finite() => unknown.lower + share * width,
            _ if unknown.start == 0.0 => unknown.clamp(4.0 * share - 2.0),
            _ => unknown.clamp(unknown.start * 10f64.powf(2.0 * share - 1.0)),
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

/// The slopes of `f` by central differences, of its step times each value. They are one-sided where `f` ends.
pub fn slopes(
    f: &mut dyn FnMut(&[f64]) -> Attempt,
    unknowns: &[Unknown],
    at: (&[f64], &DVector<f64>),
    steps: &[f64],
) -> Result<DMatrix<f64>, Error> {
    let (mut slopes, mut moved) = (DMatrix::zeros(at.1.len(), unknowns.len()), at.0.to_vec());
    for (column, unknown) in unknowns.iter().enumerate() {
        let middle = at.0[column];
        let mut beside = |sign: f64| -> Result<_, Error> {
            moved[column] = unknown.clamp(
                middle + sign * steps[column] * middle.abs().max(0.01 * unknown.scale().min(1.0)),
            );
            Ok(f(&moved)?.map_or((middle, at.1.clone()), |values| (moved[column], values)))
        };
        let (below, above) = (beside(-1.0)?, beside(1.0)?);
        moved[column] = middle;
        if above.0 > below.0 {
            slopes.set_column(column, &((above.1 - below.1) / (above.0 - below.0)));
        }
    }
    Ok(slopes)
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
        let (mut report, names) =
            (Report::default(), free.iter().map(|param| param.name.clone()).collect::<Vec<_>>());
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
