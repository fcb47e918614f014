//! `blocktree run`.

mod debug;
mod products;
mod summary;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use debug::Debugger;
use products::Products;

use super::{ExitStatus, Overrides, catch_interrupt, split_list, tell, warn_of};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, Report, counted};
use crate::runtime::sim::{Compiled, Document, Error, Input, Options, Run};

use crate::tools::trace::outcome::RunOutcome;
use crate::tools::trace::verdict::Judge;

const USUAL_CELL_BYTES: f64 = 16.0;
const GIB: f64 = (1 << 30) as f64;

#[derive(clap::Args)]
pub struct Arguments {
    /// A YAML or JSON file
    model: PathBuf,
    /// The folder for STEM.csv, STEM.png and STEM.GROUP.csv
    #[arg(long, value_name = "FOLDER", default_value = "output")]
    out: PathBuf,
    /// Writes the trace here instead; `-` prints it, and writes no picture and no group's file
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
    /// Draws STEM.svg in place of STEM.png
    #[arg(long)]
    svg: bool,
    /// Also writes the whole state of the last row, for --from
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Prints the results, the verdicts and the warnings as JSON
    #[arg(long, conflicts_with_all = ["debug", "breaks", "watch"])]
    json: bool,
    /// Also writes STEM.gif, an animation of the agents
    #[arg(long)]
    gif: bool,
    /// Also writes STEM.pedpy.txt, the agents' trajectories for PedPy
    #[arg(long)]
    pedpy: bool,
    /// Also writes STEM.html, a page that replays the run
    #[arg(long)]
    html: bool,
    /// Also solves the model more finely, and tells each column's greatest difference
    #[arg(long, conflicts_with_all = ["debug", "breaks"])]
    accuracy: bool,
    /// Stops at `breakpoint` nodes, or else on the first row, and asks what to do
    #[arg(long)]
    debug: bool,
    /// As --debug, and stops each time that this comes true
    #[arg(long = "break", value_name = "CONDITION", allow_hyphen_values = true)]
    breaks: Vec<String>,
    /// Runs again whenever the model, or a file that it reads, is saved
    #[arg(long, conflicts_with_all = ["debug", "breaks"])]
    watch: bool,
    #[command(flatten)]
    overrides: Overrides,
}

impl Arguments {
    fn prints(&self) -> bool {
        self.csv.as_deref() == Some(Path::new("-"))
    }

    fn plots(&self) -> bool {
        !self.no_plots && !self.prints()
    }

    fn debugs(&self) -> bool {
        self.debug || !self.breaks.is_empty()
    }

    fn options(&self) -> Options {
        Options {
            record: (!self.record.is_empty()).then(|| split_list(&self.record)),
            ..self.overrides.options()
        }
    }

    fn warn_of_size(&self, model: &Compiled) {
        let owners =
            model.design.levels().zip(&model.outputs.observables).filter(|(level, seen)| {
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

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    if arguments.watch {
        return Ok(watch::main(arguments));
    }
    if arguments.json && arguments.prints() {
        return Err(Diagnostic::plain("`--json` and `--csv -` would both print")
            .hint("write the trace to a file")
            .into());
    }
    let model = load(arguments, &arguments.options())?;
    catch_interrupt(&model.options.interrupt);
    simulate(arguments, &model)
}

fn load(arguments: &Arguments, options: &Options) -> Result<Arc<Compiled>, Error> {
    let requests = Requests {
        plots: arguments.plots() || arguments.html,
        places: arguments.gif || arguments.pedpy,
        nodes: arguments.html || arguments.debugs(),
        reasons: arguments.html,
        names: arguments.debugs(),
        state: arguments.save.is_some(),
        margins: arguments.json,
        ..Requests::default()
    };
    let mut report = Report::default();
    let mut document = Document::read(Input::File(&arguments.model), options, &mut report)?;
    document.edits.breaks =
        arguments.breaks.iter().map(|condition| document.flag_text("--break", condition)).collect();
    let model = document.compile(options, &requests, report)?;
    warn_of(&model);
    if requests.places && model.outputs.observables.iter().all(|seen| seen.place.is_none()) {
        let error = Diagnostic::plain(
            "`--gif` and `--pedpy` show where agents are, but this model has no group with a `pos`",
        );
        return Err(error
            .hint("add a group under `agents`, with a `pos` of 2 or 3 elements")
            .into());
    }
    if model.options.from.is_some() && model.start_row() == model.outputs.last_row {
        tell("warning: the saved state is at the end of the run already; give a later `--until`\n");
    }
    arguments.warn_of_size(&model);
    Ok(model)
}

fn simulate(arguments: &Arguments, model: &Arc<Compiled>) -> Result<ExitStatus, Error> {
    let mut products = Products::open(arguments, model)?;
    // Comparing with a reference takes all rows in memory, so that is left to `test` and `--json`.
    let judge = match arguments.json {
        true => Judge::new(model, &mut model.sources().cache.clone()),
        false => Judge::without_references(model),
    };
    let mut started = Run::start(model);
    let mut outcome = match &mut started {
        Err(error) => RunOutcome::from(error.clone()),
        Ok(run) if arguments.debugs() => {
            let ending = Debugger::drive(run, &mut products);
            judge.conclude(run, ending, None, &mut products)
        }
        Ok(run) => judge.run(run, if arguments.html { 1 } else { arguments.every }, &mut products),
    };
    products.progress.clear();
    if let Some(run) = started.as_ref().ok().filter(|_| arguments.html && !arguments.debugs()) {
        // An interrupt here only leaves the values out, and must not cost the outputs.
        outcome.add_values(run).ok();
    }
    products.replay.iter_mut().for_each(|(replay, _)| replay.conclude(model, &outcome));
    let rows = counted(products.rows, "row");
    let seconds = products.progress.started.elapsed().as_secs_f64();
    let wrote = |paths: Vec<PathBuf>| {
        paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
    };
    if arguments.json {
        super::print_json(&summary::as_json(model, started.as_ref().ok(), &outcome, &judge))?;
    }
    let run = match outcome.fault.clone().map_or(started, Err) {
        Ok(run) => run,
        Err(error) if products.is_spoilt || ExitStatus::from(&error) == ExitStatus::BadInput => {
            return Err(error);
        }
        Err(error) => {
            tell(&error);
            products.state = None;
            tell(products.finish(model).map_or_else(
                |also| also.to_string(),
                |paths| format!("kept {rows} in {}", wrote(paths)),
            ));
            return Ok(ExitStatus::from(&error));
        }
    };
    if let Some(output) = &mut products.state {
        output.buffer = run.state()?.to_text().into();
    }
    let accuracy = products.accuracy.take();
    let paths = products.finish(model)?;
    summary::tell_steps(&run, seconds);
    summary::tell_outcome(model, &outcome);
    accuracy.iter().for_each(|accuracy| summary::tell_accuracy(accuracy, &run));
    tell(format_args!("wrote {rows} to {}", wrote(paths)));
    Ok(ExitStatus::Done)
}
