//! Measured columns, and what a run gives at their times.

use std::path::Path;

use nalgebra::{DMatrix, DVector};

use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, Report, suggest};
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

#[derive(Clone)]
pub struct FittedColumn {
    pub name: String,
    /// The time and the value of each cell that is not empty.
    pub measured: Vec<(f64, f64)>,
    /// What the latest run gave at those times.
    pub fitted: Vec<f64>,
    pub curve: Vec<(f64, f64)>,
    sigma: f64,
    /// Its place among the model's recorded columns.
    recorded: usize,
}

#[derive(Clone)]
pub struct Measurements {
    pub columns: Vec<FittedColumn>,
    /// A held value is read every so many rows, which are those of the model as it was written.
    pub rows_held: u64,
}

/// The names of all floats that the model can record.
fn element_names(model: &Compiled) -> Vec<String> {
    let own = model.outputs.names.iter().filter(|(_, value)| {
        value.level.is_none_or(|group| !model.design.has_group(group)) && !value.ty.is_symbol
    });
    own.flat_map(|(name, value)| {
        (0..value.ty.shape.count()).map(move |at| format!("{name}{}", value.ty.shape.suffix(at)))
    })
    .collect()
}

/// The rows that give the value at a time: its own, or the four around it among every `stride`th.
fn rows_around(model: &Compiled, time: f64, stride: u64) -> impl Iterator<Item = u64> + Clone {
    let first = model.start_row();
    let place = (model.clock.steps(time) - first) / stride as f64;
    let last = ((model.outputs.last_row - first) / stride as f64).floor();
    let from = (place.floor() - 1.0).min(last - 3.0).max(0.0);
    let places = if place.fract() == 0.0 {
        place as u64..=place as u64
    } else {
        from as u64..=(from + 3.0).min(last) as u64
    };
    places.map(move |place| first as u64 + place * stride)
}

impl Measurements {
    /// Also has the document record these columns, up to the last time, and do nothing else.
    pub fn read(
        document: &mut Document,
        options: &Options,
        (path, layout): (&Path, &Layout),
        sigmas: &[(String, f64)],
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let source = text::add(&mut document.sources, path, text::LARGEST_TABLE)?;
        document.item =
            document.item.with("expect", None).with("results", None).with("plots", None);
        let mut own = document.clone();
        let has_end = options.solver.iter().any(|setting| setting.0 == "until");
        own.apply(
            &own.from
                .as_ref()
                .filter(|_| !has_end)
                .map_or(Options::new(), |state| Options::new().until(exact(state.t))),
            &mut Report::default(),
        );
        let model = own.compile(
            &options.clone().engine(Engine::Interpreter),
            &Requests { names: true, ..Requests::default() },
            Report::default(),
        )?;
        let sources = &document.sources;
        let names = element_names(&model);
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let refusal = |error: Diagnostic| Error::new(ErrorKind::Input, &error, sources);
        let (table, doubts) =
            TraceTable::new(source, sources.text(source), layout).map_err(refusal)?;
        warnings.extend(doubts.iter().map(|doubt| doubt.render(sources)));
        let trace = Trace::of(&table);
        let mut columns = Vec::new();
        let mut unknown = Vec::new();
        let first = model.clock.time(model.start_row());
        let limit = has_end.then(|| model.clock.time(model.outputs.last_row));
        let is_within = |time: f64| first <= time && limit.is_none_or(|limit| time <= limit);
        for (at, series) in trace.columns[1..].iter().enumerate() {
            let Some(name) = position_of(&names, &series.name).map(|found| names[found].to_owned())
            else {
                unknown.push(series.name.clone());
                continue;
            };
            if !table.has_numbers(at).map_err(refusal)? {
                let error = Diagnostic::plain(format!(
                    "the column `{}` of {} holds no number",
                    series.name,
                    path.display()
                ));
                return Err(error.hint("leave it out with `--columns`").into());
            }
            let cells = trace.times().iter().copied().zip(series.values.iter().copied());
            let measured =
                cells.filter(|&(time, value)| !value.is_nan() && is_within(time)).collect();
            let sigma = sigmas.iter().find(|sigma| sigma.0 == name).map_or(1.0, |sigma| sigma.1);
            if columns.iter().any(|column: &FittedColumn| column.name == name) {
                return Err(Error::input(format!(
                    "two columns of {} stand for `{name}`; pick one with `--columns`",
                    path.display()
                )));
            }
            columns.push(FittedColumn {
                name,
                measured,
                fitted: Vec::new(),
                curve: Vec::new(),
                sigma,
                recorded: columns.len(),
            });
        }
        if columns.is_empty() {
            let error = Diagnostic::plain(format!(
                "no column of {} has the name of a signal",
                path.display()
            ));
            let near = unknown
                .first()
                .map_or(String::new(), |name| suggest(name, names.iter().copied()) + "; ");
            return Err(error.hint(near + "`--columns y=COLUMN` says which is which").into());
        }
        if let Some((name, _)) = sigmas.iter().find(|(name, sigma)| {
            columns.iter().all(|column| column.name != *name) || *sigma <= 0.0
        }) {
            return Err(Error::input(format!(
                "the `sigma` of `{name}` must be above 0, and for one of the fitted columns"
            )));
        }
        warnings.extend((!unknown.is_empty()).then(|| {
            format!("warning: the model has no {}, so that is not fitted", listed(&unknown))
        }));
        let outside = trace.times().iter().filter(|&&time| !is_within(time)).count();
        warnings.extend((outside > 0).then(|| {
            format!("warning: {outside} of the data's rows lie outside the run, and are left out")
        }));
        let end =
            trace.times().iter().copied().filter(|&time| is_within(time)).fold(first, f64::max);
        let wanted = Options::new()
            .until(exact(model.clock.time(model.clock.steps(end).ceil())))
            .record(columns.iter().map(|column| &column.name));
        document.apply(&wanted, &mut Report::default());
        Ok(Self { columns, rows_held: 1 })
    }

    pub fn count(&self) -> usize {
        self.columns.iter().map(|column| column.measured.len()).sum()
    }

    /// The weighted sum of squares around each column's mean.
    pub fn variation(&self) -> f64 {
        let of_column = |column: &FittedColumn| {
            let values = || column.measured.iter().map(|cell| cell.1 / column.sigma);
            let mean = values().sum::<f64>() / values().len() as f64;
            values().map(|value| (value - mean).powi(2)).sum::<f64>()
        };
        self.columns.iter().map(of_column).sum()
    }

    /// The weighted length of all the data.
    pub fn size(&self) -> f64 {
        let squares = self
            .columns
            .iter()
            .flat_map(|column| column.measured.iter().map(|cell| (cell.1 / column.sigma).powi(2)));
        squares.sum::<f64>().sqrt()
    }

    pub fn lies_between_rows(&self, model: &Compiled) -> bool {
        let mut cells = self.columns.iter().flat_map(|column| &column.measured);
        cells.any(|cell| model.clock.steps(cell.0).fract() != 0.0)
    }

    fn gaps(&self) -> impl Iterator<Item = (f64, f64)> {
        self.columns.iter().flat_map(|column| {
            column
                .fitted
                .iter()
                .zip(&column.measured)
                .map(|(fitted, cell)| (fitted - cell.1, column.sigma))
        })
    }

    /// Whether each residual of the latest run resembles the one before, far more than noise would.
    pub fn has_pattern(&self) -> bool {
        const LEAST_CORRELATION: f64 = 0.5;
        /// The correlation of noise has the standard deviation 1 over the root of the count.
        const DEVIATIONS: f64 = 4.0;
        let gaps: Vec<_> = self.gaps().map(|(gap, sigma)| gap / sigma).collect();
        let products: f64 = gaps.windows(2).map(|pair| pair[0] * pair[1]).sum();
        let squares: f64 = gaps.iter().map(|gap| gap * gap).sum();
        products > squares * LEAST_CORRELATION.max(DEVIATIONS / (gaps.len() as f64).sqrt())
    }

    pub fn rms(&self) -> f64 {
        (self.gaps().map(|gap| gap.0 * gap.0).sum::<f64>() / self.count() as f64).sqrt()
    }

    /// Takes a run through all times. Between rows a held value stays, and any other follows a cubic
    /// through every `stride`th row.
    pub fn residuals(&mut self, run: &mut Run, stride: u64) -> Result<DVector<f64>, Error> {
        let model = run.model.clone();
        let recorded = &model.outputs.observables[0].record;
        let rows_held = self.rows_held;
        let held_row = |time: f64| model.clock.steps(time) as u64 / rows_held * rows_held;
        let is_held = |column: usize| model.system.held[recorded[column].value.0];
        let mut rows = Vec::new();
        for column in &self.columns {
            let times = column.measured.iter().map(|cell| cell.0);
            if is_held(column.recorded) {
                rows.extend(times.map(held_row));
            } else {
                rows.extend(times.flat_map(|time| rows_around(&model, time, stride)));
            }
        }
        rows.sort();
        rows.dedup();
        let mut values = Vec::with_capacity(rows.len() * recorded.len());
        for &row in &rows {
            while run.row() < row as f64 && !run.is_finished() {
                run.advance_to(row as f64, &mut ())?;
            }
            if run.row() < row as f64 {
                return Err(Error::input(format!(
                    "`stop_when` ends the run at t = {}, before the data ends",
                    exact(run.time())
                )));
            }
            values.extend(recorded.iter().map(|column| run.get(column.value, 0)));
        }
        for FittedColumn { measured, fitted, recorded: column, .. } in &mut self.columns {
            let on_row = |row: u64| {
                values[rows.partition_point(|&other| other < row) * recorded.len() + *column]
            };
            let at_time = |&(time, _): &(f64, f64)| {
                let place = model.clock.steps(time);
                let around = rows_around(&model, time, stride);
                let weight = |row: u64| {
                    around
                        .clone()
                        .filter(|&other| other != row)
                        .map(|other| (place - other as f64) / (row as f64 - other as f64))
                        .product::<f64>()
                };
                if is_held(*column) {
                    on_row(held_row(time))
                } else {
                    around.clone().map(|row| weight(row) * on_row(row)).sum()
                }
            };
            *fitted = measured.iter().map(at_time).collect();
        }
        Ok(DVector::from_iterator(self.count(), self.gaps().map(|(gap, sigma)| gap / sigma)))
    }

    /// Leaves out the columns that only repeat an input. They would pass for perfect measurements.
    pub fn drop_inputs(&mut self, slopes: &DMatrix<f64>) {
        let mut start = 0;
        self.columns.retain(|column| {
            start += column.measured.len();
            let size = column.measured.iter().map(|cell| cell.1.abs()).fold(0.0, f64::max);
            let mut cells = column.fitted.iter().zip(&column.measured);
            let is_repeated = cells.all(|(fitted, cell)| (fitted - cell.1).abs() <= 1e-5 * size);
            !is_repeated
                || slopes
                    .rows_range(start - column.measured.len()..start)
                    .iter()
                    .any(|&slope| slope != 0.0)
        });
    }

    pub fn draw_curves(&mut self, run: &mut Run) -> Result<(), Error> {
        let model = run.model.clone();
        loop {
            for column in &mut self.columns {
                column.curve.push((
                    run.time(),
                    run.get(model.outputs.observables[0].record[column.recorded].value, 0),
                ));
            }
            if run.is_finished() {
                return Ok(());
            }
            run.advance_to(
                run.row() + ((model.outputs.last_row - model.start_row()) / MOST_DRAWN).ceil(),
                &mut (),
            )?;
        }
    }
}
