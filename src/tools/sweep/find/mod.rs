//! Searches a sweep's ranges for a run that fails, led by the margins of the checks.
//!
//! Each varied param is an axis from 0 to 1. `falsify` looks for a failure, and `shrink` simplifies it.
//! The search goes in batches whose points depend only on the batches before, so the number of threads
//! changes nothing. A batch may be too small to fill the lanes. The search then also runs the points
//! that it is likely to ask for next, and those count only once it does.

mod descent;
mod draws;
mod falsify;
mod shrink;
mod space;

use rustc_hash::FxHashMap;

use super::workbench::Workers;
use super::{CaseRow, Cell, Sweep, SweptRun};
use crate::runtime::sim::{Error, ErrorKind};
use space::{Sampler, Scenario, Space};

/// A search of few distinct cases ends once it has proposed this many in a row that it knows.
const MOST_REPEATS: usize = 10_000;
/// Beyond this many runs that were made ahead and never asked for, they are dropped.
const MOST_AHEAD: usize = 4096;

/// What a search has come to.
pub struct Finding {
    /// Every run that it made, in order.
    pub runs: Vec<SweptRun>,
    /// The run that failed first, and the failure that is nearest to the model's own values.
    pub failure: Option<[usize; 2]>,
    /// If none failed: the run and the check with the least margin, of the checks whose margins varied.
    pub closest: Option<(usize, usize)>,
}

/// A point, and its values, in the order of the plan's names.
struct Proposal {
    point: Scenario,
    values: Vec<Cell>,
}

struct ScenarioSearch<'a> {
    sweep: &'a Sweep,
    space: Space<'a>,
    sampler: Sampler,
    /// The number of proposals in a row that were known.
    repeats: usize,
    /// A *trial* is an index into these two.
    runs: Vec<SweptRun>,
    proposals: Vec<Proposal>,
    known: FxHashMap<CaseRow, usize>,
    /// The runs that were made ahead, and are no trials yet.
    ahead: FxHashMap<CaseRow, SweptRun>,
    workers: Workers,
    progress: &'a mut (dyn FnMut(u64) + Send),
}

impl ScenarioSearch<'_> {
    fn runs_left(&self) -> usize {
        self.space.budget.saturating_sub(self.proposals.len())
    }

    fn is_spent(&self) -> bool {
        self.runs_left() == 0 || self.repeats >= MOST_REPEATS
    }

    fn case(&self, point: &Scenario, mut values: Vec<Cell>) -> CaseRow {
        self.sweep.add_seed(&mut values, self.space.seed_offset(point));
        values
    }

    /// The point's case, unless that has been run.
    fn new_case(&self, point: &Scenario) -> Option<CaseRow> {
        let case = self.case(point, self.space.values(point));
        let is_new = !self.known.contains_key(&case) && !self.ahead.contains_key(&case);
        is_new.then_some(case)
    }

    fn run(&mut self, cases: &[CaseRow]) -> Result<Vec<SweptRun>, Error> {
        let sweep = self.sweep;
        self.workers.run(&sweep.models, cases, |part, bench| sweep.run_cases(part, bench))
    }

    /// Runs cases that may be asked for soon. One that is refused is told of only then.
    fn run_ahead(&mut self, cases: Vec<CaseRow>) -> Result<(), Error> {
        if self.ahead.len() > MOST_AHEAD {
            self.ahead.clear();
        }
        match self.run(&cases) {
            Ok(runs) => self.ahead.extend(cases.into_iter().zip(runs)),
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(_) => {}
        }
        Ok(())
    }

    /// The trial of each point, as far as the budget reaches.
    fn try_all(&mut self, points: &[Scenario]) -> Result<Vec<usize>, Error> {
        let proposal =
            |point: &Scenario| Proposal { point: point.clone(), values: self.space.values(point) };
        self.try_proposals(points.iter().map(proposal).collect())
    }

    fn try_proposals(&mut self, proposals: Vec<Proposal>) -> Result<Vec<usize>, Error> {
        let mut trials = Vec::new();
        let mut new_cases = Vec::new();
        for proposal in proposals {
            let case = self.case(&proposal.point, proposal.values.clone());
            if let Some(&trial) = self.known.get(&case) {
                self.repeats += 1;
                trials.push(trial);
                continue;
            }
            if self.runs_left() == 0 {
                break;
            }
            self.repeats = 0;
            trials.push(self.proposals.len());
            self.known.insert(case.clone(), self.proposals.len());
            self.proposals.push(proposal);
            new_cases.push(case);
        }

        let missing: Vec<_> =
            new_cases.iter().filter(|&case| !self.ahead.contains_key(case)).cloned().collect();
        let runs = self.run(&missing)?;
        self.ahead.extend(missing.into_iter().zip(runs));
        for case in new_cases {
            let run = self.ahead.remove(&case).expect("each new case has been run");
            self.runs.push(SweptRun { number: self.runs.len() as u64, ..run });
        }
        (self.progress)(self.runs.len() as u64);
        Ok(trials)
    }

    fn point(&self, trial: usize) -> &Scenario {
        &self.proposals[trial].point
    }

    /// A run that ends in an error has failed too.
    fn has_failed(&self, trial: usize) -> bool {
        let margins = &self.runs[trial].margins;
        margins.is_empty() || margins.iter().any(|&margin| margin < 0.0)
    }

    /// `lead` counts the checks, and each side of an `and` by itself.
    fn margin(&self, trial: usize, lead: usize) -> f64 {
        self.runs[trial].leads.get(lead).copied().unwrap_or(f64::INFINITY)
    }
}

/// The run and the check with the least margin. A margin that is the same in every run tells of no
/// call that was closer than another.
fn closest_call(runs: &[SweptRun]) -> Option<(usize, usize)> {
    let first = &runs[0].margins;
    let varies = |&check: &usize| runs.iter().any(|run| run.margins.get(check) != first.get(check));
    let checks: Vec<_> = (0..first.len()).filter(varies).collect();
    let mut closest = None;
    let mut least = f64::INFINITY;
    for (trial, run) in runs.iter().enumerate() {
        for &check in &checks {
            if let Some(&margin) = run.margins.get(check)
                && margin < least
            {
                least = margin;
                closest = Some((trial, check));
            }
        }
    }
    closest
}

impl Sweep {
    /// Searches with the runs that the plan allows. `progress` is told how many have been made.
    pub fn find(&self, progress: &mut (dyn FnMut(u64) + Send)) -> Result<Finding, Error> {
        let mut workers = Workers::new(self.models.options.threads);
        if self.reads_rows() {
            workers.forgo_lanes();
        }
        let mut search = ScenarioSearch {
            sweep: self,
            space: Space::of(self),
            sampler: Sampler::new(self.first_seed),
            repeats: 0,
            runs: Vec::new(),
            proposals: Vec::new(),
            known: FxHashMap::default(),
            ahead: FxHashMap::default(),
            workers,
            progress,
        };
        let Some(first) = search.falsify()? else {
            let closest = closest_call(&search.runs);
            return Ok(Finding { runs: search.runs, failure: None, closest });
        };
        let nearest = search.shrink(first)?;
        Ok(Finding { runs: search.runs, failure: Some([first, nearest]), closest: None })
    }
}
