//! Searches a sweep's ranges for a run that fails, led by the margins of the checks.
//!
//! Each varied param is an axis from 0 to 1. The search goes in batches whose points depend only on
//! the batches before, so the number of threads changes nothing.

mod descent;
mod draws;
mod hunt;
mod shrink;

use nalgebra::DVector;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::runner::Workbench;
use super::{CaseRow, Sweep, SweptRun, Values};
use crate::foundation::syntax::number::exact;
use crate::runtime::sim::Error;
use draws::Draws;

/// A search of few distinct cases ends once it has proposed this many in a row that it knows.
const MOST_REPEATS: usize = 10_000;

/// What a search has come to.
pub struct Finding {
    /// Every run that it made, in order.
    pub runs: Vec<SweptRun>,
    /// The run that failed first, and the failure that is nearest to the model's own values.
    pub failure: Option<[usize; 2]>,
    /// If none failed: the run and the check with the least margin, of the checks whose margins varied.
    pub closest: Option<(usize, usize)>,
}

#[derive(Clone)]
struct Scenario {
    place: DVector<f64>,
    /// Counts through the listed cases, and more slowly through the seeds.
    seed: u64,
}

struct ScenarioSearch<'a> {
    sweep: &'a Sweep,
    axes: Vec<Values>,
    /// The model's own value on each axis, as a number and as a place.
    own_numbers: Vec<Option<f64>>,
    own: Vec<Option<f64>>,
    budget: u64,
    draws: Draws,
    explored: u64,
    repeats: usize,
    /// A *trial* is an index into these three.
    runs: Vec<SweptRun>,
    points: Vec<Scenario>,
    written: Vec<Vec<String>>,
    known: FxHashMap<CaseRow, usize>,
    threads: rayon::ThreadPool,
    progress: &'a mut (dyn FnMut(u64) + Send),
}

impl ScenarioSearch<'_> {
    fn listings(&self) -> u64 {
        self.listed_cases().len().max(1) as u64
    }

    fn listed_cases(&self) -> &[CaseRow] {
        self.sweep.plan.cases.as_ref().map_or(&[], |cases| &cases.rows)
    }

    /// A point from anywhere. The seeds take turns, and so do the combinations of a small grid.
    fn explore(&mut self) -> Scenario {
        let rounds = self.sweep.plan.seeds.unwrap_or(1) * self.listings();
        let grid = self.axes.iter().try_fold(rounds, |all, axis| all.checked_mul(axis.count()?));
        let is_small = grid.is_some_and(|grid| grid <= self.budget);
        let seed = self.explored % rounds;
        let mut rest = self.explored / rounds;
        self.explored += 1;
        let along = |axis: &Values| match axis.count().filter(|_| is_small) {
            Some(count) => {
                let index = rest % count;
                rest /= count;
                (index as f64 + 0.5) / count as f64
            }
            // Failures often lie at the ends of ranges, which uniform draws seldom come near.
            None => (1.1 * self.draws.uniform() - 0.05).clamp(0.0, 1.0),
        };
        Scenario { place: self.axes.iter().map(along).collect::<Vec<_>>().into(), seed }
    }

    /// In the order of the plan's names.
    fn values(&self, point: &Scenario) -> Vec<String> {
        let value = |(axis, values): (usize, &Values)| match (values, self.own_numbers[axis]) {
            (&Values::Between(from, to), Some(own))
                if self.own[axis] == Some(point.place[axis]) =>
            {
                exact(own.clamp(from, to))
            }
            _ => values.drawn(point.place[axis]),
        };
        let listed =
            self.listed_cases().get((point.seed % self.listings()) as usize).into_iter().flatten();
        listed.cloned().chain(self.axes.iter().enumerate().map(value)).collect()
    }

    fn is_spent(&self) -> bool {
        self.runs.len() as u64 >= self.budget || self.repeats >= MOST_REPEATS
    }

    /// The trial of each point, as far as the budget reaches.
    fn try_all(&mut self, points: &[Scenario]) -> Result<Vec<usize>, Error> {
        self.try_cases(points.iter().map(|point| (point.clone(), self.values(point))).collect())
    }

    fn try_cases(&mut self, cases: Vec<(Scenario, Vec<String>)>) -> Result<Vec<usize>, Error> {
        let mut trials = Vec::new();
        let mut new = Vec::new();
        for (point, values) in cases {
            let case = self.sweep.with_seed(values.clone(), point.seed / self.listings());
            let next = self.points.len();
            self.repeats += 1;
            if !self.known.contains_key(&case) {
                if next as u64 >= self.budget {
                    break;
                }
                self.known.insert(case.clone(), next);
                self.points.push(point);
                self.written.push(values);
                new.push((next as u64, case.clone()));
                self.repeats = 0;
            }
            trials.push(self.known[&case]);
        }
        let sweep = self.sweep;
        let run = |bench: &mut Workbench, (number, case)| sweep.run_case(number, case, bench);
        let runs = self.threads.install(|| {
            new.into_par_iter().map_init(Workbench::default, run).collect::<Result<Vec<_>, _>>()
        });
        self.runs.extend(runs?);
        (self.progress)(self.runs.len() as u64);
        sweep.models.options.check_interrupt().map(|()| trials)
    }

    /// A run that ends in an error has failed too.
    fn has_failed(&self, trial: usize) -> bool {
        let margins = &self.runs[trial].margins;
        margins.is_empty() || margins.iter().any(|&margin| margin < 0.0)
    }

    fn margin(&self, trial: usize, lead: usize) -> f64 {
        self.runs[trial].leads.get(lead).copied().unwrap_or(f64::INFINITY)
    }
}

impl Sweep {
    /// Searches with the runs that the plan allows. `progress` is told how many have been made.
    pub fn find(&self, progress: &mut (dyn FnMut(u64) + Send)) -> Result<Finding, Error> {
        let (names, axes): (Vec<_>, Vec<_>) = self.plan.varied.iter().cloned().unzip();
        let own_numbers = self.models.own_values(&names);
        let threads = rayon::ThreadPoolBuilder::new()
            .num_threads(crate::runtime::engine::threads_for(self.models.options.threads));
        let mut search = ScenarioSearch {
            sweep: self,
            own: axes
                .iter()
                .zip(&own_numbers)
                .map(|(values, &own)| values.draw_for(own?))
                .collect(),
            axes,
            own_numbers,
            budget: self.plan.find.unwrap_or(self.count),
            draws: Draws::new(self.first_seed),
            explored: 0,
            repeats: 0,
            runs: Vec::new(),
            points: Vec::new(),
            written: Vec::new(),
            known: FxHashMap::default(),
            threads: threads
                .build()
                .map_err(|error| Error::input(format!("cannot start threads: {error}")))?,
            progress,
        };
        let failure = search
            .hunt()?
            .map(|first| search.shrink(first).map(|best| [first, best]))
            .transpose()?;
        let margins = search.runs.iter().enumerate().flat_map(|(trial, run)| {
            run.margins.iter().enumerate().map(move |(check, &margin)| (margin, (trial, check)))
        });
        // A margin that is the same in every run tells of no call that was closer than another.
        let first = &search.runs[0].margins;
        let varies =
            |check: usize| search.runs.iter().any(|run| run.margins.get(check) != first.get(check));
        let varying: Vec<_> = (0..first.len()).map(varies).collect();
        let least = margins.filter(|&(margin, (_, check))| {
            margin.is_finite() && varying.get(check) == Some(&true)
        });
        let least = least.min_by(|a, b| a.0.total_cmp(&b.0));
        Ok(Finding {
            closest: least.filter(|_| failure.is_none()).map(|entry| entry.1),
            runs: search.runs,
            failure,
        })
    }
}
