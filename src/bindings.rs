//! What the Python package needs beyond the public API. It may change in any release.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::json;

use crate::api::{Model, Simulation};
use crate::compiler::model::Requests;
pub use crate::foundation::diagnostic::FileCache;
use crate::foundation::diagnostic::{Report, texts};
use crate::foundation::syntax::table::{Layout, Timing};
use crate::runtime::sim::{Compiled, Document, Error, Input, Options, Run};
use crate::tools::analysis::{self, FreeParam, Ports, TrimGoal};
use crate::tools::sweep::{self, FinishedRuns, Sweep};
pub use crate::tools::sweep::{Cases, Cell, Plan, SweptColumns, Values, cells};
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
        sigma: Vec<(String, f64)>,
        columns: Vec<(String, String)>,
        time: Option<String>,
        scale: Option<f64>,
        origin: Option<String>,
    },
    Minimize {
        free: Vec<String>,
        result: String,
    },
}

impl ModelSource {
    fn input(&self) -> Input<'_> {
        if self.is_text { Input::Text(&self.model) } else { Input::File(Path::new(&self.model)) }
    }

    /// Also puts every file that the model reads in the cache.
    pub fn load(&mut self, options: &Options) -> Result<Model, Error> {
        let requests = Requests { names: true, state: self.saves, ..Requests::default() };
        let model =
            Model(Compiled::load_with(self.cache.clone(), self.input(), options, &requests)?);
        self.cache = model.0.sources().cache.clone();
        for (path, text) in self.cache.logs.streamed_texts()? {
            self.cache.hold(&path, text.into());
        }
        // This puts the references in the cache.
        Judge::new(&model.0, &mut self.cache);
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
            Inquiry::Fit { free, data, sigma, columns, time, scale, origin } => {
                let layout = Layout { timing: Timing { column: time, scale, origin }, columns };
                let file = analysis::DataFile { path: &data, layout: &layout, sigmas: &sigma };
                json!(analysis::fit(document, options, &parsed(free)?, &file)?)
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

/// Gives a model other numbers, and compiles it as seldom as it allows.
pub struct Reruns(sweep::Reruns);

impl Reruns {
    /// It compiles nothing yet.
    pub fn new(model: &Model) -> Self {
        Self(sweep::Reruns::new(model.0.clone()))
    }

    /// The model with these values. `None` if it must be loaded with them instead.
    pub fn with(
        &self,
        names: &[String],
        values: Vec<String>,
        seed: Option<String>,
    ) -> Option<Model> {
        self.0.with(names, values, seed).map(Model)
    }
}

/// A whole run, which setting `interrupt` ends. References are read from the cache. With it comes its last state, if the model saves.
pub fn record(
    Model(model): &Model,
    cache: &FileCache,
    every: u64,
    interrupt: Arc<AtomicBool>,
) -> Result<(Recording, Option<String>), Error> {
    let mut run = Run::start_with_flag(model, interrupt)?;
    let recording = Recording::of(&mut run, every, cache.clone())?;
    Ok((
        recording,
        model.requests.state.then(|| run.state()).transpose()?.map(|state| state.to_text()),
    ))
}

/// Each column's name, its values, and the symbols that those stand for if they do.
pub fn columns(trace: &Trace) -> impl Iterator<Item = (&str, &[f64], Option<Vec<String>>)> {
    trace.columns.iter().map(|column| {
        let symbols = column.is_symbol.then(|| trace.symbols.iter().cloned().collect());
        (column.name.as_str(), &column.values[..], symbols)
    })
}

/// A simulation that stops with an error while `interrupt` is set.
pub fn start(model: &Model, interrupt: Arc<AtomicBool>) -> Result<Simulation, Error> {
    Run::start_with_flag(&model.0, interrupt).map(Simulation)
}

/// The lengths of a value's axes, with the agents first, and the symbols if it holds such.
pub fn layout(
    simulation: &Simulation,
    name: &str,
) -> Result<(Vec<usize>, Option<Vec<String>>), Error> {
    let model = &simulation.0.model;
    let readable = crate::api::find(model, name)?;
    let axes = readable
        .level
        .filter(|&group| model.design.has_group(group))
        .map(|_| model.program.size(readable.level))
        .into_iter()
        .chain(readable.ty.shape.axes());
    Ok((
        axes.collect(),
        readable
            .ty
            .is_symbol
            .then(|| model.design.symbols.iter().map(|symbol| symbol.to_string()).collect()),
    ))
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
