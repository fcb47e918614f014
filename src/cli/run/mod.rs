//! `blocktree run`.

mod debug;
mod products;
mod summary;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use debug::Debugger;
use products::Products;

use super::{ExitStatus, Overrides, catch_interrupt, listed, split_list, tell, tell_warnings};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, Report, counted};
use crate::runtime::sim::{Compiled, Document, Error, Input, Options, Run};
use crate::tools::trace::outcome::RunOutcome;
use crate::tools::trace::verdict::Judge;

/// A number with all its digits, and its comma.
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
        let options = self.overrides.options();
        if self.record.is_empty() { options } else { options.record(split_list(&self.record)) }
    }

    /// The number of cells that each row adds to the files.
    fn cells_of_a_row(&self, model: &Compiled) -> usize {
        /// Beside its frame, each line for PedPy has an id and two coordinates.
        const PEDPY_CELLS: usize = 3;
        let mut cells = 0;
        for (level, observables) in model.design.levels().zip(&model.outputs.observables) {
            let size = model.program.size(level);
            if level.is_none() || !(self.prints() || observables.record.is_empty()) {
                cells += size * (observables.record.len() + 1);
            }
            if level.is_some() && self.pedpy {
                cells += size * PEDPY_CELLS;
            }
        }
        cells
    }

    fn warn_of_size(&self, model: &Compiled) {
        let rows = model.outputs.settings.last_row / self.every as f64 + 1.0;
        let bytes = rows * self.cells_of_a_row(model) as f64 * USUAL_CELL_BYTES;
        if bytes > GIB {
            let message = format!("this run will write about {:.1} GiB", bytes / GIB);
            let hint = "keep fewer rows with `--every N`, or fewer columns with `--record`; \
                        a group takes `record: []`";
            let warning = Diagnostic { is_warning: true, ..Diagnostic::plain(message).hint(hint) };
            tell(warning.render(model.sources()));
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
    tell_warnings(model.warnings());
    if requests.places && model.outputs.observables.iter().all(|seen| seen.place.is_none()) {
        let error = Diagnostic::plain(
            "`--gif` and `--pedpy` show where agents are, but this model has no group with a `pos`",
        );
        return Err(error
            .hint("add a group under `agents`, with a `pos` of 2 or 3 elements")
            .into());
    }
    if model.options.from.is_some() && model.start_row() == model.outputs.settings.last_row {
        tell("warning: the saved state is at the end of the run already; give a later `--until`\n");
    }
    arguments.warn_of_size(&model);
    Ok(model)
}

fn simulate(arguments: &Arguments, model: &Arc<Compiled>) -> Result<ExitStatus, Error> {
    let mut products = Products::open(arguments, model)?;
    // Comparing with a reference takes all rows in memory, so a plain run does not.
    let judge = if arguments.json || arguments.html {
        Judge::new(model, &mut model.sources().cache.clone())
    } else {
        Judge::without_references(model)
    };
    let mut started = Run::start(model);
    let outcome = match &mut started {
        Ok(run) => run_to_end(arguments, &judge, run, &mut products),
        Err(error) => RunOutcome::from(error.clone()),
    };
    if let Some((replay, _)) = &mut products.replay {
        replay.conclude(model, &outcome);
    }
    let seconds = products.progress.started.elapsed().as_secs_f64();
    if arguments.json {
        super::print_json(&summary::as_json(model, started.as_ref().ok(), &outcome, &judge))?;
    }
    if let Some(fault) = outcome.fault {
        return keep_rows(fault, products, model);
    }

    let run = started?;
    if let Some(output) = &mut products.state {
        output.buffer = run.state()?.to_text().into();
    }
    let accuracy = products.accuracy.take();
    let rows = counted(products.rows, "row");
    let paths = products.finish(model)?;
    summary::tell_steps(&run, seconds);
    summary::tell_outcome(model, &outcome);
    if let Some(accuracy) = accuracy {
        summary::tell_accuracy(&accuracy, &run);
    }
    tell(format_args!("wrote {rows} to {}", listed(&paths)));
    Ok(ExitStatus::Done)
}

fn run_to_end(
    arguments: &Arguments,
    judge: &Judge,
    run: &mut Run,
    products: &mut Products,
) -> RunOutcome {
    if arguments.debugs() {
        let ending = Debugger::drive(run, products);
        return judge.conclude(run, ending, None, products);
    }
    // A replay needs every row, whichever the other products keep.
    let mut outcome = judge.run(run, if arguments.html { 1 } else { arguments.every }, products);
    products.progress.clear();
    if arguments.html {
        // An interrupt here only leaves the values out, and must not cost the outputs.
        outcome.add_values(run).ok();
    }
    outcome
}

/// Tells of the fault that has ended a run, and writes the rows before it.
fn keep_rows(fault: Error, mut products: Products, model: &Compiled) -> Result<ExitStatus, Error> {
    let status = ExitStatus::from(&fault);
    if products.is_spoilt || status == ExitStatus::BadInput {
        return Err(fault);
    }
    tell(&fault);
    products.state = None;
    let rows = counted(products.rows, "row");
    match products.finish(model) {
        Ok(paths) => tell(format_args!("kept {rows} in {}", listed(&paths))),
        Err(also) => tell(also),
    }
    Ok(status)
}
