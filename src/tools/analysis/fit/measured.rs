//! The measured columns, and which of the model's signals they stand for.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use nalgebra::DVector;

use super::experiment::{Data, Setup};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, Report, Warning, suggest};
use crate::foundation::syntax::number::exact;
use crate::foundation::syntax::table::Layout;
use crate::foundation::syntax::text;
use crate::runtime::sim::{Compiled, Document, Engine, Error, ErrorKind, Options, Run};
use crate::tools::analysis::listed;
use crate::tools::trace::Trace;
use crate::tools::trace::compare::position_of;
use crate::tools::trace::reading::TraceTable;

/// A picture gets at most about so many points of a fitted curve.
const MOST_DRAWN: f64 = 2000.0;
/// A column repeats what the model gives if it is off by no more than this share of its greatest value.
const REPEATED: f64 = 1e-5;
/// Residuals are a pattern if each is correlated with the one before by more than this, and by more
/// than so many standard deviations of what noise would give.
const LEAST_CORRELATION: f64 = 0.5;
const DEVIATIONS: f64 = 4.0;

/// The measurements, and how to read each file of them.
pub struct DataFiles<'a> {
    pub data: Data<'a>,
    pub layout: &'a Layout,
    /// The standard deviations of some columns, which weigh them against each other.
    pub sigmas: &'a [(String, f64)],
}

#[derive(Clone)]
pub struct FittedColumn {
    pub name: String,
    /// The file that it is from, if there are several.
    pub experiment: Option<String>,
    /// The time and the value of each cell that is not empty.
    pub measured: Vec<(f64, f64)>,
    /// What the fitted model gives at those times, and over the whole run.
    pub fitted: Vec<f64>,
    pub curve: Vec<(f64, f64)>,
    pub(super) sigma: f64,
    /// Its place among the model's recorded columns.
    pub(super) recorded: usize,
}

/// Their residuals are listed column by column.
#[derive(Clone)]
pub struct Measurements {
    pub columns: Vec<FittedColumn>,
    /// A held value is read every so many rows, which are those of the model as it was written.
    pub rows_held: u64,
}

/// The names of all floats that the model can record.
fn element_names(model: &Compiled) -> Vec<String> {
    let mut names = Vec::new();
    for (name, value) in &model.outputs.host.names {
        let is_of_agents = value.level.is_some_and(|group| model.design.has_group(group));
        if !is_of_agents && !value.ty.is_symbol {
            let shape = value.ty.shape;
            names.extend((0..shape.count()).map(|at| format!("{name}{}", shape.suffix(at))));
        }
    }
    names
}

/// The model with all its names, and the times that a run of it may cover.
fn survey(
    document: &Document,
    options: &Options,
) -> Result<(Arc<Compiled>, RangeInclusive<f64>), Error> {
    let mut document = document.clone();
    let has_end = options.solver.iter().any(|(key, _)| *key == "until");
    // The data say where the run ends, so a saved state may lie beyond the model's own end.
    if !has_end && let Some(state) = &document.from {
        let until = Options::new().until(exact(state.t));
        document.apply(&until, &mut Report::default());
    }
    let options = options.clone().engine(Engine::Interpreter);
    let requests = Requests { names: true, ..Requests::default() };
    let model = document.compile(&options, &requests, Report::default())?;
    let first = model.clock.time(model.start_row());
    let last =
        if has_end { model.clock.time(model.outputs.settings.last_row) } else { f64::INFINITY };
    Ok((model, first..=last))
}

impl Measurements {
    /// Also has the document record these columns, up to the last time, and do nothing else.
    pub fn read(
        Setup { file, label, document }: &mut Setup,
        options: &Options,
        layout: &Layout,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self, Error> {
        let source = text::add(&mut document.sources, file, text::LARGEST_TABLE)?;
        let path = file.display();
        document.item =
            document.item.with("expect", None).with("results", None).with("plots", None);
        let (model, span) = survey(document, options)?;
        let names = element_names(&model);
        let names: Vec<_> = names.iter().map(String::as_str).collect();

        let sources = &document.sources;
        let refusal = |error: Diagnostic| Error::new(ErrorKind::Input, &error, sources);
        let (table, doubts) =
            TraceTable::new(source, sources.text(source), layout).map_err(refusal)?;
        warnings.extend(doubts.into_iter().map(|doubt| Warning::quoting(doubt, sources)));
        let trace = Trace::of(&table);
        let mut columns: Vec<FittedColumn> = Vec::new();
        let mut unknown = Vec::new();
        for (at, series) in trace.columns[1..].iter().enumerate() {
            let Some(found) = position_of(&names, &series.name) else {
                unknown.push(series.name.clone());
                continue;
            };
            let name = names[found].to_owned();
            let is_whole = !series.is_symbol && series.values.iter().all(|value| value.is_finite());
            if !is_whole && !table.has_numbers(at).map_err(refusal)? {
                let message = format!("the column `{}` of {path} holds no number", series.name);
                return Err(Diagnostic::plain(message)
                    .hint("leave it out with `--columns`")
                    .into());
            }
            if columns.iter().any(|column| column.name == name) {
                return Err(Error::input(format!(
                    "two columns of {path} stand for `{name}`; pick one with `--columns`"
                )));
            }
            let cells = trace.times().iter().copied().zip(series.values.iter().copied());
            let measured = cells.filter(|(time, value)| !value.is_nan() && span.contains(time));
            columns.push(FittedColumn {
                name,
                experiment: label.clone(),
                measured: measured.collect(),
                fitted: Vec::new(),
                curve: Vec::new(),
                sigma: 1.0,
                recorded: columns.len(),
            });
        }
        if columns.is_empty() {
            let mut hint = "`--columns y=COLUMN` says which is which".to_owned();
            if let Some(name) = unknown.first() {
                hint = format!("{}; {hint}", suggest(name, names.iter().copied()));
            }
            let message = format!("no column of {path} has the name of a signal");
            return Err(Diagnostic::plain(message).hint(hint).into());
        }
        let data = Self { columns, rows_held: 1 };

        if !unknown.is_empty() {
            let unknown = listed(&unknown);
            warnings
                .push(Warning::new(format!("the model has no {unknown}, so that is not fitted")));
        }
        let within: Vec<_> = trace.times().iter().filter(|&time| span.contains(time)).collect();
        let outside = trace.times().len() - within.len();
        if outside > 0 {
            warnings.push(Warning::new(format!(
                "{outside} of the rows of {path} lie outside the run, and are left out"
            )));
        }
        let end = **within.last().unwrap_or(&span.start());
        let wanted = Options::new()
            .until(exact(model.clock.time(model.clock.steps(end).ceil())))
            .record(data.columns.iter().map(|column| &column.name));
        document.apply(&wanted, &mut Report::default());
        Ok(data)
    }

    /// Gives the column of this name its standard deviation. Returns whether there is one.
    pub fn weigh(&mut self, name: &str, sigma: f64) -> bool {
        let column = self.columns.iter_mut().find(|column| column.name == name);
        column.map(|column| column.sigma = sigma).is_some()
    }

    pub fn count(&self) -> usize {
        self.columns.iter().map(|column| column.measured.len()).sum()
    }

    /// The weighted sum of squares around each column's mean.
    pub fn variation(&self) -> f64 {
        let mut sum = 0.0;
        for column in &self.columns {
            let values = column.measured.iter().map(|(_, value)| value / column.sigma);
            let mean = values.clone().sum::<f64>() / values.len() as f64;
            sum += values.map(|value| (value - mean).powi(2)).sum::<f64>();
        }
        sum
    }

    /// The weighted length of all the data.
    pub fn size(&self) -> f64 {
        let mut sum = 0.0;
        for column in &self.columns {
            for (_, value) in &column.measured {
                sum += (value / column.sigma).powi(2);
            }
        }
        sum.sqrt()
    }

    pub fn lies_between_rows(&self, model: &Compiled) -> bool {
        let mut cells = self.columns.iter().flat_map(|column| &column.measured);
        cells.any(|&(time, _)| model.clock.steps(time).fract() != 0.0)
    }

    /// Where each column's residuals are.
    fn ranges(&self) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        let mut start = 0;
        for column in &self.columns {
            ranges.push(start..start + column.measured.len());
            start += column.measured.len();
        }
        ranges
    }

    /// The columns that the model gives as they are, each with the place of its residuals.
    pub fn repeated_columns(&self, residuals: &DVector<f64>) -> Vec<(usize, Range<usize>)> {
        let mut repeated = Vec::new();
        for (at, range) in self.ranges().into_iter().enumerate() {
            let column = &self.columns[at];
            let size = column.measured.iter().map(|(_, value)| value.abs()).fold(0.0, f64::max);
            let is_small = |residual: &f64| (residual * column.sigma).abs() <= REPEATED * size;
            if residuals.as_slice()[range.clone()].iter().all(is_small) {
                repeated.push((at, range));
            }
        }
        repeated
    }

    /// Gives the columns their fitted values, and returns the sum of the squares of the gaps, unweighted.
    pub fn fill_in(&mut self, residuals: &DVector<f64>) -> f64 {
        let mut squares = 0.0;
        let mut residuals = residuals.iter();
        for column in &mut self.columns {
            for (&(_, value), residual) in column.measured.iter().zip(&mut residuals) {
                let gap = residual * column.sigma;
                column.fitted.push(value + gap);
                squares += gap * gap;
            }
        }
        squares
    }

    /// Takes a run from its first row to its end.
    pub fn draw_curves(&mut self, run: &mut Run) -> Result<(), Error> {
        let model = run.model.clone();
        let record = &model.outputs.observables[0].record;
        let stride = ((model.outputs.settings.last_row - model.start_row()) / MOST_DRAWN).ceil();
        loop {
            for column in &mut self.columns {
                column.curve.push((run.time(), run.get(record[column.recorded].value, 0)));
            }
            if run.is_finished() {
                return Ok(());
            }
            run.advance_to(run.row() + stride, &mut ())?;
        }
    }
}

/// Whether each residual resembles the one before, far more than noise would.
pub fn is_pattern(residuals: &DVector<f64>) -> bool {
    let products: f64 = residuals.as_slice().windows(2).map(|pair| pair[0] * pair[1]).sum();
    // The correlation of noise has the standard deviation 1 over the root of the count.
    let of_noise = DEVIATIONS / (residuals.len() as f64).sqrt();
    products > residuals.norm_squared() * LEAST_CORRELATION.max(of_noise)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::sim::linear::generic_weight;

    #[test]
    fn a_wave_is_a_pattern_and_noise_is_none() {
        assert!(is_pattern(&DVector::from_fn(200, |at, _| (at as f64 / 5.0).sin())));
        assert!(!is_pattern(&DVector::from_fn(200, |at, _| generic_weight(at, 0) - 1.0)));
        // Three values that happen to be alike say nothing.
        assert!(!is_pattern(&DVector::repeat(3, 1.0)));
    }
}
