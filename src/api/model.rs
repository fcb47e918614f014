//! A loaded model, its whole runs, and the start of those that a host steps.

use std::fmt;
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::logbook::Logbook;
use super::{Batch, Simulation};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::FileCache;
use crate::runtime::sim::{
    Compiled, Drawn, Error, ErrorKind, Form, Handle, Input, Numbers, Options, Run, Setup,
};
use crate::tools::analysis::Matrices;
use crate::tools::trace::{Recording, Trace};

/// A model that is checked and compiled. Clones share the code, and any thread may run it.
#[derive(Clone)]
pub struct Model {
    pub(crate) compiled: Arc<Compiled>,
    pub(super) setup: Setup,
    /// It holds the references of the `trace` checks, if those were read as it loaded.
    pub(crate) cache: Arc<FileCache>,
    pub(crate) interrupt: Arc<AtomicBool>,
}

/// How a host takes part in the runs that it steps.
#[derive(Clone, Debug, Default)]
pub struct Hosting {
    inputs: Vec<String>,
    pub(super) is_recorded: bool,
}

pub(super) fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

impl Hosting {
    /// The model stays whole, and no rows are kept.
    pub fn new() -> Self {
        Self::default()
    }

    /// Cuts the model at these signals, variables or commands, as `blocktree export --inputs` does. All
    /// that reads one gets the host's value, from the row after the host has written it.
    pub fn inputs(self, names: impl IntoIterator<Item = impl fmt::Display>) -> Self {
        Self { inputs: names.into_iter().map(|name| name.to_string()).collect(), ..self }
    }

    /// Has a simulation keep its rows, for [`Simulation::recording`].
    pub fn recorded(self) -> Self {
        Self { is_recorded: true, ..self }
    }

    fn form(&self) -> Form {
        Form { is_steered: true, inputs: self.inputs.clone(), ..Form::default() }
    }
}

impl Model {
    /// Loads a YAML or JSON file.
    pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        Self::compile(FileCache::default(), Input::File(path.as_ref()), options, false)
    }

    /// Reads a model from text. Paths in it are relative to the working directory.
    pub fn parse(text: &str, options: &Options) -> Result<Self, Error> {
        Self::compile(FileCache::default(), Input::Text(text), options, false)
    }

    /// If it `saves`, its runs can give their states.
    pub(crate) fn compile(
        cache: FileCache,
        input: Input,
        options: &Options,
        saves: bool,
    ) -> Result<Self, Error> {
        let requests = Requests { names: true, state: saves, ..Requests::default() };
        let options = Options { may_be_endless: true, ..options.clone() };
        let compiled = Compiled::load_with(cache, input, &options, &requests)?;
        Ok(Self {
            setup: Setup::new(compiled.clone()),
            cache: compiled.sources().cache.clone().into(),
            interrupt: options.interrupt,
            compiled,
        })
    }

    /// The same model with other params or another seed. It is compiled once for each set of names, and
    /// again only for a value that needs code of its own, such as a size.
    pub fn with(&self, numbers: &Numbers) -> Result<Self, Error> {
        let mut setup = self.setup.with(numbers)?;
        let compiled = setup.compiled()?;
        Ok(Self { compiled, setup, cache: self.cache.clone(), interrupt: self.interrupt.clone() })
    }

    /// Each warning, as the command line would print it.
    pub fn warnings(&self) -> &[String] {
        self.compiled.warning_texts()
    }

    /// Looks a name up, as [`Simulation::handle`] does.
    pub fn handle(&self, name: &str) -> Result<Handle, Error> {
        Handle::new(&self.compiled, name)
    }

    /// A simulation on its first row, which has ticked and settled.
    pub fn start(&self) -> Result<Simulation, Error> {
        self.start_with(&Hosting::new(), &Numbers::new())
    }

    /// As [`Model::start`], for a host that stands in for a part of the model, or wants a recording.
    pub fn start_with(&self, hosting: &Hosting, numbers: &Numbers) -> Result<Simulation, Error> {
        let setup = self.setup.in_form(hosting.form())?.with(numbers)?;
        Simulation::start(self, setup, hosting.is_recorded)
    }

    /// One instance for each of the numbers, on its first row.
    pub fn batch(&self, hosting: &Hosting, each: &[Numbers]) -> Result<Batch, Error> {
        if hosting.is_recorded {
            return Err(Error::input("a batch keeps no rows; start a simulation to record one"));
        }
        Batch::start(self.setup.in_form(Form { is_batch: true, ..hosting.form() })?, each)
    }

    /// As `blocktree linearize`, after a run to the time `at`, or else on the first row.
    pub fn linearize(
        &self,
        inputs: &[&str],
        outputs: &[&str],
        at: Option<f64>,
    ) -> Result<Matrices, Error> {
        let [inputs, outputs] = [inputs, outputs].map(owned);
        Matrices::of(self.compiled.document.clone(), &self.options(), [&inputs, &outputs], at)
    }

    pub(crate) fn seed(&self) -> u64 {
        self.setup.numbers.seed.unwrap_or(self.compiled.outputs.settings.seed as u64)
    }

    /// Those with which a tool compiles the model's document in its own way.
    pub(super) fn options(&self) -> Options {
        let options = self.compiled.options.clone().interrupt(self.interrupt.clone());
        Options { may_be_endless: false, ..options }
    }

    /// A run that is to go on to its end.
    pub(crate) fn whole_run(&self, model: &Arc<Compiled>) -> Result<Run, Error> {
        if model.outputs.settings.last_row.is_infinite() && model.design.stop_when.is_none() {
            return Err(Error::new(ErrorKind::Input, &model.document.endless(), model.sources()));
        }
        Run::start_with_flag(model, self.interrupt.clone())
    }

    /// Runs to the end, and keeps what the model records. It judges nothing; [`Model::record`] does.
    pub fn run(&self) -> Result<Trace, Error> {
        let mut trace = Trace::for_model(&self.compiled);
        self.whole_run(&self.compiled)?.record(1, &mut trace)?;
        Ok(trace)
    }

    /// As [`Model::run`], with the groups, results, checks and messages too. It keeps each `every`th
    /// row, and the last.
    pub fn record(&self, every: NonZeroU64) -> Result<Recording, Error> {
        Ok(self.log(every, Drawn::Nothing)?.0.recording)
    }

    /// Returns the finished run too.
    pub(crate) fn log(&self, every: NonZeroU64, drawn: Drawn) -> Result<(Logbook, Run), Error> {
        let model = match drawn {
            Drawn::Nothing => self.compiled.clone(),
            _ => self.setup.in_form(Form { drawn, ..Form::default() })?.compiled()?,
        };
        let mut run = self.whole_run(&model)?;
        let logbook = Logbook::of_whole_run(&mut run, &self.cache, every.get(), drawn)?;
        Ok((logbook, run))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Model").field("title", &self.compiled.design.title).finish_non_exhaustive()
    }
}
