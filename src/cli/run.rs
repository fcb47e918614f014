//! `blocktree run`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::{Overrides, Status, catch_interrupt, split_list, tell, warn_of};
use crate::diagnostic::{Diagnostic, counted};
use crate::model::{Verdict, Wishes};
use crate::sim::{Compiled, Error, Input, Recorder, Run};
use crate::syntax::number::{brief, exact};
use crate::trace::{CsvWriter, Output, PedpyWriter, refuse_overwriting, verdict};
use crate::view::{Animation, Figure};

/// A run that takes longer than this shows a progress bar.
const LONG: Duration = Duration::from_millis(700);
const USUAL_CELL_BYTES: f64 = 16.0;
const GIB: f64 = (1 << 30) as f64;

#[derive(clap::Args)]
pub struct Arguments {
    /// A YAML or JSON file
    model: PathBuf,
    /// The folder for STEM.csv, STEM.png and STEM.GROUP.csv
    #[arg(long, value_name = "FOLDER", default_value = "output")]
    out: PathBuf,
    /// Writes the trace here instead; `-` prints it and writes no files
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// The columns, in place of the model's `record`
    #[arg(long, value_name = "A,B")]
    record: Vec<String>,
    /// Records each Nth row, and the last
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    every: u64,
    /// Draws no picture
    #[arg(long)]
    no_plots: bool,
    /// Also writes STEM.gif, an animation of the agents
    #[arg(long)]
    gif: bool,
    /// Also writes STEM.pedpy.txt, the agents' trajectories for PedPy
    #[arg(long)]
    pedpy: bool,
    #[command(flatten)]
    overrides: Overrides,
}

/// Everything that is made of the rows.
struct Products {
    tables: Vec<CsvWriter>,
    pedpy: Option<PedpyWriter>,
    figure: Option<(Figure, Output)>,
    animation: Option<(Animation, Output)>,
    rows: u64,
    /// A file could not be written, so none may replace an earlier one.
    is_spoilt: bool,
    started: Instant,
    last_row: f64,
    bar: Option<ProgressBar>,
}

pub fn stem(path: &Path) -> String {
    path.file_stem().map_or("model".into(), |stem| stem.to_string_lossy().into_owned())
}

impl Products {
    fn open(arguments: &Arguments, model: &Compiled, wishes: &Wishes) -> Result<Self, Error> {
        let stem = stem(&arguments.model);
        let title = model.design.title.as_deref().unwrap_or(&stem);
        let references =
            model.outputs.monitors.iter().filter_map(|monitor| match &monitor.verdict {
                Verdict::Trace { file, .. } => {
                    Some(model.sources().locate(file.span, file.as_str()))
                }
                Verdict::Rows { .. } => None,
            });
        let inputs: Vec<_> =
            model.sources().files().map(Path::to_owned).chain(references).collect();
        let create =
            |path: &Path| refuse_overwriting(path, &inputs).and_then(|()| Output::create(path));
        let beside = |ending: &str| create(&arguments.out.join(format!("{stem}.{ending}")));

        let mut tables = vec![CsvWriter::new(
            model,
            None,
            arguments.csv.as_deref().map_or_else(|| beside("csv"), create)?,
        )];
        for group in model.design.levels().flatten().filter(|_| !arguments.prints()) {
            if !model.outputs.seen[group.0 as usize + 1].record.is_empty() {
                tables.push(CsvWriter::new(
                    model,
                    Some(group),
                    beside(&format!("{}.csv", model.design.group_name(group)))?,
                ));
            }
        }
        let figure =
            Some(Figure::new(model, title)).filter(|figure| wishes.plots && !figure.is_empty());
        Ok(Self {
            tables,
            pedpy: arguments
                .pedpy
                .then(|| beside("pedpy.txt"))
                .transpose()?
                .map(|output| PedpyWriter::new(model, arguments.every, output)),
            figure: figure.map(|figure| Ok::<_, Error>((figure, beside("png")?))).transpose()?,
            animation: arguments
                .gif
                .then(|| beside("gif"))
                .transpose()?
                .map(|output| (Animation::new(model, title), output)),
            rows: 0,
            is_spoilt: false,
            started: Instant::now(),
            last_row: model.outputs.last_row,
            bar: None,
        })
    }

    /// Writes everything before it puts any file in place.
    fn finish(self, model: &Compiled) -> Result<Vec<PathBuf>, Error> {
        let mut outputs: Vec<_> = self
            .tables
            .into_iter()
            .map(|table| table.output)
            .chain(self.pedpy.map(|pedpy| pedpy.output))
            .collect();
        if let Some((figure, output)) = self.figure.filter(|_| self.rows > 0) {
            outputs.push(output.holding(figure.png(model)?));
        }
        if let Some((animation, output)) = self.animation.filter(|_| self.rows > 0) {
            outputs.push(output.holding(animation.gif()?));
        }
        outputs.iter_mut().try_for_each(Output::flush)?;
        outputs.into_iter().map(Output::finish).collect()
    }
}

impl Recorder for Products {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        self.is_spoilt = true;
        self.tables.iter_mut().try_for_each(|table| table.row(run))?;
        self.pedpy.iter_mut().try_for_each(|pedpy| pedpy.row(run))?;
        self.figure.iter_mut().try_for_each(|(figure, _)| figure.row(run))?;
        self.animation.iter_mut().try_for_each(|(animation, _)| animation.row(run))?;
        (self.rows, self.is_spoilt) = (self.rows + 1, false);
        Ok(())
    }

    fn listens(&self) -> bool {
        true
    }

    fn line(&mut self, line: String) {
        match &self.bar {
            Some(bar) => bar.suspend(|| tell(line)),
            None => tell(line),
        }
    }

    fn progress(&mut self, row: f64) {
        if self.started.elapsed() >= LONG {
            let style = || {
                ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left")
                    .unwrap_or(ProgressStyle::default_bar())
            };
            self.bar
                .get_or_insert_with(|| ProgressBar::new(self.last_row as u64).with_style(style()))
                .set_position(row as u64);
        }
    }
}

impl Arguments {
    fn prints(&self) -> bool {
        self.csv.as_deref() == Some(Path::new("-"))
    }

    fn warn_of_size(&self, model: &Compiled) {
        let owners =
            model.design.levels().zip(&model.outputs.seen).filter(|(level, seen)| {
                level.is_none() || !(self.prints() || seen.record.is_empty())
            });
        let cells: usize =
            owners.map(|(level, seen)| model.program.size(level) * (seen.record.len() + 1)).sum();
        let places =
            if self.pedpy { 3 * model.program.group_sizes.iter().sum::<usize>() } else { 0 };
        let bytes = (model.outputs.last_row / self.every as f64 + 1.0)
            * (cells + places) as f64
            * USUAL_CELL_BYTES;
        if bytes > GIB {
            let warning = Diagnostic {
                is_warning: true,
                ..Diagnostic::plain(format!("this run will write about {:.1} GiB", bytes / GIB))
            };
            tell(warning.hint("keep fewer rows with `--every N`, or fewer columns with `--record`; a group takes `record: []`").render(model.sources()));
        }
    }
}

pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let mut options = arguments.overrides.options();
    options.record = (!arguments.record.is_empty()).then(|| split_list(&arguments.record));
    let wishes = Wishes {
        plots: !arguments.no_plots && !arguments.prints(),
        places: arguments.gif || arguments.pedpy,
        ..Wishes::default()
    };
    let model = Compiled::load(Input::File(&arguments.model), &options, &wishes)?;
    warn_of(&model);
    if wishes.places && model.outputs.seen.iter().all(|seen| seen.place.is_none()) {
        let error = Diagnostic::plain(
            "`--gif` and `--pedpy` show where agents are, but this model has no group with a `pos`",
        );
        return Err(error
            .hint("add a group under `agents`, with a `pos` of 2 or 3 elements")
            .into());
    }
    arguments.warn_of_size(&model);
    catch_interrupt(&options.interrupt);

    let mut products = Products::open(arguments, &model, &wishes)?;
    let outcome = Run::start(&model)
        .and_then(|mut run| run.record(arguments.every, &mut products).map(|()| run));
    products.bar.take().inspect(ProgressBar::finish_and_clear);
    let (rows, seconds) = (counted(products.rows, "row"), products.started.elapsed().as_secs_f64());
    let wrote = |paths: Vec<PathBuf>| {
        paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
    };
    let mut run = match outcome {
        Ok(run) => run,
        Err(error) if products.is_spoilt || Status::from(&error) == Status::BadInput => {
            return Err(error);
        }
        Err(error) => {
            tell(&error);
            tell(products.finish(&model).map_or_else(
                |also| also.to_string(),
                |paths| format!("kept {rows} in {}", wrote(paths)),
            ));
            return Ok(Status::from(&error));
        }
    };
    let paths = products.finish(&model)?;
    let (why, method) = (
        if run.has_stopped_early() { ", where `stop_when` held," } else { "" },
        model.design.method.name(),
    );
    let (steps, dt) = (counted(run.row() as u64, "step"), brief(model.clock.dt));
    tell(format_args!(
        "ran to t = {}{why} in {steps} of {dt} ({method}), taking {seconds:.3} s",
        exact(run.time())
    ));
    summarize(&mut run)?;
    tell(format_args!("wrote {rows} to {}", wrote(paths)));
    Ok(Status::Done)
}

/// The results, and the checks that failed. Only `test` makes those an exit code.
fn summarize(run: &mut Run) -> Result<(), Error> {
    run.inspect()?;
    let model = &run.model;
    for column in &model.outputs.results {
        tell(format_args!("  {} = {}", column.name, model.brief(column, run.get(column.value, 0))));
    }
    for broken in model.outputs.monitors.iter().filter_map(|monitor| verdict::of_rows(run, monitor))
    {
        let (place, message) = (
            broken.diagnostic.span.map(|span| model.sources().place(span)),
            broken.diagnostic.message,
        );
        tell(format_args!(
            "warning: the `expect` at {} fails: {message}",
            place.unwrap_or_default()
        ));
    }
    Ok(())
}
