//! A whole run in memory, as the Rust API and Python present it.

use super::Trace;
use super::columns::Series;
use super::verdict::Judge;
use crate::foundation::diagnostic::{FileCache, texts};
use crate::runtime::sim::{Error, Recorder, Run, SpokenLine};

/// The rows, results, failed checks and messages of a whole run.
#[derive(Clone, Debug)]
pub struct Recording {
    trace: Trace,
    groups: Vec<(String, Trace)>,
    results: Trace,
    failures: Vec<String>,
    messages: Vec<String>,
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

    /// Takes a run to its end. References are read through `cache`.
    pub(crate) fn of(run: &mut Run, every: u64, mut cache: FileCache) -> Result<Self, Error> {
        let model = run.model.clone();
        let judge = Judge::new(&model, &mut cache);
        let group =
            |group| (model.design.group_name(group).into(), Trace::for_level(&model, Some(group)));
        let mut recording = Self {
            trace: Trace::for_model(&model),
            groups: model.recorded_groups().map(group).collect(),
            results: Trace::for_model(&model),
            failures: Vec::new(),
            messages: texts(&judge.warnings),
        };
        let mut outcome = judge.run(run, every, &mut recording);
        if let Some(fault) = outcome.fault {
            return Err(fault);
        }
        outcome.add_values(run)?;

        let results = model.outputs.results.iter().zip(&outcome.results).map(|(column, &value)| {
            Series { name: column.name.clone(), is_symbol: column.is_symbol, values: vec![value] }
        });
        recording.results.columns = results.collect();
        let failures = outcome.violations().map(|one| one.diagnostic.render(model.sources()));
        recording.failures = failures.collect();
        Ok(recording)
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
