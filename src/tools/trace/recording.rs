//! A whole run in memory, as the Rust API and Python present it.

use super::Trace;
use super::outcome::RunOutcome;
use super::verdict::Judge;
use crate::foundation::diagnostic::texts;
use crate::runtime::sim::{Compiled, Error, Recorder, Run, SpokenLine};

/// The rows, results, failed checks and messages of a whole run.
#[derive(Clone, Debug)]
pub struct Recording {
    pub(crate) trace: Trace,
    pub(crate) groups: Vec<(String, Trace)>,
    pub(crate) results: Trace,
    pub(crate) failures: Vec<String>,
    pub(crate) messages: Vec<String>,
}

impl Recording {
    /// What the model records.
    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// Each group that records anything, with a row for each time and active agent.
    pub fn groups(&self) -> impl Iterator<Item = (&str, &Trace)> {
        self.groups.iter().map(|(name, trace)| (name.as_str(), trace))
    }

    /// The model's `results`, as one row with no `t`.
    pub fn results(&self) -> &Trace {
        &self.results
    }

    /// The report of each `expect` that failed, as `blocktree test` prints it.
    pub fn failures(&self) -> &[String] {
        &self.failures
    }

    /// The lines that trees said, and warnings.
    pub fn messages(&self) -> &[String] {
        &self.messages
    }

    /// One without rows.
    pub(crate) fn new(model: &Compiled, judge: &Judge) -> Self {
        let group =
            |group| (model.design.group_name(group).into(), Trace::for_level(model, Some(group)));
        Self {
            trace: Trace::for_model(model),
            groups: model.recorded_groups().map(group).collect(),
            results: Trace::of_results(model, &[]),
            failures: Vec::new(),
            messages: texts(&judge.warnings),
        }
    }

    /// Takes in what has come of the run.
    pub(crate) fn conclude(&mut self, model: &Compiled, outcome: &RunOutcome) {
        self.results = Trace::of_results(model, &outcome.results);
        self.failures = outcome.failures(model);
    }

    /// The traces of the model and of its groups.
    pub(crate) fn traces_mut(&mut self) -> impl Iterator<Item = &mut Trace> {
        std::iter::once(&mut self.trace).chain(self.groups.iter_mut().map(|(_, trace)| trace))
    }
}

#[doc(hidden)]
impl Recorder for Recording {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        self.trace.row(run)?;
        for (_, trace) in &mut self.groups {
            trace.row(run)?;
        }
        Ok(())
    }

    fn listens(&self) -> bool {
        true
    }

    fn line(&mut self, line: SpokenLine) {
        self.messages.push(line.text);
    }
}
