//! All that a whole run gives, in memory.

use super::Trace;
use super::columns::Series;
use super::verdict::Judge;
use crate::diagnostic::Sources;
use crate::sim::{Error, Line, Recorder, Run};

/// All that a whole run gives.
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

    /// The report of each `expect` that failed.
    pub fn failures(&self) -> &[String] {
        &self.failures
    }

    /// The lines that trees said, and warnings.
    pub fn messages(&self) -> &[String] {
        &self.messages
    }

    pub(crate) fn of(mut run: Run, every: u64, mut sources: Sources) -> Result<Self, Error> {
        let model = run.model.clone();
        let group =
            |group| (model.design.group_name(group).into(), Trace::for_level(&model, Some(group)));
        let mut own = Self {
            trace: Trace::for_model(&model),
            groups: model.recorded_groups().map(group).collect(),
            results: Trace::for_model(&model),
            failures: Vec::new(),
            messages: Vec::new(),
        };
        let judge = Judge::new(&model, &mut sources);
        own.messages.clone_from(&judge.warnings);
        // A reference is compared with all rows, however few are kept.
        let whole = (every > 1 && judge.needs_trace()).then(|| Trace::for_model(&model));
        let mut keeper = Keeper { recording: &mut own, every, whole };
        run.record(if keeper.whole.is_some() { 1 } else { every }, &mut keeper)?;
        run.inspect()?;
        run.hand_over(&mut keeper);
        let whole = keeper.whole;
        let results = model.outputs.results.iter().map(|column| Series {
            name: column.name.clone(),
            is_symbol: column.is_symbol,
            values: vec![run.get(column.value, 0)],
        });
        own.results.columns = results.collect();
        let failures = judge.failures(&run, Some(whole.as_ref().unwrap_or(&own.trace)));
        own.failures = failures.map(|error| error.render(&sources)).collect();
        Ok(own)
    }
}

struct Keeper<'a> {
    recording: &'a mut Recording,
    every: u64,
    whole: Option<Trace>,
}

impl Recorder for Keeper<'_> {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        self.whole.iter_mut().try_for_each(|trace| trace.row(run))?;
        if !(run.row() as u64).is_multiple_of(self.every) && !run.is_finished() {
            return Ok(());
        }
        self.recording.trace.row(run)?;
        self.recording.groups.iter_mut().try_for_each(|(_, trace)| trace.row(run))
    }

    fn listens(&self) -> bool {
        true
    }

    fn line(&mut self, line: Line) {
        self.recording.messages.push(line.text);
    }
}
