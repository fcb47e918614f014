//! The public face of a model and of its run.

use std::fmt;
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;

use crate::compiler::model::{Readable, Requests};
use crate::foundation::diagnostic::suggest;
use crate::foundation::syntax::number::exact;
use crate::runtime::sim::{Code, Compiled, Error, Input, Options, Run, SavedRun, SpokenLine};
use crate::tools::trace::{Recording, Trace, symbol_index};

/// A model that is checked and compiled. Clones share the code, and any thread may run it.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Compiled>);

impl Model {
    /// Loads a YAML or JSON file.
    pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        Self::compile(Input::File(path.as_ref()), options)
    }

    /// Reads a model from text. Paths in it are relative to the working directory.
    pub fn parse(text: &str, options: &Options) -> Result<Self, Error> {
        Self::compile(Input::Text(text), options)
    }

    fn compile(input: Input, options: &Options) -> Result<Self, Error> {
        let requests = Requests { names: true, ..Requests::default() };
        Compiled::load(input, options, &requests).map(Self)
    }

    /// Each warning, as the command line would print it.
    pub fn warnings(&self) -> &[String] {
        self.0.warning_texts()
    }

    /// A simulation on its first row, which has ticked and settled.
    pub fn start(&self) -> Result<Simulation, Error> {
        Run::start(&self.0).map(Simulation)
    }

    /// Runs to the end, and keeps what the model records. It judges nothing; [`Model::record`] does.
    pub fn run(&self) -> Result<Trace, Error> {
        let mut trace = Trace::for_model(&self.0);
        Run::start(&self.0)?.record(1, &mut trace)?;
        Ok(trace)
    }

    /// As [`Model::run`], with the groups, results, checks and messages too. It keeps each `every`th
    /// row, and the last.
    pub fn record(&self, every: NonZeroU64) -> Result<Recording, Error> {
        Recording::of(&mut Run::start(&self.0)?, every.get(), self.0.sources().cache.clone())
    }
}

/// A copy of a [`Simulation`] at one row, with its replaced subtrees and its goals.
#[derive(Clone)]
pub struct Snapshot(SavedRun);

/// A run of a model, between two steps.
pub struct Simulation(pub(crate) Run);

impl Simulation {
    /// The time of the present row.
    pub fn time(&self) -> f64 {
        self.0.time()
    }

    /// Whether this is the last row, or `stop_when` holds.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// Goes on to the next row, unless the run is finished. After an error it stays failed.
    pub fn step(&mut self) -> Result<(), Error> {
        self.0.advance_to(self.0.row() + 1.0, &mut ())
    }

    /// Goes on to the last row at or before `time`, or until the run is finished or a `breakpoint`
    /// is met.
    pub fn run_until(&mut self, time: f64) -> Result<(), Error> {
        self.0.advance_to(self.0.model.clock.steps(time).floor(), &mut ())
    }

    /// The elements of a param, variable, signal or named node. For `group.name` it gives those
    /// of each agent in turn. A symbol is a number, which [`Simulation::symbol`] names.
    pub fn get(&mut self, name: &str) -> Result<Vec<f64>, Error> {
        let model = self.0.model.clone();
        let readable = find(&model, name)?;
        self.0.inspect()?;
        let agents = 0..model.program.size(readable.level);
        if readable.is_ring() {
            return Ok(agents.flat_map(|agent| self.0.queue(readable, agent)).collect());
        }
        Ok(agents
            .flat_map(|agent| readable.values.iter().map(move |&value| (value, agent)))
            .map(|(value, agent)| self.0.get(value, agent))
            .collect())
    }

    /// Writes a variable or an integrator, laid out as [`Simulation::get`] gives it. Signals
    /// follow at once; trees see it on their next tick. An integrator is kept within its limits, as
    /// by `reset`, and [`Simulation::take_messages`] then has a warning.
    pub fn set(&mut self, name: &str, values: &[f64]) -> Result<(), Error> {
        let model = self.0.model.clone();
        let readable = find(&model, name)?;
        // The level of a long vector is its elements.
        let agents = readable.level.filter(|&group| model.design.has_group(group));
        let len = readable.ty.shape.count() * model.program.size(agents);
        if readable.slots.is_empty() {
            return Err(Error::input(format!(
                "`{name}` cannot be set: it is no variable or integrator"
            )));
        }
        if values.len() != len || !values.iter().all(|value| value.is_finite()) {
            return Err(Error::input(format!(
                "`{name}` needs {}",
                crate::foundation::diagnostic::counted(len, "finite number")
            )));
        }
        if readable.is_ring() {
            return self.0.write(self.0.queue_writes(readable, values));
        }
        if !readable.limits.is_empty() {
            self.0.inspect()?;
        }
        let write = |(at, &value): (usize, &f64)| {
            let agent = at / readable.slots.len();
            let element = at % readable.slots.len();
            let kept = readable.limits.get(element).map_or(value, |&[lower, upper]| {
                value.max(self.0.get(lower, agent)).min(self.0.get(upper, agent))
            });
            (readable.slots[element], agent, kept)
        };
        let writes: Vec<_> = values.iter().enumerate().map(write).collect();
        if let Some((write, &value)) =
            writes.iter().zip(values).find(|(write, value)| write.2 != **value)
        {
            let [time, value, kept] = [self.time(), value, write.2].map(exact);
            let text =
                format!("warning: t = {time}: `{name}` is set to its limit {kept}, not to {value}");
            self.0.say(SpokenLine { row: self.0.row(), text });
        }
        self.0.write(writes)
    }

    /// Whether a `breakpoint` was met on the present row.
    pub fn is_at_breakpoint(&self) -> bool {
        self.0.is_paused()
    }

    /// The lines that trees have said, and warnings, since this was last called. The latest 100,000
    /// are kept.
    pub fn take_messages(&mut self) -> Vec<String> {
        self.0.lines.drain(..).map(|line| line.text).collect()
    }

    /// Copies all its state.
    pub fn snapshot(&self) -> Result<Snapshot, Error> {
        self.0.snapshot().map(Snapshot)
    }

    /// Goes back, or forward, to a snapshot. That also mends a simulation that has failed. A snapshot
    /// brings its own model along.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<(), Error> {
        Run::resume(&snapshot.0, self.0.interrupt()).map(|run| self.0.go_on_as(run))
    }

    /// Gives each `slot` of this name a new subtree, written in YAML. The old one is halted, and all
    /// other state is kept. After an error the simulation is as it was.
    pub fn replace(&mut self, slot: &str, subtree: &str) -> Result<(), Error> {
        self.0.replace(slot, subtree)
    }

    /// Starts a node, written in YAML, as a goal of the model: it ticks after the model's tree, from
    /// the next tick until it finishes. After an error the simulation is as it was.
    pub fn spawn(&mut self, goal: &str) -> Result<(), Error> {
        self.0.add_goal(goal)
    }

    /// The symbol that a value stands for, if one does.
    pub fn symbol(&self, value: f64) -> Option<&str> {
        self.0.model.design.symbols.get_index(symbol_index(value)?).map(|symbol| &**symbol)
    }

    /// The value that stands for a symbol, as [`Simulation::set`] takes it.
    pub fn value_of(&self, symbol: &str) -> Option<f64> {
        self.0.model.design.symbols.get_index_of(symbol).map(|index| index as f64)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Model").field("title", &self.0.design.title).finish_non_exhaustive()
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Snapshot").finish_non_exhaustive()
    }
}

impl fmt::Debug for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Simulation").field("time", &self.time()).finish_non_exhaustive()
    }
}

pub(crate) fn find<'a>(model: &'a Compiled, name: &str) -> Result<&'a Readable, Error> {
    let names = &model.outputs.host.names;
    names.get(name).ok_or_else(|| {
        Error::input(format!(
            "nothing is called `{name}`: {}",
            suggest(name, names.keys().map(String::as_str))
        ))
        .with_code(Code::UnknownName)
    })
}
