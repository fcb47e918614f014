//! What the Python package needs beyond the public API. It may change in any release.

use std::num::NonZeroU64;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::json;

use crate::api::{Model, Simulation};
pub use crate::foundation::diagnostic::FileCache;
use crate::foundation::diagnostic::{Report, texts};
use crate::foundation::syntax::table::{Layout, Timing};
use crate::ir::{Exit, Kernel, Outgoing};
use crate::runtime::engine::FEWEST_FOR_THREADS;
pub use crate::runtime::sim::while_asking;
use crate::runtime::sim::{Compiled, Document, Drawn, Error, Input, Options};
use crate::tools::analysis::{self, FreeParam, Matrices, Ports, TrimGoal};
pub use crate::tools::sweep::{Cases, Cell, Plan, SweptColumns, Values, cells};
use crate::tools::sweep::{FinishedRuns, Sweep};
use crate::tools::trace::verdict::Judge;
use crate::tools::trace::{Recording, Trace};

/// Where a model comes from.
#[derive(Clone, Default)]
pub struct ModelSource {
    /// The path of its file, or with `is_text` the model itself.
    pub model: String,
    pub is_text: bool,
    /// Files in the cache are not read from disk.
    pub cache: FileCache,
    /// Whether a run also gives its last state.
    pub saves: bool,
}

/// An analysis, with what its command's flags say.
#[derive(serde::Deserialize)]
#[serde(rename_all = "snake_case")]
enum Inquiry {
    Trim {
        free: Vec<String>,
        conditions: Vec<String>,
        drifting: Vec<String>,
    },
    Bode {
        inputs: Vec<String>,
        outputs: Vec<String>,
        signal: Option<String>,
        at: Option<f64>,
        omega: Vec<f64>,
    },
    Fit {
        free: Vec<String>,
        data: PathBuf,
        /// The file lists experiments.
        has_cases: bool,
        sigma: Vec<(String, f64)>,
        columns: Vec<(String, String)>,
        time: Option<String>,
        scale: Option<f64>,
        origin: Option<String>,
    },
    Linearize {
        inputs: Vec<String>,
        outputs: Vec<String>,
        at: Option<f64>,
    },
    Minimize {
        free: Vec<String>,
        result: String,
    },
}

fn has_crowd_that_calls(model: &Compiled) -> bool {
    let program = &model.program;
    program.kernels.iter().any(|kernel| match *kernel {
        Kernel::Exit(Exit { what: Outgoing::Call { .. }, level, .. }) => {
            program.size(level) >= FEWEST_FOR_THREADS
        }
        _ => false,
    })
}

impl ModelSource {
    fn input(&self) -> Input<'_> {
        if self.is_text { Input::Text(&self.model) } else { Input::File(Path::new(&self.model)) }
    }

    /// Also puts every file that the model reads in the cache.
    pub fn load(&mut self, options: &Options) -> Result<Model, Error> {
        let mut model = Model::compile(self.cache.clone(), self.input(), options, self.saves)?;
        self.cache = model.compiled.sources().cache.clone();
        // On a thread of a crowd's pool, each call into Python would cost more than the pool gains.
        if options.threads == 0 && has_crowd_that_calls(&model.compiled) {
            return self.load(&options.clone().threads(1));
        }
        for (path, text) in self.cache.logs.streamed_texts()? {
            self.cache.hold(&path, text.into());
        }
        // This puts the references in the cache.
        Judge::new(&model.compiled, &mut self.cache);
        model.cache = self.cache.clone().into();
        Ok(model)
    }

    /// Answers an analysis that is given as JSON. Gives JSON too, and the state that `trim` has found.
    pub fn analyse(
        &self,
        options: &Options,
        inquiry: &str,
    ) -> Result<(String, Option<String>), Error> {
        let mut report = Report::default();
        let document = Document::read_with(self.cache.clone(), self.input(), options, &mut report)?
            .unless_refused(&report)?;
        let parsed = |free: Vec<String>| {
            free.iter().map(|text| FreeParam::parse(text)).collect::<Result<Vec<_>, _>>()
        };
        let mut state = None;
        let answer = match serde_json::from_str(inquiry)
            .map_err(|error| Error::input(format!("an argument is not as it must be: {error}")))?
        {
            Inquiry::Trim { free, conditions, drifting } => {
                let found = analysis::trim(
                    document,
                    options,
                    &TrimGoal { free: parsed(free)?, conditions, drifting, saves: true },
                )?;
                state = found.state.as_ref().map(|state| state.to_text());
                json!(found)
            }
            Inquiry::Bode { inputs, outputs, signal, at, omega } => {
                json!(analysis::bode(
                    document,
                    options,
                    &signal.map_or(Ports::Between { inputs, outputs }, Ports::Loop),
                    at,
                    &omega
                )?)
            }
            Inquiry::Fit { free, data, has_cases, sigma, columns, time, scale, origin } => {
                let layout = Layout { timing: Timing { column: time, scale, origin }, columns };
                let data = if has_cases {
                    analysis::Data::Cases(&data)
                } else {
                    analysis::Data::File(&data)
                };
                let file = analysis::DataFiles { data, layout: &layout, sigmas: &sigma };
                json!(analysis::fit(document, options, &parsed(free)?, &file)?)
            }
            Inquiry::Linearize { inputs, outputs, at } => {
                json!(Matrices::of(document, options, [&inputs, &outputs], at)?)
            }
            Inquiry::Minimize { free, result } => {
                json!(analysis::tune(document, options, &parsed(free)?, &result)?)
            }
        };
        Ok((answer.to_string(), state))
    }

    /// Checks a plan against the model.
    pub fn sweep(&self, options: &Options, plan: Plan) -> Result<Sweeper, Error> {
        let interrupt = Arc::<AtomicBool>::default();
        let options = options.clone().interrupt(interrupt.clone());
        let sweep = Sweep::load(self.cache.clone(), self.input(), &options, plan)?;
        Ok(Sweeper { sweep, interrupt })
    }
}

/// The files that a model has read.
pub fn files(model: &Model) -> &FileCache {
    &model.cache
}

/// The same model, whose work ends with an error while `interrupt` is set.
pub fn interruptible(model: &Model, interrupt: Arc<AtomicBool>) -> Model {
    let mut model = model.clone();
    model.interrupt = interrupt;
    model
}

/// What decides on which thread a model is best run, and whether it may be run again unnoticed.
#[derive(Clone, Copy)]
pub struct Traits {
    /// The size of its state, and at least the number of its agents.
    pub cells: usize,
    pub calls_host: bool,
    pub has_fmus: bool,
    pub controls_error: bool,
}

impl Traits {
    pub fn of(model: &Model) -> Self {
        Self::of_compiled(&model.compiled)
    }

    /// Those of the program that it runs now.
    pub fn of_simulation(simulation: &Simulation) -> Self {
        Self::of_compiled(&simulation.run.model)
    }

    fn of_compiled(model: &Compiled) -> Self {
        Self {
            cells: model.program.memory_len.max(model.program.group_sizes.iter().sum()),
            calls_host: !model.outputs.host.functions.is_empty(),
            has_fmus: !model.outputs.imports.is_empty(),
            controls_error: model.rows.controlled.is_some(),
        }
    }
}

/// The shape of a param, without any agents, unless it is none or holds symbols.
pub fn shape_of_param(model: &Model, name: &str) -> Option<Vec<usize>> {
    let param = model.compiled.outputs.host.names.get(name)?;
    (param.is_param && !param.ty.is_symbol && !param.ty.is_queue()).then(|| param.ty.shape.axes())
}

/// All symbols, by their numbers.
pub fn symbols(model: &Model) -> Vec<String> {
    model.compiled.design.symbols.iter().map(ToString::to_string).collect()
}

/// The model's own seed.
pub fn seed(model: &Model) -> u64 {
    model.seed()
}

/// A whole run of a model that was loaded to save, with its last state.
pub fn record_and_save(model: &Model, every: NonZeroU64) -> Result<(Recording, String), Error> {
    let (logbook, run) = model.log(every, Drawn::Nothing)?;
    Ok((logbook.recording, run.state()?.to_text()))
}

/// A column of a trace.
pub struct Column {
    pub name: String,
    pub values: Vec<f64>,
    /// The symbols that the values stand for, if they do.
    pub symbols: Option<Vec<String>>,
}

/// The parts of a recording, which nothing has copied.
pub struct Tables {
    pub own: Vec<Column>,
    pub groups: Vec<(String, Vec<Column>)>,
    pub results: Vec<Column>,
    pub failures: Vec<String>,
    pub messages: Vec<String>,
}

fn columns(trace: Trace) -> Vec<Column> {
    let mut columns = Vec::new();
    for series in trace.columns {
        let symbols = series.is_symbol.then(|| trace.symbols.iter().cloned().collect());
        columns.push(Column { name: series.name, values: series.values, symbols });
    }
    columns
}

impl From<Recording> for Tables {
    fn from(Recording { trace, groups, results, failures, messages }: Recording) -> Self {
        let groups = groups.into_iter().map(|(name, trace)| (name, columns(trace))).collect();
        Self { own: columns(trace), groups, results: columns(results), failures, messages }
    }
}

/// A sweep that is ready to run.
pub struct Sweeper {
    sweep: Sweep,
    /// Setting it ends `runs`.
    pub interrupt: Arc<AtomicBool>,
}

impl Sweeper {
    /// The number of runs.
    pub fn count(&self) -> u64 {
        self.sweep.count
    }

    pub fn header(&self) -> Vec<String> {
        self.sweep.header()
    }

    /// The warnings that concern the whole sweep.
    pub fn warnings(&self) -> Vec<String> {
        texts(self.sweep.warnings())
    }

    /// Searches for a failure, with the runs that the plan allows.
    pub fn find(&self) -> Result<Found, Error> {
        let finding = self.sweep.find(&mut |_| {})?;
        let mut table = SweptColumns::new(&self.sweep, &(0..finding.runs.len() as u64));
        let mut finished = FinishedRuns::default();
        for run in finding.runs {
            finished.add(run);
        }
        table.add(&finished);
        let failure = finding.failure.map(|[_, nearest]| nearest);
        Ok(Found { table, failure, closest: finding.closest.map(|(run, _)| run) })
    }

    /// Makes some of the runs.
    pub fn runs(&self, numbers: Range<u64>) -> Result<SweptColumns, Error> {
        let mut table = SweptColumns::new(&self.sweep, &numbers);
        let keep = |finished: &FinishedRuns| {
            table.add(finished);
            Ok(())
        };
        self.sweep.run(numbers, |_| false, keep)?;
        Ok(table)
    }
}

/// The runs of a search, with the rows of its failure and of its closest call.
pub struct Found {
    pub table: SweptColumns,
    pub failure: Option<usize>,
    pub closest: Option<usize>,
}
