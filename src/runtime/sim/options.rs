//! What a user may change about a model without editing it.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Error;
use super::run::{Answer, Call, Handler};
use crate::language::nodes::Occasion;

/// What runs the model. Both give the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Machine code; the interpreter where none can be made, or without the feature `native`.
    #[default]
    Native,
    /// The reference.
    Interpreter,
}

/// Settings that override the model's own. A value may be a number or an expression.
#[derive(Clone, Default)]
pub struct Options {
    pub(crate) functions: Vec<(String, Handler)>,
    pub(crate) params: Vec<(String, String)>,
    pub(crate) solver: Vec<(&'static str, String)>,
    pub(crate) record: Option<Vec<String>>,
    pub(crate) from: Option<PathBuf>,
    pub(crate) engine: Engine,
    pub(crate) threads: usize,
    pub(crate) interrupt: Arc<AtomicBool>,
    /// Whether `until` may be infinite, since a host decides when a run ends.
    pub(crate) may_be_endless: bool,
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { params, solver, record, engine, threads, .. } = self;
        f.debug_struct("Options")
            .field("params", params)
            .field("solver", solver)
            .field("record", record)
            .field("engine", engine)
            .field("threads", threads)
            .finish_non_exhaustive()
    }
}

impl Options {
    /// Leaves the model as it is.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the param `name`, or `group.name`, another value.
    pub fn set(mut self, name: &str, value: impl Display) -> Self {
        self.params.push((name.to_owned(), value.to_string()));
        self
    }

    pub(crate) fn solver(mut self, key: &'static str, value: impl Display) -> Self {
        self.solver.push((key, value.to_string()));
        self
    }

    pub(crate) fn check_interrupt(&self) -> Result<(), Error> {
        if self.interrupt.load(Ordering::Relaxed) {
            Err(Error::interrupted("interrupted".into()))
        } else {
            Ok(())
        }
    }

    /// The time between two rows, which is also the length of a fixed step.
    pub fn dt(self, dt: impl Display) -> Self {
        self.solver("dt", dt)
    }

    /// The end of the run. For a simulation or a batch it may be infinite.
    pub fn until(self, until: impl Display) -> Self {
        self.solver("until", until)
    }

    /// The solver's method, by the name that a model would give it, such as `rk4`.
    pub fn method(self, method: &str) -> Self {
        self.solver("method", method)
    }

    /// Under error control, the share of a state by which a step may be off.
    pub fn rtol(self, rtol: impl Display) -> Self {
        self.solver("rtol", rtol)
    }

    /// Under error control, the size below which a state counts as 0.
    pub fn atol(self, atol: impl Display) -> Self {
        self.solver("atol", atol)
    }

    /// Under error control, the longest step.
    pub fn max_step(self, max_step: impl Display) -> Self {
        self.solver("max_step", max_step)
    }

    /// The seed of all random draws.
    pub fn seed(self, seed: impl Display) -> Self {
        self.solver("seed", seed)
    }

    /// What to record, in place of the model's `record`.
    pub fn record(self, names: impl IntoIterator<Item = impl Display>) -> Self {
        Self { record: Some(names.into_iter().map(|name| name.to_string()).collect()), ..self }
    }

    /// Runs go on from the state in this file, as `blocktree run --save` and `trim -o` write it.
    pub fn start_from(self, state: impl Into<PathBuf>) -> Self {
        Self { from: Some(state.into()), ..self }
    }

    /// Registers a function for `call` nodes. It gets the elements of their `args`, and its value is
    /// theirs. Agents call it one at a time, in order. A panic in it ends the run with an error.
    pub fn function(
        self,
        name: &str,
        function: impl Fn(&[f64]) -> f64 + Send + Sync + 'static,
    ) -> Self {
        self.try_function(name, move |values| Ok(function(values)))
    }

    /// As [`Options::function`]. An error ends the run, and is the `source` of the run's error.
    pub fn try_function(
        self,
        name: &str,
        function: impl Fn(&[f64]) -> Result<f64, Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.action(name, move |call| match call.occasion {
            Occasion::Halt => Ok(Answer::Failure),
            Occasion::Start | Occasion::Tick => function(call.values).map(Answer::Value),
        })
    }

    /// As [`Options::try_function`], for a function that is a whole action. In a `perform` node it may
    /// answer that it is running, and is told when it is halted. It can also name the symbols in its `args`.
    pub fn action(
        mut self,
        name: &str,
        function: impl Fn(&Call) -> Result<Answer, Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.functions
            .push((name.to_owned(), Arc::new(move |call| function(call).map_err(Arc::from))));
        self
    }

    /// While any thread has this flag set, runs end soon with [`ErrorKind::Interrupted`](super::ErrorKind).
    pub fn interrupt(self, interrupt: Arc<AtomicBool>) -> Self {
        Self { interrupt, ..self }
    }

    /// Native code, unless this says otherwise.
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// The number of threads for agents. 0, the default, is one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }
}
