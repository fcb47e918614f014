//! All that is kept of a run's rows: its recording, and its pictures.

use std::sync::Arc;

use super::pictures::Pictures;
use crate::foundation::diagnostic::FileCache;
use crate::runtime::sim::{Compiled, Drawn, Error, Recorder, Run, SpokenLine};
use crate::tools::trace::Recording;
use crate::tools::trace::outcome::RunOutcome;
use crate::tools::trace::verdict::Judge;

/// A stretch of rows between two restores. A snapshot knows the one in which it was taken.
#[derive(Clone, Default)]
pub struct Branch(Arc<()>);

/// A branch that has been left, and the row up to which the recording still has it.
struct LeftBranch {
    branch: Branch,
    last_row: f64,
}

pub struct Logbook {
    pub branch: Branch,
    earlier: Vec<LeftBranch>,
    pub recording: Recording,
    pub pictures: Option<Pictures>,
    judge: Judge,
    /// The recording takes each `every`th row, and the pictures all.
    every: u64,
}

impl Logbook {
    /// One without rows. References are read through `cache`.
    pub fn new(model: &Arc<Compiled>, cache: &FileCache, drawn: Drawn) -> Result<Self, Error> {
        let judge = Judge::new(model, &mut cache.clone());
        let pictures = Pictures::new(model, drawn)?;
        let recording = Recording::new(model, &judge);
        Ok(Self {
            branch: Branch::default(),
            earlier: Vec::new(),
            recording,
            pictures,
            judge,
            every: 1,
        })
    }

    /// Takes a run to its end.
    pub fn of_whole_run(
        run: &mut Run,
        cache: &FileCache,
        every: u64,
        drawn: Drawn,
    ) -> Result<Self, Error> {
        let model = run.model.clone();
        let mut logbook = Self::new(&model, cache, drawn)?;
        logbook.recording.trace.reserve(&model, every);
        let judge = std::mem::replace(&mut logbook.judge, Judge::without_references(&model));
        let mut outcome = if logbook.pictures.is_some() {
            logbook.every = every;
            judge.run(run, 1, &mut logbook)
        } else {
            judge.run(run, every, &mut logbook.recording)
        };
        if let Some(fault) = outcome.fault {
            return Err(fault);
        }
        outcome.add_values(run)?;
        logbook.recording.conclude(&model, &outcome);
        if let Some(pictures) = &mut logbook.pictures {
            pictures.conclude(&outcome);
        }
        Ok(logbook)
    }

    /// What has come so far of the run whose rows it holds.
    pub fn outcome(&self, run: &mut Run) -> RunOutcome {
        self.judge.so_far(run, Some(self.recording.trace()))
    }

    /// Goes on in an edited model, or from another row. The pictures cannot, and end here.
    pub fn turn_to(&mut self, run: &Run, why: &str) {
        for trace in self.recording.traces_mut() {
            trace.adopt(&run.model);
        }
        if let Some(pictures) = &mut self.pictures {
            pictures.end(why);
        }
    }

    /// Begins a branch at a snapshot of this `row`. Returns whether the recording has the rows that led to it.
    pub fn branch_off(&mut self, from: &Branch, row: f64) -> bool {
        let branch = std::mem::take(&mut self.branch);
        self.earlier.push(LeftBranch { branch, last_row: f64::INFINITY });
        while let Some(left) = self.earlier.last_mut() {
            if Arc::ptr_eq(&left.branch.0, &from.0) && row <= left.last_row {
                left.last_row = row;
                return true;
            }
            self.earlier.pop();
        }
        false
    }

    /// Has the run's present row follow the rows before it, in place of all that have.
    pub fn go_back(&mut self, run: &Run) -> Result<(), Error> {
        for trace in self.recording.traces_mut() {
            trace.truncate(run.time());
        }
        self.row(run)
    }
}

impl Recorder for Logbook {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        if let Some(pictures) = &mut self.pictures {
            pictures.row(run)?;
        }
        if run.is_due(self.every) { self.recording.row(run) } else { Ok(()) }
    }

    fn listens(&self) -> bool {
        true
    }

    fn line(&mut self, line: SpokenLine) {
        if let Some(pictures) = &mut self.pictures {
            pictures.note(&line);
        }
        self.recording.line(line);
    }
}
