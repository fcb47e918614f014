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
        let mut products = Self {
            tables: vec![CsvWriter::new(model, None, table)],
            pedpy: None,
            figure: None,
            animation: None,
            replay: None,
            accuracy: None,
            state: None,
            format: PictureFormat::of(arguments.svg),
            every: arguments.every,
            rows: 0,
            is_spoilt: false,
            progress: Progress::new(model.outputs.settings.last_row as u64),
            shows_progress: !arguments.debugs(),
        };
        if let Some(path) = &arguments.save {
            // A run may go on from a file and save to it again, since that is put in place last.
            if model.options.from.as_ref() != Some(path) {
                claims.claim(path)?;
            }
            products.state = Some(Output::create(path)?);
        }

        let mut beside = |ending: &str| claims.create(&path(ending));
        if !arguments.prints() {
            for group in model.recorded_groups() {
                let output = beside(&format!("{}.csv", model.design.group_name(group)))?;
                products.tables.push(CsvWriter::new(model, Some(group), output));
            }
        }
        if arguments.pedpy {
            products.pedpy = Some(PedpyWriter::new(model, arguments.every, beside("pedpy.txt")?));
        }
        let figure = Figure::new(model, title)?;
        if arguments.plots() && !figure.is_empty() {
            if let Some(warning) = figure.warning() {
                tell(warning.render(model.sources()));
            }
            products.figure = Some((figure, beside(products.format.extension())?));
        }
        if arguments.gif {
            products.animation = Some((Animation::new(model, title), beside("gif")?));
        }
        if arguments.html {
            products.replay = Some((Replay::new(model, title)?, beside("html")?));
        }
        if arguments.accuracy {
            products.accuracy = Some(Accuracy::new(model)?);
        }
        // The time that is told is that of the run alone.
        products.progress.started = std::time::Instant::now();
        Ok(products)
    }

    /// Keeps the row on which the user ends a run, as the last row always is.
    pub fn end_at(&mut self, run: &Run) -> Result<(), Error> {
        if run.is_due(self.every) { Ok(()) } else { self.write_row(run) }
    }

    fn write_row(&mut self, run: &Run) -> Result<(), Error> {
        self.is_spoilt = true;
        for table in &mut self.tables {
            table.row(run)?;
        }
        if let Some(pedpy) = &mut self.pedpy {
            pedpy.row(run)?;
        }
        if let Some((figure, _)) = &mut self.figure {
            figure.row(run)?;
        }
        if let Some((animation, _)) = &mut self.animation {
            animation.row(run)?;
        }
        if let Some(accuracy) = &mut self.accuracy {
            accuracy.compare(run);
        }
        self.rows += 1;
        self.is_spoilt = false;
        Ok(())
    }

    /// Writes everything before it puts any file in place.
    pub fn finish(self, model: &Compiled) -> Result<Vec<PathBuf>, Error> {
        let mut outputs: Vec<_> = self.tables.into_iter().map(|table| table.output).collect();
        if let Some(pedpy) = self.pedpy {
            outputs.push(pedpy.output);
        }
        if self.rows > 0 {
            if let Some((figure, output)) = self.figure {
                outputs.push(output.holding(figure.draw(model, self.format)?));
            }
            if let Some((animation, output)) = self.animation {
                outputs.push(output.holding(animation.gif(model)?));
            }
            if let Some((replay, output)) = self.replay {
                outputs.push(output.holding(replay.html(model).into()));
            }
        }
        outputs.extend(self.state);
        Output::finish_all(outputs)
    }
}

impl Recorder for Products {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        if let Some((replay, _)) = &mut self.replay {
            replay.row(run)?;
        }
        if run.is_due(self.every) { self.write_row(run) } else { Ok(()) }
    }

    fn listens(&self) -> bool {
        true
    }

    fn line(&mut self, line: SpokenLine) {
        self.progress.tell(&line.text);
        if let Some((replay, _)) = &mut self.replay {
            replay.note(&line);
        }
    }

    fn progress(&mut self, row: f64) {
        if self.shows_progress {
            self.progress.set(row as u64);
        }
    }
}
