//! The files that are made of a run's rows.

use std::path::PathBuf;

use super::Arguments;
use crate::cli::progress::Progress;
use crate::cli::{stem, tell};
use crate::runtime::sim::{Compiled, Error, Recorder, Run, SpokenLine};
use crate::tools::trace::accuracy::Accuracy;
use crate::tools::trace::{Claims, CsvWriter, Output, PedpyWriter};
use crate::tools::view::{Animation, Figure, PictureFormat, Replay};

pub struct Products {
    tables: Vec<CsvWriter>,
    pedpy: Option<PedpyWriter>,
    figure: Option<(Figure, Output)>,
    animation: Option<(Animation, Output)>,
    pub replay: Option<(Replay, Output)>,
    pub accuracy: Option<Accuracy>,
    pub state: Option<Output>,
    format: PictureFormat,
    every: u64,
    pub rows: u64,
    /// A file could not be written, so none may replace an earlier one.
    pub is_spoilt: bool,
    pub progress: Progress,
    shows_progress: bool,
}

impl Products {
    pub fn open(arguments: &Arguments, model: &Compiled) -> Result<Self, Error> {
        let stem = stem(&arguments.model);
        let title = model.title(&stem);
        let mut claims = Claims::new(model.inputs());
        let path = |ending: &str| arguments.out.join(format!("{stem}.{ending}"));
        let table = claims.create(&arguments.csv.clone().unwrap_or_else(|| path("csv")))?;
        // A run may go on from a file and save to it again, since that is put in place last.
        let is_read = |path: &PathBuf| model.options.from.as_ref() == Some(path);
        let state = arguments
            .save
            .as_ref()
            .map(|path| if is_read(path) { Output::create(path) } else { claims.create(path) })
            .transpose()?;
        let format = PictureFormat::of(arguments.svg);
        let mut beside = |ending: &str| claims.create(&path(ending));

        let mut tables = vec![CsvWriter::new(model, None, table)];
        for group in model.recorded_groups().filter(|_| !arguments.prints()) {
            let output = beside(&format!("{}.csv", model.design.group_name(group)))?;
            tables.push(CsvWriter::new(model, Some(group), output));
        }
        let figure = Some(Figure::new(model, title)?)
            .filter(|figure| arguments.plots() && !figure.is_empty());
        if let Some(warning) = figure.as_ref().and_then(Figure::warning) {
            tell(warning.render(model.sources()));
        }
        Ok(Self {
            tables,
            pedpy: arguments
                .pedpy
                .then(|| beside("pedpy.txt"))
                .transpose()?
                .map(|output| PedpyWriter::new(model, arguments.every, output)),
            figure: figure
                .map(|figure| Ok::<_, Error>((figure, beside(format.extension())?)))
                .transpose()?,
            animation: arguments
                .gif
                .then(|| beside("gif"))
                .transpose()?
                .map(|output| (Animation::new(model, title), output)),
            replay: arguments
                .html
                .then(|| beside("html"))
                .transpose()?
                .map(|output| (Replay::new(model, title), output)),
            accuracy: arguments.accuracy.then(|| Accuracy::new(model)).transpose()?,
            state,
            format,
            every: arguments.every,
            rows: 0,
            is_spoilt: false,
            progress: Progress::new(model.outputs.last_row as u64),
            shows_progress: !arguments.debugs(),
        })
    }

    /// Keeps the row on which the user ends a run, as the last row always is.
    pub fn end_at(&mut self, run: &Run) -> Result<(), Error> {
        if run.is_due(self.every) { Ok(()) } else { self.write_row(run) }
    }

    fn write_row(&mut self, run: &Run) -> Result<(), Error> {
        self.is_spoilt = true;
        self.tables.iter_mut().try_for_each(|table| table.row(run))?;
        self.pedpy.iter_mut().try_for_each(|pedpy| pedpy.row(run))?;
        self.figure.iter_mut().try_for_each(|(figure, _)| figure.row(run))?;
        self.animation.iter_mut().try_for_each(|(animation, _)| animation.row(run))?;
        self.accuracy.iter_mut().for_each(|accuracy| accuracy.compare(run));
        self.rows = self.rows + 1;
        self.is_spoilt = false;
        Ok(())
    }

    /// Writes everything before it puts any file in place.
    pub fn finish(self, model: &Compiled) -> Result<Vec<PathBuf>, Error> {
        let mut outputs: Vec<_> = self
            .tables
            .into_iter()
            .map(|table| table.output)
            .chain(self.pedpy.map(|pedpy| pedpy.output))
            .collect();
        if let Some((figure, output)) = self.figure.filter(|_| self.rows > 0) {
            outputs.push(output.holding(figure.draw(model, self.format)?));
        }
        if let Some((animation, output)) = self.animation.filter(|_| self.rows > 0) {
            outputs.push(output.holding(animation.gif(model)?));
        }
        if let Some((replay, output)) = self.replay.filter(|_| self.rows > 0) {
            outputs.push(output.holding(replay.html(model).into()));
        }
        outputs.extend(self.state);
        outputs.iter_mut().try_for_each(Output::flush)?;
        outputs.into_iter().map(Output::finish).collect()
    }
}

impl Recorder for Products {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        self.replay.iter_mut().try_for_each(|(replay, _)| replay.row(run))?;
        if run.is_due(self.every) { self.write_row(run) } else { Ok(()) }
    }

    fn listens(&self) -> bool {
        true
    }

    fn line(&mut self, line: SpokenLine) {
        self.progress.tell(&line.text);
        self.replay.iter_mut().for_each(|(replay, _)| replay.note(&line));
    }

    fn progress(&mut self, row: f64) {
        if self.shows_progress {
            self.progress.set(row as u64);
        }
    }
}
